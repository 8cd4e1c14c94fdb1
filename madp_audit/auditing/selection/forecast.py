"""What bound an event seen in pilot draws will probably certify on the final ones.

A smooth estimate of the likelihood ratio along a score says more about tails than their counts do. It is a
penalised logistic regression on the score's normal rank. A Gaussian shift gives a straight line, and pure DP
often one that turns flat in the tail. Each such shape counts as far as the draws support it.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from madp_audit.auditing.statistics.bounds import Floats
from madp_audit.auditing.statistics.evidence import limit, measure
from madp_audit.claims import ApproximateDP, Claim

LEAST_WEIGHT = 1e-5

_KNOTS = 41
_BENDS = (1e-3, 1e-2, 4e-2, 0.15, 0.6, 2.4)
_STEPS, _CONVERGED = 40, 0.02
# In standard deviations of a count.
_CONTRADICTED = 4.0
_FLAT_UP_TO = range(2, 25)
_NEGLIGIBLE = 1e-3
# In standard deviations of the log odds.
_USUAL_STEP = 1.2


@dataclass(frozen=True)
class Goal:
    """The claim to refute, and the level and number of draws that certification will have."""

    claim: Claim
    alpha: float
    final_draws: int

    @cached_property
    def limit(self) -> float:
        return limit(self.claim)

    @cached_property
    def z(self) -> float:
        return max(float(-special.ndtri(self.alpha)), 0.0)

    def chances(
        self, hits: Any, other_hits: Any, draws: Any, caution: Any, other_caution: Any = None
    ) -> tuple[Floats, Floats]:
        """The likely final bounds on p and q, if the pilot flattered the event by `caution` errors.

        Where `other_caution` is less, it holds for q alone.
        """
        p, q = np.minimum(hits / draws[0], 1), np.minimum(other_hits / draws[1], 1)
        final = self.z * np.sqrt(min(draws) / self.final_draws)
        # The nearer p is to delta, the more its error matters.
        delta = self.claim.delta if isinstance(self.claim, ApproximateDP) else 0.0
        leverage = p / np.maximum(p - delta, p / 100 + 1e-300)
        of_p, of_q = leverage**2 * (1 - p) / (hits + 1) + 1e-12, (1 - q) / (other_hits + 1) + 1e-12
        share = of_p / (of_p + of_q)
        z_p, z_q = (caution + final) * np.sqrt(share), (caution + final) * np.sqrt(1 - share)
        if other_caution is not None:
            apart = other_caution < caution
            z_p, z_q = np.where(apart, caution + final, z_p), np.where(apart, other_caution + final, z_q)
        return _wilson(p, draws[0], -z_p), _wilson(q, draws[1], z_q)

    def weight(self, p: float, q: float) -> float:
        """The share of the final bound's variance that will come from p."""
        errors = [np.sqrt((c * (1 - c) + 1 / self.final_draws) / self.final_draws) for c in (p, q)]
        p, q = min(p + errors[0], 1 - errors[0]), q + errors[1] / 2
        changes = measure(self.claim, np.array([p, p + errors[0], p]), np.array([q, q, q + errors[1]]))
        of_p, of_q = (changes[1:] - changes[0]) ** 2 + 1e-30
        return float(np.clip(np.nan_to_num(of_p / (of_p + of_q), nan=0.5), LEAST_WEIGHT, 1 - LEAST_WEIGHT))


def _wilson(chance: Floats, draws: float, z: Floats) -> Floats:
    step = z * z / draws
    spread = z * np.sqrt(np.maximum(chance * (1 - chance), 0) / draws + step / (4 * draws))
    return (chance + step / 2 + spread) / (1 + step)


@dataclass(frozen=True)
class Tails:
    """For each cut: the expected hits of its tail on each side, and the standard error of their log ratio."""

    hits: Floats
    error: Floats


def smooth_tails(counts: NDArray[np.int64], *, may_flatten: bool) -> Tails:
    """The smoothed lower tails and then the upper ones. `counts` has shape (2, cells)."""
    totals = counts.sum(axis=0).astype(float)
    ranks = special.ndtri((np.cumsum(totals) - totals / 2 + 0.5) / (totals.sum() + 1))
    knots = np.linspace(ranks[0], ranks[-1], _KNOTS)
    basis = np.maximum(1 - np.abs(ranks[:, None] - knots) / (knots[1] - knots[0]), 0)
    odds = _best_odds(basis, counts)
    lower = _Linearised(basis, counts, odds).lower_tails(may_flatten)
    upper = _Linearised(basis[::-1, ::-1], counts[:, ::-1], odds[::-1]).lower_tails(may_flatten)
    lower, upper = _held_to_counts(lower, counts), _held_to_counts(upper, counts[:, ::-1])
    return Tails(np.hstack((lower.hits, upper.hits[:, ::-1])), np.hstack((lower.error, upper.error[::-1])))


@cache
def _prior(free: int, bend: float) -> tuple[Floats, float]:
    """The precision of the heights at `free` knots, and its log determinant."""
    differences = np.diff(np.eye(free), n=2, axis=0)
    precision = differences.T @ differences / bend**2 + 1e-3 / free * np.eye(free)
    return precision, float(np.linalg.slogdet(precision)[1])


