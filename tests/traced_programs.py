"""Programs for the trace, each with its claim, a pair, and what it truly spends on that pair.

CORRECT ones keep their claim. Where `spends` is given, the trace must find that figure.
FAULTY ones break it, and name the verdict that is expected.
"""

# ruff: noqa: NPY002

import heapq
import math
import random
import secrets
import statistics
from collections import Counter
from dataclasses import dataclass
from functools import partial
from random import gauss
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import laplace
from scipy import optimize, special, stats

from madp_audit import GaussianDP, sampler
from madp_audit.mechanisms import (
    Additive,
    BoundedLaplace,
    DiscreteGaussian,
    DiscreteLaplace,
    Gaussian,
    Piecewise,
    RandomizedResponse,
)


@dataclass(frozen=True)
class Case:
    function: Any
    pair: tuple
    epsilon: float = 1.0
    delta: float = 0.0
    spends: float | None = None
    verdict: str | None = None
    claim: Any = None

    @property
    def arguments(self):
        claim = {"claim": self.claim} if self.claim else {"epsilon": self.epsilon, "delta": self.delta}
        return {"pairs": [self.pair], **claim}


def noting(cases, usual_verdict=None):
    """A decorator that adds a program and its claim to `cases`."""

    def claimed(pair, epsilon=1.0, delta=0.0, spends=None, verdict=usual_verdict, **more):
        def note(function):
            cases[function.__name__] = Case(function, pair, epsilon, delta, spends, verdict, **more)
            return function

        return note

    return claimed


CORRECT, FAULTY = {}, {}
correct, faulty = noting(CORRECT), noting(FAULTY, "overspent")


def gaussian_epsilon(mu, delta):
    """From the closed form of Balle and Wang (2018)."""

    def excess(epsilon):
        above, below = (special.log_ndtr(sign * mu / 2 - epsilon / mu) for sign in (1, -1))
        return above + math.log1p(-math.exp(epsilon + below - above)) - math.log(delta)

    return optimize.brentq(excess, 0, mu * mu / 2 + 12 * mu, xtol=1e-14) if excess(0) > 0 else 0.0


def gaussian_mu(epsilon, delta):
    return optimize.brentq(lambda mu: gaussian_epsilon(mu, delta) - epsilon, 1e-4, 30, xtol=1e-14)


SIGMA = 1 / gaussian_mu(1.0, 1e-5)
ONE = (0, 1)
ADDED = ([0.2, 0.9, 0.4, 1.0], [0.2, 0.9, 0.4])
FRONT = ([1.0] + [0.3, 0.6] * 10, [0.3, 0.6] * 10)
REPLACED = ([0.0] * 19 + [1.0], [0.0] * 20)
COUNTS = ([3, 5, 4, 0, 2], [4, 4, 5, 1, 1])
KEYS = (["a"] * 40 + ["new"] + ["b"] * 40 + ["c"], ["a"] * 40 + ["b"] * 40 + ["c"])
_made_at_import = np.random.default_rng()
_legacy = np.random.RandomState()
_system = secrets.SystemRandom()

# Ways to draw and to add.


@correct(ONE, spends=1)
def passed_generator(x, rng):
    return x + rng.laplace()


@correct((5.5, 6), spends=0.25)
def located(x):
    return np.random.default_rng().laplace(x, 2.0)


@correct(ONE, spends=0.5)
def located_at_zero(x):
    return _made_at_import.laplace(loc=x, scale=2)


_noise_of_two = partial(np.random.default_rng().laplace, scale=2.0)


@correct((0.0, 1.0), 0.5, spends=0.5)
def bound_ahead(x):
    return x + _noise_of_two()


@correct(ADDED, spends=1)
def legacy_function(x):
    return sum(x) + np.random.laplace(0, 1)


@correct(ADDED, spends=1)
def imported_by_name(x):
    return laplace(scale=1.0) + len(x)


@correct(ADDED, 1, 1e-5, spends=1)
def legacy_object(x):
    return np.sum(x) + _legacy.randn() * SIGMA


