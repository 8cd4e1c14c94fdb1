"""How trainings, theorem checks and ledgers are shown from Python."""

from functools import partial
from pathlib import Path

from madp_audit.maldp.comparison import Comparison, default_level
from madp_audit.maldp.ledger import PrivacyLedger
from madp_audit.maldp.theorems.results import Theorems
from madp_audit.maldp.training import Training
from madp_audit.reporting.blocks import PROVED, Axis, Badge, Block, Bullets, Chart, Page, Series, Table
from madp_audit.reporting.folder import reproduce_section, versions, write_report
from madp_audit.reporting.study.comparison import regret_charts, write_comparison
from madp_audit.reporting.study.theorems import plot_chart, theorems_sections
from madp_audit.reporting.views import View


def study_view(result: Training | Comparison | Theorems | PrivacyLedger) -> View:
    if isinstance(result, Training):
        result = Comparison((result,), (default_level(result.setup, result.environments[0]),))
    if isinstance(result, Comparison):
        return _comparison(result)
    return _theorems(result) if isinstance(result, Theorems) else _ledger(result)


def _comparison(result: Comparison) -> View:
    header, *rows = result.table()
    blocks: list[Block] = [Table(header, rows), Bullets(result.notes())]
    write = partial(write_comparison, comparison=result, command="")
    return View(
        result, f"Exact regret of {result._brief()}", blocks, lambda: next(regret_charts(result)), write
    )


def _theorems(result: Theorems) -> View:
    def write(folder: Path) -> Path:
        blocks = [*theorems_sections(result), reproduce_section("", f"{result.seed}.")]
        page = Page("Checks of the regret theorems", f"{result._brief()}.", blocks)
        return write_report(
            folder, page, "theorems report", {"versions": versions(), "result": result.to_dict()}
        )

    rows = [
        (check.id, "ours" if check.control else "the talk", check.setting, Badge(check.verdict))
        for check in result.checks
    ]
    charts = (plot_chart(plot) for topic in result.topics for plot in topic.plots)
    chart = next(charts, Chart("These checks have no plot", "", Axis(""), Axis(""), []))
    return View(
        result, result._brief(), [Table(("claim", "whose", "setting", "verdict"), rows)], lambda: chart, write
    )


def _ledger(ledger: PrivacyLedger) -> View:
    rows = [(str(t.episodes), ledger.text(t.releases), ledger.text(t.everything)) for t in ledger.totals]
    name, letter = ("epsilon", "ε") if ledger.claim.epsilon else ("delta", "δ")
    episodes, spent = zip(*((t.episodes, getattr(t.releases, name)) for t in ledger.totals), strict=True)
    series = [Series("releases", episodes, spent, PROVED, "marked line")]
    chart = Chart("One user's total", "Upper bounds.", Axis("episodes", True), Axis(letter, True), series)
    blocks = [Table(("episodes", "releases", "everything"), rows)]
    return View(ledger, f"One user's total {letter}: {ledger._brief()}", blocks, lambda: chart)
