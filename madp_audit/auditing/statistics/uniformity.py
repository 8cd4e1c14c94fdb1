"""Exact tests that a table of ranks, with a row for each draw, is independent and uniform.

Nearly every statistic here is then a binomial count with a known chance. The tests share alpha.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from madp_audit.auditing.statistics.bounds import Floats

_TAILS = np.array([1e-5, 1e-4, 1e-3, 0.004, 0.015, 0.04, 0.08, 0.14, 0.22, 0.3, 0.38, 0.45, 0.49])
_TAIL_CHANCES = np.concatenate((_TAILS, _TAILS, 2 * _TAILS, [0.5]))
_SLICES = 64
_MOST_PAIRED, _MOST_CROSSED, _MOST_GRIDDED, _MOST_PATTERNED = 1024, 256, 8, 10
_GRID = 8
_MOST_IN_SPECTRUM = 2048
_MOST_STEPS_FOR_RANK = 2e8
_LEAST_RANK = 1e-16
_MOST_ROWS_MATCHED = 256
_IN_TAILS = "the noise on coordinate {} fell in one of its tails"


class _Counts(NamedTuple):
    """Each of `hits` is out of `trials`. Its place among them fills the braces in `words`."""

    words: str
    hits: Any
    chances: Any
    trials: int


def nonuniformity(ranks: Floats, shape: tuple[int, ...], alpha: float, *, joint: bool) -> str | None:
    """In words, how the ranks fail. If they are independent and uniform, None with chance 1 - alpha.

    shape: that of one draw's noise. joint: also compare coordinates with each other, which costs more.
    """
    if not ranks.size:
        return None
    families, wide = list(_single("the noise", ranks.ravel())), ranks.shape[1] > 1
    if wide:
        scores = special.ndtri(ranks.clip(_LEAST_RANK, 1 - _LEAST_RANK))
        families.append(_Counts(_IN_TAILS, tail_hits(ranks), _TAIL_CHANCES, len(ranks)))
        families += _whole_rows(ranks, scores)
        if joint:
            families += [*_pairs(ranks), *_patterns(ranks), *_arrays(scores, shape)]
    level = alpha / (len(families) + 2)
    found = next(filter(None, (_surprise(counts, level) for counts in families)), None)
    if found or not (wide and joint):
        return found
    return _copies(ranks, level) or _spectrum(scores, level)


def coordinate_tails(hits: Any, draws: int, alpha: float) -> str | None:
    """As `nonuniformity`, for each coordinate by itself, from the sum of `tail_hits` over that many draws."""
    return _surprise(_Counts(_IN_TAILS, hits, _TAIL_CHANCES, draws), alpha)


def _surprise(counts: _Counts, alpha: float) -> str | None:
    hits, trials = np.asarray(counts.hits), counts.trials
    chances = np.broadcast_to(counts.chances, hits.shape)
    # Among counts with one chance, only the least and the greatest can be the most surprising.
    table = np.arange(hits.size).reshape(-1, np.size(counts.chances))
    ends = np.stack((hits.ravel()[table].argmin(axis=0), hits.ravel()[table].argmax(axis=0)))
    places = np.take_along_axis(table, ends, axis=0).ravel()
    k, p = hits.ravel()[places], chances.flat[places]
    tails = np.minimum(special.bdtr(k, trials, p), special.bdtrc(k - 1, trials, p))
    worst = int(np.argmin(tails))
    if not 2 * tails[worst] * hits.size <= alpha:
        return None
    words = counts.words.format(*np.unravel_index(places[worst], hits.shape))
    return (
        f"{words} {k[worst]:,} times in {trials:,}, where the declared law expects {trials * p[worst]:,.6g}"
    )


def tail_hits(ranks: Floats) -> np.ndarray:
    """For each column, the counts that `_TAIL_CHANCES` are the chances of."""
    low = np.array([(ranks < tail).sum(axis=0) for tail in _TAILS]).T
    high = np.array([(ranks > 1 - tail).sum(axis=0) for tail in _TAILS]).T
    return np.hstack((low, high, low + high, (ranks < 0.5).sum(axis=0)[:, None]))


def _slices(ranks: Floats, count: int) -> np.ndarray:
    return (ranks * count).astype(int).clip(0, count - 1)


def _single(subject: str, ranks: Floats) -> Iterator[_Counts]:
    yield _Counts(
        f"{subject} fell in one of its tails", tail_hits(ranks[:, None])[0], _TAIL_CHANCES, len(ranks)
    )
    fine = np.bincount(_slices(ranks, _SLICES), minlength=_SLICES)
    for hits in (fine, fine.reshape(_GRID, -1).sum(axis=1)):
        words = f"{subject} fell in slice {{}} of {len(hits)} equally likely ones"
        yield _Counts(words, hits, 1 / len(hits), len(ranks))


def _whole_rows(ranks: Floats, scores: Floats) -> Iterator[_Counts]:
    """Noise that is normalised, centred or clipped as a whole can look right on every coordinate."""
    width = ranks.shape[1]
    outer = (2 * np.minimum(ranks, 1 - ranks)).clip(_LEAST_RANK, 1)
    yield from _single("the length of a draw's noise", special.chdtr(width, (scores**2).sum(axis=1)))
    # For Laplace noise this sum is the L1 length.
    yield from _single("the size of a draw's noise", special.gammainc(width, -np.log(outer).sum(axis=1)))
    yield from _single("the sum of a draw's noise", special.ndtr(scores.sum(axis=1) / math.sqrt(width)))
    yield from _single("the largest noise in a draw", (1 - outer.min(axis=1)) ** width)


def _pairs(ranks: Floats) -> Iterator[_Counts]:
    draws, width = ranks.shape
    signs, sizes = ranks[:, :_MOST_PAIRED] < 0.5, np.abs(ranks[:, :_MOST_PAIRED] - 0.5) < 0.25
    for quality, coins in (("sign", signs), ("size", sizes)):
        same = _agreements(coins, coins)
        np.fill_diagonal(same, draws // 2)
        yield _Counts(f"the noise on coordinates {{}} and {{}} agreed in {quality}", same, 0.5, draws)
    same = _agreements(signs[:, :_MOST_CROSSED], sizes[:, :_MOST_CROSSED])
    yield _Counts("the sign of the noise on coordinate {} went with its size on {}", same, 0.5, draws)
    if width <= _MOST_PAIRED:
        return
    coins = ranks < 0.5
    same = (coins[:, 1:] == coins[:, :-1]).sum(axis=0)
    yield _Counts("the noise on coordinate {} and on the next agreed in sign", same, 0.5, draws)
    # Noise that is broadcast or tiled comes again at a distance that divides the number of coordinates.
    for stride in (np.flatnonzero(width % np.arange(1, width // 2 + 1) == 0) + 1).tolist():
        agree = coins[:, stride:] == coins[:, :-stride]
        yield _Counts(
            f"the noise on coordinates {stride} apart agreed in sign", [agree.sum()], 0.5, agree.size
        )


def _agreements(coins: np.ndarray, others: np.ndarray) -> np.ndarray:
    first, second = (np.where(side, np.float32(1), np.float32(-1)) for side in (coins, others))
    return np.rint((first.T @ second + len(coins)) / 2).astype(np.int64)


def _patterns(ranks: Floats) -> Iterator[_Counts]:
    """Dependence of any kind between two of the first coordinates, or among the signs of several."""
    draws, slices = len(ranks), _slices(ranks[:, :_MOST_GRIDDED], _GRID)
    count, cells = slices.shape[1], _GRID**2
    hits = np.full((count, count, cells), draws // cells)
    for first, second in zip(*np.triu_indices(count, 1), strict=True):
        hits[first, second] = np.bincount(slices[:, first] * _GRID + slices[:, second], minlength=cells)
    words = f"the noise on coordinates {{}} and {{}} fell in one of {cells} equally likely cells"
    yield _Counts(words, hits, 1 / cells, draws)
    signs = ranks[:, :_MOST_PATTERNED] < 0.5
    patterns = 2 ** signs.shape[1]
    hits = np.bincount(signs @ 2 ** np.arange(signs.shape[1]), minlength=patterns)
    yield _Counts("the noise had one and the same pattern of signs", hits, 1 / patterns, draws)
    odd = ((ranks < 0.5).sum(axis=1) % 2).sum()
    yield _Counts("the noise was below its median on an odd number of coordinates", [odd], 0.5, draws)


def _arrays(scores: Floats, shape: tuple[int, ...]) -> Iterator[_Counts]:
    """Noise in the shape of a matrix may be centred along an axis, or have a low rank."""
    shape = tuple(length for length in shape if length > 1)
    if len(shape) < 2 or math.prod(shape) != scores.shape[1]:
        return
    arrays = scores.reshape(-1, *shape)
    for axis, length in enumerate(shape, start=1):
        sums = arrays.sum(axis=axis).ravel() / math.sqrt(length)
        yield from _single("the sum of the noise along an axis", special.ndtr(sums))
    short, long = sorted(shape[-2:])
    matrices = arrays.reshape(-1, *shape[-2:])[: max(int(_MOST_STEPS_FOR_RANK / (long * short**2)), 4)]
    tall = matrices if shape[-2] == long else matrices.swapaxes(1, 2)
    # Bartlett's decomposition: the last column's squared distance from the span of the others is chi-squared.
    distances = np.asarray(np.linalg.qr(tall, mode="r"))[:, -1, -1] ** 2
    yield from _single(
        "the distance of the noise from a lower rank", special.chdtr(long - short + 1, distances)
    )


def _copies(ranks: Floats, alpha: float) -> str | None:
    """Whether any two coordinates always agreed in sign, or never did."""
    signs, width = ranks[:_MOST_ROWS_MATCHED] < 0.5, ranks.shape[1]
    patterns = np.packbits(signs ^ signs[0], axis=0).T
    _, first, which = np.unique(patterns, axis=0, return_index=True, return_inverse=True)
    copies = np.flatnonzero(first[which.ravel()] != np.arange(width))
    if not len(copies) or width**2 * 0.5 ** len(signs) > alpha:
        return None
    original = first[which.ravel()[copies[0]]]
    return f"the sign of the noise on coordinate {original} always gave that on {copies[0]}"


def _spectrum(scores: Floats, alpha: float) -> str | None:
    """Whether the draws together lack noise in some direction, or have too much in one.

    Each extreme singular value of a standard normal matrix passes sqrt(long) +- (sqrt(short) + t) with a
    chance of at most exp(-t^2 / 2): Davidson and Szarek (2001), Theorem II.13.
    """
    tall = scores if len(scores) >= scores.shape[1] else scores.T
    tall = tall[:, :_MOST_IN_SPECTRUM]
    least, most = np.sqrt(np.linalg.eigvalsh(tall.T @ tall)[[0, -1]].clip(0) / len(tall))
    reach = (math.sqrt(tall.shape[1]) + math.sqrt(2 * math.log(2 / alpha))) / math.sqrt(len(tall))
    if 1 - reach <= least and most <= 1 + reach:
        return None
    size = least if least < 1 - reach else most
    return f"in one direction across the coordinates, the noise was {size:.2g} times the declared size"
