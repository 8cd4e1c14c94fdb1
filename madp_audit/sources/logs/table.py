"""A log of any format as named columns on disk, with a short profile of each to guess its role from."""

import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from madp_audit.errors import UsageError
from madp_audit.sources.logs.cells import ABSENT, Lines, TextCells, TypedCells, Values, packed, to_numpy
from madp_audit.sources.logs.numbers import is_count, is_number, parse_number
from madp_audit.sources.logs.side import Spool

MAX_RECORD, RECORD_LIMIT = 4 * 2**20, "the limit of 4 MiB for one record"
MAX_COLUMNS, MAX_ARRAYS = 100_000, 100
BLOCK_CELLS = 100_000

WHOLE_RECORD = "(record)"  # the one column of a log whose records have no fields
_PROFILED, _FEWEST_COUNTED, _FEWEST_RISING = 1000, 10, 50
# A date, a time of day, or the years 2014 to 2033 in seconds since 1970 or in their thousandth parts.
_TIME = re.compile(r"\d{4}-\d\d-\d\d.*|.*\d:\d\d:\d\d.*|1[4-9]\d{8}(?:\d{3}){0,3}(?:[.,]\d+)?", re.ASCII)
_UUID = re.compile(r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}", re.IGNORECASE)


@dataclass(frozen=True)
class Block:
    """Consecutive rows, with the line that each began on or else its number."""

    lines: Lines
    columns: dict[str, Any]

    def column(self, name: str) -> Any:
        return self.columns[name] if name in self.columns else np.full(len(self.lines), ABSENT)


@dataclass
class Profile:
    counts_up: bool  # its first cells number the rows
    numeric: bool  # its first cells are numbers
    times: bool  # its first cells say when
    rises: bool  # its first cells are many, and few are less than the one before
    uuids: bool  # its first cells are UUIDs, all different
    labels: list[str | None] = field(default_factory=list)  # the first three distinct ones
    split: int = 0  # two-valued columns with the same checksum divide the rows in the same way

    @classmethod
    def starting_with(cls, labels: list[str | None]) -> "Profile":
        present = {label for label in labels if label is not None}
        whole = [int(label) for label in present if is_count(label)]
        enough = len(whole) == len(present) >= max(_FEWEST_COUNTED, len(labels) // 2)
        counts_up = enough and max(whole) - min(whole) < len(whole)
        times = bool(present) and all(map(_TIME.fullmatch, present))
        uuids = len(present) == len(labels) and all(map(_UUID.fullmatch, present))
        return cls(counts_up, any(map(is_number, present)), times, _rises(labels), uuids)

    def update(self, labels: pa.Array) -> None:
        coded = labels.dictionary_encode(null_encoding="encode")
        found = coded.dictionary[:3].to_pylist()
        self.labels = list(dict.fromkeys([*self.labels, *found]))[:3]
        first = found.index(self.labels[0]) if self.labels[0] in found else -1
        self.split = zlib.crc32((to_numpy(coded.indices) == first).tobytes(), self.split)


def _rises(labels: list[str | None]) -> bool:
    if len(labels) < _FEWEST_RISING or labels[0] == labels[-1]:
        return False
    places = ((parse_number(label or "") or 0, label or "") for label in labels)
    # Workers overtake each other, and as text job10 comes before job9.
    return sum(one <= other for one, other in pairwise(places)) > 0.9 * len(labels)


class Table:
    """`source` is the kind of file: "text", "records", "array" or "parquet"."""

    def __init__(self, name: str, source: str, cells: TextCells | None = None) -> None:
        self.name = name
        self.source = source
        self.cells = cells or TypedCells(name, unquote=source == "records")
        self.unit = "line" if cells else "row"
        self.free_fields = False  # each record names its own fields, so those names are data too
        self.older_code_page = False
        self.profiles: dict[str, Profile] = {}
        self.spellings: dict[str, str] = {}  # of the names that lost their capitals
        self.rows = 0
        self.notes: list[str] = []
        self.blank_lines = 0  # apart from those of a double-spaced file
        self.first_blank_line = 0
        self.blocks: Spool[Block] = Spool()

    def append(self, columns: dict[str, Any], rows: int, lines: Lines | None = None) -> None:
        if len(self.profiles.keys() | columns.keys()) > MAX_COLUMNS:
            raise UsageError(f"{self.name} is past the limit of {MAX_COLUMNS:,} columns")
        block = Block(np.arange(1, rows + 1) + self.rows if lines is None else lines, columns)
        for name in columns:
            if name not in self.profiles:
                first = self.cells.labels(columns[name][: min(_PROFILED, BLOCK_CELLS // len(columns) or 1)])
                self.profiles[name] = Profile.starting_with(first.to_pylist())
                self.profiles[name].labels += [None] if self.rows else []
                if len(first.unique()) > 2:  # which spares labelling a whole block of outputs
                    self.profiles[name].update(first)
        for name, profile in self.profiles.items():
            if len(profile.labels) < 3:
                profile.update(self.labels(block, name))
        self.rows += rows
        self.blocks.append(block)

    def labels(self, block: Block, column: str) -> pa.Array:
        return self.cells.labels(block.column(column))

    def values(self, block: Block, column: str) -> Values:
        return self.cells.values(block.column(column), block.lines)

    def values_of_each(self, block: Block, columns: list[str]) -> list[Values]:
        if self.source != "text":
            return [self.values(block, column) for column in columns]
        # As one column, because each call costs as much as a thousand cells do.
        cells = pa.concat_arrays([block.columns[column] for column in columns])
        parts = np.split(self.cells.values(cells, np.tile(block.lines, len(columns))), len(columns))
        return [packed(part.tolist()) if part.dtype == object else part for part in parts]

    def __iter__(self) -> Iterator[Block]:
        return iter(self.blocks)

    def at(self, line: int) -> str:
        return f"{self.name}, {self.unit} {line}"

    def close(self) -> None:
        self.blocks.close()
