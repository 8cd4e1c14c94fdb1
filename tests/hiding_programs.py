"""Programs whose output shows less than their noisy values cost, and faults that are hard to see.

They are model-written. Each claim is worked out for the output, over the inputs in its comment.
"""

import copy
import math
import os
import random
import time
import uuid
from functools import cache

import numpy as np
from scipy import optimize, special, stats

from madp_audit import GaussianDP
from tests.traced_programs import ADDED, FRONT, ONE, REPLACED, SIGMA, noting

CORRECT, FAULTY = {}, {}
correct, faulty = noting(CORRECT), noting(FAULTY, "overspent")


def tail_ratio(t, shift=1.0):
    """The log ratio of the chances that Gaussian noise around `shift` and around 0 is above t."""
    return float(special.log_ndtr(shift - t) - special.log_ndtr(-t))


def amplified(rate, epsilon=1.0):
    return math.log1p(rate * math.expm1(epsilon))


# One noisy value that is clipped, folded or coarsened. Inputs are from 0 to 1 unless noted.


@correct(ONE, tail_ratio(4) + 1e-6)
def clipped_gaussian_is_pure(x, rng):
    return float(np.clip(x + rng.normal(), -3, 4))


@correct(ONE, tail_ratio(0.25, 0.25) + 1e-6)
def gaussian_clipped_to_the_domain(x, rng):
    return min(max(x + rng.normal(0, 4), 0), 1)


@correct(ONE, tail_ratio(12) + 1e-6)
def gaussian_clipped_far_out(x, rng):
    return min(max(x + rng.normal(), -11), 12)


@correct(ONE, math.log(2 * math.exp(0.6) - math.exp(0.2)) + 1e-6)
def laplace_clipped_inside_the_domain(x, rng):
    return np.clip(x + rng.laplace(), 0.4, 0.6)


@correct((-1, 1))  # from -1 to 1
def absolute_value(x, rng):
    return abs(x + rng.laplace())


@correct((-1, 1), claim=GaussianDP(1.0))  # from -1 to 1
def squared(x, rng):
    return (x + rng.normal()) ** 2


@correct((0, 23), 2.0)  # any hour: no two are more than 12 apart on the clock
def hour_of_the_day(x, rng):
    return (x + rng.laplace(0, 6)) % 24


@correct((0.0, 3.0), 0.05)  # any angle: the wrapped density is within 2 exp(-4.5) of even
def wrapped_angle(x, rng):
    angle = x + rng.normal(0, 3)
    return math.cos(angle), math.sin(angle)


@correct((0.1, 0.6), 0.01)
def one_time_pad(x, rng):
    return (x + rng.uniform(-0.5, 0.5)) % 1


@correct((0, 7), 1.0)  # any of 8 classes, at most 4 apart on the ring
def geometric_on_a_ring(x, rng):
    chance = -math.expm1(-0.25)
    return (x + rng.geometric(chance) - rng.geometric(chance)) % 8


@correct(ONE, 0.01, 1e-5)  # above 6 has a chance of 3e-7
def suppressed_unless_large(x, rng):
    return y if (y := x + rng.normal()) > 6 else None


@correct(ONE, 0.01, 1e-5)
def zero_unless_large(x, rng):
    return y if (y := x + rng.laplace()) > 13 else 0.0


@correct(([0, 1], [1, 0]), 1.04)  # one-hot: 1 + log((1 - exp(-3.3) / 2) / (1 - exp(-2.3) / 2)) is 1.033
def floor_under_both(x, rng):
    return np.maximum(x + rng.laplace(size=2), 3.3)


@correct(ONE, 0.01, 1e-5)  # another hundred needs 49 scales
def nearest_hundred(x, rng):
    return int(round(x + rng.laplace(), -2))


@correct(ONE, 0.01, 1e-5)  # another number needs 13 scales
def rounded_narrow_laplace(x, rng):
    return round(x / 10 + rng.laplace(0, 0.03))


@correct(ONE, tail_ratio(2) + 1e-6)
def five_grades(x, rng):
    return int(np.digitize(x + rng.normal(), [-1, 0, 1, 2]))


@correct(ONE, 0.01, 1e-5)
def lost_in_float32(x, rng):
    return np.float32(1e9) + np.float32(x + rng.laplace())


@correct(ONE, 0.01, 1e-5)
def printed_coarsely(x, rng):
    return f"{(x + rng.laplace()) / 1e4 + 0.55:.2f}"


@correct(ONE, 1.0, 1e-5)
def squashed(x, rng):
    return special.expit(x + rng.normal(0, SIGMA))


@correct(ONE, 0.5 + 1e-6)  # the normalisers are equal at the ends, and the loss is (1 - 2 y) / 2
def gaussian_until_inside(x, rng):
    while not 0 <= (y := x + rng.normal()) <= 1:
        pass
    return y


@correct(ONE, 0.4)  # the density varies by at most exp(0.2) over the range, on any input
def laplace_until_inside(x, rng):
    while not 0.4 <= (y := rng.laplace(x, 1.0)) <= 0.6:
        pass
    return y


@correct((0.0, 5.0), 0.01)  # from 0 to 5: past 5 the tail has no memory
def laplace_until_above(x, rng):
    while (y := x + rng.laplace(0, 4)) < 5:
        pass
    return y


# Several noisy values, of which the output is one function.


@correct(([1.0, 0.0], [0.0, 1.0]), 0.01)  # unit vectors
def length_of_a_noisy_vector(x, rng):
    return np.linalg.norm(x + rng.normal(size=2))


