"""Scores for the parts of an outcome that have no column: the depths of a text, and places in a container."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from madp_audit.auditing.outcomes import Outcomes
from madp_audit.auditing.outcomes.layout import NUMBERS_KEPT, Layout
from madp_audit.auditing.outcomes.text import SPLITS, WHOLE, numbers_in
from madp_audit.auditing.scores.score import Floats, Score

CHARACTER, NUMBER, SUMMARY = "character", "number", "summary"
_PIECE_NAMES = {
    **dict.fromkeys(("words", "last words", "lines"), "word"),
    "fields": "the field",
    "after": "the text after",
    "bits": "the reversed binary form of long integer",
}
_SUMMARY_NAMES = ("smallest number", "largest number", "sum of the numbers")


@dataclass(frozen=True)
class InText(Score):
    """A character's code, a number, or a summary of the numbers, in one piece of a text.

    The text is the one at `path`, or with `string` that one among the texts and keys within `path`. `split`
    is one of `SPLITS`, and `key` picks its piece. A negative `string` or `place` counts from the end.
    """

    kind = "text"
    path: str
    string: int | None
    split: str
    key: str | int
    unit: str
    place: int

    def __post_init__(self) -> None:
        places = range(len(_SUMMARY_NAMES))
        known = self.unit in (CHARACTER, NUMBER) or (self.unit == SUMMARY and self.place in places)
        if self.split not in SPLITS or not known:
            raise ValueError("a score names an unknown part of a text")

    def __call__(self, outcomes: Outcomes) -> Floats:
        return read_in_texts([self], outcomes)[:, 0]

    def __str__(self) -> str:
        text = self.path if self.string is None else f"{_nth('text or key', self.string)} in {self.path}"
        if self.split != WHOLE:
            named = _PIECE_NAMES[self.split]
            piece = _nth(named, self.key) if isinstance(self.key, int) else f"{named} {self.key}"
            text = f"{piece} in {text}"
        if self.unit == CHARACTER:
            return f"the code of {_nth(CHARACTER, self.place)} of {text}"
        if self.unit == SUMMARY:
            return f"the {_SUMMARY_NAMES[self.place]} written in {text}"
        return f"{_nth(NUMBER, self.place)} in {text}"


def _nth(noun: str, place: int) -> str:
    return f"{noun} {place + 1}" if place >= 0 else f"{noun} {-place} from the end"


def text_at(layout: Layout, path: str, string: int | None) -> str | None:
    if string is None:
        return layout.texts.get(path)
    strings = layout.spans[path].strings if path in layout.spans else ()
    return layout.strings[strings[string]] if -len(strings) <= string < len(strings) else None


def units_of(piece: str, unit: str) -> Sequence[float] | Floats:
    """The codes of its characters, its numbers, or the summaries of those."""
    if unit == CHARACTER:
        return codes_of(piece)
    numbers = numbers_in(piece)
    if unit == NUMBER or not numbers:
        return numbers
    return [min(numbers), max(numbers), sum(numbers)]


def codes_of(text: str) -> Floats:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), dtype="<u4")


def read_in_texts(scores: Sequence[InText], outcomes: Outcomes) -> Floats:
    """Shape (outcomes, scores). Each text is split once for all the scores that read it that way."""
    groups: dict[tuple[str, int | None, str], dict[str | int, dict[str, list[int]]]] = {}
    for column, score in enumerate(scores):
        pieces = groups.setdefault((score.path, score.string, score.split), {})
        pieces.setdefault(score.key, {}).setdefault(score.unit, []).append(column)
    places = [score.place for score in scores]
    early = all(0 <= score.place < NUMBERS_KEPT for score in scores if score.unit == NUMBER)
    by_form = np.full((len(outcomes.forms), len(scores)), np.nan)
    for row, layout in zip(by_form, outcomes.layouts, strict=True):
        for (path, string, split), wanted in groups.items():
            for key, piece in _pieces(text_at(layout, path, string), split, set(wanted)):
                for unit, columns in wanted[key].items():
                    kept = early and split == WHOLE and unit == NUMBER
                    values = layout.first_numbers(piece) if kept else units_of(piece, unit)
                    size = len(values)
                    for column in columns:
                        if -size <= places[column] < size:
                            row[column] = values[places[column]]
    return by_form[outcomes.form_of_row]


def _pieces(text: str | None, split: str, keys: set[str | int]) -> list[tuple[str | int, str]]:
    """The first piece under each of the keys."""
    found = []
    for key, piece in SPLITS[split](text) if text is not None else ():
        if key in keys:
            found.append((key, piece))
            keys.remove(key)
            if not keys:
                break
    return found


@dataclass(frozen=True)
class Mentions(Score):
    """How often a string occurs in the texts and keys of an outcome, without overlapping itself."""

    kind = "mentions"
    text: str

    def __call__(self, outcomes: Outcomes) -> Floats:
        counts = [sum(string.count(self.text) for string in layout.strings) for layout in outcomes.layouts]
        return np.array(counts, dtype=float)[outcomes.form_of_row]

    def __str__(self) -> str:
        return f"the count of {self.text!r} in the text of y"

    def phrase(self, low: float | None, high: float | None) -> str:
        if (low, high) in ((1, None), (None, 1)):
            return f"the text of y {'holds' if high is None else 'does not hold'} {self.text!r}"
        return super().phrase(low, high)


@dataclass(frozen=True)
class Leaf(Score):
    """The number at a place within a container, whatever its key. A negative place counts from the end."""

    kind = "leaf"
    path: str
    place: int

    def __call__(self, outcomes: Outcomes) -> Floats:
        spans = (
            layout.spans[self.path].leaves if self.path in layout.spans else () for layout in outcomes.layouts
        )
        by_form = [span[self.place] if -len(span) <= self.place < len(span) else -1 for span in spans]
        positions = np.array(by_form, dtype=np.intp)[outcomes.form_of_row]
        values, present = np.full(len(outcomes), np.nan), positions >= 0
        values[present] = outcomes.leaves[(outcomes.starts + positions)[present]]
        return values

    def __str__(self) -> str:
        return f"{_nth('value', self.place)} in {self.path}"


@dataclass(frozen=True)
class KeyPlace(Score):
    """How many keys of a mapping come before this one."""

    kind = "key-place"
    path: str
    key: str

    def __call__(self, outcomes: Outcomes) -> Floats:
        keys = (
            layout.spans[self.path].keys if self.path in layout.spans else [] for layout in outcomes.layouts
        )
        places = [own.index(self.key) if self.key in own else math.nan for own in keys]
        return np.array(places, dtype=float)[outcomes.form_of_row]

    def __str__(self) -> str:
        return f"the count of keys before {self.key} in {self.path}"
