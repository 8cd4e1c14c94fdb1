"""Scores that read an outcome as it stands: one number, one fact, a summary or a remainder."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from madp_audit.auditing.outcomes import Outcomes
from madp_audit.auditing.scores.parts import InText, read_in_texts
from madp_audit.auditing.scores.score import Floats, Score, near

# Rounding first keeps 2.9999999999999996 and 3.0 together: their difference is a matter of bits.
_RESIDUE_STEPS = 2.0**20


@dataclass(frozen=True)
class Column(Score):
    kind = "column"
    name: str

    def __call__(self, outcomes: Outcomes) -> Floats:
        return outcomes.column(self.name)

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Fact(Score):
    """1 where a statement about the outcome's form is true, and 0 elsewhere."""

    kind = "fact"
    name: str

    def __call__(self, outcomes: Outcomes) -> Floats:
        return (outcomes.column(self.name) == 1).astype(float)

    def __str__(self) -> str:
        return f"[{self.name}]"

    def phrase(self, low: float | None, high: float | None) -> str:
        if (low is None) == (high is None):
            return super().phrase(low, high)
        return self.name if high is None else f"not ({self.name})"


@dataclass(frozen=True)
class Summary(Score):
    """One of `SUMMARIES`, over the numbers of the base form, or with `extras` over all."""

    kind = "summary"
    name: str
    extras: bool = False

    def __call__(self, outcomes: Outcomes) -> Floats:
        return SUMMARIES[self.name](outcomes if self.extras else outcomes.base)

    def __str__(self) -> str:
        return f"the {self.name} in y"


def _steps(outcomes: Outcomes, *, down: bool) -> Floats:
    later, earlier = outcomes.leaves[1:], outcomes.leaves[:-1]
    level, steps = near(later, earlier), np.zeros(len(outcomes.leaves))
    steps[1:] = (later < earlier) & ~level if down else level
    steps[outcomes.starts[outcomes.widths > 0]] = 0
    return outcomes.reduce(np.add, steps)


SUMMARIES: dict[str, Any] = {
    "smallest number": lambda outcomes: outcomes.reduce(np.fmin),
    "largest number": lambda outcomes: outcomes.reduce(np.fmax),
    "sum of the numbers": lambda outcomes: outcomes.reduce(np.add),
    "count of numbers below the one before": lambda outcomes: _steps(outcomes, down=True),
    "count of numbers equal to the one before": lambda outcomes: _steps(outcomes, down=False),
}


@dataclass(frozen=True)
class Residue(Score):
    """Noise on a lattice leaves the input's remainder in plain sight."""

    kind = "residue"
    of: Score
    modulus: float

    def __call__(self, outcomes: Outcomes) -> Floats:
        with np.errstate(all="ignore"):
            turns = np.rint(self.of(outcomes) * (_RESIDUE_STEPS / self.modulus)) / _RESIDUE_STEPS
            return (turns - np.floor(turns)) * self.modulus

    def __str__(self) -> str:
        return f"{self.of} mod {self.modulus:g}"


def read_all(features: Sequence[Score], outcomes: Outcomes) -> Floats:
    """Shape (outcomes, features). The result may be a view, so do not write to it."""
    names = [feature.name for feature in features if type(feature) is Column]
    if len(names) == len(features):
        return outcomes.columns(names)
    in_texts = [feature for feature in features if isinstance(feature, InText)]
    texts = iter(read_in_texts(in_texts, outcomes).T if in_texts else ())
    columns = [next(texts) if isinstance(each, InText) else each.in_slices(outcomes) for each in features]
    return np.array(columns, dtype=float).T
