"""The privacy of selections, thresholded keys and the sparse vector, from both sides.

The attained pairs of each begin with the one whose largest loss is greatest, so that they compose to it.
"""

import math
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np

from madp_audit.accounting import chances
from madp_audit.accounting.accountant import IDEAL_SAMPLER, built_in_profile, profile_of
from madp_audit.accounting.composition import Composition, combined
from madp_audit.accounting.losses import Atoms, LaplaceLoss, TabulatedLoss, three_point_loss
from madp_audit.accounting.profile import PrivacyProfile
from madp_audit.mechanisms import (
    ExponentialMechanism,
    NoisyMax,
    NoisyVector,
    SparseVector,
    ThresholdedKeys,
)
from madp_audit.mechanisms.selection import Selection
from madp_audit.text import shortened

# For two candidates: the loss on the less likely one, as a share of epsilon.
_TOPS = (1 - 1e-6, 0.5, 0.7, 0.9)
_MARGIN = 1 + 1e-9


@built_in_profile.register
def _noisy_vector(step: NoisyVector) -> PrivacyProfile:
    profile, bound = profile_of(step.additive), f"{step.sensitivity:g}"
    said = f"One value moves, by at most {bound},"
    if step.entries > 1:
        together = "each" if step.norm == "linf" else f"in {step.norm.upper()} norm"
        said = f"Up to {step.entries:,} values move, by at most {bound} {together},"
    rest = profile.assumptions[-1:]
    return replace(profile, assumptions=(f"{said} under independent {step.noise}.", *rest))


@built_in_profile.register
def _thresholded_keys(step: ThresholdedKeys) -> PrivacyProfile:
    """Unless a new key is shown, the output is a function of the noisy counts of the others."""
    counts, gap = profile_of(step.counts), step.threshold - step.sensitivity
    # The noise is symmetric, and on a grid its cdf counts the atom at the threshold.
    passing = float(step.noise.cdf(-gap))
    least = 1e-300 * (gap < step.noise.support[1])
    above, below = (
        chances.any_of([(Decimal(chance), step.keys)])
        for chance in (min(max(passing * _MARGIN, least), 1.0), passing / _MARGIN)
    )
    dominating = tuple(
        combined([(side, 1), (Composition(True, infinity_mass=above), 1)], True)
        for side in counts._dominating
    )
    said = f"A key is shown only if its noisy count is at least {step.threshold:g}."
    return PrivacyProfile(
        dominating,
        (counts._attained[0], Composition(False, infinity_mass=below)),
        f"a user in {step.keys} keys that are all far past the threshold, or all new",
        (*counts.assumptions, said),
    )


def _two_outcomes(first: float, second: float) -> Composition:
    """The pair on which an event has these chances, the larger first."""
    own, other = (np.array([chance, 1 - chance]) for chance in (first, second))
    atoms = Atoms.of(np.log(own / other) / _MARGIN, np.log(own))
    return Composition(False, ((TabulatedLoss(atoms, atoms), 1),), Fraction(atoms.losses[-1]))


def _pure(epsilon: Fraction, mistaken: float, pair: str, assumptions: tuple[str, ...]) -> PrivacyProfile:
    """No worse than randomized response. Far in the tails, the loss comes as close to `epsilon` as one likes.

    `mistaken` is the chance of an event on one input whose complement has that chance on the other.
    """
    top = float(epsilon)
    loss = three_point_loss(top, 1 / (1 + math.exp(-top)))
    attained = (
        Composition(False, largest=epsilon),
        _two_outcomes(1 - max(mistaken, 1e-15), max(mistaken, 1e-15)),
    )
    return PrivacyProfile(
        (Composition(True, ((loss, 1),), epsilon, rho=top**2 / 2),), attained, pair, assumptions
    )


def _scores_move(selection: Selection) -> tuple[str, ...]:
    way = ", all in one direction" * selection.monotone
    return f"Each score moves by at most {selection.sensitivity:g}{way}.", IDEAL_SAMPLER


@built_in_profile.register
def _exponential(mechanism: ExponentialMechanism) -> PrivacyProfile:
    """The losses of one pair lie in a range of width epsilon (Dong, Durfee and Rogers, 2020).

    The worst such pairs have two outcomes. The supremum of their curves is that of a loss whose density is
    proportional to e^(L / 2), and rho is epsilon^2 / 8 (Cesar and Rogers, 2021).
    """
    epsilon = mechanism.epsilon
    dominating = Composition(True, ((LaplaceLoss(epsilon, 0.0), 1),), Fraction(epsilon), rho=epsilon**2 / 8)
    attained = []
    for top in (share * epsilon for share in _TOPS):
        log_chance = math.log(math.expm1(top - epsilon) / math.expm1(-epsilon))
        log_rest = top - epsilon + math.log(math.expm1(-top) / math.expm1(-epsilon))
        atoms = Atoms.of([top / _MARGIN, (top - epsilon) / _MARGIN], [log_chance, log_rest])
        attained.append(Composition(False, ((TabulatedLoss(atoms, atoms), 1),), Fraction(top / _MARGIN)))
    return PrivacyProfile(
        (dominating,), tuple(attained), "two scores that move apart", _scores_move(mechanism)
    )


@built_in_profile.register
def _noisy_max(mechanism: NoisyMax) -> PrivacyProfile:
    # Two candidates trade places. The chance that the lower wins is a tail of the difference of two draws.
    gap = mechanism.epsilon / 2
    mistaken = math.exp(-gap) * ((2 + gap) / 4 if mechanism.noise == "laplace" else 0.5)
    return _pure(Fraction(mechanism.epsilon), mistaken, "two scores that move apart", _scores_move(mechanism))


def selection_on(law: Selection, pair: tuple[Any, Any]) -> PrivacyProfile:
    """The profile of `law`, with the lower bounds of this one pair of scores."""
    first, second = (law.log_chances(x) for x in pair)
    # Chances from a quadrature have too few digits where they are small, so those outcomes are left out.
    kept = np.minimum(first, second) > (-np.inf if isinstance(law, ExponentialMechanism) else -18)
    sides = []
    for own, other in ((first, second), (second, first)) if kept.any() else ():
        losses = (own - other)[kept]
        atoms = Atoms.of(losses - 1e-5 * np.abs(losses), own[kept])
        sides.append(Composition(False, ((TabulatedLoss(atoms, atoms), 1),), Fraction(atoms.losses[-1])))
    where = " and ".join(shortened(repr(x)) for x in pair)
    return replace(profile_of(law), _attained=(*sides, Composition(False)), _pair=f"the scores {where}")


@built_in_profile.register
def _sparse_vector(step: SparseVector) -> PrivacyProfile:
    own, other = step.threshold_noise.scale, step.query_noise.scale
    epsilon = Fraction(step.sensitivity) * (1 / Fraction(own) + 2 * step.cutoff / Fraction(other))
    # One query crosses the threshold. More noise on either side only makes a mistake likelier.
    gap, wide = step.sensitivity / 2, max(own, other)
    mistaken = math.exp(-gap / wide) * (2 + gap / wide) / 4
    said = (
        f"Each query moves by at most {step.sensitivity:g}, and the threshold does not depend on the data.",
        f"Only the comparisons are shown, and none after {step.cutoff} that pass.",
    )
    return _pure(epsilon, mistaken, "a long list of queries that move both ways", said)
