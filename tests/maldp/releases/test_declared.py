import numpy as np
import pytest
from scipy import stats

from learners import Trajectory, statistic
from madp_audit import audit
from madp_audit.accounting import account, profile_of
from madp_audit.maldp.releases.guarantees import law_of
from madp_audit.maldp.releases.pairs import ALL_AGENTS, ONE_AGENT, worst_pair
from madp_audit.maldp.releases.trained import release_on
from madp_audit.mechanisms import CustomNoise

NOISES = [
    "gaussian",
    "laplace",
    "uniform",
    "bounded-laplace",
    "piecewise",
    "randomized-response",
    "discrete-laplace",
    "discrete-gaussian",
]


def release_of(training, scope=ALL_AGENTS):
    return release_on(training.aux[0], worst_pair(training.aux[0], training.environments[0], scope))


@pytest.mark.parametrize("noise", NOISES)
def test_the_learner_has_the_declared_law(trained, noise):
    release, rng = release_of(trained(noise=noise)), np.random.default_rng(0)
    first, second = release.worst_pair()
    outcomes = release(first, rng, 4000)
    ranks = release.ranks(outcomes, first, rng)
    assert stats.kstest(ranks.ravel(), "uniform").pvalue > 1e-4

    losses = abs(release.log_density(outcomes, first) - release.log_density(outcomes, second))
    thresholds = np.array([0.03, 0.13, 0.33])
    measured = (losses[:, None] > thresholds).mean(axis=0)
    assert measured == pytest.approx(release.loss_law().chance_above(thresholds), abs=0.035)


def test_the_gaussian_loss_is_normal(trained):
    release = release_of(trained(noise="gaussian"))
    mu, thresholds = release.pair.distance / law_of(release.aux).scale, np.array([0.1, 0.5, 1.0])
    expected = stats.foldnorm.sf(thresholds, mu / 2, scale=mu)
    assert release.loss_law().chance_above(thresholds) == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize("noise", ["uniform", "bounded-laplace"])
def test_bounded_noise_leaves_the_other_support_as_often_as_accounted(trained, noise):
    release = release_of(trained(noise=noise, calibration="textbook", episodes=10**13))
    first, second = release.worst_pair()
    impossible = np.isinf(release.log_density(release(first, np.random.default_rng(0), 20_000), second))
    accounted = profile_of(release).delta_bounds(1.0).lower
    assert accounted > 0.005
    assert stats.binomtest(int(impossible.sum()), impossible.size, accounted).pvalue > 1e-4
    assert release.loss_law().chance_above(np.ones(1)) == pytest.approx(accounted, rel=1e-4)


@pytest.mark.parametrize("noise", ["gaussian", "piecewise", "discrete-laplace"])
def test_a_value_on_a_silent_coordinate_is_impossible(trained, noise):
    release = release_of(trained(noise=noise))
    outcomes = release(release.pair.first, np.random.default_rng(0), 2)
    outcomes[0, np.flatnonzero(~release.live)[0]] = 1e-9
    assert np.isinf(release.log_density(outcomes, release.pair.first)).tolist() == [True, False]


def test_the_upper_bound_covers_a_nearer_pair_that_leaks_more(trained, monkeypatch):
    training = trained(noise="laplace")
    aux, release = training.aux[0], release_of(training)
    monkeypatch.setattr("madp_audit.maldp.releases.pairs.norm_of", lambda aux: 2)
    first, second = (statistic(aux, Trajectory(**x)) for x in release_of(training).worst_pair())
    leaked = account(law_of(aux), abs(first - second) * aux.inverse_scale).epsilon_bounds(1e-5).lower
    bounds = profile_of(release).epsilon_bounds(1e-5)
    assert bounds.lower + 0.01 < leaked <= bounds.upper


@pytest.mark.slow
@pytest.mark.parametrize("noise", ["piecewise", "randomized-response"])
def test_one_coordinate_is_not_accused_of_the_loss_of_its_whole_range(trained, noise):
    release = release_of(trained(noise=noise))
    law = release.loss_law()
    delta = law.chances @ np.maximum(1 - np.exp(0.5 - law.losses), 0) + 0.02
    assert delta < profile_of(release.mechanism).delta_bounds(0.5).lower
    result = audit(release, epsilon=0.5, delta=delta, samples=5000, alpha=1e-4, rng=0, workers=1)
    assert result.verdict == "not_refuted"


def test_a_lopsided_noise_gets_no_lower_bound_from_shifts_without_their_signs(trained):
    lopsided = CustomNoise(stats.laplace_asymmetric(2, loc=1.5))
    bounds = profile_of(release_of(trained(noise=lopsided, horizon=2))).epsilon_bounds(1e-5)
    assert bounds.lower == 0 < bounds.upper <= 1


def test_one_agent_sends_its_share_of_the_coordinates(trained):
    training = trained(noise="gaussian")
    one, everyone = (release_of(training, scope) for scope in (ONE_AGENT, ALL_AGENTS))
    assert 2 * one(one.pair.first).size == everyone(everyone.pair.first).size == training.aux[0].scale.size
