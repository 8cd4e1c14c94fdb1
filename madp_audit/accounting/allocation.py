"""Random allocation: each record joins one of an epoch's steps, by its own secret draw (balls in bins).

For Gaussian noise, the worst pair is N(0, I) against the mean over t of N(mu e_t, I) (Chua et al. 2025;
Feldman and Shenfeld 2026). Its likelihood ratio is the mean of the steps' ratios, so ratios are convolved,
not losses. Both deltas are means of a convex function of that ratio. So spreading its law with the mean kept
can only raise them, and merging can only lower them. Every term that is summed is positive.
"""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from scipy import special

from madp_audit.accounting.losses import Atoms, PrivacyLoss
from madp_audit.mechanisms.randomness import Floats

MOST_MU = 16.0  # Beyond it, the ratios' masses underflow.
LEAST_SPREAD = 1e-7  # of the mean ratio. Below it, rounding would show.
_REACH = 11.5  # standard deviations
_NEGLIGIBLE = 1e-30
_EVEN_POINTS, _CENTRAL_POINTS = 500, 400


@dataclass(frozen=True)
class _Ratios:
    """The law, without the record, of a sum of likelihood ratios. `escaped` is the mean at infinity."""

    values: Floats
    masses: Floats
    escaped: float = 0.0

    def quartiles(self) -> Floats:
        return self.values[np.searchsorted(np.cumsum(self.masses), [0.25, 0.5, 0.75])]

    @property
    def least(self) -> float:
        return float(self.values[self.values > 0][0])


def _spread(values: Floats, masses: Floats, grid: Floats, escaped: float) -> _Ratios:
    """Share each mass between its two neighbours in `grid`, which starts at 0."""
    below = np.minimum(np.searchsorted(grid, values, side="right") - 1, grid.size - 2)
    inside = np.minimum(values, grid[-1])
    per_unit = masses / np.diff(grid)[below]
    shared = np.bincount(below, per_unit * (grid[below + 1] - inside), grid.size)
    shared += np.bincount(below + 1, per_unit * (inside - grid[below]), grid.size)
    return _Ratios(grid, shared / shared.sum(), escaped + float(masses @ (values - inside)))


def _merged(values: Floats, masses: Floats, grid: Floats) -> _Ratios:
    """Gather the masses of each cell of `grid` at their mean."""
    cells = np.searchsorted(grid, values)
    totals, sums = np.bincount(cells, masses), np.bincount(cells, masses * values)
    kept = totals > 1e-280
    return _Ratios(sums[kept] / totals[kept], totals[kept] / totals.sum())


def _one_step(mu: float, upper: bool) -> _Ratios:
    edges = np.linspace(-_REACH, _REACH + mu, 20 * _EVEN_POINTS)

    def between(z: Floats) -> Floats:
        return np.where(z[:-1] > 0, -np.diff(special.ndtr(-z)), np.diff(special.ndtr(z)))

    whole = np.concatenate([[-np.inf], edges, [np.inf]])
    masses, ends = between(whole), np.exp(mu * (whole - mu / 2))
    values = np.clip(between(whole - mu) / masses, ends[:-1], ends[1:])
    grid = _grid(ends[1], ends[-2], math.exp(-mu * mu / 2), 3 * mu)
    if not upper:
        return _merged(values, masses, grid)
    # A cell may go to its own two ends only, so that comes first.
    fine = _spread(values, masses, ends[:-1], 0.0)
    return _spread(fine.values, fine.masses, grid, fine.escaped)


def _grid(low: float, high: float, centre: float, width: float) -> Floats:
    """0, points that are even in their logs, and more of them within a relative `width` of `centre`.

    The even points of successive sums coincide, so one huge ratio is not blurred again at each addition.
    """
    ends = np.log([low, high])
    step = 2.0 ** round(math.log2((ends[1] - ends[0]) / _EVEN_POINTS))
    even = np.arange(math.floor(ends[0] / step), math.ceil(ends[1] / step) + 1) * step
    first, last = np.arcsinh((ends - math.log(centre)) / width)
    places = np.linspace(first, last, _CENTRAL_POINTS)
    central = math.log(centre) + width * np.sinh(places)
    return np.unique(np.append(0.0, np.exp(np.append(even, central[np.gradient(central) < step]))))


def _added(first: _Ratios, second: _Ratios, upper: bool) -> _Ratios:
    values = np.add.outer(first.values, second.values).ravel()
    masses = np.multiply.outer(first.masses, second.masses).ravel()
    (low, middle, high), (other_low, other_middle, other_high) = first.quartiles(), second.quartiles()
    centre, top = middle + other_middle, first.values[-1] + second.values[-1]
    width = max(math.hypot(high - low, other_high - other_low) / centre, LEAST_SPREAD / 10)
    grid = _grid(first.least + second.least, top, centre, width)
    law = (
        _spread(values, masses, grid, first.escaped + second.escaped)
        if upper
        else _merged(values, masses, grid)
    )
    # Far tails would waste the next grid: the low one by its mass, the high one by its part of the mean.
    parts = law.masses * law.values
    above = np.cumsum(parts[::-1])[::-1] / parts.sum()
    kept = law.values[(np.cumsum(law.masses) > _NEGLIGIBLE) & (above > _NEGLIGIBLE)]
    if upper:
        return _spread(law.values, law.masses, np.union1d(0.0, kept), law.escaped)
    return _merged(law.values, law.masses, kept[:-1])


@lru_cache(maxsize=64)
def _sum_of_ratios(mu: float, steps: int, upper: bool) -> _Ratios:
    if steps == 1:
        return _one_step(mu, upper)
    if steps % 2:
        return _added(_sum_of_ratios(mu, steps - 1, upper), _sum_of_ratios(mu, 1, upper), upper)
    half = _sum_of_ratios(mu, steps // 2, upper)
    return _added(half, half, upper)


@dataclass(frozen=True)
class AllocationLoss(PrivacyLoss):
    """The loss of the first `steps` of an epoch with so many `bins`, when the record is removed or added."""

    mu: float
    steps: int
    bins: int
    removed: bool

    def _atoms(self, upper: bool) -> Atoms:
        law = _sum_of_ratios(self.mu, self.steps, upper)
        ratios = (law.values + (self.bins - self.steps)) / self.bins
        finite = ratios > 0
        with np.errstate(divide="ignore"):
            losses, log_masses = np.log(ratios[finite]), np.log(law.masses[finite])
            if self.removed:
                return Atoms.of(losses, log_masses + losses, float(np.log(law.escaped / self.bins)))
            return Atoms.of(-losses, log_masses, float(np.log(law.masses[~finite].sum())))

    @cached_property
    def pessimistic(self) -> Atoms:
        return self._atoms(True)

    @cached_property
    def optimistic(self) -> Atoms:
        return self._atoms(False)
