"""The outcomes on one input."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from madp_audit.sources.logs.limits import BLOCK_CELLS
from madp_audit.sources.logs.spool import Spool


class Side:
    """Calling it gives the outcomes in chunks, as often as needed. `source` names the file's format."""

    def __init__(self, name: str, source: str) -> None:
        self.name = name
        self.source = source
        self.logged_runs = 0
        self.empty_runs = 0  # those that released nothing, and so have no row
        self._chunks: Spool[Any] = Spool()

    def extend(self, outcomes: list[Any]) -> None:
        if outcomes:
            # An array of floats is read exactly as the list would be, only faster.
            self._chunks.append(np.array(outcomes) if set(map(type, outcomes)) == {float} else outcomes)
            self.logged_runs += len(outcomes)

    def __call__(self) -> Iterator[Any]:
        yield from self._chunks
        for start in range(0, self.empty_runs, BLOCK_CELLS):
            yield [{}] * min(BLOCK_CELLS, self.empty_runs - start)

    def __iter__(self) -> Iterator[Any]:
        for chunk in self():
            yield from chunk.tolist() if isinstance(chunk, np.ndarray) else chunk

    def close(self) -> None:
        self._chunks.close()
