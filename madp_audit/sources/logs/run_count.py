"""How often the mechanism ran. Leaving out the runs without a row would raise the chance of every other."""

from collections.abc import Sequence

from madp_audit.errors import UsageError
from madp_audit.sources.logs import names
from madp_audit.sources.logs.columns import Columns
from madp_audit.sources.logs.numbers import is_count
from madp_audit.sources.logs.side import Side
from madp_audit.sources.logs.table import Table

Numbering = tuple[int, int] | None  # the lowest and highest run number, if all runs have whole numbers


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
    found = [ends for table, own in zip(tables, roles, strict=True) for ends in _numberings(table, own)]
    if len(found) != len(sides):
        return
    lowest, highest = zip(*found, strict=True)
    numbered_together = max(highest) - min(lowest) + 1 == sum(rows)
    if not numbered_together and sum(highest) - sum(lowest) + len(sides) > sum(rows):
        raise _run_count_needed(sides)


def _numberings(table: Table, columns: Columns) -> list[tuple[int, int]]:
    """Of each side in the table; none unless the run column counts."""
    if columns.run is None or names.stem(columns.run) == "seed":
        return []
    ends: dict[str | None, tuple[int, int]] = {}
    for block in table:
        runs = table.cells.labels(block.column(columns.run))
        sides = table.cells.labels(block.column(columns.side)) if columns.side else [None] * len(runs)
        for side, run in zip(sides, runs, strict=True):
            if run is None or not is_count(run):
                return []
            number = int(run)
            low, high = ends.get(side, (number, number))
            ends[side] = min(low, number), max(high, number)
    return list(ends.values())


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
