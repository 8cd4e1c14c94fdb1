"""Cells of outcomes on which the privacy loss is estimated, and bands that hold for all of them at once."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from madp_audit.auditing.attacks import AttackSet, Score
from madp_audit.auditing.attacks.columns import Column
from madp_audit.auditing.binning import Gaps, cell_counts, resolution_of
from madp_audit.auditing.events import Event
from madp_audit.auditing.outcomes import Outcomes
from madp_audit.auditing.outcomes.alphabet import describe, loose_key
from madp_audit.auditing.outcomes.hashing import outcome_hashes
from madp_audit.auditing.selection.forecast import Goal
from madp_audit.auditing.selection.pairs import PairCandidate
from madp_audit.auditing.statistics.bounds import Floats, binomial_lower, binomial_upper
from madp_audit.claims import ApproximateDP

_MOST_BINS = 256
_HALVINGS = 80


class Cells(ABC):
    @abstractmethod
    def count(self, outcomes: Outcomes) -> Counter[tuple[Hashable, str]]:
        """For each cell that is met: (its key, its name) and how many of the outcomes fall in it."""


class Values(Cells):
    """One cell for each value."""

    def count(self, outcomes: Outcomes) -> Counter[tuple[Hashable, str]]:
        _, rows, counts = np.unique(outcome_hashes(outcomes), return_index=True, return_counts=True)
        found: Counter[tuple[Hashable, str]] = Counter()
        for row, count in zip(rows.tolist(), counts.tolist(), strict=True):
            found[loose_key(outcomes, row), describe(outcomes, row)] += count
        return found


@dataclass(frozen=True, eq=False)
class Bins(Cells):
    score: Score
    edges: Floats

    def count(self, outcomes: Outcomes) -> Counter[tuple[Hashable, str]]:
        counts = cell_counts(self.score(outcomes), self.edges).tolist()
        return Counter({(place, self._name(place)): count for place, count in enumerate(counts) if count})

    def _name(self, place: int) -> str:
        if place > len(self.edges):
            return str(Event(self.score, None, None, negated=True))
        ends = [None, *self.edges.tolist(), None]
        return str(Event(self.score, ends[place], ends[place + 1]))


def choose_cells(pilot: tuple[Outcomes, Outcomes], draws: int) -> Cells:
    """Values if the pilot keeps meeting the same ones. Else bins of y, or of the best attack's score."""
    both = Outcomes.join(pilot)
    _, counts = np.unique(outcome_hashes(both), return_counts=True)
    once = int((counts == 1).sum())
    if once <= len(both) / 100 or (not both.has_floats and once <= len(both) / 3):
        return Values()
    score: Score = Column("y")
    if np.isnan(score(both)).mean() > 0.5:
        candidate = PairCandidate((None, None), AttackSet("skip"))
        candidate.learn(pilot, thorough=False)
        score = candidate.real_trials(Goal(ApproximateDP(0.0), 0.05, draws), 1.0)[0].event.score
    return Bins(score, _edges([score(side) for side in pilot], min(round(draws ** (1 / 3)), _MOST_BINS)))


def _edges(sides: list[Floats], bins: int) -> Floats:
    """Equal masses, finer in the tails, with cuts at atoms and just past each input's last draws."""
    both = np.concatenate(sides)
    gaps = Gaps(both, resolution_of(both))
    size = len(gaps.values)
    tails = size / bins / 2.0 ** np.arange(1, 4)
    ranks = [np.arange(1, bins) * size / bins, tails, size - tails, gaps.around_atoms(bins)]
    for values in (side[np.isfinite(side)] for side in sides):
        below, up_to = (
            np.searchsorted(gaps.values, [values.min(), values.max()]) if len(values) else (0, size)
        )
        ranks.append(
            np.array([below * 0.7, size - (size - up_to - 1) * 0.7])[[below > 12, size - up_to > 12]]
        )
    return gaps.edges(np.concatenate(ranks))


def chance_bounds(hits: Any, draws: int, alpha: float) -> tuple[Floats, Floats]:
    """Bounds that hold for every cell at once, however many there are, with chance 1 - alpha.

    A cell of chance p is missed with probability at most alpha * p, and those chances add up to 1.
    """
    hits = np.asarray(hits, dtype=float)
    high = binomial_upper(hits, draws, alpha / 2 * np.maximum(hits, 1) / draws)
    # The level may only use a guess that the bound then exceeds. That covers the chances below the guess
    # too, as with two hits or more the tail falls faster than the chance.
    low, guess = np.zeros(hits.shape), hits / draws
    waiting = np.flatnonzero(hits > 1)
    for _ in range(_HALVINGS):
        if len(waiting):
            guess[waiting] /= 2
            bound = binomial_lower(hits[waiting], draws, alpha / 2 * guess[waiting])
            low[waiting] = np.where(bound >= guess[waiting], bound, 0.0)
            waiting = waiting[bound < guess[waiting]]
    return low, high
