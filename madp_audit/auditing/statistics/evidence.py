"""Evidence against a claim, and the measures by which it is weighed.

An event has chance p on one input and q on the other. Every measure rises with p and falls with q, so a bound
on the chances is a bound on the measure.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from scipy import special

from madp_audit.auditing.statistics.bounds import Floats, binomial_lower, binomial_upper
from madp_audit.claims import ApproximateDP, Claim, CurveDP, GaussianDP, ZeroConcentratedDP

_TINY = 1e-300
_ORDERS = 1 + np.geomspace(1e-2, 1e3, 26)
# The part of alpha that bounds each chance on its own, which closes the joint region.
_BOX_SHARE = 0.01
_CELLS = 192
# Scores count as at least minus this, which adds under _FLOOR_SHARE of alpha to the test's level.
_LOWEST_SCORE = 5.0
_FLOOR_SHARE = 1e-6


class Evidence(Protocol):
    """What fresh observations certify about a mechanism. It is all true with probability 1 - alpha."""

    @property
    def alpha(self) -> float: ...

    def epsilon_lower(self, delta: float = 0.0) -> float:
        """A lower bound on the mechanism's epsilon at this delta."""

    def delta_lower(self, epsilon: float) -> float:
        """A lower bound on the mechanism's delta at this epsilon."""

    def certified(self, claim: Claim) -> float:
        """A lower bound on the mechanism's measure, in the units of this kind of claim."""


def refutes(evidence: Evidence, claim: Claim) -> bool:
    return evidence.certified(claim) > limit(claim)


@dataclass(frozen=True)
class EventCounts:
    """How often one event happened on fresh draws: with chance p on one input, and q on the other.

    `weight` is the share of the test that rests on p. Like the event, it is fixed before the draws.
    """

    hits: int
    draws: int
    other_hits: int
    other_draws: int
    alpha: float
    weight: float = 0.5

    def corners(self) -> tuple[Floats, Floats]:
        """With probability 1 - alpha there is an i for which p >= p_low[i] and q <= q_high[i]."""
        return self._corners

    @cached_property
    def _corners(self) -> tuple[Floats, Floats]:
        # The two exact binomial p-values are independent, so their weighted normal scores sum to
        # at most a standard normal (Stouffer). Walk the edge of the region that this test accepts.
        level = min(self.alpha, 0.5)
        limit = -special.ndtri(level * (1 - 2 * _BOX_SHARE - _FLOOR_SHARE))
        box = -special.ndtri(level * _BOX_SHARE)
        w_p, w_q = math.sqrt(self.weight), math.sqrt(1 - self.weight)
        first = min((limit - w_q * box) / w_p, box)
        z_p = np.linspace(max(first, -_LOWEST_SCORE), box, _CELLS + 1)
        z_q = np.minimum((limit - w_p * z_p) / w_q, box)
        # Each cell takes the worse end for both chances; the first corner covers all below the grid.
        z_q = np.maximum(np.concatenate((z_q[:1], z_q[:-1])), -_LOWEST_SCORE)
        p_low = binomial_lower(self.hits, self.draws, special.ndtr(-z_p))
        q_high = binomial_upper(self.other_hits, self.other_draws, special.ndtr(-z_q))
        return p_low, q_high

    def epsilon_lower(self, delta: float = 0.0) -> float:
        """No smaller epsilon gives p <= e^epsilon q + delta."""
        p_low, q_high = self.corners()
        ratio = float(np.min((p_low - delta) / q_high))
        return math.log(ratio) if ratio > 1 else 0.0

    def delta_lower(self, epsilon: float) -> float:
        """No smaller delta gives p <= e^epsilon q + delta."""
        p_low, q_high = self.corners()
        return max(0.0, float(np.min(p_low - math.exp(min(epsilon, 700.0)) * q_high)))

    def certified(self, claim: Claim) -> float:
        """No smaller epsilon, mu or rho allows the event's chances."""
        return float(np.min(measure(claim, *self.corners())))


def measure(claim: Claim, p: Any, q: Any) -> Floats:
    """The least epsilon, mu or rho that allows these chances; for a curve, the most excess epsilon."""
    if isinstance(claim, ApproximateDP):
        return _epsilon(p, q, claim.delta)
    if isinstance(claim, GaussianDP):
        return special.ndtri(np.clip(p, _TINY, 1 - 1e-16)) - special.ndtri(np.maximum(q, _TINY))
    if isinstance(claim, ZeroConcentratedDP):
        return _rho(p, q)
    return np.max([_epsilon(p, q, delta) - epsilon for epsilon, delta in claim.points], axis=0)


def limit(claim: Claim) -> float:
    """The largest measure that the claim allows."""
    if isinstance(claim, CurveDP):
        return 0.0
    if isinstance(claim, ApproximateDP):
        return claim.epsilon
    return claim.mu if isinstance(claim, GaussianDP) else claim.rho


def reference_point(claim: Claim) -> ApproximateDP:
    """One (epsilon, delta) that the claim implies, at which bounds are reported."""
    if isinstance(claim, ApproximateDP):
        return claim
    delta = 1e-5
    if isinstance(claim, CurveDP):
        return ApproximateDP(*min(claim.points, key=lambda point: abs(np.log((point[1] + 1e-15) / delta))))
    if isinstance(claim, ZeroConcentratedDP):
        # Bun and Steinke (2016), Proposition 1.3.
        return ApproximateDP(claim.rho + 2 * float(np.sqrt(claim.rho * -np.log(delta))), delta)
    return ApproximateDP(_gaussian_epsilon(claim.mu, delta), delta)


def _gaussian_epsilon(mu: float, delta: float) -> float:
    """By bisection on the curve of Dong, Roth and Su (2022), Corollary 2.13."""
    low, high = 0.0, mu * (mu / 2 - float(special.ndtri(delta)))
    for _ in range(60 if mu else 0):
        middle = (low + high) / 2
        spent = special.ndtr(mu / 2 - middle / mu) - np.exp(middle + special.log_ndtr(-mu / 2 - middle / mu))
        low, high = (middle, high) if spent > delta else (low, middle)
    return high


def _epsilon(p: Any, q: Any, delta: float) -> Floats:
    return np.log(np.maximum(p - delta, _TINY)) - np.log(np.maximum(q, _TINY))


def _rho(p: Any, q: Any) -> Floats:
    """Processing cannot raise a Renyi divergence, so that of the event's two coins is a lower bound."""
    p, q = np.clip(p, _TINY, 1 - 1e-16), np.clip(q, _TINY, 1 - 1e-16)
    inside, outside = np.log(p) - np.log(q), np.log1p(-p) - np.log1p(-q)
    best = np.zeros(np.shape(inside))
    for order in _ORDERS:
        moment = np.logaddexp(np.log(p) + (order - 1) * inside, np.log1p(-p) + (order - 1) * outside)
        best = np.maximum(best, moment / (order * (order - 1)) - 1e-12)
    return np.where(p > q, best, p - q)
