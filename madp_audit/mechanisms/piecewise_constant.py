"""Noise whose density is constant piece by piece, such as the staircase."""

import math
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from madp_audit.errors import UsageError
from madp_audit.mechanisms.noise import Noise
from madp_audit.mechanisms.randomness import AnyGenerator, Floats
from madp_audit.mechanisms.validation import require_numbers, require_positive

MAX_PIECES, MAX_EPSILON = 32, 20
# Of the last edge. The accountant takes far narrower gaps between edges for rounding.
_NARROWEST = 1e-6


@dataclass(frozen=True)
class PiecewiseConstant(Noise):
    """Symmetric noise whose density is constant between given distances from 0.

    Args:
        scale: The unit in which `edges` are measured.
        edges: Where each piece ends, in rising order. The first begins at 0. There may be up to 32.
        heights: The density on each piece, up to a common factor.
        decay: If above 0, the pieces repeat without end, each time this many times as high.

    Example:
        >>> noise = PiecewiseConstant(1.0, edges=(1, 3), heights=(2, 1))
        >>> noise.support, float(noise.cdf(1.0))
        ((-3.0, 3.0), 0.75)
    """

    name = "piecewise-constant"
    _: KW_ONLY
    edges: Any
    heights: Any
    decay: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        edges, heights = require_numbers("edges", self.edges), require_numbers("heights", self.heights)
        if edges.ndim != 1 or edges.shape != heights.shape or not 0 < edges.size <= MAX_PIECES:
            raise UsageError(f"edges and heights must be lists of one length, from 1 to {MAX_PIECES}")
        if not np.all(np.diff(edges, prepend=0) >= _NARROWEST * require_positive("the last edge", edges[-1])):
            raise UsageError(f"edges must rise from 0, each by at least {_NARROWEST:g} of the last")
        if not (np.all(np.isfinite(heights) & (heights >= 0)) and heights.any()):
            raise UsageError("heights must be finite and at least 0, and one must be above 0")
        if self.decay != 0 and require_positive("decay", self.decay) >= 1:
            raise UsageError(f"decay must be at least 0 and below 1, not {self.decay!r}")
        object.__setattr__(self, "edges", tuple(edges.tolist()))
        object.__setattr__(self, "heights", tuple(heights.tolist()))

    @cached_property
    def _ends(self) -> Floats:
        return self.scale * np.append(0.0, self.edges)

    @cached_property
    def _shares(self) -> Floats:
        """The share of one round of pieces that lies before each end."""
        masses = np.cumsum(np.append(0.0, np.diff(self._ends) * self.heights))
        return masses / masses[-1]

    @property
    def variance(self) -> float:
        low, high, chances = self._ends[:-1], self._ends[1:], np.diff(self._shares)
        first, second = chances @ (low + high) / 2, chances @ (low**2 + low * high + high**2) / 3
        rounds, period = self.decay / (1 - self.decay), high[-1]
        return float(second + 2 * first * period * rounds + period**2 * rounds * (1 + 2 * rounds))

    @property
    def support(self) -> tuple[float, float]:
        reach = math.inf if self.decay else float(self._ends[-1])
        return -reach, reach

    def _rounds(self, x: ArrayLike) -> tuple[Floats, Floats]:
        """The log of the mass from the round of each of `x` outwards, and its place within that round."""
        size = np.abs(np.asarray(x, dtype=float))
        if not self.decay:
            return np.where(size <= self._ends[-1], 0.0, -np.inf), size
        rounds, within = np.divmod(np.minimum(size, 1e300), self._ends[-1])
        return rounds * math.log(self.decay), within

    def log_density(self, x: ArrayLike) -> Floats:
        log_outer, within = self._rounds(x)
        piece = np.searchsorted(self._ends[1:-1], within, side="right")
        whole = 2 * (np.diff(self._ends) @ self.heights) / (1 - self.decay)
        with np.errstate(divide="ignore"):
            return log_outer + np.log(np.divide(self.heights, whole))[piece]

    def cdf(self, x: ArrayLike) -> Floats:
        log_outer, within = self._rounds(x)
        tail = np.exp(log_outer) * (1 - (1 - self.decay) * np.interp(within, self._ends, self._shares)) / 2
        return np.where(np.less(x, 0), tail, 1 - tail)

    def _draw(self, generator: AnyGenerator, shape: tuple[int, ...]) -> Floats:
        piece = np.searchsorted(self._shares[1:-1], generator.random(shape), side="right")
        size = self._ends[piece] + np.diff(self._ends)[piece] * generator.random(shape)
        if self.decay:
            size += self._ends[-1] * (generator.standard_exponential(shape) // -math.log(self.decay))
        return np.copysign(size, generator.random(shape) - 0.5)


def staircase(epsilon: float, sensitivity: float = 1.0, gamma: float | None = None) -> PiecewiseConstant:
    """Build the staircase noise of Geng and Viswanath (2014), which is (epsilon, 0)-DP on one number.

    Args:
        epsilon: Above 0 and up to 20. Each step is e^epsilon times lower than the one before.
        sensitivity: The width of a step. Any larger shift costs at least twice epsilon.
        gamma: The share of that width at which the first step ends. By default it is
            1 / (1 + e^(epsilon / 2)), which gives the least mean size.

    Returns:
        The noise, for use in `Additive`.

    Example:
        >>> from madp_audit.accounting import account
        >>> account(staircase(1.0), sensitivity=1.0).epsilon(delta=0.0) <= 1.0 + 1e-12
        True
    """
    if require_positive("epsilon", epsilon) > MAX_EPSILON:
        raise UsageError(f"epsilon is past the limit of {MAX_EPSILON} for staircase noise")
    gamma, decay = 1 / (1 + math.exp(epsilon / 2)) if gamma is None else gamma, math.exp(-epsilon)
    if gamma in (0, 1):
        return PiecewiseConstant(sensitivity, edges=(1,), heights=(1,), decay=decay)
    if require_positive("gamma", gamma) > 1:
        raise UsageError(f"gamma must be from 0 to 1, not {gamma!r}")
    return PiecewiseConstant(sensitivity, edges=(gamma, 1), heights=(1, decay), decay=decay)
