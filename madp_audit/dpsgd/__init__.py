"""Checks of DP-SGD code: one call for Opacus, and parts that take arrays for any other loop."""

from madp_audit.dpsgd.canaries import GradientCanaries, InputCanaries
from madp_audit.dpsgd.checks import Check, check_clipping, check_independence, check_noise, check_sampler
from madp_audit.dpsgd.training import TrainingResult, assert_opacus_private, audit_opacus

__all__ = [
    "Check",
    "GradientCanaries",
    "InputCanaries",
    "TrainingResult",
    "assert_opacus_private",
    "audit_opacus",
    "check_clipping",
    "check_independence",
    "check_noise",
    "check_sampler",
]
