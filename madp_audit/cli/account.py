"""`madp-audit account`"""

import math
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from madp_audit.cli import noise_options as shared
from madp_audit.cli import options
from madp_audit.cli.output import say, say_json
from madp_audit.errors import UsageError
from madp_audit.text import exact_text, upper_text

if TYPE_CHECKING:
    from madp_audit.accounting import PrivacyProfile


def account(
    noise: shared.Noise,
    scale: Annotated[float, Option(help="Gaussian: standard deviation. Laplace: b. Uniform: half-width.")],
    sensitivity: shared.Sensitivity,
    epsilon: Annotated[float | None, Option(help="Find delta at this epsilon.")] = None,
    delta: Annotated[float | None, Option(help="Find epsilon at this delta.")] = None,
    times: shared.Times = 1,
    bound: Annotated[float | None, Option(help="Of bounded-laplace, which lies in [-bound, bound].")] = None,
    grid: shared.Grid = None,
    norm: shared.Norm = "linf",
    coordinates: shared.Coordinates = None,
    as_json: options.Json = False,
) -> None:
    """Prove what adding a noise guarantees."""
    if (epsilon is None) == (delta is None):
        raise UsageError("give either --delta, to find epsilon, or --epsilon, to find delta")
    from madp_audit import accounting
    from madp_audit.accounting.names import default_grid, noise_named
    from madp_audit.mechanisms import Additive, Laplace

    query = shared.query(sensitivity, norm, coordinates)
    default = default_grid(Additive(Laplace(1.0), **query))
    law = noise_named(noise, scale, bound=bound, grid=grid, default=default)
    profile = accounting.account(law, times=times, **query)
    answer, lines = _at_delta(profile, delta or 0.0) if epsilon is None else _at_epsilon(profile, epsilon)
    if as_json:
        more = {"advantage": profile.advantage, "assumptions": profile.assumptions}
        say_json({**shared.document("account", law, times, query), **answer, **more})
        return
    lines.append(f"No attacker's advantage is above {upper_text(profile.advantage)}.")
    say("\n".join([*lines, "Assumptions:", *(f"  {text}" for text in profile.assumptions)]))


def _at_delta(profile: "PrivacyProfile", delta: float) -> tuple[dict[str, Any], list[str]]:
    found = profile.epsilon_bounds(delta)
    lines = [f"At delta = {exact_text(delta)}, epsilon = {found}."]
    if found.lower == math.inf:
        lines = [f"At delta = {exact_text(delta)}, no epsilon is finite."]
        if profile.least_delta > 1e-300:
            lines.append(
                f"The supports differ: a finite epsilon needs delta = {upper_text(profile.least_delta, 6)}."
            )
    return {"epsilon": found.upper, "delta": delta, "epsilon_lower": found.lower, "loose": found.loose}, lines


def _at_epsilon(profile: "PrivacyProfile", epsilon: float) -> tuple[dict[str, Any], list[str]]:
    found, (_, log_delta) = profile.delta_bounds(epsilon), profile.log_delta_bounds(epsilon)
    lines = [f"At epsilon = {exact_text(epsilon)}, delta = {found}."]
    if 0 < found.upper < 1e-300:
        lines = [f"At epsilon = {exact_text(epsilon)}, delta is at most e^{upper_text(log_delta, 6)}."]
    answer = {"epsilon": epsilon, "delta": found.upper, "delta_lower": found.lower, "log_delta": log_delta}
    return {**answer, "loose": found.loose}, lines
