"""Attacks that add up weak signs from many coordinates."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from madp_audit.auditing.attacks.screening import finite_range
from madp_audit.auditing.attacks.shrinkage import shrunk
from madp_audit.auditing.attacks.training import Attack, Features, Training
from madp_audit.auditing.binning import Gaps, cell_counts, resolution_of
from madp_audit.auditing.scores import Linear, Pooled
from madp_audit.auditing.scores.score import Floats

_MOST_CELLS = 2_000_000
_MOST_CORRELATED = 256
_LARGEST = 1e100
_ROUNDING = 2.0**-36
# The mean distance from the median over the standard deviation is .71 for Laplace and .80 for Gaussian noise.
_PEAKED = 0.77
_POOLED_BINS = 24


@dataclass(frozen=True, eq=False)
class _Cloud:
    """Finite values on each side, and the score with no weights yet that reads them."""

    sides: tuple[Floats, Floats]
    blank: Linear

    @property
    def error(self) -> float:
        """The standard error of a difference of means, in standard deviations."""
        return float(np.sqrt(sum(1 / len(side) for side in self.sides)))

    def attack(self, weights: Floats, **changes: object) -> Iterator[Attack]:
        if np.isfinite(weights).all() and weights.any():
            score = replace(self.blank, weights=weights / np.abs(weights).max(), **changes)  # type: ignore[arg-type]
            sizes = np.maximum(np.abs(self.blank.low), np.abs(self.blank.high))
            spans = (self.blank.high - self.blank.low) ** max(score.power - 1, 0)
            yield Attack(score, resolution=_ROUNDING * float(np.abs(score.weights) @ (sizes * spans)) / 8)


def linear_attacks(training: Training) -> Iterator[Attack]:
    columns = training.columns.head(_MOST_CELLS)
    if len(training.spread) > 1:
        yield from _independent(_cloud(training.spread.head(_MOST_CELLS)))
    if len(columns) + len(training.facts) < 2 or min(map(len, columns.sides)) < 4:
        return
    if len(columns) > 1:
        yield from _independent(_cloud(columns))
        yield from _pooled_steps(columns)
    related = columns if len(columns) <= _MOST_CORRELATED else columns.telling(_MOST_CORRELATED)
    if len(training.facts):
        related = (training.facts + training.columns.telling(_MOST_CORRELATED)).head(_MOST_CELLS)
    yield from _correlated(_cloud(related))


def _cloud(features: Features) -> _Cloud:
    ranges = np.clip([finite_range(side) for side in features.sides], -_LARGEST, _LARGEST)
    low, high = ranges[:, 0].min(axis=0), ranges[:, 1].max(axis=0)
    # Far enough out that clipping spoils no exact relation between coordinates on later draws.
    low, high = low - 4 * (high - low), high + 4 * (high - low)
    first, second = features.sides
    centre = np.mean(finite_range(first[:64]), axis=0).clip(low, high)
    if not (np.abs(ranges) < _LARGEST).all() or not (np.isfinite(first).all() and np.isfinite(second).all()):
        first, second = (np.where(np.isnan(side), centre, side.clip(low, high)) for side in features.sides)
    return _Cloud((first, second), Linear(features.scores, np.zeros(len(centre)), centre, low, high))


def _independent(cloud: _Cloud) -> Iterator[Attack]:
    """The likelihood ratio of shifted or rescaled Laplace or Gaussian noise on each coordinate."""
    first, second = cloud.sides
    floor = _ROUNDING * (cloud.blank.high - cloud.blank.low) + 1e-150
    deviation = np.sqrt((first.var(axis=0) + second.var(axis=0)) / 2) + floor
    medians = [np.median(np.ascontiguousarray(side.T), axis=1) for side in cloud.sides]
    spreads = [np.abs(side - m).mean(axis=0) + floor for side, m in zip(cloud.sides, medians, strict=True)]
    centre, spread = np.mean(medians, axis=0), np.mean(spreads, axis=0)
    continuous = len(np.unique(first[:64])) > 8
    peaked = continuous and np.median(spread / deviation) < _PEAKED
    if peaked:
        shift = shrunk((medians[0] - medians[1]) / (spread * cloud.error)) * spread * cloud.error
        half = np.maximum(np.abs(shift), spread / 50) / 2
        yield from cloud.attack(shift / half / spread, centre=centre, low=centre - half, high=centre + half)
    z = (first.mean(axis=0) - second.mean(axis=0)) / (deviation * cloud.error)
    if not peaked or np.median(spread / deviation) < 0.6:
        yield from cloud.attack(shrunk(z) / deviation, centre=centre)
    stretch = shrunk(np.log(spreads[0] / spreads[1]) / cloud.error)
    if continuous and stretch @ stretch > 9:
        power = 1 if peaked else 2
        yield from cloud.attack(stretch / spread**power, centre=centre, power=power)


def _correlated(cloud: _Cloud) -> Iterator[Attack]:
    """Fisher's discriminant, which also finds a combination in which shared noise cancels."""
    means = [side.mean(axis=0) for side in cloud.sides]
    residuals = np.concatenate([side - mean for side, mean in zip(cloud.sides, means, strict=True)])
    covariance = residuals.T @ residuals / len(residuals)
    unit = np.sqrt(np.diag(covariance)) + 1e-6 * (cloud.blank.high - cloud.blank.low) + 1e-150
    correlation = covariance / unit / unit[:, None]
    ridged = correlation + 1e-11 * np.eye(len(unit))
    if len(residuals) <= len(unit) + 2:
        return
    yield from cloud.attack(np.linalg.solve(ridged, (means[0] - means[1]) / unit) / unit)
    strongest = np.abs(correlation - np.diag(np.diag(correlation))).max()
    if strongest > max(0.2, 6 / np.sqrt(len(residuals))) and np.linalg.eigvalsh(ridged)[0] > 1e-8:
        # Each coordinate less what the earlier ones predict of it, such as the steps of a running sum.
        mixing = np.linalg.inv(np.linalg.cholesky(ridged)).T / unit[:, None]
        mixed = _cloud(Features(cloud.blank.features, (cloud.sides[0] @ mixing, cloud.sides[1] @ mixing)))
        yield from _independent(_Cloud(mixed.sides, replace(mixed.blank, mixing=mixing)))


def _pooled_steps(columns: Features) -> Iterator[Attack]:
    """For coordinates that all change in the same way, whatever that is."""
    first, second = (side.ravel() for side in columns.head(_MOST_CELLS // 8).sides)
    both = np.concatenate((first[:20_000], second[:20_000]))
    edges = Gaps(both, resolution_of(both)).even(_POOLED_BINS)
    counts = np.array([cell_counts(side, edges)[:-1] + 0.5 for side in (first, second)])
    steps = np.log(counts[0] / len(first)) - np.log(counts[1] / len(second))
    if (steps**2 / (1 / counts).sum(axis=0)).sum() > 4 * len(steps) + 10:
        yield Attack(Pooled(columns.scores, edges, steps))
