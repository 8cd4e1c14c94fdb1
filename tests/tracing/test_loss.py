import math

import numpy as np
import pytest
from scipy import stats

from madp_audit import UsageError, privacy_loss


def traced(function, d=0.0, d2=1.0):
    return privacy_loss(function, d, d2, trace=True, rng=0)


@pytest.mark.parametrize(
    ("noise", "log_density", "outcomes"),
    [
        (lambda rng: rng.normal(0, 3), stats.norm(0, 3).logpdf, [-7.5, 0.5, 40.0]),
        (lambda rng: rng.laplace(0, 2), stats.laplace(0, 2).logpdf, [-7.5, 0.25, 40.0]),
        (lambda rng: rng.gumbel(0, 2), stats.gumbel_r(0, 2).logpdf, [-3.5, 0.25, 9.0]),
        (lambda rng: -rng.gumbel(0, 2), stats.gumbel_l(0, 2).logpdf, [-3.5, 0.25, 4.0]),
        (lambda rng: rng.exponential(2), stats.expon(0, 2).logpdf, [0.5, 3.0]),
        (lambda rng: rng.uniform(-2, 2), stats.uniform(-2, 4).logpdf, [-1.5, 1.5, 2.5]),
        (lambda rng: rng.geometric(0.3), stats.geom(0.3).logpmf, [1, 2, 9]),
        (lambda rng: rng.geometric(0.3) - rng.geometric(0.3), stats.dlaplace(-math.log(0.7)).logpmf, [-4, 1]),
    ],
)
def test_each_law_gives_the_ratio_of_its_densities(noise, log_density, outcomes):
    loss = traced(lambda x, rng: x + noise(rng), 2, 3)
    for y in outcomes:
        assert loss.at(y + 2).estimate == pytest.approx(abs(log_density(y) - log_density(y - 1)), abs=1e-9)


def adaptive(x, rng):
    first = x + rng.laplace(scale=2.0)
    second = x * first + rng.normal(scale=3.0, size=2)
    return {"second": second, "first": first}


def test_the_loss_splits_over_sites_that_depend_on_earlier_ones():
    found = traced(adaptive).at({"second": np.array([1.0, -2.0]), "first": 4.0})
    second = (stats.norm(0, 3).logpdf([1, -2]) - stats.norm(4, 3).logpdf([1, -2])).sum()
    assert [site.loss for site in found.sites] == pytest.approx([-0.5, second])
    assert [site.line - adaptive.__code__.co_firstlineno for site in found.sites] == [1, 2]
    assert found.low == found.high == found.estimate == pytest.approx(abs(second - 0.5))


@pytest.mark.parametrize(("d", "d2"), [([1.0], [1.0, 2.0]), ([1.0, 2.0], [1.0])])
def test_fresh_noisy_values_are_drawn_on_the_first_input(d, d2):
    loss = traced(lambda values, rng: (sum(values) + rng.normal(scale=0.1)) > 0, d, d2)
    (site,) = loss.at_noisy_values().sites
    assert abs(site.values[0] - sum(d)) < 0.8
    y = site.values[0]
    assert site.loss == pytest.approx(((y - sum(d2)) ** 2 - (y - sum(d)) ** 2) / 0.02)


def test_an_output_that_is_no_copy_of_its_noisy_values_is_refused():
    loss = traced(lambda x, rng: (x + rng.normal()) / 10)
    with pytest.raises(UsageError, match="at_noisy_values"):
        loss.at(0.3)
    assert loss.at_noisy_values([3.0]).estimate == pytest.approx(2.5)
    with pytest.raises(UsageError, match="1 noisy values, and 2 were given"):
        loss.at_noisy_values([3.0, 4.0])


def test_a_choice_costs_the_ratio_of_its_chances():
    loss = traced(lambda x, rng: int(rng.choice(3, p=[0.5 - x / 4, 0.25, 0.25 + x / 4])))
    assert [loss.at_noisy_values([y]).estimate for y in range(3)] == pytest.approx(np.log([2, 1, 2]))


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda d, rng: (sum(d) + rng.normal(), len(d)), "around the noise"),
        (lambda d, rng: sum(d) + rng.normal(scale=len(d)), "scale"),
        (lambda d, rng: sum(x for x in d if rng.random() < 0.5) + rng.normal(), "samples the records"),
        (lambda d, rng: np.full(2, sum(d)) + rng.normal(), "several sites"),
    ],
)
def test_a_loss_that_is_no_sum_over_sites_is_refused(function, cause):
    with pytest.raises(UsageError, match=cause):
        traced(function, [1.0, 1.0], [1.0])
