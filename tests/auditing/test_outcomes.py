import json
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from madp_audit import TargetError
from madp_audit.auditing.attacks.bits import lowest_bit
from madp_audit.auditing.binning import Gaps, cell_counts
from madp_audit.auditing.outcomes import Outcomes
from madp_audit.auditing.outcomes.hashing import outcome_hashes
from madp_audit.sources.draws import Draws
from madp_audit.sources.flatten import flatten

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3) | st.binary(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.tuples(inner)
        | st.dictionaries(st.text(max_size=2), inner, max_size=3)
    ),
    max_leaves=6,
)


@dataclass
class Release:
    total: float


@pytest.mark.slow
@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(VALUES, min_size=1, max_size=5))
def test_an_outcome_is_read_the_same_alone_in_a_batch_and_from_another_interpreter(values):
    batch = Outcomes.from_values(values)
    travelled = Outcomes.of(Draws.from_flat(json.loads(json.dumps([flatten(value) for value in values]))))
    numeric, facts = batch.column_counts()
    for row, value in enumerate(values):
        alone = Outcomes.from_values([value])
        assert outcome_hashes(alone)[0] == outcome_hashes(batch)[row]
        for name in [*numeric, *facts]:
            np.testing.assert_equal(alone.column(name)[0], batch.column(name)[row])
            np.testing.assert_equal(travelled.column(name)[row], batch.column(name)[row])


def test_what_a_reader_could_tell_apart_stays_apart():
    values = [
        *(1, 1.0, True, "1", b"1", None, [1], (1,), {1}, {"a": 1}, {"b": 1}, [1, 2], [2, 1], 0.0, -0.0),
        *(
            2**80,
            2**80 + 1,
            {"a": 1, "b": 1},
            {"b": 1, "a": 1},
            ValueError("a"),
            ValueError("b"),
            KeyError("a"),
        ),
        *(np.array([1]), np.array([1], dtype=np.int8), np.array([[1]]), Release(1.0), pd.Series([1], ["a"])),
        pd.DataFrame({"a": [1]}),
        *(b"a long line of text", "a long line of text", "01" * 20, "10" * 20, [0, 1] * 20),
    ]
    assert len(set(outcome_hashes(Outcomes.from_values(values)).tolist())) == len(values)


def test_what_a_pandas_object_carries_unprinted_is_read():
    grouped = pd.DataFrame({"n": [1, 9]}, index=pd.MultiIndex.from_tuples([("x", "rare"), ("x", "common")]))
    column = pd.DataFrame({"group": pd.Categorical(["common"], categories=["common", "rare"])})
    noted = pd.Series([1])
    noted.attrs["rows"] = 5
    for value, facts in (
        (grouped, []),
        (grouped[1:], ["y has the unused labels 'rare'", "y['n'] has the unused labels 'rare'"]),
        (column, ["y['group'] has the unused labels 'rare'"]),
        (noted, ["y has attrs {'rows': 5}"]),
    ):
        found = Outcomes.from_values([value]).layouts[0].facts
        assert sorted(fact for fact in found if "unused" in fact or "has attrs" in fact) == facts


@pytest.mark.parametrize("dtype", [bool, np.int32, np.float32, float])
def test_a_batch_is_read_as_its_rows_are(dtype):
    draws = np.arange(12).reshape(2, 3, 2).astype(dtype)
    assert (outcome_hashes(Outcomes.from_array(draws)) == outcome_hashes(Outcomes.from_values(draws))).all()


def test_outputs_past_the_limits_are_refused():
    endless = []
    endless.append(endless)
    with pytest.raises(TargetError, match="64 levels"):
        Outcomes.from_values([endless])
    with pytest.raises(TargetError, match="1,000,000"):
        Outcomes.from_values([np.zeros(1_000_001)])


def test_the_lowest_set_bit():
    np.testing.assert_equal(
        lowest_bit(np.array([12.0, -0.75, 1 + 2**-52, 5e-324, 0.0, np.inf])),
        [2, -2, -52, -1074, np.nan, np.nan],
    )


@settings(max_examples=80, derandomize=True, deadline=None)
@given(st.lists(st.floats(), min_size=1, max_size=20))
def test_every_different_value_gets_a_cell_of_its_own(values):
    values = np.array([value for value in values if abs(value) != np.finfo(float).max] + [0.0])
    counts = cell_counts(values, Gaps(values, 0.0).even(100))
    assert sorted(counts[counts > 0]) == sorted(np.unique(values, return_counts=True)[1])
