"""What a cell means. Each is read by itself: its neighbours can stop the reading, but never change it."""

import json
import re
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from madp_audit.errors import UsageError
from madp_audit.sources.logs import numbers

Label = str | None

_NULL_LABELS = frozenset({"", "null", "NULL", "\\N"})
_WORDS = {"true": True, "false": False} | dict.fromkeys(("", "null", "none", "nil", "\\n"))
_WHOLE_WITH_POINT = re.compile(r"(-?\d+)[.,]0+", re.ASCII)
# A column in which no cell needs a second look: no padded or long whole numbers, and nothing like 1.234.
_ONLY_PLAIN = re.compile(
    r"(?:-?+(?:\d++\.(?:\d{4,}+|\d{1,2}+)(?:[eE][+-]?+\d++)?+|0\.\d{3}|[1-9]\d{0,14}+|0)\n)*+", re.ASCII
)


class Cells(Protocol):
    """Turns one format's raw cells into outcomes, and into the labels of sides, runs and keys."""

    def values(self, cells: Any, lines: Sequence[int]) -> list[Any]: ...

    def labels(self, cells: Any) -> list[Label]: ...

    def finish(self) -> list[str]:
        """Notes on what was read. Raises if the file as a whole turned out to be ambiguous."""


class TextCells:
    """The cells of a CSV or TSV file. `decimal` is "point", "comma", or None if the user did not say."""

    def __init__(self, name: str, decimal: str | None, usual_mark: str) -> None:
        self._name = name
        self._decimal = decimal
        self._usual_mark = usual_mark
        self._first: dict[str, str] = {}  # the first cell of each kind, with its line

    def labels(self, cells: Sequence[str]) -> list[Label]:
        known = {cell: _label(cell.strip()) for cell in set(cells)}
        return list(map(known.__getitem__, cells))

    def values(self, cells: Sequence[str], lines: Sequence[int]) -> list[Any]:
        if self._decimal == "point" or (self._decimal is None and "point" in self._first):
            joined = "\n".join(cells) + "\n"
            if joined.count("\n") == len(cells) and _ONLY_PLAIN.fullmatch(joined):
                return list(map(float, cells))
        known: dict[str, Any] = {}
        for cell, line in zip(cells, lines, strict=True):
            if cell not in known:
                known[cell] = self._value(cell.strip(), line)
        return list(map(known.__getitem__, cells))

    def finish(self) -> list[str]:
        self._require_one_decimal_mark()
        notes = []
        if "comma" in self._first or "comma?" in self._first:
            notes.append(f"{self._name}: commas in numbers were read as decimal marks.")
        if "text" in self._first and ("number" in self._first or "digits" in self._first):
            notes.append(
                f"{self._name}: cells such as {self._first['text']} are no numbers, "
                "and were read as text outcomes."
            )
        return notes

    def _value(self, text: str, line: int) -> Any:
        plain = numbers.in_ascii(text)
        number = numbers.parse_number(self._with_point(plain, line))
        if number is not None:
            self._saw("number", text, line)
            return number
        if text.lower() in _WORDS:
            return _WORDS[text.lower()]
        if numbers.DRESSED_UP.fullmatch(plain):
            raise UsageError(
                f"{self._name}, line {line}: {text!r} is a formatted number; save plain ones such as -1234.5"
            )
        if text[0] in "[{":
            try:
                return JSON_DECODER.decode(text)
            except (ValueError, RecursionError):
                pass  # text that happens to open with a bracket
        self._saw("text", text, line)
        if any(map(str.isdigit, text)):
            self._saw("digits", text, line)
        return text

    def _with_point(self, text: str, line: int) -> str:
        mark = self._decimal or self._mark_of(text, line)
        if mark == "point" and "," not in text:
            return text
        if numbers.GROUPED[mark].fullmatch(text):
            return text.replace("," if mark == "point" else ".", "").replace(",", ".")
        return text.replace(",", ".") if mark == "comma" and numbers.WITH_COMMA.fullmatch(text) else text

    def _mark_of(self, text: str, line: int) -> str:
        """The decimal mark of this cell alone. It is noted with a "?" if it could also group thousands."""
        if "." in text and numbers.PLAIN.fullmatch(text):
            mark = "point"
        elif numbers.WITH_COMMA.fullmatch(text):
            mark = "comma"
        else:
            mark = next((mark for mark, form in numbers.GROUPED.items() if form.fullmatch(text)), "")
        if mark:
            self._saw(mark + "?" if numbers.EITHER_WAY.fullmatch(text) else mark, text, line)
        return mark or "point"

    def _saw(self, kind: str, text: str, line: int) -> None:
        if kind not in self._first:
            self._first[kind] = f"{text[:40]!r} on line {line}"

    def _require_one_decimal_mark(self) -> None:
        fix = "say which with --decimal point or --decimal comma"
        point, comma = (self._first.get(mark) or self._first.get(mark + "?") for mark in ("point", "comma"))
        if point and comma:
            raise UsageError(f"{self._name}: {point} and {comma} have different decimal marks; {fix}")
        mark = "point" if point else "comma"
        if (point or comma) and mark not in self._first and mark != self._usual_mark:
            raise UsageError(
                f"{self._name}: in {point or comma}, the {mark} may mark decimals or thousands; {fix}"
            )


