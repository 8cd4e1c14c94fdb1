"""Planning under a limit on time, by a clock that only the target moves."""

from types import SimpleNamespace

import pytest

from madp_audit import audit
from madp_audit.auditing import config


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(config, "time", SimpleNamespace(monotonic=lambda: clock.now))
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


def certifying_draws(clock, delay):
    def gaussian(x, rng, size):
        clock.now += (1e-3 + 1e-4 * size) * delay.slowness(clock.now) + delay.stall(clock.now)
        return x + rng.normal(size=size)

    result = audit(gaussian, epsilon=5, delta=1e-5, pairs=[(0, 1)], budget=30, rng=0, workers=1)
    return result.witness.evidence.draws


def stall_once(at, seconds):
    left = [seconds]
    return SimpleNamespace(slowness=lambda now: 1, stall=lambda now: left.pop() if left and now >= at else 0)


@pytest.mark.slow
def test_a_slow_first_call_costs_no_draws(clock):
    undisturbed = certifying_draws(clock, stall_once(0, 0))
    clock.now = 0.0
    assert certifying_draws(clock, stall_once(0, 500)) > 0.95 * undisturbed > 60_000


@pytest.mark.slow
@pytest.mark.parametrize("at", [0.005, 0.1, 1, 3, 6.5, 7.5, 12])
def test_certification_gets_its_share_after_a_stall_at_any_time(clock, at):
    assert certifying_draws(clock, stall_once(at, 45)) > 20_000


def test_a_machine_that_turns_slow_ends_late_but_not_much(clock):
    slowing = SimpleNamespace(slowness=lambda now: 1 if now < 8 else 4, stall=lambda now: 0)
    assert certifying_draws(clock, slowing) > 20_000
    assert clock.now < 60
