"""Attacks on whole numbers and bytes that are packed bit vectors, where a bit can tell more than the size."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from madp_audit.auditing.attacks.family import Attack
from madp_audit.auditing.attacks.features import contrasts, one_at_a_time, z_scores
from madp_audit.auditing.attacks.score import Score
from madp_audit.auditing.binning import Floats
from madp_audit.auditing.outcomes import Outcomes

if TYPE_CHECKING:
    from madp_audit.auditing.attacks.training import Training

# Rounds to a whole number at a point that no usual grid has.
_OFF_CENTRE = 2**-1.5

_MOST_PLACES = 96
_SMALLEST_MASK = 16
_STRIKING = 4.5
_MOST_FLAGS = 8
_GLANCE = 64


@dataclass(frozen=True)
class Flag(Score):
    """The binary digit of a whole number that is worth 2**place."""

    kind = "flag"
    of: Score
    place: int

    def __call__(self, outcomes: Outcomes) -> Floats:
        return flag(self.of(outcomes), self.place)

    def __str__(self) -> str:
        return f"bit {self.place} of {self.of}"

    def phrase(self, low: float | None, high: float | None) -> str:
        if (low, high) in ((1, None), (None, 1)):
            return f"{self} is {int(high is None)}"
        return super().phrase(low, high)


def flag(values: Floats, place: int) -> Floats:
    """The binary digit at `place`. It rounds first, so that 2.9999999999999996 and 3.0 stay together."""
    with np.errstate(invalid="ignore"):
        shifted = np.floor(np.ldexp(np.floor(values + _OFF_CENTRE), -place))
        return shifted - 2 * np.floor(shifted / 2)


SCORES = (Flag,)


def fit(training: "Training") -> list[Attack]:
    """An attack on each leaking bit that passes screening."""
    return one_at_a_time(training.flags)


def leaking_flags(scores: list[Score], sides: tuple[Floats, Floats]) -> list[Score]:
    """The bits that differ between the inputs, of those columns in which a low bit says more than size."""
    glance = np.nan_to_num(np.concatenate([side[:_GLANCE] for side in sides]), posinf=-1, neginf=-1)
    whole = ((glance >= 0) & (glance == np.floor(glance))).all(axis=0)
    masks = np.flatnonzero(whole & (np.ptp(glance.clip(0), axis=0) >= _SMALLEST_MASK))
    if not len(masks):
        return []
    first, second = (side[:, masks] for side in sides)
    places = range(min(int(glance[:, masks].max()).bit_length(), _MOST_PLACES))
    ones = [np.array([(flag(side, k) == 1).sum(axis=0) for k in places]) for side in (first, second)]
    z = z_scores(ones[0], ones[1], len(first), len(second))
    if z.max() <= _STRIKING:
        return []
    z[:, z.max(axis=0) < 0.8 * contrasts(first, second).max(axis=0)] = 0
    best = np.argsort(-z, axis=None, kind="stable")[:_MOST_FLAGS]
    found = zip(*np.unravel_index(best, z.shape), strict=True)
    return [
        Flag(scores[masks[column]], int(place)) for place, column in found if z[place, column] > _STRIKING
    ]
