"""Auditing one run, from the scores of many canaries."""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
from scipy import special

from madp_audit import accounting
from madp_audit.accounting.accountant import is_dp_event
from madp_audit.auditing.canaries import Ranking, RocCurve, best_delta, in_order, perfect_evidence
from madp_audit.auditing.selection.membership import Coins
from madp_audit.auditing.statistics.bounds import Floats
from madp_audit.auditing.statistics.evidence import reference_point, refutes
from madp_audit.auditing.statistics.guesses import RunEvidence, least_mu
from madp_audit.auditing.statistics.ledger import Ledger
from madp_audit.claims import (
    ApproximateDP,
    Claim,
    CurveDP,
    GaussianDP,
    claim_to_json,
    require_alpha,
    require_delta,
)
from madp_audit.documents import plain
from madp_audit.errors import UsageError
from madp_audit.presentation import Presentable
from madp_audit.text import exact_text, lower_text, upper_text
from madp_audit.verification import options
from madp_audit.verification.verdict import Verdict, decide

FORMAT_VERSION = 1
MAX_CANARIES = 20_000_000
# The coins may have been drawn from the same seed, and the split must not follow them.
_OWN_STREAM = 0x63616E61
USUAL_DELTA = 1e-5
# Of alpha, under a curve: for its weakest point, and for the claimed delta.
_CURVE_SHARES = (0.92, 0.08)
_UNFAIR = 1e-9
_LOW_RATES = (1e-4, 1e-3, 1e-2, 1e-1)
_ASSUMPTIONS = (
    "Each canary was included by its own fair coin, and changing one coin gives a neighbouring input.",
    "The scores were computed from what the run released, without a look at the coins.",
    "This run and this score were not picked from several for their result.",
)
ESTIMATE_ASSUMES = "the canaries are independent and the curve is Gaussian, which DP does not promise"


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class CanaryResult(Presentable):
    """What one run's canaries show. With probability 1 - alpha, its bounds and its verdict hold at once.

    Attributes:
        verdict: `violated` if the claimed epsilon or the claimed curve is refuted.
        claim: The claimed (epsilon, delta); if only a curve was claimed, its point at `delta`.
        curve: The claimed curve, or None. A profile or an event becomes the points that were tested.
        target: The name of the run.
        epsilon_lower: A lower bound on epsilon at `delta` that holds for any mechanism.
        curve_refuted: Whether the claimed curve is refuted; None without one.
        mu_lower: The run is not mu-Gaussian DP for any smaller mu. That is no bound on epsilon.
        epsilon_estimate: On request, the epsilon at `delta` if the canaries were independent and the curve
            Gaussian. It is no bound, and has no part in the verdict.
        canaries: How many there are.
        members: How many of them were included.
        auc: The area under the ROC curve of a threshold on the score.
        true_positive_rates: That of such a threshold at each low false positive rate, as seen in this run.
        alpha: The chance that a bound or a refutation is wrong.
        seed: The `rng` that repeats this audit.
        assumptions: What the bounds rest on.
        notes: What else to know, such as the remedy for `inconclusive`.
        epsilon_ceiling: About the most that so many canaries could certify, whatever the scores.
        evidence: The guesses: its `points` have `guesses`, `right`, `delta`, and the `epsilon` they certify.
        roc: The ROC curve, with `false_positive_rates` and `true_positive_rates`.
        profile: The accountant's curve, if it was the claim.

    Example:
        >>> member = np.random.default_rng(0).random(1000) < 0.5
        >>> result = audit_canaries(member, scores=member, epsilon=1.0, rng=0)
        >>> print(result.verdict, result.auc, round(result.epsilon_lower, 1))
        violated 1.0 5.6
    """

    verdict: Verdict
    claim: ApproximateDP
    curve: Claim | None
    target: str
    epsilon_lower: float
    curve_refuted: bool | None
    mu_lower: float
    epsilon_estimate: float | None
    canaries: int
    members: int
    auc: float
    true_positive_rates: dict[float, float]
    alpha: float
    seed: int
    assumptions: tuple[str, ...]
    notes: tuple[str, ...]
    epsilon_ceiling: float
    evidence: RunEvidence = field(repr=False)
    roc: RocCurve = field(repr=False)
    profile: accounting.PrivacyProfile | None = field(repr=False)

    @property
    def epsilon(self) -> float:
        """The claimed epsilon; for a curve, the one that it implies at `delta`."""
        return self.claim.epsilon

    @property
    def delta(self) -> float:
        """The delta at which epsilon is bounded."""
        return self.claim.delta

    def to_json(self) -> dict[str, Any]:
        """The result as a JSON document, without `roc` and `profile`."""
        fields = {name: value for name, value in vars(self).items() if name not in ("roc", "profile")}
        converted = {
            "verdict": str(self.verdict),
            "claim": claim_to_json(self.claim),
            "curve": self.curve and claim_to_json(self.curve),
            "evidence": [asdict(point) | {"epsilon": point.epsilon} for point in self.evidence.points],
        }
        head = {"kind": "canaries", "format_version": FORMAT_VERSION}
        return plain(head | fields | converted | {"epsilon": self.epsilon, "delta": self.delta})

    def _brief(self) -> str:
        return f"{self.verdict}: {self.canaries:,} canaries, epsilon >= {lower_text(self.epsilon_lower)}"

    def __str__(self) -> str:
        rows = [f"  {label:<14} {text}" for label, text in result_rows(self)]
        return "\n".join([f"{self.verdict}: {self.target} against {claim_text(self)}", *rows])


