"""64-bit hashes of rows, the same in every process."""

import hashlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from madp_audit.auditing.outcomes.batch import Outcomes

Hashes = NDArray[np.uint64]

_ODD = np.uint64(0x9E3779B97F4A7C15)
# Wider outcomes are hashed in slices, which fit the cache.
_SLICE = 2**14


def _mixed(words: Hashes) -> Hashes:
    """The finaliser of SplitMix64."""
    words = (words ^ (words >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    words = (words ^ (words >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return words ^ (words >> np.uint64(31))


def _salts(places: NDArray[Any]) -> Hashes:
    return _mixed((places.astype(np.uint64) + np.uint64(1)) * _ODD)


def row_hashes(bins: NDArray[np.int64]) -> Hashes:
    """Of rows of small whole numbers."""
    return (bins.view(np.uint64) * (_salts(np.arange(bins.shape[1])) | np.uint64(1))).sum(axis=1)


def outcome_hashes(outcomes: Outcomes) -> Hashes:
    """Equal for outcomes with the same form and the same bits."""
    digests = [hashlib.blake2b(ascii(form).encode(), digest_size=8).digest() for form in outcomes.forms]
    hashes = np.frombuffer(b"".join(digests), dtype="<u8")[outcomes.form_of_row]
    if (grid := outcomes.grid) is not None and grid.shape[1] > _SLICE:
        for start in range(0, grid.shape[1], _SLICE):
            words = grid[:, start : start + _SLICE].view(np.uint64)
            hashes = hashes + _mixed(words + _salts(start + np.arange(words.shape[1]))).sum(axis=1)
        return hashes
    places = np.arange(len(outcomes.leaves)) - np.repeat(outcomes.starts, outcomes.widths)
    totals = np.zeros(len(places) + 1, dtype=np.uint64)
    np.cumsum(_mixed(outcomes.leaves.view(np.uint64) + _salts(places)), out=totals[1:])
    return hashes + totals[outcomes.starts + outcomes.widths] - totals[outcomes.starts]
