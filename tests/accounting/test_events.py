"""dp-accounting's events, in compositions and as claims."""

import copy
import math

import dp_accounting as dp
import mpmath as mp
import numpy as np
import pytest
from dp_accounting import dp_event
from scipy import stats

from madp_audit.accounting import Bounds, account, claim_of, compose, profile_of
from madp_audit.accounting.dp_accounting_backend import merged
from madp_audit.claims import ApproximateDP, GaussianDP, ZeroConcentratedDP
from madp_audit.errors import UsageError
from madp_audit.mechanisms import Additive, DiscreteLaplace, Gaussian, Laplace, RandomizedResponse

GAUSSIAN, LAPLACE = dp.GaussianDpEvent(2.0), dp.LaplaceDpEvent(2.0)
repeated, sampled = dp.SelfComposedDpEvent, dp.PoissonSampledDpEvent


def test_events_compose_with_mechanisms_as_their_equals_do():
    event = dp.ComposedDpEvent(
        [repeated(GAUSSIAN, 3), LAPLACE, dp_event.DiscreteLaplaceDpEvent(0.25, 2), dp.NoOpDpEvent(), LAPLACE]
    )
    same = [account(Gaussian(2), 1, times=3), account(Laplace(2), [1, 1]), Additive(DiscreteLaplace(4), 2)]
    response = RandomizedResponse(1.0)
    assert compose(event, response).epsilon(1e-6) == pytest.approx(compose(*same, response).epsilon(1e-6))


@pytest.mark.parametrize(("rate", "epsilon"), [(0.01, 0.005), (0.01, 1.5), (0.7, 0.1), (1e-6, 1e-4)])
def test_one_sampled_gaussian_matches_its_closed_form(truth, brackets, rate, epsilon):
    true = rate * truth.gaussian(1.0, mp.log1p(mp.expm1(epsilon) / rate))
    brackets(profile_of(sampled(rate, dp.GaussianDpEvent(1.0))).delta_bounds(epsilon), true)


@pytest.mark.parametrize("inner", [1, 2])
@pytest.mark.parametrize("epsilon", [0.0, 0.2, 1.0])
def test_sampling_is_bounded_for_adding_and_for_removing(truth, inner, epsilon):
    """With two uses on each sample, only the upper bound is known."""
    without = with_record = np.ones(1)
    for _ in range(inner):
        without, with_record = np.kron(without, [0.8, 0.2]), np.kron(with_record, [0.2, 0.8])
    mixed = 0.6 * without + 0.4 * with_record
    first, second = (np.einsum("i,j,k", each, each, each) for each in (mixed, without))
    true = max(truth.enumerated(first, second, epsilon), truth.enumerated(second, first, epsilon))
    event = repeated(sampled(0.4, repeated(dp_event.DiscreteLaplaceDpEvent(math.log(4), 1), inner)), 3)
    found = profile_of(event).delta_bounds(epsilon)
    assert found.lower <= true <= found.upper <= 1.01 * true


@pytest.mark.parametrize(
    "event", [repeated(sampled(0.01, dp.GaussianDpEvent(1.0)), 1000), repeated(sampled(0.1, LAPLACE), 100)]
)
def test_long_sampled_runs_agree_with_dp_accounting(event):
    theirs = dp.pld.PLDAccountant(value_discretization_interval=5e-4).compose(event).get_epsilon(1e-5)
    found = profile_of(event).epsilon_bounds(1e-5)
    assert found.lower <= theirs == pytest.approx(found.upper, rel=2e-3)
    assert not found.loose


def test_other_events_get_an_upper_bound_from_dp_accounting(truth):
    epsilon = profile_of(repeated(dp.ZCDpEvent(0.125), 4)).epsilon_bounds(1e-5)
    assert epsilon.loose
    assert truth.gaussian(1.0, epsilon.upper) <= 1e-5
    assert epsilon.upper == pytest.approx(4.7285, abs=2e-3)
    never_truncated = dp_event.TruncatedSubsampledGaussianDpEvent(100, 0.1, 100, 1.0)
    plain = profile_of(sampled(0.1, dp.GaussianDpEvent(1.0))).epsilon_bounds(1e-5)
    assert plain.lower <= profile_of(never_truncated).epsilon(1e-5) <= 1.01 * plain.upper


def test_only_equal_events_are_merged_even_if_others_print_alike():
    def group(rate):
        sizes = np.arange(3000)
        event = dp_event.MixtureOfGaussiansDpEvent(1000.0, [1], [1.0])
        return unchecked(event, sensitivities=sizes, sampling_probs=stats.binom.pmf(sizes, 2999, rate))

    assert repr(group(0.4)) == repr(group(0.6))
    assert [count for _, count in merged([(group(0.4), 1), (group(0.6), 2), (group(0.4), 4)])] == [5, 2]


def test_selected_randomized_response_keeps_any_two_buckets_as_neighbours():
    response = dp.RandomizedResponseDpEvent(0.5, 2)
    once = profile_of(dp_event.RepeatAndSelectDpEvent(response, 1.0, 1.0))
    assert once.epsilon(1e-9) >= profile_of(response).epsilon_bounds(1e-9).lower


@pytest.mark.parametrize("noise", [1e-4, 1e-8, 1e-20])
def test_losses_so_large_that_floats_lose_digits_stay_on_the_safe_side(truth, noise):
    found = profile_of(repeated(sampled(5e-8, dp.GaussianDpEvent(noise)), 7)).delta_bounds(0.001)
    assert found.lower <= truth.uniform(5e-8, 7) <= found.upper


