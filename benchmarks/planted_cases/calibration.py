"""Noise of the wrong size, shape or joint law."""

import math

import numpy as np

from madp_audit.neighbours import Local, Numbers, Queries
from planted_cases.twins import BIT, COUNT, flipped, geometric, twin

DRAWS = 200_000


@twin(Queries(2), samples=DRAWS)
def one_noise_for_two_answers(answers, rng, size, bug):
    return np.array(answers) + rng.laplace(size=(size, 1 if bug else 2))


@twin(Queries(50), samples=50_000)
def last_answer_has_little_noise(answers, rng, size, bug):
    scales = np.array([1] * 49 + [0.6 if bug else 1])
    return np.array(answers) + scales * rng.laplace(size=(size, 50))


@twin(Queries(4, norm="linf"), samples=DRAWS)
def budget_is_not_split(answers, rng, size, bug):
    return np.array(answers) + rng.laplace(0, 2 if bug else 4, (size, 4))


@twin(Queries(8, integer=True), samples=DRAWS)
def noise_is_centred(counts, rng, size, bug):
    """The total is then exact."""
    noise = rng.laplace(size=(size, 8))
    return np.array(counts) + noise - bug * noise.mean(axis=1, keepdims=True)


@twin(COUNT, samples=DRAWS)
def noise_is_clipped(count, rng, size, bug):
    return count + np.clip(geometric(rng, size=size), -6 if bug else -math.inf, math.inf)


@twin(COUNT, samples=DRAWS)
def noise_is_rounded_toward_zero(count, rng, size, bug):
    """Zero then has twice the chance that it should."""
    noise = rng.laplace(size=size)
    return count + (np.trunc(noise) if bug else np.floor(noise))


@twin(Queries(), samples=DRAWS)
def noise_lies_on_a_grid(answer, rng, size, bug):
    noise = rng.laplace(size=size)
    return answer + np.round(noise / 0.003) * 0.003 if bug else np.round((answer + noise) / 0.003) * 0.003


@twin(Queries(), samples=DRAWS)
def noise_grows_with_the_answer(answer, rng, size, bug):
    return answer + rng.laplace(0, 1 + bug * 0.3 * abs(answer), size)


@twin(Queries(), delta=1e-3, samples=DRAWS)
def variance_is_used_as_the_scale(answer, rng, size, bug):
    return answer + rng.normal(0, math.sqrt(2.58) if bug else 2.58, size)


@twin(Queries(5, norm="linf"), samples=DRAWS)
def softmax_lacks_its_factor_of_two(scores, rng, size, bug):
    return np.argmax(np.array(scores) * (1 if bug else 0.5) + rng.gumbel(size=(size, 5)), axis=1)


@twin(Local(range(256)), samples=DRAWS)
def response_has_the_odds_for_a_smaller_domain(item, rng, size, bug):
    others = 127 if bug else 255
    lies = (item + rng.integers(1, 256, size)) % 256
    return np.where(rng.random(size) < math.e / (math.e + others), item, lies)


@twin(Local(range(20)), samples=DRAWS)
def lies_never_name_the_last_item(item, rng, size, bug):
    truthful = rng.random(size) < (math.e - 1) / (math.e + 19)
    return np.where(truthful, item, rng.integers(19 if bug else 20, size=size))


@twin(BIT)
def parity_of_shares(bit, rng, bug):
    """Each share alone is a fair coin."""
    shares = rng.integers(2, size=5).tolist()
    return [*shares, (sum(shares) + (bit if bug else flipped(bit, rng))) % 2]


@twin(Local(Numbers(-1, 1, length=3)), samples=DRAWS)
def sampled_coordinate_depends_on_the_data(vector, rng, size, bug):
    weights = 0.2 + np.abs(vector) + np.array(vector) if bug else np.ones(3)
    index = rng.choice(3, size, p=weights / weights.sum())
    return np.column_stack([index, np.array(vector)[index] + rng.laplace(0, 2, size)])


@twin(Queries())
def whole_noise_on_a_fraction(answer, rng, size, bug):
    return (answer if bug else math.floor(answer)) + geometric(rng, 0.002, size)
