"""What is read of an output, and what the record says about the rest."""

import ast
import itertools
import json
import logging
import pickle
import sys
from collections import UserString
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from madp_audit.auditing.outcomes import Outcomes, Unread
from madp_audit.auditing.outcomes.alphabet import Alphabet
from madp_audit.auditing.outcomes.hashing import outcome_hashes
from madp_audit.sources import flatten
from madp_audit.sources.draws import Draws

ROWS = np.arange(16.0).reshape(8, 2)


class Hidden:
    def __init__(self, value):
        self._value = value


class Terse(Hidden):
    def __repr__(self):
        return "Terse()"


class Abridged(Hidden):
    def __repr__(self):
        return "[1, 2, ..., 9]"


class Labelled(Hidden):
    def __init__(self, value):
        self.label, self._value, self._cache = "mean", value, None


class Printing(Labelled):
    def __repr__(self):
        return f"Printing({self._value})"


class Convertible(Labelled):
    def __array__(self, dtype=None, copy=None):
        return np.array([self._value])


class Interfaced(Hidden):
    @property
    def __array_interface__(self):
        self._array = np.array([self._value])
        return self._array.__array_interface__


class Floating(Hidden):
    def __float__(self):
        return float(self._value)


class Iterated(Hidden):
    def __iter__(self):
        yield self._value


class Failing(Hidden):
    def __array__(self, dtype=None, copy=None):
        raise RuntimeError("not on this device")


class Predictor:
    def __init__(self, weight):
        self.weight, self.itself = weight, self

    def __call__(self, row):
        return self.weight * row


class Nested(Labelled):
    @property
    def model(self):
        return Predictor(self._value)


class Noisy(float):
    pass


class Refusal:
    pass


@dataclass
class Total:
    value: float


def carrying(value, **attributes):
    vars(value).update(attributes)
    return value


def caused_by(cause):
    error = RuntimeError("the query failed")
    error.__cause__ = cause
    return error


def closure(x):
    return lambda: x


def differ(first, second):
    return len(set(outcome_hashes(Outcomes.from_values([first, second])).tolist())) == 2


HOLDERS = {
    **{
        kind.__name__: kind
        for kind in (Printing, Convertible, Interfaced, Floating, Iterated, Predictor, Nested)
    },
    "UserString": lambda x: UserString(f"total {x}"),
    "middle bit in an array": lambda x: np.array([2**63 + x * 2**33], dtype=np.uint64),
    "bound method": lambda x: Predictor(x).__call__,
    "partial": lambda x: partial(np.add, np.arange(2000) + x * (np.arange(2000) == 1000)),
    "buffer": lambda x: pickle.PickleBuffer(bytes([7, x])),
    "subclass of float": lambda x: carrying(Noisy(1.5), exact=x),
    "attribute beside the fields": lambda x: carrying(Total(1.5), exact=x),
    "long message": lambda x: ValueError("a" * 700 + str(x)),
    "offset in a message": lambda x: ValueError(f"a bad byte at 0x{x}"),
    "list in an error": lambda x: carrying(ValueError("bad rows"), rows=[x]),
    "cause of an error": lambda x: caused_by(KeyError(x)),
    "middle bit": lambda x: 2**499 + x * 2**250,
    "middle bit below zero": lambda x: -(2**499) - x * 2**250,
    "late decimal": lambda x: Decimal(f"1.{'3' * 30}{x}5"),
    "fraction": lambda x: Fraction(10**30 + 3 * x, 3 * 10**30 + 1),
    "nanosecond": lambda x: pd.Timestamp(2024, 1, 1, nanosecond=x),
    "name of a nested series": lambda x: [pd.Series([1.0], name=f"{x} rows")],
    "unused category": lambda x: pd.Categorical(["a"], categories=["a", f"b{x}"]),
    "sparse matrix": lambda x: sparse.csr_array([[1.0, x]]),
    "matrix": lambda x: sparse.csr_matrix([[1.0, x]]).todense(),
    "pipeline": lambda x: make_pipeline(StandardScaler(), Ridge()).fit(ROWS, np.full(8, x)),
    "forest": lambda x: RandomForestRegressor(1, random_state=0).fit(ROWS, np.full(8, x)),
    "boosting": lambda x: HistGradientBoostingRegressor(max_iter=1, random_state=0).fit(ROWS, np.full(8, x)),
    "clusters": lambda x: KMeans(1, n_init=1, random_state=0).fit(ROWS + x),
}


@pytest.mark.parametrize("name", HOLDERS)
def test_a_value_is_read_whatever_holds_it(name):
    make = HOLDERS[name]
    assert differ(make(0), make(1))
    assert not differ(make(1), make(1))
    assert not Outcomes.from_values([make(0)]).unread.cut


