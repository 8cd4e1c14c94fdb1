"""The audited code, wherever it runs, as a source of outcomes."""

from madp_audit.sources.command import Command
from madp_audit.sources.factory import make_target
from madp_audit.sources.target import DEFAULT_TIMEOUT, BatchRaised, Target

__all__ = ["DEFAULT_TIMEOUT", "BatchRaised", "Command", "Target", "make_target"]
