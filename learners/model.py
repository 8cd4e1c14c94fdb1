"""What the learner knows in advance: the features of a linear-mixture decision process."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from learners.arrays import Bools, Floats, Ints, LearnerError, require_array, require_count

MAX_STATE_ACTIONS = 20_000
MAX_FEATURE_ENTRIES = 100_000_000
MAX_HORIZON = 200
MAX_DIM = 64
MAX_TABULAR_DIM = 1024
MAX_FEATURE = 1e4


def require_storable(states: int, joint_actions: int, dim: int, horizon: int) -> None:
    """Planning visits every state and joint action, so refuse a model that is too large to hold."""
    _require_few_pairs(states, joint_actions)
    require_count("the number of transition features", dim, most=MAX_TABULAR_DIM)
    require_count("horizon", horizon, most=MAX_HORIZON)
    entries = states**2 * joint_actions * max(dim, horizon)
    _require_entries("states^2 * joint actions * the larger of features and horizon", entries)


def require_tractable(states: int, joint_actions: int, dim: int, horizon: int) -> None:
    """The tighter limits of MA-LDP, whose release holds a matrix of features for every step."""
    _require_few_pairs(states, joint_actions)
    if dim > MAX_DIM:
        raise LearnerError(
            f"the number of transition features is {dim:,}, past the limit of {MAX_DIM} for MA-LDP; "
            f"pooled and ldp-obi take a model of up to {MAX_TABULAR_DIM:,}"
        )
    require_count("horizon", horizon, most=MAX_HORIZON)
    _require_entries(
        "states^2 * joint actions * features * horizon", states**2 * joint_actions * dim * horizon
    )


def _require_few_pairs(states: int, joint_actions: int) -> None:
    if states * joint_actions > MAX_STATE_ACTIONS:
        raise LearnerError(
            f"{_size(states)} states times {_size(joint_actions)} joint actions is "
            f"{_size(states * joint_actions)}, past the limit of {MAX_STATE_ACTIONS:,}"
        )


def _require_entries(name: str, entries: int) -> None:
    if entries > MAX_FEATURE_ENTRIES:
        raise LearnerError(f"{name} is {entries:,}, past the limit of {MAX_FEATURE_ENTRIES:,}")


def _size(count: int) -> str:
    return f"{count:,}" if count < 10**15 else f"about 1e{math.log10(count):.0f}"


@dataclass(frozen=True)
class Layer:
    """The part of the model that a user can meet at one step."""

    states: Ints
    next_states: Ints
    features: Floats  # (next states, D * A * states), so that V @ features is phi_V
    reward_features: Floats  # (P, A * states)


class Model:
    """What the agents know in advance: the features of a linear-mixture Markov decision process.

    In the shapes, S counts states, A joint actions, D transition features and P reward features.

    Args:
        features: (S, A, S, D). At step h, the chance of moving from s to s' under a is
            <features[s, a, s'], theta_h>.
        reward_features: (S, A, P). The agents' mean reward is linear in them.
        actions: How many actions each agent has. Joint actions are numbered as by `np.ravel_multi_index`.
        horizon: The steps in an episode.
        theta_bound: A bound on the Euclidean norm of each theta_h.
        start: The first state, or a chance for each state.
        stationary: Whether theta is the same at every step, so that a learner may pool the steps.
        step_rewards: Whether rewards depend on the step. Each step then has reward parameters of its own.

    Example:
        >>> features = np.zeros((2, 2, 2, 2))
        >>> features[:, 0, 0, 0] = features[:, 1, 1, 0] = 1  # the action picks the next state
        >>> features[..., 1] = 0.5  # a coin picks it
        >>> pay = np.array([[[0.0], [0.0]], [[1.0], [1.0]]])  # state 1 pays
        >>> model = Model(features=features, reward_features=pay, actions=[2], horizon=3, theta_bound=1)
        >>> model.agents, model.states, model.dim
        (1, 2, 2)
    """

    features: Floats
    reward_features: Floats
    actions: tuple[int, ...]
    horizon: int
    theta_bound: float
    start: Floats
    stationary: bool
    step_rewards: bool
    agents: int
    states: int
    joint_actions: int
    dim: int
    reward_dim: int

    def __init__(
        self,
        *,
        features: ArrayLike,
        reward_features: ArrayLike,
        actions: Sequence[int],
        horizon: int,
        theta_bound: float,
        start: int | ArrayLike = 0,
        stationary: bool = False,
        step_rewards: bool = False,
    ) -> None:
        if not isinstance(theta_bound, Real) or not 0 < float(theta_bound) < math.inf:
            raise LearnerError(f"theta_bound must be a finite positive number, not {theta_bound!r}")
        self.actions = _action_counts(actions)
        self.agents = len(self.actions)
        self.joint_actions = math.prod(self.actions)
        self.horizon = require_count("horizon", horizon)
        self.theta_bound = float(theta_bound)
        self.reward_features = require_array(
            "reward_features", reward_features, S=None, A=self.joint_actions, P=None
        )
        self.stationary, self.step_rewards = bool(stationary), bool(step_rewards)
        self.states = len(self.reward_features)
        self.reward_dim = self.reward_features.shape[-1] * (self.horizon if step_rewards else 1)
        self.features = require_array(
            "features", features, S=self.states, A=self.joint_actions, next_S=self.states, D=None
        )
        self.dim = self.features.shape[-1]
        require_storable(self.states, self.joint_actions, self.dim, self.horizon)
        if step_rewards:
            entries = self.reward_features.size * self.horizon**2
            _require_entries("states * joint actions * reward features * horizon^2", entries)
        _require_moderate("features", self.features)
        _require_moderate("reward_features", self.reward_features)
        self.start = _start_chances(start, self.states)

    @cached_property
    def possible(self) -> Bools:
        """(S, A, S): the moves that some theta allows. A user's trajectory is made of these."""
        return np.asarray(self.features.any(axis=-1))

    @cached_property
    def psi(self) -> Floats:
        """(H, S, A, reward_dim): the reward features of each step, in a block of its own if rewards vary."""
        shape = (self.horizon, self.states, self.joint_actions, self.reward_dim)
        if not self.step_rewards:
            return np.broadcast_to(self.reward_features, shape)
        return np.einsum("hb,sap->hsabp", np.eye(self.horizon), self.reward_features).reshape(shape)

    @cached_property
    def reward_pairs(self) -> tuple[Ints, Ints]:
        """The entries of the upper triangle of psi psi^T that are not always 0, as (rows, columns)."""
        used = (self.reward_features != 0).reshape(-1, self.reward_features.shape[-1]).astype(float)
        blocks = np.eye(self.horizon if self.step_rewards else 1)
        rows, columns = np.nonzero(np.triu(np.kron(blocks, used.T @ used)))
        return rows, columns

    @cached_property
    def layers(self) -> tuple[Layer, ...]:
        """The part of the model that a user can meet at each step."""
        layers: list[Layer] = []
        for step, reachable in enumerate(self.reachable):
            states = np.flatnonzero(reachable)
            settled = layers and not self.step_rewards and np.array_equal(states, layers[-1].states)
            layers.append(layers[-1] if settled else self._layer(step, states))
        return tuple(layers)

    @cached_property
    def reachable(self) -> Bools:
        """(H, S): where a user can be at each step."""
        steps = [self.start > 0]
        for _ in range(self.horizon - 1):
            steps.append(np.asarray(self.possible[steps[-1]].any(axis=(0, 1))))
        return np.array(steps)

    @cached_property
    def ever_reachable(self) -> Bools:
        """(S,): where a user can be at some step."""
        return np.asarray(self.reachable.any(axis=0))

    @cached_property
    def successors(self) -> tuple[Ints, Bools]:
        """(S, A, W) twice: the next states of each state and action, padded, and which are no padding."""
        width = self.possible.sum(axis=-1).max()
        states = np.argsort(~self.possible, axis=-1, kind="stable")[..., :width]
        return states, np.take_along_axis(self.possible, states, axis=-1)

    @cached_property
    def links(self) -> tuple[Ints, ...]:
        """The pairs of states that some joint action joins, as (sources, destinations)."""
        return np.nonzero(self.possible.any(axis=1))

    @cached_property
    def feature_bound(self) -> float:
        """A bound on the Euclidean norm of phi_V for any V in [-1, 1]."""
        return float(np.linalg.norm(abs(self.features).sum(axis=2), axis=-1).max())

    def same_as(self, other: "Model") -> bool:
        """Whether `other` was built from the same arguments."""
        fields = (*_ARRAYS, *_PLAIN_FIELDS)
        return self is other or all(np.array_equal(getattr(self, f), getattr(other, f)) for f in fields)

    def to_json(self) -> dict[str, Any]:
        """The model as JSON values. Each kind of features lists only its entries that are not 0."""
        plain = {name: np.asarray(getattr(self, name)).tolist() for name in _PLAIN_FIELDS}
        return plain | {name: _sparse(getattr(self, name)) for name in _ARRAYS}

    @classmethod
    def from_json(cls, document: Mapping[str, Any]) -> "Model":
        """Rebuild the model whose `to_json` gave this `document`."""
        try:
            arguments = {name: document[name] for name in _PLAIN_FIELDS}
            arguments |= {name: _dense(**document[name]) for name in _ARRAYS}
        except (KeyError, TypeError, ValueError, IndexError, OverflowError) as error:
            raise LearnerError(f"the stored model is damaged: {error!r:.100}") from error
        return cls(**arguments)

    def _layer(self, step: int, states: Ints) -> Layer:
        next_states = np.flatnonzero(self.possible[states].any(axis=(0, 1)))
        features = self.features[states][:, :, next_states].transpose(2, 3, 1, 0)
        reward_features = self.psi[step, states].transpose(2, 1, 0)
        return Layer(
            states,
            next_states,
            features.reshape(len(next_states), -1),
            reward_features.reshape(self.reward_dim, -1),
        )


_ARRAYS = ("features", "reward_features")
_PLAIN_FIELDS = ("actions", "horizon", "theta_bound", "start", "stationary", "step_rewards")


def _sparse(array: Floats) -> dict[str, Any]:
    places = np.flatnonzero(array)
    return {"shape": list(array.shape), "places": places.tolist(), "values": array.take(places).tolist()}


def _dense(shape: list[int], places: list[int], values: list[float]) -> Floats:
    _require_entries("the size of the features", math.prod(map(int, shape)))
    array = np.zeros(shape)
    array.put(places, values)
    return array


def _action_counts(actions: Any) -> tuple[int, ...]:
    counts = actions.tolist() if isinstance(actions, np.ndarray) else actions
    if not isinstance(counts, Sequence) or not counts:
        raise LearnerError(f"actions must list how many actions each agent has, not {actions!r}")
    return tuple(require_count("each agent's number of actions", count) for count in counts)


def _require_moderate(name: str, features: Floats) -> None:
    """Refuse features whose fourth powers would leave single precision, which sensitivities use."""
    largest = abs(features).max()
    if not 1 / MAX_FEATURE <= largest <= MAX_FEATURE:
        raise LearnerError(
            f"the largest entry of {name} is {largest:g}; "
            f"scale it to between {1 / MAX_FEATURE:g} and {MAX_FEATURE:g}"
        )


def _start_chances(start: int | ArrayLike, states: int) -> Floats:
    if isinstance(start, Integral):
        return (np.arange(states) == require_count("start", start, least=0, most=states - 1)).astype(float)
    chances = require_array("start", start, S=states)
    if chances.min() < 0 or abs(chances.sum() - 1) > 1e-9:
        raise LearnerError("start must be a state, or chances that are at least 0 and sum to 1")
    return chances / chances.sum()
