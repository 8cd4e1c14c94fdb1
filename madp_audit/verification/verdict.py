"""A claim, an upper bound and a lower bound give a verdict."""

from enum import StrEnum


class Verdict(StrEnum):
    """What an audit concludes. Each member equals its name in lower case.

    Attributes:
        VIOLATED: A lower bound exceeds the claim.
        OVERSPENT: The noisy values that a trace saw cost more than the claim.
        MISDECLARED: The draws contradict the law or the outputs that were declared.
        VERIFIED: An upper bound is within the claim, under the listed assumptions.
        INCONCLUSIVE: The audit could have missed a gross leak.
        NOT_REFUTED: It found no violation, and says what it could not have seen.

    Example:
        >>> Verdict.VIOLATED == "violated", Verdict.INCONCLUSIVE.exit_code
        (True, 3)
    """

    VIOLATED = "violated"
    OVERSPENT = "overspent"
    MISDECLARED = "misdeclared"
    VERIFIED = "verified"
    INCONCLUSIVE = "inconclusive"
    NOT_REFUTED = "not_refuted"

    @property
    def exit_code(self) -> int:
        """The status of a command that ends with this verdict: 0 for a pass, 1 for a finding, else 3."""
        if self in (Verdict.VIOLATED, Verdict.OVERSPENT, Verdict.MISDECLARED):
            return 1
        return 3 if self is Verdict.INCONCLUSIVE else 0


def decide(
    *, refuted: bool, misdeclared: bool, proved: bool, powerless: bool, overspent: bool = False
) -> Verdict:
    """The first finding that applies decides.

    refuted: a lower bound, audited or accounted, exceeds the claim.
    misdeclared: the code's outputs contradict the noise that was declared for it.
    overspent: a trace that may decide has confirmed that the noise pays for less than the claim needs.
    proved: an upper bound is within the claim.
    powerless: the audit could have missed a gross leak.
    """
    if refuted:
        return Verdict.VIOLATED
    if misdeclared:
        return Verdict.MISDECLARED
    if overspent:
        return Verdict.OVERSPENT
    if proved:
        return Verdict.VERIFIED
    return Verdict.INCONCLUSIVE if powerless else Verdict.NOT_REFUTED
