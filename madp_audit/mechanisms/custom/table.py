"""A density with its integrals: the normalising constant, the CDF, the moments and a sampler."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from madp_audit.errors import UsageError
from madp_audit.mechanisms.custom.density import (
    DEPTH,
    WEIGHTS,
    LogDensity,
    first_knots,
    locate,
    points_in,
    refined,
)
from madp_audit.mechanisms.randomness import Floats, Source


class Table:
    """The density is smooth between neighbouring `knots`, and `outside` bounds the mass beyond them all."""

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
        """NaN if the tails are too heavy for one."""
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
        """Within a cell, the log density is taken as straight."""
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
    def _roof(self) -> tuple[Floats, Floats]:
        """A step function above the log density, and the running share of its mass."""
        logs = np.column_stack([self.log_density(self._nodes), self.at_knots[:-1], self.at_knots[1:]])
        logs = np.maximum(logs, -1e4)
        roof = logs.max(axis=1) + np.minimum(np.ptp(logs, axis=1) / 4, 1)
        running = np.cumsum(np.exp(roof) * np.diff(self.knots))
        return roof, running / running[-1]

    def draw(self, source: Source, shape: tuple[int, ...]) -> Floats:
        """By rejection, so that the draws follow the density itself and not the table."""
        (roof, running), wanted, kept = self._roof, math.prod(shape), np.empty(0)
        while kept.size < wanted:
            batch = (21 * (wanted - kept.size) // 20 + 8,)
            cells = np.searchsorted(running, source.random(batch))
            tried = self.knots[cells] + (self.knots[cells + 1] - self.knots[cells]) * source.random(batch)
            accepted = source.standard_exponential(batch) >= roof[cells] - self.log_density(tried)
            kept = np.append(kept, tried[accepted])
        return kept[:wanted].reshape(shape)
