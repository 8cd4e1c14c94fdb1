"""`madp-audit account` and `madp-audit calibrate`"""

import math
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from madp_audit.claims import ApproximateDP
from madp_audit.cli import options
from madp_audit.cli.output import say, say_json
from madp_audit.cli.parsing import whole_number
from madp_audit.errors import UsageError
from madp_audit.text import exact_text, lower_text, upper_text

if TYPE_CHECKING:
    from madp_audit.accounting import PrivacyProfile


_NAMES = "gaussian, laplace, uniform, bounded-laplace, discrete-laplace or discrete-gaussian."

NoiseName = Annotated[str, Option(metavar="NAME", help=_NAMES)]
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
Sampling = Annotated[
    str | None,
    Option(metavar="poisson|allocation|shuffle", help="How batches are drawn. --times then counts steps."),
]
Rate = Annotated[float | None, Option(metavar="Q", help="The batch size over the number of records.")]


def _batches(sampling: str | None, rate: float | None) -> dict[str, Any]:
    return {} if sampling is None and rate is None else {"sampling": sampling, "rate": rate}


def _query(sensitivity: list[float], norm: str, coordinates: int | None) -> dict[str, Any]:
    if norm in ("l1", "l2") and coordinates is None:
        raise UsageError(f"--norm {norm} needs --coordinates")
    limits = sensitivity[0] if len(sensitivity) == 1 else sensitivity
    return {"sensitivity": limits, "norm": norm, "shape": coordinates}


def _document(kind: str, noise: Any, times: int, asked: dict[str, Any]) -> dict[str, Any]:
    return {
        "kind": kind,
        "format_version": 1,
        "noise": noise.name,
        **asdict(noise),
        "times": times,
        **asked,
    }


def account(
    noise: NoiseName,
    scale: Annotated[float, Option(help="Gaussian: standard deviation. Laplace: b. Uniform: half-width.")],
    sensitivity: Sensitivity,
    epsilon: Annotated[float | None, Option(help="Find delta at this epsilon.")] = None,
    delta: Annotated[float | None, Option(help="Find epsilon at this delta.")] = None,
    times: Times = 1,
    bound: Annotated[float | None, Option(help="Of bounded-laplace, which lies in [-bound, bound].")] = None,
    grid: Grid = None,
    norm: Norm = "linf",
    coordinates: Coordinates = None,
    sampling: Sampling = None,
    rate: Rate = None,
    users: Annotated[
        int | None,
        Option(parser=whole_number, metavar="N", help="N users each add this noise, and a shuffle follows."),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Prove what adding a noise guarantees."""
    if (epsilon is None) == (delta is None):
        raise UsageError("give either --delta, to find epsilon, or --epsilon, to find delta")
    from madp_audit import accounting
    from madp_audit.accounting.names import default_grid, noise_named
    from madp_audit.mechanisms import Additive, Laplace

    query = _query(sensitivity, norm, coordinates)
    default = default_grid(Additive(Laplace(1.0), **query))
    law = noise_named(noise, scale, bound=bound, grid=grid, default=default)
    query |= _batches(sampling, rate)
    profile = accounting.account(law, times=times, **query)
    if users is not None:
        if sampling:
            raise UsageError("give either --users, for shuffled reports, or --sampling, for batches")
        profile = accounting.shuffled(accounting.account(law, **query), users).repeated(times)
        query["users"] = users
    answer, lines = _at_delta(profile, delta or 0.0) if epsilon is None else _at_epsilon(profile, epsilon)
    if sampling == "shuffle":
        as_poisson = accounting.account(law, times=times, **query | _batches("poisson", rate or 1 / times))
        lines.append(_against_poisson(as_poisson, answer))
    if as_json:
        more = {"advantage": profile.advantage, "mu": profile.mu(), "assumptions": profile.assumptions}
        say_json({**_document("account", law, times, query), **answer, **more})
        return
    lines.append(f"No attacker's advantage is above {upper_text(profile.advantage)}.")
    if (mu := profile.mu()) < math.inf:
        lines.append(f"It is {upper_text(mu)}-GDP, up to a delta of 1e-10.")
    say("\n".join([*lines, "Assumptions:", *(f"  {text}" for text in profile.assumptions)]))


def _against_poisson(as_poisson: "PrivacyProfile", answer: dict[str, Any]) -> str:
    """Say how far the usual accounting is off for shuffled batches, and add its figure to `answer`."""
    if "epsilon_lower" in answer:
        name, usual = "epsilon", as_poisson.epsilon(answer["delta"])
    else:
        name, usual = "delta", as_poisson.delta(answer["epsilon"])
    answer[f"poisson_{name}"], least = usual, answer[f"{name}_lower"]
    text = f"Accounted as Poisson sampling, {name} would be {upper_text(usual)}"
    if not 0 < usual < least:
        return f"{text}, which is not proved for shuffled batches."
    return (
        f"{text}. That is false here: the true {name} is at least {lower_text(least / usual, 3)} times that."
    )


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


def calibrate(
    noise: NoiseName,
    sensitivity: Sensitivity,
    epsilon: Annotated[float | None, Option(help="The target, for all uses together.")] = None,
    delta: Annotated[float | None, Option(help="The target, for all uses together. Default: 0.")] = None,
    advantage: Annotated[float | None, Option(help="Instead: the most advantage of any attacker.")] = None,
    tpr: Annotated[float | None, Option(help="Instead: the highest true positive rate at --fpr.")] = None,
    fpr: Annotated[float | None, Option(help="The false positive rate for --tpr.")] = None,
    times: Times = 1,
    bound: Annotated[
        float | None, Option(help="Fix the bound of bounded-laplace. Default: choose it.")
    ] = None,
    grid: Grid = None,
    norm: Norm = "linf",
    coordinates: Coordinates = None,
    sampling: Sampling = None,
    rate: Rate = None,
    as_json: options.Json = False,
) -> None:
    """Find the least noise that is proved to meet a target."""
    from madp_audit import accounting

    query = _query(sensitivity, norm, coordinates) | _batches(sampling, rate)
    target = {"epsilon": epsilon, "delta": 0.0 if delta is None and epsilon is not None else delta}
    target |= {"advantage": advantage, "true_positive_rate": tpr, "false_positive_rate": fpr}
    given: dict[str, Any] = {name: value for name, value in target.items() if value is not None}
    if not given:
        raise UsageError("give a target: --epsilon, --advantage, or --tpr with --fpr")
    law = accounting.calibrate(noise, **given, times=times, bound=bound, grid=grid, **query)
    assumptions = accounting.account(law, times=times, **query).assumptions
    if as_json:
        answer = {**given, "variance": law.variance, "assumptions": assumptions}
        say_json({**_document("calibration", law, times, query), **answer})
        return
    # Every digit is printed: for bounded noise, neither way of rounding is always safe.
    lines = [f"{name} = {value!r}" for name, value in asdict(law).items()]
    if epsilon is not None:
        met = f"is {ApproximateDP(epsilon, delta or 0.0)}"
    elif advantage is not None:
        met = f"allows an advantage of at most {advantage:g}"
    else:
        met = f"allows a true positive rate of at most {tpr:g} at a false positive rate of {fpr:g}"
    lines.append(f"This {met}, with standard deviation {math.sqrt(law.variance):.6g}.")
    say("\n".join([*lines, "Assumptions:", *(f"  {text}" for text in assumptions)]))
