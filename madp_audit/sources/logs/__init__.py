"""Logged outputs of a mechanism, read from files into one stream of outcomes for each input.

`reader.read_logs` is the way in. It is not imported here, because it loads pyarrow.
"""

from madp_audit.sources.logs.side import Side

__all__ = ["Side"]
