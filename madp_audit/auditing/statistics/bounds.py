"""Exact confidence bounds from the counts of one event. docs/statistics.md has the proof."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

Floats = NDArray[np.float64]

# The part of alpha that bounds each chance on its own, which closes the joint region.
_BOX_SHARE = 0.01
_CELLS = 192
# Boost's tails are those of a chance that is a few last places off, so each limit moves outwards by this.
_ROUNDING = 1e-9
# Scores count as at least minus this, which adds under _FLOOR_SHARE of alpha to the test's level.
_LOWEST_SCORE = 5.0
_FLOOR_SHARE = 1e-6


def binomial_lower(hits: ArrayLike, draws: ArrayLike, alpha: ArrayLike) -> Any:
    """Clopper-Pearson: the chance is below this with probability at most alpha."""
    k, n, level = np.broadcast_arrays(*(np.asarray(x, dtype=float) for x in (hits, draws, alpha)))
    a, b = np.maximum(k, 1), n - k + 1
    bound = special.betaincinv(a, b, level) * (1 - _ROUNDING)
    bound = _checked(bound, lambda p: special.betainc(a, b, p), level, safe_end=0.0)
    return np.where(k > 0, bound, 0.0)[()]


def binomial_upper(hits: ArrayLike, draws: ArrayLike, alpha: ArrayLike) -> Any:
    """Clopper-Pearson: the chance is above this with probability at most alpha."""
    k, n, level = np.broadcast_arrays(*(np.asarray(x, dtype=float) for x in (hits, draws, alpha)))
    a, b = k + 1, np.maximum(n - k, 1)
    bound = np.minimum(special.betainccinv(a, b, level) * (1 + _ROUNDING), 1.0)
    bound = _checked(bound, lambda p: special.betaincc(a, b, p), level, safe_end=1.0)
    return np.where(k < n, bound, 1.0)[()]


def _checked(bound: Floats, tail: Any, level: Floats, safe_end: float) -> Floats:
    """SciPy's inverse is far off for some arguments (1000 hits in 1e9), so the forward tail decides."""
    reached = tail(bound)
    wrong = ~((reached <= level) & (reached >= level * 0.99))
    if not wrong.any():
        return bound
    # Bisect on bit patterns, which order the positive floats and so reach every magnitude.
    safe = np.full(level.shape, safe_end).view(np.int64)
    unsafe = np.full(level.shape, 1.0 - safe_end).view(np.int64)
    for _ in range(48):
        middle = np.asarray((safe + unsafe) // 2)
        holds = tail(middle.view(np.float64)) <= level
        safe, unsafe = np.where(holds, middle, safe), np.where(holds, unsafe, middle)
    outwards = 1 + _ROUNDING if safe_end else 1 - _ROUNDING
    return np.where(wrong, np.minimum(safe.view(np.float64) * outwards, 1.0), bound)


@dataclass(frozen=True)
class Evidence:
    """How often one event happened on fresh draws: with chance p on one input, and q on the other.

    `weight` is the share of the test that rests on p. Like the event, it is fixed before the draws.
    """

    hits: int
    draws: int
    other_hits: int
    other_draws: int
    alpha: float
    weight: float = 0.5

    def corners(self) -> tuple[Floats, Floats]:
        """With probability 1 - alpha there is an i for which p >= p_low[i] and q <= q_high[i]."""
        return self._corners

    @cached_property
    def _corners(self) -> tuple[Floats, Floats]:
        # The two exact binomial p-values are independent, so their weighted normal scores sum to
        # at most a standard normal (Stouffer). Walk the edge of the region that this test accepts.
        level = min(self.alpha, 0.5)
        limit = -special.ndtri(level * (1 - 2 * _BOX_SHARE - _FLOOR_SHARE))
        box = -special.ndtri(level * _BOX_SHARE)
        w_p, w_q = math.sqrt(self.weight), math.sqrt(1 - self.weight)
        first = min((limit - w_q * box) / w_p, box)
        z_p = np.linspace(max(first, -_LOWEST_SCORE), box, _CELLS + 1)
        z_q = np.minimum((limit - w_p * z_p) / w_q, box)
        # Each cell takes the worse end for both chances; the first corner covers all below the grid.
        z_q = np.maximum(np.concatenate((z_q[:1], z_q[:-1])), -_LOWEST_SCORE)
        p_low = binomial_lower(self.hits, self.draws, special.ndtr(-z_p))
        q_high = binomial_upper(self.other_hits, self.other_draws, special.ndtr(-z_q))
        return p_low, q_high

    def epsilon_lower(self, delta: float = 0.0) -> float:
        """No smaller epsilon gives p <= e^epsilon q + delta."""
        p_low, q_high = self.corners()
        ratio = float(np.min((p_low - delta) / q_high))
        return math.log(ratio) if ratio > 1 else 0.0

    def delta_lower(self, epsilon: float) -> float:
        """No smaller delta gives p <= e^epsilon q + delta."""
        p_low, q_high = self.corners()
        return max(0.0, float(np.min(p_low - math.exp(min(epsilon, 700.0)) * q_high)))
