"""From a path to tables: text, JSON, Parquet or numpy arrays, plain or gzipped, in a file or on stdin."""

import gzip
import io
import json
import math
import re
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from madp_audit.errors import UsageError
from madp_audit.sources.logs import names
from madp_audit.sources.logs.cells import Values, packed, to_numpy
from madp_audit.sources.logs.delimited import read_delimited
from madp_audit.sources.logs.json_records import read_json
from madp_audit.sources.logs.table import (
    BLOCK_CELLS,
    MAX_ARRAYS,
    MAX_RECORD,
    RECORD_LIMIT,
    WHOLE_RECORD,
    Table,
)

STDIN = Path("-")
MAX_BYTES, _FILE_LIMIT = 64 * 2**30, "the limit of 64 GiB for a log"
PIECE = 2**20  # characters or bytes that are read at once
# Bytes of an older code page are spelled out, which keeps different keys different.
SPELLED_BYTE = re.compile(r"\\x[89a-f][0-9a-f]")

_JSON = (".json", ".jsonl", ".ndjson")
_SUFFIX_BY_START = {b"PAR1": ".parquet", b"\x93NUM": ".npy", b"PK": ".npz", b"[": ".json", b"{": ".json"}

Arrays = tuple[dict[str, Table], list[str]]  # by name, and notes on what was left out


def name_of(path: Path) -> str:
    return "stdin" if path == STDIN else str(path)


def require_readable(path: Path) -> None:
    try:
        _require_size(str(path), 0 if path == STDIN else path.stat().st_size)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from error


def _require_size(name: str, size: int) -> None:
    if size > MAX_BYTES:
        raise UsageError(f"{name} is past {_FILE_LIMIT}")


