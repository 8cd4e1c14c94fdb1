import json
import subprocess
import sys

import pytest

from madp_audit.documents import to_text as to_json_text
from madp_audit.errors import UsageError
from madp_audit.maldp.designs import Design
from madp_audit.maldp.theorems import CLAIMS, run_theorems, unsettled
from madp_audit.maldp.theorems.catalogue import EXPERIMENTS
from madp_audit.maldp.theorems.config import ExperimentConfig
from madp_audit.maldp.theorems.results import to_text


@pytest.fixture(scope="module")
def quick():
    return run_theorems(quick=True, workers=1)


def verdicts(theorems, claim):
    return {check.setting: check.verdict for check in theorems.checks if check.id == claim}


@pytest.mark.slow
def test_every_claim_gets_verdicts_and_something_to_look_at(quick):
    assert [topic.id for topic in quick.topics] == list(CLAIMS)
    for topic in quick.topics:
        assert topic.checks and all(check.finding for check in topic.checks)
        assert topic.plots or topic.maps or topic.tables
        assert all(len(row) == len(table.header) for table in topic.tables for row in table.rows)
    assert "nan" not in to_json_text(quick.to_json())
    assert "exponent of C" in to_text(quick, details=True) and "exponent of C" not in to_text(quick)


@pytest.mark.slow
def test_large_effects_are_found(quick):
    assert verdicts(quick, "gaussian-vs-laplace")["exact, delta 1e-05, D = 4, H = 5"] == "contradicted"
    assert verdicts(quick, "uniform-regret")["exact, with noise wide enough for its delta"] == "contradicted"
    assert list(verdicts(quick, "reward-exploration").values()) == ["contradicted", "supported"]
    assert "contradicted" not in verdicts(quick, "epsilon-monotonicity").values()
    assert set(verdicts(quick, "confidence-set").values()) == {"supported"}


@pytest.mark.slow
def test_our_questions_never_count_against_the_talk(quick):
    ours = {(check.id, check.setting) for check in quick.checks if check.control}
    assert {check.id for check in quick.checks if not check.control}.isdisjoint(
        {"action-rule", "regret-formula"}
    )
    for setting in verdicts(quick, "gaussian-vs-laplace"):
        assert (("gaussian-vs-laplace", setting) in ours) == (not setting.startswith("textbook, delta 1e-05"))
    assert to_text(quick).index("OUR OWN QUESTIONS") < to_text(quick).index("action-rule:")


@pytest.mark.slow
def test_each_check_that_is_withheld_exists_and_says_why(quick):
    findings = {(check.id, check.setting): check.finding for check in quick.checks}
    assert all(findings[key].endswith(unsettled.REASON) for key in unsettled.IF_QUICK)


def test_a_setting_of_ones_own_is_what_gets_trained():
    design = Design(
        epsilon=[0.5, 8], learner="pooled", env="riverswim", nodes=2, horizon=3, episodes=10**7, seeds=12
    )
    found = run_theorems(quick=True, design=design, workers=1)
    assert [topic.id for topic in found.topics] == ["epsilon-monotonicity", "sublinear-regret"]
    assert all(check.control for check in found.checks)
    assert [each.name for each in found.checks[0].comparisons] == ["epsilon 8 against 0.5"]
    assert found.checks[0].comparisons[0].effect.value < 1
    assert "riverswim with 1 agent, 2 states" in found.method[0] and "consensus" in " ".join(found.method)


@pytest.mark.slow
def test_a_disconnected_graph_is_reported_as_not_converging(quick):
    outcomes = {setting.split()[0]: verdict for setting, verdict in verdicts(quick, "consensus").items()}
    assert outcomes["disconnected"] == "contradicted"
    assert "contradicted" not in (outcomes["ring"], outcomes["random"])


@pytest.mark.slow
def test_one_claim_on_two_workers_gives_the_same_numbers(quick):
    command = [sys.executable, "-m", "madp_audit", "theorems", "--quick", "--only", "action-rule"]
    done = subprocess.run([*command, "--workers", "2", "--json"], capture_output=True, text=True, check=True)
    expected = json.loads(to_json_text(quick.to_json()))["topics"][CLAIMS.index("action-rule")]
    assert json.loads(done.stdout)["topics"] == [expected]


def test_the_full_run_gives_every_learner_at_least_thirty_seeds():
    config = ExperimentConfig(quick=False, alpha=0.05)
    assert min(arm.seeds for experiment in EXPERIMENTS for arm in experiment.arms(config).values()) >= 30


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"only": ["concensus"]}, "did you mean 'consensus'"),
        ({"alpha": 0.7}, "below 0.5"),
        ({"seed": -1}, "seed"),
        ({"workers": 0}, "workers"),
    ],
)
def test_bad_input_is_refused_before_any_training(options, cause):
    with pytest.raises(UsageError, match=cause):
        run_theorems(**options)
