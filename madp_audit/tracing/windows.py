"""Over which range the output follows a noisy value, and what it shows if that is not the whole line.

A value that is clipped, suppressed or coarsely rounded costs less than its noise says. One that is folded
or wrapped, or that other noisy values can displace, may cost nothing.
"""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from madp_audit.tracing import laws
from madp_audit.tracing.paths import Line, Path
from madp_audit.tracing.program import Run

# A ladder's rungs: so many scales below and above both centres, and at these shares of the way between them.
_OFFSETS = np.array([1.05, 2.1, 3.2, 4.3, 6.1, 9.2, 14.3, 40.0])
_BEYOND = np.concatenate([-_OFFSETS[::-1], np.zeros(4), _OFFSETS])
_BETWEEN = np.concatenate([np.zeros(_OFFSETS.size), [0, 0.37, 0.69, 1], np.ones(_OFFSETS.size)])
RUNGS, _LOW, _HIGH = _BEYOND.size, _OFFSETS.size, _OFFSETS.size + 3
_MOST_TABLES, _CELLS, _NEAR_RUNGS, _SLACK = 48, 24, 5, 1e-3
_LAPLACES = (laws.LAPLACE, laws.DISCRETE_LAPLACE)
_NUMBER = re.compile(r"-?\d+\.?\d*(?:e[-+]?\d+)?")


@dataclass
class Image:
    """Where a line's coordinates stand in an output of this `form`, with `width` numbers; -1 for nowhere.

    A copy is found by its value in other forms. Without `positions`, the one value is in a text.
    """

    form: Any
    width: int
    positions: Any
    is_copy: bool


@dataclass
class Window:
    """Of the coordinates that are shown in part: between which rungs the output rises, and is missing."""

    coordinates: Any
    rises: Any
    missing: Any

    def only(self, kept: Any) -> Window:
        own = kept[self.coordinates]
        return Window(self.coordinates[own], self.rises[:, own], self.missing[:, own])


def at_rungs(line: Line, rungs: Any, chosen: Any = slice(None)) -> Any:
    """The values of the chosen coordinates on these rungs of their ladders."""
    x, other = line.stream.x[chosen].astype(float), line.other_x[chosen]
    beyond = _BEYOND[rungs] * np.abs(line.stream.scale[chosen])
    between = _BETWEEN[rungs] * np.abs(x - other)
    if line.place.law in laws.ON_A_GRID:
        step = line.stream.sites[0].detail or 1.0
        least = np.maximum(np.maximum(_LOW - rungs, rungs - _HIGH), 0)
        beyond = np.sign(beyond) * step * (np.floor(np.abs(beyond) / step) + least)
        between = step * np.rint(between / step)
    return np.minimum(x, other) + between + beyond


def shuffled_rungs(path: Path, size: int) -> Any:
    """For each of RUNGS runs a rung for each coordinate, which gets them all in an order of its own."""
    return path.program.rng.permuted(np.tile(np.arange(RUNGS, dtype=np.int8)[:, None], size), axis=0)


def find_windows(path: Path, images: dict[Line, list[Image]], held: dict[Line, Any]) -> dict[Line, Window]:
    """Climb each image's ladder while all other noisy values jump about, but for those that are `held`.

    A coordinate stays shown only if its image keeps one direction and never stands still.
    """
    orders = {line: shuffled_rungs(path, line.stream.size) for line in path.lines if line.is_additive}
    chosen = {line: np.flatnonzero(line.shown & ~held[line]) for line in images}
    seen = {line: np.full((RUNGS, own.size), np.nan) for line, own in chosen.items() if own.size}

    def probe(lines: Any, turn: int) -> Run:
        script = path.script()
        for line in lines:
            script.noisy[line.place] = np.where(held[line], line.stream.y, at_rungs(line, orders[line][turn]))
        return path.again(script)

    for turn in range(RUNGS if seen else 0):
        together = probe(orders, turn)
        for line, values in seen.items():
            # Another line's value may have led down a branch that leaves this one out.
            is_kept = len(orders) == 1 or any(together.form == image.form for image in images[line])
            run, rungs = together if is_kept else probe([line], turn), orders[line][turn, chosen[line]]
            found = np.full(rungs.size, np.nan)
            for image in images[line]:
                found = np.where(np.isnan(found), _read(run, line, image, chosen[line], rungs), found)
            values[rungs, np.arange(rungs.size)] = found
    return {line: _window(line, chosen[line], values) for line, values in seen.items()}


def _read(run: Run, line: Line, image: Image, chosen: Any, rungs: Any) -> Any:
    """The images of the chosen coordinates in a run that handed them these rungs. NaN for none."""
    if image.positions is None:
        own, known = (_NUMBER.findall(repr(form)) for form in (run.form, image.form))
        changed = [float(a) for a, b in zip(own, known) if a != b]
        return changed[0] if len(changed) == 1 and len(own) == len(known) else np.nan
    positions = image.positions[chosen]
    # Clipping to a whole number changes the form, but moves nothing.
    if run.form == image.form or (run.leaves.size == image.width and not image.is_copy):
        return np.where(positions >= 0, run.leaves[positions], np.nan)
    if not image.is_copy or not run.leaves.size:
        return np.nan
    leaves, handed = np.sort(run.leaves), at_rungs(line, rungs, chosen)
    after = np.minimum(np.searchsorted(leaves, handed), leaves.size - 1)
    below, above = leaves[np.maximum(after - 1, 0)], leaves[after]
    nearest = np.where(np.abs(above - handed) < np.abs(below - handed), above, below)
    return np.where((positions >= 0) & (np.abs(nearest - handed) <= 1), nearest, np.nan)


