"""Scores that need no training."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from madp_audit.auditing.outcomes import Outcomes
from madp_audit.auditing.scores.score import ROUNDING, Floats, Score

# Rounding first keeps 2.9999999999999996 and 3.0 together: their difference is a matter of bits.
_RESIDUE_STEPS = 2.0**20
_FRACTION = 2**52 - 1
# Rounds to a whole number at a point that no usual grid has.
_OFF_CENTRE = 2**-1.5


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
    """One of `SUMMARIES`, over all the numbers in the outcome."""

    kind = "summary"
    name: str

    def __call__(self, outcomes: Outcomes) -> Floats:
        return SUMMARIES[self.name](outcomes)

    def __str__(self) -> str:
        return f"the {self.name} in y"


def _near(values: Floats, others: Floats | float) -> NDArray[np.bool_]:
    """Equal as real numbers: a difference in the last bits is for the attacks on bits to find."""
    with np.errstate(invalid="ignore", over="ignore"):
        slack = np.minimum(ROUNDING * np.maximum(np.abs(others), 1e-3), 0.25)
        return (values == others) | (np.abs(values - others) <= slack)


def _steps(outcomes: Outcomes, *, down: bool) -> Floats:
    later, earlier = outcomes.leaves[1:], outcomes.leaves[:-1]
    level, steps = _near(later, earlier), np.zeros(len(outcomes.leaves))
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
class Occurrences(Score):
    kind = "occurrences"
    value: float

    def __call__(self, outcomes: Outcomes) -> Floats:
        return np.nan_to_num(outcomes.reduce(np.add, _near(outcomes.leaves, self.value).astype(float)))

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
                matching[matching] = _near(numbers[matching], value)
        return np.bincount(rows.owners[matching], minlength=len(outcomes)).astype(float)

    def __str__(self) -> str:
        shown = (repr(value) if isinstance(value, str) else f"{value:.15g}" for value in self.values)
        return f"the count of rows with ({', '.join(map('{} == {}'.format, self.fields, shown))})"


@dataclass(frozen=True)
class Flag(Score):
    """The binary digit of a whole number that is worth 2**place."""

    kind = "flag"
    of: Score
    place: int

    def __call__(self, outcomes: Outcomes) -> Floats:
        return flag(self.of(outcomes), self.place)

    def __str__(self) -> str:
        return f"bit {self.place} of {self.of}"

    def phrase(self, low: float | None, high: float | None) -> str:
        if (low, high) in ((1, None), (None, 1)):
            return f"{self} is {int(high is None)}"
        return super().phrase(low, high)


def flag(values: Floats, place: int) -> Floats:
    """It rounds first, so that 2.9999999999999996 and 3.0 stay together."""
    with np.errstate(invalid="ignore"):
        shifted = np.floor(np.ldexp(np.floor(values + _OFF_CENTRE), -place))
        return shifted - 2 * np.floor(shifted / 2)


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


@dataclass(frozen=True)
class Bits(Score):
    """One of `BIT_PARTS` of a float; without `of`, its least value over the outcome's numbers."""

    kind = "bits"
    part: str
    of: Score | None = None

    def __call__(self, outcomes: Outcomes) -> Floats:
        read = BIT_PARTS[self.part]
        return read(self.of(outcomes)) if self.of else outcomes.reduce(np.fmin, read(outcomes.leaves))

    def __str__(self) -> str:
        return f"the {self.part} of {self.of or 'any number in y'}"


def lowest_bit(values: Floats) -> Floats:
    """The k for which a value is an odd multiple of 2**k."""
    bits = values.view(np.int64)
    # A power of two has no bit to clear in its fraction.
    cleared = bits - 1
    cleared &= bits
    cleared *= (bits & _FRACTION) != 0
    with np.errstate(invalid="ignore"):
        return exponent(values - cleared.view(np.float64)) - 1


def exponent(values: Floats) -> Floats:
    """The k for which a value's size is at least 2**(k - 1) and below 2**k."""
    exponents = np.frexp(values)[1].astype(float)
    exponents[~np.isfinite(values) | (values == 0)] = np.nan
    return exponents


BIT_PARTS: dict[str, Any] = {
    "place of the lowest set bit": lowest_bit,
    "exponent": exponent,
    "sign bit": lambda values: np.signbit(values).astype(float),
}


def read_all(features: Sequence[Score], outcomes: Outcomes) -> Floats:
    """Shape (outcomes, features). The result may be a view, so do not write to it."""
    names = [feature.name for feature in features if type(feature) is Column]
    if len(names) == len(features):
        return outcomes.columns(names)
    return np.array([feature.in_slices(outcomes) for feature in features], dtype=float).T
