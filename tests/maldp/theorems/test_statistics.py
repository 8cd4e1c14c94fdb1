"""Controls: the tests must not find what is not there, and must find what is."""

import numpy as np
import pytest
from scipy import stats

from madp_audit.maldp.theorems import Support, epsilon, growth
from madp_audit.maldp.theorems.arms import ArmResult, measure
from madp_audit.maldp.theorems.config import ExperimentConfig
from madp_audit.maldp.theorems.orders import ScalingFit
from madp_audit.maldp.theorems.statistics import (
    NOT_LEARNT,
    NOT_REFUTABLE,
    Hypothesis,
    below,
    jackknife,
    judge,
    ratio_below,
    share_below,
)
from madp_audit.maldp.training import Setup, run_training
from madp_audit.progress import silent

CONFIG = ExperimentConfig(quick=True, alpha=0.05)


def verdict(*tests, refutable=True):
    return judge("claim", [Hypothesis("setting", "", tests, "", refutable)], 0.05)[0]


@pytest.mark.slow
def test_a_learner_against_itself_is_supported_no_more_often_than_alpha():
    setup = Setup(agents=1, growth=2)
    regrets = run_training(setup, episodes=10**4, seeds=1024, workers=1).regret[:, -1]
    rng = np.random.default_rng(0)
    halves = (rng.choice(regrets, (2, 30), replace=False) for _ in range(300))
    tests = [ratio_below("", one, other, 1, 0.05) for one, other in halves]
    # For one trial, Holm's correction doubles the smaller p-value.
    supported = sum(2 * test.p_for <= 0.05 for test in tests)
    assert supported <= 0.05 * len(tests)
    assert sum(test.effect.low < 1 < test.effect.high for test in tests) >= 0.88 * len(tests)


@pytest.fixture(scope="module")
def exact_arms():
    wanted = {
        key: arm for key, arm in epsilon.EXPERIMENT.arms(CONFIG).items() if key[:2] == ("exact", "gaussian")
    }
    measured = measure(wanted.values(), seed=0, workers=1, scheduler=None, progress=silent)
    return {key: measured[arm] for key, arm in wanted.items()}


def test_a_planted_reversal_is_contradicted(exact_arms):
    swapped = dict(zip(exact_arms, reversed(exact_arms.values()), strict=True))
    honest, planted = (
        judge("claim", [epsilon.hypothesis(data, CONFIG, "exact", "gaussian")], 0.05)[0]
        for data in (exact_arms, swapped)
    )
    assert (honest.verdict, planted.verdict) == (Support.SUPPORTED, Support.CONTRADICTED)


@pytest.mark.slow
def test_nothing_is_concluded_while_noise_is_compared_with_noise():
    arms = {
        ("exact", "gaussian", each): CONFIG.arm(CONFIG.midway("exact", "gaussian"), epsilon=each * 1e-5)
        for each in CONFIG.epsilons
    }
    measured = measure(arms.values(), seed=0, workers=1, scheduler=None, progress=silent)
    hypothesis = epsilon.hypothesis(
        {key: measured[arm] for key, arm in arms.items()}, CONFIG, "exact", "gaussian"
    )
    check = judge("claim", [hypothesis], 0.05)[0]
    assert check.verdict == Support.INCONCLUSIVE and NOT_LEARNT in check.finding


def test_the_jackknife_of_a_mean_is_the_paired_t_test():
    one, other = np.random.default_rng(0).normal(size=(2, 20))
    test = below("", jackknife(np.subtract, one, other), 0, 0.05)
    reference = stats.ttest_rel(one, other, alternative="less")
    assert (test.p_for, test.p_against) == pytest.approx((reference.pvalue, 1 - reference.pvalue))
    assert (test.effect.low, test.effect.high) == pytest.approx(
        stats.ttest_rel(one, other).confidence_interval()
    )


def test_holm_counts_every_trial_in_both_directions():
    def with_p(p):
        wobble = np.array([-1.0, 1.0] * 10)
        return below("", wobble + stats.t.ppf(p, 19) * stats.sem(wobble), 0, 0.05)

    assert verdict(with_p(0.02)).verdict == Support.SUPPORTED
    assert verdict(with_p(0.03)).verdict == Support.INCONCLUSIVE
    check = verdict(with_p(0.01), with_p(0.02))
    assert [each.p_for for each in check.comparisons] == pytest.approx([0.04, 0.06])
    assert check.verdict == Support.INCONCLUSIVE
    assert verdict(with_p(1e-6), with_p(1 - 1e-6)).verdict == Support.CONTRADICTED


def test_a_share_is_tested_exactly():
    assert share_below("", np.zeros(200, bool), 0.025, 0.05).p_for == pytest.approx(0.975**200)
    assert verdict(share_below("", np.zeros(30, bool), 0.025, 0.05)).verdict == Support.INCONCLUSIVE
    assert verdict(share_below("", np.arange(30) < 6, 0.025, 0.05)).verdict == Support.CONTRADICTED


@pytest.mark.parametrize(
    ("seeds", "stuck", "expected"),
    [(16, 0, Support.INCONCLUSIVE), (256, 1, Support.SUPPORTED), (256, 30, Support.CONTRADICTED)],
)
def test_without_noise_a_few_good_runs_support_nothing(seeds, stuck, expected):
    """A t-test would be sure after 16 runs, which often miss a failure of one run in ten."""
    episodes = np.array([10**4, 10**8])
    regret = np.random.default_rng(0).lognormal(3, 0.1, (seeds, 1)) * [1, 2]
    regret[:stuck] = 0.2 * episodes
    measured = ArmResult(CONFIG.arm(10**8, noise="none"), episodes, regret, np.ones(seeds), np.zeros(seeds))
    assert verdict(*growth.growth_hypothesis("", measured, (4, 8), CONFIG).tests).verdict == expected


def test_a_planted_order_is_recovered_and_a_steeper_one_refutes_no_upper_bound():
    rng, episodes = np.random.default_rng(0), np.logspace(0, 12, 145).round().astype(int)

    def learner(x):
        """Loses 1 an episode up to about x^4 * 1e4 episodes, so its constant grows like x."""
        regret = np.minimum(episodes, x**4 * 1e4 * rng.lognormal(0, 0.3, (30, 1)))
        return ArmResult(CONFIG.arm(10**12), episodes, regret, np.ones(30), np.ones(30))

    fit = ScalingFit("x", 0.5, {x: learner(x) for x in (1, 2, 4, 8)}, 0.05)
    assert fit.at_most(2).effect.value == pytest.approx(1, abs=0.05)
    assert verdict(fit.at_most(1.15), refutable=False).verdict == Support.SUPPORTED
    steeper = verdict(fit.at_most(0.65), refutable=False)
    assert steeper.verdict == Support.INCONCLUSIVE and NOT_REFUTABLE in steeper.finding
