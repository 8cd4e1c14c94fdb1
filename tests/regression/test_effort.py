from pathlib import Path

import pytest

from madp_audit.regression.effort import Effort, changed_power

NOISY = "x + rng.laplace(0, 2, size)"


def effort(samples=None, seconds=None, alpha=1e-6, draws=None):
    return Effort(samples=samples, seconds=seconds, alpha=alpha, draws=draws or samples)


LOSSES = {
    "fewer samples": (effort(1000), effort(700)),
    "less time, on a faster machine": (effort(seconds=10, draws=1000), effort(seconds=5, draws=1000)),
    "a short time for samples": (effort(1000), effort(seconds=1, draws=300)),
    "a short time beside samples": (effort(1000), effort(1000, seconds=1, draws=300)),
    "few samples for time": (effort(seconds=10, draws=9000), effort(3000)),
    "few samples beside time": (effort(seconds=10, draws=9000), effort(3000, seconds=10)),
    "a far smaller alpha": (effort(1000), effort(1000, alpha=1e-10)),
    "a little of both": (effort(1000), effort(800, alpha=1e-8)),
    "a larger alpha does not pay for samples": (effort(1000), effort(500, alpha=0.1)),
    "far slower code": (effort(seconds=10, draws=100_000), effort(seconds=10, draws=1000)),
}
NO_LOSSES = {
    "a few samples less": (effort(1000), effort(900)),
    "more samples": (effort(1000), effort(5000)),
    "more samples pay for alpha": (effort(1000), effort(2000, alpha=1e-12)),
    "a larger alpha": (effort(1000), effort(1000, alpha=0.01)),
    "more time, on a slower machine": (effort(seconds=5, draws=9000), effort(seconds=10, draws=3000)),
    "a busy machine": (effort(seconds=5, draws=9000), effort(seconds=5, draws=400)),
    "a slow machine that still draws plenty": (
        effort(seconds=5, draws=10**9),
        effort(seconds=5, draws=10**6),
    ),
    "less time that is still enough": (effort(1000, seconds=60), effort(1000, seconds=1)),
    "enough time for samples": (effort(1000), effort(seconds=1, draws=5000)),
    "enough samples for time": (effort(seconds=10, draws=9000), effort(10_000)),
}


@pytest.mark.parametrize("change", LOSSES | NO_LOSSES)
def test_only_a_real_loss_of_power_fails(change):
    kinds = [finding.kind for finding in changed_power(*(LOSSES | NO_LOSSES)[change])]
    assert kinds == ["power_fell"] * (change in LOSSES)


@pytest.mark.parametrize(("draws", "compared"), [(100, 1600), (2000, 9000), (20_000, 20_000), (10**8, 10**6)])
def test_the_comparison_makes_up_for_a_slow_machine_within_limits(draws, compared):
    assert effort(seconds=5, draws=draws).draws_to_compare(effort(seconds=5, draws=9000)) == compared


def test_the_comparison_keeps_to_the_samples():
    assert effort(8000).draws_to_compare(effort(9000)) == 8000


def test_fewer_samples_fail_until_they_are_accepted_and_more_pass(release, accept, check):
    release(NOISY, samples=None)
    accept()
    release(NOISY, samples=20_000)
    assert check() == (1, ["outdated_baseline", "power_fell"])
    accept()
    release(NOISY, samples=30_000)
    assert check() == (0, ["outdated_baseline"])
    release(NOISY, top="alpha = 1e-20")
    assert check() == (1, ["outdated_baseline", "power_fell"])


def test_a_tiny_budget_fails(release, accept, check):
    release(NOISY, samples=None)
    accept()
    release(NOISY, samples=None, budget="'0.01ms'")
    status, kinds = check()
    assert (status, "power_fell" in kinds) == (1, True)


def test_witnesses_cannot_be_left_behind_but_may_move(release, accept, check):
    release("x + rng.laplace(0, 0.3, size)")
    assert check() == (1, ["violated"])
    release(NOISY)
    accept()
    release(NOISY, top="witnesses = 'elsewhere'")
    assert check() == (1, ["outdated_baseline", "power_fell"])
    Path("privacy-witnesses").rename("elsewhere")
    assert check() == (0, ["outdated_baseline"])
