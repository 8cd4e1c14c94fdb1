"""Split any Python value into its form (types, lengths, keys, text) and its numbers.

This file uses the standard library only, because other interpreters load it to report their draws.
"""

from __future__ import annotations

import dataclasses
import datetime
import decimal
import enum
import functools
import inspect
import itertools
import numbers
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

MAX_PARTS = 1_000_000
MAX_DEPTH = 64
EXACT_INTEGERS = 2**53
ARRAY_KINDS = {"f": "float", "i": "int", "u": "int", "b": "bool"}

_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
# Long enough that random bytes all but never pass for text.
_ENCODED_TEXT = re.compile(rb"[\t\n\r -~]{16,}")
# Longer text of only 0 and 1 is a bit vector.
_LONGEST_WORD = 32
_PLAIN = (numbers.Number, str, bytes, list, tuple, dict, set, type(None))
_SECONDS_IN = {"hour": 3600.0, "minute": 60.0, "second": 1.0, "microsecond": 1e-6}


class OutcomeTooLarge(ValueError):
    """An outcome is past a stated limit."""


def flatten(value: Any) -> tuple[Any, list[float]]:
    """The form, as nested tuples of strings and whole numbers, and the numbers in reading order."""
    leaves: list[float] = []
    form = _walk(value, leaves, 0)
    require_size(len(leaves))
    return form, leaves


def require_size(parts: int) -> None:
    if parts > MAX_PARTS:
        raise OutcomeTooLarge(f"an output is past the limit of {MAX_PARTS:,} numbers, items or characters")


def _walk(value: Any, leaves: list[float], depth: int) -> Any:
    kind = type(value)
    if kind is float:
        leaves.append(value)
        return "float"
    if kind is bool:
        leaves.append(float(value))
        return "bool"
    if kind is int:
        return _integer(value, leaves)
    if value is None:
        return "None"
    if kind is str:
        require_size(len(value))
        if len(value) > _LONGEST_WORD and not value.strip("01"):
            leaves.extend(map(float, value))
            return ("array", "byte", (len(value),), "bit string")
        return ("str", value)
    if depth >= MAX_DEPTH:
        raise OutcomeTooLarge(f"an output is nested past the limit of {MAX_DEPTH} levels")
    if kind is list or kind is tuple:
        return _sequence(kind.__name__, value, leaves, depth)
    if hasattr(value, "__array_interface__") and hasattr(value, "tolist") and not hasattr(value, "iloc"):
        return _array(value, leaves, depth)
    return _container(value, leaves, depth) or _scalar(value, leaves, depth) or _object(value, leaves, depth)


def _integer(value: int, leaves: list[float]) -> str:
    if abs(value) <= EXACT_INTEGERS:
        leaves.append(float(value))
        return "int"
    # A float drops the low digits, which may be where the leak is.
    size = float(max(-(2**1023), min(value, 2**1023)))
    leaves.extend((size, float(value % 2**32)))
    return "bigint"


def _sequence(name: str, items: Collection[Any], leaves: list[float], depth: int) -> Any:
    require_size(len(leaves) + len(items))
    return ("sequence", name, tuple([_walk(item, leaves, depth + 1) for item in items]))


def _array(value: Any, leaves: list[float], depth: int) -> Any:
    require_size(value.size)
    kind = ARRAY_KINDS.get(value.dtype.kind)
    if kind and value.ndim and not hasattr(value, "mask"):
        items = value.ravel().tolist()
        if kind != "int" or max(map(abs, items), default=0) <= EXACT_INTEGERS:
            leaves.extend(map(float, items))
            return ("array", kind, tuple(value.shape), value.dtype.name)
    if value.ndim:
        return _sequence("array", value.tolist(), leaves, depth)
    return _walk(float(value) if kind == "float" else value.tolist(), leaves, depth + 1)


def _container(value: Any, leaves: list[float], depth: int) -> Any:
    name = type(value).__name__
    if isinstance(value, (bytes, bytearray)):
        require_size(len(value))
        if _ENCODED_TEXT.fullmatch(value):
            return ("label", name, value.decode())
        leaves.extend(map(float, value))
        return ("array", "byte", (len(value),), name)
    if hasattr(value, "iloc") and hasattr(value, "items"):
        if not hasattr(value, "columns") and value.name is not None and depth == 0:
            name = f"{name} named {_key_text(value.name)}"
        return _keyed(name + _unprinted(value), value.items(), value.size, leaves, depth)
    if isinstance(value, Mapping):
        return _keyed(name, value.items(), len(value), leaves, depth)
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        return _fields(name, value._asdict(), leaves, depth)
    if isinstance(value, (set, frozenset)):
        # A set's order comes from hashing, which differs between processes.
        require_size(len(value))
        return _sequence(name, sorted(value, key=lambda item: _sort_key(item, depth)), leaves, depth)
    if isinstance(value, Iterator):
        return _sequence(name, list(itertools.islice(value, MAX_PARTS + 1)), leaves, depth)
    if isinstance(value, Collection) and not isinstance(value, (str, enum.Enum, type)):
        if hasattr(value, "tolist"):
            return _walk(value.tolist(), leaves, depth + 1)
        return _sequence(name, value, leaves, depth)
    return None


