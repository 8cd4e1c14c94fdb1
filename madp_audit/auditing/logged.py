"""Auditing outputs that were drawn elsewhere.

Each row gets a random key. Those with the least keys choose the events and the others certify them, so the
order of the rows does not matter and only the first kind are held in memory.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from madp_audit.auditing.drawing.repeats import WINDOW
from madp_audit.auditing.events import Event, count_hits
from madp_audit.auditing.observations import Observations, Repeat
from madp_audit.auditing.outcomes import Outcomes, Unread
from madp_audit.auditing.outcomes.hashing import outcome_hashes
from madp_audit.auditing.question import Question
from madp_audit.auditing.selection.contender import Arsenal, Contender
from madp_audit.auditing.selection.forecast import Goal
from madp_audit.auditing.selection.search import pilot_draws
from madp_audit.auditing.statistics.bounds import Floats
from madp_audit.errors import UsageError
from madp_audit.progress import Progress, Update

Chunks = Callable[[], Iterable[Any]]

_MOST_ROWS, _MOST_NUMBERS, _FEWEST_ROWS = 300_000, 3_000_000, 8
# Each form takes far more memory and time than a number does.
_MANY_FORMS, _MOST_ROWS_OF_MANY_FORMS = 1000, 20_000


@dataclass(frozen=True)
class Log:
    """`typed`: whether 1 and 1.0 are different outputs, as they are in a list and not in an array."""

    name: str
    chunks: Chunks
    seed: np.random.SeedSequence
    typed: bool

    def keyed(self) -> Iterator[tuple[Outcomes, Floats]]:
        """The same key for the same row on every pass."""
        rng = np.random.default_rng(self.seed)
        for chunk in self.chunks():
            chunk = _outcomes_in(chunk)
            if len(chunk):
                yield chunk if self.typed else chunk.untyped(), rng.random(len(chunk))


def _outcomes_in(chunk: Any) -> Outcomes:
    if not isinstance(chunk, np.ndarray):
        return Outcomes.from_values(chunk)
    # How wide a file stores its numbers is no output of the mechanism.
    widest = {"f": np.float64, "i": np.int64, "u": np.int64 if chunk.itemsize < 8 else None}.get(
        chunk.dtype.kind
    )
    return Outcomes.from_array(chunk.astype(widest, copy=False) if widest else chunk)


class Sample:
    """The rows of a log that have the least keys, in the order of their keys."""

    def __init__(self, log: Log, progress: Progress) -> None:
        self.rows, self.repeats, self.unread = 0, False, Unread()
        self._parts: list[tuple[Outcomes, Floats]] = []
        self._start, self._cutoff = b"", 1.0
        for chunk, keys in log.keyed():
            self._look_for_repeats(chunk)
            self.rows += len(chunk)
            self.unread |= chunk.unread
            self._offer(chunk, keys)
            progress(Update(f"reading {log.name}", 0, 1, f"{self.rows:,} rows"))
        if self.rows < 2:
            raise UsageError(
                f"an audit needs at least 2 outputs for each input, but {log.name} has {self.rows}"
            )

    def least(self, count: int) -> tuple[Outcomes, Floats]:
        """The first `count` rows, or as many as there is room for. The others are let go."""
        keys = np.concatenate([keys for _, keys in self._parts])
        order = np.argsort(keys)
        rows = Outcomes.join([part for part, _ in self._parts])
        order = order[: min(count, _room(rows, order))]
        if len(order) < len(keys):
            self._cutoff = float(keys[order[-1]])
        self._parts = [(rows.take(order), keys[order])]
        return self._parts[0]

    def _offer(self, chunk: Outcomes, keys: Floats) -> None:
        wanted = np.flatnonzero(keys < self._cutoff)
        if len(wanted):
            self._parts.append((chunk.take(wanted), keys[wanted]))
        sizes = [len(part) + len(part.leaves) for part, _ in self._parts]
        if sum(sizes) > 1.5 * sizes[0]:
            self.least(_MOST_ROWS)

    def _look_for_repeats(self, chunk: Outcomes) -> None:
        """A log that holds the same run twice. Only varied rows count, as sorting can line up the others."""
        if self.rows and not self._start:
            return
        hashes = outcome_hashes(chunk)
        if not self.rows and len(np.unique(hashes[: WINDOW // 4])) == WINDOW // 4:
            self._start, hashes = hashes[: WINDOW // 4].tobytes(), hashes[1:]
        self.repeats |= bool(self._start) and chunk.has_floats and self._start in hashes.tobytes()


def _room(rows: Outcomes, order: np.ndarray) -> int:
    """How many to keep. No later row has a say in it, or the rows that certify would not be a fair sample."""
    room = max(int(np.searchsorted(np.cumsum(rows.widths[order]), _MOST_NUMBERS)) + 1, _FEWEST_ROWS)
    if len(rows.forms) > _MANY_FORMS:
        firsts = np.sort(np.unique(rows.form_of_row[order], return_index=True)[1])
        room = min(room, max(int(firsts[_MANY_FORMS]) + 1, _MOST_ROWS_OF_MANY_FORMS))
    return min(room, _MOST_ROWS)


def observe_logs(
    logs: Sequence[Log], samples: Sequence[Sample], question: Question, progress: Progress
) -> Observations:
    """Choose events on the sample of each of two logs, and count them on the other rows."""
    pair = (logs[0].name, logs[1].name)
    pilots = [sample.least(pilot_draws(sample.rows, 1)) for sample in samples]
    finals = [sample.rows - len(keys) for sample, (_, keys) in zip(samples, pilots, strict=True)]
    contender = Contender(pair, Arsenal(question.floats))
    contender.learn((pilots[0][0], pilots[1][0]), thorough=True)
    goal = Goal(question.claim, question.alpha, min(finals))
    trials = contender.trials(goal)
    events = [trial.event for trial in trials]
    counts = np.array(
        [
            _count(log, events, keys[-1], final, progress)
            for log, (_, keys), final in zip(logs, pilots, finals, strict=True)
        ]
    )
    hits, raised = counts[:, :-1], counts[:, -1]
    return Observations(
        question,
        [trial.finding(pair, hits[:, place], finals, question.alpha) for place, trial in enumerate(trials)],
        draws=max(sample.rows for sample in samples),
        total_draws=sum(sample.rows for sample in samples),
        histogram=contender.histogram(trials[0]),
        pilot_draws=min(len(keys) for _, keys in pilots),
        repeat=Repeat.WITHIN_RUN if any(sample.repeats for sample in samples) else None,
        unread=samples[0].unread | samples[1].unread,
        raised_share=float(raised.sum() / max(sum(finals), 1)),
    )


def _count(log: Log, events: list[Event], cutoff: float, expected: int, progress: Progress) -> np.ndarray:
    """The hits of each event on the rows that certify, and then how many of those rows are exceptions."""
    hits, rows = np.zeros(len(events) + 1, dtype=np.int64), 0
    for chunk, keys in log.keyed():
        fresh = np.flatnonzero(keys > cutoff)
        if len(fresh):
            outcomes = chunk.take(fresh)
            with np.errstate(all="ignore"):
                hits += [*count_hits(events, outcomes), outcomes.raised]
        rows += len(fresh)
        progress(Update(f"certifying on {log.name}", rows, expected))
    if rows != expected:
        raise UsageError(f"{log.name} changed while it was being read")
    return hits
