"""Noticing that the rows of a batch share noise, such as one threshold, and so are not independent.

This only decides how the target is called, and certifies nothing, so an approximate test will do.
"""

import numpy as np

from madp_audit.auditing.outcomes import Outcomes
from madp_audit.auditing.targets import BatchRaised

_BLOCKS_COMPARED = 4
_MOST_CELLS_A_BLOCK = 2**14
# Chi-squared with three degrees of freedom passes this about once in 1e12 times.
_CLEAR = 60.0


class RowsShareNoise(BatchRaised):
    """A call for many draws gave dependent ones. Draw them one at a time."""


def blocks_differ(outcomes: Outcomes, block: int) -> bool:
    """Whether the first batches of `block` rows on one input seem to follow different laws."""
    count = min(len(outcomes) // block, _BLOCKS_COMPARED)
    if count < 2:
        return False
    rows = min(block, max(_MOST_CELLS_A_BLOCK * len(outcomes) // max(len(outcomes.leaves), 1), 32))
    compared = outcomes.take((np.arange(count)[:, None] * block + np.arange(rows)).ravel())
    summaries = (compared.reduce(np.add), compared.reduce(np.maximum), compared.form_of_row)
    return any(_kruskal_wallis(values, count) > _CLEAR for values in summaries)


def _kruskal_wallis(values: np.ndarray, groups: int) -> float:
    # SciPy's is not used, because every audit would have to import scipy.stats.
    _, places, ties = np.unique(values, return_inverse=True, return_counts=True)
    ranks = (np.cumsum(ties) - ties / 2)[places].reshape(groups, -1)
    return float(ranks.size * ranks.mean(axis=1).var() / ranks.var()) if len(ties) > 1 else 0.0
