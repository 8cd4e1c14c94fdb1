import math
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

from madp_audit.auditing.attacks.bits import lowest_bit
from madp_audit.auditing.attacks.columns import Column
from madp_audit.auditing.attacks.flags import Flag
from madp_audit.auditing.attacks.summaries import MatchingRows, Summary
from madp_audit.auditing.attacks.tables import FrequencyTable
from madp_audit.auditing.binning import edges_reached
from madp_audit.auditing.outcomes import Outcomes


def test_any_float_is_an_odd_multiple_of_its_lowest_bit():
    patterns = np.random.default_rng(0).integers(-(2**63), 2**63 - 1, 300)
    values = np.concatenate([(patterns >> shift << shift).view(float) for shift in (0, 20, 52)])
    values = np.append(values[np.isfinite(values) & (values != 0)], [5e-324, -1e-310, 2.0**1023])
    for value, place in zip(values.tolist(), lowest_bit(values), strict=True):
        assert Fraction(value) / Fraction(2) ** int(place) % 2 == 1


@pytest.mark.parametrize("count", [0, 3, 64, 200])
def test_edges_reached_counts_a_tie_as_reached(count):
    edges, values = np.arange(float(count)), np.array([-np.inf, -0.5, 0.0, 1.5, 2.0, 63.0, 150.0, np.inf])
    assert edges_reached(edges, values).tolist() == [sum(edges <= value) for value in values]


@pytest.mark.parametrize("count", [3, 300])
def test_a_table_gives_the_value_of_each_cell_and_zero_elsewhere(count):
    edges, cells = [np.arange(float(count))] * 2, [[0, 1], [-1, count], [count, -1]]
    table = FrequencyTable([Column("y[0]"), Column("y[1]")], edges, [], cells, [1.0, 2.0, 3.0])
    rows = np.array([[-1, 0.5], [math.nan, 1e9], [1e9, math.nan], [1e9, 1e9], [math.nan, math.nan]])
    assert table(Outcomes.from_array(rows)).tolist() == [1, 2, 3, 0, 0]


@pytest.mark.parametrize("cell", [-2, 2])
def test_a_table_refuses_a_cell_that_its_edges_cannot_give(cell):
    with pytest.raises(ValueError, match="outside its edges"):
        FrequencyTable([Column("y")], [[0.0]], [], [[cell]], [1.0])


def test_slices_cover_every_row_once_and_in_order():
    rows = np.random.default_rng(0).normal(size=(20_001, 7))
    assert np.array_equal(Summary("largest number").in_slices(Outcomes.from_array(rows)), rows.max(axis=1))


def test_a_table_tells_cells_that_touch_as_one_range():
    cells = [[0, 1], [1, 1], [0, 2], [1, 2], [3, 0], [-1, 0], [0, 0]]
    table = FrequencyTable(
        [Column("a"), Column("b")], [[1.0, 2.0, 3.0]] * 2, [], cells, [2, 2, 2, 2, 2, -1, -1]
    )
    assert table.phrase(1, None) == "(a < 2 and 1 <= b < 3) or (a >= 3 and b < 1)"
    assert table.phrase(None, 0) == "(a is missing and b < 1) or (a < 1 and b < 1)"


@pytest.mark.parametrize(
    ("build", "fields"),
    [
        (list, ("y[*][0]", "y[*][1]")),
        (
            lambda rows: {"data": [{"k": k, "v": v} for k, v in rows]},
            ("y['data'][*]['k']", "y['data'][*]['v']"),
        ),
        (lambda rows: pd.DataFrame(rows, columns=["k", "v"]), ("y['k'][*]", "y['v'][*]")),
    ],
)
def test_rows_are_counted_in_each_outcome_whatever_holds_them(build, fields):
    rng = np.random.default_rng(0)
    tables = [[("ab"[k], v) for k, v in rng.integers(2, size=(n % 7, 2)).tolist()] for n in range(40)]
    outcomes = Outcomes.from_values([*map(build, tables), None])
    for row in (("a", 1), ("b", 0), ("c", 0)):
        assert MatchingRows(fields, row)(outcomes).tolist() == [*(table.count(row) for table in tables), 0]


def test_a_flag_is_a_binary_digit_and_ignores_rounding_error():
    numbers = np.random.default_rng(0).integers(2**50, size=50)
    for place in (0, 7, 49):
        assert np.array_equal(Flag(Column("y"), place)(Outcomes.from_array(numbers)), numbers >> place & 1)
    assert Flag(Column("y"), 0)(Outcomes.from_values([2.9999999999999996, 3.0])).tolist() == [1, 1]
