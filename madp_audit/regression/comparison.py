"""Measuring a claim's outputs for the baseline, and comparing today's with them.

A lower bound on epsilon cannot be compared with an earlier one: either may be far below the truth. So the
baseline keeps one pair, one event, and how often the event happened on fresh draws from each input, with
chances p and q. The event is the one with the largest advantage p - q. A check counts the same event again.
It fails if an exact lower bound on today's advantage exceeds an exact upper bound on the baseline's. The
baseline's own sampling error is thereby paid for, and is kept small by drawing it four times as often. A
check draws at most a million times per input for this.

The baseline also keeps a snapshot of the outputs: their shape, and histograms of the event's score and of up
to eight numbers. It covers the pair, up to 200 inputs from `pairs`, and six that `neighbours` suggests.
Numbers that drift, such as a request number or a date, are left out. Fisher's exact test compares each count
with today's. Only if that proves a change is the event chosen anew, on fresh draws, and its advantage
compared with the baseline's. So shifted or rescaled outputs pass with the same noise and fail with less, and
luck in the choosing cannot fail unchanged code.

The tests share the baseline's quarter of alpha:

- The advantage of a stored event rose: 50%.
- The chance of a stored event changed: 10%.
- A part of the shape changed: 20%.
- A cell of a histogram changed: 20%.

A larger leak that moves none of these counts is found only once it breaks the claim. A claim that a declared
law verifies needs no stored draws: the code is tested against the law, and the accounted epsilon is compared
to six digits. The baseline cannot record the neighbours of a `Mechanism` class of your own, so give such a
claim `pairs` to hold them fixed.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from madp_audit.auditing.attacks import Attack
from madp_audit.auditing.attacks.columns import Column
from madp_audit.auditing.attacks.declared import DeclaredLoss
from madp_audit.auditing.attacks.score import listed
from madp_audit.auditing.events import Event
from madp_audit.auditing.statistics.evidence import reference_point
from madp_audit.errors import UsageError
from madp_audit.neighbours.inputs import decode_input, encode_input
from madp_audit.regression.baseline import DRAWS_FACTOR, Entry
from madp_audit.regression.claim_settings import ClaimSettings, pair_key
from madp_audit.regression.drift import sources
from madp_audit.regression.leak import LARGEST_EPSILON, Leak, compare, could_hide_a_rise, moved
from madp_audit.regression.leak_choice import Measure, choose_leaks
from madp_audit.regression.results import Finding, Kind
from madp_audit.regression.runner import Pair, Sampler
from madp_audit.regression.snapshot import Differences, differences, take_snapshot
from madp_audit.verification import Witness

# Of the comparison's alpha: for a rise of a stored leak, for any move of one, and for the snapshot.
_RISE_SHARE, _MOVE_SHARE, _SNAPSHOT_SHARE = 0.5, 0.1, 0.4
# Above the claimed epsilon: where a waived leak is measured too.
_EPSILON_STEPS = (0.0, 1.0, 3.0)
_MOST_LISTED_INPUTS = 200
_MOST_SUGGESTED_INPUTS, _MOST_SUGGESTED_IF_THOROUGH = 6, 64
_DRAWS_TO_LOOK = 10_000
_PARTS_SHOWN = 3
_UNTOLD = (
    "The outputs changed, and they give the input away so surely, then as now, that no draws can show "
    "whether the leak grew."
)


@dataclass(frozen=True)
class Comparison:
    """changed: the draws prove that the outputs no longer follow the baseline's law."""

    findings: list[Finding]
    changed: bool


def measure_outputs(
    settings: ClaimSettings, witness: Witness, draws: int, sampler: Sampler
) -> dict[str, Any]:
    """The fields of an entry that hold its leaks and its snapshot. `witness` is today's search's."""
    pairs = distinct([witness.pair, *settings.listed_pairs[:1], *settings.suggested_pairs[:1]])
    chosen = choose_leaks(sampler, pairs, _attacks_of(witness), _measures(settings), draws)
    widest, *others = sampler.count(chosen, draws * DRAWS_FACTOR)
    score, inputs = _event_of(widest).score, _other_inputs(settings, widest.inputs)
    waived = settings.waiver is not None
    snapshot = take_snapshot(sampler, score, widest.inputs, inputs, draws, DRAWS_FACTOR, waived=waived)
    return {"leak": widest, "other_leaks": others, "snapshot": snapshot}


