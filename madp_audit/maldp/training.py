"""Training a learner under a privacy target, on many seeds."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from learners import Aux, Calibration, Cohort, Environment, Model, Runs, train
from learners.arrays import Floats, Ints, require_count
from learners.environment import BatchedEnvironment
from learners.releases import reward_term_count, term_count
from learners.simulation import MAX_EPISODES, serve_users
from learners.surveys import Channel, Survey, SurveyLearner
from madp_audit.claims import ApproximateDP, claim_to_json
from madp_audit.errors import UsageError
from madp_audit.maldp.environments import as_usage_errors
from madp_audit.maldp.setups import Setup, survey_learner
from madp_audit.parallel import sweep
from madp_audit.presentation import Presentable
from madp_audit.progress import Progress, Update, shown_in_notebooks, silent

__all__ = ["Setup", "Training", "run_training"]

# Called at each replanning, with an object that has the `episodes` so far and the next users' `aux`.
Watch = Callable[[Any], None]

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

    def run(self, calibration: Calibration | Channel | None, watch: Watch | None = None) -> Runs:
        setup, environments = self.setup, self.environments()
        entropy = np.random.SeedSequence(self.seed, spawn_key=(1, self.stream, self.indices.start))
        rng, settings = np.random.default_rng(entropy), setup.settings()
        with as_usage_errors():
            if calibration is not None and not isinstance(calibration, Channel):
                return train(
                    environments, calibration, settings, episodes=self.episodes, rng=rng, watch=watch
                )
            env = BatchedEnvironment(environments)
            if calibration is None:
                assert callable(setup.learner)
                return serve_users(env, setup.learner(env.model, env.runs, rng), self.episodes, rng)
            learner = survey_learner(setup, env.model, calibration, env.runs, rng, env.mean_rewards)
            runs = serve_users(env, _Watched(learner, watch), self.episodes, rng)
            return replace(runs, aux=tuple(map(learner.survey.of_run, range(env.runs))))


@dataclass(frozen=True)
class _Watched:
    learner: SurveyLearner
    watch: Watch | None

    @property
    def episodes(self) -> int:
        return int(self.learner.done.min())

    @property
    def aux(self) -> Survey:
        return self.learner.survey

    def plan(self) -> tuple[Ints, Ints]:
        planned = self.learner.plan()
        if self.watch:
            self.watch(self)
        return planned

    def learn(self, cohort: Cohort) -> None:
        self.learner.learn(cohort)


def make_batches(setup: Setup, *, episodes: int, seeds: int, seed: int, stream: int = 0) -> list[Batch]:
    size = min(max(_BATCH_ENTRIES // entries_a_seed(setup, setup.environment(seed, 0).model), 1), _MAX_BATCH)
    count = math.ceil(seeds / size)
    edges = [seeds * number // count for number in range(count + 1)]
    return [Batch(setup, episodes, seed, range(*ends), stream) for ends in pairwise(edges)]


def entries_a_seed(setup: Setup, model: Model) -> int:
    """The size of the largest array that one run needs."""
    moves, steps = int(model.possible.sum()), model.horizon
    if setup.learner == "ma-ldp":
        width = term_count(model.dim) + reward_term_count(model, setup.settings().reward_gram)
        statistics = max(moves, steps * len(model.links[0])) * model.agents * width
    else:
        statistics = moves * model.dim * (1 if model.stationary else steps)
    return max(steps * model.possible.size, statistics)


def users_to_learn(episodes: Ints, rates: Floats, level: float) -> int | None:
    """The first checkpoint from which the regret per episode so far, `rates`, stays under `level`."""
    learning = np.flatnonzero(rates >= level)
    first = learning[-1] + 1 if learning.size else 0
    return int(episodes[first]) if first < len(episodes) else None


@dataclass(frozen=True, kw_only=True, repr=False)
class Training(Presentable):
    """What `run_training` returns: each seed's regret, and what is guaranteed. It prints as a table.

    Attributes:
        setup: What was trained.
        seed: The seed that all randomness came from.
        episodes: The checkpoints, about twelve a decade.
        regret: (seeds, checkpoints), the exact cumulative regret.
        policy: (seeds, horizon, states), the joint actions that each seed's last user played.
        aux: What each seed's last plan gave its users. A learner of your own has none.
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
    aux: tuple[Any, ...]
    environments: tuple[Environment, ...]
    repaired_solves: int
    claim: ApproximateDP | None
    proved: bool
    policy: Ints | None = None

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
    def privacy(self) -> str | None:
        """The kind of guarantee that `claim` is: "local DP" or "joint DP". None if there is no claim."""
        return None if self.claim is None else self.setup.privacy

    def users_to_learn(self, level: float) -> int | None:
        """The checkpoint from which the mean regret per episode stays under `level`; None if none does."""
        return users_to_learn(self.episodes, self.mean_regret / self.episodes, level)

    @property
    def notes(self) -> list[str]:
        """What the run does and does not guarantee."""
        if callable(self.setup.learner):
            notes = ["This learner is your own, so nothing is known about its privacy."]
        elif self.claim is None:
            notes = ["No noise was added, so nothing is private."]
        elif self.proved and self.setup.trust == "aggregated":
            notes = [f"Each epoch's noisy sum is {self.claim} for every user in it, given aux."]
        elif self.proved:
            notes = [f"Each user's release, all agents and steps together, is {self.claim} given aux."]
        else:
            notes = [
                f"The talk claims {self.claim} for this noise. It may be false: `madp-audit report` tests it."
            ]
        if self.claim is not None:
            notes += self.setup.caveats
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
            "privacy": self.privacy,
            "episodes": self.episodes.tolist(),
            "mean_regret": self.mean_regret.tolist(),
            "standard_error": None if error is None else error.tolist(),
            "policy": None if self.policy is None else self.policy[0].tolist(),
            "repaired_solves": self.repaired_solves,
            "notes": self.notes,
        }

    def _brief(self) -> str:
        users, guarantee = (
            self.episodes[-1],
            f"{self.claim}, {self.privacy}" if self.claim else "no guarantee",
        )
        return f"{users:.3g} users, regret per episode {self.mean_regret[-1] / users:.3g}, {guarantee}"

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


