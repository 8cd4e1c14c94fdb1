"""Whatever a mechanism returns, there is a verdict, and one that ignores its input is not accused."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from madp_audit import Witness, audit, privacy_loss

NUMBERS = st.sampled_from(
    [
        lambda rng: rng.normal(),
        lambda rng: rng.standard_cauchy() * 1e305,
        lambda rng: rng.normal() * 1e-320,
        lambda rng: 1e15 + rng.normal(),
        lambda rng: int(rng.integers(3)),
        lambda rng: int(rng.integers(2**62)) ** 3,
        lambda rng: rng.choice([np.nan, np.inf, -np.inf, -0.0, np.finfo(float).max]),
        lambda rng: f"id {rng.integers(10**6)}",
        lambda rng: rng.normal(size=rng.integers(3)),
        lambda rng: None,
        lambda rng: 1.5,
    ]
)


def combined(inner):
    parts = st.lists(inner, min_size=2, max_size=3)
    return (
        parts.map(lambda makers: lambda rng: [make(rng) for make in makers])
        | parts.map(lambda makers: lambda rng: makers[rng.integers(len(makers))](rng))
        | parts.map(lambda makers: lambda rng: makers[int(rng.random() < 0.01)](rng))
        | inner.map(lambda make: lambda rng: {rng.integers(500): make(rng)})
    )


@pytest.mark.slow
@pytest.mark.filterwarnings("error::RuntimeWarning")
@settings(max_examples=10, derandomize=True, deadline=None, database=None)
@given(st.recursive(NUMBERS, combined, max_leaves=5), st.sampled_from([5, 60, 2200]))
def test_any_output(make, samples):
    def mechanism(x, rng):
        with np.errstate(all="ignore"):
            return make(rng)

    result = audit(mechanism, epsilon=0, pairs=[(0, 1)], samples=samples, alpha=1e-6, rng=0, floats="fail")
    assert result.verdict in ("not_refuted", "inconclusive")
    assert str(Witness.from_json(result.witness.to_json()).event()) == result.witness.description
    assert all(cell.low == 0 for cell in privacy_loss(mechanism, 0, 1, samples=200, alpha=1e-6, rng=0).cells)
