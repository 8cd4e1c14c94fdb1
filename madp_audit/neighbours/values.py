"""Domains: what one record, or one user's input, may be, and the checks on a domain's settings."""

import hashlib
import math
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass
from fractions import Fraction
from itertools import cycle, islice, product
from numbers import Integral, Real
from random import Random
from typing import Any

from madp_audit.errors import UsageError
from madp_audit.neighbours.inputs import encode_input

MAX_SIZE = 1_000_000


def require_count(name: str, value: Any, least: int) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= MAX_SIZE:
        raise UsageError(f"{name} must be a whole number from {least} to {MAX_SIZE:,}, not {value!r}")


def require_flag(name: str, value: Any) -> None:
    if not isinstance(value, bool):
        raise UsageError(f"{name} must be true or false, not {value!r}")


def is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def is_frame(value: Any) -> bool:
    """Told without importing pandas."""
    return isinstance(value, getattr(sys.modules.get("pandas"), "DataFrame", ()))


def bounds(low: Any, high: Any, integer: bool) -> tuple[Any, Any]:
    """The least and greatest allowed value, infinite where there is no bound."""
    require_flag("integer", integer)
    least, most = _bound("low", low, -math.inf, integer), _bound("high", high, math.inf, integer)
    if not least < most:
        kind = "whole numbers" if integer else "numbers"
        raise UsageError(f"there must be at least two {kind} from low to high, not {low!r} to {high!r}")
    return least, most


def _bound(name: str, value: Any, missing: float, integer: bool) -> Any:
    if value is None or (is_number(value) and value == missing):
        return missing
    if not is_number(value) or not abs(value) <= sys.float_info.max:
        raise UsageError(f"{name} must be a finite number, not {value!r}")
    if integer:
        return math.ceil(value) if name == "low" else math.floor(value)
    nearest = float(value)
    outside = nearest < value if name == "low" else nearest > value
    return math.nextafter(nearest, -missing) if outside else nearest


MOST_LISTED = 4096
_MOST_EDGE_CASES = 10
# Stands in for a missing bound: far past any clipping, and still far from overflow.
_FAR = 10**6
_INTEGER_BITS = (7, 8, 15, 16, 31, 32, 63)
_CLOSE = 10**4


@dataclass(frozen=True)
class Numbers:
    """A range of numbers, as the `values` of a neighbour relation.

    Args:
        low: The least value. With None there is no limit.
        high: The greatest value. With None there is no limit.
        integer: Whether only whole numbers are allowed.
        nan: Whether NaN is allowed too.
        infinity: Whether the two infinities are allowed too.
        length: If given, a value is a list of this many such numbers.

    Example:
        >>> from madp_audit import Local
        >>> Local(Numbers(0, 3, integer=True)).inputs
        [0, 1, 2, 3]
    """

    low: float | None = None
    high: float | None = None
    _: KW_ONLY
    integer: bool = False
    nan: bool = False
    infinity: bool = False
    length: int | None = None

    def __post_init__(self) -> None:
        bounds(self.low, self.high, self.integer)
        require_flag("nan", self.nan)
        require_flag("infinity", self.infinity)
        if self.length is not None:
            require_count("length", self.length, 1)


def identity(value: Any) -> str:
    """A key that is equal for the same input, NaN included, and different for 1, 1.0 and True."""
    if type(value) in (int, float, str):
        return repr(value)
    if is_frame(value):
        # Spelling out a large table would take seconds.
        with suppress(TypeError):
            rows = sys.modules["pandas"].util.hash_pandas_object(value).to_numpy()
            return f"{dict(value.dtypes)} {hashlib.sha256(rows.tobytes()).hexdigest()}"
    return repr(encode_input(value))


def distinct(values: Iterable[Any]) -> list[Any]:
    return list({identity(value): value for value in values}.values())


