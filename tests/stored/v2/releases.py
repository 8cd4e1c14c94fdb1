"""The code that the baseline beside this file was drawn from."""

import numpy as np


def count(x, rng, size):
    return x + rng.laplace(0, 2, size)


def leaky(x, rng, size):
    return np.c_[x + rng.laplace(0, 0.5, size), rng.laplace(0, 1, size)]


def labelled(x, rng):
    noisy = x + rng.laplace(0, 2)
    return {"text": f"about {noisy:.0f}", **({"large": noisy} if noisy > 2 else {})}
