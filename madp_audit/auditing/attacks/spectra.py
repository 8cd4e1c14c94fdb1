"""Attacks on the eigenvalues of a square output.

Noise that is positive definite, as Wishart noise is, never takes the output below the true matrix. An output
that does lie below it cannot have come from that input.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from madp_audit.auditing.attacks.arrays import usual_arrays
from madp_audit.auditing.attacks.family import Attack
from madp_audit.auditing.attacks.score import Score
from madp_audit.auditing.attacks.training import Training
from madp_audit.auditing.binning import Floats
from madp_audit.auditing.outcomes import Outcomes

_MOST_MATRICES = 6
_LARGEST_SYMMETRIC, _LARGEST_OTHER, _LARGEST_BOUNDED = 256, 8, 24
_FEWEST_ROWS, _ROWS_GLANCED_AT = 16, 512
_LARGEST = 1e100
_ROUNDING = 2.0**-40
# In standard errors of a skewness.
_SKEWED = 4.0
_ROWS_BOUNDED, _CELLS_BOUNDED = 2000, 400_000
_BARRIERS, _NEWTON_STEPS = (1.0, 0.2, 0.04, 0.008), 12


@dataclass(eq=False)
class Eigenvalue(Score):
    """The smallest or the largest eigenvalue of the symmetric part of a matrix, less `reference` if any.

    The array at `path` holds square matrices of `order` rows, one after another, and `index` picks one.
    """

    kind = "eigenvalue"
    path: str
    shape: Sequence[int]
    order: int
    index: int
    largest: bool = False
    reference: Floats | None = None

    def __post_init__(self) -> None:
        count, rest = divmod(math.prod(self.shape), max(self.order, 1) ** 2)
        if self.order < 1 or rest or not 0 <= self.index < count:
            raise ValueError("an eigenvalue is of a matrix that its array does not hold")
        if self.reference is not None:
            self.reference = np.asarray(self.reference, dtype=float).reshape(self.order, self.order)

    def __call__(self, outcomes: Outcomes) -> Floats:
        matrices, values = self.matrices(outcomes), np.full(len(outcomes), np.nan)
        finite = (np.abs(matrices) < _LARGEST).all(axis=(1, 2))
        shifted = _symmetric(matrices[finite]) - (0 if self.reference is None else self.reference)
        values[finite] = np.linalg.eigvalsh(shifted)[:, -1 if self.largest else 0]
        return values

    def matrices(self, outcomes: Outcomes) -> Floats:
        """The matrix of each outcome, all NaN where it has none."""
        items, size = outcomes.items([(self.path, tuple(self.shape))]), self.order**2
        return items[:, self.index * size : (self.index + 1) * size].reshape(-1, self.order, self.order)

    def __str__(self) -> str:
        matrix = (
            self.path if math.prod(self.shape) == self.order**2 else f"matrix {self.index + 1} in {self.path}"
        )
        less = "" if self.reference is None else " less a learnt matrix"
        return f"the {'largest' if self.largest else 'smallest'} eigenvalue of {matrix}{less}"


def _symmetric(matrices: Floats) -> Floats:
    return (matrices + matrices.swapaxes(-1, -2)) / 2


SCORES = (Eigenvalue,)


def fit(training: Training) -> Iterator[Attack]:
    """The extreme eigenvalues of each matrix, and its distance from where each input's outputs end."""
    if training.width < 4:
        return
    for score, glance in islice(_matrices(training), _MOST_MATRICES):
        place = (score.path, score.shape, score.order, score.index)
        resolution = _ROUNDING * score.order * float(np.median(np.abs(glance).max(axis=(1, 2))))
        for largest in (False, True):
            yield Attack(Eigenvalue(*place, largest), fitted=False, comparisons=2, resolution=resolution)
        sign = _sign_of_noise(glance)
        for side in training.fitting.outcomes if sign and training.fitting else ():
            rows = max(min(_ROWS_BOUNDED, _CELLS_BOUNDED // score.order**2), _FEWEST_ROWS)
            matrices = sign * _symmetric(_finite(score.matrices(side.take(slice(rows)))))
            if len(matrices) >= _FEWEST_ROWS:
                bound = sign * _lower_bound(
                    matrices, exact=training.thorough or len(matrices) < _ROWS_BOUNDED
                )
                yield Attack(Eigenvalue(*place, sign < 0, bound), resolution=resolution)


def _finite(matrices: Floats) -> Floats:
    return matrices[(np.abs(matrices) < _LARGEST).all(axis=(1, 2))]


def _matrices(training: Training) -> Iterator[tuple[Eigenvalue, Floats]]:
    """Each matrix that is worth a look, with its first draws on the first input."""
    head = training.outcomes[0].take(slice(min(_ROWS_GLANCED_AT, _CELLS_BOUNDED // training.width + 8)))
    arrays = usual_arrays(training.outcomes, stacks=True)
    squares = {path for path, shape in arrays if len(shape) == 2 and shape[0] == shape[1]}
    for path, shape in arrays:
        square = len(shape) > 1 and shape[-1] == shape[-2]
        order = shape[-1] if square else math.isqrt(math.prod(shape))
        count, rest = divmod(math.prod(shape), order**2)
        # A stack of matrices that have paths of their own would repeat them.
        repeats = len(shape) > 2 and any(own.startswith(f"{path}[") for own in squares)
        if rest or repeats or not 1 < order <= _LARGEST_SYMMETRIC:
            continue
        if any(name.startswith(f"{path}[") for name in training.drifting):
            continue
        for index in range(min(count, _MOST_MATRICES)):
            score = Eigenvalue(path, shape, order, index)
            glance = _finite(score.matrices(head))
            varies = len(glance) > 1 and np.ptp(glance, axis=0).any()
            if varies and ((square and order <= _LARGEST_OTHER) or np.allclose(glance, _symmetric(glance))):
                yield score, glance


def _sign_of_noise(matrices: Floats) -> int:
    """1 if the diagonal leans upwards as under positive definite noise, -1 if downwards, and otherwise 0."""
    diagonals = np.diagonal(matrices, axis1=1, axis2=2)
    centred = diagonals - diagonals.mean(axis=0)
    skewness = np.nan_to_num((centred / centred.std(axis=0)) ** 3).mean()
    return int(np.sign(skewness)) * int(abs(skewness) > _SKEWED * math.sqrt(6 / diagonals.size))


def _lower_bound(matrices: Floats, *, exact: bool) -> Floats:
    """A matrix below all of these: their mean less a multiple of I, or with `exact` that of largest trace.

    The latter is the likeliest true matrix under Wishart noise. It is found by Newton's method on a barrier.
    """
    order, mean = matrices.shape[1], matrices.mean(axis=0)
    identity, depth = np.eye(order), -float(np.linalg.eigvalsh(matrices - mean).min())
    if not exact or order > _LARGEST_BOUNDED or not depth > 0:
        return mean - depth * identity
    scaled, bound = (matrices - mean) / depth, -1.1 * identity
    for barrier in _BARRIERS:
        weight = barrier / order / len(scaled)
        for _ in range(_NEWTON_STEPS):
            inverses = np.linalg.inv(scaled - bound)
            flat, slope = inverses.reshape(len(scaled), -1), identity / weight - inverses.sum(axis=0)
            curvature = (flat.T @ flat).reshape((order,) * 4).swapaxes(1, 2).reshape(order**2, -1)
            step = _symmetric(np.linalg.solve(curvature, slope.ravel()).reshape(order, order))
            # The step may use up only a part of the least room that any matrix leaves.
            room = float(np.sqrt(np.einsum("nij,nji->n", product := inverses @ step, product).max()))
            bound = bound + step * min(1.0, 0.7 / max(room, 1e-9))
            if room < 0.2:
                break
    return mean + depth * bound
