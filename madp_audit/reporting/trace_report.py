"""The page that `trace` writes with `--out`, and a trace's part of an audit's page."""

import linecache
import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from madp_audit.reporting.blocks import (
    CLAIMED,
    MEASURED,
    Axis,
    Badge,
    Block,
    Bullets,
    Chart,
    Code,
    Gallery,
    Headline,
    LineStyle,
    Link,
    Page,
    Paragraph,
    Section,
    Series,
    Table,
)
from madp_audit.reporting.folder import reproduce_section, versions, write_report
from madp_audit.reporting.wording import at_least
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
_MOST_ROWS, _CONTEXT_LINES, _LARGEST_DRAWN = 200, 3, 1e6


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
    if not (result.profile and result.epsilon_spent) or result.epsilon > _LARGEST_DRAWN:
        return
    floor = 10.0 ** max(-300, min(-8, math.floor(math.log10(result.delta or 1)) - 2))
    reach = 1.3 * min(max(result.epsilon, result.profile.epsilon(max(result.delta, floor))), _LARGEST_DRAWN)
    reach = 3 * max(result.epsilon, 1.0) if math.isinf(result.profile.epsilon(floor)) else reach
    epsilons = np.linspace(0, reach, 61)
    deltas = np.maximum([result.profile.delta(epsilon) for epsilon in epsilons], floor)
    point = LineStyle(CLAIMED.colour, marker="X")
    series = [
        Series("traced", epsilons, deltas, MEASURED),
        Series("claimed", [result.epsilon], [max(result.delta, floor)], point, "points"),
    ]
    caption = f"The noise pays for every (ε, δ) on or above the line. A δ below {floor:g} is drawn there."
    x, y = Axis("ε", limits=(-0.04 * reach, 1.04 * reach)), Axis("δ", True, (floor / 2, 2.0))
    yield Chart("Privacy profile of the traced pair", caption, x, y, series)
