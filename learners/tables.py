"""Models and environments from plain tables of chances and rewards, and from Gymnasium's `P`."""

import math
import warnings
from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from learners.arrays import Bools, Floats, LearnerError, axes_of, require_array, require_count
from learners.environment import Environment
from learners.model import MAX_STATE_ACTIONS, Model, require_storable

# Chances are often saved with six decimals.
_ROUNDING = 1e-5


def tabular_model(
    *,
    states: int,
    actions: int | Sequence[int],
    horizon: int,
    support: ArrayLike | None = None,
    start: int | ArrayLike = 0,
    stationary: bool = True,
    step_rewards: bool = False,
) -> Model:
    """Build the model in which every possible move has an unknown chance, and every action a reward.

    Args:
        states: How many states there are.
        actions: How many actions there are, or how many each agent has.
        horizon: The steps in an episode.
        support: Which moves can happen, as (states, next states) or (states, joint actions, next states).
            By default all can. There may be 1,024 of them, counted over all actions.
        start: The first state, or a chance for each state.
        stationary: Whether the chances are the same at every step.
        step_rewards: Whether rewards depend on the step.

    Returns:
        A `Model`, with one transition feature for each possible move.

    Example:
        >>> tabular_model(states=3, actions=2, horizon=10).dim
        18
    """
    states, counts = require_count("states", states), _action_counts(actions)
    joint = math.prod(counts)
    require_storable(states, joint, 1, horizon)
    possible = _possible(support, states, joint)
    dim = int(possible.sum())
    require_storable(states, joint, dim, horizon)
    features = np.zeros((*possible.shape, dim))
    features[possible] = np.eye(dim)
    return Model(
        features=features,
        reward_features=np.eye(states * joint).reshape(states, joint, -1),
        actions=counts,
        horizon=horizon,
        theta_bound=math.sqrt(states * joint),
        start=start,
        stationary=stationary,
        step_rewards=step_rewards,
    )


def from_tables(
    transitions: ArrayLike,
    rewards: ArrayLike,
    *,
    horizon: int,
    start: int | ArrayLike = 0,
    actions: Sequence[int] | None = None,
    support: ArrayLike | None = None,
    kernels: ArrayLike | None = None,
) -> Environment:
    """Build an environment from its tables.

    Args:
        transitions: (states, joint actions, next states), the chance of each move. A first axis may hold
            each step's.
        rewards: (states, joint actions), in [0, 1]. With `actions`, an axis of agents comes before those.
            In either case a first axis may hold each step's.
        horizon: The steps in an episode.
        start: The first state, or a chance for each state.
        actions: How many actions each agent has, if there are several agents.
        support: The moves that the learner is told can happen, as for `tabular_model`. By default it is told
            which next states some action reaches, and not which action does.
        kernels: (kernels, states, joint actions, next states). If given, the learner is told that the
            chances are a mixture of these, and learns only the mixture's weights.

    Returns:
        An `Environment`.

    Example:
        >>> stay_or_switch = [[[1, 0], [0.2, 0.8]], [[0, 1], [0.8, 0.2]]]
        >>> from_tables(stay_or_switch, [[0, 0], [1, 0]], horizon=5).kernel().shape
        (5, 2, 2, 2)
    """
    horizon = require_count("horizon", horizon)
    chances = _chances(transitions, horizon)
    _, states, joint, _ = chances.shape
    counts = _action_counts(joint if actions is None else actions)
    if math.prod(counts) != joint:
        raise LearnerError(f"actions gives {math.prod(counts)} joint actions, but transitions has {joint}")
    axes = {**({} if actions is None else {"n": len(counts)}), "S": states, "A": joint}
    by_step = axes_of(rewards) == len(axes) + 1
    paid = require_array("rewards", rewards, **({"H": horizon} if by_step else {}), **axes)
    known: dict[str, Any] = {
        "actions": counts,
        "horizon": horizon,
        "start": start,
        "stationary": bool((chances == chances[0]).all()),
        "step_rewards": by_step,
    }
    if kernels is None:
        reached = chances.any(axis=(0, 2))
        model = tabular_model(states=states, support=reached if support is None else support, **known)
        if chances[:, ~model.possible].any():
            state, action, end = np.argwhere(chances.any(axis=0) & ~model.possible)[0]
            raise LearnerError(f"support rules out the move from state {state} to {end} by action {action}")
        theta = chances[:, model.possible]
    elif support is None:
        model, theta = _mixture(kernels, chances, known)
    else:
        raise LearnerError("give support or kernels, not both: the kernels set the support")
    theta = np.broadcast_to(theta, (horizon, model.dim))
    return Environment(model, theta=theta, rewards=paid[..., None, :, :] if actions is None else paid)


