"""Whole numbers and bytes that are packed bit vectors, in which one bit can tell more than the size."""

import numpy as np

from madp_audit.auditing.attacks.screening import contrasts, z_scores
from madp_audit.auditing.scores import Flag, Score
from madp_audit.auditing.scores.digits import flag
from madp_audit.auditing.scores.score import Floats

_MOST_PLACES = 96
_SMALLEST_MASK = 16
_STRIKING = 4.5
_MOST_FLAGS = 8
_GLANCE = 64


def telling_flags(scores: list[Score], sides: tuple[Floats, Floats]) -> list[Score]:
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
