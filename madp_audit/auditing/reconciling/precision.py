"""To how many digits each side's numbers were written, and rounding both sides to the fewer."""

import math
import random
import statistics
from dataclasses import dataclass
from decimal import Decimal
from enum import Enum

import numpy as np

from madp_audit.auditing.reconciling.survey import FieldCounts

_LOOKED_AT = 200
_ALL_DIGITS, _SINGLE_DIGITS = 17, 9
# A writer rounds most numbers. A side that differs in fewer than this share differs by its mechanism.
_CHANGED = 0.2


class Rounding(Enum):
    """How the coarser writer may have dropped its digits. The first four go to the nearest."""

    FAIR = "a tie goes either way, as it must where the finer side was rounded too"
    PRINTED = "a tie goes to the even digit, as in printf"
    HALF_UP = "a tie goes away from 0"
    INWARD = "a tie goes towards the middle, as it must at an end of the support"
    TRUNCATED = "digits are cut off"
    FLOORED = "numbers are rounded down"

    @property
    def to_nearest(self) -> bool:
        return self not in (Rounding.TRUNCATED, Rounding.FLOORED)


@dataclass(frozen=True)
class Precision:
    """At most so many decimals, and so many significant digits, and with `single` the bits of a float32."""

    decimals: int | None = None
    digits: int | None = None
    single: bool = False
    middle: float = 0.0  # of the numbers

    def __str__(self) -> str:
        parts = ["float32"] * self.single
        if self.decimals is not None:
            parts.append(f"steps of {10.0**-self.decimals:g}" if self.decimals else "whole numbers")
        if self.digits is not None:
            parts.append(f"{self.digits} significant digits")
        return " and ".join(parts) or "all digits"

    def rounded(self, x: float, how: Rounding = Rounding.PRINTED, coin: random.Random | None = None) -> float:
        if not math.isfinite(x) or not x:
            return x + 0.0
        places = self.decimals
        if self.digits is not None:
            significant = self.digits - 1 - math.floor(math.log10(abs(x)))
            places = significant if places is None else min(places, significant)
        if places is not None and abs(x) < 1e300:
            x = _to_places(x, places, how, coin, self.middle)
        # Not every writer keeps the sign of a zero.
        return (float(np.float32(x)) if self.single and abs(x) < 3e38 else x) + 0.0


def _to_places(x: float, places: int, how: Rounding, coin: random.Random | None, middle: float) -> float:
    nearest = round(x, places)
    if nearest == x or how is Rounding.PRINTED:
        return nearest
    step = 10.0**-places
    other = nearest + math.copysign(step, x - nearest)
    if how is Rounding.FLOORED:
        wrong = nearest > x
    elif how is Rounding.TRUNCATED:
        wrong = abs(nearest) > abs(x)
    elif abs(abs(x - nearest) / step - 0.5) > 1e-7:
        wrong = False
    elif how is Rounding.INWARD:
        wrong = abs(other - middle) < abs(nearest - middle)
    else:
        wrong = coin.random() < 0.5 if coin and how is Rounding.FAIR else abs(nearest) < abs(x)
    return round(other, places) if wrong else nearest


def unequal_precisions(tallies: tuple[FieldCounts, FieldCounts]) -> tuple[Precision, Precision] | None:
    """Each side's precision, if one has digits that the other could not have written."""
    if not all(tally.numbers.offered for tally in tallies):
        return None
    first, second = map(_precision, tallies)
    if first == second:
        return None
    found = _is_coarser(first, *tallies) or _is_coarser(second, tallies[1], tallies[0])
    return (first, second) if found else None


def coarser(tallies: tuple[FieldCounts, FieldCounts], first: Precision, second: Precision) -> Precision:
    """The precision that both sides have."""
    decimals, digits = (
        min((count for count in pair if count is not None), default=None)
        for pair in ((first.decimals, second.decimals), (first.digits, second.digits))
    )
    middle = statistics.median(x for tally in tallies for x in _sample(tally))
    return Precision(decimals, digits, first.single or second.single, middle)


def roundings(tallies: tuple[FieldCounts, FieldCounts], precision: Precision) -> set[Rounding]:
    """The ways to round these numbers that are worth telling apart."""
    numbers = [x for tally in tallies for x in _sample(tally)]
    ways = {Rounding.FAIR}
    if any(precision.rounded(x, Rounding.HALF_UP) != precision.rounded(x) for x in numbers):
        ways |= {Rounding.PRINTED, Rounding.HALF_UP, Rounding.INWARD}
    if precision.decimals is not None:
        ways |= {Rounding.TRUNCATED, Rounding.FLOORED}
    return ways


def _sample(tally: FieldCounts) -> list[float]:
    values = tally.roundable.values
    return values[:: max(1, len(values) // _LOOKED_AT)].tolist()


def _precision(tally: FieldCounts) -> Precision:
    """Fixed decimals or significant digits, whichever more of the numbers use up."""
    numbers = _sample(tally)
    if not numbers:
        return Precision(decimals=0)
    spelled = [Decimal(repr(x)).normalize().as_tuple() for x in numbers]
    decimals, digits = [-int(each.exponent) for each in spelled], [len(each.digits) for each in spelled]
    if max(digits) >= 8 and max(decimals) > 0:
        with np.errstate(over="ignore"):
            singles = np.array(numbers, dtype=np.float32)
        if singles.tolist() == numbers:
            return Precision(single=True)
        if [float(str(x)) for x in singles] == numbers:
            return Precision(digits=_SINGLE_DIGITS, single=True)
    fixed = decimals.count(max(decimals)) >= digits.count(max(digits))
    if fixed and (max(digits) < _ALL_DIGITS or max(decimals) < _ALL_DIGITS - 1):
        has_short_wholes = tally.roundable.offered < tally.numbers.offered
        return Precision(decimals=max(*decimals, 0) if has_short_wholes else max(decimals))
    return Precision(digits=max(digits)) if max(digits) < _ALL_DIGITS else Precision()


def _is_coarser(precision: Precision, own: FieldCounts, other: FieldCounts) -> bool:
    numbers = _sample(other)
    if not numbers:
        return False
    # One value throughout is an answer without noise, unless it is the other side's constant cut short.
    constant = [bool((tally.numbers.values == tally.numbers.values[0]).all()) for tally in (own, other)]
    if constant[0] and not (constant[1] and own.roundable.offered):
        return False
    changed = sum(precision.rounded(x) != x for x in numbers) / len(numbers)
    if not own.roundable.offered:
        changed *= other.roundable.offered / (other.numbers.offered - other.zeros)
    return changed > _CHANGED
