"""Which column is which. A wrong guess could invent a leak or hide one, so an unclear case is an error.

A role is guessed from the usual names (`dataset`, `trial`, `group`, `output` and the like) or when only one
column can have it. A column that may be bookkeeping, such as `true_count`, `elapsedMs` or one of timestamps
out of order, stops the guess and asks for `--value`: auditing it would invent a leak. Two files that each
seem to hold both sides are refused, and so are two arrays of which one may name the side. Check the notes for
a guess that these rules let through.

A guess leaves out the columns beside one named `value`, and those named like `id` or `index`. Unless such a
column counts the rows, holds rising times or UUIDs, or is constant, the log passes only if it also passes
with that column. Otherwise it is refused (exit 2) and `--value` is asked for. Giving `--value` spares that
second audit.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from madp_audit.errors import UsageError, unknown_name
from madp_audit.sources.logs import names
from madp_audit.sources.logs.cells import counts_in, to_numpy
from madp_audit.sources.logs.table import WHOLE_RECORD, Table

_RUNS_REMEMBERED = 50_000


@dataclass(frozen=True, kw_only=True)
class Columns:
    """The roles of a log's columns. A log with `keys` has one row for each key that a run released."""

    side: str | None = None
    run: str | None = None
    keys: tuple[str, ...] = ()
    values: tuple[str, ...] = ()
    extras: tuple[str, ...] = ()  # if there are any, an outcome is the list of the output and these

    @property
    def named(self) -> tuple[str, ...]:
        return tuple(name for name in (self.side, self.run, *self.keys, *self.values) if name is not None)


def find_columns(tables: Sequence[Table], given: Columns) -> list[Columns]:
    """The roles in each table, where `tables` is one table with both sides, or one for each."""
    filled = [table for table in tables if table.profiles]
    _require_one_side_each(filled, given)
    found = [_roles(table, _spelled(table, given, filled), alone=len(tables) == 1) for table in filled]
    if not given.values:
        found = [
            replace(columns, values=tuple(sorted(_values(table, columns, filled))))
            for table, columns in zip(filled, found, strict=True)
        ]
    if len(filled) == 2:
        found = _matched(filled, found)
    return found if len(filled) == len(tables) else [found[0], found[0]]


def _require_one_side_each(tables: Sequence[Table], given: Columns) -> None:
    """Two parts of one log look alike, whatever the mechanism leaks."""
    if len(tables) < 2:
        return
    named = {name.strip().casefold() for name in given.named}
    for name, profile in tables[0].profiles.items():
        other = tables[1].profiles.get(name)
        alike = other and len(profile.labels) == 2 and set(profile.labels) == set(other.labels)
        if alike and names.stem(name) in names.SIDE and name.casefold() not in named:
            raise UsageError(
                f"{name!r} has the same two values in both files, so each may hold both sides; "
                "if so, join them into one file, and otherwise remove that column"
            )


def _spelled(table: Table, given: Columns, tables: Sequence[Table]) -> Columns:
    """The user's names, as this table spells them."""
    known = [*table.profiles, *(n for other in tables for n in other.profiles if table.free_fields)]

    def column(name: str) -> str:
        for candidate in (name, *(other for other in known if other.casefold() == name.strip().casefold())):
            if candidate in known:
                return candidate
        raise UsageError(f"{table.name}: {unknown_name('column', name, known[:50])}")

    spelled = Columns(
        side=given.side and column(given.side),
        run=given.run and column(given.run),
        keys=tuple(map(column, given.keys)),
        values=tuple(sorted(map(column, given.values))),
    )
    if len(set(spelled.named)) < len(spelled.named):
        raise UsageError("a column can have only one of the roles --side, --run, --key and --value")
    return spelled


def _roles(table: Table, columns: Columns, *, alone: bool) -> Columns:
    if alone and columns.side is None:
        columns = replace(columns, side=_side(table, _free_columns(table, columns)))
    if columns.run is None:
        columns = replace(columns, run=_run(table, columns))
    if not columns.keys:
        columns = replace(columns, keys=tuple(sorted(_keys(table, columns))))
    if columns.keys and columns.run is None:
        raise UsageError(
            f"{table.name}: {columns.keys[0]!r} holds keys, and no column says which run a row is from; "
            "give --run, or list every output column with --value if each row is a whole run"
        )
    return columns


def _side(table: Table, free: list[str]) -> str:
    named = [name for name in free if names.stem(name) in names.SIDE]
    two_valued = [name for name in free if len(table.profiles[name].labels) == 2]
    unnamed = [name for name in two_valued if not names.has_role(name) and len(table.profiles) > 1]
    candidates = [name for name in named if name in two_valued] or named or unnamed
    if len({table.profiles[name].split for name in candidates}) == 1:
        return candidates[0]
    raise UsageError(
        f"{table.name}: cannot tell which input each row is from; give a second file, or name the column "
        f"with --side (the columns: {listed(candidates or list(table.profiles))})"
    )


