"""The arrays and lists of numbers in the outcomes as one long vector, for attacks that read them whole."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from madp_audit.auditing.binning import Floats
from madp_audit.auditing.outcomes import Outcomes
from madp_audit.auditing.outcomes.layout import item_name

# The path and the shape of each array.
Shapes = Sequence[tuple[str, tuple[int, ...]]]

_ROWS_GLANCED_AT = 32
_USUAL = 0.75
_MOST_ROWS = 4096
_LARGEST = 1e100


@dataclass(frozen=True, eq=False)
class Vectors:
    """The numbers of `arrays` less `origin`, with a row for each draw on each input.

    A number that is missing or follows the order of the calls is 0 in `sides`.
    """

    arrays: Shapes
    origin: Floats
    sides: tuple[Floats, Floats]

    @classmethod
    def read(cls, outcomes: tuple[Outcomes, Outcomes], drifting: Collection[str]) -> "Vectors":
        arrays = usual_arrays(outcomes)
        first, second = (side.take(slice(_MOST_ROWS)).items(arrays) for side in outcomes)
        # Sums of squares are accurate only near the origin.
        origin = np.nan_to_num(np.fmax(first[0], second[0]), posinf=0, neginf=0)
        sides = first - origin, second - origin
        for side in sides:
            for row in side if side.shape[1] > len(side) else [side]:
                row[~(np.abs(row) < _LARGEST)] = 0
            side[:, _places_of(drifting, arrays)] = 0
        return cls(arrays, origin, sides)

    @property
    def width(self) -> int:
        return len(self.origin)

    @property
    def rows(self) -> int:
        return min(map(len, self.sides))


def usual_arrays(outcomes: tuple[Outcomes, Outcomes], *, stacks: bool = False) -> Shapes:
    """The arrays that most outcomes have in one shape. With `stacks`, containers of them count too."""
    layouts = [side.layouts[form] for side in outcomes for form in side.form_of_row[:_ROWS_GLANCED_AT]]
    counts: dict[tuple[str, tuple[int, ...]], int] = {}
    for layout in {id(layout): layout for layout in layouts}.values():
        copies = sum(own is layout for own in layouts)
        for path, array in layout.arrays.items():
            if stacks or not array.stack:
                counts[path, array.shape] = counts.get((path, array.shape), 0) + copies
    return [array for array, count in counts.items() if count >= _USUAL * len(layouts)]


def shapes_from(stored: Any) -> Shapes:
    """The paths and shapes, also after a trip through JSON."""
    return [(str(path), tuple(map(int, shape))) for path, shape in stored]


def starts_of(arrays: Shapes) -> list[int]:
    """The place in the vector at which each array starts, and last the vector's length."""
    return np.cumsum([0, *(math.prod(shape) for _, shape in arrays)]).tolist()


def name_at(arrays: Shapes, place: int) -> str:
    """The name of the number at this place in the vector."""
    starts = starts_of(arrays)
    which = int(np.searchsorted(starts, place, side="right")) - 1
    path, shape = arrays[which]
    return item_name(path, np.unravel_index(place - starts[which], shape))


def _places_of(names: Collection[str], arrays: Shapes) -> list[int]:
    places = []
    for (path, shape), start in zip(arrays, starts_of(arrays), strict=False):
        for name in (name for name in names if name.startswith(f"{path}[")):
            index = name[len(path) + 1 : -1].replace("][", ", ").split(", ")
            if len(index) == len(shape) and all(map(str.isdecimal, index)):
                places.append(start + int(np.ravel_multi_index(tuple(map(int, index)), shape, mode="clip")))
    return places


def moments(side: Floats) -> tuple[Floats, Floats]:
    """The mean of each column, and the sum of its squared deviations."""
    mean = side.mean(axis=0)
    return mean, np.maximum(np.einsum("ij,ij->j", side, side) - len(side) * mean**2, 0)


def strongest_items(vectors: Vectors, most: int) -> list[str]:
    """The names of the first numbers, and of the `most` that differ most in mean and in spread."""
    (mean, scatter), (other_mean, other_scatter) = map(moments, vectors.sides)
    with np.errstate(all="ignore"):
        gaps = (mean - other_mean) ** 2 / (scatter + other_scatter), np.abs(np.log(scatter / other_scatter))
    best = [np.argsort(-np.nan_to_num(gap), kind="stable")[:most] for gap in gaps]
    places = np.unique(np.concatenate([np.arange(min(most, vectors.width)), *best]))
    return [name_at(vectors.arrays, place) for place in places.tolist()]