@correct(([1.0, 0.0], [-1.0, 0.0]), 2.57)  # the unit disc: log((phi(1) + Phi(1)) / (phi(1) - Phi(-1)))
def direction_of_a_noisy_vector(x, rng):
    y = x + rng.normal(size=2)
    return y / np.linalg.norm(y)


@correct((-1.0, 1.0), 0.01)  # -1 or 1
def product_of_two(x, rng):
    return (x + rng.laplace()) * (x + rng.laplace())


@correct((-1.0, 1.0), 0.01)  # -1 or 1
def ratio_of_two(x, rng):
    return (x + rng.laplace()) / (x + rng.laplace())


@correct(([0.0] * 3, [1.0] * 3), 0.01)  # equal scores
def softmax_of_scores(x, rng):
    return special.softmax(x + rng.laplace(size=3))


@correct(([0.0] * 4, [1.0] * 4), 0.01)  # equal readings
def spread_of_readings(x, rng):
    return np.var(x + rng.normal(size=4))


@correct(([0.0] * 400, [1.0] * 400), 0.01)  # equal readings
def centred_wide(x, rng):
    y = x + rng.normal(size=400)
    return (y - y.mean()).round(6)  # or the last bits would tell


@correct(([0, 0], [1, 0]), claim=GaussianDP(math.sqrt(0.5)))
def only_the_sum_of_two(x, rng):
    return (x + rng.normal(size=2)).sum()


@correct(([0, 0], [1, 0]), tail_ratio(3 / math.sqrt(2), math.sqrt(0.5)) + 1e-6)
def clipped_sum_of_two(x, rng):
    return np.clip((x + rng.normal(size=2)).sum(), -2, 3)


@correct(([0, 0], [1, 1]), 1.0)  # from 0 to 1 in each, with equal entries: the difference is pure noise
def one_and_a_difference(x, rng):
    y = x + rng.laplace(size=2)
    return y[0] - y[1]


@correct(ONE, 1.0)
def cancelled_again(x, rng):
    first, second = x + rng.laplace(), x + rng.laplace(0, 0.01)
    return round(first + second - second, 6)


@correct(ONE, 1.0)
def weight_of_zero(x, rng):
    return np.array([1.0, 0.0]) @ (x + rng.laplace(0, [1, 0.01]))


@correct(([0, 1], [1, 0]), 0.01)  # one-hot
def larger_of_two(x, rng):
    return max(x + rng.laplace(size=2))


@correct(([0, 1], [1, 0]), 0.01)  # one-hot
def two_in_order(x, rng):
    return sorted(x + rng.laplace(size=2))


@correct(([0, 10], [10, 0]), 0.01)  # one-hot
def two_far_apart_in_order(x, rng):
    return np.sort(x + rng.normal(size=2))


@correct(([0, 1, 0], [1, 0, 0]), 0.01)  # one-hot
def median_of_three(x, rng):
    return np.median(x + rng.normal(size=3))


@correct(([0, 1], [1, 0]), 0.01)  # one-hot
def sum_and_product(x, rng):
    a, b = x + rng.normal(size=2)
    return a + b, a * b


@correct(([0, 1], [1, 0]), 0.01)  # one-hot
def eigenvalues(x, rng):
    return np.linalg.eigvalsh(np.diag(x + rng.laplace(size=2)))


@correct(([0] * 8, [0] * 7 + [1]), 1.0)  # the last item is in one node that is used, and the first in four
def tree_with_unused_nodes(x, rng):
    nodes = {
        (width, start): sum(x[start : start + width]) + rng.laplace()
        for width in (1, 2, 4, 8)
        for start in range(0, 8, width)
    }
    totals = [0.0]
    for end in range(1, 9):
        width = end & -end
        totals.append(totals[end - width] + nodes[width, end - width])
    return totals


@correct(([0.0] * 6, [1.0] + [0.0] * 5), claim=GaussianDP(1.0))
def matrix_factorisation(x, rng):
    root = np.tril(special.binom(2 * (gap := np.abs(np.subtract.outer(*[np.arange(6)] * 2))), gap) / 4.0**gap)
    return root @ (root @ x + rng.normal(0, np.linalg.norm(root[:, 0]), 6))


@correct(([0.0, 0.0], [1.0, 1.0]), claim=GaussianDP(1.0))  # equal entries
def correlated_by_cholesky(x, rng):
    return x + np.linalg.cholesky([[1.01, 1.0], [1.0, 1.01]]) @ rng.normal(size=2)


@correct(([0.0, 0.0], [1.0, 1.0]), claim=GaussianDP(1.0))  # equal entries
def common_and_own_noise(x, rng):
    return x + rng.normal(0, 0.1, 2) + rng.normal()


@correct(([0.0, 0.0, 1.0], [0.0] * 3), 1.0)
def pairwise_masks(x, rng):
    masks = np.triu(rng.normal(size=(3, 3)), 1)
    return round((x + masks.sum(0) - masks.sum(1)).sum() + rng.laplace(), 6)


@correct(ONE, claim=GaussianDP(1.0))
def noise_topped_up(x, rng):
    fine = x + rng.normal(0, 0.1)
    return [fine + rng.normal(0, math.sqrt(3.96)) for _ in range(4)]


@correct(ONE, 1.0)
def laplace_as_a_gaussian_mixture(x, rng):
    return rng.normal(x, math.sqrt(2 * rng.exponential()))


