"""Standard streams whose failure never reaches the code that prints to them.

If a target's `print` raised on a closed pipe, the exception would be an outcome, and could look like a leak.
"""

import os
import sys
import threading
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from typing import Any

_LAST_WORDS_SECONDS = 2.0
# True in a worker, where all that is printed goes to stderr.
has_no_stdout = False


def reserve_standard_descriptors() -> None:
    """Fill any of descriptors 0 to 2 that is closed, or prints would land in the next file to be opened.

    The stand-in is read-only, so writing to it fails as it did before.
    """
    while (descriptor := os.open(os.devnull, os.O_RDONLY)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)


def give_up_stdout() -> None:
    """Send all that this process prints to stderr, from now on."""
    global has_no_stdout
    reserve_standard_descriptors()
    os.dup2(2, 1)
    sys.stdout, has_no_stdout = sys.stderr, True


def discard(descriptor: int) -> None:
    """Point a descriptor at the null device."""
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), descriptor)


class GuardedStream:
    """A stream that keeps the first error of its writes in `errors`, and raises none."""

    def __init__(self, stream: Any, errors: list[OSError] | None = None) -> None:
        self._stream = stream
        self.errors = [] if errors is None else errors

    def write(self, data: Any) -> int:
        self._attempt(self._stream.write, data)
        return len(data)

    def writelines(self, lines: Iterable[Any]) -> None:
        for line in lines:
            self.write(line)

    def flush(self) -> None:
        self._attempt(self._stream.flush)

    @property
    def buffer(self) -> "GuardedStream":
        return GuardedStream(self._stream.buffer, self.errors)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def _attempt(self, action: Callable[..., Any], *arguments: Any) -> None:
        try:
            action(*arguments)
        except OSError as error:
            self.errors[:] = self.errors or [error]


class Relay:
    """Copies what a child prints from the pipe `source` to our stderr, and drops what that does not take."""

    def __init__(self, source: Any) -> None:
        self._thread = threading.Thread(target=_copy_to_stderr, args=(source,), daemon=True)
        self._thread.start()

    def finish(self) -> None:
        """Wait for the rest, once the child has ended. A process that it left behind may hold the pipe."""
        self._thread.join(_LAST_WORDS_SECONDS)


def _copy_to_stderr(source: Any) -> None:
    with closing(source), suppress(OSError):
        while text := os.read(source.fileno(), 2**16):
            with suppress(OSError):
                while text:
                    text = text[os.write(2, text) :]
