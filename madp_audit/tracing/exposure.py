"""Which noisy values the output shows. Only those may be held against a claim.

Correct code often hides some: it compares them, sums them with other noise, shuffles them, or never uses
them. So each must be shown to matter by a probe, and must not owe anything to hidden randomness.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from madp_audit.tracing import comparisons, laws
from madp_audit.tracing.hooks.libraries import is_composed
from madp_audit.tracing.paths import Line, Path
from madp_audit.tracing.program import Run
from madp_audit.tracing.tape import DISCRETE, INDICES, Script

_FEWEST_REDRAWS, _MOST_REDRAWS, _REDRAW_SECONDS = 3, 40, 0.5
_MOST_SLOPES, _SLOPE_SECONDS, _NUDGE, _RANK_TOLERANCE = 256, 5.0, 1e-3, 0.02
_LIFT, _MOST_STEERING = 1000.0, 12
# Rounding to steps of at most the scale hides no more than this of a Gaussian shift.
_ROUNDED = 0.95


@dataclass
class _Steady:
    """What stayed as it was when other randomness was drawn again: inputs of sites, and the output."""

    inputs: dict[Line, Any]
    leaves: Any


def expose(path: Path) -> None:
    """Set `shown` on each line that spends, and `exact` on each table."""
    comparisons.find_comparisons(path, thorough=True)
    if path.spending:
        comparisons.enumerate_outcomes(path)
    lines = [line for line in path.spending if line.place.law != laws.GUARANTEE and not line.hidden]
    for line in path.lines:
        line.shown = np.zeros(line.stream.size, bool)
    released = [line for line in lines if line.is_additive and is_composed(line.place) and _alone(path, line)]
    steady = _under_redraws(path, discrete_only=True, seeds=len(released) < len(lines) or bool(path.tables))
    rest = [line for line in lines if line not in released]
    wholly = _under_redraws(path, discrete_only=False, seeds=False) if rest or path.tables else steady
    wholly = _Steady(
        {k: v & steady.inputs[k] for k, v in wholly.inputs.items()}, wholly.leaves & steady.leaves
    )
    _show_copies(path, [line for line in rest if line.is_additive], wholly)
    for line in [line for line in rest if _lacking(line) and line.is_additive][:_MOST_STEERING]:
        if _alone(path, line) and (_steers(path, line) or _accumulates(path, line)):
            released.append(line)
    for line in rest:
        if line not in released and _lacking(line):
            _show_images(path, line, wholly)
    _drop_contaminated(path, [line for line in rest if line not in released])
    for line in rest:
        line.shown &= wholly.inputs[line]
    for line in released:
        line.shown = line.shown * (line in rest) | steady.inputs[line]
    if any(_lacking(line) for line in rest if line.is_additive and line not in released):
        _show_by_slopes(path, wholly)
    _settle_tables(path, wholly)
    for line in lines:
        if _lacking(line):
            is_steady = (steady if line in released else wholly).inputs[line][line.spending].all()
            line.hidden = (
                "the output may hide its noisy values, as by comparing, summing or shuffling them"
                if is_steady
                else "what it adds noise to depends on other random draws, which may hide the record"
            )


def _lacking(line: Line) -> bool:
    return bool(np.any(line.spending & ~line.shown))


def _settle_tables(path: Path, steady: _Steady) -> None:
    for table in path.tables:
        inputs = all(own.all() for line, own in steady.inputs.items() if line.place is table.place)
        if not (inputs and steady.leaves.all()):
            table.exact = False
        elif table.exact is None:
            table.exact = comparisons.tells_winners_apart(path, table)


def _matching(run: Run, base: Run, place: Any) -> Any:
    """Which of a place's coordinates met the same value, at the same scale, in two runs on one input."""
    own, other = base.streams.get(place), run.streams.get(place)
    if own is None or other is None or own.size != other.size:
        return np.zeros(own.size if own else 0, bool)
    # A sum in another order differs by rounding.
    slack = 64 * np.finfo(own.x.dtype).eps * np.abs(own.x) + 1e-9 * np.abs(own.scale)
    same = (np.abs(own.x - other.x) <= slack) & np.isclose(own.scale, other.scale, rtol=1e-9, atol=0)
    if place.law == laws.CHOICE and len(own.sites) == len(other.sites):
        same &= own.each([np.array_equal(a.detail, b.detail) for a, b in zip(own.sites, other.sites)])
    return same