@correct(ADDED, 1, 1e-5, spends=1)
def standard_library(x):
    return sum(x) - gauss(0, SIGMA)


@correct(ADDED, 1, 1e-5, spends=1)
def system_random(x):
    return _system.normalvariate(sum(x), SIGMA)


@correct(ADDED, spends=1)
def two_exponentials(x):
    return sum(x) + random.expovariate(1) - random.expovariate(1)


@correct(ONE, spends=1)
def two_geometrics(x, rng):
    return x + rng.geometric(1 - 1 / math.e) - rng.geometric(1 - 1 / math.e)


@correct(COUNTS, spends=1)
def two_geometric_vectors(x, rng):
    p = -math.expm1(-0.2)
    return np.array(x) + (rng.geometric(p, 5) - rng.geometric(p, 5))


@correct(ADDED, spends=1)
def scipy_laplace(x, rng):
    return sum(x) + stats.laplace.rvs(scale=1.0, random_state=rng)


@correct(COUNTS, 1, 1e-5, spends=1)
def scipy_frozen(x):
    return stats.norm(loc=x, scale=SIGMA * math.sqrt(5)).rvs()


@correct(COUNTS, spends=1)
def scipy_discrete(x):
    return np.array(x) + stats.dlaplace.rvs(0.2, size=5)


@correct(COUNTS, spends=1)
def in_place(x, rng):
    counts = np.array(x, dtype=float)
    counts += rng.laplace(size=5) * 5
    return counts


@correct(COUNTS, spends=1)
def item_by_item(x, rng):
    return [count + noise for count, noise in zip(x, rng.laplace(0, 5, 5), strict=True)]


@correct(COUNTS, spends=1)
def list_of_draws(x, rng):
    return np.array(x) + np.array([rng.laplace(0, 5) for _ in x])


@correct(ADDED, spends=1)
def through_float(x, rng):
    return sum(x) + float(rng.laplace())


@correct(COUNTS, spends=1)
def series(x, rng):
    return pd.Series(x) + rng.laplace(0, 5, len(x))


@correct(COUNTS, spends=1)
def frame_column(x, rng):
    frame = pd.DataFrame({"count": x})
    frame["noise"] = rng.laplace(0, 5, len(frame))
    return frame["count"] + frame["noise"]


@correct(COUNTS, spends=1)
def frame_apply(x, rng):
    return pd.Series(x).apply(lambda count: count + rng.laplace(0, 5)).round().clip(lower=0)


@correct(COUNTS, 1, 1e-5, spends=1)
def float32_matrix(x, rng):
    noise = (rng.standard_normal(10) * SIGMA * math.sqrt(10)).astype(np.float32).reshape(5, 2).T
    return np.array([x, x], dtype=np.float32) + noise


@correct(COUNTS, spends=1)
def scale_for_each(x, rng):
    return rng.laplace(x, 1 / np.array([0.1, 0.2, 0.3, 0.15, 0.25]))


@correct(ONE, 0.5, 0.05, spends=0)
def uniform_noise(x, rng):
    return x + rng.uniform(-10, 10)


@correct(ONE, 1, 0.1)
def exponential_noise(x, rng):
    return x + rng.exponential(10)


@correct(ADDED, spends=1)
def mean_of_halves(x, rng):
    return (sum(x) + rng.laplace(0, 2)) / max(len(x) + rng.laplace(0, 2), 1)


@correct(ONE, spends=1)
def on_two_branches(x, rng):
    if x:
        return 2 + rng.laplace()
    return 1 + rng.laplace()


@correct(ONE, spends=1)
def with_an_interval(x, rng):
    y = x + rng.laplace()
    return {"low": y - 3, "high": y + 3, "text": f"{y:.2f}"}


@correct(COUNTS, spends=1)
def batched(x, rng, size):
    return np.array(x) + rng.laplace(0, 5, (size, 5))


@sampler("laplace", scale="b")
def _from_uniforms(b):
    return b * math.log(random.random() / random.random())


@correct(ADDED, spends=1)
def marked_sampler(x):
    return sum(x) + _from_uniforms(1.0)


