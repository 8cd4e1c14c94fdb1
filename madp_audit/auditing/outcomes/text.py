"""Ways to cut a text into pieces that keep their keys when the text around them grows or shrinks."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal

Pieces = Iterable[tuple[str | int, str]]

NUMBER = re.compile(r"[-+]?\d+\.?\d*(?:[eE][-+]?\d+)?")
_WORD = re.compile(r"\w+")
_INTEGER = re.compile(r"(?<![\w.])\d{3,}(?![\w]|\.\d)")
_NAME = re.compile(r"\b[^\W\d]\w*")
# A field runs up to a bracket or separator that is not in quotes. It may begin with its key.
_FIELD = re.compile(
    r"""[ ]*(?:("[^"\n]{0,80}"|'[^'\n]{0,80}'|[\w.-]{1,80})[ ]?[:=]\s*)?"""
    r"""((?:"(?:[^"\\\n]|\\.)*"|[^][(){},;|\t\n])*)([][(){},;|\t\n]|$)"""
)
_DEEPEST = 64


def numbers_in(text: str) -> list[float]:
    return list(map(float, NUMBER.findall(text)))


def _words(text: str) -> Pieces:
    return enumerate(_WORD.findall(text))


def _last_words(text: str) -> Pieces:
    return ((-1 - place, word) for place, word in enumerate(reversed(_WORD.findall(text))))


def _words_of_lines(text: str) -> Iterator[tuple[str, str]]:
    for row, line in enumerate(text.splitlines()):
        yield from ((f"{place + 1} of line {row + 1}", word) for place, word in enumerate(line.split()))


def _after_names(text: str) -> Iterator[tuple[str, str]]:
    """What follows each word that is no number, up to the end of the next such word."""
    names, seen = list(_NAME.finditer(text)), Counter[str]()
    for name, following in zip(names, [*names[1:], None], strict=False):
        word = name.group()
        seen[word] += 1
        key = repr(word) if seen[word] == 1 else f"occurrence {seen[word]} of {word!r}"
        yield key, text[name.end() : following.end() if following else None]


def _fields(text: str) -> Iterator[tuple[str, str]]:
    """The values in JSON, CSV or a repr, each under the line, keys and places that lead to it."""
    outer: list[tuple[str, int]] = []
    line, path, place = 0, "[0]", 0
    for match in _FIELD.finditer(text):
        key, value, end = match.groups()
        own = f"{path}[{key or place}]"
        if value:
            yield own, value
        if end in ("[", "(", "{") and len(outer) < _DEEPEST:
            outer.append((path, place))
            path, place = own, 0
        elif end in ("]", ")", "}") and outer:
            path, place = outer.pop()
        elif end != "\n":
            place += 1
        elif not outer:
            line += 1
            path, place = f"[{line}]", 0


def _binary_digits(text: str) -> Pieces:
    """Each longer whole number in binary, the lowest digit first. `int` alone refuses very long ones."""
    return enumerate(f"{int(Decimal(digits)):b}"[::-1] for digits in _INTEGER.findall(text))


WHOLE = "whole"
SPLITS: dict[str, Callable[[str], Pieces]] = {
    WHOLE: lambda text: [(0, text)],
    "words": _words,
    "last words": _last_words,
    "fields": _fields,
    "after": _after_names,
    "lines": _words_of_lines,
    "bits": _binary_digits,
}
