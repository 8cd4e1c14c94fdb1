from dataclasses import replace

import numpy as np
import pytest

from learners import AddNoise
from madp_audit.documents import to_text
from madp_audit.maldp.calibration import DiameterScale
from madp_audit.maldp.study.design import LEARNERS, QUICK
from madp_audit.maldp.study.regret import RegretCurve
from madp_audit.maldp.study.tasks import audit_learners
from madp_audit.verification.verdict import Verdict

SMALL = replace(QUICK, seeds=2, episodes=10**4, growth=3.0, draws=3000, loss_draws=200, bit_draws=5000)
BY_NAME = {learner.name: learner for learner in LEARNERS}


def release_row(name, effort=SMALL, seed=0):
    """All agents' release alone, which is what a repair is audited on."""
    learner = BY_NAME[name]
    learner = replace(learner, claim=None, repairs=learner.claim, bits=False, reward_messages=False)
    (result_of,) = audit_learners([learner], effort, seed, 0.001, workers=1)
    return result_of.rows[0]


def share_noise(noise):
    noise[..., 2, 1, 5] = noise[..., 0, 0, 3]
    return noise


BUGS = {"half": lambda noise: noise / 2, "third": lambda noise: noise / 3, "shared": share_noise}


@pytest.mark.parametrize("name", ["Gaussian, exact", "Laplace, exact"])
def test_the_honest_learner_is_verified(name):
    result = release_row(name).result
    assert result.verdict is Verdict.VERIFIED
    assert result.epsilon_lower <= 0.98 < result.epsilon_upper <= 1
    assert 0.98 < result.trace.epsilon_spent <= 1


@pytest.mark.slow
@pytest.mark.parametrize("name", ["Gaussian, exact", "Laplace, exact"])
@pytest.mark.parametrize("bug", BUGS)
def test_a_bug_planted_in_the_learners_noise_is_caught(monkeypatch, name, bug):
    draw = AddNoise.draw
    monkeypatch.setattr(AddNoise, "draw", lambda *given: BUGS[bug](draw(*given)))
    result = release_row(name).result
    assert result.verdict in (Verdict.MISDECLARED, Verdict.VIOLATED)
    assert result.departure


def test_a_third_of_the_noise_refutes_the_claim_from_the_draws_alone(monkeypatch):
    draw = AddNoise.draw
    monkeypatch.setattr(AddNoise, "draw", lambda *given: draw(*given) / 3)
    result = release_row("Gaussian, exact", replace(SMALL, draws=20_000)).result
    assert result.verdict is Verdict.VIOLATED
    assert result.epsilon_lower > 1
    assert result.trace.epsilon_spent > 3


@pytest.mark.slow
@pytest.mark.parametrize("name", ["Gaussian, exact", "Laplace, exact"])
def test_a_calibration_that_is_two_percent_short_is_refuted(monkeypatch, name):
    scale = DiameterScale.scale
    monkeypatch.setattr(DiameterScale, "scale", lambda *given: 0.98 * scale(*given))
    row = release_row(name)
    assert row.result.verdict is Verdict.VIOLATED
    assert 1 < row.attained.epsilon <= row.result.epsilon_upper < 1.03


def test_the_audit_and_the_accountant_agree_on_the_talks_bounded_laplace():
    row = release_row("Bounded Laplace, exact")
    assert row.result.verdict is Verdict.VIOLATED
    assert row.result.witness.refutes_claim
    assert 0.15 < row.result.delta_lower < row.attained.delta <= row.delta_upper


def test_the_bits_of_uniform_noise_leak_to_one_who_knows_the_sampler():
    (result_of,) = audit_learners(
        [replace(BY_NAME["Uniform, exact"], claim=None)], SMALL, 0, 0.001, workers=1
    )
    on_real_numbers, on_bits = (row.result for row in result_of.rows)
    assert on_real_numbers.verdict is Verdict.VERIFIED
    assert on_bits.verdict is Verdict.VIOLATED
    assert on_bits.float_epsilon_lower > 3 > on_bits.epsilon_lower


@pytest.mark.slow
def test_a_seed_gives_the_same_numbers_on_any_number_of_workers():
    learners = [BY_NAME["Gaussian, private rewards"], BY_NAME["No noise"]]

    def numbers(seed, workers):
        result_of = audit_learners(learners, replace(SMALL, draws=1000), seed, 0.05, workers=workers)
        return to_text([[each.to_json(), [row.to_json() for row in each.rows]] for each in result_of])

    assert numbers(3, workers=1) == numbers(3, workers=2) != numbers(4, workers=1)


@pytest.mark.parametrize(
    ("mean", "needed"), [([0.8, 0.2, 0.3, 0.1], 1000), ([0.1] * 4, 1), ([0.8] * 4, None)]
)
def test_a_learner_has_learnt_once_its_regret_stays_low(mean, needed):
    mean = np.array(mean)
    assert RegretCurve(10 ** np.arange(4), mean, mean, mean).episodes_to_learn == needed
