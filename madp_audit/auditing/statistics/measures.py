"""How far an event with chance p on one input and q on the other goes against a claim.

Every measure rises with p and falls with q, so a bound on the chances is a bound on the measure.
"""

from typing import Any

import numpy as np
from scipy import special

from madp_audit.auditing.statistics.bounds import Evidence, Floats
from madp_audit.claims import ApproximateDP, Claim, CurveDP, GaussianDP, ZeroConcentratedDP

_TINY = 1e-300
_ORDERS = 1 + np.geomspace(1e-2, 1e3, 26)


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


def certified(evidence: Evidence, claim: Claim) -> float:
    """A lower confidence bound on the event's measure."""
    return float(np.min(measure(claim, *evidence.corners())))


def refutes(evidence: Evidence, claim: Claim) -> bool:
    return certified(evidence, claim) > limit(claim)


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