class JsonCells:
    """The values of a JSON file. A number in quotes is a number, as JSON has no other way to write NaN."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._quoted = ""

    def labels(self, cells: Sequence[Any]) -> list[Label]:
        return list(map(_typed_label, cells))

    def values(self, cells: Sequence[Any], lines: Sequence[int]) -> list[Any]:
        return [
            cell if type(cell) is float else self._value(cell, line)
            for cell, line in zip(cells, lines, strict=True)
        ]

    def finish(self) -> list[str]:
        if not self._quoted:
            return []
        return [
            f"{self._name}: numbers in quotes, such as {self._quoted}, were read as numbers, "
            "so a leak through the quotes alone would be hidden."
        ]

    def _value(self, cell: Any, line: int) -> Any:
        if isinstance(cell, list):
            return [self._value(item, line) for item in cell]
        if isinstance(cell, dict):
            return {key: self._value(item, line) for key, item in cell.items()}
        if isinstance(cell, str) and (number := numbers.parse_number(cell)) is not None:
            self._quoted = self._quoted or f"{cell[:40]!r} on line {line}"
            return number
        return cell


class ArrayCells:
    """The rows of a numpy array."""

    def labels(self, cells: Any) -> list[Label]:
        return list(map(_typed_label, cells.tolist()))

    def values(self, cells: Any, lines: Sequence[int]) -> list[Any]:
        if cells.dtype.kind not in "iu":
            return cells.tolist()
        if np.abs(cells.astype(float)).max(initial=0) < 2**53:
            return cells.astype(float).tolist()
        return np.frompyfunc(lambda whole: numbers.whole_number(str(whole)), 1, 1)(cells).tolist()

    def finish(self) -> list[str]:
        return []


def _label(text: str) -> Label:
    if text in _NULL_LABELS:
        return None
    # A table library writes 7 as 7.0 once its column has a gap, which may happen in one file only.
    whole = text.endswith("0") and _WHOLE_WITH_POINT.fullmatch(text)
    return whole[1] if whole else text


def _typed_label(cell: Any) -> Label:
    if cell is None or isinstance(cell, str):
        return cell
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return None if cell is ABSENT else json.dumps(cell, default=repr)


def _unordered(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    """A JSON object with its fields sorted: tools reorder them freely, so their order is no evidence."""
    found = dict(fields)
    if len(found) < len(fields):
        raise ValueError("an object has the same field twice")
    return dict(sorted(found.items()))


ABSENT = ...  # a field that a JSON record lacks; unlike a new object, it is still itself after spooling
JSON_DECODER = json.JSONDecoder(parse_int=numbers.whole_number, object_pairs_hook=_unordered)
