"""Text and numbers laid out for people. A printed bound is rounded so that it is still a bound.

Every pytest run imports this file, so it imports next to nothing.
"""

import math
from collections.abc import Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal


def visible(text: str) -> str:
    """Spell out control and direction characters, which could drive a terminal, or hide or reorder text."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """Lay out `rows` in columns, one line for each."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def exact_text(value: float) -> str:
    """A number as text, short where that loses nothing. A rounded epsilon would state another guarantee."""
    return f"{value:g}" if float(f"{value:g}") == value else repr(float(value))


def shortened(text: str, most: int = 60) -> str:
    """`text` on one line, and with its end left out if it is long."""
    text = " ".join(text.split())
    return text if len(text) <= most else f"{text[: most - 3]}..."


def upper_text(value: float, digits: int = 4) -> str:
    return _directed(value, digits, ROUND_CEILING)


def lower_text(value: float, digits: int = 4) -> str:
    return _directed(value, digits, ROUND_FLOOR)


def _directed(value: float, digits: int, rounding: str) -> str:
    if not math.isfinite(value):
        return str(float(value))
    # Start from the shortest decimal of the float, or an exact 0.1 would print as 0.1001.
    rounded = Context(prec=digits, rounding=rounding).create_decimal(Decimal(repr(float(value))))
    return f"{float(rounded):.{max(digits, 6)}g}"
