"""How many draws the tests of a law need to reject code with no noise, or with half of it.

The answer comes from running those tests on simulated draws. They have a seed of their own, so the answer
depends on the law and the level alone.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from madp_audit.auditing.declarations.conformance import lists_outputs
from madp_audit.auditing.statistics.uniformity import nonuniformity
from madp_audit.mechanisms import Additive, Mechanism, Piecewise, RandomizedResponse

Fault = Callable[[Mechanism, Any, np.random.Generator, int], np.ndarray]

_TRIES = 3
# With this many times the draws that rejected in every try, a miss is all but impossible.
_MARGIN = 2
# Enough to see half the noise on one coordinate of a smooth law.
_DRAWS_FOR_EACH_NAT = 45
_MOST_CELLS_MOVED, _ROWS_MOVED = 2**22, 32


def no_noise(law: Mechanism, x: Any, rng: np.random.Generator, size: int) -> np.ndarray:
    """Draws that are all the true answer, or failing that the likeliest output."""
    draws = np.asarray(law(x, rng, size))
    if isinstance(law, Additive):
        return np.broadcast_to(law.noise.snap(x), draws.shape)
    return draws[np.full(size, np.argmax(law.log_density(draws, x)))]


def half_noise(law: Mechanism, x: Any, rng: np.random.Generator, size: int) -> np.ndarray:
    """Draws with half the scale, or failing that with half as many outputs that are not the likeliest."""
    if isinstance(law, Additive):
        return np.asarray(replace(law, noise=law.noise.scaled(0.5))(x, rng, size))
    draws = np.asarray(law(x, rng, size))
    density = law.log_density(draws, x)
    likeliest = density >= density.max() - 1e-9
    if likeliest.all() and not isinstance(law, Piecewise):  # a flat law
        likeliest[1:] = False
    moved = ~likeliest & (rng.random(size) < 0.5)
    return draws[np.where(moved, rng.choice(np.flatnonzero(likeliest), size), np.arange(size))]


def draws_to_reject(fault: Fault, law: Mechanism, alpha: float, most: int) -> float:
    """How many draws on one input show this fault on all coordinates; inf if `most` would not."""
    rng, x, size = np.random.default_rng(0), law.worst_pair()[0], 1

    def rejects() -> bool:
        ranks = law.ranks(fault(law, x, rng, size), x, rng)
        return bool(np.isnan(ranks).any() or nonuniformity(ranks, (), alpha, joint=False))

    while _MARGIN * size <= most:
        if all(rejects() for _ in range(_TRIES)):
            return _MARGIN * size
        size = math.ceil(size * (2 if size < 64 else 1.3))
    return math.inf


def draws_for_each_part(law: Mechanism, alpha: float, most: int) -> float:
    """How many draws show half the noise on one coordinate or part of the law; inf if `most` would not."""
    smooth = math.ceil(_DRAWS_FOR_EACH_NAT * -math.log(alpha))
    if parts := law.parts():
        distinct = {id(part): part for part in parts if isinstance(part, Mechanism)}.values()
        return max([smooth, *(draws_for_each_part(part, alpha / len(parts), most) for part in distinct)])
    if isinstance(law, Additive):
        return draws_to_reject(half_noise, Additive(law.noise, 1.0), alpha / law.limits.size, most)
    if isinstance(law, Piecewise):
        return draws_to_reject(half_noise, Piecewise(law.coordinate_epsilon), alpha / law.low.size, most)
    return draws_to_reject(half_noise, law, alpha, most) if isinstance(law, RandomizedResponse) else smooth


def unranked_coordinate(law: Mechanism, x: Any) -> int | None:
    """A coordinate of the output that `ranks` does not look at, so that no test could see its noise."""
    if lists_outputs(law):
        return None
    draws = np.asarray(law(x, np.random.default_rng(0), _ROWS_MOVED))
    flat = draws.reshape(_ROWS_MOVED, -1)

    def ranks(values: np.ndarray) -> np.ndarray:
        return law.ranks(values.reshape(draws.shape), x, np.random.default_rng(0))

    varying, usual = np.flatnonzero((flat != flat[0]).any(axis=0)), ranks(flat)
    count = min(len(varying), max(_MOST_CELLS_MOVED // flat.size, 4))
    for place in varying[np.linspace(0, len(varying) - 1, count).astype(int)].tolist():
        moved = flat.copy()
        moved[:, place] = np.roll(flat[:, place], 1)
        if np.array_equal(ranks(moved), usual):
            return place
    return None
