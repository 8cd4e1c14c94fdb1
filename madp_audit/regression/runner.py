"""Every way in which a check draws from one claim's target."""

import hashlib
import math
from collections.abc import Callable, Sequence
from contextlib import chdir
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeVar

from madp_audit.auditing.config import AuditConfig, Budget
from madp_audit.auditing.drawing import Drawer, Machines, WorkersRepeat, with_drawer
from madp_audit.auditing.drawing.jobs import Reader, keep
from madp_audit.auditing.events import Event, count_hits
from madp_audit.auditing.outcomes import Outcomes
from madp_audit.auditing.selection.pilot import rows_that_fit
from madp_audit.claims import Claim
from madp_audit.documents import plain
from madp_audit.mechanisms import Additive, RandomizedResponse
from madp_audit.neighbours.inputs import encode_input
from madp_audit.progress import Progress
from madp_audit.regression.claim_settings import ClaimSettings
from madp_audit.regression.leak import Leak
from madp_audit.verification import AuditResult, Witness
from madp_audit.verification.live import run_audit, run_replay
from madp_audit.verification.options import Options
from madp_audit.verification.traced import PathSpend, TraceJob

Pair = tuple[Any, Any]
T = TypeVar("T")

_OPENING_DRAWS, _DRAWS_TO_SIZE_UP = 8, 16
# An output with a form of its own, such as a text, takes some kilobytes.
_MOST_FORMS = 20_000
_SECONDS_FOR_MORE_PAIRS = 3.0


class DrawsRepeat(Exception):
    """The target gave the same draws twice, so they are no evidence."""


class Sampler:
    """Each call takes draws that no other call has seen, in a number that is fixed before the first."""

    def __init__(self, drawer: Drawer, first_input: Any) -> None:
        self._drawer = drawer
        self._room: dict[int, int] = {}
        drawer.open(first_input, _OPENING_DRAWS, math.inf)

    def outcomes(self, x: Any, draws: int) -> Outcomes:
        """`draws` outcomes, or as many as fit in memory."""
        number = self._drawer.inputs.number(x)
        return self._read([number], keep, min(draws, self._room_for(number)))[0]

    def pair_outcomes(self, pair: Pair, draws: int) -> tuple[Outcomes, Outcomes]:
        numbers = self._drawer.inputs.numbers(pair)
        first, second = self._read(numbers, keep, min(draws, *map(self._room_for, numbers)))
        return first, second

    def count(self, leaks: Sequence[Leak], draws: int) -> list[Leak]:
        """The same events with new counts. Those on one pair share their draws."""
        numbered = [self._drawer.inputs.numbers(leak.inputs) for leak in leaks]
        events = [Event.from_json(leak.event, None, leak.inputs) for leak in leaks]
        counted = list(leaks)
        for pair in dict.fromkeys(map(frozenset, numbered)):
            places = [place for place, numbers in enumerate(numbered) if set(numbers) == pair]
            reader = partial(count_hits, [events[place] for place in places])
            hits = dict(zip(sorted(pair), self._read(sorted(pair), reader, draws), strict=True))
            for column, place in enumerate(places):
                own, other = (int(hits[number][column]) for number in numbered[place])
                counted[place] = leaks[place].model_copy(
                    update={"draws": draws, "hits": own, "other_hits": other}
                )
        return counted

    def _room_for(self, number: int) -> int:
        if number not in self._room:
            (few,) = self._read([number], keep, _DRAWS_TO_SIZE_UP)
            width = max(int(few.widths.max()), 1)
            self._drawer.widen(width)
            varied = 2 * len(few.forms) > len(few)
            self._room[number] = (
                min(rows_that_fit(2, width), _MOST_FORMS) if varied else rows_that_fit(2, width)
            )
        return self._room[number]

    def _read(self, numbers: Sequence[int], reader: Reader, draws: int) -> list[Any]:
        drawer = self._drawer
        drawer.announce("measuring the leak", len(numbers) * draws)
        found = drawer.read(dict.fromkeys(numbers, reader), draws)
        if drawer.repeats:
            raise DrawsRepeat
        return [found[number] for number in numbers]


@dataclass(frozen=True)
class Runner:
    """`config` is the file that holds the settings. With `isolate`, a crash of the target is survived."""

    name: str
    settings: ClaimSettings
    config: Path
    seed: int
    machines: Machines
    progress: Progress

    def audit(self, alpha: float, suspects: Sequence[Pair] = ()) -> AuditResult:
        """The search, which starts on `suspects`. Under a waiver it goes on past the first violation."""
        options = replace(self._options("audit"), alpha=alpha, early_stop=self.settings.waiver is None)
        if suspects and options.neighbours:
            options = replace(options, pairs=[*suspects, *(options.pairs or ())])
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

    def spends(
        self, pairs: Sequence[Pair], limits: Sequence[float] | None, paths: int, claim: Claim
    ) -> list[list[PathSpend]]:
        """Trace each pair on fresh paths. With `limits`, only until one is within the pair's."""
        options = self._options("compare the spend" if limits else "measure the spend")
        seconds = (math.inf if limits else _SECONDS_FOR_MORE_PAIRS, 0.0)
        with chdir(self.config.parent):
            target, subject = options.target()
            config = AuditConfig(claim, list(pairs), Budget.of(None, None), options.alpha, "skip", True)
            job = TraceJob(target, subject, config, options.rng, seconds, False, self.progress)
            return job.measure(limits or [-1.0] * len(pairs), paths, options.isolate)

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
