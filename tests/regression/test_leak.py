import math

import numpy as np
import pytest
from scipy import stats

from madp_audit.auditing.attacks import Attack
from madp_audit.auditing.events import Event
from madp_audit.auditing.scores import Column
from madp_audit.regression.findings import Kind
from madp_audit.regression.leak import Leak, compare
from madp_audit.regression.leak_choice import best_range

SCORE = Column("y")


def counted(hits, other_hits, draws):
    event = Event(SCORE, 0.0, None).to_json()
    return Leak(description="y >= 0", draws=draws, hits=hits, other_hits=other_hits, pair=[1, 0], event=event)


def rose(before, now, alpha=1e-6):
    return [finding.kind for finding in compare(before, now, alpha)] == [Kind.LEAK_ROSE]


def test_false_alarms_stay_within_alpha_even_for_a_small_baseline():
    """The exact chance, summed over every count, with the same advantage made of different chances too."""
    alpha, few, many = 0.2, 6, 14
    most = np.array([[counted(a, b, few).at_most(alpha / 2) for b in range(few + 1)] for a in range(few + 1)])
    least = np.array(
        [[counted(a, b, many).at_least(alpha / 2) for b in range(many + 1)] for a in range(many + 1)]
    )

    def chances(q, advantage, draws):
        return np.outer(*(stats.binom.pmf(range(draws + 1), draws, p) for p in (q + advantage, q))).ravel()

    alarms = least.ravel()[None, :] > most.ravel()[:, None]
    rates = [
        chances(old * (1 - gap), gap, few) @ alarms @ chances(new * (1 - gap), gap, many)
        for gap in (0, 0.2, 0.6)
        for old in (0, 0.3, 0.5, 1)
        for new in (0, 0.3, 0.5, 1)
    ]
    assert 0 < max(rates) <= alpha


def test_a_rise_must_exceed_the_error_of_the_baseline_too():
    now = counted(650_000, 350_000, 10**6)
    assert rose(counted(600_000, 400_000, 10**6), now)
    assert not rose(counted(60, 40, 100), now)


def widest_event(score, first, second):
    return best_range(Attack(score), [first, second], 0.0).event


def advantage(event, first, second):
    return event.holds(first).mean() - event.holds(second).mean()


@pytest.mark.parametrize(
    ("law", "other", "distance"),
    [
        (stats.laplace(0), stats.laplace(1), 1 - math.exp(-0.5)),
        (stats.norm(1), stats.norm(0), 2 * stats.norm.cdf(0.5) - 1),
        (stats.uniform(-2, 4), stats.uniform(-1, 2), 0.5),
        (stats.bernoulli(0.03), stats.bernoulli(0), 0.03),
    ],
)
def test_the_widest_event_comes_near_the_total_variation_distance(law, other, distance):
    rng = np.random.default_rng(0)
    first, second = (side.rvs((2, 50_000), random_state=rng).astype(float) for side in (law, other))
    event = widest_event(SCORE, first[0], second[0])
    assert advantage(event, first[1], second[1]) == pytest.approx(distance, rel=0.1)


def test_a_missing_score_can_be_the_leak():
    first, second = np.array([np.nan, 1.0] * 50), np.ones(100)
    assert advantage(widest_event(SCORE, first, second), first, second) == 0.5
