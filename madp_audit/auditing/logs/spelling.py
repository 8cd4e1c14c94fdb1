"""Two files may spell one outcome in two ways, which would look like a leak."""

import codecs
import json
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from madp_audit.auditing.logs.side import Side
from madp_audit.errors import UsageError

_STRAY_BYTE = re.compile(r"\\x[89a-f][0-9a-f]")
_BYTES_A_READ = 2**20


def in_any_format(outcome: Any) -> Any:
    """The outcome without what only some formats can tell apart. Done to both sides, it adds no leak."""
    if isinstance(outcome, list):
        return [in_any_format(item) for item in outcome]
    if isinstance(outcome, dict):
        return {key: in_any_format(item) for key, item in outcome.items()}
    if isinstance(outcome, bytes):
        outcome = outcome.decode(errors="backslashreplace")
    if outcome is None or outcome == "NA":
        return math.nan
    return float(outcome) if isinstance(outcome, bool) else outcome


def require_one_encoding(paths: Sequence[Path], sides: Sequence[Side]) -> None:
    """Which older code page a file is in cannot be known, so its letters cannot be matched with Unicode's."""
    older = [_has_stray_bytes(path) for path in paths]
    if sorted(older) != [False, True]:
        return
    old, new = older.index(True), older.index(False)
    spelled_out = any(_STRAY_BYTE.search(repr(outcome)) for outcome in sides[old])
    if spelled_out and not all(repr(outcome).isascii() for outcome in sides[new]):
        raise UsageError(
            f"{paths[old]} is not in Unicode and {paths[new]} is, so the same text would differ between "
            "them; save both as UTF-8"
        )


def _has_stray_bytes(path: Path) -> bool:
    if path.suffix.lower() in (".npy", ".npz") or not path.is_file():  # a pipe can be read only once
        return False
    with path.open("rb") as file:
        decoder = codecs.getincrementaldecoder(json.detect_encoding(file.peek(4)[:4]))()
        try:
            while part := file.read(_BYTES_A_READ):
                decoder.decode(part)
        except UnicodeError:
            return True
    return False
