"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

Json = Annotated[bool, Option("--json", help="Print one JSON document on stdout.")]
Seed = Annotated[int | None, Option(min=0, help="The same seed gives the same numbers.")]
Workers = Annotated[int | None, Option(min=1, help="Processes to use. Default: all cores, for long jobs.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler.")]
Alpha = Annotated[float, Option(help="The chance that any finding from the draws is wrong.")]
Floats = Annotated[
    str, Option(metavar="report|fail|skip", help="Whether a leak through float bits decides the verdict.")
]
Out = Annotated[Path | None, Option(metavar="DIR", help="Write index.html, report.md and report.json here.")]
