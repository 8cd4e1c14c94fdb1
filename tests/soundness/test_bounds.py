import math

import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from madp_audit.auditing.loss_cells import chance_bounds
from madp_audit.auditing.statistics.bounds import binomial_lower, binomial_upper
from madp_audit.auditing.statistics.evidence import EventCounts


def test_bounds_match_their_closed_forms_at_the_ends():
    assert binomial_upper(0, 1000, 0.05) == pytest.approx(1 - 0.05 ** (1 / 1000))
    assert binomial_lower(1000, 1000, 1e-12) == pytest.approx(1e-12 ** (1 / 1000))
    assert (binomial_lower(0, 10, 0.05), binomial_upper(10, 10, 0.05)) == (0, 1)


def test_a_thousand_hits_in_a_billion_avoid_the_faulty_inverse():
    assert binomial_lower(1000, 10**9, 0.025) == pytest.approx(9.39e-7, rel=1e-3)


@pytest.mark.parametrize(("hits", "draws", "alpha"), [(3, 50, 0.05), (999, 10**9, 1e-6), (40, 10**12, 1e-30)])
def test_tails_at_the_bounds_are_alpha_in_high_precision(hits, draws, alpha):
    def at_most(count, chance):
        p = mpmath.mpf(float(chance))
        return mpmath.fsum(
            mpmath.binomial(draws, k) * p**k * (1 - p) ** (draws - k) for k in range(count + 1)
        )

    with mpmath.workdps(80):
        assert 0.98 * alpha <= at_most(hits, binomial_upper(hits, draws, alpha)) <= alpha
        assert 0.98 * alpha <= 1 - at_most(hits - 1, binomial_lower(hits, draws, alpha)) <= alpha


def test_limits_leave_room_for_the_error_of_the_library():
    hits, draws, alpha = np.array([1, 30, 5000]), 10**4, 1e-3
    assert (
        binomial_lower(hits, draws, alpha) < stats.beta.ppf(alpha, hits, draws - hits + 1) * (1 - 1e-10)
    ).all()
    assert (
        binomial_upper(hits, draws, alpha) > stats.beta.isf(alpha, hits + 1, draws - hits) * (1 + 1e-10)
    ).all()


def test_a_limit_at_trillions_of_draws_is_on_the_safe_side():
    hits, draws, alpha = 2_228_904_532_705, 4_576_357_922_657, 1e-29
    with mpmath.workdps(40):
        end = mpmath.mpf(float(binomial_lower(hits, draws, alpha)))
        scale = mpmath.log(mpmath.beta(hits, draws - hits + 1))
        tail = mpmath.quad(
            lambda p: (
                mpmath.exp((hits - 1) * mpmath.log(p) + (draws - hits) * mpmath.log1p(-p) - scale) / alpha
            ),
            mpmath.linspace(end - 1e-6, end, 5),
        )
    assert 0.95 < tail <= 1


@pytest.mark.parametrize("weight", [1e-5, 0.3, 0.97])
def test_the_exact_chance_of_overstating_epsilon_is_within_alpha(weight):
    draws, others, alpha = 14, 20, 0.1
    table = [
        [EventCounts(k, draws, j, others, alpha, weight) for j in range(others + 1)] for k in range(draws + 1)
    ]
    worst = 0.0
    for delta in (0.0, 0.1):
        bounds = np.array([[evidence.epsilon_lower(delta) for evidence in row] for row in table])
        for q in np.linspace(0.01, 0.85, 43):
            for p in np.linspace(q + delta, 1, 40):
                chances = np.outer(
                    stats.binom.pmf(range(draws + 1), draws, p), stats.binom.pmf(range(others + 1), others, q)
                )
                worst = max(worst, chances[bounds > math.log((p - delta) / q) + 1e-12].sum())
    assert 0 < worst <= alpha


def test_one_joint_test_beats_two_intervals():
    separate = math.log(binomial_lower(50_000, 10**5, 0.025) / binomial_upper(18_394, 10**5, 0.025))
    assert separate + 0.004 < EventCounts(50_000, 10**5, 18_394, 10**5, 0.05, 0.18).epsilon_lower() < 1


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(1, 10**6), st.integers(0, 10**6), st.floats(1e-12, 0.2), st.floats(0.01, 0.99))
def test_weaker_evidence_never_gives_a_higher_bound(hits, others, alpha, weight):
    draws = 2 * 10**6
    bound = EventCounts(hits, draws, others, draws, alpha, weight).epsilon_lower()
    assert EventCounts(hits - 1, draws, others + 1, draws, alpha, weight).epsilon_lower() <= bound + 1e-9
    assert EventCounts(hits, draws, others, draws, alpha / 100, weight).epsilon_lower() <= bound + 1e-9
    assert bound <= max(math.log(hits / max(others, 0.5)), 0)


def test_bands_hold_for_all_cells_of_a_long_tailed_law_at_once():
    chances = stats.zipfian.pmf(np.arange(1, 301), 1.3, 300)
    rng, misses = np.random.default_rng(0), 0
    for _ in range(40):
        low, high = chance_bounds(rng.multinomial(2000, chances), 2000, 0.1)
        misses += not ((low <= chances) & (chances <= high)).all()
    assert misses <= 11
    assert high[0] / low[0] < 1.25


@pytest.mark.parametrize("weight", [0.1, 0.5, 0.9])
@pytest.mark.parametrize("alpha", [0.3, 1e-3, 1e-9])
def test_the_corners_cover_all_that_the_joint_test_accepts_and_little_more(weight, alpha):
    """The test is written out again here, from the binomial tails."""
    hits, others, draws = 4000, 900, 10_000
    p, q = np.meshgrid(np.linspace(0.36, 0.43, 700), np.linspace(0.075, 0.112, 700), sparse=True)
    tails = stats.binom.sf(hits - 1, draws, p), stats.binom.cdf(others, draws, q)
    z_p, z_q = (np.maximum(stats.norm.isf(tail), -5) for tail in tails)
    joint = stats.norm.sf(weight**0.5 * z_p + (1 - weight) ** 0.5 * z_q)
    # One percent of alpha goes to each tail by itself.
    accepted = (joint > 0.98 * alpha) & (tails[0] > 0.01 * alpha) & (tails[1] > 0.01 * alpha)
    evidence = EventCounts(hits, draws, others, draws, alpha, weight)
    for delta in (0.0, 0.2):
        least = np.log((p - delta) / q)[accepted].min()
        assert least - 0.008 < evidence.epsilon_lower(delta) <= least
    least = (p - math.e * q)[accepted].min()
    assert least - 0.001 < evidence.delta_lower(1.0) <= least


def test_the_joint_test_leaves_the_box_its_share_of_alpha(monkeypatch):
    monkeypatch.setattr("madp_audit.auditing.statistics.evidence._CELLS", 20_000)
    p, q = EventCounts(4000, 10_000, 900, 10_000, 0.05).corners()
    tails = np.array([stats.binom.sf(3999, 10_000, p), stats.binom.cdf(900, 10_000, q)])
    joint = stats.norm.sf(stats.norm.isf(tails).sum(axis=0) * 0.5**0.5)
    assert joint.max() + 2 * tails.min() == pytest.approx(0.05, rel=2e-3)
