"""Every way in which a check draws from one claim's target."""

import hashlib
import math
from collections.abc import Iterator
from contextlib import chdir, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from madp_audit.auditing.bounds import Evidence
from madp_audit.auditing.drawing import Drawer, Machines
from madp_audit.auditing.drawing.jobs import Stream, keep
from madp_audit.auditing.neighbours.inputs import encode_input
from madp_audit.auditing.selection.pilot import rows_that_fit
from madp_audit.auditing.targets import BatchRaised
from madp_audit.claims import ApproximateDP
from madp_audit.documents import plain
from madp_audit.mechanisms import Additive, RandomizedResponse
from madp_audit.progress import Progress
from madp_audit.regression.claim_settings import ClaimSettings
from madp_audit.regression.leak import Leak, widest_event
from madp_audit.verification import AuditResult, Witness, arguments, audit, replay
from madp_audit.verification.running import machines_for

_MOST_DRAWS_TO_CHOOSE = 50_000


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
        settings = self.settings
        with chdir(self.config.parent):
            return audit(
                settings.mechanism,
                pairs=settings.input_pairs or None,
                neighbours=settings.relation,
                outputs=settings.output_values,
                samples=settings.samples,
                **self._options("audit", alpha),
            )

    def replay(self, witness: Witness, label: str, alpha: float) -> AuditResult:
        """Against today's claim and target, whatever the witness names."""
        with chdir(self.config.parent):
            return replay(replace(witness, aux=None), self.settings.mechanism, **self._options(label, alpha))

    def count(self, leak: Leak, draws: int, purpose: str) -> Leak | None:
        """The same event on a number of fresh draws that is fixed beforehand. None if they repeat."""
        claim = ApproximateDP(0.0)
        witness = Witness(leak.inputs, leak.description, Evidence(0, 1, 0, 1, 0.5), claim, False, leak.event)
        options: dict[str, Any] = self._options(purpose, 0.5)
        options |= {"claim": claim, "declared": None, "budget": None}
        with chdir(self.config.parent):
            found = replay(
                witness, self.settings.mechanism, samples=draws, early_stop=False, **options
            ).witness
        if found is None:
            return None
        counts = {name: getattr(found.evidence, name) for name in ("draws", "hits", "other_hits")}
        return leak.model_copy(update=counts)

    def choose_leak(self, witness: Witness, draws: int) -> Leak:
        """The best event for a baseline on the witness's pair and score. It is yet to be counted."""
        score = witness.event().score
        try:
            sides = self._outcomes(witness.pair, draws, singly=False)
        except BatchRaised:
            sides = self._outcomes(witness.pair, draws, singly=True)
        event = widest_event(score, *map(score, sides))
        pair = [encode_input(x) for x in witness.pair]
        return Leak(
            description=str(event), draws=1, hits=0, other_hits=0, pair=pair, event=plain(event.to_json())
        )

    def starts_as_before(self, witness: Witness) -> bool:
        """Whether a new process repeats the audit's first draws, as code that is seeded on import does."""
        if (first := witness.first_draws) is None:
            return False
        with self._drawer("restart", singly=False) as drawer:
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

    def _outcomes(self, pair: tuple[Any, Any], draws: int, *, singly: bool) -> list[Any]:
        with self._drawer("choose", singly=singly) as drawer:
            drawer.open(pair[0], 8, math.inf)
            numbers = drawer.inputs.numbers(pair)
            rows = min(draws, _MOST_DRAWS_TO_CHOOSE, rows_that_fit(2, drawer.width))
            outcomes = drawer.read(dict.fromkeys(numbers, keep), rows)
            return [outcomes[number] for number in numbers]

    @contextmanager
    def _drawer(self, purpose: str, *, singly: bool) -> Iterator[Drawer]:
        settings = self.settings
        with chdir(self.config.parent):
            target, subject = arguments.target_of(
                settings.mechanism, settings.aux_value, settings.python, settings.timeout
            )
            stream = Stream(target.one_at_a_time() if singly else target, (self._seed_for(purpose),))
            machines = machines_for(subject, 1, None, self._isolated)
            with closing(Drawer(stream, machines, self.progress)) as drawer:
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
