"""The page that `canaries` writes with `--out`."""

import math
from pathlib import Path

import numpy as np
from scipy import special

from madp_audit.auditing.statistics.bounds import Floats
from madp_audit.claims import ApproximateDP, CurveDP, GaussianDP, ZeroConcentratedDP
from madp_audit.reporting.blocks import (
    CLAIMED,
    MEASURED,
    PROVED,
    REFERENCE,
    Axis,
    Badge,
    Block,
    Bullets,
    Chart,
    Gallery,
    Headline,
    Link,
    Page,
    Paragraph,
    Section,
    Series,
    Table,
)
from madp_audit.reporting.folder import reproduce_section, versions, write_report
from madp_audit.reporting.wording import at_least
from madp_audit.text import exact_text
from madp_audit.verification.canaries import (
    ESTIMATE_ASSUMES,
    CanaryResult,
    claim_text,
    curve_text,
    epsilon_at,
)
from madp_audit.verification.verdict import Verdict

KIND = "canary report"

_ADVICE = {
    Verdict.VIOLATED: "Do not rely on this claim. Check clipping, noise and sampler, or claim less.",
    Verdict.INCONCLUSIVE: "Follow the notes below, and train again.",
    Verdict.NOT_REFUTED: "For more confidence, use more canaries, gradient canaries, and the claimed curve.",
}
_UNSEEN = (
    "A leak that happens in few runs, or to few records.",
    "A record that is more exposed than the canaries, or an attack that is stronger than this score.",
    "All of the privacy loss: even ideal canaries certify only part of the true ε, so a training with "
    "somewhat too little noise passes.",
)


def write_canary_report(folder: Path | str, result: CanaryResult, *, command: str) -> Path:
    """Write index.html, report.md and report.json, and return the path of the first."""
    page = canary_page(result, command)
    claims = [{"id": result.target, "verdict": result.verdict, "audit": result.to_json()}]
    content = {"title": page.title, "command": command, "versions": versions(), "claims": claims}
    return write_report(folder, page, KIND, content)


def canary_page(result: CanaryResult, command: str) -> Page:
    at = f"at δ = {exact_text(result.delta)}"
    answers = [
        ["Lower bound", f"ε ≥ {at_least(result.epsilon_lower)} {at}", "Any mechanism"],
        ["Claimed curve", curve_text(result), "Any mechanism. A refuted curve is no bound on ε"],
    ]
    if result.epsilon_estimate is not None:
        answers.append(["Estimate", f"ε ≈ {result.epsilon_estimate:.3g} {at}", f"Only if {ESTIMATE_ASSUMES}"])
    guesses = [
        [exact_text(p.delta), f"{p.right:,} of {p.guesses:,}", f"≥ {at_least(p.epsilon)}", f"{p.alpha:.2g}"]
        for p in result.evidence.points
    ]
    blocks: list[Block] = [
        Headline(
            Badge(result.verdict), Link(result.target, "attack"), _finding(result), _ADVICE[result.verdict]
        ),
        Table(("Answer", "Value", "Holds for"), answers),
        Section("How well the scores find the members", "attack", _attack(result)),
        Section("What one run cannot see", "unseen", [Bullets([_ceiling(result), *_UNSEEN])]),
        Section(
            "Evidence",
            "evidence",
            [
                Table(("δ", "Coins guessed right", "ε", "Share of alpha"), guesses),
                Bullets(result.assumptions, "Assumptions"),
                Bullets(result.notes, "Notes"),
            ],
        ),
        reproduce_section(
            command, f"{result.seed}. It splits the canaries into those that select and certify."
        ),
    ]
    summary = f"One run with {result.canaries:,} canaries, of which {result.members:,} were included."
    return Page(f"Canary audit of {result.target}", summary, blocks)


def _ceiling(result: CanaryResult) -> str:
    return f"An ε above about {result.epsilon_ceiling:.2g}, which these canaries could not certify."


def _finding(result: CanaryResult) -> str:
    if result.verdict is Verdict.INCONCLUSIVE:
        return f"These canaries say nothing about {claim_text(result)}."
    if result.verdict is Verdict.NOT_REFUTED:
        return f"The canaries show nothing against {claim_text(result)}. That is no proof."
    if result.epsilon_lower > result.epsilon:
        return f"The claim is false: the canaries show that ε is at least {at_least(result.epsilon_lower)}."
    return f"The claim of {result.curve} is false: the canaries are found more often than it allows."


def _attack(result: CanaryResult) -> list[Block]:
    rates = np.array([*result.true_positive_rates])
    limits = _allowed(result, rates)
    rows = [
        [f"{100 * rate:g}%", f"{true:.2%}", f"{min(limits.values(), key=lambda each: each[row])[row]:.2%}"]
        for row, (rate, true) in enumerate(result.true_positive_rates.items())
    ]
    sign = "higher" if result.roc.higher_is_member else "lower"
    return [
        Paragraph(
            f"Members have {sign} scores, and the area under the ROC curve is {result.auc:.3f}. These rates "
            "are those of this run. They can pass the claim by chance, so the verdict does not rest on them."
        ),
        Gallery([roc_chart(result, log=True), roc_chart(result, log=False)]),
        *([Table(("False positive rate", "True positive rate", "The claim allows"), rows)] if rows else []),
    ]


def roc_chart(result: CanaryResult, *, log: bool) -> Chart:
    least = min(1 / (result.canaries - result.members), 0.1)
    rates = np.geomspace(least, 1, 120) if log else np.linspace(0, 1, 161)
    series = [
        Series("canaries", rates, result.roc.at(rates), MEASURED),
        *(
            Series(label, rates, allowed, style)
            for (label, allowed), style in zip(
                _allowed(result, rates).items(), (CLAIMED, PROVED), strict=False
            )
        ),
        Series("chance", rates, rates, REFERENCE),
    ]
    x, y = (Axis(f"{kind} positive rate", log, (least if log else 0, 1.02)) for kind in ("false", "true"))
    caption = (
        "The share of members that a threshold finds, against the share of others that it takes for them."
    )
    title = "ROC curve at low false positive rates" if log else "ROC curve"
    return Chart(title, f"{caption} The claim allows what lies under its lines.", x, y, series)


def _allowed(result: CanaryResult, rates: Floats) -> dict[str, Floats]:
    """The highest true positive rates that each claim allows."""
    allowed, curve = {"claimed (ε, δ)": _under([result.claim], rates)}, result.curve
    if result.profile:
        allowed["claimed curve"] = 1 - result.profile.tradeoff(rates)
    elif isinstance(curve, GaussianDP):
        allowed["claimed curve"] = special.ndtr(special.ndtri(rates) + curve.mu)
    elif isinstance(curve, CurveDP):
        allowed["claimed curve"] = _under([ApproximateDP(*point) for point in curve.points], rates)
    elif isinstance(curve, ZeroConcentratedDP):
        deltas = np.geomspace(1e-12, 0.9, 60).tolist()
        allowed["claimed curve"] = _under([ApproximateDP(epsilon_at(curve, d), d) for d in deltas], rates)
    return allowed


def _under(points: list[ApproximateDP], rates: Floats) -> Floats:
    limits = np.ones(rates.shape)
    for point in points:
        growth = math.exp(min(point.epsilon, 700))
        limits = np.min(
            [limits, growth * rates + point.delta, 1 - (1 - point.delta - rates) / growth], axis=0
        )
    return limits