def claim_text(result: CanaryResult) -> str:
    if result.curve is None:
        return str(result.claim)
    return f"({upper_text(result.epsilon)}, {exact_text(result.delta)})-DP and {result.curve}"


def curve_text(result: CanaryResult) -> str:
    """Whether the claimed curve is refuted, and at which of its points."""
    curve = result.curve
    if curve is None:
        return "none was claimed"
    if not result.curve_refuted:
        mu = f"; mu >= {lower_text(result.mu_lower)}" if isinstance(curve, GaussianDP) else ""
        return f"not refuted{mu}"
    point = next(each for each in result.evidence.points if refutes(RunEvidence((each,)), curve))
    found = f"refuted: at delta {exact_text(point.delta)}, epsilon >= {lower_text(point.epsilon)}"
    if isinstance(curve, CurveDP):
        allowed = min(epsilon for epsilon, delta in curve.points if delta <= point.delta)
        return f"{found}, where the curve allows {upper_text(allowed)}"
    name = "mu" if isinstance(curve, GaussianDP) else "rho"
    return f"{found}, and so {name} >= {lower_text(result.evidence.certified(curve))}"


def result_rows(result: CanaryResult) -> Iterator[tuple[str, str]]:
    at = f" at delta {exact_text(result.delta)}" if result.delta else ""
    yield "lower bound", f"epsilon >= {lower_text(result.epsilon_lower)}{at}, for any mechanism"
    yield "curve", curve_text(result)
    if result.epsilon_estimate is not None:
        yield "estimate", f"epsilon about {result.epsilon_estimate:.3g}, no bound: if {ESTIMATE_ASSUMES}"
    usable = [point for point in result.evidence.points if point.delta >= result.delta]
    if best := max(usable, key=lambda point: point.epsilon, default=None):
        yield "guesses", f"{best.right:,} of {best.guesses:,} are right"
    rates = "".join(
        f"; {true:.1%} of members at {false * 100:g}% false positives"
        for false, true in list(result.true_positive_rates.items())[:2]
    )
    yield "attack", f"AUC {result.auc:.3f}{rates}"
    if result.verdict is Verdict.NOT_REFUTED:
        unseen = "a leak that this score misses, in rare runs, or of records unlike the canaries"
        yield "not seen", f"An epsilon above about {result.epsilon_ceiling:.2g}; {unseen}."
    yield from (("note", text) for text in result.notes)
    counts = f"{result.canaries:,}, of which {result.members:,} are members"
    yield "canaries", f"{counts}; alpha {result.alpha:g}; seed {result.seed}"


