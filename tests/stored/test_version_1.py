"""Files as users stored them. They are never rewritten: a change that fails here needs a migration."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from madp_audit import Verdict, Witness, replay
from madp_audit.auditing.attacks import score_from_json
from madp_audit.auditing.checkpoint import Checkpoint
from madp_audit.auditing.outcomes import Outcomes
from madp_audit.auditing.statistics.ledger import Ledger
from madp_audit.regression.baseline import read_baseline
from madp_audit.regression.config import read_config

STORED = Path(__file__).parent / "v1"
OUTPUTS = [{"a": [0.75, 2], "b": "n=12"}, {"a": [2.0, 2, -1], "c": 7}, KeyError("a")]


def stored(name):
    return json.loads((STORED / name).read_text())


def test_a_witness_opens_whole_and_replays():
    witness = Witness.load(STORED / "witness.json")
    expected = stored("witness.json")
    assert witness.to_json() == expected | {"epsilon_lower": pytest.approx(expected["epsilon_lower"])}
    assert replay(witness, rng=0).verdict is Verdict.VIOLATED


@pytest.mark.parametrize("case", stored("scores.json"), ids=lambda case: case["score"]["kind"])
def test_a_score_keeps_its_meaning(case):
    values = score_from_json(case["score"], None, (0, 1))(Outcomes.from_values(OUTPUTS))
    np.testing.assert_equal(values, [float(value) for value in case["values"]])


def test_a_checkpoint_keeps_its_counts():
    settings = stored("checkpoint.json")["settings"]
    state = Checkpoint(STORED / "checkpoint.json", settings).load([], None, Ledger(float(settings["alpha"])))
    evidence = state.tallies[0].findings()[0].evidence
    assert (evidence.hits, evidence.other_hits, evidence.draws) == (999, 352, 1998)


def test_settings_and_their_baseline_open(tmp_path):
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    claims = read_config(tmp_path / "privacy.toml").claims
    baseline = read_baseline(tmp_path / "privacy-baseline.json")
    assert set(claims) == set(baseline) == {"total-spending", "vote-counts", "reported-answer"}
    assert all(entry.leak for entry in baseline.values())
