"""The page that `trace` writes with `--out`, and a trace's part of an audit's page."""

import linecache
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from madp_audit.claims import ApproximateDP
from madp_audit.reporting.audit_charts import curve_chart
from madp_audit.reporting.blocks import (
    MEASURED,
    Axis,
    Badge,
    Block,
    Bullets,
    Chart,
    Code,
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
from madp_audit.text import shortened
from madp_audit.verification import TraceResult
from madp_audit.verification.pair_text import pair_text
from madp_audit.verification.verdict import Verdict

KIND = "trace report"

OVERSPENT_ADVICE = (
    "Add noise, bound the input of the named line more tightly, or claim less. Then trace again."
)
_ADVICE = {
    Verdict.OVERSPENT: OVERSPENT_ADVICE,
    Verdict.VIOLATED: "Do not rely on this claim. Mend the named line, and trace again.",
    Verdict.INCONCLUSIVE: "Follow the cause, or audit the outputs.",
    Verdict.NOT_REFUTED: "For more confidence, give neighbours to search, and audit the outputs too.",
}
_GUIDE = (
    "A site is one addition of noise. “Moved by” is how far its input differs between the two inputs, in L2 "
    "norm for Gaussian noise and in L1 norm otherwise. The share is the line's part of the privacy loss."
)
_MOST_ROWS, _MOST_LINES_DRAWN, _CONTEXT_LINES, _LARGEST_DRAWN = 200, 12, 3, 1e6


def write_trace_report(folder: Path | str, result: TraceResult, *, command: str) -> Path:
    """Write index.html, report.md and report.json, and return the path of the first."""
    blocks: list[Block] = [
        Headline(
            Badge(result.verdict), Link(result.target, "ledger"), _finding(result), _ADVICE[result.verdict]
        ),
        Section("Ledger", "ledger", [*ledger_blocks(result), Gallery(list(_charts(result)))]),
        Section("Evidence", "evidence", list(_evidence(result))),
        reproduce_section(command, f"{result.seed}. It repeats the numbers if the code draws from rng."),
    ]
    page = Page(f"Trace of {result.target}", f"Spent: {result.spent_text}.", blocks)
    claims = [{"id": result.target, "verdict": result.verdict, "trace": result.to_json()}]
    content = {"title": page.title, "command": command, "versions": versions(), "claims": claims}
    return write_report(folder, page, KIND, content)


def _finding(result: TraceResult) -> str:
    if result.verdict is Verdict.NOT_REFUTED:
        return f"The noise pays for {result.claim} on every pair that was tried. That is no proof."
    if result.verdict is Verdict.INCONCLUSIVE:
        return f"The loss cannot be told. {result.cause}"
    start = "is false" if result.verdict is Verdict.VIOLATED else "is not paid for"
    return f"The claim {result.claim} {start}. {result.cause}"


def ledger_blocks(result: TraceResult) -> Iterator[Block]:
    """The lines that add noise, and the source around the one at fault."""
    heading, *rows = result.ledger_rows(_MOST_ROWS)
    if rows:
        more = f" These are the {len(rows)} lines that spend most." * (len(rows) < len(result.lines))
        yield Table(heading, rows, _GUIDE + more)
    else:
        yield Paragraph("No noise was seen to meet the data.")
    if result.sampling:
        yield Paragraph(f"{result.sampling}.", "Sampling")
    if place := _at_fault(result):
        file, number = place
        numbers = range(max(number - _CONTEXT_LINES, 1), number + _CONTEXT_LINES + 1)
        texts = {each: text for each in numbers if (text := linecache.getline(file, each))}
        if texts:
            yield Code(
                "".join(f"{'>' * (n == number):1} {n:4}  {text}" for n, text in texts.items()).rstrip()
            )


def _at_fault(result: TraceResult) -> tuple[str, int] | None:
    if result.verdict is Verdict.OVERSPENT:
        top = max(result.lines, key=lambda line: line.share)
        return top.file, top.line
    return next(((lead.file, lead.line) for lead in result.leads if lead.file and lead.line), None)


def _evidence(result: TraceResult) -> Iterator[Block]:
    yield Bullets([lead.text for lead in result.leads], "Leads")
    if result.verdict is Verdict.VIOLATED and result.audit and (witness := result.audit.witness):
        yield Paragraph(f"Counted on fresh draws, it gives ε ≥ {at_least(witness.epsilon_lower)}.", "Witness")
        yield Code(str(witness))
    elif result.pair:
        yield Paragraph("The ledger is about these two inputs.", "Pair")
        yield Code(pair_text(result.pair))
    yield Bullets(result.notes, "Notes")
    yield Paragraph(f"{result.runs:,}; pairs tried: {result.pairs_tried:,}; alpha {result.alpha:g}.", "Runs")


def _charts(result: TraceResult) -> Iterator[Chart]:
    if result.profile and result.epsilon_spent and result.epsilon <= _LARGEST_DRAWN:
        chart = curve_chart(result.profile, ApproximateDP(result.epsilon, result.delta))
        yield replace(chart, title="Privacy profile of the traced pair")


def shares_chart(result: TraceResult) -> Chart:
    """The lines that spend most, each with its share of the loss."""
    lines = sorted(result.lines, key=lambda line: -line.share)[:_MOST_LINES_DRAWN]
    shares, places = [100 * line.share for line in lines], -np.arange(len(lines))
    ticks = {float(at): shortened(line.place[-40:]) for at, line in zip(places, lines, strict=True)}
    x, y = (
        Axis("share of the privacy loss, %", limits=(0, 104)),
        Axis("", limits=(-len(lines), 1), ticks=ticks),
    )
    return Chart(f"Spent: {result.spent_text}", "", x, y, [Series("", shares, places, MEASURED, "bars")])
