"""What kind of value an output is, what parts it has, and which of very many parts may be counters."""

import inspect
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from enum import Enum
from functools import lru_cache
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np

from madp_audit.auditing.reconciling import text

Place = str | int  # a key or an attribute, or an index; -1 is the last item of a long sequence

MOST_DEPTH, FIRST_ITEMS = 12, 32
_NULL_TYPES = ("NoneType", "NAType", "NaTType", "MaskedConstant")
_FEWEST_ROWS, _MOST_TRENDING, _MOST_DISTINCT = 12, 1000, 100


def is_null(value: Any) -> bool:
    return type(value).__name__ in _NULL_TYPES


def is_sequence(value: Any) -> bool:
    return isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim > 0)


def is_number(value: Any) -> bool:
    return isinstance(value, Real | Decimal | np.bool_) and not isinstance(value, Enum | np.timedelta64)


def is_missing(value: Any) -> bool:
    if isinstance(value, str):
        return text.meaning(value)[0] is None
    return is_null(value) or (is_number(value) and value != value)


def opened(value: Any) -> Any:
    """The list or the record that a text spells; any other value as it is."""
    return (
        parsed
        if isinstance(value, str) and isinstance(parsed := text.meaning(value)[0], list | dict)
        else value
    )


def attributes(value: Any) -> dict[str, Any]:
    """What a plain object stores under a public name, or under `_name` for a property `name`."""
    kind: type = type(value)
    if (slots := _slots(kind)) is None:
        return {}
    stored = {name: getattr(value, name) for name in slots if hasattr(value, name)}
    stored.update(getattr(value, "__dict__", ()))
    return {
        name: item
        for name, item in stored.items()
        if not name.startswith("_") or isinstance(getattr(kind, name[1:], None), property)
    }


@lru_cache(maxsize=256)
def _slots(kind: type) -> tuple[str, ...] | None:
    """The slots of a class, or None if its instances are more than their attributes."""
    special = ("__call__", "__array__", "__next__", "__file__", "handlers")
    names = set(dir(kind))
    if kind.__module__ == "builtins" or issubclass(kind, Enum | BaseException | Real) or names & set(special):
        return None
    return tuple(name for name in sorted(names) if inspect.ismemberdescriptor(getattr(kind, name, None)))


def place_of(index: int, length: int) -> int:
    return -1 if FIRST_ITEMS <= index == length - 1 else index


def possible_counters(outputs: Sequence[Any]) -> list[tuple[Place, ...]]:
    """The paths to the parts that move one way in these rows, and then to those that never repeat.

    It is a quick look at every part, however many there are. `counters.counts` judges those that it finds.
    """
    found = sorted(_candidates(outputs, (), frozenset()), key=lambda each: each[0])
    trending = [path for spread, path in found if not spread]
    return trending[:_MOST_TRENDING] + [path for spread, path in found if spread][:_MOST_DISTINCT]


def _candidates(
    column: Sequence[Any], path: tuple[Place, ...], around: frozenset[int]
) -> Iterator[tuple[float, tuple[Place, ...]]]:
    """Each with how far its values spread, or 0 if they move one way."""
    if len(column) < _FEWEST_ROWS or len(path) > MOST_DEPTH:
        return
    scalars, inner = [], defaultdict(list)
    for value in column:
        if type(value) not in (float, int):
            value = _unwrapped(value)
            parts = () if id(value) in around else list(_parts(value))
            for place, item in parts:
                inner[place].append(item)
            value = None if parts else _position(value)
        if value is not None and value == value:
            scalars.append(value)
    if path and len(scalars) >= _FEWEST_ROWS and (spread := _spread(scalars)) is not None:
        yield spread, path
    around = around.union(map(id, column)) if inner else around
    for place, items in inner.items():
        yield from _candidates(items, (*path, place), around)


def _unwrapped(value: Any) -> Any:
    for _ in range(MOST_DEPTH):
        if not (is_sequence(value := opened(value)) and len(value) == 1):
            break
        value = value[0]
    return value


def _parts(value: Any) -> Iterable[tuple[Place, Any]]:
    if is_sequence(value):
        items = value.tolist() if isinstance(value, np.ndarray) else value
        return ((place_of(index, len(items)), item) for index, item in enumerate(items))
    record = value if isinstance(value, Mapping) else attributes(value)
    return ((str(key), item) for key, item in record.items())


def _position(value: Any) -> Any:
    """A number, a time or text such as req-17 as a number; None for anything else."""
    if is_number(value):
        return value
    if (seconds := text.seconds(value)) is not None or not isinstance(value, str):
        return seconds
    return number if is_number(number := text.meaning(value)[0]) else (text.numbered(value) or [None])[-1]


def _spread(numbers: list[Any]) -> float | None:
    ups = sum(one < other for one, other in pairwise(numbers))
    downs = sum(one > other for one, other in pairwise(numbers))
    if abs(ups - downs) > 0.7 * (ups + downs):
        return 0
    all_differ = len(set(numbers)) == len(numbers) and all(abs(x) < 2**53 and not x % 1 for x in numbers)
    return float(max(numbers)) - float(min(numbers)) if all_differ else None
