"""What the output shows of several noisy values together, from its slopes or from one score."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from madp_audit.tracing import laws
from madp_audit.tracing.paths import Line, Path

_MOST_SLOPES, _SECONDS, _NUDGE, _TOLERANCE, _EXACT = 256, 5.0, 1e-3, 0.02, 1e-6
# In scales: how far out a number must stay linear to be a sum, and keep its orientation to be invertible.
_REACHES, _AROUND = (1.0, 4.0, 4.0, 10.0, 10.0, 40.0), 4.0
_FEWEST_PROBES, _MOST_PROBES, _STEP, _DEVIATIONS, _PROBE_SECONDS = 12, 64, 0.05, 6.0, 0.3
_CELLS = 1000


class Response:
    """The output as a function of nudges to all the noise of a path, in units of its scales."""

    def __init__(self, path: Path, steady: Any) -> None:
        self.path, self.steady = path, steady
        self.lines = [line for line in path.lines if line.is_additive]
        self.scales = self.joined(lambda line: np.abs(line.stream.scale))
        self.smooth = self.joined(lambda line: line.place.law not in laws.ON_A_GRID)
        self.moved = self.joined(lambda line: line.spending)
        # A mirrored scale moves the noisy value the other way than its draw.
        self.shifts = self.joined(lambda line: line.shift * np.sign(line.stream.scale))
        self.plain = self.joined(
            lambda line: line.place.law == laws.GAUSSIAN and line.rounds is None and line.counted is None
        )

    def joined(self, own: Any) -> Any:
        return np.concatenate([np.broadcast_to(own(line), line.stream.size) for line in self.lines])

    def split(self, values: Any) -> list[tuple[Line, Any]]:
        return list(
            zip(self.lines, np.split(values, np.cumsum([each.stream.size for each in self.lines])[:-1]))
        )

    def __call__(self, nudges: Any, hold_shown: bool = False) -> Any:
        path, steps = self.path, nudges * self.scales
        script = path.script(noisy=False)
        for line, own in self.split(np.where(self.smooth, steps, np.sign(steps) * np.ceil(np.abs(steps)))):
            script.nudges[line.place] = own
            if hold_shown:
                script.noisy[line.place] = np.where(line.shown, line.stream.y, np.nan)
        run = path.again(script)
        return run.leaves if run.form == path.first.form else np.full(path.first.leaves.size, np.nan)

    def slopes(self, start: Any, columns: Any) -> Any:
        """Of each number along each column. NaN for a number that does not follow them, or follows more."""
        here, steps = self(start), np.zeros(self.scales.size)
        found = np.empty((here.size, columns.size))
        for number, column in enumerate(columns.tolist()):
            steps[column] = _NUDGE
            found[:, number], steps[column] = self(start + steps) - here, 0
        mix, steps = self.path.program.rng.uniform(-1, 1, columns.size), np.where(self.smooth, _NUDGE, 1.0)
        steps[columns] *= mix
        follows = np.abs(self(start + steps) - here - found @ mix) <= _TOLERANCE * _lengths(found)
        return np.where((follows & self.steady)[:, None], found / _NUDGE, np.nan)


def _lengths(rows: Any) -> Any:
    return np.linalg.norm(rows, axis=1)


def _units(rows: Any) -> Any:
    return rows / np.where(rows.any(axis=1), _lengths(rows), 1)[:, None]


def _basis(rows: Any, tolerance: float = _TOLERANCE) -> Any:
    if not rows.any():
        return rows[:0]
    _, strengths, directions = np.linalg.svd(_units(rows[rows.any(axis=1)]), full_matrices=False)
    return directions[strengths > tolerance]


def _spanned(basis: Any) -> Any:
    return (basis**2).sum(axis=0) > 1 - 1e-4


def show_by_slopes(response: Response, usable: Any) -> Any:
    """Show the noisy values that can be solved for, and account Gaussian sums. Returns which are summed."""
    path, size = response.path, response.scales.size
    summed = np.zeros(size, bool)
    columns = np.flatnonzero(response.smooth if size <= _MOST_SLOPES else response.smooth & response.moved)
    if not 0 < columns.size <= _MOST_SLOPES or not path.program.affords(3 * columns.size, _SECONDS):
        return summed
    if (
        not response.plain[response.moved].any()
        and path.sample
        and path.first.leaves.size < response.moved.sum()
    ):
        return summed  # too few numbers to solve for, and sampled steps have no plain Gaussian sum
    near = response.slopes(np.zeros(size), columns)
    linear, whole = _linear(response, near, columns), np.zeros(size, bool)
    basis = _basis(near[linear])
    whole[columns] = _spanned(basis)
    summed[columns] = ((basis**2).sum(axis=0) > 1e-8) & ~_spanned(basis)
    if np.any(response.moved & ~whole):
        whole[columns] |= _invertible(response, near, columns)
    for line, own in response.split(whole & usable):
        line.shown |= own
    shown = response.joined(lambda line: line.shown)
    if not np.any(summed & response.moved) or not np.all((response.plain & usable & ~shown)[summed]):
        return np.zeros(size, bool)
    # Sums of Gaussian noise are Gaussian, and show the part of the shift that lies along them.
    mu = float(np.linalg.norm(basis @ np.where(summed, response.shifts, 0)[columns]))
    place = next(line.place for line, own in response.split(summed & response.moved) if own.any())
    if mu <= _NUDGE * np.linalg.norm(response.shifts[summed]):
        return summed  # no more than the error of the slopes
    if linear.all() and len(_basis(near, _EXACT)) == len(basis):
        path.summed_mu, path.summed_at = mu, place
        for line, own in response.split(summed):
            if own.any():
                line.leave_out(own)
    else:  # the rest of the output may show more
        path.partial.append((place, {"law": laws.GAUSSIAN, "shifts": [mu * (1 - _NUDGE)]}))
    return summed


def _linear(response: Response, slopes: Any, columns: Any) -> Any:
    """Which numbers follow their slopes far out too: at random, uphill, and along the shift."""
    linear, here, rng = ~np.isnan(slopes).any(axis=1), response.path.first.leaves, response.path.program.rng
    tried = [(reach, reach * rng.normal(size=response.scales.size)) for reach in _REACHES]
    tried[-1][1][columns] = _REACHES[-1] * np.sign(rng.normal(size=here.size) @ np.nan_to_num(_units(slopes)))
    tried += [
        (max(float(np.linalg.norm(response.shifts)), 1.0), share * response.shifts) for share in (0.37, 1.0)
    ]
    for reach, nudges in tried:
        for own in (nudges, -nudges):
            error = np.abs(response(own) - here - slopes @ own[columns])
            linear &= error <= _TOLERANCE * reach * _lengths(slopes)
    return linear


def _invertible(response: Response, near: Any, columns: Any) -> Any:
    """The columns that can be solved for all around both inputs, with no fold in between.

    A ratio or a norm shows fewer values than went into it. Sorting and symmetric functions have folds.
    """
    rng, size, none = response.path.program.rng, response.scales.size, np.zeros(columns.size, bool)
    # A function of one value alone has been judged by its window.
    alone = np.count_nonzero(near, axis=1) == 1
    hidden = ~response.joined(lambda line: line.shown)[columns]
    rows = ~np.isnan(near).any(axis=1) & ~(alone & np.any((near != 0) & hidden, axis=1))
    if not np.any(_spanned(_basis(near[rows])) & hidden):
        return none
    points = [near]
    for centre in (0, -response.shifts):
        around = rng.uniform(-_AROUND, _AROUND, size)
        points += [response.slopes(response.smooth * (centre + own), columns) for own in (around, -around)]
    points += [response.slopes(response.smooth * -share * response.shifts, columns) for share in (0.37, 0.69)]
    rows &= ~np.isnan(points).any(axis=(0, 2))
    whole = np.all([_spanned(_basis(own[rows])) for own in points], axis=0)
    if not whole.any():
        return none
    inverse = np.linalg.pinv(_units(near[rows]), _EXACT)[whole]
    turns = [np.linalg.eigvals(inverse @ _units(own[rows])[:, whole]).real for own in points[1:]]
    return whole if np.min(turns) > 0 else none


def show_by_score(response: Response, usable: Any) -> None:
    """Account the Gaussian steps of an iteration by how far they move its result, beside how much it varies.

    The score is the output's part along the way that the data move it. It must follow the shift linearly.
    """
    path, here, size = response.path, response.path.first.leaves, response.scales.size
    hidden = ~response.joined(lambda line: line.shown)
    own = hidden & response.moved
    sampled = response.joined(lambda line: line.place.law == laws.GAUSSIAN and line.rounds is not None)
    fit = sampled if np.any(sampled & own) else response.plain
    if not own.any() or not np.all((fit & usable)[own]) or not response.steady.any():
        return
    shifts = np.where(own, response.shifts, 0)
    total = float(np.linalg.norm(shifts))

    def change(nudges: Any, step: float = _STEP) -> Any:
        return np.where(response.steady, response(step * nudges * hidden, hold_shown=True) - here, 0) / step

    moves = [change(shifts / total, step) for step in (_STEP, _DEVIATIONS, -_DEVIATIONS)]
    way = moves[0] / np.linalg.norm(moves[0])
    gains = np.array([way @ move for move in moves])
    others = hidden & ~(response.plain | sampled)
    if not gains.min() > 0.8 * gains.max() or (others.any() and way @ change(others, 1.0) != 0):
        return
    reached = -way @ change(-shifts, 1.0)
    if not reached > 0.5 * total * gains.min():
        return
    # The score cannot vary less than the noise along the shift makes it.
    deviation = max(_deviation(path, change, way, np.flatnonzero(hidden), size), gains.max())
    mu = min(total * gains.min(), reached) / deviation
    if mu > _NUDGE * total:
        place = next(line.place for line, part in response.split(own) if part.any())
        mu *= (1 - _TOLERANCE / 4) * min(line.bounds[0] for line in response.lines)
        term = _binomial_term(path, mu) if fit is sampled else {"law": laws.GAUSSIAN, "shifts": [mu]}
        path.partial.append((place, term))


def _binomial_term(path: Path, mu: float) -> dict[str, Any]:
    """Of a score that moves by `mu` if each round picks the record, and by its share for each that does."""
    assert path.sample and path.sample.rate
    rounds, rate = path.sample.starts.size, min(path.sample.rate, 1 - 1e-12)
    counts = np.arange(rounds + 1)
    logs = np.cumsum(np.log(np.append(1, (rounds - counts[:-1]) / counts[1:])))
    logs += counts * math.log(rate) + (rounds - counts) * math.log1p(-rate)
    centres, logs = counts[logs > -50] * mu / rounds, logs[logs > -50]
    edges = np.concatenate([[-np.inf], np.linspace(-8, centres[-1] + 8, _CELLS), [np.inf]])
    mixed = np.logaddexp.reduce(logs[:, None] + laws.log_masses(laws.GAUSSIAN, edges - centres[:, None]))
    alone = laws.log_masses(laws.GAUSSIAN, edges)
    return {"law": "chances", "first": mixed.tolist(), "second": alone.tolist(), "count": 1, "slack": _NUDGE}


def _deviation(path: Path, change: Any, way: Any, columns: Any, size: int) -> float:
    """How much the score varies with the noise, rather too high than too low."""
    if columns.size <= _FEWEST_PROBES or (
        columns.size <= _MOST_SLOPES and path.program.affords(columns.size, _PROBE_SECONDS)
    ):
        return math.hypot(*(way @ change(np.arange(size) == column) for column in columns.tolist()))
    probes = _MOST_PROBES if path.program.affords(_MOST_PROBES, _PROBE_SECONDS) else _FEWEST_PROBES
    along, overall = np.empty(probes), np.empty(probes)
    for turn in range(probes):
        found = change(path.program.rng.normal(size=size))
        along[turn], overall[turn] = (way @ found) ** 2, np.mean(found[way != 0] ** 2)
    # A few probes say little about one direction, but much about the mean of all, which most noise has.
    even = overall.mean() + 4 * overall.std() / math.sqrt(probes)
    margin = math.exp(4 * math.sqrt(2 / probes))
    is_even = along.mean() <= even * margin**0.25
    return math.sqrt(max(even, along.mean()) if is_even else along.mean() * margin)
