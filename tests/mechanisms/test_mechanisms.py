import itertools
import math

import numpy as np
import pytest
from scipy import stats

from madp_audit.errors import UsageError
from madp_audit.mechanisms import (
    Additive,
    BoundedLaplace,
    DiscreteGaussian,
    DiscreteLaplace,
    Gaussian,
    Laplace,
    Piecewise,
    RandomizedResponse,
    Uniform,
)

MECHANISMS = {
    "scalar": Additive(Laplace(1.0), 1.0),
    "vector": Additive(BoundedLaplace(1.0, 2.0), [1.0, 0.0, 0.3]),
    "matrices": Additive(Gaussian(0.5), 1.0, norm="l2", shape=(2, 3, 3), symmetric=True),
    "grid": Additive(DiscreteLaplace(1.0, grid=0.25), 0.6, norm="l1", shape=3),
    "piecewise": Piecewise(2.0, low=[0, 140], high=[1, 210]),
    "bit": RandomizedResponse(1.0),
    "answers": RandomizedResponse(1.0, ["yes", 1, None]),
}


@pytest.mark.parametrize("name", MECHANISMS)
def test_outcomes_fit_their_own_input_and_not_the_worst_neighbour(name):
    mechanism, rng = MECHANISMS[name], np.random.default_rng(0)
    first, second = mechanism.worst_pair()
    assert mechanism.are_neighbours(first, second)
    assert not mechanism.are_neighbours(first, "something else")
    outcomes = mechanism(second, rng, 5000)
    assert np.shape(mechanism(second)) == outcomes.shape[1:]
    assert np.isfinite(mechanism.log_density(outcomes, second)).all()
    assert stats.kstest(mechanism.ranks(outcomes, second, rng).ravel(), "uniform").pvalue > 1e-5
    assert not stats.kstest(mechanism.ranks(outcomes, first, rng).ravel(), "uniform").pvalue > 1e-5


@pytest.mark.parametrize("name", MECHANISMS)
def test_impossible_outcomes_have_no_density(name):
    mechanism = MECHANISMS[name]
    x = mechanism.worst_pair()[0]
    for outcomes in (np.full((4, *np.shape(x)), np.nan), np.zeros((4, 7))):
        assert np.all(mechanism.log_density(outcomes, x) == -np.inf)
        assert np.isnan(mechanism.ranks(outcomes, x, np.random.default_rng(0))).any(axis=1).all()


def test_symmetric_matrices_have_independent_upper_triangles():
    mechanism = Additive(Laplace(1.0), 1.0, shape=(3, 3), symmetric=True)
    draws = mechanism(np.zeros((3, 3)), np.random.default_rng(5), 20_000)
    assert np.array_equal(draws, draws.swapaxes(1, 2))
    assert np.cov(draws[(slice(None), *np.triu_indices(3))].T) == pytest.approx(2 * np.eye(6), abs=0.2)


def test_a_matrix_that_is_not_symmetric_is_impossible():
    mechanism = Additive(Laplace(1.0), 1.0, shape=(2, 2), symmetric=True)
    outcomes = np.array([[[0, 1], [1, 0]], [[0, 1], [2, 0]]])
    assert mechanism.log_density(outcomes, np.zeros((2, 2))) == pytest.approx([-1 - 3 * math.log(2), -np.inf])


@pytest.mark.parametrize(
    ("norm", "inside", "outside"), [("linf", 1.0, 1.001), ("l1", 0.5, 0.501), ("l2", 0.707, 0.708)]
)
def test_neighbours_follow_the_norm(norm, inside, outside):
    mechanism = Additive(Uniform(1.0), 1.0, norm=norm, shape=2)
    assert mechanism.are_neighbours([0, 0], [inside, -inside])
    assert not mechanism.are_neighbours([0, 0], [outside, -outside])
    assert not mechanism.are_neighbours([math.inf, 0], [math.inf, 0])


def test_rounding_errors_make_neither_strangers_nor_an_extra_grid_step():
    assert Additive(DiscreteLaplace(1.0), 0.3).are_neighbours(0.1, 0.4)
    assert Additive(DiscreteLaplace(1.0), 1.0).are_neighbours(0.5, 1.5)
    assert not Additive(DiscreteLaplace(1.0), 1.0).are_neighbours(math.nextafter(0.5, 0), 1.5)


@pytest.mark.parametrize("noise", [DiscreteLaplace(0.5, 0.25), DiscreteGaussian(0.5, 0.25)], ids=repr)
def test_grid_noise_gives_the_same_bit_patterns_on_every_input(noise):
    def patterns(x):
        draws = Additive(noise, 1.0)(x, np.random.default_rng(0), 5000)
        return set(draws[np.abs(draws) <= 0.5].view(np.uint64).tolist())

    assert patterns(-0.0) == patterns(0.1) == patterns(-1 / 3)
    assert len(patterns(0.0)) == 5


@pytest.mark.parametrize("x", [140.0, 163.0, 210.0])
def test_piecewise_is_unbiased_and_its_range_ignores_the_input(x):
    mechanism = Piecewise(1.0, low=140, high=210)
    draws, (least, most) = mechanism(x, np.random.default_rng(0), 200_000), mechanism.output_range
    assert least <= draws.min() < least + 0.1
    assert most - 0.1 < draws.max() <= most
    assert draws.mean() == pytest.approx(x, abs=5 * math.sqrt(mechanism.variance(x) / draws.size))
    assert draws.var() == pytest.approx(mechanism.variance(x), rel=0.02)


def test_piecewise_is_pure_even_for_inputs_out_of_range():
    mechanism = Piecewise(1.0)
    outcomes = np.linspace(*mechanism.output_range, 1001)
    logs = [mechanism.log_density(outcomes, x) for x in (-math.inf, -1, 0.3, 50, math.nan)]
    assert max(np.abs(a - b).max() for a, b in itertools.combinations(logs, 2)) == pytest.approx(1.0)


def test_randomized_response_tells_the_truth_at_its_odds():
    answers = RandomizedResponse(math.log(3), "abc")("b", np.random.default_rng(0), 50_000)
    assert [np.mean(answers == letter) for letter in "abc"] == pytest.approx([0.2, 0.6, 0.2], abs=0.01)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Additive(stats.norm(), 1), "noise must be a Noise"),
        (lambda: Additive(Laplace(1), -1), "sensitivity must be"),
        (lambda: Additive(Laplace(1), [1, math.nan]), "sensitivity must be"),
        (lambda: Additive(Laplace(1), 1, norm="l2"), "needs the input's shape"),
        (lambda: Additive(Laplace(1), 1, shape=(2, 3), symmetric=True), "square"),
        (lambda: Additive(Laplace(1), 1, shape=(10**4, 10**4)), "past the limit"),
        (lambda: Additive(Laplace(1), 1)([1, 2]), "has shape"),
        (lambda: Additive(Laplace(1), 1)(0, size=-1), "size must be"),
        (lambda: Piecewise(1, low=1, high=1), "low below high"),
        (lambda: Piecewise(41), "past the limit"),
        (lambda: RandomizedResponse(1, [0, 0]), "none twice"),
        (lambda: RandomizedResponse(1)(2), "not one of the declared"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(UsageError, match=message):
        call()