@correct(([0.0] * 3 + [1.0], [0.0] * 4), 1.0)
def laplace_from_four_gaussians(x, rng):
    return sum(value + (-1) ** turn * rng.normal() ** 2 / 2 for turn, value in enumerate(x))


# Only the last iterate is released.


@correct(ONE, claim=GaussianDP(1.0))  # the limit is Gaussian with a third of the variance
def descent_on_a_parabola(x, rng):
    w = 0.0
    for _ in range(30):
        w -= 0.5 * (w - x + rng.normal(0, math.sqrt(3)))
    return w


@correct(ONE, claim=GaussianDP(1.0))
def wide_descent_on_a_parabola(x, rng):
    w = np.zeros(100)
    for _ in range(30):
        w = w - 0.5 * (w - x / 10 + rng.normal(0, math.sqrt(3), 100))
    return w


@correct(ONE, 2.0)  # the last step alone hides the whole shift
def descent_with_laplace_noise(x, rng):
    w = 0.0
    for _ in range(30):
        w -= 0.5 * (w - x + rng.laplace())
    return w


@correct(ONE, claim=GaussianDP(1.0))  # a step of 0.2 gives a variance of 10 / 9
def langevin_sample(x, rng):
    w = np.zeros(2)
    for _ in range(60):
        w = w - 0.2 * (w - x / math.sqrt(2)) + math.sqrt(0.4) * rng.standard_normal(2)
    return w


@correct(
    ([1.0] + [0.0] * 15, [0.0] * 16), claim=GaussianDP(0.25)
)  # of the first record (Feldman et al. 2018)
def amplified_by_iteration(x, rng):
    w = np.zeros(2)
    for value in x:
        w = w + np.array([value, 0]) - 0.1 * np.tanh(w) + rng.normal(size=2)
    return w


@correct(ONE, claim=GaussianDP(2.0))  # the last step starts from within 2 on either input
def projected_descent(x, rng):
    w = 0.0
    for _ in range(50):
        w = min(max(w + x + rng.normal(), 0.0), 1.0)
    return w


def summed_rounds_epsilon(rounds, rate, sigma, delta):
    """Of a binomial count of ones under Gaussian noise, against the noise alone."""
    counts, grid = np.arange(rounds + 1), np.linspace(-12, 12 + rounds, 40_001) * 1.0
    width = sigma * math.sqrt(rounds)
    mixed = stats.binom.pmf(counts, rounds, rate) @ stats.norm.pdf(grid, counts[:, None] / width)
    alone, step = stats.norm.pdf(grid), grid[1] - grid[0]

    def excess(epsilon):
        ways = ((mixed, alone), (alone, mixed))
        return max(np.maximum(p - math.exp(epsilon) * q, 0).sum() for p, q in ways) * step - delta

    return optimize.brentq(excess, 0, 30)


def _sampled_sums(x, rng, sigma, width):
    model = np.zeros(width)
    for _ in range(10):
        model += np.array(x)[rng.random(len(x)) < 0.1].sum() / math.sqrt(width) + rng.normal(0, sigma, width)
    return model


LONE, LAST_ITERATE = ([1.0] + [0.0] * 9, [0.0] * 9), summed_rounds_epsilon(10, 0.1, 0.7, 1e-5)


@correct(LONE, LAST_ITERATE * 1.001, 1e-5)
def sampled_linear_training(x, rng):
    return _sampled_sums(x, rng, 0.7, 3)


@correct(LONE, LAST_ITERATE * 1.001, 1e-5)
def wide_sampled_linear_training(x, rng):
    return _sampled_sums(x, rng, 0.7, 100)


# Hidden coins.


@correct(LONE, amplified(0.25))
def sampled_twice(x, rng):
    first = np.array(x)[rng.random(len(x)) < 0.5]
    return first[rng.random(len(first)) < 0.5].sum() + rng.laplace()


@correct(LONE, amplified(0.25))
def two_masks(x, rng):
    return np.array(x) @ ((rng.random(len(x)) < 0.5) & (rng.random(len(x)) < 0.5)) + rng.laplace()


@correct(LONE, amplified(0.25))
def sampled_and_skipped(x, rng):
    total = np.array(x)[rng.random(len(x)) < 0.5].sum()
    return total * (rng.random() < 0.5) + rng.laplace()


@correct(REPLACED, amplified(0.05))
def one_record_at_random(x, rng):
    return x[rng.integers(len(x))] + rng.laplace()


@correct(REPLACED, amplified(0.05))
def one_report_at_random(x, rng):
    return random.choice(list(x + rng.laplace(size=len(x))))


@correct(REPLACED, amplified(0.25))
def systematic_sample(x, rng):
    return sum(x[rng.integers(4) :: 4]) + rng.laplace()


@correct(REPLACED, amplified(0.25))
def random_window(x, rng):
    return np.roll(x, int(rng.random() * len(x)))[:5].sum() + rng.laplace()


@correct(REPLACED, amplified(0.1))
def reservoir(x, rng):
    kept = list(x[:2])
    for seen in range(2, len(x)):
        if (slot := rng.integers(seen + 1)) < 2:
            kept[slot] = x[seen]
    return sum(kept) + rng.laplace()


@correct(REPLACED, amplified(0.25))
def middle_of_an_order(x, rng):
    return rng.permutation(x)[np.r_[0, 9:12, 19]].sum() + rng.laplace()


@correct(REPLACED, amplified(0.25))
def every_fourth_of_an_order(x, rng):
    return rng.permutation(x)[::4].sum() + rng.laplace()