for _name, _law, _delta in (
    ("gaussian", Additive(Gaussian(SIGMA), 1), 1e-5),
    ("discrete_laplace", Additive(DiscreteLaplace(1.0), 1), 0),
    ("response", RandomizedResponse(1.0, (0, 1, 2)), 0),
    ("piecewise", Piecewise(1.0, low=0, high=1), 0),
):
    CORRECT[f"our_{_name}"] = Case(_law, ONE, 1.0, _delta, 1.0)
CORRECT["our_bounded_laplace"] = Case(Additive(BoundedLaplace(1.0, 12.0), 1), ONE, 1.0, 1e-5, 1.0)
CORRECT["our_discrete_gaussian"] = Case(Additive(DiscreteGaussian(4.0), 1), ONE, 1.0, 1e-5)

# Draws from given chances.


@correct(ONE, spends=1)
def randomized_response(x, rng):
    return x if rng.random() < 1 / (1 + math.exp(-1)) else 1 - x


@correct((0, 3), spends=1)
def response_among_four(x):
    return x if random.random() < (math.e - 1) / (math.e + 3) else random.randrange(4)


@correct((0, 7), spends=1)
def unary_encoding(x, rng):
    return rng.random(30) < np.where(np.arange(30) == x, 0.5, 1 / (math.e + 1))


@correct((0, 7))
def unary_encoding_by_flips(x, rng):
    return (np.arange(30) == x) ^ (rng.random(30) < 1 / (math.exp(0.5) + 1))


@correct(([0, 0], [1, -1]), spends=math.log((1 + math.e) / 2))
def exponential_mechanism(x, rng):
    return rng.choice(["a", "b"], p=special.softmax(np.array(x) / 2))


@correct(COUNTS)
def exponential_by_inversion(x, rng):
    u, total = rng.random(), 0.0
    for place, chance in enumerate(special.softmax(np.array(x) / 2)):
        total += chance
        if u < total:
            return place
    return len(x) - 1


@correct(COUNTS)
def permute_and_flip(x, rng):
    for place in rng.permutation(len(x)):
        if rng.random() < math.exp((x[place] - max(x)) / 2):
            return int(place)
    return None


# Noisy values that are only compared.


@correct(([0, 0], [1, -1]), spends=math.log((1 + math.e) / 2))
def gumbel_max(x, rng):
    return np.argmax(np.array(x) / 2 + rng.gumbel(size=len(x)))


@correct(([0, 0], [1, -1]), spends=1 - math.log(1.5))
def noisy_max_of_two(x, rng):
    return int(np.argmax([count + rng.laplace(0, 2) for count in x]))


@correct(COUNTS, verdict="not_refuted")
def noisy_max_in_a_loop(x, rng):
    best, winner = -math.inf, None
    for place, count in enumerate(x):
        if (noisy := count + rng.exponential(2)) > best:
            best, winner = noisy, place
    return winner


@correct(COUNTS, verdict="not_refuted")
def noisy_min_of_a_series(x, rng):
    return (pd.Series(x, index=list("abcde")) + rng.laplace(0, 2, 5)).idxmin()


@correct(COUNTS, verdict="not_refuted")
def select_then_measure(x, rng):
    winner = np.argmax(x + rng.laplace(0, 4, 5))
    return winner, x[winner] + rng.laplace(0, 2)


@correct((list(range(12)), [count + (-1) ** count for count in range(12)]))
def top_three(x, rng):
    noisy = x + rng.gumbel(0, 6, len(x))
    return heapq.nlargest(3, range(len(x)), key=noisy.__getitem__)


@correct(COUNTS)
def noisy_max_with_gap(x, rng):
    noisy = x + rng.laplace(0, 2, 5)
    order = np.argsort(noisy)
    return order[-1], noisy[order[-1]] - noisy[order[-2]]


QUERIES = ([1] * 5 + [0] * 5, [0] * 5 + [1] * 5)


