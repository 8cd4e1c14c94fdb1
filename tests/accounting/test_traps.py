"""Questions that dp-accounting 0.6 answers wrongly, slowly or not at all when asked in the plain way."""

import math
import subprocess
import sys

import dp_accounting as dp
import numpy as np
import pytest
from scipy import stats

from madp_audit.accounting import account, calibrate, compose, profile_of
from madp_audit.claims import ApproximateDP
from madp_audit.errors import UsageError
from madp_audit.mechanisms import BoundedLaplace, CustomNoise, Gaussian, Laplace, Uniform


def test_the_repeat_count_of_randomized_response_is_not_ignored(truth):
    once = dp.RandomizedResponseDpEvent(0.5, 2)
    assert profile_of(once).epsilon(1e-6) == pytest.approx(math.log(3), abs=1e-5)
    repeated = profile_of(dp.SelfComposedDpEvent(once, 100)).epsilon(1e-6)
    assert repeated == pytest.approx(94.3, abs=0.05)
    assert truth.randomized_response(math.log(3), 100, repeated) <= 1e-6


@pytest.mark.parametrize("sign", [1, -1])
def test_both_directions_are_checked(sign):
    """Exponential noise has a delta of 0 at epsilon = 1 in one direction, and of 1 - 1/e in the other."""
    noise = CustomNoise(lambda x: -sign * x, support=sorted([0, sign * math.inf]), log_concave=True)
    found = account(noise, 1.0).delta_bounds(1.0)
    assert found.lower <= 1 - 1 / math.e <= found.upper <= 1.001 * found.lower


def test_tiny_deltas_are_still_upper_bounds(truth):
    for noise in (Gaussian(50.0), CustomNoise(stats.norm(scale=50.0))):
        epsilon = account(noise, 1.0, times=10_000).epsilon(1e-14)
        assert truth.gaussian(2.0, epsilon) <= 1e-14 < truth.gaussian(2.0, 0.999 * epsilon)


def test_the_gaussian_sensitivity_is_never_doubled():
    replace_one_event = dp.RandomizedResponseDpEvent(1.0, 2)
    assert account(Gaussian(1.0), 1.0).epsilon(1e-5) == pytest.approx(4.377, abs=1e-3)
    assert compose(dp.GaussianDpEvent(1.0), replace_one_event).epsilon(1e-5) == pytest.approx(4.377, abs=1e-3)


@pytest.mark.parametrize("multiplier", [2, np.float32(2), 2.0], ids=repr)
@pytest.mark.parametrize(
    "around",
    [
        lambda inner: dp.SampledWithoutReplacementDpEvent(100, 100, inner),
        lambda inner: dp.dp_event.RepeatAndSelectDpEvent(dp.PoissonSampledDpEvent(1.0, inner), 1.0, 1.0),
    ],
    ids=["without replacement", "selected"],
)
def test_uses_within_a_sample_count_whatever_the_type_of_their_multiplier(truth, around, multiplier):
    epsilon = profile_of(around(dp.SelfComposedDpEvent(dp.GaussianDpEvent(multiplier), 100))).epsilon(1e-5)
    assert truth.gaussian(5.0, epsilon) <= 1e-5


@pytest.mark.slow
@pytest.mark.parametrize(("noise", "shift"), [(1e-7, 1.0), (1.0, 29.0)])
def test_a_gaussian_mixture_is_bounded_at_any_scale(truth, noise, shift):
    profile = profile_of(dp.dp_event.MixtureOfGaussiansDpEvent(noise, [0, shift * noise], [0.999, 0.001]))
    for epsilon in (0.0, 0.01, shift**2 / 4):
        true = 0.001 * truth.gaussian(shift, math.log1p(math.expm1(epsilon) / 0.001))
        assert true <= profile.delta(epsilon) <= 1.01 * true


