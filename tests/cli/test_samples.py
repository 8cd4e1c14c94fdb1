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
