import json
import math
import pickle
import time
from collections import Counter

import numpy as np
import pandas as pd
import pytest

import madp_audit
from madp_audit import (
    AddRemove,
    GaussianDP,
    Numbers,
    TargetError,
    UsageError,
    Verdict,
    ZeroConcentratedDP,
    audit,
)

UNIT = [(0.0, 1.0)]


def gaussian(x, rng, size):
    return x + rng.normal(0, 1, size)


def test_every_public_name_loads():
    assert all(getattr(madp_audit, name).__name__ == name for name in madp_audit.__all__)


def test_a_true_claim_gets_a_close_bound_and_says_what_was_not_seen(laplace):
    result = audit(laplace(), epsilon=1, pairs=UNIT, alpha=1e-3, rng=0)
    assert result.verdict is Verdict.NOT_REFUTED
    assert 0.92 < result.epsilon_lower < 1
    assert result.draws == 100_000
    assert "rarer than 0.000" in result.blind_spot


def test_a_clear_violation_stops_early_unless_told_not_to(laplace):
    early, late = (
        audit(laplace(0.4), epsilon=1, pairs=UNIT, rng=0, early_stop=stop) for stop in (True, False)
    )
    assert early.verdict is late.verdict is Verdict.VIOLATED
    assert early.draws < 5000
    assert early.epsilon_lower < 2.4 < late.epsilon_lower


def test_delta_is_bounded_at_the_claimed_epsilon():
    result = audit(
        lambda x, rng: x + rng.uniform(-5, 5),
        epsilon=1,
        delta=0.05,
        pairs=UNIT,
        samples=20_000,
        alpha=1e-3,
        rng=0,
        early_stop=False,
    )
    assert result.verdict is Verdict.VIOLATED
    assert 0.08 < result.delta_lower <= 0.1


@pytest.mark.parametrize(
    ("claim", "verdict"),
    [
        (GaussianDP(1.0), Verdict.NOT_REFUTED),
        (GaussianDP(0.93), Verdict.VIOLATED),
        (ZeroConcentratedDP(0.5), Verdict.NOT_REFUTED),
        (ZeroConcentratedDP(0.28), Verdict.VIOLATED),
    ],
)
def test_claims_of_other_kinds(claim, verdict):
    assert audit(gaussian, claim=claim, pairs=UNIT, alpha=1e-3, rng=0).verdict is verdict


def test_constants_are_point_masses():
    assert audit(lambda x: 7, epsilon=0.1, pairs=UNIT, samples=500).verdict is Verdict.NOT_REFUTED
    assert audit(lambda x: 1e9 + x, epsilon=1, pairs=UNIT, samples=500).verdict is Verdict.VIOLATED


@pytest.mark.parametrize(("epsilon", "samples"), [(20, 10_000), (1, 2), (1, 3), (3, 40)])
def test_a_claim_that_no_event_could_refute_is_inconclusive(epsilon, samples):
    result = audit(lambda x: x, epsilon=epsilon, pairs=UNIT, samples=samples)
    assert (result.verdict, result.verdict.exit_code) == (Verdict.INCONCLUSIVE, 3)


def test_the_right_direction_is_chosen_on_few_draws_at_a_small_alpha():
    for seed in range(5):
        result = audit(
            lambda x, rng: x ^ (rng.random() < 0.1),
            epsilon=2.2,
            pairs=[(0, 1)],
            samples=500,
            alpha=1e-6,
            rng=seed,
        )
        assert 0.8 < result.epsilon_lower < math.log(9)


@pytest.mark.parametrize("seedable", [True, False])
def test_no_input_is_drawn_more_often_than_allowed(seedable):
    calls, own = Counter(), np.random.default_rng(0)

    def counted(x, rng=own):
        calls[x] += 1
        return x + rng.laplace()

    target = counted if seedable else lambda x: counted(x)
    pairs = [(0, 1), (0, 0.5), (1, 1.1)]
    result = audit(target, epsilon=1, pairs=pairs, samples=3000, alpha=1e-4, rng=0, trace="skip")
    assert 2700 < max(calls.values()) == result.draws <= 3000
    assert calls.total() == result.total_draws


