"""The draws that attacks learn from, as a matrix of features for each input."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from madp_audit.auditing.attacks.flags import telling_flags
from madp_audit.auditing.attacks.parts import Findings, later_numbers, search_parts
from madp_audit.auditing.attacks.repeated import counted_rows, counted_values
from madp_audit.auditing.attacks.screening import association, contrasts
from madp_audit.auditing.outcomes import Outcomes
from madp_audit.auditing.scores import Column, Fact, Score, Summary
from madp_audit.auditing.scores.features import SUMMARIES, read_all
from madp_audit.auditing.scores.score import Floats

_MOST_LOOKUPS = 1_000_000
_FEWEST_COLUMNS = 96
_MOST_FACTS = 24
_ROWS_COMPARED = 1024
_COLUMNS_COMPARED = 3
_SAME_LEAK = 0.4
_CELLS_SCREENED = 1_000_000
_CELLS_SEARCHED_FOR_FLAGS = 60_000


@dataclass(frozen=True)
class Attack:
    """A score worth trying.

    fitted: it was shaped by the training draws, so only other draws can rate it.
    rivals: if not, how many like it it was picked from.
    resolution: the least difference in it that is more than rounding; None to judge that by its size.
    on_bits: it reads floats as bit patterns.
    sparse: few outcomes give it a number, so it shows its worth only after many draws.
    """

    score: Score
    fitted: bool = True
    rivals: int = 1
    resolution: float | None = None
    on_bits: bool = False
    sparse: bool = False


@dataclass(frozen=True, eq=False)
class Features:
    scores: list[Score]
    sides: tuple[Floats, Floats]

    @classmethod
    def read(cls, scores: list[Score], outcomes: tuple[Outcomes, Outcomes]) -> "Features":
        """Leaves out the scores that never vary."""
        first, second = (read_all(scores, side) if scores else np.empty((len(side), 0)) for side in outcomes)
        varying = np.flatnonzero(_differs(first, first[0]) | _differs(second, first[0]))
        return cls(scores, (first, second)).take(varying)

    def __len__(self) -> int:
        return len(self.scores)

    def take(self, places: np.ndarray) -> "Features":
        if np.array_equal(places, np.arange(len(self))):
            return self
        return Features(
            [self.scores[i] for i in places], (self.sides[0][:, places], self.sides[1][:, places])
        )

    def head(self, cells: int) -> "Features":
        """The first rows, with about this many cells on each side."""
        rows = max(cells // max(len(self), 1), 16)
        return Features(self.scores, (self.sides[0][:rows], self.sides[1][:rows]))

    def __add__(self, other: "Features") -> "Features":
        first, second = (np.hstack(both) for both in zip(self.sides, other.sides, strict=True))
        return Features(self.scores + other.scores, (first, second))

    @cached_property
    def contrasts(self) -> Floats:
        return contrasts(*self.head(_CELLS_SCREENED).sides)

    def telling(self, most: int) -> "Features":
        """Those that differ most between the inputs, the best first."""
        return self.take(np.argsort(-self.contrasts.max(axis=0), kind="stable")[:most])


def _differs(values: Floats, row: Floats) -> np.ndarray:
    return np.where(np.isnan(row), ~np.isnan(values).all(axis=0), (values != row).any(axis=0))


@dataclass(frozen=True, eq=False)
class Training:
    """`whole` is the training whose first rows these are. Its search through the parts serves both."""

    outcomes: tuple[Outcomes, Outcomes]
    whole: "Training | None" = None

    def head(self, rows: int) -> "Training":
        return Training((self.outcomes[0].take(slice(rows)), self.outcomes[1].take(slice(rows))), self)

    @cached_property
    def _counts(self) -> list[tuple[Counter[str], Counter[str]]]:
        return [side.column_counts() for side in self.outcomes]

    @cached_property
    def _names(self) -> tuple[list[str], bool]:
        """The columns that are worth reading on every draw, and whether that leaves any out."""
        if all(side.forms == self.outcomes[0].forms[:1] for side in self.outcomes):
            return list(self.outcomes[0].layouts[0].positions), False
        counts = self._counts[0][0] + self._counts[1][0]
        most = max(_MOST_LOOKUPS // sum(len(side.forms) for side in self.outcomes), _FEWEST_COLUMNS)
        names = [name for name, count in counts.most_common(most + 1) if count > 1]
        return names[:most], len(names) > most

    @cached_property
    def columns(self) -> Features:
        """The numbers in the outcomes, and their lengths."""
        named: list[Score] = [Column(name) for name in self._names[0]]
        return Features.read(named + later_numbers(self.outcomes), self.outcomes)

    @cached_property
    def findings(self) -> Findings:
        if self.whole:
            return self.whole.findings
        return search_parts(self.outcomes, names_left_out=self._names[1])

    @cached_property
    def parts(self) -> Features:
        """The parts that differ between the inputs and say something that no column does."""
        parts = Features.read(self.findings.striking, self.outcomes)
        if not len(parts):
            return parts
        # A digit of a number that has a column would only compete with it, and win by luck.
        known = self.columns.telling(_COLUMNS_COMPARED) if len(self.columns) else self.columns
        both = known + parts if len(known) else parts
        strength, glance = both.contrasts.max(axis=0), both.sides[0][:_ROWS_COMPARED].T
        new = [
            place
            for place in range(len(known), len(both))
            if not any(
                strength[place] <= strength[other] and association(glance[place], glance[other]) > _SAME_LEAK
                for other in range(len(known))
            )
        ]
        return both.take(np.array(new, dtype=np.intp))

    @cached_property
    def spread(self) -> Features:
        """Many parts without columns that differ a little each."""
        return Features.read(self.findings.spread, self.outcomes)

    @cached_property
    def varying_facts(self) -> list[str]:
        (_, first), (_, second) = self._counts
        draws = sum(map(len, self.outcomes))
        return sorted(name for name in first | second if 1 < first[name] + second[name] < draws)

    @cached_property
    def facts(self) -> Features:
        """The statements about form that are most common, most lopsided, or true on one side only."""
        (_, first), (_, second) = self._counts
        sizes, names = [len(side) for side in self.outcomes], self.varying_facts
        p, q = (np.array([side[name] for name in names], float) for side in (first, second))
        gap = np.abs(p / sizes[0] - q / sizes[1]) / np.sqrt((p + q) * (sum(sizes) - p - q))
        rankings = (
            np.argsort(-key, kind="stable")[:_MOST_FACTS] for key in (gap, (p + q) * (p * q == 0), p + q)
        )
        chosen = dict.fromkeys(names[place] for ranking in rankings for place in ranking)
        return Features.read([Fact(name) for name in chosen], self.outcomes)

    @cached_property
    def summaries(self) -> Features:
        """What the numbers and rows in an outcome say together, whatever their places."""
        extras = any(side.has_extras for side in self.outcomes)
        scores: list[Score] = [Summary(name, extras) for name in SUMMARIES if self.width > 1]
        scores += counted_values(self.outcomes, self.width, extras) + counted_rows(self.outcomes, self.width)
        return Features.read(scores, self.outcomes)

    @cached_property
    def flags(self) -> Features:
        columns = self.columns.head(_CELLS_SEARCHED_FOR_FLAGS)
        return Features.read(telling_flags(columns.scores, columns.sides), self.outcomes)

    @cached_property
    def everything(self) -> Features:
        return self.facts + self.columns.telling(_FEWEST_COLUMNS) + self.summaries + self.flags

    @property
    def width(self) -> int:
        return max(layout.width for side in self.outcomes for layout in side.layouts)
