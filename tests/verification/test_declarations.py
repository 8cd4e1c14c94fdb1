import math

import numpy as np
import pandas as pd
import pytest

from madp_audit import Local, Numbers, Queries, Replace, Verdict, audit
from madp_audit.accounting import profile_of
from madp_audit.auditing.declarations.outputs import epsilon_upper
from madp_audit.mechanisms import (
    Additive,
    BoundedLaplace,
    DiscreteGaussian,
    DiscreteLaplace,
    Gaussian,
    Laplace,
    Piecewise,
    RandomizedResponse,
    Uniform,
)

SCALAR, VECTOR = Additive(Laplace(1.0), 1.0), Additive(Laplace(30.0), 1.0, shape=(30,))
QUICK = {"samples": 10_000, "alpha": 1e-3, "rng": 0, "floats": "skip"}


def response(x, rng, size):
    return np.where(rng.random(size) < 0.25, (x + rng.integers(1, 3, size)) % 3, x)


def test_code_that_follows_its_declaration_is_verified(laplace):
    result = audit(laplace(), epsilon=1, declared=SCALAR, **QUICK)
    assert (result.verdict, result.epsilon_upper) == (Verdict.VERIFIED, 1)
    assert "assumes" in str(result)


def test_a_mechanism_with_text_outputs_is_its_own_declaration():
    assert audit(RandomizedResponse(1.0, ("yes", "no", 3)), epsilon=1, **QUICK).verdict is Verdict.VERIFIED


@pytest.mark.parametrize("scale", [0.7, 1.5])
def test_other_noise_than_declared_is_never_verified_even_within_the_claim(laplace, scale):
    assert audit(laplace(scale), epsilon=3, declared=SCALAR, **QUICK).verdict is Verdict.MISDECLARED


@pytest.mark.slow
def test_two_coordinates_with_one_noise_are_named(laplace):
    def shared(x, rng, size):
        noise = laplace(30.0)(np.zeros(30), rng, size)
        noise[:, 21] = noise[:, 4]
        return x + noise

    result = audit(shared, epsilon=2, declared=VECTOR, **QUICK)
    assert result.verdict is Verdict.MISDECLARED
    assert "coordinates 4 and 21" in result.departure


def test_an_output_that_the_law_cannot_give_is_misdeclared():
    result = audit(
        lambda x, rng: None if rng.random() < 0.02 else x + rng.laplace(), epsilon=1, declared=SCALAR, **QUICK
    )
    assert "cannot give the output None" in result.departure


def test_the_accountant_refutes_what_no_draw_could():
    result = audit(Additive(BoundedLaplace(1.0, 1000.0), 1.0), epsilon=1, **QUICK)
    assert result.verdict is Verdict.VIOLATED
    assert result.epsilon_lower < 1
    assert "outside the other's support" in result.counterexample


def test_a_declaration_that_the_code_does_not_follow_accuses_nobody(laplace):
    assert audit(laplace(3.0), epsilon=0.5, declared=SCALAR, **QUICK).verdict is Verdict.MISDECLARED


def test_a_counterexample_outside_the_neighbours_accuses_nobody():
    result = audit(SCALAR, epsilon=0.6, neighbours=Queries(sensitivity=0.5), **QUICK)
    assert result.verdict is Verdict.NOT_REFUTED


def test_a_pair_that_the_declaration_does_not_cover_is_never_verified():
    result = audit(SCALAR, epsilon=2, pairs=[(0.0, 1.5)], **QUICK)
    assert (result.verdict, result.epsilon_upper) == (Verdict.NOT_REFUTED, None)


@pytest.mark.parametrize(("scale", "samples"), [(0.0, 8), (0.1, 40), (0.5, 200)])
def test_a_law_that_was_hardly_tested_proves_nothing(laplace, scale, samples):
    result = audit(laplace(scale), epsilon=1, declared=SCALAR, samples=samples, alpha=1e-6, rng=0)
    assert result.verdict is not Verdict.VERIFIED


def test_noise_that_is_broadcast_over_a_large_array_is_misdeclared():
    def broadcast(x, rng):
        return np.asarray(x) + rng.normal(0, 4, (32, 32))

    law = Additive(Gaussian(4.0), 1.0, norm="l2", shape=(3, 32, 32))
    result = audit(broadcast, epsilon=1, delta=1e-5, declared=law, **QUICK | {"samples": 60})
    assert result.verdict is Verdict.MISDECLARED


def test_a_listed_input_that_the_law_leaves_out_prevents_a_proof():
    law = RandomizedResponse(1.0, range(59))
    result = audit(
        lambda x, rng: x if x == 59 else law(x, rng),
        epsilon=1,
        neighbours=Local([*range(30), 59, *range(30, 59)]),
        declared=law,
        **QUICK | {"samples": 300},
    )
    assert result.epsilon_upper is None


