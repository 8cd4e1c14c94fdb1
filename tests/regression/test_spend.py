import json
import math
from pathlib import Path

import pytest

from madp_audit.regression.spend import PATHS, paths_to_confirm

WIDE = {"epsilon": 8, "delta": 1e-6, "samples": 2000, "trace": "'fail'"}


def two_lines(first, second):
    return f"(x + rng.laplace(scale={first}),\n        x + rng.normal(scale={second}))"


def test_one_percent_more_goes_red_and_names_the_line(release, accept, check, cli):
    release("(0 + rng.laplace(),\n        x + rng.normal(scale=2.0))", **WIDE)
    assert accept()["a"]["spends"][0]["lines"][-1] == {"law": "gaussian", "scale": 2.0, "shift": 1.0}
    assert check() == (0, [])
    release("(0 + rng.laplace(),\n        x + rng.normal(scale=1.98))", **WIDE)
    status, output = cli("check")
    assert status == 1
    assert "spend rose" in output
    assert "release.py:6 moves by 1 at scale 1.98; in the baseline it moves by 1 at scale 2." in output
    accept()
    assert check() == (0, [])


@pytest.mark.slow
def test_the_line_that_rose_is_named_and_not_the_one_that_spends_most(release, accept, cli):
    release(two_lines(10.0, 1.0), **WIDE)
    accept()
    release(two_lines(2.0, 1.0), **WIDE)
    assert "release.py:5 moves by 1 at scale 2;" in cli("check")[1]
    release("(x + rng.normal(scale=1.0),\n x + rng.laplace(scale=3.0),\n x + rng.laplace(scale=10))", **WIDE)
    assert "release.py:6 " in cli("check")[1]


def test_the_spend_is_kept_by_default_and_a_fall_is_no_failure(release, accept, check):
    release("x + rng.laplace(scale=2.0, size=size)", trace=None)
    accept()
    release("x + rng.laplace(scale=1.98, size=size)", trace=None)
    assert check() == (1, ["spend_rose"])
    release("x + rng.laplace(scale=2.02, size=size)", trace=None)
    assert check() == (0, ["outdated_baseline"])


def test_a_spend_that_can_no_longer_be_told_goes_red(release, accept, check):
    release("x + rng.laplace(scale=2.0, size=size)", trace=None)
    accept()
    release("x + 2 * np.log(rng.random(size) / rng.random(size))", trace=None)
    assert check() == (1, ["untraced"])


@pytest.mark.parametrize(("before", "now"), [("fail", "report"), ("report", "skip")])
def test_turning_the_trace_down_is_a_loosening(release, accept, check, before, now):
    release("x + rng.laplace(scale=2.0, size=size)", trace=repr(before))
    accept()
    release("x + rng.laplace(scale=2.0, size=size)", trace=repr(now))
    assert check() == (1, ["loosened"])


@pytest.mark.slow
def test_a_spend_that_depends_on_earlier_noise_raises_no_alarm(release, accept, check):
    release(
        "(y := x + rng.laplace(scale=4.0), x * np.cos(y) + rng.laplace(scale=4.0))", samples=1000, trace=None
    )
    (spend,) = accept()["a"]["spends"]
    assert 0.25 < spend["least"] < spend["epsilon"] <= 0.5
    assert [check("--seed", seed)[0] for seed in range(2, 10)] == [0] * 8


@pytest.mark.parametrize("alpha", [0.1, 1e-6, 1e-20])
def test_enough_paths_confirm_a_rise(alpha):
    def all_on_top(paths):
        return math.prod((paths - drawn) / (PATHS + paths - drawn) for drawn in range(paths))

    assert all_on_top(paths_to_confirm(alpha)) <= alpha < all_on_top(paths_to_confirm(alpha) - 1)


@pytest.mark.slow
def test_overspending_fails_saves_a_witness_and_is_never_accepted(release, check, cli):
    release("x + rng.normal(scale=0.6)", **WIDE)
    assert check("--update-baseline") == (1, ["overspent"])
    assert not Path("privacy-baseline.json").exists()
    (file,) = Path("privacy-witnesses/a").iterdir()
    assert json.loads(file.read_text())["way"] == "trace"
    assert cli("replay", file)[0] == 1
    release("x + rng.normal(scale=0.7)", **WIDE)
    assert check("--update-baseline") == (0, ["accepted"])
    assert cli("replay", file)[0] == 0


def test_overspending_is_only_reported_by_default(release, check):
    release("x + rng.normal(scale=3.6, size=size)", delta=1e-5, trace=None)
    assert check() == (0, ["traced", "outdated_baseline"])


@pytest.mark.slow
def test_the_search_starts_on_the_pair_of_a_saved_witness(release, check):
    rare = "x * (1 + (x == 0.123)) * 10 + rng.normal(scale=7.0)"
    domain = "{ kind = 'local', values = { low = -0.5, high = 0.5 } }"
    release(rare, neighbours=domain, **WIDE | {"pairs": [[-0.5, 0.123]], "epsilon": 8})
    assert check("--update-baseline")[0] == 0
    rare = rare.replace("(x == 0.123)", "9 * (x == 0.123)")
    release(rare, neighbours=domain, **WIDE | {"pairs": [[-0.5, 0.123]]})
    assert check()[1][0] == "overspent"
    release(rare, neighbours=domain, **WIDE | {"pairs": None})
    assert check()[1][0] == "overspent"
