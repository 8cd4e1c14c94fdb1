"""The one-run bound against exact answers."""

import itertools
import math

import numpy as np
import pytest
from scipy import optimize, special, stats

from madp_audit import ApproximateDP, GaussianDP, ZeroConcentratedDP
from madp_audit.accounting import account
from madp_audit.auditing.statistics.guesses import Guesses, RunEvidence, epsilon_from_guesses
from madp_audit.mechanisms import Gaussian


@pytest.mark.parametrize(("guesses", "right"), [(10, 10), (100, 90), (1510, 1439), (10**6, 510_000)])
def test_without_delta_it_is_the_exact_binomial_bound(guesses, right):
    exact = special.logit(stats.beta.ppf(0.05, right, guesses - right + 1))
    assert exact - 1e-5 < Guesses(10**6, guesses, right, 0.0, 0.05).epsilon <= exact


def test_it_beats_the_published_bound_on_its_example():
    # Steinke, Nasr and Jagielski's test gives 2.676, and no test can beat that of delta = 0.
    pure = Guesses(10**5, 1510, 1439, 0.0, 0.05).epsilon
    assert 2.676 < Guesses(10**5, 1510, 1439, 1e-5, 0.05).epsilon < pure


@pytest.mark.parametrize("right", [0, 1, 50])
def test_guesses_no_better_than_chance_certify_nothing(right):
    assert Guesses(100, 100, right, 1e-5, 0.05).epsilon == 0


def test_a_delta_above_alpha_excuses_everything():
    assert Guesses(1000, 1000, 1000, 0.06, 0.05).epsilon == 0


@pytest.mark.parametrize(("epsilon", "delta"), [(0.0, 0.01), (0.2, 0.0), (0.2, 0.02), (0.05, 0.05)])
def test_the_worst_private_mechanism_keeps_the_level(epsilon, delta):
    """A linear program finds the mechanism that is refuted most often, choosing how many coins to guess.

    It outputs r and guesses at the first r coins. By symmetry its law is one of (r, which guesses are wrong).
    """
    canaries, alpha = 7, 0.4
    outputs = [wrong for r in range(1, canaries + 1) for wrong in itertools.product((0, 1), repeat=r)]
    place, size = {output: number for number, output in enumerate(outputs)}, len(outputs)
    refutes = (
        epsilon_from_guesses(canaries, [*map(len, outputs)], [*map(sum, outputs)], delta, alpha) > epsilon
    )
    # The variables are each output's chance, then for each coin its part in delta.
    rows, limits = [], []
    for coin in range(canaries):
        first = size * (coin + 1)
        for output in (output for output in outputs if len(output) > coin):
            row = np.zeros(size * (canaries + 1))
            flipped = (*output[:coin], 1 - output[coin], *output[coin + 1 :])
            row[[place[output], place[flipped], first + place[output]]] = 1, -math.exp(epsilon), -1
            rows.append(row)
            limits.append(0)
        rows.append(np.arange(size * (canaries + 1)) // size == coin + 1)
        limits.append(delta)
    gains = np.pad(refutes.astype(float), (0, size * canaries))
    worst = optimize.linprog(-gains, rows, limits, [np.arange(gains.size) < size], [1])
    assert alpha / 4 < -worst.fun <= alpha


def test_the_two_terms_hold_against_the_worst_law_of_the_count():
    """With many canaries, privacy ties the chance of k wrong guesses to that of k + 1."""
    canaries, guesses, wrong, delta = 5000, 300, 20, 3e-4
    epsilon = Guesses(canaries, guesses, guesses - wrong, delta, 0.05).epsilon
    k, size = np.arange(guesses + 1), guesses + 1
    flow = np.diag(guesses - k) - math.exp(epsilon) * np.diag(k[1:], 1)
    rows = np.block([[flow, -np.eye(size)], [np.zeros(size), np.ones(size)]])
    limits = np.append(np.zeros(size), canaries * delta)
    gains = np.pad(k <= wrong, (0, size)).astype(float)
    worst = optimize.linprog(-gains, rows, limits, [np.arange(2 * size) < size], [1])
    assert 0.025 < -worst.fun <= 0.05


def test_other_measures_follow_from_the_points():
    point = Guesses(10_000, 400, 380, 3e-4, 0.05)
    evidence = RunEvidence((point,))
    mu = evidence.certified(GaussianDP(1.0))
    assert account(Gaussian(1 / mu), 1.0).epsilon(3e-4) == pytest.approx(point.epsilon, rel=1e-5)
    assert 0.7 * mu**2 / 2 < evidence.certified(ZeroConcentratedDP(1.0)) < mu**2 / 2
    assert evidence.certified(ApproximateDP(1.0, 1e-5)) == point.epsilon
    assert evidence.epsilon_lower(4e-4) == evidence.delta_lower(point.epsilon + 0.01) == 0
    assert evidence.delta_lower(1.0) == 3e-4
