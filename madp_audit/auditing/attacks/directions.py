"""Attacks on a change of mean along one direction, in more numbers than there are draws.

The error of the direction is then what limits the attack, so every draw helps to fit it and cross-validation
rates it. Three estimates compete: a dense one, a sparse one, and one of low rank, which suits the gradient of
a layer on one record.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from madp_audit.auditing.attacks.arrays import Shapes, moments, name_at, shapes_from, starts_of
from madp_audit.auditing.attacks.family import Attack
from madp_audit.auditing.attacks.linear import shrunk
from madp_audit.auditing.attacks.score import Score, listed
from madp_audit.auditing.attacks.training import Training
from madp_audit.auditing.binning import Floats
from madp_audit.auditing.outcomes import Outcomes

_FEWEST_NUMBERS = 128
_FEWEST_ROWS = 4
# With more draws than this for each number, the linear attacks lose nothing by fitting on half of them.
_MOST_ROWS_A_NUMBER = 4
_FOLDS = 8
# In standard errors: the separation that is worth an attack, and a variance that is not its array's.
_CLEAR, _UNUSUAL = 2.5, 5.0
# In standard deviations. Scores beyond it are alike, so that a threshold carries over from the folds.
LIMIT = 8.0
# A smaller change, relative to the size of a number, may be the rounding of a float32.
_ROUNDING = 2.0**-21
_RANK, _POWER_STEPS = 4, 12
_MOST_SPREADS = 4
# A variance this many times the usual one is no chance.
_LOUD = 10.0
_ROWS_FOR_NOISE, _CELLS_FOR_NOISE = 128, 4_000_000


@dataclass(eq=False)
class Projection(Score):
    """The numbers of `arrays` in a row, times `weights`, less `offset`, and clipped to [-8, 8]."""

    kind = "projection"
    arrays: Shapes
    weights: Floats
    offset: float

    def __post_init__(self) -> None:
        self.arrays, self.weights = shapes_from(self.arrays), np.asarray(self.weights, dtype=float)
        if self.weights.shape != (starts_of(self.arrays)[-1],):
            raise ValueError("a projection needs one weight for each number")

    def __call__(self, outcomes: Outcomes) -> Floats:
        return weighted_sums(outcomes.items(self.arrays), self.weights, self.offset)

    def __str__(self) -> str:
        heaviest = name_at(self.arrays, int(np.argmax(np.abs(self.weights))))
        paths = listed([path for path, _ in self.arrays])
        return f"the projection of {paths} on a learnt direction (heaviest at {heaviest})"


@dataclass(frozen=True)
class Spread(Score):
    """The standard deviation of the numbers in one array."""

    kind = "spread"
    path: str
    shape: Sequence[int]

    def __call__(self, outcomes: Outcomes) -> Floats:
        with np.errstate(all="ignore"):
            return outcomes.items([(self.path, tuple(self.shape))]).std(axis=1)

    def __str__(self) -> str:
        return f"the standard deviation of {self.path}"


def weighted_sums(values: Floats, weights: Floats, offset: float) -> Floats:
    """For each row, the clipped sum. A number without weight may be missing."""
    with np.errstate(all="ignore"):
        totals = values @ weights
        if (missing := np.isnan(totals)).any():
            totals[missing] = values[missing][:, weights != 0] @ weights[weights != 0]
        return np.clip(totals - offset, -LIMIT, LIMIT)


SCORES = (Projection, Spread)


def fit(training: Training) -> Iterator[Attack]:
    """The best projection, also clear of loud noise, and the spreads of arrays too long to list."""
    if training.width < max(_FEWEST_NUMBERS, len(training.outcomes[0]) / _MOST_ROWS_A_NUMBER):
        return
    vectors = training.vectors
    shapes = [shape for _, shape in vectors.arrays]
    if found := fit_direction(vectors.sides, vectors.origin, np.abs(vectors.origin), shapes):
        yield Attack(Projection(vectors.arrays, found.weights, found.offset), ratings=found.ratings)
    if len(loud := _loud_directions(vectors.sides)):
        first, second = (side - (side @ loud.T) @ loud for side in vectors.sides)
        if found := fit_direction((first, second), 0 * vectors.origin, np.abs(vectors.origin), shapes):
            weights = found.weights - (loud @ found.weights) @ loud
            score = Projection(vectors.arrays, weights, found.offset + float(vectors.origin @ weights))
            yield Attack(score, ratings=found.ratings)
    if training.unnamed and vectors.arrays:
        scatters = (
            np.add.reduceat(moments(side)[1], starts_of(vectors.arrays)[:-1]) for side in vectors.sides
        )
        changes = np.abs(np.log(np.divide(*scatters))) * np.sqrt(list(map(math.prod, shapes)))
        for place in np.argsort(-changes, kind="stable")[:_MOST_SPREADS]:
            yield Attack(Spread(*vectors.arrays[place]), fitted=False, comparisons=len(shapes))


def _loud_directions(sides: tuple[Floats, Floats]) -> Floats:
    """Orthonormal rows along which the noise is far larger than elsewhere, as that of sampling a batch is."""
    heads = [side[:_ROWS_FOR_NOISE] for side in sides]
    if min(map(len, heads)) < 4 * _RANK or heads[0].size > _CELLS_FOR_NOISE:
        return heads[0][:0]
    noise = np.concatenate([head - head.mean(axis=0) for head in heads])
    values, mixtures = np.linalg.eigh(noise @ noise.T)
    loud = np.flatnonzero(values > _LOUD * max(np.median(values), 1e-12 * values[-1]))[-len(noise) // 4 :]
    return mixtures[:, loud].T @ noise / np.sqrt(values[loud])[:, None]


@dataclass(frozen=True, eq=False)
class Direction:
    """Weights and an offset, with each draw's score under a fit that left it out.

    separation: the distance between the inputs' mean ratings, in standard errors.
    """

    weights: Floats
    offset: float
    ratings: tuple[Floats, Floats]
    separation: float


def fit_direction(
    sides: tuple[Floats, Floats], origin: Floats, sizes: Floats, shapes: Sequence[tuple[int, ...]]
) -> Direction | None:
    """The direction that best parts the rows `origin + sides`, or None if none clearly does.

    `sizes` are the magnitudes that rounding errors scale with, and `shapes` those of the arrays in a row.
    """
    if min(map(len, sides)) < _FEWEST_ROWS or not len(origin):
        return None
    estimates = [_dense, _sparse] + [_low_rank] * any(min(_as_matrix(shape)) > 1 for shape in shapes)
    totals = [_sums(side) for side in sides]
    folds, ratings = min(_FOLDS, *map(len, sides)), [np.empty((len(estimates), len(side))) for side in sides]
    for fold in range(folds):
        held = [side[fold::folds] for side in sides]
        change = _Change([own - _sums(rows) for own, rows in zip(totals, held, strict=True)], sizes, shapes)
        for place, estimate in enumerate(estimates):
            weights = change.weights(estimate)
            for rows, own in zip(held, ratings, strict=True):
                own[place, fold::folds] = rows @ weights - change.centre @ weights
    errors = np.sqrt(sum(own.var(axis=1) / own.shape[1] for own in ratings)) + 1e-9
    separations = (ratings[0].mean(axis=1) - ratings[1].mean(axis=1)) / errors
    best = int(np.argmax(separations))
    if not separations[best] > _CLEAR:
        return None
    change = _Change(totals, sizes, shapes)
    weights = change.weights(estimates[best])
    # Correlated noise gives the score a spread above 1.
    spread = max(float(np.mean([(side @ weights).std() for side in sides])), 1.0)
    weights = _three_digits(weights / spread)
    first, second = (np.clip(own[best] / spread, -LIMIT, LIMIT) for own in ratings)
    return Direction(weights, float((origin + change.centre) @ weights), (first, second), separations[best])


def _sums(rows: Floats) -> Floats:
    """For each column: the number of rows, their sum and the sum of their squares."""
    return np.array([np.full(rows.shape[1], len(rows)), rows.sum(axis=0), np.einsum("ij,ij->j", rows, rows)])


class _Change:
    """The difference between the inputs' means as z-scores, from the `_sums` of each."""

    def __init__(self, sums: list[Floats], sizes: Floats, shapes: Sequence[tuple[int, ...]]) -> None:
        counts, means = [own[0, 0] for own in sums], [own[1] / own[0] for own in sums]
        freedom, self._shapes = sum(counts) - 2, shapes
        variance = (
            np.maximum(sum(own[2] - own[1] * m for own, m in zip(sums, means, strict=True)), 0) / freedom
        )
        for own in _split(variance, shapes):
            # Noise mostly has one scale in an array, and few draws say little about each number's own.
            usual = np.median(own[:: len(own) // 1024 + 1]) / (1 - 2 / (9 * freedom)) ** 3
            band = math.exp(_UNUSUAL * math.sqrt(2 / freedom))
            own[(usual / band < own) & (own < usual * band)] = usual
        self.centre, gap = (means[0] + means[1]) / 2, means[0] - means[1]
        rounding = _ROUNDING * (sizes + np.abs(self.centre))
        self._deviation = np.sqrt(variance) + rounding / LIMIT + 1e-150
        error = math.sqrt(1 / counts[0] + 1 / counts[1])
        self._differs = np.abs(gap) > rounding
        self._z = np.where(self._differs, gap / (self._deviation * error), 0.0)

    def weights(self, estimate: Callable[[Floats, Sequence[tuple[int, ...]]], Floats]) -> Floats:
        """The weights for this estimate of the true change, scaled to give a score of variance 1."""
        # A number that never varies would get an enormous weight from the others.
        effects = np.where(self._differs, estimate(self._z, self._shapes), 0.0)
        return effects / (np.linalg.norm(effects) or 1.0) / self._deviation


def _split(vector: Floats, shapes: Sequence[tuple[int, ...]]) -> list[Floats]:
    return np.split(vector, np.cumsum(list(map(math.prod, shapes)))[:-1])


def _as_matrix(shape: tuple[int, ...]) -> tuple[int, int]:
    return shape[0], math.prod(shape[1:])


def _dense(z: Floats, shapes: Sequence[tuple[int, ...]]) -> Floats:
    """Each array's z-scores, times the share of their variance that is not chance (James and Stein)."""
    shares = [(own, 1 - 1 / max(float(np.mean(own**2)), 1.0)) for own in _split(z, shapes)]
    return np.concatenate([own * max(share - math.sqrt(2 / len(own)), 1e-3) for own, share in shares])


def _sparse(z: Floats, shapes: Sequence[tuple[int, ...]]) -> Floats:
    """The posterior means under a prior that is learnt from all the z-scores."""
    return shrunk(z)


def _low_rank(z: Floats, shapes: Sequence[tuple[int, ...]]) -> Floats:
    """Each matrix's leading singular vectors, shrunk for the noise in them (Gavish and Donoho, 2017)."""
    effects = []
    for own, shape in zip(_split(z, shapes), shapes, strict=True):
        rows, columns = _as_matrix(shape)
        if min(rows, columns) == 1:
            effects.append(_dense(own, [shape]))
            continue
        matrix = own.reshape(rows, columns)
        basis = matrix[:, :_RANK]
        for _ in range(_POWER_STEPS):
            basis = np.linalg.qr(matrix @ (matrix.T @ basis))[0]
        left, values, right = np.linalg.svd(basis.T @ matrix, full_matrices=False)
        excess = np.maximum(values**2 - rows - columns, 0)
        values = np.sqrt(np.maximum(excess**2 - 4 * rows * columns, 0)) / (values + 1e-150)
        effects.append(((basis @ left * values) @ right).ravel())
    return np.concatenate(effects)


def _three_digits(weights: Floats) -> Floats:
    """The weights rounded, so that a witness with a million of them stays small."""
    scale = 10.0 ** (2 - np.floor(np.log10(np.abs(weights).clip(min=1e-300))))
    return np.rint(weights * scale) / scale + 0.0
