"""Fisher's exact test of whether an event's chance differs between two sets of draws."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

# The exact tail is slow. Leaving it out for counts this near their mean can only spare alarms.
_PLAINLY_ALIKE = 1.0


def shifts(
    before: ArrayLike, before_draws: int, now: ArrayLike, draws: int, level: float
) -> NDArray[np.intp]:
    """1 for each count of hits that rose, -1 for each that fell, and otherwise 0.

    An event whose chance is unchanged gets 1 or -1 with probability at most `level`.
    """
    from scipy.stats import hypergeom

    (old, new), places = np.unique(np.array([before, now], dtype=np.int64), axis=1, return_inverse=True)
    total = before_draws + draws
    share = (old + new) / total
    spread = np.sqrt(share * (1 - share) * draws * before_draws / total)
    far = np.abs(new - share * draws) > _PLAINLY_ALIKE * spread
    pooled = (total, (old + new)[far], draws)
    rose, fell = hypergeom.sf(new[far] - 1, *pooled), hypergeom.cdf(new[far], *pooled)
    signs = np.zeros(len(new), dtype=np.intp)
    signs[far] = (rose <= level / 2).astype(int) - (fell <= level / 2)
    return signs[places.ravel()]
