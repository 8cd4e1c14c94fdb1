"""A tracer for a target: in this process, or in the target's own interpreter."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

from madp_audit.errors import UsageError
from madp_audit.neighbours.inputs import encode_input
from madp_audit.parallel.watchdog import watch
from madp_audit.sources import Target
from madp_audit.sources.calling import Caller
from madp_audit.sources.flatten import flatten
from madp_audit.sources.interpreter import InterpreterTarget
from madp_audit.sources.quiet import stdout_to_stderr
from madp_audit.tracing.tracer import Tracer


class TargetTracer(Protocol):
    def ask(self, question: str, seed: int, **arguments: Any) -> dict[str, Any]:
        """As `Tracer.ask`."""

    def close(self) -> None: ...


def open_tracer(target: Target) -> TargetTracer:
    if isinstance(target, InterpreterTarget):
        return _InterpreterTracer(target.settings, target.name, target.python)
    if not target.function:
        raise UsageError("only a Python function can be traced, not a program; audit its outputs")
    return LocalTracer(target)


class LocalTracer:
    def __init__(self, target: Target) -> None:
        assert target.function
        self._target, caller = target, Caller(target.function, target.settings.aux)
        self._beat: Callable[[], None] = lambda: None
        self.tracer = Tracer(caller, lambda: self._beat(), flatten)

    def ask(self, question: str, seed: int, **arguments: Any) -> dict[str, Any]:
        with stdout_to_stderr(), watch(self._target.settings.timeout, self._target.name) as self._beat:
            return self.tracer.ask(question, seed, **arguments)

    def close(self) -> None:
        self.tracer.path = None


class _InterpreterTracer(InterpreterTarget):
    script = Path(__file__).with_name("interpreter_script.py")

    def ask(self, question: str, seed: int, **arguments: Any) -> dict[str, Any]:
        if "inputs" in arguments:
            arguments["inputs"] = list(map(encode_input, arguments["inputs"]))
        return self.request({"question": question, "seed": seed, **arguments})[-1]
