"""`madp-audit account` and `madp-audit calibrate`."""

import json

import pytest


def test_account_gives_epsilon_or_delta(run):
    gaussian = "account --noise gaussian --scale 10 --sensitivity 3 --sensitivity 4 --times 4 --json"
    code, out, _ = run(f"{gaussian} --delta 1e-5")
    found = json.loads(out)
    assert (code, found["delta"], found["format_version"], found["loose"]) == (0, 1e-5, 1, False)
    assert found["epsilon_lower"] <= found["epsilon"] == pytest.approx(4.377178)
    assert json.loads(run(f"{gaussian} --epsilon 0")[1])["delta"] == pytest.approx(0.3829249)


def test_a_guarantee_is_not_rounded_into_a_stronger_one(run):
    query = "--noise laplace --sensitivity 1 --epsilon 1.0986123"
    assert "This is (1.0986123, 0)-DP" in run(f"calibrate {query}")[1]
    assert "At epsilon = 1.0986123, delta = 0 " in run(f"account {query} --scale 0.91024")[1]


def test_account_explains_an_infinite_epsilon(run):
    uniform = "account --noise uniform --scale 10 --sensitivity 1 --delta 0.01"
    assert json.loads(run(f"{uniform} --json")[1])["epsilon"] == "inf"
    assert "needs delta = 0.05" in run(uniform)[1]


def test_account_prints_a_delta_below_the_floats(run):
    out = run("account --noise bounded-laplace --scale 1 --bound 1000 --sensitivity 1 --epsilon 1")[1]
    assert "e^-1000.15" in out


@pytest.mark.parametrize(
    "noise", ["gaussian", "laplace", "uniform", "bounded-laplace", "discrete-laplace", "discrete-gaussian"]
)
def test_what_calibrate_prints_can_be_given_to_account(run, noise):
    query = f"--noise {noise} --sensitivity 0.3 --times 1e1 --epsilon 0.5"
    printed = [line.split(" = ") for line in run(f"calibrate {query} --delta 1e-6")[1].splitlines()]
    flags = " ".join(f"--{words[0]} {words[1]}" for words in printed if len(words) == 2)
    assert 0.9e-6 <= json.loads(run(f"account {query} {flags} --json")[1])["delta"] <= 1e-6
    assert json.loads(run(f"calibrate {query} --delta 1e-6 --json")[1])["scale"] == float(printed[0][1])


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("account --noise laplace --scale 1", "either --delta"),
        ("account --noise laplace --scale 1 --delta 0 --epsilon 1", "either --delta"),
        ("account --noise laplace --scale 1 --delta nan", "delta must be"),
        ("account --noise laplace --scale 0 --delta 0", "scale must be"),
        ("account --noise laplace --scale 1 --delta 0 --times 0.5", "whole number"),
        ("account --noise laplace --scale 1 --delta 0 --times 1e13", "times must be"),
        ("account --noise laplace --scale 1 --delta 0 --norm l2", "needs --coordinates"),
        ("account --noise bounded-laplace --scale 1 --delta 0", "needs a bound"),
        ("account --noise gausian --scale 1 --delta 0", "did you mean 'gaussian'"),
        ("calibrate --noise laplace --epsilon -1", "epsilon must be"),
        ("calibrate --noise uniform --epsilon 1 --delta 0", "nearest targets"),
    ],
)
def test_bad_input_gets_one_line_and_status_2(run, line, cause):
    code, out, err = run(f"{line} --sensitivity 1")
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert cause in err


def test_shuffling_says_how_far_poisson_accounting_is_off(run):
    line = "account --noise gaussian --scale 1 --sensitivity 1 --times 1000 --sampling shuffle --delta 1e-5"
    assert "the true epsilon is at least 19.3 times that" in run(line)[1]
    found = json.loads(run(f"{line} --rate 0.001 --json")[1])
    assert (found["sampling"], found["rate"]) == ("shuffle", 0.001)
    figures = found["poisson_epsilon"], found["epsilon_lower"], found["epsilon"]
    assert figures == pytest.approx((0.149, 2.882, 4.377), abs=1e-3)
