"""CSV, TSV and their kin, a block of lines at a time. Every cell stays text until its role is known."""

import csv
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from madp_audit.errors import UsageError
from madp_audit.sources.logs.cells import Lines, TextCells, to_numpy
from madp_audit.sources.logs.dialect import HEAD_LINES, Dialect, Row, find_dialect, split_rows
from madp_audit.sources.logs.numbers import is_number
from madp_audit.sources.logs.table import MAX_RECORD, RECORD_LIMIT, WHOLE_RECORD, Table

# Each block costs a few calls for each column, so one of a wide table is made longer.
_FEWEST_LINES, _MOST_CHARACTERS = 1000, 2**23


def read_delimited(name: str, text: Iterator[str], named: Collection[str], decimal: str | None) -> Table:
    """`text` comes in pieces that end with a line, unless that line is too long."""
    usual_limit = csv.field_size_limit(MAX_RECORD)
    try:
        return _Reader(name, text, named, decimal).read()
    finally:
        csv.field_size_limit(usual_limit)


class _Reader:
    def __init__(self, name: str, text: Iterator[str], named: Collection[str], decimal: str | None) -> None:
        self._name, self._text = name, text
        self._lines_read = 0
        self._last_line, self._spaced_rows = -2, 0  # spaced rows stand two lines below the row before
        self._skipped: dict[str, list[int]] = {}  # for each reason, the count and the first line
        self._first_lines = self._next_lines()
        head = _for_csv(self._first_lines[:HEAD_LINES])
        if any("\0" in line for line in head):
            raise UsageError(
                f"{name} is not a text file; save it as CSV, TSV, JSON, JSON Lines, Parquet, .npy or .npz"
            )
        try:
            self._dialect = find_dialect(name, head, named, decimal)
        except csv.Error as error:
            raise UsageError(f"{name}: {error}") from error
        self._names = _column_names(name, self._dialect)
        usual_mark = "comma" if self._dialect.separator == ";" else "point"
        self._table = Table(name, "text", TextCells(name, decimal, usual_mark))
        self._table.spellings = dict(zip(self._names, self._dialect.header or (), strict=False))

    def read(self) -> Table:
        table, dialect, lines = self._table, self._dialect, self._first_lines
        above = dialect.title_rows + (dialect.header is not None)
        while len(lines):
            rows, starts, lone_quotes = self._split(lines)
            for row, line in zip(rows[: min(above, dialect.title_rows)].to_pylist(), starts, strict=False):
                self._skip_title(row, line)
            self._store(rows[above:], starts[above:], lone_quotes[above:])
            above, lines = 0, self._next_lines()
        if dialect.header is None and table.rows:
            table.notes.append(f"{self._name}: there is no header, so the first row is data.")
        for reason, (count, line) in self._skipped.items():
            table.notes.append(
                f"{self._name}: rows skipped as {reason}: {count:,}, the first on line {line}."
            )
        table.blank_lines, table.first_blank_line = self._skipped.get("blank", (0, 0))
        if table.blank_lines >= self._spaced_rows == table.rows - 1:  # the file is double-spaced
            table.blank_lines -= self._spaced_rows
        return table

    def _next_lines(self) -> pa.Array:
        lines, characters = pa.array([], pa.string()), 0
        while (
            len(lines) < _FEWEST_LINES and characters < _MOST_CHARACTERS and (piece := next(self._text, ""))
        ):
            more = pc.split_pattern(pa.array([piece.removesuffix("\n")]), "\n").values
            lines, characters = pa.concat_arrays([lines, more]), characters + len(piece)
            if len(more[-1].as_py()) > MAX_RECORD:
                raise UsageError(f"{self._name}, line {self._lines_read + len(lines)} is past {RECORD_LIMIT}")
        self._lines_read += len(lines)
        return lines

    def _split(self, lines: pa.Array) -> tuple[pa.ListArray, Lines, np.ndarray]:
        """The rows, the line that each starts on, and which are a lone `""`, which is one missing value."""
        first, separator = self._lines_read - len(lines) + 1, self._dialect.separator
        if separator == " ":
            rows = pc.ascii_split_whitespace(pc.utf8_trim_whitespace(lines))
        else:
            rows = pc.split_pattern(lines, separator)
        cells, lone_quotes = pc.utf8_trim_whitespace(rows.values), np.zeros(len(lines), dtype=bool)
        if b'"' in lines.buffers()[-1].to_pybytes():
            if not pc.all(pc.match_substring_regex(cells, r'^("[^"]*"|[^"]*)$')).as_py():
                return self._split_quoted(lines, first)
            cells = pc.utf8_trim_whitespace(pc.ascii_trim(cells, '"'))
            lone_quotes = to_numpy(pc.equal(pc.ascii_ltrim_whitespace(lines), '""'))
        return pa.ListArray.from_arrays(rows.offsets, cells), first + np.arange(len(lines)), lone_quotes

    def _split_quoted(self, lines: pa.Array, first: int) -> tuple[pa.ListArray, Lines, np.ndarray]:
        """The same where quotes hold separators, quotes or line ends, so that a row may outrun its block."""
        later = iter(lambda: _for_csv(self._next_lines()), [])
        reader = split_rows(chain(_for_csv(lines), chain.from_iterable(later)), self._dialect.separator)
        rows: list[Row] = []
        starts = [first]
        try:
            while starts[-1] <= self._lines_read:
                rows += islice(reader, 1)
                starts.append(first + reader.line_num)
        except csv.Error as error:
            raise UsageError(
                f"{self._name}, line {starts[-1]}: a quote is misplaced or left open ({error})"
            ) from error
        held = pa.array(rows, pa.list_(pa.string()))
        trimmed = pa.ListArray.from_arrays(held.offsets, pc.utf8_trim_whitespace(held.values))
        return trimmed, np.array(starts[:-1]), np.array([row == [""] for row in rows])

    def _store(self, rows: pa.ListArray, lines: Lines, lone_quotes: np.ndarray) -> None:
        if not len(rows):
            return
        cells, offsets = rows.values, to_numpy(rows.offsets)
        starts, ends = offsets[:-1], offsets[1:]
        filled = np.append(0, np.cumsum(to_numpy(pc.binary_length(cells)) > 0))

        def any_filled(first: int, last: int) -> np.ndarray:
            return filled[np.minimum(starts + last, ends)] > filled[np.minimum(starts + first, ends)]

        width = self._dialect.width
        blank = (filled[starts] == filled[ends]) & ~lone_quotes
        headers = self._headers(cells, starts, ends)
        self._skip("blank", lines[blank])
        self._skip("repeating the header", lines[headers])
        data = ~blank
        data[headers] = False
        # Separators at the end of a row that open no column may be there or not.
        needed = max(place + 1 for place, name in enumerate(self._names) if name)
        for row in np.flatnonzero(data & ((ends - starts < needed) | any_filled(width, len(cells))))[:1]:
            found = rows[row].as_py()
            raise UsageError(
                f"{self._name}, line {lines[row]}: {','.join(found)[:60]!r} has {len(found)} cells, "
                f"and the table has {width} columns"
            )
        for place in (place for place, name in enumerate(self._names) if not name):
            for line in lines[data & any_filled(place, place + 1)][:1]:
                raise UsageError(f"{self._name}, line {line}: column {place + 1} has a value but no name")
        if data.any():
            starts, lines = starts[data], lines[data]
            self._spaced_rows += int((np.diff(lines, prepend=self._last_line) == 2).sum())
            self._last_line = lines[-1]
            columns = {name: cells.take(starts + place) for place, name in enumerate(self._names) if name}
            self._table.append(columns, len(lines), lines)

    def _headers(self, cells: pa.Array, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """The rows that repeat the header, as those of logs that were joined do."""
        header = self._dialect.header if self._dialect.header_is_no_output else None
        rows = np.flatnonzero(ends - starts == (len(header) if header else -1))
        for place, name in enumerate(header or ()):
            if len(rows):
                rows = rows[to_numpy(pc.equal(cells.take(starts[rows] + place), name.strip()))]
        return rows

    def _skip_title(self, row: Row, line: int) -> None:
        if not any(row):
            if self._dialect.header is None:
                self._skip("blank", np.array([line]))
        elif all(is_number(cell) for cell in row if cell.strip()):
            # In a sorted log, the short rows or the small numbers all come first.
            raise UsageError(
                f"{self._name}, line {line}: {','.join(row)[:60]!r} looks like data, and does not fit the "
                "table below it; add a header, or save outputs of varying length as JSON Lines"
            )
        else:
            self._skip("above the table", np.array([line]))

    def _skip(self, reason: str, lines: Lines) -> None:
        if len(lines):
            self._skipped.setdefault(reason, [0, int(lines[0])])[0] += len(lines)


def _for_csv(lines: pa.Array) -> list[str]:
    return ["\n" if line.isspace() else line + "\n" for line in lines.to_pylist()]


def _column_names(name: str, dialect: Dialect) -> list[str]:
    """Lower-case names. One that is empty marks a column that must stay empty."""
    if dialect.header is None:
        return [WHOLE_RECORD] if dialect.width == 1 else [str(n + 1) for n in range(dialect.width)]
    found = [cell.strip().casefold() for cell in dialect.header]
    found[0] = found[0].removeprefix("# ") or "index"
    for column, count in Counter(found).items():
        if column and count > 1:
            raise UsageError(f"{name}: the header has the column {column!r} {count} times")
    return found