class Domain(ABC):
    edge_cases: list[Any]
    """The values most likely to expose a bug. The first two are as far apart as any."""
    members: list[Any] | None = None
    """Every value, if there are few enough to list."""
    close: tuple[Any, Any] | None = None
    """Two ordinary values that are all but tied, if there are such."""
    overflows: Sequence[int] = ()
    """How many of the first edge case can be added up before one more overflows an integer type."""
    can_be_key = True
    """Whether code may group records by such a field."""
    amounts: tuple[Any, ...] = ()
    """The greatest and the least value, if code may add up such a field."""

    @abstractmethod
    def __contains__(self, value: Any) -> bool: ...

    @abstractmethod
    def spread(self, count: int) -> list[Any]:
        """`count` ordinary values with as few ties as the domain allows."""

    def groups(self, count: int) -> list[list[Any]]:
        """Ways to choose up to `count` values that fall in different groups, and add much to each."""
        return [distinct(self.spread(count))]

    def alike(self, value: Any, count: int) -> list[Any]:
        """`count` values in the group of `value`, whose amounts are large and differ where they can."""
        return [value] * count

    def varied(self, value: Any, rng: Random) -> Any:
        """Another value, or `value` with a field or its size changed. It may lie outside the domain."""
        return _crossed(value, rng.choice([*self.edge_cases, *self.spread(16)]), rng)


def _crossed(value: Any, other: Any, rng: Random) -> Any:
    if isinstance(value, dict | tuple | list) and value and rng.random() < 0.8:
        field = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
        changed = dict(value) if isinstance(value, dict) else list(value)
        changed[field] = _crossed(value[field], other[field], rng)
        return type(value)(changed)
    if is_number(value) and is_number(other) and rng.random() < 0.5:
        near = rng.choice([(value + other) / 2, value + (other - value) / 16, -value])
        return round(near) if isinstance(value, int) and math.isfinite(near) else near
    return other


def domain_of(values: Any) -> Domain:
    """The domain of Numbers, a list of categories, `str` for any text, or a dict or tuple of those."""
    if isinstance(values, Numbers):
        number = _Interval(values)
        return _Records([number] * values.length, list) if values.length else number
    if values is str:
        return _Strings()
    if isinstance(values, Mapping) and values:
        return _Records([domain_of(field) for field in values.values()], dict, list(values))
    if isinstance(values, tuple) and values and all(map(_describes_domain, values)):
        return _Records([domain_of(field) for field in values], tuple)
    if isinstance(values, list | range) and values:
        return _Categories(values)
    raise UsageError(
        "values must be Numbers(low, high), a list of categories, str, or a dict or tuple of those, "
        f"not {values!r:.80}"
    )


def _describes_domain(values: Any) -> bool:
    return values is str or isinstance(values, Numbers | list | range | tuple | Mapping)