def audit_canaries(
    member: Any,
    scores: Any,
    *,
    epsilon: float | None = None,
    delta: float = 0.0,
    claim: Any = None,
    alpha: float = 0.05,
    rng: Any = None,
    estimate: bool = False,
) -> CanaryResult:
    """Test a claim on one run, in which each of many canaries was included by its own fair coin.

    Args:
        member: For each canary, whether it was included: booleans, 0 and 1, or -1 and 1.
        scores: For each canary, a number computed from what the run released, such as its loss. Either sign
            works, and NaN is a score like any other.
        epsilon: The claimed epsilon.
        delta: The claimed delta. With a curve and no epsilon, where to bound epsilon: 1e-5 unless given.
        claim: A claimed curve, with or without an epsilon: a `PrivacyProfile` such as `account` gives for
            the training, a dp-accounting event, a `GaussianDP` or a `ZeroConcentratedDP`.
        alpha: The chance that a bound or a refutation is wrong.
        rng: A seed or a numpy Generator, for the split into canaries that select and that certify.
        estimate: Whether to add `epsilon_estimate`, which assumes more than DP promises.

    Returns:
        The verdict, the lower bound on epsilon, and whether the curve is refuted.

    Raises:
        UsageError: Among other causes, the share of members is too far from a half for fair coins.

    Example:
        >>> rng = np.random.default_rng(0)
        >>> member = rng.random(10_000) < 0.5
        >>> scores = member + rng.normal(size=member.size)
        >>> print(audit_canaries(member, scores, epsilon=1.0, delta=1e-5, rng=0).verdict)
        violated
        >>> audit_canaries(member, scores, claim=GaussianDP(1.0), rng=0).curve_refuted
        False
    """
    alpha, seed = require_alpha(alpha), options.seed_of(rng)
    coins, values = _require_canaries(member, scores)
    bias, unfair = _unfairness(coins, alpha)
    plan = _Plan.of(epsilon, delta, claim, coins.size, alpha)
    stream = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(_OWN_STREAM,)))
    ordered = in_order(coins, values, stream)
    ranking, roc = Ranking.learned(*ordered, stream), RocCurve.of(*ordered[:2])
    evidence = ranking.evidence(plan.shares, Ledger(alpha))
    perfect = perfect_evidence(evidence)
    # A bias adds its log odds to every bound, which matters only beside a small epsilon.
    void, blind = bias > plan.point.epsilon / 20, list(_lack_of_power(plan, perfect, values))
    evidence = RunEvidence(()) if void else evidence
    verdict = decide(
        refuted=plan.refuted_by(evidence), misdeclared=False, proved=False, powerless=void or bool(blind)
    )
    members = int(coins.sum())
    rates = np.array([rate for rate in _LOW_RATES if rate * (coins.size - members) >= 5])
    return CanaryResult(
        verdict=verdict,
        claim=plan.point,
        curve=plan.curve,
        target="one run",
        epsilon_lower=evidence.epsilon_lower(plan.point.delta),
        curve_refuted=refutes(evidence, plan.curve) if plan.curve else None,
        mu_lower=evidence.certified(GaussianDP(0.0)),
        epsilon_estimate=_estimate(ranking, plan.point.delta, alpha) if estimate else None,
        canaries=coins.size,
        members=members,
        auc=roc.area,
        true_positive_rates=dict(zip(rates.tolist(), roc.at(rates).tolist(), strict=True)),
        alpha=alpha,
        seed=seed,
        assumptions=(*_ASSUMPTIONS, *(plan.profile.assumptions if plan.profile else ())),
        notes=(
            *unfair,
            *(blind if verdict is Verdict.INCONCLUSIVE else ()),
            *_notes(coins, values, roc, evidence),
        ),
        epsilon_ceiling=perfect.epsilon_lower(plan.point.delta),
        evidence=evidence,
        roc=roc,
        profile=plan.profile,
    )


