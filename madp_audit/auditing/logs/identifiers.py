"""Columns that name a row or a job under a name that does not give them away."""

import re
from collections.abc import Iterator, Sequence
from itertools import compress, islice

from madp_audit.auditing.logs.cells import Label
from madp_audit.auditing.logs.columns import Columns
from madp_audit.auditing.logs.numbers import is_count
from madp_audit.auditing.logs.table import Table
from madp_audit.errors import UsageError

_FEWEST_ROWS, _ROWS_LOOKED_AT = 50, 1000
_MOST_COLUMNS = 50
_NUMBERED_NAME = re.compile(r"([^\d\[{]*[A-Za-z][^\d\[{]*)(\d{1,18})(\D*)", re.ASCII)


def require_no_identifiers(tables: Sequence[Table], found: Sequence[Columns]) -> None:
    """Numbers that run on from one input's rows to the other's tell them apart without any leak."""
    columns = found[0]
    if not 1 < len(columns.values) <= _MOST_COLUMNS:
        return
    places: list[tuple[Table, Label]] = [(table, None) for table in tables]
    if columns.side:
        places = [(tables[0], label) for label in tables[0].profiles[columns.side].labels]
    for name in columns.values if len(places) == 2 else ():
        one = _span(_labels(*places[0], columns.side, name))
        other = one and _span(_labels(*places[1], columns.side, name))
        if one and other and (one[1] < other[0] or other[1] < one[0]):
            raise UsageError(
                f"{tables[0].name}: {name!r} seems to number the rows or their jobs, and may be no part of "
                "the output; name each output column with --value"
            )


def _labels(table: Table, side: Label, side_column: str | None, name: str) -> Iterator[Label]:
    for block in table:
        cells = block.column(name)
        if side_column is None:
            yield from table.cells.labels(cells[:_ROWS_LOOKED_AT])
        elif side in (sides := table.cells.labels(block.column(side_column))):
            yield from compress(table.cells.labels(cells), (label == side for label in sides))


def _span(labels: Iterator[Label]) -> tuple[int, int] | None:
    """The least and greatest number, if the first cells are distinct counts or names such as job7."""
    cells = [label or "" for label in islice(labels, _ROWS_LOOKED_AT)]
    if len(cells) < _FEWEST_ROWS:
        return None
    if all(map(is_count, cells)):
        counts = set(map(int, cells))
        return (min(counts), max(counts)) if len(counts) == len(cells) else None
    parts = [match for cell in cells if (match := _NUMBERED_NAME.fullmatch(cell))]
    numbers = [int(match[2]) for match in parts]
    return (min(numbers), max(numbers)) if len(parts) == len(cells) else None
