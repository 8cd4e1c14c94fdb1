"""Read one log with both sides, or one for each."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import Any

from madp_audit.errors import UsageError, unknown_name
from madp_audit.progress import Progress, Update, silent
from madp_audit.sources.logs.files import SPELLED_BYTE, STDIN, name_of, read_tables, require_readable
from madp_audit.sources.logs.names import ONE_RUN_HINT, is_about_canaries
from madp_audit.sources.logs.roles import Columns, describe_guesses, find_columns, possible_outputs
from madp_audit.sources.logs.runs import (
    Numbering,
    collect_keyed,
    collect_rows,
    count_empty_runs,
    require_no_skipped_runs,
    side_names,
)
from madp_audit.sources.logs.side import Side
from madp_audit.sources.logs.table import Table

MAX_RUNS = 10**10
_STRAY_BLANK_LINES = 5
_FLOATS_LOOKED_AT, _FEWEST_ROUNDED = 5000, 20


@dataclass(frozen=True)
class Logs:
    """The two sides, and notes on everything that was guessed, skipped or doubtful.

    `doubtful` names the columns that were left out and may be outputs. `with_doubtful` reads the two sides
    again with those columns.
    """

    first: Side
    second: Side
    notes: tuple[str, ...]
    doubtful: Sequence[str]
    with_doubtful: Callable[[], list[Side]]
    columns: Sequence[str]


@contextmanager
def read_logs(
    paths: Sequence[Path],
    *,
    columns: Columns = Columns(),  # noqa: B008
    runs: int | None = None,
    decimal: str | None = None,
    progress: Progress = silent,
) -> Iterator[Logs]:
    """`runs` is how often the mechanism ran on each input; a run without a row has the outcome `{}`."""
    require_valid(paths, columns, runs, decimal)
    with ExitStack() as stack:
        tables: list[tuple[str, Table]] = []
        try:
            for done, path in enumerate(paths):
                progress(Update("reading", done, len(paths) + 1, name_of(path)))
                found = read_tables(path, alone=len(paths) == 1, named=columns.named, decimal=decimal)
                tables.extend((name, stack.enter_context(closing(table))) for name, table in found.items())
            progress(Update("reading", len(paths), len(paths) + 1))
            logs = _collect(tables, columns, runs, stack)
        except UsageError as error:
            if hints := [name for name in _column_names(tables) if is_about_canaries(name)]:
                raise UsageError(f"{error}. {hints[0]!r} {ONE_RUN_HINT}") from error
            raise
        except RecursionError as error:
            raise UsageError("a logged output has too many levels of nesting") from error
        yield logs


def _column_names(named: list[tuple[str, Table]]) -> list[str]:
    """Those of the columns and arrays. A table with one array goes by its path, which says nothing here."""
    return [each for name, table in named for each in (*table.profiles, *[name] * (name != table.name))]


def require_valid(paths: Sequence[Path], columns: Columns, runs: int | None, decimal: str | None) -> None:
    if decimal not in (None, "point", "comma"):
        raise unknown_name("decimal mark", str(decimal), ("point", "comma"))
    if runs is not None and not 1 <= runs <= MAX_RUNS:
        raise UsageError(f"--runs must be between 1 and the limit of {MAX_RUNS:,}, not {runs}")
    if len(paths) == 2 and columns.side is not None:
        raise UsageError("--side is for one file that holds both sides; with two files, each is one side")
    for path in paths:
        require_readable(path)
    if len(paths) == 2 and (paths[0] == paths[1] if STDIN in paths else paths[0].samefile(paths[1])):
        raise UsageError(f"{name_of(paths[0])} was given for both sides; a log cannot differ from itself")


def _collect(named: list[tuple[str, Table]], given: Columns, runs: int | None, stack: ExitStack) -> Logs:
    tables = [table for _, table in named]
    _require_rows(tables, runs)
    roles = find_columns(tables, given)
    for table, columns in zip(tables, roles, strict=True):
        _require_clear_blanks(table, columns, runs)
    sides, numberings = _sides(named, roles, stack)
    notes: list[str] = []
    for table, columns in zip(tables, roles, strict=True):
        notes += [*describe_guesses(table, given, columns), *table.notes, *table.cells.finish()]
    if runs is None and not numberings:
        require_no_skipped_runs(tables, roles, sides)
    notes += [*count_empty_runs(sides, numberings, runs), *_rounding_notes(sides)]
    _require_one_encoding(tables, sides)
    doubtful = possible_outputs(tables, given, roles)

    def with_doubtful() -> list[Side]:
        others = _sides(named, [replace(columns, extras=tuple(doubtful)) for columns in roles], stack)[0]
        for other, side in zip(others, sides, strict=True):
            other.empty_runs = side.empty_runs
        return others

    return Logs(
        sides[0], sides[1], tuple(dict.fromkeys(notes)), doubtful, with_doubtful, _column_names(named)
    )


def _sides(
    named: list[tuple[str, Table]], roles: list[Columns], stack: ExitStack
) -> tuple[list[Side], list[Numbering]]:
    sides: list[Side] = []
    numberings: list[Numbering] = []
    for (name, table), columns in zip(named, roles, strict=True):
        labels = side_names(table, columns.side) if columns.side else [name]
        own = [stack.enter_context(closing(Side(label, table.source))) for label in labels]
        if columns.keys:
            numberings += collect_keyed(table, columns, own)
        else:
            collect_rows(table, columns, own)
        sides += own
    # An array is far quicker to audit than a list, and the two must never meet, as they would differ.
    for side in sides:
        side.gives_lists = len(sides[0].shapes | sides[1].shapes) > 1
    return sides, numberings


def _require_rows(tables: list[Table], runs: int | None) -> None:
    for table in tables:
        if not table.profiles and (runs is None or not any(other.profiles for other in tables)):
            hint = "; if every run released nothing, say how many there were with --runs"
            raise UsageError(f"{table.name} has no data rows{hint if len(tables) == 2 else ''}")


def _require_clear_blanks(table: Table, columns: Columns, runs: int | None) -> None:
    """Where a row is nothing but an output, a blank one may be a missing output."""
    if columns.side or columns.run or runs is not None or not table.blank_lines:
        return
    fix = "write null in each that is a missing output, or give --runs to count them as empty runs"
    if table.blank_lines > _STRAY_BLANK_LINES:
        raise UsageError(
            f"{table.at(table.first_blank_line)}: this and {table.blank_lines - 1:,} more rows are blank; "
            f"remove those that are only spacing, and {fix}"
        )
    table.notes.append(f"{table.name}: blank rows were taken for spacing; {fix}.")


def _require_one_encoding(tables: list[Table], sides: list[Side]) -> None:
    """Which older code page a file is in cannot be known, so its letters cannot be matched with Unicode's."""
    if tables[0].name == tables[-1].name or tables[0].older_code_page == tables[1].older_code_page:
        return
    old, new = (0, 1) if tables[0].older_code_page else (1, 0)
    spelled_out = any(SPELLED_BYTE.search(repr(outcome)) for outcome in sides[old])
    if spelled_out and not all(repr(outcome).isascii() for outcome in sides[new]):
        raise UsageError(
            f"{tables[old].name} is not in Unicode and {tables[new].name} is, so the same text would differ "
            "between them; save both as UTF-8"
        )


