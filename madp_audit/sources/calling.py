"""How a mechanism is called. Another interpreter loads this file by path: standard library only."""

from __future__ import annotations

import copy
import functools
import inspect
import pickle
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from types import GeneratorType
from typing import Any

_ATOMS = frozenset({type(None), bool, int, float, complex, str, bytes, range})
_PAST_ANY_LIMIT = 2**20

# From Python 3.14 a signature evaluates annotations, whose names only a type checker may know.
_UNEVALUATED: dict[str, Any] = {}
if sys.version_info >= (3, 14):
    import annotationlib

    _UNEVALUATED["annotation_format"] = annotationlib.Format.STRING


class WrongBatch(Exception):
    """The function takes `size` but did not return that many draws."""


class BatchFailed(Exception):
    """The function raised when asked for many draws. The message is the traceback."""


class Unpacked(list):
    """Draws out of an array or a table, where the type of each may depend on the others."""


class Caller:
    def __init__(self, function: Callable[..., Any], aux: Any) -> None:
        self.function = function
        self.traceback: str | None = None
        options = _options(function)
        self.seedable, self.batched = "rng" in options, "size" in options
        wants_aux = "aux" in options and (
            aux is not None or options["aux"].default is inspect.Parameter.empty
        )
        self._keywords = {"aux": aux} if wants_aux else {}

    def singles(self, x: Any, rng: Any, count: int, beat: Callable[[], None]) -> Iterator[Any]:
        """One call a draw. Read each before asking for the next: the function may reuse its buffer."""
        batched, fresh = self.batched, _copier(x)
        call = self._bound(rng, 1)
        for _ in range(count):
            beat()
            argument = fresh() if fresh else x
            try:
                value = call(argument)
                if type(value) is GeneratorType:  # its body has not run yet, and may raise
                    value = list(islice(value, _PAST_ANY_LIMIT))
            except KeyboardInterrupt:
                raise
            except BaseException as error:  # sys.exit and a Rust panic are outcomes too
                self.traceback = self.traceback or _format(error)
                yield error
            else:
                yield _rows(value, 1)[0] if batched else value

    def batch(self, x: Any, rng: Any, size: int) -> Any:
        """One call for all draws: a list, or a numpy array of numbers."""
        fresh = _copier(x)
        argument = fresh() if fresh else x
        try:
            values = self._bound(rng, size)(argument)
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            raise BatchFailed(_format(error)) from None
        return _rows(values, size)

    def _bound(self, rng: Any, size: int) -> Callable[[Any], Any]:
        keywords = dict(self._keywords)
        if self.seedable:
            keywords["rng"] = rng
        if self.batched:
            keywords["size"] = size
        return functools.partial(self.function, **keywords) if keywords else self.function


def _options(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    """The parameters after the input that can be passed by name, but for those that a partial has set."""
    try:
        parameters = list(inspect.signature(function, **_UNEVALUATED).parameters.values())[1:]
    except (TypeError, ValueError):
        if inspect.isfunction(function) and not hasattr(function, "__wrapped__"):
            raise  # it has parameters, and must not be audited without its `aux`
        return {}
    taken = function.keywords if isinstance(function, functools.partial) else {}
    named = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)
    return {p.name: p for p in parameters if p.kind in named and p.name not in taken}


def _rows(values: Any, size: int) -> Any:
    try:
        count = None if isinstance(values, (str, bytes, Mapping, set, frozenset)) else len(values)
    except TypeError:
        count = None
    if count != size:
        found = f"a {type(values).__name__}" if count is None else count
        raise WrongBatch(
            f"takes `size`, so it must return that many draws along axis 0 of an array or list, "
            f"but for size={size} it returned {found}"
        )
    if hasattr(values, "columns") and hasattr(values, "iloc"):
        return Unpacked(values.to_dict("records"))
    if type(values).__name__ == "MaskedArray":
        return Unpacked(values)
    if hasattr(values, "__array__"):
        import numpy as np

        array = np.asarray(_readable(values))
        return array if array.dtype.kind in "biuf" else Unpacked(array)
    return list(values)


def _readable(values: Any) -> Any:
    """`values`, or for a torch tensor the same numbers in a form that numpy takes."""
    torch: Any = sys.modules.get("torch")
    if not hasattr(torch, "Tensor") or not isinstance(values, torch.Tensor):
        return values
    tensor = values.detach().cpu()
    tensor = tensor.dequantize() if tensor.is_quantized else tensor.to_dense()
    # numpy has no bfloat16 or 8-bit floats, and float32 holds each of them exactly.
    narrow = tensor.is_floating_point() and tensor.dtype not in (torch.float16, torch.float64)
    return (tensor.float() if narrow else tensor).resolve_conj().resolve_neg()


def _copier(x: Any) -> Callable[[], Any] | None:
    """The quickest way to give each call its own `x`, or None if no call can change it."""
    if _frozen(x):
        return None
    kind = type(x)
    if kind in (list, set, bytearray, dict) and all(map(_frozen, x.values() if kind is dict else x)):
        return x.copy
    if kind.__name__ == "ndarray" and not x.dtype.hasobject:
        return functools.partial(x.copy, "K")
    try:
        thaw = functools.partial(pickle.loads, pickle.dumps(x, pickle.HIGHEST_PROTOCOL))
        thaw()
        return thaw
    except Exception:
        return functools.partial(copy.deepcopy, x) if _copyable(x) else None


def _frozen(x: Any) -> bool:
    return type(x) in _ATOMS or (type(x) in (tuple, frozenset) and all(map(_frozen, x)))


def _copyable(x: Any) -> bool:
    try:
        copy.deepcopy(x)
    except Exception:
        return False
    return True


def _format(error: BaseException) -> str:
    below_us = error.__traceback__ and error.__traceback__.tb_next
    return "".join(traceback.format_exception(type(error), error, below_us)).rstrip()
