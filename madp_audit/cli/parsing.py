"""Reading the words of the command line that Typer cannot."""

import json
from decimal import Decimal, InvalidOperation
from itertools import islice
from pathlib import Path
from typing import Any

from typer import BadParameter

from madp_audit.errors import UsageError

_TWO_INPUTS = "--pair takes two inputs, as in --pair 0 1"


def whole_number(text: str) -> int:
    """A count, which may be written as 1e12."""
    try:
        number = Decimal(text)
        if 1 <= number < 10**30 and number == int(number):
            return int(number)
    except InvalidOperation:
        pass
    raise BadParameter(f"it must be a positive whole number such as 5000 or 1e6, not {text!r}")


def from_json(option: str, text: str | None) -> Any:
    """The JSON in `text`, or in the file that follows an @."""
    if text is None:
        return None
    try:
        return json.loads(Path(text[1:]).read_bytes() if text.startswith("@") else text)
    except OSError as error:
        raise UsageError(f"cannot read {text[1:]} for {option}: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        hint = "text needs quotes, as in '\"a\"'"
        raise UsageError(f"{option} takes JSON, and {text[:60]!r} is not ({error}); {hint}") from error


def input_from(option: str, text: str | None) -> Any:
    from madp_audit.neighbours.inputs import decode_input

    return decode_input(from_json(option, text))


def with_pairs_split(words: list[str]) -> list[str]:
    """Rewrite `--pair A B` as `--pair=A --pair=B`, since Typer has no repeatable option of two values."""
    split, rest = [], iter(words)
    for word in rest:
        if word != "--pair":
            split.append(word)
            continue
        values = list(islice(rest, 2))
        if len(values) < 2 or any(value.startswith("--") for value in values):
            raise UsageError(_TWO_INPUTS)
        split += [f"--pair={value}" for value in values]
    return split


def pairs_from(texts: list[str]) -> list[tuple[Any, Any]]:
    if len(texts) % 2:
        raise UsageError(_TWO_INPUTS)
    inputs = [input_from("--pair", text) for text in texts]
    return list(zip(inputs[::2], inputs[1::2], strict=True))
