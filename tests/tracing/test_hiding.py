import pytest

from madp_audit import trace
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
