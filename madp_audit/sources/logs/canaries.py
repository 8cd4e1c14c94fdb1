"""Read the coins and the scores of one run's canaries, from one file or two."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from madp_audit.errors import UsageError, unknown_name
from madp_audit.sources.logs import names
from madp_audit.sources.logs.cells import ABSENT
from madp_audit.sources.logs.files import name_of, read_arrays
from madp_audit.sources.logs.reader import require_valid
from madp_audit.sources.logs.roles import Columns, listed
from madp_audit.sources.logs.table import WHOLE_RECORD, Table

MAX_CELLS = 10**8
_MOST_UNNAMED_COLUMNS = 16
_IN = ("1", "true", "t", "yes", "y", "in", "member", "members", "included", "train", "with")
_OUT_MARKS = ("non", "not", "out", "excl", "test")


@dataclass(frozen=True)
class Canaries:
    member: NDArray[np.bool_]
    scores: NDArray[np.float64]
    notes: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class _Column:
    table: Table
    name: str
    cells: NDArray[Any]
    lines: NDArray[np.int64]

    @cached_property
    def labels(self) -> NDArray[Any]:
        """The cells as numbers, or as text in which True, "true" and " TRUE" agree. A gap is "nan"."""
        if self.cells.dtype == float:
            return self.cells
        return np.array([_label(cell) for cell in self.cells.tolist()])

    @cached_property
    def is_two_valued(self) -> bool:
        return np.unique(self.labels[:1000]).size <= 2 and np.unique(self.labels).size == 2

    @property
    def may_be_score(self) -> bool:
        profile, stem = self.table.profiles.get(self.name), names.stem(self.name)
        numbers_rows = stem in names.COUNTER | names.CANARY or bool(profile and profile.counts_up)
        return not numbers_rows and any(isinstance(cell, float) for cell in self.cells[:1000].tolist())

    def coins(self, notes: list[str]) -> NDArray[np.bool_]:
        values, firsts = np.unique(self.labels, return_index=True)
        words = [_label(value) for value in values.tolist()[:5]]
        if "nan" in words:
            raise UsageError(f"{self._at(firsts[words.index('nan')])}: {self.name!r} is missing")
        if len(words) != 2:
            raise UsageError(
                f"{self.table.name}: {self.name!r} must have two values, for members and the others, and it "
                f"has {values.size:,}: {listed(words)}"
            )
        ins = [word for word in words if word in _IN] or [word for word in words if not _means_out(word)]
        if words not in (["0", "1"], ["-1", "1"], ["false", "true"]):
            notes.append(f"{self.name!r} = {ins[-1] if ins else words[1]!r} was read as a member.")
        return self.labels == values[words.index(ins[-1]) if ins else 1]

    def scores(self) -> NDArray[np.float64]:
        if self.cells.dtype == float:
            return self.cells
        cells = [np.nan if _label(cell) == "nan" else cell for cell in self.cells.tolist()]
        for row, cell in enumerate(cells):
            if not isinstance(cell, float | int):
                raise UsageError(f"{self._at(row)}: the score {cell!r:.40} is no number")
        return np.array(cells, dtype=float)

    def _at(self, row: int) -> str:
        return self.table.at(self.lines[row])


def _label(cell: Any) -> str:
    text = f"{cell:g}" if isinstance(cell, float) else str(cell).strip().casefold()
    return "nan" if cell is None or cell is ABSENT or text in ("na", "n/a", "#n/a") else text


def _means_out(word: str) -> bool:
    return any(mark in word for mark in _OUT_MARKS)


def read_canaries(
    paths: Sequence[Path], *, member: str | None = None, score: str | None = None, decimal: str | None = None
) -> Canaries:
    """One file has a row for each canary, or an array of scores for members and one for the others.

    Two files hold the members' scores and then the others', or the coins and the scores.
    """
    require_valid(paths, Columns(), None, decimal)
    notes: list[str] = []
    with ExitStack() as stack:
        files = [_columns(path, [*filter(None, (member, score))], decimal, notes, stack) for path in paths]
        coins, scores = (_of_one if len(files) == 1 else _of_two)(files, member, score, notes)
    return Canaries(coins, scores, tuple(dict.fromkeys(notes)))


def _columns(
    path: Path, named: list[str], decimal: str | None, notes: list[str], stack: ExitStack
) -> list[_Column]:
    try:
        arrays, more = read_arrays(path, named, decimal)
    except RecursionError as error:
        raise UsageError(f"{name_of(path)} has too many levels of nesting") from error
    columns = []
    for array, table in arrays.items():
        stack.enter_context(closing(table))
        if not table.rows:
            raise UsageError(f"{table.name} has no data rows")
        if table.rows * len(table.profiles) > MAX_CELLS:
            raise UsageError(f"{table.name} is past the limit of {MAX_CELLS:,} cells for canaries")
        lines = np.concatenate([block.lines for block in table])
        for name in table.profiles:
            cells = np.concatenate([table.values(block, name) for block in table])
            columns += _flat(_Column(table, array if name == WHOLE_RECORD and array else name, cells, lines))
        notes += [*more, *table.notes, *(note for note in table.cells.finish() if "outcomes" not in note)]
    return columns


def _flat(column: _Column) -> list[_Column]:
    """Drop axes of length 1, and split a matrix with a few columns or rows into those."""
    cells = column.cells
    if cells.dtype == object and isinstance(cells[0], list):
        try:
            cells = np.array(cells.tolist(), dtype=float)
        except (TypeError, ValueError):
            return [column]
    if cells.ndim == 1:
        return [column]
    matrix = np.squeeze(cells)
    if matrix.ndim > 2 or (matrix.ndim == 2 and min(matrix.shape) > _MOST_UNNAMED_COLUMNS):
        raise UsageError(f"{column.table.name} has shape {cells.shape}; give one score for each canary")
    if matrix.ndim < 2:
        return [_Column(column.table, column.name, matrix.ravel(), np.arange(1, matrix.size + 1))]
    parts = matrix.T if matrix.shape[1] <= matrix.shape[0] else matrix
    prefix = "" if column.name == WHOLE_RECORD else f"{column.name}."
    return [
        _Column(column.table, f"{prefix}{number}", part, np.arange(1, part.size + 1))
        for number, part in enumerate(parts, 1)
    ]


Read = tuple[NDArray[np.bool_], NDArray[np.float64]]


def _of_one(files: list[list[_Column]], member: str | None, score: str | None, notes: list[str]) -> Read:
    (columns,) = files
    two_arrays = len(columns) == 2 and columns[0].table is not columns[1].table
    if two_arrays and not (member or score or any(column.is_two_valued for column in columns)):
        ins, outs = sorted(columns, key=lambda column: _means_out(column.name.casefold()))
        notes.append(f"Guessed that {ins.name!r} holds the members' scores and {outs.name!r} the others'.")
        return _joined(ins, outs)
    given = _named(columns, score) if score else None
    flags = _member([column for column in columns if column is not given], member, notes)
    values = given or _score([column for column in columns if column is not flags], None, notes)
    return _paired(flags, values, notes)


def _of_two(files: list[list[_Column]], member: str | None, score: str | None, notes: list[str]) -> Read:
    def holds_coins(columns: list[_Column]) -> bool:
        if member:
            return any(_is_named(column, member) for column in columns)
        two_valued = [column for column in columns if column.is_two_valued]
        return bool(two_valued) and (len(columns) == 1 or any(map(_is_member, two_valued)))

    holders = [holds_coins(columns) for columns in files]
    if member and not any(holders):
        _named([*files[0], *files[1]], member)
    if sum(holders) == 1:
        first, second = files if holders[0] else files[::-1]
        flags, values = _member(first, member, notes), _score(second, score, notes)
        notes.append(f"The coins were read from {flags.table.name}, and matched with the scores row by row.")
        return _paired(flags, values, notes)
    if all(holders) and (max(map(len, files)) > 1 or files[0][0].cells.size == files[1][0].cells.size):
        raise UsageError(
            "each of the two files may hold the coins; join them into one, with a column for the coin and "
            "one for the score"
        )
    ins, outs = (_score(columns, score, notes) for columns in files)
    notes.append(f"{ins.table.name} was read as the members' scores, and {outs.table.name} as the others'.")
    return _joined(ins, outs)


def _joined(ins: _Column, outs: _Column) -> Read:
    scores = np.concatenate([ins.scores(), outs.scores()])
    return np.arange(scores.size) < ins.cells.size, scores


def _paired(flags: _Column, values: _Column, notes: list[str]) -> Read:
    if flags.cells.size != values.cells.size:
        raise UsageError(f"there are {flags.cells.size:,} coins and {values.cells.size:,} scores")
    return flags.coins(notes), values.scores()


def _is_named(column: _Column, name: str) -> bool:
    return column.name.casefold() == name.strip().casefold()


def _is_member(column: _Column) -> bool:
    return names.stem(column.name) in names.MEMBER


def _named(columns: list[_Column], name: str) -> _Column:
    for column in columns:
        if _is_named(column, name):
            return column
    known = [column.name for column in columns[:50]]
    raise UsageError(f"{columns[0].table.name}: {unknown_name('column', name, known)}")


def _member(columns: list[_Column], name: str | None, notes: list[str]) -> _Column:
    if name and columns:
        return _named(columns, name)
    found = [*filter(_is_member, columns)] or [column for column in columns if column.is_two_valued]
    return _only(found, columns, "says who is a member", "--member, or give a second file", notes)


def _score(columns: list[_Column], name: str | None, notes: list[str]) -> _Column:
    if name:
        return _named(columns, name)
    if len(columns) == 1:
        return columns[0]
    found = [column for column in columns if names.stem(column.name) in names.SCORE]
    found = found or [column for column in columns if column.may_be_score]
    return _only(found, columns, "holds the scores", "--score", notes)


def _only(found: list[_Column], columns: list[_Column], role: str, remedy: str, notes: list[str]) -> _Column:
    if len(found) != 1:
        among = f" (the columns: {listed([column.name for column in found or columns])})" * bool(columns)
        raise UsageError(f"cannot tell which column {role}; name it with {remedy}{among}")
    if found[0].name != WHOLE_RECORD:
        notes.append(f"Guessed that {found[0].name!r} {role}.")
    return found[0]
