import pytest

from madp_audit import trace
from tests.hiding_programs import CORRECT, FAULTY

# Many steps, or many numbers.
SLOW = ("wide", "descent", "langevin", "iteration", "training", "pooled", "best_", "tree", "mean_without")


def named(cases):
    return [pytest.param(name, marks=[pytest.mark.slow] * any(s in name for s in SLOW)) for name in cases]


def traced(case):
    samples = 2000 if case.verdict == "violated" else 100
    return trace(case.function, **case.arguments, samples=samples, alpha=1e-4, workers=1, rng=0)


@pytest.mark.parametrize("name", named(CORRECT))
def test_an_output_that_hides_its_noisy_values_is_not_accused(name):
    found = traced(CORRECT[name])
    assert found.verdict in ("not_refuted", "inconclusive"), found


@pytest.mark.parametrize("name", named(FAULTY))
def test_a_fault_that_is_hard_to_see_does_not_pass(name):
    case = FAULTY[name]
    found = traced(case)
    assert found.verdict == case.verdict if case.verdict else found.verdict != "not_refuted", found
