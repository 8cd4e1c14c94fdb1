"""An arm is one learner trained on many seeds, and a probe watches it, knowing the true model.

Every arm meets the same environments, seed for seed.
"""

import json
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from learners import Aux, Environment, Snapshot
from learners.arrays import Floats, Ints
from learners.environment import BatchedEnvironment
from madp_audit.accounting import profile_of
from madp_audit.maldp.releases.pairs import ALL_AGENTS, worst_pair
from madp_audit.maldp.releases.trained import release_on
from madp_audit.maldp.training import Batch, Setup, entries_a_seed, make_batches
from madp_audit.parallel import sweep
from madp_audit.progress import Progress

CONSENSUS_MARKS = (1, 3, 10, 30, 100, 300, 1000)
# The error jumps from step to step, so it is averaged over a few episodes up to each mark.
_MARK_OF = {round(share * mark): mark for mark in CONSENSUS_MARKS for share in np.linspace(0.75, 1, 12)}
# Above any finite privacy loss here, so that only outputs outside the other support count.
_ANY_EPSILON = 1e12


class Probe(Protocol):
    def __call__(self, snapshot: Snapshot) -> None: ...

    def results(self) -> dict[str, Floats]: ...


class Lemmas:
    """Probes the confidence set and optimism: the worst over all replannings, steps and agents of a run."""

    def __init__(self, environments: Sequence[Environment]) -> None:
        self._theta = np.stack([each.theta for each in environments])[:, :, None]
        optimal_q = BatchedEnvironment(environments).optimal_q
        layers = enumerate(environments[0].model.layers)
        self._optimal_q = [optimal_q[:, step, layer.states].swapaxes(1, 2)[:, None] for step, layer in layers]
        self._reach, self._shortfall = np.zeros((2, len(environments)))

    def __call__(self, snapshot: Snapshot) -> None:
        error = (snapshot.estimate.theta - self._theta)[..., None]
        stretched = np.linalg.solve(snapshot.estimate.whitener.swapaxes(-1, -2), error)[..., 0]
        reach = np.linalg.norm(stretched, axis=-1) / snapshot.radius
        self._reach = np.maximum(self._reach, reach.max(axis=(1, 2)))
        for best, q in zip(self._optimal_q, snapshot.plan.q, strict=True):
            self._shortfall = np.maximum(self._shortfall, (best - q).max(axis=(1, 2, 3)))

    def results(self) -> dict[str, Floats]:
        """reach: the Sigma-norm of the error in theta, over beta. shortfall: how far Q fell below Q*."""
        return {"reach": self._reach, "shortfall": self._shortfall}


class Agreement:
    """How far the worst agent's rewards, and the optimal Q for those rewards, are from the true ones.

    Only the states that a user can meet at a step count.
    """

    def __init__(self, environments: Sequence[Environment]) -> None:
        self._env = BatchedEnvironment(environments)
        self._errors: dict[int, list[tuple[Floats, Floats]]] = {}

    def __call__(self, snapshot: Snapshot) -> None:
        if snapshot.episodes not in _MARK_OF:
            return
        env, model = self._env, self._env.model
        believed = np.einsum("hsap,rnp->rhnsa", model.psi, snapshot.aux.weights)
        value, q_error = np.zeros(believed[:, 0].shape[:-1]), np.zeros(env.runs)
        for step in reversed(range(model.horizon)):
            q = believed[:, step] + np.einsum("rsat,rnt->rnsa", env.kernel[:, step], value)
            q_error = np.maximum(
                q_error,
                abs(q - env.optimal_q[:, None, step])[:, :, model.reachable[step]].max(axis=(1, 2, 3)),
            )
            value = q.max(axis=-1)
        reward_error = abs(believed.swapaxes(1, 2) - env.mean_rewards[:, None])[:, :, model.reachable].max(
            axis=(1, 2, 3)
        )
        self._errors.setdefault(_MARK_OF[snapshot.episodes], []).append((reward_error, q_error))

    def results(self) -> dict[str, Floats]:
        rewards, q = np.stack([np.mean(each, axis=0) for each in self._errors.values()], axis=-1)
        return {"rewards": rewards, "Q": q}


class Supports:
    """For the first run's last user: the chance of a release that another trajectory could not have given."""

    def __init__(self, environments: Sequence[Environment]) -> None:
        self._environment = environments[0]

    def __call__(self, snapshot: Snapshot) -> None:
        self._aux = snapshot.aux

    def results(self) -> dict[str, Floats]:
        aux = self._aux.of_run(0)
        profile = profile_of(release_on(aux, worst_pair(aux, self._environment, ALL_AGENTS)))
        return {"log_delta": np.array([profile.log_delta_bounds(_ANY_EPSILON)[0]])}


