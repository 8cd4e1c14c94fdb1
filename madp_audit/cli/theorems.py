"""`madp-audit theorems`"""

from typing import Annotated

from typer import Option

from madp_audit.cli import options
from madp_audit.cli.output import progress_bar, say, say_json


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
    from madp_audit.maldp.theorems.text import to_text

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
