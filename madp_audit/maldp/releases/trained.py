"""The learner's own release code as an audit target, with the law that it says it has."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

import learners
from learners import Aux, Environment, Trajectory
from learners.arrays import Bools, Floats
from learners.surveys import Survey
from madp_audit.errors import UsageError
from madp_audit.maldp.releases import loss_laws
from madp_audit.maldp.releases.guarantees import SingleValue, law_of, profile_of_pair
from madp_audit.maldp.releases.loss_laws import LossLaw
from madp_audit.maldp.releases.pairs import ALL_AGENTS, Scope, TrajectoryJson, WorstPair, worst_pair
from madp_audit.maldp.releases.surveys import SurveyRelease, far_pair
from madp_audit.maldp.setups import release_name
from madp_audit.maldp.training import Setup, run_training
from madp_audit.mechanisms import Mechanism, Noise


@dataclass(frozen=True, eq=False, repr=False)
class Release(Mechanism):
    """All that the pair's agents send for one user. It is drawn on this one pair of trajectories."""

    aux: Aux
    pair: WorstPair
    caveats: tuple[str, ...] = field(default=(), kw_only=True)

    def __repr__(self) -> str:
        return release_name("learners.release", self.caveats)

    def __call__(
        self, x: TrajectoryJson, rng: np.random.Generator | None = None, size: int | None = None
    ) -> Floats:
        return self._seen(learners.release(self.aux, Trajectory(**x), rng, size))

    def are_neighbours(self, first: Any, second: Any) -> bool:
        return first in self.worst_pair() and second in self.worst_pair()

    def worst_pair(self) -> tuple[TrajectoryJson, TrajectoryJson]:
        return self.pair.first, self.pair.second

    def parts(self) -> tuple[Any, ...]:
        return (profile_of_pair(self.aux, self.pair.distance, self.live.size, self._shifts, self.caveats),)

    @abstractmethod
    def loss_law(self) -> LossLaw:
        """The exact law of the privacy loss of a release of the first trajectory."""

    @cached_property
    def live(self) -> Bools:
        """The coordinates that carry anything. The others must be 0."""
        return self._seen(self.aux.scale) > 0

    @cached_property
    def _scale(self) -> Floats:
        return self._seen(self.aux.scale)[self.live]

    @property
    def _shifts(self) -> Floats:
        first, second = map(self._centre, self.worst_pair())
        return second - first

    def _centre(self, x: TrajectoryJson) -> Floats:
        """What the randomiser is given on each live coordinate."""
        return self._seen(learners.statistic(self.aux, Trajectory(**x)) * self.aux.inverse_scale)[self.live]

    def _seen(self, values: Floats) -> Floats:
        if len(self.pair.agents) < self.aux.model.agents:
            values = values[..., list(self.pair.agents), :]
        return values.reshape(*values.shape[:-3], np.prod(values.shape[-3:]))

    def _live_part(self, outcomes: Floats) -> Floats:
        """The live coordinates of each outcome; NaN where something was sent on another one."""
        sent = outcomes.compress(self.live, axis=1)
        sent[outcomes[:, ~self.live].any(axis=1)] = np.nan
        return sent


@dataclass(frozen=True, eq=False, repr=False)
class NoisyRelease(Release):
    noise: Noise

    def log_density(self, outcomes: Floats, x: TrajectoryJson) -> Floats:
        total = self.noise.log_density(self._noise_in(outcomes, x)).sum(axis=1)
        return np.where(np.isnan(total), -np.inf, total)

    def ranks(self, outcomes: Floats, x: TrajectoryJson, rng: np.random.Generator) -> Floats:
        return self.noise.ranks(self._noise_in(outcomes, x), rng)

    def loss_law(self) -> LossLaw:
        return loss_laws.of_shifts(self.noise, self._shifts)

    def _centre(self, x: TrajectoryJson) -> Floats:
        return self.noise.snap(super()._centre(x))

    def _noise_in(self, outcomes: Floats, x: TrajectoryJson) -> Floats:
        """The noise that each outcome implies, with NaN where none could."""
        sent, centre = self._live_part(outcomes), self._centre(x)
        quotients = sent / self._scale
        noise = self.noise.snap(quotients)
        if noise is not quotients:
            noise[noise * self._scale != sent] = np.nan
        noise -= centre
        low, high = self.noise.support
        if np.isfinite([low, high]).any():
            # The learner's sum and product were rounded, so compare with ends that are rounded alike.
            noise.clip(low, high, out=noise)
            noise[(sent < self._scale * (centre + low)) | (sent > self._scale * (centre + high))] = np.nan
        return noise


