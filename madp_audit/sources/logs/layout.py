"""Which column is which. A wrong guess could invent a leak or hide one, so an unclear case is an error."""

from collections.abc import Sequence
from dataclasses import replace

from madp_audit.errors import UsageError, unknown_name
from madp_audit.sources.logs import names
from madp_audit.sources.logs.columns import Columns, free_columns, is_counter, listed
from madp_audit.sources.logs.output_columns import matched, with_values
from madp_audit.sources.logs.table import WHOLE_RECORD, Table

_RUNS_REMEMBERED = 50_000


def find_columns(tables: Sequence[Table], given: Columns) -> list[Columns]:
    """The roles in each table, where `tables` is one table with both sides, or one for each."""
    filled = [table for table in tables if table.profiles]
    _require_one_side_each(filled, given)
    found = [_roles(table, _spelled(table, given, filled), alone=len(tables) == 1) for table in filled]
    if not given.values:
        found = with_values(filled, found)
    if len(filled) == 2:
        found = matched(filled, found)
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
        columns = replace(columns, side=_side(table, free_columns(table, columns)))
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
    free = free_columns(table, columns)
    if len(free) < 2 and not (columns.values or columns.keys):
        return None
    varying = [
        name for name in free if len(table.profiles[name].labels) > 1 or table.rows < 2 or columns.keys
    ]
    by_name = (name for word in names.RUN for name in varying if names.stem(name) == word)
    counters = [name for name in varying if is_counter(table, name)]
    # A data frame's row number comes first in a file, and a run number with an unusual name after it.
    return next(by_name, None) or (counters[-1] if counters else None)


def _keys(table: Table, columns: Columns) -> tuple[str, ...]:
    free = free_columns(table, columns)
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
        "and otherwise give each run its own number"
    )


def _repeated_run(table: Table, columns: Columns) -> str | None:
    """Where one of the first runs comes again. Rows of one run are not independent draws."""
    if columns.run is None:
        return None
    seen: set[tuple[str | None, str | None]] = set()
    for block in table:
        runs = table.cells.labels(block.column(columns.run))
        sides = table.cells.labels(block.column(columns.side)) if columns.side else [None] * len(runs)
        if len(seen) >= _RUNS_REMEMBERED and seen.isdisjoint(zip(sides, runs, strict=True)):
            continue
        for line, side, run in zip(block.lines, sides, runs, strict=True):
            if (side, run) in seen:
                return f"{table.at(line)}: {columns.run} {run}"
            if len(seen) < _RUNS_REMEMBERED and run is not None:
                seen.add((side, run))
    return None


def describe_guesses(table: Table, given: Columns, found: Columns) -> list[str]:
    roles = {
        "--side": (given.side, [found.side] if found.side else []),
        "--run": (given.run, [found.run] if found.run else []),
        "--key": (given.keys, found.keys),
        "--value": (given.values, [name for name in found.values if name != WHOLE_RECORD]),
    }
    guesses = [f"{flag} {listed(chosen)}" for flag, (said, chosen) in roles.items() if chosen and not said]
    notes = [f"{table.name}: guessed {'; '.join(guesses)}."] if guesses else []
    if unused := free_columns(table, found):
        notes.append(f"{table.name}: columns left out of the audit: {listed(unused)}.")
    return notes
