"""The learner's noise on one number, as a target for attacks on the bits of floats."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from learners import Aux
from learners.arrays import Bools
from madp_audit.maldp.releases.guarantees import law_of
from madp_audit.mechanisms import Additive, Noise

# The sampler multiplies its scale by a multiple of this.
_STEP = 2.0**-52


@dataclass(frozen=True, repr=False)
class FitsZero:
    """The mechanism, followed by the question whether input 0 could have given the output's exact bits.

    This is the attack of someone who knows how uniform noise is sampled. The auditor's own attacks know no
    sampler, and the gaps between uniform outputs are too irregular for them. A question is post-processing.
    """

    mechanism: Additive

    def __repr__(self) -> str:
        return f"{self.mechanism.noise} added to a number"

    def __call__(self, x: float, rng: np.random.Generator, size: int) -> Bools:
        outputs, scale = self.mechanism(x, rng, size), self.mechanism.noise.scale
        nearest = np.round(outputs / scale / _STEP)
        return np.any([scale * ((nearest + offset) * _STEP) == outputs for offset in (-1, 0, 1)], axis=0)


def one_number(aux: Aux) -> Any:
    """The learner's own randomiser, on a number that moves by the whole sensitivity."""
    law = law_of(aux)
    return Additive(law, 1.0) if isinstance(law, Noise) else law