def _window(line: Line, chosen: Any, values: Any) -> Window:
    missing = np.isnan(values)
    steady = np.zeros(chosen.size, bool)
    for extreme in (np.fmax, np.fmin):
        steady |= np.all(missing | (values == extreme.accumulate(values)), axis=0)
    rises = (values[1:] != values[:-1]) & ~(missing[1:] & missing[:-1])
    # Rounding may merge rungs that are less than a scale apart.
    shift = np.abs(line.shift[chosen])
    close = np.where(shift < 1.05, rises[_LOW - 1] & rises[_HIGH], values[_LOW] != values[_HIGH])
    rises[_LOW:_HIGH] = np.where(shift < 3.5, close, rises[_LOW:_HIGH])
    followed = _followed(rises, missing)
    whole = followed.all(axis=0)
    if line.place.law in _LAPLACES:  # the loss is constant beyond the centres
        whole |= followed[_LOW:_HIGH].all(axis=0) & ~missing.any(axis=0)
    line.shown[chosen] = steady & whole
    part = steady & ~whole & line.spending[chosen]
    return Window(chosen[part], rises[:, part], missing[:, part])


def _followed(rises: Any, missing: Any) -> Any:
    """The steps on which the image rises throughout. Beside a flat step, it may only in part."""
    strict = rises & ~missing[1:] & ~missing[:-1]
    padded = np.pad(strict, ((1, 1), (0, 0)), constant_values=True)
    followed = strict & padded[2:] & padded[:-2]
    followed[_LOW:_HIGH] = followed[_LOW:_HIGH].all(axis=0)  # these may have been judged as one step
    return followed


def terms_of(line: Line, window: Window, usable: Any) -> Iterator[dict[str, Any]]:
    """Lower terms for the usable coordinates of a window: the chances of what their images tell apart."""
    window = window.only(usable)
    chosen, rises, missing = window.coordinates, window.rises, window.missing
    law, scale = line.place.law, line.stream.scale[chosen]
    shifts = np.abs(line.shift[chosen]) * line.bounds[0]
    if law == laws.DISCRETE_GAUSSIAN and np.all(np.abs(scale) >= 2):
        law, shifts = laws.GAUSSIAN, shifts * 0.95
    if law not in (*laws.COMPARABLE, *_LAPLACES) or not chosen.size:
        return
    rounds = np.full(chosen.size, -1) if line.rounds is None else line.rounds[chosen]
    units = 10.0 ** (np.floor(np.log10(shifts)) - 5)
    widths = np.abs(scale) / (line.stream.sites[0].detail or 1.0) if law in laws.ON_A_GRID else 0 * scale
    rows = np.c_[
        np.floor(shifts / units + 1e-6) * units,
        line.gap[chosen] > 0,
        scale < 0,
        widths,
        rounds,
        rises.T,
        missing.T,
    ]
    kinds = Counter(map(tuple, rows[np.argsort(-shifts)[:100_000]].tolist()))
    for kind in sorted(kinds, key=lambda kind: -kind[0] * kinds[kind])[:_MOST_TABLES]:
        shift, is_higher, is_mirrored, width, number = kind[:5]
        risen, absent = np.array(kind[5:-RUNGS], bool), np.array(kind[-RUNGS:], bool)
        if is_mirrored:
            risen, absent, is_higher = risen[::-1], absent[::-1], not is_higher
        if logs := _chances(law, shift, width, risen, absent):
            first, second = logs[::-1] if is_higher else logs
            term = {"law": "chances", "first": first.tolist(), "second": second.tolist()}
            yield term | {"count": kinds[kind], "round": int(number), "slack": _SLACK}


def _chances(law: str, shift: float, width: float, rises: Any, missing: Any) -> tuple[Any, Any] | None:
    """The log chances of what an image tells apart, for noise around 0 and around `shift`."""
    edges = _BEYOND + _BETWEEN * shift
    if law in _LAPLACES:
        logs = _tails(shift, width, rises, missing)
    else:
        steps = np.flatnonzero(_followed(rises[:, None], missing[:, None])[:, 0])
        cells = np.linspace(edges[steps], edges[steps + 1], _CELLS + 1, axis=1)
        logs = [laws.log_masses(law, cells - centre).ravel() for centre in (0, shift)] if steps.size else None
    if logs is not None:
        # All else is one outcome. Its chance is kept from 0, which would pass for a sure sign.
        rest = [math.log(max(-math.expm1(np.logaddexp.reduce(own)), 1e-12)) for own in logs]
        return np.append(logs[0], rest[0]), np.append(logs[1], rest[1])
    if shift < 3.5 or not rises[_LOW + 1] or missing.any() or law not in (laws.GAUSSIAN, laws.LAPLACE):
        return None
    # The output changes somewhere between two rungs, and each input is given the worse of them.
    low, high = edges[_LOW + 1 : _LOW + 3]
    return tuple(laws.log_masses(law, np.array([-np.inf, cut, np.inf])) for cut in (low, high - shift))


def _tails(shift: float, width: float, rises: Any, missing: Any) -> Any:
    """The log chances of the tails of Laplace noise, from where the output has told each from the middle."""
    tails = []
    for sign, risen, absent in (
        (1, rises[_HIGH:], missing[_HIGH + 1 :]),
        (-1, rises[:_LOW][::-1], missing[:_LOW][::-1]),
    ):
        step = int(np.argmax(risen))
        if risen[step] and not absent[step:].any() and (step < _NEAR_RUNGS or shift < 3.5):
            near = -_OFFSETS[step] - math.log(2) - (step + 1) / (width or math.inf)
            tails.append((near - shift, near)[::sign])
    return np.array(tails).T if tails else None
