"""Running the study: one task for each learner, and then the theorems."""

import zlib
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from madp_audit.claims import require_alpha
from madp_audit.errors import UsageError
from madp_audit.maldp.designs import Design
from madp_audit.maldp.ledger import build_ledger
from madp_audit.maldp.releases.sharing import read_out
from madp_audit.maldp.releases.trained import trained_release
from madp_audit.maldp.study.audits import ReleaseAuditor
from madp_audit.maldp.study.design import FULL, QUICK, Effort, LearnerSpec, learners_of, quick_learners
from madp_audit.maldp.study.regret import run_learner
from madp_audit.maldp.study.results import LearnerResult, Study
from madp_audit.maldp.theorems import run_theorems
from madp_audit.parallel import core_count, sweep
from madp_audit.progress import Progress, Update, silent


def run_study(
    *,
    quick: bool = False,
    seed: int = 0,
    alpha: float = 0.05,
    design: Design | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Study:
    """Train and audit every learner, then test the theorems. The number of workers changes no number."""
    alpha, effort = _require_alpha(alpha), QUICK if quick else FULL
    design = design or Design()
    effort = replace(effort, seeds=design.seeds or effort.seeds, episodes=design.episodes or effort.episodes)
    chosen = quick_learners() if quick and design.is_reference else learners_of(design)
    if not design.is_reference:
        # A model that some learner or audit cannot take is refused here, before any long work.
        for each in chosen:
            each.setup.calibrated(each.setup.environment(seed, 0).model)
        for each in {
            (each.setup.learner, each.setup.rewards): each for each in chosen if each.audits
        }.values():
            trained_release(each.setup, episodes=1)
    # One bar spans both parts, each in rough proportion to its time.
    share = 0.6 if quick else 0.4
    where: dict[str, Any] = {"workers": workers or core_count(), "scheduler": scheduler}
    learners = audit_learners(chosen, effort, seed, alpha, progress=_part(progress, 0, share), **where)
    theorems = run_theorems(
        quick=quick, seed=seed, alpha=alpha, design=design, progress=_part(progress, share, 1), **where
    )
    return Study(learners=learners, theorems=theorems, effort=effort, seed=seed, alpha=alpha, design=design)


def audit_learners(
    learners: Sequence[LearnerSpec],
    effort: Effort,
    seed: int,
    alpha: float,
    *,
    workers: int | None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> tuple[LearnerResult, ...]:
    """Train and audit each learner. `alpha` is split evenly, so it covers all the audits together."""
    task = partial(
        _audit_learner, effort=effort, seed=seed, alpha=alpha / sum(each.audits for each in learners)
    )
    stage = "training and auditing"
    return tuple(sweep(task, learners, workers=workers, scheduler=scheduler, progress=progress, stage=stage))


def _audit_learner(learner: LearnerSpec, *, effort: Effort, seed: int, alpha: float) -> LearnerResult:
    rng = np.random.default_rng([seed, zlib.crc32(learner.name.encode())])
    if (learner.setup.learner, learner.setup.trust) == ("ma-ldp", "local"):
        learner = replace(learner, choices={"growth": effort.growth, **learner.choices})
    if learner.setup.calibration == "textbook" and learner.design.is_reference:
        # It learns nothing from so few users, and planning for them would double the time.
        learner = replace(learner, choices={"batch": max(effort.episodes // 10**7, 1), **learner.choices})
    run = run_learner(learner.setup, effort, seed, rng)
    if run.claim is None:
        return LearnerResult(learner, run.regret)
    auditor, last = ReleaseAuditor(learner, run.claim, run.users, effort, alpha, rng), run.users[-1]
    rows = [*map(auditor.release_row, learner.scopes), *map(auditor.reward_row, learner.reward_scopes)]
    if learner.bits:
        rows.append(auditor.bit_row())
    readout = read_out(last.aux, last.environment) if learner.reward_messages else None
    return LearnerResult(
        learner, run.regret, tuple(rows), build_ledger(learner.setup, last.aux, run.claim), readout
    )


def _part(progress: Progress, start: float, end: float) -> Progress:
    def report(update: Update) -> None:
        done = start + (end - start) * update.done / (update.total or 1)
        progress(Update(update.stage, done, 1.0, update.detail))

    return report


def _require_alpha(alpha: float) -> float:
    """Refuse an alpha whose shares are too small for an audit, or at which a one-sided test is void."""
    if not 1e-50 <= require_alpha(alpha) < 0.5:
        raise UsageError(f"alpha must be below 0.5 and at least 1e-50 for a report, not {alpha!r}")
    return float(alpha)
