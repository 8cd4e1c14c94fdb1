"""Selection with far more draws than it can hold, which a small limit on memory stands in for."""

import numpy as np
import pytest

from madp_audit import audit
from madp_audit.auditing.selection import pilot


@pytest.fixture(autouse=True)
def small_memory(monkeypatch):
    monkeypatch.setattr(pilot, "_MOST_ROWS", 1500)


def rare_branch(x, rng, size):
    """Each of eight rare branches releases a number, and the last one x[1]. Others are marked with -inf."""
    y = np.full((size, 9), -np.inf)
    y[:, 0] = x[0] + rng.laplace(size=size)
    branch = rng.integers(1, 300, size)
    rows = np.flatnonzero(branch < 9)
    y[rows, branch[rows]] = x[1] * (branch[rows] == 8) + rng.laplace(size=len(rows))
    return y


def test_a_large_leak_in_a_rare_branch_beats_a_small_common_one():
    common, rare = ([0, 0], [0.2, 0]), ([0, 0], [0, 1])
    result = audit(
        rare_branch, epsilon=1.0, pairs=[common, rare], samples=600_000, alpha=1e-3, rng=0, floats="skip"
    )
    assert 0.4 < result.epsilon_lower <= 1
    assert "y[8]" in result.witness.description
