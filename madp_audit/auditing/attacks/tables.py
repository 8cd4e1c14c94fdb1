"""Attacks that count how often each combination of features occurs."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from madp_audit.auditing.attacks.family import Attack
from madp_audit.auditing.attacks.features import Features
from madp_audit.auditing.attacks.score import Score, listed, read_all
from madp_audit.auditing.attacks.training import Training
from madp_audit.auditing.binning import Floats, Gaps, edges_reached, resolution_of
from madp_audit.auditing.outcomes import Outcomes
from madp_audit.auditing.outcomes.hashing import row_hashes

Bins = NDArray[np.int64]
# The first and last place on each axis.
Box = tuple[tuple[int, int], ...]

_MISSING = -1
_LARGEST_GRID = 2**15
_MOST_CONDITIONS_SHOWN = 8
_MOST_CELLS_MERGED = 1024

_MOST_JOINT = 32
_MOST_CELLS = 4096
_ROWS_BINNED = 20_000


@dataclass(eq=False)
class FrequencyTable(Score):
    """`values[i]` for an outcome in `cells[i]`, and 0 for one in none of them.

    A cell gives for each feature the number of its `edges` at or below it, or -1 if it is missing. With
    `forms`, a last entry gives the place of the outcome's form among them, or -1.
    """

    kind = "table"
    features: list[Score]
    edges: list[Floats]
    forms: list[str]
    cells: Bins
    values: Floats

    def __post_init__(self) -> None:
        self.edges = [np.asarray(edges, dtype=float) for edges in self.edges]
        self.values = np.asarray(self.values, dtype=float)
        self.cells = np.asarray(self.cells, dtype=np.int64).reshape(len(self.values), -1)
        if not ((self.cells >= _MISSING) & (self.cells < self._sizes)).all():
            raise ValueError("a cell of a table lies outside its edges")

    @property
    def _sizes(self) -> list[int]:
        return [len(edges) + 1 for edges in self.edges] + [len(self.forms)] * bool(self.forms)

    @cached_property
    def _index(self) -> tuple[NDArray[np.uint64], Floats]:
        keys = row_hashes(self.cells)
        order = np.argsort(keys)
        return keys[order], self.values[order]

    @cached_property
    def _grid(self) -> Floats | None:
        """The value of every cell, if they are few enough. The last place on an axis is for a missing one."""
        shape = [size + 1 for size in self._sizes]
        if math.prod(shape) > _LARGEST_GRID:
            return None
        grid = np.zeros(shape)
        grid[tuple(self.cells.T)] = self.values
        return grid

    def __call__(self, outcomes: Outcomes) -> Floats:
        bins = _bins_of(outcomes, self.features, self.edges, self.forms)
        if self._grid is not None:
            return self._grid[tuple(bins.T)]
        known, values = self._index
        keys = row_hashes(bins)
        places = np.minimum(np.searchsorted(known, keys), len(known) - 1)
        return np.where(known[places] == keys, values[places], 0.0)

    def __str__(self) -> str:
        over = [listed(self.features)] * bool(self.features) + ["the form of y"] * bool(self.forms)
        return f"a frequency table over {' and '.join(over)}"

    def phrase(self, low: float | None, high: float | None) -> str:
        bottom, top = -np.inf if low is None else low, np.inf if high is None else high
        chosen = np.flatnonzero((bottom <= self.values) & (self.values < top))
        boxes = [] if bottom <= 0 < top or len(chosen) > _MOST_CELLS_MERGED else self._boxes(chosen)
        if not 0 < len(boxes) * self.cells.shape[1] <= _MOST_CONDITIONS_SHOWN:
            return super().phrase(low, high).replace(str(self), f"the score in {self}")
        cells = [" and ".join(self._conditions(box)) for box in boxes]
        return cells[0] if len(cells) == 1 else " or ".join(f"({cell})" for cell in cells)

    def _boxes(self, chosen: NDArray[np.intp]) -> list[Box]:
        """The cells, with those that touch along one feature and agree in the rest made one."""
        boxes = [tuple((place, place) for place in cell) for cell in self.cells[chosen].tolist()]
        for axis in range(len(self.features)):
            runs: dict[Box, list[tuple[int, int]]] = {}
            for box in sorted(boxes):
                own, (first, last) = runs.setdefault(box[:axis] + box[axis + 1 :], []), box[axis]
                if own and _MISSING < own[-1][1] == first - 1:
                    first = own.pop()[0]
                own.append((first, last))
            boxes = [(*rest[:axis], run, *rest[axis:]) for rest, own in runs.items() for run in own]
        return boxes

    def _conditions(self, box: Box) -> list[str]:
        conditions = []
        for feature, edges, (first, last) in zip(self.features, self.edges, box, strict=False):
            ends = [None, *edges.tolist(), None]
            conditions.append(
                f"{feature} is missing" if first == _MISSING else feature.phrase(ends[first], ends[last + 1])
            )
        if self.forms:
            form = box[-1][0]
            conditions.append(f"y is {'of a rare form' if form == _MISSING else self.forms[form]}")
        return conditions


def _bins_of(
    outcomes: Outcomes, features: Sequence[Score], edges: Sequence[Floats], forms: list[str]
) -> Bins:
    bins = np.empty((len(outcomes), len(features) + bool(forms)), dtype=np.int64, order="F")
    for column, values in enumerate(read_all(features, outcomes).T if features else ()):
        bins[:, column] = np.where(np.isnan(values), _MISSING, edges_reached(edges[column], values))
    if forms:
        place_of = {text: place for place, text in enumerate(forms)}
        by_form = np.array([place_of.get(layout.text, _MISSING) for layout in outcomes.layouts])
        bins[:, -1] = by_form[outcomes.form_of_row]
    return bins


SCORES = (FrequencyTable,)


def fit(training: Training) -> Iterator[Attack]:
    """Tables over all of a few columns, and over the features that differ most."""
    if training.fitting is None:
        return
    training = training.fitting
    columns, forms = training.columns, _common_forms(training)
    tables = []
    if len(columns) <= _MOST_JOINT:
        tables.append(table_attack(training.outcomes, columns, forms))
    elif forms:
        tables.append(table_attack(training.outcomes, columns.take(np.arange(0)), forms))
    if len(columns) + len(training.facts) > 2:
        tables += [
            table_attack(training.outcomes, training.everything.strongest(most), []) for most in (2, 4)
        ]
    if len(training.flags) > 1:
        tables.append(table_attack(training.outcomes, training.flags, []))
    if len(training.parts):
        tables += [
            table_attack(training.outcomes, training.parts.strongest(most), [])
            for most in (1, 2)[: len(training.parts)]
        ]
    yield from filter(None, tables)


def _common_forms(training: Training) -> list[str]:
    counts: Counter[str] = Counter()
    for side in training.outcomes:
        for layout, count in zip(side.layouts, np.bincount(side.form_of_row).tolist(), strict=False):
            counts[layout.text] += count
    return [text for text, count in counts.most_common(_MOST_CELLS) if count > 1] if len(counts) > 1 else []


def table_attack(
    outcomes: tuple[Outcomes, Outcomes], features: Features, forms: list[str], *, exact: bool = False
) -> Attack | None:
    """A table over the features, or None if its cells are too thin. With `exact`, every bit counts."""
    if not len(features) and not forms:
        return None
    sizes = np.array([len(side) for side in outcomes])
    both = np.concatenate([side[:_ROWS_BINNED] for side in features.sides]).T
    present = max(float(np.isfinite(both).mean(axis=1).sum()), 1.0)
    bins = int(np.clip((sizes.sum() / 200) ** (1 / present), 2, 128))
    edges = [_edges(values, bins, exact) for values in both]
    rows = np.concatenate([_bins_of(side, features.scores, edges, forms) for side in outcomes])
    _, examples, cell_of_row = np.unique(row_hashes(rows), return_index=True, return_inverse=True)
    counts = np.array(
        [np.bincount(part, minlength=len(examples)) for part in np.split(cell_of_row, sizes[:1])]
    )
    totals = counts.sum(axis=0)
    kept = np.argsort(-totals, kind="stable")[: min(_MOST_CELLS, int((totals > 1).sum()))]
    if len(kept) < 2:
        return None
    values = _log_ratios(counts[:, kept] * (sizes.mean() / sizes[:, None]))
    table = FrequencyTable(features.scores, edges, forms, rows[examples[kept]], values)
    # A table that only bins one column anew costs several times more than drawing does.
    return Attack(table, nonparametric=True, only_if_best=len(features) == 1 and not forms)


def _edges(values: Floats, bins: int, exact: bool) -> Floats:
    gaps = Gaps(values, 0.0 if exact else resolution_of(values))
    discrete = len(gaps) <= min(len(gaps.values) / 3, _MOST_CELLS)
    return gaps.even(_MOST_CELLS if discrete else bins - 1)


def _log_ratios(counts: Floats) -> Floats:
    """Each cell's log ratio, pulled towards 0 as far as the cells' spread looks like chance."""
    totals = counts.sum(axis=0)
    excess = ((counts[0] - counts[1]) ** 2 - totals).sum() / (totals * (totals - 1)).sum()
    prior = np.clip((1 / max(excess, 1e-6) - 1) / 2, 0.5, 2000)
    return np.round(np.log((counts[0] + prior) / (counts[1] + prior)), 6)
