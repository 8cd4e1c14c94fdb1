"""The work that one process does at a time. A block's seed depends on its place, not on who draws it."""

import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any
from weakref import WeakSet

import numpy as np

from madp_audit.auditing.drawing.dependence import UNLIKELY, Mark, log_orders, start_hashes
from madp_audit.auditing.outcomes import Outcomes, Unread
from madp_audit.auditing.outcomes.hashing import Hashes, outcome_hashes
from madp_audit.sources import Target

if TYPE_CHECKING:
    from madp_audit.mechanisms import Mechanism

Reader = Callable[[Outcomes], Any]

_OPENING_STEP = 8
_OPENING_STAGE = 0
_BLOCKS_ALWAYS_MARKED = 16
# In place of an input's number in a seed.
_TURNS = 2**31
# The copies of targets in this process whose first draws have been reported.
_opened: WeakSet[Target] = WeakSet()


def keep(outcomes: Outcomes) -> Outcomes:
    """The reader that wants the draws themselves."""
    return outcomes


def read_each(readers: Sequence[Reader], outcomes: Outcomes) -> tuple[Any, ...]:
    """With `readers` bound, the reader that lets all of them see the same draws."""
    return tuple(reader(outcomes) for reader in readers)


def combined(parts: Sequence[Any]) -> Any:
    """What a reader would have given on all the blocks at once."""
    if isinstance(parts[0], tuple):
        return tuple(map(combined, zip(*parts, strict=True)))
    return Outcomes.join(parts) if isinstance(parts[0], Outcomes) else sum(parts[1:], parts[0])


@dataclass(frozen=True)
class Stream:
    target: Target
    seed: tuple[int, ...]
    singly: bool = False

    def draw(self, x: Any, place: tuple[int, ...], size: int) -> Outcomes:
        return Outcomes.of(self.target.draw(x, self.generator(place), size, singly=self.singly))

    def generator(self, place: tuple[int, ...]) -> np.random.Generator:
        return np.random.default_rng(np.random.SeedSequence(self.seed[0], spawn_key=(*self.seed[1:], *place)))


@dataclass(frozen=True)
class Opening:
    """A process's first draws from a target: just enough of them to recognise the same stream elsewhere."""

    outcomes: Outcomes
    seedable: bool
    batched: bool
    declared: "Mechanism | None"


def draw_opening(stream: Stream, x: Any, most: int, seconds: float) -> Opening:
    target, parts = stream.target, []
    seedable, batched, function = target.seedable, target.batched and not stream.singly, target.function
    _opened.add(target)
    deadline = time.monotonic() + seconds
    for step, drawn in enumerate(range(0, min(most, _OPENING_STEP) if seedable else most, _OPENING_STEP)):
        parts.append(stream.draw(x, (_OPENING_STAGE, step), min(_OPENING_STEP, most - drawn)))
        if time.monotonic() > deadline or log_orders(outcome_hashes(Outcomes.join(parts))) > UNLIKELY + 5:
            break
    # Importing the mechanisms takes SciPy, which a worker for plain code does without.
    laws = sys.modules.get("madp_audit.mechanisms")
    declared: Any = function if laws and isinstance(function, laws.Mechanism) else None
    return Opening(Outcomes.join(parts), seedable, batched, declared)


@dataclass
class Answer:
    """`cold`: the process had to load the target first. `raised`: the exceptions on each numbered input."""

    values: list[Any]
    blocks: int
    draws: int
    seconds: float
    starts: list[tuple[int, Hashes]] = field(default_factory=list)
    opening: Mark | None = None
    cold: bool = False
    raised: Counter[int] = field(default_factory=Counter)
    traceback: str | None = None
    unread: Unread = field(default_factory=Unread)


@dataclass(frozen=True)
class Request:
    """`draws` draws on each of the numbered inputs, in blocks of `block`, each read by its input's reader.

    probe: the input and the number of draws with which a new process must open.
    in_turns: each call is on an input that is picked at random, so that a counter says nothing about it.
    """

    stream: Stream
    stage: tuple[int, ...]
    inputs: dict[int, Any]
    readers: Sequence[Reader]
    draws: int
    block: int
    probe: tuple[Any, int] | None
    in_turns: bool = False

    @property
    def blocks(self) -> int:
        return -(-self.draws // self.block)

    def __call__(self, blocks: range) -> Answer:
        answer = Answer([], len(blocks), 0, 0.0, cold=self.stream.target not in _opened)
        answer.opening = self._open() if answer.cold else None
        parts: list[list[Any]] = [[] for _ in self.inputs]
        numbers, started = list(self.inputs), time.monotonic()
        for block in blocks:
            size = min(self.block, self.draws - block * self.block)
            answer.draws += size
            # New processes begin alike, or a stream that they all repeat would not show.
            mix = not (answer.cold and block == blocks.start)
            drawn = self._in_turns(block, size) if self.in_turns else self._in_runs(block, size, mix)
            for place, outcomes in drawn:
                with np.errstate(all="ignore"):
                    parts[place].append(self.readers[place](outcomes))
                if block < _BLOCKS_ALWAYS_MARKED or block == blocks.start:
                    answer.starts.append((numbers[place], start_hashes(outcomes)))
                if outcomes.traceback or outcomes.grid is None or not len(outcomes.leaves):
                    answer.raised[numbers[place]] += outcomes.raised
                    answer.traceback = outcomes.traceback or answer.traceback
                answer.unread |= outcomes.unread
        answer.values, answer.seconds = [combined(own) for own in parts], time.monotonic() - started
        return answer

    def _in_runs(self, block: int, size: int, mix: bool) -> Iterator[tuple[int, Outcomes]]:
        """Input by input. Every other block reverses the order, so that a drift touches all inputs alike."""
        inputs = list(self.inputs.items())
        order = self.stream.generator((*self.stage, _TURNS, block // 2)).permutation(len(inputs)).tolist()
        for place in (order[::-1] if block % 2 else order) if mix else sorted(order):
            number, x = inputs[place]
            yield place, self.stream.draw(x, (*self.stage, number, block), size)

    def _in_turns(self, block: int, size: int) -> Iterator[tuple[int, Outcomes]]:
        rngs = [self.stream.generator((*self.stage, number, block)) for number in self.inputs]
        turns = self.stream.generator((*self.stage, _TURNS, block)).permutation(len(rngs) * size) % len(rngs)
        mixed = Outcomes.of(
            self.stream.target.draw_in_turns(list(self.inputs.values()), rngs, turns.tolist())
        )
        return ((place, mixed.take(np.flatnonzero(turns == place))) for place in range(len(rngs)))

    def _open(self) -> Mark | None:
        if self.probe is None:
            _opened.add(self.stream.target)
            return None
        # Another seed, so that only a stream of the target's own can match.
        stream = replace(self.stream, seed=(int(np.random.SeedSequence().entropy),))  # type: ignore[arg-type]
        return Mark.of(outcome_hashes(draw_opening(stream, *self.probe, np.inf).outcomes))