@pytest.mark.parametrize("make", [Hidden, Terse, Abridged, Failing, closure, lambda x: object()])
def test_an_opaque_part_is_named_wherever_it_stands(make):
    (alone,) = Outcomes.from_values([make(1)]).unread.cut
    (nested,) = Outcomes.from_values([{"mean": 1.5, "parts": [0, make(1), make(2)]}]).unread.cut
    assert nested == alone.replace(" y,", " y['parts'][*],").replace(" y ", " y['parts'][*] ") != alone


@pytest.mark.parametrize(
    "value", [1.5, "a" * 5000, Refusal(), np.mean, np.float32, logging.getLogger(), Total(1.0)]
)
def test_nothing_is_recorded_of_what_is_read_whole(value):
    assert Outcomes.from_values([value]).unread == Unread()


def test_what_a_rule_skips_is_named_and_tells_no_outcomes_apart():
    masked = np.ma.array([1.0, 2.0], mask=[False, True])
    outcomes = Outcomes.from_values([{"model": Labelled(1)}, masked])
    assert outcomes.unread == Unread(
        skipped=frozenset(
            {
                "The private attributes _cache and _value of y['model'] were not read.",
                "The data under the mask of y were not read.",
            }
        )
    )
    assert not differ(Labelled(0), carrying(Labelled(1), _rows=5))
    assert not differ(*(KNeighborsRegressor().fit(ROWS + x, np.full(8, x)) for x in (0, 1)))


def test_addresses_and_the_order_of_a_set_tell_no_outcomes_apart():
    first, second = Refusal(), Refusal()
    assert not differ(f"{'a' * 40} {first}", f"{'a' * 40} {second}")
    assert not differ(ValueError(f"{'a' * 600} {first}"), ValueError(f"{'a' * 600} {second}"))
    # These differ in a middle bit only, and have the same hash, so a set keeps them in order of arrival.
    twins = [2**300, 2**300 + (2**61 - 1) * 2**100]
    assert not differ({twins[0], twins[1]}, {twins[1], twins[0]})


def test_the_record_survives_every_way_of_passing_outcomes_on():
    values = [Hidden(1), 2.0, Labelled(3)]
    outcomes = Outcomes.from_values(values)
    assert outcomes.unread.cut
    assert outcomes.unread.skipped
    for other in (
        outcomes.take(slice(2)),
        outcomes.untyped(),
        pickle.loads(pickle.dumps(outcomes)),
        Outcomes.join([Outcomes.from_values([value]) for value in values]),
        Outcomes.of(Draws.from_flat(json.loads(json.dumps([flatten.flatten(value) for value in values])))),
    ):
        assert other.unread == outcomes.unread


def test_the_record_stays_short_and_is_the_same_in_any_order():
    batches = [Outcomes.from_values([{key: Hidden(1)}]) for key in range(50)]
    assert Outcomes.join(batches).unread == Outcomes.join(batches[::-1]).unread
    assert 0 < len(Outcomes.join(batches).unread.cut) < 10


@pytest.mark.parametrize("extra", [0, 1])
def test_an_output_too_wide_to_search_is_cut(extra):
    size = flatten.MAX_SEARCHED + extra
    for value in ([0.0] * size, ["a" * (size - 5), np.zeros(5)]):
        assert len(Outcomes.from_values([value]).unread.cut) == extra


def test_each_item_of_arrays_with_a_million_numbers_can_be_read():
    weights = np.arange(1e6)
    layers = {"a": weights[:400_000].reshape(400, 1000), "b": weights[400_000:]}
    outcomes = Outcomes.from_values([layers, None])
    assert not outcomes.unread.cut
    assert not Outcomes.from_array(weights[None]).unread.cut
    names = ["y['a'][3, 7]", "y['b'][599999]", "list(y.values())[1][2]", "y['a'][3, 1000]", "y['a'][3]"]
    expected = [[3007, 999_999, 400_002, np.nan, np.nan], [np.nan] * 5]
    np.testing.assert_array_equal(outcomes.columns(names), expected)


def test_an_error_with_details_still_counts_as_raised():
    assert Outcomes.from_values([caused_by(KeyError(1)), ValueError("a" * 600), 1.0]).raised == 2


def test_declared_values_match_a_fraction_by_value_and_a_long_integer_by_every_bit():
    outcomes = Outcomes.from_values([Fraction(1, 3), 2**300, 2**300 + 2**150])
    assert Alphabet([2**300, 1 / 3]).match(outcomes)[0].tolist() == [1, 0, -1]
    assert outcomes.shaped_like(())[1].tolist() == [1 / 3]


def test_the_reader_keeps_to_the_grammar_of_the_oldest_interpreter():
    tree = ast.parse(Path(flatten.__file__).read_text(), feature_version=(3, 8))
    imported = itertools.chain.from_iterable(
        [node.module] if isinstance(node, ast.ImportFrom) else [alias.name for alias in node.names]
        for node in tree.body
        if isinstance(node, ast.Import | ast.ImportFrom)
    )
    assert {name.split(".")[0] for name in imported} <= sys.stdlib_module_names
