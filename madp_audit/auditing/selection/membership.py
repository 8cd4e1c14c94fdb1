"""Learning from a few canaries what a score says about its coin. It affects power only."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy import special

from madp_audit.auditing.statistics.bounds import Floats

Places = NDArray[np.intp]
Coins = NDArray[np.bool_]

_COST_OF_A_WEIGHT = 2.5  # in log likelihood
_RIDGE = 0.02
_KNOTS = (-2.0, -1.0, 0.0, 1.0, 2.0)
_MOST_STEPS = 32


def log_odds(scores: Floats, known: Places, coins: Coins) -> Floats:
    """For each score, the log odds that its canary is a member, by the model that fits the known coins best.

    scores: in ascending order, with NaN last.
    known: ascending places in `scores`, whose canaries have these `coins`.
    """
    ties = tie_groups(scores)
    fits = []
    for features in _feature_sets(scores, ties):
        weights, fit = _logistic(np.column_stack([each[known] for each in features]), coins)
        fits.append((fit - _COST_OF_A_WEIGHT * len(features), features, weights))
    fit, features, weights = max(fits, key=lambda each: each[0])
    smooth = sum((weight * each for weight, each in zip(weights, features, strict=True)), np.zeros(1))
    cuts, step_fit = _steps(ties[known], coins)
    if step_fit - _COST_OF_A_WEIGHT <= fit:
        return smooth
    # Within a step, the smooth model decides the order.
    return _step_odds(scores, known, coins, cuts) + 1e-6 * smooth


def tie_groups(scores: Floats) -> Places:
    """Number ascending scores so that equal ones, and all NaNs, share a number."""
    return np.append(0, np.cumsum((scores[1:] != scores[:-1]) & ~np.isnan(scores[:-1])))


def _feature_sets(scores: Floats, ties: Places) -> Iterator[list[Floats]]:
    """Lines and curves in the score itself, and in the normal quantile of its rank."""
    sizes = np.bincount(ties)
    z = special.ndtri((np.cumsum(sizes) - sizes / 2) / scores.size)[ties]
    missing = np.isnan(scores)
    base = [np.ones(scores.size), *([missing.astype(float)] if missing.any() else [])]
    yield [*base, z]
    yield [*base, z, *(np.maximum(z - knot, 0) for knot in _KNOTS)]
    finite = scores[np.isfinite(scores)]
    if finite.size:
        low, middle, high = (finite[finite.size * share // 6] / 2 for share in (1, 3, 5))
        with np.errstate(all="ignore"):
            x = np.clip(np.nan_to_num((scores / 2 - middle) / (high - low) * 2), -8, 8)
        yield [*base, x]
        yield [*base, x, x * x]


def _logistic(features: Floats, coins: Coins) -> tuple[Floats, float]:
    """Ridge logistic regression by Newton's method: the weights, and their penalised log likelihood."""
    signs, weights = np.where(coins, 1.0, -1.0), np.zeros(features.shape[1])

    def fit(weights: Floats) -> float:
        return float(special.log_expit(signs * (features @ weights)).sum() - _RIDGE * weights @ weights / 2)

    best = fit(weights)
    for _ in range(30):
        chances = special.expit(features @ weights)
        curvature = features.T * (chances * (1 - chances)) @ features + _RIDGE * np.eye(weights.size)
        step = np.linalg.solve(curvature, features.T @ (coins - chances) - _RIDGE * weights)
        while (reached := fit(weights + step)) < best - 1e-6:
            step /= 2
        weights, gain, best = weights + step, reached - best, reached
        if gain < 1e-3:
            break
    return weights, best


def _steps(ties: Places, coins: Coins) -> tuple[list[int], float]:
    """Cut the coins into stretches of one chance each: the edges, and the penalised log likelihood."""
    members = np.append(0, np.cumsum(coins))

    def fit(start: Places | int, end: Places | int) -> Floats:
        hits, size = members[end] - members[start], np.subtract(end, start)
        return special.xlogy(hits, hits / size) + special.xlogy(size - hits, 1 - hits / size)

    cuts, waiting = [0, coins.size], [(0, coins.size)]
    total = float(fit(0, coins.size))
    while waiting and len(cuts) <= _MOST_STEPS:
        start, end = waiting.pop(0)
        places = start + 1 + np.flatnonzero(np.diff(ties[start:end]))
        # Few cuts lie near an end, so they cost less. That is where a few exposed canaries gather.
        costs = np.log(np.minimum(places - start, end - places)) + math.log(math.log(end - start + 2)) + 0.5
        gains = fit(start, places) + fit(places, end) - fit(start, end) - costs
        if gains.max(initial=0.0) > 0:
            cut = int(places[gains.argmax()])
            cuts.append(cut)
            total += float(gains.max())
            waiting += [(start, cut), (cut, end)]
    return sorted(cuts), total


def _step_odds(scores: Floats, known: Places, coins: Coins, cuts: list[int]) -> Floats:
    """The steps' log odds for every score. Each edge goes in the widest gap between two known canaries."""
    edges = [0]
    for cut in cuts[1:-1]:
        between = scores[known[cut - 1] : known[cut] + 1]
        with np.errstate(all="ignore"):
            gaps = np.where(np.diff(tie_groups(between)), np.nan_to_num(np.diff(between), nan=np.inf), 0)
        edges.append(int(known[cut - 1] + 1 + gaps.argmax()))
    hits, sizes = np.add.reduceat(coins.astype(float), cuts[:-1]), np.diff(cuts)
    return np.repeat(np.log((hits + 0.1) / (sizes - hits + 0.1)), np.diff([*edges, scores.size]))
