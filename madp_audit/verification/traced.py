"""Tracing code that can be called: from what its runs show to a result."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from madp_audit.auditing.attacks.aimed import Aimed
from madp_audit.auditing.config import AuditConfig
from madp_audit.mechanisms import Additive, Mechanism
from madp_audit.parallel.sweeps import open_pool
from madp_audit.progress import Progress, Update, silent
from madp_audit.sources import Command, Target
from madp_audit.text import shortened
from madp_audit.tracing.targets import open_tracer
from madp_audit.verification.declared_steps import StepsCheck
from madp_audit.verification.exact_law import departure_from
from madp_audit.verification.options import Subject
from madp_audit.verification.spend_ledger import Site, cause_of, leads_of, leaf_name, ledger_of
from madp_audit.verification.spending import Findings, Pair, Search, Spend
from madp_audit.verification.trace_result import TraceResult, TraceWitness
from madp_audit.verification.verdict import Verdict

T = TypeVar("T")

_SECONDS_WITHOUT_PROOF = 10.0


@dataclass(frozen=True)
class Traced:
    """A trace before its leads are audited.

    suspects: the pairs that an audit should look at, and `aims` the attacks for them.
    departure: how the code departs from its declaration, and `followed` in how many tries it does not.
    doubt: why the declared steps could not be checked.
    decides: whether it counts in the verdict of an audit.
    """

    result: TraceResult
    suspects: tuple[tuple[Any, Any], ...] = ()
    aims: tuple[Aimed, ...] = ()
    departure: str | None = None
    followed: int = 0
    doubt: str | None = None
    decides: bool = False


@dataclass(frozen=True)
class PathSpend:
    """What one path spends. If that cannot be told, `epsilon` is infinite and `doubt` says why."""

    pair: Pair
    epsilon: float
    lines: tuple[Site, ...] = ()
    sampling: str | None = None
    doubt: str | None = None


@dataclass(frozen=True)
class TraceJob:
    """`seconds` are for looking at pairs and for confirming. `climb` is whether to search past the pairs."""

    target: Target
    subject: Subject
    config: AuditConfig
    seed: int
    seconds: tuple[float, float]
    climb: bool = True
    progress: Progress = silent

    def beside_audit(self, isolate: bool) -> Traced | None:
        """The trace, where an audit wants it. Whatever goes wrong in it is only reported."""
        if isinstance(self.subject.spec, Command):
            return None
        try:
            return self.run(isolate)
        except Exception as error:
            cause = f"The trace failed: {shortened(f'{type(error).__name__}: {error}', 300)}"
            claim, name, alpha = self.config.claim, self.subject.name, self.config.alpha
            verdict = Verdict.INCONCLUSIVE
            return Traced(
                TraceResult(
                    verdict=verdict, claim=claim, target=name, cause=cause, alpha=alpha, seed=self.seed
                )
            )

    def run(self, isolate: bool) -> Traced:
        return self._apart(_trace, isolate)

    def measure(self, limits: Sequence[float], paths: int, isolate: bool) -> list[list[PathSpend]]:
        """Up to `paths` fresh paths on each pair, which end at the first that is within the pair's limit.

        The pairs end at the first that stays above a limit of 0 or more, and otherwise when the time is up.
        """
        return self._apart(partial(_measure, limits, paths), isolate)

    def _apart(self, work: Callable[["TraceJob"], T], isolate: bool) -> T:
        if not isolate or self.subject.python:
            return work(self)
        with open_pool(workers=1) as pool:
            return next(pool.map(work, [replace(self, progress=silent)]))


@contextmanager
def _searching(job: TraceJob) -> Iterator[Search]:
    with closing(open_tracer(job.target)) as tracer:
        yield Search(tracer, job.config.claim, job.config.alpha, job.seed, job.seconds, job.progress)


def _measure(limits: Sequence[float], most: int, job: TraceJob) -> list[list[PathSpend]]:
    measured: list[list[PathSpend]] = []
    with _searching(job) as search:
        for pair, limit in zip(job.config.pairs, limits, strict=False):
            measured.append(paths := [])
            for number in range(most):
                job.progress(Update("measuring the spend", number, most))
                spend = search.read(pair, control=not number, patient=True)
                paths.append(_path_spend(spend))
                is_settled = spend.reading["single"] if spend.is_told else limit < 0
                if paths[-1].epsilon <= limit or is_settled:
                    break
            if 0 <= limit < paths[-1].epsilon or search.out_of_time():
                break
    return measured


def _path_spend(spend: Spend) -> PathSpend:
    if not spend.is_told:
        return PathSpend(
            spend.pair, math.inf, doubt=[*(lead.text for lead in leads_of(spend)), *spend.doubts][0]
        )
    sample = spend.reading["sample"]
    return PathSpend(spend.pair, spend.epsilon, ledger_of(spend)[0], sample and _sampling_text(sample))


def _trace(job: TraceJob) -> Traced:
    config, steps, doubt = job.config, StepsCheck(job.config.steps), None
    with _searching(job) as search:
        search.on_path = partial(_check_steps, steps, search) if config.steps else None
        found = search.run(config.pairs, config.neighbours if job.climb else None)
        law: Mechanism | None = config.declared
        departure, followed = departure_from(law, config, search.ask) if type(law) is Additive else (None, 0)
    if config.steps:
        untried = (
            found.untried and f"The time ran out before {found.untried:,} of the pairs. Raise the budget."
        )
        departure, doubt = steps.departure, steps.doubt or untried or steps.unseen
        doubt = doubt or next(
            iter([*(next(leads_of(spend)).text for spend, _ in found.leads), *found.doubts]), None
        )
        followed = 0 if departure or doubt else found.pairs
    suspects = [found.worst.pair] if found.worst and not found.worst.fits else []
    suspects += [spend.pair for spend, _ in found.leads]
    return Traced(_result(job, found), tuple(suspects), tuple(_aims(found)), departure, followed, doubt)


def _check_steps(check: StepsCheck, search: Search, spend: Spend) -> None:
    answer = search.ask("uses") if spend.is_told else spend.reading
    if "uses" in answer:
        check.add(answer["uses"], is_random=answer["is_random"])
    elif not answer.get("raised"):
        reasons = [*(lead.text for lead in leads_of(spend)), *spend.doubts, answer.get("untraceable")]
        check.doubt = check.doubt or reasons[0]
    if check.doubt:  # no proof is to be had, so not every pair need be traced
        search.seconds = min(search.seconds, _SECONDS_WITHOUT_PROOF)


def _aims(found: Findings) -> Iterator[Aimed]:
    for spend, aims in found.leads:
        for aim in aims:
            positions = aim["positions"]
            names = ", ".join(leaf_name(spend, each) for each in positions[:2])
            names += f" and {len(positions) - 2:,} more" * (len(positions) > 2)
            if aim["centre"] is not None:
                name = f"the squared distance of {names} from the output without noise"
            else:
                name = names if np.array_equal(aim["weights"], [1.0]) else f"a weighted sum of {names}"
            if positions:
                yield Aimed(**aim, name=name)


def _result(job: TraceJob, found: Findings) -> TraceResult:
    worst, subject = found.worst, job.subject
    leads = tuple(dict.fromkeys(lead for spend, _ in found.leads for lead in leads_of(spend)))
    shown = worst if found.overspent or not found.leads else found.leads[0][0]
    lines, sites = ledger_of(shown) if shown else ((), ())
    doubts = list(found.doubts)
    if found.untried and job.config.pairs_given and not job.config.neighbours:
        doubts.append(
            f"The time ran out with {found.untried:,} of the pairs not traced. Give a larger budget."
        )
    if worst and found.overspent:
        verdict, cause = Verdict.OVERSPENT, cause_of(worst, lines)
    elif leads or doubts:
        verdict, cause = Verdict.INCONCLUSIVE, leads[0].text if leads else doubts.pop(0)
    else:
        verdict, cause = Verdict.NOT_REFUTED, None
    told = worst if verdict is not Verdict.INCONCLUSIVE else None
    witness = None
    if told and cause:
        spec = subject.spec if isinstance(subject.spec, str) else None
        witness = TraceWitness(told.pair, cause, told.epsilon, told.claim, spec, subject.python, subject.aux)
    notes = [*doubts, *found.notes, *(shown.reading.get("notes", []) if shown else [])]
    if told and not found.overspent and not told.reading["upper"]:
        notes.append("No noisy value moved on these pairs, so they say nothing about the size of the noise.")
    notes += job.config.neighbours.notes if job.config.neighbours else ()
    sample = shown.reading.get("sample") if shown else None
    return TraceResult(
        verdict=verdict,
        claim=job.config.claim,
        target=subject.name,
        epsilon_spent=float(f"{told.epsilon:.11g}") if told else None,
        cause=cause,
        sites=sites,
        lines=lines,
        leads=leads,
        pair=shown.pair if shown else None,
        sampling=sample and _sampling_text(sample),
        witness=witness,
        notes=tuple(notes),
        pairs_tried=found.pairs,
        runs=found.runs,
        alpha=job.config.alpha,
        seed=job.seed,
        profile=told.profile if told else None,
    )


def _sampling_text(sample: dict[str, Any]) -> str:
    kind = "Poisson sampling" if sample["poisson"] else "samples of a fixed size"
    return f"{kind} at {sample['place']}, at a rate of {sample['rate']:.4g}"
