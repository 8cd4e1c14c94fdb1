"""Pairs are checked against the definitions written out here, not against `are_neighbours`."""

import itertools
import math
from collections import Counter
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from madp_audit.errors import UsageError
from madp_audit.neighbours import (
    AddRemove,
    Local,
    Numbers,
    PerUser,
    Queries,
    Replace,
    neighbours_from_json,
)

quick = settings(derandomize=True, deadline=None, max_examples=30)
lows = st.none() | st.floats(-1e12, 1e12)


@st.composite
def numbers(draw):
    low = draw(lows)
    high = draw(st.none() | st.floats(3, 1e6).map(lambda width: (low or 0) + width))
    flags = {name: draw(st.booleans()) for name in ("integer", "nan", "infinity")}
    return Numbers(low, high, length=draw(st.sampled_from([None, None, 3])), **flags)


fields = numbers() | st.sampled_from([str, ["a", "b", None], [0, 1]])
domains = fields | st.tuples(fields, fields) | st.fixed_dictionaries({"a": fields, "b": fields})
sizes = st.builds(lambda a, b: {"min_size": a, "max_size": a + b}, st.integers(0, 3), st.integers(1, 12))


def is_number_in(value, domain):
    if math.isnan(value) or math.isinf(value):
        return domain.nan if math.isnan(value) else domain.infinity
    above = domain.low is None or value >= domain.low
    below = domain.high is None or value <= domain.high
    return above and below and type(value) is (int if domain.integer else float)


def is_in(value, domain):
    if isinstance(domain, Numbers):
        items = value if domain.length else [value]
        return len(items) == (domain.length or 1) and all(is_number_in(item, domain) for item in items)
    if isinstance(domain, dict):
        return all(is_in(value[name], field) for name, field in domain.items())
    if isinstance(domain, tuple):
        return all(is_in(item, field) for item, field in zip(value, domain, strict=True))
    return type(value) is str if domain is str else value in domain


def pairs_and_some_simpler(neighbours):
    pairs = neighbours.pairs()
    assert 1 <= len(pairs) <= 40
    return pairs + [small for pair in pairs[::7] for small in itertools.islice(neighbours.simpler(pair), 4)]


def assert_datasets(pair, neighbours, value_of=lambda record: record):
    for data in pair:
        assert neighbours.min_size <= len(data) <= neighbours.max_size
        assert all(is_in(value_of(record), neighbours.values) for record in data)


@quick
@given(domains, sizes)
def test_add_remove_pairs_differ_by_one_record(values, limits):
    neighbours = AddRemove(values, **limits)
    for pair in pairs_and_some_simpler(neighbours):
        assert_datasets(pair, neighbours)
        fewer, more = sorted(pair, key=len)
        assert repr(fewer) in [repr(more[:i] + more[i + 1 :]) for i in range(len(more))]


@quick
@given(domains, sizes)
def test_replace_pairs_differ_in_one_place(values, limits):
    neighbours = Replace(values, **limits)
    for pair in pairs_and_some_simpler(neighbours):
        assert_datasets(pair, neighbours)
        assert sum(repr(a) != repr(b) for a, b in zip(*pair, strict=True)) == 1


@quick
@given(domains, sizes, st.integers(1, 5))
def test_per_user_pairs_differ_by_all_of_one_user(values, limits, max_records):
    neighbours = PerUser(values, max_records=max_records, **limits)
    keyed = isinstance(values, dict)
    user = "user" if keyed else 0
    for pair in pairs_and_some_simpler(neighbours):
        assert_datasets(pair, neighbours, lambda record: record if keyed else record[1])
        fewer, more = sorted(pair, key=len)
        counts = Counter(record[user] for record in more)
        assert max(counts.values()) <= max_records
        assert repr(fewer) in [repr([record for record in more if record[user] != gone]) for gone in counts]


@quick
@given(domains)
def test_local_pairs_are_two_values_of_the_domain(values):
    neighbours = Local(values)
    for first, second in pairs_and_some_simpler(neighbours):
        assert is_in(first, values)
        assert is_in(second, values)
        assert repr(first) != repr(second)


@quick
@given(
    numbers(), st.sampled_from([None, 1, 2, 7]), st.sampled_from(["l1", "l2", "linf"]), st.floats(1.01, 99)
)
def test_query_pairs_are_exactly_within_the_sensitivity(domain, length, norm, sensitivity):
    limits = {"low": domain.low, "high": domain.high, "integer": domain.integer}
    neighbours = Queries(length, norm=norm, sensitivity=sensitivity, **limits)
    for pair in pairs_and_some_simpler(neighbours):
        assert all(is_in(answers, Numbers(length=length, **limits)) for answers in pair)
        first, second = pair if length else ([pair[0]], [pair[1]])
        gaps = [
            abs(Fraction(a) - Fraction(b)) / Fraction(sensitivity) for a, b in zip(first, second, strict=True)
        ]
        assert 0 < {"l1": sum(gaps), "l2": sum(gap**2 for gap in gaps), "linf": max(gaps)}[norm] <= 1


