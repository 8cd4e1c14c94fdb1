"""The rules that compare settings and verdicts."""

from dataclasses import replace

import pytest

from madp_audit import Verdict
from madp_audit.claims import ApproximateDP, GaussianDP, claim_to_json
from madp_audit.regression.baseline import Entry
from madp_audit.regression.changes import changed_account, changed_settings, changed_verdict
from madp_audit.regression.effort import Effort
from madp_audit.regression.runner import Runner

CLAIM = ApproximateDP(1, 1e-6)
DECLARED = "{ noise = 'laplace', scale = 1, sensitivity = 1 }"
LISTED = {"pairs": None, "neighbours": "{ kind = 'local', values = [0, 1] }"}


def entry(claim=CLAIM, samples=1000, **fields):
    effort = Effort(samples=samples, seconds=None, alpha=1e-6, draws=samples)
    usual = {"scope": {"pairs": [[0, 1]]}, "floats": "report", "waiver": False, "verdict": "not_refuted"}
    fields = usual | {"epsilon_upper": None, "leak": None} | fields
    return Entry(claim=claim_to_json(claim), samples=samples, effort=effort, **fields)


def kinds(findings):
    return [finding.kind for finding in findings]


# The stricter settings, the looser ones, and whether going from the looser to the stricter passes.
LOOSENINGS = {
    "epsilon": ({}, {"claim": ApproximateDP(1.1, 1e-6)}, True),
    "delta": ({}, {"claim": ApproximateDP(1, 1e-5)}, True),
    "delta for epsilon": ({}, {"claim": ApproximateDP(0.5, 1e-5)}, False),
    "kind of claim": ({}, {"claim": GaussianDP(0.1)}, False),
    "floats": ({"floats": "fail"}, {}, True),
    "outputs": ({"outputs": [0, 1]}, {}, True),
    "aux": ({}, {"scope": {"pairs": [[0, 1]], "aux": 1}}, False),
    "pairs": ({"scope": {"pairs": [[1, 0], [1, 2]]}}, {}, True),
    "neighbours": ({"scope": {"neighbours": {"a": 2}}}, {"scope": {"neighbours": {"a": 1}}}, False),
    "declared sensitivity": ({"scope": {"declared": {"s": 2}}}, {"scope": {"declared": {"s": 1}}}, False),
    "own sensitivity": ({"scope": {"mechanism": {"s": 2}}}, {"scope": {"mechanism": {"s": 1}}}, False),
    "own pairs": ({"scope": {}}, {}, False),
}


@pytest.mark.parametrize("setting", LOOSENINGS)
def test_each_loosening_fails_and_a_plain_tightening_passes(setting):
    *fields, plain = LOOSENINGS[setting]
    strict, loose = (entry(**each) for each in fields)
    assert changed_settings(strict, strict) == []
    assert kinds(changed_settings(strict, loose)) == ["loosened"]
    assert kinds(changed_settings(loose, strict)) == ["outdated_baseline" if plain else "loosened"]


@pytest.mark.parametrize(
    ("before", "now", "expected"),
    [
        (1.0, 1.0000001, []),
        (1.0, 1.00001, ["accounted_rose"]),
        (1.0, None, ["accounted_rose"]),
        (1.0, 0.99999, ["outdated_baseline"]),
        (None, 1.0, ["outdated_baseline"]),
    ],
)
def test_the_accounted_epsilon_is_compared_to_six_digits(before, now, expected):
    assert kinds(changed_account(entry(epsilon_upper=before), entry(epsilon_upper=now))) == expected


