"""Signs of a leak that goes past the noise, and attacks aimed at them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from madp_audit.tracing import laws
from madp_audit.tracing.paths import BYPASS, SCALE, SEED, SHARED, Lead, Line, Path
from madp_audit.tracing.program import Run
from madp_audit.tracing.tape import Script

_MOST_NAMED = 3


def explain_difference(path: Path) -> None:
    """Say why two runs with the same noisy values may have given different outputs."""
    first, roles, changed = path.first, path.program.roles, path.first.changed(path.second)
    leaves = [] if changed is None else np.flatnonzero(changed)[:_MOST_NAMED].tolist()
    if fixed := sorted(first.tape.constants, key=str) if not first.additive or changed is not None else []:
        noise = [place for place in fixed if place.law in (*laws.COMPARABLE, *laws.ON_A_GRID)]
        if noise and not any(line.moved.any() for line in path.lines):
            text = f"{noise[-1]} draws the same noise on every run, as from a fixed seed."
            path.leads.append(Lead(SEED, text, noise[-1], leaves))
            return
    if reused := sorted(roles.plain & first.loose, key=str):
        text = f"The noise drawn at {reused[0]} is added to the data, and is also used by itself."
        path.leads.append(Lead(SHARED, text, reused[0], leaves))
        return
    if changed is None:
        text = "The form of the output, such as a key, a length, a text or an error, depends on the data"
    else:
        text = "{} differs between the inputs" + f", as do {changed.sum() - 1:,} more numbers" * int(
            changed.sum() > 1
        )
    unexplained = sorted(first.loose | {p for p in first.streams if p.law in laws.DECISIONS}, key=str)
    sites = max(path.lines, key=lambda line: line.stream.size if line.is_additive else 0, default=None)
    if sites and sites.is_additive and (stretch := _stretch(path, changed)):
        text = (
            f"The noise from {sites.place} is {stretch:.4g} times as wide in the output of one input, so a "
        )
        path.leads.append(
            Lead(SCALE, text + "factor that is applied after it depends on the data.", sites.place)
        )
    elif unexplained:
        text += (
            f". The draws at {unexplained[0]} may hide that, but they are no noise that the trace can follow."
        )
        path.leads.append(Lead(BYPASS, text, unexplained[0], leaves, explained=True))
    else:
        noisy = f"with the same noisy values from {sites.place}" if sites else "and no noise was seen"
        path.leads.append(
            Lead(
                BYPASS, f"{text}, {noisy}. Data go around the noise.", sites.place if sites else None, leaves
            )
        )


def _stretch(path: Path, changed: Any) -> float | None:
    """How much more the output follows the noisy values on one input, if that is so throughout."""
    if changed is None:
        return None
    script = path.script()
    for place, stream in path.first.additive.items():
        script.noisy[place] = stream.y + np.ceil(np.abs(stream.scale)) * path.program.rng.choice(
            [1, 2], stream.size
        )
    first, second = path.again(script), path.across(script)
    if first.form != path.first.form or second.form != path.second.form:
        return None
    ratios = ((first.leaves - path.first.leaves) / (second.leaves - path.second.leaves))[changed]
    middle = float(np.median(ratios))
    steady = np.mean(np.abs(ratios / middle - 1) < 0.01) > 0.5 and abs(middle - 1) > 1e-6 and middle > 0
    return max(middle, 1 / middle) if steady else None


def examine(path: Path) -> None:
    """Look at the sites themselves for leads."""
    path.leads += at_sites(path)
    _find_shared(path)


def at_sites(path: Path) -> list[Lead]:
    found = (_scale_lead(path, line) or _unprotected(line) for line in path.lines if line.is_additive)
    return [lead for lead in found if lead]


def _scale_lead(path: Path, line: Line) -> Lead | None:
    own, other = line.stream.scale, line.other.scale
    if line.place in path.matches and line.other is not line.stream:
        match = path.matches[line.place]
        own, other = own[match[match >= 0]], other[match >= 0]
    if own.strides == other.strides == (0,):
        own, other = own[:1], other[:1]
    if line.place.law not in laws.LOPSIDED:
        own, other = np.abs(own), np.abs(other)
    wrong = np.flatnonzero(~np.isclose(own, other, rtol=1e-12, atol=0, equal_nan=True))
    if wrong.size:
        scales = f"{own[wrong[0]]:.6g} on one input and {other[wrong[0]]:.6g} on the other"
        return Lead(
            SCALE, f"The scale of the noise at {line.place} comes from the data: it is {scales}.", line.place
        )
    cut = line.place.law in (laws.TRUNCATED_LAPLACE, laws.BOUNDED_LAPLACE) and line.place not in path.matches
    if cut and any(a.detail != b.detail for a, b in zip(line.stream.sites, line.other.sites)):
        return Lead(SCALE, f"The range of the noise at {line.place} comes from the data.", line.place)
    return None


def _unprotected(line: Line) -> Lead | None:
    gap, scale = line.gap[line.moved], line.stream.scale[line.moved]
    if not np.all(np.isfinite(gap)):
        text = f"The value at {line.place} is NaN or infinite on one input, and no noise hides that."
    elif not np.all(scale):
        text = f"{line.place} adds no noise to a value that moves by {np.abs(gap[scale == 0]).max():.6g}."
    elif line.place.law in laws.ON_A_GRID and np.any(_off_grid(gap / (line.stream.sites[0].detail or 1.0))):
        text = f"The value at {line.place} moves by a fraction of its noise's step, which nothing hides."
    else:
        return None
    return Lead(BYPASS, text, line.place)


def _off_grid(steps: Any) -> Any:
    return np.abs(steps - np.rint(steps)) > 1e-9 * np.maximum(np.abs(steps), 1)


def _overlap(all_ids: list[Any]) -> bool:
    if any(isinstance(ids, np.ndarray) for ids in all_ids):
        return True
    spans = sorted((ids, ids + 1) if type(ids) is int else (ids.start, ids.stop) for ids in all_ids)
    return any(before[1] > after[0] for before, after in zip(spans, spans[1:]))


def shares_draws(path: Path) -> bool:
    """Whether one draw may be used at several coordinates."""
    own = [site.ids for line in path.lines for site in line.stream.sites]
    return _overlap([ids for ids in (*own, *path.first.tape.summed) if ids is not None])


def _find_shared(path: Path) -> None:
    """A draw that several coordinates share counts once if they move alike. Otherwise it is a lead."""
    lines, summed = path.lines, [ids for ids in path.first.tape.summed if ids is not None]
    if not shares_draws(path):
        return
    ids = np.concatenate(
        [
            np.full(s.size, -1) if s.ids is None else np.ravel(s.ids)
            for line in lines
            for s in line.stream.sites
        ]
    )
    shifts = np.concatenate([line.shift for line in lines])
    owners = np.repeat(np.arange(len(lines)), [line.stream.size for line in lines])
    if summed:
        _, counts = np.unique(np.concatenate([ids[ids >= 0], *map(np.ravel, summed)]), return_counts=True)
        if np.any(counts > 1) and np.any(shifts):
            place = lines[owners[np.flatnonzero(shifts)[0]]].place
            path.doubts.append(
                f"The noise at {place} is a sum of draws that are used again. Audit the outputs."
            )
            return
    order = np.argsort(ids, kind="stable")
    again = np.flatnonzero((np.diff(ids[order]) == 0) & (ids[order][1:] >= 0))
    before, after = order[again], order[again + 1]
    unequal = ~np.isclose(shifts[before], shifts[after], rtol=1e-6, atol=1e-9)
    if unequal.any():
        one, two = (lines[owners[side[unequal][0]]].place for side in (before, after))
        where = (
            f"{one} adds one draw to several values"
            if str(one) == str(two)
            else f"{one} and {two} use one draw"
        )
        path.leads.append(Lead(SHARED, f"{where}, so their difference has no noise.", two))
    starts = np.cumsum([0, *(line.stream.size for line in lines)])
    for number, line in enumerate(lines):
        line.leave_out(after[owners[after] == number] - starts[number])


def aims(path: Path) -> Iterator[dict[str, Any]]:
    """Scores of the output's numbers that should show the leads: weights, and a centre for a distance."""
    first, changed = path.first, path.first.changed(path.second)
    kinds, width = {lead.kind for lead in path.leads}, first.leaves.size

    def aim(positions: Any, weights: Any, centre: Any = None) -> dict[str, Any]:
        middle = None if centre is None else np.nan_to_num(centre).tolist()
        return {
            "width": width,
            "positions": positions.tolist(),
            "weights": np.nan_to_num(weights).tolist(),
            "centre": middle,
        }

    if changed is not None and changed.any():
        positions, gap = np.flatnonzero(changed), np.nan_to_num(first.leaves - path.second.leaves)[changed]
        yield from (aim(positions[[top]], np.ones(1)) for top in np.argsort(-np.abs(gap))[:_MOST_NAMED])
        if positions.size > 1:
            yield aim(positions, gap / np.abs(gap).max())
    if not kinds & {SCALE, SHARED}:
        return
    quiet = [path.program.run(x, Script(quiet=True)) for x in path.inputs]
    if any(run.form != first.form for run in quiet):
        return
    if SCALE in kinds:
        noisy = np.flatnonzero(first.leaves != quiet[0].leaves)
        yield aim(noisy, np.ones(noisy.size), ((quiet[0].leaves + quiet[1].leaves) / 2)[noisy])
    if SHARED in kinds and (found := _cancelling(path, quiet)):
        yield aim(*found)


def _cancelling(path: Path, quiet: list[Run]) -> tuple[Any, Any] | None:
    """Weights under which the noise of numbers that share it cancels, and the data do not."""
    runs = [path.first, *(path.again(Script()) for _ in range(2))]
    if any(run.form != path.first.form for run in runs):
        return None
    noise = np.array([run.leaves - quiet[0].leaves for run in runs])
    # Numbers that share a draw keep the same proportions over the runs.
    angles = np.arctan(noise[1:] / noise[0])
    order = np.argsort(angles[0])
    twins = np.flatnonzero(np.all(np.abs(np.diff(angles[:, order])) < 1e-4, axis=0))
    one, two = order[twins], order[twins + 1]
    ratio = (noise[:, one] * noise[:, two]).sum(axis=0) / (noise[:, two] ** 2).sum(axis=0)
    gap = quiet[0].leaves - quiet[1].leaves
    left = gap[one] - ratio * gap[two]
    weights = np.bincount(one, left, gap.size) - np.bincount(two, left * ratio, gap.size)
    positions = np.flatnonzero(np.nan_to_num(weights))
    return (positions, weights[positions] / np.abs(weights[positions]).max()) if positions.size else None