@correct(QUERIES, verdict="not_refuted")
def above_threshold(x, rng):
    threshold = 3 + rng.laplace(0, 2)
    for place, answer in enumerate(x):
        if answer + rng.laplace(0, 4) >= threshold:
            return place
    return None


@correct(QUERIES, verdict="not_refuted")
def sparse_vector(x, rng):
    rho, answers = rng.laplace(0, 2), []
    for answer in x:
        answers.append(bool(answer + rng.laplace(0, 8) >= rho))
        if sum(answers) == 2:
            break
    return answers


@correct(QUERIES)
def sparse_vector_with_values(x, rng):
    rho = rng.laplace(0, 4)
    for place, answer in enumerate(x):
        if answer + rng.laplace(0, 8) >= 0.5 + rho:
            return place, answer + rng.laplace(0, 2)
    return None


@correct(ONE, spends=None)
def sign_of_gaussian(x, rng):
    return x - 0.5 + rng.normal(0, 1) > 0


# Sampling.

AMPLIFIED = math.log1p(0.1 * math.expm1(1))


@correct(FRONT, AMPLIFIED, spends=AMPLIFIED)
def poisson_by_mask(x, rng):
    return np.array(x)[rng.random(len(x)) < 0.1].sum() + rng.laplace()


@correct(FRONT, AMPLIFIED, spends=AMPLIFIED)
def poisson_by_dropping(x):
    return sum(value for value in x if not random.random() < 0.9) + laplace()


@correct(FRONT, AMPLIFIED, spends=AMPLIFIED)
def poisson_by_binomials(x, rng):
    return rng.binomial(1, 0.1, len(x)) @ np.array(x) + rng.laplace()


@correct(FRONT, AMPLIFIED, spends=AMPLIFIED)
def poisson_by_count(x, rng):
    chosen = rng.choice(len(x), rng.binomial(len(x), 0.1), replace=False)
    return np.array(x)[chosen].sum() + rng.laplace()


@correct(REPLACED, AMPLIFIED, spends=AMPLIFIED)
def fixed_size_by_sample(x):
    return sum(random.sample(x, 2)) + laplace()


@correct(REPLACED, AMPLIFIED, spends=AMPLIFIED)
def fixed_size_by_permutation(x, rng):
    return rng.permutation(x)[:2].sum() + rng.laplace()


@correct(REPLACED, AMPLIFIED, spends=AMPLIFIED)
def fixed_size_by_frame(x):
    return pd.DataFrame({"x": x}).sample(n=2)["x"].sum() + laplace()


@correct(REPLACED, AMPLIFIED)
def fixed_size_by_sorting(x, rng):
    return np.array(x)[np.argsort(rng.random(len(x)))[:2]].sum() + rng.laplace()


@correct(FRONT, math.log1p(0.5 * math.expm1(1)))
def sampled_by_dice(x, rng):
    return np.array(x)[rng.integers(2, size=len(x)) == 0].sum() + rng.laplace()


@correct(REPLACED, math.log1p(0.5 * math.expm1(1)))
def sampled_by_salted_hash(x):
    salt = random.getrandbits(60)
    return sum(value for user, value in enumerate(x) if hash((salt, user)) >> 8 & 1) + laplace()


@correct(([-1.0] * 29 + [1.0], [-1.0] * 29 + [0.0]), 1.1, 1e-5, verdict="not_refuted")
def rounds_drawn_ahead(x, rng):
    return (rng.random((20, len(x))) < 0.02) @ np.array(x) + rng.normal(size=20)


POINTS = [[math.sin(3 * row + column) for column in range(4)] for row in range(21)]


def _descend(x, rng, sigma, steps=6, rate=0.25):
    points, weights = np.array(x), rng.normal(0, 0.1, 4)
    for _ in range(steps):
        batch = points[rng.random(len(points)) < rate]
        gradients = batch * (20 * special.expit(batch @ weights))[:, None]
        gradients /= np.maximum(1, np.linalg.norm(gradients, axis=1, keepdims=True))
        weights = weights - 0.02 * (gradients.sum(axis=0) + rng.normal(0, sigma, 4))
    return weights


