"""A declared law gives `verified` only to code that follows it, and to all such code."""

import math
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from madp_audit import Local, Numbers, Queries, Verdict, audit
from madp_audit.auditing.declarations import power
from madp_audit.auditing.drawing import jobs
from madp_audit.auditing.statistics.uniformity import nonuniformity
from madp_audit.mechanisms import (
    Additive,
    BoundedLaplace,
    DiscreteLaplace,
    Gaussian,
    Laplace,
    Mechanism,
    Piecewise,
    RandomizedResponse,
    Uniform,
)

SCALAR = Additive(Laplace(1.0), 1.0)
QUICK = {"samples": 4000, "alpha": 1e-4, "rng": 0, "floats": "skip", "workers": 1}
CAUGHT = (Verdict.VIOLATED, Verdict.MISDECLARED)


def scaled_by(factor):
    return lambda x, rng, size: x + factor(x) * rng.laplace(size=size)


# A declaration only adds tests


@pytest.mark.slow
@pytest.mark.parametrize("declaration", ["law", "outputs"])
@pytest.mark.parametrize("seed", range(3))
def test_a_declaration_leaves_the_audits_own_evidence_as_it_was(declaration, seed):
    declared = {"law": {"declared": RandomizedResponse(1.0)}, "outputs": {"outputs": [0, 1]}}[declaration]
    options = QUICK | {"epsilon": 1, "neighbours": Local([0, 1]), "rng": seed, "alpha": 0.05}

    def slightly_loose(x, rng, size):
        return RandomizedResponse(1.06)(x, rng, size)

    without, with_it = (audit(slightly_loose, **options, **extra) for extra in ({}, declared))
    assert with_it.witness.evidence == without.witness.evidence
    assert with_it.draws <= 4000


@pytest.mark.slow
def test_a_leak_that_only_trees_find_is_found_with_a_declaration_too():
    def tangled(x, rng, size):
        noise = rng.laplace(scale=6, size=(size, 6))
        noise[:, 5] = np.abs(noise[:, 5]) * np.sign(np.abs(noise[:, 4]) - 6 * math.log(2))
        return np.asarray(x) + noise

    law = Additive(Laplace(6.0), [1.0] * 6)
    options = QUICK | {"epsilon": 1, "pairs": [law.worst_pair()], "samples": 30_000, "early_stop": False}
    without, with_it = (audit(tangled, **options, declared=declared) for declared in (None, law))
    assert with_it.epsilon_lower >= without.epsilon_lower > 1
    assert with_it.verdict is Verdict.VIOLATED


# The tests must have been able to fail


@pytest.mark.slow
@pytest.mark.parametrize(
    ("law", "noiseless"),
    [
        (RandomizedResponse(9.0, ("a", "b", "c")), lambda x: x),
        (Additive(DiscreteLaplace(0.1), 1, on_grid=True), lambda x: x),
        (Additive(DiscreteLaplace(0.06), 1, norm="l1", shape=(3,), on_grid=True), lambda x: x),
        (Piecewise(20.0), lambda x, rng: Piecewise(20.0)._piece_start(x) + 2 * rng.random() / math.expm1(10)),
    ],
)
def test_noise_too_rare_to_show_proves_nothing(law, noiseless):
    result = audit(noiseless, epsilon=20, declared=law, **QUICK)
    assert result.verdict is Verdict.INCONCLUSIVE
    assert "could not have rejected half the noise" in str(result)


def test_the_draws_that_a_note_asks_for_are_enough():
    law = RandomizedResponse(4.0)
    few = audit(lambda x, rng, size: law(x, rng, size), epsilon=4, declared=law, **QUICK)
    assert few.verdict is Verdict.NOT_REFUTED
    asked = int(few.notes[-1].split("About ")[1].split()[0].replace(",", ""))
    verdicts = [
        audit(
            lambda x, rng, size, own=own: own(x, rng, size),
            epsilon=4,
            declared=law,
            **QUICK | {"samples": asked},
        ).verdict
        for own in (law, RandomizedResponse(4 + math.log(2)))
    ]
    assert verdicts[0] is Verdict.VERIFIED
    assert verdicts[1] in CAUGHT


