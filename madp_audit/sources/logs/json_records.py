"""JSON Lines, a JSON array of records, or a JSON object of arrays.

The standard library decodes it. This file only cuts it into batches, so that a long array never has to
fit in memory; the streaming parsers on offer refuse NaN or lose the sign of -0.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import pyarrow.compute as pc

from madp_audit.errors import UsageError
from madp_audit.sources.logs.cells import ABSENT, JSON_DECODER, packed
from madp_audit.sources.logs.table import (
    BLOCK_CELLS,
    MAX_ARRAYS,
    MAX_RECORD,
    RECORD_LIMIT,
    WHOLE_RECORD,
    Table,
)

_BATCH = 2**19  # characters
_SPACE = re.compile(r"\s*")
# Without hooks in Python it is twice as quick, but it rounds long whole numbers and allows a field twice.
_QUICK_DECODER = json.JSONDecoder(parse_int=float)


def read_json(name: str, text: Iterator[str]) -> tuple[dict[str, Table], list[str]]:
    """One table for each array of an object, or else one named ""; and notes on what was left out."""
    cursor = _Cursor(name, text)
    tables: dict[str, Table] = {}
    notes: list[str] = []
    if cursor.starts_lines():
        tables[""] = _table(name, cursor.lines())
    elif cursor.peek() == "[":
        tables[""] = _table(name, cursor.array())
    else:
        for _ in cursor.items("{}"):
            if not isinstance(field := cursor.value(), str) or field in tables:
                raise cursor.error(f"expected the name of a new field, and found {field!r}")
            if len(tables) + len(notes) >= MAX_ARRAYS:
                raise cursor.error(f"the object is past the limit of {MAX_ARRAYS} fields")
            cursor.expect(":")
            if cursor.peek() == "[":
                tables[field] = _table(name, cursor.array())
            else:
                cursor.value()
                notes.append(f"{name}: the field {field!r} is no array, and was left out.")
    cursor.expect("")
    return tables, notes


def _table(name: str, batches: Iterator[list[Any]]) -> Table:
    table = Table(name, "records")
    for batch in batches:
        if dict not in (types := set(map(type, batch))):
            table.append({WHOLE_RECORD: packed(batch)}, len(batch))
            continue
        if len(types) > 1:
            batch = [record if type(record) is dict else {WHOLE_RECORD: record} for record in batch]
        # Records that each have other fields make a block that is mostly gaps.
        step = max(1, 10 * BLOCK_CELLS // (len(set().union(*batch)) or 1))
        for start in range(0, len(batch), step):
            rows = batch[start : start + step]
            fields = sorted(set().union(*rows))
            table.append({key: packed([row.get(key, ABSENT) for row in rows]) for key in fields}, len(rows))
    table.free_fields = list(table.profiles) != [WHOLE_RECORD]
    return table


class _Cursor:
    """A place in the text, with more than the longest record in memory after it."""

    def __init__(self, name: str, text: Iterator[str]) -> None:
        self._name, self._text = name, text
        self._buffer, self._at = "", 0
        self._lines_dropped = self._characters_dropped = 0
        self._is_flat = True  # so far, the quick decoder did

    def peek(self) -> str:
        """The next character that is not white space, or "" at the end."""
        while True:
            while len(self._buffer) - self._at <= MAX_RECORD and (more := next(self._text, "")):
                self._lines_dropped += self._buffer.count("\n", 0, self._at)
                self._characters_dropped += self._at
                self._buffer, self._at = self._buffer[self._at :] + more, 0
            if not (character := self._buffer[self._at : self._at + 1]).isspace():
                return character
            self._at = _SPACE.match(self._buffer, self._at).end()  # type: ignore[union-attr]

    def starts_lines(self) -> bool:
        """Whether the file holds one value after another."""
        if self.peek() not in ("[", "{"):
            return True
        with suppress(ValueError):
            return bool(self._buffer[JSON_DECODER.raw_decode(self._buffer, self._at)[1] :].strip())
        return False

    def lines(self) -> Iterator[list[Any]]:
        while self.peek():
            text = self._buffer[self._at : self._at + _BATCH].rpartition("\n")[0]
            lines = list(filter(None, text.split("\n")))
            batch, length = self._leading_array(joined := f"[{','.join(lines)}]")
            if batch and len(batch) == len(lines) and length == len(joined):
                self._at += len(text)
            else:
                batch, end = [], self._place + _BATCH
                while self._place < end and self.peek():
                    batch.append(self.value())
                    if self._buffer[self._at : self._at + 1].strip():  # or 007 would be three values
                        raise self.error("expected a new line after the value")
            yield batch

    def array(self) -> Iterator[list[Any]]:
        batch: list[Any] = []
        end = 0
        for _ in self.items("[]"):
            if self._place >= end:
                if batch:
                    yield batch
                # A batch is cut where an item seems to end. If it does not, the batch is no JSON.
                ending = {"{": "},", "[": "],"}.get(self.peek(), ",")
                text = "".join(self._buffer[self._at : self._at + _BATCH].rpartition(ending)[:2])[:-1]
                batch, length = self._leading_array(f"[{text}]")
                if batch:
                    self._at += length - 2
                    continue
                end = self._place + _BATCH
            batch.append(self.value())
        if batch:
            yield batch

    def items(self, brackets: str) -> Iterator[None]:
        """Step through an array ("[]") or an object ("{}"); the caller reads the items."""
        self.expect(brackets[0])
        if self.peek() != brackets[1]:
            yield
        while self.peek() != brackets[1]:
            self.expect(",")
            yield
        self.expect(brackets[1])

    def value(self) -> Any:
        self.peek()
        try:
            value, end = JSON_DECODER.raw_decode(self._buffer, self._at)
        except json.JSONDecodeError as error:
            end = len(self._buffer) if error.msg.startswith("Unterminated") else error.pos
            if end - self._at <= MAX_RECORD:
                self._at, found = error.pos, self._buffer[error.pos : error.pos + 30].partition("\n")[0]
                cause = error.msg.removesuffix(" at").lower()
                raise self.error(f"this is not JSON ({cause} at {found!r})") from error
        except ValueError as error:
            raise self.error(str(error)) from error
        if end - self._at > MAX_RECORD:
            raise self.error(f"the record is past {RECORD_LIMIT}")
        self._at = end
        return value

    def expect(self, character: str) -> None:
        if (found := self.peek()) != character:
            shown = [repr(each) if each else "the end of the file" for each in (character, found)]
            raise self.error(f"expected {shown[0]}, and found {shown[1]}")
        self._at += len(character)

    def error(self, cause: str) -> UsageError:
        line = self._lines_dropped + self._buffer.count("\n", 0, self._at) + 1
        return UsageError(f"{self._name}, line {line}: {cause}")

    def _leading_array(self, text: str) -> tuple[list[Any], int]:
        """The array that `text` starts with, and its length. An error is left for `value` to place."""
        with suppress(ValueError):
            if self._is_flat and not pc.match_substring_regex(text, r"[^\d.]\d{16}").as_py():
                batch, length = _QUICK_DECODER.raw_decode(text)
                fields = sum(len(item) for item in batch if type(item) is dict) if "{" in text else 0
                if text.count('":', 0, length) + text.count(" :", 0, length) == fields:
                    return batch, length
                self._is_flat = False
            return JSON_DECODER.raw_decode(text)
        return [], 0

    @property
    def _place(self) -> int:
        return self._characters_dropped + self._at
