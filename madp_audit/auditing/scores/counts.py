"""Scores that count a value or a row, wherever it stands in an outcome."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from madp_audit.auditing.outcomes import Outcomes
from madp_audit.auditing.scores.score import Floats, Score, near


@dataclass(frozen=True)
class Occurrences(Score):
    """How many of the outcome's numbers equal `value`; with `extras`, also of those beside its base form."""

    kind = "occurrences"
    value: float
    extras: bool = False

    def __call__(self, outcomes: Outcomes) -> Floats:
        outcomes = outcomes if self.extras else outcomes.base
        return np.nan_to_num(outcomes.reduce(np.add, near(outcomes.leaves, self.value).astype(float)))

    def __str__(self) -> str:
        return f"the count of {self.value:.15g} in y"

    def phrase(self, low: float | None, high: float | None) -> str:
        if (low, high) in ((1, None), (None, 1)):
            return f"y {'holds' if high is None else 'does not hold'} the number {self.value:.15g}"
        return super().phrase(low, high)


@dataclass(frozen=True)
class MatchingRows(Score):
    """How many rows of a table have these values in these fields. A field has * for the row's number."""

    kind = "rows"
    fields: Sequence[str]
    values: Sequence[float | str]

    def __post_init__(self) -> None:
        if len(self.fields) != len(self.values):
            raise ValueError("a count of rows needs one value for each field")

    def __call__(self, outcomes: Outcomes) -> Floats:
        rows = outcomes.rows
        matching = np.ones(len(rows.owners), dtype=bool)
        for name, value in zip(self.fields, self.values, strict=True):
            numbers, texts = rows.field(name)
            if isinstance(value, str):
                matching &= texts == rows.texts.get(value, len(rows.texts))
            else:
                matching[matching] = near(numbers[matching], value)
        return np.bincount(rows.owners[matching], minlength=len(outcomes)).astype(float)

    def __str__(self) -> str:
        shown = (repr(value) if isinstance(value, str) else f"{value:.15g}" for value in self.values)
        return f"the count of rows with ({', '.join(map('{} == {}'.format, self.fields, shown))})"
