import json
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
