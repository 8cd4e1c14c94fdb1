import numpy as np
import pytest

from madp_audit import mechanisms, trace
from tests.hiding_programs import CORRECT, FAULTY

# Parts of the names of programs that take many runs.
SLOW = """
wide descent langevin iteration training pooled best_ tree mean_without answers_by_a_coin_afterwards
as_many_answers_as_a_coin_says blurred_by_cauchy_noise cancelled_again drawn_for_each_use_of_one
dropped_after_the_sample gamma_shares gaussian_until_inside hidden_value_is_taken_out_again
honest_but_for_a_beta_draw honest_with_chance_delta laplace_until_above laplace_until_inside
masked_beside_the_answer mostly_shown_by_a_gate no_noise_once_in_a_thousand noise_topped_up
noisy_walk_with_an_exit one_of_few_seeds one_report_at_random one_sample_for_two_answers
only_the_mean_of_an_unsplit_budget permanent_and_instant_response poisson_bootstrap poisson_weights
product_of_two random_sign random_window ratio_of_two raw_value_by_a_rare_coin reservoir retried_once
retried_until_good sampled_and_skipped sampled_twice scale_from_a_hidden_noisy_value seed_beside
set_of_values softmax_of_scores squashed_then_noised_again swapped_by_a_noise symmetrised
systematic_sample two_laplace_noises two_masks two_uniform_noises weight_of_zero
""".split()  # noqa: SIM905


def named(cases):
    return [pytest.param(name, marks=[pytest.mark.slow] * any(s in name for s in SLOW)) for name in cases]


def traced(case):
    samples = 2000 if case.verdict == "violated" else 100
    return trace(case.function, **case.arguments, samples=samples, alpha=1e-4, workers=1, rng=0)


@pytest.mark.parametrize("name", named(CORRECT))
def test_an_output_that_hides_its_noisy_values_is_not_accused(name):
    found = traced(CORRECT[name])
    assert found.verdict in ("not_refuted", "inconclusive"), found


@pytest.mark.parametrize("name", named(FAULTY))
def test_a_fault_that_is_hard_to_see_does_not_pass(name):
    case = FAULTY[name]
    found = traced(case)
    assert found.verdict == case.verdict if case.verdict else found.verdict != "not_refuted", found


ON_A_RARE_BRANCH = {
    "no noise": lambda x, rng: x + rng.laplace() * rng.binomial(1, 0.9999),
    "less noise": lambda x, rng: x + rng.laplace(0, 0.01 if rng.random() < 1e-4 else 1),
    "a larger value": lambda x, rng: x * rng.choice([1, 50], p=[0.9999, 0.0001]) + rng.laplace(),
    "a scale from the data": lambda x, rng: x + rng.laplace(0, 1 + x * (rng.random() < 1e-4)),
    "less noise after a far draw": lambda x, rng: (
        first := x + rng.laplace(0, 2),
        x + rng.laplace(0, 0.1 if first > 20 else 2),
    ),
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("fault", ON_A_RARE_BRANCH)
def test_a_line_that_spends_more_on_a_rare_branch_does_not_pass(fault, seed):
    found = trace(ON_A_RARE_BRANCH[fault], pairs=[(0.0, 1.0)], epsilon=1, samples=100, workers=1, rng=seed)
    assert found.verdict == "inconclusive", found


def test_a_rare_branch_that_spends_more_but_keeps_to_the_claim_passes():
    def usually_wider(x, rng):
        return x + rng.laplace(0, 1 if rng.random() < 1e-4 else 3)

    assert trace(usually_wider, pairs=[(0.0, 1.0)], epsilon=1, workers=1, rng=0).verdict == "not_refuted"


WITH_FEW_OUTCOMES = {
    "our noise": lambda x, rng: x + mechanisms.DiscreteLaplace(1.0).sample(rng),
    "a finer grid": lambda x, rng: x + mechanisms.DiscreteLaplace(1.0, grid=0.25).sample(rng, 1),
    "two geometric draws": lambda x, rng: x + rng.geometric(0.6) - rng.geometric(0.6),
    "a coin": lambda x, rng: rng.binomial(1, 0.3 if x == 1 else 0.7),
    "a choice": lambda x, rng: rng.choice(3, p=[0.5, 0.3, 0.2] if x == 1 else [0.2, 0.3, 0.5]),
}


@pytest.mark.parametrize("name", WITH_FEW_OUTCOMES)
def test_a_fixed_seed_behind_few_outcomes_is_told_from_chance(name):
    release, settings = (
        WITH_FEW_OUTCOMES[name],
        {"pairs": [(1, 2)], "epsilon": 1, "samples": 100, "workers": 1},
    )
    for seed in range(6):
        seeded = trace(lambda x, seed=seed: release(x, np.random.default_rng(seed)), **settings, rng=0)
        assert seeded.verdict != "not_refuted", seeded
        fresh = trace(release, **settings, rng=seed)
        assert fresh.verdict == "not_refuted", fresh
