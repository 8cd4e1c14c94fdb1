"""The whole page, from the first screen down."""

import json
from pathlib import Path
from typing import Any

from madp_audit.documents import require_writable_folder, write_atomically
from madp_audit.maldp.designs import instance_text
from madp_audit.maldp.ledger import EPISODES, PrivacyLedger
from madp_audit.maldp.study import Study
from madp_audit.reporting.blocks import Block, Bullets, Details, Page, Paragraph, Section, Table
from madp_audit.reporting.folder import report_document, reproduce_section, versions, write_report
from madp_audit.reporting.study.claims import bits_section, claim_section, learners_section
from madp_audit.reporting.study.headlines import headlines, overview
from madp_audit.reporting.study.regret import regret_section
from madp_audit.reporting.study.theorems import claimed, theorems_sections
from madp_audit.reporting.wording import count_text
from madp_audit.verification.witness import require_replaceable

KIND = "report"

_SOURCE = (
    "MA-LDP trains several agents on users' episodes, and adds noise to what each user sends to the "
    'server. The claims are from Hemachandra and Trivedi, "Differential Privacy Algorithms for '
    'Decentralised Multi-Agent RL" (RL Workshop, IISc, 2024). That talk gives no noise sizes, so the '
    "learner tested here is a reconstruction."
)


def write_study_report(folder: Path | str, study: Study, workers: int = 1) -> Path:
    """Write the page and its companions, and then the witnesses that it names."""
    witnesses = {Path(folder, name): each for row in study.rows for name, each in row.witness_files.items()}
    for path in witnesses:
        require_writable_folder(path.parent)
        require_replaceable(path)
    page = write_report(folder, study_page(study), KIND, _content(study), workers)
    for path, witness in witnesses.items():
        # Each holds a model twice, so it is not laid out for reading.
        write_atomically(path, json.dumps(witness.to_json(), separators=(",", ":")) + "\n")
    return page


def study_document(study: Study) -> dict[str, Any]:
    return report_document(KIND, _content(study))


def study_page(study: Study) -> Page:
    seed = f"{study.seed}. The same seed and versions give the same numbers, on any number of workers."
    theorems = theorems_sections(study.theorems)
    blocks: list[Block] = [
        *headlines(study),
        Paragraph(_SOURCE),
        _guide(study),
        *(claim_section(claim, study) for claim in study.claims),
        *([] if not claimed(study.theorems.checks) else theorems[:1]),
        *([bits_section(study)] if any(row.subject == "bits" for row in study.rows) else []),
        *([learners_section(study)] if any(each.learner.ours for each in study.learners) else []),
        *theorems[bool(claimed(study.theorems.checks)) :],
        ledger_section(study),
        regret_section(study),
        reproduce_section(_command(study), seed),
    ]
    quick = " This is a quick run, with few seeds and draws." if study.theorems.quick else ""
    return Page("Is MA-LDP as private as claimed?", overview(study) + quick, blocks)


def _content(study: Study) -> dict[str, Any]:
    return {"command": _command(study), "versions": versions(), **study.to_json()}


def _command(study: Study) -> str:
    words = [
        "--quick" * study.theorems.quick,
        study.design.flags(),
        f"--seed {study.seed} --alpha {study.alpha!r}",
    ]
    return " ".join(["madp-audit report", *filter(None, words)])


def _guide(study: Study) -> Section:
    effort = study.effort
    points = [
        "(ε, δ)-DP says that no release is more than e^ε times likelier for one user than for another, but "
        "for a chance δ. Smaller is more private. Each bound on ε is at the claimed δ, and each on δ at "
        "the claimed ε.",
        "Proved is the accountant's upper bound, from the declared noise. Measured is the auditor's lower "
        f"bound, from up to {effort.draws:,} releases of the learner's own code on each of two "
        "trajectories. An audit can refute a claim and cannot prove one, and a measured 0 means only that "
        "it saw nothing.",
        "Traced is what the noise that the code really drew pays for on those two trajectories, read from a "
        "few runs. It reaches losses that are too rare for the audit to meet, and decides no verdict.",
        f"The chance that any measured bound in the {len(study.rows)} audits is wrong is at most "
        f"{study.alpha:g}.",
        "Verified: the proved bound is within the claim, and the code passed the tests of its declared "
        "noise. It covers one episode's releases, read as real numbers; the ledger has a user's total. "
        "Violated: a lower bound exceeds the claim. Misdeclared: the code does not add its declared noise. "
        "Not refuted and inconclusive: neither was shown.",
        "The textbook calibration splits the budget evenly over one agent's messages, with a worst-case "
        "sensitivity. The exact calibration adds the least noise that covers one user's whole release.",
        "Neighbours are any two whole trajectories of one user. The talk's weaker relation, one changed "
        "component, is read as one changed state or joint action, and has rows of its own.",
        f"Each learner is trained on {count_text(effort.episodes)} users in each of {effort.seeds} seeds, "
        f"on {instance_text(study.design.setup())} unless its name says otherwise. To reach that many, it "
        f"replans in epochs: a local MA-LDP when the users have grown by a factor of {effort.growth:g}, and "
        "the others on their own schedules. MA-LDP's agents act by the joint rule.",
    ]
    return Section("How to read this report", "guide", [Bullets(points)])


_EXPLANATION = (
    "A verdict above is about one episode's releases, given what the server had learnt before. These totals "
    "hold whatever it has learnt, and for a user who comes back. While rewards are shared without noise, a "
    "user's reward shapes every later release, so no finite total covers everything that the user sends. "
    "Under joint DP a user's episodes may share one draw of noise, so they add up faster."
)


def ledger_section(study: Study) -> Section:
    ledgers = {each.learner.name: each.ledger for each in study.learners if each.ledger}
    header = [
        "Learner",
        "At δ",
        *(f"Releases of {count} episode{'s' * (count > 1)}" for count in EPISODES),
    ]
    totals = Table(
        [*header, "Everything sent in 1 episode"],
        [[name, *_totals(ledger)] for name, ledger in ledgers.items()],
        "Upper bounds on one user's ε. Where the claim fixes ε at 0, the bound is on δ.",
    )
    messages: list[Block] = [
        Details([name], [_messages(ledger)]) for name, ledger in ledgers.items() if ledger.entries
    ]
    blocks: list[Block] = [
        Paragraph(_EXPLANATION),
        totals,
        *([Details(["Each step, agent and channel"], messages)] if messages else []),
    ]
    return Section("Privacy ledger", "ledger", blocks)


def _totals(ledger: PrivacyLedger) -> list[str]:
    spends = [*(total.releases for total in ledger.totals), ledger.totals[0].everything]
    delta = f"{ledger.claim.delta:g}" if ledger.claim.epsilon else "ε = 0"
    return [delta, *(_in_symbols(ledger.text(spend)) for spend in spends)]


def _messages(ledger: PrivacyLedger) -> Table:
    header, *rows = ledger.entry_table()
    caption = "What each message of a late user would spend by itself."
    return Table(header, [[_in_symbols(cell) for cell in row] for row in rows], caption)


def _in_symbols(text: str) -> str:
    return text.replace("inf", "∞").replace("delta", "δ ≤")
