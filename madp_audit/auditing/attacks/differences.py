"""Attacks on parts of an output that share their noise, such as layers that are noised from one key.

With all arrays in a row, shared noise is a correlation at some lag. The differences at that lag have less
noise than the numbers themselves, or none.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from madp_audit.auditing.attacks.arrays import Shapes, Vectors, moments, name_at, shapes_from, starts_of
from madp_audit.auditing.attacks.directions import fit_direction, weighted_sums
from madp_audit.auditing.attacks.family import Attack
from madp_audit.auditing.attacks.score import Score
from madp_audit.auditing.attacks.training import Training
from madp_audit.auditing.binning import Floats
from madp_audit.auditing.outcomes import Outcomes

Places = NDArray[np.intp]

# Among fewer numbers, Fisher's discriminant finds any combination in which noise cancels.
_FEWEST_NUMBERS = 16
_FEWEST_ROWS = 4
_ROWS_COMPARED, _CELLS_COMPARED = 32, 2_000_000
_ITEMS_COMPARED, _ARRAYS_COMPARED = 4, 2048
# In standard errors of a correlation.
_CLEAR = 5.5
_CORRELATED = (0.5, 0.95)
_LAGS_TRIED, _LAGS_FITTED, _MOST_ATTACKS = 16, 6, 2


@dataclass(eq=False)
class Differences(Score):
    """The sum of weights * (v[places + lag] - ratios * v[places]), less `offset`, and clipped to [-8, 8].

    v holds the numbers of `arrays` in a row.
    """

    kind = "differences"
    arrays: Shapes
    lag: int
    places: Places
    ratios: Floats
    weights: Floats
    offset: float

    def __post_init__(self) -> None:
        self.arrays, self.places = shapes_from(self.arrays), np.asarray(self.places, dtype=np.intp)
        self.ratios, self.weights = (np.asarray(own, dtype=float) for own in (self.ratios, self.weights))
        if not self.places.shape == self.ratios.shape == self.weights.shape:
            raise ValueError("a sum of differences needs a ratio and a weight for each place")
        if not 0 <= self.places.min() <= self.places.max() < starts_of(self.arrays)[-1] - max(self.lag, 0):
            raise ValueError("a difference lies outside its arrays")

    def __call__(self, outcomes: Outcomes) -> Floats:
        values = _differences(outcomes.items(self.arrays), self.lag, self.places, self.ratios)
        return weighted_sums(values, self.weights, self.offset)

    def __str__(self) -> str:
        heaviest = int(np.argmax(np.abs(self.weights)))
        earlier, later = (name_at(self.arrays, self.places[heaviest] + step) for step in (0, self.lag))
        example = f"{later} - {self.ratios[heaviest]:.3g} * {earlier}"
        return f"a weighted sum of {len(self.places):,} differences such as {example}"


def _differences(values: Floats, lag: int, places: Places, ratios: Floats) -> Floats:
    with np.errstate(all="ignore"):
        differences = values[..., places] * -ratios
        differences += values[..., places + lag]
    return differences


SCORES = (Differences,)


def fit(training: Training) -> list[Attack]:
    """For the lags at which noise is shared, the sums of differences that best part the inputs."""
    if training.width < _FEWEST_NUMBERS:
        return []
    vectors, found = training.vectors, []
    if vectors.width < _FEWEST_NUMBERS or vectors.rows < _FEWEST_ROWS:
        return []
    for lag, places, ratios in _shared_noise(vectors):
        first, second = (_differences(side, lag, places, ratios) for side in vectors.sides)
        origin = _differences(vectors.origin, lag, places, ratios)
        sizes = _differences(
            np.abs(vectors.origin) + np.abs(vectors.sides[0][-1]), lag, places, -np.abs(ratios)
        )
        if own := fit_direction((first, second), origin, sizes, [(len(places),)]):
            used = np.flatnonzero(own.weights)
            score = Differences(
                vectors.arrays, lag, places[used], ratios[used], own.weights[used], own.offset
            )
            found += [(own.separation, Attack(score, ratings=own.ratings))] * bool(len(used))
    return [attack for _, attack in sorted(found, key=lambda own: -own[0])[:_MOST_ATTACKS]]


def _shared_noise(vectors: Vectors) -> Iterator[tuple[int, Places, Floats]]:
    """Each lag, the places whose noise comes again after it, and the factor by which it does."""
    means, scatters = zip(*map(moments, vectors.sides), strict=True)
    scatter, freedom = scatters[0] + scatters[1], sum(map(len, vectors.sides)) - 2
    unit = np.where(scatter > 0, np.sqrt(scatter / freedom), np.inf)
    rows = min(max(_CELLS_COMPARED // vectors.width, 2), _ROWS_COMPARED)
    noise = (
        np.concatenate([side[:rows] - mean for side, mean in zip(vectors.sides, means, strict=True)]) / unit
    )
    least = np.clip(np.tanh(_CLEAR / np.sqrt(freedom - 1)), *_CORRELATED)
    covered, fitted = np.zeros(vectors.width, dtype=bool), 0
    for lag in dict.fromkeys(_correlated_lags(noise) + _lags_between_arrays(vectors, means, unit)):
        products: Any = sum(
            np.einsum("ij,ij->j", side[:, :-lag], side[:, lag:]) - len(side) * mean[:-lag] * mean[lag:]
            for side, mean in zip(vectors.sides, means, strict=True)
        )
        places = np.flatnonzero(np.abs(products) / (freedom * unit[:-lag] * unit[lag:]) > least)
        # Three copies are correlated at two lags, and the second says little that is new.
        if fitted < _LAGS_FITTED and (~covered[places] | ~covered[places + lag]).sum() > len(places) / 100:
            covered[places] = covered[places + lag] = True
            fitted += 1
            yield lag, places, products[places] / scatter[places]


def _correlated_lags(noise: Floats) -> list[int]:
    """The lags at which the rows' autocorrelation is clearly not 0, the clearest first."""
    width = noise.shape[1]
    size = 2 ** int(2 * width - 1).bit_length()
    power = sum(np.abs(np.fft.rfft(row, size)) ** 2 for row in noise)
    z = np.abs(np.fft.irfft(power, size)[1:width]) / np.sqrt(len(noise) * np.arange(width - 1, 0, -1))
    clear = np.flatnonzero(z > _CLEAR)
    return (clear[np.argsort(-z[clear], kind="stable")[:_LAGS_TRIED]] + 1).tolist()


def _lags_between_arrays(vectors: Vectors, means: tuple[Floats, ...], unit: Floats) -> list[int]:
    """The lags between arrays that start with the same noise. Small ones are lost in an autocorrelation."""
    starts = np.array(starts_of(vectors.arrays)[:-1][:_ARRAYS_COMPARED])
    places = np.minimum(starts[:, None] + np.arange(_ITEMS_COMPARED), vectors.width - 1)
    heads = [
        side[:_ROWS_COMPARED, places] - mean[places] for side, mean in zip(vectors.sides, means, strict=True)
    ]
    noise = (np.concatenate(heads) / unit[places]).transpose(1, 0, 2).reshape(len(starts), -1)
    z = np.abs(np.triu(noise @ noise.T, 1)) / np.sqrt(noise.shape[1])
    earlier, later = np.nonzero(z > _CLEAR)
    lags = (starts[later] - starts[earlier])[np.argsort(later - earlier, kind="stable")]
    return list(dict.fromkeys(lags.tolist()))[:_LAGS_TRIED]
