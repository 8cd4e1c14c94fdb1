"""From what the draws showed, and what the accountant proves, to a result."""

from collections.abc import Iterator

from madp_audit.auditing.observations import Observations
from madp_audit.auditing.plan import Finding
from madp_audit.auditing.statistics.evidence import reference_point, refutes
from madp_audit.verification.blindness import blind_spot, failing_pairs_note, gaussian_hint, lack_of_power
from madp_audit.verification.declarations import weigh_declarations
from madp_audit.verification.options import Subject
from madp_audit.verification.result import AuditResult, Interrupted
from madp_audit.verification.traced import Traced
from madp_audit.verification.verdict import Verdict, decide
from madp_audit.verification.witness import Witness

_INDEPENDENT = "Each call is an independent draw from a law that depends on its input alone."


def conclude(seen: Observations, subject: Subject, seed: int, traced: Traced | None = None) -> AuditResult:
    """Raises Interrupted, with the result, if the audit was."""
    config, point = seen.config, reference_point(seen.config.claim)
    findings = [] if seen.repeat and seen.repeat.voids_bounds else seen.findings
    real = [finding for finding in findings if not finding.on_bits]
    witness, float_witness = (_witness(seen, subject, findings, on_bits) for on_bits in (False, True))
    if float_witness and not (witness and (witness.refutes_claim or config.floats != "fail")):
        witness = float_witness if float_witness.refutes_claim or not witness else witness
    epsilon_lower = max((finding.evidence.epsilon_lower(point.delta) for finding in real), default=0.0)
    declared = weigh_declarations(seen, epsilon_lower, traced)
    trace = traced.result if traced and traced.decides else None
    # A lead keeps a pass back, unless declared outputs have bounded the loss without any help from a law.
    has_lead = bool(trace and any(not lead.explained for lead in trace.leads))
    counts = bool(witness and (config.floats == "fail" or not witness.on_bits))
    main = (real or findings)[0].evidence if findings else None
    powerless = list(lack_of_power(seen, main))
    if trace and trace.verdict is Verdict.NOT_REFUTED and any(line.shift for line in trace.lines):
        powerless = [] if not seen.failing_pairs and seen.total_draws else powerless
    if trace and has_lead:
        powerless.insert(0, f"The trace has a lead that the draws did not certify. {trace.leads[0].text}")
    verdict = decide(
        refuted=bool(witness and counts and witness.refutes_claim) or declared.counterexample is not None,
        misdeclared=declared.departure is not None,
        overspent=bool(trace and trace.verdict is Verdict.OVERSPENT),
        proved=declared.proved and not seen.unread.cut and not (has_lead and declared.profile),
        powerless=bool(powerless or seen.unread.cut or seen.repeat),
    )
    relation_notes = config.neighbours.notes if config.neighbours else ()
    result = AuditResult(
        verdict=verdict,
        claim=config.claim,
        target=subject.name,
        epsilon_lower=epsilon_lower,
        delta_lower=max((finding.evidence.delta_lower(point.epsilon) for finding in real), default=0.0),
        float_epsilon_lower=float_witness.epsilon_lower if float_witness else None,
        epsilon_upper=declared.epsilon_upper,
        witness=witness,
        float_witness=float_witness,
        draws=seen.draws,
        total_draws=seen.total_draws,
        alpha=config.alpha,
        seed=seed,
        assumptions=(_INDEPENDENT, *declared.assumptions),
        notes=(*_notes(seen, verdict, powerless), *seen.notes, *declared.notes, *relation_notes),
        blind_spot=blind_spot(seen, main) if main and verdict is Verdict.NOT_REFUTED else None,
        counterexample=declared.counterexample,
        departure=declared.departure,
        interrupted=seen.interrupted,
        trace=traced.result if traced else None,
        profile=declared.profile,
        histogram=seen.histogram if real else None,
    )
    if seen.interrupted:
        raise Interrupted(result)
    return result


def _witness(seen: Observations, subject: Subject, findings: list[Finding], on_bits: bool) -> Witness | None:
    claim = seen.config.claim
    own = [finding for finding in findings if finding.on_bits == on_bits]
    if not own:
        return None
    # An event that needs no declaration can be replayed by anyone.
    plain = [f for f in own if not f.event.score.needs_declaration and refutes(f.evidence, claim)]
    best = max(plain or own, key=lambda finding: finding.evidence.certified(claim))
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
        seen.config.floats,
        seen.first_draws,
        attack=subject.attack,
    )


def _notes(seen: Observations, verdict: Verdict, powerless: list[str]) -> Iterator[str]:
    if seen.repeat:
        yield f"{seen.repeat.value} Is it seeded with a constant?"
    elif verdict is Verdict.INCONCLUSIVE:
        yield from powerless
    if verdict in (Verdict.NOT_REFUTED, Verdict.INCONCLUSIVE) and (hint := gaussian_hint(seen)):
        yield hint
    yield from sorted(seen.unread.cut) + sorted(seen.unread.skipped)
    yield from failing_pairs_note(seen)
