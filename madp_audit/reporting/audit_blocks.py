"""The evidence behind one verdict, as parts of a page."""

from collections.abc import Iterator

from madp_audit.reporting.blocks import Block, Bullets, Code, Paragraph
from madp_audit.reporting.wording import at_least, at_most
from madp_audit.verdict import Verdict
from madp_audit.verification import AuditResult, Witness

_LONGEST_INPUT = 1000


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
    counts, (first, second) = witness.evidence, map(_shown, witness.pair)
    yield Code(
        f"{witness.description}\n"
        f"{counts.hits:,} of {counts.draws:,} draws on {first}\n"
        f"{counts.other_hits:,} of {counts.other_draws:,} draws on {second}"
    )


def _shown(x: object) -> str:
    text = repr(x)
    return text if len(text) <= _LONGEST_INPUT else f"{text[:_LONGEST_INPUT]} ... (whole in report.json)"
