"""The truth that the learner has to find, and the users' trajectories, which are all that it sees of it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from learners.arrays import Floats, Ints, LearnerError, axes_of, require_array
from learners.model import Model


@dataclass(frozen=True)
class Trajectory:
    """One user's private data: an episode of H steps. Leading axes, if any, hold several users.

    Args:
        states: (..., H + 1), the states that were visited.
        actions: (..., H), the joint actions.
        rewards: (..., H, agents), each agent's rewards, in [0, 1].

    Example:
        >>> Trajectory(states=[0, 1, 2], actions=[1, 0], rewards=[[0.0], [0.5]]).rewards.shape
        (2, 1)
    """

    states: Ints
    actions: Ints
    rewards: Floats

    def __post_init__(self) -> None:
        for name in ("states", "actions", "rewards"):
            object.__setattr__(self, name, np.asarray(getattr(self, name)))


def require_possible(model: Model, trajectory: Trajectory) -> None:
    """Refuse a trajectory that the model rules out, since the noise is not sized for it."""
    require_path(model, trajectory.states, trajectory.actions)
    rewards = trajectory.rewards
    if rewards.shape != (*trajectory.actions.shape, model.agents):
        raise LearnerError(f"a trajectory has a reward for each step and agent, not {rewards.shape}")
    if not 0 <= rewards.min() <= rewards.max() <= 1:
        raise LearnerError("a trajectory's rewards must lie in [0, 1]")


def require_path(model: Model, states: Ints, actions: Ints) -> None:
    steps = model.horizon
    if actions.shape[-1:] != (steps,) or states.shape != (*actions.shape[:-1], steps + 1):
        raise LearnerError(f"a trajectory has {steps + 1} states and {steps} joint actions")
    try:
        moves = np.ravel_multi_index((states[..., :-1], actions, states[..., 1:]), model.possible.shape)
    except (TypeError, ValueError) as error:
        raise LearnerError(
            f"states are whole numbers from 0 to {model.states - 1}, "
            f"and joint actions from 0 to {model.joint_actions - 1}"
        ) from error
    if not (model.start[states[..., 0]].all() and model.possible.take(moves).all()):
        raise LearnerError("the model's start and features rule this trajectory out")


TOLERANCE = 1e-9


class Environment:
    """A model together with the truth that the learner has to find: its transitions and its rewards.

    Args:
        model: What the agents know.
        theta: (horizon, transition features), the true transition parameters of each step.
        rewards: (agents, states, joint actions), each agent's private reward in [0, 1]. If the model has
            `step_rewards`, a first axis may hold each step's.

    Raises:
        LearnerError: A step, state and action give no distribution, theta is past its bound, or the mean
            reward is not linear in the reward features.

    Example:
        >>> from learners import network
        >>> known = network(agents=1)
        >>> halved = Environment(known.model, theta=known.theta, rewards=known.rewards / 2)
        >>> float(halved.rewards.max())
        0.5
    """

    def __init__(self, model: Model, *, theta: ArrayLike, rewards: ArrayLike) -> None:
        self.model = model
        self.theta = require_array("theta", theta, H=model.horizon, D=model.dim)
        axes = {"n": model.agents, "S": model.states, "A": model.joint_actions}
        if axes_of(rewards) == 4:
            if not model.step_rewards:
                raise LearnerError("rewards with an axis for the step need a model with step_rewards=True")
            axes = {"H": model.horizon, **axes}
        self.rewards = require_array("rewards", rewards, **axes)
        self._require_transitions()
        self.weights = fit_rewards(model, self.reward_table())

    def kernel(self) -> Floats:
        """The true chance of each move, as an array (horizon, states, joint actions, next states)."""
        chances = np.maximum(self._mixture(), 0)
        chances /= chances.sum(axis=-1, keepdims=True)
        return chances.repeat(self.model.horizon // len(chances), axis=0)

    def reward_table(self) -> Floats:
        """Each agent's reward at each step, as an array (horizon, states, joint actions, agents)."""
        table = np.moveaxis(self.rewards, -3, -1)
        return np.broadcast_to(table, (self.model.horizon, *table.shape[-3:]))

    def regret(self, policy: ArrayLike) -> float:
        """What one episode of `policy`, the joint action (horizon, states), loses against the best policy."""
        model = self.model
        actions = require_array("the policy", policy, H=model.horizon, S=model.states)
        if not np.isin(actions, np.arange(model.joint_actions)).all():
            raise LearnerError(f"a policy holds joint actions from 0 to {model.joint_actions - 1}")
        return float(BatchedEnvironment([self]).regret(actions.astype(np.int64)[None])[0])

    def trajectory(self, states: ArrayLike, actions: ArrayLike) -> Trajectory:
        """The path through `states` under the joint `actions`, with the rewards that it earns."""
        states, actions = np.asarray(states), np.asarray(actions)
        require_path(self.model, states, actions)
        steps = np.arange(self.model.horizon)
        return Trajectory(states, actions, self.reward_table()[steps, states[..., :-1], actions])

    def _mixture(self) -> Floats:
        theta = self.theta[:1] if self.model.stationary else self.theta
        return np.tensordot(theta, self.model.features, axes=(1, 3))

    def _require_transitions(self) -> None:
        if self.model.stationary and np.ptp(self.theta, axis=0).max() > TOLERANCE:
            raise LearnerError("the model is stationary, but theta differs between the steps")
        chances = self._mixture()
        invalid = (chances.min(axis=-1) < -TOLERANCE) | (abs(chances.sum(axis=-1) - 1) > TOLERANCE)
        if invalid.any():
            step, state, action = np.argwhere(invalid)[0]
            row = chances[step, state, action]
            raise LearnerError(
                f"features and theta give no distribution at step {step}, state {state}, joint action "
                f"{action}: the chances sum to {row.sum():.10g} and the least is {row.min():.6g}"
            )
        norm = np.linalg.norm(self.theta, axis=1).max()
        if norm > self.model.theta_bound * (1 + TOLERANCE):
            raise LearnerError(f"theta has the norm {norm:.6g}, above theta_bound={self.model.theta_bound:g}")


