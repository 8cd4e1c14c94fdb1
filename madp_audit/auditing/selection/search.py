"""Successive halving over pairs: each round drops the worse half and doubles the draws of the rest."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from madp_audit.auditing.attacks import AttackSet
from madp_audit.auditing.drawing import Drawer
from madp_audit.auditing.outcomes import Outcomes
from madp_audit.auditing.selection.candidate import Candidate
from madp_audit.auditing.selection.forecast import Goal
from madp_audit.auditing.selection.pairs import PairCandidate
from madp_audit.auditing.selection.pilot import Pilot

Pair = tuple[Any, Any]

_FIRST_ROUND = 64
_GROWTH = 8
_SMALLEST_ROUND = 1 / 12
_SMOOTH_FROM = 4
_DRAWS_WORTH_SMOOTHING = 100_000
_MOST_SHRINKS = 24
_FULL_SHARE_UP_TO = 5_000_000


def pilot_draws(samples: int, pairs: int) -> int:
    """How many of an input's draws go to selection."""
    share = 0.3 if pairs > 1 else 0.2
    return max(int(share * math.sqrt(samples * min(samples, _FULL_SHARE_UP_TO))), min(samples // 3, 300), 1)


def rounds(pilot: int, pairs: int, early_stop: bool) -> list[tuple[int, int]]:
    """(draws so far on each input, pairs that go on)."""
    halvings = max(math.ceil(math.log2(pairs)), 1)
    sizes = [max(int(pilot * max(2.0**-left, _SMALLEST_ROUND)), min(pilot, 8)) for left in range(halvings)]
    halving = [(size, 2**left) for left, size in enumerate(sizes)][::-1]
    warm_up = (_FIRST_ROUND * _GROWTH**step for step in range(12 * (early_stop or pairs > 1)))
    return [(size, pairs) for size in warm_up if 3 * size < halving[0][0]] + halving


@dataclass
class Search:
    """`deadline` is a time on the budget's clock. `simpler` gives smaller pairs than a violating one."""

    drawer: Drawer
    pilot: Pilot
    attack_set: AttackSet
    goal: Goal
    deadline: float
    early_stop: bool
    simpler: Callable[[Pair], Iterable[Pair]] | None
    leakiest_bits: tuple[float, PairCandidate] | None = None

    def winner(self, pairs: Sequence[Pair], draws: int) -> PairCandidate:
        field = [PairCandidate(pair, self.attack_set) for pair in pairs]
        schedule, before = rounds(draws, len(pairs), self.early_stop), 0
        for size, going_on in schedule:
            self._study(field, size, size - before, thorough=going_on == 1 and size == draws)
            before = size
            if self.early_stop or self.simpler:
                assured = [own.assured(self.goal) for own in field]
                if max(assured) > self.goal.limit:
                    later_rounds = 0 if self.early_stop else draws - size
                    smallest = self._shrunk(
                        field[int(np.argmax(assured))], size, 3 * draws // 2 - later_rounds
                    )
                    if self.early_stop:
                        return smallest
                    field, self.simpler = list(dict.fromkeys([smallest, *field])), None
            late = self._late
            count = 1 if late else going_on + (going_on == len(pairs) > 1)
            field = self._best(field, count, smooth=_worth_smoothing(field, size))
            if late:
                break
        return field[0]

    @property
    def _late(self) -> bool:
        return self.drawer.budget.elapsed > self.deadline

    def _best(self, field: list[PairCandidate], count: int, *, smooth: bool) -> list[PairCandidate]:
        if len(field) <= count:
            return field
        for own in field:
            leak = own.assured(self.goal, on_bits=True)
            if leak > (self.leakiest_bits[0] if self.leakiest_bits else self.goal.limit):
                self.leakiest_bits = (leak, own)
        kept = sorted(field, key=lambda own: -own.promise(self.goal, smooth=smooth))[:count]
        self.pilot.keep_only(own.pair for own in kept)
        return [own for own in field if own in kept]

    def _study(
        self, field: list[PairCandidate], size: int, new: int, *, thorough: bool, held: int = 0
    ) -> None:
        """`held` limits the draws that are learnt from."""
        kept = self.pilot.grow([own.pair for own in field], min(size, held or size))
        for own in field:
            if thorough or kept >= 1.5 * own.learnt_from:
                own.learn(self.pilot.outcomes(own.pair), thorough=thorough, drifting=self.drawer.drifting)
        if kept < size:
            self._count(field, min(new, size - kept))

    def _count(self, field: list[PairCandidate], draws: int) -> None:
        """Draws past what memory should hold only add to the histograms of the best candidates."""
        watchers: dict[int, list[tuple[Candidate, int]]] = {}
        for own in field:
            for candidate in own.shortlist(self.goal, smooth=_worth_smoothing(field, draws)):
                for side, number in enumerate(self.drawer.inputs.numbers(own.pair)):
                    watchers.setdefault(number, []).append((candidate, side))
        readers: Any = {n: partial(_histograms, [c for c, _ in own]) for n, own in watchers.items()}
        for number, counts in self.drawer.read(readers, draws).items():
            ends = np.cumsum([candidate.counts.shape[1] for candidate, _ in watchers[number]])
            for (candidate, side), part in zip(watchers[number], np.split(counts, ends[:-1]), strict=True):
                candidate.counts[side] += part

    def _shrunk(self, own: PairCandidate, size: int, allowance: int) -> PairCandidate:
        """A smaller pair that still plainly breaks the claim. No input goes past `allowance` draws for it."""
        wanted = (self.goal.limit + min(own.assured(self.goal), 2 * self.goal.limit + 1)) / 2
        offers = iter(self.simpler(own.pair) if self.simpler else ())
        for _ in range(min(_MOST_SHRINKS, 2 * allowance // size)):
            pair = next(offers, None)
            if pair is None or self._late:
                break
            if max(self.drawer.drawn[n] for n in self.drawer.inputs.numbers(pair)) + size > allowance:
                continue
            smaller = PairCandidate(pair, self.attack_set)
            self._study([smaller], size, size, thorough=False, held=own.learnt_from)
            if self.simpler and smaller.assured(self.goal) > wanted:
                own, offers = smaller, iter(self.simpler(pair))
            else:
                self.pilot.forget(pair, but=own.pair)
        return own


def _worth_smoothing(field: list[PairCandidate], draws: int) -> bool:
    return len(field) <= _SMOOTH_FROM or draws >= _DRAWS_WORTH_SMOOTHING


def _histograms(candidates: list[Candidate], outcomes: Outcomes) -> np.ndarray:
    return np.concatenate([candidate.count(outcomes) for candidate in candidates])


def search_cost(draws: int, pairs: int) -> int:
    """The draws that go to pairs other than the winner."""
    cost, before = 0, 0
    for size, going_on in rounds(draws, pairs, early_stop=False):
        cost, before, pairs = cost + 2 * (pairs - 1) * (size - before), size, min(pairs, going_on)
    return cost
