"""Testing draws against the law that was declared for them.

Under that law the ranks of the draws are independent and uniform, so every count below is binomial with a
known chance. Each gets an exact test, and the tests share alpha.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import special

from madp_audit.auditing.bounds import Floats
from madp_audit.auditing.outcomes import Outcomes
from madp_audit.auditing.outcomes.alphabet import UNDECLARED, Alphabet, describe
from madp_audit.mechanisms import Additive, Mechanism
from madp_audit.mechanisms.discrete import GridNoise

_TAILS = np.array([1e-5, 1e-4, 1e-3, 0.004, 0.015, 0.04, 0.08, 0.14, 0.22, 0.3, 0.38, 0.45, 0.49])
_MOST_PAIRED = 1024
_FINE_BINS = 64
# Of the noise's scale. No test sees a finer rounding, and a coarser one could hide too little noise.
_FINEST_STEP, _COARSEST_STEP = 1e-9, 0.25

Counts = tuple[str, Any, Any, int]


def departure(
    declared: Mechanism, x: Any, outcomes: Outcomes, alpha: float, rng: np.random.Generator
) -> str | None:
    """In words, how the draws on `x` contradict the law. If they follow it, None with chance 1 - alpha."""
    possible, values = _as_declared(declared, x, outcomes)
    if possible.all():
        ranks = _ranks(declared, values, x, rng)
        possible = np.isnan(ranks).sum(axis=1) == 0
    if not possible.all():
        return f"the declared law cannot give the output {describe(outcomes, int(np.argmin(possible)))}"
    families = list(_counts(ranks)) if ranks.size else []
    for words, hits, chances, draws in families:
        tails = np.minimum(special.bdtr(hits, draws, chances), special.bdtrc(hits - 1, draws, chances))
        worst = np.unravel_index(np.argmin(tails), tails.shape)
        if 2 * tails[worst] * tails.size * len(families) <= alpha:
            expected = draws * np.broadcast_to(chances, tails.shape)[worst]
            found = f"{words.format(*worst)} {hits[worst]:,} times in {draws:,}"
            return f"{found}, where the declared law expects {expected:,.6g}"
    return None


def _as_declared(declared: Mechanism, x: Any, outcomes: Outcomes) -> tuple[np.ndarray, np.ndarray]:
    if not hasattr(declared, "values"):
        return outcomes.shaped_like(np.shape(declared(x, np.random.default_rng(0))))
    places, _ = Alphabet(declared.values).match(outcomes)
    return places != UNDECLARED, np.fromiter(declared.values, dtype=object)[places]


def _ranks(declared: Mechanism, values: np.ndarray, x: Any, rng: np.random.Generator) -> Floats:
    """A float stands for all the reals that round to it, which matters for a float32 or a large input."""
    ranks = declared.ranks(values, x, rng)
    if type(declared) is not Additive or declared.symmetric or isinstance(declared.noise, GridNoise):
        return ranks
    exact, noise = values.reshape(ranks.shape), declared.noise
    with np.errstate(all="ignore"):
        stored = exact.astype(np.float32) if np.array_equal(exact.astype(np.float32), exact) else exact
        steps = [np.nextafter(stored, stored.dtype.type(end)) - exact for end in (-np.inf, np.inf)]
    if not _FINEST_STEP < steps[1].max(initial=0) / noise.scale <= _COARSEST_STEP:
        return ranks
    low, high = (noise.cdf(exact - np.asarray(x, dtype=float).ravel() + step / 2) for step in steps)
    return np.where(np.isnan(ranks) & (high <= low), np.nan, low + rng.random(low.shape) * (high - low))


def _counts(ranks: Floats) -> Iterator[Counts]:
    draws, width = ranks.shape
    low = np.array([(ranks < tail).sum(axis=0) for tail in _TAILS]).T
    high = np.array([(ranks > 1 - tail).sum(axis=0) for tail in _TAILS]).T
    hits = np.hstack((low, high, low + high, (ranks < 0.5).sum(axis=0)[:, None]))
    chances = np.concatenate((_TAILS, _TAILS, 2 * _TAILS, [0.5]))
    yield "the noise fell in one of its tails", hits.sum(axis=0), chances, ranks.size
    bins = np.bincount((ranks.ravel() * _FINE_BINS).astype(int).clip(0, _FINE_BINS - 1), minlength=_FINE_BINS)
    yield (
        f"the noise fell in slice {{}} of {_FINE_BINS} equally likely ones",
        bins,
        1 / _FINE_BINS,
        ranks.size,
    )
    if width > 1:
        yield "the noise on coordinate {} fell in one of its tails", hits, chances, draws
        yield from _agreements(ranks[:, :_MOST_PAIRED] < 0.5, "sign")
        yield from _agreements(np.abs(ranks[:, :_MOST_PAIRED] - 0.5) < 0.25, "size")
    if width > _MOST_PAIRED:
        yield from _agreements_at_strides(ranks < 0.5)


def _agreements_at_strides(coins: np.ndarray) -> Iterator[Counts]:
    """Noise that is broadcast or tiled comes again at a distance that divides the number of coordinates."""
    draws, width = coins.shape
    same = (coins[:, 1:] == coins[:, :-1]).sum(axis=0)
    yield "the noise on coordinate {} and on the next agreed in sign", same, 0.5, draws
    for stride in (np.flatnonzero(width % np.arange(1, width // 2 + 1) == 0) + 1).tolist():
        agree = coins[:, stride:] == coins[:, :-stride]
        yield (
            f"the noise on coordinates {stride} apart agreed in sign",
            np.array([agree.sum()]),
            0.5,
            agree.size,
        )


def _agreements(coins: np.ndarray, quality: str) -> Iterator[Counts]:
    signs = np.where(coins, np.float32(1), np.float32(-1))
    same = np.rint((signs.T @ signs + len(coins)) / 2).astype(np.int64)
    np.fill_diagonal(same, len(coins) // 2)
    yield f"the noise on coordinates {{}} and {{}} agreed in {quality}", same, 0.5, len(coins)
