"""`madp-audit init`"""

from pathlib import Path
from typing import Annotated

from typer import Argument

from madp_audit.cli import options
from madp_audit.cli.output import say, say_json


def init(
    folder: Annotated[Path, Argument(help="Where to write it.")] = Path(),
    as_json: options.Json = False,
) -> None:
    """Write a starter privacy.toml."""
    from madp_audit.regression.starter import write_starter

    path = write_starter(folder)
    if as_json:
        say_json({"path": str(path)})
    else:
        say(f"Wrote {path}. Put your claims in it, then run: madp-audit check --update-baseline")
