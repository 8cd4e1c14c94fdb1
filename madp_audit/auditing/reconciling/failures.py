"""Logs in which nearly every run failed. They look alike, whatever the mechanism would have released.

If 90% or more of either side's rows are missing values or errors, the result is `inconclusive` unless the
claim is broken. An error is an exception, text such as `ERROR` or `#DIV/0!`, other text in a field of
numbers, or a filled `error` field. In a log with a row for each key, a run that released no key has not
failed.

Two logs that hold one and the same text in every row, counters aside, are `inconclusive` too, since that text
may be an error in any words.
"""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from enum import Enum, auto
from functools import cache
from typing import Any

import numpy as np

from madp_audit.auditing.reconciling import text
from madp_audit.auditing.reconciling.parts import attributes, is_missing, is_sequence, opened, place_of
from madp_audit.auditing.reconciling.survey import Field, FieldCounts, Survey

NEARLY_ALL = 0.9

_ERROR = re.compile(
    r"\W*(\w*(error|exception)|err|traceback|failed|failure|timeout|timed out)\b|#\w.*[!?]$", re.I
)
_ERROR_KEY = re.compile(r"(err|error|exception|traceback)(s|_?(message|msg|type|text))?", re.I)


class _Part(Enum):
    VALUE = auto()
    MISSING = auto()
    ERROR = auto()
    FILLER = auto()  # the same in nearly all rows, such as a status or the query's name


def mostly_failed(
    survey: Survey, side: int, chunks: Callable[[], Iterable[Any]], counters: Collection[Field]
) -> bool:
    """Whether 90% or more of a side's rows hold an error or no output, or all rows hold one text."""
    rows = survey.root.tallies[side].count
    if _is_one_text(survey, counters):
        return True
    if sum(_suspects(field, side, counters) for field in survey.fields) < 0.8 * rows:
        return False
    is_filler = cache(lambda field: _is_nearly_constant(field.tallies[side]))
    sound = 0
    for chunk in chunks():
        for output in chunk:
            parts = set(_parts(output, survey.root, counters, is_filler))
            sound += _Part.ERROR not in parts and (_Part.VALUE in parts or _Part.MISSING not in parts)
            if rows - sound < NEARLY_ALL * rows:
                return False
    return True


def _is_one_text(survey: Survey, counters: Collection[Field]) -> bool:
    """Whether both logs say the same thing in every row. No list of words can tell if that is an error."""
    fields = [field for field in survey.fields if field not in counters]
    rows = [tally.count for tally in survey.root.tallies]
    return any(tally.texts.offered for field in fields for tally in field.tallies) and all(
        len(field.tallies[0].distinct | field.tallies[1].distinct) <= 1
        and all(
            not tally.objects and {tally.count, tally.missing} <= {0, total}
            for tally, total in zip(field.tallies, rows, strict=True)
        )
        for field in fields
    )


def _suspects(field: Field, side: int, counters: Collection[Field]) -> int:
    """About how many rows may have failed in this field, or more. It spares most logs a further reading."""
    tally = field.tallies[side]
    is_suspect = _holds_numbers(field) or _ERROR_KEY.fullmatch(field.key)
    errors = is_suspect or any(isinstance(each, str) and _ERROR.match(each) for each in tally.texts.values)
    lacking = field.absent(side) if counters else 0
    empty = tally.records if _ERROR_KEY.fullmatch(field.key) or not field.has_keys else 0
    return (
        tally.missing
        + tally.objects
        + lacking
        + empty
        + (tally.texts.offered + tally.sequences if errors else 0)
    )


def _holds_numbers(field: Field) -> bool:
    return any(tally.numbers.offered for tally in field.tallies)


def _is_nearly_constant(tally: FieldCounts) -> bool:
    held = max(tally.numbers, tally.texts, key=lambda reservoir: reservoir.offered)
    commonest = max(Counter(held.values.tolist()).values(), default=0) / max(len(held.values), 1)
    return commonest * held.offered >= 0.95 * NEARLY_ALL * tally.count


def _parts(
    value: Any, field: Field | None, counters: Collection[Field], is_filler: Callable[[Field], bool]
) -> Iterator[_Part]:
    if field is None:
        yield _Part.VALUE
    elif field in counters:
        return
    elif is_missing(value):
        yield _Part.FILLER if _ERROR_KEY.fullmatch(field.key) else _Part.MISSING
    elif _is_error(value, field):
        yield _Part.ERROR
    elif (
        isinstance(value, str) and _holds_numbers(field) and text.meaning(value)[1] in (text.PLAIN, text.LINE)
    ):
        yield _Part.MISSING
    elif isinstance(value := attributes(value) or opened(value), Mapping):
        inner = [(item, field.child(str(key))) for key, item in value.items()]
        # Where runs release keys, releasing none is an answer like any other.
        if all(child in counters for _, child in inner) and (inner or not field.has_keys):
            yield _Part.MISSING
        for item, child in inner:
            yield from _parts(item, child, counters, is_filler)
    elif is_sequence(value):
        for index, item in enumerate(value.tolist() if isinstance(value, np.ndarray) else value):
            child = field if len(value) == 1 else field.child(place_of(index, len(value)))
            yield from _parts(item, child, counters, is_filler)
    else:
        yield _Part.FILLER if field.parent and is_filler(field) else _Part.VALUE


def _is_error(value: Any, field: Field) -> bool:
    if isinstance(value, str | Mapping) and value and _ERROR_KEY.fullmatch(field.key):
        return True
    return isinstance(value, BaseException) or (isinstance(value, str) and bool(_ERROR.match(value)))