def _under_redraws(path: Path, discrete_only: bool, seeds: bool) -> _Steady:
    """Draw again what is neither noise nor a known sample, with the noisy values held."""
    first, picking = (
        path.first,
        {path.sample.place, *(key[0] for key in path.sample.counts)} if path.sample else set(),
    )
    steady = _Steady(
        {line: np.ones(line.stream.size, bool) for line in path.lines}, np.ones(first.leaves.size, bool)
    )
    large = {key[0] for key, draw in first.tape.draws.items() if _is_seed(key, draw.value)}
    loose = (first.loose | path.second.loose) - picking - (set() if seeds else large)
    loose = {place for place in loose if (place.law in (DISCRETE, INDICES)) == discrete_only}
    spending = {line.place: line.moved for line in path.lines}
    decided = {p for run in (first, path.second) for p in run.streams if p.law in laws.DECISIONS} - picking
    blind = {p for p in decided if not spending.get(p, np.zeros(1, bool)).all()} if discrete_only else set()
    if any(table.law == laws.CHOICE for table in path.tables):
        return steady
    cheap = path.program.affords(2 * _MOST_REDRAWS, _REDRAW_SECONDS)
    turns = _MOST_REDRAWS if cheap and discrete_only else _FEWEST_REDRAWS
    orders = {place for place in loose if place.law == INDICES and path.records}
    for _ in range(turns if orders else 0):
        _reorder(path, orders, steady)
    loose -= orders
    for turn in range(turns if loose or blind else 0):
        for side, base in enumerate((first, path.second)):
            script = path.script(base)
            script.records = path.records.sizes[side] if path.records else -1
            dropped = loose | {place.source for place in blind}
            script.draws = {key: draw for key, draw in script.draws.items() if key[0] not in dropped}
            for place in blind & base.streams.keys():
                y = base.streams[place].y
                # Turning every coin over is sure to turn the changed record's.
                other = 1 - y if turn == 0 and place.law == laws.COIN else np.nan
                script.noisy[place] = np.where(spending.get(place, False), y, other)
            run = path.program.run(path.inputs[side], script)
            changed = base.changed(run)
            steady.leaves &= False if changed is None or changed.size != steady.leaves.size else ~changed
            for line in path.lines:
                same = _matching(run, base, _own_place(path, line, side))
                steady.inputs[line] &= (
                    same if same.size == line.stream.size and line.place not in path.matches else same.all()
                )
        if not any(steady.inputs[line][line.moved].any() for line in path.lines):
            break
    return steady


def _reorder(path: Path, orders: set[Any], steady: _Steady) -> None:
    """Put the records in another order. That may change what the others give, but not the shift."""
    script = path.script()
    script.draws = {key: draw for key, draw in script.draws.items() if key[0] not in orders}
    first = path.again(script)
    lines = {line.place: line for line in path.lines_of(first, path.across(path.script(first))) or ()}
    changed = path.first.changed(first)
    steady.leaves &= False if changed is None else ~changed
    for line in path.lines:
        again = lines.get(line.place)
        fits = again is not None and again.stream.size == line.stream.size
        steady.inputs[line] &= (
            np.isclose(again.shift, line.shift, rtol=1e-4, atol=1e-6) if again and fits else False
        )


def _own_place(path: Path, line: Line, side: int) -> Any:
    return next((own for own, place in path.aliases.items() if side and place is line.place), line.place)


def _is_seed(key: Any, value: Any) -> bool:
    return (
        key[0].law == DISCRETE and np.size(value) == 1 and key[1][1] != "dropout" and bool(abs(value) > 2**16)
    )


