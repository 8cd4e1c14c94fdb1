import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from madp_audit.errors import TargetError, UsageError
from madp_audit.parallel import open_pool, sweep, sweeps
from madp_audit.parallel.watchdog import watch


def where(item):
    return item, os.getpid()


def test_a_short_sweep_stays_in_this_process_and_reports_progress():
    updates = []
    results = sweep(where, iter(range(3)), progress=updates.append, stage="seeds")
    assert results == [(i, os.getpid()) for i in range(3)]
    assert [(u.stage, u.done, u.total) for u in updates] == [("seeds", i, 3) for i in range(4)]


def test_a_long_sweep_moves_to_workers(monkeypatch):
    monkeypatch.setattr(sweeps, "POOL_WORTH_SECONDS", 0)
    monkeypatch.setattr(sweeps, "core_count", lambda: 2)
    items, pids = zip(*sweep(where, range(5)), strict=True)
    assert items == tuple(range(5))
    assert pids[0] == os.getpid() not in pids[1:]


@pytest.mark.parametrize(
    "options", [{"workers": 0}, {"workers": 1.5}, {"timeout": float("nan")}, {"scheduler": " "}]
)
def test_bad_settings_are_refused(options):
    with pytest.raises(UsageError, match=next(iter(options))), open_pool(**{"workers": 1} | options):
        pass


def test_a_hang_in_this_process_is_ended_and_the_alarm_is_given_back():
    with pytest.raises(TargetError, match="the nap gave no answer"), watch(0.05, "the nap"):
        time.sleep(30)
    assert signal.getsignal(signal.SIGALRM) == signal.SIG_DFL
    assert signal.getitimer(signal.ITIMER_REAL) == (0, 0)


def test_a_limit_that_no_alarm_can_enforce_is_logged_at_once_and_fails_the_call(caplog, wait_for):
    def overrun():
        with watch(600, "the quick call"):
            pass
        with watch(0.05, "the wait"):
            wait_for(lambda: caplog.messages)

    with ThreadPoolExecutor(1) as thread, pytest.raises(TargetError, match="the wait gave no answer"):
        thread.submit(overrun).result()
    [message] = caplog.messages
    assert "the wait" in message
    assert "isolate=True" in message
