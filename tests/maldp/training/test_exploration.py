"""Rewards that have not been seen must be tried."""

import gymnasium
import numpy as np
import pytest
from scipy import stats

from learners import Environment, Model, from_gymnasium
from learners.environment import BatchedEnvironment
from madp_audit.maldp.training import Setup, run_training


def stuck(episodes, seeds, **choices):
    """Whether each seed loses over half of what random play does, in all of the last two decades."""
    training = run_training(Setup(growth=1.6, **choices), episodes=episodes, seeds=seeds, workers=1)
    late = training.episodes >= episodes // 100
    rates = np.diff(training.regret[:, late]) / np.diff(training.episodes[late])
    return np.median(rates, axis=1) > BatchedEnvironment(training.environments).random_regret() / 2


def test_the_talks_update_stays_on_the_bad_arm_with_the_chance_that_it_first_plays_only_that():
    count = stuck(10**4, 128, env="two-arms", horizon=2, noise="none", reward_update="gradient").sum()
    assert stats.binomtest(int(count), 128, 2**-2).pvalue > 1e-4


@pytest.mark.parametrize(
    "choices",
    [{"noise": "none", "horizon": 1}, {"noise": "none"}, {"rewards": "private"}, {"learner": "pooled"}],
    ids=str,
)
def test_by_default_no_seed_stays_on_the_bad_arm(choices):
    assert not stuck(10**9, 64, env="two-arms", **choices).any()


@pytest.mark.parametrize(
    "choices", [{"noise": "none"}, {"rewards": "private"}, {"learner": "pooled"}], ids=str
)
def test_nor_where_the_arms_share_their_features(choices):
    psi = np.array([[[1.0, 1.0, 0.2], [1.0, -1.0, 0.2], [1.0, 0.0, -0.9]]])
    model = Model(features=np.ones((1, 3, 1, 1)), reward_features=psi, actions=[3], horizon=2, theta_bound=1)
    arms = Environment(model, theta=np.ones((2, 1)), rewards=[[[0.5, 0.4, 0.9]]])
    assert not stuck(10**10, 32, env=arms, **choices).any()


@pytest.mark.slow
@pytest.mark.parametrize("features", ["the goal", "each state"])
def test_private_rewards_find_the_goal_of_frozen_lake(features):
    steady = from_gymnasium(gymnasium.make("FrozenLake-v1", is_slippery=False), horizon=1).kernel()[0]
    psi = np.eye(16)[:, None, 15 if features == "the goal" else 0 :].repeat(4, axis=1)
    slips = np.stack([np.roll(steady, turn, axis=1) for turn in range(4)], axis=-1)
    model = Model(features=slips, reward_features=psi, actions=[4], horizon=20, theta_bound=1)
    lake = Environment(model, theta=np.tile([1, 1, 0, 1], (20, 1)) / 3, rewards=psi[None, ..., -1])
    assert not stuck(10**12, 16, env=lake, rewards="private").any()
