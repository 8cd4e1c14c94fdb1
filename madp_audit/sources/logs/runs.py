"""From the rows of a table to the outcome of each run on each side, and how many runs there were."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from itertools import islice, repeat
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from madp_audit.errors import UsageError
from madp_audit.sources.logs import names
from madp_audit.sources.logs.cells import ABSENT, Values, counts_in, packed, to_numpy
from madp_audit.sources.logs.numbers import is_count
from madp_audit.sources.logs.roles import Columns
from madp_audit.sources.logs.side import Side, Spool, as_list
from madp_audit.sources.logs.table import WHOLE_RECORD, Block, Table

MAX_ROWS_PER_RUN = 100_000
_SAMPLED_A_BLOCK = 16

Numbering = tuple[int, int] | None  # the lowest and highest run number, if all runs have whole numbers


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


def _odd_side(table: Table, column: str, labels: list[str | None]) -> UsageError:
    lines: dict[str | None, int] = {}
    for block in table:
        for line, label in zip(block.lines, table.labels(block, column).to_pylist(), strict=True):
            if label in labels:
                lines.setdefault(label, line)
        if len(lines) == len(labels):
            break
    if None in lines:
        return UsageError(f"{table.at(lines[None])}: the side column {column!r} is empty")
    found = ", ".join(f"{label!r} on {table.unit} {line}" for label, line in lines.items())
    return UsageError(f"{table.name}: the side column {column!r} must have two values, and has {found}")


def _rows_by_side(table: Table, block: Block, columns: Columns, sides: list[Side]) -> list[np.ndarray]:
    if columns.side is None:
        return [np.arange(len(block.lines))]
    first = to_numpy(pc.equal(table.labels(block, columns.side), sides[0].name))
    return [np.flatnonzero(first), np.flatnonzero(~first)]


def _outputs(table: Table, block: Block, columns: Columns) -> Values:
    """One value a row: its one output, or a dict of its several. A row with only a key has True."""
    rows = len(block.lines)
    if columns.extras:
        parts = [_outputs(table, block, replace(columns, extras=()))]
        parts += [_extra(table, block, name) for name in columns.extras]
        if all(map(_is_floats, parts)):
            return np.column_stack(parts)
        return packed(list(map(list, zip(*map(as_list, parts), strict=True))))
    if not columns.values:
        return np.full(rows, True, dtype=object)
    if len(columns.values) == 1:
        values = table.values(block, columns.values[0])
        if table.source == "records" and values.dtype == object:
            return packed([{} if value is ABSENT else value for value in values])
        return values
    present = [name for name in columns.values if name in block.columns]
    cells = table.values_of_each(block, present)
    if cells and all(present) and WHOLE_RECORD not in present and all(map(_is_floats, cells)):
        return np.rec.fromarrays(cells, dtype=[(name, float) for name in present]).view(np.ndarray)
    items = zip(*(column.tolist() for column in cells), strict=True) if cells else repeat((), rows)
    records: Any = map(dict, map(zip, repeat(present), items))
    if table.source == "records" and any(column.dtype == object for column in cells):
        records = ({key: value for key, value in each.items() if value is not ABSENT} for each in records)
    if WHOLE_RECORD in present:
        return packed([record.get(WHOLE_RECORD, record) for record in records])
    return np.fromiter(records, object, rows)


def _is_floats(values: Values) -> bool:
    return values.ndim == 1 and values.dtype == float


def _extra(table: Table, block: Block, name: str) -> Values:
    try:
        return _outputs(table, block, Columns(values=(name,)))
    except UsageError as error:
        raise UsageError(f"{error}, or leave {name!r} out by naming each output with --value") from error


def collect_rows(table: Table, columns: Columns, sides: list[Side]) -> None:
    """Fill the sides from a table in which each row is a run."""
    for block in table:
        values = _outputs(table, block, columns)
        for side, rows in zip(sides, _rows_by_side(table, block, columns, sides), strict=True):
            side.extend(packed(values[rows]) if values.dtype == object else values[rows])


def collect_keyed(table: Table, columns: Columns, sides: list[Side]) -> list[Numbering]:
    """Fill the sides from a table with a row for each released key.

    A run's rows may be anywhere in the file, so they are dealt on disk into ranges of runs that fit in
    memory. Their order is no evidence, since logs get sorted: an outcome has its keys in sorted order.
    """
    bounds, numbered = _ranges_of_runs(table, columns)
    ranges: defaultdict[tuple[int, int], list[int]] = defaultdict(list)
    ends: list[list[Any]] = [[] for _ in sides]
    with closing(Spool[list[Values]]()) as parts:
        for block in table:
            runs = _in_run_order(table.labels(block, str(columns.run)), numbered)
            values = _outputs(table, block, columns)
            values = values if _is_floats(values) else packed(as_list(values))
            fields = runs, block.lines, _keys(table, block, columns), values
            for side, rows in enumerate(_rows_by_side(table, block, columns, sides)):
                places = np.searchsorted(bounds, runs[rows])
                for place in np.unique(places).tolist():
                    ranges[side, place].append(len(parts))
                    own = rows[places == place]
                    parts.append([field[own] for field in fields])
        for (side, _), held in sorted(ranges.items()):
            runs, *others = map(np.concatenate, zip(*(parts[index] for index in held), strict=True))
            sides[side].extend(_outcomes(table, runs, *others))
            ends[side] += runs.min(), runs.max()
    return [(int(own[0]), int(own[-1])) if own and numbered else None for own in ends]


def _ranges_of_runs(table: Table, columns: Columns) -> tuple[Values, bool]:
    """The runs that part the table into ranges of about a block each, and whether all runs are numbers."""
    assert columns.run is not None
    numbered, sample = True, []
    for block in table:
        runs = table.labels(block, columns.run)
        for line in block.lines[to_numpy(runs.is_null())][:1]:
            raise UsageError(f"{table.at(line)}: the run column {columns.run!r} is empty")
        numbered = numbered and counts_in(runs) is not None
        sample += runs.take(np.linspace(0, len(runs) - 1, _SAMPLED_A_BLOCK).astype(int)).to_pylist()
    order = _in_run_order(pa.array(sample, pa.string()), numbered)
    return np.sort(order)[_SAMPLED_A_BLOCK::_SAMPLED_A_BLOCK], numbered


def _in_run_order(runs: pa.Array, numbered: bool) -> Values:
    """The runs as values that sort as the runs do."""
    counts = counts_in(runs) if numbered and len(runs) else None
    return packed(list(map(_sortable, to_numpy(runs)))) if counts is None else counts


def _sortable(run: str) -> str:
    return f"0{int(run):018}" if is_count(run) else f"1{run}"


def _keys(table: Table, block: Block, columns: Columns) -> Values:
    """Each row's label, or tuple of labels. Equal ones are one object, which is spooled once."""
    coded = [table.labels(block, name).dictionary_encode(null_encoding="encode") for name in columns.keys]
    parts = [packed(each.dictionary.to_pylist())[to_numpy(each.indices)] for each in coded]
    if len(parts) == 1:
        return parts[0]
    known: dict[Any, Any] = {}
    return packed([known.setdefault(key, key) for key in zip(*parts, strict=True)])


