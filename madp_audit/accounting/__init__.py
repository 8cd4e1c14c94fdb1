"""Upper bounds on privacy loss, proved from the declared noise, and the lower bounds that go with them."""

from madp_audit.accounting.accountant import account, claim_of, compose, profile_of
from madp_audit.accounting.calibration import calibrate
from madp_audit.accounting.profile import Bounds, PrivacyProfile

__all__ = ["Bounds", "PrivacyProfile", "account", "calibrate", "claim_of", "compose", "profile_of"]
