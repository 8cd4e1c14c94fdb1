"""The answer of an audit: the claim, the upper bound and the lower bound together."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from madp_audit.accounting import PrivacyProfile, profile_of
from madp_audit.auditing.statistics.evidence import reference_point
from madp_audit.claims import ApproximateDP, Claim, CurveDP, GaussianDP, claim_to_json
from madp_audit.documents import plain
from madp_audit.errors import UsageError
from madp_audit.presentation import Presentable
from madp_audit.text import exact_text, lower_text, shortened, upper_text
from madp_audit.verification.trace_result import TraceResult
from madp_audit.verification.verdict import Verdict
from madp_audit.verification.witness import Witness

FORMAT_VERSION = 1


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class AuditResult(Presentable):
    """What an audit found. With probability 1 - alpha, all that it concludes from the draws is true at once.

    Attributes:
        verdict: The conclusion.
        claim: What was claimed.
        target: The name of the audited code.
        epsilon_lower: The certified lower bound on epsilon at `delta`, for outputs as real numbers.
        delta_lower: The certified lower bound on delta at `epsilon`.
        float_epsilon_lower: The lower bound from the bits of floats; None if they were not tried.
        epsilon_upper: The upper bound at `delta`; None without a declaration.
        witness: The strongest evidence that counts for the verdict. It is there even if the claim stands.
        float_witness: The strongest evidence from the bits of floats.
        draws: The most draws on either input of the witness, selection included.
        total_draws: The draws on all inputs.
        alpha: The chance that anything concluded from the draws is wrong.
        seed: The `rng` that repeats this audit.
        assumptions: What the bounds rest on.
        notes: What else to know, such as the remedy for `inconclusive` or what was not read.
        blind_spot: For `not_refuted`, what the audit could not have seen.
        counterexample: How the declared law breaks the claim.
        departure: How the code breaks its declaration.
        interrupted: Whether Ctrl-C ended the audit.
        trace: What the program's noise pays for, as from `trace`. None if it was not traced.
        profile: The accountant's curve for the declared law.
        histogram: The selection draws in bins of the main event's score, a row for each input.

    Example:
        >>> from madp_audit import audit
        >>> result = audit("randomized-response", epsilon=1.0, samples=2000, alpha=1e-6, rng=0)
        >>> print(result.verdict, result.epsilon_lower <= result.epsilon_upper <= result.epsilon)
        verified True
    """

    verdict: Verdict
    claim: Claim
    target: str
    epsilon_lower: float
    delta_lower: float
    float_epsilon_lower: float | None
    epsilon_upper: float | None
    witness: Witness | None
    float_witness: Witness | None
    draws: int
    total_draws: int
    alpha: float
    seed: int
    assumptions: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    blind_spot: str | None = None
    counterexample: str | None = None
    departure: str | None = None
    interrupted: bool = False
    trace: TraceResult | None = field(default=None, repr=False)
    profile: PrivacyProfile | None = field(default=None, repr=False)
    histogram: NDArray[np.int64] | None = field(default=None, repr=False)

    @property
    def epsilon(self) -> float:
        """The claimed epsilon; for a claim of another kind, the one that it implies at `delta`."""
        return reference_point(self.claim).epsilon

    @property
    def delta(self) -> float:
        """The claimed delta; for a claim of another kind, the one at which the bounds are given."""
        return reference_point(self.claim).delta

    def to_json(self) -> dict[str, Any]:
        """The result as a JSON document, without `profile` and `histogram`."""
        document = {"kind": "audit", "format_version": FORMAT_VERSION, "verdict": str(self.verdict)}
        document |= {"epsilon": self.epsilon, "delta": self.delta, "claim": claim_to_json(self.claim)}
        witnesses = {name: getattr(self, name) for name in ("witness", "float_witness")}
        rest = {
            name: value
            for name, value in vars(self).items()
            if name not in {*document, *witnesses, "trace", "profile", "histogram"}
        }
        rest["trace"] = self.trace and self.trace.to_json(sites=False)
        return plain(document | rest | {name: found and found.to_json() for name, found in witnesses.items()})

    def _brief(self) -> str:
        upper = "" if self.epsilon_upper is None else f" and <= {upper_text(self.epsilon_upper)}"
        bounds = f"epsilon >= {lower_text(self.epsilon_lower)}{upper}"
        return f"{self.verdict}: {shortened(self.target)} against {shortened(str(self.claim))}, {bounds}"

    def __str__(self) -> str:
        lines = [f"{self.verdict}: {self.target} against {self.claim}"]
        for label, text in self._rows():
            lines.append(f"  {label:<14} " + text.replace("\n", "\n" + " " * 17))
        return "\n".join(lines)

    def _rows(self) -> list[tuple[str, str]]:
        at = f" at delta {exact_text(self.delta)}" if self.delta else ""
        upper = "none" if self.epsilon_upper is None else f"epsilon <= {upper_text(self.epsilon_upper)}{at}"
        lower = f"epsilon >= {lower_text(self.epsilon_lower)}{at}"
        if self.delta_lower:
            lower += f"; delta >= {lower_text(self.delta_lower)} at epsilon {exact_text(self.epsilon)}"
        implied = None if isinstance(self.claim, ApproximateDP) else f"epsilon {upper_text(self.epsilon)}{at}"
        spent = f"{self.draws:,} an input, {self.total_draws:,} in all"
        rows = [
            ("claim implies", implied),
            ("upper bound", upper),
            ("lower bound", lower),
            ("broken at", self._broken_point()),
            ("event", self.witness and str(self.witness)),
            ("float bits", self._float_line()),
            ("trace", self.trace_line()),
            ("counterexample", self.counterexample),
            ("misdeclared", self.departure),
            ("not seen", self.blind_spot),
            *(("assumes", text) for text in self.assumptions if self.verdict is Verdict.VERIFIED),
            *(("note", text) for text in self.notes),
            ("draws", f"{spent}; alpha {self.alpha:g}; seed {self.seed}"),
        ]
        return [(label, text) for label, text in rows if text]

    def _broken_point(self) -> str | None:
        """For a claim of a whole curve: where the witness's counts pass it."""
        claim, witness = self.claim, self.witness
        if isinstance(claim, ApproximateDP) or not (witness and witness.refutes_claim):
            return None
        counts = witness.evidence
        if isinstance(claim, CurveDP):
            epsilon, delta = max(claim.points, key=lambda point: counts.epsilon_lower(point[1]) - point[0])
            shown = lower_text(counts.epsilon_lower(delta))
            return f"delta {delta:.4g}, where it claims epsilon {epsilon:.4g} and has at least {shown}"
        name, rate = "mu" if isinstance(claim, GaussianDP) else "rho", counts.other_hits / counts.other_draws
        shown = lower_text(counts.certified(claim))
        return f"a false positive rate of {rate:.3g}, which shows {name} >= {shown}"

    def _proved_profile(self) -> PrivacyProfile:
        """What the accountant composes for this result."""
        if self.verdict is not Verdict.VERIFIED or self.epsilon_upper is None:
            hint = "; to take its claim on trust, compose that" * (self.verdict is Verdict.NOT_REFUTED)
            raise UsageError(f"only a verified result proves a bound, and this one is {self.verdict}{hint}")
        profile = self.profile or profile_of(ApproximateDP(self.epsilon_upper, self.delta))
        return replace(profile, assumptions=self.assumptions)

    def trace_line(self) -> str | None:
        """What the trace found, in words."""
        traced = self.trace
        if traced is None:
            return None
        if traced.verdict is Verdict.NOT_REFUTED:
            is_partial = (traced.epsilon_spent or 0.0) < self.epsilon_lower
            return f"spends {traced.spent_text}" + " on the paths tried, but the draws show more" * is_partial
        if traced.verdict is Verdict.INCONCLUSIVE:
            return f"cannot be told: {traced.cause}"
        counted = "" if self.verdict.exit_code == 1 else ", not counted in the verdict"
        return f"OVERSPENT, {traced.spent_text}{counted}\n{traced.cause}"

    def _float_line(self) -> str | None:
        witness = self.float_witness
        if witness is None or self.float_epsilon_lower is None:
            return None
        bound = f"epsilon >= {lower_text(self.float_epsilon_lower)}"
        if not witness.refutes_claim:
            return f"no leak past the claim found ({bound})"
        if witness is self.witness:
            return f"LEAK, {bound}, by the event above"
        if self.witness and self.witness.refutes_claim:
            return f"{bound}, which may be the same leak"
        return f"LEAK, {bound}, not counted in the verdict\n{witness}"


class Interrupted(KeyboardInterrupt):
    """Raised when Ctrl-C ends an audit.

    Args:
        result: What the draws so far certify. It is kept as the attribute of that name.

    Example:
        >>> from madp_audit import audit
        >>> def press_ctrl_c(update):
        ...     if update.stage == "certifying":
        ...         raise KeyboardInterrupt
        >>> try:
        ...     audit("textbook-laplace", epsilon=1.0, rng=0, progress=press_ctrl_c)
        ... except Interrupted as stop:
        ...     print(stop.result.interrupted)
        True
    """

    def __init__(self, result: AuditResult) -> None:
        super().__init__(str(result))
        self.result = result
