"""The accountant and the auditor, which share no code, on the same mechanisms."""

import dp_accounting as dp
import numpy as np
import pytest
from scipy import stats

from madp_audit import audit
from madp_audit.accounting import calibrate
from madp_audit.mechanisms import Additive, CustomNoise, Laplace

QUICK = {"samples": 20_000, "alpha": 1e-4, "rng": 0, "workers": 1}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "verdict"),
    [
        ("discrete-laplace", "verified"),
        ("discrete-gaussian", "verified"),
        ("laplace", "violated"),
        ("bounded-laplace", "violated"),
    ],
)
def test_only_noise_on_a_grid_passes_an_audit_of_its_bits(name, verdict):
    mechanism = Additive(calibrate(name, epsilon=1.0, delta=1e-5, sensitivity=0.7), 0.7)
    assert audit(mechanism, epsilon=1.0, delta=1e-5, floats="fail", **QUICK).verdict == verdict


def test_custom_noise_is_verified_only_with_a_sampler_that_follows_it():
    def verdict(scale):
        noise = CustomNoise(stats.logistic(), sampler=lambda rng, shape: rng.logistic(0, scale, shape))
        return audit(Additive(noise, 1.0), epsilon=2.0, floats="skip", **QUICK).verdict

    assert (verdict(1.0), verdict(0.8)) == ("verified", "misdeclared")


def test_the_audit_confirms_a_violation_at_less_than_the_full_shift():
    noise = CustomNoise(lambda x: -np.abs(x) + np.log1p(0.9 * np.cos(20 * np.pi * x)))
    result = audit(Additive(noise, 1.0), epsilon=1.5, floats="skip", **QUICK)
    assert result.verdict == "violated"
    assert 1.5 < result.epsilon_lower < 3.9


def test_an_event_is_a_claim():
    def verdict(scale):
        return audit(
            Additive(Laplace(scale), 1.0), claim=dp.LaplaceDpEvent(2.0), floats="skip", **QUICK
        ).verdict

    assert (verdict(2.0), verdict(1.9)) == ("verified", "violated")
