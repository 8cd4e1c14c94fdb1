"""Statistical checks of the talk's claims about regret, confidence sets and consensus."""

from madp_audit.maldp.theorems.catalogue import CLAIMS, run_theorems
from madp_audit.maldp.theorems.results import Support, Theorems

__all__ = ["CLAIMS", "Support", "Theorems", "run_theorems"]
