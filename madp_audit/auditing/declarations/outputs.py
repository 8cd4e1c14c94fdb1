"""An upper bound on epsilon from draws alone, when every input and every output is declared."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from madp_audit.auditing.drawing import Drawer
from madp_audit.auditing.drawing.jobs import Reader
from madp_audit.auditing.outcomes import Outcomes
from madp_audit.auditing.outcomes.alphabet import UNDECLARED, Alphabet, describe
from madp_audit.auditing.statistics.bounds import Floats, binomial_lower, binomial_upper
from madp_audit.auditing.statistics.ledger import Ledger
from madp_audit.neighbours.relation import Finite

# How often each declared output came, by its place and the hash of its exact form.
OutputCounts = Counter[tuple[int, Any]]

_LARGEST_EPSILON = 50.0


@dataclass(frozen=True)
class EmpiricalBound:
    """An upper bound on epsilon; None if an output was `undeclared`, or a declared one had several forms."""

    epsilon: float | None
    undeclared: str | None = None


class OutputCounter:
    """Counts the declared outputs. It watches certification, and so takes no draws away from the audit."""

    def __init__(self, outputs: Sequence[Any], drawer: Drawer) -> None:
        self._drawer, self._outputs = drawer, len(outputs)
        self.reader: Reader | None = partial(_count, Alphabet(outputs))
        self._watched: list[OutputCounts] = [Counter(), Counter()]

    def add(self, sides: Sequence[OutputCounts]) -> None:
        for total, own in zip(self._watched, sides, strict=True):
            total.update(own)

    def bound(
        self, domain: Finite, watched: tuple[Any, Any] | None, draws: int, delta: float, ledger: Ledger
    ) -> EmpiricalBound:
        """`watched` is the pair of which all `draws` were seen, or None. Other inputs are drawn now."""
        drawer = self._drawer
        numbers = [drawer.inputs.number(x) for x in domain.inputs]
        counted = dict(zip(drawer.inputs.numbers(watched), self._watched, strict=True)) if watched else {}
        if readers := {number: self.reader for number in numbers if number not in counted and self.reader}:
            drawer.announce("counting the declared outputs", len(readers) * draws)
            counted |= drawer.read(readers, draws)
        # A given pair may write its inputs otherwise, as 1.0 for 1. Each is then a neighbour of the other.
        order = list(dict.fromkeys([*numbers, *counted]))
        adjacent = np.pad(domain.adjacent, (0, len(order) - len(numbers)))
        if watched:
            first, second = (order.index(number) for number in drawer.inputs.numbers(watched))
            adjacent[first, second] = adjacent[second, first] = True
        return _from_counts([counted[n] for n in order], adjacent, self._outputs, draws, delta, ledger)


def _from_counts(
    counted: list[OutputCounts], adjacent: np.ndarray, outputs: int, draws: int, delta: float, ledger: Ledger
) -> EmpiricalBound:
    seen = {key for own in counted for key in own}
    if strangers := sorted(text for place, text in seen if place == UNDECLARED):
        return EmpiricalBound(None, undeclared=strangers[0])
    # Merging True with 1, or 0.0 with -0.0, would hide a leak through the difference.
    if len({place for place, _ in seen}) < len(seen):
        return EmpiricalBound(None)
    counts = np.zeros((len(counted), outputs))
    for row, own in zip(counts, counted, strict=True):
        row[[place for place, _ in own]] = list(own.values())
    level = ledger.draw(tests=2 * counts.size)
    low, high = binomial_lower(counts, draws, level), binomial_upper(counts, draws, level)
    return EmpiricalBound(epsilon_upper(low, high, delta, adjacent))


def _count(alphabet: Alphabet, outcomes: Outcomes) -> OutputCounts:
    places, hashes = alphabet.match(outcomes)
    if (places == UNDECLARED).any():
        return Counter({(UNDECLARED, describe(outcomes, int(np.argmin(places)))): 1})
    exact, examples, counts = np.unique(hashes, return_index=True, return_counts=True)
    return Counter(
        dict(zip(zip(places[examples].tolist(), exact.tolist(), strict=True), counts.tolist(), strict=True))
    )


def epsilon_upper(low: Floats, high: Floats, delta: float, adjacent: np.ndarray | None = None) -> float:
    """An epsilon that holds for all chances within the bounds, which have shape (inputs, outputs).

    `adjacent` says which inputs are neighbours; by default any two are.
    """
    rows = ~np.eye(len(low), dtype=bool) if adjacent is None else adjacent

    def holds(epsilon: float) -> bool:
        scaled = np.exp(epsilon) * low
        excess = (
            np.maximum(row - scaled[near], 0).sum(axis=1).max(initial=0)
            for row, near in zip(high, rows, strict=True)
        )
        return all(value <= delta for value in excess)

    if not holds(_LARGEST_EPSILON):
        return np.inf
    unsafe, safe = 0.0, 0.0 if holds(0.0) else _LARGEST_EPSILON
    while safe - unsafe > 1e-7:
        middle = (unsafe + safe) / 2
        unsafe, safe = (unsafe, middle) if holds(middle) else (middle, safe)
    return safe
