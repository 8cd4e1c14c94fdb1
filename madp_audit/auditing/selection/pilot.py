"""The draws that selection holds in memory, shared by all the pairs that have an input in common."""

from collections.abc import Iterable
from typing import Any

from madp_audit.auditing.drawing import Drawer
from madp_audit.auditing.drawing.dependence import cycles
from madp_audit.auditing.drawing.jobs import keep
from madp_audit.auditing.outcomes import Outcomes
from madp_audit.auditing.outcomes.hashing import outcome_hashes
from madp_audit.errors import TargetError

Pair = tuple[Any, Any]

_MOST_CELLS = 6_000_000
_MOST_CELLS_IN_A_SEARCH = 2_000_000
_MOST_ROWS = 300_000
_MOST_FORMS, _MOST_CHARACTERS = 40_000, 40_000_000
_FEWEST_ROWS = 8
_CELLS_CHECKED_FOR_CYCLES = 200_000


def rows_that_fit(inputs: int, width: int) -> int:
    """Every pair learns from what is kept, so with many inputs the limit is one of time."""
    cells = _MOST_CELLS if inputs <= 2 else _MOST_CELLS_IN_A_SEARCH
    return max(min(cells // (inputs * width), _MOST_ROWS * 2 // inputs), _FEWEST_ROWS * (1 + (inputs <= 2)))


class Pilot:
    def __init__(self, drawer: Drawer) -> None:
        self._drawer, self._name = drawer, drawer.setup.target.name
        self._kept: dict[int, Outcomes] = {}
        # For each input, the first and the last read that its kept draws come from.
        self._fills: dict[int, tuple[int, int]] = {}
        self._reads = 0
        self._any_returned = False
        self._traceback: str | None = None
        self.cycles = False

    def outcomes(self, pair: Pair) -> tuple[Outcomes, Outcomes]:
        first, second = self._drawer.inputs.numbers(pair)
        return self._kept[first], self._kept[second]

    def rows(self, pair: Pair) -> int:
        return min(len(self._kept.get(number, ())) for number in self._drawer.inputs.numbers(pair))

    def grow(self, pairs: Iterable[Pair], wanted: int) -> int:
        """Hold `wanted` draws on each input, or as many as fit, and say how many that is."""
        numbers = self._numbers(pairs)
        if self._drawer.drifting and len({self._fills[n] if n in self._kept else None for n in numbers}) > 1:
            # A counter would tell old draws from new ones, and so one input from the other.
            self._kept = {number: kept for number, kept in self._kept.items() if number not in numbers}
        self._fill(numbers, min(wanted, 64, rows_that_fit(len(numbers), self._drawer.width)))
        # An input may give far larger outputs than the first one did, or a new form each time.
        kept = [self._kept[number] for number in numbers]
        self._drawer.widen(max(len(side.leaves) // len(side) for side in kept))
        rows = min(wanted, rows_that_fit(len(numbers), self._drawer.width))
        if any(2 * len(side.forms) > len(side) for side in kept):
            rows = min(rows, max(_MOST_FORMS // len(numbers), 64))
            rows = min(
                rows, max(_MOST_CHARACTERS // (len(numbers) * (kept[0].layouts[0].characters + 1)), 64)
            )
        # In steps, so that an interrupt finds a good part of the draws kept.
        for step in (rows // 27, rows // 9, rows // 3):
            self._fill(numbers, step if step > 1000 else 0)
        self._fill(numbers, rows)
        return rows

    def keep_only(self, pairs: Iterable[Pair]) -> None:
        self._kept = {number: self._kept[number] for number in self._numbers(pairs) if number in self._kept}

    def forget(self, pair: Pair, but: Pair) -> None:
        for number in set(self._numbers([pair])) - set(self._numbers([but])):
            self._kept.pop(number, None)

    @property
    def all_raised(self) -> bool:
        return not self._any_returned and self._traceback is not None

    def require_some_output(self) -> None:
        if self.all_raised:
            raise TargetError(
                f"{self._name} raised on every call, so nothing was audited:\n{self._traceback}"
            )

    def _numbers(self, pairs: Iterable[Pair]) -> list[int]:
        return list(dict.fromkeys(number for pair in pairs for number in self._drawer.inputs.numbers(pair)))

    def _fill(self, numbers: list[int], rows: int) -> None:
        short: dict[int, list[int]] = {}
        for number in numbers:
            short.setdefault(rows - len(self._kept.get(number, ())), []).append(number)
        for missing, group in short.items():
            self._reads += 1
            for number, new in (
                self._drawer.read(dict.fromkeys(group, keep), missing).items() if missing > 0 else ()
            ):
                self._inspect(new)
                self._fills[number] = (
                    self._fills[number][0] if number in self._kept else self._reads,
                    self._reads,
                )
                self._kept[number] = Outcomes.join([self._kept[number], new]) if number in self._kept else new

    def _inspect(self, new: Outcomes) -> None:
        self._any_returned |= new.raised < len(new)
        self._traceback = self._traceback or new.traceback
        self.cycles |= cycles(
            outcome_hashes(new.take(slice(_CELLS_CHECKED_FOR_CYCLES // self._drawer.width + 1)))
        )
