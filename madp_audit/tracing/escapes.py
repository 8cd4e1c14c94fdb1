"""Noise that was lost from sight on its way to the data, as through `float(noise)` or `np.array([...])`."""

from __future__ import annotations

from typing import Any

import numpy as np

from madp_audit.tracing import laws
from madp_audit.tracing.paths import Line, Path

# Noise that was clipped on its way shows so many scales out.
_FAR = (-30, 30)


def close(path: Path) -> bool:
    """Make sites of the draws of noise that met no data. Returns whether there were any."""
    last = {}
    for place in sorted(path.first.tape.zeroed, key=lambda place: place.passes):
        if place.source in path.first.loose and place.source in path.second.loose:
            last[place.source] = place
    path.program.roles.sites.update(last.values())
    return bool(last)


def recover(path: Path) -> bool:
    """Find the shifts under which the outputs agree, if each number of the output follows one noisy value.

    Two probes tell which one, and with what slope: the second moves each by a share that gives its position.
    """
    changed = path.first.changed(path.second)
    lines = [line for line in path.lines if line.is_additive and line.place not in path.matches]
    if changed is None or not lines:
        return False
    ends = np.cumsum([line.stream.size for line in lines])
    total = int(ends[-1])
    steps = np.concatenate([np.ceil(np.abs(line.stream.scale)) for line in lines])

    def moved_by(nudges: np.ndarray, side: Any = path.across) -> np.ndarray | None:
        script = path.script()
        for line, own in zip(lines, np.split(nudges, ends[:-1])):
            script.noisy[line.place] = line.stream.y + own
        run = side(script)
        return run.leaves if run.form == path.second.form else None

    even, graded = moved_by(steps), moved_by(steps * np.arange(1, total + 1))
    if even is None or graded is None:
        return False
    slope, wanted = even - path.second.leaves, path.first.leaves - path.second.leaves
    positions = np.rint((graded - path.second.leaves) / slope)[changed] - 1
    if not np.all((positions >= 0) & (positions < total)):
        return False
    positions, nudges = positions.astype(int), np.zeros(total)
    nudges[positions] = steps[positions] * (wanted / slope)[changed]
    # The same shifts must do for other noise too, which they do not if the slopes come from the data.
    for other in (
        0 * steps,
        steps * path.program.rng.integers(1, 9, total),
        -3 * steps,
        *(own * steps for own in _FAR),
    ):
        own, found = moved_by(other, path.again), moved_by(other + nudges)
        if (
            own is None
            or found is None
            or not np.all(np.abs(found - own) <= 1e-6 * np.abs(wanted[changed]).min())
        ):
            return False
    for line, own in zip(lines, np.split(nudges, ends[:-1])):
        if line.place.law in laws.ON_A_GRID:
            own = np.where(np.abs(own - np.rint(own)) < 1e-6, np.rint(own), own)
        path.lines[path.lines.index(line)] = Line(line.place, line.stream, line.other_x - own, line.other)
    return True
