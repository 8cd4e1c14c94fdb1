"""Read one log with both sides, or one for each."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

from madp_audit.errors import UsageError, unknown_name
from madp_audit.progress import Progress, Update, silent
from madp_audit.sources.logs.columns import Columns
from madp_audit.sources.logs.encoding import require_one_encoding
from madp_audit.sources.logs.files import read_tables, require_readable
from madp_audit.sources.logs.layout import describe_guesses, find_columns
from madp_audit.sources.logs.limits import DEPTH_LIMIT, MAX_RUNS
from madp_audit.sources.logs.long_form import collect_runs
from madp_audit.sources.logs.rounded import rounded_digits
from madp_audit.sources.logs.rows import outputs, side_names
from madp_audit.sources.logs.run_count import Numbering, count_empty_runs, require_no_skipped_runs
from madp_audit.sources.logs.side import Side
from madp_audit.sources.logs.table import Table

_STRAY_BLANK_LINES = 5


@dataclass(frozen=True)
class Logs:
    """The two sides, and notes on everything that was guessed, skipped or doubtful."""

    first: Side
    second: Side
    notes: tuple[str, ...]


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
    _require_valid(paths, columns, runs, decimal)
    with ExitStack() as stack:
        tables: list[tuple[str, Table]] = []
        try:
            for done, path in enumerate(paths):
                progress(Update("reading", done, len(paths) + 1, str(path)))
                found = read_tables(path, alone=len(paths) == 1, named=columns.named, decimal=decimal)
                tables.extend((name, stack.enter_context(closing(table))) for name, table in found.items())
            progress(Update("reading", len(paths), len(paths) + 1))
            logs = _collect(tables, columns, runs, stack)
            if len(paths) == 2:
                require_one_encoding(paths, (logs.first, logs.second))
        except RecursionError as error:
            raise UsageError(f"a logged output is past {DEPTH_LIMIT}") from error
        yield logs


def _require_valid(paths: Sequence[Path], columns: Columns, runs: int | None, decimal: str | None) -> None:
    if decimal not in (None, "point", "comma"):
        raise unknown_name("decimal mark", str(decimal), ("point", "comma"))
    if runs is not None and not 1 <= runs <= MAX_RUNS:
        raise UsageError(f"--runs must be between 1 and the limit of {MAX_RUNS:,}, not {runs}")
    if len(paths) == 2 and columns.side is not None:
        raise UsageError("--side is for one file that holds both sides; with two files, each is one side")
    for path in paths:
        require_readable(path)
    if len(paths) == 2 and paths[0].samefile(paths[1]):
        raise UsageError(f"{paths[0]} was given for both sides; a log cannot differ from itself")


def _collect(named: list[tuple[str, Table]], given: Columns, runs: int | None, stack: ExitStack) -> Logs:
    tables = [table for _, table in named]
    _require_rows(tables, runs)
    sides: list[Side] = []
    numberings: list[Numbering] = []
    notes: list[str] = []
    roles = find_columns(tables, given)
    for (name, table), columns in zip(named, roles, strict=True):
        _require_clear_blanks(table, columns, runs)
        labels = side_names(table, columns.side) if columns.side else [name]
        own = [stack.enter_context(closing(Side(label, type(table.cells).__name__))) for label in labels]
        if columns.keys:
            numberings += collect_runs(table, columns, own)
        else:
            _collect_rows(table, columns, own)
        sides += own
        notes += [*describe_guesses(table, given, columns), *table.notes, *table.cells.finish()]
    if runs is None and not numberings:
        require_no_skipped_runs(tables, roles, sides)
    notes += count_empty_runs(sides, numberings, runs)
    notes += _rounding_notes(sides)
    return Logs(sides[0], sides[1], tuple(dict.fromkeys(notes)))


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


def _collect_rows(table: Table, columns: Columns, sides: list[Side]) -> None:
    for block in table:
        values = outputs(table, block, columns)
        if columns.side is None:
            sides[0].extend(values)
            continue
        labels = table.cells.labels(block.column(columns.side))
        for side in sides:
            side.extend(list(compress(values, map(side.name.__eq__, labels))))


def _rounding_notes(sides: list[Side]) -> list[str]:
    digits = [rounded_digits(side) for side in sides]
    return [
        f"The floats on {side.name!r} look rounded, to at most {most} significant digits. If the log rounded "
        "them, a bit-level leak is hidden: log 17 digits."
        for side, most in zip(sides, digits, strict=True)
        if most is not None
    ]
