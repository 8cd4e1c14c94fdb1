import json
import math
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from madp_audit import UsageError
from madp_audit.claims import ApproximateDP, GaussianDP, ZeroConcentratedDP
from madp_audit.documents import to_text, write_atomically
from madp_audit.text import lower_text, upper_text
from madp_audit.verification.verdict import decide


@settings(max_examples=200, derandomize=True)
@given(st.floats(0, 1e300))
def test_printed_bounds_are_still_bounds(value):
    assert float(lower_text(value)) <= value <= float(upper_text(value))


def test_the_first_finding_that_applies_decides():
    names = ["refuted", "misdeclared", "proved", "powerless"]
    verdicts = [decide(**{name: i >= first for i, name in enumerate(names)}) for first in range(5)]
    assert verdicts == ["violated", "misdeclared", "verified", "inconclusive", "not_refuted"]
    assert [verdict.exit_code for verdict in verdicts] == [1, 1, 0, 3, 0]


def test_documents_are_strict_json():
    assert json.loads(to_text({"a": np.array([math.inf, 1.5])})) == {"a": ["inf", 1.5]}


def test_a_failed_write_leaves_nothing_behind(tmp_path):
    (tmp_path / "taken").mkdir()
    with pytest.raises(UsageError, match="cannot write"):
        write_atomically(tmp_path / "taken", "text")
    assert [path.name for path in tmp_path.iterdir()] == ["taken"]


def test_the_package_and_its_command_line_load_without_numpy():
    program = "import sys, madp_audit.cli.main; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


@pytest.mark.parametrize("kind", [ApproximateDP, GaussianDP, ZeroConcentratedDP])
def test_a_claim_is_printed_without_rounding(kind):
    assert "1.0986123" in str(kind(1.0986123))
