"""What `account` and `calibrate` share."""

from dataclasses import asdict
from typing import Annotated, Any

from typer import Option

from madp_audit.cli.parsing import whole_number
from madp_audit.errors import UsageError

_NAMES = "gaussian, laplace, uniform, bounded-laplace, discrete-laplace or discrete-gaussian."

Noise = Annotated[str, Option(metavar="NAME", help=_NAMES)]
Sensitivity = Annotated[
    list[float],
    Option(metavar="X", help="How far neighbouring inputs differ. Repeat it for each coordinate."),
]
Times = Annotated[
    int, Option(parser=whole_number, metavar="K", help="Uses of the mechanism, such as 100 or 1e6.")
]
Grid = Annotated[float | None, Option(help="Of a discrete noise: a power of two. Default: 1 for counts.")]
Norm = Annotated[str, Option(metavar="linf|l1|l2", help="In which the sensitivity is measured.")]
Coordinates = Annotated[int | None, Option(min=1, help="How many there are, if one sensitivity covers all.")]


def query(sensitivity: list[float], norm: str, coordinates: int | None) -> dict[str, Any]:
    if norm in ("l1", "l2") and coordinates is None:
        raise UsageError(f"--norm {norm} needs --coordinates")
    limits = sensitivity[0] if len(sensitivity) == 1 else sensitivity
    return {"sensitivity": limits, "norm": norm, "shape": coordinates}


def document(kind: str, noise: Any, times: int, asked: dict[str, Any]) -> dict[str, Any]:
    return {
        "kind": kind,
        "format_version": 1,
        "noise": noise.name,
        **asdict(noise),
        "times": times,
        **asked,
    }
