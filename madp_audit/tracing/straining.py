"""Rare draws, handed to a path that is within its claim: a leak may wait on a branch that it did not take."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from madp_audit.tracing import laws, leads
from madp_audit.tracing.paths import BYPASS, SEED, SHARED, Lead, Line, Path
from madp_audit.tracing.places import Place
from madp_audit.tracing.program import Run, differs
from madp_audit.tracing.tape import DISCRETE, INDICES, Script

_SECONDS, _MOST_RUNGS, _MIXED, _MOST_WINNERS, _FAR = 0.02, 32, 4, 6, 20.0
_LOG_SURE, _FEW_REPEATS, _MOST_REPEATS, _REPEAT_SECONDS = math.log(1e-8), 4, 10_000, 2.0
# How many scales out a draw goes with a chance of about this, which most deltas do not cover.
_RARE, _REACH = 1e-7, {laws.LAPLACE: 14.0, laws.DISCRETE_LAPLACE: 14.0, **dict.fromkeys(laws.BELLS, 5.0)}


def strain(path: Path) -> None:
    """Add the leads and doubts that rare draws bring out, as far as the program is quick enough."""
    if path.sample and path.sample.replaces:
        path.doubts.append(
            f"{path.sample.place} samples with replacement, and a record that is picked twice in a round "
            "costs more than was counted. Audit the outputs."
        )
    _find_twins(path)
    _check_seeds(path)
    _check_coarse_draws(path)
    if not path.program.affords(2, _SECONDS) or path.leads:
        return
    if place := inspected(path):
        path.doubts.append(
            f"The noise drawn at {place} is looked at or altered as well as added, so its law may not be "
            "the one that was drawn. Audit the outputs."
        )
    elif path.first.equals(path.second) and not path.matches:
        for tried, (place, noisy) in enumerate(_rare_values(path)):
            if not path.program.affords(4 + 2 * tried, _SECONDS) or _leaks(path, place, noisy):
                return


def _sources(path: Path) -> set[Place]:
    return {line.place.source for line in path.lines if line.is_additive and line.moved.any()} - {None}  # type: ignore[return-value]


def inspected(path: Path) -> Place | None:
    """A place whose draws matter although their noisy values are handed back, as clipped ones do.

    One probe turns round the order of the draws, and one that of their sizes. Both take them far out.
    """
    sources = {source for source in _sources(path) if source.law != laws.UNIFORM}

    def matter(places: set[Place], turned: bool) -> bool:
        script = path.script()
        for key, draw in script.draws.items():
            if key[0] in places and np.all(draw.scale):
                script.draws[key] = draw._replace(value=_far_out(key[0].law, draw.value, draw.scale, turned))
        return not _alike(path.first, path.again(script))

    for turned in (True, False) if sources else ():
        if matter(sources, turned):
            ordered = sorted(sources, key=str)
            return next((place for place in ordered[:-1] if matter({place}, turned)), ordered[-1])
    return None


def _far_out(law: str, value: Any, scale: Any, turned: bool) -> Any:
    unit = np.abs(value / scale)
    sign = 1 if law in laws.LOPSIDED else np.where(value < 0, -1, 1) * (-1 if turned else 1)
    far = sign * np.abs(scale) * (_FAR + (unit if turned else 1 / (unit + 0.1)))
    far = np.rint(far + sign) if law in laws.ON_A_GRID else far
    return far.astype(value.dtype) if isinstance(value, np.ndarray) else type(value)(far)


def _alike(first: Run, second: Run) -> bool:
    """Whether two runs made as many draws, added the same of them to the same values, and gave one output."""
    if not first.equals(second) or first.tape.draws.keys() != second.tape.draws.keys():
        return False
    for place, stream in first.additive.items():
        other = second.streams.get(place)
        if other is None or other.size != stream.size or differs(stream.x, other.x).any():
            return False
        for one, two in zip(stream.sites, other.sites) if place.law not in laws.ON_A_GRID else ():
            ids = one.ids, two.ids
            is_array = any(isinstance(own, np.ndarray) for own in ids) and all(own is not None for own in ids)
            if one.drawn != two.drawn or (
                is_array and not np.array_equal(np.argsort(one.ids), np.argsort(two.ids))
            ):
                return False
    return True


def _find_twins(path: Path) -> None:
    """A generator that is copied or set back gives a site's draw again, to be used by itself."""
    for pair in sorted(path.first.tape.twins, key=str):
        for used, again in (pair, pair[::-1]):
            if used in _sources(path) and again in path.first.loose:
                text = f"{again} draws the same noise as {used}, and does not add it to the data."
                path.leads.append(Lead(SHARED, text, again))
                return


