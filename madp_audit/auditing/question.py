"""What an audit is asked, and how it shares out alpha and its draws."""

import math
from dataclasses import dataclass
from typing import Any

from madp_audit.auditing.budget import Budget
from madp_audit.auditing.neighbours import Neighbours
from madp_audit.claims import Claim
from madp_audit.mechanisms import Mechanism

_CONFORMANCE_SHARE = 0.1
_CENSUS_SHARE = 0.5
_SALVAGE_SHARE = 0.001
_MOST_CELLS_TESTED = 2_000_000
_MOST_DRAWS_TESTED = 200_000
_DRAWS_FOR_EACH_NAT = 60


def _most_tested(width: int) -> int:
    return min(max(_MOST_CELLS_TESTED // width, 64), _MOST_DRAWS_TESTED)


@dataclass(frozen=True)
class Question:
    claim: Claim
    pairs: list[tuple[Any, Any]]
    budget: Budget
    alpha: float
    floats: str
    early_stop: bool
    neighbours: Neighbours | None = None
    outputs: list[Any] | None = None
    declared: Mechanism | None = None

    @property
    def listed_inputs(self) -> list[Any]:
        """Every input, if the neighbours can list them."""
        return (self.neighbours.inputs if self.neighbours else None) or []

    @property
    def conformance_alpha(self) -> float:
        return self.alpha * _CONFORMANCE_SHARE * (self.declared is not None)

    @property
    def census_alpha(self) -> float:
        return self.alpha * _CENSUS_SHARE * (self.outputs is not None)

    @property
    def salvage_alpha(self) -> float:
        """For the bound that an interrupt during selection gives."""
        return self.alpha * _SALVAGE_SHARE

    @property
    def lower_bound_alpha(self) -> float:
        return self.alpha - self.conformance_alpha - self.census_alpha - self.salvage_alpha

    def conformance_draws(self, samples: int, width: int) -> int:
        wanted = max(int(samples * _CONFORMANCE_SHARE), min(samples // 3, self.telling_draws(width)))
        return min(wanted, _most_tested(width)) if self.declared else 0

    def telling_draws(self, width: int) -> int:
        """With fewer, even noise of half the declared scale might pass the test of the law."""
        needed = _DRAWS_FOR_EACH_NAT * -math.log(self.alpha * _CONFORMANCE_SHARE)
        return min(math.ceil(needed), _most_tested(width))

    def census_draws(self, samples: int) -> int:
        return int(samples * _CENSUS_SHARE) if self.outputs else 0
