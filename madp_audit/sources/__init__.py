"""Where outputs come from: a function, another interpreter or a program. `logs` reads them from files."""

import os
from typing import Any

from madp_audit.errors import UsageError
from madp_audit.parallel.watchdog import require_timeout
from madp_audit.sources.command import Command, CommandTarget
from madp_audit.sources.fingerprints import spec_of
from madp_audit.sources.function import FunctionTarget, NamedTarget
from madp_audit.sources.interpreter import InterpreterTarget
from madp_audit.sources.target import DEFAULT_TIMEOUT, BatchRaised, CallSettings, Target

__all__ = ["DEFAULT_TIMEOUT", "BatchRaised", "Command", "Target", "make_target"]


def make_target(
    mechanism: Any,
    *,
    aux: Any = None,
    attack: Any = None,
    python: str | os.PathLike[str] | None = None,
    timeout: float | None = None,
) -> Target:
    """A target for a callable, a "file.py:function" or "module:function", or a Command. Nothing runs yet.

    `python` is another interpreter to draw in. `timeout` is the most seconds that one call may take.
    """
    if not (attack is None or callable(attack) or (isinstance(attack, str) and ":" in attack)):
        raise UsageError(
            f'the attack must be a function of one output or "file.py:function", not {attack!r:.60}'
        )
    seconds = DEFAULT_TIMEOUT if timeout is None else require_timeout(timeout)
    settings = CallSettings(aux, seconds, None if attack is None else make_target(attack, timeout=timeout))
    if python is not None:
        spec = spec_of(mechanism) if callable(mechanism) else mechanism
        if not isinstance(spec, str):
            raise UsageError("another Python needs the target as file.py:function or module:function")
        if settings.attack and not settings.attack.spec:
            raise UsageError("another Python needs the attack as file.py:function or module:function")
        return InterpreterTarget(settings, spec, os.fspath(python))
    if isinstance(mechanism, Command):
        return CommandTarget(settings, mechanism)
    if isinstance(mechanism, str):
        return NamedTarget(settings, mechanism)
    if callable(mechanism):
        return FunctionTarget(settings, mechanism)
    raise UsageError(f"the mechanism must be a callable, a name or a Command, not {type(mechanism).__name__}")