@correct(REPLACED, amplified(0.1))
def half_of_a_sample(x, rng):
    return sum(random.sample(x, 4)[:2]) + rng.laplace()


@correct(LONE, amplified(0.3))
def rates_of_their_own(x, rng):
    return np.array(x) @ (rng.random(len(x)) < np.where(np.array(x) > 0, 0.3, 0.1)) + rng.laplace()


@correct(LONE, amplified(0.5))
def sampled_by_the_system(x, rng):
    return sum(value for value in x if os.urandom(1)[0] < 128) + rng.laplace()


@correct(LONE, amplified(0.75))
def sampled_by_uuid(x, rng):
    return sum(value for value in x if uuid.uuid4().int % 4) + rng.laplace()


@correct(ONE, amplified(0.9))
def mostly_honest(x, rng):
    return (x if rng.random() < 0.9 else 0) + rng.laplace()


@correct(ONE, amplified(0.95))
def honest_but_for_a_beta_draw(x, rng):
    return (x if rng.beta(1, 1) < 0.95 else 0) + rng.laplace()


@correct(ONE, 0.01, 0.04)  # a tenth of the total variation, which is 0.393
def seldom_answers(x, rng):
    return x + rng.laplace() if rng.random() < 0.1 else None


@correct(ONE, 0.01, 0.2)
def answers_by_a_coin_afterwards(x, rng):
    y = x + rng.laplace()
    return y if rng.random() < 0.5 else None


@correct((-1, 1), 0.01)  # -1 or 1
def random_sign(x, rng):
    return (x + rng.laplace()) * rng.choice([-1, 1])


@correct(ONE, math.log(0.625 / 0.375) + 1e-9)
def two_responses_in_a_row(x, rng):
    for _ in range(2):
        x = x if rng.random() < 0.75 else 1 - x
    return x


@correct(([0] * 12, [1] + [0] * 11), 0.001)  # the parity is off even by 2 ** -13
def parity_of_responses(x, rng):
    return int((rng.random(12) < np.where(x, 0.75, 0.25)).sum() % 2)


@correct(([0] * 20, [1] + [0] * 19), math.log(0.625 / 0.375) + 1e-9)
def permanent_and_instant_response(x, rng):
    kept = rng.random(20) < np.where(x, 0.75, 0.25)
    return rng.random(20) < np.where(kept, 0.75, 0.25)


@correct(ONE, 3.0)  # Liu and Talwar (2019)
def best_of_a_random_number(x, rng):
    return max(x + rng.laplace() for _ in range(int(rng.geometric(0.1))))


@correct(ONE, 3.0)
def best_until_a_coin_stops(x, rng):
    best = x + rng.laplace()
    while rng.random() < 0.9:
        best = max(best, x + rng.laplace())
    return best


@correct(([0.0] * 12, [1.0] + [0.0] * 11), 0.01)  # a winner among the first two, who swap places
def winners_group(x, rng):
    return int(np.argmax(np.array([x[0], 1 - x[0], *x[2:]]) + rng.gumbel(size=12))) // 2


@correct(([0.0] * 600, [1.0] + [0.0] * 599), 0.01)
def choice_of_a_group(x, rng):
    return int(rng.choice(600, p=special.softmax([x[0], 1 - x[0], *x[2:]]))) // 2


@correct(([0.0] * 5, [1.0] * 5), 1.0)  # the stopping time is hidden, and the value has its own noise
def noisy_walk_with_an_exit(x, rng):
    for value in x:
        if value + rng.laplace() > 2:
            break
    return x[0] + rng.laplace()


@correct(ADDED, 1.0)
def answer_from_a_cache(x, rng):
    @cache
    def noisy(query):
        return query(x) + rng.laplace()

    return [noisy(sum) for _ in range(5)]


@correct(ADDED, 1.0)
def drawn_for_each_use_of_one(x, rng):
    return dict.fromkeys("ab", sum(x) + rng.laplace()) | {"b": [sum(x) + rng.laplace(), 0][1]}


@correct(FRONT, 1.0)
def float32_running_sum(x, rng):
    return np.cumsum(np.float32(x) + np.float32(1000))[-1] - np.float32(1000 * len(x)) + rng.laplace(0, 1.01)


@correct(ONE, 1.0)
def logarithm_of_a_product(x, rng):
    return math.exp(x) * math.exp(rng.laplace())


@correct(ONE, 1.0, 0.01)
def honest_with_chance_delta(x, rng):
    return x + rng.laplace(0, 0.01 if rng.random() < 0.01 else 1)


# Noise that is blurred, shared out or dropped afterwards.


@correct(ONE, 1.0)  # the second noise alone pays
def blurred_by_gumbels(x, rng):
    return (x + rng.laplace(0, 0.1)) + (rng.gumbel() - rng.gumbel())


@correct(ONE, 1.0)  # logistic noise of scale 1 gives epsilon 1
def blurred_by_logistic_noise(x, rng):
    return x + rng.laplace(0, 0.1) + rng.logistic()


@correct(ONE, 1.0)  # Cauchy noise of scale 1 gives 2 asinh(1 / 2)
def blurred_by_cauchy_noise(x, rng):
    return rng.normal(x, 0.1) + rng.standard_cauchy()


@correct(ONE, 1.0)  # ten differences of gamma draws make one Laplace draw
def gamma_shares(x, rng):
    return x + rng.normal(0, 0.05) + sum(rng.gamma(0.1) - rng.gamma(0.1) for _ in range(10))


