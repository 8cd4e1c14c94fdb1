"""The trace beside an audit, in a search, and in another interpreter; and its hooks."""

import os
import random
import sysconfig
import threading
import venv
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from madp_audit import AddRemove, Command, Numbers, UsageError, assert_private, audit, replay, trace
from madp_audit.mechanisms import Additive, Laplace
from madp_audit.verification import traced

LARGE = {"epsilon": 8, "delta": 1e-6, "pairs": [(0, 1)], "samples": 2000, "alpha": 1e-4, "rng": 0}


def gaussian(scale):
    return lambda x, rng: x + rng.normal(scale=scale)


@pytest.mark.parametrize(
    ("scale", "policy", "verdict", "traced_verdict"),
    [
        (0.6, "fail", "overspent", "overspent"),
        (0.6, "report", "inconclusive", "overspent"),
        (0.66, "fail", "not_refuted", "not_refuted"),
        (0.66, "report", "inconclusive", "not_refuted"),
        (0.6, "skip", "inconclusive", None),
    ],
)
def test_only_fail_lets_the_trace_decide(scale, policy, verdict, traced_verdict):
    result = audit(gaussian(scale), **LARGE, trace=policy)
    assert (result.verdict, result.trace and result.trace.verdict) == (verdict, traced_verdict)


def test_reporting_a_trace_leaves_the_audit_as_it_was():
    results = [audit(gaussian(3), **LARGE | {"epsilon": 1}, trace=policy) for policy in ("report", "skip")]
    assert results[0].to_json() | {"trace": None} == results[1].to_json()


def test_a_failed_assertion_saves_a_witness_that_replays():
    with pytest.raises(AssertionError, match="moves by 1 and its noise pays for") as failure:
        assert_private(gaussian(0.6), **LARGE, trace="fail")
    path = str(failure.value).split("madp_audit.replay('")[1].split("'")[0]
    assert [replay(path, gaussian(scale)).verdict for scale in (0.6, 0.66)] == ["overspent", "not_refuted"]


@pytest.mark.parametrize("policy", ["report", "fail"])
def test_a_failure_of_the_trace_fails_no_audit(monkeypatch, policy):
    monkeypatch.setattr(traced, "ledger_of", lambda spend: 1 / 0)
    result = audit(gaussian(4), **LARGE | {"epsilon": 1}, trace=policy)
    assert result.verdict == "not_refuted"
    assert "The trace failed: ZeroDivisionError" in str(result)


def test_a_lead_that_is_not_certified_keeps_a_pass_back():
    def slightly_wider(x, rng):
        return x + rng.laplace(scale=2 + x / 1000)

    found = {p: audit(slightly_wider, **LARGE | {"epsilon": 1}, trace=p) for p in ("report", "fail")}
    assert [result.verdict for result in found.values()] == ["not_refuted", "inconclusive"]
    assert "scale of the noise" in found["fail"].notes[0]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_the_search_climbs_to_a_pair_that_no_first_guess_has(seed):
    def per_value(values, rng):
        """A record weighs more for each other one like it. The third adds 5."""
        weight = sum(min(values.count(value), 3.5) * (2 < value < 4) for value in values)
        return weight + rng.laplace(scale=4.9)

    neighbours = AddRemove(Numbers(0, 10, integer=True), max_size=12)
    found = trace(per_value, epsilon=1.0, neighbours=neighbours, rng=seed, budget="60s")
    assert (found.verdict, found.epsilon_spent) == ("overspent", pytest.approx(5 / 4.9))
    assert found.runs < 10 * found.pairs_tried


@pytest.mark.parametrize(
    ("scale", "verdict"),
    [
        (lambda x: 1.0, "verified"),
        (lambda x: 0.999, "misdeclared"),
        (lambda x: 1 - 0.001 * (x > 50), "misdeclared"),
    ],
)
def test_a_declared_law_is_checked_exactly(scale, verdict):
    def release(x, rng, size):
        return x + rng.laplace(scale=scale(x), size=size)

    result = audit(
        release, epsilon=1, declared=Additive(Laplace(1.0), 1.0), alpha=1e-4, samples=20_000, rng=0
    )
    assert result.verdict == verdict
    assert verdict == "verified" or "0.999 times the declared noise" in result.departure


def samplers():
    owners = (np.random.Generator, np.random.RandomState, random.Random, type(stats.norm).__mro__[2])
    return [dict(vars(owner)) for owner in owners] + [random.gauss, np.random.laplace]


@pytest.mark.parametrize("error", [None, ValueError, KeyboardInterrupt])
def test_the_hooks_are_removed_also_after_an_error(error):
    before, during = samplers(), []

    def release(x, rng):
        during.append(samplers())
        if error:
            raise error
        return x + rng.normal()

    try:
        trace(release, epsilon=5, delta=1e-5, pairs=[(0, 1)])
    except KeyboardInterrupt:
        assert error is KeyboardInterrupt
    assert during[0] != before == samplers()


def test_another_thread_draws_plain_numbers_meanwhile():
    drawn = []

    def release(x, rng):
        thread = threading.Thread(target=lambda: drawn.append(np.random.default_rng(7).normal()))
        thread.start()
        thread.join()
        return x + rng.laplace()

    assert trace(release, epsilon=1, pairs=[(0, 1)]).epsilon_spent == 1
    assert {(type(value), value) for value in drawn} == {(float, np.random.default_rng(7).normal())}


def test_it_traces_in_an_interpreter_that_has_only_numpy(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    venv.create("bare", symlinks=True)
    packages = Path(sysconfig.get_path("purelib", vars={"base": "bare"}))
    for folder in Path(np.__file__).parents[1].glob("numpy*"):
        os.symlink(folder, packages / folder.name)
    Path("release.py").write_text(
        "import importlib.util, numpy\n"
        "assert not importlib.util.find_spec('madp_audit')\n"
        "rng = numpy.random.default_rng()\n"
        "def total(values):\n"
        "    return sum(values) + rng.laplace(scale=2)\n"
        "def mean(values):\n"
        "    return total(values) / 9, len(values)\n"
    )
    given = {"epsilon": 1, "pairs": [([1, 6], [1])], "python": "bare/bin/python", "workers": 1}
    found = trace("release.py:total", **given)
    assert found.cause == "release.py:5 moves by 6 and its noise pays for 2."
    assert trace("release.py:mean", **given, samples=500).verdict == "violated"


def test_a_program_cannot_be_traced():

    with pytest.raises(UsageError, match="only a Python function"):
        trace(Command(["true"]), epsilon=1, pairs=[(0, 1)])
