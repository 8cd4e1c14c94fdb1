"""Attacks on the parts of an outcome that have no column: the depths of a text, and places in a container.

The audit compares the inputs at every part below, and attacks those that differ.

- A character or number, counted from either end: `number 4000 in y < 1`.
- A word, counted from either end or within its line: `the code of character 1 of word 251 in y < 116`.
- A field of JSON, CSV or a repr, under its line, keys and places: `number 1 in the field [0][0]["rows"][30]
  in y >= 4`.
- What follows a word: `number 1 in the text after 'age' in y < 40.5`.
- A bit of a whole number that is written in decimal: `the code of character 251 of the reversed binary form
  of long integer 1 in y < 49`.
- A string of up to 10 characters, wherever it stands: `the text of y holds 'alic'`.
- The smallest and largest number, and the sum: `the largest number written in y >= 797`.

Keys are text too. Where keys or lengths change from draw to draw, values are also compared by their places
from either end, and keys by their order.

Every part is compared, but on fewer draws the longer the output is: from 2,000 on each input down to 24. A
secret in clear is found at any length. A faint or rare leak in one part of a long text may not be, so numbers
are audited with more power as an array than as text. Nothing is decompressed or decrypted.
"""

import math
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from madp_audit.auditing.attacks.columns import Column
from madp_audit.auditing.attacks.family import Attack
from madp_audit.auditing.attacks.features import contrasts
from madp_audit.auditing.attacks.scanning import Scan
from madp_audit.auditing.attacks.score import Score, read_all
from madp_audit.auditing.binning import Floats
from madp_audit.auditing.outcomes import Outcomes
from madp_audit.auditing.outcomes.layout import NUMBERS_KEPT, NUMBERS_NAMED, Layout
from madp_audit.auditing.outcomes.text import SPLITS, WHOLE, numbers_in

if TYPE_CHECKING:
    from madp_audit.auditing.attacks.training import Training


CHARACTER, NUMBER, SUMMARY = "character", "number", "summary"
_PIECE_NAMES = {
    **dict.fromkeys(("words", "last words", "lines"), "word"),
    "fields": "the field",
    "after": "the text after",
    "bits": "the reversed binary form of long integer",
}
_SUMMARY_NAMES = ("smallest number", "largest number", "sum of the numbers")

Sides = tuple[Outcomes, Outcomes]
Address = tuple[str, int | None]
# Its name, its text, and whether it is of the second input.
Piece = tuple[Hashable, str, bool]

# A search looks at every part. These limit only how many outcomes of each input it compares.
_FEWEST_ROWS = 24
_ROWS_ALWAYS_WORTH_IT = 64
_MOST_ROWS = 2000
_CHARACTERS_FOR_NUMBERS = 4_000_000
_CELLS_BY_PLACE = 500_000
_CELLS_IN_PIECES = 120_000

# With so few different texts, each is a fact of its own.
_FEW_TEXTS = 16
_SUBSTRING_LENGTHS = (1, 2, 3, 4, 6, 10)
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_MOST_FROM_A_SCAN = 2
_MOST_STRIKING = 8
# Leads over the luckiest cell, in nats: one that is clear, and one that further draws may bear out.
_CLEAR, _DOUBTFUL = 3.0, -8.0
_MOST_DOUBTFUL = 12
_BORNE_OUT = 3.5
_CHARACTERS_TO_BEAR_OUT = 8_000_000
_SPREAD_FROM = 5.0
_MOST_SPREAD = 2048
_CELLS_SPREAD = 8_000_000
_MOST_PARTS = 4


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
        return _read_in_texts([self], outcomes)[:, 0]

    @classmethod
    def read_together(cls, scores: Sequence["InText"], outcomes: Outcomes) -> Floats:
        return _read_in_texts(scores, outcomes)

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


def _read_in_texts(scores: Sequence[InText], outcomes: Outcomes) -> Floats:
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
            for key, piece in _keyed_pieces(text_at(layout, path, string), split, set(wanted)):
                for unit, columns in wanted[key].items():
                    kept = early and split == WHOLE and unit == NUMBER
                    values = layout.first_numbers(piece) if kept else units_of(piece, unit)
                    size = len(values)
                    for column in columns:
                        if -size <= places[column] < size:
                            row[column] = values[places[column]]
    return by_form[outcomes.form_of_row]


def _keyed_pieces(text: str | None, split: str, keys: set[str | int]) -> list[tuple[str | int, str]]:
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


SCORES = (InText, Mentions, Leaf, KeyPlace)