@dataclass(frozen=True)
class _Plan:
    """The claims, and the deltas at which they are tested with their shares of alpha. It reads no score."""

    point: ApproximateDP
    curve: Claim | None
    profile: accounting.PrivacyProfile | None
    shares: tuple[tuple[float, float], ...]

    @classmethod
    def of(cls, epsilon: Any, delta: Any, claim: Any, canaries: int, alpha: float) -> "_Plan":
        if claim is None or isinstance(claim, ApproximateDP):
            point = reference_point(options.claim_of(epsilon, delta, claim))
            return cls(point, None, None, ((point.delta, 1.0),))
        accounted = isinstance(claim, accounting.PrivacyProfile) or is_dp_event(claim)
        profile = accounting.profile_of(claim) if accounted else None
        claim = profile or accounting.claim_of(claim)
        delta = require_delta(delta) or (USUAL_DELTA if epsilon is None else 0.0)
        if epsilon is None and (epsilon := epsilon_at(claim, delta)) == math.inf:
            raise UsageError(f"the claim has no finite epsilon at delta {delta:g}; give a larger delta")
        # The Gaussian curve that meets the claim near the delta that matters stands in for it.
        near = alpha / math.sqrt(canaries)
        mu = float(least_mu(min(epsilon_at(claim, near), 100.0), near))
        deltas = [best_delta(canaries, round(mu, 3), alpha * _CURVE_SHARES[0]), delta]
        if isinstance(claim, CurveDP):  # Between its points it claims no more than at the last one.
            deltas[0] = max((each for _, each in claim.points if each <= deltas[0]), default=deltas[0])
        if profile:
            points = [(profile.epsilon(each), each) for each in sorted({*deltas})]
            if not (points := [point for point in points if point[0] < math.inf]):
                raise UsageError(f"the claim has no finite epsilon at any delta up to {max(deltas):g}")
            claim = CurveDP("the accountant's curve", tuple(points))
        shares = tuple(zip(deltas, _CURVE_SHARES, strict=True))
        return cls(ApproximateDP(epsilon, delta), claim, profile, shares)

    def refuted_by(self, evidence: RunEvidence) -> bool:
        return any(refutes(evidence, claim) for claim in (self.point, self.curve) if claim)


def epsilon_at(claim: Any, delta: float) -> float:
    """An epsilon that a profile or a curve claim promises at `delta`."""
    if isinstance(claim, accounting.PrivacyProfile):
        return claim.epsilon(delta)
    if isinstance(claim, CurveDP):
        return min((epsilon for epsilon, each in claim.points if each <= delta), default=math.inf)
    if isinstance(claim, GaussianDP):
        return gaussian_epsilon(claim.mu, delta)
    return claim.rho + 2 * math.sqrt(-claim.rho * math.log(delta))  # Bun and Steinke (2016)


def gaussian_epsilon(mu: float, delta: float) -> float:
    """The epsilon of mu-Gaussian DP at `delta`."""
    from madp_audit.accounting.shifts import gaussian

    return gaussian(mu, upper=True).epsilon(delta) if mu else 0.0


def _estimate(ranking: Ranking, delta: float, alpha: float) -> float:
    mu = max(ranking.as_independent_runs(alpha).certified(GaussianDP(0.0)), 0.0)
    return gaussian_epsilon(mu, delta)


def _require_canaries(member: Any, scores: Any) -> tuple[Coins, Floats]:
    flags, values = _column("member", member), _column("scores", scores)
    if flags.size != values.size:
        raise UsageError(f"member has {flags.size:,} entries and scores {values.size:,}; give one a canary")
    if flags.size < 2:
        raise UsageError(f"an audit needs at least 2 canaries, and far more to see much, not {flags.size}")
    coins = flags == 1
    if not (np.all(coins | (flags == 0)) or np.all(coins | (flags == -1))):
        raise UsageError(
            "member must hold booleans, 0 and 1, or -1 and 1, and the scores come second; it holds "
            + ", ".join(f"{value:g}" for value in np.unique(flags)[:4])
        )
    return coins, values


