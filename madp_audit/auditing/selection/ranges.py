"""The ranges of cells that are tried as events."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

Places = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Ranges:
    """Cells start to stop - 1, or if negated all others and NaN. A tail reaches an end of the line."""

    start: Places
    stop: Places
    negated: NDArray[np.bool_]
    is_tail: NDArray[np.bool_]

    def hits(self, counts: NDArray[np.int64]) -> NDArray[np.int64]:
        below = np.concatenate(([0], np.cumsum(counts[:-1])))
        inside = below[self.stop] - below[self.start]
        return np.where(self.negated, counts.sum() - inside, inside)


@lru_cache(maxsize=64)
def ranges_over(cells: int) -> Ranges:
    """Simple ones come first, so that they win ties."""
    cuts = np.arange(1, cells)
    ends = [(0 * cuts, cuts), (cuts, 0 * cuts + cells), ([0], [cells])]
    for width in sorted({round(1.6**power) for power in range(14)}):
        starts = np.arange(1, cells - width, 1 + width // 8)
        ends.append((starts, starts + width))
    ends.append((cuts[: cells // 2 - 1], cells - cuts[: cells // 2 - 1]))
    start, stop = (np.tile(np.concatenate(end), 2).astype(np.intp) for end in zip(*ends, strict=True))
    return Ranges(start, stop, np.arange(len(start)) >= len(start) // 2, (start == 0) | (stop == cells))


def tails_between(start: int, stop: int) -> Ranges:
    """The lower tails of these cells, and then the upper ones."""
    cuts = np.arange(start + 1, stop)
    starts, stops = np.append(0 * cuts + start, cuts), np.append(cuts, 0 * cuts + stop)
    return Ranges(starts, stops, np.zeros(len(starts), dtype=bool), np.ones(len(starts), dtype=bool))
