"""Which targets a witness may start by itself.

A witness may come from anyone, and "os:system" with a command as its input would run that command. So it
may only name a built-in, or a function that a file under the current folder defines with `def`. That is
read off the source: nothing is imported to find out.
"""

import ast
import os
import re
import shlex
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from madp_audit.errors import UsageError
from madp_audit.sources import Command
from madp_audit.sources.fingerprints import is_installed
from madp_audit.verification.witness import Replayable, Witness

_LIBRARY_PATH = re.compile(r"/(lib\w*/(python|pypy)\d[\w.]*|node_modules|__pypackages__|[^/]+\.egg)/")
# What a virtual environment, a conda one and a folder of `pip install --target` have at their top.
_LIBRARY_MARKS = ("pyvenv.cfg", "conda-meta", "*.dist-info")
_STANDARD_LIBRARY_MARK = "os.py"


def stored_target(witness: Replayable, folder: Path, python: Any) -> str:
    """The built-in or the "file.py:function" to run for a witness that is saved in `folder`.

    A module is returned as its file, because an import could find other code than that which was checked.
    """
    spec = witness.target
    if spec is None:
        raise UsageError("the witness does not name its target, so give it with --target or as `mechanism`")
    if isinstance(spec, Command):
        raise _untrusted("a witness may not start a program", "--cmd", str(spec))
    if witness.python and python is None:
        raise _untrusted("a witness may not start a program", "--python", str(witness.python))
    return _own_function(spec, folder, "--target") if spec.rpartition(":")[0] else spec


def stored_attack(witness: Witness, folder: Path) -> str:
    """The "file.py:function" of the user's attack that the witness's event is about, under the same rule."""
    if not witness.attack:
        raise UsageError(
            "the witness's event is about an attack without a name, so give it again as `attack`"
        )
    return _own_function(witness.attack, folder, "--attack")


def _own_function(spec: str, folder: Path, option: str) -> str:
    place, _, name = spec.rpartition(":")
    file = next(filter(os.path.isfile, _files(place, folder)), None)
    if file is None and place.endswith(".py"):
        raise UsageError(f"cannot find {place}, which the witness names; give it with {option}")
    if fault := _fault(file, name) if file else f"no file here is the module {place}":
        rule = "a witness alone runs only a function that a file under the current folder defines with `def`"
        trusted = f"{file}:{name}" if place.endswith(".py") else spec
        raise _untrusted(f"{rule}, and {fault}", option, trusted)
    return f"{file}:{name}"


def _untrusted(cause: str, option: str, value: str) -> UsageError:
    return UsageError(f"{cause}; if you trust this one, add {option} {shlex.quote(value)}")


def _files(place: str, folder: Path) -> Iterator[Path]:
    """Where a file or a module may be. A file is looked for here, and then from `folder` upwards."""
    if place.endswith(".py"):
        yield from (root / place for root in (Path(), folder, *folder.resolve().parents))
    elif all(part.isidentifier() for part in place.split(".")):
        for root in ("", *sys.path):
            base = Path(root, *place.split("."))
            yield from (base / "__init__.py", base.with_suffix(".py"))


def _fault(file: Path, name: str) -> str | None:
    """Why a witness may not call `name` in `file`, or None if it may."""
    real, here = file.resolve(), Path.cwd().resolve()
    if here == here.parent:
        return "the root of the file system is no project's folder"
    if not real.is_relative_to(here):
        return f"{real} lies outside it"
    if _in_a_library(real, here):
        return f"{file} belongs to a library or a Python installation"
    try:
        module = ast.parse(real.read_bytes(), str(file))
    except (OSError, SyntaxError, ValueError, RecursionError) as error:
        return f"{file} cannot be read: {error}"
    return None if _defines(module, name) else f"{name!r} is no such function of {file}"


def _in_a_library(file: Path, here: Path) -> bool:
    folders = [folder for folder in file.parents if folder.is_relative_to(here)]
    return (
        is_installed(file)
        or _LIBRARY_PATH.search(file.as_posix()) is not None
        or any((folder / _STANDARD_LIBRARY_MARK).exists() for folder in folders)
        # A file in the current folder itself is the user's, even after `python -m venv .`
        or (file.parent != here and any(any(f.glob(mark)) for f in folders for mark in _LIBRARY_MARKS))
    )


def _defines(module: ast.Module, name: str) -> bool:
    """Whether the last statement that binds `name` is a `def` at the top level."""
    if any(isinstance(node, ast.Global) and name in node.names for node in ast.walk(module)):
        return False
    last = next((node for node in reversed(module.body) if {name, "*"} & set(_bound(node))), None)
    return isinstance(last, ast.FunctionDef) and last.name == name


def _bound(statement: ast.stmt) -> Iterator[str | None]:
    """The names that a statement may bind or delete in its own scope. A star import gives "*"."""
    nodes: list[ast.AST] = [statement]
    for node in nodes:
        inner: list[Any] = []
        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                inner = node.body
                yield node.name
            case ast.Name(ctx=ast.Store() | ast.Del()):
                yield node.id
            case ast.alias():
                yield node.asname or node.name.partition(".")[0]
            case ast.ExceptHandler() | ast.MatchAs() | ast.MatchStar():
                yield node.name
            case ast.MatchMapping():
                yield node.rest
        nodes += [child for child in ast.iter_child_nodes(node) if child not in inner]
