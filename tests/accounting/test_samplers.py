import math

import dp_accounting as dp
import numpy as np
import pytest
from scipy import integrate, special, stats

from madp_audit import UsageError
from madp_audit.accounting import account, calibrate, compose, profile_of
from madp_audit.mechanisms import Gaussian, Laplace, Uniform


def training(sigma, steps, sampling, rate=None):
    return account(Gaussian(sigma), 1.0, times=steps, sampling=sampling, rate=rate)


def two_step_deltas(mu, epsilon, bins):
    """Both deltas of an epoch's first two steps. Given one step's ratio, the other has a closed form."""

    def above(limit):
        """E(X - limit)+ for one step's ratio X."""
        if limit <= 0:
            return 1 - limit
        return special.ndtr(mu / 2 - math.log(limit) / mu) - limit * special.ndtr(
            -mu / 2 - math.log(limit) / mu
        )

    def mean(gain):
        def weighted(z):
            return stats.norm.pdf(z) * gain(math.exp(mu * (z - mu / 2)) + bins - 2) / bins

        return integrate.quad(weighted, -9, 9 + mu, epsabs=1e-14, limit=200)[0]

    high, low = bins * math.exp(epsilon), bins * math.exp(-epsilon)
    added = math.exp(epsilon) * mean(lambda rest: above(low - rest) - 1 + low - rest)
    return mean(lambda rest: above(high - rest)), added


@pytest.mark.parametrize(
    ("sigma", "epsilon", "bins"), [(1.0, 0.0, 2), (1.0, 4.0, 2), (0.3, 9.0, 2), (8.0, 0.1, 5)]
)
def test_allocation_brackets_the_integral(sigma, epsilon, bins):
    found = training(sigma, 2, "allocation", 1 / bins).delta_bounds(epsilon)
    assert found.lower <= max(two_step_deltas(1 / sigma, epsilon, bins)) <= found.upper <= 1.01 * found.lower


def test_epochs_of_allocation_match_a_simulation():
    mu, bins, epochs = 1.25, 7, 3
    rng = np.random.default_rng(0)
    sums = rng.normal(size=(100_000, epochs, bins))
    sums[:, :, 0] += mu
    losses = np.log(np.exp(mu * (sums - mu / 2)).mean(axis=2)).sum(axis=1)
    found = training(1 / mu, bins * epochs, "allocation", 1 / bins).delta_bounds(1.0)
    simulated = np.maximum(-np.expm1(1.0 - losses), 0).mean()
    assert (found.lower, found.upper) == pytest.approx((simulated, simulated), abs=0.004)


@pytest.mark.slow
def test_a_long_epoch_of_allocation_is_within_the_bounds_of_pld_accounting():
    found = training(0.7, 1000, "allocation").epsilon_bounds(1e-5)
    assert 0.575 < found.lower < found.upper < 0.596


@pytest.mark.parametrize(("sigma", "steps", "delta"), [(0.5, 10**4, 1e-6), (1.0, 1000, 1e-5), (2.0, 3, 1e-3)])
def test_shuffling_is_between_the_largest_sum_and_a_fixed_order(sigma, steps, delta):
    limits = np.arange(0, 20, 0.002)
    rest = (steps - 1) * special.log_ndtr(limits / sigma)
    p, q = (-np.expm1(special.log_ndtr((limits - shift) / sigma) + rest) for shift in (2, 1))
    attained = np.log((p[p > delta] - delta) / q[p > delta]).max()
    found = training(sigma, steps, "shuffle").epsilon_bounds(delta)
    assert found.lower == pytest.approx(attained, abs=2e-3)
    assert found.lower <= found.upper == account(Gaussian(sigma), 1.0).epsilon(delta)


def test_an_epoch_that_was_begun_counts_under_shuffling():
    assert training(2.0, 21, "shuffle", 0.1).epsilon(1e-5) == account(Gaussian(2.0), 1.0, times=3).epsilon(
        1e-5
    )
    assert "28 steps" in " ".join(training(2.0, 280, "shuffle", 64 / 1797).assumptions)


