"""The page that `verify`, `samples` and `check` write with `--out`."""

from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path

from madp_audit.claims import ApproximateDP
from madp_audit.reporting.audit_charts import audit_charts
from madp_audit.reporting.blocks import (
    Badge,
    Block,
    Bullets,
    Code,
    Gallery,
    Headline,
    Link,
    Page,
    Paragraph,
    Section,
    Table,
)
from madp_audit.reporting.folder import reproduce_section, versions, write_report
from madp_audit.reporting.trace_report import OVERSPENT_ADVICE, ledger_blocks
from madp_audit.reporting.wording import BOUNDS_HEADER, at_least, at_most, bounds_cells, listed
from madp_audit.text import exact_text
from madp_audit.verification import AuditResult, Witness
from madp_audit.verification.verdict import Verdict

KIND = "audit report"

_ADVICE = {
    Verdict.VIOLATED: "Do not rely on this claim. Mend the code or claim less, and audit again.",
    Verdict.OVERSPENT: OVERSPENT_ADVICE,
    Verdict.MISDECLARED: "Make the code and its declared noise agree; until then the proof does not apply.",
    Verdict.VERIFIED: "Check that the assumptions below hold where the code runs.",
    Verdict.INCONCLUSIVE: "Follow the notes below, and audit again.",
    Verdict.NOT_REFUTED: "For more confidence, use more draws and more pairs of inputs.",
}
_GUIDE = (
    "Proved is an upper bound from what was declared about the code. Measured is a lower bound from its real "
    "outputs. Each bound on ε is at the claimed δ, and each on δ at the claimed ε; smaller is more private."
)


def write_audit_report(
    folder: Path | str,
    results: Mapping[str, AuditResult],
    *,
    title: str,
    command: str,
    remarks: Mapping[str, str] | None = None,
) -> Path:
    """Write index.html, report.md and report.json, and return the path of the first.

    remarks: a sentence to add under a name. A name without a result is shown as one that was not audited.
    """
    remarks = remarks or {}
    claims = [
        {"id": name, "setting": str(result.claim), "verdict": result.verdict, "audit": result.to_json()}
        for name, result in results.items()
    ]
    content = {
        "title": title,
        "command": command,
        "versions": versions(),
        "claims": claims,
        "remarks": remarks,
    }
    return write_report(folder, _page(results, title, command, remarks), KIND, content)


def _page(results: Mapping[str, AuditResult], title: str, command: str, remarks: Mapping[str, str]) -> Page:
    anchors = {name: f"audit-{number}" for number, name in enumerate(results, 1)}
    blocks: list[Block] = [
        Headline(Badge(result.verdict), Link(name, anchors[name]), _finding(result), _ADVICE[result.verdict])
        for name, result in results.items()
    ]
    unaudited = {name: text for name, text in remarks.items() if name not in results}
    blocks += [Paragraph(text, f"Not audited: {name}") for name, text in unaudited.items()]
    blocks.append(Paragraph(_GUIDE))
    blocks += [
        Section(name, anchors[name], _details(name, result, remarks.get(name)))
        for name, result in results.items()
    ]
    seeds = "Each audit lists its own. It repeats the numbers if the audited code draws from rng."
    counts = Counter(result.verdict.replace("_", " ") for result in results.values())
    counts["not audited"] = len(unaudited)
    tally = [f"{count} {verdict}" for verdict, count in counts.items() if count]
    summary = f"Privacy claims: {listed(tally or ['none'])}."
    return Page(title, summary, [*blocks, reproduce_section(command, seeds)])


def _finding(result: AuditResult) -> str:
    claim = result.claim
    match result.verdict:
        case Verdict.VIOLATED:
            return f"The claim {claim} is false: {_refutation(result)}."
        case Verdict.OVERSPENT:
            return f"The noise does not pay for {claim}. {result.trace and result.trace.cause}"
        case Verdict.MISDECLARED:
            return f"The code is not what was declared, so nothing proves {claim}."
        case Verdict.VERIFIED:
            text = f"The claim {claim} holds: ε is at most {at_most(result.epsilon_upper)}."
        case Verdict.INCONCLUSIVE:
            text = f"These draws could not have refuted {claim}, so they say nothing about it."
        case Verdict.NOT_REFUTED:
            text = f"The audit found nothing against {claim}. That is no proof."
    if result.float_witness and result.float_witness.refutes_claim:
        text += (
            f" But its floating-point bits leak, with ε of at least {at_least(result.float_epsilon_lower)}."
        )
    if result.trace and result.trace.verdict is Verdict.OVERSPENT:
        text += f" But a trace finds it overspent. {result.trace.cause}"
    return text


def _refutation(result: AuditResult) -> str:
    witness = result.witness
    if not witness or not witness.refutes_claim or (witness.on_bits and result.counterexample):
        return "the declared noise does not meet it"
    source = "the floating-point bits of the outputs" if witness.on_bits else "the outputs"
    if witness.epsilon_lower <= result.epsilon:
        return f"{source} tell two neighbouring inputs apart better than it allows"
    return f"{source} show that ε is at least {at_least(witness.epsilon_lower)}"


def _details(name: str, result: AuditResult, remark: str | None) -> list[Block]:
    return [
        *([Paragraph(remark)] if remark else []),
        *([Paragraph(result.target, "Audited")] if result.target != name else []),
        *([] if isinstance(result.claim, ApproximateDP) else [_implied_point(result)]),
        Table(BOUNDS_HEADER, [bounds_cells(result)]),
        Gallery(audit_charts(result)),
        *_trace_blocks(result),
        *evidence_blocks(result),
    ]


def _trace_blocks(result: AuditResult) -> Iterator[Block]:
    if result.trace:
        yield Paragraph(" ".join(str(result.trace_line()).replace("\n", ". ").split()), "Trace")
        yield from ledger_blocks(result.trace) if result.trace.lines else ()


def _implied_point(result: AuditResult) -> Paragraph:
    return Paragraph(
        f"The claim implies ε ≤ {at_most(result.epsilon)} at δ = {exact_text(result.delta)}. The table and "
        "the plots use that point, and the verdict uses the whole claim."
    )


def evidence_blocks(result: AuditResult) -> Iterator[Block]:
    findings = {
        "Counterexample": result.counterexample,
        "Misdeclared": result.departure,
        "What the audit could not see": result.blind_spot,
    }
    yield from (Paragraph(text, label) for label, text in findings.items() if text)
    if result.witness:
        yield from _witness_blocks(result.witness, result)
    if result.float_witness and result.float_witness is not result.witness:
        yield from _witness_blocks(result.float_witness, result)
    yield Bullets(result.assumptions, "Assumptions")
    yield Bullets(result.notes, "Notes")
    draws = f"{result.draws:,} an input, {result.total_draws:,} in all"
    yield Paragraph(f"{draws}; alpha {at_most(result.alpha)}; seed {result.seed}.", "Draws")


def _witness_blocks(witness: Witness, result: AuditResult) -> Iterator[Block]:
    label = (
        "Witness" if witness.refutes_claim else "Strongest event"
    ) + " in the float bits" * witness.on_bits
    outcome = "refutes the claim" if witness.refutes_claim else "does not by itself refute the claim"
    if witness.refutes_claim and result.verdict is not Verdict.VIOLATED:
        outcome += " in floating point. The verdict is about real numbers"
    yield Paragraph(
        f"Counted on fresh draws, it gives ε ≥ {at_least(witness.epsilon_lower)} and {outcome}.", label
    )
    yield Code(str(witness))
