"""Every move that a user can make, and what the learner's own code would release for it."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from learners import Aux, Environment, Model
from learners.arrays import Floats, Ints
from learners.releases import step_statistics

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
    """With the environment's rewards or, if rewards are part of the release, with any in [0, 1].

    A distance between releases is convex in the rewards, so the corners of that cube stand for all of it.
    """
    if aux.private_rewards:
        corners = itertools.product([0.0, 1.0], repeat=aux.model.agents)
        return moves_with_rewards(aux.model, np.array(list(corners)))
    states, actions, next_states = np.nonzero(aux.model.possible)
    return Moves(states, actions, next_states, environment.rewards[:, states, actions].T)


def moves_with_rewards(model: Model, rewards: Floats) -> Moves:
    """Each move once for each row of `rewards`."""
    states, actions, next_states = (part.repeat(len(rewards)) for part in np.nonzero(model.possible))
    return Moves(states, actions, next_states, np.tile(rewards, (len(states) // len(rewards), 1)))
