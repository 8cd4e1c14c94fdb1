"""What every pool does: an ordered, lazy map over tasks that travel as bytes."""

import os
import pickle
import sys
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeVar

from madp_audit.parallel.packing import pack

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_WORKERS = 1024
# Enough that one slow task does not idle the other workers, few enough that memory stays flat.
TASKS_AHEAD_PER_WORKER = 4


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


class Pool(ABC):
    size: int

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> Generator[Result, None, None]:
        """`function(item)` for each item, in order. Closing the iterator cancels the rest."""
        packed, remaining = pack(function), iter(items)
        tasks: deque[Any] = deque()
        try:
            while True:
                room = TASKS_AHEAD_PER_WORKER * self.size - len(tasks)
                tasks.extend(self.submit(packed, pack(item)) for item in islice(remaining, room))
                if not tasks:
                    return
                result, error = pickle.loads(self.wait(tasks[0]))
                tasks.popleft()
                if error is not None:
                    raise error
                yield result
        finally:
            for task in tasks:
                self.cancel(task)

    @abstractmethod
    def submit(self, function: bytes, item: bytes) -> Any:
        """Queue one call and return a handle for it."""

    @abstractmethod
    def wait(self, task: Any) -> bytes:
        """The packed (result, error) of a call."""

    @abstractmethod
    def cancel(self, task: Any) -> None:
        """Give up on a call."""

    @abstractmethod
    def close(self) -> None:
        """End every process that the pool started."""
