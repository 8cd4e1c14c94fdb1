"""The draws that attacks learn from, as a matrix of features for each input."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from madp_audit.auditing.attacks.arrays import Vectors, strongest_items
from madp_audit.auditing.attacks.columns import Column, Fact
from madp_audit.auditing.attacks.family import Attack
from madp_audit.auditing.attacks.features import Features, association
from madp_audit.auditing.attacks.flags import leaking_flags
from madp_audit.auditing.attacks.parts import Findings, later_numbers, search_parts
from madp_audit.auditing.attacks.score import Score
from madp_audit.auditing.attacks.summaries import summary_scores
from madp_audit.auditing.binning import Floats
from madp_audit.auditing.outcomes import Outcomes

_MOST_LOOKUPS = 1_000_000
_FEWEST_COLUMNS = 96
_MOST_FACTS = 24
_ROWS_COMPARED = 1024
_COLUMNS_COMPARED = 3
_SAME_LEAK = 0.4
_CELLS_SEARCHED_FOR_FLAGS = 60_000


@dataclass(frozen=True, eq=False)
class Training:
    """Draws on each input of a pair, with the features that several families of attacks share.

    thorough: slow attacks are worth fitting too.
    read_bits: floats may be read as bit patterns.
    drifting: the names of the columns and parts that follow the order of the calls, as a counter does.
        Later draws lie outside all that was seen of them, so only attacks on one of them alone read them.
    whole: the training whose first rows these are. Its search through the parts serves both.
    hides_drift: its columns and parts leave out the drifting ones.
    """

    outcomes: tuple[Outcomes, Outcomes]
    thorough: bool = False
    read_bits: bool = False
    drifting: frozenset[str] = frozenset()
    whole: "Training | None" = None
    hides_drift: bool = False

    def head(self, rows: int) -> "Training":
        first, second = (side.take(slice(rows)) for side in self.outcomes)
        return replace(self, outcomes=(first, second), whole=self)

    @cached_property
    def fitting(self) -> "Training | None":
        """The first half of the draws, which alone may shape a fitted attack. None if that is empty."""
        return replace(self.head(self._half), hides_drift=True) if self._half else None

    @cached_property
    def held_out(self) -> tuple[Outcomes, Outcomes]:
        """The other half, which rates the fitted attacks."""
        first, second = (side.take(slice(self._half, None)) for side in self.outcomes)
        return first, second

    def ratings(self, attack: Attack) -> list[Floats]:
        """The attack's scores on each input, of draws that did not shape it."""
        sides = self.held_out if attack.fitted else self.outcomes
        return list(attack.ratings or map(attack.score.in_slices, sides))

    def _visible(self, scores: list[Score]) -> list[Score]:
        hidden = self.drifting if self.hides_drift else ()
        return [score for score in scores if str(score) not in hidden] if hidden else scores

    @cached_property
    def vectors(self) -> Vectors:
        """The numbers of all the arrays and lists, for attacks that read them whole."""
        return Vectors.read(self.outcomes, self.drifting)

    @cached_property
    def unnamed(self) -> int:
        """How many numbers are in arrays so long that only the strongest of them become columns."""
        return max(layout.unlisted_width for side in self.outcomes for layout in side.layouts)

    @property
    def _half(self) -> int:
        return min(map(len, self.outcomes)) // 2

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
        if self.unnamed:
            # Not `self.vectors`, since those of the first half would stay in memory for nothing.
            vectors = Vectors.read(self.outcomes, ()) if self.whole else self.vectors
            items = strongest_items(vectors, _FEWEST_COLUMNS)
            named = [Column(name) for name in dict.fromkeys(self._names[0] + items)]
        return Features.read(self._visible(named + later_numbers(self.outcomes)), self.outcomes)

    @cached_property
    def findings(self) -> Findings:
        if self.whole:
            return self.whole.findings
        return search_parts(self.outcomes, names_left_out=self._names[1])

    @cached_property
    def parts(self) -> Features:
        """The parts that differ between the inputs and say something that no column does."""
        parts = Features.read(self._visible(self.findings.striking), self.outcomes)
        if not len(parts):
            return parts
        # A digit of a number that has a column would only compete with it, and win by luck.
        known = self.columns.strongest(_COLUMNS_COMPARED) if len(self.columns) else self.columns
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
        return Features.read(self._visible(self.findings.spread), self.outcomes)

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
        scores = summary_scores(self.outcomes, self.width, self.drifting)
        return Features.read(scores, self.outcomes)

    @cached_property
    def flags(self) -> Features:
        columns = self.columns.head(_CELLS_SEARCHED_FOR_FLAGS)
        return Features.read(leaking_flags(columns.scores, columns.sides), self.outcomes)

    @cached_property
    def everything(self) -> Features:
        return self.facts + self.columns.strongest(_FEWEST_COLUMNS) + self.summaries + self.flags

    @cached_property
    def width(self) -> int:
        return max(layout.width for side in self.outcomes for layout in side.layouts)
