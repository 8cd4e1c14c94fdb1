"""A check for a terminal, as Markdown for a pull request, as JUnit XML and as a report."""

import textwrap
from collections import Counter
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from madp_audit.regression.results import CheckResult, ClaimResult
from madp_audit.reporting.audit_report import write_audit_report
from madp_audit.reporting.rendering import markdown_code, markdown_table, markdown_text
from madp_audit.text import aligned, lower_text, upper_text, visible
from madp_audit.verification.trace_result import spent_cell

_HEADER = ("status", "name", "claim", "verdict", "eps at least", "eps at most", "traced", "draws")
_OUTCOMES = {0: "passed", 1: "failed", 2: "could not be completed", 3: "is inconclusive"}


def check_text(check: CheckResult) -> str:
    parts = ["\n".join(aligned([_HEADER, *map(_row, check.claims)]))]
    names: dict[str, list[str]] = {}
    for claim in check.claims:
        names.setdefault(details(claim), []).append(claim.name)
    parts += [f"{', '.join(alike)}\n{textwrap.indent(text, '  ')}" for text, alike in names.items() if text]
    return "\n\n".join([*parts, "\n".join([headline(check), *closing_remarks(check)])])


def check_markdown(check: CheckResult) -> str:
    parts = [f"## {markdown_text(headline(check))}", markdown_table(_HEADER, map(_row, check.claims))]
    for claim in check.claims:
        if claim.findings:
            parts.append(f"### {markdown_text(claim.name)}")
            parts.append("\n".join(f"- {markdown_text(line)}" for line in finding_lines(claim)))
        if evidence := _evidence(claim):
            parts.append(markdown_code(evidence))
    return "\n\n".join([*parts, *map(markdown_text, closing_remarks(check))]) + "\n"


def write_check_report(folder: Path, check: CheckResult, command: str) -> None:
    audits = {claim.name: claim.audit for claim in check.claims if claim.audit}
    remarks = {claim.name: " ".join(finding_lines(claim)) for claim in check.claims if claim.findings}
    write_audit_report(folder, audits, title=headline(check).rstrip("."), command=command, remarks=remarks)


def headline(check: CheckResult) -> str:
    counts = Counter(claim.status for claim in check.claims)
    tally = ", ".join(f"{count} {status}" for status, count in sorted(counts.items()))
    return f"The privacy check {_OUTCOMES[check.exit_code]}: {tally}."


def closing_remarks(check: CheckResult) -> list[str]:
    remarks = [f"The chance of any false alarm is at most {check.alpha:g}. Repeat with --seed {check.seed}."]
    if any(claim.audit and claim.audit.verdict == "verified" for claim in check.claims):
        remarks.append("A verified claim rests on assumptions, which --out and --json list.")
    if check.baseline_updated:
        remarks.append(f"Wrote {check.baseline}; commit it.")
    elif check.has_changes:
        remarks.append(f"If the changes are meant, run with --update-baseline and commit {check.baseline}.")
    return remarks


def finding_lines(claim: ClaimResult) -> list[str]:
    return [f"{finding.kind.replace('_', ' ')}: {finding.message}" for finding in claim.findings]


def details(claim: ClaimResult) -> str:
    return "\n".join(filter(None, [*finding_lines(claim), _evidence(claim)]))


def _evidence(claim: ClaimResult) -> str:
    if claim.audit is None or claim.status == "waived":
        return ""
    if not claim.audit.verdict.exit_code:
        return "\n".join(f"note: {text}" for text in claim.audit.notes)
    return f"{claim.audit}\nReplay: {claim.replay_command}" if claim.replay_command else str(claim.audit)


def _row(claim: ClaimResult) -> tuple[str, ...]:
    start = (claim.status, claim.name, str(claim.claim))
    if (audit := claim.audit) is None:
        return (*start, "-", "-", "-", "-", "-")
    upper = "-" if audit.epsilon_upper is None else upper_text(audit.epsilon_upper)
    return (
        *start,
        audit.verdict.replace("_", " "),
        lower_text(audit.epsilon_lower),
        upper,
        spent_cell(audit.trace),
        f"{audit.draws:,}",
    )


# An inconclusive claim must not look like a pass, and CI pages show a skip as one.
_ELEMENTS = {"failed": "failure", "inconclusive": "failure", "error": "error", "waived": "skipped"}


def check_junit(check: CheckResult) -> str:
    counts = Counter(_ELEMENTS.get(claim.status) for claim in check.claims)
    totals = {
        "tests": str(len(check.claims)),
        "failures": str(counts["failure"]),
        "errors": str(counts["error"]),
        "time": f"{sum(claim.seconds for claim in check.claims):.3f}",
    }
    root = Element("testsuites", totals)
    suite = SubElement(root, "testsuite", totals, name="madp-audit", skipped=str(counts["skipped"]))
    properties = SubElement(suite, "properties")
    for name, value in (("alpha", check.alpha), ("seed", check.seed)):
        SubElement(properties, "property", name=name, value=str(value))
    suite.extend(map(_case, check.claims))
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, encoding="unicode")}\n'


def _case(claim: ClaimResult) -> Element:
    """One claim as a JUnit test case. XML cannot hold control characters, so they are spelled out."""
    case = Element("testcase", classname="privacy", name=visible(claim.name), time=f"{claim.seconds:.3f}")
    if claim.status in _ELEMENTS:
        chief = claim.chief_finding
        child = SubElement(case, _ELEMENTS[claim.status], type=chief.kind, message=visible(chief.message))
        child.text = visible(details(claim))
    elif claim.findings:
        SubElement(case, "system-out").text = visible(details(claim))
    return case
