"""A privacy claim as a test's assertion."""

import hashlib
import shlex
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from madp_audit.documents import require_writable_folder, to_text
from madp_audit.errors import UsageError
from madp_audit.sources.fingerprints import is_installed
from madp_audit.suite import DEFAULT_ALPHA, Suite, open_suites
from madp_audit.text import lower_text, upper_text
from madp_audit.verification.live import audit
from madp_audit.verification.result import AuditResult
from madp_audit.verification.trace_result import TraceWitness, spent_cell
from madp_audit.verification.verdict import Verdict
from madp_audit.verification.witness import Witness


def assert_private(
    mechanism: Any, *, epsilon: float | None = None, delta: float = 0.0, pairs: Any = None, **options: Any
) -> AuditResult:
    """Audit a claim, and fail unless it is verified or not refuted.

    Args:
        mechanism: As for `audit`.
        epsilon: The claimed epsilon.
        delta: The claimed delta.
        pairs: Neighbouring inputs, as a list of pairs.
        **options: Any other argument of `audit`. Under pytest, `alpha` defaults to a share of the whole
            run's, and `rng` comes from the run's seed. Elsewhere `alpha` defaults to 1e-6.

    Returns:
        The result of the audit.

    Raises:
        AssertionError: With the result and a command that replays its witness.

    Example:
        >>> def count(x, rng, size):
        ...     return x + rng.laplace(scale=1.0, size=size)
        >>> print(assert_private(count, epsilon=1.0, pairs=[(0, 1)]).verdict)
        not_refuted
    """
    __tracebackhide__ = True
    suite = open_suites[-1] if open_suites else None
    result = audit(
        mechanism, epsilon=epsilon, delta=delta, pairs=pairs, **_defaults(suite, options) | options
    )
    if suite:
        own_alpha = result.alpha if "alpha" in options else 0.0
        suite.rows.append(
            {"test": suite.test or "(collection)", "cells": _cells(result), "own_alpha": own_alpha}
        )
    if result.verdict.exit_code:
        raise AssertionError("\n".join([str(result), *_next_steps(result, suite, options)]))
    return result


def _defaults(suite: Suite | None, options: dict[str, Any]) -> dict[str, Any]:
    if suite is None:
        return {"alpha": DEFAULT_ALPHA}
    alpha, seed = suite.next_audit()
    return {"alpha": alpha, "rng": seed} | (
        suite.limits if options.keys().isdisjoint(("samples", "budget")) else {}
    )


def _cells(result: AuditResult) -> list[str]:
    upper = "-" if result.epsilon_upper is None else upper_text(result.epsilon_upper)
    return [
        str(result.verdict),
        str(result.claim),
        lower_text(result.epsilon_lower),
        upper,
        spent_cell(result.trace),
        f"{result.draws:,}",
    ]


def _next_steps(result: AuditResult, suite: Suite | None, options: dict[str, Any]) -> list[str]:
    steps = []
    if result.verdict is Verdict.INCONCLUSIVE:
        steps.append("An inconclusive audit says nothing about the claim, so it does not pass.")
    if result.verdict is Verdict.VIOLATED and result.witness and result.witness.refutes_claim:
        steps.append(_saved_witness(result.witness, suite, options))
    if result.verdict is Verdict.OVERSPENT and result.trace and result.trace.witness:
        steps.append(_saved_witness(result.trace.witness, suite, options))
    if suite:
        test = [suite.test] if suite.test else []
        steps.append(f"Run again: {shlex.join(['pytest', *test, '--madp-seed', str(suite.seed)])}")
    return steps


def _saved_witness(witness: Witness | TraceWitness, suite: Suite | None, options: dict[str, Any]) -> str:
    try:
        folder = (suite and suite.witness_folder()) or Path(tempfile.mkdtemp(prefix="madp-audit-"))
        path = folder / f"{hashlib.sha256(to_text(witness.to_json()).encode()).hexdigest()[:12]}.json"
        require_writable_folder(folder)
        witness.save(path)
    except (UsageError, OSError) as error:  # which must not hide the violation
        return f"The witness was not saved: {error}"
    # What the file cannot hold must be given again.
    again = ""
    if isinstance(witness, Witness):
        again += ", declared=declared" * (options.get("declared") is not None)
        again += ", attack=attack" * (witness.needs_attack and not witness.attack)
    again += ", aux=aux" * ('"$opaque"' in to_text(witness.to_json()["aux"]))
    if witness.target is None or again:
        return f"Replay in Python: madp_audit.replay({str(path)!r}, mechanism{again})"
    return f"Replay: {shlex.join(_found_from_anywhere(witness).replay_command(path.absolute()))}"


def _found_from_anywhere(witness: Witness | TraceWitness) -> Witness | TraceWitness:
    """The witness with its target's full path, as a test may have changed the folder or the import path."""
    if isinstance(witness, Witness):
        witness = replace(witness, attack=_full_name(witness.attack, witness.python))
    return replace(witness, target=_full_name(witness.target, witness.python))


def _full_name(spec: Any, python: str | None) -> Any:
    if not isinstance(spec, str) or ":" not in spec:
        return spec
    place, _, name = spec.rpartition(":")
    file = place if place.endswith(".py") else getattr(sys.modules.get(place), "__file__", None) or ""
    if not file.endswith(".py") or (file != place and (python or is_installed(Path(file)))):
        return spec
    return f"{Path(file).absolute()}:{name}"
