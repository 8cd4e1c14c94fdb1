"""The one vector that a user of `pooled` or `ldp-obi` sends, as an audit target."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from learners import Trajectory
from learners.arrays import Floats
from learners.surveys import Survey
from madp_audit.accounting import profile_of
from madp_audit.errors import UsageError
from madp_audit.maldp.releases import loss_laws
from madp_audit.maldp.releases.guarantees import channel_law, on_audited_pair
from madp_audit.maldp.releases.loss_laws import LossLaw
from madp_audit.maldp.releases.pairs import TrajectoryJson, WorstPair
from madp_audit.maldp.setups import release_name
from madp_audit.mechanisms import Additive, Mechanism, PrivUnitG

_MAX_TABLE = 50_000_000
_STARTS, _ROUNDS = 8, 6


@dataclass(frozen=True, eq=False, repr=False)
class SurveyRelease(Mechanism):
    """What the learner gets of one user: their message, or under aggregation the noisy sum of it alone.

    Other users of the epoch would shift that sum by the same amount on both trajectories.
    """

    aux: Survey
    pair: WorstPair
    caveats: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return release_name(f"learners.{type(self.aux).__name__}.release", self.caveats)

    def __call__(
        self, x: TrajectoryJson, rng: np.random.Generator | None = None, size: int | None = None
    ) -> Floats:
        return self.aux.channel.close(self.aux.release(Trajectory(**x), 0, rng, size), rng)

    @cached_property
    def law(self) -> PrivUnitG | Additive:
        return channel_law(self.aux.channel, self.aux.width)

    def log_density(self, outcomes: Floats, x: TrajectoryJson) -> Floats:
        return self.law.log_density(outcomes, self._centre(x))

    def ranks(self, outcomes: Floats, x: TrajectoryJson, rng: np.random.Generator) -> Floats:
        return self.law.ranks(outcomes, self._centre(x), rng)

    def are_neighbours(self, first: Any, second: Any) -> bool:
        ours = first in self.worst_pair() and second in self.worst_pair()
        return ours and self.law.are_neighbours(self._centre(first), self._centre(second))

    def worst_pair(self) -> tuple[TrajectoryJson, TrajectoryJson]:
        return self.pair.first, self.pair.second

    def parts(self) -> tuple[Any, ...]:
        """The upper bounds are those of the whole ball, so they do not rest on the search for the pair."""
        noise = self.law.noise if isinstance(self.law, Additive) else None
        return (on_audited_pair(profile_of(self.law), noise, self._shifts(), self.caveats),)

    def loss_law(self) -> LossLaw | None:
        """The exact law of the privacy loss of a release of the first trajectory, if the noise is added."""
        return loss_laws.of_shifts(self.law.noise, self._shifts()) if isinstance(self.law, Additive) else None

    def _centre(self, x: TrajectoryJson) -> Floats:
        return self.aux.user_statistic(Trajectory(**x), 0)

    def _shifts(self) -> Floats:
        snap = self.law.noise.snap if isinstance(self.law, Additive) else np.asarray
        return np.asarray(snap(self._centre(self.pair.second)) - snap(self._centre(self.pair.first)))


def far_pair(survey: Survey) -> WorstPair:
    """Two paths of the policy whose vectors lie far apart.

    From several starts, it takes the two extreme paths along a direction, then their difference as the next.
    """
    table, norm, rng = _step_vectors(survey), survey.channel.norm, np.random.default_rng(0)
    pairs = []
    for direction in rng.standard_normal((_STARTS, table.shape[-1])):
        for _ in range(_ROUNDS):
            first, second = (_extreme_path(survey, sign * (table @ direction)) for sign in (1, -1))
            gap = np.subtract(*(survey.user_statistic(Trajectory(**path), 0) for path in (first, second)))
            direction = gap if norm == 2 else np.sign(gap)
            pairs.append(WorstPair(first, second, (0,), float(np.linalg.norm(gap, norm))))
    return max(pairs, key=lambda pair: pair.distance)


def _step_vectors(survey: Survey) -> Floats:
    """(H, S, W, 2, C): what each move of the policy adds to the vector, with a reward of 0 and of 1."""
    model = survey.model
    steps, states = model.horizon, model.states
    ends = model.successors[0][np.arange(states), survey.policy[0]]
    shape = (states, ends.shape[-1], 2)
    if (entries := steps**2 * states**2 * int(np.prod(shape))) > _MAX_TABLE:
        raise UsageError(
            f"the search for a pair to audit would take {entries:,} numbers, past the limit of {_MAX_TABLE:,}"
        )
    state, end, reward = np.indices(shape)
    vectors = []
    for step in range(steps):
        moves, rewards = np.zeros((*shape, 1, steps, states, states)), np.zeros((*shape, 1, steps, states))
        moves[state, end, reward, 0, step, state, ends[step, state, end]] = 1
        rewards[state, end, reward, 0, step, state] = reward
        vectors.append(survey.vector(moves, rewards)[..., 0, :])
    return np.array(vectors)


def _extreme_path(survey: Survey, scores: Floats) -> TrajectoryJson:
    """The path with the greatest sum of `scores` (H, S, W, 2)."""
    model, policy = survey.model, survey.policy[0]
    ends, real = (part[np.arange(model.states), policy] for part in model.successors)
    totals, ahead = np.where(real[..., None], scores, -np.inf), np.zeros(model.states)
    for step in reversed(range(model.horizon)):
        totals[step] += ahead[ends[step]][..., None]
        ahead = totals[step].max(axis=(1, 2))
    states, rewards = [int(np.where(model.start > 0, ahead, -np.inf).argmax())], []
    for step in range(model.horizon):
        end, reward = divmod(int(totals[step, states[-1]].argmax()), 2)
        states.append(int(ends[step, states[-1], end]))
        rewards.append([float(reward)] * model.agents)
    actions = policy[np.arange(model.horizon), states[:-1]].tolist()
    return {"states": states, "actions": actions, "rewards": rewards}
