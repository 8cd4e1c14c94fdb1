"""Given observations lead to the verdict that they support, and to no other."""

import math
from dataclasses import replace

import pytest

from madp_audit import ApproximateDP, Local, Verdict
from madp_audit.auditing.attacks.columns import Column
from madp_audit.auditing.config import AuditConfig, Budget
from madp_audit.auditing.declarations.outputs import EmpiricalBound
from madp_audit.auditing.declarations.probing import LawTest
from madp_audit.auditing.events import Event
from madp_audit.auditing.observations import Observations, Repeat
from madp_audit.auditing.outcomes import Unread
from madp_audit.auditing.plan import Finding
from madp_audit.auditing.statistics.evidence import EventCounts
from madp_audit.auditing.statistics.ledger import Ledger
from madp_audit.mechanisms import Additive, Laplace
from madp_audit.verification.conclusion import Subject, conclude

PAIR = (0.0, 1.0)
RIGHT, TOO_LITTLE = Additive(Laplace(1.0), 1.0), Additive(Laplace(0.5), 1.0)
TESTED = LawTest(Ledger(0.001), [PAIR], draws=5000, inputs=list(PAIR))
UNTESTED = LawTest(Ledger(0.001), doubt="Too few draws.", draws=5, inputs=list(PAIR))
CUT = Unread(cut=frozenset({"y was not read."}))


def finding(hits, other_hits, draws=10_000, on_bits=False):
    return Finding(
        PAIR, Event(Column("y"), 0.5, None), EventCounts(hits, draws, other_hits, draws, 0.04), on_bits, False
    )


QUIET, LEAK, BIT_LEAK = finding(5000, 2000), finding(5000, 500), finding(5000, 0, on_bits=True)


def concluded(findings=(QUIET,), delta=0.0, floats="report", neighbours=None, declared=None, **seen):
    config = AuditConfig(
        ApproximateDP(1.0, delta), [PAIR], Budget(10**5), 0.05, floats, True, neighbours, None, declared
    )
    return conclude(Observations(config, list(findings), **{"pilot_draws": 2000} | seen), Subject("f"), 0)


@pytest.mark.parametrize(
    ("seen", "verdict"),
    [
        ({}, "not_refuted"),
        ({"findings": [QUIET, LEAK]}, "violated"),
        ({"findings": [LEAK], "delta": 0.4}, "not_refuted"),
        ({"findings": [finding(5000, 1800)]}, "not_refuted"),  # above the claim, but within the error
        ({"findings": [QUIET, BIT_LEAK]}, "not_refuted"),
        ({"findings": [QUIET, BIT_LEAK], "floats": "fail"}, "violated"),
        ({"findings": [LEAK, replace(QUIET, on_bits=True)], "floats": "fail"}, "violated"),
        ({"findings": [BIT_LEAK]}, "not_refuted"),
        ({"findings": [LEAK, BIT_LEAK]}, "violated"),
        ({"findings": [LEAK], "repeat": Repeat.WITHIN_RUN}, "inconclusive"),
        ({"findings": [LEAK], "repeat": Repeat.BETWEEN_RUNS}, "inconclusive"),
        ({"findings": [LEAK], "repeat": Repeat.BETWEEN_WORKERS}, "violated"),
        ({"repeat": Repeat.BETWEEN_WORKERS}, "inconclusive"),
        ({"findings": []}, "inconclusive"),
        ({"findings": [finding(9, 4, draws=20)]}, "inconclusive"),
        ({"pilot_draws": 8}, "inconclusive"),
        ({"raised_share": 0.9}, "inconclusive"),
        ({"raised_share": 0.8}, "not_refuted"),
        ({"failing_pairs": 1}, "inconclusive"),
        ({"unread": CUT}, "inconclusive"),
        ({"unread": Unread(skipped=CUT.cut)}, "not_refuted"),
        ({"findings": [LEAK], "unread": CUT, "raised_share": 0.95}, "violated"),
    ],
)
def test_the_verdict_of_the_draws(seen, verdict):
    assert concluded(**seen).verdict == verdict


@pytest.mark.parametrize(
    ("seen", "verdict"),
    [
        ({}, "verified"),
        ({"findings": [LEAK]}, "violated"),
        ({"law_test": None}, "not_refuted"),
        ({"law_test": UNTESTED}, "not_refuted"),
        ({"law_test": replace(TESTED, doubt="It clips.")}, "not_refuted"),
        ({"law_test": replace(TESTED, departure="no noise")}, "misdeclared"),
        ({"repeat": Repeat.BETWEEN_WORKERS}, "inconclusive"),
        ({"floats": "fail"}, "not_refuted"),
        ({"neighbours": Local([0.0, 1.0, 2.0])}, "not_refuted"),
        ({"unread": CUT}, "inconclusive"),
        ({"declared": Additive(Laplace(2.0), 1.0)}, "misdeclared"),  # the draws show more than it allows
        ({"declared": TOO_LITTLE}, "violated"),
        ({"declared": TOO_LITTLE, "law_test": UNTESTED}, "not_refuted"),
        ({"declared": TOO_LITTLE, "law_test": replace(TESTED, departure="more noise")}, "misdeclared"),
        ({"declared": Additive(Laplace(1.0), 2.0)}, "not_refuted"),
        ({"empirical": EmpiricalBound(None, undeclared="3")}, "misdeclared"),
    ],
)
def test_the_verdict_with_a_declared_law(seen, verdict):
    assert concluded(**{"declared": RIGHT, "law_test": TESTED} | seen).verdict == verdict


@pytest.mark.parametrize(
    ("seen", "verdict"),
    [
        ({"empirical": EmpiricalBound(1.0)}, "verified"),
        ({"empirical": EmpiricalBound(1.001)}, "not_refuted"),
        ({"empirical": EmpiricalBound(None)}, "not_refuted"),
        ({"empirical": EmpiricalBound(0.95), "repeat": Repeat.BETWEEN_WORKERS}, "inconclusive"),
        ({"empirical": EmpiricalBound(0.95), "unread": CUT}, "inconclusive"),
        ({"empirical": EmpiricalBound(0.95), "findings": [LEAK]}, "violated"),
    ],
)
def test_the_verdict_with_declared_outputs(seen, verdict):
    assert concluded(**seen).verdict == verdict


def test_the_bounds_are_on_real_numbers_and_at_the_claims_point():
    result = concluded([LEAK, BIT_LEAK], delta=0.1)
    assert math.log(0.4 / 0.05) - 0.15 < result.epsilon_lower < math.log(0.4 / 0.05)
    assert 0.5 - math.e * 0.05 - 0.02 < result.delta_lower < 0.5 - math.e * 0.05
    assert result.float_epsilon_lower > 6
    assert (result.verdict, result.witness.on_bits) == (Verdict.VIOLATED, False)


def test_what_was_skipped_or_cut_is_named():
    unread = Unread(frozenset({"y.a was cut."}), frozenset({"y._b was skipped."}))
    assert concluded(unread=unread).notes == ("y.a was cut.", "y._b was skipped.")
