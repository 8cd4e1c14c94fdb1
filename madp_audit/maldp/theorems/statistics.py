"""Effects on expected regret, with one-sided tests in both directions, and the verdicts that they give.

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
from madp_audit.maldp.theorems.arms import ArmResult
from madp_audit.maldp.theorems.results import Check, Comparison, Interval, Support

# A learner has begun to learn once its regret is certainly below this share of random play's.
LEARNT_SHARE = 0.8
# One regret is on a par with another if it is at most this many times as high.
ON_A_PAR = 1.25
# In a user's own environment a regret can be exactly 0, which has no logarithm.
_TINY = 1e-100
NOT_LEARNT = "The learners are not clearly better than random play here."


@dataclass(frozen=True)
class UncorrectedTest:
    """A comparison before Holm's correction."""

    name: str
    effect: Interval
    p_for: float
    p_against: float
    predicted: float | None = None
    refusal: str = ""

    def only_if(self, learnt: bool) -> "UncorrectedTest":
        return self if learnt else replace(self, p_for=1.0, p_against=1.0, refusal=NOT_LEARNT)

    def reversed(self) -> "UncorrectedTest":
        """The test of the claim that the effect is above the limit."""
        return replace(self, p_for=self.p_against, p_against=self.p_for)


def jackknife(effect: Callable[..., Any], *samples: Floats) -> Floats:
    """A value for each seed, with the mean `effect(*means)` and the standard error of that effect."""
    count = len(samples[0])
    others = [np.arange(count) != seed for seed in range(count)]
    without = np.array([effect(*(each[kept].mean(axis=0) for each in samples)) for kept in others])
    return effect(*(each.mean(axis=0) for each in samples)) + (count - 1) * (without.mean() - without)


def interval(values: Floats, alpha: float) -> Interval:
    """The mean of `values`, with its t interval."""
    low, high = _described(values).tconfint_mean(alpha)
    return Interval(float(values.mean()), float(low), float(high))


def positive_interval(values: Floats, alpha: float) -> Interval:
    """The mean of positive values, with an interval from the log scale, so that it stays positive."""
    return _exp(interval(jackknife(np.log, values + _TINY), alpha))


def below(
    name: str, values: Floats, limit: float, alpha: float, predicted: float | None = None
) -> UncorrectedTest:
    """The claim that the mean of `values` is below `limit`."""
    with np.errstate(divide="ignore", invalid="ignore"):
        tails = [_described(values).ttest_mean(limit, side)[1] for side in ("smaller", "larger")]
    p_for, p_against = np.nan_to_num(tails, nan=1.0).tolist()
    return UncorrectedTest(name, interval(values, alpha), p_for, p_against, predicted)


def ratio_below(
    name: str, top: Floats, bottom: Floats, limit: float, alpha: float, predicted: float | None = None
) -> UncorrectedTest:
    """The claim that the ratio of the two means is below `limit`."""
    logs = jackknife(lambda one, other: np.log(one / other), top + _TINY, bottom + _TINY)
    test = below(name, logs, math.log(limit), alpha, predicted)
    return replace(test, effect=_exp(test.effect))


def share_below(name: str, happened: Bools, limit: float, alpha: float) -> UncorrectedTest:
    """The claim that the chance of an event is below `limit`, by the exact binomial test."""
    from statsmodels.stats.proportion import binom_test, proportion_confint

    count, seeds = int(happened.sum()), len(happened)
    low, high = proportion_confint(count, seeds, alpha, method="beta")
    p_for, p_against = (float(binom_test(count, seeds, limit, side)) for side in ("smaller", "larger"))
    return UncorrectedTest(name, Interval(count / seeds, float(low), float(high)), p_for, p_against, limit)


def exponent(x: Sequence[float], y: Sequence[float] | Floats) -> float:
    """The least-squares slope on logarithmic axes."""
    centred = np.log(x) - np.log(x).mean()
    return float(centred @ np.log(np.add(y, _TINY)) / (centred @ centred))


def has_learnt(measured: ArmResult, alpha: float, episodes: int | None = None) -> bool:
    shares = measured.at(episodes) / (episodes or measured.arm.episodes) / (measured.random_regret + _TINY)
    return below("", shares, LEARNT_SHARE, alpha).p_for <= alpha


def _exp(logs: Interval) -> Interval:
    return Interval(*np.exp(np.minimum([logs.value, logs.low, logs.high], 700)).tolist())


def _described(values: Floats) -> Any:
    from statsmodels.stats.weightstats import DescrStatsW

    return DescrStatsW(values)


NOT_REFUTABLE = (
    "It grows faster than the order here, which on so short a range does not refute an upper bound."
)
_UNDECIDED = "These seeds do not settle it."


@dataclass(frozen=True)
class Hypothesis:
    """The claim holds in this setting if all its tests hold. `finding` gives numbers and takes no side."""

    setting: str
    measure: str
    tests: Sequence[UncorrectedTest]
    finding: str
    refutable: bool = True
    control: bool = False


def judge(claim: str, hypotheses: Sequence[Hypothesis], alpha: float) -> tuple[Check, ...]:
    """Give each hypothesis its verdict, with Holm's correction over both directions of all their tests."""
    from statsmodels.stats.multitest import multipletests

    raw = [p for hypothesis in hypotheses for test in hypothesis.tests for p in (test.p_for, test.p_against)]
    adjusted = iter(multipletests(raw, alpha, method="holm")[1].tolist())
    checks = []
    for hypothesis in hypotheses:
        comparisons = [
            _compared(test, next(adjusted), next(adjusted), alpha, hypothesis.refutable)
            for test in hypothesis.tests
        ]
        checks.append(_checked(claim, hypothesis, comparisons))
    return tuple(checks)


def _compared(
    test: UncorrectedTest, p_for: float, p_against: float, alpha: float, refutable: bool
) -> Comparison:
    verdict, refusal = Support.INCONCLUSIVE, test.refusal
    if p_for <= alpha:
        verdict = Support.SUPPORTED
    elif p_against <= alpha and refutable:
        verdict = Support.CONTRADICTED
    elif p_against <= alpha:
        refusal = NOT_REFUTABLE
    return Comparison(test.name, test.effect, test.predicted, p_for, p_against, verdict, refusal)


def _checked(claim: str, hypothesis: Hypothesis, comparisons: Sequence[Comparison]) -> Check:
    verdicts, sentences = {each.verdict for each in comparisons}, [hypothesis.finding]
    if Support.CONTRADICTED in verdicts:
        verdict = Support.CONTRADICTED
    elif verdicts == {Support.SUPPORTED}:
        verdict = Support.SUPPORTED
    else:
        verdict = Support.INCONCLUSIVE
        open_ones = (each for each in comparisons if each.verdict is Support.INCONCLUSIVE)
        sentences += dict.fromkeys(each.refusal or _UNDECIDED for each in open_ones)
    finding = " ".join(sentences)
    return Check(
        claim,
        hypothesis.setting,
        verdict,
        finding,
        hypothesis.measure,
        tuple(comparisons),
        hypothesis.control,
        hypothesis.finding,
    )