def test_the_search_finds_the_one_bad_pair_and_shrinks_it():
    def unclipped_above_ten(data, rng, size):
        return sum(min(value, 1) if len(data) < 10 else value for value in data) + rng.laplace(0, 1, size)

    result = audit(unclipped_above_ten, epsilon=1, neighbours=AddRemove(Numbers(0, 50)), rng=0)
    assert result.verdict is Verdict.VIOLATED
    assert max(map(len, result.witness.pair)) <= 12


def test_shrinking_a_late_find_leaves_the_draws_for_certifying(laplace, monkeypatch):
    monkeypatch.setattr("madp_audit.auditing.selection.pilot._MOST_ROWS", 300)

    def total(x, rng, size):
        return laplace(6.0)(sum(x), rng, size)

    queries = madp_audit.Queries(8, norm="linf")
    result = audit(
        total, epsilon=1, neighbours=queries, samples=30_000, rng=0, early_stop=False, floats="skip"
    )
    assert result.verdict is Verdict.VIOLATED
    assert 10_000 < result.witness.evidence.draws < result.draws <= 30_000


def test_the_same_seed_gives_the_same_result_and_no_seed_is_recorded(laplace):
    first = audit(laplace(), epsilon=1, pairs=UNIT, samples=2000)
    again = audit(laplace(), epsilon=1, pairs=UNIT, samples=2000, rng=first.seed)
    assert json.dumps(first.to_json(), allow_nan=False) == json.dumps(
        pickle.loads(pickle.dumps(again)).to_json()
    )


def test_aux_reaches_the_mechanism():
    def scaled(x, rng, aux):
        return x + rng.laplace(0, aux)

    verdicts = [
        audit(scaled, epsilon=1, pairs=UNIT, aux=scale, samples=2000, rng=0).verdict for scale in (0.2, 2)
    ]
    assert verdicts == [Verdict.VIOLATED, Verdict.NOT_REFUTED]


def test_a_time_budget_replaces_the_default_number_of_draws(laplace):
    result = audit(laplace(0.2), epsilon=1, pairs=UNIT, budget="10s", rng=0, workers=1)
    assert result.verdict is Verdict.VIOLATED


@pytest.mark.parametrize("calls", [30_000, 300_000])
def test_an_interrupt_during_selection_or_certification_gives_a_bound(calls):
    left = [calls]

    def interrupted(x, rng, size):
        left[0] -= size
        if left[0] < 0:
            raise KeyboardInterrupt
        return x + rng.laplace(size=size)

    with pytest.raises(madp_audit.Interrupted) as stop:
        audit(interrupted, epsilon=1, pairs=UNIT, samples=400_000, rng=0, floats="skip")
    assert 0.5 < stop.value.result.epsilon_lower < 1
    assert stop.value.result.interrupted


def test_a_target_that_always_raises_is_a_broken_harness():
    with pytest.raises(TargetError, match=r"(?s)raised on every call.*ZeroDivisionError"):
        audit(lambda x: x / 0, epsilon=1, pairs=UNIT, samples=500)


def test_a_batch_that_raises_on_one_input_is_a_leak():
    result = audit(
        lambda x, rng, size: rng.random(size) + 1 // int(x), epsilon=1, pairs=UNIT, samples=500, rng=0
    )
    assert result.verdict is Verdict.VIOLATED


@pytest.mark.parametrize(
    "stream",
    [
        lambda x, size: x + np.random.default_rng(0).laplace(size=size),
        lambda x, size: x ^ (np.random.default_rng(0).random(size) < 0.4),
        lambda x, rng, size: x + np.resize(rng.laplace(size=50), size),
    ],
)
def test_a_stream_that_repeats_certifies_nothing(stream):
    result = audit(stream, epsilon=5, pairs=[(0, 1)], samples=20_000, rng=0)
    assert (result.verdict, result.epsilon_lower) == (Verdict.INCONCLUSIVE, 0)
    assert "repeats" in str(result)


