"""What an audit is asked, and how it shares out alpha."""

from dataclasses import dataclass
from typing import Any

from madp_audit.auditing.budget import Budget
from madp_audit.claims import Claim
from madp_audit.mechanisms import Mechanism
from madp_audit.neighbours import Neighbours

# Set aside even if nothing is declared, so that a declaration adds tests and leaves the others as they are.
_DECLARATIONS_SHARE = 0.05
_SALVAGE_SHARE = 0.001
ATTACKS_SHARE = 1 - _DECLARATIONS_SHARE - _SALVAGE_SHARE


@dataclass(frozen=True)
class Question:
    """`pairs_given`: the user named the pairs, rather than leaving them to the relation or the law."""

    claim: Claim
    pairs: list[tuple[Any, Any]]
    budget: Budget
    alpha: float
    floats: str
    early_stop: bool
    neighbours: Neighbours | None = None
    outputs: list[Any] | None = None
    declared: Mechanism | None = None
    pairs_given: bool = True

    @property
    def listed_inputs(self) -> list[Any]:
        """Every input, if the neighbours can list them."""
        return (self.neighbours.inputs if self.neighbours else None) or []

    @property
    def declaration_share(self) -> float:
        """Of alpha, for each of these: a law's tests, the event that it suggests, and declared outputs."""
        return _DECLARATIONS_SHARE / max(2 * (self.declared is not None) + (self.outputs is not None), 1)

    @property
    def declaration_alpha(self) -> float:
        return self.alpha * self.declaration_share

    @property
    def salvage_alpha(self) -> float:
        """For the bound that an interrupt during selection gives."""
        return self.alpha * _SALVAGE_SHARE