@correct(ONE, 1.0)
def doubled_then_noised_again(x, rng):
    return 2 * (x + rng.laplace(0, 0.1)) + rng.laplace(0, 2)


@correct(ONE, 1.0)  # the hyperbolic tangent spans 2
def squashed_then_noised_again(x, rng):
    return math.tanh(x + rng.normal(0, 0.1)) + rng.laplace(0, 2)


@correct(ONE, math.log(3) + 1e-9)
def response_to_a_noisy_value(x, rng):
    return rng.random() < np.clip(x + rng.laplace(0, 0.1), 0.25, 0.75)


@correct(ONE, 0.01, 0.101)  # the total variation of uniform noise of width 10
def gaussian_inside_uniform(x, rng):
    return x + rng.normal(0, 0.1) + rng.uniform(-5, 5)


@correct(ONE, 0.01, 0.31)  # the total variation of two Laplace noises added is 0.242
def two_laplace_noises(x, rng):
    return x + rng.laplace() + rng.laplace()


@correct(ONE, 0.01, 0.44)  # triangular noise: the total variation is 7 / 16
def two_uniform_noises(x, rng):
    return (x + rng.uniform(-1, 1)) + rng.uniform(-1, 1)


@correct(ONE, 1.0)  # the masked value is even on any input
def masked_beside_the_answer(x, rng):
    return (int(x + rng.laplace(0, 0.1)) + int(rng.integers(16))) % 16, x + rng.laplace()


@correct((0.0, 1.0), 0.01)  # whole numbers
def fraction_only(x, rng):
    return math.modf(x + 100 + rng.laplace())[0]


@correct((0.0, 2 * math.pi), 0.01)  # whole turns
def sine_of_narrow_noise(x, rng):
    return math.sin(x + rng.normal(0, 0.1))


@correct((0.0, 1000.0), 0.01)  # whole thousands
def last_three_digits(x, rng):
    return (x + 500 + rng.laplace()) % 1000


@correct((-50.0, 50.0), 0.01)  # -50 or 50
def distance_from_the_middle(x, rng):
    return abs(x + rng.laplace())


@correct((2.0, 3.0), 0.01, 0.03)  # 2 or 3: below 0 has a chance of 0.023
def only_the_negative_part(x, rng):
    return min(x + rng.normal(), 0.0)


@correct(ONE, 0.01, 0.14)  # the chance to be above 2 is at most 0.159, and on 0 it is 0.023
def soft_threshold(x, rng):
    return max(x + rng.normal() - 2, 0.0)


@correct(([0.0] * 50, [0.2] * 50), 0.01, 1e-3)  # 50 times the chance of 4.8 deviations is 4e-5
def wide_hard_threshold(x, rng):
    y = x + rng.normal(size=50)
    return np.where(np.abs(y) > 5, y, 0.0)


@correct(([0.0] * 300, [1.0] + [0.0] * 299), 0.1, 0.05)  # the chi-square divergence is (e - 1) / 300
def wide_values_in_order(x, rng):
    return np.sort(x + rng.normal(size=300))


@correct(([0, 9], [9, 0]), 0.01)  # one-hot
def set_of_values(x, rng):
    return sorted({float(value) for value in x + rng.laplace(size=2)})


@correct(([0, 9, 20], [9, 0, 20]), 0.01)  # the first two swap places
def smallest_and_largest(x, rng):
    y = x + rng.laplace(size=3)
    return {"low": y.min(), "high": y.max()}


@correct(([0, 3], [3, 0]), 0.01)  # one-hot
def histogram_of_reports(x, rng):
    return np.histogram(x + rng.laplace(size=2), np.linspace(-10, 10, 201))[0]


@correct(([0.0, 0.0], [1.0, 1.0]), 0.01)  # equal entries
def projected_on_the_simplex(x, rng):
    y = x + rng.laplace(size=2)
    return y + (1 - y.sum()) / 2


@correct(([100.0, 100.0], [200.0, 200.0]), 0.01)  # equal entries
def shares_under_relative_noise(x, rng):
    y = np.exp(np.log(x) + rng.normal(0, 0.1, 2))
    return y / y.sum()


@correct(([0.0, 0.0], [1.0, -1.0]), 0.01)  # entries that add up to 0
def low_pass(x, rng):
    return np.fft.rfft(x + rng.normal(size=2))[0].real


@correct(([[0, 1.0], [0, 0]], [[0, 0], [1.0, 0]]), 0.01)  # an edge in either direction
def symmetrised(x, rng):
    y = x + rng.laplace(size=(2, 2))
    return (y + y.T) / 2


@correct(([0.0] * 100, [1.0] + [0.0] * 99), claim=GaussianDP(math.sqrt(0.1)))
def pooled_in_tens(x, rng):
    return (x + rng.normal(size=100)).reshape(10, 10).mean(1)


@correct(([0.0] * 1000, [1.0] + [0.0] * 999), claim=GaussianDP(math.sqrt(0.5)))
def pooled_in_twos(x, rng):
    return (x + rng.normal(size=1000)).reshape(500, 2).sum(1)


@correct(ONE, claim=GaussianDP(1.0))  # weights of 0.999 and 0.001 leave a variance of 1.008
def one_weight_nearly_all(x, rng):
    return 0.999 * rng.normal(x, 1.0) + 0.001 * rng.normal(0, 100)


@correct(ONE, 0.01, 0.25)  # a mixture of the scales 1 and 2: the total variation is 0.25
def scale_from_a_hidden_noisy_value(x, rng):
    return rng.laplace(0, 1 + (x + rng.laplace(0, 0.1) > 0.5))


