"""A user's log density: calling it safely, cutting its range into cells, and integrating and sampling it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from madp_audit.errors import UsageError
from madp_audit.mechanisms.randomness import AnyGenerator, Floats

DEPTH = 80  # The cells reach out until about e^-80 of the mass is left.
MOST_CELLS = 200_000
UNDERFLOW = (-746, -700)  # Here, the log of a density may be that of a float that has lost its digits.
UNDERFLOW_BELOW_PEAK = (-760, -690)  # The same, where a constant was added after the log was taken.

# Two rules of degree 7 on [0, 1]. Lobatto's sees the ends, so they disagree on a cell with a kink anywhere.
_GAUSS = np.polynomial.legendre.leggauss(4)
NODES, WEIGHTS = (_GAUSS[0] + 1) / 2, _GAUSS[1] / 2
_LOBATTO_NODES = (1 + np.array([-1, -math.sqrt(3 / 7), 0, math.sqrt(3 / 7), 1])) / 2
_LOBATTO_WEIGHTS = np.array([9, 49, 64, 49, 9]) / 180


@dataclass(frozen=True)
class LogDensity:
    """A user's log density, up to a constant. It is called only within its support, and with flat arrays."""

    function: Callable[[Any], Any]
    low: float
    high: float
    top: float = math.inf  # its value at the peak, once that is found

    def __call__(self, x: ArrayLike) -> Floats:
        """The log density, or -inf where unknown: outside the support, at NaN and after an underflow."""
        values = self.raw(x)
        known = _outside(values, UNDERFLOW) & _outside(values - self.top, UNDERFLOW_BELOW_PEAK)
        return np.where(known, values, -np.inf)

    def is_fading(self, x: Floats, width: float) -> Any:
        """Whether it nears 0 at an end of the support, where a formula like 1 + cos(x) loses digits."""
        return (np.minimum(x - self.low, self.high - x) < 1e-3 * width) & (self(x) < self.top - 9)

    def leaves_the_floats(self, x: float) -> bool:
        """Whether an overflow or an underflow explains the value at `x`."""
        try:
            with np.errstate(all="ignore", over="raise", under="raise"):
                self.function(np.array([x]))
        except FloatingPointError:
            return True
        return False

    def raw(self, x: ArrayLike) -> Floats:
        x = np.asarray(x, dtype=float)
        inside = (self.low <= x) & (x <= self.high) & np.isfinite(x)
        values = np.full(x.shape, -np.inf)
        try:
            with np.errstate(all="ignore"):
                values[inside] = self.function(x[inside])
        except Exception as error:
            raise UsageError(
                f"the log density must map a numpy array to numbers, but {error!r:.80}"
            ) from error
        if np.any(values == np.inf):
            raise UsageError(
                f"the density is infinite at {x[values == np.inf].flat[0]:g}; it must be bounded"
            )
        return values


def _outside(values: Floats, ends: tuple[float, float]) -> Any:
    return (values < ends[0]) | (values > ends[1])


def points_in(lows: Floats, highs: Floats, nodes: Floats = NODES) -> Floats:
    """The quadrature points of each cell, as an array (cells, nodes)."""
    return np.minimum(lows[:, None] + (highs - lows)[:, None] * nodes, highs[:, None])


def tolerance(depths: Floats) -> Floats:
    """The relative error allowed in the mass of a cell whose log density is this far below the peak."""
    return 1e-10 * np.exp(np.clip(depths / 3, 0, math.log(1e5)))


