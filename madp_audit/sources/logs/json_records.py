"""JSON Lines, a JSON array of records, or a JSON object of arrays."""

from collections.abc import Iterator
from typing import Any, TextIO

from madp_audit.sources.logs import limits
from madp_audit.sources.logs.cells import ABSENT, JsonCells
from madp_audit.sources.logs.json_stream import JsonStream
from madp_audit.sources.logs.table import WHOLE_RECORD, Block, Table


def read_json(name: str, text: TextIO) -> tuple[dict[str, Table], list[str]]:
    """One table for each array of an object, or else one named ""; and notes on what was left out."""
    stream = JsonStream(name, text)
    if stream.is_sequence():
        return {"": _table(name, stream, stream.sequence())}, []
    others: list[str] = []
    if stream.peek() == "[":
        tables = {"": _table(name, stream, stream.array())}
    else:
        tables, others = _arrays_of_object(name, stream)
    stream.expect("")
    return tables, [f"{name}: the field {other!r} is no array, and was left out." for other in others]


def _arrays_of_object(name: str, stream: JsonStream) -> tuple[dict[str, Table], list[str]]:
    tables: dict[str, Table] = {}
    others: list[str] = []
    for _ in stream.items("{}"):
        _, field = stream.value()
        if not isinstance(field, str) or field in tables:
            raise stream.error(f"expected the name of a new field, and found {field!r}")
        if len(tables) + len(others) >= limits.MAX_ARRAYS:
            raise stream.error(f"the object is past the limit of {limits.MAX_ARRAYS} fields")
        stream.expect(":")
        if stream.peek() == "[":
            tables[field] = _table(name, stream, stream.array())
        else:
            stream.value()
            others.append(field)
    return tables, others


def _table(name: str, stream: JsonStream, records: Iterator[tuple[int, Any]]) -> Table:
    table = Table(name, JsonCells(name))
    lines: list[int] = []
    rows: list[Any] = []
    fields: set[str] = set()
    start = stream.characters
    for line, record in records:
        lines.append(line)
        rows.append(record if isinstance(record, dict) else {WHOLE_RECORD: record})
        fields.update(rows[-1])
        full = len(rows) * (len(fields) or 1) >= limits.BLOCK_CELLS
        if full or stream.characters - start > limits.BLOCK_CHARACTERS:
            table.append(_block(lines, rows, fields))
            lines, rows, fields, start = [], [], set(), stream.characters
    if rows:
        table.append(_block(lines, rows, fields))
    table.free_fields = list(table.profiles) != [WHOLE_RECORD]
    return table


def _block(lines: list[int], rows: list[dict[str, Any]], fields: set[str]) -> Block:
    return Block(lines, {field: [row.get(field, ABSENT) for row in rows] for field in sorted(fields)})
