"""Workers on this machine.

They are loky's processes, which are spawned and do not run the user's script again. Its executor is not
used, because it can neither time out one task nor go on after one worker has died.
"""

import io
import math
import multiprocessing
import os
import signal
import sys
import time
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout, suppress
from dataclasses import dataclass
from multiprocessing import connection, resource_tracker

from joblib.externals.loky import backend

from madp_audit.errors import TargetError
from madp_audit.parallel.deadline import SharedDeadline
from madp_audit.parallel.lifeline import Lifeline, describe_exit
from madp_audit.parallel.packing import pack
from madp_audit.parallel.pool import Pool
from madp_audit.parallel.watchdog import Limit
from madp_audit.parallel.worker import Settings, serve
from madp_audit.streams import Relay, reserve_standard_descriptors

_ONE_THREAD = dict.fromkeys(
    [f"{library}_NUM_THREADS" for library in ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA", "NUMEXPR")]
    + ["VECLIB_MAXIMUM_THREADS"],
    "1",
)
_POLL_SECONDS = 0.1
_EXIT_SECONDS = 2.0


@dataclass(eq=False)
class _Task:
    function: bytes
    item: bytes
    answer: bytes | None = None


class _Worker:
    def __init__(self, settings: Settings) -> None:
        self.task: _Task | None = None
        self.stopped = False
        self._limit: Limit | None = None
        reserve_standard_descriptors()
        self._deadline = SharedDeadline()
        self.pipe, far_end = multiprocessing.Pipe()
        printed, log = multiprocessing.Pipe(duplex=False)
        self._relay = Relay(printed)
        spawn = backend.get_context("loky").Process
        # One hash seed, or a set of strings would be walked in another order by each worker.
        environment = _ONE_THREAD | {"PYTHONHASHSEED": os.environ.get("PYTHONHASHSEED", "0")}
        arguments = (far_end, log, self._deadline, settings)
        self.process = spawn(target=serve, args=arguments, env=environment, daemon=False)
        with far_end, log, _streams_present(), _interrupts_held():
            self.process.start()
            self._lifeline = Lifeline(self.process.pid)

    def begin(self, task: _Task) -> None:
        self.task = task
        with self._exchange():
            self.pipe.send((task.function, task.item))

    def attend(self) -> None:
        """Read what the worker has sent, and fail its task if it died or is overdue."""
        alive = self.process.is_alive()
        with self._exchange():
            while self.task and self.pipe.poll():
                self._receive(self.task, self.pipe.recv())
        if self.task and not alive:
            self._fail(self._crash())
        elif self.task and self._limit and time.monotonic() > self._deadline.when:
            self._fail(self._limit.error())

    def stop(self) -> None:
        if self.stopped:
            return
        self.stopped = True
        self.pipe.close()
        try:
            if self.task is None:
                self.process.join(_EXIT_SECONDS)
        finally:
            self._lifeline.cut()
            self.process.terminate()
            self.process.join()
            self._deadline.remove_file()
            self._relay.finish()

    def _receive(self, task: _Task, message: bytes | Limit) -> None:
        if isinstance(message, bytes):
            task.answer, self.task = message, None
        else:
            self._limit = message

    @contextmanager
    def _exchange(self) -> Iterator[None]:
        try:
            yield
        except (EOFError, OSError):
            self._fail(self._crash())
        except BaseException:
            # Half a message may be left in the pipe.
            self._fail(TargetError("a worker was interrupted"))
            raise

    def _crash(self) -> TargetError:
        self.process.join(_EXIT_SECONDS)
        watched = self._deadline.when < math.inf and self._limit
        running = f" while running {watched.subject}" if watched else ""
        return TargetError(f"the worker process {describe_exit(self.process.exitcode)}{running}")

    def _fail(self, error: TargetError) -> None:
        if self.task:
            self.task.answer = pack((None, error))
        self.stop()
        self.task = None


@contextmanager
def _streams_present() -> Iterator[None]:
    """loky flushes stdout and stderr, which are None in a program that was started with them closed."""
    with ExitStack() as stack:
        for stream, redirect in ((sys.stdout, redirect_stdout), (sys.stderr, redirect_stderr)):
            if stream is None:
                stack.enter_context(redirect(io.StringIO()))
        yield


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """A child inherits the mask, so a Ctrl-C cannot hit it before it has chosen to ignore that."""
    if os.name != "posix":
        yield
        return
    # Starting these two would lift the mask.
    resource_tracker.ensure_running()
    backend.resource_tracker.ensure_running()
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


class LocalPool(Pool):
    """Starts workers as tasks need them, and replaces those that die. For use by one thread."""

    def __init__(self, size: int, settings: Settings) -> None:
        self.size = size
        self._settings = settings
        self._workers: list[_Worker] = []
        self._queue: deque[_Task] = deque()

    def submit(self, function: bytes, item: bytes) -> _Task:
        self._queue.append(_Task(function, item))
        return self._queue[-1]

    def wait(self, task: _Task) -> bytes:
        while True:
            for worker in self._busy():
                worker.attend()
            self._hand_out()
            if task.answer is not None:
                return task.answer
            connection.wait([worker.pipe for worker in self._busy()], _POLL_SECONDS)

    def cancel(self, task: _Task) -> None:
        # One that has begun runs on, so that its worker keeps what it has loaded.
        with suppress(ValueError):
            self._queue.remove(task)

    def terminate(self) -> None:
        """Make the running tasks fail. Unlike the other methods, any thread may call this."""
        for worker in self._workers:
            worker.process.terminate()

    def close(self) -> None:
        self._queue.clear()
        for worker in self._workers:
            worker.pipe.close()
        while self._workers:
            self._workers.pop().stop()

    def _busy(self) -> list[_Worker]:
        return [worker for worker in self._workers if worker.task]

    def _hand_out(self) -> None:
        self._workers = [worker for worker in self._workers if not worker.stopped]
        while len(self._workers) < min(self.size, len(self._busy()) + len(self._queue)):
            self._workers.append(_Worker(self._settings))
        for worker in self._workers:
            if self._queue and worker.task is None:
                worker.begin(self._queue.popleft())
