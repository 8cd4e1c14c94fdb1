"""Noisy values that are only compared, and draws that only pick a branch: the chances of their outcomes.

Each reading is a guess that the program must bear out: with the noisy values replaced by others that have
the same outcome, it must give the same output.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from madp_audit.tracing import laws
from madp_audit.tracing.hooks.libraries import is_composed
from madp_audit.tracing.paths import Line, OutcomeTable, Path
from madp_audit.tracing.places import Place
from madp_audit.tracing.program import Run, differs
from madp_audit.tracing.tape import Script

_MOST_COMPARED, _MOST_GROUPS, _MOST_OUTCOMES, _MOST_PATTERNS = 20_000, 1000, 400, 48
_QUICK_SECONDS, _SEARCH_SECONDS = 0.05, 3.0
# The integrals are sums over cells. In units of the scale: how far they reach, and the width of a cell.
_REACH, _CELL, _SLACK = 45.0, 0.01, 1e-3
NOISY_MAX, SPARSE_VECTOR = "noisy max", "sparse vector"


def _candidates(path: Path) -> list[Line]:
    return [
        line
        for line in path.spending
        if line.place.law in laws.COMPARABLE
        and line.counted is None
        and line.rounds is None
        and line.place not in path.matches
        and line.stream.size <= _MOST_COMPARED
        and not is_composed(line.place)
        and not np.isin(line.stream.y[line.moved], path.first.leaves).all()
    ]


def wants_threshold(path: Path) -> bool:
    """Whether noisy values may be compared with a single draw that met no data, as a threshold of 0 is."""
    single = {key[0] for key, draw in path.first.tape.draws.items() if np.ndim(draw.value) == 0}
    return any(p.law in laws.COMPARABLE[:-1] for p in single & path.first.loose) and bool(_candidates(path))


def find_comparisons(path: Path, thorough: bool) -> None:
    """Replace lines whose noisy values are only compared by tables of the outcomes."""
    if path.compared or not (thorough or path.program.affords(6, _QUICK_SECONDS)):
        return
    path.compared = True
    for line in _candidates(path):
        if line.counted is None and not _noisy_max(path, line):
            _sparse_vector(path, line)


def _unaffected(path: Path, noisy: dict[Place, Any]) -> bool:
    """Whether these noisy values lead to the same output, and to the same later queries."""
    script = path.script()
    script.noisy.update(noisy)
    run = path.again(script)
    return path.first.equals(run) and all(
        place in run.streams
        and run.streams[place].size == stream.size
        and not differs(run.streams[place].x, stream.x).any()
        for place, stream in path.first.streams.items()
    )


def _groups(path: Path, line: Line) -> Iterator[list[Any]]:
    """Ways to split a line into the values of which each maximum is taken."""
    stream = line.stream
    if stream.sizes.min() > 1:
        yield np.split(np.arange(stream.size), stream.starts[1:])
    others = sorted(
        s.time for p, other in path.first.streams.items() if p is not line.place for s in other.sites
    )
    phases = stream.each(np.searchsorted(others, [site.time for site in stream.sites]))
    yield np.split(np.arange(stream.size), np.flatnonzero(np.diff(phases)) + 1)


def _with_winners(line: Line, groups: list[Any], winners: list[int], sign: int, order: Any) -> Any:
    """Noisy values under which each group has this winner, and the others lie in the given order."""
    spread = float(np.abs(line.stream.scale).max() + np.ptp(line.stream.y))
    values = np.empty(line.stream.size)
    for group, winner in zip(groups, winners):
        ranks = np.argsort(np.argsort(order[group])).astype(float)
        ranks[winner] = group.size + 1 + order[group[0]] % 1
        values[group] = line.stream.y[group].mean() + sign * spread * (
            ranks / group.size + order[group[-1]] % 1
        )
    return values


def _noisy_max(path: Path, line: Line) -> bool:
    stream, rng = line.stream, path.program.rng
    for groups in _groups(path, line):
        for sign in (1, -1) if len(groups) <= _MOST_GROUPS and min(map(len, groups)) > 1 else ():
            winners = [int(np.argmax(sign * stream.y[group])) for group in groups]
            orders = (-sign * stream.y, rng.random(stream.size), rng.random(stream.size))
            # Only the order may matter, and not how high all the values lie.
            lifts = np.array([0, 1, -1]) * _REACH * np.abs(stream.scale).max()
            probes = (_with_winners(line, groups, winners, sign, o) + lift for o, lift in zip(orders, lifts))
            if all(_unaffected(path, {line.place: values}) for values in probes):
                line.leave_out(slice(None))
                for number, group in enumerate(groups):
                    if line.moved[group].any():
                        scale = sign * stream.scale[group]
                        first, second = [
                            _winning(line.place.law, sign * x[group], scale) for x in (stream.x, line.other_x)
                        ]
                        table = OutcomeTable(
                            line.place, NOISY_MAX, first, second, slack=_SLACK, outcome=winners[number]
                        )
                        table.coordinates = (line, groups, winners, sign, number)
                        path.tables.append(table)
                return True
    return False


def _edges(centres: Any, scale: float, low: float, high: float, most: int) -> Any:
    cells = np.linspace(low, high, int(min((high - low) / (_CELL * scale), most)) + 2)
    inside = centres[(centres > low) & (centres < high)]
    return np.unique(np.concatenate([cells, inside[:2000]]))


def _log_below(law: str, t: Any, centre: Any, scale: Any) -> Any:
    """The log chance that a noisy value lies below `t`. A negative scale mirrors its law."""
    unit = (t - centre) / scale
    if np.all(scale > 0) or np.all(scale < 0):
        return laws.log_cdf(law, unit, above=bool(np.all(scale < 0)))
    return np.where(scale > 0, laws.log_cdf(law, unit), laws.log_cdf(law, unit, above=True))


def _log_cells(law: str, edges: Any, centre: float, scale: float) -> Any:
    units = (edges - centre) / scale
    return laws.log_masses(law, units) if scale > 0 else laws.log_masses(law, units[::-1])[::-1]


def _winning(law: str, centres: Any, scales: Any) -> Any:
    """The log chance of each noisy value to be the largest."""
    if law == laws.GUMBEL and np.ptp(scales) == 0 and scales[0] > 0:
        return centres / scales - np.logaddexp.reduce(centres / scales)
    kinds, of_kind, counts = np.unique(
        np.c_[centres, scales], axis=0, return_inverse=True, return_counts=True
    )
    reach, top = _REACH * np.abs(scales).max(), centres.max()
    edges = _edges(
        kinds[:, 0], np.abs(scales).min(), top - reach, top + reach, max(4_000_000 // len(kinds), 2000)
    )
    middles = (edges[1:] + edges[:-1]) / 2
    below = np.maximum(_log_below(law, middles, kinds[:, :1], kinds[:, 1:]), -1e4)
    every = counts @ below
    logs = [
        np.logaddexp.reduce(_log_cells(law, edges, *kind) + every - own) for kind, own in zip(kinds, below)
    ]
    return np.array(logs)[of_kind.ravel()] - np.logaddexp.reduce(logs + np.log(counts))


def tells_winners_apart(path: Path, table: OutcomeTable) -> bool:
    """Whether the output, or what is asked next, differs between the winners that leak most."""
    line, groups, winners, sign, number = table.coordinates
    order = np.argsort(np.nan_to_num(table.first - table.second))
    tried, seen = np.unique(np.append(order[:4], order[-4:])), set()
    for winner in tried.tolist():
        script, own = path.script(), [*winners[:number], winner, *winners[number + 1 :]]
        script.noisy[line.place] = _with_winners(line, groups, own, sign, line.stream.y)
        seen.add(key := path.again(script).key)
        order = path.program.rng.random(line.stream.size)
        script.noisy[line.place] = _with_winners(line, groups, own, sign, order)
        if path.again(script).key != key:  # with this winner, the output follows more than who won
            return False
    return len(seen) == tried.size


class _Pattern:
    """A run's comparisons of noisy queries, each with the threshold that was drawn last before it."""

    def __init__(self, run: Run, query: Place, threshold: Place) -> None:
        self.queries, self.thresholds = run.streams[query], run.streams[threshold]
        self._laws = (query.law, threshold.law)
        drawn = self.queries.each([site.drawn for site in self.queries.sites])
        self.of = np.maximum(np.searchsorted([site.drawn for site in self.thresholds.sites], drawn) - 1, 0)
        self.above = self.queries.y > self.thresholds.y[self.of]

    def log_chance(self) -> float:
        total = 0.0
        for number, (centre, scale) in enumerate(zip(self.thresholds.x, self.thresholds.scale)):
            own = self.of == number
            signs = np.where(self.above[own], -1.0, 1.0)
            rows = np.c_[signs, self.queries.x[own], self.queries.scale[own]]
            kinds, counts = np.unique(rows, axis=0, return_counts=True)
            reach = _REACH * abs(scale)
            narrowest = float(np.abs(kinds[:, 2]).min(initial=abs(scale)))
            edges = _edges(
                np.append(kinds[:, 1], centre), 2 * narrowest, centre - reach, centre + reach, 6000
            )
            sign, middles = kinds[:, :1], (edges[1:] + edges[:-1]) / 2
            each = _log_below(self._laws[0], sign * middles, sign * kinds[:, 1:2], sign * kinds[:, 2:])
            total += np.logaddexp.reduce(_log_cells(self._laws[1], edges, centre, scale) + counts @ each)
        return float(total)


