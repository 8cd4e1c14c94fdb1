"""The environments that ship. Their seed draws the signs of the actions' effects."""

import itertools
import math
from functools import lru_cache, reduce

import numpy as np

from learners.arrays import Floats, LearnerError, require_count
from learners.environment import Environment
from learners.model import MAX_DIM, MAX_STATE_ACTIONS, Model, require_tractable
from learners.tables import tabular_model

Seed = int | np.random.SeedSequence | None

NETWORK_TILT = 0.4
# The talk pays 5/1000 at the entry and 1000 at the goal; both are divided by 1000 here.
ENTRY_REWARD = 5e-6
COORDINATION_EFFECTS = ((-0.3, 0.4), (0.1, -0.1))


def network(
    *,
    agents: int = 2,
    nodes: int = 1,
    dim: int = 2,
    horizon: int = 5,
    step_rewards: bool = False,
    seed: Seed = 0,
) -> Environment:
    """Build the environment in which agents walk from an entry over some nodes to a goal that pays.

    An agent falls back to the entry when a move fails. At each step one agent, drawn uniformly, moves on
    with chance 1/2 + <mu, its action>, and the others with chance 1/2. It is the network of Hemachandra and
    Trivedi's talk (2024), whose transitions are reconstructed here.

    Args:
        agents: How many agents walk.
        nodes: How many nodes lie between the entry and the goal.
        dim: The transition features of each agent, whose action is `dim` - 1 signs.
        horizon: The steps in an episode.
        step_rewards: Whether each step has a factor of its own on the rewards, drawn from 1/2 to 1.
        seed: Draws the signs of mu, and those factors.

    Returns:
        An `Environment`.

    Example:
        >>> model = network(agents=2, nodes=1).model
        >>> model.states, model.joint_actions
        (9, 4)
    """
    agents = require_count("agents", agents, most=MAX_DIM)
    places = require_count("nodes", nodes, least=0, most=MAX_STATE_ACTIONS) + 2
    dim = require_count("dim", dim, least=2, most=MAX_DIM)
    model = _network_model(agents, places, dim, require_count("horizon", horizon), step_rewards)
    rng = np.random.default_rng(seed)
    mu = _signs(rng, horizon, agents, dim - 1) * NETWORK_TILT / (dim - 1)
    theta = np.insert(mu, 0, 1.0, axis=-1).reshape(horizon, -1) * math.sqrt(model.dim) / agents
    pay = np.zeros(places)
    pay[[0, -1]] = ENTRY_REWARD, 1.0
    rewards = (model.reward_features.reshape(model.states, -1, agents, places) @ pay).transpose(2, 0, 1)
    if step_rewards:
        rewards = np.multiply.outer(rng.uniform(0.5, 1, horizon), rewards)
    return Environment(model, theta=theta, rewards=rewards)


def hard_to_learn(*, dim: int = 5, horizon: int = 6, hard_for: int = 1000, seed: Seed = 0) -> Environment:
    """Build the environment of one agent on a chain, who falls into the paying state at random.

    The chance of that is 1 / horizon + <mu, action> at each step.

    Args:
        dim: The transition features. An action is `dim` - 1 signs.
        horizon: The steps in an episode.
        hard_for: About this many episodes cannot tell the signs of mu, whose entries have the size
            1 / sqrt(32 horizon hard_for).
        seed: Draws the signs of mu.

    Returns:
        An `Environment`.

    Example:
        >>> hard_to_learn(dim=3).model.joint_actions
        4
    """
    dim = require_count("dim", dim, least=2, most=MAX_DIM)
    horizon = require_count("horizon", horizon, least=2)
    gap = math.sqrt(1 / (32 * horizon * require_count("hard_for", hard_for)))
    if (dim - 1) * gap > 1 / horizon:
        least = math.ceil((dim - 1) ** 2 * horizon / 32)
        raise LearnerError(f"hard-to-learn of this size must be made hard for at least {least} episodes")
    model = _chain_model(dim, horizon, gap)
    theta = np.insert(_signs(seed, horizon, dim - 1) * gap, 0, 1.0, axis=-1) * math.sqrt(dim)
    return Environment(model, theta=theta, rewards=model.reward_features.transpose(2, 0, 1))


def coordination(*, horizon: int = 4, seed: Seed = 0) -> Environment:
    """Build the environment in which two agents, of two actions each, set the chance of being paid next.

    That chance is 0.2, 0.9, 0.6 or 0.4, so the best joint action is a risk for one of the agents.

    Args:
        horizon: The steps in an episode.
        seed: Draws which of each agent's actions is which.

    Returns:
        An `Environment`.

    Example:
        >>> coordination().model.actions
        (2, 2)
    """
    model = _coordination_model(require_count("horizon", horizon))
    first, second = np.random.default_rng(seed).permuted([[0, 1], [0, 1]], axis=1)
    effects = np.array(COORDINATION_EFFECTS)[first][:, second]
    rewards = model.reward_features.transpose(2, 0, 1).repeat(2, axis=0)
    return Environment(model, theta=np.tile(np.append(effects, 1.0), (horizon, 1)), rewards=rewards)


