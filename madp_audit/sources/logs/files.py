"""From a path to tables."""

import io
import json
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

from madp_audit.errors import UsageError
from madp_audit.sources.logs import limits, names
from madp_audit.sources.logs.arrays import read_npy, read_npz
from madp_audit.sources.logs.cells import JsonCells
from madp_audit.sources.logs.delimited import read_delimited
from madp_audit.sources.logs.json_records import read_json
from madp_audit.sources.logs.table import WHOLE_RECORD, Block, Table

_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_JOINED_ROWS = 1000


def require_readable(path: Path) -> None:
    try:
        size = path.stat().st_size
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from error
    if size > limits.MAX_FILE_BYTES:
        raise UsageError(f"{path} is past {limits.FILE_LIMIT}")


def read_tables(path: Path, *, alone: bool, named: Collection[str], decimal: str | None) -> dict[str, Table]:
    """The file's table, under the file's name; or, for a file `alone` with two arrays, one for each side."""
    try:
        arrays, notes = _read(path, named, decimal)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeError as error:
        raise UsageError(f"{path} is cut short or damaged: {error}") from error
    if not arrays:
        raise UsageError(f"{path} holds no array of outputs")
    if len(arrays) == 1:
        tables = {str(path): next(iter(arrays.values()))}
    elif alone and len(arrays) == 2 and not any(names.has_role(name) or name in named for name in arrays):
        tables = dict(sorted(arrays.items()))
        _require_no_side_column(path, tables)
        notes.append("Guessed that the arrays {!r} and {!r} are the two sides.".format(*tables))
    else:
        tables = {str(path): _side_by_side(str(path), arrays)}
    next(iter(tables.values())).notes.extend(notes)
    return tables


def _require_no_side_column(path: Path, arrays: dict[str, Table]) -> None:
    """A column of inputs would differ from the column of outputs beside it, and so look like a leak."""
    two_valued = [
        name
        for name, array in arrays.items()
        if WHOLE_RECORD in array.profiles and len(array.profiles[WHOLE_RECORD].labels) == 2
    ]
    if len(two_valued) == 1 and len({array.rows for array in arrays.values()}) == 1:
        raise UsageError(
            f"{path}: {two_valued[0]!r} has only two values, so it may be one side or say which side each "
            "row is from; name it with --side, or save each side in a file of its own"
        )


def _read(path: Path, named: Collection[str], decimal: str | None) -> tuple[dict[str, Table], list[str]]:
    name, suffix = str(path), path.suffix.lower()
    if suffix == ".npy":
        return {"": read_npy(name, path)}, []
    if suffix == ".npz":
        return read_npz(name, path)
    with path.open("rb") as file:
        start = file.peek(4)[:4]
        text = _as_text(file, start)
        if suffix in _JSON_SUFFIXES or (suffix not in (".csv", ".tsv") and start.startswith(b'{"')):
            return read_json(name, text)
        return {"": read_delimited(name, text, named, decimal)}, []


def _as_text(file: BinaryIO, start: bytes) -> io.TextIOWrapper:
    encoding = json.detect_encoding(start)
    # Bytes of an older code page are spelled out, which keeps different keys different.
    return io.TextIOWrapper(file, encoding, "backslashreplace" if "8" in encoding else "strict")


def _side_by_side(name: str, arrays: dict[str, Table]) -> Table:
    """One table whose columns are the arrays."""
    if len({array.rows for array in arrays.values()}) > 1 or any(a.free_fields for a in arrays.values()):
        sizes = ", ".join(f"{field!r} has {array.rows:,}" for field, array in arrays.items())
        raise UsageError(f"{name}: the arrays are neither two sides nor plain columns of one length: {sizes}")
    table = Table(name, JsonCells(name), unit="row")
    columns = {field: _items(array) for field, array in arrays.items()}
    rows = next(iter(arrays.values())).rows
    for start in range(0, rows, _JOINED_ROWS):
        lines = range(start + 1, min(start + _JOINED_ROWS, rows) + 1)
        table.append(
            Block(lines, {field: list(islice(items, len(lines))) for field, items in columns.items()})
        )
    for array in arrays.values():
        table.notes.extend(array.cells.finish())
    return table


def _items(array: Table) -> Iterator[Any]:
    for block in array:
        if WHOLE_RECORD not in block.columns:
            raise UsageError(f"{array.name}: an array with named fields cannot be a column")
        yield from array.cells.values(block.columns[WHOLE_RECORD], block.lines)