@correct((POINTS, POINTS[1:]), 1.05, 1e-5, verdict="not_refuted")
def dp_sgd(x, rng):
    return _descend(x, rng, 3.0)


USERS = ([(9, 1.0)] * 4 + [(user, value / 5) for user in range(3) for value in range(5)],)
USERS += (USERS[0][4:],)


@correct(USERS, spends=1)
def bounded_in_random_order(x, rng):
    frame = pd.DataFrame(x, columns=["user", "value"]).sample(frac=1, random_state=rng)
    return frame.groupby("user").head(2)["value"].sum() + rng.laplace(0, 2)


@correct(USERS)
def bounded_user_by_user(x):
    users = {user: [value for own, value in x if own == user] for user, _ in x}
    return sum(sum(random.sample(values, 2)) for values in users.values()) + laplace(0, 2)


# Keys.

THRESHOLD = 1 + math.log(1 / 2e-6)


@correct(KEYS, 1, 1e-6, spends=0)
def thresholded_keys(x, rng):
    noisy = {key: count + rng.laplace() for key, count in sorted(Counter(x).items())}
    return {key: count for key, count in noisy.items() if count >= THRESHOLD}


@correct((["c", "b"] * 40 + ["a"], ["c", "b"] * 40), 1, 1e-6, spends=0)
def thresholded_frame(x, rng):
    counts = pd.DataFrame({"key": x}).groupby("key").size().reset_index(name="count")
    counts["count"] = counts["count"] + rng.laplace(size=len(counts))
    return counts[counts["count"] > THRESHOLD].round().reset_index(drop=True)


@correct((["b"] + ["a"] * 40 + ["b"] * 40, ["a"] * 40 + ["b"] * 40), 1, 1e-6, spends=1)
def keys_in_order_of_arrival(x, rng):
    noisy = [(key, count + rng.laplace()) for key, count in Counter(x).items()]
    return sorted(row for row in noisy if row[1] > THRESHOLD)


@correct(KEYS, 2, 1e-6, spends=0)
def sums_of_selected_keys(x, rng):
    counts = sorted(Counter(x).items())
    return {key: count / 2 + rng.laplace() for key, count in counts if count + rng.laplace() > THRESHOLD}


# Noise that adds up, or is hidden in other ways.


@correct(ONE, 1, 1e-5, spends=1)
def two_gaussians(x, rng):
    return x + rng.normal(0, SIGMA * 0.6) + rng.normal(0, SIGMA * 0.8)


@correct(REPLACED, 1, 1e-5, spends=1)
def noise_from_each_client(x, rng):
    return statistics.fmean(value + rng.normal(0, SIGMA / math.sqrt(len(x))) for value in x)


@correct(REPLACED, 1, 1e-5)
def wide_noise_from_each_client(x, rng):
    reports = np.outer(x, np.ones(400) / 20) + rng.normal(0, SIGMA / math.sqrt(len(x)), (len(x), 400))
    return np.tanh(reports.sum(axis=0))


@correct(REPLACED, 1, 1e-5)
def federated_rounds(x, rng):
    model = np.zeros(3)
    for _ in range(4):
        updates = [np.tanh(value * (5 - model)) / math.sqrt(3) for value in x]
        model += sum(update + rng.normal(0, 2 * SIGMA / math.sqrt(len(x)), 3) for update in updates) / 50
    return model


@correct(ADDED)
def noise_before_the_data(x, rng):
    total = rng.laplace()
    for value in x:
        total += value
    return total


@correct(ONE, 1, 1e-5)
def offset_noise_first(x, rng):
    return (7 + rng.normal(0, SIGMA * 0.8)) + x + rng.normal(0, SIGMA * 0.6)


@correct(([0, 0], [1, 1]), spends=None)
def one_of_two_is_returned(x, rng):
    return (x + rng.laplace(size=2))[0]


@correct(([0.0] * 300 + [1.0], [0.0] * 301), 0.9, 1e-3)
def shuffled_reports(x, rng):
    return rng.permutation(x + rng.laplace(0, 1 / 2, len(x)))


