"""Where the table in a text file starts, what separates its cells and what its columns are called."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from madp_audit.errors import UsageError
from madp_audit.sources.logs import names, numbers

HEAD_LINES = 200
_SEPARATORS = "\t;|,"  # on a tie the earlier wins, as commas also stand inside numbers
_NO_SEPARATOR = "\x1f"
_COMMENT = re.compile(r"```|#(?!N/A|[A-Z/0]+[!?])")  # #N/A and #DIV/0! are a spreadsheet's values

Row = list[str]


@dataclass(frozen=True)
class Dialect:
    separator: str
    width: int
    header: Row | None
    title_rows: int  # rows above the header, or above the data if there is no header
    header_is_no_output: bool = False  # so it may be skipped where it comes again


def split_rows(lines: Iterable[str], separator: str, *, strict: bool = True) -> Any:
    if separator == " ":
        lines = (line.strip() for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def is_blank(row: Row) -> bool:
    """Whether the row has nothing in it. A lone `""` is how a table library writes one missing value."""
    return row != [""] and not "".join(row).strip()


def find_dialect(name: str, head: list[str], named: Collection[str], decimal: str | None) -> Dialect:
    """`named` holds the column names that the user gave, which mark the header as the usual names do."""
    separator = _separator(name, head, decimal)
    rows = list(split_rows(head, separator, strict=False))
    width = _usual_width(rows)
    if separator == " ":
        rows = [_uncommented(row, width) for row in rows]
    full = [index for index, row in enumerate(rows) if _is_full(row, width)]
    header = _named_header(rows, full, {name.casefold() for name in named})
    if header is None:
        header = _unnamed_header(rows, full)
    if header is not None:
        return Dialect(separator, len(rows[header]), rows[header], header, _is_no_output(rows, header))
    first = next((index for index, row in enumerate(rows) if _is_data(row, width)), 0)
    return Dialect(separator, width, None, first if any(map(_has_number, rows)) else 0)


def _uncommented(row: Row, width: int) -> Row:
    """numpy writes its header as a comment. A comment of any other length is a title."""
    if row[:1] != ["#"]:
        return row
    return row[1:] if len(row) == width + 1 else [" ".join(row)]


def _separator(name: str, head: list[str], decimal: str | None) -> str:
    best = max(_SEPARATORS, key=lambda separator: _longest_even_stretch(head, separator))
    lines = [line.strip() for line in head if line.strip()]
    if _may_be_decimal_commas(lines) and decimal != "point":
        if decimal is None and numbers.is_number(lines[0]):
            raise UsageError(
                f"{name}: {next(line for line in lines if ',' in line)!r} may be one number or two; "
                "say which with --decimal comma or --decimal point"
            )
        return _NO_SEPARATOR
    if _longest_even_stretch(head, best):
        return best
    spaced = [line.split() for line in lines[len(lines) // 2 :]]
    if spaced and all(len(row) > 1 and all(map(numbers.is_number, row)) for row in spaced):
        return " "
    return _NO_SEPARATOR


def _may_be_decimal_commas(lines: list[str]) -> bool:
    """Whether the lines could be one column of numbers like 1,5, with no header that says otherwise."""
    with_comma = [line for line in lines if "," in line]
    return bool(with_comma) and all(map(numbers.WITH_COMMA.fullmatch, with_comma))


def _longest_even_stretch(head: list[str], separator: str) -> int:
    rows = [row for row in split_rows(head, separator, strict=False) if not is_blank(row)]
    width = _usual_width(rows)
    stretches = (len(list(stretch)) for length, stretch in groupby(map(len, rows)) if length == width > 1)
    return max(stretches, default=0)


def _usual_width(rows: list[Row]) -> int:
    widths = Counter(len(row) for row in reversed(rows) if not is_blank(row))
    return widths.most_common(1)[0][0] if widths else 1


def _is_full(row: Row, width: int) -> bool:
    """Whether the row could be a header. A title is shorter, or padded with empty cells."""
    filled = sum(bool(cell.strip()) for cell in row)
    is_title = filled == 1 < width and bool(row[0].strip())
    return filled > 0 and len(row) >= min(width, 2) and not is_title and not row[0].startswith("sep=")


def _has_number(row: Row) -> bool:
    return any(map(numbers.is_number, row))


def _is_data(row: Row, width: int) -> bool:
    return len(row) == width and not is_blank(row) and not _COMMENT.match(row[0])


def _named_header(rows: list[Row], full: list[int], named: set[str]) -> int | None:
    for index in full:
        cells = [cell.strip() for cell in rows[index]]
        if all(numbers.is_number(cell) for cell in cells if cell):
            return None
        if any(names.has_role(cell) or cell.casefold() in named for cell in cells):
            return None if _recurs(rows, index) else index
    return None


def _unnamed_header(rows: list[Row], full: list[int]) -> int | None:
    """The first full row of the paragraph that the data is in, if it reads like names."""
    first_number = next((index for index in full if _has_number(rows[index])), None)
    if first_number is not None and rows[first_number] == ["", *map(str, range(len(rows[first_number]) - 1))]:
        return first_number  # a data frame with its default index and column names
    above = [index for index in full if first_number is None or index < first_number]
    if not above:
        return None
    candidate = above[0] if first_number is None else next(_paragraph_starts(rows, above))
    is_value = any(cell.strip().lower() in ("true", "false", "null", "none") for cell in rows[candidate])
    return (
        None
        if is_value or rows[candidate][0].startswith(("[", "{")) or _recurs(rows, candidate)
        else candidate
    )


def _paragraph_starts(rows: list[Row], indices: list[int]) -> Iterator[int]:
    """From the bottom up, the rows among `indices` that follow a blank row, a comment or a title."""
    for index in reversed(indices):
        if index - 1 not in indices or _COMMENT.match(rows[index - 1][0]):
            yield index


def _is_no_output(rows: list[Row], index: int) -> bool:
    """In a single column of words, what looks like a header may be one of them."""
    row = rows[index]
    words = [other for other in rows[index + 1 :] if not (is_blank(other) or _has_number(other))]
    return len(row) > 1 or all(other == row and names.is_value(row[0]) for other in words)


def _recurs(rows: list[Row], index: int) -> bool:
    """Whether a cell of this row comes again in its column, as values do and names don't."""
    row = rows[index]
    may_repeat = _is_no_output(rows, index)
    others = [other for other in rows[index + 1 :] if other != row or not may_repeat]
    return any(
        cell.strip() and cell == again for other in others for cell, again in zip(row, other, strict=False)
    )
