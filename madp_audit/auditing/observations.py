"""What the draws of one audit showed, before any verdict."""

from dataclasses import dataclass, field
from enum import Enum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from madp_audit.auditing.config import AuditConfig
from madp_audit.auditing.declarations.outputs import EmpiricalBound
from madp_audit.auditing.declarations.probing import LawTest
from madp_audit.auditing.drawing.dependence import Mark
from madp_audit.auditing.outcomes import Unread
from madp_audit.auditing.plan import Finding

# An audit whose calls raise this often has seen next to nothing of the mechanism.
MOSTLY_RAISED = 0.9


class Repeat(Enum):
    WITHIN_RUN = "The target's random stream repeats, so its draws are not independent and certify nothing."
    BETWEEN_RUNS = "The target repeats the random stream of the earlier run, so these draws are not fresh."
    BETWEEN_WORKERS = "The target repeats one random stream in every process, so only one process was used."

    @property
    def voids_bounds(self) -> bool:
        return self is not Repeat.BETWEEN_WORKERS


@dataclass(frozen=True)
class FirstDraws:
    """How a target that takes no `rng` began, by which a later run can tell that it is seeded the same."""

    input: Any
    mark: Mark


@dataclass
class Observations:
    """`findings` hold together at the config's alpha. The first on real numbers has most of that alpha."""

    config: AuditConfig
    findings: list[Finding] = field(default_factory=list)
    draws: int = 0
    total_draws: int = 0
    pilot_draws: int | None = None
    histogram: NDArray[np.int64] | None = None  # of the pilot draws along the main event's score
    law_test: LawTest | None = None
    empirical: EmpiricalBound | None = None
    repeat: Repeat | None = None
    first_draws: FirstDraws | None = None
    unread: Unread = field(default_factory=Unread)
    raised_share: float = 0.0  # of the draws that certify
    failing_pairs: int = 0  # on which nearly every call raised
    turned_constant: bool = False
    traceback: str | None = None
    notes: list[str] = field(default_factory=list)
    interrupted: bool = False
