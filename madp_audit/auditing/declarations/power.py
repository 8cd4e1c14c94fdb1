"""How many draws the tests of a law need to reject code with no noise, or with half of it.

The answer comes from running those tests on simulated draws. They have a seed of their own, so the answer
depends on the law and the level alone.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from madp_audit.auditing.declarations.conformance import lists_outputs
from madp_audit.auditing.statistics.uniformity import nonuniformity
from madp_audit.mechanisms import (
    Additive,
    ExponentialMechanism,
    Mechanism,
    NoisyMax,
    Piecewise,
    RandomizedResponse,
)
from madp_audit.mechanisms.selection import Selection

Fault = Callable[[Mechanism, Any, np.random.Generator, int], np.ndarray]

_TRIES = 3
# With this many times the draws that rejected in every try, a miss is all but impossible.
_MARGIN = 2
# Enough to see half the noise on one coordinate of a smooth law.
_DRAWS_FOR_EACH_NAT = 45
_FEWEST_DRAWS, _FEWEST_HELD, _MOST_CELLS = 16, 64, 2_000_000
# Draws past `samples` are simulated only to say how many it would take.
_DRAWS_FOR_ADVICE = 200_000
_MOST_CELLS_MOVED, _ROWS_MOVED = 2**20, 4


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
    if isinstance(law, Selection):
        return np.asarray(replace(law, epsilon=2 * law.epsilon)(x, rng, size))
    draws = np.asarray(law(x, rng, size))
    density = law.log_density(draws, x)
    likeliest = density >= density.max() - 1e-9
    if likeliest.all() and not isinstance(law, Piecewise):  # a flat law
        likeliest[1:] = False
    moved = ~likeliest & (rng.random(size) < 0.5)
    return draws[np.where(moved, rng.choice(np.flatnonzero(likeliest), size), np.arange(size))]


def draws_to_reject(fault: Fault, law: Mechanism, alpha: float, most: int, x: Any = None) -> float:
    """How many draws on `x`, or the law's own input, show this fault; inf if `most` would not."""
    rng, x, size = np.random.default_rng(0), law.worst_pair()[0] if x is None else x, 1

    def rejects() -> bool:
        ranks = law.ranks(fault(law, x, rng, size), x, rng)
        return bool(np.isnan(ranks).any() or nonuniformity(ranks, (), alpha, joint=False))

    while _MARGIN * size <= most:
        if all(rejects() for _ in range(_TRIES)):
            return _MARGIN * size
        size = math.ceil(size * (2 if size < 64 else 1.3))
    return math.inf


def draws_for_each_part(fault: Fault, law: Mechanism, alpha: float, most: int) -> float:
    """How many draws show the fault on one coordinate or part of the law; inf if `most` would not."""
    unknown = math.ceil(_DRAWS_FOR_EACH_NAT * -math.log(alpha)) if fault is half_noise else _FEWEST_DRAWS
    if parts := law.parts():
        distinct = {id(part): part for part in parts if isinstance(part, Mechanism)}.values()
        return max(
            [unknown, *(draws_for_each_part(fault, part, alpha / len(parts), most) for part in distinct)]
        )
    if isinstance(law, Additive):
        return draws_to_reject(fault, Additive(law.noise, 1.0), alpha / law.limits.size, most)
    if isinstance(law, Piecewise):
        return draws_to_reject(fault, Piecewise(law.coordinate_epsilon), alpha / law.low.size, most)
    return draws_to_reject(fault, law, alpha, most) if isinstance(law, RandomizedResponse) else unknown


def is_built_in(law: Mechanism) -> bool:
    return type(law) in (Additive, Piecewise, RandomizedResponse, ExponentialMechanism, NoisyMax)


@dataclass
class DrawsNeeded:
    """How many draws on one input the tests of a law need; inf if no feasible number would do.

    width: the numbers in an output. The levels are those of one probe's tests and of the pair's.
    x: the input to simulate, if the power depends on it.
    """

    law: Mechanism
    width: int
    samples: int
    probe_alpha: float
    pair_alpha: float
    x: Any = None

    @property
    def most_held(self) -> int:
        """The draws that memory is to hold at once."""
        return max(_MOST_CELLS // self.width, _FEWEST_HELD)

    @cached_property
    def none(self) -> float:
        """To reject no noise, also on a single part as far as memory allows."""
        whole = draws_to_reject(no_noise, self.law, self.probe_alpha, self._most_simulated, self.x)
        each = draws_for_each_part(no_noise, self.law, self.probe_alpha, self._most_for_parts)
        return max(whole, min(each, self.most_held))

    @cached_property
    def half(self) -> float:
        """To reject half the noise on all parts together."""
        if self.none == math.inf:
            return math.inf
        half = draws_to_reject(half_noise, self.law, self.probe_alpha, self._most_simulated, self.x)
        if not is_built_in(self.law) and self.width <= _FEWEST_HELD:
            half = max(
                half, self.half_on_each_part
            )  # of such a law, nothing else says what half the scale is
        return max(half, self.none)

    @cached_property
    def half_on_each_part(self) -> float:
        return draws_for_each_part(half_noise, self.law, self.pair_alpha, self._most_for_parts)

    @property
    def _most_for_parts(self) -> int:
        return min(max(self.samples, _DRAWS_FOR_ADVICE), _MOST_CELLS)

    @property
    def _most_simulated(self) -> int:
        # A sampler of the user's own may be too slow to run for advice alone.
        return min(self.most_held, max(self.samples, _DRAWS_FOR_ADVICE * is_built_in(self.law)))


def unranked_coordinate(law: Mechanism, x: Any) -> int | None:
    """A coordinate of the output that `ranks` does not look at, so that no test could see its noise."""
    if lists_outputs(law):
        return None
    draws = np.asarray(law(x, np.random.default_rng(0), _ROWS_MOVED))
    flat = draws.reshape(_ROWS_MOVED, -1)
    count = min(flat.shape[1], max(_MOST_CELLS_MOVED // flat.size, 4))
    places = np.linspace(0, flat.shape[1] - 1, count).astype(int)
    usual = np.tile(flat, (count, 1, 1))
    moved = usual.copy()
    for copy, place in zip(moved, places, strict=True):
        column = flat[:, place]
        # A constant must be looked at too, since it may not be one on other inputs.
        copy[:, place] = np.roll(column, 1) if (column != column[0]).any() else column == 0
    before, after = (
        law.ranks(rows.reshape(-1, *draws.shape[1:]), x, np.random.default_rng(0)).reshape(count, -1)
        for rows in (usual, moved)
    )
    return next(iter(places[(before == after).all(axis=1)].tolist()), None)
