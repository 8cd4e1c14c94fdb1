"""Ways to learn a score that tells two inputs apart. They affect power only, never soundness."""

from madp_audit.auditing.attacks.bits import bit_attacks
from madp_audit.auditing.attacks.boosting import boosting_attacks
from madp_audit.auditing.attacks.linear import linear_attacks
from madp_audit.auditing.attacks.marginal import marginal_attacks
from madp_audit.auditing.attacks.parts import parts_that_change
from madp_audit.auditing.attacks.tables import table_attacks
from madp_audit.auditing.attacks.training import Attack, Training

__all__ = [
    "Attack",
    "Training",
    "bit_attacks",
    "boosting_attacks",
    "linear_attacks",
    "marginal_attacks",
    "parts_that_change",
    "table_attacks",
]
