"""The bounds of the staircase, selections, thresholded keys and the sparse vector, against direct sums."""

import math

import numpy as np
import pytest
from scipy import integrate, special, stats

from madp_audit import ApproximateDP, UsageError, ZeroConcentratedDP
from madp_audit.accounting import account, compose, profile_of
from madp_audit.mechanisms import (
    DiscreteLaplace,
    ExponentialMechanism,
    Gaussian,
    Laplace,
    NoisyMax,
    NoisyVector,
    PiecewiseConstant,
    SparseVector,
    ThresholdedKeys,
    staircase,
)

NOISES = [
    staircase(1.0),
    staircase(3.0, 0.5, 0.2),
    PiecewiseConstant(0.5, edges=(1, 2, 4), heights=(1, 5, 2), decay=0.3),
    PiecewiseConstant(1.0, edges=(0.5, 1, 3), heights=(3, 0, 1)),
]
STEP = 2e-4
POINTS = np.arange(-30, 30, STEP) + STEP / 3


def hockey_stick(first, second, epsilon):
    return max(np.maximum(p - math.exp(epsilon) * q, 0).sum() for p, q in ((first, second), (second, first)))


@pytest.mark.parametrize("noise", NOISES)
def test_the_sampler_density_and_cdf_of_piecewise_noise_agree(noise):
    masses = np.exp(noise.log_density(POINTS)) * STEP
    assert np.abs(np.cumsum(masses) - noise.cdf(POINTS)).max() < 1e-3
    assert masses @ POINTS**2 == pytest.approx(noise.variance, rel=2e-3)
    assert stats.kstest(noise.sample(np.random.default_rng(0), 50_000), noise.cdf).pvalue > 1e-6


@pytest.mark.parametrize("sensitivity", [0.4, 1.0, 1.7])
@pytest.mark.parametrize("noise", NOISES)
def test_piecewise_noise_is_bounded_at_every_shift_and_tightly(noise, sensitivity):
    profile, own = account(noise, sensitivity), np.exp(noise.log_density(POINTS)) * STEP
    shifts = [round(shift / STEP) for shift in np.arange(0.1, sensitivity + 0.01, 0.1)]
    for epsilon in (0.0, 0.7, 1.5):
        deltas = [hockey_stick(own, np.roll(own, shift), epsilon) for shift in shifts]
        found = profile.delta_bounds(epsilon)
        assert found.lower == pytest.approx(deltas[-1], abs=2e-3)
        assert found.upper == pytest.approx(max(deltas), abs=4e-3)


@pytest.mark.parametrize("epsilon", [0.01, 0.3, math.log(3), 10.0])
def test_the_staircase_costs_epsilon_within_a_step_and_twice_that_past_it(epsilon):
    noise = staircase(epsilon, 0.3)
    assert account(noise, 0.1 * 3).satisfies(ApproximateDP(epsilon))
    assert account(noise, 0.001).counterexample(ApproximateDP(0.99 * epsilon))
    assert account(noise, 0.300001).counterexample(ApproximateDP(1.99 * epsilon))
    # Two small moves cost a whole epsilon each, although they are within the L1 sensitivity.
    assert account(noise, 0.3, norm="l1", shape=2).epsilon(0.0) == pytest.approx(2 * epsilon)


@pytest.mark.parametrize("noise", ["laplace", "exponential"])
def test_the_chances_of_a_noisy_max_match_quadrature(noise):
    law, scores = NoisyMax(1.0, noise=noise), [0.0, 1.3, 1.3, -7.0]
    unit = (stats.laplace if noise == "laplace" else stats.expon)(scale=2.0)

    def winning(t, own):
        return unit.pdf(t - scores[own]) * np.prod(unit.cdf(t - np.delete(scores, own)))

    exact = [integrate.quad(winning, -60, 60, (own,), points=scores)[0] for own in range(4)]
    assert np.exp(law.log_chances(scores)) == pytest.approx(exact, rel=1e-7)
    drawn = np.bincount(law(scores, np.random.default_rng(0), 100_000))
    assert stats.chisquare(drawn, np.divide(exact, sum(exact)) * 100_000).pvalue > 1e-6


