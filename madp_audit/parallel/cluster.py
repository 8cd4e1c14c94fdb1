"""Workers on a Dask cluster.

Each Dask thread hands its task to a child process that belongs to one run. So a target that hangs or
crashes does no harm to a shared cluster, threads do not share a library's random state, and no run sees
code that an earlier one loaded.
"""

import multiprocessing
import threading
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any
from uuid import uuid4

from madp_audit.errors import MadpAuditError, TargetError, UsageError
from madp_audit.parallel.local import LocalPool
from madp_audit.parallel.pool import MAX_WORKERS, Pool, Settings

CONNECT_SECONDS = 5.0
NO_WORKER_SECONDS = 30.0
# A client that is killed never ends its run.
IDLE_SECONDS = 60.0


class ClusterPool(Pool):
    """Dask runs a lost worker's tasks again elsewhere, and each answer is still read once."""

    def __init__(self, address: str, settings: Settings) -> None:
        self._address, self._settings, self._run = address, settings, uuid4().hex
        self._client = _connect(address)
        try:
            self.size = self._wait_for_threads()
            self._require_same_toolkit()
        except BaseException:
            self._client.close()
            raise

    def submit(self, function: bytes, item: bytes) -> Any:
        arguments = (self._run, self._settings, function, item)
        try:
            return self._client.submit(_run_task, *arguments, key=f"madp-audit-{uuid4().hex}")
        except Exception as error:
            raise self._lost(error) from error

    def wait(self, task: Any) -> bytes:
        try:
            while True:
                with suppress(TimeoutError):
                    return task.result(timeout=CONNECT_SECONDS)
                self._wait_for_threads()
        except MadpAuditError:
            raise
        except Exception as error:
            raise self._lost(error) from error

    def cancel(self, task: Any) -> None:
        task.release()

    def close(self) -> None:
        try:
            # If the cluster is out of reach, its workers clean up by themselves once idle.
            with suppress(Exception):
                if self._client.status == "running":
                    self._client.run(_end_run, self._run, on_error="ignore")
        finally:
            self._client.close()

    def _wait_for_threads(self) -> int:
        deadline = time.monotonic() + NO_WORKER_SECONDS
        while not (threads := sum(self._client.nthreads().values())):
            if time.monotonic() > deadline:
                raise UsageError(
                    f"the Dask scheduler at {self._address} has had no workers for {NO_WORKER_SECONDS:g} s"
                )
            time.sleep(0.2)
        return threads

    def _require_same_toolkit(self) -> None:
        ours = version("madp-audit")
        for worker, theirs in self._client.run(version, "madp-audit", on_error="return").items():
            if isinstance(theirs, ImportError | str) and theirs != ours:
                found = theirs if isinstance(theirs, str) else "none"
                raise UsageError(f"the Dask worker {worker} needs madp-audit {ours}, and has {found}")

    def _lost(self, error: Exception) -> TargetError:
        cause = str(error).partition("\n")[0]
        return TargetError(f"the Dask cluster at {self._address} lost a task: {type(error).__name__} {cause}")


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        raise UsageError("a scheduler needs Dask: install madp-audit with its `dask` extra") from error
    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False, name="madp-audit")
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        cause = str(error).partition("\n")[0]
        raise UsageError(f"cannot reach the Dask scheduler at {address}: {cause}") from error


# The rest runs in the Dask workers.


@dataclass
class _Run:
    pool: LocalPool
    ended: threading.Event
    tasks: int = 0
    last_used: float = 0.0


_lock = threading.Lock()
_runs: dict[str, _Run] = {}
_ended: deque[str] = deque(maxlen=100)


def _run_task(name: str, settings: Settings, function: bytes, item: bytes) -> bytes:
    # Dask marks its workers as daemons, which may have no children lest they be orphaned. Ours cannot be.
    multiprocessing.current_process().daemon = False
    with _lock:
        if name in _ended:
            raise TargetError("the run has ended")
        if name not in _runs:
            _runs[name] = _Run(LocalPool(MAX_WORKERS, settings), threading.Event())
            threading.Thread(target=_close_when_over, args=(name, _runs[name]), daemon=True).start()
        run = _runs[name]
        task = run.pool.submit(function, item)
        run.tasks += 1
    try:
        return run.pool.wait(task)
    finally:
        with _lock:
            run.tasks, run.last_used = run.tasks - 1, time.monotonic()


def _end_run(name: str) -> None:
    with _lock:
        _ended.append(name)
        if name in _runs:
            _runs[name].ended.set()


def _close_when_over(name: str, run: _Run) -> None:
    while True:
        ended = run.ended.wait(IDLE_SECONDS / 10)
        with _lock:
            if ended or (not run.tasks and time.monotonic() > run.last_used + IDLE_SECONDS):
                del _runs[name]
                break
    run.pool.close()
