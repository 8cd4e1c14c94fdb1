"""How `verify`, `trace`, `replay` and `samples` end: the files, the result and the exit status."""

import shlex
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from madp_audit.cli.output import INTERRUPTED, command_line, progress_bar, save_then_show, say, say_json

if TYPE_CHECKING:
    from madp_audit.verification import AuditResult, TraceResult


def run_and_show(
    run: Callable[..., "AuditResult | TraceResult"],
    *,
    as_json: bool,
    out: Path | None,
    witness: Path | None = None,
) -> None:
    """Call `run(progress=...)`, write the files, print the result, and exit with the verdict's status."""
    from madp_audit.verification import Interrupted

    _require_writable(out, witness)
    try:
        with progress_bar() as progress:
            result = run(progress=progress)
    except Interrupted as interrupt:
        result = interrupt.result
    files = (witness, _save_witness), (out, _write_page)
    save_then_show(
        [partial(write, result, path) for path, write in files if path],
        lambda remarks: say_json(result.to_json()) if as_json else say("\n".join([str(result), *remarks])),
    )
    code = result.verdict.exit_code
    raise typer.Exit(INTERRUPTED if getattr(result, "interrupted", False) and code != 1 else code)


def _require_writable(out: Path | None, witness: Path | None) -> None:
    from madp_audit.documents import require_writable_folder
    from madp_audit.verification.witness import require_replaceable

    if out:
        from madp_audit.reporting.folder import require_report_folder

        require_report_folder(out)
    if witness:
        require_writable_folder(witness.parent)
        require_replaceable(witness)


def _save_witness(result: "AuditResult | TraceResult", path: Path) -> str:
    """Save the best witness and say so. A leak is never overwritten by a run that found none."""
    from madp_audit.verification import AuditResult
    from madp_audit.verification.trace_result import load_witness

    offered = [result.witness]
    if isinstance(result, AuditResult):
        others = [result.float_witness, result.trace.witness if result.trace else None]
        offered += others[::-1] if result.verdict == "overspent" else others
    found = [witness for witness in offered if witness]
    best = next((witness for witness in found if witness.refutes_claim), None)
    holds_leak = best is None and path.exists() and path.stat().st_size and load_witness(path).refutes_claim
    if holds_leak or not found:
        seen = "The draws show" if isinstance(result, AuditResult) else "The trace shows"
        return f"{seen} no violation, so {path} is left as it is."
    chosen = best or found[0]
    chosen.save(path)
    return f"To test it again: {shlex.join(chosen.replay_command(path))}"


def _write_page(result: "AuditResult | TraceResult", folder: Path) -> str:
    from madp_audit.reporting.audit_report import write_audit_report
    from madp_audit.reporting.trace_report import write_trace_report
    from madp_audit.verification import TraceResult

    if isinstance(result, TraceResult):
        return f"Open {write_trace_report(folder, result, command=command_line())}"
    title = f"Audit of {result.target}"
    return f"Open {write_audit_report(folder, {result.target: result}, title=title, command=command_line())}"
