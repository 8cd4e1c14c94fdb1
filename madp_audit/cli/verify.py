"""`madp-audit verify` and `madp-audit trace`"""

import hashlib
import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from madp_audit.claims import GaussianDP, ZeroConcentratedDP
from madp_audit.cli import options
from madp_audit.cli.audit_output import run_and_show
from madp_audit.cli.drawing_options import Drawing, with_option_groups
from madp_audit.cli.output import warn
from madp_audit.cli.parsing import from_json, input_from, pairs_from
from madp_audit.errors import UsageError

WitnessFile = Annotated[Path | None, Option(metavar="FILE", help="Save the evidence for `replay`.")]


@dataclass(frozen=True)
class Claimed:
    """The options that say what is claimed, and on which inputs."""

    epsilon: Annotated[float | None, Option(help="The claimed epsilon.")] = None
    delta: Annotated[float, Option(help="The claimed delta.")] = 0.0
    mu: Annotated[float | None, Option(help="Claim mu-Gaussian DP instead.")] = None
    rho: Annotated[float | None, Option(help="Claim rho-zCDP instead.")] = None
    pair: Annotated[
        list[str] | None,
        Option(metavar="A B", help="Neighbouring inputs as JSON or @file. Repeatable."),
    ] = None
    neighbours: Annotated[
        str | None,
        Option("--neighbours", "--neighbors", metavar="JSON", help="Search this domain for pairs."),
    ] = None

    def arguments(self) -> dict[str, Any]:
        """As `audit` and `trace` take them."""
        mu, rho = self.mu, self.rho
        if mu is not None and rho is not None:
            raise UsageError("give either --mu or --rho, not both")
        claim = GaussianDP(mu) if mu is not None else ZeroConcentratedDP(rho) if rho is not None else None
        return {
            "epsilon": self.epsilon,
            "delta": self.delta,
            "claim": claim,
            "pairs": pairs_from(self.pair) if self.pair else None,
            "neighbours": from_json("--neighbours", self.neighbours),
        }


@with_option_groups
def verify(
    *,
    target: Annotated[
        str | None,
        Argument(help="file.py:function, module:function or a built-in's name.", show_default=False),
    ] = None,
    claimed: Claimed,
    outputs: Annotated[
        str | None, Option(metavar="JSON", help="Every possible output, for a two-sided interval.")
    ] = None,
    floats: options.Floats = "report",
    trace: Annotated[
        str, Option(metavar="report|fail|skip", help="Whether a trace of the noise decides the verdict.")
    ] = "report",
    drawing: Drawing,
    witness: WitnessFile = None,
    out: options.Out = None,
    checkpoint: Annotated[
        Path | None,
        Option(metavar="FILE", help="Where a long run keeps its state. Default: a hidden file here."),
    ] = None,
    resume: Annotated[bool, Option("--resume", help="Carry on from the checkpoint.")] = False,
    as_json: options.Json = False,
) -> None:
    """Test a privacy claim on a mechanism's real outputs.

    \b
    madp-audit verify stats.py:noisy_sum --epsilon 1 --pair '[0, 1]' '[0]'
    madp-audit verify stats.py:noisy_sum --epsilon 1 \\
      --neighbours '{"kind": "add-remove", "values": {"low": 0, "high": 1}}'
    """
    from madp_audit.verification import audit

    if target is None and drawing.cmd is None:
        raise UsageError("name a target, as in file.py:function, or give --cmd")
    run = partial(
        audit,
        **drawing.arguments(target),
        **claimed.arguments(),
        outputs=input_from("--outputs", outputs),
        floats=floats,
        trace=trace,
        isolate=target is None or ":" in target,
        checkpoint=_checkpoint(checkpoint, str(target or drawing.cmd), resume),
    )
    run_and_show(run, as_json=as_json, out=out, witness=witness)


@with_option_groups
def trace(
    *,
    target: Annotated[
        str, Argument(help="file.py:function, module:function or a built-in's name.", show_default=False)
    ],
    claimed: Claimed,
    drawing: Drawing,
    witness: WitnessFile = None,
    out: options.Out = None,
    as_json: options.Json = False,
) -> None:
    """Read a function's privacy loss from its noise, by line.

    It takes a few runs and no change to the code. The options for drawing are for the audit of a lead.

    \b
    madp-audit trace stats.py:noisy_sum --epsilon 1 --pair '[0, 1]' '[0]'
    """
    from madp_audit import verification

    arguments = drawing.arguments(target) | claimed.arguments()
    run = partial(verification.trace, **arguments, isolate=":" in target)
    run_and_show(run, as_json=as_json, out=out, witness=witness)


def _checkpoint(given: Path | None, target: str, resume: bool) -> Path | None:
    if given and given.exists() and not resume:
        raise UsageError(f"{given} exists; add --resume to carry on from it, or remove it")
    if not given and not os.access(".", os.W_OK):
        return None
    name = hashlib.sha256(os.fsencode(target)).hexdigest()[:12]
    path = given or Path(f".madp-audit-{name}.checkpoint.json")
    if resume and not path.exists():
        warn(f"There is no checkpoint at {path}, so the audit starts afresh.")
    if not resume and path.exists():
        # Kept, in case --resume was only forgotten.
        path.replace(path.with_suffix(".previous.json"))
    return path
