"""Poisson sampling, as a change to the privacy loss of what is run on the sample (Zhu, Dong and Wang, 2022).

With the record the output follows (1 - rate) Q + rate P, and without it Q.
"""

import math
from decimal import Decimal
from fractions import Fraction

import numpy as np

from madp_audit.accounting import chances
from madp_audit.accounting.composition import Composition, dominating_pair, epsilon_grid
from madp_audit.accounting.losses import Atoms, TabulatedLoss, log_total
from madp_audit.accounting.profile import Relation
from madp_audit.mechanisms.randomness import Floats

OF_SAMPLES = Relation.ADDED_OR_REMOVED | Relation.BLANKED  # A blank record adds nothing if it is sampled.


def sampled(inner: Composition, rate: float) -> tuple[Composition, ...]:
    """The pairs of laws of `inner` on a Poisson sample, when the record is removed and when it is added.

    `inner` must be the same in both directions, and `rate` below 1.
    """
    if inner.infinity_mass == 1:
        return _exposed_if_sampled(inner.upper, rate)
    if not inner.losses or (inner.is_sum and not inner.upper):
        return (Composition(inner.upper),)
    rho, top = inner.rho, inner.largest_loss
    if inner.is_sum:
        epsilons = epsilon_grid(min(top, 2 * inner.epsilon(1e-18)) or 1.0)
        inner = dominating_pair(epsilons, inner.upper_deltas(epsilons))
        if not inner.losses:
            return sampled(inner, rate)
    ends = np.abs(_mixed(np.array([top, -top]), rate)).tolist()
    return tuple(
        _one_use(inner.upper, atoms, end, rho=rho)
        for atoms, end in zip(_both_ways(inner, rate), ends, strict=True)
    )


def _exposed_if_sampled(upper: bool, rate: float) -> tuple[Composition, Composition]:
    """The two pairs of laws when a sampled record is shown for certain.

    An output that does not show the record is still evidence against it, and offsets other losses.
    """
    unseen = math.log1p(-rate)
    return (
        _one_use(upper, Atoms.of([unseen], [0.0]), unseen, infinity_mass=Decimal(rate)),
        _one_use(upper, Atoms.of([-unseen], [0.0]), -unseen),
    )


def _one_use(
    upper: bool, atoms: Atoms, top: float, *, infinity_mass: Decimal = chances.NEVER, rho: float = math.inf
) -> Composition:
    largest = Fraction(top + abs(top) * (4e-16 if upper else -4e-16)) if top < math.inf else None
    return Composition(upper, ((TabulatedLoss(atoms, atoms), 1),), largest, infinity_mass, rho)


def _both_ways(inner: Composition, rate: float) -> tuple[Atoms, Atoms]:
    atoms = inner.terms[0][0]
    log_p = atoms.log_masses + math.log1p(-float(inner.infinity_mass))
    log_q = log_p - atoms.losses
    # Whatever mass Q has left lies where P has none.
    rest = -math.expm1(min(log_total(log_q), 0.0))
    log_q = np.append(log_q, math.log(rest) if rest > (0 if inner.upper else 1e-9) else -math.inf)
    losses = _mixed(np.append(atoms.losses, -math.inf), rate)
    log_infinity_mass = float(
        np.logaddexp(atoms.log_infinity_mass, chances.log_of(inner.infinity_mass))
    ) + math.log(rate)
    log_mixed = np.logaddexp(log_q + math.log1p(-rate), np.append(log_p, -math.inf) + math.log(rate))
    return Atoms.of(losses, log_mixed, log_infinity_mass), Atoms.of(-losses, log_q)


def _mixed(losses: Floats, rate: float) -> Floats:
    """log(1 - rate + rate e^loss)."""
    small = np.log1p(rate * np.expm1(np.minimum(losses, 700)))
    return np.where(losses < 700, small, np.logaddexp(math.log1p(-rate), math.log(rate) + losses))
