import datetime
import json
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from madp_audit.errors import UsageError
from madp_audit.neighbours.inputs import decode_input, encode_input


def round_trip(value):
    return decode_input(json.loads(json.dumps(encode_input(value), allow_nan=False)))


atoms = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(),
    st.sampled_from(["", "nan", "$tuple", "\ud800"]),
    st.binary(),
    st.dates(),
    st.fractions(),
)
nested = st.recursive(
    atoms,
    lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(atoms, inner),
    max_leaves=8,
)


@settings(derandomize=True, deadline=None, max_examples=80)
@given(nested)
def test_types_order_and_signs_survive(value):
    assert repr(round_trip(value)) == repr(value)


@pytest.mark.parametrize(
    "value",
    [
        {1, "a"},
        frozenset({(1, 2)}),
        range(1, 9, 2),
        1j,
        bytearray(b"a"),
        datetime.datetime(2020, 1, 2, 3, tzinfo=datetime.UTC),
        np.float32(0.1),
        np.uint64(2**64 - 1),
    ],
)
def test_other_values_survive(value):
    assert (type(round_trip(value)), round_trip(value)) == (type(value), value)


@pytest.mark.parametrize(
    "array",
    [
        np.array([[0.1, np.nan]], dtype="f4"),
        np.zeros((0, 3), dtype=int),
        np.array(True),
        np.array(["a", "bc"]),
        np.array(["2020-01-01"], dtype="datetime64[ns]"),
        np.array([None, "a"], dtype=object),
    ],
)
def test_arrays_survive(array):
    np.testing.assert_array_equal(round_trip(array), array, strict=True)


def test_pandas_objects_survive():
    frame = pd.DataFrame(
        {
            "age": pd.array([1, None], dtype="Int64"),
            "town": pd.Categorical(["a", "a"], categories=["b", "a"]),
            "name": ["x", None],
            "seen": pd.to_datetime(["2020-01-01", None]),
            3: [0.5, np.nan],
        }
    )
    for value in (frame, frame.iloc[:0], frame.set_index([3, "name"]).iloc[:1]):
        pd.testing.assert_frame_equal(
            round_trip(value), value, check_index_type=False, check_column_type=False
        )
    series = pd.Series([1.5], index=["k"], name="pay")
    pd.testing.assert_series_equal(round_trip(series), series)


def test_an_unknown_object_is_described_but_never_rebuilt():
    document = encode_input([pickle.PickleError("x")])
    assert document == [{"$opaque": "PickleError('x')"}]
    with pytest.raises(UsageError, match="only as a description"):
        decode_input(document)


@pytest.mark.parametrize(
    "document",
    [
        {"$eval": "1"},
        {"$bytes": "zz"},
        {"$set": [[1]]},
        {"$array": {}},
        {"$array": {"dtype": "U999999999", "values": ["a"]}},
    ],
)
def test_a_damaged_input_is_refused(document):
    with pytest.raises(UsageError, match="cannot rebuild"):
        decode_input(document)