def _keeps_pattern(path: Path, line: Line, threshold: Line, spread: float) -> bool:
    """Whether other noisy values with the same comparisons change nothing."""
    pattern, rng = _Pattern(path.first, line.place, threshold.place), path.program.rng
    steps = spread * np.abs(line.stream.scale)
    levels = pattern.thresholds.y + steps.max() * rng.normal(size=pattern.thresholds.size)
    values = levels[pattern.of] + np.where(pattern.above, steps, -steps) * (0.01 + rng.random(steps.size))
    return _unaffected(path, {threshold.place: levels, line.place: values})


def _sparse_vector(path: Path, line: Line) -> bool:
    for other in path.lines:
        if other is line or other.place.law not in laws.COMPARABLE or other.stream.sizes.max() > 1:
            continue
        if other.counted is not None or other.stream.sites[0].drawn > line.stream.sites[0].drawn:
            continue
        spreads = (1e-3, 1.0, 30.0, 30.0)
        kept = all(_keeps_pattern(path, line, other, spread) for spread in spreads)
        if kept and (table := _patterns(path, line, other)):
            table.coordinates = (line, other)
            path.tables.append(table)
            line.leave_out(slice(None))
            other.leave_out(slice(None))
            return True
    return False


def _patterns(path: Path, line: Line, threshold: Line) -> OutcomeTable | None:
    """The chances of the patterns of answers: of all if they are few, else of those that should leak most."""
    step = float(np.abs(line.stream.scale).max())
    found: dict[bytes, tuple[float, float, Any]] = {}

    def tried(wanted: Any) -> tuple[Any, Any] | None:
        script = path.script()
        script.noisy.update({line.place: np.where(wanted, step, -step), threshold.place: np.zeros(0)})
        script.rest.update({line.place: -step, threshold.place: 0.0})
        script.most_draws = 1e6
        first = path.again(script)
        runs = (first, path.across(path.script(first)))
        if not first.equals(runs[1]) or any(
            p not in run.streams for p in (line.place, threshold.place) for run in runs
        ):
            return None
        one, two = (_Pattern(run, line.place, threshold.place) for run in runs)
        if one.above.size != two.above.size:
            return None
        if one.above.tobytes() not in found:
            found[one.above.tobytes()] = (one.log_chance(), two.log_chance(), first.key)
        return one.above, one.queries.x - two.queries.x

    natural = _Pattern(path.first, line.place, threshold.place).above
    start = tried(natural) and tried(np.zeros(0, bool))
    if not start:
        return None
    gaps, queue = start[1], [(start[0], 0)]
    # Each query answered in the way that favours one input, from several starts.
    skips = np.unique(np.linspace(0, gaps.size - 1, 6).astype(int))
    for wanted in [(sign * gaps > 0) & (np.arange(gaps.size) >= skip) for sign in (1, -1) for skip in skips]:
        if not tried(wanted):
            return None
    most = _MOST_PATTERNS if path.program.affords(2 * _MOST_PATTERNS, _SEARCH_SECONDS) else 0
    while queue and len(found) < most:
        above, fixed = queue.pop()
        last = above.size - 1
        if fixed > last:
            continue
        # Depth first: answer the last open query the other way.
        queue.append((above[:last], fixed))
        if not above[last]:
            if not (again := tried(np.append(above[:last], True))):
                return None
            queue.append((again[0], last + 1))
    table = _merged(line.place, SPARSE_VECTOR, list(found.values()), _SLACK)
    table.exact = not queue or len({key for _, _, key in found.values()}) == len(found)
    if queue:
        path.notes.append(
            f"The comparisons at {line.place} have too many outcomes to list, so {len(found)} were tried."
        )
        rest = [
            math.log(max(-math.expm1(np.logaddexp.reduce(logs)), 1e-3))
            for logs in (table.first, table.second)
        ]
        table.first, table.second = np.append(table.first, rest[0]), np.append(table.second, rest[1])
    return table


