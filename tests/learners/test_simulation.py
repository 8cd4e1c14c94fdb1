import numpy as np
import pytest

from learners import LearnerError, from_tables, simulate

# One state and two arms, of which the first loses 0.5 at each of two steps.
ARMS = from_tables(np.ones((1, 2, 1)), [[0.25, 0.75]], horizon=2)


class Scripted:
    def __init__(self, *plans):
        self.plans, self.cohorts = iter(plans), []

    def plan(self):
        return next(self.plans)

    def learn(self, cohort):
        self.cohorts.append(cohort)


def run(learner, episodes=10):
    return simulate([ARMS] * 2, learner, episodes=episodes, rng=np.random.default_rng(0))


def test_regret_is_exact_when_runs_replan_at_different_times():
    bad, good = np.zeros((2, 2, 1), dtype=int), np.ones((2, 2, 1), dtype=int)
    learner = Scripted((bad, [3, 20]), (good, 5), (bad, 10**18))
    runs = run(learner)
    assert runs.regret.tolist() == [[1, 2, 3, 3, 3, 3, 3, 3, 4, 5], list(range(1, 11))]
    assert [cohort.users.tolist() for cohort in learner.cohorts] == [[3, 10], [5, 0], [2, 0]]
    assert learner.cohorts[0].rewards().sum(axis=(1, 2, 3)).tolist() == [1.5, 5.0]
    assert sum(present.sum(axis=0) for _, present in learner.cohorts[0].trajectories()).tolist() == [3, 10]


@pytest.mark.parametrize(
    ("plan", "cause"),
    [
        (np.zeros((2, 2, 1), dtype=int), "a policy and a number"),
        ((np.zeros((2, 1), dtype=int), 1), r"\(2, 2, 1\)"),
        ((np.full((2, 2, 1), 2), 1), "from 0 to 1"),
        ((np.full((2, 2, 1), -1), 1), "from 0 to 1"),
        ((np.zeros((2, 2, 1), dtype=int), 0), "at least 1"),
        ((np.zeros((2, 2, 1), dtype=int), 1.5), "whole number"),
    ],
)
def test_a_bad_plan_is_refused(plan, cause):
    with pytest.raises(LearnerError, match=cause):
        run(Scripted(plan))
