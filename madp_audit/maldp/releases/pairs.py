"""The two trajectories whose releases lie farthest apart, by dynamic programming over pairs of states.

This search runs the learner's own release code, keeps the paths and knows the scopes. `sensitivity.diameter`
bounds the distance alone, from tables of its own and fast enough for every replanning. Each checks the other.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from learners import Aux, Environment, Model
from learners.arrays import Floats, Ints
from learners.releases import step_statistics
from madp_audit.errors import UsageError
from madp_audit.maldp.releases.guarantees import norm_of

_CHUNK_ENTRIES = 2**22


@dataclass(frozen=True)
class Moves:
    """X moves, in the order of their first states."""

    states: Ints
    actions: Ints
    next_states: Ints
    rewards: Floats  # (X, n)

    def __len__(self) -> int:
        return len(self.states)

    def statistics(self, aux: Aux) -> Floats:
        """(H, n, C, X), in units of the noise's scale."""
        return np.concatenate([statistics for _, statistics in self.in_chunks(aux)], axis=-1)

    def in_chunks(self, aux: Aux) -> Iterator[tuple[Ints, Floats]]:
        """The first states and the statistics of as many moves at a time as fit in memory."""
        model = aux.model
        size = max(1, _CHUNK_ENTRIES // max(aux.scale.size, model.horizon * model.states * model.dim))
        for start in range(0, len(self), size):
            fields = (self.states, self.actions, self.next_states, self.rewards.T)
            parts: list[np.ndarray] = [field[..., start : start + size] for field in fields]
            at_every_step = (np.broadcast_to(part, (model.horizon, *part.shape)) for part in parts)
            yield parts[0], step_statistics(aux, *at_every_step) * aux.inverse_scale[..., None]


def all_moves(aux: Aux, environment: Environment) -> Moves:
    """Every move, with the environment's rewards or, if rewards are released, with any in [0, 1].

    A distance between releases is convex in the rewards, so the corners of that cube stand for all of it.
    """
    if aux.private_rewards:
        corners = itertools.product([0.0, 1.0], repeat=aux.model.agents)
        return moves_with_rewards(aux.model, np.array(list(corners)))
    states, actions, next_states = np.nonzero(aux.model.possible)
    # Rewards that are not released only fill their place in the trajectory, so the first step's will do.
    return Moves(states, actions, next_states, environment.reward_table()[0, states, actions])


def moves_with_rewards(model: Model, rewards: Floats) -> Moves:
    """Each move once for each row of `rewards`."""
    states, actions, next_states = (part.repeat(len(rewards)) for part in np.nonzero(model.possible))
    return Moves(states, actions, next_states, np.tile(rewards, (len(states) // len(rewards), 1)))


# A trajectory as JSON: "states", "actions" and "rewards".
TrajectoryJson = dict[str, Any]

# The search keeps a table of all pairs of moves for each step.
MAX_PAIRS = 20_000_000


@dataclass(frozen=True)
class Scope:
    """Whose release is seen, and how far two neighbouring trajectories may differ."""

    name: str
    one_agent: bool = False
    one_change: bool = False


ALL_AGENTS = Scope("all agents")
ONE_AGENT = Scope("one agent", one_agent=True)
ONE_COMPONENT = Scope("all agents, one changed component", one_change=True)


@dataclass(frozen=True)
class WorstPair:
    first: TrajectoryJson
    second: TrajectoryJson
    agents: tuple[int, ...]
    distance: float  # in units of the noise's scale, in the norm that suits the noise


def worst_pair(aux: Aux, environment: Environment, scope: Scope) -> WorstPair:
    """Find exactly the neighbours under `scope` whose releases lie farthest apart, for any agent seen."""
    moves, everyone = all_moves(aux, environment), tuple(range(aux.model.agents))
    if len(moves) ** 2 * aux.model.horizon > MAX_PAIRS:
        raise UsageError(
            f"this model has {len(moves):,} moves at each of {aux.model.horizon} steps; "
            f"the search for the worst pair is limited to {MAX_PAIRS:,} pairs of moves in all"
        )
    groups = [(agent,) for agent in everyone] if scope.one_agent else [everyone]
    pairs = (_farthest(aux, moves, agents, scope.one_change) for agents in groups)
    return max(pairs, key=lambda pair: pair.distance)


def _farthest(aux: Aux, moves: Moves, agents: tuple[int, ...], one_change: bool) -> WorstPair:
    norm, starts = norm_of(aux), aux.model.start > 0
    changes = _changes(moves, aux.private_rewards) * one_change
    totals = _best_totals(
        moves, moves.statistics(aux)[:, list(agents)], norm, changes, allowed=int(one_change)
    )

    spare = int(one_change) - one_change * _differ(moves.states)
    opening = np.take_along_axis(totals[0], spare.clip(0)[None], axis=0)[0]
    opening[~np.outer(starts[moves.states], starts[moves.states])] = -np.inf
    picked = [np.unravel_index(opening.argmax(), opening.shape)]
    left = spare[picked[0]]
    for table in totals[1:]:
        left -= changes[picked[-1]]
        first, second = (moves.states == moves.next_states[move] for move in picked[-1])
        best = np.where(np.outer(first, second), table[left], -np.inf).argmax()
        picked.append(np.unravel_index(best, opening.shape))
    first_path, second_path = (_path(moves, np.array(side)) for side in zip(*picked, strict=True))
    return WorstPair(first_path, second_path, agents, float(opening.max() ** (1 / norm)))


def _best_totals(moves: Moves, table: Floats, norm: int, changes: Ints, allowed: int) -> list[Floats]:
    """For each step, (changes left, X, X): the most distance^norm from that pair of moves to the end."""
    groups = np.flatnonzero(np.diff(moves.states, prepend=-1))
    left = np.arange(allowed + 1)[:, None, None] - changes
    ahead, totals = np.zeros((allowed + 1, len(groups), len(groups))), []
    for statistics in table[::-1]:
        points = np.ascontiguousarray(statistics.reshape(-1, len(moves)).T)
        gain = cdist(points, points, "sqeuclidean" if norm == 2 else "cityblock")
        later = ahead[left.clip(0), moves.next_states[:, None], moves.next_states]
        totals.append(np.where(left >= 0, gain + later, -np.inf))
        ahead = np.maximum.reduceat(np.maximum.reduceat(totals[-1], groups, axis=1), groups, axis=2)
    return totals[::-1]


def _changes(moves: Moves, count_rewards: bool) -> Ints:
    """(X, X): in how many of joint action, next state and released rewards two moves differ."""
    rewards = (moves.rewards[:, None] != moves.rewards).any(axis=-1) & count_rewards
    return _differ(moves.actions) + _differ(moves.next_states) + rewards


def _differ(values: Ints) -> Ints:
    return (values[:, None] != values).astype(np.int64)


def _path(moves: Moves, picked: Ints) -> TrajectoryJson:
    return {
        "states": [*moves.states[picked].tolist(), int(moves.next_states[picked[-1]])],
        "actions": moves.actions[picked].tolist(),
        "rewards": moves.rewards[picked].tolist(),
    }
