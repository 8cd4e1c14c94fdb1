import json
from pathlib import Path

import pytest

WAIVER = "'Known.'"
DECLARED = "{ noise = 'laplace', scale = 1, sensitivity = 1 }"


def laplace(scale):
    return f"x + rng.laplace(0, {scale}, size)"


def sometimes(chance, value, scale=1):
    return f"np.where(rng.random(size) < {chance}, {value}, {laplace(scale)})"


def in_the_bits(chance):
    return f"np.round({laplace(1.3)}) + x * 2.0**-44 * (rng.random(size) < {chance})"


def beside(column):
    return f"np.c_[{laplace(0.6)}, {column}]"


# The waived code, the same with a larger leak, and the settings.
GROWTH = {
    "misdeclared": (laplace(2), laplace(1.4), {"declared": DECLARED}),
    "rare": (sometimes(0.01, "x"), sometimes(0.035, "x"), {}),
    "rarer on the other input": (
        *(sometimes(f"[{chance}, 0.04][x]", 50, scale=2) for chance in (0.005, 0)),
        {"samples": 60_000},
    ),
    "a rare one beside it": (laplace(0.7), sometimes(0.025, "x", scale=0.7), {}),
    "all but certain": (laplace(0.01), laplace(0.004), {"samples": 4000}),
    "in the bits": (in_the_bits(0.02), in_the_bits(0.07), {"floats": "'fail'"}),
    "in a constant": (beside("np.zeros(size)"), beside("np.full(size, x)"), {"samples": 3000}),
    "on another pair": (
        *(laplace(f"0.6 if x < 5 else {scale}") for scale in (1.5, 0.2)),
        {"pairs": [[0, 1], [8, 9]], "samples": 4000},
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("kind", GROWTH)
def test_a_waiver_covers_no_larger_leak(kind, release, accept, check):
    known, larger, settings = GROWTH[kind]
    release(known, waiver=WAIVER, **settings)
    accept()
    release(larger, waiver=WAIVER, **settings)
    assert check() == (1, ["waived", "leak_rose"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("known", "smaller"), [(laplace(0.01), laplace(0.03)), (laplace(0.01), f"5 + {laplace(0.3)}")]
)
def test_a_waiver_covers_its_leak_and_a_smaller_one(known, smaller, release, accept, check):
    release(known, waiver=WAIVER, samples=4000)
    accept()
    assert check() == (0, ["waived"])
    release(smaller, waiver=WAIVER, samples=4000)
    assert check()[0] == 0


def test_a_leak_in_the_bits_does_not_mask_the_growth_of_one_in_the_numbers(release, accept, check):
    marked = "np.round({}) + x * 2.0**-44 * (rng.random(size) < 0.9)"
    release(marked.format(laplace(3)), waiver=WAIVER, floats="'fail'", samples=3000)
    accept()
    release(marked.format(laplace(0.8)), waiver=WAIVER, floats="'fail'", samples=3000)
    assert check() == (1, ["waived", "leak_rose"])


def test_a_waiver_covers_no_larger_leak_among_the_neighbours(release, accept, check):
    values = "{ kind = 'local', values = [0, 1, 2] }"
    settings = {"pairs": None, "neighbours": values, "waiver": WAIVER, "samples": 3000}
    release("(x > 0) + rng.laplace(0, 0.4, size)", **settings)
    assert len(accept()["a"]["snapshot"]["inputs"]) == 3
    release("(x > 0) + 2 * (x == 2) + rng.laplace(0, 0.4, size)", **settings)
    assert check() == (1, ["waived", "leak_rose"])


@pytest.mark.slow
def test_a_new_waiver_fails_if_it_covers_anything(release, accept, check):
    release(laplace(1), declared=DECLARED)
    accept()
    release(laplace(1), declared=DECLARED, waiver=WAIVER)
    assert check() == (0, ["stale_waiver", "outdated_baseline"])
    release(laplace(0.3), declared=DECLARED, waiver=WAIVER)
    assert check() == (1, ["waived", "outdated_baseline", "loosened"])


@pytest.mark.slow
def test_a_waiver_that_was_not_needed_covers_no_later_leak(release, accept, check):
    release(laplace(1), declared=DECLARED, waiver=WAIVER)
    accept()
    release(laplace(0.5), declared=DECLARED, waiver=WAIVER)
    assert check() == (1, ["waived", "leak_rose"])


def test_a_waived_search_takes_all_its_draws(release, cli):
    release(laplace(0.1), waiver=WAIVER)
    (claim,) = json.loads(cli("check", "--json", "--seed", 0)[1])["claims"]
    assert claim["audit"]["draws"] > 19_000


def test_a_waiver_is_not_new_to_a_baseline_that_recorded_none(release, accept, check):
    release(laplace(0.3), waiver=WAIVER, samples=2000)
    first_fields = ("claim", "scope", "floats", "samples", "epsilon_upper", "leak")
    claims = {"a": {key: value for key, value in accept()["a"].items() if key in first_fields}}
    old = {"kind": "privacy baseline", "format_version": 1, "claims": claims}
    Path("privacy-baseline.json").write_text(json.dumps(old))
    assert check() == (0, ["waived", "outdated_baseline"])


@pytest.mark.slow
def test_a_request_number_is_not_compared(release, accept, check):
    release("(next(calls), x + rng.laplace(0, 0.3))", waiver=WAIVER, samples=800)
    entry = accept()["a"]
    assert "y[0]" not in str([entry["leak"], entry["other_leaks"], entry["snapshot"]["scores"]])
    assert check() == (0, ["waived"])