def locate(density: LogDensity, guesses: Floats) -> tuple[float, float]:
    """The highest point found, and the typical distance of a draw from it."""
    distances = np.geomspace(1e-30, 1e30, 2401)
    offsets = np.concatenate([-distances, [0.0], distances])
    anchors = [x for x in (0.0, density.low, density.high) if math.isfinite(x)]
    tried = np.concatenate([guesses, *(anchor + offsets for anchor in anchors)])
    for _ in range(5):
        values = density(tried)
        if values.max() == -np.inf:
            raise UsageError("the log density is nowhere finite within the support")
        peak = float(tried[np.argmax(values)])
        tried = peak + offsets
    # Values in that range are discarded, which would cut a hole where the mass is.
    if UNDERFLOW[0] - DEPTH < values.max() < UNDERFLOW[1] + 3 * DEPTH:
        raise UsageError(
            f"the log density reaches about {values.max():.0f}, too close to where a density underflows; "
            "add a constant that brings its peak near 0"
        )
    masses = distances * np.exp(density([peak - distances, peak + distances]) - density(peak)).sum(axis=0)
    return peak, float(distances[np.searchsorted(np.cumsum(masses), masses.sum() / 2)])


def first_knots(density: LogDensity, peak: float, width: float) -> Floats:
    """Knots that are even near the peak and geometric far from it, out to where the support or mass ends."""
    distances = width * np.sinh(np.append(np.arange(0.005, 6, 0.005), np.arange(6, 170, 0.1)))
    knots = [np.array([peak])]
    for sign in (-1, 1):
        side = peak + sign * distances
        heavy = density(side) - density(peak) + np.log1p(distances / width) > -DEPTH
        if heavy[-1]:
            raise UsageError("the density has no finite integral, or its tails are too heavy to tabulate")
        knots.append(side[: np.flatnonzero(heavy).max(initial=0) + 2].clip(density.low, density.high))
    whole = np.concatenate(knots)
    # A density that fades out at an end of its support has a steep log there.
    insets = width * np.geomspace(1e-13, 0.1, 140)
    by_ends = np.concatenate([density.low + insets, density.high - insets])
    return np.union1d(whole, by_ends[(whole.min() < by_ends) & (by_ends < whole.max())])


def refined(density: LogDensity, knots: Floats, width: float) -> Floats:
    """Halve each cell until both rules agree on it."""
    lows, highs = knots[:-1], knots[1:]
    for _ in range(48):
        rough = _is_rough(density, lows, highs) & ~density.is_fading(lows, width)
        middles = (lows + highs)[rough] / 2
        knots = np.union1d(knots, middles)
        if knots.size > MOST_CELLS:
            raise UsageError(f"the density is too rough: it is past the limit of {MOST_CELLS:,} cells")
        if not rough.any():
            break
        lows, highs = np.append(lows[rough], middles), np.append(middles, highs[rough])
    return knots


def _is_rough(density: LogDensity, lows: Floats, highs: Floats) -> Any:
    logs = density(points_in(lows, highs, np.append(NODES, _LOBATTO_NODES))) - density.top
    highest = logs.max(axis=1)
    with np.errstate(invalid="ignore"):
        heights = np.exp(logs - highest[:, None])
    gap = np.abs(heights[:, :4] @ WEIGHTS - heights[:, 4:] @ _LOBATTO_WEIGHTS)
    blur = 8 * np.spacing(np.maximum(-lows, highs)) / (highs - lows) * np.ptp(heights, axis=1)
    return (gap > tolerance(-highest) + blur + 1e-15 * abs(density.top)) & (highest > -4 * DEPTH)


