"""The profile of a claim: that of the least private mechanism which meets it."""

import math
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction

import numpy as np

from madp_audit.accounting.composition import Composition, dominating_pair
from madp_audit.accounting.losses import TabulatedLoss, three_point_loss
from madp_audit.accounting.profile import PrivacyProfile, Relation
from madp_audit.accounting.shifts import gaussian
from madp_audit.claims import ApproximateDP, Claim, GaussianDP, ZeroConcentratedDP


def claimed_profile(claim: Claim) -> PrivacyProfile:
    dominating, attained = (_side(claim, upper) for upper in (True, False))
    pair = "the worst pair of the least private mechanism that meets the claim"
    return PrivacyProfile((dominating,), (attained,), pair, (f"The claim of {claim} is true.",), Relation.ANY)


def _side(claim: Claim, upper: bool) -> Composition:
    if isinstance(claim, ApproximateDP):  # Kairouz, Oh and Viswanath (2015)
        epsilon = claim.epsilon
        losses = ((three_point_loss(epsilon, 1 / (1 + math.exp(-epsilon))), 1),) if epsilon else ()
        return Composition(upper, losses, Fraction(epsilon), Decimal(repr(claim.delta)), epsilon**2 / 2)
    if isinstance(claim, GaussianDP):
        return gaussian(claim.mu, upper) if claim.mu else Composition(upper)
    if isinstance(claim, ZeroConcentratedDP):
        return (
            _side(GaussianDP(math.sqrt(2 * claim.rho)), upper)
            if not (upper and claim.rho)
            else _zcdp(claim.rho)
        )
    if not upper:
        return Composition(False)
    # No delta falls faster than that of the least private mechanism at one point.
    epsilons, deltas = np.array(sorted(claim.points)).T
    at_zero = (deltas + (1 - deltas) * np.tanh(epsilons / 2)).min()
    grid, first = np.unique(np.append(epsilons, 0.0), return_index=True)
    return dominating_pair(grid, np.append(deltas, at_zero)[first])


def _zcdp(rho: float) -> Composition:
    from dp_accounting import ZCDpEvent

    from madp_audit.accounting.events import event_profile

    # Its infinity mass is only a far tail that was cut off, so it goes where that of a Gaussian is kept.
    side = event_profile(ZCDpEvent(rho))._dominating[0]
    if not side.losses:
        return side
    atoms = replace(side.terms[0][0], log_infinity_mass=math.log(max(float(side.infinity_mass), 1e-300)))
    return Composition(True, ((TabulatedLoss(atoms, atoms), 1),), None, rho=rho)
