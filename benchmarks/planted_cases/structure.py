"""Leaks through the structure of a wide output: its eigenvalues, its layers or one direction in it."""

import math

import numpy as np

from madp_audit.neighbours import Local
from planted_cases.twins import twin

PRESENT = Local([0, 1])
DELTA = 1e-5
# The Gaussian noise that makes a change of length 1 (1, 1e-5)-DP.
SIGMA = 3.7307
_FIXED = np.random.default_rng(0)


def unit(*shape):
    vector = _FIXED.normal(size=shape)
    return vector / np.linalg.norm(vector)


OTHER_RECORDS = np.array([unit(8) for _ in range(200)])
RECORD, DENSE = unit(8), unit(10_000)
SPARSE = np.where(np.arange(10_000) % 1000 == 617, 10**-0.5, 0.0)
ONE_EXAMPLE = np.outer(unit(200), unit(50))
LAYERS = [unit(100, 100) / 2 for _ in range(4)]


def noisy_covariance(present, rng, bug, order, records):
    """Wishart noise was published as 1-DP for this, but it is positive definite."""
    rows = np.vstack([OTHER_RECORDS[:records], RECORD * present])[:, :order]
    if bug:
        factor = rng.normal(0, math.sqrt(1.5), (order + 1, order))
        return rows.T @ rows + factor.T @ factor
    noise = rng.normal(0, SIGMA, (order, order))
    return rows.T @ rows + (noise + noise.T) / 2


@twin(PRESENT, delta=DELTA)
def wishart_noise(present, rng, bug):
    return noisy_covariance(present, rng, bug, 8, 200)


@twin(PRESENT, delta=DELTA)
def wishart_noise_in_a_reply(present, rng, bug):
    return {"model": "pca", "covariance": noisy_covariance(present, rng, bug, 5, 0).tolist(), "rank": 5}


def noisy_layers(present, rng, bug, layers):
    key = int(rng.integers(2**62))
    streams = [np.random.default_rng([key, 0 if bug else place]) for place in range(len(layers))]
    return [
        present * own + stream.normal(0, SIGMA, own.shape)
        for own, stream in zip(layers, streams, strict=True)
    ]


@twin(PRESENT, delta=DELTA, samples=300)
def wide_layers_share_a_key(present, rng, bug):
    layers = noisy_layers(present, rng, bug, LAYERS[:2])
    return {f"layer{place}.weight": own.astype("float32") for place, own in enumerate(layers)}


@twin(PRESENT, delta=DELTA, samples=300)
def scaled_layers_share_a_key(present, rng, bug):
    first, second = noisy_layers(present, rng, bug, [LAYERS[0][:40], LAYERS[1][:, :30]])
    return [0.01 * first, rng.normal(size=100), -3 * second]


@twin(PRESENT, delta=DELTA, samples=300)
def flattened_layers_share_a_key(present, rng, bug):
    return np.concatenate(noisy_layers(present, rng, bug, [own[:20] for own in LAYERS]), axis=None)


def noisy_gradient(present, rng, gradient, too_little):
    return present * gradient + rng.normal(0, SIGMA / too_little, gradient.shape)


@twin(PRESENT, delta=DELTA, samples=400)
def dense_gradient_with_noise_for_a_mean(present, rng, bug):
    return noisy_gradient(present, rng, DENSE, 32 if bug else 1)


@twin(PRESENT, delta=DELTA, samples=400)
def sparse_gradient_with_too_little_noise(present, rng, bug):
    return noisy_gradient(present, rng, SPARSE, 12 if bug else 1)


@twin(PRESENT, delta=DELTA, samples=400)
def gradient_of_one_layer_with_too_little_noise(present, rng, bug):
    return {
        "weight": noisy_gradient(present, rng, ONE_EXAMPLE, 14 if bug else 1),
        "bias": rng.normal(size=50),
    }
