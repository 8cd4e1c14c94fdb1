"""A check as JUnit XML, with one test case for each claim."""

from collections import Counter
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from madp_audit.regression.results import CheckResult, ClaimResult
from madp_audit.reporting.check_text import details
from madp_audit.text import visible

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
    """XML cannot hold control characters, so they are spelled out."""
    case = Element("testcase", classname="privacy", name=visible(claim.name), time=f"{claim.seconds:.3f}")
    if claim.status in _ELEMENTS:
        chief = claim.chief_finding
        child = SubElement(case, _ELEMENTS[claim.status], type=chief.kind, message=visible(chief.message))
        child.text = visible(details(claim))
    elif claim.findings:
        SubElement(case, "system-out").text = visible(details(claim))
    return case
