"""How each of two logs writes each field of its outputs, gathered chunk by chunk in bounded memory."""

import sys
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from datetime import date, time
from enum import Enum
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from madp_audit.auditing.reconciling import text
from madp_audit.auditing.reconciling.parts import (
    FIRST_ITEMS,
    MOST_DEPTH,
    attributes,
    is_null,
    is_number,
    place_of,
    possible_counters,
)
from madp_audit.auditing.statistics.bounds import Floats

Rows = NDArray[np.intp]

MOST_FIELDS = 1000
_SAMPLED, _MOST_ORDERS, _ROWS_SCOUTED = 1024, 50, 64
_ODD = np.uint64(0x9E3779B97F4A7C15)
# From here on, a writer of six significant digits rounds whole numbers too.
_LONG = 1e5


class ValueKind(Enum):
    """Something that can be spelled in several ways. The values are its name in a note."""

    MISSING = "missing values"
    WHOLE = "whole numbers"
    FRACTION = "numbers"
    TEXT = "text"
    ACCENTS = "accents"
    SEQUENCE = "sequences"
    RECORD = "records"
    KEY = "its key"
    ITEM = "single values"
    GROUP = "groups of values"


class Reservoir:
    """The values with the least keys so far, and their rows."""

    def __init__(self) -> None:
        self.offered = 0
        self.values: NDArray[Any] = np.empty(0)
        self.rows: Rows = np.empty(0, dtype=np.intp)
        self._keys, self._cutoff = np.empty(0, dtype=np.uint64), np.uint64(2**64 - 1)

    def offer(self, values: NDArray[Any], rows: Rows, by_value: bool = False) -> None:
        """With `by_value`, equal floats share a key, so that the sample keeps their repeats."""
        if not len(values):
            return
        words = (
            values.view(np.uint64)
            if by_value
            else np.arange(self.offered, self.offered + len(values), dtype=np.uint64)
        )
        self.offered += len(values)
        keys = (words ^ (words >> np.uint64(32))) * _ODD
        keys = (keys ^ (keys >> np.uint64(29))) * _ODD
        wanted = np.flatnonzero(keys < self._cutoff)
        if not len(wanted):
            return
        keys = np.append(self._keys, keys[wanted])
        kept: Any = slice(None)
        if len(keys) > _SAMPLED:
            kept = np.argpartition(keys, _SAMPLED - 1)[:_SAMPLED]
            self._cutoff = keys[kept[-1]]
        self._keys = keys[kept]
        self.values = np.append(self.values, values[wanted])[kept]
        self.rows = np.append(self.rows, rows[wanted])[kept]


class FieldCounts:
    """What one side holds in one field."""

    def __init__(self) -> None:
        self.count = self.missing = self.records = self.sequences = self.zeros = self.objects = 0
        self.spellings: defaultdict[ValueKind, set[str]] = defaultdict(set)
        self.orders: dict[frozenset[str], set[tuple[str, ...]]] = {}
        self.negative_zero = False
        self.distinct: set[Any] = set()  # of its numbers and texts, until there are two
        self.numbers = Reservoir()
        self.roundable = Reservoir()  # those that are not whole, or long
        self.wholes = Reservoir()  # by value, also those in text such as req-17
        self.texts = Reservoir()  # and dates

    @property
    def scalars(self) -> int:
        return self.numbers.offered + self.texts.offered


class Field:
    """One place in the outputs. A `pooled` one stands for many: the middle of a long list, or late keys."""

    def __init__(self, name: str, parent: "Field | None" = None, key: str = "", pooled: bool = False) -> None:
        self.name, self.parent, self.key = name, parent, key
        self.pooled: bool = pooled or bool(parent and parent.pooled)
        self.depth: int = parent.depth + 1 if parent else 0
        self.tallies = FieldCounts(), FieldCounts()
        self.children: dict[str | int | None, Field] = {}

    @property
    def has_keys(self) -> bool:
        return any(isinstance(place, str) for place in self.children)

    def child(self, place: str | int | None) -> "Field | None":
        return self.children.get(_folded(place)) or self.children.get(None)

    def own_items(self, length: int) -> list[int]:
        """Which items of a sequence are fields of their own: the first, the last and possible counters."""
        scouted = [
            place for place in self.children if isinstance(place, int) and FIRST_ITEMS <= place < length - 1
        ]
        return [*range(min(length, FIRST_ITEMS)), *scouted, *([length - 1] if length > FIRST_ITEMS else [])]

    def absent(self, side: int) -> int:
        """How many records lack this field."""
        records = self.parent.tallies[side].records if self.parent and self.key else 0
        return max(records - self.tallies[side].count, 0)


