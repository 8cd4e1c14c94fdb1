"""From what the draws showed, and what the accountant proves, to a result."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from madp_audit.auditing.bounds import binomial_lower, binomial_upper
from madp_audit.auditing.measures import certified, limit, measure, reference_point, refutes
from madp_audit.auditing.observations import Observations
from madp_audit.auditing.plan import Finding
from madp_audit.auditing.selection.forecast import LEAST_WEIGHT
from madp_audit.auditing.targets import Command
from madp_audit.auditing.witness import Witness
from madp_audit.rounding import upper_text
from madp_audit.verdict import Verdict, decide
from madp_audit.verification.declarations import weigh_declarations
from madp_audit.verification.result import AuditResult, Interrupted

_INDEPENDENT = "Each call is an independent draw from a law that depends on its input alone."
# About this many sightings in the pilot draws get a rare outcome tested.
_SIGHTINGS = 4


@dataclass(frozen=True)
class Subject:
    """The audited code: its name for people, and what `replay` needs to run it again."""

    name: str
    spec: str | Command | None = None
    python: str | None = None
    aux: Any = None


def conclude(seen: Observations, subject: Subject, seed: int) -> AuditResult:
    """Raises Interrupted, with the result, if the audit was."""
    question, point = seen.question, reference_point(seen.question.claim)
    findings = [] if seen.repeat and seen.repeat.voids_bounds else seen.findings
    real = [finding for finding in findings if not finding.on_bits]
    witness, float_witness = (_witness(seen, subject, findings, on_bits) for on_bits in (False, True))
    if float_witness and not (witness and (witness.refutes_claim or question.floats != "fail")):
        witness = float_witness if float_witness.refutes_claim or not witness else witness
    epsilon_lower = max((finding.evidence.epsilon_lower(point.delta) for finding in real), default=0.0)
    declared = weigh_declarations(seen, epsilon_lower)
    counts = bool(witness and (question.floats == "fail" or not witness.on_bits))
    powerless = not findings or not _could_refute(seen, (real or findings)[0])
    verdict = decide(
        refuted=bool(witness and counts and witness.refutes_claim) or declared.counterexample is not None,
        misdeclared=declared.departure is not None,
        proved=declared.proved,
        powerless=powerless or seen.repeat is not None,
    )
    result = AuditResult(
        verdict=verdict,
        claim=question.claim,
        target=subject.name,
        epsilon_lower=epsilon_lower,
        delta_lower=max((finding.evidence.delta_lower(point.epsilon) for finding in real), default=0.0),
        float_epsilon_lower=float_witness.epsilon_lower if float_witness else None,
        epsilon_upper=declared.epsilon_upper,
        witness=witness,
        float_witness=float_witness,
        draws=seen.draws,
        total_draws=seen.total_draws,
        alpha=question.alpha,
        seed=seed,
        assumptions=(_INDEPENDENT, *declared.assumptions),
        notes=(*_notes(seen, verdict, powerless), *seen.notes, *declared.notes),
        blind_spot=_blind_spot(seen, real[0]) if real and verdict is Verdict.NOT_REFUTED else None,
        counterexample=declared.counterexample,
        departure=declared.departure,
        interrupted=seen.interrupted,
        profile=declared.profile,
        histogram=seen.histogram if real else None,
    )
    if seen.interrupted:
        raise Interrupted(result)
    return result


def _witness(seen: Observations, subject: Subject, findings: list[Finding], on_bits: bool) -> Witness | None:
    claim = seen.question.claim
    own = [finding for finding in findings if finding.on_bits == on_bits]
    if not own:
        return None
    best = max(own, key=lambda finding: certified(finding.evidence, claim))
    return Witness(
        best.pair,
        str(best.event),
        best.evidence,
        claim,
        on_bits,
        best.event.to_json(),
        best.swapped,
        subject.spec,
        subject.python,
        subject.aux,
        seen.question.floats,
        seen.first_draws,
    )


def _could_refute(seen: Observations, main: Finding) -> bool:
    perfect = replace(main.evidence, hits=main.evidence.draws, other_hits=0, weight=LEAST_WEIGHT)
    return refutes(perfect, seen.question.claim)


def _blind_spot(seen: Observations, main: Finding) -> str:
    counts, claim = main.evidence, seen.question.claim
    hits = np.unique(np.geomspace(1, counts.draws, 200).round())
    p = binomial_lower(hits, counts.draws, counts.alpha / 2)
    enough = hits[measure(claim, p, binomial_upper(0, counts.other_draws, counts.alpha / 2)) > limit(claim)]
    needed = (enough[0] if len(enough) else counts.draws) / counts.draws
    rarest = upper_text(min(max(needed, _SIGHTINGS / seen.pilot_draws if seen.pilot_draws else 0), 1), 2)
    others = "other events and pairs" if seen.pilot_draws is None else "pairs that were not tried"
    return f"Events rarer than {rarest}, and so a true delta below that; {others}."


def _notes(seen: Observations, verdict: Verdict, powerless: bool) -> Iterator[str]:
    if seen.repeat:
        yield f"{seen.repeat.value} Is it seeded with a constant?"
    elif powerless and verdict is Verdict.INCONCLUSIVE:
        yield "No event could have refuted this claim with so few draws."
    if seen.kept_in_one_process:
        yield "The target cannot be copied to workers, so one process drew. Name it as file.py:function."
    if seen.rows_share_noise:
        yield "The rows of a batch are not independent, so each draw was made by a call of its own."
    if seen.resumed:
        yield "Resumed from a checkpoint."
    if seen.interrupted:
        yield "Interrupted: the bounds are those that the draws so far certify."
    elif (
        seen.cut_short and verdict is not Verdict.VIOLATED and seen.question.budget.timed and not seen.repeat
    ):
        yield "The time ran out early: the bounds are those that the draws so far certify."
    if 0 < seen.pairs_tried < len(seen.question.pairs):
        yield f"The time allowed for only {seen.pairs_tried} of {len(seen.question.pairs)} pairs."