def test_poisson_sampling_is_the_event_of_that_name():
    event = dp.SelfComposedDpEvent(dp.PoissonSampledDpEvent(0.01, dp.GaussianDpEvent(1.5)), 100)
    own = account(Gaussian(3.0), 2.0, norm="l2", shape=50, times=100, sampling="poisson", rate=0.01)
    source = dp.pld.PLDAccountant(value_discretization_interval=1e-3).compose(event)
    assert own.epsilon(1e-5) == pytest.approx(source.get_epsilon(1e-5), rel=5e-3)


@pytest.mark.parametrize("sampling", ["poisson", "allocation", "shuffle"])
@pytest.mark.parametrize("sigma", [1e-3, 0.065, 1e9])
def test_extreme_noise_gives_ordered_bounds(sampling, sigma):
    found = training(sigma, 6, sampling, 0.25).epsilon_bounds(1e-10)
    assert 0 <= found.lower <= found.upper <= account(Gaussian(min(sigma, 1e6)), 1.0, times=6).epsilon(1e-10)
    assert sigma > 1 or found.lower > 0.3 * found.upper


@pytest.mark.parametrize(
    "sampling", ["poisson", pytest.param("allocation", marks=pytest.mark.slow), "shuffle"]
)
def test_calibration_finds_the_least_noise(sampling):
    asked = {"sensitivity": 2.0, "times": 40, "sampling": sampling, "rate": 0.125}
    noise = calibrate("gaussian", epsilon=2.0, delta=1e-5, **asked)
    assert account(noise, **asked).epsilon(1e-5) <= 2 < account(noise.scaled(0.995), **asked).epsilon(1e-5)


def test_pure_epsilon_under_poisson_sampling_has_a_closed_form():
    noise = calibrate(
        "laplace", epsilon=1.0, delta=0.0, sensitivity=1.0, times=10, sampling="poisson", rate=0.1
    )
    assert 1 / noise.scale == pytest.approx(math.log1p(math.expm1(0.1) / 0.1))


@pytest.mark.parametrize(
    ("noise", "options", "cause"),
    [
        (Gaussian(1.0), {"rate": 0.1}, "needs the sampling"),
        (Gaussian(1.0), {"sampling": "poisson"}, "needs its rate"),
        (Gaussian(1.0), {"sampling": "shufle"}, "did you mean 'shuffle'"),
        (Gaussian(1.0), {"sampling": "shuffle", "rate": 64}, "share of the records"),
        (Laplace(1.0), {"sampling": "allocation"}, "gaussian noise"),
        (Uniform(9.0), {"sampling": "poisson", "rate": 0.1}, "not for uniform"),
    ],
)
def test_bad_sampling_is_named(noise, options, cause):
    with pytest.raises(UsageError, match=cause):
        account(noise, 1.0, **options)


def test_shuffling_does_not_compose_with_a_bound_for_replacing():
    with pytest.raises(UsageError, match="neighbour relation"):
        compose(
            training(1.0, 9, "shuffle"), dp.SampledWithoutReplacementDpEvent(9, 3, dp.GaussianDpEvent(1.0))
        )


@pytest.mark.parametrize(
    "step",
    [
        dp.dp_event.TruncatedSubsampledGaussianDpEvent(1000, 0.02, 27, 2.0),
        pytest.param(
            dp.dp_event.MixtureOfGaussiansDpEvent(2.0, [0.0, 1.0, 2.0], [0.97, 0.02, 0.01]),
            marks=pytest.mark.slow,
        ),
    ],
)
def test_borrowed_events_match_their_source_over_many_steps(step):
    event = dp.SelfComposedDpEvent(step, 1000)
    source = dp.pld.PLDAccountant(value_discretization_interval=1e-3).compose(event)
    assert profile_of(event).epsilon(1e-6) == pytest.approx(source.get_epsilon(1e-6), rel=3e-3)


@pytest.mark.skipif(not hasattr(dp.dp_event, "RandomAllocationDpEvent"), reason="new in dp-accounting 0.7")
def test_the_allocation_event_is_accounted():
    once, twice = (
        profile_of(dp.dp_event.RandomAllocationDpEvent(dp.GaussianDpEvent(1.0), k, 2 * k)) for k in (1, 2)
    )
    assert once.delta(4.0) == pytest.approx(max(two_step_deltas(1.0, 4.0, 2)), rel=0.01)
    assert twice.epsilon(1e-5) == pytest.approx(once.repeated(2).epsilon(1e-5))
