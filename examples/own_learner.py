"""Get the exact regret of a learner of your own, beside that of a shipped one."""

import numpy as np

from madp_audit.maldp.comparison import compare
from madp_audit.maldp.training import Setup


class ExploreThenCommit:
    """Plays at random for some users, then the best policy by their counts. It adds no noise."""

    PLANS, USERS_A_PLAN = 100, 10

    def __init__(self, model, runs, rng):
        self.model, self.rng, self.plans = model, rng, 0
        self.shape = (runs, model.horizon, model.states)
        self.moves = np.zeros((*self.shape, model.joint_actions, model.states))
        self.rewards = np.zeros((*self.shape, model.joint_actions))

    def plan(self):
        self.plans += 1
        if self.plans <= self.PLANS:
            return self.rng.integers(self.model.joint_actions, size=self.shape), self.USERS_A_PLAN
        policy, value = np.zeros(self.shape, dtype=int), np.zeros((self.shape[0], self.model.states))
        for step in reversed(range(self.model.horizon)):
            total = self.rewards[:, step] + np.einsum("rsat,rt->rsa", self.moves[:, step], value)
            q = total / np.maximum(self.moves[:, step].sum(axis=-1), 1)
            policy[:, step], value = q.argmax(axis=-1), q.max(axis=-1)
        return policy, 10**16

    def learn(self, cohort):
        played = (*np.indices(self.shape), cohort.policy)
        self.moves[played] += cohort.counts()
        self.rewards[played] += cohort.rewards().mean(axis=-1)


print(compare([Setup(learner=ExploreThenCommit), Setup(learner="pooled")], episodes=10**7))
