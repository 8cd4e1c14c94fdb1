"""Two files may encode one text in two ways, which would look like a leak."""

import codecs
import json
import re
from collections.abc import Sequence
from pathlib import Path

from madp_audit.errors import UsageError
from madp_audit.sources.logs.side import Side

_STRAY_BYTE = re.compile(r"\\x[89a-f][0-9a-f]")
_BYTES_A_READ = 2**20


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
