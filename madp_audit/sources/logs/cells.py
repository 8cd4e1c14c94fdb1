"""What a cell means. Each is read by itself: its neighbours can stop the reading, but never change it.

A column gives values, which are outcomes, or labels, which name sides, runs and keys. Values are an array
of floats or of objects, and labels are an Arrow array of text.
"""

import json
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from madp_audit.errors import UsageError
from madp_audit.sources.logs import numbers

Lines = NDArray[np.int64]
Values = NDArray[Any]

ABSENT = ...  # a field that a JSON record lacks; unlike a new object, it is still itself after spooling

_NULL_LABELS = ["", "null", "NULL", "\\N"]
_WORDS = {"true": True, "false": False} | dict.fromkeys(("", "null", "none", "nil", "\\n"))
_MARKS = {"point": ".", "comma": ","}
# Numbers that Arrow converts as `parse_number` would: no padded or long whole ones, and none that overflow.
_PLAIN = r"^-?(0|[1-9]\d{0,14}|\d{1,30}[%s]\d+([eE][+-]?\d\d?)?)$"
# Digits of any script, or an exponent: R writes 100000 as 1e+05, and numpy writes every number so.
_COUNT = r"^(\p{Nd}{1,18}|\d(\.\d{1,20})?[eE]\+(0?\d|1[0-5]))$"


def packed(items: Sequence[Any]) -> Values:
    """The items as floats if all are, and else as objects."""
    return np.fromiter(items, float if set(map(type, items)) == {float} else object, len(items))


def to_numpy(array: pa.Array) -> NDArray[Any]:
    return array.to_numpy(zero_copy_only=False)


def counts_in(labels: pa.Array) -> NDArray[np.int64] | None:
    """The labels as whole numbers, if all could number a run."""
    if labels.null_count:
        return None
    if pc.all(pc.ascii_is_decimal(labels)).as_py():
        return to_numpy(labels.cast(pa.int64())) if to_numpy(pc.binary_length(labels)).max() < 19 else None
    if not pc.all(pc.match_substring_regex(labels, _COUNT)).as_py():
        return None
    counts = list(map(Decimal, labels.to_pylist()))
    return np.array(list(map(int, counts))) if all(count % 1 == 0 for count in counts) else None


class TextCells:
    """The cells of a CSV or TSV file. `decimal` is "point", "comma", or None if the user did not say."""

    def __init__(self, name: str, decimal: str | None, usual_mark: str) -> None:
        self._name = name
        self._decimal = decimal
        self._usual_mark = usual_mark
        self._first: dict[str, str] = {}  # the first cell of each kind, with its line

    def labels(self, cells: pa.Array) -> pa.Array:
        if pc.all(pc.ascii_is_alnum(cells)).as_py() is False:
            # A table library writes 7 as 7.0 once its column has a gap, which may happen in one file only.
            cells = pc.replace_substring_regex(cells, r"^(-?\d+)[.,]0+$", r"\1")
        return pc.if_else(pc.is_in(cells, pa.array(_NULL_LABELS)), None, cells)

    def values(self, cells: pa.Array, lines: Lines) -> Values:
        marks = _MARKS[self._decimal] if self._decimal else ".,"
        plain = to_numpy(pc.match_substring_regex(cells, _PLAIN % marks))
        texts = cells if plain.all() else cells.filter(plain)
        for row in np.flatnonzero(plain)[self._examples(texts)]:
            self._value(cells[row].as_py(), lines[row])
        if self._decimal == "comma" or self._first.keys() & {"comma", "comma?"}:
            texts = pc.replace_substring(texts, ",", ".")
        floats = to_numpy(texts.cast(pa.float64()))
        if plain.all():
            return floats
        rest = cells.filter(~plain).dictionary_encode()
        codes = to_numpy(rest.indices)
        firsts = lines[~plain][np.unique(codes, return_index=True)[1]]
        others = packed(list(map(self._value, rest.dictionary.to_pylist(), firsts)))
        values = np.empty(len(cells), others.dtype)
        values[plain], values[~plain] = floats, others[codes]
        return values

    def _examples(self, texts: pa.Array) -> list[int]:
        """The rows of the first number, and of the first with each use of a mark that is not yet known."""
        rows = [0] if len(texts) else []
        for name, mark in _MARKS.items():
            if self._decimal or name in self._first:
                continue
            if (marked := to_numpy(pc.match_substring(texts, mark))).any():
                unclear = to_numpy(pc.match_substring_regex(texts, f"^{numbers.EITHER_WAY.pattern}$"))
                rows += [int(marked.argmax()), int((marked & ~unclear).argmax())]
        return sorted(rows)

    def finish(self) -> list[str]:
        """Notes on what was read. Raises if the file as a whole turned out to be ambiguous."""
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
                return _in_order(JSON_DECODER.decode(text))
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


