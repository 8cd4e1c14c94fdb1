"""Numerical accounting of custom noise."""

import math

import mpmath as mp
import numpy as np
import pytest
from scipy import stats

from madp_audit.accounting import account, calibrate, profile_of
from madp_audit.claims import ApproximateDP
from madp_audit.errors import UsageError
from madp_audit.mechanisms import Additive, CustomNoise

RIPPLE_SLOPE = 1 + 20 * math.pi * 0.9 / math.sqrt(1 - 0.9**2)


def rippled(x):
    return -np.abs(x) + np.log1p(0.9 * np.cos(20 * np.pi * x))


@pytest.mark.parametrize(
    ("shift", "uses", "epsilon"), [(1e-5, 1, 5e-5), (1, 1, 7), (25, 1, 480), (0.1, 100, 1), (0.003, 10**4, 2)]
)
def test_a_gaussian_density_gives_the_gaussian_curve(truth, brackets, shift, uses, epsilon):
    noise = CustomNoise(lambda x: 7 - (x - 3) ** 2 / 2, log_concave=True, scale=2.0)
    found = account(noise, 2 * shift, times=uses).delta_bounds(epsilon)
    brackets(found, truth.gaussian(shift * math.sqrt(uses), epsilon))


@pytest.mark.parametrize("statement", [{"log_concave": True}, {"max_slope": 1.0}])
@pytest.mark.parametrize("bound", [5.0, math.inf])
def test_a_kink_and_a_bounded_support(truth, brackets, statement, bound):
    noise = CustomNoise(lambda x: -np.abs(x), support=(-bound, bound), **statement)
    brackets(account(noise, 1.0, times=3).delta_bounds(0.5), truth.laplace(1.0, 3, 0.5, bound))


@pytest.mark.parametrize(
    ("distribution", "density", "edges"),
    [
        (stats.logistic(), lambda x: mp.sech(x / 2) ** 2 / 4, range(-60, 61, 10)),
        (stats.triang(0.5, -3, 6), lambda x: max(3 - abs(x), 0) / 9, [-3, 0, 3]),
        (stats.gumbel_l(), lambda x: mp.exp(x - mp.exp(x)), [-60, -20, -5, 0, 2, 5]),
        (stats.gumbel_r(), lambda x: mp.exp(-x - mp.exp(-x)), [-5, -2, 0, 5, 20, 60]),
    ],
    ids=["logistic", "triangular", "gumbel_l", "gumbel_r"],
)
def test_scipy_families_match_quadrature_in_the_worse_direction(
    truth, brackets, distribution, density, edges
):
    true = max(truth.quadrature(density, shift, 0.4, edges) for shift in (0.7, -0.7))
    brackets(account(CustomNoise(distribution), 0.7).delta_bounds(0.4), true)


def test_heavy_tails_are_bounded_by_their_slope(truth):
    profile = account(CustomNoise(stats.cauchy()), 1.0)
    pure, advantage = profile.epsilon_bounds(0.0), profile.delta_bounds(0.0)
    assert pure.lower == pytest.approx(2 * math.asinh(0.5), rel=1e-4)
    assert pure.lower <= 2 * math.asinh(0.5) <= pure.upper == 1.0
    assert advantage.lower <= 2 * math.atan(0.5) / math.pi <= advantage.upper <= 1.05 * advantage.lower


def test_the_worst_shift_may_be_less_than_the_sensitivity():
    """The loss is 1 at shift 1, which is ten whole ripples, and 3.89 at shift 0.95."""
    mechanism = Additive(CustomNoise(rippled, max_slope=RIPPLE_SLOPE), 1.0)
    profile, (first, second) = profile_of(mechanism), mechanism.worst_pair()
    assert second - first == pytest.approx(0.95, abs=1e-3)
    found = profile.epsilon_bounds(1e-6)
    assert 3.88 < found.lower <= 0.95 + math.log(19) <= found.upper < 4.3
    assert f"differ by {second - first:g}," in profile.counterexample(ApproximateDP(1.5, 1e-6))
    assert profile.satisfies(ApproximateDP(4.3, 1e-6))
    x = np.linspace(-30, 30, 600_001)
    density = np.exp(mechanism.noise.log_density(x)) * 1e-4
    for steps in np.random.default_rng(0).integers(1, 10_001, 30):
        assert np.maximum(density[steps:] - math.e * density[:-steps], 0).sum() <= profile.delta(1.0)


