"""Declared compositions, selections and staircases against hand-written code, correct and not."""

import math
import random
from collections import Counter
from functools import partial

import dp_accounting
import numpy as np
import pytest

from madp_audit import AddRemove, GaussianDP, PerUser, Queries, UsageError, audit
from madp_audit.accounting import compose
from madp_audit.mechanisms import (
    Additive,
    ExponentialMechanism,
    Gaussian,
    Laplace,
    NoisyMax,
    NoisyVector,
    SparseVector,
    ThresholdedKeys,
    staircase,
)

OPTIONS = {"alpha": 1e-4, "rng": 0, "workers": 1, "floats": "skip"}
VISITS = PerUser(list("abcdef"), max_size=40, max_records=5)
KEYS = [ThresholdedKeys(Laplace(2.0), threshold=29, keys=2)]


def visitors(records, rng, most=2, scale=2.0, threshold=29, extra=None):
    pages = {}
    for user, page in records:
        pages.setdefault(user, {})[page] = None
    counts = Counter(page for own in pages.values() for page in list(own)[:most])
    noisy = {page: counts[page] + rng.laplace(scale=scale) for page in sorted(counts)}
    shown = {page: count for page, count in noisy.items() if count >= threshold}
    return shown if extra is None else (shown, extra(len(pages), rng))


def checked(code, steps, neighbours=VISITS, delta=1e-6, search=False):
    """Without `search`, on the first few pairs that the relation suggests, which is far quicker."""
    inputs = {"neighbours": neighbours} if search else {"pairs": neighbours.pairs()[:5]}
    return audit(code, epsilon=1, delta=delta, **inputs, declared=steps, samples=200, **OPTIONS)


@pytest.mark.slow
def test_a_correct_pipeline_is_verified_and_says_what_it_assumed():
    result = checked(visitors, compose(*KEYS), search=True)
    assert (result.verdict, round(result.epsilon_upper, 3)) == ("verified", 1.0)
    assert result.trace.epsilon_spent == pytest.approx(1.0, abs=1e-4)
    assert "follows its declared steps on every pair" in str(result)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ({"most": 3}, "more than the declared steps pay for"),
        ({"scale": 1.98}, "0.99 times the nearest declared"),
        ({"threshold": 28}, "declared threshold is 29"),
        (
            {"extra": lambda users, rng: users + rng.laplace(scale=2.0)},
            "more than the declared steps pay for",
        ),
        ({"extra": lambda users, rng: users + rng.normal(scale=50.0)}, "gaussian noise, which no declared"),
    ],
)
def test_a_pipeline_that_breaks_its_steps_is_misdeclared_with_no_bound(fault, words):
    result = checked(partial(visitors, **fault), KEYS)
    assert (result.verdict, result.epsilon_upper, result.profile) == ("misdeclared", None, None)
    assert words in result.departure
    assert "test_steps.py" in result.departure


@pytest.mark.parametrize(
    ("code", "steps"),
    [
        (partial(visitors, extra=lambda users, rng: users > 35), KEYS),
        (partial(visitors, extra=lambda users, rng: users + random.SystemRandom().getrandbits(9)), KEYS),
        (partial(visitors, scale=3.0, threshold=45), KEYS),
        (partial(visitors, threshold=math.inf), KEYS),
        (partial(visitors, threshold=-math.inf), KEYS),
        (visitors, [*KEYS, NoisyVector(Laplace(1e9))]),
        (visitors, [NoisyVector(Laplace(2.0), entries=2)]),
    ],
)
def test_what_the_steps_do_not_account_for_is_never_verified(code, steps):
    assert checked(code, steps).verdict != "verified"


