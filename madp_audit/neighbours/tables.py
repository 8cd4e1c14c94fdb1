"""Neighbouring data frames, made from the user's own table."""

import hashlib
from collections.abc import Iterable, Iterator
from itertools import islice
from random import Random
from typing import Any

import numpy as np

from madp_audit.neighbours.columns import Columns, row_hashes
from madp_audit.neighbours.relation import Chain, Neighbours, Pair, common_ends, spans
from madp_audit.neighbours.values import is_frame

# The first so many pairs hold no row of the table, unless the least size needs some.
MADE_UP_FIRST = 8
_ON_THE_TABLE = 3
_HOLDS_ROWS = (
    "A witness holds rows and values of the base table, and so do the JSON and the page of this result. "
    "Keep them as private as the table."
)


class OverTable(Neighbours):
    """A relation on lists of records, `records`, carried over to frames like the table.

    sizes: the fewest and the most rows in a frame.
    padding: how many of the table's rows stand before made-up records, to reach the least size.
    replaces: whether neighbours have one size.
    max_records: the most rows of one user, if the table has users.
    """

    def __init__(
        self,
        columns: Columns,
        records: Neighbours,
        sizes: tuple[int, int],
        padding: int,
        *,
        replaces: bool,
        max_records: int | None,
    ) -> None:
        self._columns, self._records, self._sizes = columns, records, sizes
        self._padding, self._replaces, self._max_records = columns.rows[:padding], replaces, max_records

    @property
    def notes(self) -> tuple[str, ...]:
        inferred = (
            f"Only values like the table's were tried: {self._columns.inferred_text()}. "
            "If others can reach the code, declare them as `values`."
        )
        return (inferred,) * bool(self._columns.inferred) + (_HOLDS_ROWS,)

    def label(self, pair: Pair) -> str:
        """A name for `pair`, in either order, that says nothing to anyone who lacks the table."""
        sides = sorted(row_hashes(self._columns.flat(x)).tobytes() for x in pair)
        return hashlib.sha256(b"|".join([self._columns.digest, *sides])).hexdigest()[:16]

    def are_neighbours(self, first: Any, second: Any) -> bool:
        if not (is_frame(first) and is_frame(second)):
            return False
        fewer, more = sorted(map(self._columns.flat, (first, second)), key=len)
        least, most = self._sizes
        if not (least <= len(fewer) and len(more) <= most and all(map(self._columns.fits, (fewer, more)))):
            return False
        if (key := self._columns.user_key) is None:
            shared = sum(_shared_ends(fewer, more))
            return (len(fewer) - shared, len(more) - shared) == (self._replaces, 1)
        is_new = ~more[key].isin(fewer[key]).to_numpy()
        return bool(
            more[key][is_new].nunique() == 1
            and not more[key].isna().any()
            and more[key].value_counts().max() <= self._max_records
            and np.array_equal(row_hashes(more)[~is_new], row_hashes(fewer))
        )

    def chains(self) -> Iterator[Chain]:
        for chain in self._records.chains():
            longest = self._frames([chain.at(chain.steps)], self._padding)
            if longest and self._replaces:
                yield Chain(chain.steps, lambda step, at=chain.at: self._padded([at(step)])[0])  # type: ignore[misc]
            elif longest:
                yield self._growing(longest[0], chain.steps)

    def _growing(self, rows: Any, steps: int) -> Chain:
        return Chain(
            steps, lambda step: self._columns.joined(self._padding, rows[: len(rows) - steps + step])
        )

    def _candidates(self) -> Iterator[Pair]:
        made_up = iter(self._records._candidates())
        first = list(islice(made_up, MADE_UP_FIRST))
        yield from filter(None, map(self._padded, first))
        yield from self._on_the_table(first)
        yield from filter(None, map(self._padded, made_up))

    def _on_the_table(self, made_up: list[Pair]) -> Iterator[Pair]:
        """The table with and without its last row or its largest user, and with others in their stead."""
        columns, key = self._columns, self._columns.user_key
        rows = columns.rows[: self._sizes[1]]
        own = np.arange(len(rows)) == len(rows) - 1 if key is None else rows[key] == rows[key].mode().iloc[0]
        others, real = rows[~own], [{**record, key: 0} for record in columns.records(rows[own])]
        differing = []
        for first, second in made_up:
            start, end = common_ends(first, second)
            differing.append([side[start : len(side) - end] for side in (first, second)])
        # The user who differs comes last, so that a trace can line up the draws for the others.
        for sides in [[differing[0][1] if self._replaces else [], real], *differing[:_ON_THE_TABLE]]:
            shared = others[: self._sizes[1] - max(map(len, sides))]
            if parts := self._frames(sides, shared):
                yield columns.joined(shared, parts[0]), columns.joined(shared, parts[1])

    def _padded(self, sides: Iterable[list[Any]]) -> tuple[Any, ...]:
        return tuple(self._columns.joined(self._padding, part) for part in self._frames(sides, self._padding))

    def _frames(self, sides: Iterable[list[Any]], beside: Any) -> list[Any]:
        """Flat frames of made-up records, whose users are new to `beside`. Empty if too few such exist."""
        columns, key, sides = self._columns, self._columns.user_key, list(sides)
        if key is not None:
            numbers = list(dict.fromkeys(record[key] for side in sides for record in side))
            users = dict(zip(numbers, columns.new_users(len(numbers), beside), strict=False))
            if len(users) < len(numbers):
                return []
            sides = [[{**record, key: users[record[key]]} for record in side] for side in sides]
        return list(map(columns.frame, sides))

    def _split(self, first: Any, second: Any) -> tuple[Any, list[Any], Any]:
        """The shared rows at the start, each side's own rows, and the shared rows at the end."""
        sides = [self._columns.flat(x) for x in (first, second)]
        start, end = _shared_ends(*sides)
        own = [side[start : len(side) - end] for side in sides]
        return sides[0][:start], own, sides[0][len(sides[0]) - end :]

    def _variations(self, first: Any, second: Any, rng: Random) -> Iterator[Pair]:
        columns, key = self._columns, self._columns.user_key
        before, own, after = self._split(first, second)
        sides = [[{**record, key: 0} if key else record for record in columns.records(part)] for part in own]
        for varied in self._records._variations(sides[0], sides[1], rng):
            if parts := self._frames(varied, columns.flat(columns.joined(before, after))):
                yield columns.joined(before, parts[0], after), columns.joined(before, parts[1], after)

    def _reductions(self, first: Any, second: Any) -> Iterator[Pair]:
        before, own, after = self._split(first, second)
        spare = min(len(first), len(second)) - self._sizes[0]
        for span in spans(len(before) + len(after)) if spare else ():
            kept = np.ones(len(before) + len(after), bool)
            kept[span.start : span[:spare].stop] = False
            ends = before[kept[: len(before)]], after[kept[len(before) :]]
            yield (
                self._columns.joined(ends[0], own[0], ends[1]),
                self._columns.joined(ends[0], own[1], ends[1]),
            )
        yield from self._approaches(first, second)

    def _approaches(self, first: Any, second: Any) -> Iterator[Pair]:
        before, own, after = self._split(first, second)
        for span in spans(max(map(len, own))):
            one, other = (self._columns.joined(before, p[: span.start], p[span.stop :], after) for p in own)
            yield one, other


def _shared_ends(first: Any, second: Any) -> tuple[int, int]:
    """How many rows two flat frames share at the start, and then at the end."""
    one, other, shortest = row_hashes(first), row_hashes(second), min(len(first), len(second))
    start = int(np.argmax(np.append(one[:shortest] != other[:shortest], True)))
    rest = shortest - start
    return start, int(np.argmax(np.append(one[::-1][:rest] != other[::-1][:rest], True)))
