"""Fields that count the rows or say when they were written. Those tell two logs apart without any leak.

A request number or a timestamp tells two logs apart without any leak. A column, field, attribute or list item
that is one of these is left out and named in a note, as long as another remains:

- whole numbers, also in text such as `req-17`, that lie too close together never to repeat by chance, in any
  order;
- numbers that rise or fall with the rows more steadily than sorted draws can;
- dates, times, seconds since 1970, or values under a name such as `ts` or `id`, that advance evenly with the
  rows.

Whether a row has the field is still audited, and so is any text that varies beside a counter. A field that
only may be a counter, as an output by which the log is sorted may, is audited both ways. If the claim is
broken only with it, the logs are refused. JSON text and a line such as `req-17: 3.2` are taken apart, so a
counter may stand in one text with the output. An object is audited as a copy whose counter is 0, so its class
and its properties still count.
"""

from collections.abc import Callable
from enum import IntEnum
from typing import Any

import numpy as np

from madp_audit.auditing.reconciling import text
from madp_audit.auditing.reconciling.survey import FieldCounts, Reservoir
from madp_audit.auditing.statistics.bounds import Floats
from madp_audit.sources.logs import names

_FEWEST_ROWS, _ROWS_FOR_TAILS, _MANY_VALUES = 12, 300, 20
_MOST = 0.9  # of a field's values; the others may be errors or stray text
# Independent draws that should have repeated this often, and never did, are no independent draws.
_REPEATS = 6


class Counts(IntEnum):
    """Whether a field counts. A log that is sorted by a real output can look as if it did."""

    NO = 0
    MAYBE = 1
    SURELY = 2


def counts(tally: FieldCounts, name: str) -> Counts:
    """Whether one side's values of the field `name` are a counter, an id or a timestamp."""
    most = max(_FEWEST_ROWS, _MOST * (tally.count - tally.missing))
    named = names.is_stamp(name)
    times, numbered = _read(tally.texts, text.seconds), _read(tally.texts, _last_number)
    texts = tally.texts.offered / max(len(tally.texts.values), 1)  # what one in the sample stands for
    if len(times[0]) * texts >= most:
        return _by_course(*times, named, timed=True)
    if tally.wholes.offered >= most and _never_repeats(tally.wholes):
        return Counts.SURELY
    if tally.numbers.offered >= most:
        rows, values = _read(tally.numbers, float)
        return _by_course(rows, values, named, timed=_since_1970(values))
    # Names such as job3 may stand for whole batches of rows.
    if len(numbered[0]) * texts >= most and _trends(numbered[1]):
        return max(Counts.MAYBE, _by_course(*numbered, named, timed=False))
    return Counts.MAYBE if _are_ids(tally.texts, name) else Counts.NO


def _read(held: Reservoir, number_of: Callable[[Any], float | None]) -> tuple[np.ndarray, Floats]:
    """In the order of the log, the sampled rows that have a finite number, and those numbers."""
    order = np.argsort(held.rows)
    numbers = np.array(list(map(number_of, held.values[order])), dtype=float)
    return held.rows[order][np.isfinite(numbers)], numbers[np.isfinite(numbers)]


def _last_number(value: Any) -> float | None:
    return found[1] if isinstance(value, str) and (found := text.numbered(value)) else None


def templates(tally: FieldCounts) -> set[str]:
    """What stands around the numbers in text such as req-17."""
    return {each for each in map(text.masked, tally.texts.values) if isinstance(each, str)}


def _are_ids(texts: Reservoir, name: str) -> bool:
    """Whether they all differ, and are in order or under a name such as uuid."""
    labels = [(len(str(value)), str(value)) for value in texts.values[np.argsort(texts.rows)]]
    all_differ = len(set(labels)) == len(labels) >= _FEWEST_ROWS
    return all_differ and (names.is_stamp(name) or labels == sorted(labels))


def _since_1970(values: Floats) -> bool:
    """Whether these are the years 2001 to 2065 in seconds, or in their thousandth parts."""
    return any(
        ((unit <= values) & (values < 3 * unit)).sum() > _MOST * len(values)
        for unit in (1e9, 1e12, 1e15, 1e18)
    )


def _never_repeats(wholes: Reservoir) -> bool:
    """Whether whole numbers lie too close together to be all different by chance, in whatever order."""
    if np.abs(wholes.values).max() >= 2**53 or not (gaps := np.diff(np.sort(wholes.values))).all():
        return False
    # The median, because several workers may count in ranges that lie far apart.
    slots = min(gaps.sum(), 3 * len(gaps) * np.median(gaps)) / np.gcd.reduce(gaps.astype(np.int64))
    return bool(len(gaps) * wholes.offered / (2 * slots) >= _REPEATS)


def _by_course(rows: np.ndarray, values: Floats, named: bool, timed: bool) -> Counts:
    if len(values) < _FEWEST_ROWS or np.abs(values).max() > 1e100:
        return Counts.NO
    different = len(np.unique(values))
    distinct, trends = different > 0.95 * len(values), _trends(values)
    if distinct and trends and _keeps_pace(rows, values):
        return Counts.SURELY
    low, near_low, lower, upper, near_high, high = np.quantile(values, [0.01, 0.05, 0.25, 0.75, 0.95, 0.99])
    # Noise thins out in its tails, and a clock does not.
    thin = [tail / 0.04 > 3 * (upper - lower) / 0.5 for tail in (near_low - low, high - near_high)]
    if all(thin):
        return Counts.NO
    named &= distinct
    if not trends:
        return Counts.MAYBE if timed or named else Counts.NO
    # A few dates without a time of day may well be outputs.
    ticks = timed and (different >= _MANY_VALUES or (values % text.DAY).any())
    if not any(thin) and ((ticks and named) or ((ticks or named) and len(values) >= _ROWS_FOR_TAILS)):
        return Counts.SURELY
    return Counts.MAYBE if timed or named or different >= _MANY_VALUES else Counts.NO


def _keeps_pace(rows: np.ndarray, values: Floats) -> bool:
    """Whether they advance more steadily than sorted draws can, whose gaps are exponential under any law."""
    spans = np.diff(rows)
    paces = np.diff(values) / spans
    sizes = (np.abs(paces[1:]) + np.abs(paces[:-1])) / 2 * np.sqrt(1 / spans[1:] + 1 / spans[:-1])
    changes = np.divide(np.abs(np.diff(paces)), sizes, out=np.ones(len(sizes)), where=sizes > 0)
    # For sorted draws the median is about 0.67, with a standard error of 0.9 / sqrt(count).
    return bool(changes.max() < 1e-6 or np.median(changes) < 0.67 - 4.5 / np.sqrt(len(changes)))


def _trends(values: Floats) -> bool:
    """Whether they rise or fall with the rows, apart from restarts and from workers that overtake."""
    steps = np.sign(np.diff(values))
    if not steps.any():
        return False
    ranks = np.unique(values, return_inverse=True)[1]
    with_rows = np.corrcoef(ranks, np.arange(len(ranks)))[0, 1]
    return bool(abs(steps.sum()) > 0.8 * np.abs(steps).sum() or abs(with_rows) > 0.9)
