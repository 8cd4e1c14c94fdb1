import math

import pytest

from madp_audit import trace
from tests.traced_programs import CORRECT, FAULTY


def traced(case, seed=0):
    samples = 2000 if case.verdict == "violated" else 100
    return trace(case.function, **case.arguments, samples=samples, alpha=1e-4, workers=1, rng=seed)


def assert_spends(found, case):
    if case.spends is not None:
        assert found.epsilon_spent == pytest.approx(case.spends, rel=0.01, abs=1e-4)


@pytest.mark.parametrize("name", CORRECT)
def test_correct_code_is_not_accused(name):
    case = CORRECT[name]
    found = traced(case)
    assert found.verdict in ([case.verdict] if case.verdict else ["not_refuted", "inconclusive"]), found
    assert_spends(found, case)
    assert (found.epsilon_spent is None) == (found.verdict == "inconclusive") == bool(found.cause)


@pytest.mark.slow
@pytest.mark.parametrize("name", FAULTY)
def test_faulty_code_fails_and_its_place_is_named(name):
    case = FAULTY[name]
    found = traced(case)
    assert found.verdict == case.verdict, found
    assert_spends(found, case)
    assert "traced_programs.py:" in found.cause
    if found.verdict == "overspent":
        assert found.epsilon_spent > found.epsilon
        assert math.fsum(line.share for line in found.lines) in (pytest.approx(1), 0)
