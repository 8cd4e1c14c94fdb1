"""The commands of the MA-LDP study: `madp-audit report`, `theorems` and `train`."""

import sys
from datetime import datetime
from itertools import count
from pathlib import Path
from shutil import get_terminal_size
from typing import Annotated

from typer import Option

from madp_audit.cli import options
from madp_audit.cli.output import progress_bar, save_then_show, say, say_json
from madp_audit.cli.parsing import whole_number
from madp_audit.errors import UsageError
from madp_audit.progress import Update

RUNS = Path("reports", "runs")


def report(
    quick: Annotated[bool, Option("--quick", help="Fewer seeds and draws, so weaker lower bounds.")] = False,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Where to write. Default: a new folder in reports/runs.")
    ] = None,
    alpha: Annotated[float, Option(help="The chance that any audited row is wrong.")] = 0.05,
    seed: options.Seed = 0,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    as_json: options.Json = False,
) -> None:
    """Check every claim about the MA-LDP learner.

    Writes index.html, report.md and report.json.
    """
    from madp_audit.maldp.study import run_study
    from madp_audit.reporting.folder import require_report_folder
    from madp_audit.reporting.study import study_document, study_summary, write_study_report

    require_report_folder(out or RUNS)
    with progress_bar() as progress:
        study = run_study(
            quick=quick, seed=seed or 0, alpha=alpha, workers=workers, scheduler=scheduler, progress=progress
        )

    def save() -> str:
        with progress_bar() as progress:
            progress(Update("drawing the plots", 0.99, 1))
            return f"Open {write_study_report(out or _new_run_folder(), study)}"

    def show(remarks: list[str]) -> None:
        if as_json:
            say_json(study_document(study))
        else:
            width = get_terminal_size().columns if sys.stdout.isatty() else None
            say("\n\n".join([study_summary(study, width), *remarks]))

    save_then_show([save], show)


def _new_run_folder() -> Path:
    stamp = datetime.now().strftime("%Y-%m-%d-%H%M%S")
    folders = (RUNS / (f"{stamp}-{number}" if number > 1 else stamp) for number in count(1))
    return next(folder for folder in folders if not folder.exists())


def theorems(
    quick: Annotated[
        bool, Option("--quick", help="Fewer seeds and shorter grids: seconds, not minutes.")
    ] = False,
    only: Annotated[
        list[str] | None,
        Option(metavar="CLAIM", help="Check just this claim, such as consensus. Repeatable."),
    ] = None,
    details: Annotated[bool, Option("--details", help="Print every test and table too.")] = False,
    alpha: Annotated[float, Option(help="The chance of any wrong verdict on one claim.")] = 0.05,
    seed: options.Seed = 0,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    as_json: options.Json = False,
) -> None:
    """Test MA-LDP's regret claims on the running learner."""
    from madp_audit.maldp.theorems import run_theorems
    from madp_audit.maldp.theorems.results import to_text

    with progress_bar() as progress:
        result = run_theorems(
            quick=quick,
            seed=seed or 0,
            alpha=alpha,
            only=only,
            workers=workers,
            scheduler=scheduler,
            progress=progress,
        )
    if as_json:
        say_json(result.to_json())
    else:
        say(to_text(result, details=details))


_NOISES = (
    "gaussian, laplace, uniform, bounded-laplace, discrete-laplace, discrete-gaussian, piecewise, "
    "randomized-response or none."
)


def train(
    episodes: Annotated[
        int, Option(parser=whole_number, metavar="K", help="Users for each seed, such as 5000 or 1e12.")
    ],
    noise: Annotated[str, Option(metavar="NAME", help=_NOISES)] = "gaussian",
    epsilon: Annotated[float, Option(help="Of one user's release. Uniform noise ignores it.")] = 1.0,
    delta: Annotated[float, Option(help="Of one user's release. Noises with pure DP ignore it.")] = 1e-5,
    calibration: Annotated[str, Option(metavar="exact|textbook", help="How noise is sized.")] = "exact",
    gamma: Annotated[float | None, Option(help="Give bounded-laplace the talk's bound, b^gamma.")] = None,
    rule: Annotated[str, Option(metavar="joint|max-min|common|random", help="How agents act.")] = "joint",
    rewards: Annotated[
        str, Option(metavar="shared|private|public", help="Without noise, inside the budget, or known.")
    ] = "shared",
    graph: Annotated[str, Option(metavar="random|ring|disconnected", help="Who talks to whom.")] = "random",
    env: Annotated[
        str, Option(metavar="network|hard-to-learn|coordination", help="The environment.")
    ] = "network",
    agents: Annotated[int | None, Option(help="Of the network. Default: 2.")] = None,
    nodes: Annotated[int | None, Option(help="Between the network's entry and goal. Default: 1.")] = None,
    dim: Annotated[int | None, Option(help="Features an agent. Default: 2, or 5 if hard-to-learn.")] = None,
    horizon: Annotated[
        int | None, Option(help="Steps an episode. Default: 5, 6 or 4, by environment.")
    ] = None,
    hard_for: Annotated[
        int | None,
        Option(
            parser=whole_number,
            metavar="K",
            help="The K that sets the gap of hard-to-learn. Default: --episodes.",
        ),
    ] = None,
    engine: Annotated[
        str, Option(metavar="epochs|episodes", help="Draw whole epochs at once, or play every user.")
    ] = "epochs",
    growth: Annotated[
        float | None,
        Option(help="Replan when the users have grown by this factor. Default for epochs: 1.05."),
    ] = None,
    bonus: Annotated[str, Option(metavar="tuned|theory", help="The radius of optimism.")] = "tuned",
    ledger: Annotated[bool, Option("--ledger", help="Also print what each message spends.")] = False,
    seeds: Annotated[int, Option(metavar="R", help="Independent runs.")] = 8,
    seed: options.Seed = 0,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    as_json: options.Json = False,
) -> None:
    """Train the MA-LDP learner and print its exact regret."""
    from madp_audit.maldp.training import Setup, run_training

    if ledger and noise == "none":
        raise UsageError("--ledger needs a noise: without one, nothing that the learner sends is private")
    setup = Setup(
        noise=noise,
        epsilon=epsilon,
        delta=delta,
        calibration=calibration,
        gamma=gamma,
        env=env,
        agents=agents,
        nodes=nodes,
        dim=dim,
        horizon=horizon,
        hard_for=hard_for,
        rule=rule,
        rewards=rewards,
        graph=graph,
        engine=engine,
        growth=growth,
        bonus=bonus,
    )
    with progress_bar() as progress:
        training = run_training(
            setup,
            episodes=episodes,
            seeds=seeds,
            seed=seed or 0,
            workers=workers,
            scheduler=scheduler,
            progress=progress,
        )
    document, text = training.to_json(), str(training)
    if ledger:
        from madp_audit.maldp.ledger import ledger_of

        spent = ledger_of(training)
        document["ledger"], text = spent.to_json(), f"{text}\n\n{spent}"
    if as_json:
        say_json(document)
    else:
        say(text)
