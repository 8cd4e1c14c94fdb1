"""A neighbour relation, and the simplest one."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, takewhile
from random import Random
from typing import Any

import numpy as np

from madp_audit.errors import UsageError
from madp_audit.neighbours.values import Domain, domain_of, identity

Pair = tuple[Any, Any]

MAX_PAIRS = 40


@dataclass(frozen=True)
class Chain:
    """The inputs at(0) to at(steps), each a neighbour of the next."""

    steps: int
    at: Callable[[int], Any]


@dataclass(frozen=True, eq=False)
class Finite:
    """All the inputs of a domain, and a square of flags that says which two are neighbours."""

    inputs: list[Any]
    adjacent: np.ndarray


class Neighbours(ABC):
    """A neighbour relation, which also suggests the pairs of inputs that are worth an audit.

    Nothing is offered that `are_neighbours` has not passed: a wrong pair would be a false accusation.
    """

    def pairs(self) -> list[Pair]:
        """Pairs to audit in both directions, the most promising first."""
        return list(islice(self.checked(self._candidates()), MAX_PAIRS))

    def simpler(self, pair: Pair) -> Iterator[Pair]:
        """Smaller pairs made from `pair`, the smallest first. Repeating this always comes to an end."""
        return self.checked(self._reductions(*pair)) if self.are_neighbours(*pair) else iter(())

    def closer(self, pair: Pair) -> Iterator[Pair]:
        """Pairs that share what `pair` shares, and differ in less."""
        return self.checked(self._approaches(*pair)) if self.are_neighbours(*pair) else iter(())

    def varied(self, pair: Pair, rng: Random) -> Pair | None:
        """A pair near `pair`, chosen by `rng`, for a search that climbs. None if this try gave none."""
        return next(self.checked(self._variations(*pair, rng)), None) if self.are_neighbours(*pair) else None

    def chains(self) -> Iterable[Chain]:
        """Long chains of neighbours through the domain, on which to look for a sudden change."""
        return ()

    @property
    def inputs(self) -> list[Any] | None:
        """Every input, if they can be listed and any two of them are neighbours."""
        return None

    def finite(self, most: int) -> "Finite | None":
        """Every input and which are neighbours, if there are at most `most` inputs."""
        inputs = self.inputs
        return Finite(inputs, ~np.eye(len(inputs), dtype=bool)) if inputs and len(inputs) <= most else None

    @property
    def notes(self) -> tuple[str, ...]:
        """What a result should say about the relation."""
        return ()

    @abstractmethod
    def are_neighbours(self, first: Any, second: Any) -> bool:
        """Whether `first` and `second` are in the domain, and differ by no more than the relation allows."""

    @abstractmethod
    def _candidates(self) -> Iterable[Pair]: ...

    def _reductions(self, first: Any, second: Any) -> Iterable[Pair]:
        return self._approaches(first, second)

    def _approaches(self, first: Any, second: Any) -> Iterable[Pair]:
        return ()

    def _variations(self, first: Any, second: Any, rng: Random) -> Iterable[Pair]:
        return ()

    def checked(self, pairs: Iterable[Pair]) -> Iterator[Pair]:
        """Copies of those of `pairs` that are neighbours, without repeats."""
        seen = set()
        for first, second in pairs:
            both = frozenset((identity(first), identity(second)))
            if len(both) == 2 and both not in seen and self.are_neighbours(first, second):
                seen.add(both)
                yield deepcopy(first), deepcopy(second)


@dataclass(frozen=True)
class OverValues(Neighbours):
    values: Any

    @cached_property
    def _domain(self) -> Domain:
        return domain_of(self.values)

    def _require_values(self, least: int) -> None:
        if len(self._domain.edge_cases) < least:
            raise UsageError(f"{type(self).__name__} needs at least {least} different values")


@dataclass(frozen=True)
class Local(OverValues):
    """The neighbour relation of local privacy: the input is one value, and any two are neighbours.

    Args:
        values: What an input may be: `Numbers`, a list or range of categories, `str` for any text, or a
            dict or tuple of those for a value with several fields.

    Example:
        >>> Local(["yes", "no"]).pairs()
        [('yes', 'no')]
    """

    def __post_init__(self) -> None:
        self._require_values(2)

    @property
    def inputs(self) -> list[Any] | None:
        return deepcopy(self._domain.members)

    def are_neighbours(self, first: Any, second: Any) -> bool:
        return first in self._domain and second in self._domain

    def _variations(self, first: Any, second: Any, rng: Random) -> Iterator[Pair]:
        first, second = rng.sample([first, second], 2)
        yield first, self._domain.varied(second, rng)

    def _candidates(self) -> Iterator[Pair]:
        values = [*self._domain.edge_cases, *(self._domain.members or [])[:MAX_PAIRS]]
        # Each value meets one other before any meets two.
        yield from ((values[0], value) for value in values[1 : MAX_PAIRS // 2])
        for later, value in enumerate(values):
            yield from ((earlier, value) for earlier in values[1:later])


def common_ends(first: list[Any], second: list[Any]) -> tuple[int, int]:
    """How many records the two share at the start, and then at the end."""

    def shared(pairs: Iterable[Pair], most: int) -> int:
        same = takewhile(lambda two: two[0] is two[1] or identity(two[0]) == identity(two[1]), pairs)
        return sum(1 for _ in islice(same, most))

    shortest = min(len(first), len(second))
    start = shared(zip(first, second, strict=False), shortest)
    return start, shared(zip(reversed(first), reversed(second), strict=False), shortest - start)


def spans(count: int) -> Iterator[range]:
    """All of range(count), then its halves, its quarters, and so on down to single positions."""
    width = count
    while width:
        yield from (range(start, min(start + width, count)) for start in range(0, count, width))
        width //= 2