def _alone(path: Path, line: Line) -> bool:
    """Whether no other noise could be summed with this line's, as each client's is in federated learning."""
    moving = np.add.reduceat(line.moved, line.stream.starts) > 0
    if any(module.startswith("diffprivlib") for module in line.place.modules):
        return True
    idle = [
        o for o in path.lines if o.is_additive and not o.moved.any() and o.stream.size >= line.stream.size
    ]
    return not idle and moving.mean() > 0.5 and line.stream.sizes.min() <= max(path.first.leaves.size, 1)


def _noise(path: Path, line: Line, size: float) -> Any:
    """Random nudges of about `size` scales, which keep a value on its grid."""
    nudges = np.abs(line.stream.scale) * size * (0.5 + path.program.rng.random(line.stream.size))
    return np.ceil(nudges) if line.place.law in laws.ON_A_GRID else nudges


def _show_copies(path: Path, lines: list[Line], steady: _Steady) -> None:
    """Find noisy values that stand in the output as they are, or rounded, each at a position of its own."""
    additive = [line for line in path.lines if line.is_additive]
    total = sum(line.stream.size for line in additive)
    present = np.rint(path.first.leaves)
    seen = any(np.isin(np.rint(line.stream.y[line.moved][:64]), present).any() for line in lines)
    if not (seen or (path.matches and lines)):
        return
    # All are lifted past any threshold and spread apart, in orders that no sorting survives.
    apart = 4 * math.ceil(max(float(np.abs(line.stream.scale).max()) for line in additive))
    base = math.ceil(max(float(line.stream.y.max()) for line in additive)) + _LIFT * apart
    ranks, found = path.program.rng.permutation(total), []
    for order in (
        (ranks, total - 1 - ranks, (ranks + total // 2) % total) if total > 1 else (ranks, ranks + 1)
    ):
        script, values = path.script(), base + apart * order + 0.25
        parts = np.split(values, np.cumsum([line.stream.size for line in additive])[:-1])
        script.noisy.update({line.place: part for line, part in zip(additive, parts)})
        found.append((path.again(script), values))
    one = found[0][0]
    if len({run.form for run, _ in found}) > 1 or (
        one.leaves.size != steady.leaves.size and not steady.leaves.all()
    ):
        return
    usable = steady.leaves if one.leaves.size == steady.leaves.size else True
    position = np.clip(np.nan_to_num(np.rint((one.leaves - base) / apart)), 0, total - 1).astype(int)
    owner = np.argsort(ranks)[position]
    error = np.max([np.abs(run.leaves - values[owner]) for run, values in found], axis=0)
    close, exact = np.zeros(total, bool), np.zeros(total, bool)
    close[owner[(error <= 1) & usable]] = exact[owner[(error <= 0.1) & usable]] = True
    start = 0
    for line in additive:
        own = slice(start, start := start + line.stream.size)
        # Rounding leaves the tails of Laplace noise as they are, but hides some of a narrow bell.
        rounded = close[own] & ~exact[own] & (line.place.law not in laws.ON_A_GRID)
        if line.place.law == laws.GAUSSIAN and np.any(rounded & line.moved):
            narrowest = float(np.abs(line.stream.scale[line.moved]).min())
            kept = 1 / math.sqrt(1 + 1 / (10 * narrowest**2)) if narrowest >= 1 else 0.0
            line.bounds = (line.bounds[0] * (kept or 1.0), line.bounds[1])
            line.shown = close[own] if kept else exact[own]
        else:
            line.shown = close[own] if line.place.law not in (laws.UNIFORM, *laws.LOPSIDED) else exact[own]


def _levels(line: Line, chosen: Any) -> Any:
    """A few values for each chosen coordinate, which an output that shows it must tell apart."""
    stream, law = line.stream, line.place.law
    if law == laws.COIN:
        return np.repeat([[0.0], [1.0]], chosen.size, axis=1)
    if law == laws.CHOICE:
        sites = np.searchsorted(stream.starts, chosen, "right") - 1
        pairs = [(stream.sites[site].detail, line.other.sites[site].detail) for site in sites.tolist()]
        if any(a.shape != b.shape for a, b in pairs):
            return None
        ranked = [np.argsort(np.nan_to_num(np.log(a) - np.log(b))) for a, b in pairs]
        return np.array([order[[0, -1, 1, -2][: min(map(len, ranked))]] for order in ranked], dtype=float).T
    ends, scale = (stream.x[chosen], line.other_x[chosen]), np.abs(stream.scale[chosen])
    if law in (laws.UNIFORM, laws.BOUNDED_LAPLACE, laws.PIECEWISE, *laws.LOPSIDED):
        step, far = np.maximum(np.abs(ends[0] - ends[1]), scale / 2), 3.2
    else:
        step, far = (scale, 8.0) if law in laws.BELLS else (np.maximum(scale, np.abs(ends[0] - ends[1])), 3.2)
    offsets = np.array([[1.05], [2.1], [far]]) * step
    offsets = np.ceil(offsets) + np.arange(3)[:, None] if law in laws.ON_A_GRID else offsets
    return np.vstack([np.minimum(*ends), np.maximum(*ends) + offsets])


def _show_images(path: Path, line: Line, steady: _Steady) -> None:
    """Find coordinates of which some number of the output is a function that tells several values apart.

    Each coordinate spells a word of its own over the probes, while all other noise is stirred.
    """
    chosen = np.flatnonzero(line.spending & ~line.shown)
    levels = _levels(line, chosen)
    if levels is None or len(levels) < 2:
        return
    base, rng = len(levels), path.program.rng
    length = math.ceil(math.log(chosen.size, base)) + (7 if base == 2 else 3)
    # Each word starts with the lowest level, at which a maximum follows other values.
    words = base * rng.choice(base ** (length - 1), chosen.size, replace=False)
    spelled = [np.full(chosen.size, digit) for digit in range(base)]
    spelled += [words // base**digit % base for digit in range(length)]

    def probe(values: Any) -> Run:
        script = path.script()
        for other in path.lines:
            if other.is_additive:
                script.noisy[other.place] = other.stream.y + _noise(path, other, 1.0)
            elif other.place.law == laws.COIN and other.moved.any():
                script.noisy[other.place] = rng.integers(2, size=other.stream.size).astype(float)
        script.noisy[line.place] = np.array(script.noisy[line.place], dtype=float)
        script.noisy[line.place][chosen] = values
        return path.again(script)

    runs = [probe(levels[digits, np.arange(chosen.size)]) for digits in spelled[:base]]
    if len({run.form for run in runs}) > 1:
        # The form itself, such as a text, may be the image of a single draw.
        line.shown[chosen] = line.stream.size == 1 == len(path.lines) and len({r.key for r in runs}) == base
        line.shown[chosen] &= bool(steady.leaves.all()) and not path.first.loose
        return
    table = np.array([run.leaves for run in runs])
    usable = np.all(np.diff(np.sort(table, axis=0), axis=0) > 0, axis=0)
    usable &= steady.leaves if usable.size == steady.leaves.size else steady.leaves.all()
    read = np.zeros(usable.size, np.int64)
    for digit, digits in enumerate(spelled[base:]):
        run = probe(levels[digits, np.arange(chosen.size)]) if usable.any() else None
        if run is None or run.form != runs[0].form:
            return
        same = table == run.leaves
        usable &= same.any(axis=0)
        read += same.argmax(axis=0) * base**digit
    line.shown[chosen] = np.isin(words, read[usable])
    if line.place.law == laws.GAUSSIAN and line.shown[chosen].any():
        nudged = probe(levels[1] + _NUDGE * np.abs(line.stream.scale[chosen]))
        if nudged.form != runs[1].form or not np.all((nudged.leaves != runs[1].leaves)[usable]):
            line.bounds = (line.bounds[0] * _ROUNDED, line.bounds[1])


def _drop_contaminated(path: Path, lines: list[Line]) -> None:
    """A shown value is better hidden than its own noise says, if noise that is not shown went into it."""
    unshown = [line for line in path.lines if line.is_additive and not line.shown.all()]
    if not unshown or not any(np.any(line.shown & line.moved) for line in lines):
        return
    script = path.script()
    for line in unshown:
        script.noisy[line.place] = line.stream.y + np.where(line.shown, 0, _noise(path, line, _NUDGE))
    run = path.again(script)
    for line in lines:
        line.shown &= _matching(run, path.first, line.place)


def _steers(path: Path, line: Line) -> bool:
    """Whether a line's noisy values steer later queries of the data, as those of gradient descent do.

    They then count as released. Being carried along in a running total is not steering.
    """
    size = line.stream.sites[0].size
    if line.place.law in laws.ON_A_GRID or len(path.lines) == len(line.stream.sites) == 1:
        return False
    nudge = 0.05 * np.abs(line.stream.scale[:size]) * path.program.rng.normal(size=size)
    answers = []
    for times in (1, 2):
        script = path.script()
        script.noisy[line.place] = line.stream.y.copy()
        script.noisy[line.place][:size] += times * nudge
        run = path.again(script)
        if any(
            run.streams.get(o.place) is None or run.streams[o.place].size != o.stream.size for o in path.lines
        ):
            return False
        answers.append({o: run.streams[o.place].x - o.stream.x for o in path.spending if o.is_additive})
    moved = [
        (once[start : start + width], answers[1][other][start : start + width])
        for other, once in answers[0].items()
        for start, width in zip(other.stream.starts.tolist(), other.stream.sizes.tolist())
        if np.any(once[start : start + width]) and other.moved[start : start + width].any()
    ]
    smooth = [a for a, b in moved if np.linalg.norm(b - 2 * a) <= 0.3 * np.linalg.norm(b)]
    if len(smooth) != 1:
        return len(smooth) > 1
    return smooth[0].size != size or (size > 1 and abs(np.corrcoef(smooth[0], nudge)[0, 1]) < 1 - 1e-6)


def _accumulates(path: Path, line: Line) -> bool:
    """Whether a line's sites are the steps of a training, each of which the output follows.

    Rounds of sampling then count as released. So do equal shifts of equal weight, whose sum shows them all.
    """
    stream, size = line.stream, line.stream.sites[0].size
    if len(stream.sites) < 2 or np.any(stream.sizes != size) or line.place.law != laws.GAUSSIAN:
        return False
    nudge, answers = 0.05 * np.abs(stream.scale[:size]) * path.program.rng.normal(size=size), []
    for start in (0, stream.size - size):
        script = path.script(noisy=False)
        script.nudges[line.place] = np.zeros(stream.size)
        script.nudges[line.place][start : start + size] = nudge
        run = path.again(script)
        if run.form != path.first.form or np.count_nonzero(run.leaves != path.first.leaves) < size:
            return False
        answers.append(run.leaves - path.first.leaves)
    if line.rounds is not None:
        return bool(np.unique(line.rounds[stream.starts]).size == len(stream.sites))
    shifts = line.shift.reshape(-1, size)
    alike = np.linalg.norm(shifts - shifts[0], axis=1).max() <= 1e-3 * np.linalg.norm(shifts[0])
    return bool(alike and np.linalg.norm(answers[0] - answers[1]) <= 1e-3 * np.linalg.norm(answers[0]))


def _show_by_slopes(path: Path, steady: _Steady) -> None:
    """Find what the output shows of a few noisy values together, from its slopes at two far-apart points.

    A sum has the same slopes everywhere, and shows only the sum. A ratio's slopes differ, and it counts as
    showing both its parts.
    """
    lines = [line for line in path.lines if line.is_additive]
    scales = np.concatenate([np.abs(line.stream.scale) for line in lines])
    ends, rng = np.cumsum([line.stream.size for line in lines]), path.program.rng
    smooth = np.concatenate(
        [np.full(line.stream.size, line.place.law not in laws.ON_A_GRID) for line in lines]
    )
    moved = np.concatenate([line.spending for line in lines])
    columns = np.flatnonzero(smooth if scales.size <= _MOST_SLOPES else smooth & moved)
    if not 0 < columns.size <= _MOST_SLOPES or not path.program.affords(3 * columns.size, _SLOPE_SECONDS):
        return

    def output(nudges: Any) -> Any:
        script: Script = path.script(noisy=False)
        script.nudges = {line.place: own for line, own in zip(lines, np.split(nudges, ends[:-1]))}
        run = path.again(script)
        return run.leaves if run.form == path.first.form else np.full(path.first.leaves.size, np.nan)

    def slopes(start: Any) -> Any:
        here, steps = output(start), np.zeros(scales.size)
        found = np.empty((here.size, columns.size))
        for number, column in enumerate(columns.tolist()):
            steps[column] = _NUDGE * scales[column]
            found[:, number], steps[column] = output(start + steps) - here, 0
        # A number must follow its slopes, and must not follow any noise that they leave out.
        mix, steps = rng.uniform(-1, 1, columns.size), np.where(smooth, _NUDGE * scales, np.ceil(scales))
        steps[columns] *= mix
        lengths = np.linalg.norm(found, axis=1)
        follows = np.abs(output(start + steps) - here - found @ mix) <= _RANK_TOLERANCE * lengths
        found = np.where(lengths[:, None] > 0, found / lengths[:, None], 0)
        return np.where((follows & steady.leaves)[:, None], found, np.nan)

    sizes = np.abs(np.concatenate([line.stream.y for line in lines])) + scales
    near, far = slopes(np.zeros(scales.size)), slopes(smooth * sizes * rng.uniform(-0.4, 0.4, scales.size))
    # A number that follows other values once their order is turned round is a maximum or a median.
    turned = slopes(
        smooth * np.concatenate([2 * (np.median(line.stream.y) - line.stream.y) for line in lines])
    )
    selects = np.isnan(near + far + turned).any(axis=1)
    for other in (far, turned):
        selects |= np.any((near == 0) != (other == 0), axis=1) & near.any(axis=1) & other.any(axis=1)
    rows = np.vstack([near[~selects], far[~selects]])
    if not rows.any():
        return
    _, strengths, directions = np.linalg.svd(rows[rows.any(axis=1)], full_matrices=False)
    basis = directions[strengths > _RANK_TOLERANCE]
    whole, mixed = np.zeros(scales.size, bool), np.zeros(scales.size, bool)
    whole[columns], mixed[columns] = (basis**2).sum(axis=0) > 1 - 1e-4, (basis**2).sum(axis=0) > 1e-8
    usable = np.concatenate([steady.inputs[line] & (not line.hidden) for line in lines])
    for line, own in zip(lines, np.split(whole & usable, ends[:-1])):
        line.shown |= own
    _sum_gaussians(path, lines, basis, columns, mixed & ~whole, usable)


def _sum_gaussians(path: Path, lines: list[Line], basis: Any, columns: Any, mixed: Any, usable: Any) -> None:
    """Sums of Gaussian noise are Gaussian, and show the part of the shift that lies along them."""
    plain = [
        line.place.law == laws.GAUSSIAN and line.rounds is None and line.counted is None for line in lines
    ]
    fit = np.repeat(plain, [line.stream.size for line in lines]) & usable
    fit &= ~np.concatenate([line.shown for line in lines])
    if not mixed.any() or not fit[mixed].all():
        return
    # A mirrored scale moves the noisy value the other way than its draw.
    shifts = np.concatenate([line.shift * np.sign(line.stream.scale) for line in lines])
    path.summed_mu = float(np.linalg.norm(basis @ np.where(mixed, shifts, 0)[columns]))
    for line, own in zip(lines, np.split(mixed, np.cumsum([line.stream.size for line in lines])[:-1])):
        if own.any():
            line.leave_out(own)
            path.summed_at = line.place if line.moved[own].any() else path.summed_at
