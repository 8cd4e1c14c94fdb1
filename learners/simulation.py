"""Serving simulated users to any learner, and the exact regret of the policies that it plays."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from learners.arrays import Bools, Floats, Ints, LearnerError, require_count
from learners.environment import BatchedEnvironment, Environment, Trajectory

MAX_EPISODES = 10**16
# Users are played in chunks of about this many array entries, so that memory does not grow with an epoch.
CHUNK_ENTRIES = 2**18
_CHECKPOINTS_A_DECADE = 12


class Cohort:
    """The simulated users who follow one plan, in every run. A learner is given one in `learn`.

    Its `users` holds their number for each run, which is 0 once a run has had all its users.

    Args:
        simulator: The true dynamics, which a learner must not look at.
        policy: (runs, horizon, states), the joint actions that they play.
        users: (runs,), how many they are.
        rng: Draws their episodes.

    Example:
        >>> from learners import riverswim
        >>> class Onlooker:
        ...     def plan(self):
        ...         return np.zeros((1, 20, 6), dtype=int), 100
        ...
        ...     def learn(self, cohort):
        ...         print(cohort.counts().sum())
        >>> runs = simulate([riverswim()], Onlooker(), episodes=100, rng=np.random.default_rng(0))
        2000
    """

    def __init__(
        self, simulator: BatchedEnvironment, policy: Ints, users: Ints, rng: np.random.Generator
    ) -> None:
        self.simulator, self.policy, self.users, self._rng = simulator, policy, users, rng

    def counts(self) -> Ints:
        """(runs, horizon, states, next states): how many of the users made each move."""
        return self._counts

    def rewards(self) -> Floats:
        """(runs, horizon, states, agents): the rewards that the users of `counts` earned, summed."""
        return np.asarray(self._counts.sum(axis=-1)[..., None] * self.simulator.rewards_under(self.policy))

    def trajectories(self) -> Iterator[tuple[Trajectory, Bools]]:
        """Yield the users one by one, drawn apart from `counts`, in chunks with the axes (users, runs).

        With each chunk comes an array (users, runs) that is False where a run has no more users.
        """
        most, chunk = (
            int(self.users.max()),
            max(1, CHUNK_ENTRIES // self.policy.size // self.policy.shape[-1]),
        )
        for first in range(0, most, chunk):
            numbers = np.arange(first, min(first + chunk, most))
            yield self.simulator.play(self.policy, len(numbers), self._rng), numbers[:, None] < self.users

    @cached_property
    def _counts(self) -> Ints:
        return self.simulator.count_moves(self.policy, self.users, self._rng)


class Learner(Protocol):
    """What `simulate` needs of a learner. One object advances several independent runs together.

    Example:
        >>> from learners import riverswim
        >>> class FirstAction:
        ...     def plan(self):
        ...         return np.zeros((1, 20, 6), dtype=int), 1000
        ...
        ...     def learn(self, cohort):
        ...         pass
        >>> runs = simulate([riverswim()], FirstAction(), episodes=5000, rng=np.random.default_rng(0))
        >>> bool(runs.regret[0, -1] > 5000)
        True
    """

    def plan(self) -> tuple[ArrayLike, ArrayLike]:
        """The joint actions (runs, horizon, states), and the users to play them: one number, or one a run."""

    def learn(self, cohort: Cohort) -> None:
        """Learn from the `cohort` of users who followed the last plan."""


@dataclass(frozen=True)
class Runs:
    """What `train` and `simulate` return: the regret of each run, and the state in which it ended.

    Attributes:
        episodes: The checkpoints, about twelve a decade.
        regret: (runs, checkpoints), the exact cumulative regret.
        aux: What each run's last user was given. `simulate` leaves it empty.
        repairs: For each run, MA-LDP's solves in which the noisy matrix had to be made positive definite.
        policy: (runs, horizon, states), the joint actions that each run's last user played.

    Example:
        >>> from learners import AddNoise, FixedScale, Settings, network, train
        >>> from madp_audit.mechanisms import Gaussian
        >>> env, noise = network(agents=1, horizon=2), FixedScale(AddNoise(Gaussian(10.0)))
        >>> runs = train([env], noise, Settings(), episodes=10, rng=np.random.default_rng(0))
        >>> runs.episodes.tolist()
        [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]
    """

    episodes: Ints
    regret: Floats
    aux: tuple[Any, ...]
    repairs: Ints
    policy: Ints | None = None


def checkpoints(episodes: int) -> Ints:
    """Log-spaced episode counts up to `episodes`, with every count up to ten and every power of ten."""
    steps = range(math.ceil(math.log10(episodes) * _CHECKPOINTS_A_DECADE))
    counts = {*range(1, 10), *(round(10 ** (step / _CHECKPOINTS_A_DECADE)) for step in steps)}
    return np.array([*sorted(count for count in counts if count < episodes), episodes], dtype=np.int64)


def simulate(
    environments: Sequence[Environment], learner: Learner, *, episodes: int, rng: np.random.Generator
) -> Runs:
    """Serve simulated users to a learner of your own, and work out its exact regret.

    Args:
        environments: One for each run. They must share one model.
        learner: Any object with `plan` and `learn`, as `Learner` describes.
        episodes: How many users each run serves, up to 1e16.
        rng: Draws the users.

    Returns:
        The `Runs`. Regret is V* minus the value of the policy that was played, both in the true model.

    Example:
        >>> from learners import network
        >>> class Guesser:
        ...     def plan(self):
        ...         return np.random.default_rng(0).integers(4, size=(2, 5, 9)), 10
        ...
        ...     def learn(self, cohort):
        ...         pass
        >>> simulate([network()] * 2, Guesser(), episodes=10, rng=np.random.default_rng(0)).regret.shape
        (2, 10)
    """
    return serve_users(BatchedEnvironment(environments), learner, episodes, rng)


def serve_users(env: BatchedEnvironment, learner: Learner, episodes: int, rng: np.random.Generator) -> Runs:
    marks = checkpoints(require_count("episodes", episodes, most=MAX_EPISODES))
    # Once glibc has freed a block this large, it stops handing temporaries back to the system between epochs.
    # That can halve the time of `epochs` on 64 seeds, which benchmarks/learner_speed.py measures.
    np.empty(30 * 2**20, dtype=np.uint8)
    curve, done = np.zeros((env.runs, len(marks))), np.zeros(env.runs, dtype=np.int64)
    last = np.zeros(env.optimal_q.shape[:-1], dtype=np.int64)
    while done.min() < episodes:
        policy, users = _checked_plan(env, learner.plan())
        users = np.minimum(users, episodes - done)
        curve += np.clip(marks - done[:, None], 0, users[:, None]) * env.regret(policy)[:, None]
        np.copyto(last, policy, where=users[:, None, None] > 0)
        learner.learn(Cohort(env, policy, users, rng))
        done += users
    return Runs(marks, curve, (), np.zeros(env.runs, dtype=np.int64), last)


def _checked_plan(env: BatchedEnvironment, planned: tuple[ArrayLike, ArrayLike]) -> tuple[Ints, Ints]:
    if not isinstance(planned, tuple) or len(planned) != 2:
        raise LearnerError("plan() must return a policy and a number of users")
    policy, users = map(np.asarray, planned)
    shape, actions = env.optimal_q.shape[:-1], env.model.joint_actions
    if policy.shape != shape or policy.dtype.kind not in "iu" or policy.min() < 0 or policy.max() >= actions:
        raise LearnerError(
            f"a policy has the shape (runs, horizon, states) = {shape}, and whole numbers from 0 to "
            f"{actions - 1}; this one is {policy.dtype} in the shape {policy.shape}"
        )
    if users.shape not in ((), shape[:1]) or users.dtype.kind not in "iu" or users.min() < 1:
        raise LearnerError(f"a plan serves a whole number of users, at least 1, not {planned[1]!r:.60}")
    return policy.astype(np.int64), np.minimum(users.astype(np.uint64), MAX_EPISODES).astype(np.int64)
