import random

import pytest

from madp_audit.errors import UsageError
from madp_audit.sources.logs import delimited, files

LOG = "run,dataset,grp,n\n1,d,NA,7\n1,d,,5\n3,d,NA,6\n2,e,,9\n"


def test_rows_join_into_runs_and_the_key_na_is_not_null(read):
    first, second, notes = read(LOG, runs=3)
    assert first == [{"NA": 7, None: 5}, {"NA": 6}, {}]
    assert second == [{None: 9}, {}, {}]
    assert "--key 'grp'" in notes


def test_row_order_changes_nothing(read, monkeypatch):
    monkeypatch.setattr(files, "PIECE", 200)
    monkeypatch.setattr(delimited, "_FEWEST_LINES", 10)
    rng = random.Random(0)
    rows = [
        f"{run},{side},{key},{rng.randint(5, 9)}\n"
        for run in range(100)
        for side in "ab"
        for key in rng.sample("wxyz", rng.randint(0, 4))
    ]
    orders = [rows, sorted(rows, key=lambda row: row[::-1]), rng.sample(rows, len(rows))]
    found = {repr(read("run,side,key,n\n" + "".join(order), runs=100)[:2]) for order in orders}
    assert len(found) == 1


@pytest.mark.parametrize("two", ["2e+00", "2.000000000000000000E+00", "\N{FULLWIDTH DIGIT TWO}"])
def test_run_numbers_count_in_any_spelling(read, two):
    first, second, notes = read(f"run,side,key,n\n1,a,x,5\n{two},a,x,6\n2,a,y,7\n1,b,x,8\n{two},b,y,9\n")
    assert (first, second) == ([{"x": 5}, {"x": 6, "y": 7}], [{"x": 8}, {"y": 9}])
    assert "--runs 2" in notes


def test_a_run_with_a_fraction_is_not_rounded_into_another(read):
    first, _, _ = read("run,side,key,n\n1,a,x,5\n1.5e+00,a,y,6\n1,b,x,7\n", runs=2)
    assert first == [{"x": 5}, {"y": 6}]


def test_a_side_that_never_released_anything(read):
    assert read("run,key,n\n1,x,5\n2,x,6\n", "run,key,n\n", runs=2)[:2] == ([{"x": 5}, {"x": 6}], [{}, {}])


def test_keys_may_have_several_columns_and_no_value(read):
    log = "run,side,city,year\n1,a,Oslo,2020\n1,a,Oslo,2021\n1,b,Rome,2020\n"
    first, second, _ = read(log, keys=("city", "year"))
    assert first == [{("Oslo", "2020"): True, ("Oslo", "2021"): True}]
    assert second == [{("Rome", "2020"): True}]


def test_the_order_of_the_key_columns_changes_nothing(read):
    first, second, _ = read("run,group,bucket,n\n1,x,y,5\n", "run,bucket,group,n\n1,y,x,5\n")
    assert first == second


@pytest.mark.parametrize(
    ("log", "runs", "message"),
    [
        (LOG, None, "give the number of runs"),
        (LOG, 1, "the log has more"),
        (LOG + "1,d,NA,8\n", 3, "line 6: the key 'NA' comes twice"),
        (LOG + ",d,NA,8\n", 3, "line 6: the run column 'run' is empty"),
    ],
)
def test_runs_that_cannot_be_counted_are_refused(read, log, runs, message):
    with pytest.raises(UsageError, match=message):
        read(log, runs=runs)