@correct(([0.0] * 300 + [1.0], [0.0] * 301), 0.9, 1e-3)
def sorted_reports(x, rng):
    return np.sort(x + rng.laplace(0, 1 / 2, len(x)))


@correct(([0] * 300 + [1], [0] * 301), 0.9, 1e-3)
def counted_responses(x, rng):
    return int((rng.random(len(x)) < np.where(x, 0.88, 0.12)).sum())


@correct(ONE)
def exponential_with_a_sign(x, rng):
    return x + rng.choice([-1, 1]) * rng.exponential()


@correct(ONE)
def noise_from_a_uniform(x, rng):
    u = rng.random() - 0.5
    return x - math.copysign(1, u) * math.log(1 - 2 * abs(u))


@correct(ONE)
def rounded_noise(x, rng):
    return x + round(rng.laplace())


@correct(ONE, 1, 1e-5)
def noise_by_rejection(x, rng):
    while abs(noise := rng.laplace()) > 12:
        pass
    return x + noise


@correct(([0.0, 0.0], [0.6, 0.8]))
def direction_and_radius(x, rng):
    direction = rng.normal(size=2)
    return x + direction / np.linalg.norm(direction) * rng.gamma(2)


@correct(([0.0] * 4, [1.0] * 4), claim=GaussianDP(1.0))
def prefix_sums_with_shared_noise(x, rng):
    return np.cumsum(x) + np.cumsum(rng.normal(0, 2, 4))


@correct(([[1, 2], [2, 1]], [[2, 3], [3, 1]]), spends=1)
def symmetric_noise(x, rng):
    return np.array(x) + rng.laplace(0, 2, 3)[[[0, 1], [1, 2]]]


@correct(ADDED, 1, 1e-3)
def smooth_sensitivity(x, rng):
    smooth = max(math.exp(-0.05 * k) / max(len(x) - k - 1, 1) for k in range(len(x) + 1))
    return np.mean(x) + rng.laplace(0, 2 * smooth)


@correct(([0.5] * 40 + [1.0], [0.5] * 40), 1, 1e-3, verdict="not_refuted")
def propose_test_release(x, rng):
    if len(x) - 10 + rng.laplace(0, 2) < 2 * math.log(1e3):
        return None
    return np.mean(x) + rng.laplace(0, 2 / 10)


@faulty(([1, 9], [1]), spends=3)
def clips_too_high(x, rng):
    return sum(min(value, 6) for value in x) + rng.laplace(scale=2.0)


@faulty(ONE, 8, 1e-9, spends=gaussian_epsilon(gaussian_mu(8, 1e-9) / 0.98, 1e-9))
def two_percent_short(x, rng):
    return x + rng.normal(0, 0.98 / MU_8)


MU_8 = gaussian_mu(8, 1e-9)


@faulty(ONE, spends=2)
def fifty_answers(x, rng):
    return [x + rng.laplace(0, 25) for _ in range(50)]


@faulty(ONE, 1, 1e-5)
def fifty_gaussians_slightly_short(x, rng):
    return [x + rng.normal(0, 0.98 * SIGMA * math.sqrt(50)) for _ in range(50)]


@faulty(ADDED, spends=2)
def budget_not_split(x, rng):
    count = len(x) + rng.laplace()
    return count, (sum(x) + rng.laplace()) / count


@faulty(COUNTS, 4, spends=5)
def rounded_and_clipped(x, rng):
    return np.maximum(np.round(x + rng.laplace(size=5)), 0).astype(int)


@faulty(COUNTS, 4, spends=5)
def rescaled_series(x, rng):
    return ((pd.Series(x) + rng.laplace(size=5)) / 7).to_dict()


@faulty(COUNTS, 4, spends=5)
def normalised_with_its_total(x, rng):
    noisy = np.array(x) + 20 + rng.laplace(size=5)
    return noisy / noisy.sum(), noisy.sum()


@faulty(COUNTS, 4, spends=5)
def lost_in_a_list(x, rng):
    return np.array(x) + np.array([rng.laplace() for _ in x])


