"""The entry point. Commands import their heavy parts when they run, to keep `--help` quick."""

import sys
from typing import Annotated

import typer

from madp_audit import __version__
from madp_audit.cli.accounting import account, calibrate
from madp_audit.cli.canaries import canaries
from madp_audit.cli.check import check, init
from madp_audit.cli.maldp import report, theorems, train
from madp_audit.cli.output import FAILED, INTERRUPTED, complain, say, with_guarded_streams
from madp_audit.cli.parsing import with_pairs_split
from madp_audit.cli.replay import replay
from madp_audit.cli.samples import samples
from madp_audit.cli.verify import trace, verify
from madp_audit.errors import MadpAuditError

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(asked: bool) -> None:
    if asked:
        say(f"madp-audit {__version__}")
        raise typer.Exit


@app.callback()
def overview(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version and exit.")
    ] = False,
) -> None:
    """Is this differential-privacy claim true?

    Exit status: 0 verified or not refuted, 1 violated, overspent or misdeclared, 2 error,
    3 inconclusive, 130 interrupted, 141 closed pipe.
    """


for command in (
    report,
    verify,
    trace,
    samples,
    canaries,
    account,
    calibrate,
    train,
    theorems,
    check,
    init,
    replay,
):
    app.command()(command)


def main() -> None:
    sys.exit(with_guarded_streams(_run))


def _run() -> int:
    """Run the command line and return its status. Only a command's own finding gives 1."""
    try:
        words = with_pairs_split(sys.argv[1:] or ["--help"])
        return app(words, prog_name="madp-audit", standalone_mode=False) or 0
    except (MadpAuditError, OSError) as error:
        complain(str(error))
    except (typer.Abort, KeyboardInterrupt):
        return INTERRUPTED
    except BaseException as error:
        # Typer's own usage errors, whose class has moved between its releases.
        if hasattr(error, "format_message"):
            complain(" ".join(error.format_message().split()))
        else:
            sys.excepthook(*sys.exc_info())
    return FAILED
