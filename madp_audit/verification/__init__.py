"""The accountant and the auditor brought together, each as a check on the other."""

from madp_audit.verification.live import audit, replay, trace
from madp_audit.verification.logged import audit_samples
from madp_audit.verification.loss import privacy_loss
from madp_audit.verification.result import AuditResult, Interrupted
from madp_audit.verification.trace_result import TraceResult
from madp_audit.verification.verdict import Verdict
from madp_audit.verification.witness import Witness

__all__ = [
    "AuditResult",
    "Interrupted",
    "TraceResult",
    "Verdict",
    "Witness",
    "audit",
    "audit_samples",
    "privacy_loss",
    "replay",
    "trace",
]
