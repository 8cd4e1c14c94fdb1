"""The commands of the MA-LDP study: `madp-audit report`, `theorems` and `train`."""

import sys
from datetime import datetime
from itertools import count
from pathlib import Path
from shutil import get_terminal_size
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from madp_audit.cli import maldp_options as given
from madp_audit.cli import options
from madp_audit.cli.output import command_line, progress_bar, save_then_show, say, say_json
from madp_audit.cli.parsing import whole_number
from madp_audit.errors import UsageError
from madp_audit.progress import Update

if TYPE_CHECKING:
    from madp_audit.maldp.comparison import Comparison
    from madp_audit.maldp.designs import Design

RUNS = Path("reports", "runs")


def report(
    quick: Annotated[bool, Option("--quick", help="Fewer seeds and draws, so weaker lower bounds.")] = False,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Where to write. Default: a new folder in reports/runs.")
    ] = None,
    alpha: Annotated[float, Option(help="The chance that any audited row is wrong.")] = 0.05,
    config: given.Config = None,
    epsilon: given.Epsilon = None,
    delta: given.Delta = None,
    noise: given.Noise = None,
    learner: given.Learner = None,
    trust: given.Trust = None,
    rewards: given.Rewards = None,
    env: given.Env = None,
    agents: given.Agents = None,
    nodes: given.Nodes = None,
    dim: given.Dim = None,
    horizon: given.Horizon = None,
    hard_for: given.HardFor = None,
    step_rewards: given.StepRewards = False,
    episodes: given.MostEpisodes = None,
    seeds: given.Seeds = None,
    seed: options.Seed = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    as_json: options.Json = False,
) -> None:
    """Check the claims about MA-LDP, in any setting.

    Writes index.html, report.md, report.json and the witnesses.
    """
    design, seed = _design(locals())
    from madp_audit.maldp.study import run_study
    from madp_audit.parallel import core_count
    from madp_audit.reporting.folder import require_report_folder
    from madp_audit.reporting.study import study_document, study_summary, write_study_report

    require_report_folder(out or RUNS)
    with progress_bar() as progress:
        study = run_study(
            quick=quick,
            seed=seed,
            alpha=alpha,
            design=design,
            workers=workers,
            scheduler=scheduler,
            progress=progress,
        )

    def save() -> str:
        with progress_bar() as progress:
            progress(Update("drawing the plots", 0.99, 1))
            return f"Open {write_study_report(out or _new_run_folder(), study, workers or core_count())}"

    def show(remarks: list[str]) -> None:
        if as_json:
            say_json(study_document(study))
        else:
            width = get_terminal_size().columns if sys.stdout.isatty() else None
            say("\n\n".join([study_summary(study, width), *remarks]))

    save_then_show([save], show)


def _design(arguments: dict[str, Any]) -> tuple["Design", int]:
    from madp_audit.maldp.designs import GRIDS, Design

    settings = given.gather(arguments)
    seed = given.one(settings, "seed", 0)
    grids: dict[str, Any] = {name: settings.pop(name) for name in GRIDS if name in settings}
    return Design(**grids, **{name: given.one(settings, name) for name in list(settings)}), seed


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
    config: given.Config = None,
    epsilon: given.Epsilon = None,
    delta: given.Delta = None,
    noise: given.Noise = None,
    learner: given.Learner = None,
    trust: given.Trust = None,
    rewards: given.Rewards = None,
    env: given.Env = None,
    agents: given.Agents = None,
    nodes: given.Nodes = None,
    dim: given.Dim = None,
    horizon: given.Horizon = None,
    hard_for: given.HardFor = None,
    step_rewards: given.StepRewards = False,
    episodes: given.MostEpisodes = None,
    seeds: given.Seeds = None,
    seed: options.Seed = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    as_json: options.Json = False,
) -> None:
    """Test MA-LDP's regret claims on the running learner."""
    design, seed = _design(locals())
    from madp_audit.maldp.theorems import run_theorems
    from madp_audit.maldp.theorems.results import to_text

    with progress_bar() as progress:
        result = run_theorems(
            quick=quick,
            seed=seed,
            alpha=alpha,
            design=design,
            only=only,
            workers=workers,
            scheduler=scheduler,
            progress=progress,
        )
    if as_json:
        say_json(result.to_json())
    else:
        say(to_text(result, details=details))


