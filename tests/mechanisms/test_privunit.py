import math

import numpy as np
import pytest
from scipy import integrate, stats

from madp_audit import UsageError
from madp_audit.accounting import profile_of
from madp_audit.mechanisms import PrivUnitG

INPUTS = [[0.0, 0.0], [0.6, -0.9], [1.2, 1.6]]


@pytest.mark.parametrize("epsilon", [1.0, 6.0])
@pytest.mark.parametrize("x", INPUTS)
def test_draws_are_unbiased_and_follow_the_declared_law(epsilon, x):
    mechanism, rng = PrivUnitG(epsilon, 2, radius=2.0), np.random.default_rng(0)
    draws = mechanism(x, rng, 20_000)
    assert (abs(draws.mean(axis=0) - x) < 5 * stats.sem(draws)).all()
    # Along the input, a draw with mean m has the second moment 1 + threshold * m before it is stretched.
    mean = 2.0 / mechanism.variance**0.5
    variances = mechanism.variance * (1 + (mechanism.threshold - mean) * mean * np.square(x) / 4)
    assert draws.var(axis=0) == pytest.approx(variances, rel=0.06)
    ranks = mechanism.ranks(draws, x, rng)
    assert min(stats.kstest(column, "uniform").pvalue for column in ranks.T) > 1e-5
    assert abs(np.corrcoef(ranks.T) - np.eye(3)).max() < 0.035
    wrong = mechanism.ranks(draws, [-2.0, 0.0], rng)
    assert min(stats.kstest(column, "uniform").pvalue for column in wrong.T) < 1e-5


@pytest.mark.parametrize("x", [0.0, 0.7, -1.0])
def test_the_density_integrates_to_one_with_the_input_as_its_mean(x):
    mechanism, grid = PrivUnitG(2.0, 1), np.linspace(-15, 15, 300_001)
    density = np.exp(mechanism.log_density(grid, [x]))
    assert [integrate.trapezoid(density * grid**power, grid) for power in (0, 1)] == pytest.approx(
        [1, x], abs=1e-4
    )


def test_the_accountant_matches_quadrature_and_bounds_every_pair():
    mechanism, grid = PrivUnitG(1.5, 1), np.linspace(-20, 20, 400_001)
    profile = profile_of(mechanism)

    def delta(first, second, epsilon):
        here, there = (np.exp(mechanism.log_density(grid, [x])) for x in (first, second))
        return integrate.trapezoid(np.maximum(here - math.exp(epsilon) * there, 0), grid)

    assert profile.epsilon(0.0) == 1.5
    for epsilon in (0.0, 0.7):
        assert delta(1, -1, epsilon) == pytest.approx(profile.delta(epsilon), abs=1e-3)
        assert delta(0.9, -0.2, epsilon) < profile.delta(epsilon)
    assert delta(1, -1, 1.5) < 1e-12 and delta(0.3, 5, 1.5) < 1e-12


def test_a_wild_input_gives_an_ordinary_output():
    assert np.isfinite(PrivUnitG(1.0, 3)([np.nan, np.inf, -1e308], size=5)).all()
    with pytest.raises(UsageError, match="dim=3"):
        PrivUnitG(1.0, 3)([1.0])
    with pytest.raises(UsageError, match="past the limit"):
        PrivUnitG(21.0, 3)
