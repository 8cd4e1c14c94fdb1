"""The privacy loss under a declared law, which is the best score if the declaration is true."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from madp_audit.auditing.attacks.family import Attack
from madp_audit.auditing.attacks.score import Score
from madp_audit.auditing.binning import LARGEST, Floats
from madp_audit.auditing.declarations.conformance import lists_outputs
from madp_audit.auditing.outcomes import Outcomes

if TYPE_CHECKING:
    from madp_audit.mechanisms import Mechanism


@dataclass(eq=False)
class DeclaredLoss(Score):
    """ln p(y | pair[0]) - ln p(y | pair[1]). A witness stores neither field: its reader supplies them."""

    kind = "declared-loss"
    needs_declaration = True
    declared: "Mechanism" = field(repr=False)
    pair: tuple[Any, Any] = field(repr=False)

    def __call__(self, outcomes: Outcomes) -> Floats:
        rows, values = outcomes.shaped_like(self._shape)
        loss = np.full(len(outcomes), np.nan)
        if len(values):
            with np.errstate(invalid="ignore"):
                first, second = (self.declared.log_density(values, x) for x in self.pair)
                loss[rows] = first - second
        return loss

    @cached_property
    def _shape(self) -> tuple[int, ...]:
        return np.shape(self.declared(self.pair[0], np.random.default_rng(0)))

    def phrase(self, low: float | None, high: float | None) -> str:
        if high == -LARGEST or low == LARGEST:
            return "y is an output that the declared law gives on only one of the two inputs"
        return super().phrase(low, high)

    def __str__(self) -> str:
        return "the declared log likelihood ratio of y"


def declared_attack(law: "Mechanism | None", pair: tuple[Any, Any]) -> Attack | None:
    """The attack on the declared likelihood ratio, if the law covers the pair and has a density."""
    # For a finite alphabet, a frequency table is as good and can be replayed without the declaration.
    if law is None or lists_outputs(law) or not law.are_neighbours(*pair):
        return None
    return Attack(DeclaredLoss(law, pair), fitted=False, resolution=1e-9)
