"""Inputs from all over a law's domain, on which to test that the code follows that law."""

import math
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from madp_audit.auditing.declarations.conformance import lists_outputs
from madp_audit.auditing.statistics.bounds import Floats
from madp_audit.mechanisms import Additive, Mechanism, Piecewise
from madp_audit.mechanisms.discrete import GridNoise
from madp_audit.neighbours import Neighbours, Numbers, Queries
from madp_audit.neighbours.values import bounds, is_number

# In scales of the noise. Further out, floats are too coarse to show it.
_REACH: dict[type, float] = {np.float64: 2.0**36, np.float32: 2.0**17}
_RUNGS = 32
_EVENLY = 17
# Where integer types overflow, and where clipping and thresholds like to sit.
_USUAL = (0, 1, 2, 10, 100, 127, 128, 255, 256, 1000, 32768, 65536, 10**6, 2**31, 2**32)


def probe_inputs(
    law: Mechanism, neighbours: Neighbours | None, like: tuple[Any, Any], precision: type, most: int
) -> list[Any]:
    """Up to `most` inputs that the law and the neighbours both allow. Any first few span the domain.

    They have the form of the pair `like`. `precision` is the type of float that the code computes in.
    """
    listed = getattr(neighbours, "values", None) if neighbours else getattr(law, "values", None)
    if neighbours and neighbours.inputs:
        candidates = _ends_first(neighbours.inputs)
    elif lists_outputs(law) or (isinstance(listed, list | range) and not np.shape(like[0])):
        candidates = _ends_first(listed or ())
    else:
        candidates = _numbers(law, neighbours, like, precision)
    return list(islice((x for x in candidates if _allows(law, neighbours, x)), most))


def _ends_first(items: Any) -> Iterator[Any]:
    """The two ends, the middle, the quartiles and so on."""
    done: set[int] = set()
    for halvings in range(len(items).bit_length() + 1 if len(items) else 0):
        for place in np.linspace(len(items) - 1, 0, 2**halvings + 1).round().astype(int).tolist():
            if place not in done:
                done.add(place)
                yield items[place]


def _allows(law: Mechanism, neighbours: Neighbours | None, x: Any) -> bool:
    try:
        with np.errstate(all="ignore"):
            rng = np.random.default_rng(0)
            inside = law.are_neighbours(x, x) and (neighbours is None or neighbours.are_neighbours(x, x))
            return bool(inside) and not np.isnan(law.ranks(np.asarray(law(x, rng, 1)), x, rng)).any()
    except Exception:  # a law of the user's own need not expect this input
        return False


def _numbers(
    law: Mechanism, neighbours: Neighbours | None, like: tuple[Any, Any], precision: type
) -> Iterator[Any]:
    try:
        pair = np.asarray(like)
    except ValueError:
        return
    if pair.dtype.kind not in "biuf" or not np.isfinite(pair).all():
        return
    low, high, members = _domain(neighbours)
    if pair.dtype.kind == "b":
        members = np.array([False, True])
    domain = getattr(neighbours, "values", neighbours)
    whole = domain.integer if isinstance(domain, Numbers | Queries) else pair.dtype.kind != "f"
    rng = np.random.default_rng(0)
    levels = members if members is not None else _levels(law, pair, low, high, precision, whole, rng)
    for value in _ends_first(levels):
        filled = np.full(pair.shape[1:], value)
        if filled.ndim:
            # Unlike coordinates show noise that depends on their differences; the first keeps the level.
            nearby = levels[np.abs(levels * 1.0) <= abs(value * 1.0)]
            filled = _mixed(filled, nearby, rng, symmetric=getattr(law, "symmetric", False))
        yield _in_form_of(like[0], filled, keep_type=neighbours is None)


def _domain(neighbours: Neighbours | None) -> tuple[float, float, np.ndarray | None]:
    """The least and the greatest number in an input, and all such numbers if they are listed."""
    values = getattr(neighbours, "values", neighbours)
    if isinstance(values, Numbers | Queries):
        return *bounds(values.low, values.high, values.integer), None
    if isinstance(values, list | range) and all(map(is_number, values)):
        return min(values), max(values), np.array(sorted(values), dtype=object)
    return -math.inf, math.inf, None


def _levels(
    law: Mechanism,
    pair: np.ndarray,
    low: float,
    high: float,
    precision: type,
    whole: bool,
    rng: np.random.Generator,
) -> Floats:
    """Sorted numbers of every size and both signs, with more of them where the domain ends."""
    gap = float(np.abs(pair[1] * 1.0 - pair[0]).max()) or 1.0
    unit = law.noise.scale if isinstance(law, Additive) else gap
    step = law.noise.grid if isinstance(law, Additive) and isinstance(law.noise, GridNoise) else unit
    # On a grid, a float must also tell one step from the next.
    reach = _REACH[precision] * min(max(unit, step), 64 * step)
    low, high = max(low, min(-reach, pair.min())), min(high, max(reach, pair.max()))
    rungs = np.geomspace(min(gap, unit) / 16, reach, _RUNGS) * rng.uniform(0.5, 1, _RUNGS)
    sizes = np.concatenate((rungs, _USUAL))
    inner = (law.low.min(), law.high.max()) if isinstance(law, Piecewise) else (pair.min(), pair.max())
    spans = [inner, (low, high)] if high - low < reach else [inner]
    evenly = [np.linspace(start, stop, _EVENLY, dtype=float) for start, stop in spans]
    levels = np.concatenate((sizes, -sizes, *evenly)).astype(precision).astype(float)
    levels = np.append(levels[(low <= levels) & (levels <= high)], [low, high])
    if isinstance(law, Additive) and law.on_grid:
        levels = law.noise.snap(levels)
    return np.unique(np.rint(levels).astype(np.int64) if whole and reach < 2**62 else levels + 0.0)


def _mixed(
    filled: np.ndarray, nearby: np.ndarray, rng: np.random.Generator, *, symmetric: bool
) -> np.ndarray:
    if rng.random() < 0.5:
        first = filled.flat[0]
        filled = rng.choice(nearby, filled.shape)
        filled.flat[0] = first
    return np.triu(filled) + np.triu(filled, 1).swapaxes(-1, -2) if symmetric and filled.ndim > 1 else filled


def _in_form_of(example: Any, values: np.ndarray, *, keep_type: bool) -> Any:
    """The same container as the user's own inputs, since the code may expect it."""
    if not keep_type:
        return values.tolist()
    if isinstance(example, np.ndarray | np.generic):
        with np.errstate(all="ignore"):
            return values.astype(example.dtype)[()]
    if hasattr(example, "iloc"):
        copy = example.copy()
        copy.iloc[:] = values
        return copy
    return tuple(values.tolist()) if isinstance(example, tuple) else values.tolist()
