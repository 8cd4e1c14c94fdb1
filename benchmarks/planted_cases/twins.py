"""The list of planted bugs, and the sound noise that they share."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from madp_audit.neighbours import AddRemove, Local, Neighbours, Numbers, Queries

COUNT = Queries(integer=True)
BIT = Local([0, 1])
RECORDS = AddRemove(Numbers(0, 1), max_size=50)
COLOURS = ["red", "green", "blue"]


@dataclass(frozen=True)
class Twin:
    function: Callable
    neighbours: Neighbours
    delta: float
    samples: int
    floats: str


TWINS: dict[str, Twin] = {}


def twin(neighbours, *, delta=0.0, samples=20_000, floats="report"):
    def register(function):
        TWINS[function.__name__] = Twin(function, neighbours, delta, samples, floats)
        return function

    return register


def geometric(rng, epsilon=1.0, size=None):
    """Two-sided noise that makes a count exactly epsilon-DP."""
    chance = -math.expm1(-epsilon)
    return rng.geometric(chance, size) - rng.geometric(chance, size)


def flipped(bit, rng, epsilon=1.0):
    return int(bit) ^ (rng.random() < 1 / (1 + math.exp(epsilon)))