def favourite(votes, rng, way, sharpness=1.0):
    counts = np.bincount(np.array(votes, dtype=int), minlength=3) * sharpness
    if way == "chances":
        weights = np.exp((counts - counts.max()) / 2)
        winner = rng.choice(3, p=weights / weights.sum())
    else:
        winner = np.argmax(counts + getattr(rng, way)(scale=2.0, size=3))
    return int(winner), len(votes) + float(staircase(0.5).sample(rng))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("way", "step"),
    [
        ("chances", ExponentialMechanism(0.5, monotone=True)),
        ("gumbel", ExponentialMechanism(0.5, monotone=True)),
        ("laplace", NoisyMax(0.5, monotone=True)),
    ],
)
def test_a_selection_beside_a_staircase_is_checked_on_its_scores(way, step):
    steps, votes = [step, NoisyVector(staircase(0.5))], AddRemove([0, 1, 2], max_size=12)
    assert checked(partial(favourite, way=way), steps, votes, delta=0.0).verdict == "verified"
    sharper = checked(partial(favourite, way=way, sharpness=1.05), steps, votes, delta=0.0)
    assert (sharper.verdict, "costs epsilon 0.525" in sharper.departure) == ("misdeclared", True)


def above(queries, rng, cutoff=1, at_once=False, shows=False):
    level, answers = 1 + rng.laplace(scale=2.0), []
    noise = iter(rng.laplace(scale=4.0, size=len(queries)) + queries) if at_once else None
    for query in queries:
        noisy = next(noise) if at_once else query + rng.laplace(scale=4.0)
        answers.append(noisy > level and (noisy if shows else True))
        if sum(map(bool, answers)) == cutoff:
            break
    return answers


@pytest.mark.parametrize(
    ("variant", "is_right"),
    [
        ({}, True),
        ({"at_once": True}, True),
        ({"cutoff": 2}, False),
        ({"cutoff": 9}, False),
        ({"shows": True}, False),
    ],
)
def test_a_sparse_vector_is_verified_only_if_it_stops_and_hides_its_values(variant, is_right):
    step, pairs = SparseVector(Laplace(2.0), Laplace(4.0)), [([0, 0, 1, 1], [1, 1, 0, 0])]
    result = audit(partial(above, **variant), epsilon=1, pairs=pairs, declared=step, samples=200, **OPTIONS)
    assert (result.verdict == "verified") == is_right, result


def test_steps_need_a_trace():
    with pytest.raises(UsageError, match="checked by a trace"):
        audit(visitors, epsilon=1, neighbours=VISITS, declared=KEYS, trace="skip")
    with pytest.raises(UsageError, match="a step is one of"):
        audit(visitors, epsilon=1, neighbours=VISITS, declared=[Laplace(1.0)])


def by_inversion(scores, rng, size, epsilon=1.0, cap=math.inf):
    weights = np.exp(epsilon * (np.minimum(scores, cap) - min(max(scores), cap)) / 2)
    return np.searchsorted(np.cumsum(weights / weights.sum())[:-1], rng.random(size))


SCORES = Queries(4, norm="linf", low=0, high=100)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("variant", "verdict"),
    [({}, "verified"), ({"epsilon": 1.1}, "misdeclared"), ({"cap": 50}, "misdeclared")],
)
def test_an_exponential_mechanism_is_tested_over_its_range_of_scores(variant, verdict):
    code = partial(by_inversion, **variant)
    result = audit(
        code, epsilon=1.2, neighbours=SCORES, declared=ExponentialMechanism(1.0), samples=30_000, **OPTIONS
    )
    assert result.verdict == verdict, result


def test_a_selection_decides_nothing_where_its_scale_cannot_show_or_it_does_not_cover():
    narrow = Queries(4, norm="linf", sensitivity=0.001, low=0, high=0.001)
    for relation, law in (
        (narrow, ExponentialMechanism(1.0)),
        (SCORES, ExponentialMechanism(0.5, monotone=True)),
    ):
        result = audit(by_inversion, epsilon=1, neighbours=relation, declared=law, samples=5000, **OPTIONS)
        assert result.verdict == "not_refuted"


def own_staircase(x, rng, size, epsilon=1.0, gamma=0.4):
    low = math.exp(-epsilon)
    is_inner = rng.random(size) < gamma / (gamma + (1 - gamma) * low)
    within = np.where(is_inner, rng.uniform(0, gamma, size), rng.uniform(gamma, 1, size))
    return x + rng.choice([-1, 1], size) * (rng.geometric(1 - low, size) - 1 + within)


