"""What becomes of noise in arithmetic: it is scaled, summed with other noise, added to data or compared.

Each function takes plain numbers or arrays, and gives the result to use with the noise that it still is.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from madp_audit.tracing import laws
from madp_audit.tracing.tape import BareNoise, Tape

_NUMBERS = (int, float, np.integer, np.floating, np.bool_)
_MIRRORED = {"lt": "gt", "le": "ge", "gt": "lt", "ge": "le"}


def part_of(noise: BareNoise, values: Any) -> BareNoise | None:
    """The noise that `values` are, if they were taken unchanged from `noise`, in any order."""
    whole, flat = np.atleast_1d(noise.values), np.ravel(values)
    if flat.dtype.kind not in "iuf" or not flat.size:
        return None
    if flat.dtype != whole.dtype:
        if flat.dtype.kind != "f" and whole.dtype.kind == "f" and noise.law not in laws.ON_A_GRID:
            return None
        whole = whole.astype(flat.dtype)
    if whole.size == flat.size and np.array_equal(whole, flat):
        return noise if isinstance(values, np.ndarray) and whole is noise.values else at(noise, values, None)
    for start in np.flatnonzero(whole == flat[0])[:8].tolist() if flat.size > 1 else ():
        if np.array_equal(whole[start : start + flat.size], flat) and noise.law not in laws.ON_A_GRID:
            return at(noise, values, slice(start, start + flat.size))
    if noise.order is None:
        noise.order = np.argsort(whole)
    positions = noise.order[np.minimum(np.searchsorted(whole, flat, sorter=noise.order), whole.size - 1)]
    if not np.array_equal(whole[positions], flat):
        return None
    part = at(noise, values, positions)
    if np.any(np.diff(whole[noise.order]) == 0):  # equal values may be different draws
        part.ids = None
    return part


def at(noise: BareNoise, values: Any, positions: Any) -> BareNoise:
    """The draws of `noise` at `positions`, which have these `values`; all of them with None."""
    single = not isinstance(values, np.ndarray)

    def picked(field: Any) -> Any:
        if isinstance(field, range) and not isinstance(positions, (slice, type(None))):
            field = positions + field.start
        elif isinstance(field, (range, np.ndarray)) and positions is not None:
            field = field[positions]
        if single and isinstance(field, (range, np.ndarray, np.generic)):
            return np.ravel(field)[0].item()
        return field

    ids = picked(noise.ids)
    if type(ids) is int and not single:
        ids = np.full(values.size, ids)
    return noise.derived(
        values if single else values.flatten(), picked(noise.scale), ids, picked(noise.centre)
    )


def _spread(noise: BareNoise, values: Any, result: Any) -> BareNoise:
    """`noise`, which `values` are, as it was broadcast to the shape of `result`."""
    if not isinstance(result, np.ndarray) or (
        isinstance(values, np.ndarray) and values.shape == result.shape
    ):
        return noise if isinstance(result, np.ndarray) or np.ndim(noise.values) == 0 else at(noise, values, 0)
    positions = np.broadcast_to(np.arange(np.size(values)).reshape(np.shape(values)), result.shape).ravel()
    return at(noise, np.broadcast_to(values, result.shape), positions)


def _flat(factor: Any, result: Any) -> Any:
    return np.broadcast_to(factor, np.shape(result)).ravel() if np.ndim(factor) else float(factor)


def scaled(noise: BareNoise, values: Any, factor: Any, result: Any) -> BareNoise:
    """The noise that `result` is, as `factor` times `values`."""
    noise, factor = _spread(noise, values, result), _flat(factor, result)
    kept = result.flatten() if isinstance(result, np.ndarray) else result
    made = noise.derived(kept, noise.scale * factor, noise.ids, noise.centre * factor)
    if noise.law in laws.ON_A_GRID:
        made.detail = (noise.detail or 1.0) * float(np.abs(factor).max())
    return made


def combine(
    tape: Tape,
    operation: str,
    sides: tuple[Any, Any],
    noises: tuple[BareNoise | None, BareNoise | None],
    result: Any,
) -> tuple[Any, BareNoise | None]:
    """Follow `result`, which is `operation` on the two `sides`, of which at least one is noise."""
    own = 0 if noises[0] else 1
    noise, values, other = noises[own], sides[own], sides[1 - own]
    assert noise
    if not isinstance(other, _NUMBERS):
        other = np.asarray(other)
        if other.dtype.kind not in "biuf" or not other.size:
            return result, None
    if operation in ("add", "sub"):
        signs = (1, 1) if operation == "add" else (1, -1)
        noise = _spread(noise, values, result)
        if signs[own] < 0:
            noise = noise.derived(noise.values, -noise.scale, noise.ids, -noise.centre)
        if own == 0 and noises[1]:
            second = _spread(noises[1], other, result)
            both = _summed(tape, noise, second, signs[1], result)
            # In x + e1 - e2 with x at 0, this is where another input has its site.
            return add(tape, both, 0.0, result) if both and both.law != noise.law else (result, both)
        return add(tape, noise, other if signs[1 - own] > 0 else -1.0 * other, result, data=sides[1 - own])
    if own == 0 and noises[1]:
        return result, None
    if operation == "mul":
        return result, scaled(noise, values, other, result)
    if operation == "div":
        return result, scaled(noise, values, 1 / other, result) if own == 0 and np.all(other) else None
    if noise.law != laws.UNIFORM or not np.all(noise.scale):
        return result, None
    is_below = (_MIRRORED[operation] if own else operation) in ("lt", "le")
    noise = _spread(noise, values, result)
    place = tape.places.at(tape.places.route(), laws.COIN, noise.source)
    if not isinstance(result, np.ndarray):
        return type(result)(tape.coin(place, noise, float(other), result == is_below) == is_below), None
    below = tape.coin(place, noise, _flat(other, result), (result == is_below).ravel())
    return (below == is_below).reshape(result.shape), None


def add(
    tape: Tape, noise: BareNoise, x: Any, total: Any, route: Any = None, data: Any = None
) -> tuple[Any, BareNoise | None]:
    """Follow `total`, the sum of `x` and `noise`. `data` is the object that x was read from."""
    if noise.law in laws.DIFFERENCES and tape.last and tape.last[0] is data:
        _, place, earlier = tape.last
        if earlier.law == noise.law and np.all(earlier.scale == -noise.scale):  # as in x + e1 - e2
            x, tape.last = tape.take_back(place).x, None
            x = x.reshape(total.shape) if isinstance(total, np.ndarray) else x
            noise = _summed(tape, earlier, noise, 1, total) or noise
            noise.passes = earlier.passes + 1
    place = tape.places.at(
        tape.places.route() if route is None else route, noise.law, noise.source, noise.passes
    )
    y = tape.meet(place, noise, x, total)
    if y is not None:
        return y, None
    # The values differ only if they were negated or converted.
    kept = noise.values if route is not None else total.flatten() if isinstance(total, np.ndarray) else total
    noise = noise.derived(kept, noise.scale, noise.ids, noise.centre)
    noise.passes += 1
    return total, noise


def _summed(tape: Tape, first: BareNoise, second: BareNoise, sign: int, result: Any) -> BareNoise | None:
    """The noise that is `first` plus `sign` times `second`, if it has a known law."""
    if first.law != second.law:
        return None
    if first.law == laws.GAUSSIAN:
        law, scale = first.law, np.hypot(first.scale, second.scale)
    elif first.law in laws.DIFFERENCES and np.all(first.scale == -sign * second.scale):
        law, scale = laws.DIFFERENCES[first.law], np.abs(first.scale)
    else:
        return None
    tape.summed.append(second.ids)
    tape.sources.add(second.source)
    kept = result.flatten() if isinstance(result, np.ndarray) else result
    noise = first.derived(kept, scale if np.ndim(scale) else float(scale), first.ids, 0.0)
    noise.law = law
    return noise
