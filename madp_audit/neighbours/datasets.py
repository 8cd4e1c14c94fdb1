"""Neighbouring datasets. A dataset is a list of records."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import KW_ONLY, dataclass
from random import Random
from typing import Any

from madp_audit.errors import UsageError
from madp_audit.neighbours.relation import Chain, OverValues, Pair, spans
from madp_audit.neighbours.values import Domain, identity, require_count

_LARGE_GROUP = 100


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


def _common_ends(first: list[Any], second: list[Any]) -> tuple[int, int]:
    """How many records the two share at the start, and then at the end."""
    one, other = list(map(identity, first)), list(map(identity, second))
    shortest = min(len(one), len(other))
    start = next((i for i in range(shortest) if one[i] != other[i]), shortest)
    end = next((i for i in range(shortest - start) if one[-1 - i] != other[-1 - i]), shortest - start)
    return start, end


def _differing(first: list[Any], second: list[Any]) -> list[int]:
    shared = sum(_common_ends(first, second))
    return sorted([len(first) - shared, len(second) - shared])


def _without(records: list[Any], positions: range) -> list[Any]:
    return records[: positions.start] + records[positions.stop :]


@dataclass(frozen=True)
class _Datasets(OverValues):
    _: KW_ONLY
    min_size: int = 0
    max_size: int = 1000

    def _require_sizes(self, gap: int) -> None:
        require_count("min_size", self.min_size, 0)
        require_count("max_size", self.max_size, max(self.min_size + gap, 1))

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
        start, end = _common_ends(first, second)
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
        start, end = _common_ends(first, second)
        shared = first[:start] + first[len(first) - end :]
        own = [data[start : len(data) - end] for data in (first, second)]
        spare = min(len(first), len(second)) - self.min_size
        for span in spans(len(shared)) if spare else ():
            dropped = span[:spare]
            kept = _without(shared, dropped)
            split = start - len(range(dropped.start, min(dropped.stop, start)))
            yield kept[:split] + own[0] + kept[split:], kept[:split] + own[1] + kept[split:]
        for span in spans(max(map(len, own))):
            one, other = (shared[:start] + _without(part, span) + shared[start:] for part in own)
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
        max_size: The most records in a dataset, up to 1,000,000.

    Example:
        >>> from madp_audit import Numbers
        >>> relation = AddRemove(Numbers(0, 1))
        >>> relation.are_neighbours([0.5], [0.5, 1.0]), relation.are_neighbours([0.5], [1.0])
        (True, False)
    """

    def __post_init__(self) -> None:
        self._require_values(1)
        self._require_sizes(gap=1)

    def are_neighbours(self, first: Any, second: Any) -> bool:
        return self._is_dataset(first) and self._is_dataset(second) and _differing(first, second) == [0, 1]

    def chains(self) -> Iterator[Chain]:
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
        max_size: The most records in a dataset, up to 1,000,000.
        size: The one size of all datasets, in place of `min_size` and `max_size`.

    Example:
        >>> Replace(["yes", "no"], size=2).are_neighbours(["yes", "no"], ["no", "no"])
        True
    """

    _: KW_ONLY
    size: int | None = None

    def __post_init__(self) -> None:
        self._require_values(2)
        if self.size is not None:
            require_count("size", self.size, 1)
            if (self.min_size, self.max_size) not in ((0, Replace.max_size), (self.size, self.size)):
                raise UsageError("give either size, or min_size and max_size")
            object.__setattr__(self, "min_size", self.size)
            object.__setattr__(self, "max_size", self.size)
        self._require_sizes(gap=0)

    def are_neighbours(self, first: Any, second: Any) -> bool:
        return self._is_dataset(first) and self._is_dataset(second) and _differing(first, second) == [1, 1]

    def chains(self) -> Iterator[Chain]:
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
        max_size: The most records in a dataset, up to 1,000,000.
        max_records: The most records that one user has.
        user_key: The key that holds the user, where records are dicts.

    Example:
        >>> relation = PerUser(["view", "click"], max_records=2)
        >>> relation.are_neighbours([(1, "view")], [(1, "view"), (2, "view"), (2, "click")])
        True
    """

    _: KW_ONLY
    max_records: int = 100
    user_key: str = "user"

    def __post_init__(self) -> None:
        self._require_values(1)
        self._require_sizes(gap=1)
        require_count("max_records", self.max_records, 1)
        if not isinstance(self.user_key, str) or (self._keyed and self.user_key in self.values):
            raise UsageError(f"user_key must be a name that no field has, not {self.user_key!r}")

    @property
    def _keyed(self) -> bool:
        return isinstance(self.values, Mapping)

    def _record(self, user: int, value: Any) -> Any:
        return {self.user_key: user, **value} if self._keyed else (user, value)

    def _user(self, record: Any) -> Any:
        return record[self.user_key if self._keyed else 0]

    def _value(self, record: Any) -> Any:
        return (
            {name: field for name, field in record.items() if name != self.user_key}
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

    def are_neighbours(self, first: Any, second: Any) -> bool:
        if not (self._is_dataset(first) and self._is_dataset(second)):
            return False
        fewer, more = sorted((first, second), key=len)
        counts = Counter(map(self._user, more))
        extra = counts.keys() - set(map(self._user, fewer))
        others = [record for record in more if self._user(record) not in extra]
        return (
            len(extra) == 1
            and max(counts.values()) <= self.max_records
            and identity(others) == identity(fewer)
        )

    def chains(self) -> Iterator[Chain]:
        for values in self._largest_datasets():
            yield self._growing([self._record(user, value) for user, value in enumerate(values)])

    def _candidates(self) -> Iterator[Pair]:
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
