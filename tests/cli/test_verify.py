import json
from pathlib import Path

import pytest

SOURCE = """
def noisy(x, rng):
    return x + rng.laplace(0, 0.3)
def echo(x):
    return x
def broken(x):
    raise RuntimeError("no database")
"""


@pytest.fixture(autouse=True)
def source(tmp_path):
    (tmp_path / "mine.py").write_text(SOURCE)


def test_a_violation_exits_1_with_a_witness_that_the_printed_line_replays(run):
    status, out, _ = run(
        "verify mine.py:noisy --epsilon 1 --pair -1 0 --pair 0 0.1 --witness w.json --seed 0"
    )
    assert (status, out.split(":")[0]) == (1, "violated")
    status, out, _ = run(out.splitlines()[-1].split("madp-audit ")[1] + " --json")
    assert (status, sorted(json.loads(out)["witness"]["pair"])) == (1, [-1, 0])


@pytest.mark.slow
def test_a_run_that_finds_nothing_keeps_the_saved_leak(run):
    run("verify truncated-laplace --witness w.json --seed 0")
    before = Path("w.json").read_text()
    assert run("verify randomized-response --samples 2e3 --alpha 1e-4 --witness w.json")[0] == 0
    assert Path("w.json").read_text() == before


def test_json_mirrors_the_result(run):
    status, out, err = run("verify bounded-laplace --epsilon 1 --samples 2000 --json --seed 0")
    document = json.loads(out)
    assert (status, err) == (1, "")
    assert (document["verdict"], document["epsilon_upper"], document["format_version"]) == (
        "violated",
        "inf",
        1,
    )
    assert {"epsilon_lower", "float_epsilon_lower", "witness", "draws"} <= document.keys()


def test_a_page_of_the_user_is_noticed_before_the_audit(run):
    Path("index.html").write_text("mine")
    status, out, err = run("verify laplace --out .")
    assert (status, out, "not written by madp-audit" in err) == (2, "", True)


def test_too_few_draws_exit_3(run):
    assert run("verify textbook-laplace --epsilon 30 --samples 100")[0] == 3


def test_a_users_text_cannot_drive_the_terminal(run):
    status, out, _ = run("""verify mine.py:echo --epsilon 1 --pair '{"\\u001b[2J": 1}' '"b"' --samples 200""")
    assert status == 1
    assert "\x1b" not in out


@pytest.mark.slow
def test_a_broken_harness_exits_2_with_its_traceback(run):
    status, _, err = run("verify mine.py:broken --epsilon 1 --pair 0 1")
    assert status == 2
    assert "Traceback" in err
    assert "no database" in err


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("verify laplace --epsilon -1", "epsilon"),
        ("verify laplace --epsilon nan", "epsilon"),
        ("verify laplace --epsilon one", "--epsilon"),
        ("verify laplace --epsilon 1 --delta 1", "delta"),
        ("verify laplac", "did you mean 'laplace'"),
        ("verify gone.py:f --epsilon 1 --pair 0 1", "no such file"),
        ("verify mine.py --epsilon 1 --pair 0 1", "name the function"),
        ("verify mine.py:noisy --pair 0 1", "epsilon"),
        ("verify mine.py:noisy --epsilon 1 --pair a b", "JSON"),
        ("verify mine.py:noisy --pair 0 --epsilon 1", "two inputs"),
        ("verify laplace --samples many", "--samples"),
        ("verify laplace --witness mine.py", "not be overwritten"),
        ("verify laplace --out mine.py/report", "cannot write"),
        ("verify laplace --epsilom 1", "--epsilom"),
        ("verify", "name a target"),
        ("replay gone.json", "cannot read"),
        ("prove", "prove"),
    ],
)
def test_bad_input_gets_one_line_and_exit_2(run, line, cause):
    status, out, err = run(line)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert cause in err
