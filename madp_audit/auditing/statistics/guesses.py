"""What guesses at the coins of one run's canaries certify.

Each of m canaries is included by its own fair coin, and r coins are guessed from the output. Let F and f be
the distribution and mass functions of Binomial(r, 1 / (1 + e^epsilon)), the count of wrong guesses against
randomized response. For any (epsilon, delta)-DP mechanism and any k,

    P(at most k are wrong) <= F(k) + m delta F(k) / ((r - k) f(k)).

Proof: flipping one coin turns a right guess into a wrong one and leaves the others' count alone. So with W
wrong guesses and any g from 0 to G, privacy gives E[(r - W) g(W) - e^epsilon W g(W - 1)] <= m delta G. This
is the step of Mahloujifar, Melis and Chaudhuri (2024). Take for g the solution of Stein's equation for the
binomial, which makes the bracket 1[W <= k] - F(k), and whose largest value is under F(k) / ((r - k) f(k)).

g may depend on the output. So r may too, provided that each of the two terms has a level fixed beforehand.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from madp_audit.auditing.statistics.bounds import Floats
from madp_audit.claims import ApproximateDP, Claim, GaussianDP, ZeroConcentratedDP

_ROUNDING = 1e-6
_LARGEST_EPSILON = 20.0  # above the log of the most canaries
_ORDERS = 1 + np.geomspace(1e-2, 1e3, 120)


def epsilon_from_guesses(
    canaries: int, guesses: ArrayLike, wrong: ArrayLike, delta: ArrayLike, alpha: float, halvings: int = 26
) -> Floats:
    """The largest epsilon at `delta` that so few wrong guesses rule out at level `alpha`."""
    r, k, deltas = np.broadcast_arrays(*(np.asarray(x, dtype=float) for x in (guesses, wrong, delta)))
    k = np.minimum(k, r - 0.5)  # All wrong rules nothing out, and neither does this.
    # The second term is held to alpha * excused / margin, and the first gets the rest.
    excused = canaries * deltas / alpha
    spare = 3 * np.sqrt(excused) + 1
    margin, level = np.where(deltas > 0, excused + spare, 0.0), alpha * spare / (excused + spare)
    log_ways = special.gammaln(r + 1) - special.gammaln(k + 1) - special.gammaln(r - k + 1)
    low, high = np.zeros(r.shape), np.full(r.shape, _LARGEST_EPSILON)
    for _ in range(halvings):  # Both terms rise with epsilon.
        epsilon = (low + high) / 2
        tail = special.betainc(r - k, k + 1, special.expit(epsilon))
        mass = np.exp(log_ways - k * epsilon - r * np.log1p(np.exp(-epsilon)))
        # Where the mass underflows, a geometric series bounds the tail over the mass.
        fall = np.minimum(k * np.exp(epsilon) / (r - k + 1), 1 - 1e-15)
        ratio = np.where(mass > 1e-250, tail / np.maximum(mass, 1e-250), 1 / (1 - fall))
        ruled_out = (tail * (1 + _ROUNDING) <= level) & (margin * ratio * (1 + _ROUNDING) <= r - k)
        low, high = np.where(ruled_out, epsilon, low), np.where(ruled_out, high, epsilon)
    return low


def gaussian_delta(mu: Any, epsilon: Any) -> Floats:
    """The curve of mu-Gaussian DP: Dong, Roth and Su (2022), Corollary 2.13."""
    return special.ndtr(mu / 2 - epsilon / mu) - np.exp(epsilon + special.log_ndtr(-mu / 2 - epsilon / mu))


def least_mu(epsilon: ArrayLike, delta: ArrayLike) -> Floats:
    """No smaller mu has a curve that reaches (epsilon, delta). An epsilon of 0 stands for no finding."""
    epsilons, deltas = np.broadcast_arrays(np.asarray(epsilon, dtype=float), np.asarray(delta, dtype=float))
    low, high = np.zeros(epsilons.shape), np.full(epsilons.shape, 32.0)
    for _ in range(28):
        mu = (low + high) / 2
        under = gaussian_delta(mu, epsilons) * (1 + _ROUNDING) < deltas
        low, high = np.where(under, mu, low), np.where(under, high, mu)
    return np.where(epsilons > 0, low, 0.0)


@dataclass(frozen=True)
class Guesses:
    """One set of guesses, which bounds epsilon at one delta. `delta` and `alpha` are fixed before the run.

    canaries: how many there are whose coins had no part in choosing the guesses.
    """

    canaries: int
    guesses: int
    right: int
    delta: float
    alpha: float

    @cached_property
    def epsilon(self) -> float:
        """With probability 1 - alpha, the mechanism's epsilon at `delta` is no smaller."""
        wrong = self.guesses - self.right
        return float(epsilon_from_guesses(self.canaries, self.guesses, wrong, self.delta, self.alpha))


@dataclass(frozen=True)
class RunEvidence:
    """The `Evidence` of one run: points that the mechanism's curve delta(epsilon) does not pass under."""

    points: tuple[Guesses, ...]

    @property
    def alpha(self) -> float:
        return math.fsum(point.alpha for point in self.points)

    def epsilon_lower(self, delta: float = 0.0) -> float:
        """Epsilon falls as delta rises, so a point counts at every smaller delta."""
        return max((point.epsilon for point in self.points if point.delta >= delta), default=0.0)

    def delta_lower(self, epsilon: float) -> float:
        return max((point.delta for point in self.points if point.epsilon > epsilon), default=0.0)

    def certified(self, claim: Claim) -> float:
        """No smaller epsilon, mu or rho allows the points; for a curve, the most excess epsilon."""
        if isinstance(claim, ApproximateDP):
            return self.epsilon_lower(claim.delta)
        if isinstance(claim, GaussianDP):
            return max((float(least_mu(point.epsilon, point.delta)) for point in self.points), default=0.0)
        if isinstance(claim, ZeroConcentratedDP):
            return max((_least_rho(point) for point in self.points), default=0.0)
        return max(self.epsilon_lower(delta) - epsilon for epsilon, delta in claim.points)


def _least_rho(point: Guesses) -> float:
    """The conversion of Canonne, Kamath and Steinke (2020), solved for rho at each order."""
    if not point.epsilon or not point.delta:
        return 0.0
    excess = np.log(point.delta * _ORDERS) / (_ORDERS - 1) - np.log1p(-1 / _ORDERS) + point.epsilon
    return max(float(np.max(excess / _ORDERS)) * (1 - _ROUNDING), 0.0)
