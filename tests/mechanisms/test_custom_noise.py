import math

import numpy as np
import pytest
from scipy import stats

from madp_audit.errors import UsageError
from madp_audit.mechanisms import CustomNoise

FAMILIES = {  # the distribution; whether it is log-concave; its largest slope; whether it is symmetric too
    "logistic": (stats.logistic(3, 2), True, 0.5, True),
    "unfrozen": (stats.hypsecant, True, 1.0, True),
    "t": (stats.t(df=4, scale=5), False, 0.25, False),
    "cosine": (stats.cosine(), True, None, True),
    "far and narrow": (stats.norm(1000, 0.01), True, None, True),
    "skewed": (stats.laplace_asymmetric(0.5), True, 2.0, False),
    "genlogistic": (stats.genlogistic(3), True, 3.0, False),
    "gamma": (stats.gamma(2.5), True, None, False),
    "cusp": (stats.gennorm(0.5), False, None, False),
    "unlisted": (stats.lognorm(1), False, None, False),
}


@pytest.mark.parametrize("name", FAMILIES)
def test_scipy_distributions_bring_what_is_known_of_them(name):
    distribution, *facts = FAMILIES[name]
    noise, levels = CustomNoise(distribution), np.linspace(0.001, 0.999, 50)
    assert [noise.log_concave, noise.max_slope, noise.symmetric] == facts
    CustomNoise(
        distribution, log_concave=noise.log_concave, max_slope=noise.max_slope
    )  # Now they are checked.
    assert noise.cdf(distribution.ppf(levels)) == pytest.approx(levels, abs=1e-5)
    assert noise.variance == pytest.approx(distribution.var())


def test_a_namesake_of_a_known_family_is_not_trusted():
    class Impostor(stats.rv_continuous):
        def _pdf(self, x):
            return stats.cauchy.pdf(x)

    assert not CustomNoise(Impostor(name="norm")()).log_concave


@pytest.mark.parametrize(("centre", "width"), [(0, 1e-9), (0, 1e9), (-12345.678, 0.1)])
def test_the_mass_is_found_wherever_it_lies(centre, width):
    noise = CustomNoise(lambda x: 50 - ((x - centre) / width) ** 2 / 2, log_concave=True)
    assert noise.log_density(centre) == pytest.approx(stats.norm.logpdf(0, scale=width), abs=1e-8)


def test_an_overflow_far_out_is_no_end_of_the_support():
    noise = CustomNoise(lambda x: -2 * np.log(np.cosh(x / 2)), log_concave=True, max_slope=1)
    assert noise.variance == pytest.approx(math.pi**2 / 3)


def test_heavy_tails_have_no_moments():
    assert math.isnan(CustomNoise(stats.cauchy()).mean)
    assert CustomNoise(stats.t(2)).variance == math.inf


def test_a_sampler_that_does_not_follow_the_density_shows_in_its_ranks():
    def fit(scale):
        noise = CustomNoise(lambda x: -np.abs(x), sampler=lambda rng, shape: rng.laplace(0, scale, shape))
        rng = np.random.default_rng(0)
        return stats.kstest(noise.ranks(noise.sample(rng, 50_000), rng), "uniform").pvalue

    assert fit(0.85) < 1e-5 < fit(1.0)


@pytest.mark.parametrize(
    ("law", "options", "message"),
    [
        (
            lambda x: -np.abs(x) + np.log1p(0.9 * np.cos(20 * np.pi * x)),
            {"log_concave": True},
            "not log-concave",
        ),
        (lambda x: -(np.abs(x) ** 0.9999), {"log_concave": True}, "not log-concave"),
        (stats.t(1000), {"log_concave": True}, "not log-concave"),
        (lambda x: -np.abs(x), {"max_slope": 0.9999}, "slope of at least 1"),
        (stats.norm(), {"max_slope": 100}, "slope of at least"),
        (lambda x: np.where(np.abs(x) < 5, -np.abs(x), -np.inf), {"max_slope": 1}, "drops to 0"),
        (lambda x: np.where(np.abs(x) < 60, -np.abs(x), -np.inf), {"max_slope": 1}, "drops to 0"),
        (lambda x: np.where(np.abs(x) < 1000, -np.abs(x), -np.inf), {"max_slope": 1}, "drops to 0"),
        (lambda x: -np.abs(x) - (x > 0.3), {"max_slope": 1000}, "slope of at least"),
        (lambda x: -np.log1p(np.abs(x)), {}, "no finite integral"),
        (lambda x: np.log(np.cos(x)) - x**2, {}, "NaN"),
        (lambda x: -math.fabs(x), {}, "must map a numpy array"),
        (lambda x: -698 - np.abs(x), {"max_slope": 1}, "add a constant"),
        (lambda x: -720 - np.abs(x), {"max_slope": 1}, "add a constant"),
        (lambda x: x - np.inf, {}, "nowhere finite"),
        (np.negative, {"support": (1, 0)}, "the lower one first"),
        (np.negative, {"log_concave": "yes"}, "True or False"),
        (stats.gamma(0.5), {}, "must be bounded"),
        (stats.gamma, {}, "parameters set"),
        (stats.norm(scale=-1), {}, "support must be"),
        (stats.norm(), {"support": (0, 1)}, "brings its own"),
        (stats.poisson(3), {}, "must be continuous"),
        ("laplace", {}, "distribution or a function"),
    ],
)
def test_false_statements_and_bad_input_are_refused(law, options, message):
    with pytest.raises(UsageError, match=message):
        CustomNoise(law, **options)
