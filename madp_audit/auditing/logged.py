"""Auditing outputs that were drawn elsewhere.

Each row gets a random key. Those with the least keys choose the events and the others certify them, so the
order of the rows does not matter and only the first kind are held in memory.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from madp_audit.auditing import pipeline
from madp_audit.auditing.attacks import AttackSet
from madp_audit.auditing.config import AuditConfig
from madp_audit.auditing.drawing.dependence import WINDOW
from madp_audit.auditing.drawing.jobs import Reader, combined
from madp_audit.auditing.observations import Observations, Repeat
from madp_audit.auditing.outcomes import Outcomes, Unread
from madp_audit.auditing.outcomes.hashing import outcome_hashes
from madp_audit.auditing.plan import Pair, Tally, Trial
from madp_audit.auditing.selection.forecast import Goal
from madp_audit.auditing.selection.pairs import PairCandidate
from madp_audit.auditing.selection.search import pilot_draws
from madp_audit.auditing.statistics.bounds import Floats
from madp_audit.auditing.statistics.ledger import Ledger
from madp_audit.errors import UsageError
from madp_audit.progress import Progress, Update, silent

Chunks = Callable[[], Iterable[Any]]
# Passes chunks on, and may look at them meanwhile.
Watch = Callable[[Iterable[Any]], Iterable[Any]]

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

    def keyed(self, watch: Watch = iter) -> Iterator[tuple[Outcomes, Floats]]:
        """The same key for the same row on every pass."""
        rng = np.random.default_rng(self.seed)
        for chunk in watch(self.chunks()):
            chunk = _outcomes_in(chunk)
            if len(chunk):
                yield chunk if self.typed else chunk.untyped(), rng.random(len(chunk))


def _outcomes_in(chunk: Any) -> Outcomes:
    if not isinstance(chunk, np.ndarray):
        return chunk if isinstance(chunk, Outcomes) else Outcomes.from_values(chunk)
    # How wide a file stores its numbers is no output of the mechanism.
    widest = {"f": np.float64, "i": np.int64, "u": np.int64 if chunk.itemsize < 8 else None}.get(
        chunk.dtype.kind
    )
    return Outcomes.from_array(chunk.astype(widest, copy=False) if widest else chunk)


class Sample:
    """The rows of a log that have the least keys, in the order of their keys."""

    def __init__(self, log: Log, progress: Progress = silent, watch: Watch = iter) -> None:
        self.log, self.rows, self.repeats, self.unread = log, 0, False, Unread()
        self._parts: list[tuple[Outcomes, Floats]] = []
        self._start, self._cutoff = b"", 1.0
        for chunk, keys in log.keyed(watch):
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


class LogSource:
    """Two logs as the pipeline's source: the rows that `samples` holds select, and the others certify."""

    def __init__(self, pair: Pair, samples: Sequence[Sample], progress: Progress) -> None:
        self._pair, self._samples, self._progress = pair, samples, progress
        self._pilots = [sample.least(pilot_draws(sample.rows, 1)) for sample in samples]
        self._fresh = [own.rows - len(keys) for own, (_, keys) in zip(samples, self._pilots, strict=True)]
        self.pilot_draws, self.raised_share = min(len(keys) for _, keys in self._pilots), 0.0

    def expected_draws(self) -> int:
        return min(self._fresh)

    def search(self, attacks: AttackSet, goal: Goal) -> tuple[PairCandidate, PairCandidate]:
        only = PairCandidate(self._pair, attacks)
        only.learn((self._pilots[0][0], self._pilots[1][0]), thorough=True)
        return only, only

    def fresh_draws(self, pair: Pair, trials: Sequence[Trial]) -> tuple[int, int]:
        return self._fresh[0], self._fresh[1]

    def read_fresh(self, tally: Tally, number: int, reader: Reader) -> Iterator[tuple[Sequence[Any], int]]:
        yield [self._read(side, reader) for side in (0, 1)], 1

    def must_stop(self, tally: Tally) -> bool:
        return False

    def _read(self, side: int, reader: Reader) -> Any:
        log, cutoff, rows = self._samples[side].log, self._pilots[side][1][-1], 0
        values: list[Any] = []
        for chunk, keys in log.keyed():
            fresh = chunk.take(np.flatnonzero(keys > cutoff))
            if len(fresh):
                with np.errstate(all="ignore"):
                    values = [combined([*values, reader(fresh)])]
                self.raised_share += fresh.raised / sum(self._fresh)
            rows += len(fresh)
            self._progress(Update(f"certifying on {log.name}", rows, self._fresh[side]))
        if rows != self._fresh[side]:
            raise UsageError(f"{log.name} changed while it was being read")
        return values[0]


def observe_logs(
    samples: Sequence[Sample], config: AuditConfig, ledger: Ledger, progress: Progress = silent
) -> Observations:
    """Audit the two logs of these samples, as the outputs on the config's one pair."""
    source = LogSource(config.pairs[0], samples, progress)
    selection = pipeline.select(source, config)
    findings = pipeline.certify(source, config, pipeline.plan(source, config, selection, ledger))
    return Observations(
        config,
        findings,
        draws=max(sample.rows for sample in samples),
        total_draws=sum(sample.rows for sample in samples),
        histogram=selection.histogram,
        pilot_draws=source.pilot_draws,
        repeat=Repeat.WITHIN_RUN if any(sample.repeats for sample in samples) else None,
        unread=samples[0].unread | samples[1].unread,
        raised_share=source.raised_share,
    )
