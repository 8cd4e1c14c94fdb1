"""A score turns each outcome into one number. It is plain data, so a witness can store it.

A stored `score` has one of these kinds. `features` and `of` hold further scores.

- `column`. Fields: `name`. Value: A number in the output, such as `y[2]` or `len(y)`.
- `fact`. Fields: `name`. Value: 1 if a statement such as `y has the key 'a'` is true.
- `summary`, `occurrences`. Fields: `name`, `without`; `value`. Value: A summary of all the output's numbers
  but those named in `without`; how many equal `value`.
- `rows`. Fields: `fields`, `values`. Value: How many rows of a table have these values. A field has `*` for
  the row, as in `y[*]['age']`.
- `eigenvalue`. Fields: `path`, `shape`, `order`, `index`, `largest`, `reference`. Value: The smallest or
  largest eigenvalue of the symmetric part of a matrix in an array, less `reference`.
- `projection`. Fields: `arrays`, `weights`, `offset`. Value: With v the numbers of `arrays` (paths and
  shapes) in a row: `weights` times v less `offset`, clipped to [-8, 8].
- `differences`. Fields: `arrays`, `lag`, `places`, `ratios`, `weights`, `offset`. Value: The same for
  v[`places` + `lag`] - `ratios` * v[`places`].
- `spread`. Fields: `path`, `shape`. Value: The standard deviation of an array.
- `flag`. Fields: `of`, `place`. Value: The binary digit of a whole number that is worth 2^`place`.
- `residue`. Fields: `of`, `modulus`. Value: A remainder.
- `bits`. Fields: `of`, `part`. Value: The lowest set bit, the exponent or the sign.
- `linear`. Fields: `features`, `weights`, `centre`, `low`, `high`, `power`, `mixing`. Value: A weighted sum
  of clipped features.
- `pooled`. Fields: `features`, `edges`, `steps`. Value: One step function, summed over the features.
- `table`. Fields: `features`, `edges`, `forms`, `cells`, `values`. Value: The value of the output's cell.
- `trees`. Fields: `features`, `trees`. Value: A sum of decision trees.
- `aimed`. Fields: `width`, `positions`, `weights`, `centre`, `name`. Value: For a trace's lead: a weighted
  sum of some of an output's `width` numbers, or of their squared distances from `centre`.
- `attack`. Fields: `of`. Value: That score, on what the user's own attack returns. Replay needs the attack
  again.
- `declared-loss`. Value: The declared log likelihood ratio. Replay needs the declaration again.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import fields
from typing import Any, ClassVar

import numpy as np

from madp_audit.auditing.binning import LARGEST, Floats
from madp_audit.auditing.outcomes import Outcomes

_CELLS_A_SLICE = 2**16
_FEWEST_ROWS_A_SLICE = 256


class Score(ABC):
    """Subclasses are dataclasses whose fields are JSON values, arrays, scores or lists of scores."""

    kind: ClassVar[str]
    # Whether it is computed from the declared law, which a witness does not store.
    needs_declaration: ClassVar[bool] = False

    @abstractmethod
    def __call__(self, outcomes: Outcomes) -> Floats:
        """One number an outcome, from that outcome alone; NaN where it has none."""

    @abstractmethod
    def __str__(self) -> str:
        """In words, with y for the outcome."""

    @classmethod
    def read_together(cls, scores: Sequence[Any], outcomes: Outcomes) -> Floats:
        """The values of several scores of this class, of shape (outcomes, scores)."""
        return np.array([score.in_slices(outcomes) for score in scores], dtype=float).T

    def in_slices(self, outcomes: Outcomes) -> Floats:
        """The same as a call, and two or three times quicker on a large grid, whose slices fit the cache."""
        if outcomes.grid is None or len(outcomes.leaves) <= _CELLS_A_SLICE:
            return self(outcomes)
        rows = max(_CELLS_A_SLICE * len(outcomes) // len(outcomes.leaves), _FEWEST_ROWS_A_SLICE)
        return np.concatenate(
            [self(outcomes.take(slice(i, i + rows))) for i in range(0, len(outcomes), rows)]
        )

    def phrase(self, low: float | None, high: float | None) -> str:
        """In words, that the score is at least `low` and below `high`."""
        if high == -LARGEST or low == LARGEST:
            return f"{self} is {'-' if high == -LARGEST else '+'}inf"
        if low is None and high is None:
            return f"{self} is a number"
        if high is None:
            return f"{self} > -inf" if low == -LARGEST else f"{self} >= {low:.15g}"
        top = "inf" if high == LARGEST else f"{high:.15g}"
        bottom = "" if low is None else "-inf < " if low == -LARGEST else f"{low:.15g} <= "
        return f"{bottom}{self} < {top}"

    def to_json(self) -> dict[str, Any]:
        stored = [field.name for field in fields(self) if field.repr]  # type: ignore[arg-type]
        # A switch that is off is left out, as it is in witnesses from before there was one.
        values = {name: getattr(self, name) for name in stored if not _is_off(getattr(self, name))}
        return {"kind": self.kind, **{name: _to_json(value) for name, value in values.items()}}


def _is_off(value: Any) -> bool:
    return value is False or (isinstance(value, tuple) and not value)


def _to_json(value: Any) -> Any:
    if isinstance(value, Score):
        return value.to_json()
    if isinstance(value, list | tuple):
        return [_to_json(item) for item in value]
    return value.tolist() if isinstance(value, np.ndarray) else value


def listed(scores: Sequence[Score | str], most: int = 4) -> str:
    names = ", ".join(map(str, scores[:most]))
    return names if len(scores) <= most else f"{names} and {len(scores) - most} more"


def read_all(scores: Sequence[Score], outcomes: Outcomes) -> Floats:
    """The scores' values, of shape (outcomes, scores). The result may be a view, so do not write to it."""
    kinds = {type(score) for score in scores}
    if len(kinds) == 1:
        return kinds.pop().read_together(scores, outcomes)
    values = np.empty((len(outcomes), len(scores)), order="F")
    for kind in kinds:
        places = [place for place, score in enumerate(scores) if type(score) is kind]
        values[:, places] = kind.read_together([scores[place] for place in places], outcomes)
    return values
