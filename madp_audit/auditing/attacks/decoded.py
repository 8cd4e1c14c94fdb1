"""Attacks on what the user's own attack returns. It runs in the source, which has the outputs themselves."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from madp_audit.auditing.attacks.family import Attack
from madp_audit.auditing.attacks.score import Score
from madp_audit.auditing.attacks.training import Training
from madp_audit.auditing.binning import Floats
from madp_audit.auditing.outcomes import Outcomes

_WHERE = "where y is what the attack returns"


@dataclass(eq=False)
class Decoded(Score):
    """The score `of`, read from the numbers that the user's attack made of the outcome."""

    kind = "attack"
    of: Score

    def __call__(self, outcomes: Outcomes) -> Floats:
        return np.full(len(outcomes), np.nan) if outcomes.decoded is None else self.of(outcomes.decoded)

    def phrase(self, low: float | None, high: float | None) -> str:
        return f"{self.of.phrase(low, high)}, {_WHERE}"

    def __str__(self) -> str:
        return f"{self.of}, {_WHERE},"


def decoded_attacks(training: Training, fit: Callable[[Training], list[Attack]]) -> Iterator[Attack]:
    """What `fit` finds in the numbers of the user's attack, if the draws have any."""
    first, second = (side.decoded for side in training.outcomes)
    if first is not None and second is not None:
        for attack in fit(Training((first, second), training.thorough, read_bits=False)):
            yield replace(attack, score=Decoded(attack.score))
