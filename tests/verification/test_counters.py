"""A request number or a clock in the output neither accuses sound code nor hides a leak."""

import itertools
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from madp_audit import Command, Queries, Verdict, audit, replay

QUICK = {"epsilon": 1, "samples": 3000, "alpha": 1e-4, "rng": 0, "workers": 1}
UNIT = [(0.0, 1.0)]
STAMPS = {
    "a count": lambda n: n,
    "a countdown": lambda n: 1e6 - 0.25 * n,
    "a count that wraps": lambda n: n % 128,
    "a slow count": lambda n: n // 40,
    "a slow switch": lambda n: n // 38 % 2,
    "a clock": lambda n: time.perf_counter(),
    "text": lambda n: f"req-{n:05d}",
    "late in a text": lambda n: "7 " * 40 + str(n),
}


def stamped(stamp, scale):
    numbers = itertools.count()
    return lambda x, rng: {"request": stamp(next(numbers)), "value": x + rng.laplace(scale=scale)}


def stamped_batches(stamp, scale):
    calls, rows = itertools.count(), itertools.count()

    def release(x, rng, size):
        return np.column_stack(
            (stamp(next(calls), [next(rows) for _ in range(size)]), x + rng.laplace(0, scale, size))
        )

    return release


@pytest.mark.slow
@pytest.mark.parametrize("stamp", STAMPS)
def test_a_stamp_on_each_call_changes_no_verdict(stamp):
    sound, leaky = (audit(stamped(STAMPS[stamp], scale), pairs=UNIT, **QUICK) for scale in (1.1, 0.5))
    assert (sound.verdict, leaky.verdict) == (Verdict.NOT_REFUTED, Verdict.VIOLATED)
    assert sound.epsilon_lower > 0.4


@pytest.mark.slow
@pytest.mark.parametrize(
    "stamp",
    [
        lambda call, rows: np.array(rows) * 1e-9,
        lambda call, rows: np.full(len(rows), call * 1e-9),
        lambda call, rows: np.full(len(rows), call % 2),
    ],
)
def test_a_stamp_on_batches_changes_no_verdict(stamp):
    verdicts = [audit(stamped_batches(stamp, scale), pairs=UNIT, **QUICK).verdict for scale in (1.1, 0.5)]
    assert verdicts == [Verdict.NOT_REFUTED, Verdict.VIOLATED]


def test_the_place_of_a_row_in_its_batch_does_not_end_batching():
    assert not audit(stamped_batches(lambda call, rows: np.arange(len(rows)), 1.1), pairs=UNIT, **QUICK).notes


def test_a_secret_in_the_counter_itself_is_found():
    result = audit(lambda x, n=itertools.count(): 2 * next(n) + int(x), pairs=UNIT, **QUICK)  # noqa: B008
    assert result.verdict is Verdict.VIOLATED


def test_a_counter_does_not_mislead_the_search_for_a_pair():
    def release(scale, numbers):
        return lambda x, rng: [next(numbers), x[2] + rng.laplace(scale=scale)]

    sound, leaky = (audit(release(s, itertools.count()), neighbours=Queries(3), **QUICK) for s in (1.1, 0.1))
    assert (sound.verdict, leaky.verdict) == (Verdict.NOT_REFUTED, Verdict.VIOLATED)


def test_a_counter_does_not_blunt_an_attack_on_many_numbers():
    def bound(stamp):
        def release(x, rng):
            return np.append(x / 4 + rng.normal(size=16), stamp())

        return audit(release, pairs=UNIT, **QUICK | {"early_stop": False}).epsilon_lower

    assert bound(itertools.count().__next__) > 0.75 * bound(lambda: 0.0)


def test_a_replay_of_repaired_code_with_a_counter_is_not_accused():
    witness = audit(lambda x: {"request": int(x), "value": 0.0}, pairs=UNIT, **QUICK).witness
    for period in (8, 16, 64):
        repaired = stamped(lambda n, period=period: n // period % 2, 1.1)
        assert replay(witness, repaired, alpha=1e-4, rng=period).verdict is Verdict.NOT_REFUTED


SOURCE = """
import itertools, json, random, sys
numbers = itertools.count()
def release(x):
    return {{"id": next(numbers), "value": x + {scale} * (random.expovariate(1) - random.expovariate(1))}}
if __name__ == "__main__":
    for request in map(json.loads, sys.stdin):
        outputs = [release(request["input"]) for _ in range(request["size"])]
        print(json.dumps({{"id": request["id"], "outputs": outputs}}), flush=True)
"""


@pytest.mark.slow
@pytest.mark.parametrize(("scale", "verdict"), [(1.1, Verdict.NOT_REFUTED), (0.3, Verdict.VIOLATED)])
@pytest.mark.parametrize("where", ["interpreter", "program"])
def test_a_counter_in_another_process(tmp_path, monkeypatch, where, scale, verdict):
    monkeypatch.chdir(tmp_path)
    Path("job.py").write_text(SOURCE.format(scale=scale))
    target = "job.py:release" if where == "interpreter" else Command([sys.executable, "job.py"])
    python = sys.executable if where == "interpreter" else None
    result = audit(target, pairs=UNIT, python=python, **QUICK | {"samples": 1500, "alpha": 1e-6})
    assert result.verdict is verdict
    assert "took turns" in str(result)
