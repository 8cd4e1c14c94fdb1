"""The section on the regret theorems and lemmas."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import cycle

from madp_audit.maldp.theorems.results import Check, Comparison, Plot, Support, Theorems, Topic, WinnerMap
from madp_audit.reporting.blocks import (
    LINE_STYLES,
    REFERENCE,
    Axis,
    Badge,
    Block,
    Bullets,
    Chart,
    Details,
    Gallery,
    Inline,
    LineStyle,
    Link,
    Paragraph,
    Section,
    Series,
    Table,
)
from madp_audit.reporting.wording import listed
from madp_audit.text import upper_text

_WINNERS = {
    "gaussian": ("Gaussian wins", LINE_STYLES[0]),
    "laplace": ("Laplace wins", LINE_STYLES[1]),
    "undecided": ("undecided", LineStyle(REFERENCE.colour, marker="D")),
}
_MOST_TICKS = 5
_PREDICTION_DASHES = (":", "--", "-.")


def theorems_sections(theorems: Theorems) -> list[Section]:
    """The talk's claims, and apart from them the topics that are our own questions."""
    remarks = {
        False: "These claims are about regret and learning, so they are tested on measurements, not proved.",
        True: "The talk makes none of these claims. They are tested in the same way, and count neither way.",
    }
    sections: list[Section] = []
    for ours, title, anchor in (
        (False, "Regret theorems", "theorems"),
        (True, "Our questions on regret", "questions"),
    ):
        topics = [topic for topic in theorems.topics if topic.ours == ours]
        rows: list[list[Inline]] = []
        for topic in topics:
            checks = topic.checks if ours else claimed(topic.checks)
            rows.append([Link(topic.title, topic.id), topic.claim, overall_badge(checks), tally(checks)])
        blocks: list[Block] = [
            Paragraph(remarks[ours]),
            Table(["Topic", "Statement" if ours else "Claim", "Verdict", "Settings"], rows),
            *([] if sections else [Details(["How they were tested"], [Bullets(theorems.method)])]),
        ]
        sections += [Section(title, anchor, [*blocks, *map(_topic_section, topics)])] * bool(topics)
    return sections


def claimed(checks: Iterable[Check]) -> list[Check]:
    """The checks of the talk's claims. Our own questions count neither for the talk nor against it."""
    return [check for check in checks if not check.control]


def overall_badge(checks: Iterable[Check]) -> Badge:
    verdicts = {check.verdict for check in checks}
    if len(verdicts) > 1 and Support.CONTRADICTED not in verdicts:
        return Badge("not_refuted")
    return Badge(verdicts.pop() if len(verdicts) == 1 else "mixed")


def tally(checks: Iterable[Check]) -> str:
    counts = Counter(check.verdict for check in checks)
    return listed(f"{counts[verdict]} {verdict}" for verdict in Support if counts[verdict])


def _topic_section(topic: Topic) -> Section:
    blocks: list[Block] = [Paragraph(topic.claim, "What we test" if topic.ours else "The claim")]
    blocks += map(_check_details, topic.checks if topic.ours else claimed(topic.checks))
    if not topic.ours and (controls := [check for check in topic.checks if check.control]):
        blocks += [
            Paragraph("The talk claims nothing for these settings.", "Our questions"),
            *map(_check_details, controls),
        ]
    blocks.append(Gallery([*map(plot_chart, topic.plots), *map(_map_chart, topic.maps)]))
    blocks += [Table(table.header, table.rows, table.title) for table in topic.tables]
    blocks += [Details([f"{each.title}: the numbers"], [_map_table(each)]) for each in topic.maps]
    return Section(topic.title, topic.id, [*blocks, Bullets(topic.notes)])


def _check_details(check: Check) -> Details:
    header = ["Comparison", "Measured [interval]", "The talk's bound", "p for", "p against", "Verdict"]
    table = Table(header, [_comparison_row(each) for each in check.comparisons], f"Effect: {check.measure}")
    refusals = [f"{each.name}: {each.refusal}" for each in check.comparisons if each.refusal]
    summary: list[Inline] = [Badge(check.verdict), f"{check.setting}: {check.finding}"]
    return Details(summary, [table, Bullets(refusals, "Not tested")])


def _comparison_row(comparison: Comparison) -> list[Inline]:
    predicted = "none" if comparison.predicted is None else f"{comparison.predicted:.3g}"
    chances = [
        "none" if comparison.refusal else upper_text(p, 2) for p in (comparison.p_for, comparison.p_against)
    ]
    return [comparison.name, str(comparison.effect), predicted, *chances, Badge(comparison.verdict)]


def plot_chart(plot: Plot) -> Chart:
    grid = sorted({x for curve in plot.curves for x in curve.x})
    ticks = {x: f"{x:.3g}" for x in grid} if len(grid) <= _MOST_TICKS else None
    x, y = Axis(plot.x_label, log=plot.x_log, ticks=ticks), Axis(plot.y_label, log=plot.y_log)
    return Chart(plot.title, plot.caption, x, y, list(_plot_series(plot)))


def _plot_series(plot: Plot) -> Iterator[Series]:
    line_styles, dashes = cycle(LINE_STYLES), cycle(_PREDICTION_DASHES)
    for curve in plot.curves:
        if curve.low is None:
            yield Series(curve.label, curve.x, curve.y, LineStyle(REFERENCE.colour, next(dashes)))
        else:
            yield Series(
                curve.label, curve.x, curve.y, next(line_styles), "marked line", curve.low, curve.high
            )


def _map_chart(winners: WinnerMap) -> Chart:
    dims, horizons = sorted({c.dim for c in winners.cells}), sorted({c.horizon for c in winners.cells})
    series = []
    for winner, (label, line_style) in _WINNERS.items():
        cells = [cell for cell in winners.cells if cell.winner == winner]
        x, y = [dims.index(cell.dim) for cell in cells], [horizons.index(cell.horizon) for cell in cells]
        series.append(
            Series(label, x, y, line_style, "tiles", texts=[f"{cell.ratio.value:.2f}" for cell in cells])
        )
    caption = f"{winners.caption} Each number is Gaussian regret over Laplace regret."
    return Chart(
        winners.title, caption, _grid_axis("dimension D", dims), _grid_axis("horizon H", horizons), series
    )


def _grid_axis(label: str, values: list[int]) -> Axis:
    return Axis(label, limits=(-0.5, len(values) - 0.5), ticks=dict(enumerate(map(str, values))))


def _map_table(winners: WinnerMap) -> Table:
    rows = [[str(c.dim), str(c.horizon), str(c.ratio), c.winner, c.quieter] for c in winners.cells]
    return Table(["D", "H", "Gaussian over Laplace regret", "Winner", "Smaller variance"], rows)