class TabulatedDensity:
    """A density with its integrals: the normalising constant, the CDF, the moments and a sampler.

    It is smooth between neighbouring `knots`, and `outside` bounds the mass beyond them all.
    """

    def __init__(self, density: LogDensity, guesses: Floats) -> None:
        self.support = density.low, density.high
        self.peak, self.width = locate(density, guesses)
        top = float(density(self.peak))
        self.density = density = replace(density, top=top)
        self.knots = refined(density, first_knots(density, self.peak, self.width), self.width)
        self._nodes = points_in(self.knots[:-1], self.knots[1:])
        if np.isnan(at_nodes := density.raw(self._nodes)).any():
            raise UsageError(f"the log density is NaN at {self._nodes[np.isnan(at_nodes)][0]:g}")
        weights = np.exp(at_nodes - top) * WEIGHTS * np.diff(self.knots)[:, None]
        self._weights = weights / weights.sum()
        self.log_constant = top + math.log(weights.sum())
        self.outside = 0.0 if (self.knots[0], self.knots[-1]) == self.support else math.exp(8 - DEPTH)

    def log_density(self, x: ArrayLike) -> Floats:
        return self.density(x) - self.log_constant

    @cached_property
    def at_knots(self) -> Floats:
        return self.log_density(self.knots)

    @cached_property
    def jitter(self) -> float:
        """The rounding noise seen in the log density. It is large if its formula cancels, as gamma's does."""
        x = self.scattered(1000)  # Evenly spaced points can land on a jump, which is no noise.
        step = 1e-10 * self.width + 64 * np.spacing(np.abs(x))
        logs = self.density([x - step, x, x + step])
        bends = np.diff(logs[:, np.isfinite(logs).all(axis=0)], 2, axis=0)
        return 2 * float(np.abs(bends).max(initial=0.0))

    @cached_property
    def masses(self) -> Floats:
        return self._weights.sum(axis=1)

    @cached_property
    def mean(self) -> float:
        """The mean, or NaN if the tails are too heavy for one."""
        return float((self._weights * self._nodes).sum()) if self._has_moment(1) else math.nan

    @cached_property
    def variance(self) -> float:
        return (
            float((self._weights * (self._nodes - self.mean) ** 2).sum()) if self._has_moment(2) else math.inf
        )

    def _has_moment(self, order: int) -> bool:
        distances = np.abs(self._nodes - self.peak)
        terms = self._weights * distances**order
        return not self.outside or terms[distances > 0.9 * distances.max()].sum() < 1e-6 * terms.sum()

    def cdf(self, x: ArrayLike) -> Floats:
        """The chance of a draw of at most `x`. Within a cell, the log density is taken as straight."""
        cell = np.clip(np.searchsorted(self.knots, x) - 1, 0, self.masses.size - 1)
        along = np.clip(np.subtract(x, self.knots[cell]) / np.diff(self.knots)[cell], 0, 1)
        rise = np.diff(np.maximum(self.at_knots, -600))[cell]
        rise = np.where(np.abs(rise) < 1e-9, 1e-9, rise)
        before = np.cumsum(self.masses) - self.masses
        return np.minimum(before[cell] + self.masses[cell] * np.expm1(rise * along) / np.expm1(rise), 1.0)

    def bulk(self, left_out: float) -> tuple[float, float]:
        """A range with at most this mass beyond each end."""
        first, last = (
            np.searchsorted(np.cumsum(side), left_out) for side in (self.masses, self.masses[::-1])
        )
        return float(self.knots[first]), float(self.knots[-1 - last])

    def scattered(self, count: int) -> Floats:
        """Points all over the bulk of the mass, in step with no period."""
        low, high = self.bulk(1e-3)
        return low + (high - low) * (np.arange(1, count + 1) * (math.sqrt(5) - 1) / 2 % 1)

    @cached_property
    def _envelope(self) -> tuple[Floats, Floats]:
        """A step function above the log density, and the running share of its mass."""
        logs = np.column_stack([self.log_density(self._nodes), self.at_knots[:-1], self.at_knots[1:]])
        logs = np.maximum(logs, -1e4)
        envelope = logs.max(axis=1) + np.minimum(np.ptp(logs, axis=1) / 4, 1)
        running = np.cumsum(np.exp(envelope) * np.diff(self.knots))
        return envelope, running / running[-1]

    def draw(self, generator: AnyGenerator, shape: tuple[int, ...]) -> Floats:
        """Draw by rejection, so that the draws follow the density itself and not the table."""
        (envelope, running), wanted, kept = self._envelope, math.prod(shape), np.empty(0)
        while kept.size < wanted:
            batch = (21 * (wanted - kept.size) // 20 + 8,)
            cells = np.searchsorted(running, generator.random(batch))
            tried = self.knots[cells] + (self.knots[cells + 1] - self.knots[cells]) * generator.random(batch)
            accepted = generator.standard_exponential(batch) >= envelope[cells] - self.log_density(tried)
            kept = np.append(kept, tried[accepted])
        return kept[:wanted].reshape(shape)
