"""Where an event on a score may begin and end."""

import math

import numpy as np
from numpy.typing import NDArray

from madp_audit.auditing.binning import Gaps, resolution_of
from madp_audit.auditing.statistics.bounds import Floats

_EVERY_GAP_UP_TO = 160
_LOGIT_STEP = 0.125
_PAST_AN_EDGE = np.array([0, 2, 4, 8, 16, 32])


def telling_edges(sides: list[Floats], resolution: float | None) -> Floats:
    both = np.concatenate(sides)
    gaps = Gaps(both, resolution_of(both) if resolution is None else resolution)
    return gaps.edges(gaps.ranks if len(gaps) <= _EVERY_GAP_UP_TO else _telling_ranks(gaps, sides))


def _telling_ranks(gaps: Gaps, sides: list[Floats]) -> Floats:
    """Finer towards both ends, around tied values, and where either input's draws end."""
    size = len(gaps.values)
    ranks = [
        size / (1 + np.exp(np.arange(-math.log(size), math.log(size), _LOGIT_STEP))),
        gaps.around_atoms(16),
    ]
    for values in (side[np.isfinite(side)] for side in sides):
        if len(values):
            ranks.append(np.searchsorted(gaps.values, values.min()) - _PAST_AN_EDGE)
            ranks.append(np.searchsorted(gaps.values, values.max(), side="right") + _PAST_AN_EDGE)
    return np.concatenate(ranks)


def off_the_edges(counts: NDArray[np.int64], start: int, stop: int) -> tuple[int, int]:
    """The other input's support reaches a little past its last draw, so give up a few hits to clear it."""
    own = counts[0, start:stop]
    spare = min(own.sum() / 5, 20)
    front = int((np.cumsum(own) <= spare).sum()) if start > 0 else 0
    back = int((np.cumsum(own[::-1]) <= spare).sum()) if stop < counts.shape[1] - 1 else 0
    return start + front, stop - back