def _folded(place: str | int | None) -> str | int | None:
    return text.folded(place) if isinstance(place, str) else place


class Survey:
    def __init__(self) -> None:
        self.root = Field("y")
        self.fields = [self.root]
        self._most_fields = MOST_FIELDS
        self._within: list[set[int]] = []  # the ids of the objects that are being taken apart

    def watching(self, side: int, chunks: Iterable[Any]) -> Iterator[Any]:
        """The chunks, each of which is surveyed once it has been used."""
        waiting: list[Any] = []
        for chunk in chunks:
            yield chunk
            waiting.append(chunk)
            if self.root.tallies[side].count or sum(map(len, waiting)) >= _ROWS_SCOUTED:
                self._survey(side, waiting)
                waiting = []
        self._survey(side, waiting)

    def _survey(self, side: int, chunks: list[Any]) -> None:
        if not any(tally.count for tally in self.root.tallies):
            step = max(1, sum(map(len, chunks)) // _ROWS_SCOUTED)
            self._scout([output for chunk in chunks for output in chunk[::step]])
        for chunk in chunks:
            start = self.root.tallies[side].count
            self._add(self.root, side, chunk, np.arange(start, start + len(chunk)))

    def _scout(self, outputs: list[Any]) -> None:
        """Give a field of its own to each part that may be a counter, so that it is never pooled."""
        self._most_fields = sys.maxsize
        for path in possible_counters(outputs):
            field: Field | None = self.root
            for place in path:
                field = field and self._child(field, place)
        self._most_fields = len(self.fields) - 1 + MOST_FIELDS

    def _add(self, field: Field | None, side: int, values: Any, rows: Rows) -> None:
        if field is not None and len(values):
            field.tallies[side].count += len(values)
            self._sort(field, side, values, rows, 0)

    def _child(self, field: Field, place: str | int | None) -> Field | None:
        if _folded(place) not in field.children and len(self.fields) >= self._most_fields:
            place = None
        if (folded := _folded(place)) not in field.children and field.depth < MOST_DEPTH:
            name = f"{field.name}[{'...' if place is None else repr(place)[:60]}]"
            key = place if isinstance(place, str) else ""
            field.children[folded] = Field(name, field, key, pooled=place is None)
            self.fields.append(field.children[folded])
        return field.children.get(folded)

    def _sort(self, field: Field, side: int, values: Any, rows: Rows, wraps: int) -> None:
        """Count `values` type by type. `wraps` is the number of one-item sequences that were around them."""
        tally = field.tallies[side]
        if type(values) is np.ndarray and values.dtype.kind in "biuf":
            self._array(field, side, values, rows, wraps)
            return
        for group, own in _grouped(values, rows, list(map(type, values))):
            first = group[0]
            name = type(first).__name__
            if is_null(first):
                tally.missing += len(group)
                tally.spellings[ValueKind.MISSING].add("None" if first is None else str(first))
            elif is_number(first):
                _numbers(tally, _as_floats(group), own, _number_type(first), wraps)
            elif isinstance(first, str):
                self._texts(field, side, group, own, wraps)
            elif isinstance(first, Mapping):
                self._records(field, side, group, own, wraps, name)
            elif isinstance(first, list | tuple | np.ndarray):
                self._sequences(field, side, group, own, wraps)
            elif isinstance(first, bytes | date | time | np.datetime64):
                _plain_texts(tally, group, own, "bytes" if isinstance(first, bytes) else name, wraps)
            else:
                self._objects(field, side, group, own, wraps)

    def _objects(self, field: Field, side: int, values: Sequence[Any], rows: Rows, wraps: int) -> None:
        """An object with attributes is a record, unless it leads back to one that holds it."""
        records = [{} if any(id(v) in ids for ids in self._within) else attributes(v) for v in values]
        filled = [place for place, record in enumerate(records) if record]
        field.tallies[side].objects += len(values) - len(filled)
        if filled:
            self._within.append(set(map(id, values)))
            self._records(field, side, [records[place] for place in filled], rows[filled], wraps, None)
            self._within.pop()

    def _array(self, field: Field, side: int, values: NDArray[Any], rows: Rows, wraps: int) -> None:
        """Numbers with a row along the first axis."""
        tally = field.tallies[side]
        if values.ndim == 1:
            _numbers(tally, values.astype(float, copy=False), rows, _number_type(values[0]), wraps)
            return
        length = values.shape[1]
        if length == 1:
            tally.spellings[ValueKind.SEQUENCE].add(f"{values.dtype.name} array")
            self._array(field, side, values[:, 0], rows, wraps + 1)
            return
        _saw_sequences(tally, len(values), f"{values.dtype.name} array", wraps)
        places = field.own_items(length)
        for index in places:
            self._add(self._child(field, place_of(index, length)), side, values[:, index], rows)
        if others := length - len(places):
            middle = np.delete(values, places, axis=1).reshape(len(values) * others, *values.shape[2:])
            self._add(self._child(field, None), side, middle, rows.repeat(others))

    def _sequences(self, field: Field, side: int, values: Sequence[Any], rows: Rows, wraps: int) -> None:
        if type(values[0]) is np.ndarray:
            for group, own in _grouped(values, rows, [(value.shape, value.dtype) for value in values]):
                if group[0].dtype.kind in "biuf":
                    self._array(field, side, np.array(group), own, wraps)
                elif group[0].ndim:
                    self._lists(field, side, group, own, wraps, "array")
        elif not isinstance(values[0], np.ndarray):
            self._lists(field, side, values, rows, wraps, type(values[0]).__name__)

    def _lists(
        self, field: Field, side: int, values: Sequence[Any], rows: Rows, wraps: int, style: str
    ) -> None:
        for group, own in _grouped(values, rows, list(map(len, values))):
            length = len(group[0])
            if length == 1 and wraps < MOST_DEPTH:
                field.tallies[side].spellings[ValueKind.SEQUENCE].add(style)
                self._sort(field, side, [value[0] for value in group], own, wraps + 1)
                continue
            _saw_sequences(field.tallies[side], len(group), style, wraps)
            places = field.own_items(length)
            for index in places:
                child = self._child(field, place_of(index, length))
                self._add(child, side, [value[index] for value in group], own)
            if others := sorted(set(range(length)).difference(places)):
                middle = [value[index] for value in group for index in others]
                self._add(self._child(field, None), side, middle, own.repeat(len(others)))

    def _records(
        self, field: Field, side: int, values: Sequence[Any], rows: Rows, wraps: int, style: str | None
    ) -> None:
        """Objects have no `style`: their class is no spelling, but a part of the output."""
        tally = field.tallies[side]
        tally.records += len(values)
        tally.spellings[ValueKind.RECORD].update([style] if style else [])
        tally.spellings[ValueKind.GROUP].add(_wrapping(wraps))
        columns: defaultdict[Field | None, tuple[list[Any], list[Rows]]] = defaultdict(lambda: ([], []))
        for group, own in _grouped(values, rows, list(map(tuple, values))):
            names = tuple(map(text.folded, group[0]))
            if len(tally.orders) < _MOST_ORDERS or frozenset(names) in tally.orders:
                orders = tally.orders.setdefault(frozenset(names), set())
                orders.update([names] if len(orders) < 2 else [])
            for key in group[0]:
                if (child := self._child(field, str(key))) and child.key:
                    child.tallies[side].spellings[ValueKind.KEY].add(_spelled(key))
                items, places = columns[child]
                items += [value[key] for value in group]
                places.append(own)
        for child, (items, places) in columns.items():
            self._add(child, side, items, np.concatenate(places))

    def _texts(self, field: Field, side: int, values: Sequence[str], rows: Rows, wraps: int) -> None:
        tally = field.tallies[side]
        meanings = {value: text.meaning(value) for value in set(values)}
        for group, own in _grouped(values, rows, [meanings[value][1] for value in values]):
            first, style = meanings[group[0]]
            parsed = [meanings[value][0] for value in group]
            if first is None:
                tally.missing += len(group)
                tally.spellings[ValueKind.MISSING].add(style)
            elif isinstance(first, list):
                self._lists(field, side, parsed, own, wraps, style)
            elif isinstance(first, dict):
                self._records(field, side, parsed, own, wraps, style)
            elif isinstance(first, str):
                _plain_texts(tally, group, own, style, wraps)
                found = {value: text.numbered(value) for value in set(group)}
                counts = np.array([(found[value] or ("", np.nan))[1] for value in group])
                tally.wholes.offer(counts[counts >= 0], own[counts >= 0], by_value=True)
            else:
                _numbers(tally, _as_floats(parsed), own, style, wraps)


def _grouped(values: Any, rows: Rows, labels: list[Any]) -> Iterator[tuple[Sequence[Any], Rows]]:
    if len(set(labels)) == 1:
        yield values, rows
        return
    places: defaultdict[Hashable, list[int]] = defaultdict(list)
    for place, label in enumerate(labels):
        places[label].append(place)
    for own in places.values():
        yield [values[place] for place in own], rows[own]


def _spelled(key: Any) -> str:
    """The key for a note, with separate accents escaped so that they can be seen."""
    shown = repr(str(key)) if isinstance(key, str) else str(key)
    return shown if text.composed(shown) == shown else shown.encode("ascii", "backslashreplace").decode()


def _wrapping(wraps: int) -> str:
    return "[" * wraps + "x" + "]" * wraps


def _number_type(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return "bool"
    if isinstance(value, Integral):
        return "int"
    return "float" if isinstance(value, float | np.floating) else type(value).__name__


def _as_floats(numbers: Sequence[Any]) -> Floats:
    try:
        return np.array(numbers, dtype=float)
    except OverflowError:
        return np.array([number if abs(number) < 1e308 else np.inf for number in numbers], dtype=float)


def _saw_sequences(tally: FieldCounts, count: int, style: str, wraps: int) -> None:
    tally.sequences += count
    tally.spellings[ValueKind.SEQUENCE].add(style)
    tally.spellings[ValueKind.GROUP].add(_wrapping(wraps))


def _plain_texts(tally: FieldCounts, values: Sequence[Any], rows: Rows, style: str, wraps: int) -> None:
    if style in ("text", "bytes"):
        tally.spellings[ValueKind.TEXT].add(style)
    if style == text.PLAIN:
        accented = {value for value in values if not value.isascii()}
        tally.spellings[ValueKind.ACCENTS].update(*map(text.accent_styles, accented))
    tally.spellings[ValueKind.ITEM].add(_wrapping(wraps))
    if len(tally.distinct) < 2:
        tally.distinct.update(list(set(values))[:2])
    tally.texts.offer(np.fromiter(values, dtype=object, count=len(values)), rows)


def _numbers(tally: FieldCounts, values: Floats, rows: Rows, style: str, wraps: int) -> None:
    if (gaps := np.isnan(values)).any():
        tally.missing += int(gaps.sum())
        tally.spellings[ValueKind.MISSING].update(
            "-NaN" if sign else "NaN" for sign in np.unique(np.signbit(values[gaps]))
        )
        values, rows = values[~gaps], rows[~gaps]
    if not len(values):
        return
    tally.spellings[ValueKind.ITEM].add(_wrapping(wraps))
    tally.numbers.offer(values, rows)
    if len(tally.distinct) < 2:
        tally.distinct.update((values.min(), values.max()))
    whole = values == np.rint(values)
    if not whole.all():
        tally.spellings[ValueKind.FRACTION].add(style)
    if whole.any():
        tally.spellings[ValueKind.WHOLE].add(style)
        tally.wholes.offer(values[whole] + 0.0, rows[whole], by_value=True)
        zeros = values[values == 0]
        tally.zeros += len(zeros)
        tally.negative_zero |= bool(np.signbit(zeros).any())
        roundable = ~whole | ((np.abs(values) >= _LONG) & np.isfinite(values))
        values, rows = values[roundable], rows[roundable]
    tally.roundable.offer(values, rows)
