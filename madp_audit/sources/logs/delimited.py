"""CSV, TSV and their kin."""

import csv
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import chain, islice
from typing import TextIO

from madp_audit.errors import UsageError
from madp_audit.sources.logs import limits
from madp_audit.sources.logs.cells import TextCells
from madp_audit.sources.logs.dialect import HEAD_LINES, Dialect, Row, find_dialect, is_blank, split_rows
from madp_audit.sources.logs.numbers import is_number
from madp_audit.sources.logs.table import WHOLE_RECORD, Block, Table


def read_delimited(name: str, text: TextIO, named: Collection[str], decimal: str | None) -> Table:
    usual_limit = csv.field_size_limit(limits.MAX_RECORD_CHARACTERS)
    try:
        return _Reader(name, text, named, decimal).read()
    finally:
        csv.field_size_limit(usual_limit)


class _Reader:
    def __init__(self, name: str, text: TextIO, named: Collection[str], decimal: str | None) -> None:
        self._name = name
        self._characters = 0
        self._spaced_rows = 0  # those that stand two lines below the row before
        self._skipped: dict[str, list[int]] = {}  # for each reason, the count and the first line
        lines = self._lines(text)
        head = list(islice(lines, HEAD_LINES))
        if any("\0" in line for line in head):
            raise UsageError(
                f"{name} is not a text file; save it as CSV, TSV, JSON, JSON Lines, .npy or .npz"
            )
        try:
            self._dialect = find_dialect(name, head, named, decimal)
        except csv.Error as error:
            raise UsageError(f"{name}: {error}") from error
        self._rows = split_rows(chain(head, lines), self._dialect.separator)
        self._names = _column_names(name, self._dialect)
        self._table = Table(name, TextCells(name, decimal, self._dialect.usual_mark))
        self._table.spellings = dict(zip(self._names, self._dialect.header or (), strict=False))

    def read(self) -> Table:
        rows_per_block = max(1, limits.BLOCK_CELLS // self._dialect.width)
        lines: list[int] = []
        rows: list[Row] = []
        for line, row in self._data_rows():
            lines.append(line)
            rows.append(row)
            if len(rows) >= rows_per_block or self._characters > limits.BLOCK_CHARACTERS:
                self._store(lines, rows)
                lines, rows, self._characters = [], [], 0
        if rows:
            self._store(lines, rows)
        self._finish()
        return self._table

    def _lines(self, text: TextIO) -> Iterator[str]:
        number = 0
        while line := text.readline(limits.MAX_RECORD_CHARACTERS + 1):
            number += 1
            if len(line) > limits.MAX_RECORD_CHARACTERS:
                raise UsageError(f"{self._name}, line {number} is past {limits.RECORD_LIMIT}")
            self._characters += len(line)
            yield "\n" if line.isspace() else line

    def _data_rows(self) -> Iterator[tuple[int, Row]]:
        header, width, line, previous = self._dialect.header, self._dialect.width, 1, -2
        try:
            for index, row in enumerate(islice(self._rows, self._dialect.title_rows + (header is not None))):
                if index < self._dialect.title_rows:
                    self._skip_title(row, line)
                line = self._rows.line_num + 1
            for row in self._rows:
                if not (row and row[0].strip()) and is_blank(row):
                    self._skip("blank", line)
                elif row == header and self._dialect.header_is_no_output:
                    self._skip("repeating the header", line)
                else:
                    self._spaced_rows += line == previous + 2
                    previous = line
                    yield line, row if len(row) == width else self._trimmed(row, line)
                line = self._rows.line_num + 1
        except csv.Error as error:
            raise UsageError(
                f"{self._name}, line {line}: a quote is misplaced or left open ({error})"
            ) from error

    def _trimmed(self, row: Row, line: int) -> Row:
        """The row, if it differs from the others only by separators at its end that open no column."""
        width = self._dialect.width
        if "".join(row[width:]).strip() or any(self._names[len(row) :]):
            raise UsageError(
                f"{self._name}, line {line}: {','.join(row)[:60]!r} has {len(row)} cells, "
                f"and the table has {width} columns"
            )
        return (row + [""] * width)[:width]

    def _skip_title(self, row: Row, line: int) -> None:
        if is_blank(row):
            if self._dialect.header is None:
                self._skip("blank", line)
        elif all(is_number(cell) for cell in row if cell.strip()):
            # In a sorted log, the short rows or the small numbers all come first.
            raise UsageError(
                f"{self._name}, line {line}: {','.join(row)[:60]!r} looks like data, and does not fit the "
                "table below it; add a header, or save outputs of varying length as JSON Lines"
            )
        else:
            self._skip("above the table", line)

    def _skip(self, reason: str, line: int) -> None:
        self._skipped.setdefault(reason, [0, line])[0] += 1

    def _store(self, lines: list[int], rows: list[Row]) -> None:
        columns = {}
        for index, (name, cells) in enumerate(zip(self._names, zip(*rows, strict=True), strict=True)):
            if name:
                columns[name] = cells
            elif filled := [line for line, cell in zip(lines, cells, strict=True) if cell.strip()]:
                raise UsageError(
                    f"{self._name}, line {filled[0]}: column {index + 1} has a value but no name"
                )
        self._table.append(Block(lines, columns))

    def _finish(self) -> None:
        table = self._table
        if self._dialect.header is None and table.rows:
            table.notes.append(f"{self._name}: there is no header, so the first row is data.")
        for reason, (count, line) in self._skipped.items():
            table.notes.append(
                f"{self._name}: rows skipped as {reason}: {count:,}, the first on line {line}."
            )
        table.blank_lines, table.first_blank_line = self._skipped.get("blank", (0, 0))
        if table.blank_lines >= self._spaced_rows == table.rows - 1:  # the file is double-spaced
            table.blank_lines -= self._spaced_rows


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
