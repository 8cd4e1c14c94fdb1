"""Neighbouring answers to queries."""

import math
import sys
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from fractions import Fraction
from functools import cached_property
from itertools import product
from random import Random
from typing import Any

import numpy as np

from madp_audit.errors import UsageError, unknown_name
from madp_audit.neighbours.relation import Chain, Finite, Neighbours, Pair, spans
from madp_audit.neighbours.values import bounds, is_number, require_count

_POWERS = {"l1": 1, "l2": 2, "linf": math.inf}
NORMS = tuple(_POWERS)
_MOST_SENSITIVITY = 1e300
_LONGEST_CHAIN = 2**20


@dataclass(frozen=True)
class Queries(Neighbours):
    """The neighbour relation in which two lists of query answers are at most `sensitivity` apart.

    Args:
        length: How many answers a list has. With None, an input is a single number.
        norm: How the distance is measured: "l1", "l2" or "linf".
        sensitivity: The greatest distance in that norm.
        low: The least that an answer may be, if there is a limit.
        high: The most that an answer may be, if there is a limit.
        integer: Whether answers are whole numbers.

    Example:
        >>> Queries(2, norm="linf").are_neighbours([0, 0], [1, 1])
        True
        >>> Queries(2, norm="l1").are_neighbours([0, 0], [1, 1])
        False
    """

    length: int | None = None
    _: KW_ONLY
    norm: str = "l1"
    sensitivity: float = 1.0
    low: float | None = None
    high: float | None = None
    integer: bool = False

    def __post_init__(self) -> None:
        if self.length is not None:
            require_count("length", self.length, 1)
        if self.norm not in NORMS:
            raise unknown_name("norm", str(self.norm), NORMS)
        if not is_number(self.sensitivity) or not 0 < self.sensitivity <= _MOST_SENSITIVITY:
            raise UsageError(f"sensitivity must be a positive finite number, not {self.sensitivity!r}")
        if next(self.checked(self._candidates()), None) is None:
            raise UsageError(f"no two different answers are within the sensitivity {self.sensitivity!r}")

    @cached_property
    def _bounds(self) -> tuple[Any, Any]:
        low, high = bounds(self.low, self.high, self.integer)
        return max(low, -sys.float_info.max), min(high, sys.float_info.max)

    def are_neighbours(self, first: Any, second: Any) -> bool:
        one, other = self._as_list(first), self._as_list(second)
        if not (self._allows(one) and self._allows(other)):
            return False
        # In fractions, because in floats 1.1 - 1.0 and 0.1 do not compare as they should.
        gaps = [abs(_exact(a) - _exact(b)) for a, b in zip(one, other, strict=True) if a != b]
        limit = _exact(self.sensitivity)
        if self.norm == "l2":
            return sum(gap * gap for gap in gaps) <= limit * limit
        return (sum(gaps) if self.norm == "l1" else max(gaps, default=0)) <= limit

    def finite(self, most: int) -> Finite | None:
        (low, high), count = self._bounds, self.length or 1
        if not self.integer or high - low >= most or count * math.log(high - low + 1) > math.log(most + 0.5):
            return None
        steps = np.array(list(product(range(high - low + 1), repeat=count)))
        power, limit = _POWERS[self.norm], _exact(self.sensitivity)
        gaps = np.zeros((len(steps),) * 2, dtype=np.int64)
        for column in steps.T:
            gap = np.abs(column[:, None] - column)
            gaps = np.maximum(gaps, gap) if power == math.inf else gaps + gap ** int(power)
        inputs = [[low + step for step in row] for row in steps.tolist()]
        within = gaps <= min(math.floor(limit * limit if power == 2 else limit), 2**62)
        return Finite(inputs if self.length else [x for (x,) in inputs], within & (gaps > 0))

    def reach(self, norm: str) -> float:
        """The furthest apart that two neighbours can be in `norm`, were the answers not held to integers."""
        count, (low, high) = self.length or 1, self._bounds
        own, wanted = _POWERS[self.norm], _POWERS[norm]
        most = min(self.sensitivity, high - low)
        if wanted == math.inf:
            return most
        if own >= wanted:
            return min(most, self.sensitivity / count ** (1 / own)) * count ** (1 / wanted)
        # From l1 to l2, the most comes of moving each answer as far as it goes before the next.
        steps = min(self.sensitivity / most, count)
        return most * math.sqrt(steps // 1 + (steps % 1) ** 2)

    def _as_list(self, answers: Any) -> Any:
        return [answers] if self.length is None else answers

    def _allows(self, answers: Any) -> bool:
        low, high = self._bounds
        return (
            isinstance(answers, list)
            and len(answers) == (self.length or 1)
            and all(is_number(a) and low <= a <= high and (not self.integer or a == int(a)) for a in answers)
        )

    def _candidates(self) -> Iterator[Pair]:
        count, step = self.length or 1, _exact(self.sensitivity)
        low, high = map(_exact, self._bounds)
        zero = max(low, min(Fraction(0), high - 2 * step))
        up, down, *others = _patterns(count, self.norm)
        yield self._moved([zero] * count, up)
        yield from (self._moved([zero + step] * count, signs) for signs in (up, down))
        # Two halves that trade places.
        half, rest = count // 2, count - count // 2
        yield self._moved([zero + step] * half + [zero] * rest, [-1] * half + [1] * rest)
        yield from (self._moved([zero + step] * count, signs) for signs in others)
        # At each bound, where code clips; across zero; and far from it, where code rounds.
        if low > -sys.float_info.max:
            yield self._moved([low] * count, up)
        if high < sys.float_info.max:
            yield self._moved([high] * count, down)
        yield self._moved([-step / 2] * count, up)
        # Noise on a grid leaves part of a step in plain sight.
        share = Fraction(1) if self.integer else Fraction(6, 7)
        yield self._moved([min(1000 * step, high - step)] * count, up, share)

    def chains(self) -> Iterator[Chain]:
        """Yield one chain, on which the first answer rises from the one nearest to zero."""
        low, high = map(_exact, self._bounds)
        start = self._nearest(Fraction(0), toward=Fraction(0))
        # Half steps stay within the sensitivity however they are rounded.
        stride = Fraction(math.floor(self.sensitivity)) if self.integer else _exact(self.sensitivity) / 2

        def at(step: int) -> Any:
            answer = self._nearest(_exact(start) + step * stride, toward=low)
            return answer if self.length is None else [answer] + [start] * (self.length - 1)

        yield Chain(min(math.ceil((high - _exact(start)) / stride), _LONGEST_CHAIN), at)

    def _moved(self, levels: list[Fraction], signs: list[int], share: Fraction = Fraction(1)) -> Pair:
        step, moving = _exact(self.sensitivity) * share, sum(map(abs, signs))
        step /= {"l1": Fraction(moving), "l2": _root_above(moving), "linf": Fraction(1)}[self.norm]
        start = {level: self._nearest(level, toward=level) for level in set(levels)}
        moves = list(zip(levels, signs, strict=True))
        end = {
            (level, sign): self._nearest(_exact(start[level]) + sign * step, toward=_exact(start[level]))
            for level, sign in set(moves)
        }
        first, second = [start[level] for level in levels], [end[move] for move in moves]
        return (first[0], second[0]) if self.length is None else (first, second)

    def _nearest(self, value: Fraction, toward: Fraction) -> Any:
        """The allowed answer next to `value` on the side of `toward`."""
        low, high = map(_exact, self._bounds)
        value = min(max(value, low), high)
        if self.integer:
            return math.floor(value) if toward < value else math.ceil(value)
        rounded = float(value)
        if (Fraction(rounded) - value) * (toward - value) < 0 and low <= toward <= high:
            return math.nextafter(rounded, float(toward))
        return rounded

    def _variations(self, first: Any, second: Any, rng: Random) -> Iterator[Pair]:
        levels = [_exact(answer) for answer in self._as_list(first)]
        signs = [(b > a) - (b < a) for a, b in zip(self._as_list(first), self._as_list(second), strict=True)]
        place, move = rng.randrange(len(levels)), rng.random()
        if move < 0.3:
            signs[place] = rng.choice([-1, 0, 1])
        elif move < 0.5:  # the one answer that moves is another
            rng.shuffle(signs)
        else:
            step = _exact(self.sensitivity) * rng.choice([-1, 1]) * 2 ** rng.randrange(12)
            levels = [level + step * (move < 0.7 or i == place) for i, level in enumerate(levels)]
        if any(signs):
            yield self._moved(levels, signs)

    def _approaches(self, first: Any, second: Any) -> Iterator[Pair]:
        moved = [i for i in range(self.length or 0) if first[i] != second[i]]
        for span in spans(len(moved)):
            restored = set(moved[span.start : span.stop])
            yield first, [first[i] if i in restored else answer for i, answer in enumerate(second)]


def _patterns(count: int, norm: str) -> list[list[int]]:
    """Which answers move up or down. The first two are each other's opposite."""
    rest, half = count - 1, count // 2
    one = [[1] + [0] * rest, [0] * rest + [1], [0] * half + [1] + [0] * (rest - half)]
    many = [[1] * count, [1] + [-1] * rest, [-1] * rest + [1], [1] * half + [-1] * (count - half)]
    many.append([(-1) ** i for i in range(count)])
    two = [[1, -1] + [0] * (count - 2)] if count > 1 else []
    chosen = many + one[:2] if norm == "linf" else one + two + many[:2]
    return [[direction * sign for sign in pattern] for pattern in chosen for direction in (1, -1)]


def _exact(number: Any) -> Fraction:
    return Fraction(number.item() if hasattr(number, "item") else number)


def _root_above(number: int) -> Fraction:
    root = math.sqrt(number)
    return Fraction(root if Fraction(root) ** 2 >= number else math.nextafter(root, math.inf))
