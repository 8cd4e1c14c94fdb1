"""Deciding where jobs run, and keeping count of what was drawn."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from typing import Any

from madp_audit.auditing.budget import MAX_SAMPLES, Budget
from madp_audit.auditing.drawing.dependence import Drifts, RowsShareNoise, blocks_differ, drifting_columns
from madp_audit.auditing.drawing.inputs import Inputs
from madp_audit.auditing.drawing.jobs import Answer, Opening, Reader, Request, Stream, combined, draw_opening
from madp_audit.auditing.drawing.repeats import UNLIKELY, BlockMarks, Mark
from madp_audit.auditing.outcomes import Outcomes, Unread
from madp_audit.auditing.outcomes.hashing import outcome_hashes
from madp_audit.parallel import Pool, core_count, open_pool
from madp_audit.parallel.sweeps import POOL_WORTH_SECONDS
from madp_audit.progress import Progress, Update

_LAST_STAGES = 10**9
_JOB_SECONDS = 0.2
_SECONDS_TO_JUDGE_SPEED = 0.3
_MOST_CELLS_A_BLOCK = 2**19
_MOST_DRAWS_A_BLOCK = {True: 2**16, False: 256}
_BLOCKS_A_REQUEST = {True: 4, False: 16}


class WorkersRepeat(Exception):
    """Two processes gave the same draws."""


@dataclass(frozen=True)
class Machines:
    """isolate: draw in a child even when one process is enough, so that a crash or a hang is survived."""

    workers: int | None = None
    scheduler: str | None = None
    isolate: bool = False


class Drawer:
    """`budget` is given back the time that a process takes to start and to load the target."""

    def __init__(
        self, stream: Stream, machines: Machines, progress: Progress, budget: Budget | None = None
    ) -> None:
        self._stream, self._machines, self._progress = stream, machines, progress
        self.budget = budget or Budget(MAX_SAMPLES)
        self._pools = ExitStack()
        self._pool: Pool | None = None
        self.inputs = Inputs()
        self._marks, self._openings = BlockMarks(), set[str]()
        self._probe: tuple[Any, int] | None = None
        self._busy_seconds, self._stages = 0.0, 0
        self.seconds_a_draw = math.inf
        self.drawn: Counter[int] = Counter()
        self.raised: Counter[int] = Counter()
        self.unread = Unread()
        self.traceback: str | None = None
        self.batched, self.width = False, 1
        # None: single calls follow each other input by input, and nobody looks whether that matters.
        # False: the same, but a drift raises Drifts. True: the inputs take turns at random.
        self.in_turns: bool | None = None
        self.drifting: frozenset[str] = frozenset()
        self.mark: Mark | None = None
        self.activity, self.detail, self.expected_draws = "starting", "", 0
        # Set instead of `expected_draws` while only the time is known.
        self.expected_seconds = 0.0
        self.just_started = self.kept_in_one_process = False

    def open(self, x: Any, most: int, seconds: float) -> Opening:
        """Load the target and take its first draws. Call this once, before anything else."""
        machines, elapsed = self._machines, self.budget.elapsed
        if machines.scheduler or (machines.workers or 1) > 1:
            self._spread()
        if self._pool is None and machines.isolate:
            self._pool = self._pools.enter_context(open_pool(workers=1))
        job = partial(draw_opening, self._stream, x, most)
        opening = next(self._pool.map(job, [seconds])) if self._pool else job(seconds)
        self.budget.turn_back_to(elapsed)
        self.drawn[self.inputs.number(x)] += len(opening.outcomes)
        self.raised[self.inputs.number(x)] += opening.outcomes.raised if opening.outcomes.traceback else 0
        self.unread |= opening.outcomes.unread
        self.batched, self.width = opening.batched, max(int(opening.outcomes.widths.max()), 1)
        mark = Mark.of(outcome_hashes(opening.outcomes))
        if not opening.seedable and mark.log_orders > UNLIKELY:
            self.mark, self._probe = mark, (x, mark.draws)
            self._openings.add(mark.digest)
        return opening

    def close(self) -> None:
        with closing(self._stream.target):
            self._pools.close()

    @property
    def repeats(self) -> bool:
        return self._marks.repeated

    @property
    def kept_for_probes(self) -> int:
        """Draws that further processes may need for their openings."""
        return self._probe[1] * (self._machines.workers or core_count()) if self._probe else 0

    def skip_to_last_stages(self) -> None:
        """A resumed run has skipped selection, and must not reuse the seeds that selection had."""
        self._stages = _LAST_STAGES

    def read(self, readers: dict[int, Reader], draws: int) -> dict[int, Any]:
        """What each numbered input's reader makes of `draws` new draws."""
        self._stages, self.just_started = self._stages + 1, False
        totals: list[list[Any]] = [[] for _ in readers]
        for answer in self.answers((1, self._stages), list(readers), list(readers.values()), draws):
            for total, value in zip(totals, answer.values, strict=True):
                total.append(value)
                if not isinstance(value, Outcomes):
                    total[:] = [combined(total)]
        found = dict(zip(readers, map(combined, totals), strict=True))
        if self._stages < _LAST_STAGES and not self.repeats:
            for outcomes in (value for value in found.values() if isinstance(value, Outcomes)):
                self._look_for_dependence(outcomes, self._block_for(draws, len(readers)))
        return found

    def _look_for_dependence(self, outcomes: Outcomes, block: int) -> None:
        if self.batched:
            if blocks_differ(outcomes, block) or drifting_columns(outcomes, block):
                name = self._stream.target.name
                raise RowsShareNoise(f"the rows of a batch from {name} are not independent")
        elif self.in_turns is not None:
            self.drifting |= drifting_columns(outcomes)
            if self.drifting and not self.in_turns:
                raise Drifts

    def answers(
        self,
        stage: tuple[int, ...],
        numbers: Sequence[int],
        readers: Sequence[Reader],
        draws: int,
        done: int = 0,
    ) -> Iterator[Answer]:
        """In order, from block `done` on. A stage is never drawn twice."""
        inputs = {number: self.inputs[number] for number in numbers}
        block, in_turns = self._block_for(draws, len(inputs)), bool(self.in_turns) and not self.batched
        request = Request(self._stream, stage, inputs, readers, draws, block, self._probe, in_turns)
        while done < request.blocks:
            pool = self._pool
            jobs = self._jobs(request, done)
            with closing(pool.map(request, jobs) if pool else (request(job) for job in jobs)) as answers:
                waiting_since = self.budget.elapsed
                for answer in answers:
                    if answer.cold:
                        self.budget.turn_back_to(waiting_since)
                    done += answer.blocks
                    self._note(answer, numbers)
                    yield answer
                    waiting_since = self.budget.elapsed
                    if self._worth_spreading():
                        break
            if done < request.blocks:
                self._spread()

    def _block_for(self, draws: int, inputs: int) -> int:
        # Inputs that take turns are in memory together.
        width = self.width * (max(inputs // 2, 1) if self.in_turns and not self.batched else 1)
        most = min(_MOST_DRAWS_A_BLOCK[self.batched], max(_MOST_CELLS_A_BLOCK // width, 1))
        return min(max(-(-draws // _BLOCKS_A_REQUEST[self.batched]), 8), most)

    def _jobs(self, request: Request, start: int) -> Iterator[range]:
        while start < request.blocks:
            fitting = _JOB_SECONDS / (self.seconds_a_draw * request.block * len(request.inputs))
            shared = (request.blocks - start) / (2 * self._pool.size) if self._many else math.inf  # type: ignore[union-attr]
            stop = min(start + max(int(min(fitting, shared, 1024)), 1), request.blocks)
            yield range(start, stop)
            start = stop

    def _note(self, answer: Answer, numbers: Sequence[int]) -> None:
        self.drawn.update(dict.fromkeys(numbers, answer.draws))
        self.raised.update(answer.raised)
        self.unread, self.traceback = self.unread | answer.unread, answer.traceback or self.traceback
        self.just_started |= answer.cold
        if not answer.cold:
            self.seconds_a_draw = max(answer.seconds, 1e-6) / (answer.draws * len(numbers))
            self._busy_seconds += answer.seconds
        for number, mark in answer.marks:
            self._marks.add(number, mark)
        if answer.opening and self._probe:
            self.drawn[self.inputs.number(self._probe[0])] += answer.opening.draws
            if answer.opening.digest in self._openings:
                raise WorkersRepeat
            self._openings.add(answer.opening.digest)
        if self.repeats and self._many:
            raise WorkersRepeat
        total = self.drawn.total()
        self._progress(Update(self.activity, total, max(self.expected_draws, total), self.detail))

    @property
    def _many(self) -> bool:
        return self._pool is not None and (self._pool.size > 1 or self._machines.scheduler is not None)

    def _worth_spreading(self) -> bool:
        """Only while the answer may change: never for a target that cannot be copied, or on one core."""
        if (
            self._machines.workers
            or self._many
            or self.repeats
            or self._busy_seconds < _SECONDS_TO_JUDGE_SPEED
        ):
            return False
        draws_left = self.expected_draws - self.drawn.total()
        left = draws_left * self.seconds_a_draw if self.expected_draws else self.expected_seconds / 2
        if left > POOL_WORTH_SECONDS and (core_count() == 1 or not self._stream.target.travels):
            self._machines = Machines(1)
            return False
        return left > POOL_WORTH_SECONDS

    def _spread(self) -> None:
        self.kept_in_one_process = not self._stream.target.travels
        if not self.kept_in_one_process:
            self._pools.close()
            pool = open_pool(workers=self._machines.workers, scheduler=self._machines.scheduler)
            self._pool = self._pools.enter_context(pool)
