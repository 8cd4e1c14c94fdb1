"""A user's log density: calling it safely, finding where its mass lies, and cutting that range into cells."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from madp_audit.errors import UsageError
from madp_audit.mechanisms.randomness import Floats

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
    """Up to a constant. It is called only within its support, and with flat arrays."""

    function: Callable[[Any], Any]
    low: float
    high: float
    top: float = math.inf  # its value at the peak, once that is found

    def __call__(self, x: ArrayLike) -> Floats:
        """-inf where nothing is known: outside the support, at NaN, and where log(pdf) underflows."""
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
    """Shape (cells, nodes)."""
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
    """Even near the peak and geometric far from it, out to the ends of the support or of the mass."""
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