@pytest.mark.parametrize(
    "law", [SCALAR, Additive(Uniform(3.0), 1.0), Additive(DiscreteLaplace(0.4), 1), RandomizedResponse(3.0)]
)
def test_the_draws_said_to_be_enough_reject_half_the_noise(law):
    size, x, rng = power.draws_to_reject(power.half_noise, law, 1e-6, 10**6), 0, np.random.default_rng(1)
    if isinstance(law, Additive):
        halved = Additive(law.noise.with_scale(law.noise.scale / 2), 1)
    else:
        halved = RandomizedResponse(math.log(2 * math.exp(3) + 1))
    tables = [law.ranks(halved(x, rng, size), x, rng) for _ in range(40)]
    assert sum(bool(nonuniformity(ranks, (), 1e-6, joint=False)) for ranks in tables) >= 37


# Whole rows


def unit(noise, order):
    return noise / np.linalg.norm(noise, order, axis=1, keepdims=True)


def without_direction(noise):
    direction = unit(np.random.default_rng(5).normal(size=(1, noise.shape[1])), 2)
    return noise - noise @ direction.T @ direction


def low_rank(rng, size):
    left, _, right = np.linalg.svd(full := rng.normal(size=(size, 12, 12)))
    values = np.linalg.svd(full, compute_uv=False) * (np.arange(12) < 11)
    return (left * values[:, None, :] @ right).reshape(size, -1)


def signs_with_even_parity(noise):
    noise[:, -1] = np.abs(noise[:, -1]) * np.sign(noise[:, :-1]).prod(axis=1)
    return noise


