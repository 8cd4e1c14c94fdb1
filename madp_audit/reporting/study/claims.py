"""A section for each privacy claim: its rows, its repairs and the evidence."""

import math
from collections.abc import Sequence

import numpy as np

from madp_audit.maldp.releases.pairs import ALL_AGENTS
from madp_audit.maldp.releases.stored import TARGET
from madp_audit.maldp.study import Study
from madp_audit.maldp.study.design import FINITE_PRECISION, REWARD_SHARING, TalkClaim
from madp_audit.maldp.study.losses import LossComparison
from madp_audit.maldp.study.results import Row
from madp_audit.reporting.audit_charts import bounds_chart, profile_chart, tradeoff_chart
from madp_audit.reporting.audit_report import evidence_blocks
from madp_audit.reporting.blocks import (
    MEASURED,
    PROVED,
    Axis,
    Badge,
    Block,
    Chart,
    Code,
    Details,
    Gallery,
    Inline,
    LineStyle,
    Paragraph,
    Section,
    Series,
    Table,
)
from madp_audit.reporting.study.regret import early, learning_text, regret_charts, regret_text
from madp_audit.reporting.wording import BOUNDS_HEADER, at_least, at_most, bounds_cells, count_text

# The traced epsilon stands between the proved and the measured.
_TRACED = 2
_HEADER = (*BOUNDS_HEADER[:_TRACED], "Traced ε", *BOUNDS_HEADER[_TRACED:])


def claim_section(claim: TalkClaim, study: Study) -> Section:
    rows, repairs = study.rows_of(claim), study.repairs_of(claim)
    blocks: list[Block] = [
        Paragraph(claim.statement, "The claim"),
        *_remarks(claim, rows, study),
        _bounds_table(rows),
    ]
    if repairs:
        blocks.append(_learners_table("Repair", repairs, study))
    blocks.append(Gallery(_overview_charts([*rows, *repairs], study)))
    shown = _row_to_unfold(rows)
    blocks += [_row_details(row, row is shown) for row in [*rows, *repairs]]
    return Section(claim.title, claim.id, blocks)


def bits_section(study: Study) -> Section:
    rows = [row for row in study.rows if row.subject == "bits"]
    repairs = [row for row in study.repairs_of(FINITE_PRECISION) if row.subject != "bits"]
    blocks: list[Block] = [
        Paragraph(FINITE_PRECISION.statement, "Our question"),
        Paragraph(
            "The talk remarks that bounded noise captures the finite precision of computers, and claims no "
            "privacy for floats. Each noise is calibrated to its claim on real numbers and added to one "
            "number, by our samplers. The attacker reads the bits of the floating-point result."
        ),
        _bits_table(rows),
    ]
    if repairs:
        blocks += [_learners_table("Repair", repairs, study), Gallery(_overview_charts(repairs, study))]
    blocks += [_row_details(row, unfolded=False) for row in [*rows, *repairs]]
    return Section(FINITE_PRECISION.title, FINITE_PRECISION.id, blocks)


def learners_section(study: Study) -> Section:
    ours = [each for each in study.learners if each.learner.ours]
    rows = [each.rows[0] for each in ours]
    local = [each for each in study.learners if each.learner.repairs == REWARD_SHARING]
    charts = []
    for env in dict.fromkeys(each.learner.setup.env for each in ours):
        here = [each for each in [*local, *ours] if each.learner.setup.env == env]
        charts += regret_charts(
            f"Regret on {env if isinstance(env, str) else 'your environment'}", here, study
        )
    blocks: list[Block] = [
        Paragraph(
            "These learners are this project's, and stand for no claim of the talk. With pooled, one agent "
            "sends one short vector for all steps, and all agents share one estimate. The tabular baseline "
            "ldp-obi sends counts. Under aggregated trust users add no noise; a trusted party adds it once "
            "to each epoch's sum: that is joint DP, not local DP."
        ),
        _learners_table("Learner", rows, study),
        Gallery(charts),
        *(_row_details(row, unfolded=False) for row in rows),
    ]
    return Section("Learning from fewer users", "learners", blocks)


def _remarks(claim: TalkClaim, rows: Sequence[Row], study: Study) -> list[Block]:
    if claim == REWARD_SHARING and (readout := study.result_of(rows[0]).readout):
        return [
            Paragraph(
                "The claim has no number, so it is held to the guarantee of the releases. The step that an "
                "agent sends is its reward error times the features ψ(s, a). A neighbour who knows the "
                f"parameters before the step read ψ from {readout.features_read} and the reward from "
                f"{readout.rewards_read} of the {readout.messages} possible messages. On the network ψ "
                "shows the state and not the action."
            )
        ]
    return []


def _bounds_table(rows: Sequence[Row]) -> Table:
    return Table(["Setting", *_HEADER], [_cells(row) for row in rows])


def _learners_table(title: str, rows: Sequence[Row], study: Study) -> Table:
    learners = [study.result_of(row) for row in rows]
    cells = [
        [*_cells(row), learning_text(each), regret_text(each, early(study))]
        for row, each in zip(rows, learners, strict=True)
    ]
    return Table([title, *_HEADER, "Users to learn", f"Regret after {count_text(early(study))}"], cells)


