"""A list that lives on disk, so that memory stays flat however long the log is."""

import pickle
import tempfile
import weakref
from collections.abc import Iterator
from typing import Generic, TypeVar

from madp_audit.errors import UsageError

T = TypeVar("T")


class Spool(Generic[T]):
    """Append, then iterate as often as needed.

    The file has no name: only what this process pickled is ever unpickled, and a kill leaves nothing behind.
    """

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._end = 0
        self.close = weakref.finalize(self, self._file.close)  # also when an error cuts the reading short

    def append(self, item: T) -> None:
        self._file.seek(self._end)
        try:
            self._file.write(pickle.dumps(item, pickle.HIGHEST_PROTOCOL))
            self._file.flush()
        except OSError as error:
            raise UsageError(
                f"cannot write to {tempfile.gettempdir()}: {error.strerror}; set TMPDIR"
            ) from error
        self._end = self._file.tell()

    def __iter__(self) -> Iterator[T]:
        position = 0
        while position < self._end:
            self._file.seek(position)
            item = pickle.load(self._file)
            position = self._file.tell()
            yield item
