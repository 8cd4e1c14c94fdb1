"""A claim is proved only if it is true, and refuted only if it is false."""

import math
from dataclasses import dataclass

import pytest
from scipy import stats

from madp_audit.accounting import Bounds, account, claim_of, compose, profile_of
from madp_audit.claims import ApproximateDP, CurveDP, GaussianDP, ZeroConcentratedDP
from madp_audit.errors import UsageError
from madp_audit.mechanisms import (
    Additive,
    DiscreteGaussian,
    DiscreteLaplace,
    Gaussian,
    Laplace,
    Mechanism,
    Piecewise,
    RandomizedResponse,
    Uniform,
)

RESPONSE_MU = 2 * stats.norm.ppf(math.e / (1 + math.e))
BOUNDARIES = {  # a profile, and claims on it that are true from a factor of 1 on
    "laplace": (account(Laplace(1 / 0.3), 1), lambda f: ApproximateDP(0.3 * f)),
    "ten tenths": (account(Laplace(1), 0.1, times=10), ApproximateDP),
    "uniform": (account(Uniform(5), 3), lambda f: ApproximateDP(0, 0.3 * f)),
    "piecewise": (profile_of(Piecewise(1, low=[0, 0, 0], high=9)), ApproximateDP),
    "rounding to the grid": (account(DiscreteLaplace(2), 1.01), ApproximateDP),
    "gaussian mu": (account(Gaussian(3), 1, times=9), GaussianDP),
    "gaussian rho": (account(Gaussian(1), 1, times=2), ZeroConcentratedDP),
    "curve": (account(Laplace(1), 1), lambda f: CurveDP("two", ((1, 0), (0, -f * math.expm1(-0.5))))),
}


@pytest.mark.parametrize("case", BOUNDARIES)
def test_a_claim_on_the_boundary_is_proved_and_one_just_past_it_is_refuted(case):
    profile, claim = BOUNDARIES[case]
    assert profile.satisfies(claim(1.0))
    assert profile.counterexample(claim(1.0)) is None
    assert not profile.satisfies(claim(1 - 1e-7))
    assert "rules out" in profile.counterexample(claim(1 - 1e-7))


@pytest.mark.parametrize(
    ("profile", "kind", "least"),
    [
        (profile_of(RandomizedResponse(1)), GaussianDP, RESPONSE_MU),
        (profile_of(RandomizedResponse(1)), ZeroConcentratedDP, math.tanh(0.5)),
        (account(Laplace(1), 1), GaussianDP, 2 * stats.norm.isf(math.exp(-0.5) / 2)),
        (account(Laplace(1), 1), ZeroConcentratedDP, 1 / math.e),
        (account(DiscreteGaussian(2), 1), ZeroConcentratedDP, 1 / 8),
    ],
)
def test_other_kinds_of_claim_are_decided_close_to_their_true_parameter(profile, kind, least):
    assert profile.satisfies(kind(least * 1.02))
    assert profile.counterexample(kind(least * 1.0001)) is None
    assert not profile.satisfies(kind(least * 0.9999))
    assert profile.counterexample(kind(least * 0.98))


@pytest.mark.parametrize("claim", [ApproximateDP(1e6), GaussianDP(1e6), ZeroConcentratedDP(1e6)])
def test_differing_supports_break_every_claim_without_a_delta(claim):
    profile = compose(account(Uniform(1e40), 1), account(Laplace(1), 1))
    assert not profile.satisfies(claim)
    assert "outside the other's support" in profile.counterexample(claim)


def test_gaussian_noise_is_never_pure():
    profile = account(Gaussian(1e6), 1)
    assert profile.delta(1e3) > 0
    assert not profile.satisfies(ApproximateDP(1e3))
    assert profile.counterexample(ApproximateDP(1e3))


def test_a_loose_bound_is_labelled_and_accuses_no_one():
    profile = account(Laplace(1), 1, norm="l2", shape=100)
    found = profile.epsilon_bounds(1e-6)
    assert found.loose
    assert "loose" in str(found)
    between = ApproximateDP((found.lower + found.upper) / 2, 1e-6)
    assert not profile.satisfies(between)
    assert profile.counterexample(between) is None


def test_bounds_print_outwards():
    assert str(Bounds(0.99999999, 1.00000001)) == "1.00001 (at least 0.999999)"


def test_nothing_released_costs_nothing():
    for profile in (compose(), account(Gaussian(1), 0), profile_of(RandomizedResponse(0))):
        assert (profile.epsilon(0.0), profile.advantage) == (0, 0)
        assert profile.satisfies(GaussianDP(0))


def test_a_subclass_with_another_law_is_not_accounted_as_its_parent():
    class Narrow(Laplace):
        def log_density(self, x):
            return Laplace(self.scale / 10).log_density(x)

    class Wide(Additive):
        def are_neighbours(self, first, second):
            return True

    for mechanism in (Additive(Narrow(1.0), 1.0), Wide(Laplace(1.0), 1.0)):
        with pytest.raises(UsageError, match="which changes the"):
            profile_of(mechanism)


def test_a_mechanism_of_your_own_is_accounted_by_its_parts():
    @dataclass
    class Survey(Mechanism):
        inner: tuple
        __call__ = log_density = ranks = are_neighbours = worst_pair = None

        def parts(self):
            return self.inner

    assert profile_of(Survey((RandomizedResponse(0.5), Additive(Laplace(2), 3)))).epsilon(0.0) == 2.0
    with pytest.raises(UsageError, match="give it a parts"):
        profile_of(Survey(()))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: profile_of(Laplace(1)), "no mechanism"),
        (lambda: claim_of(1.0), "a claim is"),
        (lambda: account(Laplace(1), 1, times=0), "times must be"),
        (lambda: account(Laplace(1), [1, 1], times=10**12), "past the limit"),
        (lambda: account(Laplace(1), 1).delta(math.nan), "epsilon must be"),
        (lambda: account(Laplace(1), 1).tradeoff([1.5]), "from 0 to 1"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(UsageError, match=message):
        call()


@pytest.mark.parametrize("epsilon", [1e-6, 1e-9, 1e-12, 1e-15, 1e-17])
def test_a_tiny_loss_proves_no_mu_below_its_own(epsilon):
    profile, mu = profile_of(RandomizedResponse(epsilon)), epsilon * math.sqrt(math.pi / 2)
    assert not profile.satisfies(GaussianDP(mu * (1 - 1e-9)))
    assert profile.satisfies(GaussianDP(1.001 * mu + 1e-13))