def _cells(row: Row) -> list[Inline]:
    cells = bounds_cells(row.result, row.attained.delta if row.attained else 0.0)
    return [row.setting, *cells[:_TRACED], _traced_cell(row), *cells[_TRACED:]]


def _traced_cell(row: Row) -> str:
    if row.epsilon_traced is None:
        return "unknown" if row.result.trace else "not traced"
    return at_most(round(row.epsilon_traced, 9))


def _bits_table(rows: Sequence[Row]) -> Table:
    header = ["Noise", "Claimed", "Proved ε, real numbers", "Measured ε, real numbers", "Measured ε, bits"]
    cells: list[list[Inline]] = []
    for row in rows:
        on_bits = f"≥ {at_least(row.result.float_epsilon_lower or 0.0)}"
        cells.append([row.learner, *bounds_cells(row.result)[:3], on_bits, Badge(row.result.verdict)])
    return Table([*header, "Verdict"], cells)


def _overview_charts(rows: Sequence[Row], study: Study) -> list[Chart]:
    whole = [row for row in rows if row.scope == ALL_AGENTS.name]
    results = {_short_name(row): row.result for row in whole}
    learners = {row.learner: study.result_of(row) for row in whole}
    return [
        bounds_chart(results, "ε", "All agents together: ε"),
        bounds_chart(results, "δ", "All agents together: δ"),
        *regret_charts("Regret", list(learners.values()), study),
    ]


def _short_name(row: Row) -> str:
    if row.subject == "rewards":
        return row.setting.replace("Rewards shared without noise", "shared rewards").removesuffix(
            f", {row.scope}"
        )
    name, _, epsilon = row.learner.partition(", ε = ")
    return name.split(", ")[-1].removeprefix("Bounded Laplace ") + (epsilon and f", ε = {epsilon}")


def _row_to_unfold(rows: Sequence[Row]) -> Row:
    """The first row that fails, or else the one that the audit pressed hardest."""
    failing = [row for row in rows if row.result.verdict.exit_code == 1]
    return failing[0] if failing else max(rows, key=lambda row: row.result.epsilon_lower)


def _row_details(row: Row, unfolded: bool) -> Details:
    blocks: list[Block] = []
    if row.episode:
        text = f"{row.result.target}, for user {row.episode:,} of a real run, on the farthest pair found."
        if found := row.attained:
            epsilon = "no finite ε" if math.isinf(found.epsilon) else f"ε ≥ {at_least(found.epsilon)}"
            text += f" For that pair the accountant finds {epsilon}"
            text += f" and δ ≥ {at_least(found.delta)}." if found.delta else "."
        blocks.append(Paragraph(text, "Audited"))
    if row.scope == ALL_AGENTS.name:
        charts = [profile_chart(row.result), tradeoff_chart(row.result)]
        blocks.append(Gallery([*charts, *(loss_charts(row.loss) if row.loss else [])]))
    blocks += evidence_blocks(row.result)
    if row.witnesses:
        lines = (f"madp-audit replay {path} --target {TARGET}" for path in row.witness_files)
        blocks += [
            Paragraph("From the report's folder, this counts the event on fresh draws.", "Replay"),
            Code("\n".join(lines)),
        ]
    return Details([Badge(row.result.verdict), row.setting], blocks, unfolded)


_DOTS = LineStyle(MEASURED.colour, marker=".")


def loss_charts(loss: LossComparison) -> list[Chart]:
    # Bounded noise may leave no two groups to compare: its loss is then 0 or infinite.
    return [tail_chart(loss), *([_ratio_chart(loss)] if loss.ratio.exact.size > 1 else [])]


def tail_chart(loss: LossComparison) -> Chart:
    tail, shown = loss.tail, slice(None, None, 3)
    floor = min(0.3 / loss.draws, tail.exact[0] / 3) or 0.3 / loss.draws
    measured = np.where(tail.measured > 0, tail.measured, np.nan)
    series = [
        Series("exact", loss.thresholds, tail.exact, PROVED),
        Series(
            "measured",
            loss.thresholds[shown],
            measured[shown],
            _DOTS,
            "points",
            tail.low[shown],
            tail.high[shown],
        ),
    ]
    caption = (
        f"How often the loss of a release exceeds t, in {loss.draws:,} releases (95% bars). A level stretch "
        "at the right is the chance of an infinite loss: an output that the other trajectory cannot give."
    )
    y = Axis("chance that c(o) > t", log=True, limits=(floor, 1.5))
    return Chart("Distribution of c(o)", caption, Axis("t"), y, series)


def _ratio_chart(loss: LossComparison) -> Chart:
    ratio = loss.ratio
    series = [
        Series("exact", ratio.exact, ratio.exact, PROVED),
        Series("measured", ratio.exact, ratio.measured, _DOTS, "points", ratio.low, ratio.high),
    ]
    caption = (
        "Releases grouped by their exact signed loss, against the log ratio of how often each trajectory "
        "really gave that group (95% bars). Code that has its declared noise follows the line."
    )
    return Chart(
        "c(o), measured over exact", caption, Axis("exact signed loss"), Axis("counted log ratio"), series
    )
