import numpy as np
import pytest
from scipy import stats

from madp_audit.auditing.outcomes import Outcomes
from madp_audit.regression.fisher import shifts
from madp_audit.regression.shape import Shape, changed_parts


def drawn(output, draws, rng):
    return Outcomes.from_values([output(rng) for _ in range(draws)])


def reshaped(before, after, draws=100):
    rng = np.random.default_rng(0)
    shape = Shape.model_validate_json(Shape.of(drawn(before, 2 * draws, rng)).model_dump_json())
    return [part.name for part in changed_parts(shape, drawn(after, draws, rng), 1e-7) if part.reshapes]


def words(count):
    return [f"{chr(97 + place // 26)}{chr(97 + place % 26)}" for place in range(count)]


class Wrapped:
    def __init__(self, length):
        self._length = length

    def __array__(self, dtype=None, copy=None):
        return np.zeros(self._length)


CHANGES = {
    "a second number": (1.5, (1.5, 2.5)),
    "a longer vector": (np.zeros(300), np.zeros(301)),
    "a shorter vector": (np.zeros(300), np.zeros(299)),
    "a wider matrix": (np.zeros((3, 3)), np.zeros((3, 4))),
    "a new key": ({"a": 1.5}, {"a": 1.5, "b": 1.5}),
    "a new key without a number": ({"a": 1.5}, {"a": 1.5, "b": None}),
    "a renamed key": ({"a": 1.5}, {"b": 1.5}),
    "one more of many keys": (dict.fromkeys(words(110), 1.5), dict.fromkeys(words(111), 1.5)),
    "a number in text": ("total 1.5", "total 1.5 of 7"),
    "a renamed number in text": ('{"a": 1.5}', '{"b": 1.5}'),
    "a longer array behind an object": (Wrapped(2), Wrapped(3)),
    "a text in a list": (["a"] * 120, ["a"] * 121),
    "another exception": (KeyError(), ValueError()),
}
SAME_PARTS = {
    "another container": ([1.5, 2.5], np.array([1.5, 2.5], dtype=np.float32)),
    "another order of keys": ({"a": 1, "b": "n=2"}, {"b": "n=2.5", "a": True}),
    "other words": ("total 1.5", "the sum comes to 12.25"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_new_or_missing_part_is_a_change_of_shape(change):
    before, after = CHANGES[change]
    assert reshaped(lambda rng: before, lambda rng: after, draws=30)


@pytest.mark.parametrize("change", SAME_PARTS)
def test_types_order_and_wording_are_no_part_of_the_shape(change):
    before, after = SAME_PARTS[change]
    assert not reshaped(lambda rng: before, lambda rng: after, draws=30)


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (0, 0.02, True),
        (0.1, 0.4, True),
        (0.9, 1, True),
        (0.4, 0.53, False),
        (0.9, 0.3, False),
        (0.2, 0, False),
    ],
)
def test_an_optional_part_changes_the_shape_by_becoming_much_more_common(before, after, expected):
    def output(chance):
        return lambda rng: [1.5] * (1 + (rng.random() < chance))

    assert reshaped(output(before), output(after), draws=2000) == ["y[1]"] * expected


RANDOM_SHAPES = {
    "a length": lambda rng: [0.5] * rng.geometric(0.3),
    "some of many keys": lambda rng: {key: 1 for key in words(60) if rng.random() < 0.1},
    "more keys than are listed": lambda rng: dict.fromkeys(rng.choice(words(150), 3).tolist(), 1),
    "rare failures": lambda rng: rng.choice([None, KeyError(), 1.5], p=[0.05, 0.05, 0.9]),
}


@pytest.mark.parametrize("kind", RANDOM_SHAPES)
def test_a_random_shape_seldom_differs_from_itself(kind):
    rng, alpha, runs = np.random.default_rng(0), 0.1, 25
    pool = drawn(RANDOM_SHAPES[kind], 150, rng)
    alarms = 0
    for _ in range(runs):
        order = rng.permutation(len(pool))
        alarms += bool(changed_parts(Shape.of(pool.take(order[:100])), pool.take(order[100:]), alpha))
    assert alarms <= stats.binom.isf(1e-3, runs, alpha)


def test_a_part_that_the_baseline_had_no_room_for_is_neither_new_nor_gone():
    common = dict.fromkeys(words(110), "x")
    before = Shape.of(Outcomes.from_values([common | {"rare": "x"}] + [common] * 99))
    assert not changed_parts(before, Outcomes.from_values([common] * 99 + [common | {"rare": "x"}]), 1e-3)


@pytest.mark.parametrize("level", [0.3, 0.05])
def test_the_exact_test_keeps_its_level_and_uses_much_of_it(level):
    many, few = 60, 25
    before, now = (counts.ravel() for counts in np.indices((many + 1, few + 1)))
    signs = shifts(before, many, now, few, level)
    for sign in (1, -1):
        rates = [
            stats.binom.pmf(before, many, p) * stats.binom.pmf(now, few, p) @ (signs == sign)
            for p in np.linspace(0, 1, 41)
        ]
        assert level / 5 < max(rates) <= level / 2
    assert shifts([0, 50, 30], many, [20, 0, 12], few, level).tolist() == [1, -1, 0]


@pytest.mark.slow
def test_a_second_release_fails_until_it_is_accepted(release, accept, check):
    release("x + rng.laplace(0, 4, size)", samples=2000)
    accept()
    release("x + rng.laplace(0, 4, (size, 2))", samples=2000)
    assert check() == (1, ["shape_changed"])
    accept()
    assert check() == (0, [])


def test_a_new_shape_on_any_of_the_pairs_fails(release, accept, check):
    pairs = [[0, 1], [2, 2.5], [7, 7.5]]
    release("x + rng.laplace(0, 4, (size, 1))", pairs=pairs, samples=2000)
    accept()
    release("x + rng.laplace(0, 4, (size, 1 + (x > 5)))", pairs=pairs, samples=2000)
    assert check() == (1, ["shape_changed"])


def test_unchanged_code_with_a_random_shape_passes(release, accept, check):
    release("[x + rng.laplace(0, 9)] * (9 // int(rng.integers(30))) or None", samples=600)
    accept()
    assert check() == (0, [])
