"""The privacy loss c(o) of real releases, beside what the declared noise says it should be."""

from dataclasses import dataclass

import numpy as np

from learners.arrays import Floats
from madp_audit.auditing.statistics.bounds import binomial_lower, binomial_upper
from madp_audit.maldp.releases.surveys import SurveyRelease
from madp_audit.maldp.releases.trained import Release

_CHUNK = 2000
_THRESHOLDS = 48
_BINS = 10
# Each plot's bars hold together with this chance. They decide no verdict.
_PLOT_ALPHA = 0.05


@dataclass(frozen=True)
class Band:
    exact: Floats
    measured: Floats
    low: Floats
    high: Floats


@dataclass(frozen=True)
class LossComparison:
    """tail: the chance that c(o) exceeds each threshold.

    ratio: for groups of outcomes with a similar signed loss, the log ratio of how often the two trajectories
    gave them. It is measured by counting alone, so it is right even if the declared density is not.
    """

    draws: int
    thresholds: Floats
    tail: Band
    ratio: Band


def compare_losses(
    release: Release | SurveyRelease, draws: int, rng: np.random.Generator
) -> LossComparison | None:
    """None if the release has no exact law of the loss to compare with."""
    if (law := release.loss_law()) is None:
        return None
    here, there = (_signed_losses(release, path, draws, rng) for path in release.worst_pair())
    largest = abs(law.losses[law.chances > 1e-3 / draws]).max(initial=0.0)
    # Halfway between round numbers, so that rounding cannot move an atom of the law across a threshold.
    thresholds = (np.arange(_THRESHOLDS) + 0.5) / _THRESHOLDS * (1.15 * largest if largest > 1e-4 else 1.0)
    hits = (abs(here)[:, None] > thresholds).sum(axis=0)
    tail = Band(law.chance_above(thresholds), hits / draws, *_chance_bounds(hits, draws, _THRESHOLDS))
    return LossComparison(draws, thresholds, tail, _ratios(here, there, np.linspace(-1, 1, _BINS) * largest))


def _signed_losses(
    release: Release | SurveyRelease, path: dict, draws: int, rng: np.random.Generator
) -> Floats:
    first, second = release.worst_pair()
    chunks = (release(path, rng, min(_CHUNK, draws - done)) for done in range(0, draws, _CHUNK))
    with np.errstate(invalid="ignore"):
        return np.concatenate(
            [release.log_density(o, first) - release.log_density(o, second) for o in chunks]
        )


def _ratios(here: Floats, there: Floats, edges: Floats) -> Band:
    finite = [losses[np.isfinite(losses)] for losses in (here, there)]
    groups = [np.digitize(losses.round(9), edges) for losses in finite]
    counts = np.array([np.bincount(group, minlength=_BINS + 1) for group in groups])
    # The chance of a group on the second input is the mean of exp(-loss) over it on the first.
    implied = np.bincount(groups[0], np.exp(-finite[0]), minlength=_BINS + 1)
    seen = counts.min(axis=0) >= 20
    low, high = _chance_bounds(counts[:, seen], len(here), counts.size)
    first, second = counts[:, seen]
    return Band(*np.log([first / implied[seen], first / second, low[0] / high[1], high[0] / low[1]]))


def _chance_bounds(hits: np.ndarray, draws: int, intervals: int) -> tuple[Floats, Floats]:
    level = _PLOT_ALPHA / (2 * intervals)
    return binomial_lower(hits, draws, level), binomial_upper(hits, draws, level)