def _unprinted(table: Any) -> str:
    """What a pandas object carries but does not show. The labels of dropped rows stay in it, for one."""
    axes = [table.index, table.columns] if hasattr(table, "columns") else [table.index, table]
    unused: set[str] = set()
    for axis in axes:
        if hasattr(type(axis), "levels"):
            coded = list(zip(axis.levels, axis.codes))  # noqa: B905 (older interpreters load this file)
        elif axis.dtype.name == "category":
            coded = [(axis.array.categories, axis.array.codes)]
        else:
            continue
        for labels, codes in coded:
            used = set(codes.tolist())
            unused.update(_key_text(label) for code, label in enumerate(labels) if code not in used)
    labels = f" with the unused labels {', '.join(sorted(unused))}" if unused else ""
    attrs = getattr(table, "attrs", None)
    return labels + (f" with attrs {_key_text(attrs)}" if attrs else "")


def _sort_key(item: Any, depth: int) -> tuple[str, list[float]]:
    leaves: list[float] = []
    return repr(_walk(item, leaves, depth + 1)), leaves


def _keyed(name: str, items: Iterable[tuple[Any, Any]], size: int, leaves: list[float], depth: int) -> Any:
    require_size(len(leaves) + size)
    return ("mapping", name, tuple([(_key_text(k), _walk(v, leaves, depth + 1)) for k, v in items]))


def _key_text(key: Any) -> str:
    if isinstance(key, tuple):
        return "(" + ", ".join(map(_key_text, key)) + ")"
    if isinstance(key, frozenset):
        return "{" + ", ".join(sorted(map(_key_text, key))) + "}"
    if hasattr(key, "dtype"):
        key = key.item()
    return repr(key) if isinstance(key, str) else _ADDRESS.sub("", repr(key))


def _fields(name: str, fields: Mapping[str, Any], leaves: list[float], depth: int) -> Any:
    return ("object", name, tuple([(str(k), _walk(v, leaves, depth + 1)) for k, v in fields.items()]))


def _scalar(value: Any, leaves: list[float], depth: int) -> Any:
    name = type(value).__name__
    if isinstance(value, BaseException):
        details = {k: v for k, v in vars(value).items() if k[:1] != "_" and isinstance(v, (int, float, str))}
        return ("raises", name, _ADDRESS.sub("", f"{value} {details}" if details else str(value))[:500])
    if isinstance(value, enum.Enum):
        return ("label", name, str(value.name))
    if isinstance(value, str):
        return _walk(str.__str__(value), leaves, depth)
    if isinstance(value, numbers.Integral):
        return _integer(int(value), leaves)
    if isinstance(value, decimal.Decimal):
        return _fields(name, {"real": float(value), "exponent": value.as_tuple().exponent}, leaves, depth)
    if isinstance(value, complex):
        return _fields(name, {"real": value.real, "imag": value.imag}, leaves, depth)
    if isinstance(value, datetime.timedelta):
        return _fields(name, {"seconds": value.total_seconds()}, leaves, depth)
    if isinstance(value, datetime.date) and value == value:  # pandas' NaT is a date that equals nothing
        seconds = sum(getattr(value, unit, 0) * size for unit, size in _SECONDS_IN.items())
        # Beside so many days, a second is close to rounding error.
        clock = {"seconds": seconds} if isinstance(value, datetime.datetime) else {}
        return _fields(name, {"days": value.toordinal() + seconds / 86400, **clock}, leaves, depth)
    if isinstance(value, numbers.Number) and hasattr(value, "__float__"):
        return _walk(float(value), leaves, depth)
    return None


def _object(value: Any, leaves: list[float], depth: int) -> Any:
    name = type(value).__name__
    if dataclasses.is_dataclass(value):
        return _fields(
            name, {f.name: getattr(value, f.name, None) for f in dataclasses.fields(value)}, leaves, depth
        )
    fields = {} if callable(value) else _public_attributes(value)
    if not fields or type(value).__repr__ is not object.__repr__:
        text = _ADDRESS.sub("", repr(value))[:10_000]
        if not fields:
            return ("label", name, text)
        if not hasattr(value, "__dict__"):
            fields["__repr__()"] = text
    return _fields(name, fields, leaves, depth)


def _public_attributes(value: Any) -> dict[str, Any]:
    """Private ones are the object's workings, such as the data it was fitted on, not its release."""
    found = {name: item for name, item in getattr(value, "__dict__", {}).items() if not name.startswith("_")}
    for name, is_slot in _descriptors(value.__class__):
        try:
            item = getattr(value, name)
        except Exception as error:
            item = type(error).__name__
        # A property that gives another object, such as its parent, may never come to an end.
        if is_slot or isinstance(item, _PLAIN) or hasattr(item, "__array_interface__"):
            found[name] = item
    return found


@functools.lru_cache(maxsize=256)
def _descriptors(kind: type) -> list[tuple[str, bool]]:
    members = {
        name: inspect.getattr_static(kind, name, None) for name in dir(kind) if not name.startswith("_")
    }
    return [
        (name, inspect.ismemberdescriptor(m)) for name, m in members.items() if inspect.isdatadescriptor(m)
    ]
