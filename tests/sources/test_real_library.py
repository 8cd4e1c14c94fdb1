"""OpenDP, whose measurements can be neither seeded nor pickled, and run in native code."""

import pytest

from madp_audit import Local, audit

dp = pytest.importorskip("opendp.prelude")

# The draws differ from run to run, so the chance of a false alarm must be negligible.
SETTINGS = {"samples": 1500, "alpha": 1e-9}


@pytest.fixture(scope="module")
def response():
    dp.enable_features("contrib")
    return dp.m.make_randomized_response(["yes", "no"], prob=0.9)


def test_its_own_claim_stands_and_a_far_smaller_one_falls(response):
    stated, answers = response.map(1), Local(["yes", "no"])
    result = audit(response, epsilon=stated, neighbours=answers, **SETTINGS)
    assert result.verdict == "not_refuted"
    assert stated / 3 < result.epsilon_lower < stated
    assert audit(response, epsilon=stated / 3, neighbours=answers, **SETTINGS).verdict == "violated"