@pytest.mark.slow
@pytest.mark.parametrize(("sensitivity", "verdict"), [(1.5, Verdict.NOT_REFUTED), (3**0.5, Verdict.VERIFIED)])
def test_a_proof_covers_the_neighbours_that_were_not_tried_too(sensitivity, verdict):
    three_bits = Queries(10, sensitivity=3, low=0, high=1)
    law = Additive(Gaussian(9.0), sensitivity, norm="l2", shape=(10,))
    result = audit(law, epsilon=1, delta=1e-5, neighbours=three_bits, **QUICK | {"samples": 900})
    assert result.verdict is verdict


@pytest.mark.parametrize("own", ["l1", "l2", "linf"])
@pytest.mark.parametrize(("norm", "order"), [("l1", 1), ("l2", 2), ("linf", np.inf)])
@pytest.mark.parametrize("high", [0.4, 0.7, None])
def test_the_reach_of_queries_is_their_furthest_pair_on_a_fine_grid(own, norm, order, high):
    steps = np.linspace(0, high or 1, 141)
    shifts = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
    allowed = shifts[np.linalg.norm(shifts, {"l1": 1, "l2": 2, "linf": np.inf}[own], axis=1) <= 1]
    furthest = np.linalg.norm(allowed, order, axis=1).max()
    assert furthest - 1e-12 <= Queries(2, norm=own, low=0, high=high).reach(norm) <= furthest + 0.01


def test_a_proof_for_real_numbers_is_none_for_float_bits():
    result = audit(SCALAR, epsilon=1, pairs=[(1000.0, 1001.0)], **QUICK | {"floats": "fail"})
    assert result.verdict is Verdict.NOT_REFUTED


def test_a_cautious_sensitivity_accuses_nobody(laplace):
    result = audit(laplace(), epsilon=1, pairs=[(0, 1)], declared=Additive(Laplace(1.0), 2.0), **QUICK)
    assert (result.verdict, result.epsilon_upper) == (Verdict.NOT_REFUTED, 2)


@pytest.mark.slow
@pytest.mark.parametrize(("on_grid", "verdict"), [(True, Verdict.VERIFIED), (False, Verdict.NOT_REFUTED)])
def test_a_histogram_of_whole_counts(on_grid, verdict):
    def histogram(x, rng, size):
        return x + np.diff(rng.geometric(1 - math.exp(-1), (2, size, 3)), axis=0)[0]

    law = Additive(DiscreteLaplace(1.0), 1, norm="l1", shape=(3,), on_grid=on_grid)
    assert (
        audit(histogram, epsilon=1, pairs=[([0, 0, 0], [1, 0, 0])], declared=law, **QUICK).verdict is verdict
    )


@pytest.mark.slow
def test_declared_noise_in_another_wrapper_is_still_that_noise():
    result = audit(
        lambda x, rng: pd.Series(x + rng.laplace(size=1)),
        epsilon=1,
        declared=SCALAR,
        **QUICK | {"samples": 1800},
    )
    assert result.verdict is Verdict.VERIFIED


def test_finite_inputs_and_outputs_get_an_interval_around_the_truth():
    finite = {"neighbours": Local([0, 1, 2]), "outputs": [0, 1, 2], **QUICK, "samples": 100_000}
    loose, exact = (audit(response, epsilon=epsilon, **finite) for epsilon in (2.0, math.log(6)))
    assert loose.verdict is Verdict.VERIFIED
    assert 1.65 < loose.epsilon_lower < math.log(6) < loose.epsilon_upper < 1.95
    assert loose.draws <= 100_000
    assert exact.verdict is Verdict.NOT_REFUTED


@pytest.mark.parametrize(
    ("outputs", "packed"),
    [
        ([{"n": 0}, {"n": 1}, {"n": 2}], pd.DataFrame),
        ([("a", 0), ("b", 1), None], lambda rows: np.fromiter(rows, dtype=object)),
    ],
)
def test_declared_outputs_are_known_again_in_an_array_or_a_frame(outputs, packed):
    def labelled(x, rng, size):
        return packed([outputs[place] for place in response(x, rng, size)])

    result = audit(labelled, epsilon=3, neighbours=Local([0, 1, 2]), outputs=outputs, **QUICK)
    assert result.verdict is Verdict.VERIFIED


def test_an_output_that_is_too_rare_to_bound_prevents_a_proof():
    result = audit(response, epsilon=5, neighbours=Local([0, 1, 2]), outputs=[0, 1, 2, 3], **QUICK)
    assert (result.verdict, result.epsilon_upper) == (Verdict.NOT_REFUTED, math.inf)


def test_an_undeclared_output_is_misdeclared():
    result = audit(response, epsilon=5, neighbours=Local([0, 1, 2]), outputs=[0, 1], **QUICK)
    assert result.verdict is Verdict.MISDECLARED


def test_a_leak_through_the_type_of_a_declared_output_is_not_verified():
    def typed(x, rng):
        return (bool if x and rng.random() < 0.002 else int)(rng.random() < 0.5)

    result = audit(typed, epsilon=5, neighbours=Local([0, 1]), outputs=[0, 1], **QUICK)
    assert result.verdict is not Verdict.VERIFIED


