"""Noisy values under keys: pairing them off by key, and the chance that a new key passes its threshold."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from madp_audit.tracing import laws
from madp_audit.tracing.paths import OutcomeTable, Path
from madp_audit.tracing.places import Place
from madp_audit.tracing.program import Run
from madp_audit.tracing.tape import Stream

# Each coordinate is handed a mark that passes any threshold, and is still known after rounding.
_FIRST_MARK, _MARKS_APART, _MOST_KEYS = 10_000_000, 16, 1_000_000
# In units of the scale: far below any threshold, the highest one looked for, and how closely.
_LOW, _HIGH, _PRECISION = 40.0, 128.0, 0.0005
THRESHOLDED_KEYS = "thresholded keys"


def match_keys(path: Path) -> bool:
    """Pair off the coordinates by the keys under which the output shows them. Returns whether that worked."""
    runs = (path.first, path.second)
    places = list(dict.fromkeys(place for run in runs for place in run.additive))
    most = max((stream.size for run in runs for stream in run.additive.values()), default=0)
    if not 0 < most <= _MOST_KEYS or any(place.law in laws.LOPSIDED for place in places):
        return False
    lifted = [_lifted(path, side, places, most) for side in range(2)]
    labels = [_labels(run, places) for run in lifted]
    matches = _matches(places, lifted, labels, runs)
    if not matches:
        return False
    before = (path.first, path.second)
    path.matches = matches
    path.lowered = {place: _low(runs[1].streams.get(place)) for place in matches}
    extras = {
        place: np.setdiff1d(np.arange(runs[0].streams[place].size), match)
        for place, match in matches.items()
        if place in runs[0].streams
    }
    script = path.script(noisy=False)
    for place, own in extras.items():
        script.noisy[place] = np.full(runs[0].streams[place].size, np.nan)
        script.noisy[place][own] = _low(runs[0].streams[place])[own]
    path.first = path.again(script)
    # A place that draws only for the keys that pass has just lost the new ones.
    for place in [place for place in extras if _size(path.first, place) != _size(runs[0], place)]:
        del matches[place], extras[place]
    path.second = path.across(path.script())
    for place in [place for place in matches if _size(path.second, place) != _size(runs[1], place)]:
        del matches[place]
        extras.pop(place, None)
        path.second = path.across(path.script())
    if path.first.equals(path.second) and path.lines_of(path.first, path.second) is not None:
        theirs = {place: np.flatnonzero(match < 0) for place, match in matches.items()}
        tables = [
            _passing(path, side, *item) for side, own in enumerate((extras, theirs)) for item in own.items()
        ]
        path.tables += filter(None, tables)
        return True
    (path.first, path.second), path.matches, path.lowered = before, {}, {}
    return False


def _size(run: Run, place: Place) -> int:
    return run.streams[place].size if place in run.streams else 0


def _low(stream: Stream | None) -> Any:
    return np.zeros(0) if stream is None else stream.x - np.ceil(_LOW * np.abs(stream.scale))


def _lifted(path: Path, side: int, places: list[Place], most: int) -> Run:
    script = path.script()
    for number, place in enumerate(places):
        script.noisy[place] = _FIRST_MARK + _MARKS_APART * (np.arange(2.0 * most) * len(places) + number)
    return path.across(script) if side else path.again(script)


def _mark(value: Any) -> int | None:
    if isinstance(value, (int, float, np.number)) and _FIRST_MARK - 1 <= value < 2**40:
        mark = round((float(value) - _FIRST_MARK) / _MARKS_APART)
        return mark if abs(value - _FIRST_MARK - mark * _MARKS_APART) <= 1 else None
    return None


def _marks_in(value: Any, keys: tuple[Any, ...], depth: int = 8) -> Iterator[tuple[int, Any, Any]]:
    """Each mark in an output, with the keys above it and the names that stand beside it in its row."""
    if hasattr(value, "columns") and hasattr(value, "index"):
        rows = (list(row) for row in value.itertuples(index=False))
        counted = value.index.name is None and value.index.dtype.kind == "i"
        value = list(rows) if counted and value.shape[1] > 1 else dict(zip(value.index, rows))
    elif hasattr(value, "to_dict") or isinstance(value, np.ndarray):
        value = value.tolist() if isinstance(value, np.ndarray) else value.to_dict()
    elif hasattr(value, "__dataclass_fields__"):
        value = vars(value)
    if not depth or not isinstance(value, (Mapping, list, tuple, set, frozenset)):
        return
    items = list(value.items()) if isinstance(value, Mapping) else [(None, item) for item in value]
    names = tuple(
        str(item) for _, item in items if isinstance(item, (str, int, np.integer)) and _mark(item) is None
    )
    for key, item in items:
        below = keys if key is None else (*keys, str(key))
        if (mark := _mark(item)) is not None:
            yield mark, below, names
        else:
            yield from _marks_in(item, below, depth - 1)


def _labels(run: Run, places: list[Place]) -> list[dict[Place, dict[int, Any]]]:
    """Two ways to name each coordinate: by its keys alone, and with the names in its row."""
    ways: list[dict[Place, dict[int, Any]]] = [{}, {}]
    for mark, keys, names in _marks_in(run.output, ()):
        coordinate, number = divmod(mark, len(places))
        for way, label in zip(ways, (keys, (keys, names))):
            way.setdefault(places[number], {})[coordinate] = label
    return ways


def _matches(places: list[Place], lifted: list[Run], labels: list[Any], runs: Any) -> dict[Place, Any]:
    def sizes(place: Place, of: Any) -> tuple[int, ...]:
        return tuple(_size(run, place) for run in of)

    found = {}
    for place in places:
        whole = sizes(place, lifted)
        for way in range(2):
            own, other = (side[way].get(place, {}) for side in labels)
            named = [sorted(side) == list(range(size)) for side, size in zip((own, other), whole)]
            if all(named) and tuple(len(set(side.values())) for side in (own, other)) == whole:
                position = {label: coordinate for coordinate, label in own.items()}
                found[place] = np.array([position.get(other[j], -1) for j in range(whole[1])], dtype=int)
                break
    # A count that only decides which keys are shown has the keys of the values that are.
    alike = {sizes(place, lifted): match for place, match in found.items()}
    matches = {place: found.get(place, alike.get(sizes(place, lifted))) for place in places}
    # Values that are drawn only for the keys that passed pair off in order.
    return {
        place: match
        for place, match in matches.items()
        if match is not None
        and sizes(place, runs) == sizes(place, lifted)
        and (sizes(place, runs)[0] != match.size or np.any(match != np.arange(match.size)))
    }


def _passing(path: Path, side: int, place: Place, extras: Any) -> OutcomeTable | None:
    """The chance that any of the keys which only one input has is shown."""
    if not extras.size:
        return None
    run = (path.first, path.second)[side]
    stream = run.streams[place]
    x, scale = stream.x[extras], np.abs(stream.scale[extras])

    def shown(which: Any, values: Any) -> bool:
        script = path.script(run)
        script.records = path.records.sizes[side] if path.records else -1
        script.noisy[place] = stream.y.copy()
        script.noisy[place][extras[which]] = values
        return not run.equals(path.program.run(path.inputs[side], script))

    low, high = float(stream.y[extras[0]]), float(x.max() + np.ceil(_HIGH * scale[0]))
    known = path.program.roles.thresholds.get(place)
    if known and shown(slice(None), known[1]) and not shown(slice(None), known[0]):
        low, high = known
    elif not shown(slice(None), high):
        return None
    step = stream.sites[0].detail or 1.0 if place.law in laws.ON_A_GRID else None
    while high - low > (step or _PRECISION * scale[0]):
        middle = (low + high) / 2 if step is None else low + step * ((high - low) // (2 * step) or 1)
        low, high = (low, middle) if shown(slice(None), middle) else (middle, high)
    path.program.roles.thresholds[place] = (low, high)
    # Keys may have thresholds of their own. Then the lowest was found, and the chance is a bound from above.
    exact = all(shown([key], high) for key in range(min(extras.size, 3)))
    passing = _chance_above(place.law, (high - x) / scale, stream, step)
    log_none = float(np.log1p(-passing).sum())
    chances = np.array([log_none, math.log(-math.expm1(log_none)) if log_none else -math.inf])
    never = np.array([0.0, -math.inf])
    first, second = (never, chances) if side else (chances, never)
    table = OutcomeTable(place, THRESHOLDED_KEYS, first, second, exact, 0.0 if step else 1e-3)
    table.coordinates = {
        "threshold": high,
        "shifts": (x.clip(0) * (1 - 1e-9)).tolist(),
        "scale": float(scale.min()),
    }
    table.coordinates["detail"] = stream.sites[0].detail
    return table


def _chance_above(law: str, t: Any, stream: Stream, step: float | None) -> Any:
    """The chance of noise of at least `t` scales."""
    width = float(abs(stream.scale[0])) / (step or 1.0)
    if law == laws.DISCRETE_LAPLACE:
        ratio = math.exp(-1 / width)
        return np.where(t > 0, np.exp(-t) / (1 + ratio), 1 - np.exp(t) * ratio / (1 + ratio))
    if law == laws.DISCRETE_GAUSSIAN:
        points = np.arange(-math.ceil(40 * width), math.ceil(40 * width) + 1) / width
        tails = np.cumsum(np.exp(-(points[::-1] ** 2) / 2))[::-1]
        return np.interp(t, points, tails / tails[0])
    if law == laws.BOUNDED_LAPLACE:
        cut = math.exp(-stream.sites[0].detail) / 2
        return np.clip((np.exp(laws.log_cdf(laws.LAPLACE, t, above=True)) - cut) / (1 - 2 * cut), 0, 1)
    return np.exp(laws.log_cdf(law, t, above=True)) if law in laws.COMPARABLE else np.ones_like(t)
