"""Which noisy values the output shows. Only those may be held against a claim.

Correct code often hides some: it compares them, sums them with other noise, shuffles them, or never uses
them. So each must be shown to matter by a probe, and must not owe anything to hidden randomness.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from madp_audit.tracing import comparisons, laws, slopes, straining, windows
from madp_audit.tracing.hooks.libraries import is_composed
from madp_audit.tracing.paths import Line, Path
from madp_audit.tracing.program import Run
from madp_audit.tracing.tape import DISCRETE, INDICES, Draw

_FEWEST_REDRAWS, _MOST_REDRAWS, _REDRAW_SECONDS = 3, 40, 0.5
_NUDGE, _LIFT, _FAR, _MOST_PASSES = 1e-3, 1000.0, 9.0, 3
# A training keeps its first step if that moves the result by this share of what the last does.
_KEPT = 0.25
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
    released += [line for line in rest if line.rounds is not None and _is_training(path, line)]
    rest = [line for line in rest if line not in released]
    if rest and (source := straining.inspected(path)):
        for line in rest:
            line.hidden = f"the noise drawn at {source} is looked at or altered as well as added"
        rest = []
    for line in released:
        line.shown = steady.inputs[line].copy()
    _show(path, rest, wholly)
    _settle_tables(path, wholly)
    for line in lines:
        if _lacking(line) and not line.hidden:
            is_steady = (steady if line in released else wholly).inputs[line][line.spending].all()
            line.hidden = (
                "the output may hide its noisy values, as by clipping, comparing, summing or shuffling them"
                if is_steady
                else "what it adds noise to depends on other random draws, which may hide the record"
            )


def _show(path: Path, lines: list[Line], steady: _Steady) -> None:
    """Show noisy values one by one, and then those that the output shows together or in part."""
    additive, parts = [line for line in lines if line.is_additive], _show_singly(path, lines, steady)
    if not any(map(_lacking, additive)):
        return
    response = slopes.Response(path, steady.leaves)
    usable = response.joined(lambda line: steady.inputs[line] & (line in additive or not line.moved.any()))
    singly = response.joined(lambda line: line.shown)
    summed = slopes.show_by_slopes(response, usable)
    for line, own in response.split(usable & ~summed):
        if line in parts:
            terms = windows.terms_of(line, parts[line], own & ~line.shown)
            path.partial += [(line.place, term) for term in terms]
    solved = response.joined(lambda line: line.shown) & ~singly
    if not (summed.any() or solved.any() or any(own.coordinates.size for own in parts.values())):
        slopes.show_by_score(response, usable)


def _show_singly(path: Path, lines: list[Line], steady: _Steady) -> dict[Line, windows.Window]:
    """Show values of which some number of the output is an image. Returns those that it is of a part only.

    Once a count is shown, a mean is an image of its sum. So later passes hold what is shown already.
    """
    parts: dict[Line, windows.Window] = {}
    for turn in range(_MOST_PASSES):
        held = {line: line.shown.copy() for line in path.lines}
        images = {} if turn else _show_copies(path, [line for line in lines if line.is_additive], steady)
        for line in filter(_lacking, lines):
            if image := _show_images(path, line, steady, held):
                images.setdefault(line, []).append(image)
        found = windows.find_windows(path, images, held)
        # A later pass does not look for copies again.
        parts = {**found, **{line: own for line, own in parts.items() if own.coordinates.size}}
        for line, kept in _uncontaminated(path, lines, parts).items():
            line.shown &= kept & steady.inputs[line]
            if line in parts:
                parts[line] = parts[line].only(kept)
        if not any(np.any(line.shown & ~held[line]) for line in lines) or not any(map(_lacking, lines)):
            break
    return parts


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
    large = {key[0] for key, draw in first.tape.draws.items() if straining.is_seed(key, draw.value)}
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
    # With nothing to draw again, runs that differ have randomness that was not seen.
    unseen = cheap and discrete_only and seeds and not path.program.roles.repeats
    for turn in range(turns if loose or blind or unseen else 0):
        for side, base in enumerate((first, path.second)):
            script = path.script(base)
            script.records = path.records.sizes[side] if path.records else -1
            dropped = loose | {place.source for place in blind}
            script.draws = {key: draw for key, draw in script.draws.items() if key[0] not in dropped}
            if not discrete_only and turn:  # a branch may wait for a rare draw
                far = {key: draw for key, draw in base.tape.draws.items() if key[0] in loose}
                script.draws.update({key: _extreme(draw, turn % 2) for key, draw in far.items()})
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
    if unseen and all(own.all() for own in (steady.leaves, *steady.inputs.values())):
        path.program.roles.repeats = True
    return steady


def _extreme(draw: Draw, is_high: int) -> Draw:
    far = np.abs(draw.value) * 0 + (_LIFT if is_high else -_LIFT) * (np.abs(draw.value).max(initial=0) + 1)
    return draw._replace(value=far if isinstance(draw.value, np.ndarray) else type(draw.value)(far))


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


def _show_copies(path: Path, lines: list[Line], steady: _Steady) -> dict[Line, list[windows.Image]]:
    """Find noisy values that stand in the output as they are, or rounded, each at a position of its own."""
    additive = [line for line in path.lines if line.is_additive]
    total = sum(line.stream.size for line in additive)
    present = np.rint(path.first.leaves)
    seen = any(np.isin(np.rint(line.stream.y[line.moved][:64]), present).any() for line in lines)
    if not (seen or (path.matches and lines)):
        return {}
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
        return {}
    usable = steady.leaves if one.leaves.size == steady.leaves.size else True
    position = np.clip(np.nan_to_num(np.rint((one.leaves - base) / apart)), 0, total - 1).astype(int)
    owner = np.argsort(ranks)[position]
    error = np.max([np.abs(run.leaves - values[owner]) for run, values in found], axis=0)
    close, exact = np.zeros(total, bool), np.zeros(total, bool)
    close[owner[(error <= 1) & usable]] = exact[owner[(error <= 0.1) & usable]] = True
    positions, start, images = np.full(total, -1), 0, {}
    for most in (1, 0.1):
        positions[owner[(error <= most) & usable]] = np.flatnonzero((error <= most) & usable)
    for line in additive:
        own = slice(start, start := start + line.stream.size)
        if line.shown.any():
            continue
        images[line] = [windows.Image(one.form, one.leaves.size, positions[own], is_copy=True)]
        # Rounding leaves the tails of Laplace noise as they are, but hides some of a narrow bell.
        rounded = close[own] & ~exact[own] & (line.place.law not in laws.ON_A_GRID)
        if line.place.law == laws.GAUSSIAN and np.any(rounded & line.moved):
            narrowest = float(np.abs(line.stream.scale[line.moved]).min())
            kept = 1 / math.sqrt(1 + 1 / (10 * narrowest**2)) if narrowest >= 1 else 0.0
            line.bounds = (line.bounds[0] * (kept or 1.0), line.bounds[1])
            line.shown = close[own] if kept else exact[own]
        else:
            line.shown = close[own] if line.place.law not in (laws.UNIFORM, *laws.LOPSIDED) else exact[own]
    return images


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
    if law in (laws.UNIFORM, laws.BOUNDED_LAPLACE, laws.PIECEWISE, laws.PIECEWISE_CONSTANT, *laws.LOPSIDED):
        step, far = np.maximum(np.abs(ends[0] - ends[1]), scale / 2), 3.2
    else:
        step, far = (scale, 8.0) if law in laws.BELLS else (np.maximum(scale, np.abs(ends[0] - ends[1])), 3.2)
    offsets = np.array([[1.05], [2.1], [far]]) * step
    offsets = np.ceil(offsets) + np.arange(3)[:, None] if law in laws.ON_A_GRID else offsets
    return np.vstack([np.minimum(*ends), np.maximum(*ends) + offsets])


def _show_images(path: Path, line: Line, steady: _Steady, held: dict[Line, Any]) -> windows.Image | None:
    """Find coordinates of which some number of the output is a function that tells several values apart.

    Each coordinate spells a word of its own over the probes, while all noise that is not `held` is
    stirred.
    """
    chosen = np.flatnonzero(line.spending & ~line.shown)
    levels = _levels(line, chosen)
    if levels is None or len(levels) < 2:
        return None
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
                script.noisy[other.place] = other.stream.y + ~held[other] * _noise(path, other, 1.0)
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
        return windows.Image(path.first.form, 0, None, is_copy=False) if line.is_additive else None
    table = np.array([run.leaves for run in runs])
    usable = np.all(np.diff(np.sort(table, axis=0), axis=0) > 0, axis=0)
    usable &= steady.leaves if usable.size == steady.leaves.size else steady.leaves.all()
    read = np.zeros(usable.size, np.int64)
    for digit, digits in enumerate(spelled[base:]):
        run = probe(levels[digits, np.arange(chosen.size)]) if usable.any() else None
        if run is None or run.form != runs[0].form:
            return None
        same = table == run.leaves
        usable &= same.any(axis=0)
        read += same.argmax(axis=0) * base**digit
    line.shown[chosen] = np.isin(words, read[usable])
    if line.place.law == laws.GAUSSIAN and line.shown[chosen].any():
        nudged = probe(levels[1] + _NUDGE * np.abs(line.stream.scale[chosen]))
        if nudged.form != runs[1].form or not np.all((nudged.leaves != runs[1].leaves)[usable]):
            line.bounds = (line.bounds[0] * _ROUNDED, line.bounds[1])
    if not line.is_additive:
        return None
    positions, leaf_of = (
        np.full(line.stream.size, -1),
        dict(zip(read[usable].tolist(), np.flatnonzero(usable))),
    )
    positions[chosen] = [leaf_of.get(word, -1) for word in words.tolist()]
    return windows.Image(runs[0].form, usable.size, positions, is_copy=False)


def _uncontaminated(path: Path, lines: list[Line], parts: dict[Line, windows.Window]) -> dict[Line, Any]:
    """Which values owe nothing to unshown noise, which would hide them better than their own does."""
    kept = {line: np.ones(line.stream.size, bool) for line in lines}
    unshown = [line for line in path.lines if line.is_additive and not line.shown.all()]
    if not unshown or not (parts or any(np.any(line.shown & line.moved) for line in lines)):
        return kept
    # A clipped value has no slope, so it is moved far too. That must not change a comparison's outcome.
    for size in (_NUDGE, _FAR, -_FAR):
        script = path.script()
        for line in unshown:
            nudges = _noise(path, line, size if line.counted is None else _NUDGE)
            script.noisy[line.place] = line.stream.y + np.where(line.shown, 0, nudges)
        run = path.again(script)
        for line in lines:
            own = run.streams.get(line.place)
            if size == _NUDGE or (own and own.size == line.stream.size):
                kept[line] &= _matching(run, path.first, line.place)
    return kept


def _is_training(path: Path, line: Line) -> bool:
    """Whether a line adds noise to each step of a training on samples, whose result keeps the early steps.

    Such steps count as released, as the usual accounting of DP-SGD has it. A running total is no training:
    its noisy values do not steer what is asked next.
    """
    rounds, stream = line.rounds, line.stream
    if np.ptp(rounds) == 0 or line.place.law in laws.ON_A_GRID or not _alone(path, line):
        return False
    sizes, steers = [], False
    for number in (rounds.min(), rounds.max()):
        script, own = path.script(noisy=False), rounds == number
        script.nudges[line.place] = (
            own * 0.05 * np.abs(stream.scale) * path.program.rng.choice([-1, 1], own.size)
        )
        run = path.again(script)
        if run.form != path.first.form or 2 * np.count_nonzero(run.leaves != path.first.leaves) < own.sum():
            return False
        sizes.append(np.linalg.norm(run.leaves - path.first.leaves))
        if (later := run.streams.get(line.place)) and later.size == stream.size:
            change = np.abs(later.x - stream.x) / (0.05 * np.abs(stream.scale))
            steers |= bool(np.any((change > 1e-9) & (np.abs(change - 1) > 1e-9)))
    return bool(steers and sizes[0] >= _KEPT * sizes[1])
