"""The first screen: which claims hold, which fail, and what to do. Every sentence follows from the rows."""

import math
from collections.abc import Sequence
from textwrap import fill

from madp_audit.maldp.study import Study
from madp_audit.maldp.study.design import FINITE_PRECISION, PRIVACY_CLAIMS, REWARD_SHARING, TalkClaim
from madp_audit.maldp.study.results import LearnerResult, Row
from madp_audit.maldp.theorems.results import Support
from madp_audit.reporting.blocks import Badge, Headline, Link
from madp_audit.reporting.study.regret import learning_text
from madp_audit.reporting.study.theorems import claimed, overall_badge, tally
from madp_audit.reporting.wording import at_least, count_text, listed, worst_verdict
from madp_audit.verification.verdict import Verdict

_VERDICT_COLUMN = 14


def overview(study: Study) -> str:
    verdicts = [verdict_on(claim, study) for claim in PRIVACY_CLAIMS]
    held, failed = verdicts.count(Verdict.VERIFIED), sum(verdict.exit_code == 1 for verdict in verdicts)
    undecided = len(verdicts) - held - failed
    counts = [f"{held} hold", f"{failed} fail", *([f"{undecided} could not be decided"] if undecided else [])]
    return f"Of {len(verdicts)} privacy claims about the MA-LDP learner, {listed(counts)}."


def study_summary(study: Study, width: int | None = None) -> str:
    """The headlines as text for a terminal. Without a `width`, each claim is one line."""
    lines = [
        f"{each.badge.word:<{_VERDICT_COLUMN}}{each.title.text}. {each.text} {each.advice}".rstrip()
        for each in headlines(study)
    ]
    if width:
        lines = [fill(line, width, subsequent_indent=" " * _VERDICT_COLUMN) for line in lines]
    return "\n\n".join([overview(study), *lines])


def verdict_on(claim: TalkClaim, study: Study) -> Verdict:
    return worst_verdict(row.result.verdict for row in study.rows_of(claim))


def headlines(study: Study) -> list[Headline]:
    return [*(claim_headline(claim, study) for claim in PRIVACY_CLAIMS), _theorems_headline(study)]


def claim_headline(claim: TalkClaim, study: Study) -> Headline:
    verdict, rows = verdict_on(claim, study), study.rows_of(claim)
    deciding = [row for row in rows if row.result.verdict is verdict]
    if verdict is Verdict.VERIFIED:
        text, advice = _holds(rows, study)
    else:
        text, advice = _fails(claim, deciding, study), _repair_advice(claim, study)
    return Headline(Badge(verdict), Link(claim.title, claim.id), text, advice)


def _holds(rows: Sequence[Row], study: Study) -> tuple[str, str]:
    learners = {each.learner.setup.calibration: each for each in map(study.result_of, rows)}
    textbook, exact = learners["textbook"], learners["exact"]
    text = f"What a user sends the server in an episode is {rows[0].result.claim}, as claimed."
    if any(row.result.verdict is Verdict.VIOLATED for row in exact.rows if row.subject == "bits"):
        text += " That is on real numbers: its floating-point bits leak (see finite precision)."
    if (exact.regret.episodes_to_learn or math.inf) >= (textbook.regret.episodes_to_learn or math.inf):
        return text, ""
    return text, (
        f"Use the exact calibration. It keeps the same promise and learns from {learning_text(exact)} users, "
        f"not {learning_text(textbook)}."
    )


def _fails(claim: TalkClaim, rows: Sequence[Row], study: Study) -> str:
    row, result = rows[0], rows[0].result
    if result.verdict is Verdict.MISDECLARED:
        return f"The code does not add the noise that it declares ({row.setting})."
    if result.verdict is not Verdict.VIOLATED:
        return "The audit found no violation, and there is no proof that none exists."
    if claim == REWARD_SHARING and (readout := study.result_of(row).readout):
        return (
            f"A neighbour read the exact reward from {readout.rewards_read} of {readout.messages} messages."
        )
    if claim == FINITE_PRECISION:
        leaking = listed(str(study.result_of(each).learner.setup.noise).replace("-l", " L") for each in rows)
        return f"Bounded or not, the last bits of a noisy number can give its input away. Seen for {leaking}."
    if row.attained and row.attained.revealing:
        allowed = f"1 in {count_text(1 / result.delta)}" if result.delta else "none"
        return (
            f"With the {study.result_of(row).learner.setup.calibration} calibration, about 1 release in "
            f"{count_text(1 / row.attained.revealing)} tells two users apart with certainty. The claim "
            f"allows {allowed}."
        )
    reached = max(result.epsilon_lower, row.attained.epsilon if row.attained else 0.0)
    return f"It claims {result.claim}, but ε is at least {at_least(reached)} ({row.setting})."


def _repair_advice(claim: TalkClaim, study: Study) -> str:
    """A sentence that recommends the repairs of `claim` whose rows are all verified."""
    rows = study.repairs_of(claim)
    unproved = {row.learner for row in rows if row.result.verdict is not Verdict.VERIFIED}
    proved = {row.learner: study.result_of(row) for row in rows if row.learner not in unproved}
    ways = [f"{each.learner.remedy} ({_cost(each)})" for each in proved.values()]
    return f"Use {listed(ways, 'or')}." if ways else ""


def _cost(trained: LearnerResult) -> str:
    if trained.regret.episodes_to_learn:
        return f"learns from {learning_text(trained)} users"
    return f"but it had not learnt after {count_text(trained.regret.episodes[-1])} users"


def _theorems_headline(study: Study) -> Headline:
    checks = study.theorems.checks
    text = f"Tested in {len(claimed(checks))} settings: {tally(checks)}."
    contradicted = [
        topic.title
        for topic in study.theorems.topics
        if any(check.verdict is Support.CONTRADICTED for check in claimed(topic.checks))
    ]
    if contradicted:
        text += f" Contradicted in some setting: {'; '.join(contradicted)}."
    return Headline(overall_badge(checks), Link("Regret theorems", "theorems"), text)