@shown_in_notebooks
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
    """Train independent learners, with noise that is sized for the setup's privacy target.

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
    setup = checked_setup(setup, episodes, seeds, seed)
    calibrated = setup.calibrated(setup.environment(seed, 0).model)
    batches = make_batches(setup, episodes=int(episodes), seeds=int(seeds), seed=int(seed))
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
        seed=int(seed),
        episodes=runs[0].episodes,
        regret=np.concatenate([each.regret for each in runs]),
        policy=np.concatenate([each.policy for each in runs if each.policy is not None]),
        aux=tuple(_on_model(aux, environments[0].model) for each in runs for aux in each.aux),
        environments=environments,
        repaired_solves=sum(int(each.repairs.sum()) for each in runs),
        claim=calibrated.claim,
        proved=calibrated.proved,
    )


def checked_setup(setup: Setup, episodes: int, seeds: int, seed: int) -> Setup:
    """Refuse a run that is too long, and fill in the one size that follows from its length."""
    with as_usage_errors():
        episodes = require_count("episodes", episodes, most=MAX_EPISODES)
        require_count("seeds", seeds, most=MAX_SEEDS)
        require_count("seed", seed, least=0)
    if setup.settings().engine == "episodes" and episodes > MAX_PLAYED_EPISODES:
        raise UsageError(f"the episodes engine plays at most {MAX_PLAYED_EPISODES:,} episodes; use epochs")
    if setup.env == "hard-to-learn" and setup.hard_for is None:
        return replace(setup, hard_for=episodes)
    return setup


def _on_model(aux: Aux | Survey, model: Model) -> Aux | Survey:
    """With this process's model in place of a worker's copy."""
    if isinstance(aux, Aux):
        return replace(aux, model=model)
    return type(aux)(model, aux.channel, aux.private_rewards, aux.policy, aux.estimates)


def _reporter(batch: Batch, progress: Progress) -> Watch:
    # An epoch drawn at once costs the same whatever its length, and lengths grow geometrically.
    measure = math.log1p if batch.setup.engine == "epochs" else float

    def report(snapshot: Any) -> None:
        done = snapshot.episodes
        progress(Update("training", measure(done), measure(batch.episodes), f"{done:,} episodes"))

    return report
