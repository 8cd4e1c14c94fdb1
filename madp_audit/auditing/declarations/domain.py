"""Inputs from all over a law's domain, on which to test that the code follows that law."""

import math
from collections.abc import Iterator, Mapping
from itertools import islice
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from madp_audit.auditing.declarations.conformance import lists_outputs
from madp_audit.auditing.statistics.bounds import Floats
from madp_audit.mechanisms import Additive, Mechanism, Piecewise
from madp_audit.mechanisms.discrete import GridNoise
from madp_audit.mechanisms.selection import Selection
from madp_audit.neighbours import Neighbours, Numbers, Queries
from madp_audit.neighbours.values import bounds, is_number

# In scales of the noise. Further out, floats are too coarse to show it.
_REACH: dict[type, float] = {np.float64: 2.0**36, np.float32: 2.0**17}
_WHOLE = 2.0**52
_RUNGS = 32
_EVENLY, _CONTESTED = 17, 12
# Where integer types overflow, and where clipping and thresholds like to sit. Float32 lacks 2^24 + 1.
_USUAL = (0, 1, 2, 10, 100, 127, 128, 255, 256, 1000, 32768, 65536, 10**6, 2**24 + 1, 2**31, 2**32)


class Probe(NamedTuple):
    """An input to test. `size` is that of its largest number, in scales of the noise, or 0 if it has none."""

    x: Any
    size: float
    given: bool = False


def probes_of(
    law: Mechanism, neighbours: Neighbours | None, like: tuple[Any, Any], precision: type, most: int
) -> list[Probe]:
    """Up to `most` inputs that the law and the neighbours both allow. Any first few span the domain.

    They have the form of the pair `like`. `precision` is the type of float that the code computes in.
    """
    listed = getattr(neighbours, "values", None) if neighbours else getattr(law, "values", None)
    if neighbours and neighbours.inputs:
        listed = neighbours.inputs
    elif not (lists_outputs(law) or (isinstance(listed, list | range) and not np.shape(like[0]))):
        listed = None
    probes = (
        (Probe(x, 0.0) for x in _ends_first(listed)) if listed else _numeric(law, neighbours, like, precision)
    )
    return list(islice((probe for probe in probes if _allows(law, neighbours, probe.x)), most))


def contested_scores(law: Mechanism, neighbours: Neighbours | None, like: Any, level: float = 0.0) -> Any:
    """Scores near `level` on which a selection shows its scale best: one leads, and does not always win.

    They have the form of `like`. The result is None for any other law.
    """
    if not (isinstance(law, Selection) and _allows(law, neighbours, like)):
        return None
    (low, high, members), count = _domain(neighbours), len(like)
    domain = getattr(neighbours, "values", neighbours)
    whole = domain.integer if isinstance(domain, Numbers | Queries) else np.asarray(like).dtype.kind != "f"
    lead = min(law.scale * (1 + math.log(count)), high - low)
    lead = max(math.floor(lead), 1) if whole else lead
    start = max(min(level, high - lead), low)
    ends = [int(start), int(start) + lead] if whole else [float(start), min(start + lead, high)]
    if members is not None:
        ends = [members[np.argmin(np.abs(members - end))] for end in ends]
    leader = hash(level) % count
    scores = [ends[place == leader] for place in range(count)]
    return scores if neighbours else _with_numbers(like, iter(scores))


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
            return bool(law.are_neighbours(x, x) and (neighbours is None or neighbours.are_neighbours(x, x)))
    except Exception:  # a law of the user's own need not expect this input
        return False


