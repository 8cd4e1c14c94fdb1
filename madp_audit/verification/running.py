"""Auditing code that can be called."""

import os
from functools import cache
from pathlib import Path
from typing import Any

from threadpoolctl import ThreadpoolController

from madp_audit.auditing.auditor import Run, observe
from madp_audit.auditing.budget import Budget
from madp_audit.auditing.checkpoint import Checkpoint
from madp_audit.auditing.drawing import Machines
from madp_audit.auditing.question import Question
from madp_audit.claims import require_alpha
from madp_audit.documents import require_writable_folder
from madp_audit.errors import UsageError
from madp_audit.mechanisms import Mechanism
from madp_audit.neighbours.inputs import encode_input
from madp_audit.parallel.sweeps import require_workers
from madp_audit.progress import Progress, silent
from madp_audit.sources import Command, Target
from madp_audit.sources.fingerprints import digest
from madp_audit.verification import arguments
from madp_audit.verification.conclusion import Subject, conclude
from madp_audit.verification.result import AuditResult


def audit(
    mechanism: Any,
    *,
    epsilon: float | None = None,
    delta: float = 0.0,
    claim: Any = None,
    pairs: Any = None,
    neighbours: Any = None,
    outputs: Any = None,
    declared: Mechanism | None = None,
    aux: Any = None,
    samples: int | None = None,
    budget: float | str | None = None,
    alpha: float = 0.05,
    rng: Any = None,
    floats: str = "report",
    early_stop: bool = True,
    workers: int | None = None,
    scheduler: str | None = None,
    python: str | os.PathLike[str] | None = None,
    timeout: float | None = None,
    isolate: bool = False,
    checkpoint: str | os.PathLike[str] | None = None,
    progress: Progress = silent,
) -> AuditResult:
    """Test a privacy claim on what `mechanism` really outputs. docs/verifying.md has every argument.

    mechanism: a callable, "file.py:function", "module:function", a built-in's name or a Command.
    epsilon, delta, or claim: what is claimed. pairs, neighbours: the inputs to try, or where to search.
    samples: the most draws on any input, selection included; 100,000 unless there is a time `budget`.
    alpha: the chance that any bound from the draws is wrong, or that correct code is called misdeclared.
    declared, outputs: the code's law, or all its possible outputs. Either can lead to `verified`.
    """
    entry = arguments.built_in(mechanism)
    if entry and pairs is None and neighbours is None:
        pairs, neighbours = entry.pairs, entry.neighbours
    stated = arguments.claim_of(epsilon, delta, claim, entry.claim if entry else None)
    relation, limits = arguments.neighbours_of(neighbours), Budget.of(samples, budget)
    if not isinstance(declared, Mechanism | None):
        raise UsageError(
            f"declared must be a Mechanism, such as Additive(Laplace(1), 1), not {declared!r:.60}"
        )
    target, subject = arguments.target_of(mechanism, aux, python, timeout)
    question = Question(
        stated,
        arguments.pairs_of(pairs, relation) or _worst_pair(declared or target.function),
        limits,
        require_alpha(alpha),
        arguments.require_floats(floats),
        bool(early_stop),
        relation,
        arguments.outputs_of(outputs, relation),
        declared,
        pairs is not None,
    )
    seed = arguments.seed_of(rng)
    saved = None if checkpoint is None else _checkpoint(Path(checkpoint), target, question, rng)
    if saved and saved.seed is not None:
        seed = saved.seed
    machines = machines_for(subject, workers, scheduler, isolate)
    return carry_out(Run(target, question, seed, machines, progress, saved), subject)


def machines_for(subject: Subject, workers: int | None, scheduler: str | None, isolate: bool) -> Machines:
    require_workers(workers)
    in_a_child_already = subject.python is not None or isinstance(subject.spec, Command)
    return Machines(workers, scheduler, isolate and not in_a_child_already)


def carry_out(run: Run, subject: Subject) -> AuditResult:
    # The products are small, so more threads would only spin.
    with _thread_pools().limit(limits=1, user_api="blas"):
        return conclude(observe(run), subject, run.seed)


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def _worst_pair(law: Any) -> list[tuple[Any, Any]]:
    if not isinstance(law, Mechanism):
        raise UsageError("give at least one pair of neighbouring inputs, or the neighbours to search among")
    return [law.worst_pair()]


def _checkpoint(path: Path, target: Target, question: Question, rng: Any) -> Checkpoint:
    require_writable_folder(path.parent)
    declarations = [repr(question.neighbours), encode_input(question.outputs), repr(question.declared)]
    settings = {
        "target": target.fingerprint(),
        "claim": repr(question.claim),
        "inputs": digest([encode_input(question.pairs), *declarations], []),
        "budget": repr((question.budget.samples, question.budget.seconds)),
        "alpha": repr(question.alpha),
        "options": repr((question.floats, question.early_stop)),
        "seed": repr(rng) if isinstance(rng, int) else "any",
    }
    return Checkpoint(path, settings)
