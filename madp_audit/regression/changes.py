"""How a claim's settings, its accounted epsilon and its verdict differ from the baseline's.

A bound from counting the declared `outputs` is random, so near the claim it verifies some runs and not
others. Losing it fails the check if the settings ask for more or draw less, if there is no bound at all, or
if the outputs provably changed. Losing the proof of a declared law always fails. Under unchanged settings the
check first audits once more, with twice the baseline's draws up to 200,000 and no limit on time, so that a
busy machine does not fail it. That audit takes the baseline's share of alpha, which such a claim does not
use.
"""

import math
from collections.abc import Iterator
from dataclasses import astuple
from typing import Any

from madp_audit.claims import claim_from_json, claim_to_json
from madp_audit.neighbours.inputs import encode_input
from madp_audit.regression.baseline import Entry
from madp_audit.regression.claim_settings import ClaimSettings, pair_key
from madp_audit.regression.config import Config
from madp_audit.regression.effort import Effort
from madp_audit.regression.results import Finding, Kind
from madp_audit.text import upper_text
from madp_audit.verification import AuditResult
from madp_audit.verification.verdict import Verdict

# The accountant's last digits differ between machines and library versions.
_NOISE = 1 + 1e-6
_STORED_DIGITS = 7
_OLD_FORMAT = "The entry is from an earlier release. An update records the outputs' shape, spend and power."


def entry_for(
    config: Config, settings: ClaimSettings, audit: AuditResult, own_inputs: dict[str, Any] | None
) -> Entry:
    """The entry that would be stored now, without measured outputs."""
    # Without a profile, an upper bound comes from counting outputs and differs from run to run.
    upper = audit.epsilon_upper if audit.profile else None
    return Entry(
        claim=claim_to_json(settings.claim),
        scope=settings.scope | ({"mechanism": own_inputs} if own_inputs else {}),
        floats=settings.floats,
        trace=settings.trace,
        samples=settings.samples,
        outputs=encode_input(settings.output_values),
        waiver=settings.waiver is not None,
        witnesses=config.witnesses,
        effort=Effort.of(settings, config.alpha, audit.draws),
        verdict=audit.verdict.value,
        epsilon_upper=None if upper is None else float(upper_text(upper, _STORED_DIGITS)),
        leak=None,
    )


def changed_settings(before: Entry, now: Entry) -> list[Finding]:
    if loosened := [Finding(Kind.LOOSENED, message) for message in _loosenings(before, now)]:
        return loosened
    if before.effort is None:
        return [Finding(Kind.OUTDATED_BASELINE, _OLD_FORMAT)]
    keys = [key for key, value in now.settings.items() if value != before.settings[key]]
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
    if before.trace == "fail" != now.trace:
        yield "A trace that finds the claim overspent no longer fails it."
    elif before.spends and now.trace == "skip":
        yield "The trace is skipped, so the spend is no longer compared."
    if before.scope.get("attack") not in (None, now.scope.get("attack")):
        yield "The attack was removed or replaced, so a leak that only it shows may pass."
    if before.scope.get("aux") != now.scope.get("aux"):
        yield "aux has changed, so the claim is about another setting."
    if may_be_narrower(before.scope, now.scope):
        yield "The pairs, neighbours or sensitivity changed, so the claim may cover fewer inputs."
    if before.outputs and not now.outputs and now.verdict != Verdict.VERIFIED:
        yield "The outputs are no longer declared, so the draws cannot verify the claim."


def may_be_narrower(before: dict[str, Any], now: dict[str, Any]) -> bool:
    own = {"attack", "aux", "mechanism"}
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


def changed_verdict(before: Entry, now: Entry, *, bounded: bool, outputs_changed: bool) -> list[Finding]:
    """Report a `verified` that is gone, unless unchanged code could have lost it by chance.

    bounded: today's audit has an upper bound.
    """
    if now.verdict == Verdict.VERIFIED:
        by_a_new_law = (
            before.verdict == Verdict.NOT_REFUTED and now.epsilon_upper is not None and not now.waiver
        )
        return [Finding(Kind.OUTDATED_BASELINE, "The claim is now verified.")] * by_a_new_law
    if before.verdict != Verdict.VERIFIED:
        return []
    # Near the claim, a bound from counted outputs falls on either side. So does the test of a waived law.
    by_chance = before.waiver or (before.epsilon_upper is None and bounded)
    if by_chance and not outputs_changed and asks_no_more(before, now):
        return []
    verdict = str(now.verdict).replace("_", " ")
    return [Finding(Kind.UNVERIFIED, f"The claim was verified, and is now {verdict}.")]


def asks_no_more(before: Entry, now: Entry) -> bool:
    """Whether the same is to be verified as in the baseline, with no less effort."""
    same = all(getattr(before, key) == getattr(now, key) for key in ("claim", "scope", "floats", "outputs"))
    return bool(same and before.effort and now.effort and now.effort.power_beside(before.effort) >= 1)