def test_the_upper_bound_from_exact_chances_is_the_closed_form():
    chances = np.array([[0.75, 0.25], [0.25, 0.75]])
    assert epsilon_upper(chances, chances, 0.1) == pytest.approx(math.log(0.65 / 0.25), abs=1e-6)


@pytest.mark.parametrize("norm", ["l1", "l2", "linf"])
@pytest.mark.parametrize("noise", [DiscreteLaplace(1.5), DiscreteGaussian(1.5), DiscreteGaussian(5.0)])
def test_on_grid_bounds_cover_every_shift_by_whole_steps(noise, norm):
    law = Additive(noise, 2.3, norm=norm, shape=(2,), on_grid=True)
    steps = np.arange(-70.0, 71.0)
    outputs = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
    shifts = [x for x in np.ndindex(4, 4) if law.are_neighbours((0, 0), x)]
    start = np.exp(law.log_density(outputs, (0, 0)))
    truth = max(
        np.maximum(np.exp(law.log_density(outputs, x)) - np.exp(0.3) * start, 0).sum() for x in shifts
    )
    bounds = profile_of(law).delta_bounds(0.3)
    assert bounds.lower <= truth * (1 + 1e-9) <= bounds.upper * (1 + 2e-9)
    assert law.are_neighbours(*law.worst_pair())


TINY = {**QUICK, "samples": 60}
OUTLIER_IN_THE_MIDDLE = [*np.linspace(0, 0.5, 20).tolist(), 50.0, 0.6, 0.7, 0.8, 1.0]
WHOLE_STEPS = Additive(DiscreteLaplace(14.0), 14, norm="l1", shape=(2,), on_grid=True)
ONE_RECORD = Additive(Laplace(1.0), 1.0, norm="l1", shape=(3,))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("law", "neighbours"),
    [
        (ONE_RECORD, Replace(OUTLIER_IN_THE_MIDDLE, size=3)),
        (Additive(Laplace(9.0), [1, 0.01, 1]), Replace(Numbers(0, 1), size=3)),
        (SCALAR, Local([*np.linspace(0, 0.5, 3000).tolist(), 99.0, *np.linspace(0.6, 1, 2000).tolist()])),
        (RandomizedResponse(1.0, [n for n in range(5000) if n != 777]), Local(range(5000))),
        (WHOLE_STEPS, Queries(2, sensitivity=14)),
    ],
)
def test_a_law_that_fits_only_the_suggested_pairs_does_not_cover_the_relation(law, neighbours):
    assert all(law.are_neighbours(*pair) for pair in neighbours.pairs())
    assert audit(law, epsilon=1, neighbours=neighbours, **TINY).epsilon_upper is None


@pytest.mark.slow
@pytest.mark.parametrize(
    ("law", "neighbours"),
    [
        (ONE_RECORD, Replace(Numbers(0, 1), size=3)),
        (Additive(Laplace(3.0), [1, 1, 1]), Replace([0, 0.5, 1], size=3)),
        (Additive(Laplace(999.0), 999), Local(range(1000))),
        (ONE_RECORD, Local(Numbers(0, 1 / 3, length=3))),
        (Piecewise(1.0), Local(Numbers(-5, 5))),
        (WHOLE_STEPS, Queries(2, sensitivity=14, integer=True)),
    ],
)
def test_a_law_that_fits_the_corners_covers_the_relation(law, neighbours):
    assert audit(law, epsilon=1, neighbours=neighbours, **TINY).verdict is Verdict.VERIFIED


def test_the_rounding_of_a_pair_is_no_counterexample(laplace):
    pair, cautious = (1e6 + 0.2, 1e6 + 0.3), Additive(Laplace(0.1), 1.0)
    exact, short = (
        audit(laplace(0.1), epsilon=e, pairs=[pair], declared=cautious, **QUICK) for e in (1, 0.999)
    )
    assert (exact.verdict, short.verdict) == (Verdict.NOT_REFUTED, Verdict.VIOLATED)


@pytest.mark.slow
@pytest.mark.parametrize("noise", [Laplace(1.0), Uniform(1.03)])
@pytest.mark.parametrize(("kind", "x"), [(np.float32, 1e6), (np.float64, 1e15)])
@pytest.mark.parametrize(("factor", "verdict"), [(1, Verdict.VERIFIED), (0.7, Verdict.MISDECLARED)])
def test_the_rounding_of_outputs_to_floats_is_no_departure(noise, kind, x, factor, verdict):
    def rounded(x, rng, size):
        return (x + factor * noise.sample(rng, size)).astype(kind)

    law = Additive(noise, 1.0)
    assert audit(rounded, epsilon=2, delta=0.8, pairs=[(x, x + 1)], declared=law, **QUICK).verdict is verdict


def test_floats_too_coarse_to_show_any_noise_prove_nothing():
    result = audit(
        lambda x: np.float32(x), epsilon=1, pairs=[(2.0**30, 2.0**30 + 1)], declared=SCALAR, **QUICK
    )
    assert result.verdict is Verdict.MISDECLARED
