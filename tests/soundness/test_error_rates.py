"""A quick version of benchmarks/false_alarms.py.

Alpha is large, since only then can a few hundred audits tell it from one and a half times as much.
"""

import math

import numpy as np
import pytest
from scipy import stats

from madp_audit import Local, Verdict, audit

ALPHA = 0.3


def laplace(x, rng, size, scale=1.0):
    return x + rng.laplace(0, scale, size)


def response(x, rng, size):
    return x ^ (rng.random(size) < 1 / (1 + math.e))


def byte_halves(x, rng, size):
    return 2 * rng.integers(128, size=size) + response(x % 2, rng, size)


@pytest.mark.slow
def test_mechanisms_at_their_claim_are_accused_no_more_often_than_alpha():
    cases = [
        (laplace, {"pairs": [(0.0, 1.0)]}, 30),
        (response, {"pairs": [(0, 1)]}, 350),
        (byte_halves, {"neighbours": Local([0, 1, 2])}, 20),
    ]
    seeds = iter(range(400))
    results = [
        audit(mechanism, epsilon=1, samples=750, alpha=ALPHA, rng=next(seeds), floats="skip", **inputs)
        for mechanism, inputs, runs in cases
        for _ in range(runs)
    ]
    accused = sum(result.verdict is Verdict.VIOLATED for result in results)
    assert 400 * ALPHA / 3 < accused <= stats.binom.isf(1e-3, 400, ALPHA)
    assert np.median([result.epsilon_lower for result in results]) > 0.7


@pytest.mark.slow
def test_choosing_among_many_events_on_pure_noise_accuses_no_more_often_than_alpha():
    """If the draws that chose the event also certified it, nearly every one of these would be accused."""
    options = {"epsilon": 0, "pairs": [(0, 1)], "samples": 450, "alpha": 0.05, "floats": "skip"}
    runs = [
        audit(lambda x, rng, size: rng.integers(40, size=size), rng=seed, **options) for seed in range(60)
    ]
    assert sum(result.verdict is Verdict.VIOLATED for result in runs) <= stats.binom.isf(1e-3, 60, 0.05)


def test_a_five_percent_overspend_is_caught():
    def overspent(x, rng, size):
        return laplace(x, rng, size, 1 / 1.05)

    runs = [audit(overspent, epsilon=1, pairs=[(0.0, 1.0)], rng=seed, floats="skip") for seed in range(10)]
    assert sum(result.verdict is Verdict.VIOLATED for result in runs) >= 8
