"""Attacks on one number of an outcome, or on one fact about its form."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from madp_audit.auditing.attacks.family import Attack
from madp_audit.auditing.attacks.features import Features, screened
from madp_audit.auditing.attacks.score import Score
from madp_audit.auditing.binning import Floats
from madp_audit.auditing.outcomes import Outcomes

if TYPE_CHECKING:
    from madp_audit.auditing.attacks.training import Training

_ROWS_GLANCED_AT = 4000
_SPARSE_BELOW = 0.1
_MOST_SPARSE = 8


@dataclass(frozen=True)
class Column(Score):
    """The number that has this name in an outcome."""

    kind = "column"
    name: str

    def __call__(self, outcomes: Outcomes) -> Floats:
        return outcomes.column(self.name)

    @classmethod
    def read_together(cls, scores: Sequence["Column"], outcomes: Outcomes) -> Floats:
        return outcomes.columns([score.name for score in scores])

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Fact(Score):
    """1 where a statement about the outcome's form is true, and 0 elsewhere."""

    kind = "fact"
    name: str

    def __call__(self, outcomes: Outcomes) -> Floats:
        return (outcomes.column(self.name) == 1).astype(float)

    def __str__(self) -> str:
        return f"[{self.name}]"

    def phrase(self, low: float | None, high: float | None) -> str:
        if (low is None) == (high is None):
            return super().phrase(low, high)
        return self.name if high is None else f"not ({self.name})"


SCORES = (Column, Fact)


def fit(training: "Training") -> Iterator[Attack]:
    """An attack on each fact and column that passes screening. None is fitted."""
    for score in screened(training.facts):
        yield Attack(score, fitted=False, comparisons=len(training.varying_facts), indicator=True)
    columns, sparse = training.columns, _sparse(training.columns)
    for score in dict.fromkeys(screened(columns) + sparse):
        yield Attack(score, fitted=False, comparisons=len(columns) + training.unnamed, sparse=score in sparse)


def _sparse(columns: Features) -> list[Score]:
    """The columns that few outcomes have, such as where a loop stops. Screening has too little to go by."""
    shares = np.isfinite(columns.sides[0][:_ROWS_GLANCED_AT]).mean(axis=0)
    places = np.flatnonzero((shares > 0) & (shares < _SPARSE_BELOW))
    return columns.take(places).strongest(_MOST_SPARSE).scores if len(places) else []
