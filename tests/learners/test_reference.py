"""The `episodes` engine against the algorithm as plain loops, fed the same users and the same noise."""

import itertools
from dataclasses import dataclass, field

import numpy as np
import pytest

import learners
from learners import AddNoise, FixedScale, Settings, hard_to_learn, network
from learners.environment import BatchedEnvironment


class PlainLearner:
    """One run, with at most three agents, so that a ring averages over all of them."""

    def __init__(self, environment, centred, sd):
        self.model = model = environment.model
        self.centred, self.sd, self.episodes, self.rounds = centred, sd, 0, 0
        self.gram = np.zeros((model.horizon, model.agents, model.dim, model.dim))
        self.moment = np.zeros((model.horizon, model.agents, model.dim))
        self.w = np.zeros((model.agents, model.reward_dim))

    def plan(self, agent):
        m, q, targets = self.model, {}, {}
        ridge = 1 + 3 * self.sd * np.sqrt(m.dim * self.episodes)
        factor, spread = (0.3, 1) if self.centred else (0.45, m.horizon / 2)
        beta = factor * (np.sqrt(ridge) * m.theta_bound + spread * np.sqrt(m.dim))
        value = np.zeros(m.states)
        for h in reversed(range(m.horizon)):
            ahead = value[m.layers[h].next_states]
            middle, half = ((ahead.max() + ahead.min()) / 2, np.ptp(ahead) / 2) if self.centred else (0, 1)
            targets[h] = (value - middle) / half if half > 1e-12 else 0 * value
            inverse = np.linalg.inv(self.gram[h, agent] + ridge * np.eye(m.dim))
            theta = inverse @ self.moment[h, agent]
            q[h] = np.zeros((m.states, m.joint_actions))
            for s, a in itertools.product(m.layers[h].states, range(m.joint_actions)):
                phi = targets[h] @ m.features[s, a]
                future = middle + half * (phi @ theta + beta * np.sqrt(phi @ inverse @ phi))
                q[h][s, a] = np.clip(m.reward_features[s, a] @ self.w[agent] + future, 0, m.horizon - h)
            value = q[h].max(axis=1)
        return q, targets

    def learn(self, targets, states, actions, rewards, noise):
        m, upper = self.model, np.triu_indices(self.model.dim)
        for h in range(m.horizon):
            psi = m.reward_features[states[h], actions[h]]
            step = 1 / (m.reward_features**2).sum(axis=-1).max() / (1 + self.rounds / 100) ** 0.6
            for i in range(m.agents):
                phi = targets[i][h] @ m.features[states[h], actions[h]]
                matrix = np.zeros((m.dim, m.dim))
                matrix[upper] = noise[h, i, : -m.dim]
                self.gram[h, i] += np.outer(phi, phi) + matrix + np.triu(matrix, 1).T
                self.moment[h, i] += phi * targets[i][h][states[h + 1]] + noise[h, i, -m.dim :]
                self.w[i] += step * (rewards[h, i] - psi @ self.w[i]) * psi
            self.w[:] = self.w.mean(axis=0)
            self.rounds += 1
        self.episodes += 1


def plain_regret(environment, policy):
    m, mean_reward = environment.model, environment.rewards.mean(axis=0)
    best, played = np.zeros(m.states), np.zeros(m.states)
    for h in reversed(range(m.horizon)):
        kernel = m.features @ environment.theta[h]
        best = (mean_reward + kernel @ best).max(axis=1)
        played = (mean_reward + kernel @ played)[np.arange(m.states), policy[h]]
    return m.start @ (best - played)


def own_scores(q, agent, actions, rule):
    by_own_action = np.moveaxis(q.reshape(actions), agent, 0).reshape(actions[agent], -1)
    return by_own_action.max(axis=1) if rule == "joint" else by_own_action.min(axis=1)


@dataclass
class RecordedNoise:
    variance: float
    draws: list = field(default_factory=list)

    def sample(self, rng, shape):
        self.draws.append(rng.normal(0, self.variance**0.5, shape))
        return self.draws[-1]


@pytest.mark.parametrize(("rule", "centred"), [("joint", True), ("joint", False), ("max-min", True)])
@pytest.mark.parametrize(
    "make", [network, lambda seed: hard_to_learn(dim=3, horizon=4, hard_for=5, seed=seed)]
)
def test_engine_matches_plain_loops(make, rule, centred, monkeypatch):
    environments, noise = [make(seed=1), make(seed=2)], RecordedNoise(0.04)
    users, snapshots, play = [], [], BatchedEnvironment.play
    monkeypatch.setattr(BatchedEnvironment, "play", lambda *args: users.append(play(*args)) or users[-1])
    runs = learners.train(
        environments,
        FixedScale(AddNoise(noise), centred),
        Settings(engine="episodes", graph="ring", rule=rule, reward_update="gradient"),
        episodes=15,
        rng=np.random.default_rng(0),
        watch=snapshots.append,
    )
    assert not runs.repairs.any()
    for run, environment in enumerate(environments):
        model, plain, regrets = environment.model, PlainLearner(environment, centred, 0.2), []
        for snapshot, user, draws in zip(snapshots, users, noise.draws, strict=True):
            plans, policy = [plain.plan(agent) for agent in range(model.agents)], snapshot.policy[run]
            for (agent, (q, _)), (h, layer) in itertools.product(enumerate(plans), enumerate(model.layers)):
                np.testing.assert_allclose(snapshot.plan.q[h][run, agent].T, q[h][layer.states], atol=1e-8)
                for state in layer.states:
                    scores = own_scores(q[h][state], agent, model.actions, rule)
                    assert (
                        scores[np.unravel_index(policy[h, state], model.actions)[agent]] > scores.max() - 1e-8
                    )
            states, actions, rewards = user.states[0, run], user.actions[0, run], user.rewards[0, run]
            assert actions.tolist() == [policy[h, states[h]] for h in range(model.horizon)]
            plain.learn([targets for _, targets in plans], states, actions, rewards, draws[0, run])
            regrets.append(plain_regret(environment, policy))
        np.testing.assert_allclose(runs.regret[run], np.cumsum(regrets)[runs.episodes - 1], atol=1e-9)