def _rounding_notes(sides: list[Side]) -> list[str]:
    digits = [_rounded_digits(side) for side in sides]
    return [
        f"The floats on {side.name!r} look rounded, to at most {most} significant digits. If the log rounded "
        "them, a bit-level leak is hidden: log 17 digits."
        for side, most in zip(sides, digits, strict=True)
        if most is not None
    ]


def _rounded_digits(outcomes: Iterable[Any]) -> int | None:
    """The most significant digits among the first floats, if the floats right beside them need more."""
    floats = set(islice(_floats(islice(outcomes, _FLOATS_LOOKED_AT)), _FLOATS_LOOKED_AT))
    # Whole numbers and halves print exactly with few digits, which is no sign of rounding.
    inexact = [x for x in floats if math.isfinite(x) and Decimal(repr(x)) != Decimal(x)]
    if len(inexact) < _FEWEST_ROUNDED:
        return None
    most = max(map(_digits, inexact))
    longer = sum(_digits(math.nextafter(x, math.inf)) > most for x in inexact)
    return most if longer >= _FEWEST_ROUNDED else None


def _floats(values: Iterable[Any]) -> Iterator[float]:
    for value in values:
        if isinstance(value, float):
            yield value
        elif isinstance(value, list | dict):
            yield from _floats(value.values() if isinstance(value, dict) else value)


def _digits(x: float) -> int:
    return len(repr(abs(x)).partition("e")[0].replace(".", "").strip("0"))
