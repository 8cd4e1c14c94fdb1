"""Composing claims and results, shuffling, calibrating to a risk, and mu, against independent truth."""

import itertools
import math

import numpy as np
import pytest
from scipy import optimize, stats

import madp_audit
from madp_audit import ApproximateDP, GaussianDP, UsageError, ZeroConcentratedDP
from madp_audit.accounting import account, calibrate, claim_of, compose, profile_of, shuffled
from madp_audit.mechanisms import Additive, Gaussian, Laplace, RandomizedResponse


def hockey_stick(first, second, epsilon):
    return max(np.maximum(p - math.exp(epsilon) * q, 0).sum() for p, q in ((first, second), (second, first)))


def test_claims_compose_as_the_optimal_composition_theorem_says():
    uses, each, delta = 100, 0.1, 1e-8
    truth = stats.binom.pmf(np.arange(uses + 1), uses, 1 / (1 + math.exp(-each)))
    exact = 1 - (1 - delta) ** uses * (1 - hockey_stick(truth, truth[::-1], 3.0))
    found = compose(ApproximateDP(each, delta), times=uses).delta_bounds(3.0)
    assert found.lower <= exact <= found.upper <= 1.01 * found.lower
    assert compose(GaussianDP(0.3), GaussianDP(0.4)).mu() == pytest.approx(0.5)
    assert compose(ZeroConcentratedDP(0.01), times=50).satisfies(ZeroConcentratedDP(0.5))
    assert not compose(ZeroConcentratedDP(0.01), times=50).satisfies(ZeroConcentratedDP(0.49))


def test_a_curve_claim_is_bounded_by_its_points():
    import dp_accounting

    claim = claim_of(dp_accounting.LaplaceDpEvent(2.0))
    own, exact = compose(claim, times=20), account(Laplace(2.0), 1.0, times=20)
    assert profile_of(claim).satisfies(ApproximateDP(0.5))
    assert exact.epsilon(1e-6) <= own.epsilon(1e-6) <= 1.02 * exact.epsilon(1e-6)


def test_verified_results_and_traces_compose_and_others_are_refused():
    def release(x, rng):
        return x + rng.normal(scale=4.0)

    asked = {"epsilon": 1.0, "delta": 1e-5, "pairs": [(0, 1)], "rng": 0}
    verified = madp_audit.audit(Additive(Gaussian(4.0), 1.0), samples=2000, **asked)
    both = compose(verified, madp_audit.trace(release, **asked), times=50)
    assert both.mu() == pytest.approx(math.sqrt(100) / 4)
    assert any("traced pair" in text for text in both.assumptions)
    with pytest.raises(UsageError, match="not_refuted"):
        compose(madp_audit.audit(release, samples=2000, **asked))
    with pytest.raises(UsageError, match="cannot be told"):
        compose(madp_audit.trace(lambda x: x + np.float64(id(object()) % 2), samples=200, **asked))


@pytest.mark.parametrize(("users", "published"), [(10**3, 1.85), (10**4, 0.411), (10**5, 0.118)])
def test_shuffled_randomized_response_meets_the_published_bound(users, published):
    found = shuffled(RandomizedResponse(4.0), users).epsilon_bounds(1e-6)
    assert found.upper == pytest.approx(published, rel=0.01)
    assert 0.5 * found.upper < found.lower <= found.upper


def test_any_other_randomiser_gets_the_bound_that_holds_for_all():
    assert shuffled(ApproximateDP(4.0), 1000).epsilon(1e-6) == pytest.approx(3.99, rel=0.005)
    with pytest.raises(UsageError, match="pure epsilon"):
        shuffled(GaussianDP(1.0), 1000)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("is_response", [True, False])
