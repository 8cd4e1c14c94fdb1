"""Attacks that a trace has aimed at a lead. They are fixed before the audit draws anything."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from madp_audit.auditing.attacks.score import Score
from madp_audit.auditing.binning import Floats
from madp_audit.auditing.outcomes import Outcomes


@dataclass(eq=False)
class Aimed(Score):
    """A weighted sum of the numbers at `positions`, in outcomes of `width` numbers.

    With a `centre`, it is their squared distances from it that are summed.
    """

    kind = "aimed"
    width: int
    positions: Any
    weights: Any
    centre: Any
    name: str

    def __post_init__(self) -> None:
        self.positions, self.weights = (
            np.asarray(self.positions, dtype=np.intp),
            np.asarray(self.weights, float),
        )
        self.centre = None if self.centre is None else np.asarray(self.centre, float)
        shapes = {each.shape for each in (self.positions, self.weights, self.centre) if each is not None}
        if len(shapes) > 1 or not np.all((self.positions >= 0) & (self.positions < self.width)):
            raise ValueError("the positions of an aimed attack do not fit its weights or its width")

    def __call__(self, outcomes: Outcomes) -> Floats:
        values, fits = np.full(len(outcomes), np.nan), outcomes.widths == self.width
        numbers = outcomes.leaves[outcomes.starts[fits, None] + self.positions]
        values[fits] = (numbers if self.centre is None else (numbers - self.centre) ** 2) @ self.weights
        return values

    def __str__(self) -> str:
        return self.name
