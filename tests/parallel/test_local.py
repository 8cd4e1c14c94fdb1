import ctypes
import itertools
import os
import re
import signal
import subprocess
import sys
import threading
import time

import psutil
import pytest

from madp_audit.errors import TargetError, UsageError
from madp_audit.parallel import open_pool
from madp_audit.parallel.watchdog import watch


@pytest.fixture(scope="module")
def pool():
    with open_pool(workers=2) as pool:
        yield pool


def call(pool, function):
    return next(pool.map(lambda _: function(), [None]))


def test_results_keep_their_order_when_later_tasks_finish_first(pool):
    def nap(seconds):
        time.sleep(seconds)
        return seconds, os.getpid()

    naps = [0.2, 0, 0.01, 0, 0]
    results, pids = zip(*pool.map(nap, naps), strict=True)
    assert list(results) == naps
    assert len(set(pids) - {os.getpid()}) == 2


def test_an_endless_map_looks_only_a_little_ahead_and_can_be_closed(pool):
    items = itertools.count()
    results = pool.map(str, items)
    assert [next(results), next(results)] == ["0", "1"]
    results.close()
    assert next(items) < 12
    assert list(pool.map(abs, [-1])) == [1]


def test_two_maps_can_run_side_by_side(pool):
    both = zip(pool.map(str, range(20)), pool.map(float, range(20)), strict=True)
    assert list(both) == [(str(i), float(i)) for i in range(20)]


def test_errors_keep_their_type(pool):
    def refuse():
        raise UsageError("no")

    with pytest.raises(UsageError, match=r"^no$"):
        call(pool, refuse)
    with pytest.raises(ZeroDivisionError, match="In the worker"):
        call(pool, lambda: 1 / 0)
    with pytest.raises(TargetError, match="SystemExit"):
        call(pool, lambda: sys.exit(0))


def test_what_cannot_be_pickled_is_named(pool):
    with pytest.raises(UsageError, match="lock"):
        list(pool.map(str, [threading.Lock()]))
    with pytest.raises(UsageError, match="lock"):
        call(pool, threading.Lock)


def test_workers_use_one_blas_thread(pool):
    def threads():
        import numpy  # noqa: F401
        from threadpoolctl import threadpool_info

        return {library["num_threads"] for library in threadpool_info()}

    assert call(pool, threads) == {1}


def test_workers_ignore_ctrl_c(pool):
    assert call(pool, lambda: os.kill(os.getpid(), signal.SIGINT) or "alive") == "alive"


@pytest.mark.parametrize(
    ("crash", "message"),
    [(lambda: os._exit(0), "exited with status 0"), (lambda: ctypes.string_at(0), "killed by SIGSEGV")],
)
def test_a_crash_is_an_error_and_the_pool_goes_on(pool, crash, message):
    with pytest.raises(TargetError, match=message):
        call(pool, crash)
    assert call(pool, lambda: 1) == 1


def test_a_crash_is_seen_though_a_forked_child_holds_the_pipes_and_that_child_is_ended(
    pool, tmp_path, assert_ended
):
    def crash():
        if child := os.fork():
            (tmp_path / "pid").write_text(str(child))
            os._exit(3)
        time.sleep(600)

    with pytest.raises(TargetError, match="exited with status 3"):
        call(pool, crash)
    assert_ended([int((tmp_path / "pid").read_text())])


def test_a_crash_in_the_middle_of_an_answer_is_an_error(pool):
    def die_while_sending():
        from multiprocessing.connection import Connection

        Connection._send = lambda self, data: (os.write(self.fileno(), data[:8]), os._exit(4))

    with pytest.raises(TargetError, match="exited with status 4"):
        call(pool, die_while_sending)


def test_a_crash_spares_the_task_of_another_worker(pool):
    def work(crashes):
        time.sleep(0 if crashes else 0.5)
        return os._exit(1) if crashes else "done"

    results = pool.map(work, [False, True])
    assert next(results) == "done"
    with pytest.raises(TargetError, match="exited with status 1"):
        next(results)


def test_a_worker_that_grows_is_not_replaced(pool):
    def grow():
        from joblib.externals.loky import process_executor

        process_executor._MEMORY_LEAK_CHECK_DELAY = 0
        sys.ballast = b"x" * 320_000_000

    pid = call(pool, os.getpid)
    call(pool, grow)
    assert call(pool, lambda: delattr(sys, "ballast") or os.getpid()) == pid


def test_workers_share_one_hash_seed(pool):
    def hashed(seconds):
        time.sleep(seconds)
        return os.getpid(), hash("text")

    pids, hashes = zip(*pool.map(hashed, [0.2, 0.2]), strict=True)
    assert (len(set(pids)), len(set(hashes))) == (2, 1)


def test_a_hang_that_holds_the_interpreter_lock_is_ended():
    with open_pool(workers=1, timeout=0.3) as pool, pytest.raises(TargetError, match=r"within 0\.3 s"):
        call(pool, lambda: re.match("(a+)+b", "a" * 99))


def test_a_long_task_with_a_heartbeat_is_no_hang(pool):
    def steady():
        with watch(1, "the loop") as beat:
            for _ in range(30):
                time.sleep(0.05)
                beat()
        return "done"

    assert call(pool, steady) == "done"


def test_closing_ends_the_worker_and_its_children(assert_ended):
    with open_pool(workers=1) as pool:
        pids = call(pool, lambda: (os.getpid(), subprocess.Popen(["sleep", "600"]).pid))
    assert os.getpid() not in pids
    assert_ended(pids)


UNGUARDED_SCRIPT = """
import os, re, subprocess
from madp_audit.parallel import open_pool

def work(seconds):
    print("from python")
    os.write(1, b"from native code\\n")
    subprocess.Popen(["sleep", "600"])
    open("started", "w").close()
    re.match("(a+)+b", "a" * 99)

print("once", flush=True)
with open_pool(workers=1) as pool:
    list(pool.map(work, [0]))
"""


def test_an_unguarded_script_keeps_its_stdout_and_leaves_nothing_when_killed(
    tmp_path, wait_for, assert_ended
):
    (tmp_path / "script.py").write_text(UNGUARDED_SCRIPT)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "script.py"], cwd=tmp_path, **pipes) as script:
        try:
            wait_for((tmp_path / "started").exists)
            family = [child.pid for child in psutil.Process(script.pid).children(recursive=True)]
        finally:
            script.kill()
        assert_ended(family)
        assert script.communicate() == ("once\n", "from python\nfrom native code\n")
