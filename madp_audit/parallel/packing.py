"""Pickling for workers: cloudpickle, also for modules that a worker could not import."""

import io
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any, ForwardRef

import cloudpickle

from madp_audit.errors import UsageError


def pack(value: Any, inspect: Callable[[Any], None] | None = None) -> bytes:
    """`value` as bytes for `pickle.loads`. `inspect` sees each object that is copied."""
    buffer = io.BytesIO()
    pickler = _Pickler(buffer, inspect)
    try:
        pickler.dump(value)
    except Exception as error:
        raise UsageError(f"cannot send a {type(value).__name__} between processes: {error}") from error
    finally:
        for module in pickler.copied_modules:
            cloudpickle.unregister_pickle_by_value(module)
    return buffer.getvalue()


class _Pickler(cloudpickle.Pickler):
    def __init__(self, buffer: io.BytesIO, inspect: Callable[[Any], None] | None) -> None:
        super().__init__(buffer)
        self.inspect = inspect
        self.copied_modules: list[ModuleType] = []

    def reducer_override(self, value: Any) -> Any:
        if self.inspect:
            self.inspect(value)
        if isinstance(value, ForwardRef):  # of a dataclass's field; it holds all of its module's globals
            return ForwardRef, (value.__forward_arg__,)
        if isinstance(value, FunctionType | type):
            self._copy_if_not_importable(value.__module__)
        try:
            return super().reducer_override(value)
        except Exception:
            if not isinstance(value, FunctionType):
                raise
            # From Python 3.14, cloudpickle evaluates annotations, whose names only a type checker may know.
            return super().reducer_override(_without_annotations(value))

    def _copy_if_not_importable(self, name: str) -> None:
        if name == "__main__" or name not in sys.modules:
            return
        if _importable(name.partition(".")[0]) and not _outside_its_package(name):
            return
        if name not in cloudpickle.list_registry_pickle_by_value():
            cloudpickle.register_pickle_by_value(sys.modules[name])
            self.copied_modules.append(sys.modules[name])


def _without_annotations(function: FunctionType) -> FunctionType:
    bare = FunctionType(function.__code__, function.__globals__, closure=function.__closure__)
    for name in ("__name__", "__qualname__", "__module__", "__defaults__", "__kwdefaults__", "__dict__"):
        setattr(bare, name, getattr(function, name))
    return bare


@cache
def _importable(package: str) -> bool:
    """False for a module that was loaded by path, as pytest may load a test file."""
    loaded_from = getattr(sys.modules.get(package), "__file__", None)
    for finder in sys.meta_path:
        if hasattr(finder, "find_spec") and (spec := finder.find_spec(package, None)):
            return not spec.has_location or spec.origin == loaded_from
    return False


@cache
def _outside_its_package(name: str) -> bool:
    """True for a test file that pytest calls `tests.test_x`, where another project has installed `tests`."""
    package, file = sys.modules.get(name.partition(".")[0]), getattr(sys.modules[name], "__file__", None)
    if not (file and file.endswith(".py") and getattr(package, "__file__", None)):
        return False
    folders = getattr(package, "__path__", ())
    return bool(folders) and not any(map(Path(file).is_relative_to, folders))
