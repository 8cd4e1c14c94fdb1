import gymnasium
import numpy as np
import pytest

from learners import Environment, LearnerError, Model, from_gymnasium, from_tables, network, riverswim
from learners.environment import BatchedEnvironment

CHANCES = [[[1, 0], [0.2, 0.8]], [[0, 1], [0.8, 0.2]]]
REWARDS = [[0, 0], [1, 0]]


def test_riverswim_has_its_published_moves_and_hides_which_action_is_upstream():
    river = riverswim(seed=3)
    kernel = river.kernel()[7]
    upstream = (kernel.max(axis=-1) < 1).argmax(axis=-1)
    np.testing.assert_allclose(kernel[2, upstream[2]], [0, 0.05, 0.6, 0.35, 0, 0])
    np.testing.assert_allclose(kernel[5, upstream[5]], [0, 0, 0, 0, 0.4, 0.6])
    assert (river.rewards[0, 5, upstream[5]], river.rewards[0, 0, 1 - upstream[0]]) == (1, 0.005)
    assert BatchedEnvironment([river]).random_regret()[0] == pytest.approx(3.35, abs=0.005)
    assert (river.model.possible[:, 0] == river.model.possible[:, 1]).all()
    assert river.model.same_as(riverswim(seed=4).model) and 0 < upstream.sum() < 6


def test_frozen_lake_has_the_moves_and_the_value_of_gymnasiums_own_table():
    lake = gymnasium.make("FrozenLake-v1")
    environment, value = from_gymnasium(lake, horizon=20), np.zeros(16)
    for _ in range(20):
        rows = lake.unwrapped.P.values()
        value = np.array(
            [max(sum(p * (r + value[t]) for p, t, r, _ in moves) for moves in row.values()) for row in rows]
        )
    # Always walking up never leaves the top row, and so loses all of the best value.
    assert environment.regret(np.full((20, 16), 3)) == pytest.approx(value[0])


def test_an_episode_that_ends_gets_an_absorbing_state_and_rewards_are_scaled():
    class Corridor:
        def __init__(self):
            self.initial_state_distrib = np.array([1.0, 0.0])
            self.P = {0: {0: [(1.0, 1, -1, False)]}, 1: {0: [(1.0, 0, 3, True)]}}

    environment = from_gymnasium(Corridor(), horizon=4)
    assert environment.kernel()[0, :, 0].argmax(axis=-1).tolist() == [1, 2, 2]
    assert environment.rewards.ravel().tolist() == [0, 1, 0.25]


def test_a_mixture_of_kernels_has_one_feature_for_each():
    steady = from_gymnasium(gymnasium.make("FrozenLake-v1", is_slippery=False), horizon=2).kernel()[0]
    kernels = [np.roll(steady, turn, axis=1) for turn in range(4)]
    lake = from_gymnasium(gymnasium.make("FrozenLake-v1"), horizon=2, kernels=kernels)
    np.testing.assert_allclose(lake.theta[0], [1 / 3, 1 / 3, 0, 1 / 3], atol=1e-12)


def test_rewards_that_depend_on_the_step_decide_the_best_policy():
    rewards = np.zeros((3, 2, 2))
    rewards[0, 0, 0], rewards[2, 1] = 0.3, 1
    environment = from_tables(CHANCES, rewards, horizon=3)
    # Switching at once reaches state 1 with chance 0.96; staying first earns 0.3, and then 0.8.
    assert environment.regret([[0, 0], [1, 0], [0, 0]]) == 0
    assert environment.regret([[1, 0], [1, 0], [0, 0]]) == pytest.approx(0.14)
    np.testing.assert_allclose(environment.model.psi @ environment.weights, rewards, atol=1e-12)
    assert environment.trajectory([0, 0, 1, 1], [0, 1, 0]).rewards.ravel().tolist() == [0.3, 0, 1]


@pytest.mark.parametrize("make", [riverswim, lambda: network(step_rewards=True)])
def test_a_model_survives_json(make):
    assert Model.from_json(make().model.to_json()).same_as(make().model)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"transitions": [[[1, 0], [0.2, 0.7]], [[0, 1], [0.8, 0.2]]]}, "state 0 and action 1 .* sum to 0.9"),
        ({"transitions": [[[1, 0], [1]]]}, "array of numbers"),
        ({"transitions": np.ones((2, 2, 1))}, r"\(states, actions, states\)"),
        ({"rewards": [[0, 0], [2, 0]]}, r"scaled to \[0, 1\]"),
        ({"rewards": [0, 1]}, r"shape \(S=2, A=2\)"),
        ({"actions": [2, 2]}, "4 joint actions"),
        ({"support": np.eye(2)}, "rules out the move from state 0 to 1"),
        ({"kernels": [np.full((2, 2, 2), 0.5)]}, "no mixture"),
        (
            {"transitions": np.full((40, 2, 40), 1 / 40), "rewards": np.zeros((40, 2))},
            "3,200, past the limit",
        ),
    ],
)
def test_bad_tables_are_refused_with_their_cause(changes, cause):
    with pytest.raises(LearnerError, match=cause):
        from_tables(**{"transitions": CHANCES, "rewards": REWARDS, "horizon": 3} | changes)


def test_a_stationary_model_refuses_a_theta_that_changes():
    river = riverswim(nodes=2, horizon=2)
    with pytest.raises(LearnerError, match="differs between the steps"):
        Environment(river.model, theta=[river.theta[0], np.full(8, 0.5)], rewards=river.rewards)