def test_no_noise_is_no_privacy():
    for event in (dp.NonPrivateDpEvent(), dp.GaussianDpEvent(0.0), dp.RandomizedResponseDpEvent(0.0, 2)):
        assert compose(event, LAPLACE).delta_bounds(100.0).lower == 1.0
        with pytest.raises(UsageError, match="promises no privacy"):
            claim_of(event)
    assert profile_of(sampled(0.25, dp.NonPrivateDpEvent())).delta(100.0) == 0.25
    assert profile_of(repeated(dp.NonPrivateDpEvent(), 0)).advantage == 0


@pytest.mark.parametrize("uses", [1, 3])
@pytest.mark.parametrize("epsilon", [0.0, 0.5, 1.2, 3.0])
def test_a_sample_that_is_released_whole_composes_with_noise(truth, brackets, uses, epsilon):
    missed = 0.8**uses
    with_record, without = np.outer([missed, 1 - missed], [0.2, 0.8]), np.outer([1, 0], [0.8, 0.2])
    true = max(
        truth.enumerated(with_record, without, epsilon), truth.enumerated(without, with_record, epsilon)
    )
    exposed = repeated(sampled(0.2, dp.NonPrivateDpEvent()), uses)
    brackets(compose(exposed, dp_event.DiscreteLaplaceDpEvent(math.log(4), 1)).delta_bounds(epsilon), true)
    assert profile_of(exposed).epsilon_bounds(0.9) == Bounds(0.0, 0.0)
    assert profile_of(exposed).tradeoff(0.0) == pytest.approx(missed)


def test_events_with_a_closed_form_claim_it():
    assert claim_of(repeated(GAUSSIAN, 16)) == GaussianDP(2.0)
    assert claim_of(repeated(dp.ZCDpEvent(0.25), 2)) == ZeroConcentratedDP(0.5)
    assert claim_of(dp.NoOpDpEvent()) == claim_of(ApproximateDP(0.0))


@pytest.mark.parametrize("uses", [1, 5])
def test_other_events_claim_their_whole_curve_and_not_only_its_end(uses):
    claim = claim_of(repeated(LAPLACE, uses))
    assert account(Laplace(2.0), 1.0, times=uses).satisfies(claim)
    assert account(Laplace(1.98), 1.0, times=uses).counterexample(claim)
    same_pure_epsilon = profile_of(RandomizedResponse(0.5)).repeated(uses)
    assert not same_pure_epsilon.satisfies(claim)
    assert same_pure_epsilon.counterexample(claim)


def unchecked(event, **fields):
    """From version 0.7, dp-accounting itself refuses to build events with bad fields, or with arrays."""
    event = copy.copy(event)
    for name, value in fields.items():
        object.__setattr__(event, name, value)
    return event


@pytest.mark.parametrize(
    ("event", "message"),
    [
        (dp.UnsupportedDpEvent(), "cannot account for UnsupportedDpEvent"),
        (unchecked(GAUSSIAN, noise_multiplier=math.nan), "noise_multiplier must be"),
        (unchecked(repeated(GAUSSIAN, 1), count=-1), "count must be"),
        (unchecked(sampled(0.5, GAUSSIAN), sampling_probability=1.5), "sampling_probability must be"),
        (sampled(0.5, dp.RandomizedResponseDpEvent(0.5, 2)), "Poisson sampling of"),
        (
            unchecked(dp.SampledWithoutReplacementDpEvent(10, 5, GAUSSIAN), sample_size=50),
            "sample_size must be",
        ),
        (dp.SampledWithoutReplacementDpEvent(10, 5, dp.GaussianDpEvent(0.0)), "refuses"),
        pytest.param(
            dp.ComposedDpEvent([sampled(0.5, GAUSSIAN), dp.SampledWithoutReplacementDpEvent(9, 5, GAUSSIAN)]),
            "any one neighbour relation",
            marks=pytest.mark.slow,
        ),
        (
            unchecked(dp_event.TruncatedSubsampledGaussianDpEvent(5, 0.1, 3, 1.0), dataset_size=-5),
            "dataset_size must be",
        ),
        (
            unchecked(
                dp_event.MixtureOfGaussiansDpEvent(1.0, [0, 1], [0.5, 0.5]), sensitivities=[0, math.nan]
            ),
            "sensitivity of at least 0",
        ),
        (dp_event.MixtureOfGaussiansDpEvent(1.0, [0, 31], [0.5, 0.5]), "past the limit"),
        (unchecked(dp.ZCDpEvent(1.0), rho=math.nan), "no valid Renyi"),
        (unchecked(dp.ZCDpEvent(1.0), rho=-1.0), "no valid Renyi|refuses"),
    ],
)
def test_bad_events_are_named(event, message):
    with pytest.raises(UsageError, match=message):
        profile_of(event)


POISSON, FIXED_BATCH = sampled(0.1, GAUSSIAN), dp.SampledWithoutReplacementDpEvent(100, 10, GAUSSIAN)
TREE = dp.SingleEpochTreeAggregationDpEvent(2.0, 8)


@pytest.mark.slow
@pytest.mark.parametrize(
    "other", [POISSON, TREE, dp_event.MixtureOfGaussiansDpEvent(2.0, [0, 1], [0.9, 0.1])]
)
def test_parts_that_share_no_neighbour_relation_are_refused(other):
    nested = compose(profile_of(other).repeated(2), RandomizedResponse(1.0))
    with pytest.raises(UsageError, match="any one neighbour relation"):
        compose(nested, FIXED_BATCH)


@pytest.mark.slow
@pytest.mark.parametrize(
    "parts", [(POISSON, TREE), (dp.ZCDpEvent(0.1), FIXED_BATCH), (sampled(1.0, GAUSSIAN), FIXED_BATCH)]
)
def test_parts_that_share_a_neighbour_relation_compose(parts):
    assert max(profile_of(part).epsilon(1e-6) for part in parts) < compose(*parts).epsilon(1e-6) < math.inf