def _run(table: Table, columns: Columns) -> str | None:
    free = _free_columns(table, columns)
    if len(free) < 2 and not (columns.values or columns.keys):
        return None
    varying = [
        name for name in free if len(table.profiles[name].labels) > 1 or table.rows < 2 or columns.keys
    ]
    by_name = (name for word in names.RUN for name in varying if names.stem(name) == word)
    counters = [name for name in varying if _may_count(table, name)]
    # A data frame's row number comes first in a file, and a run number with an unusual name after it.
    return next(by_name, None) or (counters[-1] if counters else None)


def _keys(table: Table, columns: Columns) -> tuple[str, ...]:
    free = _free_columns(table, columns)
    named = [name for name in free if names.stem(name) in names.KEY]
    repeat = _repeated_run(table, columns)
    if repeat is None:
        return tuple(named) if len(free) + len(columns.values) > len(named) else ()
    if named:
        return tuple(named)
    unnamed = [name for name in free if not table.profiles[name].numeric and not names.is_value(name)]
    unnamed = [name for name in unnamed if len(table.profiles[name].labels) > 1]
    unnamed = unnamed or [name for name in free if names.stem(name) in names.COUNTER]
    if len(unnamed) == 1 and len(free) + len(columns.values) > 1:
        return (unnamed[0],)
    raise UsageError(
        f"{repeat} has a row already; if a run has one row for each key, name that column with --key, "
        f"if {columns.run!r} is an output, name each output with --value, and otherwise give each run "
        "its own number"
    )


def _repeated_run(table: Table, columns: Columns) -> str | None:
    """Where one of the first runs comes again. Rows of one run are not independent draws."""
    if columns.run is None:
        return None
    seen, highest = pa.array([], pa.string()), 0.0
    for block in table:
        ids = runs = table.labels(block, columns.run)
        counts = counts_in(runs)
        if len(seen) < _RUNS_REMEMBERED:
            highest = max(highest, math.inf if counts is None else int(counts.max()))
        elif counts is not None and int(counts.min()) > highest:
            continue
        if columns.side:
            ids = pc.binary_join_element_wise(table.labels(block, columns.side), runs, "\n")
        rows, ids = np.flatnonzero(to_numpy(ids.is_valid())), ids.drop_null()
        if len(seen) < _RUNS_REMEMBERED:
            coded = pa.concat_arrays([seen, ids]).dictionary_encode()
            again = (to_numpy(coded.indices) != np.arange(len(coded)))[len(seen) :]
            seen = coded.dictionary[:_RUNS_REMEMBERED]
        else:
            again = to_numpy(pc.is_in(ids, seen))
        for row in rows[again][:1]:
            return f"{table.at(block.lines[row])}: {columns.run} {runs[row]}"
    return None


def _values(table: Table, columns: Columns, tables: Sequence[Table]) -> list[str]:
    free = _free_columns(table, columns)
    if not free and not columns.keys:
        raise UsageError(f"{table.name} has no column left for the outputs")
    if len(free) == 1 and not columns.keys:
        if names.numbers_runs(free[0]):
            raise UsageError(f"{table.name} has only {free[0]!r} for the outputs; if so, give --value")
        return free
    named = [name for name in free if names.is_value(name)]
    if len(named) == 1 and not _has_siblings(named[0], free):
        profile = table.profiles[named[0]]
        if not (profile.counts_up and profile.rises):  # a result's number is no result
            return named
    free = [n for n in free if not (_may_count(table, n) or _says_nothing(table, n, columns, tables))]
    doubtful = [
        name for name in free if _is_bookkeeping(table, name) or _is_fixed(table, name, columns, tables)
    ]
    if (doubtful and len(free) > 1) or not (free or columns.keys):
        unclear = listed(doubtful or _free_columns(table, columns))
        raise UsageError(
            f"{table.name}: cannot tell whether {unclear} is part of the output; "
            "name each output column with --value"
        )
    return free


def _has_siblings(name: str, free: list[str]) -> bool:
    """Whether `value` stands beside such columns as `value2` or `value.1`."""
    return any(other != name and other.rstrip("0123456789").rstrip("._ ") == name for other in free)


def _is_bookkeeping(table: Table, name: str) -> bool:
    profile, spelled = table.profiles[name], table.spellings.get(name, name)
    if profile.rises and (profile.times or names.is_stamp(spelled)):
        return False  # the audit itself leaves out ids and timestamps that run on
    return profile.times or names.is_bookkeeping(spelled)


def _says_nothing(table: Table, name: str, columns: Columns, tables: Sequence[Table]) -> bool:
    """Whether the column only names the side again, or is the same everywhere."""
    if names.stem(name) in names.SIDE and _is_fixed(table, name, columns, tables):
        return True
    labels = table.profiles[name].labels
    return len(labels) == 1 and all(name in t.profiles and t.profiles[name].labels == labels for t in tables)


