"""Effects on expected regret, with one-sided tests in both directions.

An effect is a smooth function of means over seeds. Its standard error is the jackknife's, which leaves out
one seed of every arm at a time and so keeps the pairing. That does not do for a learner without noise, whose
mean is made by rare seeds that a sample mostly lacks. Its runs are counted, with `share_below`.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from learners.arrays import Bools, Floats
from madp_audit.maldp.theorems.arms import Measured
from madp_audit.maldp.theorems.results import Interval

# A learner has begun to learn once its regret is certainly below this share of random play's.
LEARNT = 0.8
# One regret is on a par with another if it is at most this many times as high.
ON_A_PAR = 1.25
NOT_LEARNT = "The learners are not clearly better than random play here."


@dataclass(frozen=True)
class Trial:
    """A comparison before Holm's correction."""

    name: str
    effect: Interval
    p_for: float
    p_against: float
    predicted: float | None = None
    refusal: str = ""

    def only_if(self, learnt: bool) -> "Trial":
        return self if learnt else replace(self, p_for=1.0, p_against=1.0, refusal=NOT_LEARNT)

    def reversed(self) -> "Trial":
        """For the claim that the effect is above the limit."""
        return replace(self, p_for=self.p_against, p_against=self.p_for)


def jackknife(effect: Callable[..., Any], *samples: Floats) -> Floats:
    """A value for each seed, with the mean `effect(*means)` and the standard error of that effect."""
    count = len(samples[0])
    others = [np.arange(count) != seed for seed in range(count)]
    without = np.array([effect(*(each[kept].mean(axis=0) for each in samples)) for kept in others])
    return effect(*(each.mean(axis=0) for each in samples)) + (count - 1) * (without.mean() - without)


def interval(values: Floats, alpha: float) -> Interval:
    """Of the mean."""
    low, high = _described(values).tconfint_mean(alpha)
    return Interval(float(values.mean()), float(low), float(high))


def positive_interval(values: Floats, alpha: float) -> Interval:
    """Of the mean of positive values, worked out on the log scale so that it stays positive."""
    return _exp(interval(jackknife(np.log, values), alpha))


def below(name: str, values: Floats, limit: float, alpha: float, predicted: float | None = None) -> Trial:
    """The claim that the mean of `values` is below `limit`."""
    with np.errstate(divide="ignore", invalid="ignore"):
        tails = [_described(values).ttest_mean(limit, side)[1] for side in ("smaller", "larger")]
    p_for, p_against = np.nan_to_num(tails, nan=1.0).tolist()
    return Trial(name, interval(values, alpha), p_for, p_against, predicted)


def ratio_below(
    name: str, top: Floats, bottom: Floats, limit: float, alpha: float, predicted: float | None = None
) -> Trial:
    """The claim that the ratio of the two means is below `limit`."""
    logs = jackknife(lambda one, other: np.log(one / other), top, bottom)
    trial = below(name, logs, math.log(limit), alpha, predicted)
    return replace(trial, effect=_exp(trial.effect))


def share_below(name: str, happened: Bools, limit: float, alpha: float) -> Trial:
    """The claim that the chance of an event is below `limit`, by the exact binomial test."""
    from statsmodels.stats.proportion import binom_test, proportion_confint

    count, seeds = int(happened.sum()), len(happened)
    low, high = proportion_confint(count, seeds, alpha, method="beta")
    p_for, p_against = (float(binom_test(count, seeds, limit, side)) for side in ("smaller", "larger"))
    return Trial(name, Interval(count / seeds, float(low), float(high)), p_for, p_against, limit)


def exponent(x: Sequence[float], y: Sequence[float] | Floats) -> float:
    """The least-squares slope on logarithmic axes."""
    centred = np.log(x) - np.log(x).mean()
    return float(centred @ np.log(y) / (centred @ centred))


def has_learnt(measured: Measured, alpha: float, episodes: int | None = None) -> bool:
    shares = measured.at(episodes) / (episodes or measured.arm.episodes) / measured.aimless
    return below("", shares, LEARNT, alpha).p_for <= alpha


def _exp(logs: Interval) -> Interval:
    return Interval(*np.exp(np.minimum([logs.value, logs.low, logs.high], 700)).tolist())


def _described(values: Floats) -> Any:
    from statsmodels.stats.weightstats import DescrStatsW

    return DescrStatsW(values)
