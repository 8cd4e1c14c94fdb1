"""Each noise's density against an outside reference, and its samplers against the density."""

import math
import os
import pickle

import numpy as np
import pytest
from scipy import integrate, stats

from madp_audit.errors import UsageError
from madp_audit.mechanisms import (
    BoundedLaplace,
    CustomNoise,
    DiscreteGaussian,
    DiscreteLaplace,
    Gaussian,
    Laplace,
    Uniform,
)
from madp_audit.mechanisms.randomness import SystemGenerator

CONTINUOUS = [
    Gaussian(2.0),
    Laplace(0.5),
    Uniform(3.0),
    BoundedLaplace(2.0, 3.0),
    BoundedLaplace(1e9, 1.0),
    CustomNoise(stats.gumbel_r(), scale=2.0),
    CustomNoise(np.negative, support=(0, 2)),
]
DISCRETE = [
    DiscreteLaplace(0.7),
    DiscreteLaplace(3.0, grid=0.25),
    DiscreteGaussian(0.6),
    DiscreteGaussian(5.0, grid=2.0),
    DiscreteGaussian(3.0, grid=2.0**-9),
]


@pytest.fixture
def seeded_system(monkeypatch):
    """Stands in for the system's bytes only, so that a statistical test of that path is repeatable."""
    monkeypatch.setattr(os, "urandom", np.random.default_rng(0).bytes)


@pytest.mark.parametrize(
    ("noise", "reference"),
    [
        (Gaussian(2.0), stats.norm(0, 2)),
        (Laplace(0.5), stats.laplace(0, 0.5)),
        (Uniform(3), stats.uniform(-3, 6)),
    ],
)
def test_densities_match_scipy(noise, reference):
    x = np.linspace(-5, 5, 40)
    assert noise.log_density(x) == pytest.approx(reference.logpdf(x))


@pytest.mark.parametrize("noise", CONTINUOUS, ids=repr)
def test_the_cdf_and_the_moments_are_integrals_of_the_density(noise):
    def integral(weight, end=math.inf):
        low, high = max(noise.support[0], -80), min(noise.support[1], end, 80)
        return integrate.quad(lambda x: weight(x) * np.exp(noise.log_density(x)), low, high, points=[0])[0]

    assert integral(lambda x: 1) == pytest.approx(1)
    assert integral(lambda x: 1, 0.4) == pytest.approx(noise.cdf(0.4))
    assert integral(lambda x: x) == pytest.approx(noise.mean, abs=1e-7)
    assert integral(lambda x: (x - noise.mean) ** 2) == pytest.approx(noise.variance)


@pytest.mark.parametrize("noise", DISCRETE, ids=repr)
def test_the_cdf_and_the_variance_are_sums_of_the_masses(noise):
    x = np.arange(-128, 128, noise.grid)
    masses = np.exp(noise.log_density(x))
    assert masses.sum() == pytest.approx(1)
    assert np.abs(noise.cdf(x) - np.cumsum(masses)).max() < 1e-12
    assert masses @ x**2 == pytest.approx(noise.variance)
    assert noise.log_density(noise.grid / 2) == -np.inf


@pytest.mark.parametrize("system", [False, True])
@pytest.mark.parametrize("noise", CONTINUOUS + DISCRETE, ids=repr)
def test_draws_follow_the_density_and_would_not_pass_for_another_scale(seeded_system, noise, system):
    rng = np.random.default_rng(1)
    draws = noise.sample(None if system else rng, (200, 250))
    assert draws.shape == (200, 250)
    assert stats.kstest(noise.ranks(draws.ravel(), rng), "uniform").pvalue > 1e-5
    assert stats.kstest(noise.scaled(1.15).ranks(draws.ravel(), rng), "uniform").pvalue < 1e-5


@pytest.mark.parametrize("count", [0, 3, 10**12])
@pytest.mark.parametrize("noise", CONTINUOUS + DISCRETE[:3], ids=repr)
def test_sums_have_the_moments_of_so_many_draws(noise, count):
    sums = noise.sample_sum(np.random.default_rng(2), count, 20_000)
    assert sums.var() == pytest.approx(count * noise.variance, rel=0.08)
    assert abs(sums.mean() - count * noise.mean) <= 5 * math.sqrt(count * noise.variance / 20_000)


@pytest.mark.parametrize("noise", CONTINUOUS + DISCRETE, ids=repr)
def test_a_seed_repeats_also_in_a_copy_and_the_system_does_not(noise):
    copy = pickle.loads(pickle.dumps(noise))
    assert np.array_equal(*(each.sample(np.random.default_rng(3), 200) for each in (noise, copy)))
    assert not np.array_equal(noise.sample(None, 200), noise.sample(None, 200))
    assert np.shape(noise.sample()) == ()


@pytest.mark.parametrize("noise", CONTINUOUS + DISCRETE, ids=repr)
def test_unseeded_noise_depends_on_the_system_bytes_alone(monkeypatch, noise):
    def draws():
        monkeypatch.setattr(os, "urandom", np.random.default_rng(4).bytes)
        return noise.sample(None, 200)

    assert np.array_equal(draws(), draws())


def test_the_system_exponential_reaches_past_what_one_float_can(monkeypatch):
    words = iter([bytes(8)] * 20 + [b"\x80" * 8])
    monkeypatch.setattr(os, "urandom", lambda count: next(words))
    assert SystemGenerator().standard_exponential(1)[0] > -math.log(2.0**-53)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Gaussian(0), "scale must be"),
        (lambda: Laplace(math.nan), "scale must be"),
        (lambda: Uniform("1"), "scale must be"),
        (lambda: BoundedLaplace(1, math.inf), "bound must be"),
        (lambda: DiscreteLaplace(1, grid=0.1), "power of two, such as 0.0625"),
        (lambda: DiscreteGaussian(1e15), "coarser grid"),
        (lambda: Laplace(1).sample(0), "rng must be"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(UsageError, match=message):
        call()