def is_seed(key: Any, value: Any) -> bool:
    """Whether a draw is one number out of so many that it can seed a generator."""
    if np.size(value) != 1 or key[0].law not in (DISCRETE, INDICES):
        return False
    return key[1][0] > 2**24 if key[0].law == INDICES else key[1][1] != "dropout" and bool(abs(value) > 2**16)


def _check_seeds(path: Path) -> None:
    """Noise that follows from a drawn seed is only as secret as that seed."""
    derived = sorted(_sources(path) & path.second.tape.repeating, key=str)
    if not derived:
        return
    script = path.script()
    script.draws = {
        key: draw
        for key, draw in script.draws.items()
        if not (key[0].law in (DISCRETE, INDICES) and np.size(draw.value) and _has_seed(key, draw.value))
    }
    run = path.again(script)
    if few := [place for place in derived if place in run.tape.repeating]:
        text = f"The noise drawn at {few[0]} comes from one of only a few seeds."
        path.leads.append(Lead(SEED, text, few[0]))
    elif not run.equals(path.first):
        text = f"The output depends on the seed of the noise drawn at {derived[0]}."
        path.leads.append(Lead(SEED, text, derived[0], explained=True))


def _check_coarse_draws(path: Path) -> None:
    """Draws with few outcomes repeat by chance too, so a fixed seed shows only in many runs."""
    moved = {line.place for line in path.lines if line.moved.any()} | {path.sample and path.sample.place}
    on_a_grid = any(place and place.law in laws.ON_A_GRID for place in moved)
    own, needed = path.first.tape.coarse, {}
    for place, draws in own.items():
        log_chance = math.fsum(each for _, each in draws)
        if (place in moved or (on_a_grid and place.law in laws.ON_A_GRID)) and log_chance < 0:
            runs = -1 / math.expm1(log_chance)  # until fresh draws differ, on average
            if runs <= _FEW_REPEATS or (
                runs <= _MOST_REPEATS and path.program.affords(runs, _REPEAT_SECONDS)
            ):
                needed[place] = max(2, math.ceil(_LOG_SURE / log_chance))
    while needed:
        again = path.again(path.script()).tape.coarse
        needed = {place: runs - 1 for place, runs in needed.items() if again.get(place) == own[place]}
        if fixed := sorted((place for place, runs in needed.items() if runs <= 0), key=str):
            path.leads.append(
                Lead(SEED, f"{fixed[0]} draws the same on every run, as from a fixed seed.", fixed[0])
            )
            return


def _has_seed(key: Any, value: Any) -> bool:
    return is_seed(key, np.ravel(value)[np.argmax(np.abs(np.ravel(value)))])


