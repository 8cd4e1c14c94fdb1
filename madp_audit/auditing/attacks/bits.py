"""Attacks on the bit patterns of floats (Mironov, 2012)."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from madp_audit.auditing.attacks.columns import Column
from madp_audit.auditing.attacks.family import Attack
from madp_audit.auditing.attacks.features import Features, screened
from madp_audit.auditing.attacks.score import Score
from madp_audit.auditing.attacks.tables import table_attack
from madp_audit.auditing.attacks.training import Training
from madp_audit.auditing.binning import Floats
from madp_audit.auditing.outcomes import Outcomes

_FRACTION = 2**52 - 1

_LOWEST = "place of the lowest set bit"
_MOST_CELLS = 300_000
_MOST_ROWS = 20_000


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


SCORES = (Bits,)


def fit(training: Training) -> Iterator[Attack]:
    """Attacks on the lowest set bit, the exponent and the sign, and on exact values that recur."""
    training = training.fitting or training
    if not training.read_bits or not any(side.has_floats for side in training.outcomes):
        return
    first, second = training.head(_MOST_ROWS).outcomes
    columns = training.columns.head(_MOST_CELLS)
    # If nothing varies as a number, the sign of a zero still may.
    names = columns.scores or [Column(name) for name in list(first.layouts[0].positions)[:1]]
    if len(columns) > 1:
        yield Attack(Bits(_LOWEST), fitted=False, on_bits=True)
        lowest = Features(columns.scores, (lowest_bit(columns.sides[0]), lowest_bit(columns.sides[1])))
        names = screened(lowest.strongest(64))
    yield from (Attack(Bits(_LOWEST, name), fitted=len(columns) > 1, on_bits=True) for name in names[:3])
    for name in names[:1]:
        parts: list[Score] = [Bits(part, name) for part in BIT_PARTS]
        tables = [table_attack((first, second), Features.read(parts, (first, second)), [])]
        if len(np.unique(name(first))) < len(first) / 3:
            yield Attack(name, fitted=False, resolution=0.0, on_bits=True)
            tables.append(
                table_attack((first, second), Features.read([name], (first, second)), [], exact=True)
            )
        yield from (replace(table, on_bits=True) for table in tables if table)
