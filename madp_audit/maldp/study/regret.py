"""Training one learner, while keeping what its users were given along the way."""

from dataclasses import dataclass

import numpy as np

from learners import Aux, Environment, Snapshot, train
from learners.arrays import Floats, Ints
from madp_audit.claims import ApproximateDP
from madp_audit.maldp.study.design import Effort
from madp_audit.maldp.training import Setup

# A learner counts as having learnt once its mean regret per episode stays under this. Chance play loses 0.8.
LEARNT_REGRET = 0.25
_RESAMPLES = 2000


@dataclass(frozen=True)
class RegretCurve:
    """Regret per episode so far: the mean over seeds, and a 95% bootstrap interval at each checkpoint."""

    episodes: Ints
    mean: Floats
    low: Floats
    high: Floats

    def at(self, episodes: int) -> tuple[float, float, float]:
        """Mean, low and high at the last checkpoint up to `episodes`."""
        index = np.searchsorted(self.episodes, episodes, side="right") - 1
        return self.mean[index], self.low[index], self.high[index]

    @property
    def episodes_to_learn(self) -> int | None:
        learning = np.flatnonzero(self.mean >= LEARNT_REGRET)
        first = learning[-1] + 1 if learning.size else 0
        return int(self.episodes[first]) if first < len(self.episodes) else None


@dataclass(frozen=True)
class User:
    """What the user of one episode of a real run was given."""

    episode: int
    aux: Aux
    environment: Environment


@dataclass(frozen=True)
class TrainingRun:
    claim: ApproximateDP | None
    regret: RegretCurve
    users: tuple[User, ...]  # about one for each power of ten of episodes, in each watched seed


def run_learner(setup: Setup, effort: Effort, seed: int, rng: np.random.Generator) -> TrainingRun:
    """Train one learner and keep some of its users. Learners with one `seed` meet the same environments."""
    environments = [setup.environment(seed, index) for index in range(effort.seeds)]
    calibrated = setup.calibrated(environments[0].model)
    users: list[User] = []

    def keep(snapshot: Snapshot) -> None:
        episode = snapshot.episodes + 1
        if not users or len(str(episode)) > len(str(users[-1].episode)):
            watched = enumerate(environments[: effort.watched_seeds])
            users.extend(User(episode, snapshot.aux.of_run(run), each) for run, each in watched)

    settings = setup.settings()
    runs = train(
        environments, calibrated.calibration, settings, episodes=effort.episodes, rng=rng, watch=keep
    )
    return TrainingRun(
        calibrated.claim, _curve(runs.episodes, runs.regret / runs.episodes, rng), tuple(users)
    )


def _curve(episodes: Ints, regret: Floats, rng: np.random.Generator) -> RegretCurve:
    seeds = len(regret)
    weights = rng.multinomial(seeds, np.full(seeds, 1 / seeds), _RESAMPLES) / seeds
    low, high = np.quantile(weights @ regret, [0.025, 0.975], axis=0)
    return RegretCurve(episodes, regret.mean(axis=0), low, high)