def train(
    episodes: Annotated[
        given.Counts,
        Option(parser=whole_number, metavar="K", help="Users for each seed, such as 5000 or 1e12."),
    ] = None,
    config: given.Config = None,
    epsilon: given.Epsilon = None,
    delta: given.Delta = None,
    noise: given.Noise = None,
    learner: given.Learner = None,
    trust: given.Trust = None,
    rewards: given.Rewards = None,
    env: given.Env = None,
    agents: given.Agents = None,
    nodes: given.Nodes = None,
    dim: given.Dim = None,
    horizon: given.Horizon = None,
    hard_for: given.HardFor = None,
    step_rewards: given.StepRewards = False,
    calibration: Annotated[
        given.Names, Option(metavar="exact|textbook", help="How MA-LDP's noise is sized.")
    ] = None,
    gamma: Annotated[given.Numbers, Option(help="Give bounded-laplace the talk's bound, b^gamma.")] = None,
    rule: Annotated[
        given.Names, Option(metavar="joint|max-min|common|random", help="How MA-LDP's agents act.")
    ] = None,
    reward_update: Annotated[
        given.Names,
        Option(metavar="optimistic|gradient", help="Explore unknown rewards, or the talk's update."),
    ] = None,
    graph: Annotated[
        given.Names, Option(metavar="random|ring|disconnected", help="Who talks to whom.")
    ] = None,
    engine: Annotated[
        given.Names, Option(metavar="epochs|episodes", help="Draw whole epochs at once, or play every user.")
    ] = None,
    growth: Annotated[
        given.Numbers, Option(help="Replan when the users have grown by this factor. Default: the learner's.")
    ] = None,
    batch: Annotated[
        given.Counts, Option(parser=whole_number, metavar="K", help="The fewest users a plan serves.")
    ] = None,
    bonus: Annotated[given.Names, Option(metavar="tuned|theory", help="MA-LDP's radius of optimism.")] = None,
    level: Annotated[
        given.Numbers, Option(help="The regret per episode under which a learner has learnt.")
    ] = None,
    ledger: Annotated[bool, Option("--ledger", help="Also print what each message spends.")] = False,
    csv: Annotated[Path | None, Option(metavar="FILE", help="Write the curves here.")] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Write a page with the curves, and regret.csv, here.")
    ] = None,
    seeds: Annotated[given.Counts, Option(metavar="R", help="Independent runs. Default: 8.")] = None,
    seed: options.Seed = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    as_json: options.Json = False,
) -> None:
    """Train a learner and print its exact regret.

    Repeat any setting of the learner or the environment to compare all combinations. Where choices are
    listed, the first is the default.
    """
    settings = given.gather(locals())
    from madp_audit.maldp.comparison import compare, grid_of

    defaults = {"episodes": None, "seeds": 8, "seed": 0, "level": None}
    run = {name: given.one(settings, name, default) for name, default in defaults.items()}
    if run["episodes"] is None:
        raise UsageError("give the number of users with --episodes, such as 5000 or 1e12")
    if ledger and "none" in settings.get("noise", ()):
        raise UsageError("--ledger needs a noise: without one, nothing that the learner sends is private")
    found: Comparison
    saves = []
    if csv or out:
        from madp_audit.reporting.folder import require_report_folder
        from madp_audit.reporting.study import comparison as pages

        if csv:
            pages.require_csv_place(csv)
            saves.append(lambda: f"Wrote {pages.write_csv(csv, found)}")
        if out:
            require_report_folder(out)
            pages.require_csv_place(out / pages.CSV_NAME)
            saves.append(lambda: f"Open {pages.write_comparison(out, found, command_line())}")
    with progress_bar() as progress:
        found = compare(grid_of(settings), **run, workers=workers, scheduler=scheduler, progress=progress)
    save_then_show(saves, lambda remarks: _show_training(found, remarks, ledger=ledger, as_json=as_json))


def _show_training(found: "Comparison", remarks: list[str], *, ledger: bool, as_json: bool) -> None:
    document, alone = found.to_json(), len(found.trainings) == 1
    texts = [str(found)]
    if alone:
        level, users = found.levels[0], document["trainings"][0]["users_to_learn"]
        reached = f"stays under {level:g} from {users:,} users on" if users else f"is not yet under {level:g}"
        texts = [f"{found.trainings[0]}\nThe mean regret per episode {reached}."]
    if ledger:
        from madp_audit.maldp.ledger import ledger_of

        for training, own in zip(found.trainings, document["trainings"], strict=True):
            spent = ledger_of(training)
            own["ledger"] = spent.to_json()
            texts.append(str(spent) if alone else f"{own['label']}\n{spent}")
    if as_json:
        say_json(document["trainings"][0] if alone else document)
    else:
        say("\n\n".join([*texts, *remarks]))
