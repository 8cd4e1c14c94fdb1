"""A claim, an upper bound and a lower bound give a verdict."""

from enum import StrEnum


class Verdict(StrEnum):
    VIOLATED = "violated"
    MISDECLARED = "misdeclared"
    VERIFIED = "verified"
    INCONCLUSIVE = "inconclusive"
    NOT_REFUTED = "not_refuted"

    @property
    def exit_code(self) -> int:
        if self in (Verdict.VIOLATED, Verdict.MISDECLARED):
            return 1
        return 3 if self is Verdict.INCONCLUSIVE else 0


def decide(*, refuted: bool, misdeclared: bool, proved: bool, powerless: bool) -> Verdict:
    """The first finding that applies decides.

    refuted: a lower bound, audited or accounted, exceeds the claim.
    misdeclared: the code's outputs contradict the noise that was declared for it.
    proved: an upper bound is within the claim.
    powerless: the audit could have missed a gross leak.
    """
    if refuted:
        return Verdict.VIOLATED
    if misdeclared:
        return Verdict.MISDECLARED
    if proved:
        return Verdict.VERIFIED
    return Verdict.INCONCLUSIVE if powerless else Verdict.NOT_REFUTED
