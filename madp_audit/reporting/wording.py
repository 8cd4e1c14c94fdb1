"""Numbers, lists and verdicts as a page prints them. A printed bound is still a bound."""

import math
from collections.abc import Iterable

from madp_audit.reporting.blocks import Badge, Inline
from madp_audit.text import lower_text, upper_text
from madp_audit.verification import AuditResult
from madp_audit.verification.verdict import Verdict

BOUNDS_HEADER = ("Claimed", "Proved ε", "Measured ε", "Proved δ", "Measured δ", "Verdict")
_WORST_FIRST = (
    Verdict.VIOLATED,
    Verdict.MISDECLARED,
    Verdict.OVERSPENT,
    Verdict.INCONCLUSIVE,
    Verdict.NOT_REFUTED,
    Verdict.VERIFIED,
)


def at_most(value: float | None) -> str:
    if value is None:
        return "none"
    # A delta too small for a float arrives as the smallest one.
    return "∞" if value == math.inf else upper_text(value and max(value, 1e-300), 3)


def at_least(value: float | None) -> str:
    if value is None:
        return "none"
    return "∞" if value == math.inf else lower_text(value, 3)


def bounds_cells(result: AuditResult, least_delta: float = 0.0) -> list[Inline]:
    """The cells under BOUNDS_HEADER for one result.

    `least_delta` is what the accountant shows delta to be at least. It is printed if it refutes the claim.
    """
    delta = result.profile.delta(result.epsilon) if result.profile else None
    refuted = least_delta > result.delta
    return [
        str(result.claim),
        _upper_cell(result.epsilon_upper),
        f"≥ {at_least(result.epsilon_lower)}",
        f"{at_least(least_delta)} to {at_most(delta)}" if refuted else _upper_cell(delta),
        f"≥ {at_least(result.delta_lower)}",
        Badge(result.verdict),
    ]


def _upper_cell(value: float | None) -> str:
    return f"≤ {at_most(value)}" if value and value < math.inf else at_most(value)


def count_text(count: float) -> str:
    for size, name in ((1e12, "trillion"), (1e9, "billion"), (1e6, "million")):
        if count >= size:
            return f"{float(f'{count / size:.2g}'):g} {name}"
    return f"{float(f'{count:.2g}'):,.0f}"


def listed(items: Iterable[str], last_word: str = "and") -> str:
    *others, last = items
    return f"{', '.join(others)} {last_word} {last}" if others else last


def worst_verdict(verdicts: Iterable[Verdict]) -> Verdict:
    return min(verdicts, key=_WORST_FIRST.index)
