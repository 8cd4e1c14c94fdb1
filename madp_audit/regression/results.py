"""What a check can find about a claim, and what it found."""

from dataclasses import asdict, dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any

from madp_audit.claims import Claim
from madp_audit.verification import AuditResult

FORMAT_VERSION = 1


class Kind(StrEnum):
    ERROR = "error"
    VIOLATED = "violated"
    OVERSPENT = "overspent"
    MISDECLARED = "misdeclared"
    INCONCLUSIVE = "inconclusive"
    LOOSENED = "loosened"
    REMOVED = "removed"
    ACCOUNTED_ROSE = "accounted_rose"
    LEAK_ROSE = "leak_rose"
    SPEND_ROSE = "spend_rose"
    UNTRACED = "untraced"
    SHAPE_CHANGED = "shape_changed"
    POWER_FELL = "power_fell"
    UNVERIFIED = "unverified"
    WAIVED = "waived"
    TRACED = "traced"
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
        Kind.SPEND_ROSE,
        Kind.UNTRACED,
        Kind.SHAPE_CHANGED,
        Kind.POWER_FELL,
        Kind.UNVERIFIED,
    }
)
"""The failures that updating the baseline accepts."""

BREACHES = frozenset({Kind.VIOLATED, Kind.OVERSPENT, Kind.MISDECLARED})
"""The failures that only a waiver covers."""

FAILURES = CHANGES | BREACHES
_STATUSES = {
    "error": {Kind.ERROR},
    "failed": FAILURES,
    "inconclusive": {Kind.INCONCLUSIVE},
    "waived": {Kind.WAIVED},
}
_EXIT_CODES = {"error": 2, "failed": 1, "inconclusive": 3}


@dataclass(frozen=True)
class Finding:
    kind: Kind
    message: str


@dataclass
class ClaimResult:
    name: str
    claim: Claim
    findings: list[Finding] = field(default_factory=list)
    audit: AuditResult | None = None
    witness_file: Path | None = None
    replay_command: str | None = None
    replayed: bool = False  # whether a saved witness decided, so that no search was made
    seconds: float = 0.0

    def has(self, *kinds: Kind) -> bool:
        return any(finding.kind in kinds for finding in self.findings)

    def accept_changes(self) -> None:
        self.findings = [
            Finding(Kind.ACCEPTED, finding.message)
            if finding.kind in {*CHANGES, Kind.OUTDATED_BASELINE}
            else finding
            for finding in self.findings
        ]

    @property
    def status(self) -> str:
        return next((status for status, kinds in _STATUSES.items() if self.has(*kinds)), "passed")

    @property
    def chief_finding(self) -> Finding:
        """The first of those that give a claim that has not passed its status."""
        return next(finding for finding in self.findings if finding.kind in _STATUSES[self.status])

    def to_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "status": self.status,
            "verdict": self.audit and self.audit.verdict,
            "findings": [asdict(finding) for finding in self.findings],
            "witness_file": self.witness_file and str(self.witness_file),
            "replay_command": self.replay_command,
            "replayed": self.replayed,
            "seconds": round(self.seconds, 3),
            "audit": self.audit and self.audit.to_json(),
        }


@dataclass(frozen=True)
class CheckResult:
    config: Path
    baseline: Path
    baseline_updated: bool
    alpha: float
    seed: int
    claims: list[ClaimResult]

    @property
    def exit_code(self) -> int:
        statuses = {claim.status for claim in self.claims}
        return next((code for status, code in _EXIT_CODES.items() if status in statuses), 0)

    @property
    def has_changes(self) -> bool:
        """Whether updating the baseline would change anything."""
        return any(
            claim.has(*CHANGES, Kind.OUTDATED_BASELINE) and not claim.has(*BREACHES, Kind.INCONCLUSIVE)
            for claim in self.claims
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "kind": "privacy check",
            "format_version": FORMAT_VERSION,
            "passed": self.exit_code == 0,
            "exit_code": self.exit_code,
            "config": str(self.config),
            "baseline": str(self.baseline),
            "baseline_updated": self.baseline_updated,
            "alpha": self.alpha,
            "seed": self.seed,
            "claims": [claim.to_json() for claim in self.claims],
        }
