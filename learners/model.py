"""What the learner knows in advance: the features of a linear-mixture decision process."""

import math
from collections.abc import Sequence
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
MAX_FEATURE = 1e4


def require_tractable(states: int, joint_actions: int, dim: int, horizon: int) -> None:
    """Planning visits every state and joint action, so refuse a model that is too large to hold."""
    if states * joint_actions > MAX_STATE_ACTIONS:
        raise LearnerError(
            f"{_size(states)} states times {_size(joint_actions)} joint actions is "
            f"{_size(states * joint_actions)}, past the limit of {MAX_STATE_ACTIONS:,}"
        )
    require_count("the number of transition features", dim, most=MAX_DIM)
    require_count("horizon", horizon, most=MAX_HORIZON)
    entries = states**2 * joint_actions * dim * horizon
    if entries > MAX_FEATURE_ENTRIES:
        raise LearnerError(
            f"states^2 * joint actions * features * horizon is {entries:,}, "
            f"past the limit of {MAX_FEATURE_ENTRIES:,}"
        )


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
        self.states, _, self.reward_dim = self.reward_features.shape
        self.features = require_array(
            "features", features, S=self.states, A=self.joint_actions, next_S=self.states, D=None
        )
        self.dim = self.features.shape[-1]
        require_tractable(self.states, self.joint_actions, self.dim, self.horizon)
        _require_moderate("features", self.features)
        _require_moderate("reward_features", self.reward_features)
        self.start = _start_chances(start, self.states)

    @cached_property
    def possible(self) -> Bools:
        """(S, A, S): the moves that some theta allows. A user's trajectory is made of these."""
        return np.asarray(self.features.any(axis=-1))

    @cached_property
    def layers(self) -> tuple[Layer, ...]:
        """The part of the model that a user can meet at each step."""
        layers: list[Layer] = []
        states = np.flatnonzero(self.start)
        for _ in range(self.horizon):
            settled = layers and np.array_equal(states, layers[-1].states)
            layers.append(layers[-1] if settled else self._layer(states))
            states = layers[-1].next_states
        return tuple(layers)

    @cached_property
    def reachable(self) -> Bools:
        """(H, S): where a user can be at each step."""
        return np.array([np.isin(np.arange(self.states), layer.states) for layer in self.layers])

    @cached_property
    def links(self) -> tuple[Ints, ...]:
        """The pairs of states that some joint action joins, as (sources, destinations)."""
        return np.nonzero(self.possible.any(axis=1))

    @cached_property
    def feature_bound(self) -> float:
        """A bound on the Euclidean norm of phi_V for any V in [-1, 1]."""
        return float(np.linalg.norm(abs(self.features).sum(axis=2), axis=-1).max())

    def same_as(self, other: "Model") -> bool:
        """Whether `other` has the same features, actions, horizon, bound and start."""
        fields = ("features", "reward_features", "actions", "horizon", "theta_bound", "start")
        return self is other or all(np.array_equal(getattr(self, f), getattr(other, f)) for f in fields)

    def _layer(self, states: Ints) -> Layer:
        next_states = np.flatnonzero(self.possible[states].any(axis=(0, 1)))
        features = self.features[states][:, :, next_states].transpose(2, 3, 1, 0)
        reward_features = self.reward_features[states].transpose(2, 1, 0)
        return Layer(
            states,
            next_states,
            features.reshape(len(next_states), -1),
            reward_features.reshape(self.reward_dim, -1),
        )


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
