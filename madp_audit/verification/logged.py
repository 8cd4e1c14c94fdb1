"""Auditing outputs that were logged."""

from collections.abc import Iterator, Mapping, Sized
from functools import partial
from typing import Any

import numpy as np

from madp_audit.auditing.budget import MAX_SAMPLES, Budget
from madp_audit.auditing.logged import Chunks, Log, observe_logs
from madp_audit.auditing.question import Question
from madp_audit.claims import require_alpha
from madp_audit.errors import UsageError
from madp_audit.progress import Progress, silent
from madp_audit.verification import arguments
from madp_audit.verification.conclusion import Subject, conclude
from madp_audit.verification.result import AuditResult

_ROWS_A_CHUNK = 2**14
# The outputs may have been drawn from the same seed, and the split must not follow their noise.
_OWN_STREAM = 0x6D616470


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
    progress: Progress = silent,
) -> AuditResult:
    """Test a claim on the outputs of independent runs on two neighbouring inputs, in any order.

    Each of `first` and `second` is a list or an array of outputs, or a function that yields them in such
    chunks. A function is called twice and must yield the same outputs both times.
    """
    stated, seed = arguments.claim_of(epsilon, delta, claim), arguments.seed_of(rng)
    question = Question(
        stated, [names], Budget(MAX_SAMPLES), require_alpha(alpha), arguments.require_floats(floats), False
    )
    seeds = np.random.SeedSequence(seed, spawn_key=(_OWN_STREAM,)).spawn(2)
    # One NaN turns a whole array of integers into floats, so there a type is no output of the mechanism.
    typed = not any(hasattr(side, "__array__") for side in (first, second))
    if all(hasattr(side, "iloc") and hasattr(side, "columns") for side in (first, second)):
        # Nor is the order of a frame's columns.
        first, second = (side[sorted(side.columns, key=repr)] for side in (first, second))
    logs = (
        Log(names[0], _chunks_of(first), seeds[0], typed),
        Log(names[1], _chunks_of(second), seeds[1], typed),
    )
    return conclude(observe_logs(logs, question, progress), Subject(" and ".join(names)), seed)


def _chunks_of(outputs: Any) -> Chunks:
    if callable(outputs):
        return outputs
    if hasattr(outputs, "iloc"):
        outputs = outputs.to_dict("records") if hasattr(outputs, "columns") else outputs.to_numpy()
    if not isinstance(outputs, Sized) or isinstance(outputs, str | bytes | Mapping | set | frozenset):
        raise UsageError(f"samples must be a list or an array of outputs, not a {type(outputs).__name__}")
    return partial(_slices, outputs if isinstance(outputs, np.ndarray) else list(outputs))  # type: ignore[call-overload]


def _slices(outputs: Any) -> Iterator[Any]:
    return (outputs[start : start + _ROWS_A_CHUNK] for start in range(0, len(outputs), _ROWS_A_CHUNK))
