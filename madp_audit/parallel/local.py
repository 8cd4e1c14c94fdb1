"""Workers on this machine.

They are loky's, which are spawned and do not run the user's script again. Each has an executor to itself,
because an executor whose process dies fails all of its tasks.
"""

import io
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout, suppress
from multiprocessing import resource_tracker
from multiprocessing.sharedctypes import RawValue
from typing import Any

from joblib.externals import loky

from madp_audit.errors import TargetError
from madp_audit.parallel import worker
from madp_audit.parallel.lifeline import Lifeline, describe_exit
from madp_audit.parallel.packing import pack
from madp_audit.parallel.pool import Pool, Settings
from madp_audit.parallel.watchdog import Deadline
from madp_audit.streams import Relay, reserve_standard_descriptors

_ONE_THREAD = dict.fromkeys(
    [f"{library}_NUM_THREADS" for library in ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA", "NUMEXPR")]
    + ["VECLIB_MAXIMUM_THREADS"],
    "1",
)
# With hash seeds of their own, workers would walk a set of strings in different orders.
# With a fault handler, which loky turns on, a crash would print more than its one line.
_UNLESS_SET = {"PYTHONHASHSEED": "0", "PYTHONFAULTHANDLER": ""}
_POLL_SECONDS = 0.1
_EXIT_SECONDS = 2.0
_start_lock = threading.Lock()


class LocalPool(Pool):
    """Starts workers as tasks need them, and replaces those that die. A thread attends each busy one."""

    def __init__(self, size: int, settings: Settings) -> None:
        self.size, self._settings = size, settings
        self._threads = ThreadPoolExecutor(size, "madp-audit")
        self._idle: deque[_Worker] = deque()
        self._closed: Future[None] = Future()

    def submit(self, function: bytes, item: bytes) -> Future[bytes]:
        return self._threads.submit(self._call, function, item)

    def wait(self, task: Future[bytes]) -> bytes:
        return task.result()

    def cancel(self, task: Future[bytes]) -> None:
        # One that has begun runs on, so that its worker keeps what it has loaded.
        task.cancel()

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._closed.set_result(None)
        self._threads.shutdown()
        with ExitStack() as stack:
            for idle in self._idle:
                stack.callback(idle.end, _EXIT_SECONDS)
                idle.dismiss()

    def _call(self, function: bytes, item: bytes) -> bytes:
        try:
            chosen = self._idle.pop()
        except IndexError:
            chosen = _Worker(self._settings)
        try:
            answer = chosen.call(function, item, self._closed)
        except TargetError as error:
            return pack((None, error))
        self._idle.append(chosen)
        return answer


class _Context(loky.backend.context.LokyContext):
    """Keeps the process that an executor starts, which the executor does not show."""

    def Process(self, **arguments: Any) -> Any:
        self.process = super().Process(**arguments)
        return self.process


class _Worker:
    def __init__(self, settings: Settings) -> None:
        with _starting():
            self._deadline, context = RawValue(Deadline), _Context()
            printed, log = multiprocessing.Pipe(duplex=False)
            self._relay = Relay(printed)
            self._executor = loky.ProcessPoolExecutor(
                1,
                context=context,
                initializer=worker.prepare,
                initargs=(os.getpid(), log, self._deadline, settings),
                env=_ONE_THREAD | {name: os.environ.get(name, value) for name, value in _UNLESS_SET.items()},
            )
            with log:
                self._executor.submit(int)  # starts the process
            self._process, self._timeout = context.process, settings.timeout
            self._lifeline = Lifeline(self._process.pid)
        # While we hold the worker's ends of its pipes, loky waits for ever on one that dies mid-message.
        self._executor._call_queue._reader.close()
        self._executor._result_queue._writer.close()

    def call(self, function: bytes, item: bytes, closed: Future[None]) -> bytes:
        """The packed (result, error) of a task. A crash, a hang or `closed` ends the worker, and raises."""
        overdue = None
        with suppress(BrokenExecutor):
            task = self._executor.submit(worker.answer, function, item, self._timeout)
            # A child of a dead worker may hold its pipes open, and so hide the death from loky.
            while self._process.is_alive() and not (overdue := self._deadline.overdue()):
                if wait([task, closed], _POLL_SECONDS, FIRST_COMPLETED).done:
                    break
            if task.done():
                return task.result()
            # loky's thread fails if it is told to kill the worker before it has taken up the task.
            while not (task.running() or task.done()):
                time.sleep(0.001)
        self._lifeline.cut()
        self._executor.shutdown(kill_workers=True)
        self.end(0)
        if overdue:
            raise overdue.error()
        running = f" while running {limit.subject}" if (limit := self._deadline.limit) else ""
        raise TargetError(f"the worker process {describe_exit(self._process.exitcode)}{running}")

    def dismiss(self) -> None:
        """Ask an idle worker to exit."""
        self._executor.shutdown(wait=False)

    def end(self, patience: float) -> None:
        """Kill the worker and all that it started, after `patience` seconds for it to exit by itself."""
        try:
            self._process.join(patience)
        finally:
            self._lifeline.cut()
            self._process.terminate()
            self._process.join()
            self._relay.finish()


@contextmanager
def _starting() -> Iterator[None]:
    """Make it safe to start a worker from this thread of a pool."""
    with _start_lock, ExitStack() as stack:
        reserve_standard_descriptors()
        # loky flushes stdout and stderr, which are None in a program that was started with them closed.
        for stream, redirect in ((sys.stdout, redirect_stdout), (sys.stderr, redirect_stderr)):
            if stream is None:
                stack.enter_context(redirect(io.StringIO()))
        if os.name == "posix":
            # If we are killed, loky's tracker removes our semaphores, and need not warn of it.
            sys.warnoptions.append("ignore:resource_tracker")
            stack.callback(sys.warnoptions.pop)
            # Starting either tracker would lift the mask below.
            resource_tracker.ensure_running()
            loky.backend.resource_tracker.ensure_running()
            # A child inherits the mask, so Ctrl-C cannot hit it before it has chosen to ignore that.
            signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        yield
