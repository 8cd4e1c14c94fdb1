"""The first screen: which claims hold, which fail, and what to do. Every sentence follows from the rows."""

import math
from collections.abc import Sequence
from textwrap import fill

from madp_audit.maldp.designs import instance_text
from madp_audit.maldp.study import Study
from madp_audit.maldp.study.design import FINITE_PRECISION, REWARD_SHARING, TalkClaim
from madp_audit.maldp.study.results import LearnerResult, Row
from madp_audit.maldp.theorems.results import Support
from madp_audit.reporting.blocks import Badge, Headline, Link
from madp_audit.reporting.study.regret import learning_text
from madp_audit.reporting.study.theorems import claimed, overall_badge, tally
from madp_audit.reporting.wording import at_least, count_text, listed, worst_verdict
from madp_audit.verification.verdict import Verdict

_VERDICT_COLUMN = 14


def overview(study: Study) -> str:
    verdicts, where = (
        [verdict_on(claim, study) for claim in study.claims],
        instance_text(study.design.setup()),
    )
    if not verdicts:
        return f"This study is on {where}. Its learners stand for none of the talk's privacy claims."
    held, failed = verdicts.count(Verdict.VERIFIED), sum(verdict.exit_code == 1 for verdict in verdicts)
    undecided = len(verdicts) - held - failed
    counts = [f"{held} hold", f"{failed} fail", *([f"{undecided} could not be decided"] if undecided else [])]
    return (
        f"Of {len(verdicts)} privacy claim{'s' * (len(verdicts) > 1)} in the MA-LDP talk, "
        f"{listed(counts)} in our reconstruction, on {where}."
    )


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
    """The talk's claims first, and then what is our own."""
    others = (_theorems_headline(study), _bits_headline(study), _learners_headline(study))
    return [*(claim_headline(claim, study) for claim in study.claims), *filter(None, others)]


def claim_headline(claim: TalkClaim, study: Study) -> Headline:
    verdict, rows = verdict_on(claim, study), study.rows_of(claim)
    deciding = [row for row in rows if row.result.verdict is verdict]
    if verdict is Verdict.VERIFIED:
        text, advice = _holds(rows, study)
    else:
        text, advice = _fails(claim, deciding, study), _repair_advice(claim, study)
    return Headline(Badge(verdict), Link(claim.title, claim.id), text, advice)


def _holds(rows: Sequence[Row], study: Study) -> tuple[str, str]:
    first = study.result_of(rows[0]).learner.setup.epsilon
    results = [each for each in map(study.result_of, rows) if each.learner.setup.epsilon == first]
    learners = {each.learner.setup.calibration: each for each in results}
    claims = listed(dict.fromkeys(str(row.result.claim) for row in rows))
    text = f"On real numbers, and given the past, what a user sends the server in an episode is {claims}."
    if len(learners) < 2:
        return text, ""
    textbook, exact = learners["textbook"], learners["exact"]
    if (exact.regret.episodes_to_learn or math.inf) >= (textbook.regret.episodes_to_learn or math.inf):
        return text, ""
    return text, (
        f"The exact calibration learns from {learning_text(exact)} users, not {learning_text(textbook)}."
    )


def _fails(claim: TalkClaim, rows: Sequence[Row], study: Study) -> str:
    row, result = rows[0], rows[0].result
    if result.verdict is Verdict.MISDECLARED:
        return f"The code does not add the noise that it declares ({row.setting})."
    if result.verdict is not Verdict.VIOLATED:
        return "The audit found no violation, and there is no proof that none exists."
    if claim == REWARD_SHARING and (readout := study.result_of(row).readout):
        return (
            f"A neighbour who knows the parameters before the talk's update read the exact reward from "
            f"{readout.rewards_read} of {readout.messages} messages."
        )
    if row.attained and row.attained.revealing:
        allowed = f"1 in {count_text(1 / result.delta)}" if result.delta else "none"
        return (
            f"With our {study.result_of(row).learner.setup.calibration} scale, about 1 release in "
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
    firsts = {each.learner.remedy: each for each in reversed(proved.values())}
    ways = [f"{remedy} ({_cost(each)})" for remedy, each in reversed(firsts.items())]
    return f"Use {listed(ways, 'or')}." if ways else ""


def _cost(trained: LearnerResult) -> str:
    if trained.regret.episodes_to_learn:
        return f"learns from {learning_text(trained)} users"
    return f"but it had not learnt after {count_text(trained.regret.episodes[-1])} users"


def _theorems_headline(study: Study) -> Headline | None:
    if not (checks := claimed(study.theorems.checks)):
        return None
    text = f"Tested in {len(checks)} settings: {tally(checks)}."
    contradicted = [
        f"{topic.title[0].lower()}{topic.title[1:]} ({check.setting})"
        for topic in study.theorems.topics
        for check in claimed(topic.checks)
        if check.verdict is Support.CONTRADICTED
    ]
    if contradicted:
        text += f" Contradicted: {'; '.join(contradicted)}."
    return Headline(overall_badge(checks), Link("Regret theorems", "theorems"), text)


def _bits_headline(study: Study) -> Headline | None:
    if not (rows := [row for row in study.rows if row.subject == "bits"]):
        return None
    verdict = worst_verdict(row.result.verdict for row in rows)
    noises = (
        study.result_of(row).learner.setup.noise for row in rows if row.result.verdict is Verdict.VIOLATED
    )
    text = "The talk claims nothing for them."
    if leaking := list(
        dict.fromkeys(
            str(noise).replace("-l", " l").replace("lap", "Lap").replace("gau", "Gau") for noise in noises
        )
    ):
        text += (
            " With our samplers, the last bits of a noisy number give its input away "
            f"under {listed(leaking)} noise."
        )
    title = Link(f"Our question: {FINITE_PRECISION.title.lower()}", FINITE_PRECISION.id)
    return Headline(Badge(verdict), title, text, _repair_advice(FINITE_PRECISION, study))


def _learners_headline(study: Study) -> Headline | None:
    if not (ours := [each for each in study.learners if each.learner.ours]):
        return None
    verdict = worst_verdict(each.rows[0].result.verdict for each in ours)
    sentences = []
    for trust in ("local", "aggregated"):
        proved = [
            each
            for each in ours
            if (each.learner.setup.trust, each.learner.setup.env) == (trust, study.design.env)
            and each.rows[0].result.verdict is Verdict.VERIFIED
        ]
        if proved:
            best = min(proved, key=lambda each: each.regret.episodes_to_learn or math.inf)
            setup, users = best.learner.setup, learning_text(best)
            claim = f"{best.rows[0].result.claim}, as {setup.privacy}"
            sentences.append(
                f"At {claim} with {setup.rewards} rewards, {setup.learner} learns from {users} users."
            )
    return Headline(
        Badge(verdict), Link("Our learners", "learners"), " ".join(sentences) or "None is proved private."
    )
