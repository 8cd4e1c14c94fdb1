"""One attack with its pilot histogram, where an event on it may begin and end, and the best such events."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from madp_audit.auditing.attacks import Training
from madp_audit.auditing.attacks.family import Attack
from madp_audit.auditing.binning import LARGEST, Gaps, cell_counts, resolution_of
from madp_audit.auditing.events import Event
from madp_audit.auditing.outcomes import Outcomes
from madp_audit.auditing.selection.forecast import Goal, smooth_tails
from madp_audit.auditing.statistics.bounds import Floats
from madp_audit.auditing.statistics.evidence import measure
from madp_audit.claims import ApproximateDP

Places = NDArray[np.intp]

_FEW_CELLS = 12
# By how many standard errors a pilot estimate is doubted: more where more events were looked at.
_CAUTION_PLAIN = 0.3
_CAUTION_FEW = 1.0
_CAUTION_FINAL = 1.4
_CAUTION_SMOOTH = 2.0
_CAUTION_MANY = 3.5
_CAUTION_CLEAR = 4.5
_CAUTION_FOR_INTERVALS = 0.7
_CAUTION_FOR_FITTED = 0.75
_CAUTION_FOR_NONPARAMETRIC = 1.0
# A one-sided run is no accident at this many times the usual length of one, in a tail and elsewhere.
# The longest of n runs is longer by ln(n) times that.
_LONG_TAIL_RUN, _LONG_RUN = 6, 14
_FEWEST_EXPECTED = 0.5
_HOPELESS = -100.0
# The share of one input's draws in a bulk event, and how many of the other's are too few to go by.
_BULK, _FEW_HITS = (0.45, 0.8), 40

_EVERY_GAP_UP_TO = 160
_LOGIT_STEP = 0.125
_PAST_AN_EDGE = np.array([0, 2, 4, 8, 16, 32])


@dataclass(frozen=True)
class Choice:
    """An event that is likelier on the pair's first input, or with `swapped` on its second."""

    event: Event
    swapped: bool
    on_bits: bool
    merit: float
    chances: tuple[float, float]


@dataclass(frozen=True, eq=False)
class Ranges:
    """Cells start to stop - 1, or if negated all others and NaN. A tail reaches an end of the line."""

    start: Places
    stop: Places
    negated: NDArray[np.bool_]
    is_tail: NDArray[np.bool_]

    def hits(self, counts: NDArray[np.int64]) -> NDArray[np.int64]:
        below = np.concatenate(([0], np.cumsum(counts[:-1])))
        inside = below[self.stop] - below[self.start]
        return np.where(self.negated, counts.sum() - inside, inside)


