"""How a claim and its accounted epsilon differ from the baseline's."""

import math
from collections.abc import Iterator
from dataclasses import astuple
from typing import Any

from madp_audit.claims import claim_from_json, claim_to_json
from madp_audit.regression.baseline import Entry
from madp_audit.regression.claim_settings import ClaimSettings, pair_key
from madp_audit.regression.findings import Finding, Kind
from madp_audit.rounding import upper_text

# The accountant's last digits differ between machines and library versions.
_NOISE = 1 + 1e-6
_STORED_DIGITS = 7


def entry_for(
    settings: ClaimSettings, epsilon_upper: float | None, own_inputs: dict[str, Any] | None
) -> Entry:
    """The entry that would be stored now, without a measured leak."""
    return Entry(
        claim=claim_to_json(settings.claim),
        scope=settings.scope | ({"mechanism": own_inputs} if own_inputs else {}),
        floats=settings.floats,
        samples=settings.samples,
        epsilon_upper=None if epsilon_upper is None else float(upper_text(epsilon_upper, _STORED_DIGITS)),
        leak=None,
    )


def changed_settings(before: Entry, now: Entry) -> list[Finding]:
    if loosened := [Finding(Kind.LOOSENED, message) for message in _loosenings(before, now)]:
        return loosened
    keys = [
        key for key in ("claim", "scope", "floats", "samples") if getattr(before, key) != getattr(now, key)
    ]
    return (
        [Finding(Kind.OUTDATED_BASELINE, f"Changed since the baseline: {', '.join(keys)}.")] if keys else []
    )


def _loosenings(before: Entry, now: Entry) -> Iterator[str]:
    old, new = claim_from_json(before.claim), claim_from_json(now.claim)
    if type(old) is not type(new):
        yield f"The claim went from {old} to {new}, which may be weaker."
    elif any(a < b for a, b in zip(astuple(old), astuple(new), strict=True)):
        yield f"The claim was loosened from {old} to {new}."
    if before.floats == "fail" != now.floats:
        yield "A leak through float bits no longer fails the claim."
    if before.scope.get("aux") != now.scope.get("aux"):
        yield "aux has changed, so the claim is about another setting."
    if _may_be_narrower(before.scope, now.scope):
        yield "The pairs, neighbours or sensitivity changed, so the claim may cover fewer inputs."


def _may_be_narrower(before: dict[str, Any], now: dict[str, Any]) -> bool:
    own = {"aux", "mechanism"}
    if before.keys() <= own:  # the target brought its own inputs
        return not now.keys() <= own or before.get("mechanism") not in (None, now.get("mechanism"))
    if any(before[key] != now.get(key) for key in before.keys() & {"neighbours", "declared"}):
        return True
    old, new = (set(map(pair_key, scope.get("pairs", []))) for scope in (before, now))
    return not old <= new


def changed_account(before: Entry, now: Entry) -> list[Finding]:
    old, new = (math.inf if entry.epsilon_upper is None else entry.epsilon_upper for entry in (before, now))
    if new <= old * _NOISE and old <= new * _NOISE:
        return []
    if now.epsilon_upper is None:
        return [Finding(Kind.ACCOUNTED_ROSE, f"The accounted epsilon was {old:.7g}, and now there is none.")]
    if new > old:
        return [Finding(Kind.ACCOUNTED_ROSE, f"The accounted epsilon rose from {old:.7g} to {new:.7g}.")]
    return [Finding(Kind.OUTDATED_BASELINE, f"The accounted epsilon fell from {old:.7g} to {new:.7g}.")]