def test_a_gaussian_mixture_that_would_be_read_as_still_is_refused():
    with pytest.raises(UsageError, match="chance of at least 1e-07"):
        profile_of(dp.dp_event.MixtureOfGaussiansDpEvent(1.0, [0, 1], [1 - 1e-9, 1e-9]))


def test_pure_epsilon_survives_composition_and_calibration():
    assert account(Laplace(4.0), 1.0, times=1000).epsilon(0.0) == 250.0
    assert calibrate("laplace", epsilon=1.0, delta=0.0, sensitivity=1.0) == Laplace(1.0)


def test_the_grid_follows_a_tiny_loss():
    assert account(Laplace(1e6), 1.0, times=10_000).epsilon(1e-7) == pytest.approx(0.000272, abs=1e-6)


def test_a_very_fine_grid_keeps_the_total_mass(truth, brackets):
    brackets(account(Laplace(1e9), 1.0, times=30).delta_bounds(1e-9), truth.laplace(1e-9, 30, 1e-9))


def test_the_lower_bound_does_not_drift_with_the_number_of_uses(truth, brackets):
    found = account(Laplace(1e3), 1.0, times=10**6).delta_bounds(3.0)
    brackets(found, truth.laplace(1e-3, 10**6, 3.0), 1e-6)


@pytest.mark.parametrize("top", [500.0, 720.0, 5000.0])
def test_large_epsilons_do_not_overflow(truth, brackets, top):
    assert account(Laplace(1.0), top).epsilon(0.5) == pytest.approx(top - 2 * math.log(2), rel=1e-12)
    brackets(
        account(Laplace(1.0), top, times=2).delta_bounds(2 * top - 1), truth.laplace(top, 2, 2 * top - 1)
    )


@pytest.mark.parametrize("delta", [-1, 2, 1, math.nan, "0.1", None])
def test_a_bad_delta_is_refused(delta):
    with pytest.raises(UsageError, match="delta must be"):
        account(Laplace(1.0), 1.0).epsilon(delta)


@pytest.mark.parametrize(("shift", "uses"), [(1.0, 1), (0.01, 100), (1e-15, 10**6), (10.0, 3), (25.0, 3)])
def test_uniform_noise_has_one_delta_at_every_epsilon(truth, shift, uses):
    profile = account(Uniform(5.0), shift, times=uses)
    for epsilon in (0.0, 1.0, 1000.0):
        assert profile.delta(epsilon) == pytest.approx(truth.uniform(shift / 10, uses), rel=1e-14, abs=0)
    assert profile.epsilon(profile.least_delta * 0.99) == math.inf


@pytest.mark.parametrize(
    ("epsilon", "delta"), [(0, 0.396139), (0.5, 0.224900), (1, 0.00582812), (9, 0.00582812)]
)
def test_the_bounded_laplace_curve(epsilon, delta):
    assert account(BoundedLaplace(1.0, 5.0), 1.0).delta(epsilon) == pytest.approx(delta, rel=2e-6)


@pytest.mark.parametrize("bound", [1e3, 1e30])
def test_a_delta_below_the_floats_is_not_pure(bound):
    profile = account(BoundedLaplace(1.0, bound), 1.0)
    assert profile.delta(1.0) > 0
    assert profile.epsilon(0.0) == math.inf
    assert not profile.satisfies(ApproximateDP(1.0))


def test_a_delta_below_the_floats_is_kept_as_a_log():
    profile = account(BoundedLaplace(1.0, 1000.0), 1.0)
    lower, upper = profile.log_delta_bounds(1.0)
    assert upper - 1e-9 <= lower <= math.log((math.e - 1) / 2) - 1000 <= upper
    assert "4.36e-435" in profile.counterexample(ApproximateDP(1.0))


def test_slow_libraries_are_not_imported_for_built_in_noise():
    script = (
        "import sys; from madp_audit import accounting, mechanisms;"
        "accounting.account(mechanisms.Laplace(1), 1, times=9).epsilon_bounds(1e-6);"
        "print([name for name in ('scipy.stats', 'dp_accounting') if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"
