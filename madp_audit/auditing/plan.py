"""What is tested on fresh draws and at which levels, fixed before the first of them, and its counts."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from madp_audit.auditing.events import Event
from madp_audit.auditing.statistics.evidence import EventCounts
from madp_audit.auditing.statistics.ledger import Ledger

Pair = tuple[Any, Any]

_FIRST_LOOK = 32
# The share of alpha for the looks before the last. Without early stopping only an interrupt uses them.
_EARLY_SHARE, _INTERRUPT_SHARE = 0.1, 0.01
# Reading bits costs more than drawing, and a leak through them is no rarity.
MOST_DRAWS_ON_BITS = 2_000_000


@dataclass(frozen=True)
class Trial:
    """An event that should be likelier on the pair's first input, or with `swapped` on its second."""

    event: Event
    swapped: bool
    on_bits: bool
    share: float
    weight: float

    @property
    def ends_early(self) -> bool:
        return self.on_bits and self.share < 0.5


@dataclass(frozen=True)
class Finding:
    """How often an event happened on `pair[0]` and on `pair[1]`."""

    pair: Pair
    event: Event
    evidence: EventCounts
    on_bits: bool
    swapped: bool


@dataclass(frozen=True)
class Plan:
    """Trials on one pair, each with its share of `alpha`.

    `other_draws` is for draws that exist already: the second input's own number, counted in a single look.
    """

    pair: Pair
    trials: tuple[Trial, ...]
    draws: int
    alpha: float
    early_stop: bool
    other_draws: int | None = None

    @cached_property
    def looks(self) -> list[int]:
        """The numbers of draws at which a bound may be read off. Each is twice the one before."""
        halvings = 0 if self.other_draws else max(int(math.log2(self.draws / _FIRST_LOOK)), 0)
        return [math.ceil(self.draws / 2**halving) for halving in range(halvings, -1, -1)]

    def levels(self, trial: Trial, ledger: Ledger) -> list[float]:
        """Draw the level of each look at the trial. It may have fewer looks than the plan."""
        most = MOST_DRAWS_ON_BITS if trial.ends_early and not self.other_draws else self.draws
        early_looks = sum(draws <= most for draws in self.looks) - 1
        early = (_EARLY_SHARE if self.early_stop else _INTERRUPT_SHARE) if early_looks else 0.0
        own = ledger.set_aside(trial.share * self.alpha / ledger.alpha)
        return [own.draw(early, tests=early_looks)] * early_looks + [own.draw(1 - early)]


@dataclass(frozen=True)
class Hits:
    """Hits for each input and trial: in all at each finished look, and in the first `blocks` of the next.

    They are replaced as a whole, so that an interrupt cannot leave them half updated.
    """

    looks: tuple[np.ndarray, ...] = ()
    pending: np.ndarray | int = 0
    blocks: int = 0


class Tally:
    """A plan that has drawn its levels from the ledger, with its hits so far."""

    def __init__(self, plan: Plan, ledger: Ledger, hits: Hits | None = None) -> None:
        self.plan, self.hits = plan, hits or Hits()
        self._levels = [plan.levels(trial, ledger) for trial in plan.trials]

    @property
    def look(self) -> int:
        """How many looks are finished."""
        return len(self.hits.looks)

    @property
    def draws(self) -> int:
        return self.plan.looks[self.look - 1] if self.look else 0

    @property
    def finished(self) -> bool:
        return self.look == len(self.plan.looks)

    @property
    def active(self) -> list[int]:
        """The places of the trials that the next look counts."""
        return [place for place, levels in enumerate(self._levels) if self.look < len(levels)]

    def add(self, active_hits: Any, blocks: int) -> None:
        """Add the hits of the active trials on each input, from some blocks of the next look."""
        hits = np.zeros((2, len(self.plan.trials)), dtype=np.int64)
        hits[:, self.active] = active_hits
        self.hits = Hits(self.hits.looks, self.hits.pending + hits, self.hits.blocks + blocks)

    def finish_look(self) -> None:
        looks = self.hits.looks
        self.hits = Hits((*looks, np.asarray(self.hits.pending + (looks[-1] if looks else 0))))

    def findings(self) -> list[Finding]:
        """Each trial at its last finished look."""
        return [self._finding(place) for place in range(len(self.plan.trials))] if self.look else []

    def _finding(self, place: int) -> Finding:
        plan, trial, levels = self.plan, self.plan.trials[place], self._levels[place]
        look = min(self.look, len(levels)) - 1
        hits, draws = (
            self.hits.looks[look][:, place].tolist(),
            (plan.looks[look], plan.other_draws or plan.looks[look]),
        )
        own, other = (1, 0) if trial.swapped else (0, 1)
        counts = EventCounts(hits[own], draws[own], hits[other], draws[other], levels[look], trial.weight)
        return Finding((plan.pair[own], plan.pair[other]), trial.event, counts, trial.on_bits, trial.swapped)
