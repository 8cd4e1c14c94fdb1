"""The inside of a worker process."""

import math
import os
import pickle
import signal
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from multiprocessing.connection import Connection
from typing import Any

from madp_audit.errors import MadpAuditError, TargetError
from madp_audit.parallel.deadline import SharedDeadline
from madp_audit.parallel.packing import pack
from madp_audit.parallel.watchdog import Enforcer, Limit, enforce_with, watch
from madp_audit.streams import reserve_standard_descriptors

# True in a worker, where all that is printed goes to stderr.
has_no_stdout = False


@dataclass(frozen=True)
class Settings:
    """The time limit for a task, and where the caller's own files and modules are."""

    timeout: float | None
    folder: str
    import_paths: tuple[str, ...]

    @classmethod
    def here(cls, timeout: float | None) -> "Settings":
        paths = (os.path.abspath(path) for path in sys.path)
        installation = (sys.prefix + os.sep, sys.base_prefix + os.sep)
        return cls(timeout, os.getcwd(), tuple(path for path in paths if not path.startswith(installation)))


def serve(connection: Connection, log: Connection, deadline: SharedDeadline, settings: Settings) -> None:
    """Answer each (function, item) with any number of time limits and then the packed outcome.

    All that is printed goes to the pipe `log`.
    """
    _detach(connection, log)
    with suppress(OSError):
        os.chdir(settings.folder)
    sys.path += [path for path in settings.import_paths if path not in sys.path]
    enforce_with(_through_the_parent(connection, deadline))
    with suppress(EOFError, ConnectionError):
        while True:
            function, item = connection.recv()
            answer = _answer(function, item, settings.timeout)
            sys.stderr.flush()
            connection.send(answer)


def _through_the_parent(connection: Connection, deadline: SharedDeadline) -> Enforcer:
    told = None

    def enforce(limit: Limit | None) -> None:
        nonlocal told
        if limit and limit != told:
            connection.send(told := limit)
        deadline.move_to(time.monotonic() + limit.seconds + limit.slack if limit else math.inf)

    return enforce


def _detach(connection: Connection, log: Connection) -> None:
    """Leave Ctrl-C, stdin and stdout to the parent, and lead a group that it can kill as one."""
    global has_no_stdout
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":
        os.setsid()
        os.set_inheritable(connection.fileno(), False)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGINT})
        os.dup2(log.fileno(), 2)
    log.close()
    reserve_standard_descriptors()
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    sys.stdout, has_no_stdout = sys.stderr, True


def _answer(function: bytes, item: bytes, timeout: float | None) -> bytes:
    try:
        call, argument = _unpack_function(function), pickle.loads(item)
        with watch(timeout, "a task"):
            result = call(argument)
        return pack((result, None))
    except Exception as error:
        return _pack_error(error)
    except BaseException as error:
        return pack((None, TargetError(f"a worker's task ended with {error!r}")))


@lru_cache(maxsize=4)
def _unpack_function(packed: bytes) -> Callable[[Any], Any]:
    try:
        return pickle.loads(packed)
    except (ImportError, AttributeError) as error:
        raise TargetError(f"a worker cannot load the function that it was sent: {error}") from error


def _pack_error(error: Exception) -> bytes:
    details = "".join(traceback.format_exception(error)).rstrip()
    if not isinstance(error, MadpAuditError):
        error.add_note(f"In the worker:\n{details}")
    try:
        packed = pack((None, error))
        pickle.loads(packed)
    except Exception:
        return pack((None, TargetError(f"a worker failed:\n{details}")))
    return packed
