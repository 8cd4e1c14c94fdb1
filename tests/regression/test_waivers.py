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


# The waived code, the same with a larger leak and with a smaller one, and the settings.
LEAKS = {
    "misdeclared": (laplace(2), laplace(1.4), laplace(2.5), {"declared": DECLARED}),
    "declared and violated": (laplace(0.6), laplace(0.45), laplace(0.7), {"declared": DECLARED}),
    "rare": (sometimes(0.01, "x"), sometimes(0.035, "x"), sometimes(0.003, "x"), {}),
    "rarer on the other input": (
        *(sometimes(f"[{chance}, 0.04][x]", 50, scale=2) for chance in (0.005, 0, 0.007)),
        {"samples": 60_000},
    ),
    "a rare one beside it": (laplace(0.7), sometimes(0.025, "x", scale=0.7), laplace(0.8), {}),
    "all but certain": (laplace(0.01), laplace(0.004), laplace(0.025), {}),
    "shifted": (laplace(0.6), f"9 + {laplace(0.4)}", f"9 + {laplace(0.7)}", {}),
    "in the bits": (in_the_bits(0.02), in_the_bits(0.07), in_the_bits(0.01), {"floats": "'fail'"}),
    "under one in the bits": (laplace(1.6), laplace(1.2), laplace(2), {"floats": "'fail'"}),
    "in a constant": (beside("np.zeros(size)"), beside("np.full(size, x)"), beside("np.ones(size)"), {}),
    "on another pair": (
        *(laplace(f"0.6 if x < 5 else {scale}") for scale in (1.5, 0.3, 3)),
        {"pairs": [[0, 1], [8, 9]]},
    ),
}


@pytest.mark.parametrize("kind", LEAKS)
def test_a_waiver_covers_its_leak_and_no_larger_one(kind, release, accept, check):
    known, larger, smaller, settings = LEAKS[kind]
    release(known, waiver=WAIVER, **settings)
    accept()
    assert check() == (0, ["waived"])
    release(smaller, waiver=WAIVER, **settings)
    assert check()[0] == 0
    release(larger, waiver=WAIVER, **settings)
    assert check() == (1, ["waived", "leak_rose"])


def test_a_waiver_does_not_cover_a_larger_leak_among_the_neighbours(release, accept, check):
    settings = {"pairs": None, "neighbours": "{ kind = 'local', values = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9] }"}
    release("(x > 0) + rng.laplace(0, 0.6, size)", waiver=WAIVER, **settings)
    accept()
    release("(x > 0) + 2 * (x == 6) + rng.laplace(0, 0.6, size)", waiver=WAIVER, **settings)
    assert check() == (1, ["waived", "leak_rose"])


def test_a_certain_leak_passes_once_noise_is_added(release, accept, check):
    release("np.full(size, x)", waiver=WAIVER)
    accept()
    release(f"5 + {laplace(0.3)}", waiver=WAIVER)
    assert check() == (0, ["waived", "outdated_baseline"])


def test_a_new_waiver_fails_until_it_is_accepted_if_it_covers_anything(release, accept, check):
    release(laplace(1), declared=DECLARED)
    accept()
    release(laplace(1), declared=DECLARED, waiver=WAIVER)
    assert check() == (0, ["stale_waiver", "outdated_baseline"])
    release(laplace(0.3), declared=DECLARED, waiver=WAIVER)
    assert check() == (1, ["waived", "outdated_baseline", "loosened"])
    accept()
    assert check() == (0, ["waived"])


def test_a_waiver_that_was_not_needed_covers_no_later_leak(release, accept, check):
    release(laplace(1), declared=DECLARED, waiver=WAIVER)
    accept()
    release(laplace(0.5), declared=DECLARED, waiver=WAIVER)
    assert check() == (1, ["waived", "leak_rose"])


def test_a_request_number_is_not_compared(release, accept, check):
    release("(next(calls), x + rng.laplace(0, 0.3))", waiver=WAIVER, samples=1500)
    entry = accept()["a"]
    assert "y[0]" not in str([entry["leak"], entry["other_leaks"], entry["snapshot"]["scores"]])
    assert check() == (0, ["waived"])
