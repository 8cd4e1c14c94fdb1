"""The sides, runs and outputs of a table's rows."""

from typing import Any

from madp_audit.errors import UsageError
from madp_audit.sources.logs.cells import ABSENT, Label
from madp_audit.sources.logs.columns import Columns
from madp_audit.sources.logs.table import WHOLE_RECORD, Block, Table


def side_names(table: Table, column: str) -> list[str]:
    """The two values of the side column, in sorted order."""
    labels = table.profiles[column].labels
    if len(labels) == 1 and labels[0] is not None:
        raise UsageError(
            f"{table.name}: every row has {column} {labels[0]!r}; give the other input's log as a second file"
        )
    if len(labels) > 2 or None in labels:
        raise _odd_side(table, column, labels)
    return sorted(map(str, labels))


def _odd_side(table: Table, column: str, labels: list[Label]) -> UsageError:
    lines: dict[Label, int] = {}
    for block in table:
        for line, label in zip(block.lines, table.cells.labels(block.column(column)), strict=True):
            if label in labels:
                lines.setdefault(label, line)
        if len(lines) == len(labels):
            break
    if None in lines:
        return UsageError(f"{table.at(lines[None])}: the side column {column!r} is empty")
    found = ", ".join(f"{label!r} on {table.unit} {line}" for label, line in lines.items())
    return UsageError(f"{table.name}: the side column {column!r} must have two values, and has {found}")


def outputs(table: Table, block: Block, columns: Columns) -> list[Any]:
    """One value a row: its one output, or a dict of its several. A row with only a key has True."""
    if not columns.values:
        return [True] * len(block.lines)
    if len(columns.values) == 1:
        values = table.cells.values(block.column(columns.values[0]), block.lines)
        return [{} if value is ABSENT else value for value in values] if table.free_fields else values
    present = [name for name in columns.values if name in block.columns]
    cells = [table.cells.values(block.columns[name], block.lines) for name in present]
    rows = zip(*cells, strict=True) if cells else [()] * len(block.lines)
    records = [{n: v for n, v in zip(present, row, strict=True) if v is not ABSENT} for row in rows]
    return [record.get(WHOLE_RECORD, record) for record in records] if WHOLE_RECORD in present else records