def _best_odds(basis: Floats, counts: NDArray[np.int64]) -> Floats:
    """Each cell's log odds under the bend with the greatest marginal likelihood."""
    fits, heights = [], np.zeros(_KNOTS)
    for bend in _BENDS:
        penalty, log_determinant = _prior(_KNOTS, bend)
        heights, fit, precision = _fit(basis, counts, penalty, heights)
        fits.append((fit + (log_determinant - np.linalg.slogdet(precision)[1]) / 2, basis @ heights))
    return max(fits, key=lambda fit: fit[0])[1]


def _fit(
    basis: Floats, counts: NDArray[np.int64], penalty: Floats, heights: Floats
) -> tuple[Floats, float, Floats]:
    """The best heights, their penalised log likelihood and their precision, by Newton's method."""
    totals = counts.sum(axis=0)

    def likelihood(heights: Floats) -> float:
        odds = basis @ heights
        return float(counts[0] @ odds - totals @ np.logaddexp(0, odds) - heights @ penalty @ heights / 2)

    fit = likelihood(heights)
    for _ in range(_STEPS):
        share = special.expit(basis @ heights)
        precision = (basis.T * (totals * share * (1 - share))) @ basis + penalty
        step = np.linalg.solve(precision, basis.T @ (counts[0] - totals * share) - penalty @ heights)
        # Where the two inputs hardly overlap the likelihood is all but flat, and a full step overshoots.
        while (better := likelihood(heights + step)) < fit and np.abs(step).max() > _CONVERGED:
            step /= 2
        heights, fit = heights + step, better
        if np.abs(step).max() <= _CONVERGED:
            break
    return heights, fit, precision


def _held_to_counts(tails: Tails, counts: NDArray[np.int64]) -> Tails:
    """Lower tails, but with the plain counts wherever those contradict the fit."""
    seen = np.cumsum(counts, axis=1)[:, :-1]
    # The square root of a Poisson count has a standard deviation of one half.
    wrong = ~(2 * np.abs(np.sqrt(tails.hits) - np.sqrt(seen)) < _CONTRADICTED).all(axis=0)
    plain_error = np.sqrt((1 / (seen + 0.5)).sum(axis=0))
    # Half a hit is added, or no caution would move a count of 0, and a lucky run in a far tail would win.
    return Tails(np.where(wrong, seen + 0.5, tails.hits), np.where(wrong, plain_error, tails.error))


class _Linearised:
    """The regression as weighted least squares around `odds`, so that each shape takes one solve."""

    def __init__(self, basis: Floats, counts: NDArray[np.int64], odds: Floats) -> None:
        self._basis, self._totals = basis, counts.sum(axis=0)
        share = special.expit(odds)
        self._step = _USUAL_STEP * np.sqrt(np.cov(odds, aweights=self._totals)) + 1e-6
        self._weights = self._totals * share * (1 - share)
        self._pull = self._weights * odds + counts[0] - self._totals * share

    def lower_tails(self, may_flatten: bool) -> Tails:
        starts = {0: 0.0} | dict.fromkeys(_FLAT_UP_TO if may_flatten else (), -np.log(len(_FLAT_UP_TO)))
        shapes = [shape for start, log_prior in starts.items() for shape in self._shapes(start, log_prior)]
        weights = special.softmax([shape[0] for shape in shapes])
        kept = np.flatnonzero(weights > _NEGLIGIBLE)
        tails, weights = [self._tails(*shapes[i][1:]) for i in kept], weights[kept] / weights[kept].sum()
        log_hits = np.log([tail.hits for tail in tails])
        ratios = log_hits[:, 0] - log_hits[:, 1]
        variance = weights @ (np.square([tail.error for tail in tails]) + (ratios - weights @ ratios) ** 2)
        return Tails(np.exp(np.tensordot(weights, log_hits, 1)), np.sqrt(variance))

    def _shapes(self, start: int, log_prior: float) -> list[tuple[float, Floats, Floats, Floats]]:
        """Flat before the knot `start`, at each bend: (log evidence, basis, heights, their precision)."""
        flat = self._basis[:, :start].sum(axis=1, keepdims=True)
        basis = np.hstack((flat, self._basis[:, start:]))
        information, pull, shapes = (basis.T * self._weights) @ basis, basis.T @ self._pull, []
        for bend in _BENDS:
            penalty, log_determinant = _prior(_KNOTS - start, bend)
            precision = information.copy()
            precision[1:, 1:] += penalty
            # The flat part may lie a step away from the rest.
            precision[:2, :2] += np.array([[1, -1], [-1, 1]]) / self._step**2
            heights = np.linalg.solve(precision, pull)
            evidence = (heights @ pull + log_determinant - np.linalg.slogdet(precision)[1]) / 2
            shapes.append((float(evidence + log_prior), basis, heights, precision))
        return shapes

    def _tails(self, basis: Floats, heights: Floats, precision: Floats) -> Tails:
        share = special.expit(basis @ heights)
        hits = np.cumsum([self._totals * share, self._totals * (1 - share)], axis=1)[:, :-1] + 1e-9
        slopes = np.cumsum((self._totals * share * (1 - share))[:, None] * basis, axis=0)[:-1]
        slopes *= (1 / hits).sum(axis=0)[:, None]
        return Tails(hits, np.sqrt(np.abs(((slopes @ np.linalg.inv(precision)) * slopes).sum(axis=1))))
