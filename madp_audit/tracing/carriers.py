"""Numbers and arrays that behave as plain ones, and remember which noise they are until they meet data."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from madp_audit.tracing import arithmetic
from madp_audit.tracing.tape import BareNoise, active

_UFUNCS: dict[Any, str] = {
    np.add: "add",
    np.subtract: "sub",
    np.multiply: "mul",
    np.true_divide: "div",
    np.less: "lt",
    np.less_equal: "le",
    np.greater: "gt",
    np.greater_equal: "ge",
}
_SIMPLE = (int, float, bool)


def carrier(value: Any, noise: BareNoise | None) -> Any:
    """`value` as an object that remembers `noise`."""
    if noise is None:
        return value
    made: Any
    if isinstance(value, np.ndarray):
        made = value.view(NoiseArray)
    elif isinstance(value, (float, np.floating)):
        made = NoiseFloat(value)
    else:
        made = NoiseInt(value)
    made._noise = noise
    return made


def plain(value: Any) -> Any:
    """`value` without what it remembers."""
    kind = type(value)
    if kind is NoiseFloat:
        return float.__add__(value, -0.0)
    if kind is NoiseInt:
        return int.__add__(value, 0)
    return np.ndarray.view(value, np.ndarray) if kind is NoiseArray else value


def noise_of(value: Any) -> BareNoise | None:
    """The noise that `value` is, if it was drawn in the current run and has not been changed."""
    if type(value) not in _CARRIERS or value._noise is None or value._noise.tape is not active.tape:
        return None
    return arithmetic.part_of(value._noise, plain(value)) if type(value) is NoiseArray else value._noise


def _followed(operation: str, left: Any, right: Any, compute: Callable[[Any, Any], Any]) -> Any:
    sides, noises, tape = (plain(left), plain(right)), (noise_of(left), noise_of(right)), active.tape
    result = compute(*sides)
    if tape is None or not (noises[0] or noises[1]) or type(result) not in _RESULTS:
        return result
    if isinstance(result, np.ndarray) and (result.dtype.kind not in "biuf" or not result.size):
        return result
    return carrier(*arithmetic.combine(tape, operation, sides, noises, result))


def _ufunc(ufunc: Any, method: str, inputs: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    if any(hasattr(each, "__pandas_priority__") or hasattr(each, "_mgr") for each in inputs):
        return NotImplemented  # pandas comes back with its arrays
    out = keywords.pop("out", None)
    if method == "__call__" and not keywords and (ufunc in _UFUNCS or ufunc is np.negative):
        if ufunc is np.negative:
            result = _followed("mul", inputs[0], -1, np.multiply)
        else:
            result = _followed(_UFUNCS[ufunc], inputs[0], inputs[1], ufunc)
        if out is None:
            return result
        np.copyto(plain(out[0]), plain(result), "same_kind")
        if type(out[0]) is NoiseArray:
            out[0]._noise = getattr(result, "_noise", None)
        elif type(result) is NoiseArray and active.tape and (noise := result._noise):
            # A plain array cannot remember, so the zeros that it held were the data.
            own = [place for place in active.tape.zeroed if place.source is noise.source]
            active.tape.roles.sites.update(place for place in own if place.passes == noise.passes - 1)
        return out[0]
    if out is not None:
        keywords["out"] = tuple(map(plain, out))
    result = getattr(ufunc, method)(*map(plain, inputs), **{k: plain(v) for k, v in keywords.items()})
    return out[0] if out is not None and len(out) == 1 else result


def _operator(operation: str, compute: Callable[[Any, Any], Any], reflected: bool = False) -> Any:
    def method(self: Any, other: Any) -> Any:
        if type(other) in _SIMPLE or isinstance(other, (np.ndarray, np.generic, float, int)):
            return _followed(operation, *((other, self) if reflected else (self, other)), compute)
        # A table or a tensor works on the arrays inside it, and so sees this carrier again.
        return (
            NotImplemented if hasattr(other, "shape") else compute(*_ordered(plain(self), other, reflected))
        )

    return method


def _ordered(own: Any, other: Any, reflected: bool) -> tuple[Any, Any]:
    return (other, own) if reflected else (own, other)


class _NoiseNumber:
    __slots__ = ()
    __add__, __radd__ = _operator("add", operator.add), _operator("add", operator.add, True)
    __sub__, __rsub__ = _operator("sub", operator.sub), _operator("sub", operator.sub, True)
    __mul__, __rmul__ = _operator("mul", operator.mul), _operator("mul", operator.mul, True)
    __truediv__ = _operator("div", operator.truediv)
    __lt__, __le__ = _operator("lt", operator.lt), _operator("le", operator.le)
    __gt__, __ge__ = _operator("gt", operator.gt), _operator("ge", operator.ge)

    def __neg__(self) -> Any:
        return _followed("mul", self, -1, operator.mul)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **keywords: Any) -> Any:
        return _ufunc(ufunc, method, inputs, keywords)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return type(plain(self)), (plain(self),)

    def __getattr__(self, name: str) -> Any:
        """It may stand for an item of an array, which is a numpy scalar."""
        if name == "item":
            return lambda: self
        if name in ("astype", "clip", "round", "sum", "mean", "tolist", "copy"):
            return getattr(np.array(plain(self))[()], name)
        raise AttributeError(f"{type(plain(self)).__name__!r} object has no attribute {name!r}")


class NoiseFloat(_NoiseNumber, float):
    __slots__ = ("_noise",)


class NoiseInt(_NoiseNumber, int):
    pass


class NoiseArray(np.ndarray):
    """Views and copies inherit the noise. Whether their values still are that noise is checked on use."""

    _noise: BareNoise | None = None

    def __array_finalize__(self, parent: Any) -> None:
        self._noise = getattr(parent, "_noise", None)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **keywords: Any) -> Any:
        return _ufunc(ufunc, method, inputs, keywords)

    def __getitem__(self, index: Any) -> Any:
        item = super().__getitem__(index)
        return item if isinstance(item, np.ndarray) else self._single(item, index)

    def __iter__(self) -> Iterator[Any]:
        return (self[index] for index in range(len(self)))

    def __reduce_ex__(self, protocol: Any) -> Any:
        return plain(self).__reduce_ex__(protocol)

    def __repr__(self) -> str:
        return repr(plain(self))

    def item(self, *index: Any) -> Any:
        return self._single(super().item(*index), None)

    def tolist(self) -> Any:
        return [each.tolist() if self.ndim > 1 else each for each in self] if self.ndim else self.item()

    def _single(self, item: Any, index: Any) -> Any:
        noise = self._noise
        if noise is None or noise.tape is not active.tape or self.dtype.kind not in "iuf":
            return item
        value = item.item() if isinstance(item, np.generic) else item
        whole = type(index) is int and self.shape == np.shape(noise.values) and noise.values[index] == item
        part = arithmetic.at(noise, value, index % len(self)) if whole else arithmetic.part_of(noise, item)
        return carrier(value, part) if part else item


_CARRIERS = (NoiseFloat, NoiseInt, NoiseArray)
_RESULTS = (float, int, bool, np.ndarray, np.float64, np.float32, np.int64, np.int32, np.bool_)
