"""Testing a witness again on fresh draws."""

import os
from functools import partial
from pathlib import Path
from typing import Any

from madp_audit.auditing.auditor import Replay, Run
from madp_audit.auditing.budget import Budget
from madp_audit.auditing.events import Event, count_hits
from madp_audit.auditing.plan import Plan, Trial
from madp_audit.auditing.question import Question
from madp_audit.auditing.selection.pilot import Pilot
from madp_audit.auditing.selection.planner import Planner
from madp_audit.auditing.witness import Unstored, Witness
from madp_audit.claims import require_alpha
from madp_audit.errors import UsageError
from madp_audit.mechanisms import Mechanism
from madp_audit.progress import Progress, silent
from madp_audit.verification import arguments
from madp_audit.verification.result import AuditResult
from madp_audit.verification.running import carry_out, machines_for
from madp_audit.verification.stored_target import stored_target

# A witness from an early stop was only just significant, so it needs more draws to be so again.
_MORE_DRAWS = 8
_PLENTY = 1_000_000
_FEWEST = 2000
_CALLS_TO_TEST_HARNESS = 16


def replay(
    witness: Witness | str | os.PathLike[str],
    mechanism: Any = None,
    *,
    claim: Any = None,
    declared: Mechanism | None = None,
    aux: Any = None,
    samples: int | None = None,
    budget: float | str | None = None,
    alpha: float = 0.05,
    rng: Any = None,
    floats: str | None = None,
    early_stop: bool = True,
    workers: int | None = None,
    scheduler: str | None = None,
    python: str | os.PathLike[str] | None = None,
    timeout: float | None = None,
    isolate: bool = False,
    progress: Progress = silent,
) -> AuditResult:
    """Count the witness's event on fresh draws. The mechanism, claim, aux and floats default to its own.

    The other arguments are as for `audit`.
    """
    folder = Path() if isinstance(witness, Witness) else Path(witness).parent
    found = witness if isinstance(witness, Witness) else Witness.load(witness)
    aux = found.aux if aux is None else aux
    if isinstance(aux, Unstored):
        raise UsageError("the witness could not store its aux, so give it again")
    if any(isinstance(x, Unstored) for x in found.pair):
        raise UsageError(
            "the witness holds an input that cannot be rebuilt from JSON, so it cannot be replayed"
        )
    if mechanism is None:
        mechanism = stored_target(found, folder, python)
    if samples is None and budget is None:
        samples = max(min(_MORE_DRAWS * found.evidence.draws, _PLENTY), found.evidence.draws, _FEWEST)
    target, subject = arguments.target_of(mechanism, aux, python, timeout)
    question = Question(
        arguments.claim_of(None, 0.0, claim, found.claim),
        [(found.pair[1], found.pair[0]) if found.swapped else found.pair],
        Budget.of(samples, budget),
        require_alpha(alpha),
        arguments.require_floats(floats or found.floats),
        bool(early_stop),
        declared=declared,
    )
    machines = machines_for(subject, workers, scheduler, isolate)
    first = found.first_draws
    again = Replay(partial(_plan, found), None if first and isinstance(first.input, Unstored) else first)
    return carry_out(Run(target, question, arguments.seed_of(rng), machines, progress, replay=again), subject)


def _plan(witness: Witness, planner: Planner, question: Question) -> Plan:
    pair, event = question.pairs[0], witness.event(question.declared)
    _require_working_harness(witness, event, planner.pilot, question)
    trial = Trial(event, witness.swapped, witness.on_bits, 1.0, witness.evidence.weight)
    return Plan(pair, (trial,), planner.final_draws(pair, [trial]), question.alpha, question.early_stop)


def _require_working_harness(witness: Witness, event: Event, pilot: Pilot, question: Question) -> None:
    """Code that raises on every call is broken, unless the witness's leak is in what it raises."""
    pair, samples, counts = question.pairs[0], question.budget.samples, witness.evidence
    pilot.grow([pair], max(min(_CALLS_TO_TEST_HARNESS, samples // 10), 1))
    if not pilot.all_raised:
        return
    # Enough calls for the event to show, if it is still there.
    pilot.grow([pair], min(_CALLS_TO_TEST_HARNESS * counts.draws // (counts.hits + 1), samples // 4))
    hits = sum(int(count_hits([event], side)[0]) for side in pilot.outcomes(pair))
    if hits in (0, sum(map(len, pilot.outcomes(pair)))):
        pilot.require_some_output()
