"""JSON read one value at a time, so that a long array never has to fit in memory."""

import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

from madp_audit.errors import UsageError
from madp_audit.sources.logs.cells import JSON_DECODER
from madp_audit.sources.logs.limits import DEPTH_LIMIT, MAX_RECORD_CHARACTERS, RECORD_LIMIT

_SPACE = re.compile(r"\s*")


class JsonStream:
    def __init__(self, name: str, text: TextIO) -> None:
        self.line = 1
        self._name = name
        self._text = text
        self._buffer = ""
        self._position = 0
        self._dropped = 0
        self._ended = False

    @property
    def characters(self) -> int:
        return self._dropped + self._position

    def peek(self) -> str:
        """The next character that is not white space, or "" at the end."""
        while True:
            if not self._ended and len(self._buffer) - self._position <= MAX_RECORD_CHARACTERS:
                self._refill()
            character = self._buffer[self._position : self._position + 1]
            if not character.isspace():
                return character
            self._advance(_SPACE.match(self._buffer, self._position).end())  # type: ignore[union-attr]

    def is_sequence(self) -> bool:
        """Whether the file holds one value after another, as JSON Lines does."""
        if self.peek() not in ("[", "{"):
            return True
        try:
            _, end = JSON_DECODER.raw_decode(self._buffer, self._position)
        except (ValueError, RecursionError):
            return False
        return bool(self._buffer[end:].strip())

    def value(self) -> tuple[int, Any]:
        """The next value, with the line that it starts on."""
        self.peek()
        line = self.line
        try:
            value, end = JSON_DECODER.raw_decode(self._buffer, self._position)
        except json.JSONDecodeError as error:
            raise self._explain(error) from error
        except ValueError as error:
            raise self.error(str(error)) from error
        except RecursionError as error:
            raise self.error(f"the record is past {DEPTH_LIMIT}") from error
        if end - self._position > MAX_RECORD_CHARACTERS:
            raise self.error(f"the record is past {RECORD_LIMIT}")
        self._advance(end)
        return line, value

    def sequence(self) -> Iterator[tuple[int, Any]]:
        while self.peek():
            yield self.value()
            # Or else 007 would be read as three values.
            if self._buffer[self._position : self._position + 1].strip():
                raise self.error("expected a new line after the value")

    def items(self, brackets: str) -> Iterator[None]:
        """Step through an array ("[]") or an object ("{}"); the caller reads each item."""
        self.expect(brackets[0])
        first = True
        while self.peek() != brackets[1]:
            if not first:
                self.expect(",")
            first = False
            yield
        self.expect(brackets[1])

    def array(self) -> Iterator[tuple[int, Any]]:
        return (self.value() for _ in self.items("[]"))

    def expect(self, character: str) -> None:
        if (found := self.peek()) != character:
            shown = [repr(each) if each else "the end of the file" for each in (character, found)]
            raise self.error(f"expected {shown[0]}, and found {shown[1]}")
        self._position += len(character)

    def error(self, cause: str) -> UsageError:
        return UsageError(f"{self._name}, line {self.line}: {cause}")

    def _explain(self, error: json.JSONDecodeError) -> UsageError:
        cut_off = error.pos - self._position > MAX_RECORD_CHARACTERS or error.msg.startswith("Unterminated")
        if cut_off and not self._ended:
            return self.error(f"the record is past {RECORD_LIMIT}")
        self._advance(error.pos)
        found = self._buffer[error.pos : error.pos + 30].partition("\n")[0]
        return self.error(f"this is not JSON ({error.msg.removesuffix(' at').lower()} at {found!r})")

    def _advance(self, position: int) -> None:
        self.line += self._buffer.count("\n", self._position, position)
        self._position = position

    def _refill(self) -> None:
        more = self._text.read(2 * MAX_RECORD_CHARACTERS)
        self._ended = len(more) < 2 * MAX_RECORD_CHARACTERS
        self._dropped += self._position
        self._buffer = self._buffer[self._position :] + more
        self._position = 0
