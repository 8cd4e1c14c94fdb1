"""The inside of a worker process."""

import math
import os
import pickle
import signal
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from multiprocessing.connection import Connection
from typing import Any

from joblib.externals.loky import process_executor

from madp_audit.errors import MadpAuditError, TargetError
from madp_audit.parallel.packing import pack
from madp_audit.parallel.pool import Settings
from madp_audit.parallel.watchdog import Deadline, enforce_with, watch
from madp_audit.streams import give_up_stdout


def prepare(parent: int, log: Connection, deadline: Deadline, settings: Settings) -> None:
    """Leave Ctrl-C, stdin and stdout to the parent, and lead a group that it can kill as one.

    All that is printed goes to the pipe `log`.
    """
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":
        if os.getppid() != parent:  # it was killed, perhaps before it had tied our lifeline
            os._exit(1)
        os.setsid()
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGINT})
        os.dup2(log.fileno(), 2)
    log.close()
    give_up_stdout()
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    with suppress(OSError):
        os.chdir(settings.folder)
    sys.path += [path for path in settings.import_paths if path not in sys.path]
    enforce_with(deadline.restart)
    # loky replaces a worker that grows by 300 MB, which would restart the target's own random stream.
    process_executor._MAX_MEMORY_LEAK_SIZE = math.inf


def answer(function: bytes, item: bytes, timeout: float | None) -> bytes:
    """The packed (result, error) of a packed function on a packed item."""
    try:
        call, argument = _unpack_function(function), pickle.loads(item)
        with watch(timeout, "a task"):
            result = call(argument)
        return pack((result, None))
    except Exception as error:
        return _pack_error(error)
    except BaseException as error:
        return pack((None, TargetError(f"a worker's task ended with {error!r}")))
    finally:
        with suppress(OSError, ValueError):
            sys.stderr.flush()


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
