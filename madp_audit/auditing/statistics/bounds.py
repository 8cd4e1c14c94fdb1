"""Exact confidence bounds on a binomial chance.

The limits come from Boost's incomplete beta function, which SciPy has in both tails from 1.12 on. Its inverse
can be far off or NaN, so each limit is checked with the forward function, and found by bisection if it fails.
The forward function's own error reaches 2e-4 of the tail at trillions of draws, which moving each limit
outwards by 1e-9 of itself covers.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

Floats = NDArray[np.float64]

# Boost's tails are those of a chance that is a few last places off, so each limit moves outwards by this.
_ROUNDING = 1e-9


def binomial_lower(hits: ArrayLike, draws: ArrayLike, alpha: ArrayLike) -> Any:
    """Clopper-Pearson: the chance is below this with probability at most alpha."""
    k, n, level = np.broadcast_arrays(*(np.asarray(x, dtype=float) for x in (hits, draws, alpha)))
    a, b = np.maximum(k, 1), n - k + 1
    bound = special.betaincinv(a, b, level) * (1 - _ROUNDING)
    bound = _checked(bound, lambda p: special.betainc(a, b, p), level, safe_end=0.0)
    return np.where(k > 0, bound, 0.0)[()]


def binomial_upper(hits: ArrayLike, draws: ArrayLike, alpha: ArrayLike) -> Any:
    """Clopper-Pearson: the chance is above this with probability at most alpha."""
    k, n, level = np.broadcast_arrays(*(np.asarray(x, dtype=float) for x in (hits, draws, alpha)))
    a, b = k + 1, np.maximum(n - k, 1)
    bound = np.minimum(special.betainccinv(a, b, level) * (1 + _ROUNDING), 1.0)
    bound = _checked(bound, lambda p: special.betaincc(a, b, p), level, safe_end=1.0)
    return np.where(k < n, bound, 1.0)[()]


def _checked(bound: Floats, tail: Any, level: Floats, safe_end: float) -> Floats:
    """SciPy's inverse is far off for some arguments (1000 hits in 1e9), so the forward tail decides."""
    reached = tail(bound)
    wrong = ~((reached <= level) & (reached >= level * 0.99))
    if not wrong.any():
        return bound
    # Bisect on bit patterns, which order the positive floats and so reach every magnitude.
    safe = np.full(level.shape, safe_end).view(np.int64)
    unsafe = np.full(level.shape, 1.0 - safe_end).view(np.int64)
    for _ in range(48):
        middle = np.asarray((safe + unsafe) // 2)
        holds = tail(middle.view(np.float64)) <= level
        safe, unsafe = np.where(holds, middle, safe), np.where(holds, unsafe, middle)
    outwards = 1 + _ROUNDING if safe_end else 1 - _ROUNDING
    return np.where(wrong, np.minimum(safe.view(np.float64) * outwards, 1.0), bound)
