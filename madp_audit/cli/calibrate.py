"""`madp-audit calibrate`"""

import math
from dataclasses import asdict
from typing import Annotated

from typer import Option

from madp_audit.claims import ApproximateDP
from madp_audit.cli import noise_options as shared
from madp_audit.cli import options
from madp_audit.cli.output import say, say_json


def calibrate(
    noise: shared.Noise,
    epsilon: Annotated[float, Option(help="The target, for all uses together.")],
    sensitivity: shared.Sensitivity,
    delta: Annotated[float, Option(help="The target, for all uses together.")] = 0.0,
    times: shared.Times = 1,
    bound: Annotated[
        float | None, Option(help="Fix the bound of bounded-laplace. Default: choose it.")
    ] = None,
    grid: shared.Grid = None,
    norm: shared.Norm = "linf",
    coordinates: shared.Coordinates = None,
    as_json: options.Json = False,
) -> None:
    """Find the least noise that is proved to meet a target."""
    from madp_audit import accounting

    query = shared.query(sensitivity, norm, coordinates)
    law = accounting.calibrate(
        noise, epsilon=epsilon, delta=delta, times=times, bound=bound, grid=grid, **query
    )
    assumptions = accounting.account(law, times=times, **query).assumptions
    if as_json:
        answer = {"epsilon": epsilon, "delta": delta, "variance": law.variance, "assumptions": assumptions}
        say_json({**shared.document("calibration", law, times, query), **answer})
        return
    # Every digit is printed: for bounded noise, neither way of rounding is always safe.
    lines = [f"{name} = {value!r}" for name, value in asdict(law).items()]
    claim = ApproximateDP(epsilon, delta)
    lines.append(f"This is {claim}, with standard deviation {math.sqrt(law.variance):.6g}.")
    say("\n".join([*lines, "Assumptions:", *(f"  {text}" for text in assumptions)]))
