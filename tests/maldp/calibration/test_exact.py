"""The exact scale against the statistics of every trajectory, compared pair by pair."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import pdist

import learners
from learners import Environment, Model, Trajectory, hard_to_learn, network
from madp_audit.maldp import sensitivity
from madp_audit.maldp.training import Setup, run_training


def random_environment(seed):
    """A mixture of sparse kernels, with a random start and a feature that is there twice."""
    rng = np.random.default_rng(seed)
    kernels = rng.random((3, 2, 3, 3)) * (rng.random((3, 2, 3, 1)) < 0.7)
    kernels[:, :, 0] += 0.01
    kernels[..., 2] = kernels[..., 0]
    psi = rng.random((3, 2, 2))
    model = Model(
        features=kernels / kernels.sum(axis=2, keepdims=True),
        reward_features=psi,
        actions=[2],
        horizon=3,
        theta_bound=1.0,
        start=[0.5, 0.0, 0.5],
    )
    return Environment(model, theta=rng.dirichlet(np.ones(3), 3), rewards=[psi.mean(axis=-1)])


ENVIRONMENTS = {
    "two agents": network(horizon=3, nodes=0),
    "one agent": network(agents=1, horizon=4),
    "chain": hard_to_learn(dim=3, horizon=3, hard_for=5),
    **{f"random {seed}": random_environment(seed) for seed in range(3)},
}


def all_trajectories(model, rewards):
    paths = [([state], []) for state in np.flatnonzero(model.start)]
    for _ in range(model.horizon):
        moves = [(path, move) for path in paths for move in np.argwhere(model.possible[path[0][-1]])]
        paths = [([*states, state], [*actions, action]) for (states, actions), (action, state) in moves]
    corners = np.reshape(
        list(itertools.product(rewards, repeat=model.horizon * model.agents)),
        (-1, model.horizon, model.agents),
    )
    states, actions = (np.repeat(each, len(corners), axis=0) for each in zip(*paths, strict=True))
    return Trajectory(states, actions, np.tile(corners, (len(paths), 1, 1)))


def auxes(environment, noise, rewards="public"):
    """From a learner that is lost in noise, and from one that has learnt."""
    setup = Setup(env=environment, noise=noise, rewards=rewards, growth=4)
    return [run_training(setup, episodes=episodes, seeds=1).aux[0] for episodes in (100, 10**9)]


def in_units(aux):
    users = all_trajectories(aux.model, (0.0, 1.0) if aux.private_rewards else (0.0,))
    statistics = learners.statistic(aux, users)
    assert not statistics[:, aux.scale == 0].any()
    return np.unique((statistics * aux.inverse_scale)[:, aux.scale > 0], axis=0)


def largest_distance(aux, noise):
    return pdist(in_units(aux), "euclidean" if noise == "gaussian" else "cityblock").max(initial=0)


@pytest.mark.parametrize("noise", ["gaussian", "laplace"])
@pytest.mark.parametrize("name", ENVIRONMENTS)
def test_the_farthest_trajectories_are_one_unit_apart(name, noise):
    reached = [largest_distance(aux, noise) for aux in auxes(ENVIRONMENTS[name], noise) if aux.scale.any()]
    assert 0.995 < min(reached) <= max(reached) <= 1


@pytest.mark.parametrize("noise", ["gaussian", "laplace"])
@pytest.mark.parametrize("environment", [network(horizon=2, nodes=0), ENVIRONMENTS["random 0"]])
def test_private_rewards_fit_in_the_same_unit(environment, noise):
    for aux in auxes(environment, noise, "private"):
        assert (aux.scale[..., -1] > 0).all()
        assert 0.99 * 0.25 < largest_distance(aux, noise) <= 1  # while V is flat, the rewards' share alone


@pytest.mark.parametrize("noise", ["gaussian", "laplace"])
def test_the_bound_for_large_models_is_safe(noise, monkeypatch):
    monkeypatch.setattr(sensitivity, "MAX_PAIRED_MOVES", 0)
    for environment in ENVIRONMENTS.values():
        assert 0.5 < largest_distance(auxes(environment, noise)[1], noise) <= 1


@pytest.mark.parametrize("rewards", ["public", "private"])
def test_each_coordinate_for_a_bounded_randomiser_just_fills_its_range(rewards):
    for aux in auxes(ENVIRONMENTS["random 1"], "piecewise", rewards):
        np.testing.assert_allclose(abs(in_units(aux)).max(axis=0), 1, rtol=1e-6)


@pytest.mark.parametrize("name", ["chain", "two agents"])
def test_a_scale_that_is_carried_over_is_the_one_for_its_values(name):
    environment, setup = ENVIRONMENTS[name], Setup(engine="episodes")
    calibration, seen = setup.calibrated(environment.model).calibration, []
    rng = np.random.default_rng(0)
    learners.train([environment] * 8, calibration, setup.settings(), episodes=30, rng=rng, watch=seen.append)
    for aux in (snapshot.aux for snapshot in seen):
        afresh = calibration.scale(aux.model, aux.values, None)
        np.testing.assert_allclose(aux.scale, np.broadcast_to(afresh, aux.scale.shape), rtol=1e-5)


def test_a_step_with_nothing_to_say_sends_the_same_bits_for_everyone():
    aux = auxes(network(), "gaussian")[1]
    user = network().trajectory([0, 4, 8, 8, 8, 8], [0, 1, 2, 3, 0])
    silent = learners.release(replace(aux, scale=0 * aux.scale), user, np.random.default_rng(0), size=5)
    assert not silent.view(np.uint64).any()


@pytest.mark.parametrize("seed", range(20))
def test_narrow_arithmetic_never_understates_a_distance(seed):
    rng = np.random.default_rng(seed)
    coordinates, count = rng.choice([1, 7, 64, 65, 500]), rng.integers(1, 30)
    points = (rng.normal(size=(3, coordinates, count)) + rng.choice([0, 1e4])) * 10.0 ** rng.integers(-8, 8)
    first, second = np.triu_indices(count)
    gaps = abs(points[..., first] - points[..., second])
    for norm, measure, rows in [
        (1, sensitivity.absolute_distances, sensitivity.absolute_rows),
        (2, sensitivity.squared_distances, sensitivity.squared_rows),
    ]:
        truth = (gaps**norm).sum(axis=1).T
        excess = measure(points, rows(first, second, count)[None]) - truth
        assert (excess >= 0).all() and (excess <= 0.01 * truth.max(axis=0) + 1e-25).all()
