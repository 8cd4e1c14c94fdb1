import gzip
import json
import math
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from madp_audit.errors import UsageError
from madp_audit.sources.logs import files, json_records
from madp_audit.sources.logs.reader import read_logs

RECORDS = [
    {"side": side, "value": value} for side, value in zip("abab", (1.5, None, [1, 2], "x"), strict=True)
]


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(RECORDS, indent=2),
        "\n".join(map(json.dumps, RECORDS)),
        json.dumps({"a": [1.5, [1, 2]], "b": [None, "x"], "epsilon": 1}),
        json.dumps({"side": list("abab"), "value": [record["value"] for record in RECORDS]}),
    ],
    ids=["array", "lines", "sides", "columns"],
)
def test_every_json_layout_gives_the_same_outcomes(read, text):
    assert read(text, suffix=".json")[:2] == ([1.5, [1, 2]], [None, "x"])


def test_an_array_of_inputs_is_not_taken_for_a_side(read):
    text = json.dumps({"x": [0, 0, 1, 1], "y": [0.5, -1.5, 2.5, 0.25]})
    with pytest.raises(UsageError, match="name it with --side"):
        read(text, suffix=".json")
    assert read(text, suffix=".json", side="x")[:2] == ([0.5, -1.5], [2.5, 0.25])


def test_json_keeps_special_numbers(read):
    first, second, _ = read('-0\n"NaN"\n-Infinity\n', "9007199254740993\n1.0E-5\n", suffix=".jsonl")
    assert repr(first) == repr([-0.0, math.nan, -math.inf])
    assert second == [2**53 + 1, 1e-5]


def test_a_field_that_one_side_never_has_is_part_of_the_outcome(read):
    first, second, _ = read('{"x": 1}\n{"x": 2}\n', '{"y": 4, "x": 3}\n{"x": 1}\n', suffix=".jsonl")
    assert (first, second) == ([{"x": 1}, {"x": 2}], [{"x": 3, "y": 4}, {"x": 1}])


def test_numbers_survive_the_seams_of_the_buffer(read, monkeypatch):
    for module, name in ((files, "PIECE"), (files, "MAX_RECORD"), (json_records, "MAX_RECORD")):
        monkeypatch.setattr(module, name, 31)
    monkeypatch.setattr(json_records, "_BATCH", 70)
    draws = np.random.default_rng(0).normal(size=(2, 500)).tolist()
    assert list(read(*map(json.dumps, draws), suffix=".json")[:2]) == draws


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('1\n2\n{"x": \n', "line 4: this is not JSON"),
        ("[1, 2", "expected ','"),
        ('1\n{"x": 1, "x": 2}\n', "line 2: an object has the same field twice"),
        ("1\n" + "[" * 100_000, "levels of nesting"),
    ],
    ids=["cut record", "cut array", "field twice", "deep"],
)
def test_broken_json_is_refused(read, text, message):
    with pytest.raises(UsageError, match=message):
        read(text, "1\n2\n", suffix=".json")


def test_arrays_hold_one_run_along_the_first_axis(read, tmp_path):
    draws = np.random.default_rng(0).normal(size=(2, 30, 3))
    np.save(tmp_path / "a.npy", draws[0])
    np.save(tmp_path / "b.npy", np.asfortranarray(draws[1].astype(">f8")))
    np.savez_compressed(tmp_path / "sides.npz", with_user=draws[0], without_user=draws[1])
    np.savez(tmp_path / "columns.npz", side=np.repeat([0, 1], 30), value=draws.reshape(60, 3))
    for names in (["a.npy", "b.npy"], ["sides.npz"], ["columns.npz"]):
        assert list(read(*(tmp_path / name for name in names))[:2]) == draws.tolist()


def test_pickled_and_damaged_arrays_are_refused(read, tmp_path):
    np.save(tmp_path / "objects.npy", np.array([{}, []], dtype=object))
    with pytest.raises(UsageError, match="need unpickling"):
        read(tmp_path / "objects.npy")
    with pytest.raises(UsageError, match=r"no readable \.npz"):
        read(b"PK\x03\x04", suffix=".npz")


