"""What will be tested on fresh draws, and at which levels. It is fixed before the first of them."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from madp_audit.auditing.events import Event
from madp_audit.auditing.statistics.bounds import Evidence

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

    def finding(self, pair: tuple[Any, Any], hits: Any, draws: Any, alpha: float) -> "Finding":
        """`hits` and `draws` are in the pair's order, and `alpha` is what the trial takes its share of."""
        own, other = (1, 0) if self.swapped else (0, 1)
        counts = (int(hits[own]), int(draws[own]), int(hits[other]), int(draws[other]))
        evidence = Evidence(*counts, alpha * self.share, self.weight)
        return Finding((pair[own], pair[other]), self.event, evidence, self.on_bits, self.swapped)


@dataclass(frozen=True)
class Finding:
    """How often an event happened on `pair[0]` and on `pair[1]`."""

    pair: tuple[Any, Any]
    event: Event
    evidence: Evidence
    on_bits: bool
    swapped: bool


@dataclass(frozen=True)
class Plan:
    pair: tuple[Any, Any]
    trials: tuple[Trial, ...]
    draws: int
    alpha: float
    early_stop: bool

    @cached_property
    def looks(self) -> list[int]:
        """The numbers of draws at which a bound may be read off. Each is twice the one before."""
        halvings = max(int(math.log2(self.draws / _FIRST_LOOK)), 0)
        return [math.ceil(self.draws / 2**halving) for halving in range(halvings, -1, -1)]

    def last_look(self, trial: Trial) -> int:
        most = MOST_DRAWS_ON_BITS if trial.ends_early else self.draws
        return max(look for look, draws in enumerate(self.looks) if draws <= most)

    def level(self, trial: Trial, look: int) -> float:
        """These add up to alpha over a trial's looks."""
        last = self.last_look(trial)
        early = (_EARLY_SHARE if self.early_stop else _INTERRUPT_SHARE) if last else 0.0
        return self.alpha * (1 - early if look == last else early / last)
