"""Putting the hooks in place, and taking them out again."""

from __future__ import annotations

import ctypes
import functools
import gc
import sys
import threading
import types
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any

from madp_audit.tracing.hooks import generators, libraries
from madp_audit.tracing.hooks.drawing import hooked

_METHODS = (types.MethodType, types.BuiltinMethodType)
_SEARCHED_DEPTH = 3
# The hooks change classes that all threads share.
_one_at_a_time = threading.RLock()


class Hooks(ExitStack):
    """While it is entered, the samplers of every imported library are hooked."""

    def __init__(self, caller: Any) -> None:
        super().__init__()
        self._caller, self._function = caller, caller.function
        self._hooked: dict[tuple[type, str], Any] = {}
        self._searched: set[str] = set()
        self._modules = 0

    def __enter__(self) -> Hooks:
        self.enter_context(_one_at_a_time)
        self.callback(self._hooked.clear)
        self.callback(self._searched.clear)
        self._modules = 0
        return self

    def refresh(self) -> bool:
        """Hook what has been imported since the last call. Returns whether there was any."""
        if self._modules == len(sys.modules):
            return False
        self._modules, before = len(sys.modules), len(self._hooked)
        for owner, name, handler in (*generators.handlers(), *libraries.handlers()):
            if (owner, name) not in self._hooked and name in vars(owner):
                original = self._hooked[owner, name] = vars(owner)[name]
                _set_method(owner, name, hooked(original, handler))
                self.callback(_set_method, owner, name, original)
        for holder in self._holders():
            for key, value in list(holder.items()):
                self._rebind(value, functools.partial(holder.__setitem__, key))
        for cell in getattr(self._function, "__closure__", None) or ():
            for value in gc.get_referents(cell):
                self._rebind(value, functools.partial(setattr, cell, "cell_contents"))
        return len(self._hooked) > before

    def _rebind(self, value: Any, put: Callable[[Any], None]) -> None:
        """A method that was bound before the hooks, as by `from random import gauss`, would go past them."""
        if type(value) in _METHODS and any(
            (kind, value.__name__) in self._hooked for kind in type(value.__self__).__mro__
        ):
            put(getattr(value.__self__, value.__name__))
            self.callback(put, value)
        elif type(value) is functools.partial:
            rest = {"args": value.args, "keywords": value.keywords}
            self._rebind(value.func, functools.partial(_set_function, value, **rest))

    def _holders(self) -> Iterator[dict[Any, Any]]:
        """The namespaces in which the program may keep a sampler."""
        for name, module in list(sys.modules.items()):
            space = getattr(module, "__dict__", {}) if type(module) is types.ModuleType else {}
            if name not in self._searched:
                self._searched.add(name)
                file = space.get("__file__") or ""
                own = "-packages" not in file and not file.startswith(sys.base_prefix) and file
                own = own and not name.startswith("madp_audit.")  # which an editable install would add
                if own or name in ("random", "numpy.random") or name.partition(".")[0] == self._package:
                    yield space
        yield vars(self._caller)  # the function may itself be a sampler
        yield from _namespaces(self._function, _SEARCHED_DEPTH)

    @property
    def _package(self) -> str:
        return package_of(self._function)


def _set_function(bound: Any, function: Any, args: Any, keywords: Any) -> None:
    bound.__setstate__((function, args, keywords, vars(bound)))


def package_of(function: Any) -> str:
    """The top-level package that defines `function`."""
    return str(getattr(getattr(function, "func", function), "__module__", "")).partition(".")[0]


def _namespaces(value: Any, depth: int) -> Iterator[dict[Any, Any]]:
    if not depth or isinstance(value, (type, types.ModuleType)):
        return
    for name in ("__globals__", "__kwdefaults__", "keywords", "__dict__"):
        if type(space := getattr(value, name, None)) is dict:
            yield space
    for name in ("func", "__self__", "__wrapped__"):
        if (inner := getattr(value, name, None)) is not None:
            yield from _namespaces(inner, depth - 1)


def _set_method(owner: type, name: str, method: Any) -> None:
    try:
        setattr(owner, name, method)
    except TypeError:
        # A compiled class refuses. Writing to its dictionary reaches every generator, whenever it was made.
        gc.get_referents(vars(owner))[0][name] = method
        ctypes.pythonapi.PyType_Modified(ctypes.py_object(owner))
