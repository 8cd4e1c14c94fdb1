"""Time limits on code that may hang.

In a worker the parent enforces them by killing it. Elsewhere an alarm signal does, once native code returns
to Python. Where there is no alarm to use, a warning is logged at the limit, and the call fails if it returns.
"""

import ctypes
import logging
import math
import pickle
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from multiprocessing.reduction import ForkingPickler
from numbers import Real
from typing import Any

from madp_audit.errors import TargetError, UsageError

_LONGEST_ALARM = min(1e8, threading.TIMEOUT_MAX)


@dataclass(frozen=True)
class Limit:
    seconds: float
    subject: str

    def error(self) -> TargetError:
        return TargetError(
            f"{self.subject} gave no answer within {self.seconds:g} s; raise the timeout if it is only slow"
        )

    @property
    def slack(self) -> float:
        """The clock restarts at most this often, and runs this much longer to make up for it."""
        return min(self.seconds / 10, 1.0)


class Deadline(ctypes.Structure):
    """The limit that a worker is under, in memory that its parent reads.

    A message for each block of draws would cost a tenth of quick sampling.
    """

    # `when` is on the clock of `time.monotonic`, which all processes share. It is 0 if there is no limit.
    _fields_ = (("when", ctypes.c_double), ("seconds", ctypes.c_double), ("subject", ctypes.c_char * 4096))

    def restart(self, limit: Limit | None) -> None:
        if limit:
            self.seconds, self.subject = limit.seconds, limit.subject.encode(errors="replace")[:4096]
        self.when = time.monotonic() + limit.seconds + limit.slack if limit else 0

    @property
    def limit(self) -> Limit | None:
        return Limit(self.seconds, self.subject.decode(errors="replace")) if self.when else None

    def overdue(self) -> Limit | None:
        """The limit, if it has passed."""
        return self.limit if time.monotonic() > self.when > 0 else None

    def __reduce__(self) -> tuple[Any, ...]:
        # loky's pickler would copy the memory, where that of multiprocessing shares it.
        return pickle.loads, (bytes(ForkingPickler.dumps(self)),)


class Overdue(KeyboardInterrupt):
    """Raised by the alarm. Code that catches errors lets an interrupt through."""


Enforcer = Callable[[Limit | None], None]


class _Watch(threading.local):
    enforcer: Enforcer | None = None
    limit: Limit | None = None


_current = _Watch()


def require_timeout(seconds: Any) -> float:
    if isinstance(seconds, bool) or not isinstance(seconds, Real) or not float(seconds) > 0:
        raise UsageError(f"the timeout must be a positive number of seconds, not {seconds!r}")
    return float(seconds)


def enforce_with(enforcer: Enforcer) -> None:
    _current.enforcer = enforcer


@contextmanager
def watch(seconds: float | None, subject: str) -> Iterator[Callable[[], None]]:
    """Fail with a TargetError after `seconds` without a call to the yielded function.

    An inner watch replaces the outer one while it lasts. With None, nothing is watched.
    """
    limit = None if seconds is None or math.isinf(seconds) else Limit(seconds, subject)
    outer, _current.limit = _current.limit, limit
    try:
        with _enforcer() as enforce:
            enforce(limit)
            try:
                yield _heartbeat(limit, enforce)
            finally:
                enforce(outer)
    except Overdue:
        if limit is None:
            raise
        raise limit.error() from None
    finally:
        _current.limit = outer


def _heartbeat(limit: Limit | None, enforce: Enforcer) -> Callable[[], None]:
    clock, pause = time.monotonic, limit.slack if limit else math.inf
    due = clock() + pause

    def beat() -> None:
        nonlocal due
        if clock() > due:
            due = clock() + pause
            enforce(limit)

    return beat


def _alarm_is_free() -> bool:
    return (
        hasattr(signal, "setitimer")
        and threading.current_thread() is threading.main_thread()
        and signal.getsignal(signal.SIGALRM) == signal.SIG_DFL
    )


@contextmanager
def _enforcer() -> Iterator[Enforcer]:
    if _current.enforcer:
        yield _current.enforcer
        return
    alarm = _alarm_is_free()
    if alarm:
        signal.signal(signal.SIGALRM, _raise_overdue)
    _current.enforcer = _set_alarm if alarm else _Timer().restart
    try:
        yield _current.enforcer
    finally:
        _current.enforcer = None
        if alarm:
            _set_alarm(None)
            signal.signal(signal.SIGALRM, signal.SIG_DFL)


class _Timer:
    """Stands in for the alarm. It cannot interrupt a call, so it says so."""

    def __init__(self) -> None:
        self._thread: threading.Timer | None = None
        self._overdue = False

    def restart(self, limit: Limit | None) -> None:
        if self._thread:
            self._thread.cancel()
        if self._overdue:
            self._overdue = False
            raise Overdue
        if limit:
            self._thread = threading.Timer(_alarm_seconds(limit), self._warn, [limit])
            self._thread.daemon = True
            self._thread.start()

    def _warn(self, limit: Limit) -> None:
        self._overdue = True
        logging.getLogger("madp_audit").warning(
            "%s. It cannot be interrupted in this thread; with isolate=True it would be.", limit.error()
        )


def _alarm_seconds(limit: Limit) -> float:
    return min(limit.seconds + limit.slack, _LONGEST_ALARM)


def _set_alarm(limit: Limit | None) -> None:
    seconds = _alarm_seconds(limit) if limit else 0
    signal.setitimer(signal.ITIMER_REAL, seconds, seconds)


def _raise_overdue(*_: Any) -> None:
    raise Overdue
