"""Training one learner, while keeping what its users were given along the way."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from learners import Environment
from learners.arrays import Floats, Ints
from madp_audit.claims import ApproximateDP
from madp_audit.maldp.comparison import default_level
from madp_audit.maldp.study.design import Effort
from madp_audit.maldp.training import Setup, make_batches, users_to_learn

_RESAMPLES = 2000


@dataclass(frozen=True)
class RegretCurve:
    """Regret per episode so far: the mean over seeds, and a 95% bootstrap interval at each checkpoint."""

    episodes: Ints
    mean: Floats
    low: Floats
    high: Floats
    level: float = 0.25  # a learner has learnt once its mean stays under this

    def at(self, episodes: int) -> tuple[float, float, float]:
        """Mean, low and high at the last checkpoint up to `episodes`."""
        index = np.searchsorted(self.episodes, episodes, side="right") - 1
        return self.mean[index], self.low[index], self.high[index]

    @property
    def episodes_to_learn(self) -> int | None:
        return users_to_learn(self.episodes, self.mean, self.level)


@dataclass(frozen=True)
class User:
    """What the user of one episode of a real run was given."""

    episode: int
    aux: Any  # MA-LDP's Aux, or another learner's Survey
    environment: Environment


@dataclass(frozen=True)
class TrainingRun:
    claim: ApproximateDP | None
    regret: RegretCurve
    users: tuple[User, ...]  # about one for each power of ten of episodes, in each watched seed


def run_learner(setup: Setup, effort: Effort, seed: int, rng: np.random.Generator) -> TrainingRun:
    """Train one learner and keep some of its users. Learners with one `seed` meet the same environments."""
    stream = int(rng.integers(2**32))
    batches = make_batches(setup, episodes=effort.episodes, seeds=effort.seeds, seed=seed, stream=stream)
    environments = batches[0].environments()
    calibrated = setup.calibrated(environments[0].model)
    users: list[User] = []

    def keep(snapshot: Any) -> None:
        episode = snapshot.episodes + 1
        if not users or len(str(episode)) > len(str(users[-1].episode)):
            watched = enumerate(environments[: effort.watched_seeds])
            users.extend(User(episode, snapshot.aux.of_run(run), each) for run, each in watched)

    runs = [
        batch.run(calibrated.calibration, None if number else keep) for number, batch in enumerate(batches)
    ]
    episodes, level = runs[0].episodes, default_level(setup, environments[0])
    rates = np.concatenate([each.regret for each in runs]) / episodes
    return TrainingRun(calibrated.claim, _curve(episodes, rates, level, rng), tuple(users))


def _curve(episodes: Ints, regret: Floats, level: float, rng: np.random.Generator) -> RegretCurve:
    seeds = len(regret)
    weights = rng.multinomial(seeds, np.full(seeds, 1 / seeds), _RESAMPLES) / seeds
    low, high = np.quantile(weights @ regret, [0.025, 0.975], axis=0)
    return RegretCurve(episodes, regret.mean(axis=0), low, high, level)