def _merged(place: Place, law: str, outcomes: list[tuple[float, float, Any]], slack: float) -> OutcomeTable:
    """The table of outcomes, in which those with the same output are one."""
    merged: dict[Any, Any] = defaultdict(lambda: np.full(2, -np.inf))
    for first, second, key in outcomes:
        merged[key] = np.logaddexp(merged[key], (first, second))
    first, second = np.array(list(merged.values())).T
    return OutcomeTable(place, law, first, second, True, slack)


def enumerate_outcomes(path: Path) -> bool:
    """If all the program's draws are a few coins and choices, take every way through it on both inputs."""
    runs = (path.first, path.second)
    decisions = [place for run in runs for place in run.streams]
    if not decisions or any(run.loose for run in runs) or any(p.law not in laws.DECISIONS for p in decisions):
        return False
    outcomes: list[tuple[float, float, Any]] = []
    for side, x in enumerate(path.inputs):
        ways = _ways(lambda script, x=x: path.program.run(x, script), path.program.affords)  # type: ignore[misc]
        if ways is None:
            return False
        outcomes += [(-np.inf, log, key) if side else (log, -np.inf, key) for log, key in ways]
    moving = [line.place for line in path.spending]
    table = _merged((moving or decisions)[0], laws.CHOICE, outcomes, 1e-9)
    table.outcome = list(dict.fromkeys(key for _, _, key in outcomes)).index(path.first.key)
    for line in path.lines:
        line.leave_out(slice(None))
    path.tables.append(table)
    return True


