"""Lower bounds for densities that jump."""

import math

import numpy as np
import pytest

from madp_audit import audit
from madp_audit.accounting import account
from madp_audit.claims import ApproximateDP
from madp_audit.mechanisms import Additive, CustomNoise

# One staircase in three formulas, which round differently at its jumps.
LEVELS = {
    "remainder": lambda x, step, gamma: np.floor(x / step) + (x % step >= gamma * step),
    "heaviside": lambda x, step, gamma: x // step + np.heaviside(x % step - gamma * step, 0.5),
    "offset": lambda x, step, gamma: np.ceil((x + 500 * step) / step - gamma) - 500,
}


def staircase(epsilon, step=1.0, gamma=0.25, scale=1.0, formula="remainder"):
    return CustomNoise(lambda x: -epsilon * LEVELS[formula](np.abs(x), step, gamma), scale=scale)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("epsilon", "step", "gamma", "scale", "formula"),
    [
        (1.0, 1.0, 0.25, 1.0, "remainder"),
        (2.0, 0.1, 1 / 3, 3.0, "remainder"),
        (3.0, 1 / 3, 0.5, 0.1, "heaviside"),
        (1.5, 3.0, 0.1, 1 / 3, "offset"),
    ],
)
def test_a_staircase_has_its_closed_form_curve(epsilon, step, gamma, scale, formula):
    profile = account(staircase(epsilon, step, gamma, scale, formula), step * scale)
    assert 0.9999 * epsilon < profile.epsilon_bounds(0.0).lower <= epsilon
    assert profile.counterexample(ApproximateDP(epsilon)) is None
    assert profile.counterexample(ApproximateDP(0.999 * epsilon))
    # The advantage is the mass within half a step of 0.
    drop = math.exp(-epsilon)
    advantage = (1 - drop) * (gamma + drop * (0.5 - gamma)) / (gamma + drop * (1 - gamma))
    assert 0.999 * advantage < profile.delta_bounds(0.0).lower <= advantage


def test_steps_coordinates_and_uses_add_up():
    profile = account(staircase(2.0, step=0.1), [0.1, 0.3], times=3)
    assert 23.99 < profile.epsilon_bounds(0.0).lower <= 24
    assert profile.counterexample(ApproximateDP(24.0)) is None


@pytest.mark.parametrize("sensitivity", [1.000001, 1.001, 1.5])
def test_a_shift_past_one_step_crosses_two_jumps(sensitivity):
    assert 3.99 < account(staircase(2.0, gamma=0.5), sensitivity).epsilon_bounds(0.0).lower <= 4


@pytest.mark.parametrize(("half_width", "epsilon"), [(0.0, 1.0), (1e-12, 4.0), (1e-3, 4.0)])
def test_a_spike_counts_however_narrow_but_a_single_point_does_not(half_width, epsilon):
    noise = CustomNoise(lambda x: 3 * (np.abs(x) <= half_width) - np.abs(x))
    assert 0.999 * epsilon < account(noise, 1.0).epsilon_bounds(0.0).lower <= epsilon


@pytest.mark.slow
@pytest.mark.parametrize(("claimed", "verdict"), [(1.0, "not_refuted"), (0.99, "violated")])
def test_an_audit_holds_a_staircase_to_its_true_epsilon(claimed, verdict):
    mechanism = Additive(staircase(1.0), 1.0)
    assert audit(mechanism, epsilon=claimed, samples=5000, alpha=1e-6, rng=0, workers=1).verdict == verdict