@correct(([0.0, 0.0], [1.0, 0.0]), 1.0)  # the answer is within 1 whichever bound is used
def hidden_bound_steers_a_query(x, rng):
    bound = min(abs(x[0] + rng.laplace(0, 0.1)), 1.0)
    return min(sum(x) + 0.5, bound) + rng.laplace()


@correct(ONE, 1.0)
def hidden_value_is_taken_out_again(x, rng):
    rough = x + rng.laplace(0, 0.1)
    return round(rough + ((x - rough) + rng.laplace()), 6)


@correct(ONE, claim=GaussianDP(1.0))  # an average of four with variance 4
def running_average(x, rng):
    mean = 0.0
    for seen in range(1, 5):
        mean += (x - mean + rng.normal(0, 2)) / seen
    return mean


@correct(ONE, claim=GaussianDP(1.0))  # each round forgets the one before
def overwritten_each_round(x, rng):
    w = 0.0
    for _ in range(5):
        w += (x - w) + rng.normal()
    return w


@correct(([0.0, 1.0], [1.0, 0.0]), 0.01)  # one-hot
def swapped_by_a_noise(x, rng):
    y = x + rng.laplace(size=2)
    return y if rng.normal() > 0 else y[::-1]


@correct(ONE, amplified(special.ndtr(2.0)))
def honest_unless_a_noise_is_large(x, rng):
    return (x if rng.normal() < 2 else 0) + rng.laplace()


@correct(ONE, amplified(0.999))
def all_but_always_honest(x, rng):
    return x * rng.binomial(1, 0.999) + rng.laplace()


@correct(LONE, (math.e - 1) / 2 + 1e-6)  # the log of the weight's moment generating function at 1
def poisson_bootstrap(x, rng):
    return rng.poisson(0.5, len(x)) @ np.array(x) + rng.laplace()


@correct(ONE, math.log(math.e - 1) + 1e-6)
def shrunk_at_random(x, rng):
    return x * rng.random() + rng.laplace()


@correct(LONE, amplified(0.25))
def dropped_after_the_sample(x, rng):
    picked = np.array(x)[rng.random(len(x)) < 0.5]
    return picked @ (rng.normal(size=len(picked)) > 0) + rng.laplace()


@correct(ONE, 0.01, 0.33)  # the total variation is at most the mean of 0.393 and 0.221
def one_of_two_scales(x, rng):
    return x + rng.laplace(0, rng.choice([1.0, 2.0]))


@correct(ONE, 1.0)  # the first answer is dropped on every input alike
def retried_once(x, rng):
    answers = [x + rng.laplace() for _ in range(2)]
    return answers[rng.integers(2)]


@correct(ONE, 2.0)  # Liu and Talwar (2019), with a known threshold
def retried_until_good(x, rng):
    while (y := x + rng.laplace()) < 1.5:
        pass
    return y


@correct(ONE, 1.0)  # exp(-|y - x|) is a mixture of boxes around x
def laplace_as_a_uniform_mixture(x, rng):
    width = rng.gamma(2.0)
    return x + rng.uniform(-width, width)


@correct(ONE, 1.0)
def laplace_by_a_coin_for_the_side(x, rng):
    return x + rng.exponential() if rng.random() < 0.5 else x - rng.exponential()


@correct(ONE, 1.0)  # one-sided noise, of which the part that tells is cut off
def exponential_above_the_domain(x, rng):
    return max(x + rng.exponential(), 2.0)


@correct(ONE, math.log(2) + 1e-9)  # each end has a chance of 0.1 or 0.2
def uniform_clipped_to_the_overlap(x, rng):
    return np.clip(x + rng.uniform(-5, 5), -3, 4)


@correct(ONE, 1.0)  # a Gumbel's upper tail falls as an exponential's
def gumbel_above_a_floor(x, rng):
    return max(x + rng.gumbel(), 2.0)


# Aimed at the probes.


@correct(([0, 1], [1, 0]), 0.01)  # one-hot
def larger_of_two_lines(x, rng):
    first = x[0] + rng.laplace()
    second = x[1] + rng.laplace()
    return max(first, second)


@correct((-5, 5), 0.01)  # -5 or 5
def distance_in_a_text(x, rng):
    return f"off by {abs(x + rng.laplace()):.4f}"


@correct(ONE, 0.01, 0.14)  # as for the soft threshold
def floor_in_a_text(x, rng):
    return f"{max(x + rng.normal(), 2.0):.4f}"


@correct(ONE, 0.01, 0.07)  # above 2.5 has a chance of at most 0.067
def keys_of_large_values_only(x, rng):
    return {"kept": y} if (y := x + rng.normal()) > 2.5 else {}


@correct(ONE, 0.01, 0.07)
def raises_unless_large(x, rng):
    if (y := x + rng.normal()) < 2.5:
        raise ValueError("too small")
    return y


@correct(([0.0, 0.0], [1.0, 0.0]), 0.01, 0.01)  # the second value passes with a chance of 0.025, times 0.393
def shown_if_another_is_large(x, rng):
    value, gate = x + rng.laplace(size=2)
    return value if gate > 3 else 0.0


@correct(ONE, 0.01, 0.37)  # the gate passes with a chance of 0.932, times 0.393
def mostly_shown_by_a_gate(x, rng):
    value, gate = x + rng.laplace(), 2 + rng.laplace()
    return gate, value if gate > 0 else 0.0


