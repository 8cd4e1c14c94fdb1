"""What each line that moves does with its noise, as plain data to hold against a declared composition."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator
from typing import Any

import numpy as np

from madp_audit.tracing import laws
from madp_audit.tracing.comparisons import NOISY_MAX, SPARSE_VECTOR
from madp_audit.tracing.keys import THRESHOLDED_KEYS
from madp_audit.tracing.paths import Line, Path

NOISE, CHANCES, OTHER = "noise", "chances", "other"


def uses(path: Path) -> Iterator[dict[str, Any]]:
    """Each has a `kind`, and the `place` and `law` of its line. Shifts are in the units of the data."""
    tables = {(table.place, table.law): table for table in path.tables}
    for line in path.lines:
        head = {"place": str(line.place), "law": line.place.law}
        if table := tables.get((line.place, SPARSE_VECTOR)):
            yield head | _sparse_vector(path, *table.coordinates)
        elif table := tables.get((line.place, NOISY_MAX)):
            yield from (head | use for use in _maxima(line, table.coordinates[1]))
        elif line.place.law in laws.DECISIONS and line.moved.any():
            yield from (head | {"kind": CHANCES, "range": width} for width in _ranges(line))
        elif line.is_additive and not _gets_more_noise(path, line):
            yield from (head | use for use in _noise(line, line.spending))
        elif line.moved.any():
            yield head | {"kind": OTHER}
    for table in path.tables:
        head = {"place": str(table.place), "law": table.place.law}
        if table.law == THRESHOLDED_KEYS:
            yield head | {"kind": THRESHOLDED_KEYS, **table.coordinates}
        elif table.law not in (NOISY_MAX, SPARSE_VECTOR):
            yield head | {"kind": OTHER}
    if path.summed_at:
        yield {"place": str(path.summed_at), "law": laws.GAUSSIAN, "kind": OTHER}


def _gets_more_noise(path: Path, line: Line) -> bool:
    noisy = line.stream.y[line.spending]
    return any(np.isin(noisy, other.stream.x).any() for other in path.lines if other.is_additive)


def _shifts(line: Line, chosen: Any) -> Any:
    """Signed, and less what rounding the inputs could explain."""
    gap, x = line.gap[chosen] * line.bounds[1], line.stream.x[chosen]
    unit = np.finfo(line.gap.dtype).eps if line.gap.dtype.kind == "f" else 0.0
    return np.sign(gap) * np.maximum(np.abs(gap) * (1 - max(64 * unit, 1e-9)) - 16 * unit * np.abs(x), 0)


def _noise(line: Line, moved: Any) -> Iterator[dict[str, Any]]:
    """One use for each scale and shape of the noise on these coordinates."""
    stream, details = line.stream, list(dict.fromkeys(site.detail for site in line.stream.sites))
    kinds = stream.each([details.index(site.detail) for site in stream.sites])
    for scale, kind in np.unique(np.c_[np.abs(stream.scale[moved]), kinds[moved]], axis=0).tolist():
        shifts = np.abs(_shifts(line, moved & (np.abs(stream.scale) == scale) & (kinds == kind)))
        yield {"kind": NOISE, "scale": scale, "detail": details[int(kind)], "shifts": shifts.tolist()}


def _maxima(line: Line, groups: list[Any]) -> Iterator[dict[str, Any]]:
    for group in groups:
        scales, shifts = np.abs(line.stream.scale[group]), _shifts(line, group)
        if line.moved[group].any():
            yield {
                "kind": NOISY_MAX if np.ptp(scales) == 0 else OTHER,
                "scale": float(scales[0]),
                "detail": None,
                "range": float(np.ptp(shifts)),
                "shifts": np.abs(shifts[line.moved[group]]).tolist(),
            }


def _ranges(line: Line) -> Iterator[float]:
    """For each draw whose chances moved, how far apart the losses of its outcomes lie."""
    if line.place.law == laws.COIN:
        pairs = [
            ([a, 1 - a], [b, 1 - b]) for a, b in zip(line.stream.x[line.moved], line.other_x[line.moved])
        ]
    else:
        sites = np.searchsorted(line.stream.starts, np.flatnonzero(line.moved), "right") - 1
        pairs = [(line.stream.sites[site].detail, line.other.sites[site].detail) for site in sites]
    for first, second in pairs:
        if len(first) != len(second):
            yield np.inf
            continue
        # Floats keep few digits of the rarest chances.
        kept = np.maximum(first, second) > (1e-290 if line.place.law == laws.CHOICE else 1e-9)
        yield float(np.ptp(np.log(np.asarray(first)[kept]) - np.log(np.asarray(second)[kept])))


def _sparse_vector(path: Path, queries: Line, threshold: Line) -> dict[str, Any]:
    scales, step = np.abs(queries.stream.scale), float(np.abs(queries.stream.scale).max())
    if threshold.stream.size > 1 or threshold.moved.any() or np.ptp(scales):
        return {"kind": OTHER}

    def answered(passes: Any, rest: bool) -> Any:
        script = path.script()
        script.noisy.update({queries.place: np.where(passes, step, -step), threshold.place: np.zeros(1)})
        script.rest.update({queries.place: step if rest else -step, threshold.place: 0.0})
        script.most_draws = 1e6
        return script

    def passes_that_show(start: int, count: int) -> int:
        """With the first `start` queries failing: after how many passes the later answers stop to matter."""
        whole = path.again(answered(np.zeros(start, bool), True))

        def is_enough(passes: int) -> bool:
            return whole.equals(path.again(answered(np.arange(start + passes) >= start, False)))

        return bisect_left(range(count - start), True, key=is_enough)

    # Where none passes, every query is asked.
    first = path.again(answered([], False))
    lines = path.lines_of(first, path.across(path.script(first))) or []
    every = next((line for line in lines if line.place is queries.place), None)
    if every is None or any(line.stream.size > 1 for line in lines if line.place is threshold.place):
        return {"kind": OTHER}
    count = every.stream.size
    return {
        "kind": SPARSE_VECTOR,
        "scale": step,
        "threshold_law": threshold.place.law,
        "threshold_scale": float(abs(threshold.stream.scale[0])),
        "shifts": np.abs(_shifts(every, every.moved)).tolist(),
        "cutoff": max(passes_that_show(start, count) for start in {0, count // 3}),
    }
