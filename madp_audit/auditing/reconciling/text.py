"""What a piece of text may stand for."""

import json
import math
import re
import unicodedata
from contextlib import suppress
from datetime import date, datetime, time
from typing import Any

import numpy as np

from madp_audit.sources.logs.numbers import parse_number

DAY = 86400.0
PLAIN, LINE = "text", "a line of text"  # two of the styles

_MISSING = frozenset({"", "na", "n/a", "#n/a", "<na>", "nat", "null", "none", "nil", "\\n", ".", "-", "?"})
_MISSING |= {"missing", "undefined"}
_TRUTHS = {
    spell(word): (truth, f"{spell(pair[1])}/{spell(pair[0])}")
    for pair in (("false", "true"), ("f", "t"), ("no", "yes"))
    for truth, word in zip((False, True), pair, strict=True)
    for spell in (str.lower, str.upper, str.title)
}
_BRACKETED = re.compile(r"[\[({]([^\[({]*)[\])}]")
_DATE = re.compile(r"(\d{4})-(\d\d)-(\d\d)", re.ASCII)
_CLOCK = re.compile(r"(\d?\d):(\d\d):(\d\d(?:\.\d+)?)", re.ASCII)
# Such as a zone, or the day in another style. Anything more may be an output.
_AROUND_A_TIME = re.compile(
    r"(?:[-+\s,:/]|\d{1,4}(?!\d)|[A-Z][A-Za-z]{0,3}\b|\d\d?\.\d\d?\.\d{4})*", re.ASCII
)
_NUMBERED = re.compile(r"(|.*\D)(\d{1,15})(\D*)", re.ASCII)
_PART = re.compile(
    r"(?:\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d(?:\.\d+)?|(?:(?<!\w)-)?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?", re.ASCII
)
_SEPARATOR = re.compile(r"[\s,;:=|]")
_LONGEST_STAMP, _LONGEST_LINE = 80, 1000


def composed(text: str) -> str:
    """`text` with each accent joined to its letter."""
    return unicodedata.normalize("NFC", text)


def folded(key: object) -> str:
    """The text by which the keys of two logs are matched, whatever their case and form of accents."""
    return composed(str(key).casefold())


def accent_styles(text: str) -> list[str]:
    """How `text` writes its accents, if it has any."""
    if composed(text) != text:
        return ["separate characters (NFD)"]
    return [] if unicodedata.is_normalized("NFD", text) else ["part of their letters (NFC)"]


def meaning(text: str) -> tuple[Any, str]:
    """The missing value, truth, number, list or record that `text` spells, or itself; and its style."""
    bare = text.strip()
    if (number := parse_number(bare)) is not None:
        if math.isnan(number):
            return None, repr(bare)
        if "." not in bare:
            return number, "whole numbers in text"
        return number, "numbers in text" if text == repr(number) else "padded numbers in text"
    if bare.lower() in _MISSING:
        return None, repr(bare)
    if bare in _TRUTHS:
        return _TRUTHS[bare]
    if inside := _BRACKETED.fullmatch(bare):
        items = [parse_number(item) for item in inside[1].replace(",", " ").split()]
        if items and None not in items:
            return items, f"text such as {bare[0]}1{', ' if ',' in bare else ' '}2{bare[-1]}"
    return _in_parts(bare) or (text, PLAIN)


def _in_parts(text: str) -> tuple[Any, str] | None:
    """JSON as its value, and a line such as "req-17: 3.2" as its words and then its numbers and times."""
    if text[0] in "[{":
        with suppress(ValueError, RecursionError):
            parsed = json.loads(text)
            return parsed, f"JSON text of a {type(parsed).__name__}"
    if len(text) > _LONGEST_LINE or not _SEPARATOR.search(text) or seconds(text) is not None:
        return None
    parts = _PART.findall(text)
    items = [part if ":" in part else float(part) for part in parts]
    return ([_PART.sub("#", text), *items], LINE) if len(items) > 1 else None


def seconds(value: Any) -> float | None:
    """When a date, a time or their text is, on a scale that keeps the order; None if it is none of those."""
    if isinstance(value, date | datetime | time | np.datetime64):
        value = str(value)
    if not isinstance(value, str) or len(value) > _LONGEST_STAMP:
        return None
    day, clock = _DATE.search(value), _CLOCK.search(value)
    if (not day and not clock) or not _AROUND_A_TIME.fullmatch(_CLOCK.sub(" ", _DATE.sub(" ", value))):
        return None
    days = 372 * int(day[1]) + 31 * int(day[2]) + int(day[3]) if day else 0
    return days * DAY + (3600 * int(clock[1]) + 60 * int(clock[2]) + float(clock[3]) if clock else 0)


def masked(value: Any) -> Any:
    """A counter or a time as 0, and req-17 as req-#. Anything else stays."""
    if seconds(value) is not None:
        return 0
    if not isinstance(value, str):
        return value
    template = found[0] if (found := numbered(value)) else value
    return 0 if template == "#" or parse_number(value) is not None else template


def numbered(text: str) -> tuple[str, float] | None:
    """Text such as req-17 as its template and its last number."""
    match = _NUMBERED.fullmatch(text) if len(text) <= _LONGEST_STAMP else None
    return (f"{match[1]}#{match[3]}", float(match[2])) if match else None
