import math
from fractions import Fraction

import numpy as np
import pytest

from madp_audit.auditing.outcomes import Outcomes
from madp_audit.auditing.scores import Column, Summary, Table
from madp_audit.auditing.scores.features import lowest_bit
from madp_audit.auditing.scores.score import edges_reached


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
    table = Table([Column("y[0]"), Column("y[1]")], edges, [], cells, [1.0, 2.0, 3.0])
    rows = np.array([[-1, 0.5], [math.nan, 1e9], [1e9, math.nan], [1e9, 1e9], [math.nan, math.nan]])
    assert table(Outcomes.from_array(rows)).tolist() == [1, 2, 3, 0, 0]


@pytest.mark.parametrize("cell", [-2, 2])
def test_a_table_refuses_a_cell_that_its_edges_cannot_give(cell):
    with pytest.raises(ValueError, match="outside its edges"):
        Table([Column("y")], [[0.0]], [], [[cell]], [1.0])


def test_slices_cover_every_row_once_and_in_order():
    rows = np.random.default_rng(0).normal(size=(20_001, 7))
    assert np.array_equal(Summary("largest number").in_slices(Outcomes.from_array(rows)), rows.max(axis=1))
