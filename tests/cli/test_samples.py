import gzip
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest


@pytest.mark.parametrize(("scale", "status", "verdict"), [(1.0, 0, "not_refuted"), (0.7, 1, "violated")])
def test_a_sorted_log_is_judged_as_its_mechanism_deserves(run, scale, status, verdict):
    rng = np.random.default_rng(0)
    rows = sorted((x + noise, x) for x in (0, 1) for noise in rng.laplace(0, scale, 5000).tolist())
    Path("log.csv").write_text("value,dataset\n" + "".join(f"{value!r},d{x}\n" for value, x in rows))
    found, output, _ = run("samples log.csv --epsilon 1 --alpha 1e-4 --seed 0 --json")
    result = json.loads(output)
    assert (found, result["verdict"], result["draws"]) == (status, verdict, 5000)
    assert result["float_epsilon_lower"] > 3
    assert "log.csv: guessed --side 'dataset'; --value 'value'." in result["notes"]


@pytest.mark.parametrize(("delta", "status"), [(0.1, 0), (0.02, 1)])
def test_runs_without_a_row_count_towards_delta(run, delta, status):
    """One run in ten releases a key on one input, and none does on the other."""
    Path("with.csv").write_text("run,key,n\n" + "".join(f"{n},rare,{n % 3}\n" for n in range(0, 4000, 10)))
    Path("without.csv").write_text("run,key,n\n")
    claim = f"--epsilon 1 --delta {delta} --alpha 1e-4 --seed 0"
    assert run(f"samples with.csv without.csv --runs 4e3 {claim}")[0] == status


def test_a_bad_claim_is_refused_before_the_file_is_read(run):
    status, _, err = run("samples absent.csv --epsilon -1")
    assert (status, err.startswith("error: epsilon must be")) == (2, True)


def write_logs(first, second, scale=1.1):
    """Two CSV files, each from a function of a Laplace draw and a running row number."""
    rng = np.random.default_rng(0)
    for x, (name, line) in enumerate((("a.csv", first), ("b.csv", second))):
        rows = [line(y, 900 * x + n) for n, y in enumerate(rng.laplace(x, scale, 900).tolist())]
        Path(name).write_text("ticket,when,noisy\n" + "\n".join(rows))


@pytest.mark.parametrize(("scale", "status"), [(1.1, 0), (0.2, 1)])
def test_ids_timestamps_and_words_for_missing_decide_nothing(run, scale, status):
    def writer(missing):
        return lambda y, n: f"job-{n},{1_800_000_000 + n / 7},{y if n % 4 else missing}"

    write_logs(writer("NA"), writer(""), scale)
    found, output, _ = run("samples a.csv b.csv --epsilon 1 --alpha 1e-4 --seed 0 --json")
    notes = " ".join(json.loads(output)["notes"])
    assert found == status
    assert all(words in notes for words in ("Left out: y['ticket']", "Left out: y['when']", "'NA' in a.csv"))


def test_truths_against_ones_need_the_word_that_two_writers_wrote_them(run):
    write_logs(lambda y, n: f"t,w,{y > 0.5}", lambda y, n: f"t,w,{y > 0.5:d}")
    command = "samples a.csv b.csv --epsilon 1 --alpha 1e-4 --seed 0"
    status, _, err = run(command)
    assert (status, "--two-writers" in err) == (2, True)
    assert run(f"{command} --two-writers")[0] == 0


@pytest.mark.parametrize(
    ("array", "cells"),
    [([[1.5], [np.nan], [np.nan]], '1.5\n""\nNA\n'), ([True, False], "1\n0\n"), ([b"a", b"b"], "a\nb\n")],
)
def test_two_formats_explain_their_own_spellings(run, array, cells):
    np.save("a.npy", array * 200)
    Path("b.csv").write_text("value\n" + cells * 200)
    assert run("samples a.npy b.csv --epsilon 0.5 --alpha 1e-4 --seed 0")[0] == 0


def test_a_log_may_be_piped_in():
    log = "side,value\n" + "a,0\nb,1\n" * 100
    command = [sys.executable, "-m", "madp_audit", "samples", "-", "--epsilon", "1", "--json"]
    done = subprocess.run(command, input=gzip.compress(log.encode()), capture_output=True, check=False)
    result = json.loads(done.stdout)
    assert (done.returncode, result["target"], result["draws"]) == (1, "stdin", 100)


def write_beside(header, cell):
    """A sound output in the last column, and before it a cell made from the side, the row and a draw."""
    rng = np.random.default_rng(0)
    rows = [(x, n, cell(x, n, rng.laplace()), rng.laplace(x, 1.1)) for n in range(400) for x in (0, 1)]
    used = [0, 1, 2, 3] if "run" in header else [0, 2, 3]
    Path("log.csv").write_text("\n".join([header, *(",".join(str(row[k]) for k in used) for row in rows)]))
    return "samples log.csv --epsilon 1 --alpha 1e-4 --seed 0"


@pytest.mark.slow
@pytest.mark.parametrize(
    "header", ["side,run,index,noisy", "side,run,count,value", "side,id,value", "side,id,noisy"]
)
def test_an_output_that_a_guess_leaves_out_cannot_leak_and_pass(run, header):
    command = write_beside(header, lambda x, n, noise: 9 * x + noise)
    status, _, err = run(command)
    column, output = header.split(",")[-2:]
    assert (status, f"broken if {column!r} is part of the output" in err) == (2, True)
    assert run(f"{command} --value {column} --value {output}")[0] == 1
    assert run(f"{command} --value {output}")[0] == 0


@pytest.mark.parametrize(
    "cell",
    [
        lambda x, n, noise: abs(noise),
        lambda x, n, noise: 5000 * x + 3 * n,
        lambda x, n, noise: f"r{x * 400 + n}",
    ],
    ids=["harmless", "a counter", "an id"],
)
def test_what_leaks_nothing_may_stand_beside_the_value(run, cell):
    assert run(write_beside("side,run,id,value", cell))[0] == 0