@correct((0, 1), math.log(2) + 1e-9)  # even and odd have chances of 5 / 9 and 4 / 9
def parity_of_a_noisy_count(x, rng):
    return (x + rng.geometric(0.5) - rng.geometric(0.5)) % 2


@correct(([1.0, 0.0], [-1.0, 0.0]), 0.01)  # (1, 0) or (-1, 0)
def complex_square(x, rng):
    a, b = x + rng.normal(0, 0.1, 2)
    return a * a - b * b, 2 * a * b


@correct(([0.0, 0.0], [0.0, 2 * math.pi]), 0.01)  # whole turns
def polar_form(x, rng):
    size, angle = x + rng.normal(0, 0.1, 2)
    return math.exp(size) * math.cos(angle), math.exp(size) * math.sin(angle)


@correct(([0.0] * 300, [0.1] * 300), claim=GaussianDP(math.sqrt(3 / 301)))  # equal entries
def wide_common_noise_inside_a_sum(x, rng):
    return np.cumsum((x + rng.normal(size=300)) + rng.normal(1.0, 1.0))


@correct(([0.0] * 300, [0.01] * 300), claim=GaussianDP(math.sqrt(0.03 / 2)))  # equal entries
def wide_noise_along_the_shift(x, rng):
    return np.cumsum(x + rng.normal(size=300)) + np.arange(1, 301) * rng.normal(1, math.sqrt(1 / 300))


@correct(ONE, 1.0)
def clipped_narrow_value_steers(x, rng):
    rough = np.clip(x + rng.laplace(0, 0.001), 5, 6)
    return x + rough + rng.laplace()


# Faults. A verdict of None asks only that they do not pass.


@faulty(ONE, 0.6 * tail_ratio(4))
def clipped_gaussian_claims_too_little(x, rng):
    return clipped_gaussian_is_pure(x, rng)


@faulty(([3, 0, 9], [4, 1, 10]), 1.0, 1e-5)
def gaussian_counts_kept_positive(x, rng):
    return np.maximum(x + rng.normal(0, SIGMA, 3), 0).round()


@faulty(ONE, claim=GaussianDP(0.8))
def descent_with_too_little_noise(x, rng):
    return wide_descent_on_a_parabola(x, rng)


@faulty(LONE, 0.7 * LAST_ITERATE, 1e-5)
def sampled_training_claims_too_little(x, rng):
    return _sampled_sums(x, rng, 0.7, 100)


@faulty(([0.5] * 500 + [9.0], [0.5] * 500), 4.0, verdict="violated")
def mean_without_clipping(x, rng):
    return (sum(x) + rng.laplace(0, 0.5)) / (len(x) + rng.laplace(0, 0.5))


@faulty(ADDED, verdict=None)  # the ratio's epsilon is 1.43
def only_the_mean_of_an_unsplit_budget(x, rng):
    return (sum(x) + rng.laplace()) / (len(x) + rng.laplace())


@faulty((2, 4))
def clipped_to_whole_numbers(x, rng):
    return min(max(x + rng.laplace(), -10), 30)


@faulty(ONE, 4.0)
def narrow_noise_rounded(x, rng):
    return round(x + rng.laplace(0, 0.2))


@faulty(ONE, 4.0, 1e-5)
def far_too_narrow_noise_rounded(x, rng):
    return round(x + rng.laplace(0, 0.01))


@faulty(([0, 0, 7], [1, 1, 8]), 2.5)
def geometric_counts_kept_positive(x, rng):
    chance = -math.expm1(-1)
    return np.maximum(x + rng.geometric(chance, 3) - rng.geometric(chance, 3), 0)


@faulty(ADDED, 2.5)
def mean_and_variance_beside_the_count(x, rng):
    count = max(len(x) + 50 + rng.laplace(), 1)
    mean = (sum(x) + rng.laplace()) / count
    return count, mean, (sum(np.square(x)) + rng.laplace()) / count - mean**2


@faulty(ONE, verdict=None)
def raw_value_when_the_noise_is_large(x, rng):
    y = x + rng.laplace()
    return x if y > 5 else y


@faulty(ONE, verdict=None)
def raw_value_by_a_rare_coin(x, rng):
    return x if rng.random() < 0.01 else x + rng.laplace()


@faulty((10, 11), verdict=None)
def falls_back_on_the_true_count(x, rng):
    y = x + rng.laplace()
    return y if y >= 0 else x


@faulty(ONE, verdict=None)
def kept_near_the_truth(x, rng):
    return min(max(x + rng.laplace(), x - 6), x + 6)


@faulty(ONE, verdict=None)
def redrawn_when_far_from_the_truth(x, rng):
    while abs((y := x + rng.laplace()) - x) > 6:
        pass
    return y


@faulty(ONE, verdict=None)
def noise_redrawn_when_large(x, rng):
    while abs(noise := rng.laplace()) > 6:
        pass
    return x + noise


@faulty(ONE, verdict=None)
def noise_clipped(x, rng):
    return x + min(max(rng.laplace(), -6), 6)


@faulty(([0, 0], [1, 0]), verdict=None)
def noise_array_clipped(x, rng):
    return x + np.clip(rng.laplace(size=2), -6, 6)


@faulty(([0, 0], [1, 0]), verdict=None)
def noise_array_sorted(x, rng):
    return x + np.sort(rng.laplace(size=2))


@faulty(ONE, verdict=None)
def smallest_of_five_draws(x, rng):
    return x + min((rng.laplace() for _ in range(5)), key=abs)


