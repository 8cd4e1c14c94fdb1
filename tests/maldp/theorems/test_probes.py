from dataclasses import replace

import numpy as np
import pytest

from learners.server import TheoryBonus
from madp_audit.maldp.theorems.arms import Formula, Lemmas, Supports
from madp_audit.maldp.training import Batch, Setup


def watched(probe_type, setup, episodes, seeds):
    batch = Batch(setup, episodes, 0, range(seeds))
    probe, snapshots = probe_type(batch.environments()), []
    calibration = setup.calibrated(batch.environments()[0].model).calibration
    batch.run(calibration, lambda snapshot: (probe(snapshot), snapshots.append(snapshot)))
    return probe.results(), snapshots


@pytest.mark.slow
@pytest.mark.parametrize("calibration", ["exact", "textbook"])
@pytest.mark.parametrize("noise", ["none", "gaussian", "laplace", "uniform", "bounded-laplace"])
def test_the_theoretical_bonus_covers_theta_and_is_optimistic(noise, calibration):
    setup = Setup(noise=noise, calibration=calibration, delta=0.1, bonus="theory", rewards="public", growth=5)
    results, snapshots = watched(Lemmas, setup, 10**14, 8)
    assert 0.1 < results["reach"].max() <= 1 and results["shortfall"].max() < 1e-9
    assert snapshots[-1].plan.q[0].max() < 5


def test_a_bonus_that_is_too_small_is_caught(monkeypatch):
    radius = TheoryBonus.radius
    monkeypatch.setattr(TheoryBonus, "radius", lambda *arguments: radius(*arguments) / 10)
    results, _ = watched(Lemmas, Setup(bonus="theory", rewards="public", growth=5), 10**10, 8)
    assert results["reach"].min() > 1 and results["shortfall"].max() > 0.01


def test_reach_is_the_norm_of_the_error_under_sigma():
    setup = Setup(growth=5)
    last, environment = watched(Lemmas, setup, 10**6, 1)[1][-1], setup.environment(0, 0)
    probe = Lemmas([environment])
    probe(replace(last, radius=np.ones_like(last.radius)))
    whitener, error = last.estimate.whitener[0], last.estimate.theta[0] - environment.theta[:, None]
    sigma = np.linalg.inv(whitener.swapaxes(-1, -2) @ whitener)
    expected = np.sqrt(np.einsum("hni,hnij,hnj->hn", error, sigma, error).max())
    assert probe.results()["reach"] == pytest.approx([expected])


def test_honest_uniform_noise_gives_about_its_delta():
    results, _ = watched(Supports, Setup(noise="uniform", delta=0.01, growth=5), 10**6, 1)
    assert 0.0098 < np.exp(results["log_delta"][0]) <= 0.01


def test_with_known_rewards_formula_3_is_the_true_regret_or_by_the_estimate_negative():
    setup = Setup(rewards="public", bonus="theory", growth=5, step_rewards=True)
    results, snapshots = watched(Formula, setup, 10**8, 1)
    true = [setup.environment(0, 0).regret(snapshot.policy[0]) for snapshot in snapshots]
    assert results["played"][0] == pytest.approx(true, abs=1e-9)
    assert (results["estimated"] < 0).all()
