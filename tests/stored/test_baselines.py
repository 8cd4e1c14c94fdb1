"""Baselines of each format version, against the code that they were drawn from. They are never rewritten."""

import json
import shutil
from pathlib import Path

import pytest

from madp_audit.regression.baseline import effort_of, read_baseline
from madp_audit.regression.checking import run_check
from madp_audit.regression.effort import Effort, changed_power
from madp_audit.regression.project import Project

HERE = Path(__file__).parent
BASELINE = "privacy-baseline.json"
# The release that the claim reported-answer of version 1 is about, with many draws a call.
SURVEY = """
import numpy as np
def reported_answer(truth, rng, size):
    y = np.where(rng.random(size) < 1 / (1 + np.exp(-1)), truth, not truth)
    return {}
"""


def check(folder, *only, update=False):
    result = run_check(Project.load(folder), only=only, update=update, seed=0, workers=1)
    return result.exit_code, {finding.kind for claim in result.claims for finding in claim.findings}


@pytest.fixture
def survey(tmp_path):
    shutil.copytree(HERE / "v1", tmp_path, dirs_exist_ok=True)

    def survey(result="y"):
        (tmp_path / "survey.py").write_text(SURVEY.format(result))
        return tmp_path

    return survey


def test_version_1_passes_on_its_code_and_an_update_keeps_the_other_entries_whole(survey):
    folder = survey()
    before = read_baseline(folder / BASELINE)
    assert check(folder, "reported-answer", update=True) == (0, {"accepted"})
    after = read_baseline(folder / BASELINE)
    assert after.pop("reported-answer").snapshot
    assert after == {name: before[name] for name in ("vote-counts", "total-spending")}
    assert json.loads((folder / BASELINE).read_text())["format_version"] == 2


def test_version_1_shows_that_its_event_has_gone_blind(survey):
    assert check(survey(result="y[:, None]"), "reported-answer") == (
        1,
        {"outdated_baseline", "shape_changed"},
    )
    assert check(survey(result="y + 500"), "reported-answer") == (0, {"outdated_baseline"})


@pytest.mark.parametrize(
    ("samples", "drawn", "now", "fails"),
    [
        (None, 100_000, (None, None, 100_000), False),
        (None, 100_000, (500, None, 500), True),
        (None, 100_000, (None, 1, 20_000), True),
        (None, None, (500, None, 500), True),
        (None, None, (None, 1, 900), False),
        (None, 30_000, (None, 1, 5000), False),
        (None, 600_000, (None, 1, 50_000), False),
        (None, 600_000, (200_000, None, 200_000), True),
        (20_000, 20_000, (20_000, 1, 5000), False),
        (20_000, 20_000, (20_000, 1, 100), True),
        (20_000, 20_000, (None, 1, 5000), True),
        (20_000, 3000, (40_000, 1, 1000), False),
        (5_000_000, 1_000_000, (2_000_000, None, 2_000_000), True),
    ],
)
def test_version_1_shows_a_loss_of_power_where_it_can_be_sure(samples, drawn, now, fails):
    """`drawn` is a quarter of the leak's draws, and `now` has today's samples, seconds and draws."""
    entry = read_baseline(HERE / "v1" / BASELINE)["total-spending"]
    leak = drawn and entry.leak.model_copy(update={"draws": 4 * drawn - 24})
    today = Effort(samples=now[0] or (None if now[1] else now[2]), seconds=now[1], alpha=1e-6, draws=now[2])
    before = effort_of(entry.model_copy(update={"samples": samples, "leak": leak}), now[0], today)
    assert bool(changed_power(before, today)) == fails


@pytest.mark.slow
def test_version_2_opens_whole_and_passes_on_its_code(tmp_path):
    shutil.copytree(HERE / "v2", tmp_path, dirs_exist_ok=True)
    stored = json.loads((tmp_path / BASELINE).read_text())["claims"]
    for name, entry in read_baseline(tmp_path / BASELINE).items():
        assert entry.model_dump(exclude_unset=True) == stored[name]
    # These entries hold no traced spend, which an update would add.
    assert check(tmp_path) == (0, {"waived", "outdated_baseline"})
