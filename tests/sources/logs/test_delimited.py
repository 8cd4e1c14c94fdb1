import math
import random

import numpy as np
import pytest

from madp_audit.errors import UsageError
from madp_audit.sources.logs import delimited, files, roles

CLEAN = "run,dataset,value\n0,a,1.25\n0,b,-0.5\n1,a,1e-05\n1,b,7\n"
SAVED_AS = {
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "title": "Export of the sum,,\n\n" + CLEAN,
    "blank rows": CLEAN.replace("\n1,a", "\n\n,,\n  \n1,a") + "\n\n",
    "header case": CLEAN.replace("run,dataset,value", "Run ID, DataSet , VALUE"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "two logs joined": CLEAN.replace("\n1,a", "\nrun,dataset,value\n1,a"),
    "quotes": CLEAN.replace("1.25", '"1.25"').replace(",b,", ',"b",'),
}


@pytest.mark.parametrize("content", SAVED_AS.values(), ids=SAVED_AS)
def test_every_way_of_saving_gives_the_same_outcomes(read, content):
    assert read(content)[:2] == ([1.25, 1e-5], [-0.5, 7.0])


SPELLINGS = {
    "1.0E-5": 1e-5,
    "Infinity": math.inf,
    "+Inf": math.inf,
    "-inf": -math.inf,
    "NaN": math.nan,
    "-0": -0.0,
    "0": 0.0,
    "1.234": 1.234,
    "0x1.8p1": 3.0,
    "1.5D+02": 150.0,
    "\N{MINUS SIGN}2.5": -2.5,
    "9007199254740993": 2**53 + 1,
    "null": None,
    "TRUE": True,
    "NA": "NA",
    "007": "007",
    '"[1, 2.5]"': [1.0, 2.5],
}


@pytest.mark.slow
def test_a_cell_means_the_same_whatever_its_side_and_company(read, monkeypatch):
    monkeypatch.setattr(files, "PIECE", 8)
    monkeypatch.setattr(delimited, "_FEWEST_LINES", 3)
    rng = random.Random(0)
    for _ in range(60):
        sides = [rng.choices(rng.sample(list(SPELLINGS), rng.randint(1, 4)), k=9) for _ in range(2)]
        logs = ["run,value\n" + "".join(f"{n},{c}\n" for n, c in enumerate(["0.5", *s])) for s in sides]
        for cells, found in zip(sides, read(*logs), strict=False):
            assert repr(found[1:]) == repr([SPELLINGS[cell] for cell in cells])


def test_floats_are_read_bit_for_bit(read):
    bits = np.random.default_rng(0).integers(0, 0x7FF << 52, (2, 2000))
    first, second, notes = read(*("\n".join(map(repr, side.view(float).tolist())) for side in bits))
    assert np.array_equal(np.array([first, second]).view(np.int64), bits)
    assert "rounded" not in notes


def test_rounded_floats_get_a_warning(read):
    draws = np.random.default_rng(0).laplace(size=200).tolist()
    notes = read("\n".join(f"{x:.15g}" for x in draws), "\n".join(map(repr, draws)))[2]
    assert "at most 15 significant digits" in notes


def test_guesses_and_skipped_rows_are_told(read):
    notes = read("A title\n" + CLEAN + "\n")[2]
    assert "guessed --side 'dataset'; --run 'run'; --value 'value'" in notes
    assert "above the table: 1, the first on line 1" in notes
    assert "blank: 1, the first on line 7" in notes


def test_several_output_columns_are_one_outcome_in_any_order(read):
    first, second, _ = read("x,y\n1,2\n3,4\n", "Y,X\n2,1\n5,6\n")
    assert first[0] == second[0] == {"x": 1, "y": 2}
    assert list(first[0]) == list(second[0])


def test_numpy_text_files_are_read_with_their_commented_header(read, tmp_path):
    np.savetxt(tmp_path / "a.txt", [[0, 0.25], [1, 1.5]] * 3, header="made by a script\nside value")
    assert read(tmp_path / "a.txt")[:2] == ([0.25] * 3, [1.5] * 3)


def test_double_spacing_is_no_missing_output(read):
    assert read("value\n\n" + "1\n\n" * 20, "value\n2\n")[0] == [1] * 20


def test_blank_outputs_count_once_the_runs_are_given(read):
    first, second, _ = read("value\n1\n" + "\n" * 9, "value\n" + "1\n" * 10, runs=10)
    assert (first, second) == ([1] + [{}] * 9, [1] * 10)


@pytest.mark.parametrize(("header", "rows"), [("value", 2), ("noisy_sum", 300)])
def test_the_header_of_a_single_column_may_come_again(read, header, rows):
    batch = f"{header}\n" + "1\n" * rows
    assert read(batch * 3, batch)[:2] == ([1] * 3 * rows, [1] * rows)


def test_a_word_on_top_of_other_words_stays_an_output_further_down(read):
    assert "ann" in read("ann\n" + "bo\ncy\n" * 150 + "ann\n", "di\n" + "bo\ncy\n" * 150)[0]


def test_spreadsheet_errors_on_top_are_outputs_and_no_comments(read):
    first, second, _ = read("#N/A\n" * 5 + "1\n", "#DIV/0!\n" * 2 + "2\n")
    assert (first, second) == (["#N/A"] * 5 + [1], ["#DIV/0!"] * 2 + [2])


@pytest.mark.parametrize(
    ("column", "runs"), [("run", (1, 2, 3, 1, 2)), ("run", (1, 3, 4, 2, 5)), ("seed", (70, 9, 31, 5, 88))]
)
def test_sides_may_differ_in_size_if_no_run_is_missing(read, column, runs):
    rows = "".join(f"{run},{side},0.5\n" for run, side in zip(runs, "aaabb", strict=True))
    assert read(f"{column},side,value\n{rows}")[:2] == ([0.5] * 3, [0.5] * 2)


def test_the_decimal_mark_can_be_given(read):
    assert read("1,5\n2,5\n", "3,5\n", decimal="comma")[:2] == ([1.5, 2.5], [3.5])
    assert read("side;value\na;1.234\nb;2\n", decimal="comma")[:2] == ([1234], [2])


OTHER = "value\n1\n2\n"
REFUSED = {
    "line 3: '0,b' has 2 cells": [CLEAN.replace(",-0.5", "")],
    "line 3: the side column 'dataset' is empty": [CLEAN.replace("0,b", "0,")],
    "'c' on line 5": [CLEAN.replace("1,b", "1,c")],
    "line 4: run 0 has a row already": [CLEAN.replace("1,a", "0,a")],
    "line 2: '12%' is a formatted number": [CLEAN.replace("1.25", "12%")],
    "line 2: a quote is misplaced": [CLEAN.replace("1.25", '"1.25')],
    "'1.234' on line 2, the point may mark decimals or thousands": ["side;value\na;1.234\nb;2\n"],
    "different decimal marks": ["side;value\na;1.5\nb;2,5\n"],
    "may be one number or two": ["1,5\n2,5\n", OTHER],
    "has only 'run' for the outputs": ["run,dataset\n0,a\n1,a\n2,b\n3,b\n"],
    "whether 'true_count' is part of the output": ["side,true_count,noisy\na,1,2\na,1,3\nb,2,4\n"],
    "whether 'tookms' is part of the output": ["side,tookMs,noisy\na,1,2\na,3,3\nb,2,4\n"],
    "whether 'when' is part": ["side,when,noisy\na,9:00:01,2\na,9:00:02,3\nb,9:00:07,4\n"],
    "whether '1' is part": ["1700000000.25,2\n1700000001.5,3\n", "1700000007.5,2\n1700000009.75,5\n"],
    "each may hold both sides": [CLEAN, CLEAN],
    "give the number of runs": ["run,value\n1,5\n4,6\n", "run,value\n1,5\n2,6\n4,7\n"],
    "'1,234' on line 2, the comma may mark": ["value\n1,234\n987\n", OTHER],
    "cannot tell which input each row is from": [OTHER],
    "the files have different columns": ["x,y\n1,2\n3,4\n", "x,z\n1,2\n3,4\n"],
    "line 4: this and 9 more rows are blank": [OTHER + "\n" * 10, OTHER],
    "line 1: this and 9 more rows are blank": ["\n" * 10 + "1\n2\n", OTHER],
    "line 1: '5' looks like data": ["5\n" + "1,2,3\n" * 5, OTHER],
    "'no' at the top of .* may be a header or an output": ["no\nno\nyes\n", "no\nyes\nyes\n"],
    "has no data rows": ["run,dataset,value\n"],
    "is not a text file": [b"PK\x03\x04\x14\x00\x00\x00"],
    "line 2 is past the limit of 4 MiB": ["value\n" + "1" * (4 * 2**20 + 1), OTHER],
}


@pytest.mark.parametrize("message", REFUSED)
def test_what_is_unclear_is_refused_with_its_cause(read, message):
    with pytest.raises(UsageError, match=message):
        read(*REFUSED[message])


def test_a_mistyped_column_gets_a_suggestion(read):
    with pytest.raises(UsageError, match="did you mean 'dataset'"):
        read(CLEAN, side="datset")


def test_a_quoted_cell_may_run_on_into_the_next_block(read, monkeypatch):
    monkeypatch.setattr(files, "PIECE", 8)
    monkeypatch.setattr(delimited, "_FEWEST_LINES", 4)
    log = "side,value\n" + 'a,1\nb,2\na,"x,\n""y"""\nb,3\n' * 4
    assert read(log)[:2] == ([1, 'x,\n"y"'] * 4, [2, 3] * 4)
    with pytest.raises(UsageError, match="line 22: 'a' has 1 cells"):
        read(log + "a\n")


def test_a_run_that_comes_again_far_below_is_found(read, monkeypatch):
    monkeypatch.setattr(files, "PIECE", 100)
    monkeypatch.setattr(delimited, "_FEWEST_LINES", 10)
    monkeypatch.setattr(roles, "_RUNS_REMEMBERED", 20)
    with pytest.raises(UsageError, match="line 202: run 3 has a row already"):
        read("run,value\n" + "".join(f"{n},0.5\n" for n in [*range(200), 3]), OTHER)
