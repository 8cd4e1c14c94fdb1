"""Where to cut a score into cells, and which cell a value falls in."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

# As a threshold, it parts the finite scores from the infinite ones.
LARGEST = float(np.finfo(float).max)
# Values closer than this, relative to their size, differ only by rounding: that is a matter of bits.
ROUNDING = 2.0**-40
# Up to here, comparing with every edge is quicker than bisection, whose branches cannot be predicted.
_FEW_EDGES = 64


def near(values: Floats, others: Floats | float) -> NDArray[np.bool_]:
    """Equal as real numbers: a difference in the last bits is for the attacks on bits to find."""
    with np.errstate(invalid="ignore", over="ignore"):
        slack = np.minimum(ROUNDING * np.maximum(np.abs(others), 1e-3), 0.25)
        return (values == others) | (np.abs(values - others) <= slack)


def resolution_of(values: Floats) -> float:
    """The least gap between values that counts as a difference between real numbers."""
    sizes = np.abs(values[:: max(1, len(values) // 512)])
    sizes = np.sort(sizes[np.isfinite(sizes)])
    return min(ROUNDING * float(sizes[len(sizes) * 9 // 10]), 0.25) if len(sizes) else 0.0


class Gaps:
    """The places between the sorted finite values of a sample where a cut may go."""

    def __init__(self, values: Floats, resolution: float) -> None:
        ordered = np.sort(values)
        start, stop = np.searchsorted(ordered, (-LARGEST, np.inf))
        self.values = ordered[start:stop]
        self._below_all, self._above_all = start > 0, stop < len(ordered) and ordered[stop] == np.inf
        with np.errstate(over="ignore"):
            # Cut i has ranks[i] values below it.
            self.ranks = np.flatnonzero(np.diff(self.values) > resolution) + 1

    def __len__(self) -> int:
        return len(self.ranks)

    def even(self, most: int) -> Floats:
        """Every cut if there are at most `most`, and otherwise those for cells of equal mass."""
        if len(self) <= most:
            return self.edges(self.ranks)
        return self.edges(np.arange(1, most + 1) * len(self.values) / (most + 1))

    def around_atoms(self, most: int) -> NDArray[np.intp]:
        """The ranks on both sides of the commonest tied values."""
        ends = np.concatenate(([0], self.ranks, [len(self.values)]))
        sizes = np.diff(ends)
        tied = np.flatnonzero(sizes >= 3)
        tied = tied[np.argsort(-sizes[tied], kind="stable")[:most]]
        return np.concatenate((ends[tied], ends[tied + 1]))

    def edges(self, wanted_ranks: NDArray[np.generic]) -> Floats:
        """Short decimals in the first gap at or after each rank. An infinity gets a cell of its own."""
        places = np.minimum(np.searchsorted(self.ranks, wanted_ranks), len(self) - 1)
        ranks = self.ranks[np.unique(places)] if len(self) else self.ranks
        cuts = _between(self.values[ranks - 1], self.values[ranks])
        return np.concatenate(([-LARGEST] * int(self._below_all), cuts, [LARGEST] * int(self._above_all)))


def _between(below: Floats, above: Floats) -> Floats:
    middle = below / 2 + above / 2
    with np.errstate(all="ignore"):
        scale = 10.0 ** -np.floor(np.log10(above / 2 - below / 2))
        short = np.rint(middle * scale) / scale + 0.0
    whole = (below == np.floor(below)) & (above == np.floor(above))
    cuts = np.where(whole, np.ceil(middle) + 0.0, short)
    return np.where((below < cuts) & (cuts <= above), cuts, above)


def cell_counts(values: Floats, edges: Floats) -> NDArray[np.int64]:
    """Counts below the first edge, from each edge to the next, from the last one up, and of NaN."""
    ranks = np.searchsorted(np.sort(values), np.append(edges, np.nan))
    return np.diff(ranks, prepend=0, append=len(values))


def edges_reached(edges: Floats, values: Floats) -> NDArray[np.integer[Any]]:
    """How many of the sorted edges are at or below each value. For NaN the answer means nothing."""
    if len(edges) > _FEW_EDGES:
        return np.searchsorted(edges, values, side="right")
    values, reached = np.ascontiguousarray(values), np.zeros(values.shape, dtype=np.int8)
    for edge in edges:
        reached += (values >= edge).view(np.int8)
    return reached