class TypedCells:
    """The cells of a JSON, numpy or Parquet file.

    With `unquote`, a number in quotes is a number, as JSON has no other way to write NaN.
    """

    def __init__(self, name: str, *, unquote: bool) -> None:
        self._name = name
        self._unquote = unquote
        self._quoted = ""

    def labels(self, cells: Values) -> pa.Array:
        if cells.ndim > 1 or cells.dtype == object:
            return pa.array(list(map(_label, cells.tolist())), pa.string())
        floats = cells.astype(float) if cells.dtype.kind in "iuf" else None
        if floats is not None and ((np.abs(floats) < 2**53) & (floats == np.rint(floats))).all():
            return pa.array(floats.astype(np.int64)).cast(pa.string())
        distinct, codes = np.unique(cells, return_inverse=True)
        return pa.array(list(map(_label, distinct.tolist())), pa.string()).take(codes)

    def values(self, cells: Values, lines: Lines) -> Values:
        if cells.dtype.kind in "iuf":
            floats = cells.astype(float, copy=False)
            if cells.dtype.kind == "f" or np.abs(floats).max(initial=0) < 2**53:
                return floats
        return packed(list(map(self._value, cells.tolist(), lines.tolist())))

    def finish(self) -> list[str]:
        if not self._quoted:
            return []
        return [
            f"{self._name}: numbers in quotes, such as {self._quoted}, were read as numbers, "
            "so a leak through the quotes alone would be hidden."
        ]

    def _value(self, cell: Any, row: int) -> Any:
        if isinstance(cell, float | bool):
            return cell
        if isinstance(cell, list | tuple):
            return [item if type(item) is float else self._value(item, row) for item in cell]
        if isinstance(cell, dict):
            return {key: self._value(cell[key], row) for key in sorted(cell)}
        if isinstance(cell, int | Decimal):
            return numbers.whole_number(str(int(cell))) if cell == int(cell) else float(cell)
        if self._unquote and isinstance(cell, str) and (number := numbers.parse_number(cell)) is not None:
            self._quoted = self._quoted or f"{cell[:40]!r} in row {row}"
            return number
        return cell


def _label(cell: Any) -> str | None:
    if isinstance(cell, str):
        return cell if cell.isascii() else cell.encode(errors="backslashreplace").decode()
    if cell is None or cell is ABSENT:
        return None
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    if isinstance(cell, float | Decimal) and float(cell).is_integer():
        return str(int(cell))
    return json.dumps(cell, default=str, sort_keys=True).strip('"')


def _in_order(value: Any) -> Any:
    """A JSON value with its fields sorted: tools reorder them freely, so their order is no evidence."""
    if isinstance(value, dict):
        return {key: _in_order(value[key]) for key in sorted(value)}
    return list(map(_in_order, value)) if isinstance(value, list) else value


def _record(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(record := dict(fields)) < len(fields):
        raise ValueError("an object has the same field twice")
    return record


JSON_DECODER = json.JSONDecoder(parse_int=numbers.whole_number, object_pairs_hook=_record)
