"""Finding the few cells that differ between two inputs, among millions that an outcome may have or lack."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import xlogy

from madp_audit.auditing.attacks.score import Score
from madp_audit.auditing.binning import Floats

Whole = NDArray[np.int64]

_FEWEST_PRESENT = 3
_CLEAR_SQUARE = 9.0
_FEWEST_SPREAD = 16


@dataclass(frozen=True, eq=False)
class Scan:
    """Values in numbered cells, from `rows` outcomes of each input. An outcome fills a cell at most once."""

    cells: Whole
    values: NDArray[Any]
    on_second: NDArray[np.bool_]
    rows: int
    score_of: Callable[[int], Score]

    @classmethod
    def of_runs(
        cls,
        runs: Sequence[tuple[Hashable, int, bool]],
        values: NDArray[Any],
        rows: int,
        score_of: Callable[..., Score],
        *,
        backwards: bool = False,
    ) -> "Scan":
        """Each run is (name, length, whether of the second input). A cell is a place in the runs of a name.

        `score_of` gets the name and the place, which is negative if counted `backwards`.
        """
        numbering: dict[Hashable, int] = {}
        names = np.array([numbering.setdefault(run[0], len(numbering)) for run in runs], dtype=np.int64)
        lengths = np.array([run[1] for run in runs], dtype=np.int64)
        longest = np.zeros(len(numbering), dtype=np.int64)
        np.maximum.at(longest, names, lengths)
        firsts, ends, known = np.cumsum(longest) - longest, np.cumsum(lengths), list(numbering)
        index = np.arange(len(values))
        places = (
            np.repeat(ends - 1, lengths) - index if backwards else index - np.repeat(ends - lengths, lengths)
        )

        def score_of_cell(cell: int) -> Score:
            name = int(np.searchsorted(firsts, cell, side="right")) - 1
            place = cell - int(firsts[name])
            return score_of(known[name], -1 - place if backwards else place)

        on_second = np.repeat(np.array([run[2] for run in runs], dtype=bool), lengths)
        return cls(np.repeat(firsts[names], lengths) + places, values, on_second, rows, score_of_cell)

    @cached_property
    def _present(self) -> Whole:
        return np.bincount(self.cells)

    @property
    def size(self) -> int:
        """How many cells could stand out."""
        return int((self._present >= _FEWEST_PRESENT).sum())

    @property
    def _luck(self) -> float:
        """The surprise, in nats, that the luckiest cell may reach by chance."""
        return float(np.log(self.size * self.rows**0.5))

    @property
    def perfect_lead(self) -> float:
        """The lead of a cell that tells the inputs apart on every outcome."""
        return 2 * self.rows * float(np.log(2)) - self._luck

    def leaders(self, most: int) -> list[tuple[float, Score]]:
        """The cells that differ most, each with its lead in nats over the luckiest of that many."""
        if not self.size:
            return []
        cells, surprises = self._surprises()
        leads = surprises - self._luck
        best = np.argsort(-leads, kind="stable")[:most]
        return [(float(leads[place]), self.score_of(int(cells[place]))) for place in best]

    def _surprises(self) -> tuple[Whole, Floats]:
        """For each cell, the strongest evidence from one value, one tail, or all its values together."""
        kept = self._present[self.cells] >= _FEWEST_PRESENT
        values = self.values[kept]
        ranks = values if values.dtype.kind in "iu" else np.unique(values, return_inverse=True)[1]
        span = int(ranks.max()) + 1
        keys = np.sort((self.cells[kept] * span + ranks) * 2 + self.on_second[kept])
        ties = _run_starts(keys >> 1)
        second = np.add.reduceat(keys & 1, ties)
        totals = np.diff(ties, append=len(keys))
        first, owners = totals - second, (keys[ties] >> 1) // span
        starts = _run_starts(owners)
        sizes = np.diff(starts, append=len(owners))
        below, above = [], []
        for counts in (first, second):
            sums = np.cumsum(counts)
            below.append(sums - np.repeat((sums - counts)[starts], sizes))
            above.append(np.repeat(sums[starts + sizes - 1], sizes) - sums + counts)
        events = np.maximum.reduce([self._evidence(*hits) for hits in ((first, second), below, above)])
        # Equal values that keep to one input, as when each input has its own half of an alphabet.
        excess = np.add.reduceat((first - second) ** 2 - totals, starts)
        chance = 2 * np.sqrt(np.add.reduceat(totals * (totals - 1), starts) + 1)
        together = np.minimum(excess / chance, self.rows)
        return owners[starts], np.maximum(np.maximum.reduceat(events, starts), together)

    def _evidence(self, hits: Whole, other_hits: Whole) -> Floats:
        """The log likelihood ratio of two chances against one."""
        one, both = _log_likelihoods(self.rows), _log_likelihoods(2 * self.rows)
        return one[hits] + one[other_hits] - both[hits + other_hits]

    def spread(self, most: int) -> tuple[float, list[Score]]:
        """The z-score for small shifts in many of the usual cells, and the cells with the largest."""
        usual = self._present >= 1.8 * self.rows
        if usual.sum() < _FEWEST_SPREAD:
            return 0.0, []
        kept = usual[self.cells] & np.isfinite(self.values)
        cells, values = self.cells[kept], self.values[kept].astype(float).clip(-1e100, 1e100)
        size = len(usual)
        centred = values - (np.bincount(cells, values, size) / self._present.clip(1))[cells]
        scatter = np.bincount(cells, centred**2, size)
        varying = np.flatnonzero(scatter > 1e-20 * np.bincount(cells, values**2, size))
        if len(varying) < _FEWEST_SPREAD:
            return 0.0, []
        gaps = np.bincount(cells, np.where(self.on_second[kept], centred, -centred), size)
        squares = gaps[varying] ** 2 / scatter[varying]
        z = float((np.minimum(squares, _CLEAR_SQUARE) - 1).sum() / np.sqrt(2 * len(squares)))
        best = np.sort(varying[np.argsort(-squares, kind="stable")[:most]])
        return z, [self.score_of(cell) for cell in best.tolist()]


def _run_starts(ordered: Whole) -> Whole:
    return np.flatnonzero(np.diff(ordered, prepend=ordered[0] - 1))


def _log_likelihoods(draws: int) -> Floats:
    hits = np.arange(draws + 1)
    return xlogy(hits, hits / draws) + xlogy(draws - hits, 1 - hits / draws)
