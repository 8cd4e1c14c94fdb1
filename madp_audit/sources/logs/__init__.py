"""Logged outputs of a mechanism, read from files into one stream of outcomes for each input."""

from madp_audit.sources.logs.columns import Columns
from madp_audit.sources.logs.reader import Logs, read_logs
from madp_audit.sources.logs.side import Side

__all__ = ["Columns", "Logs", "Side", "read_logs"]
