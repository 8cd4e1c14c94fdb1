"""What leaves a user's device.

For each step and agent: the upper triangle of phi_V phi_V^T, then phi_V V(s'), and then, if rewards are
shared privately, the gradient of that agent's reward error and, for the optimistic update, psi psi^T.
"""

from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from learners.arrays import Floats, Ints, require_count
from learners.environment import Trajectory, require_possible
from learners.model import Model
from learners.randomisers import Randomiser, Rng


@dataclass(frozen=True)
class Aux:
    """Everything that is fixed before a user arrives. A guarantee for a release holds given this.

    Training gives one for each run, in `Runs.aux`. While it goes on, each array has a leading axis of runs.

    Args:
        model: What the agents know.
        values: (horizon, agents, states), each agent's value function of the next step.
        weights: (agents, reward features), each agent's reward parameters.
        step_size: The size of the next gradient step on the weights.
        scale: (horizon, agents, coordinates), the unit of each released coordinate; 0 releases nothing.
        randomiser: What hides the statistics, such as `AddNoise`.
        private_rewards: Whether the reward gradients are part of the release.
        reward_gram: Whether the entries of psi psi^T follow them, as the optimistic reward update needs.

    Example:
        >>> from learners import AddNoise, FixedScale, Settings, network, train
        >>> from madp_audit.mechanisms import Gaussian
        >>> env, noise = network(agents=1, horizon=2), FixedScale(AddNoise(Gaussian(10.0)))
        >>> runs = train([env], noise, Settings(), episodes=10, rng=np.random.default_rng(0))
        >>> runs.aux[0].values.shape
        (2, 1, 3)
    """

    model: Model
    values: Floats
    weights: Floats
    step_size: float
    scale: Floats
    randomiser: Randomiser
    private_rewards: bool
    reward_gram: bool = False

    def of_run(self, run: int) -> "Aux":
        """A copy of the part that belongs to the run number `run`."""
        values, weights, scale = (array[run].copy() for array in (self.values, self.weights, self.scale))
        return replace(self, values=values, weights=weights, scale=scale)

    @cached_property
    def inverse_scale(self) -> Floats:
        """One over `scale`, and 0 where nothing is released."""
        return np.divide(1, self.scale, out=np.zeros(self.scale.shape), where=self.scale > 0)


def release(aux: Aux, trajectory: Trajectory, rng: Rng = None, size: int | None = None) -> Floats:
    """Compute all that one user sends to the server for one episode, noise included.

    For each step and agent that is the upper triangle of phi_V phi_V^T, then phi_V V(s'), and then, with
    private rewards, the gradient of that agent's reward error. The optimistic reward update adds the entries
    of the upper triangle of psi psi^T that are not always 0.

    Args:
        aux: What was fixed before the user arrived.
        trajectory: The user's episode. One that the model rules out is refused.
        rng: A seeded generator, for experiments. With None the noise comes from the operating system, as it
            must for a real user.
        size: How many independent releases to draw, if more than one is wanted.

    Returns:
        An array (horizon, agents, coordinates), or `size` of them along a new first axis.

    Example:
        >>> from learners import AddNoise, FixedScale, Settings, network, train
        >>> from madp_audit.mechanisms import Gaussian
        >>> env, noise = network(agents=1, horizon=2), FixedScale(AddNoise(Gaussian(10.0)))
        >>> runs = train([env], noise, Settings(), episodes=10, rng=np.random.default_rng(0))
        >>> release(runs.aux[0], env.trajectory(states=[0, 1, 2], actions=[1, 0])).shape
        (2, 1, 5)
    """
    values = statistic(aux, trajectory) * aux.inverse_scale
    if size is not None:
        values = np.broadcast_to(values, (require_count("size", size, least=0), *values.shape))
    # Adding 0.0 turns -0.0 into 0.0, so that a coordinate of scale 0 has the same bits for every user.
    return aux.scale * aux.randomiser(values, aux.scale > 0, rng) + 0.0


