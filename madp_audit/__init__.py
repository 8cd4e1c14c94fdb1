"""Is this differential-privacy claim true?

Names load on first use, because pytest imports this package in every run of every project that has it.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from madp_audit.claims import ApproximateDP, GaussianDP, ZeroConcentratedDP
    from madp_audit.errors import MadpAuditError, TargetError, UsageError
    from madp_audit.neighbours import AddRemove, Local, Numbers, PerUser, Queries, Replace
    from madp_audit.sources import Command
    from madp_audit.tracing.marking import sampler
    from madp_audit.verification import (
        AuditResult,
        Interrupted,
        TraceResult,
        Witness,
        audit,
        audit_samples,
        privacy_loss,
        replay,
        trace,
    )
    from madp_audit.verification.assertion import assert_private
    from madp_audit.verification.canaries import CanaryResult, audit_canaries
    from madp_audit.verification.verdict import Verdict

__all__ = [
    "AddRemove",
    "ApproximateDP",
    "AuditResult",
    "CanaryResult",
    "Command",
    "GaussianDP",
    "Interrupted",
    "Local",
    "MadpAuditError",
    "Numbers",
    "PerUser",
    "Queries",
    "Replace",
    "TargetError",
    "TraceResult",
    "UsageError",
    "Verdict",
    "Witness",
    "ZeroConcentratedDP",
    "assert_private",
    "audit",
    "audit_canaries",
    "audit_samples",
    "privacy_loss",
    "replay",
    "sampler",
    "trace",
]

# The quickest to import come first.
_HOMES = (
    "errors",
    "claims",
    "neighbours",
    "sources",
    "verification",
    "verification.assertion",
    "verification.canaries",
)


def __getattr__(name: str) -> Any:
    if name == "sampler":  # which the traced code imports, and so must be quick
        return import_module(f"{__name__}.tracing.marking").sampler
    if name in ("accounting", "dpsgd", "mechanisms"):
        return import_module(f"{__name__}.{name}")
    for home in _HOMES if name in __all__ else ():
        module = import_module(f"{__name__}.{home}")
        if hasattr(module, name):
            return getattr(module, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
