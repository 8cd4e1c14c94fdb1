"""The sensitivity of a release: the largest distance between the statistics of two whole trajectories.

A distance to the power `norm` is a sum over steps, and each step starts where the last one ended. So the
largest one follows from tables of each step's moves, by dynamic programming over pairs of states.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from learners.arrays import Floats, Ints
from learners.model import Layer, Model
from learners.releases import regression_terms, reward_terms, term_factors, term_places


@dataclass(frozen=True, eq=False)
class StepMoves:
    """The T moves of one step, in the order of their first states."""

    layer: Layer
    starts: Ints  # (T,): positions in `layer.states`
    actions: Ints  # (T,)
    ends: Ints  # (T,): positions in `layer.next_states`
    firsts: Ints  # where the moves of each state begin


@dataclass(frozen=True)
class RegressionTables:
    """The regression terms of every move. Features that are equal everywhere are worked out once."""

    stages: tuple[StepMoves, ...]
    rows: tuple[Floats, ...]  # (next states, distinct features + 1, T), so that V @ rows is phi_V and V(s')
    terms: Ints  # for each term of a release, which distinct term it is

    def table(self, step: int, values: Floats) -> Floats:
        """(R, n, distinct terms, T), from each agent's V, (R, H, n, S)."""
        rows, ahead = self.rows[step], values[:, step][..., self.stages[step].layer.next_states]
        products = ahead.reshape(-1, len(rows)) @ rows.reshape(len(rows), -1)
        return regression_terms(products.reshape(*ahead.shape[:2], *rows.shape[1:]))


