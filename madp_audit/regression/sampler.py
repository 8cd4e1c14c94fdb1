"""Fresh draws for a baseline, or for the comparison with one."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

from madp_audit.auditing.drawing import Drawer
from madp_audit.auditing.drawing.jobs import Reader, keep
from madp_audit.auditing.events import Event, count_hits
from madp_audit.auditing.outcomes import Outcomes
from madp_audit.auditing.selection.pilot import rows_that_fit
from madp_audit.regression.leak import Leak

Pair = tuple[Any, Any]

_OPENING_DRAWS, _DRAWS_TO_SIZE_UP = 8, 16
# An output with a form of its own, such as a text, takes some kilobytes.
_MOST_FORMS = 20_000


class DrawsRepeat(Exception):
    """The target gave the same draws twice, so they are no evidence."""


class Sampler:
    """Each call takes draws that no other call has seen, in a number that is fixed before the first."""

    def __init__(self, drawer: Drawer, first_input: Any) -> None:
        self._drawer = drawer
        self._room: dict[int, int] = {}
        drawer.open(first_input, _OPENING_DRAWS, math.inf)

    def outcomes(self, x: Any, draws: int) -> Outcomes:
        """`draws` outcomes, or as many as fit in memory."""
        number = self._drawer.inputs.number(x)
        return self._read([number], keep, min(draws, self._room_for(number)))[0]

    def pair_outcomes(self, pair: Pair, draws: int) -> tuple[Outcomes, Outcomes]:
        numbers = self._drawer.inputs.numbers(pair)
        first, second = self._read(numbers, keep, min(draws, *map(self._room_for, numbers)))
        return first, second

    def count(self, leaks: Sequence[Leak], draws: int) -> list[Leak]:
        """The same events with new counts. Those on one pair share their draws."""
        numbered = [self._drawer.inputs.numbers(leak.inputs) for leak in leaks]
        events = [Event.from_json(leak.event, None, leak.inputs) for leak in leaks]
        counted = list(leaks)
        for pair in dict.fromkeys(map(frozenset, numbered)):
            places = [place for place, numbers in enumerate(numbered) if set(numbers) == pair]
            reader = partial(count_hits, [events[place] for place in places])
            hits = dict(zip(sorted(pair), self._read(sorted(pair), reader, draws), strict=True))
            for column, place in enumerate(places):
                own, other = (int(hits[number][column]) for number in numbered[place])
                counted[place] = leaks[place].model_copy(
                    update={"draws": draws, "hits": own, "other_hits": other}
                )
        return counted

    def _room_for(self, number: int) -> int:
        if number not in self._room:
            (few,) = self._read([number], keep, _DRAWS_TO_SIZE_UP)
            width = max(int(few.widths.max()), 1)
            self._drawer.widen(width)
            varied = 2 * len(few.forms) > len(few)
            self._room[number] = (
                min(rows_that_fit(2, width), _MOST_FORMS) if varied else rows_that_fit(2, width)
            )
        return self._room[number]

    def _read(self, numbers: Sequence[int], reader: Reader, draws: int) -> list[Any]:
        drawer = self._drawer
        drawer.announce("measuring the leak", len(numbers) * draws)
        found = drawer.read(dict.fromkeys(numbers, reader), draws)
        if drawer.repeats:
            raise DrawsRepeat
        return [found[number] for number in numbers]