@pytest.mark.parametrize("kind", [ExponentialMechanism, NoisyMax])
@pytest.mark.parametrize("monotone", [False, True])
def test_no_pair_of_scores_passes_the_upper_bound_and_some_reach_the_lower(kind, monotone):
    law, rng, epsilons = kind(1.5, monotone=monotone), np.random.default_rng(0), (0.0, 0.5, 1.2)
    pairs = [([gap, 0.0], [gap - 1.0, 1.0 - monotone]) for gap in np.linspace(-6, 6, 97)]
    for scores in rng.normal(0, 2, (40, 5)):
        pairs.append((scores, scores + rng.choice([monotone - 1.0, 1.0], 5)))
    chances = [[np.exp(law.log_chances(x)) for x in pair] for pair in pairs]
    for epsilon in epsilons:
        worst, found = (
            max(hockey_stick(*each, epsilon) for each in chances),
            profile_of(law).delta_bounds(epsilon),
        )
        assert found.lower <= 1.001 * worst <= 1.001 * found.upper
        assert kind is NoisyMax or found.upper <= 1.005 * worst
    assert profile_of(law).counterexample(ApproximateDP(1.499))


def test_exponential_mechanisms_compose_better_than_their_epsilon_says():
    own, generic = (compose(part, times=100) for part in (ExponentialMechanism(0.1), ApproximateDP(0.1)))
    assert own.epsilon_bounds(1e-6).lower <= own.epsilon(1e-6) < 0.6 * generic.epsilon(1e-6)
    assert own.satisfies(ZeroConcentratedDP(100 * 0.1**2 / 8))
    assert np.exp(ExponentialMechanism(2.0).log_chances([0, 1])) == pytest.approx(special.softmax([0, 1]))


@pytest.mark.parametrize(
    ("noise", "passing"),
    [
        (Laplace(2.0), math.exp(-9) / 2),
        (Gaussian(4.0), stats.norm.sf(4.5)),
        (DiscreteLaplace(2.0), stats.dlaplace.sf(17, 0.5)),
    ],
)
def test_thresholded_keys_cost_the_chance_that_a_new_key_passes(noise, passing):
    profile, shown = profile_of(ThresholdedKeys(noise, 20, 2, keys=3)), 1 - (1 - passing) ** 3
    assert profile.least_delta == pytest.approx(shown, rel=1e-6)
    assert profile.counterexample(ApproximateDP(50.0, 0.999 * shown))
    counts = profile_of(NoisyVector(noise, 2, entries=3))
    assert profile.delta_bounds(1.0).lower <= counts.delta(1.0) <= profile.delta(1.0)


def test_the_sparse_vector_comes_close_to_its_epsilon_and_never_passes_it():
    step, levels = SparseVector(Laplace(2.0), Laplace(8.0), cutoff=2), np.arange(-200, 400, 0.01)
    profile = profile_of(step)

    def log_chance(failing, passing):
        """That 40 queries fail and then two pass."""
        logs = 40 * stats.laplace.logcdf(levels - failing, scale=8) + stats.laplace.logpdf(levels, scale=2)
        return special.logsumexp(logs + 2 * stats.laplace.logsf(levels - passing, scale=8))

    assert profile.epsilon_bounds(0.0).lower == profile.epsilon(0.0) == 1.0
    assert log_chance(100, 1) - log_chance(101, 0) == pytest.approx(1.0, abs=1e-4)
    one_query = stats.laplace.pdf(levels, scale=2) @ stats.laplace.sf(levels - 0.5, scale=8) * 0.01
    assert 0 < profile.delta_bounds(0.0).lower <= 2 * one_query - 1 <= profile.advantage


@pytest.mark.parametrize(
    "make",
    [
        lambda: staircase(1.0, gamma=1.5),
        lambda: PiecewiseConstant(1.0, edges=(2, 1), heights=(1, 1)),
        lambda: PiecewiseConstant(1.0, edges=(1,), heights=(1,), decay=1.0),
        lambda: account(staircase(1.0), 1000.0),
        lambda: ThresholdedKeys(Laplace(1.0), math.nan),
        lambda: SparseVector(Gaussian(1.0), Laplace(1.0)),
        lambda: NoisyMax(1.0, noise="gaussian"),
        lambda: ExponentialMechanism(1.0, size=3)([1, 2]),
    ],
)
def test_a_wrong_step_is_refused(make):
    with pytest.raises(UsageError):
        make()