def _column(name: str, values: Any) -> Floats:
    if hasattr(values, "detach"):
        values = values.detach().cpu().double()
    try:
        array = np.asarray(values)
        if array.size > MAX_CANARIES:
            raise UsageError(f"{name} is past the limit of {MAX_CANARIES:,} canaries")
        if array.dtype.kind not in "biufO":
            raise TypeError(f"it holds {array.dtype}")
        numbers = array.astype(float)
    except UsageError:
        raise
    except (TypeError, ValueError, OverflowError) as error:
        raise UsageError(f"{name} must be a list or an array of numbers: {error}") from error
    if np.squeeze(numbers).ndim > 1:
        raise UsageError(f"{name} has shape {numbers.shape}; give one number for each canary of one run")
    return numbers.ravel()


def _unfairness(coins: Coins, alpha: float) -> tuple[float, list[str]]:
    """If the coins seem biased, their log odds and a note. Beyond all doubt, it is an error."""
    members, size = int(coins.sum()), coins.size
    fewer = min(members, size - members)
    chance = 2 * float(special.betainc(size - fewer, fewer + 1, 0.5))
    if fewer and chance >= max(alpha / 50, _UNFAIR):
        return 0.0, []
    odds = f"with a chance of {chance:.1g}" if chance > 1e-300 else "next to never"
    text = (
        f"{members:,} of {size:,} canaries are members, which fair coins give {odds}. A bound needs each "
        "canary to be included by its own fair coin, so draw the coins first and then train; an existing "
        "split into training and test data will not do"
    )
    if not fewer or chance < _UNFAIR:
        raise UsageError(text)
    return math.log((size - fewer) / fewer), [f"{text}."]


def _lack_of_power(plan: _Plan, perfect: RunEvidence, scores: Floats) -> Iterator[str]:
    if np.mean(np.isnan(scores)) >= 0.9 or np.all(scores == scores[0]):
        yield "The scores are all equal, or 90% or more are missing, so they say nothing. Mend the scoring."
    if plan.refuted_by(perfect):
        return
    text = "Even scores that gave the coins away could not have refuted this claim."
    delta, alpha = plan.point.delta, perfect.alpha
    if plan.curve is None and delta > alpha / 2:
        yield (
            f"{text} It lets a share delta of all runs leak everything, so alpha must be well above delta. "
            "Raise alpha, or claim the accountant's whole curve."
        )
        return
    needed = 4 * (1 - math.log(alpha)) * math.exp(min(plan.point.epsilon, 100))
    needed = max(needed, 2 * scores.size)
    remedies = [f"use about {float(upper_text(needed, 1)):,.0f} canaries"] * (needed <= MAX_CANARIES)
    remedies += ["claim the accountant's whole curve"] * (plan.curve is None)
    yield f"{text} {', or '.join(remedies or ['trace the training instead']).capitalize()}."


def _notes(coins: Coins, scores: Floats, roc: RocCurve, evidence: RunEvidence) -> Iterator[str]:
    size = coins.size
    if size >= 100 and np.count_nonzero(np.diff(coins)) > size / 2 + 3 * math.sqrt(size):
        yield "Members and others alternate more than coins do. The bounds need a fair coin for each canary."
    elif size >= 100 and 2 * coins.sum() == size:
        yield "Exactly half are members. The bounds need a coin for each canary, not a fixed half."
    if missing := int(np.isnan(scores).sum()):
        yield f"{missing:,} scores are missing or NaN. That counts as a score of its own."
    if roc.area < 0.5 + 1.5 / math.sqrt(size) and not evidence.epsilon_lower():
        yield "The scores do little better than chance. Check that they find members when there is no noise."
