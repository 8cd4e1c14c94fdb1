"""Noticing that draws are not independent: a stream repeats, a batch shares noise, or a counter runs.

Independent draws are equally likely in any order. So however skewed their law, a run of them equals a given
run with a chance of at most one over the number of its distinct orders. The other two tests only decide how
the target is called, so they may be approximate.

A constant output is a valid point mass. A generator that is seeded once at import looks sound to one process,
and an output that hardly varies cannot show a repeat.

A number that follows the order of the calls breaks the assumption of independence: one input's draws would
have other request numbers than its neighbour's. Selection looks for a number that keeps rising, or stays on
one side of its median. It then starts again with single calls in a random order, so that both inputs get a
random half of the request numbers. Certification does that in any case after a replay, a resume or a short
selection. Otherwise the inputs take turns in blocks, in a balanced random order. Other state between calls,
such as a cache of earlier answers, is not detected.
"""

import hashlib
import math
from collections import Counter
from dataclasses import dataclass

import numpy as np

from madp_audit.auditing.outcomes import Outcomes
from madp_audit.auditing.outcomes.hashing import Hashes, outcome_hashes

# A repeat is reported only if chance explains it less often than once in e^28, or 1e12, runs.
UNLIKELY = 28.0
WINDOW = 256
_MOST_CELLS_MARKED = 8192
_MOST_REMEMBERED = 100_000
# Independent draws turn constant in this sense with a chance of at most 2e-9.
_FIRST_DRAWS, _LATEST_DRAWS = 8, 32
_BLOCKS_COMPARED = 4
_MOST_CELLS_A_BLOCK = 2**14
# Chi-squared with three degrees of freedom passes this about once in 1e12 times.
_CLEAR = 60.0
# A standard normal passes this about as rarely.
_CLEAR_SCORE = 7.0
ROWS_TO_SHOW_DRIFT = 256
_FEWEST_ROWS, _FEWEST_ON_EACH_SIDE = 20, 16
_MOST_CELLS, _MOST_NAMES = 2**19, 512


def log_orders(hashes: Hashes) -> float:
    return math.lgamma(len(hashes) + 1) - sum(
        math.lgamma(n + 1) for n in Counter(hashes.tolist()).values() if n > 1
    )


@dataclass(frozen=True)
class Mark:
    """Stands for a run of draws."""

    digest: str
    draws: int
    log_orders: float

    @classmethod
    def of(cls, hashes: Hashes) -> "Mark":
        digest = hashlib.blake2b(hashes.astype("<u8").tobytes(), digest_size=12).hexdigest()
        return cls(digest, len(hashes), log_orders(hashes))


