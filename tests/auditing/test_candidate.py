import numpy as np

from madp_audit import ApproximateDP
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
