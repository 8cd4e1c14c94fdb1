"""Keeping a target's prints off our stdout, and a broken stderr from failing them."""

import ctypes
import os
import select
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout, suppress
from typing import Any

from madp_audit import streams
from madp_audit.streams import GuardedStream, discard, reserve_standard_descriptors

# Standard output belongs to the whole process, so the first thread in moves it and the last moves it back.
_lock = threading.Lock()
_users = 0
_undo = ExitStack()
_c_library = ctypes.CDLL(None) if os.name == "posix" else None


@contextmanager
def stdout_to_stderr() -> Iterator[None]:
    global _users
    with _lock:
        _users += 1
        if _users == 1:
            _redirect()
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if _users == 0:
                _undo.close()


def _redirect() -> None:
    if streams.has_no_stdout:
        return
    reserve_standard_descriptors()
    _flush(sys.stdout)
    _restore_later(1)
    if _stderr_is_broken():
        _restore_later(2)
        discard(2)
    os.dup2(2, 1)
    _undo.callback(_flush, sys.stdout, sys.stderr)
    # The stream is missing or closed under a window system, for one.
    usable = sys.stderr is not None and not getattr(sys.stderr, "closed", False)
    stream: Any = GuardedStream(sys.stderr if usable else _undo.enter_context(open(os.devnull, "w")))  # noqa: SIM115
    _undo.enter_context(redirect_stdout(stream))
    _undo.enter_context(redirect_stderr(stream))


def _restore_later(descriptor: int) -> None:
    saved = os.dup(descriptor)
    _undo.callback(os.close, saved)
    _undo.callback(os.dup2, saved, descriptor)


def _stderr_is_broken() -> bool:
    """Whether a write that goes round `sys.stderr`, as that of a subprocess does, would fail."""
    try:
        os.write(2, b"")
    except OSError:
        return True
    if os.name != "posix":
        return False
    # An empty write succeeds on a pipe that has no reader.
    poller = select.poll()
    poller.register(2, 0)
    return any(events & (select.POLLERR | select.POLLHUP) for _, events in poller.poll(0))


def _flush(*files: Any) -> None:
    for file in files:
        with suppress(OSError, ValueError, AttributeError):
            file.flush()
    # What native code has printed waits in the C library's own buffer.
    if _c_library:
        _c_library.fflush(None)
