"""From what a user names to a target."""

import os
from typing import Any

from madp_audit.errors import UsageError
from madp_audit.parallel.watchdog import require_timeout
from madp_audit.sources.command import Command, CommandTarget
from madp_audit.sources.fingerprints import spec_of
from madp_audit.sources.function import FunctionTarget, NamedTarget
from madp_audit.sources.interpreter import InterpreterTarget
from madp_audit.sources.target import DEFAULT_TIMEOUT, Target


def make_target(
    mechanism: Any,
    *,
    aux: Any = None,
    python: str | os.PathLike[str] | None = None,
    timeout: float | None = None,
) -> Target:
    """A target for a callable, a "file.py:function" or "module:function", or a Command. Nothing runs yet.

    `python` is another interpreter to draw in. `timeout` is the most seconds that one call may take.
    """
    seconds = DEFAULT_TIMEOUT if timeout is None else require_timeout(timeout)
    if python is not None:
        spec = spec_of(mechanism) if callable(mechanism) else mechanism
        if not isinstance(spec, str):
            raise UsageError("another Python needs the target as file.py:function or module:function")
        return InterpreterTarget(spec, os.fspath(python), aux, seconds)
    if isinstance(mechanism, Command):
        return CommandTarget(mechanism, aux, seconds)
    if isinstance(mechanism, str):
        return NamedTarget(mechanism, aux, seconds)
    if callable(mechanism):
        return FunctionTarget(mechanism, aux, seconds)
    raise UsageError(f"the mechanism must be a callable, a name or a Command, not {type(mechanism).__name__}")
