"""Logs with one row for each released key.

A run's rows may be anywhere in the file, so SQLite sorts them on disk. Their order is no evidence, since
logs get sorted: a run's outcome is a dict with its keys in sorted order.
"""

import marshal
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import groupby
from operator import itemgetter
from typing import Any

from madp_audit.errors import UsageError
from madp_audit.sources.logs import limits
from madp_audit.sources.logs.columns import Columns
from madp_audit.sources.logs.numbers import is_count
from madp_audit.sources.logs.rows import outputs
from madp_audit.sources.logs.run_count import Numbering
from madp_audit.sources.logs.side import Side
from madp_audit.sources.logs.table import Table


def collect_runs(table: Table, columns: Columns, sides: list[Side]) -> list[Numbering]:
    try:
        # A database without a name lives in a temporary file, which SQLite removes even after a kill.
        with closing(sqlite3.connect("")) as database:
            database.execute("CREATE TABLE log (side, run, entry)")
            database.executemany("INSERT INTO log VALUES (?, ?, ?)", _rows(table, columns, sides))
            query = "SELECT run, entry FROM log WHERE side = ? ORDER BY run"
            return [_fill(side, table, database.execute(query, (n,))) for n, side in enumerate(sides)]
    except sqlite3.OperationalError as error:
        raise UsageError(f"cannot sort {table.name} in the folder for temporary files: {error}") from error


def _rows(table: Table, columns: Columns, sides: list[Side]) -> Iterator[tuple[int, int | bytes, bytes]]:
    assert columns.run is not None
    numbers: dict[str | None, int] = {side.name: number for number, side in enumerate(sides)}
    labels = table.cells.labels
    for block in table:
        runs = labels(block.column(columns.run))
        where = [numbers[s] for s in labels(block.column(columns.side))] if columns.side else [0] * len(runs)
        parts = [labels(block.column(name)) for name in columns.keys]
        keys = parts[0] if len(parts) == 1 else zip(*parts, strict=True)
        entries = zip(block.lines, keys, outputs(table, block, columns), strict=True)
        for side, run, entry in zip(where, runs, entries, strict=True):
            if run is None:
                raise UsageError(f"{table.at(entry[0])}: the run column {columns.run!r} is empty")
            number = int(run) if is_count(run) else run.encode(errors="backslashreplace")
            yield side, number, marshal.dumps(entry)


def _fill(side: Side, table: Table, rows: Iterable[tuple[int | bytes, bytes]]) -> Numbering:
    outcomes, size = [], 0
    first = last = None
    for last, entries in groupby(rows, key=itemgetter(0)):
        first = last if first is None else first
        outcome, length = _outcome(table, map(itemgetter(1), entries))
        outcomes.append(outcome)
        size += length
        if size > limits.BLOCK_CHARACTERS // 4:
            side.extend(outcomes)
            outcomes, size = [], 0
    side.extend(outcomes)
    return (first, last) if isinstance(first, int) and isinstance(last, int) else None


def _outcome(table: Table, entries: Iterable[bytes]) -> tuple[dict[Any, Any], int]:
    """One run's outcome, and roughly its size in bytes."""
    released: dict[Any, Any] = {}
    size = 0
    for entry in entries:
        line, key, value = marshal.loads(entry)
        if key in released:
            raise UsageError(
                f"{table.at(line)}: the key {key!r} comes twice in one run; if logs were joined, "
                "give each run its own number, and if keys have several columns, name each with --key"
            )
        if len(released) >= limits.MAX_ROWS_PER_RUN:
            raise UsageError(f"{table.at(line)}: the run is past the limit of {len(released):,} rows")
        released[key] = value
        size += len(entry)
    return {key: released[key] for key in sorted(released, key=repr)}, size
