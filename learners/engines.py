"""Two ways to get the summed releases of the users who share one policy.

- `episodes` plays every user, who walks the environment and calls the real release code. Seeds advance
  together. For a local MA-LDP it is the algorithm as written, with a new plan for every user, unless `growth`
  or `batch` is given.
- `epochs` fixes the policy for an epoch, so visits are multinomial and the summed noise is one draw. That
  draw is exact for Gaussian and Laplace noise, and under aggregated trust. For `privunit` it is the normal
  limit. For other noises it is exact up to 32 users (100 for the one-coordinate ones), and the normal limit
  beyond. MA-LDP's shared rewards take 12 rounds of averaging an epoch, of which the talk's update makes 4
  gradient rounds.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from learners.arrays import Floats, Ints
from learners.environment import BatchedEnvironment, Trajectory
from learners.releases import Aux, assemble, release, value_features
from learners.simulation import CHUNK_ENTRIES


@dataclass(frozen=True)
class Epoch:
    releases: Floats  # (R, H, n, C), summed over the users. The server gets these and no other field.
    visits: Ints  # (R, H, S)
    trajectory: Trajectory | None = None  # of each run's last user, if users were played one by one


def play_each_user(
    env: BatchedEnvironment, aux: Aux, policy: Ints, users: int, rng: np.random.Generator
) -> Epoch:
    """Sum an epoch as the algorithm is written: every user walks the environment and calls `release`."""
    model = env.model
    entries_a_user = aux.scale.size + policy.size * model.dim
    chunk = max(1, CHUNK_ENTRIES // entries_a_user)
    cells = np.arange(0, policy.size, model.states).reshape(policy.shape[:2])
    releases, visits = np.zeros(aux.scale.shape), np.zeros(policy.size, dtype=np.int64)
    for done in range(0, users, chunk):
        played = env.play(policy, min(chunk, users - done), rng)
        releases += release(aux, played, rng).sum(axis=0)
        visits += np.bincount((cells + played.states[..., :-1]).ravel(), minlength=policy.size)
    last = Trajectory(played.states[-1], played.actions[-1], played.rewards[-1])
    return Epoch(releases, visits.reshape(policy.shape), last)


def draw_whole_epoch(
    env: BatchedEnvironment, aux: Aux, policy: Ints, users: int, rng: np.random.Generator
) -> Epoch:
    """Sum an epoch from multinomial counts of the moves and one draw of the summed noise."""
    if users <= aux.randomiser.listed_up_to:
        return play_each_user(env, aux, policy, users, rng)
    counts = env.count_moves(policy, users, rng)
    sources, destinations = env.model.links
    features = value_features(aux, np.arange(env.model.states), policy)[..., sources]
    rewards = env.rewards_under(policy)[:, :, sources].swapaxes(-1, -2)
    statistics = assemble(
        aux, features, aux.values[..., destinations], sources, policy[..., sources], rewards
    )
    statistics *= aux.inverse_scale[..., None]
    epoch = _MoveCounts(users, statistics, counts[..., sources, destinations].astype(np.float64))
    return Epoch(aux.scale * aux.randomiser.total(epoch, aux.scale > 0, rng), counts.sum(axis=-1))


@dataclass(frozen=True)
class _MoveCounts:
    users: int
    values: Floats  # (R, H, n, C, X): of each kind of move
    counts: Floats  # (R, H, X): how many users made it

    def total(self, function: Callable[[Floats], Floats]) -> Floats:
        return (function(self.values) @ self.counts[:, :, None, :, None])[..., 0]


ENGINES = {"epochs": draw_whole_epoch, "episodes": play_each_user}
