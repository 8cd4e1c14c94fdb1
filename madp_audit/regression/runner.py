"""Every way in which a check draws from one claim's target."""

import hashlib
import math
from collections.abc import Callable
from contextlib import chdir
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from madp_audit.auditing.drawing import Drawer, Machines, WorkersRepeat, with_drawer
from madp_audit.documents import plain
from madp_audit.mechanisms import Additive, RandomizedResponse
from madp_audit.neighbours.inputs import encode_input
from madp_audit.progress import Progress
from madp_audit.regression.claim_settings import ClaimSettings
from madp_audit.regression.sampler import DrawsRepeat, Sampler
from madp_audit.verification import AuditResult, Witness
from madp_audit.verification.live import run_audit, run_replay
from madp_audit.verification.options import Options

T = TypeVar("T")


@dataclass(frozen=True)
class Runner:
    """`config` is the file that holds the settings. With `isolate`, a crash of the target is survived."""

    name: str
    settings: ClaimSettings
    config: Path
    seed: int
    machines: Machines
    progress: Progress

    def audit(self, alpha: float) -> AuditResult:
        """The search. Under a waiver it goes on past the first violation, to find the worst."""
        options = replace(self._options("audit"), alpha=alpha, early_stop=self.settings.waiver is None)
        with chdir(self.config.parent):
            return run_audit(options)

    def audit_again(self, samples: int, alpha: float) -> AuditResult:
        """Another search, on fresh draws and with no limit on time."""
        with chdir(self.config.parent):
            return run_audit(replace(self._options("audit again"), alpha=alpha, samples=samples, budget=None))

    def replay(self, witness: Witness, label: str, alpha: float) -> AuditResult:
        """Against today's claim and target, whatever the witness names."""
        with chdir(self.config.parent):
            return run_replay(witness, replace(self._options(label), alpha=alpha, samples=None))

    def sample(self, purpose: str, first_input: Any, job: Callable[[Sampler], T]) -> T:
        """Run `job` on fresh draws."""
        try:
            return self._draw(self._options(purpose), lambda drawer: job(Sampler(drawer, first_input)))
        except WorkersRepeat:
            raise DrawsRepeat from None

    def starts_as_before(self, witness: Witness) -> bool:
        """Whether a new process repeats the audit's first draws, as code that is seeded on import does."""
        if (first := witness.first_draws) is None:
            return False

        def repeats(drawer: Drawer) -> bool:
            drawer.open(first.input, first.mark.draws, math.inf)
            return drawer.mark is not None and drawer.mark.digest == first.mark.digest

        # In this process, an imported module would go on with its stream.
        return self._draw(replace(self._options("restart"), workers=1, scheduler=None, isolate=True), repeats)

    @cached_property
    def own_inputs(self) -> dict[str, Any] | None:
        """What a target that is a mechanism takes for neighbours, if the settings leave that to it."""
        settings = self.settings
        if settings.pairs or settings.neighbours or settings.declared or settings.is_built_in:
            return None
        with chdir(self.config.parent):
            options = self._options("inputs")
            law = options.law(options.target()[0])
        if isinstance(law, RandomizedResponse):
            return {"values": encode_input(list(law.values))}
        if isinstance(law, Additive):
            return plain({name: getattr(law, name) for name in ("sensitivity", "norm", "shape", "on_grid")})
        return None

    def _draw(self, options: Options, job: Callable[[Drawer], T]) -> T:
        with chdir(self.config.parent):
            return with_drawer(options.setup(options.target()[0], (options.rng,)), job)

    def _options(self, purpose: str) -> Options:
        machines = self.machines
        return replace(
            self.settings.options,
            rng=self._seed_for(purpose),
            workers=machines.workers,
            scheduler=machines.scheduler,
            isolate=machines.isolate and not self.settings.is_built_in,
            progress=self.progress,
        )

    def _seed_for(self, purpose: str) -> int:
        """Even under a fixed seed, no event is counted on the draws that chose it."""
        return int.from_bytes(hashlib.sha256(ascii((self.seed, self.name, purpose)).encode()).digest()[:6])
