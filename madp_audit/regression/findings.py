"""What a check can find about a claim."""

from dataclasses import dataclass
from enum import StrEnum


class Kind(StrEnum):
    ERROR = "error"
    VIOLATED = "violated"
    MISDECLARED = "misdeclared"
    INCONCLUSIVE = "inconclusive"
    LOOSENED = "loosened"
    REMOVED = "removed"
    ACCOUNTED_ROSE = "accounted_rose"
    LEAK_ROSE = "leak_rose"
    SHAPE_CHANGED = "shape_changed"
    POWER_FELL = "power_fell"
    UNVERIFIED = "unverified"
    WAIVED = "waived"
    STALE_WAIVER = "stale_waiver"
    STALE_WITNESS = "stale_witness"
    OUTDATED_BASELINE = "outdated_baseline"
    ACCEPTED = "accepted"


CHANGES = frozenset(
    {
        Kind.LOOSENED,
        Kind.REMOVED,
        Kind.ACCOUNTED_ROSE,
        Kind.LEAK_ROSE,
        Kind.SHAPE_CHANGED,
        Kind.POWER_FELL,
        Kind.UNVERIFIED,
    }
)
"""The failures that updating the baseline accepts."""

FAILURES = CHANGES | {Kind.VIOLATED, Kind.MISDECLARED}


@dataclass(frozen=True)
class Finding:
    kind: Kind
    message: str