def from_gymnasium(env: Any, *, horizon: int | None = None, kernels: ArrayLike | None = None) -> Environment:
    """Build an environment from a Gymnasium one that lists its moves in `P`, such as FrozenLake.

    An action's reward is its mean over the moves. If an episode can end in a state that is not absorbing,
    one more state is added for the steps after its end. If a reward lies outside [0, 1], all are shifted and
    scaled to that range, with the 0 that is paid after the end, and a warning gives the factor.

    Args:
        env: What `gymnasium.make` returns.
        horizon: The steps in an episode. The default is the environment's time limit.
        kernels: As for `from_tables`.

    Returns:
        An `Environment` with one agent.

    Example:
        >>> import gymnasium
        >>> from_gymnasium(gymnasium.make("FrozenLake-v1"), horizon=20).model.states
        16
    """
    inner = getattr(env, "unwrapped", env)
    if not hasattr(inner, "P") or not hasattr(inner, "initial_state_distrib"):
        raise LearnerError(f"{type(inner).__name__} does not list its moves in P and initial_state_distrib")
    if (
        horizon is None
        and (horizon := getattr(getattr(env, "spec", None), "max_episode_steps", None)) is None
    ):
        raise LearnerError("this Gymnasium environment has no time limit, so give a horizon")
    chances, rewards = _read_moves(inner.P, horizon)
    start = np.pad(inner.initial_state_distrib, (0, len(chances) - len(inner.P)))
    return from_tables(chances, rewards, horizon=horizon, start=start, kernels=kernels)


def _read_moves(table: Any, horizon: int) -> tuple[Floats, Floats]:
    states, actions = len(table), len(table[0])
    require_storable(states, actions, 1, horizon)
    moves = [(s, a, *move) for s in range(states) for a in range(actions) for move in table[s][a]]
    lively = {state for state, _, _, end, reward, _ in moves if end != state or reward}
    chances, rewards = np.zeros((states + 1, actions, states + 1)), np.zeros((states + 1, actions))
    for state, action, chance, end, reward, ended in moves:
        chances[state, action, states if ended and end in lively else end] += chance
        rewards[state, action] += chance * reward
    kept = states + int(chances[..., states].any())
    chances[states, :, states] = 1
    paid = [move[4] for move in moves]
    low, high = min(0, *paid), max(0, *paid)
    if low < 0 or high > 1:
        rewards = (rewards - low) / (high - low)
        text = f"Rewards from {low:g} to {high:g} were mapped to [0, 1]."
        warnings.warn(f"{text} Regret, and the level that counts as learnt, are on that scale.", stacklevel=3)
    return chances[:kept, :, :kept], rewards[:kept].clip(0, 1)


def _action_counts(actions: Any) -> list[int]:
    counts = [actions] if isinstance(actions, Integral) or axes_of(actions) != 1 else list(actions)
    return [require_count("each agent's number of actions", each, most=MAX_STATE_ACTIONS) for each in counts]


def _possible(support: ArrayLike | None, states: int, joint: int) -> Bools:
    if support is None:
        return np.ones((states, joint, states), dtype=bool)
    axes = {"S": states, **({} if axes_of(support) == 2 else {"A": joint}), "next_S": states}
    given = require_array("support", support, **axes).reshape(states, -1, states) != 0
    possible = np.broadcast_to(given, (states, joint, states))
    if not possible.any(axis=-1).all():
        state, action = np.argwhere(~possible.any(axis=-1))[0]
        raise LearnerError(f"support leaves no next state for state {state} and action {action}")
    return possible


def _chances(transitions: ArrayLike, horizon: int) -> Floats:
    """(1 or H, S, A, S), with the rounding of a saved table taken out."""
    steps = {"H": horizon} if axes_of(transitions) == 4 else {}
    table = require_array("transitions", transitions, **steps, S=None, A=None, next_S=None)
    if table.shape[-1] != table.shape[-3]:
        raise LearnerError(f"transitions must have the shape (states, actions, states), not {table.shape}")
    table = table.reshape(-1, *table.shape[-3:])
    sums = table.sum(axis=-1)
    invalid = (table.min(axis=-1) < 0) | (abs(sums - 1) > _ROUNDING)
    if invalid.any():
        step, state, action = place = tuple(np.argwhere(invalid)[0])
        raise LearnerError(
            f"the transitions of state {state} and action {action}{f' at step {step}' if steps else ''} are "
            f"no distribution: they sum to {sums[place]:.6g} and the least is {table[place].min():.6g}"
        )
    return np.asarray(table / sums[..., None])


def _mixture(kernels: ArrayLike, chances: Floats, known: dict[str, Any]) -> tuple[Model, Floats]:
    _, states, joint, _ = chances.shape
    parts = require_array("kernels", kernels, D=None, S=states, A=joint, next_S=states)
    columns, wanted = parts.reshape(len(parts), -1).T, chances.reshape(len(chances), -1).T
    theta = np.linalg.lstsq(columns, wanted, rcond=None)[0]
    if (miss := abs(columns @ theta - wanted).max()) > _ROUNDING:
        raise LearnerError(f"transitions is no mixture of the kernels: the best fit is off by {miss:.3g}")
    model = Model(
        features=np.moveaxis(parts, 0, -1),
        reward_features=np.eye(states * joint).reshape(states, joint, -1),
        theta_bound=max(1.0, float(np.linalg.norm(theta, axis=0).max())),
        **known,
    )
    return model, theta.T.astype(np.float64)