def compare_outputs(
    before: Entry, witness: Witness | None, draws: int, alpha: float, sampler: Sampler
) -> Comparison:
    """On unchanged code there is any finding with probability at most alpha."""
    leaks, seen = before.leaks, Differences()
    if before.snapshot:
        seen = differences(before.snapshot, sampler, draws, alpha * _SNAPSHOT_SHARE)
    else:
        # Kept draws are the ones that are searched for noise shared within a batch.
        sampler.outcomes(leaks[0].inputs[0], min(draws, _DRAWS_TO_LOOK) // 2 + 1)
    counted, level = sampler.count(leaks, draws), alpha * _RISE_SHARE / len(leaks)
    if failures := _reshaped(seen) + _rises(leaks, counted, level):
        return Comparison(failures, changed=True)
    move_level = alpha * _MOVE_SHARE / len(leaks)
    moves = any(moved(old, new, move_level) for old, new in zip(leaks, counted, strict=True))
    if not (moves or seen.values or seen.parts):
        return Comparison([], changed=False)
    # The outputs are proven to differ, so what follows cannot raise an alarm on unchanged code.
    if not before.snapshot and (gone := _columns_gone(leaks[0], sampler, draws)):
        return Comparison([Finding(Kind.SHAPE_CHANGED, f"The outputs no longer have {gone}.")], changed=True)
    anew = sampler.count(_chosen_anew(leaks, witness, sampler, draws), draws)
    findings = _rises(leaks, anew, level)
    if not findings and (seen.sharper or not before.snapshot) and could_hide_a_rise(leaks[0], anew[0], level):
        findings = [Finding(Kind.LEAK_ROSE, _UNTOLD)]
    elif not findings and (moves or seen.sharper or seen.parts):
        message = "The outputs changed, and no larger leak was found in them"
        findings = [Finding(Kind.OUTDATED_BASELINE, f"{message} ({anew[0]}; in the baseline, {leaks[0]}).")]
    return Comparison(findings, changed=True)


def _measures(settings: ClaimSettings) -> list[Measure]:
    """The advantage comes first. Without a waiver, a leak past the claim is the search's to find."""
    if settings.waiver is None:
        return [Measure()]
    claimed = reference_point(settings.claim).epsilon
    epsilons = dict.fromkeys([0.0, *(min(claimed + step, LARGEST_EPSILON) for step in _EPSILON_STEPS)])
    readings = (False, True) if settings.floats == "fail" else (False,)
    return [Measure(epsilon, on_bits) for on_bits in readings for epsilon in epsilons]


def _other_inputs(settings: ClaimSettings, pair: Pair) -> list[Any]:
    thorough = settings.waiver is not None or settings.outputs is not None
    limits = (_MOST_LISTED_INPUTS, _MOST_SUGGESTED_IF_THOROUGH if thorough else _MOST_SUGGESTED_INPUTS)
    taken, others = {_key(x) for x in pair}, []
    for pairs, most in zip((settings.listed_pairs, settings.suggested_pairs), limits, strict=True):
        fresh = {key: x for each in pairs for x in each if (key := _key(x)) not in taken}
        taken.update(fresh)
        others += list(fresh.values())[:most]
    return others


def _key(x: Any) -> str:
    return repr(encode_input(x))


def distinct(pairs: list[Pair]) -> list[Pair]:
    return list({pair_key(map(encode_input, pair)): pair for pair in pairs}.values())


def _attacks_of(witness: Witness | None) -> list[Attack]:
    """A score that needs the declaration is of no use for code that may not follow it."""
    if witness is None or witness.stored_event["score"]["kind"] == DeclaredLoss.kind:
        return []
    return [Attack(witness.event().score, fitted=False, on_bits=witness.on_bits)]


def _event_of(leak: Leak) -> Event:
    return Event.from_json(leak.event, None, leak.inputs)


def _chosen_anew(leaks: list[Leak], witness: Witness | None, sampler: Sampler, draws: int) -> list[Leak]:
    pairs = [leak.inputs for leak in leaks] + (
        [witness.pair] if witness and is_storable(witness.pair) else []
    )
    measures = [Measure(leak.epsilon, leak.on_bits) for leak in leaks]
    return choose_leaks(sampler, distinct(pairs), _attacks_of(witness), measures, draws)


def is_storable(pair: Pair) -> bool:
    """Only the worst pair of a `Mechanism` can be of a type that JSON cannot bring back."""
    try:
        decode_input(encode_input(list(pair)))
    except UsageError:
        return False
    return True


def _rises(before: list[Leak], now: list[Leak], level: float) -> list[Finding]:
    """The first rise alone, since the rest are mostly the same leak."""
    return [finding for old, new in zip(before, now, strict=True) for finding in compare(old, new, level)][:1]


def _reshaped(seen: Differences) -> list[Finding]:
    for x, parts in seen.parts:
        if changes := sorted((part for part in parts if part.reshapes), key=lambda part: -part.now):
            more = f"; and {len(changes) - _PARTS_SHOWN:,} more" * (len(changes) > _PARTS_SHOWN)
            shown = "; ".join(map(str, changes[:_PARTS_SHOWN])) + more
            return [Finding(Kind.SHAPE_CHANGED, f"The outputs on {x!r:.60} have other parts: {shown}.")]
    return []


def _columns_gone(leak: Leak, sampler: Sampler, draws: int) -> str:
    """The columns that the leak's event reads, if today's outputs have none of them. Otherwise nothing."""
    columns = [each for each in sources(_event_of(leak).score) if isinstance(each, Column)]
    sides = sampler.pair_outcomes(leak.inputs, min(draws, _DRAWS_TO_LOOK))
    gone = all(np.isnan(column(side)).all() for column in columns for side in sides)
    return listed(columns) if gone else ""