def riverswim(*, nodes: int = 6, horizon: int = 20, seed: Seed = 0) -> Environment:
    """Build RiverSwim, in which a learner has to explore: the large reward is far upstream.

    Swimming downstream always succeeds, and pays 0.005 in the first state. Swimming upstream goes back,
    stays or goes on with chances 0.05, 0.6 and 0.35. In the first state it stays with chance 0.4, and in the
    last it goes back with chance 0.4 and pays 1. The model tells only that a move ends in the same state or
    the next one on either side, and that the dynamics are the same at every step.

    Args:
        nodes: The states of the river.
        horizon: The steps in an episode.
        seed: Draws which of the two actions is upstream, in each state.

    Returns:
        An `Environment`.

    Example:
        >>> model = riverswim().model
        >>> model.states, model.horizon, model.stationary
        (6, 20, True)
    """
    nodes = require_count("nodes", nodes, least=2, most=MAX_DIM)
    model = _river_model(nodes, require_count("horizon", horizon))
    down = np.eye(nodes, k=-1)
    up = 0.05 * down + 0.6 * np.eye(nodes) + 0.35 * np.eye(nodes, k=1)
    down[0, 0], up[0, :2], up[-1, -2:] = 1, (0.4, 0.6), (0.4, 0.6)
    rewards = np.zeros((nodes, 2))
    rewards[0, 0], rewards[-1, 1] = 0.005, 1.0
    states, labels = np.arange(nodes)[:, None], np.random.default_rng(seed).permuted([[0, 1]] * nodes, axis=1)
    chances = np.stack([down, up], axis=1)[states, labels]
    theta = np.tile(chances[model.possible], (horizon, 1))
    return Environment(model, theta=theta, rewards=rewards[states, labels][None])


def two_arms(*, horizon: int = 3, seed: Seed = 0) -> Environment:
    """One state and two actions, which pay 0.1 and 0.9 in the order that `seed` draws."""
    model = _arms_model(require_count("horizon", horizon))
    rewards = np.random.default_rng(seed).permutation([0.1, 0.9])
    return Environment(model, theta=np.ones((horizon, 1)), rewards=rewards[None, None])


def _signs(seed: Seed | np.random.Generator, *shape: int) -> Floats:
    return np.random.default_rng(seed).choice([-1.0, 1.0], size=shape)


def _together(kernels: list[Floats]) -> Floats:
    """The kernel of agents that move independently."""
    return reduce(lambda one, other: np.asarray(np.kron(one, other), dtype=float), kernels)


def _sign_actions(count: int) -> Floats:
    return np.array(list(itertools.product([-1.0, 1.0], repeat=count)))


@lru_cache(maxsize=2)
def _network_model(agents: int, places: int, dim: int, horizon: int, step_rewards: bool) -> Model:
    require_tractable(places**agents, 2 ** (agents * (dim - 1)), agents * dim, horizon)
    forward, back = np.eye(places, k=1), np.zeros((places, places))
    back[:-1, 0] = 1
    forward[-1, -1] = back[-1, -1] = 1
    fair, tilt = (forward + back) / 2, forward - back
    actions = _sign_actions(agents * (dim - 1)).reshape(-1, agents, dim - 1)
    features = np.empty((places**agents, len(actions), places**agents, agents, dim))
    features[..., 0] = _together([fair] * agents)[:, None, :, None]
    for agent in range(agents):
        tilted = _together([tilt if other == agent else fair for other in range(agents)])
        features[..., agent, 1:] = tilted[:, None, :, None] * actions[None, :, None, agent]
    positions = np.array(list(itertools.product(range(places), repeat=agents)))
    one_hot = np.eye(places)[positions].reshape(len(positions), 1, -1)
    return Model(
        features=features.reshape(*features.shape[:3], -1) / math.sqrt(agents * dim),
        reward_features=one_hot.repeat(len(actions), axis=1),
        actions=[2 ** (dim - 1)] * agents,
        horizon=horizon,
        theta_bound=math.sqrt(dim * (1 + NETWORK_TILT**2 / (dim - 1))),
        step_rewards=step_rewards,
    )


@lru_cache(maxsize=2)
def _chain_model(dim: int, horizon: int, gap: float) -> Model:
    states, goal = horizon + 2, horizon + 1
    require_tractable(states, 2 ** (dim - 1), dim, horizon)
    actions = _sign_actions(dim - 1)
    features = np.zeros((states, len(actions), states, dim))
    for state in range(horizon):
        features[state, :, goal] = np.insert(actions, 0, 1 / horizon, axis=1)
        features[state, :, state + 1] = np.insert(-actions, 0, 1 - 1 / horizon, axis=1)
    for absorbing in (horizon, goal):
        features[absorbing, :, absorbing, 0] = 1
    reward_features = np.zeros((states, len(actions), 1))
    reward_features[goal] = 1
    return Model(
        features=features / math.sqrt(dim),
        reward_features=reward_features,
        actions=[len(actions)],
        horizon=horizon,
        theta_bound=math.sqrt(dim * (1 + (dim - 1) * gap**2)),
    )


@lru_cache(maxsize=2)
def _coordination_model(horizon: int) -> Model:
    features = np.full((2, 4, 2, 5), 0.5)
    features[:, :, 0, :4], features[:, :, 1, :4] = -np.eye(4), np.eye(4)
    paying = np.zeros((2, 4, 1))
    paying[1] = 1
    return Model(
        features=features,
        reward_features=paying,
        actions=[2, 2],
        horizon=horizon,
        theta_bound=1.2,
        stationary=True,
    )


@lru_cache(maxsize=2)
def _river_model(nodes: int, horizon: int) -> Model:
    near = abs(np.subtract.outer(range(nodes), range(nodes))) <= 1
    return tabular_model(states=nodes, actions=2, horizon=horizon, support=near)


@lru_cache(maxsize=2)
def _arms_model(horizon: int) -> Model:
    features = np.ones((1, 2, 1, 1))
    return Model(
        features=features, reward_features=np.eye(2)[None], actions=[2], horizon=horizon, theta_bound=1
    )
