"""The one path of every audit: select events, plan their tests, and certify them on fresh draws.

Live draws, logs, a replay and an interrupted run differ only in their source, or in skipping the first step.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import numpy as np

from madp_audit.auditing.attacks import AttackSet
from madp_audit.auditing.config import AuditConfig
from madp_audit.auditing.drawing.jobs import Reader, read_each
from madp_audit.auditing.events import count_hits
from madp_audit.auditing.plan import Finding, Pair, Plan, Tally, Trial
from madp_audit.auditing.selection.forecast import Goal
from madp_audit.auditing.selection.pairs import BITS_SHARE, PairCandidate
from madp_audit.auditing.statistics.evidence import limit, measure, refutes
from madp_audit.auditing.statistics.ledger import Ledger

_MOST_DRAWS_FOR_BITS = 20_000


class Source(Protocol):
    """Outputs on pairs of inputs. No draw that `search` has seen may ever come from `read_fresh`."""

    def expected_draws(self) -> int:
        """About how many draws on each input the search will leave. It is called once, before the search."""

    def search(self, attacks: AttackSet, goal: Goal) -> tuple[PairCandidate, PairCandidate]:
        """The most promising pair, and the most promising one for a leak through float bits."""

    def fresh_draws(self, pair: Pair, trials: Sequence[Trial]) -> tuple[int, int | None]:
        """How many draws will certify, as a plan's `draws` and `other_draws`."""

    def read_fresh(self, tally: Tally, number: int, reader: Reader) -> Iterator[tuple[Sequence[Any], int]]:
        """What `reader` makes of the rest of the tally's next look: for each input, and of how many blocks.

        `number` tells the tallies of one audit apart.
        """

    def must_stop(self, tally: Tally) -> bool:
        """Whether to give up the next look, for a reason that has nothing to do with the counts."""


class Watcher(Protocol):
    """Sees the certifying draws on the main pair too. Its reader is None once it has seen enough."""

    @property
    def reader(self) -> Reader | None: ...

    def add(self, sides: Sequence[Any]) -> None:
        """Take what the reader made of some draws on each input."""


@dataclass(frozen=True)
class Selection:
    """The trials for one pair, and those for float bits if they leak on another.

    histogram: the selection draws along the score of the first trial.
    """

    pair: Pair
    trials: tuple[Trial, ...]
    on_other_pair: "Selection | None" = None
    histogram: np.ndarray | None = None


def select(source: Source, config: AuditConfig, share: float = 1.0) -> Selection:
    """Choose a pair and events, which get `share` of alpha. A declared law adds one with its own share."""
    goal = Goal(config.claim, config.alpha * share, source.expected_draws())
    best, leaky = source.search(AttackSet(config.floats, config.declared, config.aims), goal)
    on_bits = tuple(leaky.bit_trials(goal))
    trials = (
        *best.real_trials(goal, share - BITS_SHARE * len(on_bits)),
        *best.law_trials(goal, config.declaration_share),
    )
    if leaky is best or not on_bits:
        return Selection(best.pair, trials + on_bits, None, best.histogram(trials[0]))
    return Selection(best.pair, trials, Selection(leaky.pair, on_bits), best.histogram(trials[0]))


def plan(source: Source, config: AuditConfig, selection: Selection, ledger: Ledger) -> list[Tally]:
    """Fix the numbers of draws and draw the levels. The main pair's tally comes last."""
    draws, other_draws = source.fresh_draws(selection.pair, selection.trials)
    other = selection.on_other_pair
    apart = min(draws // 10, _MOST_DRAWS_FOR_BITS) if other else 0
    sizes = [(other, apart)] if other and apart else []
    return [
        Tally(Plan(own.pair, own.trials, size, ledger.alpha, config.early_stop, other_draws), ledger)
        for own, size in (*sizes, (selection, draws - apart))
    ]


def certify(
    source: Source,
    config: AuditConfig,
    tallies: Sequence[Tally],
    watchers: Sequence[Watcher] = (),
    after_look: Callable[[Tally], None] = lambda tally: None,
) -> list[Finding]:
    """Count the planned events until the last look, an early stop, or the source's end."""
    for number, tally in enumerate(tallies):
        while not (tally.finished or source.must_stop(tally) or _stops_early(tally, config)):
            if not _count_look(source, tally, number, watchers if tally is tallies[-1] else ()):
                break
            after_look(tally)
    return findings_of(tallies)


def findings_of(tallies: Sequence[Tally]) -> list[Finding]:
    return [finding for tally in tallies for finding in tally.findings()]


def _count_look(source: Source, tally: Tally, number: int, watchers: Sequence[Watcher]) -> bool:
    """Whether the look was finished."""
    watching = {watcher: own for watcher in watchers if (own := watcher.reader)}
    counter = partial(count_hits, [tally.plan.trials[place].event for place in tally.active])
    for values, blocks in source.read_fresh(tally, number, partial(read_each, [counter, *watching.values()])):
        hits, *seen = zip(*values, strict=True)
        for watcher, sides in zip(watching, seen, strict=True):
            watcher.add(sides)
        tally.add(hits, blocks)
        if source.must_stop(tally):
            return False
    tally.finish_look()
    return True


def _stops_early(tally: Tally, config: AuditConfig) -> bool:
    bits_decide = config.floats == "fail" or all(trial.on_bits for trial in tally.plan.trials)
    for finding in tally.findings() if tally.plan.early_stop else ():
        counts = finding.evidence
        # The exact bound is slow, and is never much above the plain estimate.
        rough = measure(
            config.claim, counts.hits / counts.draws, (counts.other_hits + 1) / counts.other_draws
        )
        if (
            (bits_decide or not finding.on_bits)
            and rough > limit(config.claim)
            and refutes(counts, config.claim)
        ):
            return True
    return False