@pytest.mark.parametrize("shift", [1e-5, 1e-3, 1.0])
def test_a_spike_between_all_points_is_covered_by_the_stated_slope(shift):
    def spiked(x):
        return -np.abs(x) + np.maximum(3 - 3e6 * np.abs(x - 0.123456789), 0)

    spike_alone = 1e-7 * math.exp(-0.13) / 2  # (e^3 - e) x 1e-7 is a floor for the excess mass in the spike
    assert account(CustomNoise(spiked, max_slope=3e6 + 1), shift).delta(1.0) > spike_alone


def test_without_a_statement_there_is_a_lower_bound_and_no_upper_one():
    noise = CustomNoise(lambda x: -np.abs(x))
    profile = account(noise, 1.0)
    assert profile.epsilon_bounds(1e-6).lower == pytest.approx(1.0, abs=1e-4)
    assert not profile.satisfies(ApproximateDP(100.0, 0.5))
    assert profile.counterexample(ApproximateDP(1.0)) is None
    assert profile.counterexample(ApproximateDP(0.9))
    assert any("state log_concave or max_slope" in text for text in profile.assumptions)
    with pytest.raises(UsageError, match="log_concave or max_slope"):
        calibrate(noise, epsilon=1.0, delta=1e-5, sensitivity=1.0)


def test_pure_privacy_needs_a_slope_as_no_table_reaches_the_tails():
    def steeper_far_out(x):
        return -np.abs(x) - np.maximum(np.abs(x) - 1e15, 0)

    assert not account(CustomNoise(steeper_far_out, log_concave=True), 1.0).satisfies(ApproximateDP(1.5))
    assert account(CustomNoise(stats.logistic(scale=2)), 1.0).satisfies(ApproximateDP(0.5))


def test_supports_that_differ_far_beyond_the_table_refute_pure_privacy():
    profile = account(CustomNoise(lambda x: -np.abs(x), support=(-1000, 1000), max_slope=1.0), 1.0)
    assert not profile.satisfies(ApproximateDP(2.0))
    assert profile.counterexample(ApproximateDP(2.0))
    assert profile.satisfies(ApproximateDP(2.0, 1e-12))


def test_an_underflow_is_no_counterexample():
    noise = CustomNoise(lambda x: np.log(np.exp(-np.abs(x))), log_concave=True, max_slope=1.0)
    for shift in (700.0, 730.0, 2000.0):
        assert account(noise, shift).counterexample(ApproximateDP(shift)) is None


@pytest.mark.parametrize(
    "distribution",
    [stats.logistic(), stats.laplace_asymmetric(2.0), stats.gumbel_r(), stats.t(4)],
    ids=lambda d: d.dist.name,
)
def test_an_l1_bound_covers_shifts_of_mixed_signs(truth, distribution):
    upper = account(CustomNoise(distribution), 1.0, norm="l1", shape=2).delta(0.2)
    edges = np.concatenate([[-np.inf], np.linspace(-25, 25, 500), [np.inf]])

    def chances(first, second):
        return np.outer(*(np.diff(distribution.cdf(edges - shift)) for shift in (first, second)))

    for shifts in [(1, 0), (-1, 0), (0.5, 0.5), (0.5, -0.5), (-0.2, -0.8)]:
        assert truth.enumerated(chances(0, 0), chances(*shifts), 0.2) <= upper


def test_calibration_finds_the_known_scale():
    target = {"epsilon": 1.0, "sensitivity": 1.0}
    gaussian = calibrate(CustomNoise(stats.norm(scale=100)), delta=1e-5, **target)
    assert 3.7306316 <= 100 * gaussian.scale <= 3.735
    assert calibrate(CustomNoise(stats.t(4)), delta=0.0, **target).scale == pytest.approx(1.25)


@pytest.mark.parametrize(
    ("law", "shift"),
    [(stats.laplace(scale=10), 7000.0), (lambda x: np.log(np.exp(-np.abs(x))) - 30, 700.0)],
)
def test_the_log_of_an_underflowed_density_refutes_no_true_claim(law, shift):
    """Both are Laplace noise at epsilon 700, with a constant added after the log."""
    profile = account(CustomNoise(law), shift)
    assert 600 < profile.epsilon_bounds(0.0).lower <= 700
    assert profile.counterexample(ApproximateDP(700.0)) is None


@pytest.mark.parametrize("shift", [3e-9, 3e-7, 3e-5])
def test_rounding_in_a_log_density_that_cancels_is_not_taken_for_loss(shift):
    shape = 100_000
    with mp.workdps(40):
        peak = float(mp.exp((shape - 1) * (mp.log(shape - 1) - 1) - mp.loggamma(shape)))
    found = account(CustomNoise(stats.gamma(shape)), shift).delta_bounds(0.0)
    assert found.lower <= shift * peak <= found.upper
