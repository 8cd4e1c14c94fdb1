"""Numbers as other languages and spreadsheets spell them.

Every number becomes a float, so `1` and `1.0` are one outcome. Only a whole number that no float holds
stays an int, which keeps its low digits.
"""

import math
import re
import unicodedata

PLAIN = re.compile(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?", re.ASCII)
WITH_COMMA = re.compile(r"[+-]?\d+,\d+(?:[eE][+-]?\d+)?", re.ASCII)
GROUPED = {
    "point": re.compile(r"[+-]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?", re.ASCII),
    "comma": re.compile(r"[+-]?[1-9]\d{0,2}(?:\.\d{3})+(?:,\d+)?", re.ASCII),
}
EITHER_WAY = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}", re.ASCII)
# Read as text, each of these would be an outcome of its own, and a leak in their size would go unseen.
DRESSED_UP = re.compile(
    r"\(\d+(?:\.\d+)?\)|\d[\d.,]*-|[+-]?\d[\d.,]* ?[%$€£]|-?[$€£] ?-?\d[\d.,]*"
    r"|[+-]?\d{1,3}(?:[ '’]\d{3})+(?:[.,]\d+)?"  # noqa: RUF001
)

_WHOLE = re.compile(r"[+-]?\d{1,4000}", re.ASCII)
_PADDED = re.compile(r"0\d+", re.ASCII)
_HEXADECIMAL = re.compile(r"[+-]?0x[0-9a-f]+\.?[0-9a-f]*p[+-]?\d{1,4}", re.ASCII)
_FORTRAN = re.compile(r"[+-]?\d*\.\d+d[+-]\d+", re.ASCII)
_INFINITY = re.compile(r"[+-]?(?:inf|infinity|∞|1\.#inf0*)")
_NAN = re.compile(r"[+-]?(?:nan|nan\(\w*\)|1\.#(?:ind|qnan)0*)")


def whole_number(text: str) -> float | int:
    number = float(text)
    return number if abs(number) < 2**53 or number == int(text) else int(text)


def in_ascii(text: str) -> str:
    """`text` with full-width digits, no-break spaces and the typographic minus made plain."""
    return text if text.isascii() else unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-")


def parse_number(text: str) -> float | int | None:
    """The number that `text` spells with a decimal point, if any. `0010` is a code, not ten."""
    if _WHOLE.fullmatch(text):
        return None if _PADDED.fullmatch(text) else whole_number(text)
    if PLAIN.fullmatch(text):
        return float(text)
    text = text.lower()
    if _INFINITY.fullmatch(text):
        return -math.inf if text.startswith("-") else math.inf
    if _NAN.fullmatch(text):
        return math.nan
    if _FORTRAN.fullmatch(text):
        return float(text.replace("d", "e"))
    if _HEXADECIMAL.fullmatch(text):
        try:
            return float.fromhex(text)
        except OverflowError:
            return None
    return None


def is_number(text: str) -> bool:
    """Whether `text` is a number under either decimal mark."""
    return parse_number(in_ascii(text.strip()).replace(",", ".")) is not None


def is_count(text: str) -> bool:
    """Whether `text` could number a row or a run: digits that fit in 64 bits."""
    return text.isdecimal() and len(text) < 19
