"""All the experiments, and the run that trains each arm of the chosen ones once and concludes."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from learners.arrays import require_count
from madp_audit.claims import require_alpha
from madp_audit.errors import UsageError, unknown_name
from madp_audit.maldp.calibration import TALK_NOISES
from madp_audit.maldp.designs import Design, instance_text
from madp_audit.maldp.environments import as_usage_errors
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
    rewards,
    uniform,
)
from madp_audit.maldp.theorems.arms import Arm, Data, measure
from madp_audit.maldp.theorems.config import Experiment, ExperimentConfig
from madp_audit.maldp.theorems.results import Theorems
from madp_audit.maldp.theorems.statistics import LEARNT_SHARE
from madp_audit.maldp.theorems.unsettled import withheld
from madp_audit.progress import Progress, shown_in_notebooks, silent

EXPERIMENTS = (
    epsilon.EXPERIMENT,
    gaussian_laplace.EXPERIMENT,
    growth.EXPERIMENT,
    coordination.EXPERIMENT,
    rewards.EXPLORATION,
    orders.EXPERIMENT,
    orders.AGENTS_EXPERIMENT,
    bounded_laplace.EXPERIMENT,
    uniform.EXPERIMENT,
    *lemmas.EXPERIMENTS,
    consensus.EXPERIMENT,
    action_rule.EXPERIMENT,
    rewards.FORMULA,
)
CLAIMS = tuple(experiment.id for experiment in EXPERIMENTS)


@shown_in_notebooks
def run_theorems(
    *,
    quick: bool = False,
    seed: int = 0,
    alpha: float = 0.05,
    only: str | Iterable[str] | None = None,
    design: Design | None = None,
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
        design: Your own setting. Claims that need an instance of their own are then left out.
        workers: How many processes to use. By default a long job gets all cores.
        scheduler: The address of a Dask scheduler to run on instead.
        progress: Called with updates that have `stage`, `done`, `total` and `detail`.

    Returns:
        The results, with `topics`, one for each claim, their `checks` and `to_json()`. A check has a
        `setting`, a `finding` and a `verdict`: supported, contradicted or inconclusive. Its `control` is true
        if it is our own question, and no claim of the talk.

    Example:
        >>> found = run_theorems(quick=True, only="consensus", workers=1)
        >>> check = found.checks[-1]
        >>> print(f"{check.setting}: {check.verdict}")
        both least-squares problems: supported
    """
    config, experiments = ExperimentConfig(quick, require_alpha(alpha), design or Design()), _chosen(only)
    if config.alpha >= 0.5:
        raise UsageError(f"alpha must be below 0.5 for one-sided tests, not {alpha!r}")
    with as_usage_errors():
        seed = require_count("seed", seed, least=0)
    run = partial(measure, seed=seed, workers=workers, scheduler=scheduler, progress=progress)
    pilots = config.pilot_arms()
    require_runnable(config, pilots.values())
    config = replace(config, pilots=_by_key(pilots, run(pilots.values())) if pilots else {})
    wanted = {experiment: own for experiment in experiments if (own := experiment.arms(config))}
    left_out = [experiment.id for experiment in experiments if experiment not in wanted]
    if left_out and (only or not wanted):
        raise UsageError(f"in this setting there is nothing to test for {', '.join(left_out)}")
    arms = [arm for each in wanted.values() for arm in each.values()]
    require_runnable(config, arms)
    measured = run(arms)
    topics = [experiment.conclude(_by_key(each, measured), config) for experiment, each in wanted.items()]
    if config.design == Design():
        topics = [
            replace(each, checks=tuple(withheld(check, quick) for check in each.checks)) for each in topics
        ]
    fewest, most = min(arm.seeds for arm in arms), max(arm.seeds for arm in arms)
    return Theorems(
        topics=tuple(topics),
        method=_method(config, str(fewest) if fewest == most else f"{fewest} to {most}", left_out),
        quick=quick,
        seed=seed,
        seeds=fewest,
        alpha=config.alpha,
        design=config.design.to_json(),
    )


def require_runnable(config: ExperimentConfig, arms: Iterable[Arm]) -> None:
    """Refuse, before any training, a setting of the user's own that some learner cannot take."""
    if config.reference:
        return
    taken = {noise for _, noise in config.variants(TALK_NOISES)}
    if unused := [noise for noise in config.design.noise if noise not in taken]:
        raise UsageError(f"none of the chosen learners takes {unused[0]} noise")
    for setup in dict.fromkeys(arm.setup for arm in arms):
        setup.calibrated(setup.environment(0, 0).model)


def _by_key(arms: Mapping[Any, Arm], measured: Data) -> Data:
    return {key: measured[arm] for key, arm in arms.items()}


def _chosen(only: str | Iterable[str] | None) -> list[Experiment]:
    names = [only] if isinstance(only, str) else list(only or CLAIMS)
    for name in names:
        if name not in CLAIMS:
            raise unknown_name("claim", str(name), CLAIMS)
    return [experiment for experiment in EXPERIMENTS if experiment.id in names]


def _method(config: ExperimentConfig, seeds: str, left_out: list[str]) -> tuple[str, ...]:
    design = config.design
    own = [
        "In your own setting, four pilot runs of each learner choose the users at which to compare. "
        "A verdict near its limit may change with the seed; more --seeds settle it."
    ]
    return (
        f"Each learner is trained on {seeds} independent seeds, paired on the environment. Unless a claim "
        f"says otherwise, that is {instance_text(design.setup())}, "
        f"at ({config.epsilon:g}, {design.delta:g}). "
        "MA-LDP uses the joint rule and the talk's own reward update.",
        *([] if config.reference else own),
        *([f"Left out, as they do not apply to this setting: {', '.join(left_out)}."] if left_out else []),
        "All but the runs on consensus and on two arms use the epochs engine, a variant that "
        "replans only when the number of users has grown by a factor, and learns rewards in batches.",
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
