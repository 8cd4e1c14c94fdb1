"""Upper bounds on privacy loss, proved from the declared noise, and the lower bounds that go with them."""

from madp_audit.accounting import piecewise_constant, steps  # noqa: F401 - they register their laws
from madp_audit.accounting.accountant import account, claim_of, compose, profile_of
from madp_audit.accounting.calibration import calibrate
from madp_audit.accounting.profile import Bounds, PrivacyProfile
from madp_audit.accounting.shuffling import shuffled

__all__ = [
    "Bounds",
    "PrivacyProfile",
    "account",
    "calibrate",
    "claim_of",
    "compose",
    "profile_of",
    "shuffled",
]