def fit_rewards(model: Model, rewards: Floats) -> Floats:
    """The parameters w of the agents' mean reward, from each agent's rewards (H, S, A, n)."""
    low, high = rewards.min(), rewards.max()
    if low < 0 or high > 1:
        raise LearnerError(f"rewards must be scaled to [0, 1]; these run from {low:g} to {high:g}")
    features = model.reward_features.reshape(model.states * model.joint_actions, -1)
    steps = rewards[: model.horizon if model.step_rewards else 1]
    mean = steps.mean(axis=-1).reshape(len(steps), -1).T
    weights = np.linalg.lstsq(features, mean, rcond=None)[0]
    miss = abs(features @ weights - mean).max()
    if miss > TOLERANCE:
        raise LearnerError(
            f"the agents' mean reward is not linear in reward_features: the best fit is off by {miss:.3g}"
        )
    return np.asarray(weights.T.ravel(), dtype=np.float64)


class BatchedEnvironment:
    """The true dynamics of several runs at once, one environment for each.

    A policy is (R, H, S): the joint action of each step and state.
    """

    def __init__(self, environments: Sequence[Environment]) -> None:
        if not environments:
            raise LearnerError("training needs at least one environment")
        self.model = environments[0].model
        if not all(self.model.same_as(each.model) for each in environments):
            raise LearnerError("environments that are trained together must share one model")
        self.runs = len(environments)
        self.kernel = np.array([each.kernel() for each in environments])
        self.rewards = np.array([each.reward_table() for each in environments])  # (R, H, S, A, n)
        self.weights = np.stack([each.weights for each in environments])
        self.mean_rewards = self.rewards.mean(axis=-1)
        self.optimal_q = self._optimal_q()
        self._gaps = self.optimal_q.max(axis=-1, keepdims=True) - self.optimal_q
        # Flat positions of each state's first action: `take` is several times quicker than four indices.
        self._cells = np.arange(0, self.optimal_q.size, self.model.joint_actions).reshape(
            self.optimal_q.shape[:-1]
        )

    def moves(self, policy: Ints) -> Floats:
        """(R, H, S, S): the chance of each next state under `policy`."""
        return self.kernel.reshape(-1, self.model.states).take(self._cells + policy, axis=0)

    def rewards_under(self, policy: Ints) -> Floats:
        """(R, H, S, n): each agent's reward under `policy`."""
        return self.rewards.reshape(-1, self.model.agents).take(self._cells + policy, axis=0)

    def regret(self, policy: Ints) -> Floats:
        """(R,): V* minus the value of `policy`, summed from its exact gaps so that small regrets survive."""
        moves = self.moves(policy)
        gaps = self._gaps.take(self._cells + policy)
        loss = gaps[:, -1, :, None]
        for step in reversed(range(self.model.horizon - 1)):
            loss = gaps[:, step, :, None] + moves[:, step] @ loss
        return loss[..., 0] @ self.model.start

    def random_regret(self) -> Floats:
        """(R,): the regret of one episode in which every action is drawn uniformly."""
        loss = np.zeros((self.runs, self.model.states, 1))
        for step in reversed(range(self.model.horizon)):
            loss = self._gaps[:, step].mean(axis=-1, keepdims=True) + self.kernel[:, step].mean(axis=2) @ loss
        return loss[..., 0] @ self.model.start

    def play(self, policy: Ints, users: int, rng: np.random.Generator) -> Trajectory:
        """The trajectories of `users` users of each run, with the leading axes (users, R)."""
        runs, horizon = np.arange(self.runs), self.model.horizon
        states = np.empty((users, self.runs, horizon + 1), dtype=np.int64)
        actions = np.empty((users, self.runs, horizon), dtype=np.int64)
        uniforms = rng.random((horizon + 1, users, self.runs, 1))
        states[..., 0] = state = _pick(self.model.start, uniforms[horizon])
        for step in range(horizon):
            actions[..., step] = action = policy[runs, step, state]
            states[..., step + 1] = state = _pick(self.kernel[runs, step, state, action], uniforms[step])
        return Trajectory(
            states, actions, self.rewards[runs[:, None], np.arange(horizon), states[..., :-1], actions]
        )

    def count_moves(self, policy: Ints, users: int | Ints, rng: np.random.Generator) -> Ints:
        """(R, H, S, S): how many of `users` users go from each state to each state at each step."""
        moves = self.moves(policy)
        counts = np.empty(moves.shape, dtype=np.int64)
        visits = rng.multinomial(users, self.model.start, size=self.runs)
        for step in range(self.model.horizon):
            counts[:, step] = rng.multinomial(visits, moves[:, step])
            visits = counts[:, step].sum(axis=1)
        return counts

    def _optimal_q(self) -> Floats:
        q = np.empty(self.kernel.shape[:-1])
        value = np.zeros((self.runs, self.model.states))
        for step in reversed(range(self.model.horizon)):
            q[:, step] = self.mean_rewards[:, step] + np.einsum("rsat,rt->rsa", self.kernel[:, step], value)
            value = q[:, step].max(axis=-1)
        return q


def _pick(chances: Floats, uniforms: Floats) -> Ints:
    edges = chances.cumsum(axis=-1)
    return (edges > uniforms * edges[..., -1:]).argmax(axis=-1)
