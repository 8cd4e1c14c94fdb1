""".npy and .npz files. One run is one step along the first axis."""

import math
import tempfile
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from madp_audit.errors import UsageError
from madp_audit.sources.logs import limits
from madp_audit.sources.logs.cells import ArrayCells
from madp_audit.sources.logs.table import WHOLE_RECORD, Block, Table


def read_npy(name: str, path: Path) -> Table:
    return _table(name, path, _mapped(name, path))


def read_npz(name: str, path: Path) -> tuple[dict[str, Table], list[str]]:
    """One table for each array, and notes on what was left out."""
    tables, notes = {}, []
    try:
        with zipfile.ZipFile(path) as archive, tempfile.TemporaryDirectory() as folder:
            for member in _members(name, archive):
                field = member.filename.removesuffix(".npy")
                unpacked = Path(archive.extract(member, folder))
                array = _mapped(f"{name}[{field}]", unpacked)
                if array.ndim:
                    tables[field] = _table(name, unpacked, array)
                else:
                    notes.append(f"{name}: {field!r} is a single value, and was left out.")
                del array  # Windows cannot remove a file that is still mapped
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise UsageError(f"{name} is no readable .npz file: {error}") from error
    return tables, notes


def _members(name: str, archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    members = archive.infolist()
    if len(members) > limits.MAX_ARRAYS:
        raise UsageError(f"{name} is past the limit of {limits.MAX_ARRAYS} arrays")
    if sum(member.file_size for member in members) > limits.MAX_FILE_BYTES:
        raise UsageError(f"{name}, unpacked, is past {limits.FILE_LIMIT}")
    return members


def _mapped(name: str, path: Path) -> Any:
    try:
        return np.lib.format.open_memmap(path, mode="r")
    except (ValueError, EOFError) as error:
        raise UsageError(f"{name} is damaged, or holds objects that need unpickling: {error}") from error


def _table(name: str, path: Path, array: Any) -> Table:
    if not array.ndim:
        raise UsageError(f"{name} holds a single value, not one for each run")
    for dtype in [array.dtype[field].base for field in array.dtype.names or ()] or [array.dtype]:
        if dtype.kind not in "biufUS" or (dtype.kind == "f" and dtype.itemsize > 8):
            raise UsageError(
                f"{name} holds {dtype}; save booleans, integers, text or floats of up to 64 bits"
            )
    row_bytes = max(1, array.itemsize * math.prod(array.shape[1:]))
    if row_bytes > limits.MAX_RECORD_CHARACTERS:
        raise UsageError(f"{name} has shape {array.shape}, so each run is past {limits.RECORD_LIMIT}")
    table = Table(name, ArrayCells(), unit="row")
    step = max(1, limits.BLOCK_CELLS * min(array.itemsize, 8) // row_bytes)
    for start in range(0, len(array), step):
        # A new map for each block, as the pages of a map count as memory for as long as it is open.
        rows = np.array(_mapped(name, path)[start : start + step])
        columns = {field: rows[field] for field in rows.dtype.names or ()} or {WHOLE_RECORD: rows}
        table.append(Block(range(start + 1, start + 1 + len(rows)), columns))
    return table