class _Interval(Domain):
    def __init__(self, numbers: Numbers) -> None:
        self._type: type = int if numbers.integer else float
        self.can_be_key = numbers.integer
        self._low, self._high = low, high = bounds(numbers.low, numbers.high, numbers.integer)
        self._special = [math.nan] * numbers.nan + [math.inf, -math.inf] * numbers.infinity
        self._bottom = low if math.isfinite(low) else self._beyond(min(high, 0), -1)
        self._top = high if math.isfinite(high) else self._beyond(max(low, 0), 1)
        huge = 2**63 - 1 if numbers.integer else sys.float_info.max
        inner = [self._type(v) for v in (0, 1, -1, huge, -huge) if low <= v <= high]
        self.edge_cases = distinct([self._top, self._bottom, *self._special, *self.spread(1), *inner])
        self.amounts = (self._top, self._bottom)
        if numbers.integer and high - low < MOST_LISTED:
            self.members = [*range(low, high + 1), *self._special]
        if not numbers.integer:
            middle = self.spread(1)[0]
            self.close = (middle, middle + (self._top - middle) / _CLOSE)
        elif self._top > 0:
            self.overflows = [count for bits in _INTEGER_BITS if (count := (2**bits - 1) // self._top)]

    def _beyond(self, edge: Any, sign: int) -> Any:
        return self._type(sign * min(2 * abs(edge) + _FAR, sys.float_info.max))

    def __contains__(self, value: Any) -> bool:
        if not is_number(value):
            return False
        if isinstance(value, float) and not math.isfinite(value):
            return identity(float(value)) in map(identity, self._special)
        return self._low <= value <= self._high and (self._type is float or value == int(value))

    def spread(self, count: int) -> list[Any]:
        bottom = Fraction(self._bottom)
        step = (Fraction(self._top) - bottom) / (count + 1)
        convert = round if self._type is int else float
        return [convert(bottom + step * (i + 1)) for i in range(count)]


class _Categories(Domain):
    def __init__(self, values: list[Any] | range) -> None:
        require_count("the number of categories", len(values), 1)
        self._all = every = distinct(values)
        self._identities = set(map(identity, every))
        self.edge_cases = distinct([every[0], every[-1], every[len(every) // 2], *every[:_MOST_EDGE_CASES]])
        self.members = every if len(every) <= MOST_LISTED else None
        numbers = [value for value in every if is_number(value) and value == value]
        self.amounts = (max(numbers), min(numbers)) if numbers else ()

    def __contains__(self, value: Any) -> bool:
        return identity(value) in self._identities

    def spread(self, count: int) -> list[Any]:
        return list(islice(cycle(self._all), count))


class _Strings(Domain):
    def __init__(self) -> None:
        self.edge_cases = ["a", "b", "", "\u00e9" * 100]

    def __contains__(self, value: Any) -> bool:
        return isinstance(value, str)

    def spread(self, count: int) -> list[Any]:
        return [f"key{i}" for i in range(count)]


class _Records(Domain):
    def __init__(self, fields: list[Domain], kind: type, names: list[Any] | None = None) -> None:
        self._fields, self._kind, self._names = fields, kind, names
        self.edge_cases = distinct(map(self._build, self._edge_rows()))[:_MOST_EDGE_CASES]
        members = [field.members or [] for field in fields]
        if all(members) and sum(math.log2(len(m)) for m in members) <= math.log2(MOST_LISTED):
            self.members = [self._build(row) for row in product(*members)]

    def _edge_rows(self) -> list[list[Any]]:
        depth = max(len(field.edge_cases) for field in self._fields)
        level = [[f.edge_cases[i % len(f.edge_cases)] for f in self._fields] for i in range(max(depth, 2))]
        top, bottom, last = level[0], level[1], len(self._fields) - 1
        mixed = [[*bottom[:i], top[i], *bottom[i + 1 :]] for i in (0, last, last // 2)]
        return [top, bottom, *mixed, *level[2:]]

    def _build(self, row: Iterable[Any]) -> Any:
        return dict(zip(self._names, row, strict=True)) if self._names else self._kind(row)

    def __contains__(self, value: Any) -> bool:
        if not isinstance(value, self._kind):
            return False
        record: Any = value
        if len(record) != len(self._fields) or (self._names and set(record) != set(self._names)):
            return False
        row = [record[name] for name in self._names] if self._names else record
        return all(item in field for item, field in zip(row, self._fields, strict=True))

    def groups(self, count: int) -> list[list[Any]]:
        if self._kind is list:
            return super().groups(count)
        spread, fields = [field.spread(count) for field in self._fields], list(enumerate(self._fields))

        def way(key: int | None, end: int) -> list[Any]:
            columns = [[f.amounts[end]] * count if f.amounts and i != key else spread[i] for i, f in fields]
            return distinct(map(self._build, zip(*columns, strict=True)))

        # Whole numbers may be keys or amounts, so each such field has a turn as the key.
        keys: list[int | None] = [None] * any(not field.amounts for field in self._fields)
        keys += [i for i, field in fields if field.can_be_key and field.amounts]
        if not keys:
            return super().groups(count)
        return distinct(way(key, end) for key, end in [*((key, 0) for key in keys), (keys[0], 1)])

    def alike(self, value: Any, count: int) -> list[Any]:
        row = [value[name] for name in self._names] if self._names else value
        amounts = [i for i, field in enumerate(self._fields) if isinstance(field, _Interval)]
        amounts = [i for i in amounts if not self._fields[i].can_be_key] or amounts[-1:]
        columns = [
            f.spread(8 * count)[-count:] if i in amounts else [row[i]] * count
            for i, f in enumerate(self._fields)
        ]
        return [self._build(own) for own in zip(*columns, strict=True)]

    def spread(self, count: int) -> list[Any]:
        columns = {field: field.spread(count) for field in set(self._fields)}
        return [self._build(row) for row in zip(*(columns[field] for field in self._fields), strict=True)]
