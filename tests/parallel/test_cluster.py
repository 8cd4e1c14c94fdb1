import os
import socket
import sys
import time
from functools import partial

import psutil
import pytest
from distributed import LocalCluster

from madp_audit import Queries, audit
from madp_audit.errors import TargetError, UsageError
from madp_audit.parallel import cluster as client_side
from madp_audit.parallel import open_pool

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def cluster():
    """Two worker processes on loopback, under nannies that restart them."""
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        yield cluster


def test_a_crash_or_a_hang_does_not_harm_the_cluster(cluster):
    cluster.wait_for_workers(2)
    before = {nanny.pid for nanny in cluster.workers.values()}
    with open_pool(workers=None, scheduler=cluster.scheduler_address, timeout=0.5) as pool:
        assert pool.size == 2
        with pytest.raises(TargetError, match="exited with status 0"):
            list(pool.map(os._exit, [0]))
        with pytest.raises(TargetError, match="no answer"):
            list(pool.map(time.sleep, [600]))
    assert {nanny.pid for nanny in cluster.workers.values()} == before


# After the other test of the cluster, which takes a while to settle once a worker is killed.
def test_an_audit_that_loses_a_dask_worker_gives_the_result_of_one_process(cluster, assert_ended):
    def laplace(x, rng, size):
        return x + rng.laplace(size=size)

    killed = []

    def kill_a_worker_once(update):
        if update.stage == "certifying" and not killed:
            workers = [psutil.Process(nanny.pid) for nanny in cluster.workers.values()]
            victim = max(workers, key=lambda worker: len(worker.children()))
            killed.extend([victim, *victim.children(recursive=True)])
            victim.kill()

    run = partial(audit, laplace, epsilon=1.0, neighbours=Queries(integer=True), samples=4000, rng=5)
    result = run(scheduler=cluster.scheduler_address, progress=kill_a_worker_once)
    assert result.to_json() == run(workers=1).to_json()
    assert len(killed) > 1
    assert_ended([process.pid for process in killed])


def test_an_unreachable_scheduler_is_named(monkeypatch):
    monkeypatch.setattr(client_side, "CONNECT_SECONDS", 0.3)
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{not_listening.getsockname()[1]}"
        with (
            pytest.raises(UsageError, match=f"cannot reach .* {address}"),
            open_pool(workers=None, scheduler=address),
        ):
            pass


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(UsageError, match="`dask` extra"), open_pool(workers=None, scheduler="inproc://none"):
        pass