def _is_fixed(table: Table, name: str, columns: Columns, tables: Sequence[Table]) -> bool:
    """Whether the column has one value on each side: a logged input, or else an output without noise."""
    profile = table.profiles[name]
    if columns.side is not None:
        return len(profile.labels) == 2 and profile.split == table.profiles[columns.side].split
    return all(name in each.profiles and len(each.profiles[name].labels) == 1 for each in tables)


def _matched(tables: Sequence[Table], found: list[Columns]) -> list[Columns]:
    """Both files must be read in one way, or the reading itself would tell the sides apart."""
    first, second = found
    if len(first.keys) != len(second.keys):
        long, wide = tables if first.keys else reversed(tables)
        raise UsageError(f"{long.name} has one row for each key and {wide.name} may not; give --key")
    both = tuple(sorted({*first.values, *second.values}))
    if all(table.free_fields for table in tables) and not all(map(names.is_value, both)):
        return [replace(columns, values=both) for columns in found]
    _require_like_headers(tables, both)
    renamed = len(first.values) == len(second.values) == 1 and not any(
        set(both) <= table.profiles.keys() for table in tables
    )
    # A table's header is read in lower case.
    folded = [sorted(map(str.casefold, columns.values)) for columns in found]
    if folded[0] != folded[1] and not renamed:
        if any(table.free_fields for table in tables) and WHOLE_RECORD in both:
            return [replace(columns, values=both) for columns in found]
        if WHOLE_RECORD in both:
            bare, wide = tables if WHOLE_RECORD in first.values else reversed(tables)
            raise UsageError(
                f"the files have different columns: {wide.name} has several and {bare.name} has whole "
                "outputs, which cannot be matched; save both in one format"
            )
        raise UsageError(
            f"the files have different columns: {listed(first.values)} in {tables[0].name}, and "
            f"{listed(second.values)} in {tables[1].name}; choose with --value, or add the missing ones"
        )
    return found


def _require_like_headers(tables: Sequence[Table], columns: tuple[str, ...]) -> None:
    """In a sorted log, an output that came only once stands on top and reads like a header."""
    odd = [name for name in columns if name != WHOLE_RECORD and not names.is_value(name)]
    if odd and WHOLE_RECORD in columns and all(table.source == "text" for table in tables):
        with_header, without = tables if odd[0] in tables[0].profiles else reversed(tables)
        raise UsageError(
            f"{odd[0]!r} at the top of {with_header.name} may be a header or an output, and {without.name} "
            "has no header; give both files the same one"
        )


def possible_outputs(tables: Sequence[Table], given: Columns, found: Sequence[Columns]) -> list[str]:
    """The columns that a guess left out, although they do not behave like a counter, an id or a constant."""
    filled = [(table, columns) for table, columns in zip(tables, found, strict=True) if table.profiles]
    tables, doubtful = [table for table, _ in filled], set()
    for table, columns in [] if given.values else filled:
        left_out = _free_columns(table, columns)
        if columns.run and not (given.run or columns.keys or names.numbers_runs(columns.run)):
            left_out.append(columns.run)
        for name in left_out:
            profile = table.profiles[name]
            counts = profile.counts_up or profile.uuids or (profile.times and profile.rises)
            # A record names its own fields, but which columns a table has is up to its writer.
            shared = all(other.free_fields or name in other.profiles for other in tables)
            if shared and not counts and not _says_nothing(table, name, columns, tables):
                doubtful.add(name)
    return sorted(doubtful)


def describe_guesses(table: Table, given: Columns, found: Columns) -> list[str]:
    roles = {
        "--side": (given.side, [found.side] if found.side else []),
        "--run": (given.run, [found.run] if found.run else []),
        "--key": (given.keys, found.keys),
        "--value": (given.values, [name for name in found.values if name != WHOLE_RECORD]),
    }
    guesses = [f"{flag} {listed(chosen)}" for flag, (said, chosen) in roles.items() if chosen and not said]
    notes = [f"{table.name}: guessed {'; '.join(guesses)}."] if guesses else []
    if unused := _free_columns(table, found):
        notes.append(f"{table.name}: columns left out of the audit: {listed(unused)}.")
    return notes


def _free_columns(table: Table, columns: Columns) -> list[str]:
    taken = set(columns.named)
    return [name for name in table.profiles if name not in taken]


def _may_count(table: Table, name: str) -> bool:
    return names.stem(name) in names.COUNTER or (table.profiles[name].counts_up and not names.is_value(name))


def listed(columns: Collection[str]) -> str:
    return ", ".join(map(repr, list(columns)[:12])) + (", ..." if len(columns) > 12 else "")
