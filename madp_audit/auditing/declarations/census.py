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

# How often each declared output came, by its place and the hash of its exact form.
Tally = Counter[tuple[int, Any]]

_LARGEST_EPSILON = 50.0


@dataclass(frozen=True)
class Census:
    """`epsilon` is None if an output was `undeclared`, or a declared one came in several forms."""

    epsilon: float | None
    undeclared: str | None = None


class OutputCounter:
    """Counts the declared outputs. It watches certification, and so takes no draws away from the audit."""

    def __init__(self, outputs: Sequence[Any], drawer: Drawer) -> None:
        self._drawer, self._outputs = drawer, len(outputs)
        self.reader: Reader | None = partial(_tally, Alphabet(outputs))
        self._watched: list[Tally] = [Counter(), Counter()]

    def add(self, sides: Sequence[Tally]) -> None:
        for total, tally in zip(self._watched, sides, strict=True):
            total.update(tally)

    def census(
        self, inputs: Sequence[Any], watched: tuple[Any, Any] | None, draws: int, delta: float, alpha: float
    ) -> Census:
        """`watched` is the pair of which all `draws` were seen, or None. Other inputs are drawn now."""
        drawer = self._drawer
        numbers = [drawer.inputs.number(x) for x in inputs]
        tallies = dict(zip(drawer.inputs.numbers(watched), self._watched, strict=True)) if watched else {}
        if readers := {number: self.reader for number in numbers if number not in tallies and self.reader}:
            drawer.expected_draws = drawer.drawn.total() + len(readers) * draws
            tallies |= drawer.read(readers, draws)
        return _census(list(tallies.values()), self._outputs, draws, delta, alpha)


def _census(tallies: list[Tally], outputs: int, draws: int, delta: float, alpha: float) -> Census:
    seen = {key for tally in tallies for key in tally}
    if strangers := sorted(text for place, text in seen if place == UNDECLARED):
        return Census(None, undeclared=strangers[0])
    # Merging True with 1, or 0.0 with -0.0, would hide a leak through the difference.
    if len({place for place, _ in seen}) < len(seen):
        return Census(None)
    counts = np.zeros((len(tallies), outputs))
    for row, tally in zip(counts, tallies, strict=True):
        row[[place for place, _ in tally]] = list(tally.values())
    level = alpha / (2 * counts.size)
    return Census(
        epsilon_upper(binomial_lower(counts, draws, level), binomial_upper(counts, draws, level), delta)
    )


def _tally(alphabet: Alphabet, outcomes: Outcomes) -> Tally:
    places, hashes = alphabet.match(outcomes)
    if (places == UNDECLARED).any():
        return Counter({(UNDECLARED, describe(outcomes, int(np.argmin(places)))): 1})
    exact, examples, counts = np.unique(hashes, return_index=True, return_counts=True)
    return Counter(
        dict(zip(zip(places[examples].tolist(), exact.tolist(), strict=True), counts.tolist(), strict=True))
    )


def epsilon_upper(low: Floats, high: Floats, delta: float) -> float:
    """An epsilon that holds for all chances within the bounds, which have shape (inputs, outputs)."""

    def holds(epsilon: float) -> bool:
        scaled = np.exp(epsilon) * low
        excess = (np.delete(np.maximum(row - scaled, 0).sum(axis=1), i).max() for i, row in enumerate(high))
        return all(value <= delta for value in excess)

    if not holds(_LARGEST_EPSILON):
        return np.inf
    unsafe, safe = 0.0, 0.0 if holds(0.0) else _LARGEST_EPSILON
    while safe - unsafe > 1e-7:
        middle = (unsafe + safe) / 2
        unsafe, safe = (unsafe, middle) if holds(middle) else (middle, safe)
    return safe