@pytest.mark.parametrize(
    ("code", "epsilon", "verdict"),
    [
        (own_staircase, 1.0, "verified"),
        (own_staircase, 0.99, "violated"),
        (partial(own_staircase, gamma=0.5), 1.0, "misdeclared"),
        (lambda x, rng, size: x + rng.laplace(size=size), 1.0, "misdeclared"),
    ],
)
def test_a_staircase_is_tested_against_its_declared_steps(code, epsilon, verdict):
    law = Additive(staircase(1.0, gamma=0.4), 1.0)
    assert audit(code, epsilon=epsilon, declared=law, samples=50_000, **OPTIONS).verdict == verdict


@pytest.mark.slow
@pytest.mark.parametrize(
    ("code", "words"),
    [
        (
            lambda x, rng, size: x + rng.laplace(scale=1 / 64, size=(size, 3)),
            "noise is about 0.016 times the declared:",
        ),
        (lambda x, rng, size: np.add(x, 1000) + rng.laplace(size=(size, 3)), "the mean moved by 1,000:"),
        (
            lambda x, rng, size: x + rng.laplace(scale=[1, 0.5, 1], size=(size, 3)),
            "declared on 1 of 3 coordinates",
        ),
    ],
)
def test_a_departure_says_what_is_off(code, words):
    pair, law = ([0.0] * 3, [1.0] * 3), Additive(Laplace(1.0), [1.0] * 3)
    result = audit(code, epsilon=500, pairs=[pair], declared=law, samples=50_000, **OPTIONS)
    assert words in result.departure
    assert "upper bound    none" in str(result)


@pytest.mark.parametrize(
    ("claim", "words"),
    [(dp_accounting.LaplaceDpEvent(1.0), "where it claims epsilon"), (GaussianDP(1.0), "shows mu >=")],
)
def test_a_broken_curve_names_the_point(claim, words):
    result = audit(Additive(Gaussian(0.5), 1.0), claim=claim, samples=5000, **OPTIONS)
    assert words in next(line for line in str(result).splitlines() if "broken at" in line)


@pytest.mark.parametrize(
    ("noise", "is_hinted"), [(Gaussian(0.7 * 0.653), True), (Gaussian(0.653), False), (Laplace(0.3), False)]
)
def test_an_output_that_looks_like_too_little_gaussian_noise_gets_a_hint(noise, is_hinted):
    def code(x, rng, size):
        return x + noise.sample(rng, size)

    result = audit(code, epsilon=8, delta=1e-6, pairs=[(0, 1)], trace="skip", **OPTIONS)
    assert result.verdict == "not_refuted"
    assert any("looks Gaussian with a mu of about 2." in note for note in result.notes) == is_hinted


def test_noise_in_other_units_or_in_shares_is_not_accused():
    def in_other_units(x, rng):
        return 100 * (x / 100 + rng.normal(scale=0.05))

    def in_shares(x, rng):
        return x + rng.normal(scale=3.0) + rng.normal(scale=4.0)

    for code in (in_other_units, in_shares):
        asked = {"epsilon": 1, "delta": 1e-6, "pairs": [(0, 1)], "samples": 2000}
        assert audit(code, declared=[NoisyVector(Gaussian(5.0))], **asked, **OPTIONS).verdict.exit_code == 0


def test_a_departure_under_a_norm_gives_the_size_in_that_norm():
    step, pair = NoisyVector(Laplace(2.0), 2, entries=3, norm="l1"), ([0, 0, 0], [1, 1, 1])
    result = audit(
        lambda x, rng: x + rng.laplace(scale=2.0, size=3),
        epsilon=2,
        pairs=[pair],
        declared=step,
        samples=200,
        **OPTIONS,
    )
    assert "moves by 3 in L1 norm, where 2 is declared" in result.departure