@dataclass(frozen=True, eq=False, repr=False)
class OneCoordinateRelease(Release):
    """One live coordinate of all agents' release goes through the mechanism; the rest are 0."""

    mechanism: SingleValue

    def log_density(self, outcomes: Floats, x: TrajectoryJson) -> Floats:
        picked, values = self._sent(outcomes)
        density = np.full(len(outcomes), -np.inf)
        for rows, statistic in self._by_statistic(picked, x):
            density[rows] = self.mechanism.log_density(values[rows], statistic)
        return density - np.log(self._scale.size)

    def ranks(self, outcomes: Floats, x: TrajectoryJson, rng: np.random.Generator) -> Floats:
        picked, values = self._sent(outcomes)
        ranks = np.full((len(outcomes), 2), np.nan)
        ranks[:, 0] = (picked + rng.random(len(picked))) / self._scale.size
        for rows, statistic in self._by_statistic(picked, x):
            ranks[rows, 1:] = self.mechanism.ranks(values[rows], statistic, rng)
        return ranks

    def loss_law(self) -> LossLaw:
        first, second = map(self._centre, self.worst_pair())
        return loss_laws.of_one_coordinate(self.mechanism, first, second)

    def _by_statistic(self, picked: np.ndarray, x: TrajectoryJson) -> Iterator[tuple[Bools, float]]:
        """The outcomes whose coordinates held the same value, with that value. Many coordinates share one."""
        statistics = self._centre(x)[picked]
        return ((statistics == each, each) for each in np.unique(statistics))

    def _sent(self, outcomes: Floats) -> tuple[np.ndarray, Floats]:
        """Which coordinate was sent, and the mechanism's output there; NaN if more than one was."""
        sent = self._live_part(outcomes)
        picked = (sent != 0).argmax(axis=1)
        values = sent.sum(axis=1) / self._scale[picked] / self._scale.size
        return picked, np.where(np.count_nonzero(sent, axis=1) <= 1, values, np.nan)


def release_on(aux: Aux | Survey, pair: WorstPair, caveats: tuple[str, ...] = ()) -> Release | SurveyRelease:
    if isinstance(aux, Survey):
        return SurveyRelease(aux, pair, caveats)
    law = law_of(aux)
    if isinstance(law, Noise):
        return NoisyRelease(aux, pair, law, caveats=caveats)
    return OneCoordinateRelease(aux, pair, law, caveats=caveats)


def pair_to_audit(aux: Aux | Survey, environment: Environment, scope: Scope = ALL_AGENTS) -> WorstPair:
    return far_pair(aux) if isinstance(aux, Survey) else worst_pair(aux, environment, scope)


def trained_release(setup: Setup, *, episodes: int = 10**9, seed: int = 0) -> Release | SurveyRelease:
    """Train a learner, and make an audit target of what all agents send for its last user.

    Args:
        setup: What to train. It must add noise.
        episodes: How many users the learner serves.
        seed: The seed of the training run.

    Returns:
        A `Mechanism` that runs the learner's own release code on the two trajectories whose releases lie
        farthest apart, or for "pooled" and "ldp-obi" far apart. `audit` and `profile_of` take it as it is.
        Its name and its assumptions say so if the guarantee is joint DP, or if shared rewards leak beside it.

    Example:
        >>> from madp_audit import ApproximateDP
        >>> from madp_audit.accounting import profile_of
        >>> release = trained_release(Setup(noise="laplace", horizon=3), episodes=10)
        >>> profile_of(release).satisfies(ApproximateDP(1.0))
        True
    """
    training = run_training(setup, episodes=episodes, seeds=1, seed=seed, workers=1)
    if not training.aux:
        raise UsageError("a learner of your own has no release that is known here; pass its code to audit")
    aux = training.aux[0]
    return release_on(aux, pair_to_audit(aux, training.environments[0]), setup.caveats)
