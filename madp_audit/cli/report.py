"""`madp-audit report`"""

import sys
from datetime import datetime
from itertools import count
from pathlib import Path
from shutil import get_terminal_size
from typing import Annotated

from typer import Option

from madp_audit.cli import options
from madp_audit.cli.output import progress_bar, save_then_show, say, say_json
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
