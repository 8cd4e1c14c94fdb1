"""A log of any format as named columns on disk, with a short profile of each to guess its role from."""

import re
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from madp_audit.errors import UsageError
from madp_audit.sources.logs.cells import ABSENT, Cells, Label
from madp_audit.sources.logs.limits import MAX_COLUMNS
from madp_audit.sources.logs.numbers import is_count, is_number, parse_number
from madp_audit.sources.logs.spool import Spool

WHOLE_RECORD = "(record)"  # the one column of a log whose records have no fields
_FEWEST_COUNTED, _FEWEST_RISING = 10, 50
# A date, a time of day, or the years 2014 to 2033 in seconds since 1970 or in their thousandth parts.
_TIME = re.compile(r"\d{4}-\d\d-\d\d.*|.*\d:\d\d:\d\d.*|1[4-9]\d{8}(?:\d{3}){0,3}(?:[.,]\d+)?", re.ASCII)


@dataclass(frozen=True)
class Block:
    """Consecutive rows, with the line that each began on."""

    lines: Sequence[int]
    columns: dict[str, Any]

    def column(self, name: str) -> Any:
        return self.columns[name] if name in self.columns else [ABSENT] * len(self.lines)


@dataclass
class Profile:
    counts_up: bool  # its first cells number the rows
    numeric: bool  # its first cells are numbers
    times: bool  # its first cells say when
    rises: bool  # its first cells are many, and few are less than the one before
    labels: list[Label] = field(default_factory=list)  # the first three distinct ones
    split: int = 0  # two-valued columns with the same checksum divide the rows in the same way

    @classmethod
    def starting_with(cls, labels: list[Label]) -> "Profile":
        present = {label for label in labels[:1000] if label is not None}
        whole = [int(label) for label in present if is_count(label)]
        enough = len(whole) == len(present) >= max(_FEWEST_COUNTED, min(len(labels), 1000) // 2)
        counts_up = enough and max(whole) - min(whole) < len(whole)
        times = bool(present) and all(map(_TIME.fullmatch, present))
        return cls(counts_up, any(map(is_number, present)), times, _rises(labels[:1000]))

    def update(self, labels: list[Label]) -> None:
        self.labels = list(dict.fromkeys([*self.labels, *labels]))[:3]
        self.split = zlib.crc32(bytes(label == self.labels[0] for label in labels), self.split)


def _rises(labels: list[Label]) -> bool:
    if len(labels) < _FEWEST_RISING or labels[0] == labels[-1]:
        return False
    places = ((parse_number(label or "") or 0, label or "") for label in labels)
    # Workers overtake each other, and as text job10 comes before job9.
    return sum(one <= other for one, other in pairwise(places)) > 0.9 * len(labels)


class Table:
    """`free_fields` says that each record names its own fields, so that those names are data too."""

    def __init__(self, name: str, cells: Cells, *, unit: str = "line", free_fields: bool = False) -> None:
        self.name = name
        self.cells = cells
        self.unit = unit
        self.free_fields = free_fields
        self.profiles: dict[str, Profile] = {}
        self.spellings: dict[str, str] = {}  # of the names that lost their capitals
        self.rows = 0
        self.notes: list[str] = []
        self.blank_lines = 0  # apart from those of a double-spaced file
        self.first_blank_line = 0
        self._blocks: Spool[Block] = Spool()

    def append(self, block: Block) -> None:
        if len(self.profiles.keys() | block.columns.keys()) > MAX_COLUMNS:
            raise UsageError(f"{self.name} is past the limit of {MAX_COLUMNS:,} columns")
        for name in block.columns:
            if name not in self.profiles:
                self.profiles[name] = Profile.starting_with(self.cells.labels(block.columns[name][:1000]))
                if self.rows:
                    self.profiles[name].labels.append(None)
        for name, profile in self.profiles.items():
            if len(profile.labels) < 3:
                profile.update(self.cells.labels(block.column(name)))
        self.rows += len(block.lines)
        self._blocks.append(block)

    def __iter__(self) -> Iterator[Block]:
        return iter(self._blocks)

    def at(self, line: int) -> str:
        return f"{self.name}, {self.unit} {line}"

    def close(self) -> None:
        self._blocks.close()