@lru_cache(maxsize=64)
def ranges_over(cells: int) -> Ranges:
    """The ranges that are tried as events. Simple ones come first, so that they win ties."""
    cuts = np.arange(1, cells)
    ends = [(0 * cuts, cuts), (cuts, 0 * cuts + cells), ([0], [cells])]
    for width in sorted({round(1.6**power) for power in range(14)}):
        starts = np.arange(1, cells - width, 1 + width // 8)
        ends.append((starts, starts + width))
    ends.append((cuts[: cells // 2 - 1], cells - cuts[: cells // 2 - 1]))
    start, stop = (np.tile(np.concatenate(end), 2).astype(np.intp) for end in zip(*ends, strict=True))
    return Ranges(start, stop, np.arange(len(start)) >= len(start) // 2, (start == 0) | (stop == cells))


def tails_between(start: int, stop: int) -> Ranges:
    """The lower tails of these cells, and then the upper ones."""
    cuts = np.arange(start + 1, stop)
    starts, stops = np.append(0 * cuts + start, cuts), np.append(cuts, 0 * cuts + stop)
    return Ranges(starts, stops, np.zeros(len(starts), dtype=bool), np.ones(len(starts), dtype=bool))


@dataclass(eq=False)
class Candidate:
    """An attack, with each input's counts in the cells between `edges` and in a last one for NaN."""

    attack: Attack
    edges: Floats
    counts: NDArray[np.int64]

    @classmethod
    def tried_on(cls, attack: Attack, training: Training) -> "Candidate":
        sides = training.ratings(attack)
        edges = thresholds(sides, attack.resolution)
        return cls(attack, edges, np.array([cell_counts(side, edges) for side in sides]))

    def count(self, outcomes: Outcomes) -> NDArray[np.int64]:
        return cell_counts(self.attack.score.in_slices(outcomes), self.edges)

    def best(self, goal: Goal, *, smooth: bool, final: bool = False) -> Choice:
        """The event with the best forecast. With `smooth`, a fitted likelihood ratio rates the tails too.

        That takes a few milliseconds, and a few more with `final`, which also tries ratios that turn flat.
        """
        many = len(self.edges) >= _FEW_CELLS
        caution = (_CAUTION_MANY if smooth else _CAUTION_SMOOTH) if many else _CAUTION_FEW
        caution += self._extra_caution
        choices = list(self._by_counts(goal, caution + _CAUTION_FOR_INTERVALS * ~self._ranges.is_tail))
        if smooth and many:
            choices += self._by_smoothing(goal, final)
        return max(choices, key=lambda choice: choice.merit)

    def assured(self, goal: Goal) -> float:
        """A measure that certification is all but sure to reach."""
        return max(choice.merit for choice in self._by_counts(goal, _CAUTION_CLEAR, _CAUTION_MANY))

    def cautious(self, goal: Goal) -> Choice:
        """The best event if a run of one input's draws may be luck, however long it is."""
        caution = _CAUTION_MANY + self._extra_caution
        return max(self._by_counts(goal, caution, caution), key=lambda choice: choice.merit)

    def best_for_delta(self, goal: Goal, point: ApproximateDP) -> Choice:
        """The event that should certify the largest delta at the point's epsilon, which is its merit."""
        choices = []
        for swapped, hits, others, draws in self._directions():
            p, q = goal.chances(hits, others, draws, _CAUTION_MANY + self._extra_caution)
            excess = p - math.exp(min(point.epsilon, 700.0)) * q
            best = int(np.argmax(excess))
            choices.append(self._choice(self._ranges, best, swapped, excess[best]))
        return max(choices, key=lambda choice: choice.merit)

    def one_sided(self, goal: Goal) -> Iterator[Choice]:
        """The largest tail or single value that one input never gave, rated as if it cannot.

        Caution would pass over it for being rare, yet that is what most real bugs look like.
        """
        ranges, many = self._ranges, len(self.edges) >= _FEW_CELLS
        only_missing = ranges.negated & (ranges.stop - ranges.start > len(self.edges))
        single = only_missing | (~ranges.negated & (ranges.stop - ranges.start == 1) & (not many))
        for swapped, hits, others, draws in self._directions():
            # Where values are many, a short run on one side is mostly chance.
            credit = np.where(others == 0, hits * np.where(single, 1.0, 0.2 * ranges.is_tail), 0)
            best = int(np.argmax(credit))
            if hits[best] >= 2 and credit[best] >= 1:
                scale = goal.final_draws / draws[0]
                bounds = goal.chances(credit[best] * scale, 0, (goal.final_draws,) * 2, 1.0)
                yield self._choice(ranges, best, swapped, float(measure(goal.claim, *bounds)))

    def bulk(self) -> Iterator[Choice]:
        """The tail that holds most draws of one input, if the other input has all but none in it.

        So few draws cannot say where the best threshold lies, and this one is never far from it.
        """
        tails = np.flatnonzero(self._ranges.is_tail & ~self._ranges.negated)
        options = []
        for swapped, hits, others, draws in self._directions() if len(self.edges) >= _FEW_CELLS else ():
            held = tails[(hits[tails] >= _BULK[0] * draws[0]) & (hits[tails] <= _BULK[1] * draws[0])]
            options += [(others[place], -hits[place], swapped, int(place)) for place in held]
        if options:
            others, hits, swapped, place = min(options)
            if others < min(_FEW_HITS, -hits / _FEW_HITS):
                yield self._choice(self._ranges, place, swapped, math.log(-hits / (others + 1)))

    @property
    def _ranges(self) -> Ranges:
        return ranges_over(len(self.edges) + 1)

    @property
    def _extra_caution(self) -> float:
        luck = 0.6 * math.sqrt(2 * math.log(self.attack.comparisons))
        return (
            _CAUTION_FOR_FITTED * self.attack.fitted
            + _CAUTION_FOR_NONPARAMETRIC * self.attack.nonparametric
            + luck
        )

    def _directions(self) -> Iterator[tuple[bool, NDArray[np.int64], NDArray[np.int64], NDArray[np.int64]]]:
        first, second = (self._ranges.hits(side) for side in self.counts)
        draws = self.counts.sum(axis=1)
        yield False, first, second, draws
        yield True, second, first, draws[::-1]

    def _by_counts(
        self, goal: Goal, caution: float | Floats, if_plain: float = _CAUTION_PLAIN
    ) -> Iterator[Choice]:
        for swapped, hits, others, draws in self._directions():
            doubt = np.where(self._plainly_one_sided(hits, others), if_plain, caution)
            chances = goal.chances(hits, others, draws, caution, doubt)
            place, merit = _best_place(goal, chances, hits / draws[0] + others / draws[1])
            yield self._choice(self._ranges, place, swapped, merit)

    def _by_smoothing(self, goal: Goal, final: bool) -> Iterator[Choice]:
        caution = _CAUTION_FINAL if final else _CAUTION_SMOOTH + self._extra_caution
        draws, cells = self.counts.sum(axis=1), len(self.edges) + 1
        # An infinity may be the far end of a tail, or a mark that has nothing to do with its neighbours.
        finite = (int(self.edges[0] == -LARGEST), cells - int(self.edges[-1] == LARGEST))
        for start, stop in dict.fromkeys([(0, cells), finite]):
            tails = smooth_tails(self.counts[:, start:stop], may_flatten=final)
            doubt = np.exp(np.minimum(caution * tails.error, 50))
            for side in (0, 1):
                others = np.maximum(tails.hits[1 - side] * doubt, _FEWEST_EXPECTED)
                chances = goal.chances(tails.hits[side], others, draws[[side, 1 - side]], 0.0)
                place, merit = _best_place(goal, chances, (1 / draws) @ tails.hits)
                yield self._choice(tails_between(start, stop), place, bool(side), merit)

    def _plainly_one_sided(self, hits: NDArray[np.int64], others: NDArray[np.int64]) -> NDArray[np.bool_]:
        longest, wider = hits.max(where=others == 0, initial=0), np.argmax(np.where(others <= 10, hits, -1))
        usual = 1 + max((hits[wider] - longest) / max(others[wider], 1), 2)
        times = np.where(self._ranges.is_tail, _LONG_TAIL_RUN, _LONG_RUN) + math.log(self.attack.comparisons)
        return (others == 0) & (hits >= usual * times)

    def _choice(self, ranges: Ranges, place: int, swapped: bool, merit: float) -> Choice:
        counts = self.counts[::-1] if swapped else self.counts
        start, stop, negated = int(ranges.start[place]), int(ranges.stop[place]), bool(ranges.negated[place])
        if not negated and not counts[1, start:stop].any():
            start, stop = _off_the_edges(counts, start, stop)
        inside = counts[:, start:stop].sum(axis=1) / counts.sum(axis=1)
        low, high = (
            None if not 0 < i <= len(self.edges) else float(self.edges[i - 1]) for i in (start, stop)
        )
        p, q = (1 - inside if negated else inside).tolist()
        return Choice(
            Event(self.attack.score, low, high, negated), swapped, self.attack.on_bits, float(merit), (p, q)
        )


def _best_place(goal: Goal, chances: tuple[Floats, Floats], sizes: Floats) -> tuple[int, float]:
    """The place of the best range, and its merit.

    `sizes` are the plain estimates of p + q: above 1, an event's complement says more.
    """
    p, q = chances
    ratios = np.where(sizes <= 1.05, p / q, -1.0)
    hopeful = np.flatnonzero(ratios >= min(ratios.max(), 1.0))
    # Where delta swallows every p, the plain ratio still tells the directions apart.
    merits = measure(goal.claim, p[hopeful], q[hopeful])
    merits = np.where(merits > _HOPELESS, merits, _HOPELESS - 1 / (1e-3 + np.abs(ratios[hopeful])))
    return int(hopeful[np.argmax(merits)]), float(merits.max())


def thresholds(sides: list[Floats], resolution: float | None) -> Floats:
    """The values at which an event on a score may begin or end, from its values on each input."""
    both = np.concatenate(sides)
    gaps = Gaps(both, resolution_of(both) if resolution is None else resolution)
    return gaps.edges(gaps.ranks if len(gaps) <= _EVERY_GAP_UP_TO else _threshold_ranks(gaps, sides))


def _threshold_ranks(gaps: Gaps, sides: list[Floats]) -> Floats:
    """The ranks to cut at: finer towards both ends, around ties, and where either input's draws end."""
    size = len(gaps.values)
    ranks = [
        size / (1 + np.exp(np.arange(-math.log(size), math.log(size), _LOGIT_STEP))),
        gaps.around_atoms(16),
    ]
    for values in (side[np.isfinite(side)] for side in sides):
        if len(values):
            ranks.append(np.searchsorted(gaps.values, values.min()) - _PAST_AN_EDGE)
            ranks.append(np.searchsorted(gaps.values, values.max(), side="right") + _PAST_AN_EDGE)
    return np.concatenate(ranks)


def _off_the_edges(counts: NDArray[np.int64], start: int, stop: int) -> tuple[int, int]:
    """The range less a few hits at each end: the other support reaches past its last draw."""
    own = counts[0, start:stop]
    spare = min(own.sum() / 5, 20)
    front = int((np.cumsum(own) <= spare).sum()) if start > 0 else 0
    back = int((np.cumsum(own[::-1]) <= spare).sum()) if stop < counts.shape[1] - 1 else 0
    return start + front, stop - back
