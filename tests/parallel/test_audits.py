"""Whole audits: wherever and in however many sittings they run, the answer is the same."""

import json
import shutil
import threading
from pathlib import Path

import numpy as np
import pytest

from madp_audit import Interrupted, Queries, TargetError, UsageError, audit

SEARCH = {"epsilon": 1.0, "neighbours": Queries(integer=True), "samples": 4000, "rng": 5}
PAIR = {"epsilon": 1.0, "pairs": [(0, 1)], "samples": 200_000, "rng": 5, "workers": 1}


def laplace(x, rng, size):
    return x + rng.laplace(size=size)


def press_ctrl_c_part_way(update):
    if update.stage == "certifying" and update.done > 0.3 * update.total:
        raise KeyboardInterrupt


def test_two_workers_give_the_result_of_one():
    alone = audit(laplace, workers=1, **SEARCH).to_json()
    assert audit(laplace, workers=2, **SEARCH).to_json() == alone
    assert audit(laplace, workers=1, **SEARCH | {"rng": 6}).witness.to_json() != alone["witness"]


def test_a_target_that_cannot_be_pickled_is_still_audited():
    lock, rng = threading.Lock(), np.random.default_rng(0)

    def guarded(x):
        with lock:
            return x + rng.laplace(scale=0.3)

    assert audit(guarded, **PAIR | {"workers": 2}).verdict == "violated"


@pytest.fixture(scope="module")
def stopped_early(tmp_path_factory):
    checkpoint = tmp_path_factory.mktemp("stopped") / "state.json"
    with pytest.raises(Interrupted) as caught:
        audit(laplace, checkpoint=checkpoint, progress=press_ctrl_c_part_way, **PAIR)
    return checkpoint, caught.value.result


@pytest.fixture
def checkpoint(stopped_early, tmp_path):
    return Path(shutil.copy(stopped_early[0], tmp_path))


def test_an_interrupt_gives_a_bound_and_resuming_counts_each_draw_once(stopped_early, checkpoint):
    so_far, updates = stopped_early[1], []
    resumed = audit(laplace, checkpoint=checkpoint, progress=updates.append, **PAIR)
    whole = audit(laplace, **PAIR)
    assert so_far.interrupted
    assert 0 < so_far.epsilon_lower < whole.epsilon_lower
    assert so_far.draws < resumed.draws == whole.draws
    assert resumed.witness.evidence == whole.witness.evidence
    assert {update.stage for update in updates} == {"certifying", "tracing"}
    assert "epsilon >= 0.9" in [update for update in updates if update.stage == "certifying"][-1].detail
    assert not checkpoint.exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"mechanism": lambda x, rng, size: laplace(x, rng, size)}, "target"),
        ({"epsilon": 2.0}, "claim"),
        ({"pairs": [(0, 2)]}, "inputs"),
        ({"samples": 300_000}, "budget"),
        ({"alpha": 0.5}, "alpha"),
        ({"early_stop": False}, "options"),
        ({"rng": 6}, "seed"),
    ],
)
def test_resuming_with_other_settings_is_refused(checkpoint, change, named):
    saved = checkpoint.read_bytes()
    with pytest.raises(UsageError, match=f"the {named} changed"):
        audit(**{"mechanism": laplace, "checkpoint": checkpoint} | PAIR | change)
    assert checkpoint.read_bytes() == saved


@pytest.mark.slow
@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[: len(text) // 2], "damaged"),
        (lambda text: text.replace('"looks"', '"books"'), "damaged"),
        (lambda text: json.dumps(json.loads(text) | {"format_version": 99}), "upgrade"),
    ],
)
def test_a_damaged_or_newer_checkpoint_is_refused_and_kept(checkpoint, damage, message):
    damaged = damage(checkpoint.read_text())
    checkpoint.write_text(damaged)
    with pytest.raises(UsageError, match=message):
        audit(laplace, checkpoint=checkpoint, **PAIR)
    assert checkpoint.read_text() == damaged


def endless_nest(x):
    nest = []
    nest.append(nest)
    return nest


@pytest.mark.parametrize(
    ("mechanism", "limit"),
    [
        (lambda x: np.zeros(1_000_001), "1,000,000"),
        (lambda x: "a" * 1_000_001, "1,000,000"),
        (lambda x: iter(int, 1), "1,000,000"),
        (endless_nest, "64 levels"),
    ],
)
def test_an_output_past_a_limit_is_refused_at_the_first_draw(mechanism, limit):
    calls = []
    with pytest.raises(TargetError, match=f"past the limit of {limit}"):
        audit(lambda x: calls.append(x) or mechanism(x), **PAIR)
    assert len(calls) == 1
