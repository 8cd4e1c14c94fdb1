"""The values of many scores on both inputs, and a quick look at which of them differ."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from madp_audit.auditing.attacks.family import Attack
from madp_audit.auditing.attacks.score import Score, read_all
from madp_audit.auditing.binning import Floats
from madp_audit.auditing.outcomes import Outcomes

_CELLS_SCREENED = 1_000_000

_FEW = 6
_KEPT_BY_CONTRAST = (3, 2, 1)
_FEWEST_TO_RANK = 32


@dataclass(frozen=True, eq=False)
class Features:
    """Scores with their values on each input, of shape (outcomes, scores)."""

    scores: list[Score]
    sides: tuple[Floats, Floats]

    @classmethod
    def read(cls, scores: list[Score], outcomes: tuple[Outcomes, Outcomes]) -> "Features":
        """The features of those scores that vary on these outcomes."""
        first, second = (read_all(scores, side) if scores else np.empty((len(side), 0)) for side in outcomes)
        varying = np.flatnonzero(_differs(first, first[0]) | _differs(second, first[0]))
        return cls(scores, (first, second)).take(varying)

    def __len__(self) -> int:
        return len(self.scores)

    def take(self, places: np.ndarray) -> "Features":
        if np.array_equal(places, np.arange(len(self))):
            return self
        return Features(
            [self.scores[i] for i in places], (self.sides[0][:, places], self.sides[1][:, places])
        )

    def head(self, cells: int) -> "Features":
        """The first rows, with about this many cells on each side."""
        rows = max(cells // max(len(self), 1), 16)
        return Features(self.scores, (self.sides[0][:rows], self.sides[1][:rows]))

    def __add__(self, other: "Features") -> "Features":
        first, second = (np.hstack(both) for both in zip(self.sides, other.sides, strict=True))
        return Features(self.scores + other.scores, (first, second))

    @cached_property
    def contrasts(self) -> Floats:
        return contrasts(*self.head(_CELLS_SCREENED).sides)

    def strongest(self, most: int) -> "Features":
        """Those that differ most between the inputs, the best first."""
        return self.take(np.argsort(-self.contrasts.max(axis=0), kind="stable")[:most])


def _differs(values: Floats, row: Floats) -> np.ndarray:
    return np.where(np.isnan(row), ~np.isnan(values).all(axis=0), (values != row).any(axis=0))


def screened(features: Features) -> list[Score]:
    """All of a few features, or of many the best by each kind of contrast."""
    if len(features) <= _FEW:
        return features.scores
    rankings = np.argsort(-features.contrasts, axis=1, kind="stable")
    places = (
        place for ranking, most in zip(rankings, _KEPT_BY_CONTRAST, strict=True) for place in ranking[:most]
    )
    sides = features.sides
    clearest = [int(np.argmax(separations(*sides)))] if len(sides[0]) < _FEWEST_TO_RANK else []
    return [features.scores[place] for place in dict.fromkeys([*clearest, *places])]


def one_at_a_time(features: Features) -> list[Attack]:
    """An attack on each feature that passes screening. None is fitted, so every draw can rate them."""
    return [Attack(score, fitted=False, comparisons=len(features)) for score in screened(features)]


def finite_range(values: Floats) -> tuple[Floats, Floats]:
    """The least and greatest finite value of each column; 0 for a column without any."""
    finite = np.isfinite(values)
    low = np.min(values, axis=0, where=finite, initial=np.inf)
    high = np.max(values, axis=0, where=finite, initial=-np.inf)
    return np.where(low <= high, low, 0.0), np.where(low <= high, high, 0.0)


def contrasts(first: Floats, second: Floats) -> Floats:
    """Shape (3, features): rough z-scores for the laws' bulk, their ends and their missing values."""
    both = np.sort(np.concatenate((first[:512], second[:512])), axis=0)
    present = np.maximum((~np.isnan(both)).sum(axis=0) - 1, 0)
    shares = np.array([0.02, 0.15, 0.33, 0.5, 0.67, 0.85, 0.98])[:, None]
    cuts = np.take_along_axis(both, (shares * present).astype(int), axis=0)
    below = [np.array([(side <= cut).sum(axis=0) for cut in cuts]) for side in (first, second)]
    # Tails alone miss a change of spread, and a change at one middle value.
    ranges = [np.concatenate((c, np.diff(c, axis=0), c[-2:] - c[1::-1])) for c in below]
    bulk = z_scores(ranges[0], ranges[1], len(first), len(second)).max(axis=0)
    missing = z_scores(np.isnan(first).sum(axis=0), np.isnan(second).sum(axis=0), len(first), len(second))
    ends = np.sqrt(np.maximum(_beyond(first, second), _beyond(second, first)))
    return np.array([bulk, ends, missing])


def separations(first: Floats, second: Floats) -> Floats:
    """The distance between the means over the spread. On few draws it breaks the ties among ranks."""
    with np.errstate(all="ignore"):
        ratios = np.abs(first.mean(axis=0) - second.mean(axis=0)) / (first.std(axis=0) + second.std(axis=0))
    return np.nan_to_num(ratios)


def association(values: Floats, others: Floats) -> float:
    """Cramér's V of the two, each cut at its quartiles: 0 if independent, 1 if one decides the other."""
    rows, columns = (
        np.unique(np.searchsorted(np.sort(own)[len(own) * np.arange(1, 4) // 4], own), return_inverse=True)[1]
        for own in (values, others)
    )
    table = np.zeros((rows.max() + 1, columns.max() + 1))
    np.add.at(table, (rows, columns), 1)
    excess = (table**2 / np.outer(table.sum(axis=1), table.sum(axis=0))).sum() - 1
    return float(np.sqrt(max(excess, 0) / max(min(table.shape) - 1, 1)))


def z_scores(hits: Floats, other_hits: Floats, draws: int, other_draws: int) -> Floats:
    pooled = (hits + other_hits) / (draws + other_draws)
    variance = pooled * (1 - pooled) * (1 / draws + 1 / other_draws)
    return np.abs(hits / draws - other_hits / other_draws) / np.sqrt(np.maximum(variance, 1e-300))


def _beyond(values: Floats, others: Floats) -> Floats:
    return np.maximum(
        (values > np.fmax.reduce(others, axis=0)).sum(axis=0),
        (values < np.fmin.reduce(others, axis=0)).sum(axis=0),
    )
