import itertools
import math
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from madp_audit.auditing.attacks import Attack
from madp_audit.auditing.attacks.columns import Column
from madp_audit.auditing.attacks.summaries import Summary
from madp_audit.auditing.events import Event
from madp_audit.auditing.outcomes import Outcomes
from madp_audit.regression.drift import is_steady, unsteady_columns
from madp_audit.regression.leak import Leak, compare
from madp_audit.regression.leak_choice import Measure, best_range, choose_leaks
from madp_audit.regression.results import Kind

SCORE = Column("y")


def counted(hits, other_hits, draws, epsilon=0.0):
    counts = {"draws": draws, "hits": hits, "other_hits": other_hits}
    return Leak(
        description="y >= 0", epsilon=epsilon, pair=[1, 0], event=Event(SCORE, 0.0, None).to_json(), **counts
    )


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


@pytest.mark.parametrize("epsilon", [0.0, 1.0])
def test_each_bound_on_an_excess_errs_within_its_level(epsilon):
    """The exact chance of an error, summed over every count."""
    alpha, draws = 0.1, 12
    counts = [(a, b) for a in range(draws + 1) for b in range(draws + 1)]
    leaks = [counted(*each, draws, epsilon) for each in counts]
    least, most = np.array([(leak.at_least(alpha), leak.at_most(alpha)) for leak in leaks]).T
    errors = []
    for p, q in itertools.product([0.05, 0.3, 0.6, 0.95], repeat=2):
        chances, excess = stats.binom.pmf(counts, draws, [p, q]).prod(axis=1), p - math.exp(epsilon) * q
        errors.append((chances @ (least > excess), chances @ (most < excess)))
    assert all(alpha / 10 < worst <= alpha for worst in np.max(errors, axis=0))


def test_a_rise_must_exceed_the_error_of_today_too():
    assert not rose(counted(600_000, 400_000, 10**6), counted(65, 35, 100))


def test_an_excess_that_stays_below_zero_is_no_leak():
    assert not rose(counted(5000, 4000, 10**4, epsilon=1.0), counted(500, 400, 10**4, epsilon=1.0))


@pytest.mark.parametrize("pair", [(0, 1), (1, 0)])
def test_a_rare_event_is_kept_with_the_input_that_gives_it_first(pair):
    rng = np.random.default_rng(0)
    sides = [Outcomes.from_array((rng.random(5000) < 0.1 * x).astype(int)) for x in pair]
    sampler = SimpleNamespace(pair_outcomes=lambda *_: sides)
    (leak,) = choose_leaks(sampler, [pair], [], [Measure(epsilon=1.0)], 5000)
    assert (leak.pair, leak.description) == ([1, 0], "y >= 1")


def test_counters_and_clocks_drift_and_released_numbers_do_not():
    rng = np.random.default_rng(0)

    def outputs(x):
        calls = np.arange(500)
        clocks = [calls, np.full(500, 2026), 1.8e9 + (calls > 496)]
        released = [np.full(500, 5000 + x), 5000 + (calls == 77), np.zeros(500), 5000 + rng.laplace(size=500)]
        return Outcomes.from_array(np.column_stack(clocks + released))

    drifting = unsteady_columns((outputs(0), outputs(1)))
    assert drifting == {Column("y[0]"), Column("y[1]"), Column("y[2]")}
    assert is_steady(Column("y[3]"), drifting)
    assert not is_steady(Summary("sum of the numbers"), drifting)
