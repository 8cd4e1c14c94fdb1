"""The privacy loss of piecewise-constant noise, exactly and for every shift.

Between two shifts at which edges meet, each pair of heights has a mass that is linear in the shift, and so
has delta. Those shifts therefore hold the worst case at every epsilon.
"""

import math
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache

import numpy as np

from madp_audit.accounting.composition import Composition, combined, dominating_pair
from madp_audit.accounting.losses import Atoms, TabulatedLoss, log_total
from madp_audit.accounting.shifts import distinct_shifts, shift_losses
from madp_audit.errors import UsageError
from madp_audit.mechanisms import PiecewiseConstant
from madp_audit.mechanisms.randomness import Floats

MAX_ROUNDS = 32
# Edges that are closer than this share of the range are meant to meet.
_ROUNDING = 1e-12
_MARGIN = 1 + 1e-9


@shift_losses.register
def _piecewise_constant(noise: PiecewiseConstant, shifts: Floats, upper: bool) -> tuple[Composition, ...]:
    unit, side = noise.with_scale(1 / noise.edges[-1]), _dominating if upper else _attained
    lengths = distinct_shifts(shifts / (noise.scale * noise.edges[-1]), upper, 12)
    if noise.decay and lengths[-1][0] > MAX_ROUNDS:
        raise UsageError(f"the sensitivity is past the limit of {MAX_ROUNDS} rounds of the noise's pieces")
    return (combined(((side(unit, min(shift, MAX_ROUNDS)), count) for shift, count in lengths), upper),)


def _edges(noise: PiecewiseConstant, reach: float) -> Floats:
    """All the edges out to `reach`, on both sides of 0, in rounds of the pieces."""
    rounds = np.arange(math.ceil(reach) if noise.decay else 1)
    right = (rounds[:, None] + np.divide(noise.edges, noise.edges[-1])).ravel()
    return np.concatenate([-right[::-1], [0.0], right])


def _atoms(noise: PiecewiseConstant, shift: float) -> Atoms:
    """The losses of the noise against its shifted copy. The mass where only it has any is not normalised."""
    edges = _edges(noise, shift + 1)
    cuts = np.union1d(edges, edges + shift)
    cuts = np.union1d(cuts.clip(-1, shift + 1), [-1, shift + 1])
    wide = np.diff(cuts) > _ROUNDING * (1 + shift)
    middles, widths = ((cuts[1:] + cuts[:-1]) / 2)[wide], np.diff(cuts)[wide]
    own, other = noise.log_density(middles), noise.log_density(middles - shift)
    # Outside the two centres, every further round repeats the losses of the first.
    log_masses = own + np.log(widths) - math.log1p(-noise.decay) * ((middles < 0) | (middles > shift))
    finite = (own > -np.inf) & (other > -np.inf)
    losses = own[finite] - other[finite]
    if not finite.any():
        return Atoms(np.zeros(1), np.full(1, -1e4), 0.0)
    return Atoms.of(losses, log_masses[finite], log_total(log_masses[~finite]))


@lru_cache(maxsize=64)
def _attained(noise: PiecewiseConstant, shift: float) -> Composition:
    atoms = _atoms(noise, shift)
    finite = Atoms(atoms.losses / _MARGIN, atoms.log_masses - log_total(atoms.log_masses))
    outside = Decimal(min(math.exp(atoms.log_infinity_mass), 1) / _MARGIN)
    return Composition(
        False, ((TabulatedLoss(finite, finite), 1),), Fraction(max(finite.losses[-1], 0)), outside
    )


@lru_cache(maxsize=64)
def _dominating(noise: PiecewiseConstant, limit: float) -> Composition:
    first = _edges(noise, 1)
    gaps = np.round(np.abs(np.subtract.outer(_edges(noise, limit + 1), first)), 13)
    each = [_atoms(noise, shift) for shift in [*np.unique(gaps[(gaps > 0) & (gaps < limit)]).tolist(), limit]]
    corners = np.unique(np.concatenate([atoms.losses for atoms in each]).clip(0))
    # The curves cross between their corners, where a chord would be loose.
    epsilons = np.union1d(corners, np.linspace(0, max(corners[-1], _ROUNDING), 65))
    epsilons = np.append(0.0, epsilons[1:][np.diff(epsilons[1:], append=np.inf) > 1e-9])
    deltas = _MARGIN * np.exp(np.max([atoms.log_delta(epsilons) for atoms in each], axis=0))
    epsilons[-1] = float(f"{epsilons[-1]:.13g}")  # without the rounding of two logs
    found = dominating_pair(epsilons, deltas)
    return found if found.infinity_mass else replace(found, rho=float(corners[-1]) ** 2 / 2)
