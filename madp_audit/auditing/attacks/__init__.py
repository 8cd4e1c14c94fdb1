"""Ways to learn a score that tells two inputs apart. They affect power only, never soundness.

A family of attacks is one file, with its fit and its scores, and one line in `registry.FAMILIES`.
"""

from madp_audit.auditing.attacks.family import Attack, Family
from madp_audit.auditing.attacks.registry import AttackSet, needs_declaration, score_from_json
from madp_audit.auditing.attacks.score import Score
from madp_audit.auditing.attacks.training import Training

__all__ = ["Attack", "AttackSet", "Family", "Score", "Training", "needs_declaration", "score_from_json"]