def fit(training: "Training") -> list[Attack]:
    """An attack on each of the few parts that differ most and say something that no column does."""
    searched = training.findings.comparisons
    return [
        Attack(score, fitted=False, comparisons=searched) for score in training.parts.scores[:_MOST_PARTS]
    ]


@dataclass(frozen=True)
class Findings:
    """Parts that differ by themselves, and many that differ a little each. `comparisons` were searched."""

    striking: list[Score]
    spread: list[Score]
    comparisons: int


def search_parts(sides: Sides, *, names_left_out: bool) -> Findings:
    """The parts that differ. With `names_left_out`, there are too many columns to read on every draw."""
    found: list[tuple[float, Score]] = []
    spread: tuple[float, list[Score]] = (_SPREAD_FROM, [])
    comparisons = 1
    for scan, may_spread in _scans(sides, names_left_out):
        comparisons += scan.size
        # A piece of a text is slow to read on every draw, so it must tell more than what is known.
        known = max((lead for lead, _ in found), default=_CLEAR)
        leaders = scan.leaders(_MOST_FROM_A_SCAN)
        found += [(lead, score) for lead, score in leaders if _is_quick(score) or lead > max(known, _CLEAR)]
        if leaders and leaders[0][0] > max(scan.perfect_lead - 1e-6, _CLEAR):
            break
        if may_spread:
            z, scores = scan.spread(min(_MOST_SPREAD, _CELLS_SPREAD // len(sides[0])))
            # The earlier scans are the quicker to read, so a later one must be clearly better.
            spread = (1.2 * z, scores) if z > spread[0] else spread
    found.sort(key=lambda finding: -finding[0])
    clear = [score for lead, score in found if lead > _CLEAR]
    doubtful = [score for lead, score in found if _DOUBTFUL < lead <= _CLEAR]
    striking = clear or _borne_out(doubtful[:_MOST_DOUBTFUL], sides)
    return Findings(striking[:_MOST_STRIKING], spread[1], comparisons)


def parts_that_change(outcomes: Outcomes) -> list[Score]:
    """The parts without a column that tell the first of these draws from the last, as a counter does."""
    rows = min(len(outcomes) // 2, _FEWEST_ROWS)
    if not rows:
        return []
    ends = outcomes.take(slice(rows)), outcomes.take(slice(-rows, None))
    return search_parts(ends, names_left_out=len(outcomes.forms) > _FEW_TEXTS).striking


def _is_quick(score: Score) -> bool:
    return not isinstance(score, InText) or score.split == WHOLE


def _borne_out(scores: list[Score], sides: Sides) -> list[Score]:
    """Those that also differ on draws that no scan has seen. A rare leak needs this second look."""
    draws = min(map(len, sides))
    start = _most_rows(draws)
    if not scores or start == draws:
        return []
    rows = _CHARACTERS_TO_BEAR_OUT // (sides[0].layouts[0].characters + 1)
    first, second = (
        read_all(scores, side.take(slice(start, min(start + rows + 1, draws)))) for side in sides
    )
    return [scores[place] for place in np.flatnonzero(contrasts(first, second).max(axis=0) > _BORNE_OUT)]


def _most_rows(draws: int) -> int:
    """At most a quarter of many draws, so that the others can rate what a scan finds."""
    return min(draws, max(draws // 4, _ROWS_ALWAYS_WORTH_IT), _MOST_ROWS)


def later_numbers(sides: Sides) -> list[Score]:
    """The numbers in texts that come after those with columns, so that attacks can combine them too."""
    layouts = [side.layouts[form] for side in sides for form in side.form_of_row[:8].tolist()]
    counts: dict[str, list[int]] = {}
    for layout in layouts:
        for path, text in layout.texts.items():
            if len(text) > 2 * NUMBERS_NAMED:
                counts.setdefault(path, []).append(len(layout.first_numbers(text)))
    scores: list[Score] = []
    for path, own in counts.items():
        # Only those that most texts reach: a rare one adds more luck than evidence to a sum.
        places = range(NUMBERS_NAMED, sorted(own)[len(own) // 4])[: NUMBERS_KEPT - len(scores)]
        scores += [InText(path, None, WHOLE, 0, NUMBER, place) for place in places]
    return scores


def _scans(sides: Sides, names_left_out: bool) -> Iterator[tuple[Scan, bool]]:
    """Each scan, and whether its cells may be added up."""
    if all(side.forms == sides[0].forms[:1] for side in sides):
        layout = sides[0].layouts[0]
        if len(layout.positions) + layout.unlisted_width < layout.width:  # a table with an index that repeats
            yield from _leaves(_Head.of(sides, _CELLS_BY_PLACE))
        return
    many_texts = len({tuple(layout.strings) for side in sides for layout in side.layouts}) > _FEW_TEXTS
    if not (many_texts or names_left_out or any(layout.spans for side in sides for layout in side.layouts)):
        return
    by_place = _Head.of(sides, _CELLS_BY_PLACE)
    if names_left_out:
        yield _named(by_place), True
    yield from _leaves(by_place)
    yield _key_places(by_place), False
    if not many_texts:
        return
    yield from _whole_texts(_Head.of(sides, _CHARACTERS_FOR_NUMBERS), NUMBER)
    yield from _whole_texts(by_place, SUMMARY)
    yield from _whole_texts(by_place, CHARACTER)
    head = _Head.of(sides, _CELLS_IN_PIECES)
    yield from ((scan, False) for scan in _substrings(head))
    named, by_order = _addresses(head)
    for split in SPLITS:
        yield from _pieces(head, split, by_order if split == WHOLE else named)


@dataclass(frozen=True)
class _Head:
    """The first `rows` outcomes of each input, as (layout, leaves, whether of the second input)."""

    outcomes: list[tuple[Layout, Floats, bool]]
    rows: int

    @classmethod
    def of(cls, sides: Sides, cells: int) -> "_Head":
        rows = _most_rows(min(map(len, sides)))
        for side in sides:
            layouts = map(side.layouts.__getitem__, side.form_of_row[:rows].tolist())
            sizes = np.cumsum([layout.width + layout.characters for layout in layouts])
            rows = min(rows, max(int(np.searchsorted(sizes, cells)), _FEWEST_ROWS))
        outcomes = [
            (side.layouts[form], side.leaves[start : start + side.layouts[form].width], on_second)
            for side, on_second in zip(sides, (False, True), strict=True)
            for form, start in zip(side.form_of_row[:rows].tolist(), side.starts.tolist(), strict=False)
        ]
        return cls(outcomes, rows)


def _joined(runs: Sequence[Any]) -> Floats:
    return np.concatenate([np.zeros(0), *runs])


def _named(head: _Head) -> Scan:
    numbering: dict[str, int] = {}
    cells: list[int] = []
    values: list[float] = []
    on_second: list[bool] = []
    for layout, leaves, second in head.outcomes:
        positions = layout.positions | layout.aliases
        named = (
            dict(zip(positions, leaves[list(positions.values())].tolist(), strict=True)) | layout.constants
        )
        cells += [numbering.setdefault(name, len(numbering)) for name in named]
        values += named.values()
        on_second += [second] * len(named)
    names = list(numbering)
    sides = np.array(on_second, dtype=bool)
    return Scan(
        np.array(cells, dtype=np.int64), np.array(values), sides, head.rows, lambda cell: Column(names[cell])
    )


def _leaves(head: _Head) -> Iterator[tuple[Scan, bool]]:
    """The numbers by their places in each container whose length or keys change, from either end."""
    shapes: dict[str, set[Hashable]] = {}
    for layout in {id(layout): layout for layout, _, _ in head.outcomes}.values():
        unnamed = len(layout.positions) + layout.unlisted_width < layout.width
        for path, span in layout.spans.items():
            shapes.setdefault(path, {None} if unnamed else set()).add((len(span.leaves), *span.keys))
    parts = [
        (path, leaves[span.leaves.start : span.leaves.stop], second)
        for layout, leaves, second in head.outcomes
        for path, span in layout.spans.items()
        if len(shapes[path]) > 1
    ]
    runs, values = [(path, len(own), second) for path, own, second in parts], _joined([p[1] for p in parts])
    for backwards in (False, True):
        yield Scan.of_runs(runs, values, head.rows, Leaf, backwards=backwards), not backwards


def _key_places(head: _Head) -> Scan:
    places = [
        ((path, key), place, second)
        for layout, _, second in head.outcomes
        for path, span in layout.spans.items()
        for key, place in _first_places(span.keys).items()
    ]
    runs = [(name, 1, second) for name, _, second in places]
    values = np.array([place for _, place, _ in places], dtype=np.int64)
    return Scan.of_runs(runs, values, head.rows, lambda name, _: KeyPlace(*name))


def _first_places(keys: list[str]) -> dict[str, int]:
    return {key: place for place, key in reversed(list(enumerate(keys)))}


def _in_text(split: str, unit: str, name: tuple[Address, str | int], place: int) -> Score:
    return InText(*name[0], split, name[1], unit, place)


def _whole_texts(head: _Head, unit: str) -> Iterator[tuple[Scan, bool]]:
    pieces = [
        (((path, None), 0), text, second)
        for layout, _, second in head.outcomes
        for path, text in layout.texts.items()
    ]
    yield from _units(pieces, head.rows, WHOLE, unit, both_ends=unit != SUMMARY)


def _addresses(head: _Head) -> tuple[list[list[Address]], list[list[Address]]]:
    """For each outcome, its texts by their paths, and its texts and keys by their order in containers."""
    paths = Counter(path for layout, _, _ in head.outcomes for path in layout.texts)
    shapes: dict[str, set[Hashable]] = {}
    for layout, _, _ in head.outcomes:
        for path, span in layout.spans.items():
            shapes.setdefault(path, set()).add((len(span.strings), *span.keys))
    named: list[list[Address]] = []
    by_order: list[list[Address]] = []
    for layout, _, _ in head.outcomes:
        spans = [(path, len(span.strings)) for path, span in layout.spans.items() if len(shapes[path]) > 1]
        by_order.append([(path, string) for path, count in spans for string in range(-count, count)])
        own: list[Address] = [(path, None) for path in layout.texts if paths[path] > 2]
        # A text under a key that never comes again, or in such a key, has no name but its order.
        nameless = len(own) < len(layout.texts) or any(layout.spans[path].keys for path, _ in spans)
        named.append(own + [("y", string) for string in range(len(layout.strings) * nameless)])
    return named, by_order


def _pieces(head: _Head, split: str, addresses: list[list[Address]]) -> Iterator[tuple[Scan, bool]]:
    pieces: list[Piece] = []
    for (layout, _, second), own in zip(head.outcomes, addresses, strict=True):
        for address in own:
            cut = list(SPLITS[split](text_at(layout, *address) or ""))
            pieces += [((address, key), piece, second) for key, piece in dict(reversed(cut)).items()]
    yield from _units(pieces, head.rows, split, CHARACTER, both_ends=split in (WHOLE, "fields"))
    if split not in ("words", "last words", "bits"):
        yield from _units(pieces, head.rows, split, NUMBER, both_ends=False)


def _units(
    pieces: Sequence[Piece],
    rows: int,
    split: str,
    unit: str,
    *,
    both_ends: bool,
) -> Iterator[tuple[Scan, bool]]:
    if unit == CHARACTER:
        lengths = [len(piece[1]) for piece in pieces]
        values = codes_of("".join([piece[1] for piece in pieces]))
    else:
        units = [units_of(text, unit) for _, text, _ in pieces]
        lengths, values = list(map(len, units)), _joined(units)
    runs = [(piece[0], length, piece[2]) for piece, length in zip(pieces, lengths, strict=True)]
    score_of = partial(_in_text, split, unit)
    yield Scan.of_runs(runs, values, rows, score_of), unit != SUMMARY
    if both_ends and len(set(lengths)) > 1:
        yield Scan.of_runs(runs, values, rows, score_of, backwards=True), False


def _substrings(head: _Head) -> Iterator[Scan]:
    """How often each outcome holds each short string, wherever it stands."""
    strings = [string for layout, _, _ in head.outcomes for string in layout.strings]
    text, lengths = "".join(strings), np.array(list(map(len, strings)), dtype=np.int64)
    codes = codes_of(text).astype(np.uint64)
    owners = np.repeat(np.arange(len(head.outcomes)), [layout.characters for layout, _, _ in head.outcomes])
    room = np.repeat(np.cumsum(lengths), lengths) - np.arange(len(codes))
    hashes = np.zeros(len(codes), dtype=np.uint64)
    for length in range(1, min(max(_SUBSTRING_LENGTHS), int(lengths.max(initial=0))) + 1):
        hashes = (hashes[: len(codes) - length + 1] + codes[length - 1 :]) * _MULTIPLIER
        if length in _SUBSTRING_LENGTHS:
            starts = np.flatnonzero(room >= length)
            kinds = np.unique(hashes[starts], return_inverse=True)[1]
            examples = np.zeros(kinds.max() + 1, dtype=np.int64)
            examples[kinds] = starts
            held, counts = np.unique(kinds * len(head.outcomes) + owners[starts], return_counts=True)
            cells, holders = np.divmod(held, len(head.outcomes))
            yield Scan(
                cells, counts, holders >= head.rows, head.rows, partial(_mention, text, examples, length)
            )


def _mention(text: str, starts: np.ndarray, length: int, cell: int) -> Score:
    return Mentions(text[starts[cell] : starts[cell] + length])
