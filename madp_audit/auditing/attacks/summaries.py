"""Attacks on what the numbers and rows of an outcome say together, whatever their places."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from madp_audit.auditing.attacks.family import Attack
from madp_audit.auditing.attacks.features import one_at_a_time
from madp_audit.auditing.attacks.score import Score, listed
from madp_audit.auditing.binning import Floats, near, resolution_of
from madp_audit.auditing.outcomes import Outcomes
from madp_audit.auditing.outcomes.hashing import row_hashes

if TYPE_CHECKING:
    from madp_audit.auditing.attacks.training import Training


Counts = NDArray[np.intp]

_SUM = "sum of the numbers"
_MOST_LEFT_OUT = 256
_GLANCE = 20_000
_MOST_COUNTED_VALUES = 48
_LEAVES_SEARCHED = 100_000
_FEWEST_SEARCHED = 24
_FEWEST_REPEATS = 4
_MOST_LOPSIDED = 4
_MOST_FIELDS = 64
_MOST_OUTCOMES = 400
_MOST_WHOLE_ROWS = 32
_MOST_SINGLE_FIELDS = 16


@dataclass(frozen=True)
class Summary(Score):
    """One of `SUMMARIES`, over the numbers of the base form, or with `extras` over all.

    It leaves out the numbers that are named in `without`.
    """

    kind = "summary"
    name: str
    extras: bool = False
    without: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "without", tuple(self.without))

    def __call__(self, outcomes: Outcomes) -> Floats:
        outcomes = outcomes if self.extras else outcomes.base
        if self.without:
            outcomes = outcomes.replaced(self.without, 0.0 if self.name == _SUM else np.nan)
        return SUMMARIES[self.name](outcomes)

    def __str__(self) -> str:
        return f"the {self.name} in y" + f" but for {listed(self.without)}" * bool(self.without)


def _steps(outcomes: Outcomes, *, down: bool) -> Floats:
    later, earlier = outcomes.leaves[1:], outcomes.leaves[:-1]
    level, steps = near(later, earlier), np.zeros(len(outcomes.leaves))
    steps[1:] = (later < earlier) & ~level if down else level
    steps[outcomes.starts[outcomes.widths > 0]] = 0
    return outcomes.reduce(np.add, steps)


SUMMARIES: dict[str, Any] = {
    "smallest number": lambda outcomes: outcomes.reduce(np.fmin),
    "largest number": lambda outcomes: outcomes.reduce(np.fmax),
    _SUM: lambda outcomes: outcomes.reduce(np.add),
    "count of numbers below the one before": lambda outcomes: _steps(outcomes, down=True),
    "count of numbers equal to the one before": lambda outcomes: _steps(outcomes, down=False),
}


@dataclass(frozen=True)
class Occurrences(Score):
    """How many of the outcome's numbers equal `value`; with `extras`, also of those beside its base form."""

    kind = "occurrences"
    value: float
    extras: bool = False

    def __call__(self, outcomes: Outcomes) -> Floats:
        outcomes = outcomes if self.extras else outcomes.base
        return np.nan_to_num(outcomes.reduce(np.add, near(outcomes.leaves, self.value).astype(float)))

    def __str__(self) -> str:
        return f"the count of {self.value:.15g} in y"

    def phrase(self, low: float | None, high: float | None) -> str:
        if (low, high) in ((1, None), (None, 1)):
            return f"y {'holds' if high is None else 'does not hold'} the number {self.value:.15g}"
        return super().phrase(low, high)


@dataclass(frozen=True)
class MatchingRows(Score):
    """How many rows of a table have these values in these fields. A field has * for the row's number."""

    kind = "rows"
    fields: Sequence[str]
    values: Sequence[float | str]

    def __post_init__(self) -> None:
        if len(self.fields) != len(self.values):
            raise ValueError("a count of rows needs one value for each field")

    def __call__(self, outcomes: Outcomes) -> Floats:
        rows = outcomes.rows
        matching = np.ones(len(rows.owners), dtype=bool)
        for name, value in zip(self.fields, self.values, strict=True):
            numbers, texts = rows.field(name)
            if isinstance(value, str):
                matching &= texts == rows.texts.get(value, len(rows.texts))
            else:
                matching[matching] = near(numbers[matching], value)
        return np.bincount(rows.owners[matching], minlength=len(outcomes)).astype(float)

    def __str__(self) -> str:
        shown = (repr(value) if isinstance(value, str) else f"{value:.15g}" for value in self.values)
        return f"the count of rows with ({', '.join(map('{} == {}'.format, self.fields, shown))})"


SCORES = (Summary, Occurrences, MatchingRows)


def fit(training: "Training") -> list[Attack]:
    """An attack on each summary and count that passes screening."""
    return one_at_a_time(training.summaries)


