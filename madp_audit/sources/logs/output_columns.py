"""Which of the columns without a role are the output, and whether two files agree on that."""

from collections.abc import Sequence
from dataclasses import replace

from madp_audit.errors import UsageError
from madp_audit.sources.logs import names
from madp_audit.sources.logs.cells import TextCells
from madp_audit.sources.logs.columns import Columns, free_columns, is_counter, listed
from madp_audit.sources.logs.table import WHOLE_RECORD, Table


def with_values(tables: Sequence[Table], found: list[Columns]) -> list[Columns]:
    return [
        replace(columns, values=tuple(sorted(_values(table, columns, tables))))
        for table, columns in zip(tables, found, strict=True)
    ]


def _values(table: Table, columns: Columns, tables: Sequence[Table]) -> list[str]:
    free = free_columns(table, columns)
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
    free = [name for name in free if not _says_nothing(table, name, columns, tables)]
    doubtful = [
        name for name in free if _is_bookkeeping(table, name) or _is_fixed(table, name, columns, tables)
    ]
    if (doubtful and len(free) > 1) or not (free or columns.keys):
        unclear = listed(doubtful or free_columns(table, columns))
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
    """Whether the column only numbers the rows, names the side again, or is the same everywhere."""
    if is_counter(table, name):
        return True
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


def matched(tables: Sequence[Table], found: list[Columns]) -> list[Columns]:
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
    if odd and WHOLE_RECORD in columns and all(isinstance(table.cells, TextCells) for table in tables):
        with_header, without = tables if odd[0] in tables[0].profiles else reversed(tables)
        raise UsageError(
            f"{odd[0]!r} at the top of {with_header.name} may be a header or an output, and {without.name} "
            "has no header; give both files the same one"
        )
