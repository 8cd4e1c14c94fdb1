"""Whatever a target returns, as named columns of numbers.

A column's value depends on its own outcome only, never on the others in the batch. Otherwise a rare
outcome on one side could change how that side is read, and look like a leak.
"""

from madp_audit.auditing.outcomes.batch import Outcomes
from madp_audit.auditing.outcomes.unread import Unread

__all__ = ["Outcomes", "Unread"]