def test_the_usual_suspects_are_tried():
    pairs = AddRemove(Numbers(-2, 5, nan=True, infinity=True)).pairs()
    for added in ("5.0", "-2.0", "nan", "inf", "-inf"):
        assert f"([], [{added}])" in map(repr, pairs)
    assert ([5.0] * 999, [5.0] * 1000) in pairs
    assert (["b"] * 4, ["b"] * 4 + ["a"]) in AddRemove(str).pairs()
    assert ([1, 1, 0, 0], [0, 0, 1, 1]) in Queries(4, norm="linf").pairs()
    assert ([1, 1, 1], [2, 0, 0]) in Queries(3, norm="linf").pairs()
    assert Queries().pairs()[0] == (0, 1)


@pytest.mark.parametrize(
    ("neighbours", "pair", "smallest"),
    [
        (AddRemove([0, 1]), ([0] * 9, [0] * 4 + [1] + [0] * 5), ([], [1])),
        (Replace([0, 1], min_size=2), ([0] * 9, [1] + [0] * 8), ([0, 0], [1, 0])),
        (PerUser([0, 1]), ([(1, 0)], [(1, 0), (0, 1), (0, 1)]), ([], [(0, 1)])),
        (Queries(3, norm="linf"), ([0, 0, 0], [1, 1, 1]), ([0, 0, 0], [0, 0, 1])),
    ],
)
def test_shrinking_ends_at_a_smallest_pair(neighbours, pair, smallest):
    for _ in range(20):
        pair = next(neighbours.simpler(pair), pair)
    assert pair == smallest


@pytest.mark.parametrize(
    ("neighbours", "first", "second"),
    [
        (AddRemove([0, 1]), [0], [0, 1, 1]),
        (AddRemove([0, 1]), [0], [0, 2]),
        (Replace(Numbers(0, 1)), [0.0], [math.nan]),
        (Replace([0, 1]), [0, 1], [1, 0]),
        (PerUser([0, 1]), [(0, 1)], [(0, 1), (0, 1)]),
        (Queries(sensitivity=0.1), 1.0, 1.1),
        (Queries(2), [0, 0], [1, 1]),
    ],
)
def test_strangers_are_not_neighbours(neighbours, first, second):
    assert not neighbours.are_neighbours(first, second)


def test_only_a_finite_local_domain_lists_its_inputs():
    assert Local(Numbers(1, 3, integer=True)).inputs == [1, 2, 3]
    assert Local(Numbers(0, 1, integer=True, length=2)).inputs == [[0, 0], [0, 1], [1, 0], [1, 1]]
    assert Local(Numbers(0, 1)).inputs is None
    assert Replace([0, 1]).inputs is None


def test_json_builds_the_same_relations():
    record = {"fields": {"pay": {"low": 0, "high": 9}, "tags": {"fields": ["strings", [{"$bytes": "00"}]]}}}
    assert neighbours_from_json({"kind": "per-user", "values": record, "max_records": 3}) == PerUser(
        {"pay": Numbers(0, 9), "tags": (str, [b"\0"])}, max_records=3
    )
    assert neighbours_from_json({"kind": "queries", "length": 5, "norm": "linf"}) == Queries(5, norm="linf")


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ([], '"kind"'),
        ({"kind": "add_remove"}, "did you mean 'add-remove'"),
        ({"kind": "replace"}, 'need "values"'),
        ({"kind": "replace", "values": [0, 1], "maxsize": 2}, "did you mean 'max_size'"),
        ({"kind": "replace", "values": [0, 1], "size": 2, "max_size": 5}, "either size"),
        ({"kind": "add-remove", "values": [0], "max_size": 10**9}, "1,000,000"),
        ({"kind": "local", "values": [1, 1]}, "at least 2"),
        ({"kind": "local", "values": {"hgh": 1}}, "did you mean 'high'"),
        ({"kind": "local", "values": {"low": 2, "high": 1}}, "from low to high"),
        ({"kind": "local", "values": {"low": "0"}}, "low must be"),
        ({"kind": "local", "values": {"nan": "no"}}, "true or false"),
        ({"kind": "queries", "sensitivity": 0}, "sensitivity"),
        ({"kind": "queries", "sensitivity": 0.5, "integer": True}, "no two different"),
        ({"kind": "queries", "norm": "max"}, "unknown norm"),
    ],
)
def test_bad_json_names_its_fault(document, message):
    with pytest.raises(UsageError, match=message):
        neighbours_from_json(document)


def test_the_fixed_pairs_cross_integer_limits_and_hold_a_near_tie_and_part_of_a_step():
    sums = {(sum(one), sum(other)) for one, other in AddRemove(Numbers(0, 100, integer=True)).pairs()}
    assert {(100, 200), (200, 300), (32_700, 32_800), (65_500, 65_600)} <= sums
    assert any(0 < max(data) - min(data) < 1e-3 for _, data in Replace(Numbers(0, 1)).pairs())
    assert any((other - one) % 1 for one, other in Queries().pairs())