@pytest.mark.slow
def test_the_dtype_of_a_batch_is_no_outcome_of_its_rows():
    def clamped(x, rng, size):
        return np.array([max(0, value) for value in x - 3 + rng.laplace(size=size)])

    runs = [audit(clamped, epsilon=1, pairs=UNIT, samples=600, alpha=1e-6, rng=seed) for seed in range(12)]
    assert {result.verdict for result in runs} == {Verdict.NOT_REFUTED}


@pytest.mark.parametrize(
    "packed",
    [
        np.array,
        lambda rows: np.array([[row, 1] for row in rows]),
        lambda rows: np.array([[1] * (row is None) + [0] for row in rows], dtype=object),
        lambda rows: pd.DataFrame({"count": rows}),
    ],
    ids=["objects", "rows of objects", "ragged", "frame"],
)
def test_one_rare_outcome_does_not_change_how_its_batch_is_read(packed):
    def rarely_nothing(x, rng, size):
        return packed([None if u < 0.001 * x else int(u < 0.5) for u in rng.random(size)])

    result = audit(rarely_nothing, epsilon=0.1, delta=0.01, pairs=UNIT, samples=10_000, alpha=1e-4, rng=0)
    assert result.verdict is Verdict.NOT_REFUTED


def test_a_nearly_constant_stream_is_no_repeat():
    result = audit(lambda x, rng, size: rng.random(size) < 0.002, epsilon=1, pairs=UNIT, samples=10**6, rng=0)
    assert result.verdict is Verdict.NOT_REFUTED


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"epsilon": -1}, "epsilon"),
        ({"epsilon": math.nan}, "epsilon"),
        ({"epsilon": None}, "epsilon"),
        ({"delta": 1}, "delta"),
        ({"alpha": 0}, "alpha"),
        ({"samples": 1.5}, "samples"),
        ({"budget": "soon"}, "budget"),
        ({"floats": "ignore"}, "floats"),
        ({"pairs": []}, "at least one pair"),
        ({"pairs": (0, 1)}, "two inputs"),
        ({"rng": -1}, "rng"),
        ({"workers": 0}, "workers"),
        ({"outputs": [0, 1]}, "declared inputs"),
        ({"claim": GaussianDP(1)}, "either"),
        ({"neighbours": madp_audit.Queries(sensitivity=0.5)}, "not a pair of the declared neighbours"),
    ],
)
def test_bad_arguments_are_refused_before_any_draw(change, cause):
    with pytest.raises(UsageError, match=cause):
        audit(lambda x: pytest.fail("drawn"), **{"epsilon": 1, "pairs": UNIT, **change})


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("epsilon", "verdict"), [(0.5, "not_refuted"), (0.01, "violated")])
def test_a_threshold_that_a_batch_shares_is_drawn_anew_for_each_row(epsilon, verdict, seed):
    def above(x, rng, size):
        return x + rng.laplace(0, 2, size) > rng.laplace(0, 2)

    result = audit(above, epsilon=epsilon, pairs=[(0, 1)], samples=10_000, alpha=1e-6, rng=seed)
    assert result.verdict == verdict
    assert "not independent" in result.notes[0]


def test_shared_noise_is_seen_even_if_loading_leaves_no_time_for_selection():
    delays = [1.5]

    def slow_to_start(x, rng, size):
        time.sleep(delays.pop() if delays else 0)
        return x + rng.normal(0, 0.8, size) + rng.normal(0, 0.6)

    result = audit(
        slow_to_start, epsilon=4.4, delta=1e-5, pairs=[(0, 1)], budget=2, alpha=1e-6, rng=0, workers=1
    )
    assert any("not independent" in note for note in result.notes)