def _ways(
    run: Callable[[Script], Run], affords: Callable[[float, float], bool]
) -> list[tuple[float, Any]] | None:
    """The log chance and the output of each way through a program; None if there are too many."""
    ways, queue = [], [[]]  # type: list[tuple[float, Any]], list[list[tuple[Place, int]]]
    while queue:
        prefix, script = queue.pop(), Script(most_draws=1000)
        for place, outcome in prefix:
            script.noisy[place] = np.append(script.noisy.get(place, []), outcome)
        made = run(script)
        if made.tape.abandoned or made.loose or any(p.law not in laws.DECISIONS for p in made.streams):
            return None
        if any(site.size > 8 for stream in made.streams.values() for site in stream.sites):
            return None
        steps = _decisions(made)
        ways.append((sum(math.log(chances[outcome] or 1e-300) for _, outcome, chances in steps), made.key))
        for turn in range(len(prefix), len(steps)):
            place, outcome, chances = steps[turn]
            before = [step[:2] for step in steps[:turn]]
            queue += [
                [*before, (place, other)] for other in np.flatnonzero(chances).tolist() if other != outcome
            ]
        count = len(ways) + len(queue)
        if count > _MOST_OUTCOMES or not affords(2 * count, _SEARCH_SECONDS):
            return None
    return ways if abs(sum(math.exp(log) for log, _ in ways) - 1) < 1e-6 else None


def _decisions(run: Run) -> list[tuple[Place, int, Any]]:
    """A run's coins and choices in their order, each with its outcome and the chances of all."""
    sites = sorted(
        ((s.time, p, s) for p, stream in run.streams.items() for s in stream.sites), key=lambda e: e[0]
    )
    return [
        (place, int(outcome), site.detail if place.law == laws.CHOICE else np.array([1 - chance, chance]))
        for _, place, site in sites
        for chance, outcome in zip(np.ravel(site.x), np.ravel(site.y))
    ]