ROWS = {
    "fixed L2 length": (Gaussian, 144, lambda rng, size: 12 * unit(rng.normal(size=(size, 144)), 2)),
    "fixed L1 length": (Laplace, 144, lambda rng, size: 144 * unit(rng.laplace(size=(size, 144)), 1)),
    "clipped": (Gaussian, 144, lambda rng, size: rng.normal(size=(size, 144)).clip(-3, 3)),
    "centred": (Laplace, 144, lambda rng, size: (n := rng.laplace(size=(size, 144))) - n.mean(1)[:, None]),
    "one direction missing": (
        Gaussian,
        144,
        lambda rng, size: without_direction(rng.normal(size=(size, 144))),
    ),
    "a singular matrix": (Gaussian, (12, 12), low_rank),
    "signs with a parity": (
        Gaussian,
        144,
        lambda rng, size: signs_with_even_parity(rng.normal(size=(size, 144))),
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("fault", ROWS)
def test_noise_that_is_wrong_only_as_a_whole_is_misdeclared(fault):
    noise, shape, draw = ROWS[fault]
    law = Additive(noise(1.0), 1e-3, norm="l1", shape=shape)

    def release(x, rng, size):
        return np.asarray(x) + draw(rng, size).reshape(size, *law.shape)

    assert audit(release, epsilon=1, delta=1e-5, declared=law, **QUICK | {"samples": 1500}).verdict in CAUGHT


@pytest.mark.slow
@pytest.mark.parametrize(("rows", "shape"), [(300, ()), (300, (3,)), (150, (4, 5)), (12, (40,))])
def test_uniform_ranks_fail_no_more_often_than_alpha(rows, shape):
    rng = np.random.default_rng(0)
    tables = (rng.random((rows, math.prod(shape))) for _ in range(150))
    failures = sum(bool(nonuniformity(ranks, shape, 0.2, joint=True)) for ranks in tables)
    assert failures <= stats.binom.isf(1e-4, 150, 0.2)


# The whole domain


@pytest.mark.parametrize(
    "factor",
    [
        lambda x: x >= -3,
        lambda x: abs(x) < 2**31,
        lambda x: 0.5 if x > 1000 else 1,
        lambda x: not 200 <= x < 300,
        lambda x: x == round(x),
        lambda x: x != -1,
        lambda x: 0.2 if 2 < x < 100 else 1,
    ],
)
def test_noise_that_fails_elsewhere_in_the_domain_is_misdeclared(factor):
    result = audit(scaled_by(factor), epsilon=1, declared=SCALAR, **QUICK)
    assert result.verdict is Verdict.MISDECLARED
    assert "on the input" in result.departure


@pytest.mark.slow
@pytest.mark.parametrize(
    ("law", "fails_on", "inputs"),
    [
        (RandomizedResponse(1.0, range(40)), lambda x: x == 23, {}),
        (Piecewise(1.0, low=0, high=10), lambda x: x > 10, {}),
        (Piecewise(1.0, low=0, high=10), lambda x: x == 5, {}),
        (SCALAR, lambda x: 400 < x < 450, {"neighbours": Queries(low=0, high=500)}),
        (SCALAR, lambda x: x < 0, {"pairs": [(0, 1)]}),
        (Additive(Laplace(1.0), 1.0, norm="l1", shape=3), lambda x: x[0] * x[2] < 0, {}),
    ],
)
def test_an_input_that_is_passed_through_is_found(law, fails_on, inputs):
    def release(x, rng, size):
        return np.array([x] * size) if fails_on(x) else law(x, rng, size)

    assert audit(release, epsilon=1, declared=law, **inputs, **QUICK).verdict in CAUGHT


def test_whole_noise_on_a_fraction_is_misdeclared_unless_inputs_are_whole():
    def count(x, rng, size):
        return x + DiscreteLaplace(1.0).sample(rng, size)

    anywhere, on_grid = (Additive(DiscreteLaplace(1.0), 1, on_grid=own) for own in (False, True))
    assert audit(count, epsilon=1, declared=anywhere, **QUICK).verdict is Verdict.MISDECLARED
    assert audit(count, epsilon=1, declared=on_grid, **QUICK).verdict is Verdict.VERIFIED
    assert "whole numbers from" in str(audit(count, epsilon=1, declared=anywhere, pairs=[(3, 4)], **QUICK))


def clips(x, rng, size):
    return np.clip(x, 0, 1) + rng.laplace(size=size)


def refuses(x, rng, size):
    if not 0 <= x <= 1:
        raise ValueError("not a share")
    return x + rng.laplace(size=size)


@pytest.mark.parametrize("code", [clips, refuses])
def test_code_with_a_smaller_domain_is_verified_on_that_domain_alone(code):
    on_domain = audit(code, epsilon=1, declared=SCALAR, neighbours=Local(Numbers(0, 1)), **QUICK)
    on_pair = audit(code, epsilon=1, declared=SCALAR, pairs=[(0.0, 1.0)], **QUICK)
    assert (on_domain.verdict, on_pair.verdict) == (Verdict.VERIFIED, Verdict.NOT_REFUTED)
    assert "`neighbours`" in on_pair.notes[-1]
    everywhere = audit(code, epsilon=1, declared=SCALAR, **QUICK)
    assert everywhere.verdict is Verdict.MISDECLARED and "`neighbours`" in everywhere.departure
    assert {clips: "seems to clip", refuses: "the code raises"}[code] in everywhere.departure


def test_a_departure_on_a_pair_that_the_user_never_named_names_it_and_the_remedy():
    result = audit(lambda x, rng, size: clips(x + 5, rng, size) + 5, epsilon=1, declared=SCALAR, **QUICK)
    assert result.verdict is Verdict.MISDECLARED
    assert "on the inputs" in result.departure and "`neighbours`" in result.departure


@pytest.mark.slow
@pytest.mark.parametrize("kind", [np.float32, np.float64])
@pytest.mark.parametrize(
    "law",
    [
        Additive(Laplace(1e-3), 1e-3),
        Additive(BoundedLaplace(50.0, 900.0), 40.0),
        Additive(Uniform(1e4), 0.1),
        Additive(Gaussian(4.0), 1.0, norm="l2", shape=(3, 3), symmetric=True),
        Additive(Laplace(3.0), [1.0, 2.0]),
    ],
)
def test_right_code_is_verified_in_either_precision(law, kind):
    def release(x, rng, size):
        return law(np.asarray(x, dtype=kind), rng, size).astype(kind)

    assert audit(release, epsilon=1, delta=1e-5, declared=law, **QUICK).verdict is Verdict.VERIFIED


def test_probes_come_in_the_form_of_the_users_own_inputs():
    def release(x, rng, size):
        assert (type(x), x.dtype) == (np.ndarray, np.int16)
        return x + rng.laplace(size=(size, 2))

    pair, law = np.array([[0, 0], [1, 0]], dtype=np.int16), Additive(Laplace(1.0), 1.0, norm="l1", shape=2)
    assert audit(release, epsilon=1, declared=law, pairs=[pair], **QUICK).verdict is Verdict.VERIFIED


def elsewhere(fault):
    """A vector's noise, with the fault wherever its first number is large."""

    def release(x, rng, size):
        noise = rng.laplace(size=(size, len(x)))
        if x[0] > 50:
            noise[:, 2] = fault(noise)
        return np.asarray(x) + noise

    return release


@pytest.mark.slow
@pytest.mark.parametrize(("fault", "width"), [(lambda noise: 0, 60), (lambda noise: -noise[:, 1], 5)])
def test_a_fault_on_one_coordinate_of_large_inputs_is_misdeclared(fault, width):
    law = Additive(Laplace(1.0), 1.0, norm="l1", shape=width)
    assert audit(elsewhere(fault), epsilon=1, declared=law, **QUICK).verdict is Verdict.MISDECLARED


@pytest.mark.slow
@pytest.mark.parametrize(("factor", "verdict"), [(0.5, Verdict.MISDECLARED), (1, Verdict.VERIFIED)])
def test_one_coordinate_is_tested_although_memory_holds_few_draws(monkeypatch, factor, verdict):
    monkeypatch.setattr(power, "_MOST_CELLS", 1000)
    monkeypatch.setattr(power.DrawsNeeded, "_most_for_parts", 10_000)
    law, scales = Additive(Laplace(1.0), 1e-3, norm="l1", shape=20), np.r_[np.ones(19), factor]

    def release(x, rng, size):
        return np.asarray(x) + scales * rng.laplace(size=(size, 20))

    assert audit(release, epsilon=1, declared=law, **QUICK).verdict is verdict
    assert audit(release, epsilon=1, declared=law, **QUICK | {"samples": 200}).verdict is not Verdict.VERIFIED


def test_two_of_thousands_of_coordinates_with_one_noise_are_named():
    ranks = np.random.default_rng(0).random((70, 1499))
    ranks[:, 1400] = 1 - ranks[:, 1100]
    assert "1100 always gave that on 1400" in nonuniformity(ranks, (), 1e-6, joint=True)


def test_a_container_that_depends_on_the_input_is_misdeclared():
    result = audit(
        lambda x, rng: [x + rng.laplace()] if x > 9 else x + rng.laplace(),
        epsilon=1,
        declared=SCALAR,
        **QUICK,
    )
    assert "containers" in result.departure


@pytest.mark.slow
@pytest.mark.parametrize(
    "example",
    [pd.Series([0, 0], dtype="int32"), pd.DataFrame({"a": [0], "b": np.float32([0])}), np.uint8([0, 0])],
)
def test_probes_keep_the_dtypes_of_a_table(example):
    def release(x, rng, size):
        assert type(x) is type(example)
        assert str(getattr(x, "dtypes", None)) == str(getattr(example, "dtypes", None))
        return np.asarray(x, dtype=float) + rng.laplace(0, 2, (size, *x.shape))

    law = Additive(Laplace(2.0), 1.0, shape=example.shape)
    assert (
        audit(release, epsilon=1, declared=law, pairs=[(example, example + 1)], **QUICK).verdict == "verified"
    )


def test_counts_in_float32_are_tested_as_far_as_it_holds_them():
    law = Additive(DiscreteLaplace(1.0), 1, on_grid=True)
    result = audit(
        lambda x, rng, size: law(x, rng, size).astype(np.float32), epsilon=1, declared=law, **QUICK
    )
    assert result.verdict is Verdict.VERIFIED


def test_code_whose_work_grows_with_its_input_is_not_given_huge_ones(monkeypatch):
    clock, largest = SimpleNamespace(now=0.0), []
    monkeypatch.setattr(jobs, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr("madp_audit.tracing.program.time", SimpleNamespace(perf_counter=lambda: clock.now))

    def count(x, rng, size):
        clock.now += 1e-5 + 1e-7 * abs(x)
        largest.append(abs(x))
        return x + rng.laplace(size=size)

    assert audit(count, epsilon=1, declared=SCALAR, pairs=[(0, 1)], **QUICK).verdict is Verdict.VERIFIED
    assert 1e5 < max(largest) < 2e6


# A mechanism of the user's own


class Copies(Mechanism):
    """Releases its input `copies` times, and says that it is `listed` such releases."""

    def __init__(self, copies, listed, scale=3.0, ranked=None, in_density=None):
        self.one, self.listed = Additive(Laplace(scale), 1.0), listed
        self.copies, self.ranked, self.in_density = copies, ranked or copies, in_density or copies

    def __call__(self, x, rng=None, size=None):
        return x + self.one.noise.sample(rng, (self.copies,) if size is None else (size, self.copies))

    def log_density(self, outcomes, x):
        return self.one.noise.log_density(outcomes[:, : self.in_density] - x).sum(axis=1)

    def ranks(self, outcomes, x, rng):
        return self.one.noise.cdf(outcomes[:, : self.ranked] - x)

    def are_neighbours(self, first, second):
        return abs(first - second) <= 1

    def worst_pair(self):
        return 0.0, 1.0

    def parts(self):
        return (self.one,) * self.listed


class Reaches(Copies):
    def are_neighbours(self, first, second):
        return abs(first - second) <= 2


class Squares(Copies):
    """Right on its worst pair, and wrong further out."""

    def __call__(self, x, rng=None, size=None):
        return super().__call__(x * x, rng, size)

    def log_density(self, outcomes, x):
        return super().log_density(outcomes, x * x)

    def ranks(self, outcomes, x, rng):
        return super().ranks(outcomes, x * x, rng)

    def are_neighbours(self, first, second):
        return abs(first - second) <= 1 and max(abs(first), abs(second)) <= 100


@pytest.mark.slow
@pytest.mark.parametrize("copies", [1, 3])
def test_a_mechanism_whose_parts_are_right_is_verified(copies):
    assert audit(Copies(copies, copies), epsilon=1.01, **QUICK).verdict is Verdict.VERIFIED


@pytest.mark.slow
@pytest.mark.parametrize(
    ("mechanism", "options"),
    [
        (Copies(3, 2), {}),
        (Copies(4, 1, in_density=1), {"samples": 40_000}),
        (Reaches(1, 1), {"pairs": [(0.0, 1.0), (5.0, 7.0)]}),
        (Squares(1, 1), {}),
    ],
)
def test_parts_that_understate_the_loss_are_misdeclared(mechanism, options):
    assert audit(mechanism, epsilon=5, **QUICK | options).verdict is Verdict.MISDECLARED


class Breaks(Copies):
    def __call__(self, x, rng=None, size=None):
        return super().__call__(x, rng, size) * (np.nan if x < -5 else 1)


class Narrow(Copies):
    """Its sampler and ranks agree on half the noise that its density has."""

    def __call__(self, x, rng=None, size=None):
        return (super().__call__(x, rng, size) + x) / 2

    def ranks(self, outcomes, x, rng):
        return super().ranks(2 * outcomes - x, x, rng)


class Stretches(Additive):
    def __call__(self, x, rng=None, size=None):
        return super().__call__(2 * x, rng, size)

    def ranks(self, outcomes, x, rng):
        return super().ranks(outcomes, 2 * x, rng)


class NotPure(Copies):
    def parts(self):
        return (Additive(Laplace(2.0), 1.0),)


def not_pure():
    mechanism = NotPure(1, 1)
    mechanism.one = Additive(Gaussian(9.0), 1.0)
    return mechanism


@pytest.mark.slow
@pytest.mark.parametrize(
    "mechanism", [Breaks(1, 1), Narrow(1, 1, scale=50.0), Stretches(Laplace(3.0), 1.0), not_pure()]
)
def test_a_mechanism_that_contradicts_itself_is_misdeclared(mechanism):
    assert audit(mechanism, epsilon=5, **QUICK).verdict is Verdict.MISDECLARED


def test_a_coordinate_that_the_ranks_leave_out_prevents_a_proof():
    result = audit(Copies(2, 2, ranked=1), epsilon=1, **QUICK)
    assert result.verdict is Verdict.NOT_REFUTED
    assert "ignores coordinate 1" in result.notes[-1]


def test_parts_that_overstate_the_loss_accuse_nobody():
    assert audit(Copies(1, 3), epsilon=0.5, **QUICK).verdict is Verdict.NOT_REFUTED
