"""How each kind of result is shown from Python: its summary, its main chart and its page."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, singledispatch
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from madp_audit.accounting import PrivacyProfile
from madp_audit.claims import ApproximateDP
from madp_audit.dpsgd import TrainingResult
from madp_audit.reporting import audit_report, canary_report, trace_report
from madp_audit.reporting.audit_charts import curve_chart, profile_chart
from madp_audit.reporting.blocks import (
    MEASURED,
    Axis,
    Badge,
    Block,
    Bullets,
    Chart,
    Code,
    Gallery,
    Page,
    Paragraph,
    Series,
    Table,
)
from madp_audit.reporting.folder import reproduce_section, versions, write_report
from madp_audit.reporting.rendering import to_html_summary
from madp_audit.text import exact_text, lower_text, upper_text
from madp_audit.verification import AuditResult, TraceResult
from madp_audit.verification.canaries import CanaryResult, claim_text, result_rows
from madp_audit.verification.loss import PrivacyLoss
from madp_audit.verification.pair_text import pair_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_NO_HEADER = ("", "")
_MOST_CELLS_SHOWN = 30


@dataclass(frozen=True)
class View:
    """`write_page` takes a folder. Without one, the page has the summary's blocks and the chart."""

    result: Any
    headline: str
    blocks: Sequence[Block]
    chart: Callable[[], Chart]
    write_page: Callable[[Path], Path] | None = None

    def to_html(self) -> str:
        verdict = getattr(self.result, "verdict", None)
        return to_html_summary(verdict and Badge(verdict), self.headline, self.blocks)

    def plot(self, axes: "Axes | None") -> "Axes":
        from madp_audit.reporting.drawing import draw_on

        return draw_on(axes, self.chart())

    def write(self, folder: Path) -> Path:
        if self.write_page:
            return self.write_page(folder)
        document, chart = self.result.to_dict(), self.chart()
        verdict = f"{Badge(document['verdict'])}: " if "verdict" in document else ""
        charts = Gallery([chart] * bool(chart.series))
        blocks = [
            *self.blocks,
            charts,
            reproduce_section("", str(document.get("seed", "None is needed")) + "."),
        ]
        kind = document.get("kind", "ledger")
        page = Page(kind.capitalize(), verdict + self.headline, blocks)
        return write_report(folder, page, f"{kind} report", {"versions": versions(), "result": document})


def view_of(result: Any) -> View:
    if type(result).__module__.startswith("madp_audit.maldp."):  # whose import a user's `learners` can break
        from madp_audit.reporting.study.views import study_view

        return study_view(result)
    return _view(result)


@singledispatch
def _view(result: Any) -> View:
    raise NotImplementedError(f"{type(result).__name__} has no view")


@_view.register
def _audit(result: AuditResult) -> View:
    faulty = result.trace and result.trace.verdict != "not_refuted"
    blocks = [Table(_NO_HEADER, result._rows()), *(_source(result.trace) if faulty else ())]
    title = f"Audit of {result.target}"
    write = partial(audit_report.write_audit_report, results={result.target: result}, title=title, command="")
    return View(
        result, f"{result.target} against {result.claim}", blocks, partial(profile_chart, result), write
    )


def _source(result: TraceResult | None) -> list[Block]:
    return (
        [block for block in trace_report.ledger_blocks(result) if isinstance(block, Code)] if result else []
    )


@_view.register
def _trace(result: TraceResult) -> View:
    rows = [
        ("cause", result.cause),
        ("spent", result.spent_text),
        ("pair", result.pair and pair_text(result.pair)),
    ]
    blocks = [
        Table(_NO_HEADER, [(label, text) for label, text in rows if text]),
        *trace_report.ledger_blocks(result),
        Bullets(result.notes),
    ]
    write = partial(trace_report.write_trace_report, result=result, command="")
    chart = partial(trace_report.shares_chart, result)
    return View(result, f"{result.target} against {result.claim}", blocks, chart, write)


@_view.register
def _canaries(result: CanaryResult) -> View:
    write = partial(canary_report.write_canary_report, result=result, command="")
    blocks, chart = (
        [Table(_NO_HEADER, list(result_rows(result)))],
        partial(canary_report.roc_chart, result, log=True),
    )
    return View(result, f"{result.target} against {claim_text(result)}", blocks, chart, write)


@_view.register
def _training(result: TrainingResult) -> View:
    rows = [(name, Badge(check.verdict), check.text) for name, check in result.checks.items()]
    blocks = [Table(("check", "verdict", "what it saw"), rows), *_source(result.trace), Bullets(result.notes)]
    claim = ApproximateDP(min(result.epsilon, 1e6), result.delta)
    headline = f"{result.target} against ({upper_text(result.epsilon)}, {exact_text(result.delta)})-DP"
    return View(result, headline, blocks, partial(curve_chart, result.profile, claim))


@_view.register
def _profile(profile: PrivacyProfile) -> View:
    document = profile.to_json()
    rows = [
        (exact_text(point["delta"]), upper_text(point["epsilon"]), lower_text(point["epsilon_lower"]))
        for point in document["points"]
    ]
    mu = f" It is {upper_text(document['mu'])}-GDP, up to a δ of 1e-10." * (document["mu"] < math.inf)
    blocks: list[Block] = [
        Table(("δ", "ε at most", "ε at least"), rows),
        Paragraph(f"No attacker's advantage is above {upper_text(profile.advantage)}.{mu}"),
        Bullets(profile.assumptions, "Assumptions"),
    ]
    return View(profile, "The privacy curve, from both sides", blocks, partial(curve_chart, profile, None))


@_view.register
def _loss(loss: PrivacyLoss) -> View:
    rows = [(c.cell, f"{c.estimate:.4g}", lower_text(c.low), upper_text(c.high)) for c in loss.cells]
    blocks: list[Block] = [Table(("outcome", "c(o)", "at least", "at most"), rows[:_MOST_CELLS_SHOWN])]
    blocks += [Paragraph(f"And {len(rows) - _MOST_CELLS_SHOWN:,} more.")] * (len(rows) > _MOST_CELLS_SHOWN)
    values = np.array([(c.estimate, c.low, c.high) for c in loss.cells]).reshape(-1, 3).T
    points = Series("estimated", np.arange(len(rows)), values[0], MEASURED, "points")
    series = [replace(points, low=values[1], high=values[2])] * bool(rows)
    chart = Chart("Privacy loss c(o)", "With bounds that hold at once.", Axis("cell"), Axis("c(o)"), series)
    return View(loss, f"The privacy loss is {loss._brief()}.", blocks, lambda: chart)
