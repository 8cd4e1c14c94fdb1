"""A batch of outcomes, stored as forms and leaves and read by column."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import repeat
from operator import or_
from typing import Any

import numpy as np
from numpy.typing import NDArray

from madp_audit.auditing.outcomes.forms import numeric_shape, unlabelled, untyped_form
from madp_audit.auditing.outcomes.layout import Layout, layout_of
from madp_audit.auditing.outcomes.rows import Rows
from madp_audit.auditing.outcomes.unread import Unread
from madp_audit.sources.draws import Draws
from madp_audit.sources.flatten import base_form

Floats = NDArray[np.float64]

_ALL_READ = Unread()


@dataclass
class Outcomes:
    """Draws with their columns. `decoded` has what the user's attack returned for each of them."""

    forms: list[Any]
    form_of_row: NDArray[np.intp]
    leaves: Floats
    traceback: str | None = None
    unread: Unread = _ALL_READ
    decoded: Outcomes | None = None

    @classmethod
    def of(cls, draws: Draws) -> Outcomes:
        outcomes = cls(draws.forms, draws.form_of_row, draws.leaves, draws.traceback)
        outcomes.decoded = cls.of(draws.decoded) if draws.decoded else None
        if notes := {note for form in draws.forms if form[0] == "noted" for note in form[2]}:
            # What was not read must not tell outcomes apart.
            outcomes.unread = Unread.of(notes)
            outcomes = outcomes._reformed(lambda form: form[1] if form[0] == "noted" else form, draws.leaves)
        return outcomes if draws.typed else outcomes.untyped()

    @classmethod
    def from_values(cls, values: Iterable[Any]) -> Outcomes:
        return cls.of(Draws.from_values(values))

    @classmethod
    def from_array(cls, rows: NDArray[Any]) -> Outcomes:
        return cls.of(Draws.from_array(rows))

    @classmethod
    def join(cls, batches: Sequence[Outcomes]) -> Outcomes:
        if len(batches) == 1:
            return batches[0]
        numbering: dict[Any, int] = {}
        rows = []
        for batch in batches:
            numbers = [numbering.setdefault(form, len(numbering)) for form in batch.forms]
            rows.append(np.array(numbers, dtype=np.intp)[batch.form_of_row])
        traceback = next((batch.traceback for batch in batches if batch.traceback), None)
        leaves = np.concatenate([batch.leaves for batch in batches])
        unread = reduce(or_, (batch.unread for batch in batches))
        decoded = [batch.decoded for batch in batches if batch.decoded is not None]
        whole = cls.join(decoded) if len(decoded) == len(batches) else None
        return cls(list(numbering), np.concatenate(rows), leaves, traceback, unread, whole)

    def untyped(self) -> Outcomes:
        """Blind to the kinds of number and of sequence. In an array, one row can change those for all."""
        return self._reformed(untyped_form, self.leaves)

    def _reformed(self, change: Callable[[Any], Any], leaves: Floats) -> Outcomes:
        numbering: dict[Any, int] = {}
        numbers = [numbering.setdefault(change(form), len(numbering)) for form in self.forms]
        merged = len(numbering) < len(numbers)
        rows = np.array(numbers, dtype=np.intp)[self.form_of_row] if merged else self.form_of_row
        return Outcomes(list(numbering), rows, leaves, self.traceback, self.unread, self.decoded)

    def __len__(self) -> int:
        return len(self.form_of_row)

    @cached_property
    def layouts(self) -> list[Layout]:
        return [layout_of(form) for form in self.forms]

    @cached_property
    def widths(self) -> NDArray[np.intp]:
        return np.array([layout.width for layout in self.layouts], dtype=np.intp)[self.form_of_row]

    @cached_property
    def starts(self) -> NDArray[np.intp]:
        return np.cumsum(self.widths) - self.widths

    @cached_property
    def rows(self) -> Rows:
        return Rows(self.layouts, self.form_of_row, self.starts, self.leaves)

    @property
    def grid(self) -> Floats | None:
        """The leaves with one row an outcome, when all outcomes share a form."""
        return self.leaves.reshape(len(self), self.layouts[0].width) if len(self.forms) == 1 else None

    @property
    def raised(self) -> int:
        """How many of the outcomes are exceptions."""
        raises = [(form[1] if form[0] == "more" else form)[0] == "raises" for form in self.forms]
        return int(np.array(raises)[self.form_of_row].sum())

    @cached_property
    def has_extras(self) -> bool:
        """Whether anything was read beside the base forms."""
        return any(layout.extras for layout in self.layouts)

    @property
    def base(self) -> Outcomes:
        """The outcomes without their extras."""
        return self._base if self.has_extras else self

    @cached_property
    def _base(self) -> Outcomes:
        masks = [np.ones(layout.width, dtype=bool) for layout in self.layouts]
        for mask, layout in zip(masks, self.layouts, strict=True):
            for extra in layout.extras:
                mask[extra] = False
        kept = np.concatenate([masks[number] for number in self.form_of_row.tolist()] or [masks[0][:0]])
        return self._reformed(base_form, self.leaves[kept])

    @property
    def has_floats(self) -> bool:
        if any(layout.has_floats for layout in self.layouts):
            return True
        whole = (self.leaves == np.trunc(self.leaves)) & ~((self.leaves == 0) & np.signbit(self.leaves))
        return not whole.all()

    def take(self, rows: slice | NDArray[np.intp]) -> Outcomes:
        beside = (self.traceback, self.unread, None if self.decoded is None else self.decoded.take(rows))
        if (grid := self.grid) is not None:
            return Outcomes(self.forms, self.form_of_row[rows], grid[rows].ravel(), *beside)
        widths = self.widths[rows]
        shifts = np.repeat(self.starts[rows] - (np.cumsum(widths) - widths), widths)
        used, renumbered = np.unique(self.form_of_row[rows], return_inverse=True)
        leaves = self.leaves[shifts + np.arange(len(shifts))]
        taken = Outcomes([self.forms[i] for i in used], renumbered, leaves, *beside)
        taken.layouts = [self.layouts[i] for i in used]
        return taken

    def shaped_like(self, shape: tuple[int, ...]) -> tuple[NDArray[np.bool_], Floats]:
        """Which outcomes are just as many numbers as `shape` holds, and those in that shape along axis 0."""
        if self.has_extras:
            return self.base.shaped_like(shape)
        shapes = [numeric_shape(unlabelled(form)) for form in self.forms]
        fits = [own is not None and math.prod(own) == math.prod(shape) for own in shapes]
        rows = np.array(fits, dtype=bool)[self.form_of_row]
        leaves = self.leaves if rows.all() else self.leaves[np.repeat(rows, self.widths)]
        return rows, leaves.reshape(int(rows.sum()), *shape)

    def column(self, name: str) -> Floats:
        """One number an outcome; NaN where the outcome has no such part."""
        grid = self.grid
        if grid is not None and name in self.layouts[0].positions:
            return grid[:, self.layouts[0].positions[name]]
        facts, constants, places, aliases = self._lookups
        true = np.fromiter(map(set.__contains__, facts, repeat(name)), dtype=bool)
        values = np.where(true, 1.0, _looked_up(constants, name, math.nan))[self.form_of_row]
        by_form = np.maximum(_looked_up(places, name, -1), _looked_up(aliases, name, -1))
        if self.has_unlisted:
            by_form = np.maximum(by_form, [layout.position(name) for layout in self.layouts])
        if (by_form >= 0).any():
            positions = by_form[self.form_of_row]
            present = positions >= 0
            values[present] = self.leaves[self.starts[present] + positions[present]]
        return values

    @cached_property
    def has_unlisted(self) -> bool:
        """Whether some arrays are too long for `column_counts` to name their items."""
        return any(layout.unlisted for layout in self.layouts)

    def items(self, arrays: Sequence[tuple[str, tuple[int, ...]]]) -> Floats:
        """For each outcome, the numbers of the arrays with these paths and shapes; NaN if it lacks one.

        The result may be a view, so do not write to it.
        """
        sizes = np.array([math.prod(shape) for _, shape in arrays], dtype=np.intp)
        places, width = np.cumsum(sizes) - sizes, int(sizes.sum())
        by_form = np.array(
            [[_start_of(layout, *own) for own in arrays] for layout in self.layouts], dtype=np.intp
        )
        if (grid := self.grid) is not None and width and by_form.min() >= 0 and not np.ptp(by_form - places):
            return grid[:, by_form[0, 0] : by_form[0, 0] + width]
        items = np.full((len(self), width), np.nan)
        for place, size, starts in zip(places, sizes, by_form[self.form_of_row].T, strict=True):
            if (present := starts >= 0).any():
                windows = np.lib.stride_tricks.sliding_window_view(self.leaves, size)
                items[present, place : place + size] = windows[(self.starts + starts)[present]]
        return items

    def replaced(self, names: Sequence[str], value: float) -> Outcomes:
        """The outcomes with `value` in place of the numbers that have these names."""
        leaves = self.leaves.copy()
        for name in names:
            positions = _looked_up(self._lookups[2], name, -1)[self.form_of_row]
            leaves[(self.starts + positions)[positions >= 0]] = value
        return Outcomes(self.forms, self.form_of_row, leaves)

    @cached_property
    def _lookups(self) -> tuple[list[Any], ...]:
        """The layouts' tables, kind by kind. Where each draw has its own form, reading them is the cost."""
        kinds = ("facts", "constants", "positions", "aliases")
        return tuple([getattr(layout, kind) for layout in self.layouts] for kind in kinds)

    def columns(self, names: Sequence[str]) -> Floats:
        """Shape (outcomes, names). The result may be a view, so do not write to it."""
        grid = self.grid
        if (
            grid is not None
            and list(names) == list(self.layouts[0].positions)
            and len(names) == grid.shape[1]
        ):
            return grid
        return np.array([self.column(name) for name in names]).reshape(len(names), len(self)).T

    def reduce(self, function: np.ufunc, values: Floats | None = None) -> Floats:
        """`function` over each outcome's leaves (or stand-ins for them); NaN for an outcome without any."""
        result = np.full(len(self), np.nan)
        filled = self.widths > 0
        if filled.any():
            with np.errstate(all="ignore"):
                result[filled] = function.reduceat(
                    self.leaves if values is None else values, self.starts[filled]
                )
        return result

    def column_counts(self) -> tuple[Counter[str], Counter[str]]:
        """How many outcomes have each numeric column, and each fact."""
        numeric: Counter[str] = Counter()
        facts: Counter[str] = Counter()
        counts = np.bincount(self.form_of_row, minlength=len(self.forms)).tolist()
        for layout, count in zip(self.layouts, counts, strict=True):
            for name in (*layout.positions, *layout.aliases, *layout.constants):
                numeric[name] += count
            for name in layout.facts:
                facts[name] += count
        return numeric, facts


def _start_of(layout: Layout, path: str, shape: tuple[int, ...]) -> int:
    array = layout.arrays.get(path)
    return array.start if array and array.shape == shape else -1


def _looked_up(tables: list[dict[str, Any]], name: str, default: float) -> NDArray[Any]:
    if not any(tables):
        return np.full(len(tables), default)
    return np.fromiter(map(dict.get, tables, repeat(name), repeat(default)), dtype=type(default))
