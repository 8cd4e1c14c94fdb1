"""Keeping a target's prints off our stdout, and a broken stderr from failing them."""

import ctypes
import os
import select
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from madp_audit import streams
from madp_audit.streams import GuardedStream, discard, reserve_standard_descriptors

# Standard output belongs to the whole process, so the first thread in moves it and the last moves it back.
_lock = threading.Lock()
_users = 0
_redirection: "_Redirection | None" = None
_c_library = ctypes.CDLL(None) if os.name == "posix" else None


@contextmanager
def stdout_to_stderr() -> Iterator[None]:
    """Send all that is printed to stderr, by Python or by native code. Nested uses cost next to nothing."""
    global _users, _redirection
    with _lock:
        if _users == 0 and not streams.has_no_stdout:
            _redirection = _Redirection()
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if _users == 0 and _redirection:
                _redirection.undo()


class _Redirection:
    def __init__(self) -> None:
        reserve_standard_descriptors()
        _flush(sys.stdout)
        self._streams, self._copies = (sys.stdout, sys.stderr), {1: os.dup(1)}
        if _stderr_is_broken():
            self._copies[2] = os.dup(2)
            discard(2)
        os.dup2(2, 1)
        # The stream is missing or closed under a window system, for one.
        usable = sys.stderr is not None and not getattr(sys.stderr, "closed", False)
        self._nowhere = None if usable else open(os.devnull, "w")  # noqa: SIM115
        guarded: Any = GuardedStream(self._nowhere or sys.stderr)
        sys.stdout = sys.stderr = guarded

    def undo(self) -> None:
        sys.stdout, sys.stderr = self._streams
        if self._nowhere:
            self._nowhere.close()
        _flush(*self._streams)
        for descriptor, copy in self._copies.items():
            os.dup2(copy, descriptor)
            os.close(copy)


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