def _numeric(
    law: Mechanism, neighbours: Neighbours | None, like: tuple[Any, Any], precision: type
) -> Iterator[Probe]:
    """Inputs like the first of the pair, with other numbers in it."""
    numbers = [np.array(_numbers_in(x)) for x in like]
    pair = np.stack(numbers if numbers[0].shape == numbers[1].shape else numbers[:1] * 2)
    if not pair.size or pair.dtype.kind not in "biuf" or not np.isfinite(pair).all():
        return
    low, high, members = _domain(neighbours)
    for dtype in () if neighbours else _dtypes_in(like[0]):
        precision = np.float32 if dtype.kind == "f" and dtype.itemsize < 8 else precision
        if dtype.kind in "iu":  # with room for the noise
            low, high = max(low, np.iinfo(dtype).min // 2), min(high, np.iinfo(dtype).max // 2)
    domain = getattr(neighbours, "values", neighbours)
    whole = domain.integer if isinstance(domain, Numbers | Queries) else pair.dtype.kind != "f"
    gap = float(np.abs(pair[1] * 1.0 - pair[0]).max()) or 1.0
    unit, rng = (
        law.noise.scale if isinstance(law, Additive) else law.scale if isinstance(law, Selection) else gap,
        np.random.default_rng(0),
    )
    if members is None and pair.dtype.kind != "b":
        members = _levels(law, pair, (low, high), (gap, unit), precision, rng)
        members = np.unique(np.rint(members.clip(-_WHOLE, _WHOLE)).astype(np.int64)) if whole else members
    levels = np.array([False, True]) if members is None else members
    for number, value in enumerate(_ends_first(levels)):
        filled = np.full(pair.shape[1], value)
        # Equal scores, or scores far apart, say nothing about the noise of a selection.
        if (number < _CONTESTED or number % 2) and isinstance(law, Selection):
            yield Probe(contested_scores(law, neighbours, like[0], float(value)), abs(value * 1.0) / unit)
            continue
        if len(filled) > 1 and rng.random() < 0.5:
            # Unlike coordinates show noise that depends on their differences; the first keeps the level.
            filled[1:] = rng.choice(levels[np.abs(levels * 1.0) <= abs(value * 1.0)], len(filled) - 1)
        if isinstance(law, Additive) and law.symmetric:
            square = filled.reshape(law.shape)
            filled = (np.triu(square) + np.triu(square, 1).swapaxes(-1, -2)).ravel()
        # The relations take plain lists, whatever the pair came in.
        example = np.asarray(like[0]).tolist() if neighbours else like[0]
        yield Probe(_with_numbers(example, iter(filled.tolist())), abs(value * 1.0) / unit)


def _numbers_in(x: Any) -> list[Any]:
    if isinstance(x, Mapping | list | tuple):
        return [
            number for item in (x.values() if isinstance(x, Mapping) else x) for number in _numbers_in(item)
        ]
    if hasattr(x, "__array__"):
        return np.asarray(x).ravel().tolist() if np.asarray(x).dtype.kind in "biuf" else []
    return [x] if isinstance(x, Real) else []


def _with_numbers(example: Any, numbers: Iterator[Any]) -> Any:
    """The example with its numbers replaced. It keeps its containers, since the code may expect them."""
    if isinstance(example, Mapping):
        return {key: _with_numbers(item, numbers) for key, item in example.items()}
    if isinstance(example, list | tuple):
        items = [_with_numbers(item, numbers) for item in example]
        return items if isinstance(example, list) else getattr(example, "_make", tuple)(items)
    if not (count := len(_numbers_in(example))):
        return example
    if not hasattr(example, "__array__"):
        return next(numbers)
    values = np.array(list(islice(numbers, count))).reshape(np.shape(example))
    if hasattr(example, "iloc"):
        labels = {"columns": example.columns} if hasattr(example, "columns") else {"name": example.name}
        return type(example)(values, index=example.index, **labels).astype(example.dtypes)
    with np.errstate(all="ignore"):
        values = values.astype(np.asarray(example).dtype)
    return example.new_tensor(values) if hasattr(example, "new_tensor") else values[()]


def _dtypes_in(x: Any) -> list[np.dtype[Any]]:
    if hasattr(x, "columns"):
        return [dtype for column in x.columns for dtype in _dtypes_in(x[column])]
    return [np.asarray(x).dtype] if hasattr(x, "__array__") else []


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
    ends: tuple[float, float],
    scales: tuple[float, float],
    precision: type,
    rng: np.random.Generator,
) -> Floats:
    """Sorted numbers of every size and both signs, with more of them where the domain ends.

    `scales` are the distance between the pair and the scale of the noise.
    """
    gap, unit = scales
    step = law.noise.grid if isinstance(law, Additive) and isinstance(law.noise, GridNoise) else unit
    # On a grid, a float must also tell one step from the next.
    reach = _REACH[precision] * min(max(unit, step), 64 * step)
    low, high = max(ends[0], min(-reach, pair.min())), min(ends[1], max(reach, pair.max()))
    rungs = np.geomspace(min(gap, unit) / 16, reach, _RUNGS) * rng.uniform(0.5, 1, _RUNGS)
    sizes = np.concatenate((rungs, _USUAL))
    inner = (law.low.min(), law.high.max()) if isinstance(law, Piecewise) else (pair.min(), pair.max())
    spans = [inner, (low, high)] if high - low < reach else [inner]
    evenly = [np.linspace(start, stop, _EVENLY, dtype=float) for start, stop in spans]
    levels = np.concatenate((sizes, -sizes, *evenly)).astype(precision).astype(float)
    levels = np.append(levels[(low <= levels) & (levels <= high)], [low, high])
    return np.unique(law.noise.snap(levels) if isinstance(law, Additive) and law.on_grid else levels) + 0.0