COUNTED, BY_LAW = {"outputs": [0, 1]}, {"epsilon_upper": 0.9}
# The verified entry, what differs today, and whether losing `verified` then fails.
DROPS = {
    "counted, by chance": (COUNTED, {}, False),
    "counted on more draws, by chance": (COUNTED, {"samples": 2000}, False),
    "counted on fewer draws": (COUNTED, {"samples": 900}, True),
    "counted for a tighter claim": (COUNTED, {"claim": ApproximateDP(0.9)}, True),
    "counted over more outputs": (COUNTED, {"outputs": [0, 1, 2]}, True),
    "counted on other code": (COUNTED, {"outputs_changed": True}, True),
    "no longer counted": (COUNTED, {"bounded": False}, True),
    "by a law": (BY_LAW, {}, True),
    "by a waived law, by chance": (BY_LAW | {"waiver": True}, {}, False),
}


@pytest.mark.parametrize("drop", DROPS)
def test_losing_verified_fails_unless_it_may_be_chance(drop):
    fields, today, fails = DROPS[drop]
    seen = {name: today.get(name, usual) for name, usual in (("bounded", True), ("outputs_changed", False))}
    now = entry(**fields | {name: value for name, value in today.items() if name not in seen})
    assert kinds(changed_verdict(entry(verdict="verified", **fields), now, **seen)) == ["unverified"] * fails
    assert changed_verdict(entry(**fields), now, **seen) == []


def test_a_counted_proof_that_other_code_loses_fails_until_it_is_accepted(release, accept, check):
    release("np.where(rng.random(size) < 0.6, x, 1 - x)", outputs=[0, 1], **LISTED)
    assert accept()["a"]["verdict"] == "verified"
    assert check() == (0, [])
    # The advantage falls, but one output is too rare to bound its ratio.
    release("np.where(rng.random(size) < 0.9999, 0, 1)", outputs=[0, 1], **LISTED)
    assert check() == (1, ["outdated_baseline", "unverified"])
    assert accept()["a"]["verdict"] == "not_refuted"


@pytest.mark.parametrize(("upper", "expected"), [(1.01, (0, [])), (None, (1, ["unverified"]))])
def test_a_counted_proof_may_just_miss_but_not_vanish(upper, expected, release, accept, check, monkeypatch):
    audit, missed = Runner.audit, {"verdict": Verdict.NOT_REFUTED, "epsilon_upper": upper}
    release("np.where(rng.random(size) < 0.6, x, 1 - x)", outputs=[0, 1], **LISTED)
    accept()
    monkeypatch.setattr(Runner, "audit", lambda *given: replace(audit(*given), **missed))
    assert check() == expected


def test_a_law_that_proves_nothing_has_its_outputs_stored(release, accept):
    release("x + rng.laplace(0, 1, size)", declared=DECLARED, pairs=[[0, 0.5]], epsilon=0.7)
    entry = accept()["a"]
    assert (entry["verdict"], entry["epsilon_upper"], bool(entry["snapshot"])) == ("not_refuted", 1, True)


@pytest.mark.slow
def test_a_law_left_untested_gets_one_more_audit_unless_less_was_asked(release, accept, check, monkeypatch):
    audit = Runner.audit
    release("x + rng.laplace(0, 1, size)", declared=DECLARED)
    accept()
    monkeypatch.setattr(Runner, "audit", lambda *given: replace(audit(*given), verdict=Verdict.NOT_REFUTED))
    assert check() == (0, [])
    release("x + rng.laplace(0, 1, size)", declared=DECLARED, samples=19_000)
    assert check() == (1, ["outdated_baseline", "unverified"])


def test_moving_the_outputs_hides_no_loss_of_noise(release, accept, check):
    release("x + rng.laplace(0, 3, size)")
    accept()
    release("50 - 0.01 * (x + rng.laplace(0, 3, size))")
    assert check() == (0, ["outdated_baseline"])
    release("50 - 0.01 * (x + rng.laplace(0, 1.5, size))")
    assert check() == (1, ["leak_rose"])


def test_a_leak_in_another_number_fails(release, accept, check):
    release("np.array([x, 0]) + rng.laplace(0, 6, (size, 2))", samples=5000)
    accept()
    release("np.array([x, 5 * x]) + rng.laplace(0, 6, (size, 2))", samples=5000)
    assert check() == (1, ["leak_rose"])