def _outcomes(table: Table, runs: Values, lines: Values, keys: Values, values: Values) -> Values:
    """For each run in order, the dict from its keys to their values."""
    rank = {key: place for place, key in enumerate(sorted(set(keys), key=repr))}
    ranks = np.fromiter(map(rank.__getitem__, keys), int, len(keys))
    order = np.lexsort((ranks, runs))
    same_run = runs[order][1:] == runs[order][:-1]
    for row in order[1:][same_run & (np.diff(ranks[order]) == 0)][:1]:
        raise UsageError(
            f"{table.at(lines[row])}: the key {keys[row]!r} comes twice in one run; if logs were joined, "
            "give each run its own number, and if keys have several columns, name each with --key"
        )
    starts = np.flatnonzero(np.append(True, ~same_run))
    sizes = np.diff(starts, append=len(runs))
    for row in order[starts[sizes > MAX_ROWS_PER_RUN]][:1]:
        raise UsageError(f"{table.at(lines[row])}: the run is past the limit of {MAX_ROWS_PER_RUN:,} rows")
    entries = zip(keys[order].tolist(), values[order].tolist(), strict=True)
    return np.fromiter(map(dict, map(islice, repeat(entries), sizes.tolist())), object, len(sizes))


def count_empty_runs(sides: list[Side], numberings: list[Numbering], runs: int | None) -> list[str]:
    """Add the runs without a row, and say so. Only a log with a row for each key has `numberings`."""
    if runs is None:
        return _without_run_count(sides, numberings)
    if runs < max(side.logged_runs for side in sides):
        raise UsageError(f"--runs is {runs:,}, but the log has more: {_counts(sides)}")
    for side in sides:
        side.empty_runs = runs - side.logged_runs
    if not any(side.empty_runs for side in sides):
        return []
    return [f"Of {runs:,} runs on each input, {_counts(sides)} have rows; the others released nothing."]


def require_no_skipped_runs(tables: Sequence[Table], roles: Sequence[Columns], sides: list[Side]) -> None:
    """Sides of unequal size are fine, unless their run numbers show that rows are missing."""
    rows = [side.logged_runs for side in sides]
    if rows[0] == rows[1]:
        return
    found = [
        ends for table, own in zip(tables, roles, strict=True) for ends in _numberings(table, own, sides)
    ]
    if len(found) != len(sides):
        return
    lowest, highest = zip(*found, strict=True)
    numbered_together = max(highest) - min(lowest) + 1 == sum(rows)
    if not numbered_together and sum(highest) - sum(lowest) + len(sides) > sum(rows):
        raise _run_count_needed(sides)


def _numberings(table: Table, columns: Columns, sides: list[Side]) -> list[tuple[int, int]]:
    """Of each side in the table; none unless the run column counts."""
    if columns.run is None or names.stem(columns.run) == "seed":
        return []
    ends: defaultdict[int, list[int]] = defaultdict(list)
    for block in table:
        if (runs := counts_in(table.labels(block, columns.run))) is None:
            return []
        for side, rows in enumerate(_rows_by_side(table, block, columns, sides)):
            ends[side] += [int(runs[rows].min()), int(runs[rows].max())] if len(rows) else []
    return [(min(own), max(own)) for own in ends.values()]


def _without_run_count(sides: list[Side], numberings: list[Numbering]) -> list[str]:
    same = sides[0].logged_runs == sides[1].logged_runs
    if not numberings:
        return (
            [] if same else [f"The runs number {_counts(sides)}. If runs without a row exist, give --runs."]
        )
    if same and all(ends and ends[1] - ends[0] + 1 == sides[0].logged_runs for ends in numberings):
        return [f"Guessed --runs {sides[0].logged_runs}, as no run number is skipped on either side."]
    raise _run_count_needed(sides)


def _run_count_needed(sides: list[Side]) -> UsageError:
    return UsageError(
        "a run that released nothing has no row, so give the number of runs on each input with --runs "
        f"(runs with rows: {_counts(sides)})"
    )


def _counts(sides: list[Side]) -> str:
    return " and ".join(f"{side.logged_runs:,} on {side.name!r}" for side in sides)