def read_arrays(path: Path, named: Collection[str], decimal: str | None) -> Arrays:
    """Each array of the file as a table, or its one table."""
    name = name_of(path)
    try:
        with ExitStack() as stack:
            arrays, notes = _read(path, named, decimal, stack)
    except (UnicodeError, EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise UsageError(f"{name} is cut short or damaged: {error}") from error
    except OSError as error:
        raise UsageError(f"cannot read {name}: {error.strerror or error}") from error
    if not arrays:
        raise UsageError(f"{name} holds no array of outputs")
    return arrays, notes


def read_tables(path: Path, *, alone: bool, named: Collection[str], decimal: str | None) -> dict[str, Table]:
    """The file's table, under the file's name; or, for a file `alone` with two arrays, one for each side."""
    name = name_of(path)
    arrays, notes = read_arrays(path, named, decimal)
    if len(arrays) == 1:
        tables = {name: next(iter(arrays.values()))}
    elif alone and len(arrays) == 2 and not any(names.has_role(key) or key in named for key in arrays):
        tables = dict(sorted(arrays.items()))
        _require_no_side_column(name, tables)
        notes.append("Guessed that the arrays {!r} and {!r} are the two sides.".format(*tables))
    else:
        tables = {name: _side_by_side(name, arrays)}
    next(iter(tables.values())).notes.extend(notes)
    return tables


def _require_no_side_column(name: str, arrays: dict[str, Table]) -> None:
    """A column of inputs would differ from the column of outputs beside it, and so look like a leak."""
    two_valued = [
        field
        for field, array in arrays.items()
        if WHOLE_RECORD in array.profiles and len(array.profiles[WHOLE_RECORD].labels) == 2
    ]
    if len(two_valued) == 1 and len({array.rows for array in arrays.values()}) == 1:
        raise UsageError(
            f"{name}: {two_valued[0]!r} has only two values, so it may be one side or say which side each "
            "row is from; name it with --side, or save each side in a file of its own"
        )


def _read(path: Path, named: Collection[str], decimal: str | None, stack: ExitStack) -> Arrays:
    name, suffix = name_of(path), Path(path.name.lower().removesuffix(".gz")).suffix
    if path == STDIN and (sys.stdin is None or sys.stdin.isatty()):
        raise UsageError("- stands for a log that is piped in, and nothing is")
    file: Any = stack.enter_context(open(0, "rb", closefd=False) if path == STDIN else path.open("rb"))  # noqa: SIM115
    if gzipped := file.peek(2).startswith(b"\x1f\x8b"):
        file = stack.enter_context(gzip.open(file))  # noqa: SIM115
    start = file.peek(4)[:4]
    if path == STDIN:
        suffix = next((found for mark, found in _SUFFIX_BY_START.items() if start.startswith(mark)), "")
    if binary := {".npy": _read_npy, ".npz": _read_npz, ".parquet": _read_parquet}.get(suffix):
        if gzipped or path == STDIN:  # these formats are not read from start to end
            path = Path(stack.enter_context(tempfile.TemporaryDirectory()), "log")
            with path.open("wb") as copy:
                while piece := file.read(PIECE):
                    _require_size(name, copy.tell() + copy.write(piece))
        return binary(name, path)
    encoding = json.detect_encoding(start)
    text = _Text(name, io.TextIOWrapper(file, encoding, "backslashreplace" if "8" in encoding else "strict"))
    if suffix in _JSON or (suffix not in (".csv", ".tsv") and start.startswith(b'{"')):
        arrays, notes = read_json(name, iter(text))
    else:
        arrays, notes = {"": read_delimited(name, iter(text), named, decimal)}, []
    for table in arrays.values():
        table.older_code_page = text.has_spelled_bytes
    return arrays, notes


class _Text:
    """Text in pieces that end with a line, unless that line is longer than a record may be."""

    def __init__(self, name: str, file: io.TextIOWrapper) -> None:
        self._name, self._file = name, file
        self.has_spelled_bytes = False

    def __iter__(self) -> Iterator[str]:
        size = 0
        while piece := self._file.read(PIECE) + self._file.readline(MAX_RECORD + 1):
            _require_size(self._name, size := size + len(piece))
            self.has_spelled_bytes |= "\\" in piece and bool(SPELLED_BYTE.search(piece))
            yield piece


def _read_parquet(name: str, path: Path) -> Arrays:
    import pyarrow.parquet as pq

    table = Table(name, "parquet")
    try:
        # Given an open file, pyarrow cannot take the name for an address.
        with path.open("rb") as file, pq.ParquetFile(file, buffer_size=PIECE, pre_buffer=False) as parquet:
            fields, about = parquet.schema_arrow.names, parquet.metadata
            if len(set(fields)) < len(fields):
                raise UsageError(f"{name} has two columns of the same name")
            groups = [about.row_group(group) for group in range(about.num_row_groups)]
            cells = sum(group.column(n).num_values for group in groups for n in range(group.num_columns))
            _require_size(f"{name}, unpacked,", cells)
            rows = max(1, 4 * BLOCK_CELLS * about.num_rows // max(cells, 1))
            for batch in parquet.iter_batches(min(rows, BLOCK_CELLS), use_threads=False):
                table.append(dict(zip(fields, map(_typed, batch.columns), strict=True)), len(batch))
    except pa.ArrowException as error:
        raise UsageError(f"{name} is no readable Parquet file: {error}") from error
    return {"": table}, []


def _typed(column: pa.Array) -> Values:
    if pa.types.is_temporal(column.type) and not pa.types.is_duration(column.type):
        column = column.cast(pa.string())  # Python's own types lack nanoseconds
    is_number = pa.types.is_integer(column.type) or pa.types.is_floating(column.type)
    return to_numpy(column) if is_number and not column.null_count else packed(column.to_pylist())


def _read_npy(name: str, path: Path) -> Arrays:
    return {"": _array_table(name, path, _mapped(name, path))}, []


def _read_npz(name: str, path: Path) -> Arrays:
    tables, notes = {}, []
    try:
        with zipfile.ZipFile(path) as archive, tempfile.TemporaryDirectory() as folder:
            members = archive.infolist()
            if len(members) > MAX_ARRAYS:
                raise UsageError(f"{name} is past the limit of {MAX_ARRAYS} arrays")
            _require_size(f"{name}, unpacked,", sum(member.file_size for member in members))
            for member in members:
                field = member.filename.removesuffix(".npy")
                unpacked = Path(archive.extract(member, folder))
                array = _mapped(f"{name}[{field}]", unpacked)
                if array.ndim:
                    tables[field] = _array_table(name, unpacked, array)
                else:
                    notes.append(f"{name}: {field!r} is a single value, and was left out.")
                del array  # Windows cannot remove a file that is still mapped
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise UsageError(f"{name} is no readable .npz file: {error}") from error
    return tables, notes


def _mapped(name: str, path: Path) -> Any:
    try:
        return np.lib.format.open_memmap(path, mode="r")
    except (ValueError, EOFError) as error:
        raise UsageError(f"{name} is damaged, or holds objects that need unpickling: {error}") from error


def _array_table(name: str, path: Path, array: Any) -> Table:
    if not array.ndim:
        raise UsageError(f"{name} holds a single value, not one for each run")
    for dtype in [array.dtype[field].base for field in array.dtype.names or ()] or [array.dtype]:
        if dtype.kind not in "biufUS" or (dtype.kind == "f" and dtype.itemsize > 8):
            raise UsageError(
                f"{name} holds {dtype}; save booleans, integers, text or floats of up to 64 bits"
            )
    row_bytes = max(1, array.itemsize * math.prod(array.shape[1:]))
    if row_bytes > MAX_RECORD:
        raise UsageError(f"{name} has shape {array.shape}, so each run is past {RECORD_LIMIT}")
    table = Table(name, "array")
    step = max(1, BLOCK_CELLS * min(array.itemsize, 8) // row_bytes)
    for start in range(0, len(array), step):
        # A new map for each block, as the pages of a map count as memory for as long as it is open.
        rows = np.array(_mapped(name, path)[start : start + step])
        columns = {field: rows[field] for field in rows.dtype.names or ()} or {WHOLE_RECORD: rows}
        table.append(columns, len(rows))
    return table


def _side_by_side(name: str, arrays: dict[str, Table]) -> Table:
    """One table whose columns are the arrays."""
    if len({array.rows for array in arrays.values()}) > 1 or any(a.free_fields for a in arrays.values()):
        sizes = ", ".join(f"{field!r} has {array.rows:,}" for field, array in arrays.items())
        raise UsageError(f"{name}: the arrays are neither two sides nor plain columns of one length: {sizes}")
    table = Table(name, "records")
    table.older_code_page = any(array.older_code_page for array in arrays.values())
    step = min((len(array.blocks[0].lines) for array in arrays.values() if array.rows), default=1)
    for parts in zip(*(_in_steps(array, max(step, 100)) for array in arrays.values()), strict=True):
        table.append(dict(zip(arrays, parts, strict=True)), len(parts[0]))
    return table


def _in_steps(array: Table, step: int) -> Iterator[Values]:
    rest = None
    for block in array:
        if block.columns.keys() - {WHOLE_RECORD}:
            raise UsageError(f"{array.name}: an array with named fields cannot be a column")
        cells = block.column(WHOLE_RECORD)
        rest = cells if rest is None else np.concatenate([rest, cells])
        while len(rest) >= step:
            yield rest[:step]
            rest = rest[step:]
    if rest is not None and len(rest):
        yield rest