def statistic(aux: Aux, trajectory: Trajectory) -> Floats:
    """(H, n, C): the release before it is randomised."""
    require_possible(aux.model, trajectory)
    states = trajectory.states[..., None]
    actions, rewards = trajectory.actions[..., None], trajectory.rewards[..., None]
    return step_statistics(aux, states[..., :-1, :], actions, states[..., 1:, :], rewards)[..., 0]


def step_statistics(aux: Aux, states: Ints, actions: Ints, next_states: Ints, rewards: Floats) -> Floats:
    """(H, n, C, X): the statistics of any X moves at each step, given as (H, X) with rewards (H, n, X)."""
    arrived = np.arange(aux.model.states)[:, None] == next_states[..., None, :]
    features = value_features(aux, states, actions)
    return assemble(aux, features, aux.values @ arrived, states, actions, rewards)


def value_features(aux: Aux, states: Ints, actions: Ints) -> Floats:
    """(H, n, D, X): phi_V(s, a), the sum over s' of phi(s'|s, a) V(s')."""
    model = aux.model
    moves = model.features.reshape(-1, model.states, model.dim).take(
        states * model.joint_actions + actions, 0
    )
    return np.moveaxis(aux.values[..., None, :, :] @ moves, -3, -1)


def assemble(
    aux: Aux, features: Floats, targets: Floats, states: Ints, actions: Ints, rewards: Floats
) -> Floats:
    """(H, n, C, X), from phi_V (H, n, D, X) and V(s') (H, n, X)."""
    terms = regression_terms(np.concatenate([features, targets[..., None, :]], axis=-2))
    if not aux.private_rewards:
        return terms
    psi = aux.model.psi[np.arange(aux.model.horizon)[:, None], states, actions].swapaxes(-1, -2)
    pairs = aux.model.reward_pairs if aux.reward_gram else None
    return np.concatenate([terms, reward_terms(aux.weights[..., None, :, :], psi, rewards, pairs)], axis=-2)


def regression_terms(rows: Floats) -> Floats:
    """(..., D(D+1)/2 + D, X) from (..., D + 1, X), which holds phi_V and then V(s')."""
    first, second = term_factors(rows.shape[-2] - 1)
    terms = rows.take(first, axis=-2)
    terms *= rows.take(second, axis=-2)
    return terms


def reward_gradients(weights: Floats, features: Floats, rewards: Floats) -> Floats:
    """(..., n, P, X): (r - <psi, w>) psi, from weights (..., n, P), psi (..., P, X) and r (..., n, X)."""
    return (rewards - weights @ features)[..., None, :] * features[..., None, :, :]


def reward_terms(
    weights: Floats, features: Floats, rewards: Floats, pairs: tuple[Ints, Ints] | None
) -> Floats:
    """The reward gradients, and after them the products of these `pairs` of features, if any are given."""
    gradients = reward_gradients(weights, features, rewards)
    if pairs is None:
        return gradients
    products = (features.take(pairs[0], axis=-2) * features.take(pairs[1], axis=-2))[..., None, :, :]
    shape = (*gradients.shape[:-2], *products.shape[-2:])
    return np.concatenate([gradients, np.broadcast_to(products, shape)], axis=-2)


@cache
def term_factors(dim: int) -> tuple[Ints, Ints]:
    """Which two of (phi_V, V(s')) each regression term multiplies."""
    rows, columns = np.triu_indices(dim)
    return np.append(rows, np.arange(dim)), np.append(columns, np.full(dim, dim))


@cache
def term_places(dim: int) -> Ints:
    """(D + 1, D + 1): which regression term multiplies each two of (phi_V, V(s')). V(s') squared is none."""
    first, second = term_factors(dim)
    places = np.zeros((dim + 1, dim + 1), dtype=np.int64)
    places[first, second] = places[second, first] = np.arange(len(first))
    return places


def term_count(dim: int) -> int:
    return dim * (dim + 3) // 2


def reward_term_count(model: Model, gram: bool) -> int:
    return model.reward_dim + gram * len(model.reward_pairs[0])
