"""The outcomes on one input. They are kept on disk, so that memory stays flat however long the log is."""

import pickle
import tempfile
import weakref
from collections.abc import Iterator
from itertools import repeat
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from madp_audit.errors import UsageError

T = TypeVar("T")

_EMPTY_RUNS_A_CHUNK = 100_000


class Spool(Generic[T]):
    """A list in a temporary file.

    The file has no name: only what this process pickled is ever unpickled, and a kill leaves nothing behind.
    """

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._starts = [0]
        self.close = weakref.finalize(self, self._file.close)  # also when an error cuts the reading short

    def append(self, item: T) -> None:
        self._file.seek(self._starts[-1])
        try:
            pickle.dump(item, self._file, pickle.HIGHEST_PROTOCOL)
            self._file.flush()
        except OSError as error:
            raise UsageError(
                f"cannot write to {tempfile.gettempdir()}: {error.strerror}; set TMPDIR"
            ) from error
        self._starts.append(self._file.tell())

    def __len__(self) -> int:
        return len(self._starts) - 1

    def __getitem__(self, index: int) -> T:
        self._file.seek(self._starts[index])
        return pickle.load(self._file)

    def __iter__(self) -> Iterator[T]:
        return map(self.__getitem__, range(len(self)))


def as_list(outcomes: NDArray[Any]) -> list[Any]:
    """The outcomes as Python's own values. A record becomes a dict."""
    if outcomes.dtype.names:
        return list(map(dict, map(zip, repeat(outcomes.dtype.names), outcomes.tolist())))
    return outcomes.tolist()


class Side:
    """Calling it gives the outcomes in chunks, as often as needed. `source` names the file's format."""

    def __init__(self, name: str, source: str) -> None:
        self.name = name
        self.source = source
        self.logged_runs = 0
        self.empty_runs = 0  # those that released nothing, and so have no row
        self.shapes: set[tuple[int, ...]] = set()  # of an outcome; () for any but an array of floats
        self.gives_lists = True  # in place of such arrays
        self._chunks: Spool[NDArray[Any]] = Spool()

    def extend(self, outcomes: NDArray[Any]) -> None:
        """Add floats with a run along the first axis, records of floats, or objects."""
        if len(outcomes):
            self._chunks.append(outcomes)
            self.shapes.add(outcomes.shape[1:])
            self.logged_runs += len(outcomes)

    def __call__(self) -> Iterator[Any]:
        for chunk in self._chunks:
            is_array = chunk.dtype == float and (chunk.ndim == 1 or not self.gives_lists)
            yield chunk if is_array else as_list(chunk)
        for start in range(0, self.empty_runs, _EMPTY_RUNS_A_CHUNK):
            yield [{}] * min(_EMPTY_RUNS_A_CHUNK, self.empty_runs - start)

    def __iter__(self) -> Iterator[Any]:
        for chunk in self():
            yield from chunk.tolist() if isinstance(chunk, np.ndarray) else chunk

    def close(self) -> None:
        self._chunks.close()
