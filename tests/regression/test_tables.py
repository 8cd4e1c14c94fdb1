import json
import shutil
import subprocess
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples" / "pandas_job"
SECRET = "4711.25"


@pytest.fixture
def job(cli):
    def job(bound=50, rows=f"7,{SECRET}\n7,3.5\n8,20.0\n9,1.0\n"):
        Path("orders.csv").write_text(f"user,spend\n{rows}")
        total = f'frame.groupby("user")["spend"].sum().clip(0, {bound}).sum()'
        Path("job.py").write_text(f"def f(frame, rng):\n    return {total} + rng.laplace(scale=60)\n")
        Path("privacy.toml").write_text(
            'isolate = false\n[claims.a]\ntarget = "job.py:f"\nepsilon = 1\nsamples = 300\ntrace = "fail"\n'
            'budget = "4s"\nneighbours = { kind = "per-user", base = "orders.csv", max_size = 30 }\n'
        )

    return job


@pytest.mark.slow
def test_the_baseline_holds_no_row_of_the_table_and_still_sees_a_larger_spend(job, accept, check):
    job()
    assert accept()["a"]["spends"]
    assert not any(text in Path("privacy-baseline.json").read_text() for text in (SECRET, "4711", "$frame"))
    job(bound=51)
    status, kinds = check()
    assert (status, "spend_rose" in kinds) == (1, True)


@pytest.mark.slow
def test_a_new_table_is_compared_by_the_largest_spend(job, accept, check):
    job()
    accept()
    job(rows="1,900.0\n2,2.0\n")
    assert check()[0] == 0
    job(bound=55, rows="1,900.0\n2,2.0\n")
    assert check()[0] == 1


@pytest.mark.slow
def test_git_ignores_a_witness_with_rows_of_the_table(job, cli):
    job(bound=5000)
    status, output = cli("check", "--json", "--seed", 0)
    (claim,) = json.loads(output)["claims"]
    subprocess.run(["git", "init", "-q"], check=True)
    assert status == 1
    assert Path(claim["witness_file"]).is_file()
    assert subprocess.run(["git", "check-ignore", "-q", claim["witness_file"]], check=False).returncode == 0


@pytest.mark.slow
@pytest.mark.parametrize("patch", sorted(EXAMPLE.glob("commits/*.patch")), ids=lambda path: path.stem)
def test_each_commit_turns_the_pandas_job_red(patch, check, tmp_path):
    shutil.copytree(EXAMPLE, tmp_path, dirs_exist_ok=True)
    subprocess.run(["git", "apply", patch], check=True)
    status, kinds = check()
    assert status == 1
    assert {"overspent", "violated", "misdeclared"} & set(kinds)


@pytest.mark.slow
def test_the_pandas_job_is_verified(cli, tmp_path):
    shutil.copytree(EXAMPLE, tmp_path, dirs_exist_ok=True)
    Path("privacy.toml").write_text(
        Path("privacy.toml").read_text().replace('budget = "20s"', "samples = 300")
    )
    status, output = cli("check", "--json", "--seed", 0)
    assert (status, json.loads(output)["claims"][0]["audit"]["verdict"]) == (0, "verified")


@pytest.mark.parametrize(
    ("declared", "status", "words"),
    [
        ('[{ step = "noisy-vector", noise = "laplace", scale = 1 }]', 0, "verified"),
        ('[{ step = "noisy-vector", noise = "laplace", scale = 2 }]', 1, "0.5 times"),
        ('{ noise = "staircase", scale = 1, epsilon = 1, sensitivity = 1 }', 1, "misdeclared"),
        ('[{ step = "noisy-vector", noise = "laplace", scale = 1, entires = 2 }]', 2, "entries"),
        (
            '[{ step = "thresholded-keys", noise = "laplace", scale = 1 }]',
            2,
            "declared.0.threshold is missing",
        ),
        ('{ step = "exponential" }', 2, "exponential-mechanism"),
        ('{ step = "sparse-vector", threshold_scale = 2, query_scale = -4 }', 2, "scale must be a positive"),
    ],
)
def test_steps_are_declared_in_the_settings(declared, status, words, release, cli):
    release("x + rng.laplace(size=size)", declared=declared, trace="'report'")
    found, output = cli("check", "--seed", 0)
    assert (found, words in output) == (status, True), output