def test_one_file_cannot_be_both_sides(read, tmp_path):
    (path := tmp_path / "a.csv").write_text("1\n2\n")
    with pytest.raises(UsageError, match="both sides"):
        read(path, path)


@pytest.mark.parametrize("indent", [None, 1])
def test_a_batch_may_be_cut_inside_text_or_a_nested_value(read, monkeypatch, indent):
    monkeypatch.setattr(json_records, "_BATCH", 45)
    outputs = [[[n], "],", {"k": [2**53 + 1, 2]}] if n % 3 else "a,b" for n in range(60)]
    text = json.dumps({"a": outputs, "b": outputs[::-1]}, indent=indent)
    assert read(text, suffix=".json")[:2] == (outputs, outputs[::-1])


def test_parquet_keeps_every_bit(read, tmp_path):
    columns = {
        "side": pa.array(list("aabb")).dictionary_encode(),
        "x": [-0.0, 0.1 + 0.2, math.nan, 5e-324],
        "n": [2**53 + 1, None, 3, 4],
        "code": ["007", "1.5", "NA", None],
        "sum": [Decimal("1.50"), Decimal(2), Decimal(3), Decimal(4)],
        "ranks": [[1, 2], [], None, [3]],
    }
    pq.write_table(pa.table(columns), tmp_path / "log.parquet", row_group_size=3)
    first, second, _ = read(tmp_path / "log.parquet")
    assert repr(first + second) == repr(
        [
            {"code": "007", "n": 2**53 + 1, "ranks": [1.0, 2.0], "sum": 1.5, "x": -0.0},
            {"code": "1.5", "n": None, "ranks": [], "sum": 2.0, "x": 0.1 + 0.2},
            {"code": "NA", "n": 3.0, "ranks": None, "sum": 3.0, "x": math.nan},
            {"code": None, "n": 4.0, "ranks": [3.0], "sum": 4.0, "x": 5e-324},
        ]
    )


@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".npy", ".parquet"])
def test_any_format_may_be_gzipped(read, tmp_path, suffix):
    path = tmp_path / f"plain{suffix}"
    path.write_text("0.5\n1.5\n")
    if suffix == ".npy":
        np.save(path, [0.5, 1.5])
    if suffix == ".parquet":
        pq.write_table(pa.table({"value": [0.5, 1.5]}), path)
    zipped = gzip.compress(path.read_bytes())
    assert read(zipped, path, suffix=f"{suffix}.gz")[:2] == ([0.5, 1.5], [0.5, 1.5])
    with pytest.raises(UsageError, match="cut short or damaged"):
        read(zipped[:-9], path, suffix=f"{suffix}.gz")


def test_a_damaged_parquet_file_is_refused(read):
    with pytest.raises(UsageError, match="no readable Parquet file"):
        read(b"PAR1 and no more", suffix=".parquet")


def test_names_of_files_and_columns_are_only_names(read, tmp_path):
    (tmp_path / "a.csv").write_text("value\n9\n")
    (tmp_path / "[a].csv").write_text("x'); --,y\n1,2\n3,4\n")
    (tmp_path / "b'.csv").write_text("x'); --,y\n5,6\n")
    assert read(tmp_path / "[a].csv", tmp_path / "b'.csv", values=("x'); --",))[:2] == ([1, 3], [5])


def test_rows_of_floats_come_as_arrays_only_if_all_do_on_both_sides(tmp_path):
    for name, rows in {"a": [[1, 2]], "b": [[3, 4]], "long": [[2**53 + 1, 2]]}.items():
        np.save(tmp_path / name, rows)
    for other, kind in (("b.npy", np.ndarray), ("long.npy", list)):
        with read_logs([tmp_path / "a.npy", tmp_path / other]) as logs:
            assert [type(chunk) for side in (logs.first, logs.second) for chunk in side()] == [kind, kind]
