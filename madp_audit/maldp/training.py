"""Training the MA-LDP learner under a privacy target, on many seeds."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from learners import (
    Aux,
    Calibration,
    Environment,
    LearnerError,
    Model,
    Runs,
    Settings,
    Snapshot,
    coordination,
    hard_to_learn,
    network,
    train,
)
from learners.arrays import Floats, Ints, require_count
from learners.releases import term_count
from learners.training import MAX_EPISODES
from madp_audit.claims import ApproximateDP, claim_to_json
from madp_audit.errors import UsageError, unknown_name
from madp_audit.maldp.calibration import Calibrated, calibrate_learner
from madp_audit.mechanisms import Noise
from madp_audit.parallel import sweep
from madp_audit.progress import Progress, Update, silent

_ENVIRONMENTS: dict[str, Any] = {
    "network": network,
    "hard-to-learn": hard_to_learn,
    "coordination": coordination,
}
_SIZES = {
    "network": ("agents", "nodes", "dim", "horizon"),
    "hard-to-learn": ("dim", "horizon", "hard_for"),
    "coordination": ("horizon",),
}


@contextmanager
def as_usage_errors() -> Iterator[None]:
    try:
        yield
    except LearnerError as error:
        raise UsageError(str(error)) from error


@dataclass(frozen=True, kw_only=True)
class Setup:
    """What to train: the noise, its privacy target, the environment and the learner's choices.

    The defaults are the reference instance at (1, 1e-5). A size that is None takes the environment's default.

    Args:
        noise: "gaussian", "laplace", "uniform", "bounded-laplace", "discrete-laplace", "discrete-gaussian",
            "piecewise", "randomized-response" or "none"; or a `Noise` whose scale is to be calibrated.
        epsilon: The target for all that one user releases in one episode. Uniform noise ignores it.
        delta: The target's delta. Noises that give pure DP ignore it.
        calibration: "exact" is the least noise that the accountant proves enough. "textbook" follows the
            talk that introduced MA-LDP, and its claim may be false.
        gamma: Gives "bounded-laplace" the talk's bound, scale^gamma, and its false claim of (epsilon, 0).
        env: "network", "hard-to-learn", "coordination", or your own `learners.Environment`.
        agents: How many agents the network has.
        nodes: How many nodes lie between the network's entry and its goal.
        dim: The transition features of each agent.
        horizon: The steps in an episode.
        hard_for: The number of episodes that sets the gap of "hard-to-learn". By default it is the run's.
        rule: How agents act: "joint", "max-min", "common" or "random".
        rewards: "shared" without noise, "private" inside the budget, or "public" and known in advance.
        graph: Who averages reward parameters with whom: "random", "ring" or "disconnected".
        engine: "episodes" plays every user. "epochs" draws the sum of all users between two plans at once.
        growth: Replan when the number of users has grown by this factor. None means after every user for
            "episodes", and 1.05 for "epochs".
        bonus: The radius of optimism: "tuned", which learns sooner, or "theory", which is proved.

    Example:
        >>> Setup(noise="laplace", agents=3).environment(seed=0, index=0).model.states
        27
    """

    noise: str | Noise = "gaussian"
    epsilon: float = 1.0
    delta: float = 1e-5
    calibration: str = "exact"
    gamma: float | None = None
    env: str | Environment = "network"
    agents: int | None = None
    nodes: int | None = None
    dim: int | None = None
    horizon: int | None = None
    hard_for: int | None = None
    rule: str = Settings.rule
    rewards: str = Settings.rewards
    graph: str = Settings.graph
    engine: str = Settings.engine
    growth: float | None = Settings.growth
    bonus: str = Settings.bonus

    def settings(self) -> Settings:
        """The learner's choices, as `learners.train` takes them."""
        with as_usage_errors():
            return Settings(**{field.name: getattr(self, field.name) for field in fields(Settings)})

    def environment(self, seed: int, index: int) -> Environment:
        """The environment of run `index` under `seed`. Setups that differ only in the learner share it."""
        if isinstance(self.env, Environment):
            self._sizes("your own environment", ())
            return self.env
        if not isinstance(self.env, str) or self.env not in _ENVIRONMENTS:
            raise unknown_name("environment", str(self.env), _ENVIRONMENTS)
        signs = np.random.SeedSequence(seed, spawn_key=(0, index))
        with as_usage_errors():
            return _ENVIRONMENTS[self.env](**self._sizes(self.env, _SIZES[self.env]), seed=signs)

    def calibrated(self, model: Model) -> Calibrated:
        """Size the noise for `model`, and say what is claimed for it and whether that is proved."""
        target, private = ApproximateDP(self.epsilon, self.delta), self.rewards == "private"
        return calibrate_learner(
            model, self.noise, self.calibration, target, gamma=self.gamma, private_rewards=private
        )

    def to_json(self) -> dict[str, Any]:
        """The fields as JSON values, with a name in place of a noise or an environment of your own."""
        described = {field.name: getattr(self, field.name) for field in fields(self)}
        described["noise"] = self.noise if isinstance(self.noise, str) else self.noise.name
        described["env"] = self.env if isinstance(self.env, str) else "custom"
        return described

    def _sizes(self, name: str, allowed: tuple[str, ...]) -> dict[str, int]:
        sizes = {size: getattr(self, size) for size in sorted(set().union(*_SIZES.values()))}
        for size, value in sizes.items():
            if (
                size not in allowed
                and value is not None
                and (name, size, value) != ("hard-to-learn", "agents", 1)
            ):
                raise UsageError(f"{name} takes no {size.replace('_', '-')}")
        return {size: sizes[size] for size in allowed if sizes[size] is not None}