@faulty(ONE, 8, spends=10)
def printed(x, rng):
    return f"about {x + rng.laplace(0, 0.1):.3f}"


@faulty(ONE, spends=math.inf)
def gaussian_for_a_pure_claim(x, rng):
    return x + rng.normal(0, 100)


@faulty(ONE, 1, 1e-3)
def one_sided_noise(x, rng):
    return x + rng.exponential(10)


@faulty(ONE, claim=GaussianDP(0.99))
def short_of_mu(x, rng):
    return x + rng.normal()


@faulty(ONE, 1, 1e-5)
def two_gaussians_too_small(x, rng):
    return x + rng.normal(0, SIGMA / 2) + rng.normal(0, SIGMA / 2)


@faulty(ONE, 8, spends=9)
def response_too_honest(x, rng):
    return x if rng.random() < 1 / (1 + math.exp(-9)) else 1 - x


@faulty((0, 7), spends=2)
def unary_encoding_not_halved(x, rng):
    return rng.random(30) < np.where(np.arange(30) == x, math.e, 1) / (math.e + 1)


@faulty(([0, 9], [1, 8]))
def exponential_mechanism_not_halved(x, rng):
    return rng.choice(2, p=special.softmax(x))


@faulty(([0, 9, 9], [1, 8, 8]))
def noisy_max_not_halved(x, rng):
    return np.argmax(x + rng.laplace(size=3))


@faulty(QUERIES)
def sparse_vector_without_cutoff(x, rng):
    threshold = 0.5 + rng.laplace(0, 2)
    return [answer + rng.laplace(0, 2) >= threshold for answer in x]


@faulty(FRONT, 0.8 * AMPLIFIED, spends=AMPLIFIED)
def rate_too_high(x, rng):
    return np.array(x)[rng.random(len(x)) < 0.1].sum() + rng.laplace()


@faulty((POINTS, POINTS[1:]), 1.05, 1e-5)
def dp_sgd_with_half_the_noise(x, rng):
    return _descend(x, rng, 1.5)


@faulty(USERS, spends=2)
def bounded_too_loosely(x, rng):
    frame = pd.DataFrame(x, columns=["user", "value"]).sample(frac=1, random_state=rng)
    return frame.groupby("user").head(4)["value"].sum() + rng.laplace(0, 2)


@faulty(KEYS, 1, 1e-7)
def threshold_too_low(x, rng):
    return thresholded_keys(x, rng)


@faulty(ADDED, verdict="violated")
def raw_value_beside(x, rng):
    return {"sum": sum(x) + rng.laplace(), "rows": len(x)}


@faulty(ONE, verdict="violated")
def noise_beside(x, rng):
    noise = rng.laplace()
    return x + noise, noise


@faulty(([0, 0], [1, 0]), verdict="violated")
def one_draw_for_two(x, rng):
    return np.array(x) + rng.laplace()


@faulty(([0, 0], [1, 0]), verdict="violated")
def one_seed_for_two(x, rng):
    seed = rng.integers(2**62)
    return [value + np.random.default_rng(seed).laplace() for value in x]


@faulty(([0.0] * 400, [0.0] * 399 + [0.01]), 1, 1e-5, verdict="violated")
def scale_from_the_data(x, rng):
    return x + rng.normal(0, 1 + 20 * max(x), len(x))


@faulty(([0.0] * 5, [0.0] * 6), 1, 1e-5, verdict="violated")
def divided_by_the_size(x, rng):
    return 3 + (sum(x) + 1 + rng.normal(0, 5, 400)) / len(x)


@faulty(([1.0, math.nan], [1.0]), verdict="violated")
def nan_passes_through(x, rng):
    return np.clip(x, 0, 1).sum() + rng.laplace()


@faulty(KEYS, 1, 1e-6, verdict="violated")
def keys_without_threshold(x, rng):
    return {key: count + rng.laplace() for key, count in sorted(Counter(x).items())}


@faulty(ONE, verdict="violated")
def fixed_seed(x):
    return x + np.random.default_rng(7).laplace()
