"""A score turns each outcome into one number. It is plain data, so a witness can store it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import fields
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from madp_audit.auditing.outcomes import Outcomes

Floats = NDArray[np.float64]

# As a threshold, it parts the finite scores from the infinite ones.
LARGEST = float(np.finfo(float).max)
# Values closer than this, relative to their size, differ only by rounding: that is a matter of bits.
ROUNDING = 2.0**-40
# Up to here, comparing with every edge is quicker than bisection, whose branches cannot be predicted.
_FEW_EDGES = 64
_CELLS_A_SLICE = 2**16
_FEWEST_ROWS_A_SLICE = 256


class Score(ABC):
    """Subclasses are dataclasses whose fields are JSON values, arrays, scores or lists of scores."""

    kind: ClassVar[str]

    @abstractmethod
    def __call__(self, outcomes: Outcomes) -> Floats:
        """One number an outcome, from that outcome alone; NaN where it has none."""

    @abstractmethod
    def __str__(self) -> str:
        """In words, with y for the outcome."""

    def in_slices(self, outcomes: Outcomes) -> Floats:
        """The same as a call, and two or three times quicker on a large grid, whose slices fit the cache."""
        if outcomes.grid is None or len(outcomes.leaves) <= _CELLS_A_SLICE:
            return self(outcomes)
        rows = max(_CELLS_A_SLICE * len(outcomes) // len(outcomes.leaves), _FEWEST_ROWS_A_SLICE)
        return np.concatenate(
            [self(outcomes.take(slice(i, i + rows))) for i in range(0, len(outcomes), rows)]
        )

    def phrase(self, low: float | None, high: float | None) -> str:
        """In words, that the score is at least `low` and below `high`."""
        if high == -LARGEST or low == LARGEST:
            return f"{self} is {'-' if high == -LARGEST else '+'}inf"
        if low is None and high is None:
            return f"{self} is a number"
        if high is None:
            return f"{self} > -inf" if low == -LARGEST else f"{self} >= {low:.15g}"
        top = "inf" if high == LARGEST else f"{high:.15g}"
        bottom = "" if low is None else "-inf < " if low == -LARGEST else f"{low:.15g} <= "
        return f"{bottom}{self} < {top}"

    def to_json(self) -> dict[str, Any]:
        stored = [field.name for field in fields(self) if field.repr]  # type: ignore[arg-type]
        # A switch that is off is left out, as it is in witnesses from before there was one.
        values = {name: getattr(self, name) for name in stored if getattr(self, name) is not False}
        return {"kind": self.kind, **{name: _to_json(value) for name, value in values.items()}}


def _to_json(value: Any) -> Any:
    if isinstance(value, Score):
        return value.to_json()
    if isinstance(value, list | tuple):
        return [_to_json(item) for item in value]
    return value.tolist() if isinstance(value, np.ndarray) else value


def near(values: Floats, others: Floats | float) -> NDArray[np.bool_]:
    """Equal as real numbers: a difference in the last bits is for the attacks on bits to find."""
    with np.errstate(invalid="ignore", over="ignore"):
        slack = np.minimum(ROUNDING * np.maximum(np.abs(others), 1e-3), 0.25)
        return (values == others) | (np.abs(values - others) <= slack)


def edges_reached(edges: Floats, values: Floats) -> NDArray[np.integer[Any]]:
    """How many of the sorted edges are at or below each value. For NaN the answer means nothing."""
    if len(edges) > _FEW_EDGES:
        return np.searchsorted(edges, values, side="right")
    values, reached = np.ascontiguousarray(values), np.zeros(values.shape, dtype=np.int8)
    for edge in edges:
        reached += (values >= edge).view(np.int8)
    return reached


def listed(scores: Sequence[Score | str], most: int = 4) -> str:
    names = ", ".join(map(str, scores[:most]))
    return names if len(scores) <= most else f"{names} and {len(scores) - most} more"