_MAX_BATCH = 64
_BATCH_ENTRIES = 2**22


@dataclass(frozen=True)
class Batch:
    """Some of the seeds, trained together. Batches depend on the problem alone, so workers change no number.

    Batches of another `stream` meet the same environments, with independent users and noise.
    """

    setup: Setup
    episodes: int
    seed: int
    indices: range
    stream: int = 0

    def environments(self) -> list[Environment]:
        return [self.setup.environment(self.seed, index) for index in self.indices]

    def run(self, calibration: Calibration, watch: Callable[[Snapshot], None] | None = None) -> Runs:
        entropy = np.random.SeedSequence(self.seed, spawn_key=(1, self.stream, self.indices.start))
        with as_usage_errors():
            return train(
                self.environments(),
                calibration,
                self.setup.settings(),
                episodes=self.episodes,
                rng=np.random.default_rng(entropy),
                watch=watch,
            )


def make_batches(setup: Setup, *, episodes: int, seeds: int, seed: int, stream: int = 0) -> list[Batch]:
    size = min(max(_BATCH_ENTRIES // entries_a_seed(setup.environment(seed, 0).model), 1), _MAX_BATCH)
    count = math.ceil(seeds / size)
    edges = [seeds * number // count for number in range(count + 1)]
    return [Batch(setup, episodes, seed, range(*ends), stream) for ends in pairwise(edges)]


def entries_a_seed(model: Model) -> int:
    """The size of the largest array that one run needs."""
    moves = max(int(model.possible.sum()), model.horizon * len(model.links[0]))
    statistics = moves * model.agents * (term_count(model.dim) + model.reward_dim)
    return max(model.horizon * model.possible.size, statistics)


@dataclass(frozen=True, kw_only=True, repr=False)
class Training:
    """What `run_training` returns: each seed's regret, and what is guaranteed. It prints as a table.

    Attributes:
        setup: What was trained.
        seed: The seed that all randomness came from.
        episodes: The checkpoints, about twelve a decade.
        regret: (seeds, checkpoints), the exact cumulative regret.
        aux: What each seed's last user was given.
        environments: The environment of each seed.
        repaired_solves: The solves in which the noisy matrix had to be made positive definite.
        claim: What is said of one user's release, given aux; None without noise.
        proved: Whether the accountant sized the noise to meet that claim.

    Example:
        >>> training = run_training(Setup(noise="laplace"), episodes=10, seeds=2)
        >>> str(training.claim), training.proved, training.mean_regret.shape
        ('(1, 0)-DP', True, (10,))
    """

    setup: Setup
    seed: int
    episodes: Ints
    regret: Floats
    aux: tuple[Aux, ...]
    environments: tuple[Environment, ...]
    repaired_solves: int
    claim: ApproximateDP | None
    proved: bool

    @property
    def mean_regret(self) -> Floats:
        """The cumulative regret at each checkpoint, averaged over the seeds."""
        return np.asarray(self.regret.mean(axis=0))

    @property
    def standard_error(self) -> Floats | None:
        """The standard error of `mean_regret`; None for a single seed."""
        seeds = len(self.regret)
        return self.regret.std(axis=0, ddof=1) / np.sqrt(seeds) if seeds > 1 else None

    @property
    def notes(self) -> list[str]:
        """What the run does and does not guarantee."""
        if self.claim is None:
            notes = ["No noise was added, so nothing is private."]
        elif self.proved:
            notes = [f"Each user's release, all agents and steps together, is {self.claim} given aux."]
        else:
            notes = [
                f"The talk claims {self.claim} for this noise. It may be false: `madp-audit report` tests it."
            ]
        if self.claim is not None and self.setup.rewards == "shared":
            notes.append(
                "Rewards were shared without noise, so a user's total privacy loss is infinite; "
                "private or public rewards make it finite."
            )
        if self.repaired_solves:
            notes.append(
                f"Noise spoiled the matrix in {self.repaired_solves:,} solves, which floored its eigenvalues."
            )
        return notes

    def to_json(self) -> dict[str, Any]:
        """The document that `madp-audit train --json` prints."""
        error = self.standard_error
        return {
            "kind": "training",
            "format_version": 1,
            "setup": self.setup.to_json(),
            "seed": self.seed,
            "seeds": len(self.regret),
            "claim": None if self.claim is None else claim_to_json(self.claim),
            "proved": self.proved,
            "episodes": self.episodes.tolist(),
            "mean_regret": self.mean_regret.tolist(),
            "standard_error": None if error is None else error.tolist(),
            "repaired_solves": self.repaired_solves,
            "notes": self.notes,
        }

    def __str__(self) -> str:
        error = self.standard_error
        lines = [f"{'episodes':>10}  {'mean regret':>11}  {'per episode':>11}  {'standard error':>14}"]
        for index, (count, regret) in enumerate(zip(self.episodes, self.mean_regret, strict=True)):
            if str(count).rstrip("0") == "1" or count == self.episodes[-1]:
                spread = "" if error is None else f"{error[index] / count:.2g}"
                lines.append(f"{count:>10.6g}  {regret:>11.4g}  {regret / count:>11.4g}  {spread:>14}")
        return "\n".join([*lines, "", *self.notes])


MAX_SEEDS = 10_000
# The `episodes` engine plays every user, and would need days for more.
MAX_PLAYED_EPISODES = 10**9


def run_training(
    setup: Setup,
    *,
    episodes: int,
    seeds: int = 8,
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Training:
    """Train independent MA-LDP learners, with noise that is sized for the setup's privacy target.

    Args:
        setup: What to train.
        episodes: How many users each learner serves: up to 1e16, or 1e9 with the engine "episodes".
        seeds: How many learners to train, up to 10,000.
        seed: The same seed gives the same numbers, on any number of workers.
        workers: How many processes to use. By default a long job gets all cores.
        scheduler: The address of a Dask scheduler to run on instead.
        progress: Called with updates that have `stage`, `done`, `total` and `detail`.

    Returns:
        A `Training`, with each learner's regret.

    Example:
        >>> training = run_training(Setup(epsilon=2.0, growth=2.0), episodes=1000, seeds=4)
        >>> int(training.episodes[-1]), len(training.regret)
        (1000, 4)
    """
    with as_usage_errors():
        episodes = require_count("episodes", episodes, most=MAX_EPISODES)
        seeds, seed = require_count("seeds", seeds, most=MAX_SEEDS), require_count("seed", seed, least=0)
    if setup.settings().engine == "episodes" and episodes > MAX_PLAYED_EPISODES:
        raise UsageError(f"the episodes engine plays at most {MAX_PLAYED_EPISODES:,} episodes; use epochs")
    if setup.env == "hard-to-learn" and setup.hard_for is None:
        setup = replace(setup, hard_for=episodes)
    calibrated = setup.calibrated(setup.environment(seed, 0).model)
    batches = make_batches(setup, episodes=episodes, seeds=seeds, seed=seed)
    # A lone batch has no use for workers, and here it can tell how far it is.
    alone = len(batches) == 1 and scheduler is None
    run = partial(
        Batch.run,
        calibration=calibrated.calibration,
        watch=_reporter(batches[0], progress) if alone else None,
    )
    runs = sweep(run, batches, workers=workers, scheduler=scheduler, progress=progress, stage="training")
    environments = tuple(each for batch in batches for each in batch.environments())
    return Training(
        setup=setup,
        seed=seed,
        episodes=runs[0].episodes,
        regret=np.concatenate([each.regret for each in runs]),
        aux=tuple(replace(aux, model=environments[0].model) for each in runs for aux in each.aux),
        environments=environments,
        repaired_solves=sum(int(each.repairs.sum()) for each in runs),
        claim=calibrated.claim,
        proved=calibrated.proved,
    )


def _reporter(batch: Batch, progress: Progress) -> Callable[[Snapshot], None]:
    # An epoch drawn at once costs the same whatever its length, and lengths grow geometrically.
    measure = math.log1p if batch.setup.engine == "epochs" else float

    def report(snapshot: Snapshot) -> None:
        done = snapshot.episodes
        progress(Update("training", measure(done), measure(batch.episodes), f"{done:,} episodes"))

    return report
