"""All the experiments, and the run that trains each arm of the chosen ones once and concludes."""

from collections.abc import Iterable

from learners.arrays import require_count
from madp_audit.claims import require_alpha
from madp_audit.errors import UsageError, unknown_name
from madp_audit.maldp.theorems import (
    action_rule,
    bounded_laplace,
    consensus,
    coordination,
    epsilon,
    gaussian_laplace,
    growth,
    lemmas,
    orders,
    uniform,
)
from madp_audit.maldp.theorems.arms import Experiment, ExperimentConfig, measure
from madp_audit.maldp.theorems.results import Theorems
from madp_audit.maldp.theorems.statistics import LEARNT_SHARE
from madp_audit.maldp.training import as_usage_errors
from madp_audit.progress import Progress, silent

EXPERIMENTS = (
    epsilon.EXPERIMENT,
    gaussian_laplace.EXPERIMENT,
    growth.EXPERIMENT,
    coordination.EXPERIMENT,
    action_rule.EXPERIMENT,
    orders.EXPERIMENT,
    orders.AGENTS_EXPERIMENT,
    bounded_laplace.EXPERIMENT,
    uniform.EXPERIMENT,
    *lemmas.EXPERIMENTS,
    consensus.EXPERIMENT,
)
CLAIMS = tuple(experiment.id for experiment in EXPERIMENTS)


def run_theorems(
    *,
    quick: bool = False,
    seed: int = 0,
    alpha: float = 0.05,
    only: str | Iterable[str] | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Theorems:
    """Test the claims about MA-LDP's regret, confidence sets and consensus on the running learner.

    No claim's result depends on which others are tested.

    Args:
        quick: Use fewer seeds and shorter grids, which takes seconds and leaves more inconclusive.
        seed: The same seed gives the same numbers, on any number of workers.
        alpha: The chance of any wrong verdict on one claim, below 0.5.
        only: The name of a claim to test, or several, from `CLAIMS`. By default all are tested.
        workers: How many processes to use. By default a long job gets all cores.
        scheduler: The address of a Dask scheduler to run on instead.
        progress: Called with updates that have `stage`, `done`, `total` and `detail`.

    Returns:
        The results, with `topics`, one for each claim, their `checks` and `to_json()`. A check has a
        `setting`, a `finding` and a `verdict`: supported, contradicted or inconclusive.

    Example:
        >>> found = run_theorems(quick=True, only="consensus", workers=1)
        >>> check = found.checks[-1]
        >>> print(f"{check.setting}: {check.verdict}")
        both least-squares problems: supported
    """
    config, experiments = ExperimentConfig(quick, require_alpha(alpha)), _chosen(only)
    if config.alpha >= 0.5:
        raise UsageError(f"alpha must be below 0.5 for one-sided tests, not {alpha!r}")
    with as_usage_errors():
        seed = require_count("seed", seed, least=0)
    wanted = [experiment.arms(config) for experiment in experiments]
    arms = [arm for each in wanted for arm in each.values()]
    measured = measure(arms, seed=seed, workers=workers, scheduler=scheduler, progress=progress)
    topics = [
        experiment.conclude({key: measured[arm] for key, arm in each.items()}, config)
        for experiment, each in zip(experiments, wanted, strict=True)
    ]
    fewest, most = min(arm.seeds for arm in arms), max(arm.seeds for arm in arms)
    method = _method(config, str(fewest) if fewest == most else f"{fewest} to {most}")
    return Theorems(
        topics=tuple(topics), method=method, quick=quick, seed=seed, seeds=fewest, alpha=config.alpha
    )


def _chosen(only: str | Iterable[str] | None) -> list[Experiment]:
    names = [only] if isinstance(only, str) else list(only or CLAIMS)
    for name in names:
        if name not in CLAIMS:
            raise unknown_name("claim", str(name), CLAIMS)
    return [experiment for experiment in EXPERIMENTS if experiment.id in names]


def _method(config: ExperimentConfig, seeds: str) -> tuple[str, ...]:
    return (
        f"Each learner is trained on {seeds} independent seeds, paired on the environment. Unless a claim "
        "says otherwise, that is the network with 2 agents, 1 node, d = 2 and H = 5, at (1, 1e-05), with "
        "the joint rule.",
        "All but the consensus runs use the epochs engine: a variant of the algorithm that replans only when "
        "the number of users has grown by a factor, and learns rewards in batches.",
        "Tests are one-sided, in both directions, with Holm's correction over all tests of a claim at "
        f"alpha = {config.alpha:g}. Intervals in brackets are at level {1 - config.alpha:g} each, "
        "uncorrected.",
        f"Nothing is concluded from noisy learners that are not clearly below {LEARNT_SHARE:g} of random "
        "play's regret.",
        "The talk's theorems compare upper bounds. Its bound is shown with its constant set to 1.",
        *(
            ["This quick run has few seeds and short grids, so more is left inconclusive."]
            if config.quick
            else []
        ),
    )
