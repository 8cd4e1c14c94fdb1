"""Where in the source a value is drawn, or noise meets data."""

from __future__ import annotations

import glob
import linecache
import os
import sys
import sysconfig
from dataclasses import dataclass
from functools import cache
from itertools import islice
from types import FrameType
from typing import Any

# Frames of these packages only pass numbers on, by routes that depend on the data's type.
_PLUMBING = frozenset({"numpy", "pandas", "scipy", "torch", "random", "secrets"})
_INSTALLED = ("site-packages", "dist-packages")
_STANDARD = sysconfig.get_paths()["stdlib"] + os.sep
_SKIPPED, _LIBRARY, _USER = range(3)


@dataclass(frozen=True, eq=False)
class Place:
    """One route through the source to a draw or a site. Equal routes share one object.

    file, line: the innermost line of the user's own code.
    callers: the user's lines that led there, innermost first.
    library: the line inside a library that did it, if there is one.
    modules: the library's modules on the way, innermost first.
    source: for a site, where its noise was drawn.
    passes: how often 0 had been added to that noise, as by a `loc` of 0. It tells apart a line's additions.
    """

    law: str
    file: str
    line: int
    callers: tuple[str, ...]
    library: str | None
    modules: tuple[str, ...]
    source: Place | None
    passes: int

    def __str__(self) -> str:
        return f"{short_path(self.file)}:{self.line}"


def short_path(file: str) -> str:
    """`file` from the current folder if it lies under it, and from its package if it is installed."""
    for marker in _INSTALLED:
        file = file.rpartition(marker + os.sep)[2]
    return file[len(os.getcwd()) + 1 :] if file.startswith(os.getcwd() + os.sep) else file


def _cell_name(file: str) -> str:
    """A notebook's cell under the name that its user sees, such as In[3]; any other file as it is."""
    shell = sys.modules["IPython"].get_ipython() if "ipykernel" in sys.modules else None
    named = shell and hasattr(shell.compile, "format_code_name") and shell.compile.format_code_name(file)
    if not named or file not in linecache.cache:
        return file
    linecache.cache[named[1]] = linecache.cache[file]
    return str(named[1])


@cache
def _has_metadata(file: str, module: str) -> bool:
    """Whether the module's top-level package lies beside the records of an installer."""
    root = file.rpartition(os.sep + module.partition(".")[0] + os.sep)[0]
    return bool(root and root != os.getcwd() and glob.glob(os.path.join(glob.escape(root), "*.dist-info")))


class Places:
    """The places of one program. `package` counts as the user's own even if it is installed."""

    def __init__(self, package: str) -> None:
        self.root: FrameType | None = None
        self._package = package
        self._kinds: dict[str, int] = {}
        self._modules: dict[str, str] = {}
        self._spots: dict[tuple[int, int], tuple[Any, ...]] = {}
        self._codes: list[Any] = []
        self._known: dict[Any, Place] = {}

    def start_here(self) -> None:
        """Take the caller as the start of the program."""
        self.root = sys._getframe(1)

    def route(self) -> tuple[Any, ...]:
        """The spots in the source between the program's start and the caller."""
        frame: Any = sys._getframe(2)
        route: tuple[Any, ...] = ()
        spots, root = self._spots, self.root
        while frame is not root and frame is not None:
            key = (id(frame.f_code), frame.f_lasti)
            route += spots[key] if key in spots else self._spot(key, frame)
            frame = frame.f_back
        return route

    def at(self, route: tuple[Any, ...], law: str, source: Place | None = None, passes: int = 0) -> Place:
        key = (route, law, source, passes)
        return self._known.get(key) or self._known.setdefault(key, self._described(*key))

    def _spot(self, key: tuple[int, int], frame: FrameType) -> tuple[Any, ...]:
        """The file, line and columns of a frame's call; nothing if the frame only passes numbers on."""
        code = frame.f_code
        self._codes.append(code)  # so that its id is not used again
        columns = frame.f_lasti
        if hasattr(code, "co_positions"):  # the instruction of a call changes as Python optimises it
            columns = hash(next(islice(code.co_positions(), frame.f_lasti // 2, None), None))
        file = _cell_name(code.co_filename)
        counts = self._classify(file, frame) != _SKIPPED
        return self._spots.setdefault(key, (file, frame.f_lineno, columns) if counts else ())

    def _classify(self, file: str, frame: FrameType) -> int:
        module = self._modules[file] = str(frame.f_globals.get("__name__"))
        top = module.partition(".")[0]
        # A folder of `pip install --target` has no such name.
        installed = any(marker + os.sep in file for marker in _INSTALLED) or _has_metadata(file, module)
        ours = module.startswith(("madp_audit.tracing", "madp_audit.sources", "_madp_audit_"))
        if ours or (top in _PLUMBING and installed) or (file.startswith(_STANDARD) and not installed):
            kind = _SKIPPED
        elif module.startswith("madp_audit.mechanisms") or (installed and top != self._package):
            kind = _LIBRARY
        else:
            kind = _USER
        self._kinds[file] = kind
        return kind

    def _described(self, route: tuple[Any, ...], law: str, source: Place | None, passes: int) -> Place:
        frames = list(zip(route[::3], route[1::3])) or [("<unknown>", 0)]
        own = [frame for frame in frames if self._kinds.get(frame[0]) == _USER] or frames[-1:]
        inner = frames[: frames.index(own[0])]
        # A comprehension has a frame of its own on its caller's line.
        callers = dict.fromkeys(f"{short_path(file)}:{line}" for file, line in own if (file, line) != own[0])
        library = f"{short_path(inner[0][0])}:{inner[0][1]}" if inner else None
        modules = tuple(self._modules[file] for file, _ in inner)
        return Place(law, own[0][0], own[0][1], tuple(callers), library, modules, source, passes)
