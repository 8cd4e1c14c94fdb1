"""Deciding where and how a target is called, and keeping count of what was drawn."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from madp_audit.auditing.config import MAX_SAMPLES, Budget
from madp_audit.auditing.drawing.dependence import UNLIKELY, BlockMarks, Mark, blocks_differ, drifting_columns
from madp_audit.auditing.drawing.jobs import Answer, Opening, Reader, Request, Stream, combined, draw_opening
from madp_audit.auditing.outcomes import Outcomes, Unread
from madp_audit.auditing.outcomes.hashing import outcome_hashes
from madp_audit.errors import TargetError, UsageError
from madp_audit.neighbours.inputs import decode_input, encode_input
from madp_audit.neighbours.values import identity, is_frame
from madp_audit.parallel import Pool, core_count, open_pool
from madp_audit.parallel.sweeps import POOL_WORTH_SECONDS
from madp_audit.progress import Progress, Update, silent
from madp_audit.sources import BatchRaised, Target

Result = TypeVar("Result")

_LAST_STAGES = 10**9
_JOB_SECONDS = 0.2
_SECONDS_TO_JUDGE_SPEED = 0.3
_MOST_CELLS_A_BLOCK = 2**19
_MOST_DRAWS_A_BLOCK = {True: 2**16, False: 256}
_BLOCKS_A_REQUEST = {True: 4, False: 16}


class WorkersRepeat(Exception):
    """Two processes gave the same draws."""


class _RowsShareNoise(BatchRaised):
    """A call for many draws gave dependent ones."""


class _Drifts(Exception):
    """A part of the output follows the order of the calls."""


@dataclass(frozen=True)
class Machines:
    """Where to draw. isolate: in a child even when one process is enough, to survive a crash or a hang."""

    workers: int | None = None
    scheduler: str | None = None
    isolate: bool = False


@dataclass(frozen=True)
class Setup:
    """What to draw from, and how. The flags record what the target has turned out to need.

    singly: one draw a call, although it takes `size`. shared_noise: because its rows were dependent.
    in_turns: the inputs take turns at random. workers_repeat: one process, since each repeats one stream.
    """

    target: Target
    seed: tuple[int, ...]
    machines: Machines = Machines(1)
    progress: Progress = silent
    budget: Budget = field(default_factory=lambda: Budget(MAX_SAMPLES))
    singly: bool = False
    shared_noise: bool = False
    in_turns: bool = False
    workers_repeat: bool = False


def with_drawer(setup: Setup, job: Callable[["Drawer"], Result]) -> Result:
    """Run `job` on a new drawer, and again from its start if the target must be called in another way.

    That never depends on what was counted, so the job's tests keep their levels.
    """
    while True:
        # The products are small, so more threads would only spin.
        with _thread_pools().limit(limits=1, user_api="blas"), closing(Drawer(setup)) as drawer:
            try:
                return job(drawer)
            except BatchRaised as error:
                if drawer.settled:
                    remedy = "Audit it without `size`, so that an exception is one outcome."
                    raise TargetError(f"{error}\n{remedy}") from None
                setup = replace(setup, singly=True, shared_noise=isinstance(error, _RowsShareNoise))
            except _Drifts:
                setup = replace(setup, in_turns=True)
            except WorkersRepeat:
                if setup.workers_repeat:
                    raise
                setup = replace(
                    setup, machines=Machines(1, None, setup.machines.isolate), workers_repeat=True
                )


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


class Inputs:
    """Numbers for inputs, so that equal ones share their draws and their allowance."""

    def __init__(self) -> None:
        self._values: list[Any] = []
        self._by_key: dict[Any, int] = {}
        # Holding each object keeps its id from being reused.
        self._by_id: dict[int, tuple[Any, int]] = {}

    def __getitem__(self, number: int) -> Any:
        return self._values[number]

    def number(self, x: Any) -> int:
        if id(x) not in self._by_id:
            self._by_id[id(x)] = (x, self._number_of(_key(x), x))
        return self._by_id[id(x)][1]

    def numbers(self, pair: tuple[Any, Any]) -> tuple[int, int]:
        """Never the same twice: an input compared with itself needs two sets of draws."""
        first, second = map(self.number, pair)
        return first, self._number_of(("twin", first), pair[1]) if first == second else second

    def _number_of(self, key: Any, x: Any) -> int:
        if key not in self._by_key:
            self._by_key[key] = len(self._values)
            self._values.append(x)
        return self._by_key[key]


def _key(x: Any) -> Any:
    if is_frame(x) and not any(dtype.name == "object" for dtype in x.dtypes):
        return identity(x)
    try:
        document = encode_input(x)
        decode_input(document)
    except UsageError:
        return id(x)
    return repr(document)


class Drawer:
    """Draws from one target. Its public fields are for reading; only its own methods change them."""

    def __init__(self, setup: Setup) -> None:
        self.setup, self.budget, self.inputs = setup, setup.budget, Inputs()
        self._stream = Stream(setup.target, setup.seed, setup.singly)
        self._machines, self._in_turns = setup.machines, setup.in_turns
        self._pools = ExitStack()
        self._pool: Pool | None = None
        self._marks, self._openings = BlockMarks(), set[str]()
        self._probe: tuple[Any, int] | None = None
        self._busy_seconds, self._stages = 0.0, 0
        self._activity, self._detail, self._expected_draws = "starting", "", 0
        self.seconds_a_draw = math.inf
        self.drawn: Counter[int] = Counter()
        self.raised: Counter[int] = Counter()
        self.unread = Unread()
        self.traceback: str | None = None
        self.batched, self.width = False, 1
        self.drifting: frozenset[str] = frozenset()
        self.mark: Mark | None = None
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
        self.raised[self.inputs.number(x)] += opening.outcomes.raised
        self.unread |= opening.outcomes.unread
        self.batched, self.width = opening.batched, max(int(opening.outcomes.widths.max()), 1)
        mark = Mark.of(hashes := outcome_hashes(opening.outcomes))
        self._marks.note_first(self.inputs.number(x), hashes)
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

    def turned_constant(self, pair: tuple[Any, Any]) -> bool:
        """Whether the target began with other outputs on an input of the pair, and now gives only one."""
        return any(map(self._marks.turned_constant, self.inputs.numbers(pair)))

    @property
    def kept_for_probes(self) -> int:
        """Draws that further processes may need for their openings."""
        return self._probe[1] * (self._machines.workers or core_count()) if self._probe else 0

    @property
    def settled(self) -> bool:
        return self._stages >= _LAST_STAGES

    def settle(self, *, in_turns: bool) -> None:
        """End selection: the way of calling is now fixed, and later reads have the same seeds after a resume.

        `in_turns`: selection may have missed a counter, so the inputs take turns in any case.
        """
        self._stages, self._in_turns = _LAST_STAGES, self._in_turns or in_turns

    def announce(self, activity: str, draws: int = 0) -> None:
        """Name the next stage for the progress display, with the draws that are still to come if known."""
        self._activity, self._expected_draws = activity, draws and self.drawn.total() + draws

    def show(self, detail: str) -> None:
        self._detail = detail

    def widen(self, width: int) -> None:
        """Reckon with outputs of this many numbers from now on."""
        self.width = max(self.width, width)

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
        if not (self.settled or self.repeats):
            for outcomes in (value for value in found.values() if isinstance(value, Outcomes)):
                self._look_for_dependence(outcomes, self._block_for(draws, len(readers)))
        return found

    def _look_for_dependence(self, outcomes: Outcomes, block: int) -> None:
        if self.batched:
            if blocks_differ(outcomes, block) or drifting_columns(outcomes, block):
                name = self._stream.target.name
                raise _RowsShareNoise(f"the rows of a batch from {name} are not independent")
        else:
            self.drifting |= drifting_columns(outcomes)
            if self.drifting and not self._in_turns:
                raise _Drifts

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
        block, in_turns = self._block_for(draws, len(inputs)), self._in_turns and not self.batched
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
        width = self.width * (max(inputs // 2, 1) if self._in_turns and not self.batched else 1)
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
        for number, hashes in answer.starts:
            self._marks.add(number, hashes)
        if answer.opening and self._probe:
            self.drawn[self.inputs.number(self._probe[0])] += answer.opening.draws
            if answer.opening.digest in self._openings:
                raise WorkersRepeat
            self._openings.add(answer.opening.digest)
        if self.repeats and self._many:
            raise WorkersRepeat
        total = self.drawn.total()
        self.setup.progress(Update(self._activity, total, max(self._expected_draws, total), self._detail))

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
        if self._expected_draws:
            left = (self._expected_draws - self.drawn.total()) * self.seconds_a_draw
        else:
            left = self.budget.seconds_left / 2 if self.budget.timed else 0.0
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