def summary_scores(outcomes: tuple[Outcomes, Outcomes], width: int, drifting: frozenset[str]) -> list[Score]:
    """The summaries, and the counts of values and rows that come up again and again."""
    extras = any(side.has_extras for side in outcomes)
    without = tuple(sorted(drifting)[:_MOST_LEFT_OUT])
    scores: list[Score] = [Summary(name, extras, without) for name in SUMMARIES if width > 1]
    return scores + _counted_values(outcomes, width, extras) + _counted_rows(outcomes, width)


def _counted_values(outcomes: tuple[Outcomes, Outcomes], width: int, extras: bool) -> list[Score]:
    """Every value if there are few, and otherwise those that one input repeats far more than the other."""
    glance = np.concatenate([side.leaves[: max(_GLANCE, 2 * width)] for side in outcomes])
    values = np.unique(glance)
    if len(values) <= _MOST_COUNTED_VALUES:
        values = values[: len(values) * (width > 1 and len(values) > 2)]
    elif width == 1 and 3 * len(values) < len(glance):
        return []  # a table has a cell for each
    else:
        rows = max(_LEAVES_SEARCHED // width, _FEWEST_SEARCHED)
        sides = [np.sort(side.take(slice(rows)).leaves) for side in outcomes]
        gap = _FEWEST_REPEATS - 1
        values = np.unique(np.concatenate([side[gap:][side[gap:] == side[:-gap]] for side in sides]))
        # A value that the other input gives with another rounding error is for the attacks on bits.
        slack = resolution_of(glance)
        low, high = values - slack, values + slack
        first, second = (np.searchsorted(side, high, "right") - np.searchsorted(side, low) for side in sides)
        values = values[_lopsided(first, second)]
    return [Occurrences(value, extras) for value in values[np.isfinite(values)].tolist()]


def _counted_rows(outcomes: tuple[Outcomes, Outcomes], width: int) -> list[Score]:
    """For outcomes that are tables: the commonest rows, and the commonest values of each field."""
    if any(side.has_unlisted for side in outcomes):
        return []
    heads = [side.take(slice(min(_GLANCE // max(width, 1) + 8, _MOST_OUTCOMES))) for side in outcomes]
    layouts = [layout for head in heads for layout in head.layouts]
    fields = list(dict.fromkeys(name for layout in layouts for row in layout.rows for name in row))
    plain_numbers = len(fields) == 1 and not any(layout.texts for layout in layouts)
    if plain_numbers or not 0 < len(fields) <= _MOST_FIELDS:
        return []
    both = Outcomes.join(heads)
    codes = {name: _codes(both, name) for name in fields}
    codes = {name: own for name, own in codes.items() if 3 * len(np.unique(own)) < (own >= 0).sum()}
    groups = [(list(codes), _MOST_WHOLE_ROWS)] * bool(codes)
    if len(codes) > 1:
        groups += [([name], _MOST_SINGLE_FIELDS // len(codes)) for name in codes]
    return [
        _like(both, row, names)
        for names, most in groups
        for row in _examples(np.column_stack([codes[n] for n in names]), both, len(heads[0]), most)
    ]


def _codes(outcomes: Outcomes, name: str) -> NDArray[np.int64]:
    """Equal for rows that agree in this field, and -1 for those without it."""
    numbers, texts = outcomes.rows.field(name)
    ranks = np.unique(numbers, return_inverse=True)[1] + len(outcomes.rows.texts)
    return np.where(np.isfinite(numbers), ranks, texts).astype(np.int64)


def _examples(codes: NDArray[np.int64], both: Outcomes, first_size: int, most: int) -> list[int]:
    """One row of each kind that some outcome has more than once, or that one input favours."""
    whole = np.flatnonzero((codes >= 0).all(axis=1))
    owners = both.rows.owners[whole]
    _, examples, kinds = np.unique(row_hashes(codes[whole]), return_index=True, return_inverse=True)
    totals = np.bincount(kinds)
    first = np.bincount(kinds[owners < first_size], minlength=len(totals))
    holders = np.bincount(np.unique(kinds * len(both) + owners) // len(both))
    common = islice(
        (kind for kind in np.argsort(-totals, kind="stable") if totals[kind] > holders[kind]), most
    )
    return [
        int(whole[examples[kind]]) for kind in dict.fromkeys([*_lopsided(first, totals - first), *common])
    ]


def _like(outcomes: Outcomes, row: int, names: list[str]) -> Score:
    cells, known = map(outcomes.rows.field, names), list(outcomes.rows.texts)
    values = [known[texts[row]] if texts[row] >= 0 else float(numbers[row]) for numbers, texts in cells]
    return MatchingRows(tuple(names), tuple(values))


def _lopsided(first: Counts, second: Counts) -> Counts:
    """The places where two counts differ by more than the largest of that many would by chance."""
    z = np.abs(first - second) / np.sqrt(first + second)
    comparisons = max(len(z), 1)
    one_sided = (np.minimum(first, second) == 0) & (first + second > math.log2(comparisons) + 2)
    striking = np.flatnonzero(one_sided | (z > math.sqrt(2 * math.log(comparisons)) + 1))
    return striking[np.argsort(-z[striking], kind="stable")[:_MOST_LOPSIDED]]
