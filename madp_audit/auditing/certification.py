"""Counting the planned events on fresh draws. Only counts are kept, so memory stays flat."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Protocol

import numpy as np

from madp_audit.auditing.drawing import Drawer
from madp_audit.auditing.drawing.jobs import Reader, read_each
from madp_audit.auditing.events import count_hits
from madp_audit.auditing.plan import Finding, Plan
from madp_audit.auditing.statistics.measures import limit, measure, reference_point, refutes
from madp_audit.claims import Claim
from madp_audit.text import lower_text

_STAGE = 2
# In times the seconds that were left at the start. The first holds once a fair share is counted.
_OVERRUN, _LONGEST_OVERRUN, _FAIR_SHARE = 1.3, 5.0, 0.2


class Watcher(Protocol):
    """Sees the certifying draws too. Its reader is None once it has seen enough."""

    @property
    def reader(self) -> Reader | None: ...

    def add(self, sides: Sequence[Any]) -> None:
        """Take what the reader made of some draws on each input."""


@dataclass(frozen=True)
class Counts:
    """Hits for each input and trial: in all at each finished look, and in the first `blocks` of the next.

    They are replaced as a whole, so that an interrupt cannot leave them half updated.
    """

    looks: tuple[np.ndarray, ...] = ()
    pending: np.ndarray | int = 0
    blocks: int = 0


@dataclass
class Tally:
    plan: Plan
    counts: Counts = field(default_factory=Counts)

    @property
    def looks(self) -> tuple[np.ndarray, ...]:
        return self.counts.looks

    @property
    def draws(self) -> int:
        return self.plan.looks[len(self.looks) - 1] if self.looks else 0

    @property
    def finished(self) -> bool:
        return len(self.looks) == len(self.plan.looks)

    def findings(self) -> list[Finding]:
        plan, found = self.plan, []
        for place, trial in enumerate(plan.trials if self.looks else ()):
            look = min(len(self.looks) - 1, plan.last_look(trial))
            hits, draws = self.looks[look][:, place], [plan.looks[look]] * 2
            found.append(trial.finding(plan.pair, hits, draws, plan.level(trial, look)))
        return found


@dataclass(frozen=True)
class Certifier:
    """`on_change` is called whenever the tally has moved on. `show_bound` costs a few milliseconds a look."""

    drawer: Drawer
    claim: Claim
    bits_decide: bool
    on_change: Callable[[], None]
    show_bound: bool

    def run(self, tally: Tally, number: int, watchers: Sequence[Watcher] = ()) -> None:
        """Carry on until the last look, an early stop or the end of the time. `number` sets the seeds."""
        allowed = (self.drawer.budget.elapsed, self.drawer.budget.seconds_left)
        while not (tally.finished or self.drawer.repeats or self._may_stop(tally)):
            if not self._next_look(tally, number, watchers, *allowed):
                return
            if self.show_bound and not tally.plan.trials[0].on_bits:
                bound = tally.findings()[0].evidence.epsilon_lower(reference_point(self.claim).delta)
                self.drawer.detail = f"epsilon >= {lower_text(bound)} so far"

    def _next_look(
        self, tally: Tally, number: int, watchers: Sequence[Watcher], start: float, seconds: float
    ) -> bool:
        plan, look = tally.plan, len(tally.looks)
        active = [place for place, trial in enumerate(plan.trials) if look <= plan.last_look(trial)]
        watching = {watcher: own for watcher in watchers if (own := watcher.reader)}
        counter = partial(count_hits, [plan.trials[place].event for place in active])
        reader = partial(read_each, [counter, *watching.values()])
        inputs = self.drawer.inputs.numbers(plan.pair)
        draws = plan.looks[look] - tally.draws
        for answer in self.drawer.answers(
            (_STAGE, number, look), inputs, [reader] * 2, draws, tally.counts.blocks
        ):
            hits = np.zeros((2, len(plan.trials)), dtype=np.int64)
            hits[:, active], *seen = zip(*answer.values, strict=True)
            for watcher, sides in zip(watching, seen, strict=True):
                watcher.add(sides)
            tally.counts = Counts(
                tally.looks, tally.counts.pending + hits, tally.counts.blocks + answer.blocks
            )
            self.on_change()
            overrun = _OVERRUN if tally.draws >= _FAIR_SHARE * plan.draws else _LONGEST_OVERRUN
            if look and self.drawer.budget.elapsed > start + overrun * seconds:
                return False
        tally.counts = Counts(
            (*tally.looks, np.asarray(tally.counts.pending + (tally.looks[-1] if look else 0)))
        )
        return True

    def _may_stop(self, tally: Tally) -> bool:
        only_bits = all(trial.on_bits for trial in tally.plan.trials)
        deciding = [f for f in tally.findings() if self.bits_decide or only_bits or not f.on_bits]
        return tally.plan.early_stop and any(self._refutes(finding) for finding in deciding)

    def _refutes(self, finding: Finding) -> bool:
        counts = finding.evidence
        # The exact bound is slow, and is never much above the plain estimate.
        rough = measure(self.claim, counts.hits / counts.draws, (counts.other_hits + 1) / counts.other_draws)
        return bool(rough > limit(self.claim)) and refutes(counts, self.claim)
