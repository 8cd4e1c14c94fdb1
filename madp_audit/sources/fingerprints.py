"""Where a target's code lives, and a hash of it, found without running any of it."""

import ast
import hashlib
import inspect
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache, reduce
from pathlib import Path
from typing import Any

from madp_audit.errors import UsageError
from madp_audit.neighbours.inputs import encode_input
from madp_audit.parallel.packing import pack
from madp_audit.sources.loading import package_root

_LIBRARY_FOLDERS = frozenset({"site-packages", "dist-packages"})


def require_spec(spec: str, folder: str) -> None:
    place, _, name = spec.rpartition(":")
    if not place or not all(part.isidentifier() for part in name.split(".")):
        raise UsageError(f"a target is written file.py:function or module:function, not {spec!r}")
    if place.endswith(".py") and not Path(folder, place).is_file():
        raise UsageError(f"cannot import {place}: there is no such file")


def spec_of(function: Callable[..., Any]) -> str | None:
    """The name under which `function` can be loaded again, if it has one."""
    module, name = inspect.getmodule(function), getattr(function, "__qualname__", "")
    found = reduce(lambda owner, part: getattr(owner, part, None), name.split("."), module)
    if module is None or found is not function:
        return None
    file = Path(getattr(module, "__file__", None) or "")
    if file.suffix != ".py" or not file.is_file():
        return None if module.__name__ == "__main__" else f"{module.__name__}:{name}"
    if module.__spec__ and (is_installed(file) or package_root(file) != file.parent):
        return f"{module.__spec__.name}:{name}"
    with suppress(ValueError):
        file = file.resolve().relative_to(Path.cwd())
    return f"{file.as_posix()}:{name}"


def spec_fingerprint(spec: str, folder: str, aux: Any) -> str:
    place = spec.rpartition(":")[0]
    if place.endswith(".py"):
        files = [Path(folder, place).resolve()]
    else:
        files = [file for root in (folder, *sys.path) for file in _module_files(Path(root), place)]
    return digest([spec, encode_input(aux)], _with_local_imports(files, Path(folder)))


def function_fingerprint(function: Callable[..., Any], aux: Any) -> str:
    """Of the function with the values that it has captured, as far as those can be pickled."""
    parts = [function]
    try:
        state = pack(function, parts.append)
    except UsageError:
        state = getattr(function, "__qualname__", type(function).__qualname__).encode()
    modules = [inspect.getmodule(part) for part in parts]
    names = {getattr(module, "__file__", None) or "" for module in modules}
    files = [Path(name) for name in sorted(names) if name.endswith(".py")]
    return digest([state, encode_input(aux)], _with_local_imports(files, Path.cwd()))


def digest(settings: list[Any], files: Iterable[Path]) -> str:
    hashed = hashlib.sha256(ascii(settings).encode())
    for file in files:
        with suppress(OSError), file.open("rb") as content:
            hashed.update(hashlib.file_digest(content, "sha256").digest())
    return hashed.hexdigest()


def _with_local_imports(files: list[Path], folder: Path) -> list[Path]:
    found = list(dict.fromkeys(files))
    for file in found:
        if not is_installed(file):
            found += [other for other in dict.fromkeys(_imported_files(file, folder)) if other not in found]
    return found


def _imported_files(file: Path, folder: Path) -> Iterator[Path]:
    with suppress(OSError, SyntaxError, ValueError):
        for level, name in _imports(file.read_bytes()):
            for root in file.parents[level - 1 : level] if level else (package_root(file), folder):
                yield from _module_files(root, name)


@lru_cache(maxsize=256)
def _imports(source: bytes) -> list[tuple[int, str]]:
    """The leading dots and dotted name of everything that `source` imports."""
    return [
        (getattr(node, "level", 0), f"{getattr(node, 'module', None) or ''}.{alias.name}".lstrip("."))
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
    ]


def _module_files(root: Path, name: str) -> Iterator[Path]:
    for part in name.split("."):
        yield from (file for file in (root / f"{part}.py", root / part / "__init__.py") if file.is_file())
        root /= part


def is_installed(file: Path) -> bool:
    """Whether the file belongs to a library or to Python, and so is not the user's own."""
    path, standard_library = file.resolve(), Path(ast.__file__).resolve().parent
    return path.is_relative_to(standard_library) or not _LIBRARY_FOLDERS.isdisjoint(path.parts)