@dataclass(frozen=True)
class GradientTables:
    """The reward gradients of every move, with a reward of 0 and of 1, as distances are convex in it."""

    stages: tuple[StepMoves, ...]
    features: tuple[Floats, ...]  # (P, T)
    pairs: tuple[Ints, Ints] | None  # the entries of psi psi^T that are sent too

    def table(self, step: int, weights: Floats) -> Floats:
        """(R, n, coordinates, T), from each agent's reward parameters, (R, n, P)."""
        features = self.features[step]
        return reward_terms(weights, features, np.tile([0.0, 1.0], features.shape[1] // 2), self.pairs)


@lru_cache(maxsize=2)
def regression_tables(model: Model) -> RegressionTables:
    kept, kinds = _distinct(model.features.reshape(-1, model.dim).T)
    stages = distinct_moves(model, model.features)
    rows = {id(stage): _regression_rows(model, stage, kept) for stage in stages}
    factors = np.append(kinds, len(kept))
    first, second = term_factors(model.dim)
    terms = term_places(len(kept))[factors[first], factors[second]]
    return RegressionTables(stages, tuple(rows[id(stage)] for stage in stages), terms)


@lru_cache(maxsize=2)
def gradient_tables(model: Model, gram: bool) -> GradientTables:
    stages = tuple(
        StepMoves(
            each.layer, each.starts.repeat(2), each.actions.repeat(2), each.ends.repeat(2), 2 * each.firsts
        )
        for each in distinct_moves(model, model.reward_features)
    )
    features = (
        model.psi[step, each.layer.states[each.starts], each.actions].T for step, each in enumerate(stages)
    )
    return GradientTables(stages, tuple(features), model.reward_pairs if gram else None)


def distinct_moves(model: Model, features: Floats) -> tuple[StepMoves, ...]:
    """Each step's moves, with only one of the actions that share `features` (S, A, ...) and a next state."""
    layers = {id(layer): layer for layer in model.layers}
    stages = {key: _stage(model, layer, features) for key, layer in layers.items()}
    return tuple(stages[id(layer)] for layer in model.layers)


def _stage(model: Model, layer: Layer, features: Floats) -> StepMoves:
    moves = []
    for start, state in enumerate(layer.states):
        _, kinds = _distinct(features[state].reshape(model.joint_actions, -1))
        actions, ends = np.nonzero(model.possible[state][:, layer.next_states])
        _, kept = np.unique(kinds[actions] * model.states + ends, return_index=True)
        moves.append(np.stack([np.full(len(kept), start), actions[kept], ends[kept]]))
    starts, actions, ends = np.concatenate(moves, axis=1)
    return StepMoves(layer, starts, actions, ends, np.searchsorted(starts, np.arange(len(layer.states))))


def _distinct(rows: Floats) -> tuple[Ints, Ints]:
    """(the first row of each kind, the kind of each row)."""
    seen: dict[bytes, int] = {}
    kinds = np.array([seen.setdefault((row + 0.0).tobytes(), len(seen)) for row in rows])
    return np.unique(kinds, return_index=True)[1], kinds


def _regression_rows(model: Model, stage: StepMoves, kept: Ints) -> Floats:
    states, next_states = stage.layer.states[stage.starts], stage.layer.next_states
    features = model.features[states[:, None], stage.actions[:, None], next_states][..., kept]
    arrivals = np.arange(len(next_states))[:, None, None] == stage.ends
    return np.ascontiguousarray(np.concatenate([features.transpose(1, 2, 0), arrivals], axis=1))


# With more moves than this at a step, comparing all pairs of them would dominate training.
MAX_PAIRED_MOVES = 300
_BUNDLE = 16

Tables = Callable[[int], Floats]  # step -> (runs, coordinates, T), a new array each time


def diameter(stages: Sequence[StepMoves], tables: Tables, norm: int) -> Floats:
    """Each run's L1 or L2 sensitivity: exact but for rounding up if the moves are few, and else a bound."""
    if max(len(stage.ends) for stage in stages) <= MAX_PAIRED_MOVES:
        return _farthest_pair(stages, tables, norm) ** (1 / norm)
    return 2 * _farthest_from_centre(stages, tables, norm) ** (1 / norm)


@dataclass(frozen=True)
class _Pairs:
    """A step's unordered pairs of moves, in bundles that share their two first states and two next states."""

    rows: (
        Ints  # (pairs in a bundle, bundles): where each pair's distance is found; short bundles repeat a pair
    )
    ends: Ints  # (bundles,): the number of the pair of next states
    firsts: Ints  # where the bundles of each pair of first states begin


def _farthest_pair(stages: Sequence[StepMoves], tables: Tables, norm: int) -> Floats:
    measure = squared_distances if norm == 2 else absolute_distances
    ahead = None
    for step, stage in reversed(list(enumerate(stages))):
        pairs = _pairs(stage, norm)
        totals = measure(tables(step), pairs.rows)
        if ahead is not None:
            totals += ahead[pairs.ends]
        ahead = np.maximum.reduceat(totals, pairs.firsts)
    assert ahead is not None
    return np.asarray(ahead.max(axis=0))


def _farthest_from_centre(stages: Sequence[StepMoves], tables: Tables, norm: int) -> Floats:
    """The largest distance^norm of a trajectory from a centre. Twice that distance bounds the diameter."""
    ahead = None
    for step, stage in reversed(list(enumerate(stages))):
        table = tables(step)
        table -= (table.max(axis=-1, keepdims=True) + table.min(axis=-1, keepdims=True)) / 2
        totals = np.einsum("rct,rct->rt", table, table) if norm == 2 else np.abs(table, out=table).sum(axis=1)
        if ahead is not None:
            totals += ahead[:, stage.ends]
        ahead = np.maximum.reduceat(totals, stage.firsts, axis=1)
    assert ahead is not None
    return np.asarray(ahead.max(axis=1))


@lru_cache(maxsize=512)
def _pairs(stage: StepMoves, norm: int) -> _Pairs:
    first, second = np.triu_indices(len(stage.ends))
    rows = (squared_rows if norm == 2 else absolute_rows)(first, second, len(stage.ends))
    starts = _pair_number(stage.starts[first], stage.starts[second])
    ends = _pair_number(stage.ends[first], stage.ends[second])
    order = np.lexsort((ends, starts))
    _, begins, sizes = np.unique(
        (starts * (ends.max() + 1) + ends)[order], return_index=True, return_counts=True
    )
    stops = (begins + sizes).repeat(sizes)
    heads = np.flatnonzero((np.arange(len(order)) - begins.repeat(sizes)) % _BUNDLE == 0)
    members = np.minimum(heads + np.arange(min(_BUNDLE, sizes.max()))[:, None], stops[heads] - 1)
    return _Pairs(
        rows[order[members]], ends[order[heads]], np.unique(starts[order[heads]], return_index=True)[1]
    )


def _pair_number(one: Ints, other: Ints) -> Ints:
    larger = np.maximum(one, other)
    return larger * (larger + 1) // 2 + np.minimum(one, other)


# Upper bounds, a fraction of a percent high at most, on the distances between all pairs of points.
# Points are (runs, coordinates, T). Results are (rows, runs), and `*_rows` tell which row holds which pair.
# This is the inner loop of the exact calibration, so it uses narrow number types and pays for their rounding.
_CACHED_ENTRIES = 2**17
_FEW_COORDINATES = 64


def squared_rows(first: Ints, second: Ints, count: int) -> Ints:
    return first * count + second


def squared_distances(points: Floats, rows: Ints) -> Floats:
    """Squared L2 distances, the largest along the first axis of `rows`, from one matrix product."""
    runs, coordinates, count = points.shape
    left, right = np.ones((2, runs, coordinates + 2, count), dtype=np.float32)
    # Measured from one of themselves, no point is longer than their diameter, which so bounds the error.
    moved = np.subtract(points, points[..., :1], out=right[:, 2:])
    np.multiply(moved, -2, out=left[:, 2:])
    left[:, 0] = right[:, 1] = squares = np.einsum("rct,rct->rt", moved, moved)
    error = 4 * (coordinates + 4) * np.finfo(np.float32).eps * squares.max(axis=1).astype(np.float64)
    distances = (left.swapaxes(1, 2) @ right).reshape(runs, -1)
    return distances.T.take(rows, axis=0).max(axis=0) + error


def absolute_rows(first: Ints, second: Ints, count: int) -> Ints:
    """The row of each pair with first <= second. Row k * T + i has points i and i + k, round a circle."""
    gap = second - first
    return np.where(gap <= count // 2, gap * count + first, (count - gap) * count + second)


def absolute_distances(points: Floats, rows: Ints) -> Floats:
    """L1 distances, the largest along the first axis of `rows`, from |x - y| = 2 max(x, y) - x - y."""
    runs, coordinates, count = points.shape
    whole, unit = _as_whole_numbers(points)
    ring = np.concatenate([whole, whole[:, : count // 2 * runs]], axis=1)
    turned = sliding_window_view(ring, count * runs, axis=1)[:, ::runs]
    distances = np.empty(turned.shape[1:], dtype=whole.dtype)
    block = max(1, _CACHED_ENTRIES // whole.size)
    for first in range(0, len(distances), block):
        turns = slice(first, first + block)
        np.add.reduce(np.maximum(whole[:, None], turned[:, turns]), axis=0, out=distances[turns])
    sums = ring.sum(axis=0, dtype=whole.dtype)
    distances += distances - sliding_window_view(sums, count * runs)[::runs] - sums[: count * runs]
    # Whole numbers lose up to a unit on each coordinate, and single precision less than one in all.
    return (distances.reshape(-1, runs).take(rows, axis=0).max(axis=0) + (coordinates + 1.0)) * unit


def _as_whole_numbers(points: Floats) -> tuple[NDArray[Any], Floats]:
    """(coordinates, T * runs), rounded, and each run's unit. No distance can overflow."""
    coordinates = points.shape[1]
    kind, reach = (np.int16, 16_000) if coordinates <= _FEW_COORDINATES else (np.int32, 2**20)
    moved = np.subtract(points, points[..., :1], out=np.empty(points.shape, np.float32))
    unit = (np.ones(coordinates, np.float32) @ abs(moved)).max(axis=1) / np.float32(reach) + np.float32(1e-30)
    moved /= unit[:, None, None]
    whole = np.rint(moved, out=moved).astype(kind)
    return whole.transpose(1, 2, 0).reshape(coordinates, -1), unit.astype(np.float64)
