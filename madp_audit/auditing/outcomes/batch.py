"""A batch of outcomes, stored as forms and leaves and read by column."""

from __future__ import annotations

import math
from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import repeat
from operator import or_
from typing import Any

import numpy as np
from numpy.typing import NDArray

from madp_audit.auditing.outcomes.flatten import (
    ARRAY_KINDS,
    EXACT_INTEGERS,
    MAX_SEARCHED,
    TOO_WIDE,
    OutcomeTooLarge,
    base_form,
    flatten,
    require_size,
)
from madp_audit.auditing.outcomes.forms import as_tuples, numeric_shape, unlabelled, untyped_form
from madp_audit.auditing.outcomes.layout import Layout, layout_of
from madp_audit.auditing.outcomes.rows import Rows
from madp_audit.auditing.outcomes.unread import Unread
from madp_audit.errors import TargetError

Floats = NDArray[np.float64]

_ALL_READ = Unread()


@dataclass
class Outcomes:
    forms: list[Any]
    form_of_row: NDArray[np.intp]
    leaves: Floats
    traceback: str | None = None
    unread: Unread = _ALL_READ

    @classmethod
    def from_values(cls, values: Iterable[Any]) -> Outcomes:
        """Each value is read before the next is asked for, so a target may reuse its buffer."""
        try:
            return cls._collect(("float", (v,)) if type(v) is float else flatten(v) for v in values)
        except OutcomeTooLarge as error:
            raise TargetError(str(error)) from None

    @classmethod
    def from_flat(cls, flattened: Iterable[tuple[Any, Sequence[float]]]) -> Outcomes:
        """From the results of `flatten`, also after a trip through JSON."""
        return cls._collect((as_tuples(form), leaves) for form, leaves in flattened)

    @classmethod
    def from_array(cls, draws: NDArray[Any]) -> Outcomes:
        """Draws along axis 0. The same as `from_values(draws)`, and far quicker."""
        kind = ARRAY_KINDS.get(draws.dtype.kind)
        if kind is None or not draws.size or np.ma.isMaskedArray(draws):
            return cls.from_values(draws)
        if kind == "int" and max(-int(draws.min()), int(draws.max())) > EXACT_INTEGERS:
            return cls.from_values(draws)
        try:
            require_size(draws.size // len(draws))
        except OutcomeTooLarge as error:
            raise TargetError(str(error)) from None
        form = kind if draws.ndim == 1 else ("array", kind, draws.shape[1:], draws.dtype.name)
        # A copy, because the target may write its next batch into the same buffer.
        leaves = np.array(draws, dtype=np.float64, order="C").ravel()
        unread = Unread(cut=frozenset([TOO_WIDE])) if draws[0].size > MAX_SEARCHED else _ALL_READ
        return cls([form], np.broadcast_to(np.intp(0), len(draws)), leaves, unread=unread)

    @classmethod
    def _collect(cls, flattened: Iterable[tuple[Any, Sequence[float]]]) -> Outcomes:
        numbering: dict[Any, int] = {}
        rows = []
        leaves = array("d")
        for form, numbers in flattened:
            rows.append(numbering.setdefault(form, len(numbering)))
            leaves.extend(numbers)
        outcomes = cls(list(numbering), np.array(rows, dtype=np.intp), np.array(leaves))
        if notes := {note for form in numbering if form[0] == "noted" for note in form[2]}:
            # What was not read must not tell outcomes apart.
            outcomes.unread = Unread.of(notes)
            return outcomes._reformed(lambda form: form[1] if form[0] == "noted" else form, outcomes.leaves)
        return outcomes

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
        return cls(list(numbering), np.concatenate(rows), leaves, traceback, unread)

    def untyped(self) -> Outcomes:
        """Blind to the kinds of number and of sequence. In an array, one row can change those for all."""
        return self._reformed(untyped_form, self.leaves)

    def _reformed(self, change: Callable[[Any], Any], leaves: Floats) -> Outcomes:
        numbering: dict[Any, int] = {}
        numbers = [numbering.setdefault(change(form), len(numbering)) for form in self.forms]
        merged = len(numbering) < len(numbers)
        rows = np.array(numbers, dtype=np.intp)[self.form_of_row] if merged else self.form_of_row
        return Outcomes(list(numbering), rows, leaves, unread=self.unread)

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
        if (grid := self.grid) is not None:
            return Outcomes(self.forms, self.form_of_row[rows], grid[rows].ravel(), unread=self.unread)
        widths = self.widths[rows]
        shifts = np.repeat(self.starts[rows] - (np.cumsum(widths) - widths), widths)
        used, renumbered = np.unique(self.form_of_row[rows], return_inverse=True)
        leaves = self.leaves[shifts + np.arange(len(shifts))]
        taken = Outcomes([self.forms[i] for i in used], renumbered, leaves, unread=self.unread)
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
        if (by_form >= 0).any():
            positions = by_form[self.form_of_row]
            present = positions >= 0
            values[present] = self.leaves[self.starts[present] + positions[present]]
        return values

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


def _looked_up(tables: list[dict[str, Any]], name: str, default: float) -> NDArray[Any]:
    if not any(tables):
        return np.full(len(tables), default)
    return np.fromiter(map(dict.get, tables, repeat(name), repeat(default)), dtype=type(default))
