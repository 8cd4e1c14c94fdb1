"""The check of a whole project, under one false-alarm rate."""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from madp_audit.auditing.drawing import Machines
from madp_audit.claims import claim_from_json
from madp_audit.documents import require_writable_folder
from madp_audit.errors import UsageError, unknown_name
from madp_audit.progress import Progress, Update, silent
from madp_audit.regression.baseline import Entry, update_baseline
from madp_audit.regression.claim_check import ClaimCheck
from madp_audit.regression.project import Project
from madp_audit.regression.results import CheckResult, ClaimResult, Finding, Kind
from madp_audit.regression.runner import Runner
from madp_audit.verification.options import seed_of

_CLASH = Finding(
    Kind.ERROR,
    "Another update stored this claim under other settings meanwhile. Its entry was kept, so run again.",
)


def run_check(
    project: Project,
    *,
    only: Sequence[str] = (),
    update: bool = False,
    seed: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> CheckResult:
    """`only` names the claims to check, by default all. `update` accepts their changes into the baseline."""
    config = project.config
    seed = seed_of(config.seed if seed is None else seed)
    if update:
        require_writable_folder(project.baseline_path.parent)
    results: dict[str, ClaimResult] = {}
    changes: dict[str, Entry | None] = {}
    machines = Machines(workers, scheduler, config.isolate)
    for name in _names(project, only):
        if name not in config.claims:
            results[name], changes[name] = _removed(project, name, accept=update), None
            continue
        shown = silent if progress is silent else partial(_under_name, progress, name)
        check = ClaimCheck(Runner(name, config.claims[name], project.path, seed, machines, shown), project)
        started = time.monotonic()
        check.run(update=update)
        results[name] = replace(check.result, seconds=time.monotonic() - started)
        if check.accepted:
            changes[name] = check.accepted
    updated = False
    if update and changes:
        try:
            unsaved, finding = update_baseline(project.baseline_path, project.baseline, changes), _CLASH
        except UsageError as error:  # the results are still worth showing
            unsaved, finding = list(changes), Finding(Kind.ERROR, f"The baseline was not updated: {error}")
        updated = len(unsaved) < len(changes)
        for name in unsaved:
            results[name].findings.append(finding)
    return CheckResult(project.path, project.baseline_path, updated, config.alpha, seed, [*results.values()])


def _names(project: Project, only: Sequence[str]) -> list[str]:
    known = dict.fromkeys([*project.config.claims, *project.baseline])
    for name in only:
        if name not in known:
            raise unknown_name("claim", name, known)
    return [name for name in known if name in only or not only]


def _removed(project: Project, name: str, *, accept: bool) -> ClaimResult:
    finding = Finding(Kind.REMOVED, f"The baseline has this claim, and {project.path} no longer does.")
    result = ClaimResult(name, claim_from_json(project.baseline[name].claim), [finding])
    if accept:
        result.accept_changes()
    return result


def _under_name(progress: Progress, name: str, update: Update) -> None:
    progress(replace(update, stage=f"{name}: {update.stage}"))
