"""How to run a target and how much to draw from it: the options that `verify`, `trace` and `replay` share."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from functools import wraps
from typing import Annotated, Any

from typer import Option

from madp_audit.cli import options
from madp_audit.cli.parsing import input_from, whole_number
from madp_audit.errors import UsageError


@dataclass(frozen=True)
class Drawing:
    attack: Annotated[
        str | None,
        Option(metavar="FILE.py:FUNCTION", help="Your own attack: a function from an output to numbers."),
    ] = None
    aux: Annotated[str | None, Option(metavar="JSON", help="Passed to a target that takes `aux`.")] = None
    samples: Annotated[
        int | None,
        Option(parser=whole_number, metavar="N", help="The most draws on any input, such as 1e6."),
    ] = None
    budget: Annotated[
        str | None, Option(metavar="TIME", help="Draw for about this long, such as 30s or 5m.")
    ] = None
    alpha: options.Alpha = 0.05
    early_stop: Annotated[bool, Option(help="Stop at a clear violation, rather than tighten the bound.")] = (
        True
    )
    cmd: Annotated[str | None, Option(metavar="COMMAND", help="Audit a program that speaks JSON Lines.")] = (
        None
    )
    python: Annotated[
        str | None, Option(metavar="PATH", help="Draw in this interpreter. It needs no madp-audit.")
    ] = None
    timeout: Annotated[
        float | None, Option(metavar="SECONDS", help="The longest one call may take. Default: 60.")
    ] = None
    seed: options.Seed = None
    workers: options.Workers = None
    scheduler: options.Scheduler = None

    def arguments(self, target: str | None) -> dict[str, Any]:
        """As `audit` and `replay` take them."""
        from madp_audit.sources import Command

        if target is not None and self.cmd is not None:
            raise UsageError("give either a target or --cmd, not both")
        return {
            "mechanism": target if self.cmd is None else Command(self.cmd),
            "attack": self.attack,
            "aux": input_from("--aux", self.aux),
            "samples": self.samples,
            "budget": self.budget,
            "alpha": self.alpha,
            "early_stop": self.early_stop,
            "python": self.python,
            "timeout": self.timeout,
            "rng": self.seed,
            "workers": self.workers,
            "scheduler": self.scheduler,
        }


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Typer reads options from a signature, so show it the fields of each dataclass in that one's place."""
    own = inspect.signature(command).parameters
    groups = [name for name, each in own.items() if is_dataclass(each.annotation)]
    fields = {name: inspect.signature(own[name].annotation).parameters for name in groups}
    shown = [
        each.replace(kind=each.KEYWORD_ONLY)
        for name, parameter in own.items()
        for each in (fields[name].values() if name in groups else [parameter])
    ]

    @wraps(command)
    def run(**given: Any) -> None:
        for name in groups:
            given[name] = own[name].annotation(**{field: given.pop(field) for field in fields[name]})
        command(**given)

    run.__signature__ = inspect.Signature(shown)  # type: ignore[attr-defined]
    return run
