"""Which targets a witness may start by itself.

A witness may come from anyone, and "os:system" with a command as its input would run that command. So it
may only name a built-in, or a function that one of the user's own files defines.
"""

import ast
import shlex
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from madp_audit.auditing.targets import Command
from madp_audit.auditing.targets.sources import is_installed
from madp_audit.auditing.witness import Witness
from madp_audit.errors import UsageError


def stored_target(witness: Witness, folder: Path, python: Any) -> str:
    """A relative file is looked for from the current folder, and then from the witness's upwards."""
    spec = witness.target
    if spec is None:
        raise UsageError("the witness does not name its target, so give it with --target or as `mechanism`")
    if isinstance(spec, Command):
        raise _untrusted("start a program", "--cmd", str(spec))
    if witness.python and python is None:
        raise _untrusted("start a program", "--python", str(witness.python))
    place, _, name = spec.rpartition(":")
    if not place:
        return spec
    file = next((file for file in _files(place, folder) if file.is_file()), None)
    if file is None and place.endswith(".py"):
        raise UsageError(f"cannot find {place}, which the witness names; give the target with --target")
    if file is None or is_installed(file) or name not in _defined_in(file):
        raise _untrusted("name code outside your own files", "--target", spec)
    return f"{file}:{name}" if place.endswith(".py") else spec


def _untrusted(deed: str, option: str, value: str) -> UsageError:
    return UsageError(f"a witness may not {deed}; if you trust this one, add {option} {shlex.quote(value)}")


def _files(place: str, folder: Path) -> Iterator[Path]:
    if place.endswith(".py"):
        yield from (root / place for root in (Path(), folder, *folder.resolve().parents))
    elif place.replace(".", "_").isidentifier():
        for root in ("", *sys.path):
            base = Path(root, *place.split("."))
            yield from (base / "__init__.py", base.with_suffix(".py"))


def _defined_in(file: Path) -> set[str]:
    try:
        statements = ast.parse(file.read_bytes()).body
    except (OSError, SyntaxError, ValueError) as error:
        raise UsageError(f"cannot import {file}: {error}") from error
    names = {node.name for node in statements if isinstance(node, ast.FunctionDef)}
    assigned = (node for node in statements if isinstance(node, ast.Assign | ast.AnnAssign))
    targets = (
        t for node in assigned for t in (node.targets if isinstance(node, ast.Assign) else [node.target])
    )
    return names | {target.id for target in targets if isinstance(target, ast.Name)}
