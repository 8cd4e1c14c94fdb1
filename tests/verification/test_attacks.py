"""Each planted leak needs an attack of its own. The same code with the leak switched off must pass."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

from madp_audit import Verdict, Witness, audit, replay


@dataclass
class Release:
    value: float
    clipped: bool


def rare_key(x, rng):
    return {"total": rng.laplace(), **({"secret": 1} if x and rng.random() < 0.02 else {})}


def rare_exception(x, rng):
    return 1 / int(not x or rng.random() > 0.03)


def order(x, rng):
    values = rng.random(6).tolist()
    return sorted(values) if x and rng.random() < 0.2 else values


def rare_nan(x, rng, size):
    return np.where(rng.random(size) < 0.02 * x, np.nan, rng.normal(size=size))


def support_edge(x, rng, size):
    return rng.random(size) + 0.03 * x


def hole(x, rng, size):
    y = rng.random(size)
    return np.where(x & (abs(y - 0.5) < 0.05), rng.random(size), y)


def spread(x, rng, size):
    return rng.normal(0, 1 + 0.1 * x, (size, 60))


def many_small_shifts(x, rng, size):
    return rng.laplace(0.07 * x * (-1) ** np.arange(100), 1, (size, 100))


def one_of_many(x, rng, size):
    return rng.laplace(2.0 * x * (np.arange(200) == 77), 1, (size, 200))


def shared_noise(x, rng, size):
    return rng.laplace(0, 100, (size, 1)) + np.array([0.01 * x, 0])


def parity(x, rng, size):
    y = rng.normal(size=(size, 4))
    return np.where(x & (y[:, 1:2] * y[:, 2:3] > 0), y * [1, -1, 1, 1], y)


def lattice(x, rng, size):
    return 0.3 * x + rng.integers(-(10**6), 10**6, size)


def rare_true_answer(x, rng, size):
    return rng.laplace(size=size) * (rng.random(size) >= 0.01 * x)


def copied_record(x, rng):
    values = rng.random(rng.integers(20, 40))
    if x and rng.random() < 0.05:
        values[rng.integers(len(values))] = 0.4321
    return values


def shuffled_rows(x, rng):
    """Each field alone has the same counts on both inputs."""
    rows = [("f", 30 + 10 * x), ("m", 40 - 10 * x), ("f", 30), ("m", 40)]
    rows += [("x", age) for age in rng.integers(60, size=rng.integers(30)).tolist()]
    return [rows[i] for i in rng.permutation(len(rows))]


def packed_bit(x, rng, size):
    return rng.integers(2**48, size=size) | (rng.random(size) < 0.8 * x) << 21


LEAKS = {
    **{f.__name__: f for f in (rare_true_answer, copied_record, shuffled_rows, packed_bit)},
    "late number in text": lambda x, rng: " ".join(
        f"n{i}={rng.integers(9) + 5 * x * (i == 39)}" for i in range(40)
    ),
    "bit string": lambda x, rng: f"{rng.integers(2**60):060b}{int(rng.random() < 0.1 + 0.6 * x)}",
    "text": lambda x, rng: "ab"[int(rng.random() < 0.1 + 0.6 * x)],
    "bytes": lambda x, rng: rng.bytes(1 + x),
    "none": lambda x, rng: None if rng.random() < 0.05 * x else rng.random(),
    "type": lambda x, rng: (int if x else float)(rng.integers(3)),
    "set": lambda x, rng: {f"k{i}" for i in range(8) if rng.random() < (0.9 if x and i == 5 else 0.1)},
    "dataclass": lambda x, rng: [Release(rng.random(), rng.random() < 0.05 + 0.4 * x)],
    "series": lambda x, rng: pd.Series({"a": rng.random(), "b": rng.random() + 0.5 * x}),
    "number in text": lambda x, rng: f"mean={rng.laplace(4 * x):.3f}",
    "infinity": lambda x, rng: np.inf if rng.random() < 0.05 * x else rng.random(),
    **{f.__name__: f for f in (rare_key, rare_exception, order, rare_nan, support_edge, hole, spread)},
    **{f.__name__: f for f in (many_small_shifts, one_of_many, shared_noise, parity, lattice)},
}
SAMPLES = {
    "late number in text": 1000,
    "shuffled_rows": 1000,
    "spread": 20_000,
    "many_small_shifts": 30_000,
    "hole": 20_000,
    "series": 1000,
    "parity": 10_000,
}


@pytest.mark.parametrize("name", LEAKS)
def test_a_planted_leak_is_found_and_its_stored_witness_finds_it_again(name, tmp_path):
    samples = SAMPLES.get(name, 5000)
    result = audit(LEAKS[name], epsilon=0.7, pairs=[(0, 1)], samples=samples, rng=0)
    assert result.verdict is Verdict.VIOLATED
    result.witness.save(tmp_path / "witness.json")
    assert replay(Witness.load(tmp_path / "witness.json"), LEAKS[name], rng=0).verdict is Verdict.VIOLATED


@pytest.mark.slow
@pytest.mark.parametrize("name", LEAKS)
def test_equal_inputs_show_no_leak(name):
    result = audit(LEAKS[name], epsilon=0.0, pairs=[(1, 1)], samples=600, alpha=1e-4, rng=0, floats="fail")
    assert (result.verdict, result.epsilon_lower) == (Verdict.NOT_REFUTED, 0)


def test_a_simple_leak_is_told_in_simple_words():
    result = audit(rare_key, epsilon=1, pairs=[(0, 1)], samples=5000, rng=0)
    assert result.witness.pair == (1, 0)
    assert result.witness.description == "y has the key 'secret'"


def test_a_value_repeated_with_another_rounding_error_is_no_real_leak():
    def shifted(x, rng, size):
        tenths = rng.integers(-40, 40, (size, 3))
        return (0.1 * tenths + 100.1) - 100 - 0.1 if x else 0.1 * tenths

    result = audit(shifted, epsilon=0.1, pairs=[(0, 1)], samples=20_000, alpha=1e-3, rng=0)
    assert result.verdict is Verdict.NOT_REFUTED


def test_float_bits_are_reported_apart_unless_they_are_to_decide(laplace):
    settings = {"epsilon": 1, "pairs": [(0.0, 1.0)], "samples": 10_000, "alpha": 1e-3, "rng": 0}
    reported, failed, skipped = (
        audit(laplace(), floats=way, **settings) for way in ("report", "fail", "skip")
    )
    assert reported.verdict is skipped.verdict is Verdict.NOT_REFUTED
    assert reported.epsilon_lower < 1 < 4 < reported.float_epsilon_lower
    assert "LEAK" in str(reported)
    assert failed.verdict is Verdict.VIOLATED
    assert failed.witness.on_bits
    assert skipped.float_epsilon_lower is None


def test_rounding_error_on_a_grid_is_a_float_leak_and_no_other():
    def tenths(x, rng, size):
        return 0.1 * x + 0.1 * np.diff(rng.geometric(1 - np.exp(-1), (2, size)), axis=0)[0]

    result = audit(tenths, epsilon=1, pairs=[(2, 3)], samples=20_000, alpha=1e-3, rng=0)
    assert result.verdict is Verdict.NOT_REFUTED
    assert result.float_epsilon_lower > 3


def test_a_float_leak_on_a_pair_that_lost_the_search_is_still_reported(laplace):
    def by_input(x, rng, size):
        y = laplace()(x, rng, size)
        return y if x < 5 else np.round(y)

    result = audit(by_input, epsilon=1, pairs=[(0.0, 0.25), (10.0, 11.0)], samples=40_000, alpha=1e-3, rng=0)
    assert sorted(result.witness.pair) == [10, 11]
    assert sorted(result.float_witness.pair) == [0, 0.25]
    assert result.float_epsilon_lower > 1
