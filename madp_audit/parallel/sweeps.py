"""Choosing where work runs."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from numbers import Integral

from madp_audit.errors import UsageError
from madp_audit.parallel.pool import MAX_WORKERS, Item, Pool, Result, Settings
from madp_audit.parallel.watchdog import require_timeout
from madp_audit.progress import Progress, Update, silent

# Starting workers and repeating their imports takes a second or two.
POOL_WORTH_SECONDS = 4.0


def core_count() -> int:
    """The cores that this process may use, within its container's quota."""
    from joblib import cpu_count

    return cpu_count()


@contextmanager
def open_pool(
    *, workers: int | None, scheduler: str | None = None, timeout: float | None = None
) -> Iterator[Pool]:
    """`workers` child processes (None: one a core), or all of the Dask cluster at `scheduler`.

    A task fails with a TargetError if its process dies or it takes over `timeout` seconds. While it draws
    from a target, the target's own limit on each call holds instead.
    """
    require_workers(workers)
    settings = Settings.here(None if timeout is None else require_timeout(timeout))
    if scheduler is None:
        from madp_audit.parallel.local import LocalPool

        pool: Pool = LocalPool(workers or core_count(), settings)
    elif isinstance(scheduler, str) and scheduler.strip():
        from madp_audit.parallel.cluster import ClusterPool

        pool = ClusterPool(scheduler, settings)
    else:
        raise UsageError(f"the scheduler must be an address such as tcp://host:8786, not {scheduler!r}")
    with closing(pool):
        yield pool


def sweep(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
    stage: str = "",
) -> list[Result]:
    """`[function(item) for item in items]`.

    With `workers=1` it runs in this process. With None it starts here, and moves to all cores once the
    items done so far show that the rest is long.
    """
    require_workers(workers)
    todo = list(items)
    results: list[Result] = []

    def collect(answers: Iterable[Result]) -> None:
        for answer in answers:
            results.append(answer)
            progress(Update(stage, len(results), len(todo)))

    progress(Update(stage, 0, len(todo)))
    if scheduler is None and (workers in (None, 1) or len(todo) == 1):
        from threadpoolctl import threadpool_limits

        # As in a worker: the number of BLAS threads can change the last bits of a result.
        with threadpool_limits(1):
            collect(map(function, todo if workers else _while_short(todo)))
    if len(results) < len(todo):
        with open_pool(workers=workers, scheduler=scheduler) as pool:
            collect(pool.map(function, todo[len(results) :]))
    return results


def _while_short(items: Sequence[Item]) -> Iterator[Item]:
    start = time.monotonic()
    for done, item in enumerate(items):
        left, spent = len(items) - done, time.monotonic() - start
        if done and left > 1 and spent / done * left > POOL_WORTH_SECONDS and core_count() > 1:
            return
        yield item


def require_workers(workers: int | None) -> None:
    if workers is None:
        return
    if isinstance(workers, bool) or not isinstance(workers, Integral) or not 1 <= workers <= MAX_WORKERS:
        raise UsageError(f"workers must be a whole number from 1 to {MAX_WORKERS}, not {workers!r}")
