"""Attacks that add up weak signs from many coordinates."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from madp_audit.auditing.attacks.columns import Column
from madp_audit.auditing.attacks.family import Attack
from madp_audit.auditing.attacks.features import Features, finite_range
from madp_audit.auditing.attacks.score import Score, listed, read_all
from madp_audit.auditing.attacks.training import Training
from madp_audit.auditing.binning import Floats, Gaps, cell_counts, edges_reached, resolution_of
from madp_audit.auditing.outcomes import Outcomes

_MOST_TERMS_SHOWN = 4

_MOST_CELLS = 2_000_000
_MOST_CORRELATED = 256
_LARGEST = 1e100
_ROUNDING = 2.0**-36
# The mean distance from the median over the standard deviation is .71 for Laplace and .80 for Gaussian noise.
_PEAKED = 0.77
_POOLED_BINS = 24

_GRID = 81
_ROUNDS = 60
# Beyond this many standard errors an estimate speaks for itself.
_CLEAR = 8.0
# The log likelihood that a richer prior must gain over a simpler one.
_PRICE = 3.0


@dataclass(eq=False)
class Linear(Score):
    """The sum of weights * f(z), where z is a feature clipped to [low, high], less its centre.

    A missing feature counts as its centre. With `mixing`, the features are first replaced by the linear
    combinations in its columns. f is the identity for `power` 0, and otherwise abs(z) ** power.
    """

    kind = "linear"
    features: list[Score]
    weights: Floats
    centre: Floats
    low: Floats
    high: Floats
    power: int = 0
    mixing: Floats | None = None

    def __post_init__(self) -> None:
        for name in ("weights", "centre", "low", "high", "mixing"):
            if getattr(self, name) is not None:
                setattr(self, name, np.asarray(getattr(self, name), dtype=float))

    def __call__(self, outcomes: Outcomes) -> Floats:
        values = read_all(self.features, outcomes)
        with np.errstate(all="ignore"):
            terms = np.maximum(values if self.mixing is None else values @ self.mixing, self.low)
            np.minimum(terms, self.high, out=terms)
            terms -= self.centre
            if self.power:
                (np.abs if self.power == 1 else np.square)(terms, out=terms)
            total = terms @ self.weights
            missing = np.isnan(total)
            total[missing] = np.nan_to_num(terms[missing]) @ self.weights
        return total

    def __str__(self) -> str:
        order = np.argsort(-np.abs(self.weights), kind="stable")
        heaviest = [f"{self.features[i]} (weight {self.weights[i]:.2g})" for i in order]
        terms = ("clipped values", "distances from the centre", "squared distances from the centre")
        mixed = "" if self.mixing is None else "decorrelated "
        return f"a weighted sum of the {mixed}{terms[self.power]} of {listed(heaviest, _MOST_TERMS_SHOWN)}"


@dataclass(eq=False)
class Pooled(Score):
    """The sum over features of one step function, which is `steps[i]` after the i-th of `edges`."""

    kind = "pooled"
    features: list[Score]
    edges: Floats
    steps: Floats

    def __post_init__(self) -> None:
        self.edges, self.steps = np.asarray(self.edges, dtype=float), np.asarray(self.steps, dtype=float)

    def __call__(self, outcomes: Outcomes) -> Floats:
        values = read_all(self.features, outcomes)
        terms = self.steps[edges_reached(self.edges, values)]
        return np.where(np.isnan(values), 0.0, terms).sum(axis=1)

    def __str__(self) -> str:
        return f"the sum of one learnt step function over {listed(self.features)}"


SCORES = (Linear, Pooled)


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


def fit(training: Training) -> Iterator[Attack]:
    """The sums that suit independent noise, correlated noise, and one change in all coordinates."""
    if training.fitting is None:
        return
    yield from _between_counters(training)
    training = training.fitting
    columns = training.columns.head(_MOST_CELLS)
    if len(training.spread) > 1:
        yield from _independent(_cloud(training.spread.head(_MOST_CELLS)))
    if len(columns) + len(training.facts) < 2 or min(map(len, columns.sides)) < 4:
        return
    if len(columns) > 1:
        yield from _independent(_cloud(columns))
        yield from _pooled_steps(columns)
    related = columns if len(columns) <= _MOST_CORRELATED else columns.strongest(_MOST_CORRELATED)
    if len(training.facts):
        related = (training.facts + training.columns.strongest(_MOST_CORRELATED)).head(_MOST_CELLS)
    yield from _correlated(_cloud(related))


def _between_counters(training: Training) -> Iterator[Attack]:
    """The combination of drifting columns in which their common drift cancels."""
    if 1 < len(training.drifting) <= _MOST_CORRELATED and training.fitting:
        names: list[Score] = [Column(name) for name in sorted(training.drifting)]
        counters = Features.read(names, training.fitting.outcomes).head(_MOST_CELLS)
        for attack in islice(_correlated(_cloud(counters)), 1) if len(counters) > 1 else ():
            # Later draws leave any range that was seen, so nothing is clipped.
            unclipped = np.full(len(counters), _LARGEST)
            yield replace(attack, score=replace(attack.score, low=-unclipped, high=unclipped))  # type: ignore[type-var]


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
    """One step function for all coordinates, if they all change in the same way."""
    first, second = (side.ravel() for side in columns.head(_MOST_CELLS // 8).sides)
    both = np.concatenate((first[:20_000], second[:20_000]))
    edges = Gaps(both, resolution_of(both)).even(_POOLED_BINS)
    counts = np.array([cell_counts(side, edges)[:-1] + 0.5 for side in (first, second)])
    steps = np.log(counts[0] / len(first)) - np.log(counts[1] / len(second))
    if (steps**2 / (1 / counts).sum(axis=0)).sum() > 4 * len(steps) + 10:
        yield Attack(Pooled(columns.scores, edges, steps), nonparametric=True)


def shrunk(z: Floats) -> Floats:
    """Posterior means of the effects behind estimates `z` with standard error 1.

    The prior is one shared effect, or one shared size of either sign or none, or any law on a grid.
    """
    unclear = np.abs(z) < _CLEAR
    effects = z.copy()
    if unclear.sum() > 2:
        rest = z[unclear]
        size = np.sqrt(max(np.mean(rest**2) - 1, 0.0))
        priors = (np.array([rest.mean()]), np.array([-size, 0.0, size]), np.linspace(-_CLEAR, _CLEAR, _GRID))
        fits = [_posterior(rest, atoms) for atoms in priors]
        best = max(range(len(fits)), key=lambda i: fits[i][0] - _PRICE * i / 2 - _PRICE * (i > 0) / 2)
        effects[unclear] = fits[best][1]
    return effects


def _posterior(z: Floats, atoms: Floats) -> tuple[float, Floats]:
    """The log likelihood and the posterior means, with the atoms' weights fitted by EM."""
    steps = np.rint(100 * z).astype(np.intp)
    which = steps - steps.min()
    counts = np.bincount(which)
    centres = (steps.min() + np.arange(len(counts))) / 100
    likelihood = np.exp(-0.5 * (centres[:, None] - atoms) ** 2)
    weights = np.full(len(atoms), 1 / len(atoms))
    for _ in range(_ROUNDS if len(atoms) > 1 else 0):
        weights *= (counts / (likelihood @ weights)) @ likelihood / len(z)
    density = likelihood @ weights
    return float(counts @ np.log(density)), (likelihood @ (weights * atoms) / density)[which]
