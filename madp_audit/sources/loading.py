"""Loading "file.py:function" and "module:function". Another interpreter loads this file by path too."""

from __future__ import annotations

import difflib
import importlib
import importlib.util
import sys
import traceback
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any


class LoadFailed(Exception):
    """The message is one line and names the cause."""


def load_function(spec: str, folder: str) -> Callable[..., Any]:
    """Relative paths and the user's own modules are looked for in `folder`."""
    place, _, name = spec.rpartition(":")
    found = _load_module(place, Path(folder))
    for part in name.split("."):
        if not hasattr(found, part):
            nearest = difflib.get_close_matches(part, dir(found), n=1)
            hint = f"; did you mean {nearest[0]!r}?" if nearest else ""
            raise LoadFailed(f"{place} has no {name!r}{hint}")
        found = getattr(found, part)
    if not callable(found):
        raise LoadFailed(f"{spec} is a {type(found).__name__}, which cannot be called")
    return found


def package_root(file: Path) -> Path:
    """The folder from which `file` and its siblings are imported."""
    return next((f for f in file.parents if not (f / "__init__.py").is_file()), file.parent)


def _load_module(place: str, folder: Path) -> Any:
    importlib.invalidate_caches()
    file = (folder / place).resolve() if place.endswith(".py") else None
    root = package_root(file) if file else folder
    top = file.relative_to(root).parts[0] if file else place.partition(".")[0]
    _search_first(folder)
    _search_first(root)
    if top == "learners":
        _refuse_hidden_learners(place, root)
    try:
        return _run_file(file, root, folder.resolve()) if file else importlib.import_module(place)
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        if isinstance(error, ImportError) and (error.name or "").partition(".")[0] == "learners":
            _refuse_hidden_learners(place, root, folder)
        raise LoadFailed(f"cannot import {place}: {_one_line(error)}") from error


def _refuse_hidden_learners(place: str, *roots: Path) -> None:
    """Fail if one of `roots` has the user's own `learners`, and that name leads to the toolkit's."""
    ours = Path(__file__).resolve().parents[2] / "learners"
    candidates = (root / name for root in roots for name in ("learners", "learners.py"))
    theirs = next((path for path in candidates if path.exists() and path.resolve() != ours), None)
    spec = importlib.util.find_spec("learners")
    if theirs and spec and spec.origin and Path(spec.origin).resolve().parent == ours:
        raise LoadFailed(
            f"cannot import {place}: madp-audit's own package `learners` hides {theirs}; "
            "rename yours, or draw with --python in an environment without madp-audit"
        )


def _run_file(file: Path, root: Path, folder: Path) -> types.ModuleType:
    """Always from the source: cached bytecode misses an edit of equal length within the same second."""
    package = ".".join(file.parent.relative_to(root).parts)
    # Not the file's own name, which may be that of a module in use.
    module = types.ModuleType(f"{package}.audited_{file.stem}".lstrip("."))
    if not package and folder in file.parents:  # for the relative imports of a namespace package
        package = ".".join(file.parent.relative_to(folder).parts)
    module.__file__, module.__package__ = str(file), package
    sys.modules[module.__name__] = module
    exec(compile(file.read_bytes(), str(file), "exec", dont_inherit=True), module.__dict__)
    return module


def _search_first(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))


def _one_line(error: BaseException) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [f for f in frames if f.filename != __file__ and "importlib" not in f.filename]
    where = f" ({Path(theirs[-1].filename).name}, line {theirs[-1].lineno})" if theirs else ""
    return f"{type(error).__name__}: {' '.join(str(error).split())}{where}"
