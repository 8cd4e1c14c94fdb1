import numpy as np
import pytest

import learners
from learners import AddNoise, FixedScale, NoNoise, Settings, network
from learners.consensus import GRAPHS, mixing_matrices


@pytest.mark.parametrize("graph", GRAPHS)
@pytest.mark.parametrize("agents", [1, 2, 5])
def test_mixing_is_doubly_stochastic(graph, agents):
    mixing = mixing_matrices(graph, agents, (50,), np.random.default_rng(0))
    assert mixing.min() >= 0
    np.testing.assert_allclose(mixing.sum(axis=1), 1)
    np.testing.assert_allclose(mixing.sum(axis=2), 1)


def test_only_the_random_graph_changes_over_time():
    rng = np.random.default_rng(0)
    changing = [graph for graph in GRAPHS if np.ptp(mixing_matrices(graph, 4, (20,), rng), axis=0).any()]
    assert changing == ["random"]


@pytest.mark.slow
@pytest.mark.parametrize(("engine", "episodes"), [("episodes", 300), ("epochs", 10**4)])
@pytest.mark.parametrize(("graph", "converges"), [("ring", True), ("random", True), ("disconnected", False)])
def test_agents_learn_the_mean_reward_only_if_connected(graph, converges, engine, episodes):
    environment = network()
    runs = learners.train(
        [environment],
        FixedScale(AddNoise(NoNoise()), centred=True),
        Settings(graph=graph, engine=engine),
        episodes=episodes,
        rng=np.random.default_rng(0),
    )
    believed = environment.model.reward_features @ runs.aux[0].weights.T
    miss = abs(believed - environment.rewards.mean(axis=0)[..., None]).max()
    assert miss < 0.3 if converges else miss > 0.45