def _rare_values(path: Path) -> Iterator[tuple[Place, dict[Place, Any]]]:
    """Noisy values and outcomes to try, the most telling first, each with a place to name."""
    lines, rng = [line for line in path.lines if line.place.law in _REACH], path.program.rng
    if not any(line.is_additive for line in path.lines):
        return

    def at(shares: Any) -> tuple[Place, dict[Place, Any]]:
        place = max(lines, key=lambda line: line.moved.any()).place
        return place, {line.place: _between_tails(line, shares(line.stream.size)) for line in lines}

    yield from (at(lambda _, end=end: end) for end in (0.0, 1.0) if lines)
    for line in path.lines:
        yield from ((line.place, {line.place: own}) for own in _other_outcomes(line))
    if sum(line.stream.size for line in lines) > 1:
        yield from (at(rng.random) for _ in range(_MIXED))
        for winner in range(min(max(line.stream.size for line in lines), _MOST_WINNERS)):
            yield at(lambda size, winner=winner: np.arange(size) == winner)
    # The shares 1/2, 1/4, 3/4, 1/8 and so on. A branch on the distance from the truth parts them somewhere.
    for rung in range(1, _MOST_RUNGS if any(line.moved.any() for line in lines) else 0):
        share = int(f"{rung:b}"[::-1], 2) / 2 ** rung.bit_length()
        yield at(lambda _, share=share: share)


def _between_tails(line: Line, share: Any) -> Any:
    x, reach = line.stream.x, _REACH[line.place.law] * np.abs(line.stream.scale)
    offset = np.minimum(-line.gap, 0) - reach + share * (np.abs(line.gap) + 2 * reach)
    step = line.stream.sites[0].detail or 1.0 if line.place.law in laws.ON_A_GRID else 0
    return x + (step * np.rint(offset / step) if step else offset)


def _other_outcomes(line: Line) -> Iterator[Any]:
    stream = line.stream
    if line.place.law == laws.COIN:
        chance = np.where(
            stream.y, 1 - np.maximum(stream.x, line.other_x), np.minimum(stream.x, line.other_x)
        )
        yield np.where(chance > _RARE, 1 - stream.y, stream.y)
    elif line.place.law == laws.CHOICE and not line.moved.any():
        possible = [np.flatnonzero(site.detail > _RARE) for site in stream.sites]
        yield from (stream.each([float(own[end]) for own in possible]) for end in (0, -1))


def _leaks(path: Path, place: Place, noisy: dict[Place, Any]) -> bool:
    script: Script = path.script()
    script.noisy.update(noisy)
    first = path.again(script)
    second = path.across(path.script(first))
    sites = path.program.roles.sites
    if met := (first.tape.zeroed | second.tape.zeroed) & {*first.streams, *second.streams} - sites:
        sites |= met  # on this branch, noise was added to a 0 that is data
        return _leaks(path, place, noisy)
    if first.tape.abandoned or second.tape.abandoned:
        return False
    lines = path.lines_of(first, second)
    # A branch may have sites of its own on each input, which a fresh path would pair off.
    if not first.equals(second) and (lines is not None or first.streams.keys() == second.streams.keys()):
        text = (
            f"After a rare draw at {place}, the output differs between the inputs with the same noisy values."
        )
        path.leads.append(Lead(BYPASS, text, place, explained=lines is None))
        return True
    if lines is None:
        return False
    rare = replace(path, first=first, second=second, lines=lines, costliest=None)
    if found := leads.at_sites(rare):
        path.leads.append(replace(found[0], text=f"After a rare draw at {place}: {found[0].text}"))
        return True
    cost = _cost(lines)
    if cost <= 1.01 * _cost(path.lines):
        return False
    known = {line.place for line in path.lines}
    if new := [line for line in lines if line.place not in known and line.is_additive and line.moved.any()]:
        path.doubts.append(
            f"A rare draw at {place} leads to {new[0].place}, on a path that spends more. Audit the outputs."
        )
        return True
    # Where sites count through a table or a sample, their plain sum says too much.
    is_plain = not (path.tables or path.samples) and all(line.counted is None for line in path.lines)
    if is_plain and cost > _cost((path.costliest or path).lines):
        path.costliest = rare
    return False


def _cost(lines: list[Line]) -> float:
    """A rough size of the loss, for comparing two paths."""
    sizes = [
        np.linalg.norm(line.shift, 2 if line.place.law in laws.BELLS else 1)
        for line in lines
        if line.is_additive
    ]
    return math.fsum(sizes)
