from collections import Counter

import numpy as np
import pytest
from scipy import special

from madp_audit import ApproximateDP, audit
from madp_audit.auditing.attacks import Attack
from madp_audit.auditing.attacks.columns import Fact
from madp_audit.auditing.selection.candidate import Candidate
from madp_audit.auditing.selection.forecast import Goal


def merit_of_a_one_sided_fact(hits, comparisons):
    attack = Attack(Fact("y == 'a'"), fitted=False, comparisons=comparisons)
    counts = np.array([[8000 - hits, hits, 0], [8000, 0, 0]])
    goal = Goal(ApproximateDP(1.0), 0.05, 32_000)
    return Candidate(attack, np.array([1.0]), counts).best(goal, smooth=True).merit


def test_a_one_sided_fact_must_be_commoner_the_more_facts_it_was_picked_from():
    # At epsilon 1, one of 2,000 facts with 25 hits has them all on one side more often than not.
    assert merit_of_a_one_sided_fact(25, comparisons=2000) < 1 < merit_of_a_one_sided_fact(25, comparisons=1)
    assert merit_of_a_one_sided_fact(80, comparisons=2000) > 2


@pytest.mark.parametrize("run", [6, 8, 10])
def test_a_short_run_at_the_end_of_equal_counts_promises_no_leak(run):
    both = np.round(np.diff(special.expit(np.arange(-8, 8.1, 0.125))) * 20_000).astype(int)
    counts = np.array([[*both, run // 2, run // 2, 0], [*both, 0, 0, 0]])
    candidate = Candidate(
        Attack(Fact("y"), fitted=False, comparisons=100), np.arange(len(both) + 1.0), counts
    )
    assert candidate.best(Goal(ApproximateDP(1.0), 0.05, 80_000), smooth=True).merit < 0.1


def test_a_lucky_run_during_selection_does_not_cost_the_common_event():
    calls = Counter()

    def lucky_at_first(x, rng, size):
        values = x + rng.laplace(size=size)
        calls[x] += size
        if x and calls[x] <= 4000:
            values[rng.random(size) < 0.007] += 50
        return values

    result = audit(lucky_at_first, epsilon=9, pairs=[(0, 1)], samples=50_000, rng=0, trace="skip", workers=1)
    assert result.epsilon_lower > 0.9
