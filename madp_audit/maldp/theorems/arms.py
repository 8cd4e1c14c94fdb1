"""An arm is one learner trained on many seeds. Every arm meets the same environments, seed for seed."""

import zlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from learners.arrays import Floats, Ints
from learners.worlds import Worlds
from madp_audit.maldp.theorems.probes import PROBES
from madp_audit.maldp.theorems.results import Topic
from madp_audit.maldp.training import Setup
from madp_audit.maldp.training.batches import Batch, entries_a_seed, make_batches
from madp_audit.parallel import sweep
from madp_audit.progress import Progress

Choice = TypeVar("Choice")


@dataclass(frozen=True)
class Arm:
    setup: Setup
    episodes: int
    seeds: int
    probe: str = ""


@dataclass(frozen=True)
class Plan:
    quick: bool
    alpha: float

    def pick(self, *, full: Choice, quick: Choice) -> Choice:
        return quick if self.quick else full

    @property
    def seeds(self) -> int:
        return self.pick(full=64, quick=16)

    @property
    def growth(self) -> float:
        return self.pick(full=1.1, quick=1.35)

    def arm(self, episodes: int, *, seeds: int | None = None, probe: str = "", **choices: Any) -> Arm:
        return Arm(Setup(**{"growth": self.growth, **choices}), episodes, seeds or self.seeds, probe)


@dataclass(frozen=True)
class Measured:
    """Every array but `episodes` has a row for each seed."""

    arm: Arm
    episodes: Ints
    regret: Floats  # cumulative, at each of `episodes`
    aimless: Floats  # the regret of one episode of random play
    variance: Floats  # of the noise on the noisiest coordinate of the last user's release
    probed: Mapping[str, Floats] = field(default_factory=dict)

    def at(self, episodes: int | None = None) -> Floats:
        """Each seed's regret at a checkpoint, by default the last."""
        return self.regret[:, self.episodes.tolist().index(episodes or self.arm.episodes)]


Data = Mapping[Any, Measured]


@dataclass(frozen=True)
class Experiment:
    """`arms` names what to train, before anything is seen. `conclude` gets results under the same keys."""

    id: str
    arms: Callable[[Plan], Mapping[Any, Arm]]
    conclude: Callable[[Data, Plan], Topic]


def measure(
    arms: Iterable[Arm], *, seed: int, workers: int | None, scheduler: str | None, progress: Progress
) -> dict[Arm, Measured]:
    """An arm's numbers depend on that arm and the seed, and not on what else is measured."""
    tasks = [
        (arm, batch)
        for arm in sorted(dict.fromkeys(arms), key=_size, reverse=True)
        for batch in make_batches(
            arm.setup,
            episodes=arm.episodes,
            seeds=arm.seeds,
            seed=seed,
            stream=zlib.crc32(repr(arm).encode()),
        )
    ]
    parts: dict[Arm, list[Measured]] = {}
    for part in sweep(
        _measure, tasks, workers=workers, scheduler=scheduler, progress=progress, stage="theorems"
    ):
        parts.setdefault(part.arm, []).append(part)
    return {arm: _joined(each) for arm, each in parts.items()}


def _size(arm: Arm) -> int:
    """Large models go first, so that no worker is left with a long task at the end."""
    return entries_a_seed(arm.setup.environment(0, 0).model)


def _measure(task: tuple[Arm, Batch]) -> Measured:
    arm, batch = task
    environments = batch.environments()
    probe = PROBES[arm.probe](environments) if arm.probe else None
    runs = batch.run(arm.setup.calibrated(environments[0].model).calibration, probe)
    variance = np.array([(aux.scale**2 * aux.randomiser.variance(aux.scale > 0)).max() for aux in runs.aux])
    aimless = Worlds(environments).random_regret()
    return Measured(arm, runs.episodes, runs.regret, aimless, variance, probe.results() if probe else {})


def _joined(parts: list[Measured]) -> Measured:
    first = parts[0]
    regret, aimless, variance = (
        np.concatenate([getattr(part, name) for part in parts]) for name in ("regret", "aimless", "variance")
    )
    probed = {name: np.concatenate([part.probed[name] for part in parts]) for name in first.probed}
    return Measured(first.arm, first.episodes, regret, aimless, variance, probed)