@faulty(ONE, verdict=None)
def noise_kept_if_positive(x, rng):
    while (noise := rng.laplace()) < 0:
        pass
    return x + noise


@faulty(ONE, verdict=None)
def sign_of_the_noise_beside(x, rng):
    noise = rng.laplace()
    return x + noise, noise > 0


@faulty(ONE, verdict=None)
def seed_beside(x, rng):
    seed = int(rng.integers(2**40))
    return x + np.random.default_rng(seed).laplace(), seed


@faulty(ONE, verdict=None)
def one_of_few_seeds(x, rng):
    return x + np.random.default_rng(rng.integers(100)).laplace()


@faulty(ONE, verdict=None)
def seeded_by_the_data(x):
    return x + np.random.default_rng(x).laplace()


@faulty(LONE, amplified(0.1), verdict=None)
def sample_size_beside(x, rng):
    picked = rng.random(len(x)) < 0.1
    return np.array(x)[picked].sum() + rng.laplace(), bool(picked[0])


@faulty(LONE, 2 * amplified(0.1), verdict=None)
def one_sample_for_two_answers(x, rng):
    total = np.array(x)[rng.random(len(x)) < 0.1].sum()
    return total + rng.laplace(), total + rng.laplace()


@faulty(LONE, amplified(0.1), verdict=None)
def sample_from_a_fixed_seed(x, rng):
    return np.array(x)[np.random.default_rng(3).random(len(x)) < 0.1].sum() + rng.laplace()


@faulty(REPLACED, amplified(1 - 0.95**5), verdict=None)
def sampled_with_replacement(x, rng):
    return rng.choice(x, 5).sum() + rng.laplace()


@faulty(REPLACED, amplified(0.1), verdict=None)
def both_ends_of_an_order(x, rng):
    order = rng.permutation(x)
    return order[:2].sum() + order[-5:].sum() + rng.laplace()


@faulty(LONE, 0.7, verdict=None)  # the truth is (e - 1) / 2
def poisson_weights(x, rng):
    return rng.poisson(0.5, len(x)) @ np.array(x) + rng.laplace()


@faulty(ONE, verdict=None)
def second_answer_in_the_tail(x, rng):
    y = x + rng.laplace()
    return (y, x + rng.laplace(0, 0.1)) if y > 4 else (y, 0.0)


@faulty(([0.0] * 5, [1.0] * 5), verdict=None)
def value_of_the_winner_without_noise(x, rng):
    winner = int(np.argmax(np.arange(5) * 3 + rng.laplace(size=5)))
    return x[winner] if winner == 0 else 0.0


@faulty((0.0, 0.5), verdict=None)
def noise_cut_to_whole_numbers(x, rng):
    return np.array([x]) + rng.laplace(size=1).astype(int)


@faulty((0.0, 0.5), verdict=None)
def noise_rounded_for_a_fraction(x, rng):
    return x + round(rng.laplace())


@faulty(ONE, verdict=None)
def noise_beside_in_a_tuple_of_signs(x, rng):
    noise = rng.laplace(size=3)
    return x + noise[0], np.sign(noise)


@faulty(ONE, verdict=None)
def error_bar_from_the_noise(x, rng):
    y = x + rng.laplace()
    return y, abs(y - x) > 5


@faulty(ONE, verdict=None)
def raises_when_far_from_the_truth(x, rng):
    y = x + rng.laplace()
    if abs(y - x) > 5:
        raise ValueError("too far")
    return y


@faulty(ONE, verdict=None)
def no_noise_once_in_a_thousand(x, rng):
    return x + rng.laplace() if rng.integers(1000) else x


@faulty(ONE, verdict=None)
def noise_times_a_coin(x, rng):
    return x + rng.laplace() * rng.binomial(1, 0.95)


@faulty(ONE, verdict=None)
def generator_copied(x, rng):
    twin = copy.deepcopy(rng)
    return x / 2 + rng.laplace(), twin.laplace()


@faulty(ONE, verdict=None)
def state_put_back(x, rng):
    state = rng.bit_generator.state
    first = x + rng.laplace()
    rng.bit_generator.state = state
    return first, rng.laplace()


@faulty(ONE, verdict=None)
def seeded_by_the_clock(x):
    return x + np.random.default_rng(int(time.time() / 1e6)).laplace()


@faulty(([0, 0], [1, 0]), verdict=None)
def noise_centred(x, rng):
    noise = rng.laplace(size=2)
    return x + (noise - noise.mean())


@faulty(([0, 0], [1, 0]), verdict=None)
def noise_zeroed_when_large(x, rng):
    noise = rng.laplace(size=2)
    noise[np.abs(noise) > 6] = 0
    return x + noise


@faulty(ONE, verdict=None)
def type_tells(x, rng):
    y = x + rng.laplace()
    return [y] if x else (y, None)


@faulty(ONE, verdict=None)
def tiny_raw_term(x, rng):
    return x + rng.laplace(), x * 1e-13


@faulty(ONE, verdict=None)
def raw_term_in_the_last_digits(x, rng):
    return round(x + rng.laplace()) + 1000 + x * 1e-9


@faulty(ONE, verdict=None)
def keys_in_a_telling_order(x, rng):
    answers = {"a": x + rng.laplace(), "b": rng.laplace()}
    return list(answers)[:: 1 if x else -1], answers["a"]


@faulty(([0.0] * 5, [0.5] * 5), verdict=None)
def as_many_answers_as_a_coin_says(x, rng):
    return [x[0] + rng.laplace() for _ in range(1 if rng.random() < 0.9 else 8)]
