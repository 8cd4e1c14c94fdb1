"""What bound an event seen in pilot draws will probably certify on the final ones."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from madp_audit.auditing.statistics.bounds import Floats
from madp_audit.auditing.statistics.evidence import limit, measure
from madp_audit.claims import ApproximateDP, Claim

LEAST_WEIGHT = 1e-5


@dataclass(frozen=True)
class Goal:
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
