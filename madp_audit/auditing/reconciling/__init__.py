"""What tells two logs apart although it may be no leak: spellings, shapes, precision and counters.

It works on parsed outputs, from files and from Python alike. A `Survey` records how each side writes each
field, `differences` compares the sides, and `rewritten` applies one function to the outputs of both, which
can hide a leak and never add one.
"""

from madp_audit.auditing.reconciling.comparing import Difference, Writers, differences
from madp_audit.auditing.reconciling.failures import mostly_failed
from madp_audit.auditing.reconciling.precision import Rounding
from madp_audit.auditing.reconciling.rewriting import rewritten
from madp_audit.auditing.reconciling.survey import Survey

__all__ = ["Difference", "Rounding", "Survey", "Writers", "differences", "mostly_failed", "rewritten"]
