"""What `pooled` and `ldp-obi` have in common: each user sends one vector, and the server learns from sums.

The vector is linear in the counts of the user's moves and rewards. So the same code gives one user's vector
and, from the counts of a whole epoch, their sum.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np

from learners.arrays import Floats, Ints, Shape, require_count
from learners.environment import Trajectory, require_possible
from learners.model import Model
from learners.randomisers import Noise, Rng
from learners.simulation import Cohort

# Any two vectors of this length are at most 1 apart, which is what the noise is sized for.
RADIUS = 0.5
_INSIDE = RADIUS * (1 - 1e-12)


class VectorRandomiser(Protocol):
    """An unbiased randomiser of the vectors along the last axis."""

    @property
    def variance(self) -> float: ...

    def randomise(self, x: Floats, rng: Rng, /) -> Floats: ...

    def sample_sum(self, rng: np.random.Generator, count: int, shape: Shape, /) -> Floats:
        """The summed errors of `count` outputs."""


@dataclass(frozen=True)
class VectorNoise:
    """Independent noise on every coordinate, after `snap` has put the vector on the noise's grid."""

    noise: Noise
    snap: Callable[[Floats], Floats] = np.asarray

    @property
    def variance(self) -> float:
        return self.noise.variance

    def randomise(self, x: Floats, rng: Rng) -> Floats:
        return self.snap(x) + self.noise.sample(rng, x.shape)

    def sample_sum(self, rng: np.random.Generator, count: int, shape: Shape) -> Floats:
        return self.noise.sample_sum(rng, count, shape)


@dataclass(frozen=True)
class Channel:
    """How vectors in the ball of `RADIUS` under the `norm` are hidden: by each user, or once in each sum."""

    randomiser: VectorRandomiser
    norm: int
    aggregated: bool = False

    def send(self, vectors: Floats, rng: Rng) -> Floats:
        """What leaves a user's device."""
        if self.aggregated:
            return getattr(self.randomiser, "snap", np.asarray)(vectors)
        return self.randomiser.randomise(vectors, rng)

    def close(self, sums: Floats, rng: Rng) -> Floats:
        """What the learner gets of an epoch's summed messages."""
        return self.randomiser.randomise(sums, rng) if self.aggregated else sums

    def variance(self, users: Floats) -> Floats:
        """Of the noise on each coordinate of what `close` gives."""
        return self.randomiser.variance * (np.ones(users.shape) if self.aggregated else users)


class Survey(ABC):
    """What the users of one plan are asked. It is fixed before they arrive, and is the `aux` of a release.

    `policy` is (R, H, S). `estimates` holds, by name, whatever else the vector depends on.
    """

    def __init__(
        self,
        model: Model,
        channel: Channel,
        private_rewards: bool,
        policy: Ints,
        estimates: dict[str, Floats],
    ) -> None:
        self.model, self.channel, self.private_rewards = model, channel, private_rewards
        self.policy, self.estimates = policy, estimates

    @abstractmethod
    def vector(self, moves: Floats, rewards: Floats) -> Floats:
        """(..., R, C), from the counts of the moves (..., R, H, S, S) and their rewards (..., R, H, S)."""

    @property
    def width(self) -> int:
        """The coordinates of a user's vector."""
        nobody = np.zeros((*self.policy.shape, self.model.states))
        return self.vector(nobody, nobody[..., 0]).shape[-1]

    def of_run(self, run: int) -> "Survey":
        """The part that belongs to one run, with an axis of one run."""
        estimates = {name: array[[run]] for name, array in self.estimates.items()}
        return type(self)(self.model, self.channel, self.private_rewards, self.policy[[run]], estimates)

    def statistic(self, states: Ints, actions: Ints, rewards: Floats) -> Floats:
        """(..., R, C): each user's vector, from a path (..., R, H) and the reporting agent's rewards.

        A step that leaves the policy is not counted. Whatever the path, the vector is kept within the ball.
        """
        runs, steps = np.ogrid[: len(self.policy), : self.model.horizon]
        followed = self.policy[runs, steps, states[..., :-1]] == actions
        places = np.eye(self.model.states)[states]
        visits = places[..., :-1, :] * followed[..., None]
        vectors = self.vector(visits[..., None] * places[..., 1:, None, :], visits * rewards[..., None])
        lengths = np.linalg.norm(vectors, self.channel.norm, axis=-1, keepdims=True)
        return vectors * (_INSIDE / np.maximum(lengths, _INSIDE))

    def user_statistic(self, trajectory: Trajectory, agent: int) -> Floats:
        """(C,): the vector of one user of a single run, as `agent` reports it."""
        require_possible(self.model, trajectory)
        return self.statistic(trajectory.states, trajectory.actions, trajectory.rewards[..., agent])[0]

    def release(self, trajectory: Trajectory, agent: int, rng: Rng = None, size: int | None = None) -> Floats:
        """The message of one user. Of all agents only one sends it, picked without regard to the data."""
        vector = self.user_statistic(trajectory, agent)
        if size is not None:
            vector = np.broadcast_to(vector, (require_count("size", size, least=0), vector.size))
        return self.channel.send(vector, rng)

    def by_action(self, table: Floats, blocks: Floats) -> Floats:
        """(..., R, B, S, A, W), from (..., R, H, S, W): under the policy's action, and summed over blocks."""
        chosen = self.policy[..., None] == np.arange(self.model.joint_actions)
        if len(blocks) == 1:
            weighted = np.moveaxis(chosen * blocks[0, :, None, None], 1, -1)
            return (weighted @ table.swapaxes(-2, -3))[..., None, :, :, :]
        return (chosen[..., None] * table[..., None, :])[..., : len(blocks), :, :, :]

    def by_successor(self, moves: Floats) -> Floats:
        """(..., R, H, S, W), from (..., R, H, S, S)."""
        ends, real = (part[np.arange(self.model.states), self.policy] for part in self.model.successors)
        return (
            np.take_along_axis(moves, np.broadcast_to(ends, (*moves.shape[:-1], ends.shape[-1])), -1) * real
        )