class Formula:
    """Each plan's term of the talk's regret formula (3): the mean over agents of V*^i - V^i."""

    def __init__(self, environments: Sequence[Environment]) -> None:
        self._env = BatchedEnvironment(environments)
        self._terms: list[tuple[Floats, Floats, Floats]] = []

    def __call__(self, snapshot: Snapshot) -> None:
        env, model = self._env, self._env.model
        believed = np.einsum("hsap,rnp->rhsan", model.psi, snapshot.aux.weights)
        paid = np.take_along_axis(believed, snapshot.policy[..., None, None], axis=3)[:, :, :, 0]
        best = played = np.zeros((env.runs, model.states, model.agents))
        moves = env.moves(snapshot.policy)
        for step in reversed(range(model.horizon)):
            best = (believed[:, step] + env.kernel[:, step] @ best[:, None]).max(axis=2)
            played = paid[:, step] + moves[:, step] @ played
        optimum = best.mean(axis=-1) @ model.start
        estimate = snapshot.plan.q[0].max(axis=2).mean(axis=1) @ model.start[model.layers[0].states]
        start = np.full(env.runs, float(snapshot.episodes))
        self._terms.append((start, optimum - played.mean(axis=-1) @ model.start, optimum - estimate))

    def results(self) -> dict[str, Floats]:
        """(R, plans) each: the users before a plan, and its term with V^i read in two ways."""
        return dict(zip(("starts", "played", "estimated"), np.stack(self._terms, axis=-1), strict=True))


PROBES: dict[str, Callable[[Sequence[Environment]], Probe]] = {
    "lemmas": Lemmas,
    "agreement": Agreement,
    "supports": Supports,
    "formula": Formula,
}


@dataclass(frozen=True)
class Arm:
    """One learner on many seeds. Its fields seed its draws, so any change to them changes its numbers."""

    setup: Setup
    episodes: int
    seeds: int
    probe: str = ""

    @property
    def stream(self) -> int:
        return zlib.crc32(json.dumps([self.setup.to_json(), self.episodes, self.seeds, self.probe]).encode())


@dataclass(frozen=True)
class ArmResult:
    """What was measured on one arm. Every array but `episodes` has a row for each seed."""

    arm: Arm
    episodes: Ints
    regret: Floats  # cumulative, at each of `episodes`
    random_regret: Floats  # the regret of one episode of random play
    variance: Floats  # of the noise on the noisiest coordinate of MA-LDP's last release
    probed: Mapping[str, Floats] = field(default_factory=dict)

    def at(self, episodes: int | None = None) -> Floats:
        """Each seed's regret at a checkpoint, by default the last."""
        return self.regret[:, self.episodes.tolist().index(episodes or self.arm.episodes)]


Data = Mapping[Any, ArmResult]


def measure(
    arms: Iterable[Arm], *, seed: int, workers: int | None, scheduler: str | None, progress: Progress
) -> dict[Arm, ArmResult]:
    """Train each arm. Its numbers depend on that arm and the seed, and not on what else is measured."""
    tasks = [
        (arm, batch)
        for arm in sorted(dict.fromkeys(arms), key=_size, reverse=True)
        for batch in make_batches(
            arm.setup,
            episodes=arm.episodes,
            seeds=arm.seeds,
            seed=seed,
            stream=arm.stream,
        )
    ]
    parts: dict[Arm, list[ArmResult]] = {}
    for part in sweep(
        _measure, tasks, workers=workers, scheduler=scheduler, progress=progress, stage="theorems"
    ):
        parts.setdefault(part.arm, []).append(part)
    return {arm: _joined(each) for arm, each in parts.items()}


def _size(arm: Arm) -> int:
    """The size of an arm's model. Large ones go first, so that no worker is left with a long last task."""
    return entries_a_seed(arm.setup, arm.setup.environment(0, 0).model)


def _measure(task: tuple[Arm, Batch]) -> ArmResult:
    arm, batch = task
    environments = batch.environments()
    probe = PROBES[arm.probe](environments) if arm.probe in PROBES else None
    runs = batch.run(arm.setup.calibrated(environments[0].model).calibration, probe)
    variance = np.array([_variance(aux) if isinstance(aux, Aux) else np.nan for aux in runs.aux])
    random_regret = BatchedEnvironment(environments).random_regret()
    return ArmResult(
        arm, runs.episodes, runs.regret, random_regret, variance, probe.results() if probe else {}
    )


def _variance(aux: Aux) -> float:
    return float((aux.scale**2 * aux.randomiser.variance(aux.scale > 0)).max())


def _joined(parts: list[ArmResult]) -> ArmResult:
    first = parts[0]
    regret, random_regret, variance = (
        np.concatenate([getattr(part, name) for part in parts])
        for name in ("regret", "random_regret", "variance")
    )
    probed = {name: np.concatenate([part.probed[name] for part in parts]) for name in first.probed}
    return ArmResult(first.arm, first.episodes, regret, random_regret, variance, probed)