def start_hashes(outcomes: Outcomes) -> Hashes:
    """The hashes of the first draws of a block."""
    rows = min(WINDOW, max(_MOST_CELLS_MARKED * len(outcomes) // max(len(outcomes.leaves), 1), 32))
    return outcome_hashes(outcomes.take(slice(rows)))


class BlockMarks:
    """Remembers how blocks began, in bounded memory: a stream that cycles comes back to its start."""

    def __init__(self) -> None:
        self._seen: Counter[tuple[int, str]] = Counter()
        self._first: dict[int, list[int]] = {}
        self._latest: dict[int, list[int]] = {}
        self._blocks = 0
        self.repeated = False

    def turned_constant(self, input_number: int) -> bool:
        """Whether the latest draws on an input were all one outcome that none of its first draws was."""
        first, latest = self._first.get(input_number, []), set(self._latest.get(input_number, ()))
        return len(first) == _FIRST_DRAWS and len(latest) == 1 and latest.isdisjoint(first)

    def note_first(self, input_number: int, hashes: Hashes) -> None:
        first = self._first.setdefault(input_number, [])
        first += hashes[: _FIRST_DRAWS - len(first)].tolist()

    def add(self, input_number: int, hashes: Hashes) -> None:
        self.note_first(input_number, hashes)
        if len(hashes) >= _LATEST_DRAWS:
            self._latest[input_number] = np.unique(hashes)[:2].tolist()
        mark = Mark.of(hashes)
        key = (input_number, mark.digest)
        self._blocks += 1
        if key in self._seen or len(self._seen) < _MOST_REMEMBERED:
            self._seen[key] += 1
        copies = self._seen[key]
        self.repeated |= (copies - 1) * mark.log_orders > UNLIKELY + (copies + 1) * math.log(self._blocks)


def cycles(hashes: Hashes, least_distinct: int = 2) -> bool:
    """Whether the first draws come again later, in the same order."""
    width = min(WINDOW, len(hashes) // 3)
    start = hashes[:width]
    if len(np.unique(start)) < least_distinct or log_orders(start) <= UNLIKELY + math.log(len(hashes)):
        return False
    return start.tobytes() in hashes[width:].tobytes()


def drifting_columns(outcomes: Outcomes, block: int | None = None) -> frozenset[str]:
    """The columns that follow the order of these draws on one input, as a counter or a clock does.

    block: the rows of a batch, if they came in batches. A number that each batch repeats is no drift.
    """
    rows = min(len(outcomes), ROWS_TO_SHOW_DRIFT)
    if rows < _FEWEST_ROWS:
        return frozenset()
    rows = min(rows, max(_MOST_CELLS * len(outcomes) // max(len(outcomes.leaves), 1), 2 * _FEWEST_ROWS))
    # The first rows show a quick counter, and rows from all over show a slow one.
    samples = [np.arange(rows), np.linspace(0, len(outcomes) - 1, rows).astype(np.intp)]
    first = outcomes.take(samples[0])
    names = [name for name, count in first.column_counts()[0].items() if 2 * count > rows]
    if first.grid is None and len(names) > _MOST_NAMES:
        names = names[: _MOST_NAMES // 2] + names[-_MOST_NAMES // 2 :]
    drifts = _in_order(first.columns(names))
    if rows < len(outcomes):
        drifts |= _in_order(outcomes.take(samples[1]).columns(names))
    found = [name for name, drift in zip(names, drifts, strict=True) if drift]
    columns = {name: outcomes.column(name) for name in found}
    if not found and outcomes.grid is None:
        from madp_audit.auditing.attacks.parts import parts_that_change  # a worker does without attacks

        for part in parts_that_change(outcomes):
            if any(_in_order(part(outcomes.take(own))[:, None]) for own in samples):
                columns[str(part)] = part(outcomes)
    return frozenset(name for name, values in columns.items() if not (block and _repeats(values, block)))


def _in_order(values: np.ndarray) -> np.ndarray:
    """For each column, whether it keeps rising or falling, or stays on one side of its median for long."""
    rows = len(values)
    rises = (values[1:] > values[:-1]).sum(axis=0) - (values[1:] < values[:-1]).sum(axis=0)
    median = np.sort(values, axis=0)[rows // 2]
    above, below = values > median, values < median
    marked = np.where(above.sum(axis=0) > below.sum(axis=0), above, below)
    count = marked.sum(axis=0)
    # Wald and Wolfowitz's test of runs.
    expected = 2 * count * (rows - count) / rows
    crossings = (marked[1:] != marked[:-1]).sum(axis=0)
    stays = expected - crossings > np.maximum(_CLEAR_SCORE / rows**0.5, 0.5) * expected
    return (np.abs(rises) > _CLEAR_SCORE * ((rows + 1) / 3) ** 0.5) | (
        stays & (count >= _FEWEST_ON_EACH_SIDE)
    )


def _repeats(values: np.ndarray, block: int) -> bool:
    return len(values) > block and np.array_equal(values[block:], values[:-block], equal_nan=True)


def blocks_differ(outcomes: Outcomes, block: int) -> bool:
    """Whether the first batches of `block` rows on one input seem to follow different laws."""
    count = min(len(outcomes) // block, _BLOCKS_COMPARED)
    if count < 2:
        return False
    rows = min(block, max(_MOST_CELLS_A_BLOCK * len(outcomes) // max(len(outcomes.leaves), 1), 32))
    compared = outcomes.take((np.arange(count)[:, None] * block + np.arange(rows)).ravel())
    summaries = (compared.reduce(np.add), compared.reduce(np.maximum), compared.form_of_row)
    return any(_kruskal_wallis(values, count) > _CLEAR for values in summaries)


def _kruskal_wallis(values: np.ndarray, groups: int) -> float:
    # SciPy's would have every audit of batches import scipy.stats, which takes longer than a small audit.
    _, places, ties = np.unique(values, return_inverse=True, return_counts=True)
    ranks = (np.cumsum(ties) - ties / 2)[places].reshape(groups, -1)
    return float(ranks.size * ranks.mean(axis=1).var() / ranks.var()) if len(ties) > 1 else 0.0
