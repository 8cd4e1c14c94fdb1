"""Every way in which a check draws from one claim's target."""

import hashlib
import math
from collections.abc import Callable, Iterator
from contextlib import chdir, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from madp_audit.auditing.drawing import Drawer, Machines, WorkersRepeat
from madp_audit.auditing.drawing.jobs import Stream
from madp_audit.documents import plain
from madp_audit.mechanisms import Additive, RandomizedResponse
from madp_audit.neighbours.inputs import encode_input
from madp_audit.progress import Progress
from madp_audit.regression.claim_settings import ClaimSettings
from madp_audit.regression.sampler import DrawsRepeat, Sampler
from madp_audit.sources import BatchRaised
from madp_audit.verification import AuditResult, Witness, arguments, audit, replay
from madp_audit.verification.running import machines_for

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
        settings = self.settings
        return self._audit(
            samples=settings.samples, early_stop=settings.waiver is None, **self._options("audit", alpha)
        )

    def audit_again(self, samples: int, alpha: float) -> AuditResult:
        """Another search, on fresh draws and with no limit on time."""
        return self._audit(samples=samples, **self._options("audit again", alpha) | {"budget": None})

    def _audit(self, **options: Any) -> AuditResult:
        settings = self.settings
        with chdir(self.config.parent):
            return audit(
                settings.mechanism,
                pairs=settings.input_pairs or None,
                neighbours=settings.relation,
                outputs=settings.output_values,
                **options,
            )

    def replay(self, witness: Witness, label: str, alpha: float) -> AuditResult:
        """Against today's claim and target, whatever the witness names."""
        with chdir(self.config.parent):
            return replay(replace(witness, aux=None), self.settings.mechanism, **self._options(label, alpha))

    def sample(self, purpose: str, first_input: Any, job: Callable[[Sampler], T]) -> T:
        """Run `job` on fresh draws. It starts again if the target needs single calls, or one process."""
        singly, machines = False, replace(self.machines, isolate=self._isolated)
        alone = Machines(1, isolate=self._isolated)
        while True:
            try:
                with self._drawer(purpose, machines, singly=singly) as drawer:
                    return job(Sampler(drawer, first_input))
            except BatchRaised:
                if singly:
                    raise
                singly = True
            except WorkersRepeat:
                if machines == alone:
                    raise DrawsRepeat from None
                machines = alone

    def starts_as_before(self, witness: Witness) -> bool:
        """Whether a new process repeats the audit's first draws, as code that is seeded on import does."""
        if (first := witness.first_draws) is None:
            return False
        # In this process, an imported module would go on with its stream.
        with self._drawer("restart", Machines(1, isolate=True), singly=False) as drawer:
            with suppress(BatchRaised):
                drawer.open(first.input, first.mark.draws, math.inf)
            return drawer.mark is not None and drawer.mark.digest == first.mark.digest

    @cached_property
    def own_inputs(self) -> dict[str, Any] | None:
        """What a target that is a mechanism takes for neighbours, if the settings leave that to it."""
        settings = self.settings
        if settings.pairs or settings.neighbours or settings.declared or settings.is_built_in:
            return None
        with chdir(self.config.parent):
            law = arguments.target_of(settings.mechanism, None, settings.python, settings.timeout)[0].function
        if isinstance(law, RandomizedResponse):
            return {"values": encode_input(list(law.values))}
        if isinstance(law, Additive):
            return plain({name: getattr(law, name) for name in ("sensitivity", "norm", "shape", "on_grid")})
        return None

    @contextmanager
    def _drawer(self, purpose: str, wanted: Machines, *, singly: bool) -> Iterator[Drawer]:
        settings = self.settings
        with chdir(self.config.parent):
            target, subject = arguments.target_of(
                settings.mechanism, settings.aux_value, settings.python, settings.timeout
            )
            stream = Stream(target.one_at_a_time() if singly else target, (self._seed_for(purpose),))
            machines = machines_for(subject, wanted.workers, wanted.scheduler, wanted.isolate)
            # The products are small, so more threads would only spin.
            with threadpool_limits(1, "blas"), closing(Drawer(stream, machines, self.progress)) as drawer:
                yield drawer

    def _options(self, purpose: str, alpha: float) -> dict[str, Any]:
        settings = self.settings
        return {
            "claim": settings.claim,
            "declared": settings.law,
            "aux": settings.aux_value,
            "budget": settings.budget,
            "floats": settings.floats,
            "python": settings.python,
            "timeout": settings.timeout,
            "isolate": self._isolated,
            "alpha": alpha,
            "rng": self._seed_for(purpose),
            "workers": self.machines.workers,
            "scheduler": self.machines.scheduler,
            "progress": self.progress,
        }

    @property
    def _isolated(self) -> bool:
        return self.machines.isolate and not self.settings.is_built_in

    def _seed_for(self, purpose: str) -> int:
        """Even under a fixed seed, no event is counted on the draws that chose it."""
        return int.from_bytes(hashlib.sha256(ascii((self.seed, self.name, purpose)).encode()).digest()[:6])
