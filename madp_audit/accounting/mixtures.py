"""The privacy loss between two mixtures of unit Gaussians, whose likelihood ratio rises with the output."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from madp_audit.accounting.composition import Composition
from madp_audit.accounting.losses import GAUSSIAN_REACH, Atoms, LossCells, TabulatedLoss, _log_normal_mass
from madp_audit.mechanisms.randomness import Floats

# Smaller shifts count as this one, since their losses would drown in rounding.
_LEAST_SHIFT = 1e-7


@dataclass(frozen=True)
class Mixture:
    """Unit Gaussians around `shifts`, with these chances."""

    shifts: Sequence[float] = (0.0,)
    weights: Sequence[float] = (1.0,)

    @property
    def parts(self) -> list[tuple[float, float]]:
        """Each shift with the log of its chance."""
        total = math.fsum(self.weights)
        return [
            (shift and math.copysign(max(abs(shift), _LEAST_SHIFT), shift), math.log(weight / total))
            for shift, weight in zip(self.shifts, self.weights, strict=True)
            if weight > 0
        ]

    def logs(self, edges: Floats) -> tuple[Floats, Floats]:
        """The log masses between the edges, and at each edge the log of the density over that of N(0, 1)."""
        masses, ratios = np.full(edges.size - 1, -np.inf), np.full(edges.size, -np.inf)
        for shift, log_weight in self.parts:
            masses = np.logaddexp(
                masses, log_weight + _log_normal_mass(edges[:-1] - shift, edges[1:] - shift)
            )
            ratios = np.logaddexp(ratios, log_weight + shift * (edges - shift / 2))
        return masses, ratios


def dominating_mixtures(cases: Sequence[tuple[float, Mixture, Mixture]]) -> tuple[Composition, ...]:
    """Both directions of a mechanism that says which of the cases it drew.

    cases: each has its chance, the law with the record, whose shifts are at least 0, and the law without it,
        whose shifts are at most 0.
    """
    ways = zip(*(_both_ways(*case) for case in cases if case[0] > 0), strict=True)
    log_beyond = math.log(2) + float(special.log_ndtr(-GAUSSIAN_REACH))
    joined = [
        Atoms.of(
            np.concatenate([a.losses for a in way]), np.concatenate([a.log_masses for a in way]), log_beyond
        )
        for way in ways
    ]
    return tuple(Composition(True, ((TabulatedLoss(atoms, atoms), 1),), None) for atoms in joined)


def _both_ways(chance: float, present: Mixture, without: Mixture) -> tuple[Atoms, Atoms]:
    low, high = min(without.shifts), max(present.shifts)
    far = np.arange(low - GAUSSIAN_REACH - 0.1, high + GAUSSIAN_REACH + 0.2, 0.1)
    edges = np.unique(np.append(far, np.arange(low - 6, high + 9, 0.004)).round(3))
    (log_p, over_p), (log_q, over_q) = present.logs(edges), without.logs(edges)
    ends = np.maximum.accumulate(over_p - over_q)
    removed = LossCells(log_p + math.log(chance), log_p - log_q, ends[:-1], ends[1:])
    added = LossCells(log_q + math.log(chance), log_q - log_p, -ends[1:], -ends[:-1])
    return removed.spread(), added.spread()
