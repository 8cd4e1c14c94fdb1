"""Auditing outputs that were logged."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from madp_audit.auditing.config import MAX_SAMPLES, AuditConfig, Budget
from madp_audit.auditing.logged import Chunks, Log, Sample, observe_logs
from madp_audit.auditing.observations import Observations
from madp_audit.auditing.outcomes import Unread
from madp_audit.auditing.reconciling import (
    Difference,
    Rounding,
    Survey,
    Writers,
    differences,
    mostly_failed,
    rewritten,
)
from madp_audit.auditing.statistics.evidence import reference_point
from madp_audit.auditing.statistics.ledger import Ledger
from madp_audit.claims import GaussianDP, require_alpha
from madp_audit.errors import UsageError
from madp_audit.progress import Progress, shown_in_notebooks, silent
from madp_audit.sources.logs import Side
from madp_audit.text import exact_text, lower_text
from madp_audit.verification import options
from madp_audit.verification.canaries import USUAL_DELTA, gaussian_epsilon
from madp_audit.verification.conclusion import Subject, conclude
from madp_audit.verification.result import AuditResult
from madp_audit.verification.verdict import Verdict

_ROWS_A_CHUNK = 2**14
_MOST_NAMED = 5
_FEW_RUNS = 5000
# The outputs may have been drawn from the same seed, and the split must not follow their noise.
_OWN_STREAM = 0x6D616470


@shown_in_notebooks
def audit_samples(
    first: Any,
    second: Any,
    *,
    epsilon: float | None = None,
    delta: float = 0.0,
    claim: Any = None,
    alpha: float = 0.05,
    rng: Any = None,
    floats: str = "report",
    names: tuple[str, str] = ("first", "second"),
    two_writers: bool = False,
    progress: Progress = silent,
) -> AuditResult:
    """Test a claim on the outputs of independent runs on two neighbouring inputs, in any order.

    Counters and timestamps are left out, and differences in how the sides are written are reconciled. If
    the verdict hangs on one that the mechanism may have caused, UsageError says so.

    Args:
        first: The outputs on one input: a list, an array, a data frame, or a function that yields them in
            such chunks. A function is called at least twice and must yield the same outputs each time.
        second: The outputs on its neighbour.
        epsilon: The claimed epsilon.
        delta: The claimed delta.
        claim: Instead of those two, a claim as for `audit`.
        alpha: The chance that a bound is wrong.
        rng: A seed or a numpy Generator, for the split into rows that select and rows that certify.
        floats: What a leak through the bits of floats does: "report", "fail" or "skip".
        names: What the result calls the two inputs.
        two_writers: Whether different code wrote the sides, so that types, shapes and digits are no leak.
        progress: A function that is called with updates.

    Returns:
        The verdict, the lower bound, and the witness.

    Example:
        >>> rng = np.random.default_rng(0)
        >>> first, second = (x + rng.laplace(scale=0.3, size=5000) for x in (0, 1))
        >>> print(audit_samples(first, second, epsilon=1.0, rng=0).verdict)
        violated
    """
    stated, seed = options.claim_of(epsilon, delta, claim), options.seed_of(rng)
    config = AuditConfig(
        stated, [names], Budget(MAX_SAMPLES), require_alpha(alpha), options.require_floats(floats), False
    )
    for name, side in zip(names, (first, second), strict=True):
        _require_runs_first(name, side)
    seeds = np.random.SeedSequence(seed, spawn_key=(_OWN_STREAM,)).spawn(2)
    # One NaN turns a whole array of integers into floats, so there a type is no output of the mechanism.
    typed = not any(hasattr(side, "__array__") for side in (first, second))
    holders = _holder(first), _holder(second)
    files = isinstance(first, Side) and isinstance(second, Side)
    writers = Writers(names, stated=two_writers, unlike=holders[0] != holders[1], files=files, typed=typed)
    logs = [
        Log(name, _chunks_of(side, like=other), own, typed)
        for name, side, other, own in zip(names, (first, second), (second, first), seeds, strict=True)
    ]
    survey = Survey()
    samples = [Sample(log, progress, partial(survey.watching, side)) for side, log in enumerate(logs)]
    found = differences(survey, writers)
    audit = _Audit(logs, survey, config, seed, progress, _failures(logs, survey, found))
    if not any(each.edit for each in found):
        return audit.of(logs, samples, found)
    del samples
    return _reconciled(audit, found)


@dataclass(frozen=True)
class _Audit:
    """Audits of the same two logs, each with some differences between them removed."""

    logs: Sequence[Log]
    survey: Survey
    config: AuditConfig
    seed: int
    progress: Progress
    failures: Unread

    def without(self, found: Sequence[Difference], rounding: Rounding = Rounding.FAIR) -> AuditResult:
        def chunks(log: Log, side: int) -> Iterable[Any]:
            return rewritten(log.chunks(), self.survey.root, found, rounding, side)

        logs = self.logs
        if any(each.edit for each in found):
            logs = [replace(log, chunks=partial(chunks, log, side)) for side, log in enumerate(logs)]
        return self.of(logs, [Sample(log, self.progress) for log in logs], found)

    def of(self, logs: Sequence[Log], samples: Sequence[Sample], found: Sequence[Difference]) -> AuditResult:
        seen = observe_logs(samples, self.config, Ledger(self.config.alpha), self.progress)
        seen.unread |= self.failures
        seen.notes += [*_notes(found), *_gaussian_estimate(seen)]
        return conclude(seen, Subject(" and ".join(log.name for log in logs)), self.seed)


def _reconciled(audit: _Audit, found: Sequence[Difference]) -> AuditResult:
    """`violated` must hold on every reading of the logs, and so must a pass. Between them lies a refusal."""
    result = first = audit.without(found)
    rounding = Rounding.FAIR
    others = [way for way in Rounding if way is not rounding and any(way in each.roundings for each in found)]
    while result.verdict is Verdict.VIOLATED:
        if not others:
            return first
        rounding = others.pop(0)
        result = audit.without(found, rounding)
    if not rounding.to_nearest:
        raise UsageError(
            f"{_listed([each for each in found if each.precision])}. That breaks the claim if the shorter "
            f"numbers were rounded to the nearest, and not if {rounding.value}; log both with all digits"
        )
    doubts = [each for each in found if each.doubtful]
    if doubts and audit.without([each for each in found if not each.doubtful]).verdict is Verdict.VIOLATED:
        raise _undecided(doubts)
    return result


def _undecided(doubts: Sequence[Difference]) -> UsageError:
    remedies = []
    if any(each.is_counter for each in doubts):
        remedies.append("leave out what only numbers or times the rows (--value names the output columns)")
    if not all(each.is_counter for each in doubts):
        remedies.append("write both with the same code, or give --two-writers (two_writers=True in Python)")
    return UsageError(
        f"{_listed(doubts)}. The claim is broken as the logs stand, and not without that. If the mechanism "
        f"releases that difference, it is a leak. If it comes from how the logs were written, "
        f"{', and '.join(remedies)}"
    )


def _listed(found: Sequence[Difference]) -> str:
    """Fields that differ in the same way are named together."""
    fields: dict[str, list[str]] = {}
    for each in found:
        fields.setdefault(each.words, []).append(each.field.name)
    parts = [
        names[0] + (f" (like {len(names) - 1} more fields)" if names[1:] else "") + f" {words}"
        for words, names in fields.items()
    ]
    return "; ".join(parts[:_MOST_NAMED] + ["and more"] * (len(parts) > _MOST_NAMED))


def _notes(found: Sequence[Difference]) -> Iterator[str]:
    yield from (f"Left out: {each.field.name} {each.words}." for each in found if each.is_counter)
    if others := [each for each in found if not each.is_counter]:
        yield f"Reconciled: {_listed(others)}."
    if any(each.precision for each in found):
        yield "The float bits were audited after that rounding, so a leak through lower ones is hidden."


def _gaussian_estimate(seen: Observations) -> Iterator[str]:
    """Few runs certify only a small epsilon, and mu says more. It is read off the same counts, at no cost."""
    real = [finding.evidence for finding in seen.findings if not finding.on_bits]
    mu = max((evidence.certified(GaussianDP(0.0)) for evidence in real), default=0.0)
    if mu > 0 and seen.draws <= _FEW_RUNS and not seen.repeat:
        delta = reference_point(seen.config.claim).delta or USUAL_DELTA
        yield (
            f"Certified: mu >= {lower_text(mu)} in Gaussian DP. As an estimate, and no bound: a Gaussian "
            f"curve with that mu has epsilon {gaussian_epsilon(mu, delta):.3g} at delta {exact_text(delta)}."
        )


def _require_runs_first(name: str, outputs: Any) -> None:
    """An array whose first axis has length 1 is a single run, however many numbers it holds."""
    shape: tuple[int, ...] = getattr(outputs, "shape", ())
    if isinstance(outputs, Side) and len(outputs.shapes) == 1:
        shape = (outputs.logged_runs + outputs.empty_runs, *next(iter(outputs.shapes)))
    if len(shape) > 1 and shape[0] == 1 < math.prod(shape):
        raise UsageError(
            f"{name} has shape {tuple(shape)}, and the first axis counts runs, so it is 1 run of "
            f"{math.prod(shape):,} numbers. If each number is from a run of its own, flatten the array. If "
            "they are scores of one model, they are not independent: use `madp-audit canaries` "
            "(audit_canaries in Python)"
        )


def _failures(logs: Sequence[Log], survey: Survey, found: Sequence[Difference]) -> Unread:
    counters = {each.field for each in found if each.is_counter}
    return Unread(
        cut=frozenset(
            f"90% or more of the rows of {log.name} are missing, errors or one text, so they say little of "
            "what the mechanism releases. Mend what makes those runs fail, and log them again."
            for side, log in enumerate(logs)
            if mostly_failed(survey, side, log.chunks, counters)
        )
    )


def _is_frame(outputs: Any) -> bool:
    return hasattr(outputs, "iloc") and hasattr(outputs, "columns")


def _holder(outputs: Any) -> str:
    """The format or the kind of object that holds a side, each of which has its own types and shapes."""
    if isinstance(outputs, Side):
        return outputs.source
    return "frame" if _is_frame(outputs) else "array" if hasattr(outputs, "__array__") else "list"


def _chunks_of(outputs: Any, like: Any) -> Chunks:
    """`like` is the other side, against whose plain array a frame of one column is just that column."""
    if callable(outputs):
        return lambda: map(_rows_of, outputs())
    if not isinstance(outputs, Sized) or isinstance(outputs, str | bytes | Mapping | set | frozenset):
        raise UsageError(f"samples must be a list or an array of outputs, not a {type(outputs).__name__}")
    if _is_frame(outputs) and len(outputs.columns) == 1 and _holder(like) == "array":  # type: ignore[attr-defined]
        outputs = outputs.iloc[:, 0]  # type: ignore[attr-defined]
    return partial(_slices, _rows_of(outputs))


def _rows_of(outputs: Any) -> Any:
    """An array with a row along its first axis, or a list. The order of named columns is no output."""
    if _is_frame(outputs):
        return outputs[sorted(outputs.columns, key=repr)].to_dict("records")
    if hasattr(outputs, "iloc"):
        return outputs.to_numpy()
    if isinstance(outputs, np.ndarray) and outputs.dtype.names and outputs.ndim == 1:
        columns = sorted(outputs.dtype.names)
        return [dict(zip(columns, row, strict=True)) for row in outputs[columns].tolist()]
    return outputs if isinstance(outputs, np.ndarray | list) else list(outputs)


def _slices(outputs: Any) -> Iterator[Any]:
    return (outputs[start : start + _ROWS_A_CHUNK] for start in range(0, len(outputs), _ROWS_A_CHUNK))
