"""Planning under a limit on time, by a clock that only the target moves."""

from types import SimpleNamespace

import pytest

from madp_audit import audit
from madp_audit.auditing import budget


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(budget, "time", SimpleNamespace(monotonic=lambda: clock.now))
    return clock


def draws_for_selection(clock, stall_at, stall):
    stalls = [stall]

    def gaussian(x, rng, size):
        clock.now += 1e-3 + 1e-4 * size + (stalls.pop() if stalls and stall_at(x, size) else 0)
        return x + rng.normal(size=size)

    result = audit(gaussian, epsilon=5, delta=1e-5, pairs=[(0, 1)], budget=30, rng=0, workers=1)
    return result.histogram.sum() // 2


def test_one_stall_does_not_pass_for_the_speed_of_the_target(clock):
    assert draws_for_selection(clock, lambda x, size: x == 1 and size > 2, stall=5) > 4000


def test_a_slow_start_leaves_selection_its_share(clock):
    assert draws_for_selection(clock, lambda x, size: True, stall=16) > 4000
