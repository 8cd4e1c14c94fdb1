"""Whether logged floats were rounded on their way to the file."""

import math
from collections.abc import Iterable, Iterator
from decimal import Decimal
from itertools import islice
from typing import Any

_LOOKED_AT = 5000
_FEWEST = 20


def rounded_digits(outcomes: Iterable[Any]) -> int | None:
    """The most significant digits among the first floats, if the floats right beside them need more."""
    floats = set(islice(_floats(islice(outcomes, _LOOKED_AT)), _LOOKED_AT))
    # Whole numbers and halves print exactly with few digits, which is no sign of rounding.
    inexact = [x for x in floats if math.isfinite(x) and Decimal(repr(x)) != Decimal(x)]
    if len(inexact) < _FEWEST:
        return None
    most = max(map(_digits, inexact))
    longer = sum(_digits(math.nextafter(x, math.inf)) > most for x in inexact)
    return most if longer >= _FEWEST else None


def _floats(values: Iterable[Any]) -> Iterator[float]:
    for value in values:
        if isinstance(value, float):
            yield value
        elif isinstance(value, list | dict):
            yield from _floats(value.values() if isinstance(value, dict) else value)


def _digits(x: float) -> int:
    return len(repr(abs(x)).partition("e")[0].replace(".", "").strip("0"))