def move_blocks(model: Model) -> Floats:
    """(B, H): which steps share their chances. A last step with chances of its own is not worth learning."""
    steps = model.horizon
    return np.ones((1, steps)) if model.stationary else np.eye(max(steps - 1, 1), steps)


def reward_blocks(model: Model) -> Floats:
    """(B, H): which steps share their rewards."""
    return np.eye(model.horizon) if model.step_rewards else np.ones((1, model.horizon))


class SurveyLearner(ABC):
    """A `Learner` that asks a survey. `known` (R, H, S, A) holds the mean rewards, if they are public."""

    SURVEY: ClassVar[type[Survey]]
    GROWTH: ClassVar[dict[bool, float]]  # by whether sums are aggregated
    survey: Survey

    def __init__(
        self,
        model: Model,
        channel: Channel,
        runs: int,
        rng: np.random.Generator,
        known: Floats | None = None,
        *,
        growth: float | None = None,
        batch: int = 1,
        play_each_user: bool = False,
    ) -> None:
        self.model, self.channel, self.rng, self.known = model, channel, rng, known
        self.growth, self._play_each_user = growth or self.GROWTH[channel.aggregated], play_each_user
        self.batch = batch
        self.done = np.zeros(runs, dtype=np.int64)
        self.state = self._first_state(runs)

    @classmethod
    @abstractmethod
    def width(cls, model: Model, private_rewards: bool) -> int:
        """The coordinates of a user's vector."""

    @abstractmethod
    def plan(self) -> tuple[Ints, Ints]:
        """Set `survey`, and return its policy and the users to ask."""

    @abstractmethod
    def greedy_policy(self) -> Ints:
        """(R, H, S): the best policy by the estimates alone, with no bonus."""

    @abstractmethod
    def _first_state(self, runs: int) -> dict[str, Floats]: ...

    @abstractmethod
    def _update(self, sums: Floats, users: Floats) -> None: ...

    def learn(self, cohort: Cohort) -> None:
        sums = self._play(cohort) if self._play_each_user else self._draw(cohort)
        self.receive(sums, cohort.users, self.rng)

    def receive(self, sums: Floats, users: Ints, rng: Rng) -> None:
        """Learn from an epoch's summed messages (R, C). If they are trusted, `rng` draws their noise here."""
        self._update(self.channel.close(sums, rng), users.astype(np.float64))
        self.done = self.done + users

    def _ask(self, policy: Ints, estimates: dict[str, Floats]) -> None:
        self.survey = self.SURVEY(self.model, self.channel, self.known is None, policy, estimates)

    def _scheduled(self) -> Floats:
        return np.maximum(self.done * (self.growth - 1), self.batch)

    def _play(self, cohort: Cohort) -> Floats:
        sums = np.zeros((len(self.done), self.width(self.model, self.known is None)))
        for played, present in cohort.trajectories():
            reporters = self.rng.integers(self.model.agents, size=(*present.shape, 1, 1))
            rewards = np.take_along_axis(played.rewards, reporters, axis=-1)[..., 0]
            sent = self.channel.send(self.survey.statistic(played.states, played.actions, rewards), self.rng)
            sums += (sent * present[..., None]).sum(axis=0)
        return sums

    def _draw(self, cohort: Cohort) -> Floats:
        sums = self.survey.vector(cohort.counts().astype(np.float64), cohort.rewards().mean(axis=-1))
        if self.channel.aggregated:
            return sums
        errors = self.channel.randomiser.sample_sum
        return sums + [errors(self.rng, users, sums.shape[1:]) for users in cohort.users.tolist()]


def backward_induction(
    model: Model, runs: int, q_of: Callable[[int, Floats], Floats], rng: np.random.Generator
) -> Ints:
    """(R, H, S): the greedy policy, with ties broken at random.

    `q_of(step, V)` gives Q (R, S, A) from the values (R, S, A, W) of each action's successors.
    """
    ends, real = model.successors
    ends = np.where(real, ends, ends[..., :1])
    q = np.empty((runs, model.horizon, model.states, model.joint_actions))
    value = np.zeros((runs, model.states))
    for step in reversed(range(model.horizon)):
        q[:, step] = q_of(step, value[:, ends])
        value = last_axis_max(q[:, step])
    return (q + 1e-11 * rng.random(q.shape)).argmax(axis=-1)


def last_axis_max(array: Floats) -> Floats:
    """Several times quicker than `max(axis=-1)` where that axis is short."""
    return np.ascontiguousarray(np.moveaxis(array, -1, 0)).max(axis=0)


def block_of(blocks: int, step: int) -> int:
    return min(step, blocks - 1)
