import itertools

import numpy as np
import pytest
from scipy import stats

from learners import Environment, LearnerError, Model, hard_to_learn, network
from learners.environment import BatchedEnvironment


def test_network_moves_as_described():
    environment = network(agents=2, nodes=1, dim=3, horizon=2, seed=3)
    mu = environment.theta.reshape(2, 2, 3)[..., 1:] * 2 / np.sqrt(6)
    np.testing.assert_allclose(abs(mu), 0.2)

    def step(place, forward):
        return np.eye(3)[2] if place == 2 else forward * np.eye(3)[place + 1] + (1 - forward) * np.eye(3)[0]

    kernel = environment.kernel()
    for state, (one, other) in enumerate(itertools.product(range(3), repeat=2)):
        for action, signs in enumerate(itertools.product([-1, 1], repeat=4)):
            first = np.kron(step(one, 0.5 + mu[1, 0] @ signs[:2]), step(other, 0.5))
            second = np.kron(step(one, 0.5), step(other, 0.5 + mu[1, 1] @ signs[2:]))
            np.testing.assert_allclose(kernel[1, state, action], (first + second) / 2, atol=1e-12)
    assert environment.rewards[:, 2, 0].tolist() == [5e-6, 1.0]


def test_hard_to_learn_moves_as_described():
    kernel = hard_to_learn(dim=3, horizon=4, hard_for=50).kernel()
    gap = np.sqrt(1 / (4 * 50)) / (4 * np.sqrt(2))
    np.testing.assert_allclose(np.sort(kernel[2, 1, :, 5]), 0.25 + gap * np.array([-2, 0, 0, 2]))
    np.testing.assert_allclose(kernel[2, 1, :, 2] + kernel[2, 1, :, 5], 1)
    assert (kernel[:, 4, :, 4] == 1).all() and (kernel[:, 5, :, 5] == 1).all()


def test_played_and_counted_users_follow_the_kernel():
    environment, rng = network(horizon=3), np.random.default_rng(0)
    env, policy = BatchedEnvironment([environment]), rng.integers(4, size=(1, 3, 9))
    moves = [environment.kernel()[h, np.arange(9), policy[0, h]] for h in range(3)]
    expected = 50_000 * (moves[0] @ moves[1])[0, :, None] * moves[2]
    states = env.play(policy, 50_000, rng).states[:, 0]
    played = np.bincount(states[:, 2] * 9 + states[:, 3], minlength=81).reshape(9, 9)
    for counts in (played, env.count_moves(policy, 50_000, rng)[0, 2]):
        assert stats.chisquare(counts[expected > 0], expected[expected > 0]).pvalue > 1e-5


def test_random_regret_is_the_mean_over_random_policies():
    env = BatchedEnvironment([network()] * 2000)
    regrets = env.regret(np.random.default_rng(0).integers(4, size=(2000, 5, 9)))
    assert abs(regrets.mean() - env.random_regret()[0]) < 5 * stats.sem(regrets)


def coin(*, theta=((0.3, 0.7),), rewards=(((0.0,), (1.0,)),), **changes):
    arguments = {
        "features": np.tile(np.eye(2), (2, 1, 1, 1)),
        "reward_features": [[[0.0]], [[1.0]]],
        "actions": [1],
        "horizon": 1,
        "theta_bound": 1.0,
    }
    return Environment(Model(**arguments | changes), theta=theta, rewards=rewards)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"theta": [[0.3, 0.6]]}, "sum to 0.9"),
        ({"theta": [[-0.1, 1.1]]}, "least is -0.1"),
        ({"theta": [[0.3, np.nan]]}, "NaN"),
        ({"theta": [0.3, 0.7]}, r"shape \(H=1, D=2\)"),
        ({"theta_bound": 0.5}, "above theta_bound"),
        ({"rewards": [[[0.0], [1000.0]]]}, r"scaled to \[0, 1\]"),
        ({"rewards": [[[0.5], [1.0]]]}, "not linear"),
        ({"features": "text"}, "array of numbers"),
        ({"features": 1e9 * np.tile(np.eye(2), (2, 1, 1, 1))}, "scale it"),
        ({"actions": 2}, "list how many"),
        ({"actions": [[1], [1, 2]]}, "number of actions"),
        ({"horizon": 0}, "horizon"),
        ({"start": [0.5, 0.6]}, "sum to 1"),
        ({"start": 2}, "past the limit"),
    ],
)
def test_an_invalid_model_is_refused_with_its_cause(changes, cause):
    assert coin().weights == pytest.approx([1.0])
    with pytest.raises(LearnerError, match=cause):
        coin(**changes)


@pytest.mark.parametrize(
    ("sizes", "cause"),
    [
        ({"agents": 6}, "729 states times 64 joint actions is 46,656, past the limit of 20,000"),
        ({"agents": 64, "dim": 64}, "about 1e"),
        ({"horizon": 10**9}, "past the limit"),
        ({"nodes": 60}, "past the limit of 100,000,000"),
    ],
)
def test_a_model_past_the_limits_is_refused_before_it_is_built(sizes, cause):
    with pytest.raises(LearnerError, match=cause):
        network(**sizes)


@pytest.mark.parametrize(
    ("states", "actions", "cause"),
    [
        ([0, 8, 8], [0, 0], "rule this trajectory out"),
        ([4, 8, 8], [0, 0], "rule this trajectory out"),
        ([0, 4, 8], [0, -1], "whole numbers"),
        ([0, 4.5, 8], [0, 0], "whole numbers"),
        ([0, 4], [0], "3 states"),
    ],
)
def test_an_impossible_trajectory_is_refused(states, actions, cause):
    with pytest.raises(LearnerError, match=cause):
        network(horizon=2).trajectory(states, actions)
