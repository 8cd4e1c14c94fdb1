"""Proving a claim from upper bounds, and refuting one from lower bounds."""

import math
from collections.abc import Sequence
from decimal import Context, Decimal

import numpy as np
from scipy import special

from madp_audit.accounting import chances
from madp_audit.accounting.composition import Composition, dominating_pair, epsilon_grid
from madp_audit.accounting.losses import Atoms, GaussianLoss, PrivacyLoss, log_tails
from madp_audit.claims import ApproximateDP, Claim, CurveDP, GaussianDP, ZeroConcentratedDP
from madp_audit.errors import UsageError
from madp_audit.text import lower_text

Sides = Sequence[Composition]

# A scale of 1 / 0.3 is meant to give epsilon 0.3, whichever way the division was rounded.
TOLERANCE = 1 + 1e-12
DELTA_TOLERANCE = Decimal("1.000000001")


def worst_delta(sides: Sides, epsilon: float) -> Decimal:
    return max(side.delta(epsilon) for side in sides)


def proves(dominating: Sides, claim: Claim) -> bool:
    """Whether the dominating pairs prove `claim`."""
    if isinstance(claim, GaussianDP):
        return all(_mu(side) <= claim.mu * TOLERANCE for side in dominating)
    if isinstance(claim, ZeroConcentratedDP):
        return all(_has_rho(side, claim.rho * TOLERANCE) for side in dominating)
    return all(_within(side, epsilon, delta) for epsilon, delta in _points(claim) for side in dominating)


def refutation(attained: Sides, claim: Claim) -> str | None:
    """How one of the attained pairs breaks `claim`, in words; None if none does."""
    for side in attained:
        if isinstance(claim, GaussianDP):
            finding = _against_mu(side, claim.mu * TOLERANCE)
        elif isinstance(claim, ZeroConcentratedDP):
            finding = _against_rho(side, claim.rho * TOLERANCE)
        else:
            finding = _against_points(side, _points(claim))
        if finding:
            return f"{finding}, which {claim} rules out"
    return None


def _points(claim: Claim) -> Sequence[tuple[float, float]]:
    if isinstance(claim, CurveDP):
        return claim.points
    if isinstance(claim, ApproximateDP):
        return [(claim.epsilon, claim.delta)]
    raise UsageError(
        f"a claim is an ApproximateDP, GaussianDP, ZeroConcentratedDP or CurveDP, not {claim!r:.60}"
    )


def _allowed(delta: float) -> Decimal:
    return chances.WIDE.multiply(Decimal(delta), DELTA_TOLERANCE)


def _within(side: Composition, epsilon: float, delta: float) -> bool:
    # The two questions use different grids, and either answer is a proof.
    if side.delta(epsilon * TOLERANCE) <= _allowed(delta):
        return True
    return side.epsilon(delta) <= epsilon * TOLERANCE


def _against_points(side: Composition, points: Sequence[tuple[float, float]]) -> str | None:
    for epsilon, delta in points:
        if side.infinity_mass > _allowed(delta):
            return _impossible_output(side)
        reached = side.delta(epsilon * TOLERANCE)
        if reached > _allowed(delta):
            return (
                f"the event E that the likelihood ratio is above about e^{epsilon:g} has "
                f"P(E) - e^{epsilon:g} Q(E) >= {_chance_text(reached)}"
            )
        if delta == 0 and side.largest_loss > epsilon * TOLERANCE:
            return f"the likelihood ratio is above e^{epsilon:g} on outputs of positive probability"
    return None


def _impossible_output(side: Composition) -> str:
    return (
        "one input gives an output outside the other's support with probability at least "
        f"{_chance_text(side.infinity_mass)}"
    )


def _chance_text(chance: Decimal) -> str:
    return f"{Context(prec=4, rounding='ROUND_FLOOR', Emin=chances.WIDE.Emin).normalize(chance):g}"


def least_mu(side: Composition, delta: float) -> float:
    """A mu whose curve, raised by `delta`, lies above that of this dominating pair."""
    exact, top = _mu(side), side.epsilon(delta)
    if not 0 < top < math.inf or (
        all(isinstance(loss, GaussianLoss) for loss, _ in side.losses) and exact < math.inf
    ):
        return exact if top else 0.0
    epsilons = epsilon_grid(min(top, 700.0))
    deltas = np.maximum(side.upper_deltas(epsilons) - delta, 0)
    return min(exact, _mu(dominating_pair(np.append(epsilons, top * (1 + 1e-9)), np.append(deltas, 0.0))))


