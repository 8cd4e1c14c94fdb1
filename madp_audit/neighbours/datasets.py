"""Neighbouring datasets. A dataset is a list of records, or a data frame."""

import math
from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from copy import deepcopy
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from itertools import cycle, islice, product
from random import Random
from typing import Any

import numpy as np

from madp_audit.errors import UsageError
from madp_audit.neighbours.columns import Columns
from madp_audit.neighbours.relation import MAX_PAIRS, Chain, Finite, OverValues, Pair, common_ends, spans
from madp_audit.neighbours.tables import OverTable
from madp_audit.neighbours.values import MAX_SIZE, Domain, domain_of, identity, require_count

_USUAL_SIZE, _USUAL_RECORDS = 1000, 100
_LARGE_GROUP, _FULL_GROUP = 100, 1000
_MANY_GROUPS, _FEW_GROUPS, _MOST_WAYS = 20, 5, 4
# Records that are made up in the likeness of a table.
_FEWEST_MADE_UP, _MOST_MADE_UP = 200, 5000


def _cases(domain: Domain, least: int, most: int) -> Iterator[tuple[list[Any], Any]]:
    """Yield (the shared records, the one that differs), with `least` to `most` shared ones."""

    def size(wanted: int) -> int:
        return max(least, min(wanted, most))

    edge_cases = domain.edge_cases
    top, bottom = edge_cases[0], edge_cases[1 % len(edge_cases)]
    # Empty or smallest data, where a bound, a NaN or the mere presence of a record shows most.
    for value in edge_cases:
        yield [bottom] * least, value
    # An outlier or a unique key among ties, and counts on either side of the usual thresholds.
    for count in (1, 4, 10):
        for shared, value in ((bottom, top), (top, bottom), (top, top)):
            yield [shared] * size(count), value
    # Ordinary data with unique keys.
    for value in edge_cases[:5]:
        yield domain.spread(size(10)), value
    # A median or a vote on a knife's edge.
    for count in (size(2), size(20)):
        yield [bottom] * (count // 2) + [top] * (count - count // 2), top
    # Large sums and counts, which overflow, round or underflow.
    for shared, value, count in ((top, top, 30), (top, bottom, 100), (top, top, most), (bottom, top, most)):
        yield [shared] * size(count), value


def _rare_cases(domain: Domain, least: int, most: int) -> Iterator[tuple[list[Any], Any]]:
    """Yield more such cases, whose differing record is only tried at the end of the data."""
    # A sliver between two records, which a quantile must weigh by its width.
    if domain.close:
        yield [domain.close[0]] * max(least, min(2, most)), domain.close[1]
    top = domain.edge_cases[0]
    yield from (([top] * count, top) for count in domain.overflows if least <= count <= most)


def _group_cases(domain: Domain, least: int, size: int, most: int) -> Iterator[tuple[list[Any], list[Any]]]:
    """Yield (one value for each other user, those of the user who differs), for code that groups records.

    A dataset has `least` to `size` records, and a user at most `most`.
    """

    def filled(keys: list[Any], own: list[Any], each: int = _FULL_GROUP) -> tuple[list[Any], list[Any]]:
        others = keys * min(each, (size - len(own)) // len(keys))
        return others + keys[:1] * (least - len(others)), own

    def repeated(keys: list[Any]) -> list[Any]:
        return list(islice(cycle(keys), most))

    many, few, every = (domain.groups(min(count, most)) for count in (_MANY_GROUPS, _FEW_GROUPS, most))
    # Groups that are past any threshold, with one user in all of them, or many times in each or in one.
    yield filled(many[0], many[0])
    yield filled(few[0], repeated(few[0]))
    yield filled(few[0][:1], repeated(few[0][:1]))
    # Groups that only this user is in, and then values that this user shares with one other each.
    yield filled(every[0], repeated(every[0]), 0)
    yield filled(every[0], every[0], 1)
    yield filled(many[0], many[0], 1)
    for keys in few[1:_MOST_WAYS]:
        yield filled(keys, repeated(keys))
    for keys in every[1:_MOST_WAYS]:
        yield filled(keys, keys, 1)
    # Rows that are alike in all but their amounts, which dropping duplicates does not merge.
    yield filled(few[0][:1], domain.alike(few[0][0], most))


def _sharing_case(domain: Domain, least: int, size: int, most: int) -> tuple[list[Any], list[Any]]:
    """Such a case with a full group of distinct rows, of which the user who differs has copies."""
    others = domain.alike(domain.groups(1)[0][0], max(min(_FULL_GROUP, size - most), least, 1))
    return others, others[-most:]


def _differing(first: list[Any], second: list[Any]) -> list[int]:
    shared = sum(common_ends(first, second))
    return sorted([len(first) - shared, len(second) - shared])


def _without(records: list[Any], positions: range) -> list[Any]:
    return records[: positions.start] + records[positions.stop :]


@dataclass(frozen=True)
class _Datasets(OverValues):
    """With a `base`, the work is that of `table`, which has a relation on records like this one."""

    values: Any = None
    _: KW_ONLY
    min_size: int = 0
    max_size: Any = None
    base: Any = field(default=None, repr=False, compare=False)

    @property
    def _user_column(self) -> str | None:
        return None

    @cached_property
    def _columns(self) -> Columns:
        return Columns(self.base, self.values, self._user_column)

    @cached_property
    def _domain(self) -> Domain:
        if self.base is None and self.values is None:
            raise UsageError(f"{type(self).__name__} needs values, or a base table to infer them from")
        return domain_of(self.values if self.base is None else self._columns.values)

    @cached_property
    def table(self) -> OverTable | None:
        """The relation on data frames, if there is a base."""
        if self.base is None:
            return None
        columns, most = self._columns, getattr(self, "max_records", None)
        padding = min(len(columns.rows), max(self.min_size - _FEWEST_MADE_UP, 0))
        least = self.min_size - padding
        room = min(_MOST_MADE_UP, columns.most_users) if most else _MOST_MADE_UP
        own: dict[str, Any] = {
            "min_size": least,
            "max_size": int(min(self.max_size - padding, max(least + 1, room))),
        }
        own |= {"max_records": min(most, _MOST_MADE_UP // 5)} if most else {}
        own |= {"user_key": self._user_column} if most else {}
        records, sizes = type(self)(columns.values, **own), (self.min_size, self.max_size)
        return OverTable(columns, records, sizes, padding, replaces=type(self) is Replace, max_records=most)

    def _require_sizes(self, gap: int) -> None:
        if self.max_size is None:
            most = _USUAL_SIZE if self.base is None else min(len(self.base) + _MOST_MADE_UP, MAX_SIZE)
            object.__setattr__(self, "max_size", most)
        require_count("min_size", self.min_size, 0)
        require_count("max_size", self.max_size, max(self.min_size + gap, 1))

    def pairs(self) -> list[Pair]:
        return self.table.pairs() if self.table else super().pairs()

    def simpler(self, pair: Pair) -> Iterator[Pair]:
        return self.table.simpler(pair) if self.table else super().simpler(pair)

    def closer(self, pair: Pair) -> Iterator[Pair]:
        return self.table.closer(pair) if self.table else super().closer(pair)

    def varied(self, pair: Pair, rng: Random) -> Pair | None:
        return self.table.varied(pair, rng) if self.table else super().varied(pair, rng)

    def chains(self) -> Iterator[Chain]:
        return self.table.chains() if self.table else self._chains()

    @property
    def notes(self) -> tuple[str, ...]:
        return self.table.notes if self.table else ()

    def are_neighbours(self, first: Any, second: Any) -> bool:
        if self.table:
            return self.table.are_neighbours(first, second)
        return self._is_dataset(first) and self._is_dataset(second) and self._are_adjacent(first, second)

    @abstractmethod
    def _are_adjacent(self, first: list[Any], second: list[Any]) -> bool: ...

    @abstractmethod
    def _chains(self) -> Iterator[Chain]: ...

    def _listed(
        self, most: int, adjacent: Callable[[tuple[int, ...]], Iterable[tuple[int, ...]]]
    ) -> Finite | None:
        """Every dataset. `adjacent` gives neighbours of one, each as the positions of its records' values."""
        members, sizes = self._domain.members, range(self.min_size, self.max_size + 1)
        if (
            self.table
            or not members
            or len(sizes) > most
            or self.max_size * math.log(len(members)) > math.log(most + 1)
        ):
            return None
        rows = [row for size in sizes for row in product(range(len(members)), repeat=size)]
        if len(rows) > most:
            return None
        places, flags = {row: place for place, row in enumerate(rows)}, np.zeros((len(rows),) * 2, bool)
        for row, place in places.items():
            flags[place, [places[other] for other in adjacent(row) if other in places and other != row]] = (
                True
            )
        return Finite([[deepcopy(members[i]) for i in row] for row in rows], flags | flags.T)

    def _is_dataset(self, data: Any) -> bool:
        fits = isinstance(data, list) and self.min_size <= len(data) <= self.max_size
        return fits and all(map(self._is_record, data))

    def _is_record(self, record: Any) -> bool:
        return record in self._domain

    def _growing(self, records: list[Any]) -> Chain:
        return Chain(self.max_size - self.min_size, lambda step: records[: self.min_size + step])

    def _largest_datasets(self) -> list[list[Any]]:
        """The largest dataset, as ties at each end of the domain and as unique values."""
        ties = [[value] * self.max_size for value in self._domain.edge_cases[:2]]
        return [*ties, self._domain.spread(self.max_size)]

    def _varied(self, record: Any, rng: Random) -> Any:
        return self._domain.varied(record, rng)

    def _copy_for_another(self, record: Any, data: list[Any]) -> Any:
        """A record with the same value, that can stand among the shared ones of `data`."""
        return record

    def _variations(self, first: list[Any], second: list[Any], rng: Random) -> Iterator[Pair]:
        start, end = common_ends(first, second)
        before, after = first[:start], first[len(first) - end :]
        own = [data[start : len(data) - end] for data in (first, second)]
        part, move = rng.choice([part for part in own if part]), rng.random()
        place = rng.randrange(len(part))
        if move < 0.45:
            part[place] = self._varied(part[place], rng)
        elif move < 0.6:
            part[:] = [self._varied(record, rng) for record in part]
        elif move < 0.7:
            part[:] = (
                [part[place]] * len(part) if rng.random() < 0.5 else [*part, self._varied(part[place], rng)]
            )
        elif move < 0.85:  # fill the groups that the differing records fall in
            for record in part * rng.choice([1, 1, 4]):
                before = [*before, self._copy_for_another(record, [*before, *after, *part])]
        elif before and move < 0.95:
            changed = rng.randrange(len(before))
            before = [*before[:changed], self._varied(before[changed], rng), *before[changed + 1 :]]
        else:
            before, after = after, before
        yield before + own[0] + after, before + own[1] + after

    def _reductions(self, first: list[Any], second: list[Any]) -> Iterator[Pair]:
        start, end = common_ends(first, second)
        shared = first[:start] + first[len(first) - end :]
        own = [data[start : len(data) - end] for data in (first, second)]
        spare = min(len(first), len(second)) - self.min_size
        for span in spans(len(shared)) if spare else ():
            dropped = span[:spare]
            kept = _without(shared, dropped)
            split = start - len(range(dropped.start, min(dropped.stop, start)))
            yield kept[:split] + own[0] + kept[split:], kept[:split] + own[1] + kept[split:]
        yield from self._approaches(first, second)

    def _approaches(self, first: list[Any], second: list[Any]) -> Iterator[Pair]:
        start, end = common_ends(first, second)
        own = [data[start : len(data) - end] for data in (first, second)]
        for span in spans(max(map(len, own))):
            one, other = (first[:start] + _without(part, span) + first[len(first) - end :] for part in own)
            yield one, other


@dataclass(frozen=True)
class AddRemove(_Datasets):
    """The neighbour relation in which one list of records is the other with one more record.

    Given as `neighbours=`, it lets an audit search for the pair of datasets that leaks most.

    Args:
        values: What a record may be: `Numbers`, a list or range of categories, `str` for any text, or a
            dict or tuple of those for a value with several fields. Declare what can reach the code, not
            what the code clips to.
        min_size: The fewest records in a dataset.
        max_size: The most records in a dataset, up to 1,000,000. The default is 1000, or fits `base`.
        base: Your own DataFrame. Inputs are then frames with its columns and dtypes, and the columns that
            `values` leaves out may hold what they hold there. A witness then has rows of this table.

    Example:
        >>> from madp_audit import Numbers
        >>> relation = AddRemove(Numbers(0, 1))
        >>> relation.are_neighbours([0.5], [0.5, 1.0]), relation.are_neighbours([0.5], [1.0])
        (True, False)
    """

    def __post_init__(self) -> None:
        self._require_values(1)
        self._require_sizes(gap=1)

    def _are_adjacent(self, first: list[Any], second: list[Any]) -> bool:
        return _differing(first, second) == [0, 1]

    def finite(self, most: int) -> Finite | None:
        return self._listed(most, lambda row: (row[:i] + row[i + 1 :] for i in range(len(row))))

    def _chains(self) -> Iterator[Chain]:
        return map(self._growing, self._largest_datasets())

    def _candidates(self) -> Iterator[Pair]:
        cases = list(_cases(self._domain, self.min_size, self.max_size - 1))
        yield from ((shared, [*shared, value]) for shared, value in cases)
        # At the front, for code that keeps the first few records or leaks their order.
        yield from ((shared, [value, *shared]) for shared, value in _for_the_front(cases))
        # Two groups that are large enough to be released, and a record that changes which is seen first.
        top, bottom = self._domain.edge_cases[0], self._domain.edge_cases[1 % len(self._domain.edge_cases)]
        count = max(self.min_size, min(2 * _LARGE_GROUP, self.max_size - 1))
        groups = [bottom] * (count // 2) + [top] * (count - count // 2)
        yield groups, [top, *groups]
        rare = _rare_cases(self._domain, self.min_size, self.max_size - 1)
        yield from ((shared, [*shared, value]) for shared, value in rare)


@dataclass(frozen=True)
class Replace(_Datasets):
    """The neighbour relation in which two lists of records have one size and differ in one record.

    Given as `neighbours=`, it lets an audit search for the pair of datasets that leaks most.

    Args:
        values: What a record may be: `Numbers`, a list or range of categories, `str` for any text, or a
            dict or tuple of those for a value with several fields.
        min_size: The fewest records in a dataset.
        max_size: The most records in a dataset, up to 1,000,000. The default is 1000, or fits `base`.
        base: Your own DataFrame. Inputs are then frames with its columns and dtypes, and the columns that
            `values` leaves out may hold what they hold there. A witness then has rows of this table.
        size: The one size of all datasets, in place of `min_size` and `max_size`. It defaults to `base`'s.

    Example:
        >>> Replace(["yes", "no"], size=2).are_neighbours(["yes", "no"], ["no", "no"])
        True
    """

    _: KW_ONLY
    size: int | None = None

    def __post_init__(self) -> None:
        self._require_values(2)
        if self.base is not None and (self.size, self.min_size, self.max_size) == (None, 0, None):
            object.__setattr__(self, "size", len(self.base))  # it is public, so code may rely on it
        if self.size is not None:
            require_count("size", self.size, 1)
            if (self.min_size, self.max_size) not in ((0, None), (0, _USUAL_SIZE), (self.size, self.size)):
                raise UsageError("give either size, or min_size and max_size")
            object.__setattr__(self, "min_size", self.size)
            object.__setattr__(self, "max_size", self.size)
        self._require_sizes(gap=0)

    def _are_adjacent(self, first: list[Any], second: list[Any]) -> bool:
        return _differing(first, second) == [1, 1]

    def finite(self, most: int) -> Finite | None:
        values = range(len(self._domain.members or ()))
        return self._listed(
            most, lambda row: ((*row[:i], v, *row[i + 1 :]) for i in range(len(row)) for v in values)
        )

    def _chains(self) -> Iterator[Chain]:
        tops, *others = self._largest_datasets()
        return (_replacing(records, tops) for records in others)

    def _candidates(self) -> Iterator[Pair]:
        top, bottom = self._domain.edge_cases[:2]

        def opposite(value: Any) -> Any:
            return top if identity(value) == identity(bottom) else bottom

        cases = list(_cases(self._domain, max(self.min_size - 1, 0), self.max_size - 1))
        yield from (([*shared, opposite(value)], [*shared, value]) for shared, value in cases)
        yield from (([opposite(value), *shared], [value, *shared]) for shared, value in _for_the_front(cases))
        rare = _rare_cases(self._domain, max(self.min_size - 1, 0), self.max_size - 1)
        yield from (([*shared, opposite(value)], [*shared, value]) for shared, value in rare)


def _replacing(start: list[Any], end: list[Any]) -> Chain:
    return Chain(len(start), lambda step: end[:step] + start[step:])


def _for_the_front(cases: list[tuple[list[Any], Any]]) -> list[tuple[list[Any], Any]]:
    mixed = [case for case in cases if any(record is not case[1] for record in case[0])]
    return mixed[:2] + mixed[-2:]


@dataclass(frozen=True)
class PerUser(_Datasets):
    """The neighbour relation in which one list of records is the other with all the records of one more user.

    A record is (user, value), where the user is a whole number. If `values` is a dict, a record is that dict
    with one more key for the user.

    Args:
        values: What a value may be: `Numbers`, a list or range of categories, `str` for any text, or a
            dict or tuple of those for a value with several fields.
        min_size: The fewest records in a dataset.
        max_size: The most records in a dataset, up to 1,000,000. The default is 1000, or fits `base`.
        base: Your own DataFrame. Inputs are then frames with its columns and dtypes, and the columns that
            `values` leaves out may hold what they hold there. A witness then has rows of this table.
        max_records: The most records that one user has. The default is 100, or fits `base`.
        user_key: The key or the column that holds the user, where records are dicts or rows.

    Example:
        >>> relation = PerUser(["view", "click"], max_records=2)
        >>> relation.are_neighbours([(1, "view")], [(1, "view"), (2, "view"), (2, "click")])
        True
    """

    _: KW_ONLY
    max_records: Any = None
    user_key: str = "user"

    def __post_init__(self) -> None:
        self._require_values(1)
        self._require_sizes(gap=1)
        largest = 0 if self.base is None else int(self._columns.rows[self.user_key].value_counts().max())
        if self.max_records is None:
            object.__setattr__(self, "max_records", max(_USUAL_RECORDS, largest))
        require_count("max_records", self.max_records, 1)
        if largest > self.max_records:
            raise UsageError(f"base has a user with {largest:,} rows, which is more than max_records")
        if not isinstance(self.user_key, str) or (self._keyed and self.user_key in self.values):
            raise UsageError(f"user_key must be a name that no field has, not {self.user_key!r}")

    @property
    def _user_column(self) -> str:
        return self.user_key

    @property
    def _keyed(self) -> bool:
        return isinstance(self.values, Mapping)

    def _record(self, user: int, value: Any) -> Any:
        return {self.user_key: user, **value} if self._keyed else (user, value)

    def _user(self, record: Any) -> Any:
        return record[self.user_key if self._keyed else 0]

    def _value(self, record: Any) -> Any:
        return (
            {name: value for name, value in record.items() if name != self.user_key}
            if self._keyed
            else record[1]
        )

    def _varied(self, record: Any, rng: Random) -> Any:
        return self._record(self._user(record), self._domain.varied(self._value(record), rng))

    def _copy_for_another(self, record: Any, data: list[Any]) -> Any:
        return self._record(max(map(self._user, data)) + 1, self._value(record))

    def _is_record(self, record: Any) -> bool:
        if self._keyed:
            fits = isinstance(record, dict) and self.user_key in record
        else:
            fits = isinstance(record, tuple) and len(record) == 2
        return fits and type(self._user(record)) is int and self._value(record) in self._domain

    def _are_adjacent(self, first: list[Any], second: list[Any]) -> bool:
        fewer, more = sorted((first, second), key=len)
        counts = Counter(map(self._user, more))
        extra = counts.keys() - set(map(self._user, fewer))
        others = [record for record in more if self._user(record) not in extra]
        return (
            len(extra) == 1
            and max(counts.values()) <= self.max_records
            and identity(others) == identity(fewer)
        )

    def _chains(self) -> Iterator[Chain]:
        for values in self._largest_datasets():
            yield self._growing([self._record(user, value) for user, value in enumerate(values)])

    def _candidates(self) -> Iterator[Pair]:
        domain = self._domain
        most = min(self.max_records, self.max_size - self.min_size)

        def with_users(background: list[Any], own: list[Any]) -> tuple[list[Any], list[Any]]:
            others = [self._record(user, value) for user, value in enumerate(background)]
            return others, [self._record(len(others), value) for value in own]

        for case in _group_cases(domain, self.min_size, self.max_size, most):
            others, own = with_users(*case)
            yield others, others + own
        # Of duplicates, code keeps the first or the last.
        others, own = with_users(*_sharing_case(domain, self.min_size, self.max_size, most))
        yield from ((others, own + others), (others, others + own))
        yield from self._plain_candidates()

    def plain_pairs(self) -> list[Pair]:
        """The pairs that know nothing of groups. A checkpoint may have been saved when they were all."""
        return list(islice(self.checked(self._plain_candidates()), MAX_PAIRS))

    def _plain_candidates(self) -> Iterator[Pair]:
        domain = self._domain
        most = min(self.max_records, self.max_size - self.min_size)
        top, bottom = domain.edge_cases[0], domain.edge_cases[1 % len(domain.edge_cases)]
        heavy = [[top] * most, [bottom] * most, domain.spread(most), [top] * min(2, most), [top]]
        backgrounds = [[bottom] * self.min_size, domain.spread(max(self.min_size, 10))]
        backgrounds += [[top] * max(self.min_size, 10), [bottom] * (self.max_size - most)]
        cases = [(background, own) for background in backgrounds for own in heavy]
        cases += [(backgrounds[0], [value] * most) for value in domain.edge_cases]
        for background, own in cases:
            others = [self._record(user + 1, value) for user, value in enumerate(background)]
            yield others, others + [self._record(0, value) for value in own]
