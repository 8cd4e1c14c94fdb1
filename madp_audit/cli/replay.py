"""`madp-audit replay`"""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from madp_audit.cli import options
from madp_audit.cli.audit_output import run_and_show
from madp_audit.cli.drawing_options import Drawing, with_option_groups


@with_option_groups
def replay(
    *,
    witness: Annotated[
        Path,
        Argument(
            help="A file from `verify` or `trace` with --witness, `check` or a test.", show_default=False
        ),
    ],
    target: Annotated[
        str | None, Option(help="Test this instead of the target that the witness names.")
    ] = None,
    floats: Annotated[str | None, Option(metavar="report|fail", help="Default: as in the witness.")] = None,
    drawing: Drawing,
    out: options.Out = None,
    as_json: options.Json = False,
) -> None:
    """Test a saved witness again, on fresh draws or by a fresh trace."""
    from madp_audit import verification

    run = partial(verification.replay, witness, floats=floats, isolate=True, **drawing.arguments(target))
    run_and_show(run, as_json=as_json, out=out)