def _mu(side: Composition) -> float:
    if side.infinity_mass:
        return math.inf
    return math.hypot(*(_loss_mu(loss) * math.sqrt(count) for loss, count in side.losses))


def _loss_mu(loss: PrivacyLoss) -> float:
    """A mu for which one use is Gaussian-DP. The Gaussian ROC curve is concave, so the corners decide."""
    if isinstance(loss, GaussianLoss):
        return loss.mu
    atoms = loss.pessimistic
    if atoms.log_infinity_mass > -math.inf:
        return math.inf
    under_p, under_q = _probits(atoms.log_masses), _probits(atoms.log_masses - atoms.losses)
    # A tiny loss is the difference of two close numbers, so their errors do not shrink with it.
    gaps = under_p - under_q + 1e-14 * (1 + np.abs(under_p))
    return float(gaps.max(initial=0.0)) * (1 + 1e-9)


def _probits(log_masses: np.ndarray) -> np.ndarray:
    """Phi^-1 of each proper upper tail, from whichever end is accurate."""
    above, below = log_tails(log_masses)[1:], np.logaddexp.accumulate(log_masses)[:-1]
    return np.where(above < below, special.ndtri_exp(above), -special.ndtri_exp(np.minimum(below, 0)))


def _against_mu(side: Composition, mu: float) -> str | None:
    if side.infinity_mass:
        return _impossible_output(side)
    for loss, _ in side.losses:
        if isinstance(loss, GaussianLoss) and loss.mu > mu:
            return f"the Gaussian noise alone is N({lower_text(loss.mu, 13)}, 1) against N(0, 1)"
    if mu == 0:
        return _against_points(side, [(0.0, 0.0)])
    epsilons = [0.0, *(mu * (mu / 2 + z) for z in (-1, 0, 0.5, 1, 2, 3, 5, 7) if mu / 2 + z > 0)]
    allowed = np.exp(GaussianLoss(mu).log_delta(epsilons, upper=True))
    return _against_points(side, list(zip(epsilons, allowed.tolist(), strict=True)))


def _divergence(terms: Sequence[tuple[Atoms, int]], order: float) -> tuple[float, float]:
    """The Renyi divergence of order 1 + `order`, and a bound on its rounding error."""
    value = math.fsum(count * atoms.log_moment(order) for atoms, count in terms) / order
    return value, 1e-9 * abs(value) + 1e-14 * sum(count for _, count in terms) / order


def _has_rho(side: Composition, rho: float) -> bool:
    if side.infinity_mass:
        return False
    if side.rho <= rho or not side.losses:
        return True
    room = rho - sum(loss.mu**2 / 2 for loss, _ in side.losses if isinstance(loss, GaussianLoss))
    terms = [(loss.pessimistic, count) for loss, count in side.losses if not isinstance(loss, GaussianLoss)]
    if room <= 0 or any(atoms.log_infinity_mass > -math.inf for atoms, _ in terms):
        return False
    # The divergence grows with the order, up to the largest loss. So step up through the orders.
    order, last = 1.0, sum(count * atoms.losses[-1] for atoms, count in terms) / room
    stride = 1.0
    for _ in range(400):
        if order >= last or stride < 1e-4:
            break
        if sum(_divergence(terms, order * (1 + stride) - 1)) <= room * order:
            order, stride = order * (1 + stride), 2 * stride
        else:
            stride /= 4
    return order >= last


def _against_rho(side: Composition, rho: float) -> str | None:
    if side.infinity_mass:
        return _impossible_output(side)
    gaussian = sum(loss.mu**2 / 2 for loss, _ in side.losses if isinstance(loss, GaussianLoss))
    terms = [(loss.optimistic, count) for loss, count in side.losses if not isinstance(loss, GaussianLoss)]
    for order in (1.0, *np.geomspace(1e-3, 1e4, 29)):
        value, error = _divergence(terms, order)
        reached = max(value - error, 0.0) + gaussian * (1 + order)
        if reached > rho * (1 + order):
            return f"the Renyi divergence of order {1 + order:.6g} is at least {lower_text(reached, 6)}"
    return None
