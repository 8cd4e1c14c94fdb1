"""An audit that could have missed a gross leak is no pass, and power is not thrown away."""

import itertools
import re

import numpy as np
import pytest

from madp_audit import GaussianDP, TargetError, Verdict, assert_private, audit, replay

QUICK = {"pairs": [(0.0, 1.0)], "samples": 4000, "alpha": 1e-4, "rng": 0, "workers": 1}


def raising(when):
    calls = itertools.count()

    def release(x, rng):
        if when(next(calls), x, rng):
            raise RuntimeError("no budget is left")
        return x + rng.laplace(scale=2)

    return release


@pytest.mark.parametrize(
    "when",
    [
        lambda call, x, rng: call >= 30,
        lambda call, x, rng: call >= 2000,
        lambda call, x, rng: call % 50,
        lambda call, x, rng: rng.random() < 0.97,
    ],
)
def test_calls_that_nearly_all_raise_are_inconclusive(when):
    result = audit(raising(when), epsilon=1, **QUICK)
    assert result.verdict is Verdict.INCONCLUSIVE
    assert "RuntimeError: no budget is left" in result.notes[0]


@pytest.mark.slow
@pytest.mark.parametrize("refusal", [None, -1.0, RuntimeError("no budget is left")])
@pytest.mark.parametrize("allowed", [20, 100, 1500])
def test_code_that_turns_to_one_answer_is_inconclusive(refusal, allowed):
    calls = itertools.count()
    result = audit(
        lambda x, rng: x + rng.laplace() if next(calls) < allowed else refusal, epsilon=1.5, **QUICK
    )
    assert result.verdict is Verdict.INCONCLUSIVE


def test_a_common_refusal_is_an_outcome_like_any_other():
    assert (
        audit(raising(lambda call, x, rng: rng.random() < 0.6), epsilon=1, **QUICK).verdict == "not_refuted"
    )
    leaky = raising(lambda call, x, rng: rng.random() < (1 if x else 0.95))
    assert audit(leaky, epsilon=1, **QUICK).verdict is Verdict.VIOLATED


@pytest.mark.parametrize(("failing", "verdict"), [(1, Verdict.NOT_REFUTED), (12, Verdict.INCONCLUSIVE)])
def test_pairs_on_which_the_code_cannot_run_are_counted(failing, verdict):
    pairs = [(-2.0 - i, -1.0 - i) for i in range(failing)] + [(0.0, 0.001)]
    result = audit(raising(lambda call, x, rng: x < 0), epsilon=1, **QUICK | {"pairs": pairs})
    assert result.verdict is verdict
    assert min(result.witness.pair) == 0
    assert f"raised on {failing} of the {failing + 1} pairs" in result.notes[0]


@pytest.mark.parametrize("claim", [{"epsilon": 5}, {"epsilon": 8, "delta": 1e-6}, {"claim": GaussianDP(4.0)}])
def test_a_blind_spot_of_half_the_runs_is_inconclusive_until_the_advice_is_taken(laplace, claim):
    blind = audit(laplace(), **claim, **QUICK | {"samples": 2500})
    assert (blind.verdict, blind.blind_spot) == (Verdict.INCONCLUSIVE, None)
    advised = int(re.search(r"about ([\d,]+) draws", blind.notes[0])[1].replace(",", ""))
    seeing = audit(laplace(), **claim, **QUICK | {"samples": advised, "floats": "skip"})
    assert seeing.verdict is Verdict.NOT_REFUTED
    assert float(re.search(r"rarer than ([\d.]+),", seeing.blind_spot)[1]) < 0.5


def test_an_assertion_fails_where_no_audit_could_see(laplace):
    with pytest.raises(AssertionError, match="declare the noise"):
        assert_private(laplace(0.0), epsilon=30, **QUICK)


def test_a_claim_with_a_large_delta_can_pass(laplace):
    assert audit(laplace(), epsilon=0, delta=0.6, **QUICK).verdict is Verdict.NOT_REFUTED


def test_an_output_that_cannot_be_read_is_no_pass():
    result = audit(lambda x: lambda: x, epsilon=1, **QUICK | {"samples": 300})
    assert result.verdict is Verdict.INCONCLUSIVE
    assert result.notes


@pytest.mark.parametrize("epsilon", [6, 7, 8])
@pytest.mark.parametrize("noise", ["laplace", "geometric"])
def test_a_large_epsilon_is_certified_within_one(epsilon, noise):
    def release(x, rng, size):
        if noise == "laplace":
            return rng.laplace(scale=1 / epsilon, size=size) - x
        return epsilon * x + np.diff(rng.geometric(1 - np.exp(-1), (2, size)), axis=0)[0]

    options = {"epsilon": epsilon, "pairs": [(0, 1)], "floats": "skip", "early_stop": False, "workers": 1}
    bounds = [audit(release, rng=seed, **options).epsilon_lower for seed in range(3)]
    assert np.median(bounds) > epsilon - 1
    assert min(bounds) > epsilon - 1.6


@pytest.mark.parametrize("key", ["raises", "plain"])
@pytest.mark.parametrize("present_on", [0, 1])
def test_a_broken_harness_is_an_error_whatever_the_witness_says(key, present_on):
    def release(x, rng):
        return {key: 1} if x == present_on and rng.random() < 0.5 else {}

    with pytest.raises(TargetError, match="raised on every call"):
        replay(audit(release, epsilon=1, **QUICK).witness, lambda x: x.missing, rng=0)


def test_a_leak_in_what_is_raised_replays_although_every_call_raises():
    def release(x, rng):
        if x == 0 and rng.random() < 0.05:
            return 0
        raise (KeyError if x else IndexError)()

    def always(x):
        raise (KeyError if x else IndexError)()

    assert replay(audit(release, epsilon=1, **QUICK).witness, always, rng=0).verdict is Verdict.VIOLATED
