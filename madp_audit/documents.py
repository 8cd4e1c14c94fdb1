"""Stored JSON documents: strict JSON, versioned, and written all at once or not at all."""

import json
import math
import os
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

from madp_audit.errors import UsageError

MAX_DOCUMENT_BYTES = 256 * 2**20


def plain(value: Any) -> Any:
    """`value` in JSON's types. Infinities and NaN become "inf", "-inf" and "nan", which `float` reads."""
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if hasattr(value, "tolist"):
        return plain(value.tolist())
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    return value


def to_text(document: Any) -> str:
    return json.dumps(plain(document), indent=2, allow_nan=False) + "\n"


def write_atomically(path: Path, text: str) -> None:
    """Replace `path` in one step, so that a kill leaves the old file or the new one."""
    require_regular_file(path)
    draft = path.with_name(f".{path.name}.{uuid4().hex[:8]}.tmp")
    try:
        with draft.open("w", encoding="utf-8", errors="backslashreplace", newline="\n") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from error
    finally:
        with suppress(OSError):
            draft.unlink()


def require_regular_file(path: Path) -> None:
    """Refuse to put a file in the place of a folder, a pipe or a device such as /dev/null."""
    if os.path.exists(path) and not os.path.isfile(path):
        raise UsageError(f"cannot write {path}: it is not a regular file, and will not be overwritten")


def require_writable_folder(folder: Path) -> None:
    """Create `folder` and try it, so that a bad path fails before any long work."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder):
            pass
    except FileExistsError as error:
        raise UsageError(f"cannot write to the folder {folder}: it is a file") from error
    except OSError as error:
        raise UsageError(f"cannot write to the folder {folder}: {error.strerror}") from error


def read_document(path: Path, kind: str, newest_version: int) -> dict[str, Any]:
    """Read a document whose "kind" is `kind`, refusing one that is damaged or from a newer release."""
    try:
        if path.stat().st_size > MAX_DOCUMENT_BYTES:
            raise UsageError(f"{path} is past the limit of {MAX_DOCUMENT_BYTES >> 20} MiB for a {kind}")
        document = json.loads(path.read_bytes())
    except OSError as error:
        raise UsageError(f"cannot read the {kind} {path}: {error.strerror}") from error
    except (json.JSONDecodeError, UnicodeError, RecursionError) as error:
        raise UsageError(f"the {kind} {path} is damaged: {error}") from error
    if not isinstance(document, dict) or document.get("kind") != kind:
        raise UsageError(f"{path} is not a {kind}")
    version = document.get("format_version")
    if type(version) is not int or version < 1:
        raise UsageError(f"the {kind} {path} is damaged: it has no valid format_version")
    if version > newest_version:
        raise UsageError(
            f"the {kind} {path} has format version {version}, and this release reads up to "
            f"{newest_version}; upgrade madp-audit"
        )
    return document
