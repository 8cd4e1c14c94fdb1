"""Scores that read binary digits: those of a whole number, and those of a float."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from madp_audit.auditing.outcomes import Outcomes
from madp_audit.auditing.scores.score import Floats, Score

_FRACTION = 2**52 - 1
# Rounds to a whole number at a point that no usual grid has.
_OFF_CENTRE = 2**-1.5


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
class Bits(Score):
    """One of `BIT_PARTS` of a float; without `of`, its least value over the outcome's numbers."""

    kind = "bits"
    part: str
    of: Score | None = None

    def __call__(self, outcomes: Outcomes) -> Floats:
        read = BIT_PARTS[self.part]
        if self.of:
            return read(self.of(outcomes))
        return outcomes.base.reduce(np.fmin, read(outcomes.base.leaves))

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