def test_shuffling_bounds_the_exact_law_of_the_reports(seed, is_response):
    rng, users = np.random.default_rng(seed), 7
    table = np.eye(3) * math.expm1(0.5 + seed) + 1 if is_response else rng.uniform(0.2, 1, (3, 3))
    table /= table.sum(axis=1, keepdims=True)
    local = float(np.log(table.max(axis=0) / table.min(axis=0)).max())
    profile = shuffled(RandomizedResponse(local, (0, 1, 2)) if is_response else ApproximateDP(local), users)

    def histograms(values):
        law = np.zeros((users + 1,) * 2)
        law[0, 0] = 1
        for first, second, third in table[list(values)]:
            law = first * np.roll(law, 1, 0) + second * np.roll(law, 1, 1) + third * law
        return law

    for epsilon in np.linspace(0, local, 5):
        exact = max(
            hockey_stick(histograms((a, *others)), histograms((b, *others)), epsilon)
            for others in itertools.combinations_with_replacement(range(3), users - 1)
            for a, b in itertools.combinations(range(3), 2)
        )
        found = profile.delta_bounds(epsilon)
        assert exact <= found.upper + 1e-15
        assert not is_response or found.lower <= exact + 1e-15


def test_calibration_to_a_risk_matches_closed_forms():
    risk = {"true_positive_rate": 0.1, "false_positive_rate": 0.01, "sensitivity": 1.0}
    sigma = 1 / (stats.norm.ppf(0.1) - stats.norm.ppf(0.01))
    assert sigma <= calibrate("gaussian", **risk).scale <= 1.001 * sigma
    # At low rates, Laplace noise lets the true positive rate be e^(1 / scale) times the false one.
    assert 1 / math.log(10) <= calibrate("laplace", **risk).scale <= 1.002 / math.log(10)
    found = calibrate("gaussian", advantage=0.2, sensitivity=1.0, times=4).scale
    assert found == pytest.approx(1 / stats.norm.ppf(0.6), rel=1e-6)


@pytest.mark.parametrize(
    "target",
    [
        {},
        {"epsilon": 1.0},
        {"epsilon": 1.0, "delta": 0.0, "advantage": 0.1},
        {"advantage": 1.0},
        {"true_positive_rate": 0.1},
        {"true_positive_rate": 0.01, "false_positive_rate": 0.1},
    ],
)
def test_a_wrong_target_is_refused(target):
    with pytest.raises(UsageError):
        calibrate("gaussian", **target, sensitivity=1.0)


def test_mu_matches_closed_forms_and_the_published_figure():
    assert account(Gaussian(2.0), 1.0, times=9).mu() == pytest.approx(1.5)
    response = -2 * stats.norm.ppf(1 / (1 + math.e))
    assert profile_of(RandomizedResponse(1.0)).mu() == pytest.approx(response, rel=1e-6)
    training = account(Gaussian(9.4), 1.0, times=2000, sampling="poisson", rate=0.328)
    assert training.mu() == pytest.approx(1.5685, rel=0.002)
    assert profile_of(ApproximateDP(1.0, 1e-5)).mu() == math.inf


def test_mu_is_the_least_whose_curve_lies_above():
    profile = account(Laplace(3.0), 1.0, times=10)
    epsilons = np.linspace(0, 3.3, 34)

    def room(mu):
        curve = stats.norm.cdf(mu / 2 - epsilons / mu) - np.exp(epsilons) * stats.norm.cdf(
            -mu / 2 - epsilons / mu
        )
        return (curve + 1e-10 - [profile.delta_bounds(each).lower for each in epsilons]).min()

    least = optimize.brentq(room, 0.5, 2)
    assert least <= profile.mu() <= 1.01 * least


def test_profiles_take_arrays():
    profile, deltas = account(Gaussian(2.0), 1.0), np.array([[1e-3, 1e-5], [1e-7, 0.0]])
    assert profile.epsilon(deltas).tolist() == [[profile.epsilon(d) for d in row] for row in deltas.tolist()]
    assert profile.delta([0.0, 1.0]).tolist() == [profile.advantage, profile.delta(1.0)]
    with pytest.raises(UsageError, match="delta must be"):
        profile.epsilon([0.1, 2.0])
