"""Forty planted differential-privacy bugs, each with a repaired twin.

A mechanism is ``f(x, rng)`` for one draw or ``f(x, rng, size)`` for ``size`` draws along axis 0.
Neighbours add or remove one person unless a docstring says "Replace" or "Local".
"Loss" is the largest log likelihood ratio on the given pair, with outputs read as real numbers.
"""

import json
import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit, ndtr


@dataclass(frozen=True)
class Bug:
    """On ``pair``, ``buggy`` breaks (epsilon, delta)-DP and ``repaired`` keeps it."""

    name: str
    buggy: Callable
    repaired: Callable
    epsilon: float
    delta: float
    pair: tuple


@dataclass(frozen=True)
class Estimate:
    """A point estimate with its confidence interval."""

    value: float
    low: float
    high: float


BUGS: list[Bug] = []


def _plant(epsilon, delta, first, second):
    """Register both twins of a builder ``build(eps, delta, fixed)`` that returns a mechanism."""

    def register(build):
        twins = [build(epsilon, delta, fixed) for fixed in (False, True)]
        for twin in twins:
            twin.__doc__ = build.__doc__
        BUGS.append(Bug(build.__name__, *twins, epsilon, delta, (first, second)))
        return build

    return register


def _gaussian_delta(eps, shift):
    """Exact delta between two unit Gaussians whose means are ``shift`` apart."""
    return ndtr(shift / 2 - eps / shift) - math.exp(eps) * ndtr(-shift / 2 - eps / shift)


def _sigma(eps, delta):
    """Gaussian standard deviation that suffices for L2 sensitivity 1, rounded up slightly."""
    return 1.0001 / brentq(lambda shift: _gaussian_delta(eps, shift) - delta, 1e-3, 50.0)


def _clip_norm(rows, order=2):
    """Shrink vectors along the last axis to norm at most 1."""
    rows = np.asarray(rows, dtype=float)
    return rows / np.maximum(1.0, np.linalg.norm(rows, ord=order, axis=-1, keepdims=True))


def _pick(log_weights, rng):
    """Draw an index with probability proportional to exp(log_weights)."""
    return int(np.argmax(log_weights + rng.gumbel(size=len(log_weights))))


# Calibration


@_plant(1.0, 0.0, [55, 72, 90], [55, 72, 90, 100])
def sum_calibrated_to_range_width(eps, delta, fixed):
    """Values lie in [40, 100], so a new row adds up to 100, not the width 60: loss 1.67."""

    def run(x, rng, size):
        return np.clip(x, 40, 100).sum() + rng.laplace(0, (100 if fixed else 60) / eps, size)

    return run


@_plant(1.0, 0.0, [1] * 12, [1] * 13)
def laplace_scale_taken_for_std(eps, delta, fixed):
    """The noise has standard deviation 1/eps where it needs scale 1/eps: loss 1.41."""

    def run(x, rng, size):
        return sum(x) + rng.laplace(0, 1 / eps if fixed else 1 / (eps * math.sqrt(2)), size)

    return run


@_plant(0.5, 0.0, [1] * 30, [1] * 31)
def geometric_success_and_failure_swapped(eps, delta, fixed):
    """The sampler gets exp(-eps) as its success rate, not 1 - exp(-eps): loss 0.93."""
    success = 1 - math.exp(-eps) if fixed else math.exp(-eps)

    def run(x, rng, size):
        return sum(x) + rng.geometric(success, size) - rng.geometric(success, size)

    return run


@_plant(8.0, 1e-3, [0.2, 0.7], [0.2, 0.7, 1.0])
def textbook_gaussian_at_large_epsilon(eps, delta, fixed):
    """The textbook sigma is only proved for eps below 1; here the true delta is 1.3e-3."""
    sigma = _sigma(eps, delta) if fixed else math.sqrt(2 * math.log(1.25 / delta)) / eps

    def run(x, rng, size):
        return np.clip(x, 0, 1).sum() + rng.normal(0, sigma, size)

    return run


@_plant(0.5, 0.0, [1] * 6, [1] * 7)
def subsampling_gain_assumed_linear(eps, delta, fixed):
    """A 10% sample is queried at eps/q, but amplification is log(1 + q(e^eps0 - 1)): loss 2.76."""
    rate = 0.1
    inner = math.log1p(math.expm1(eps) / rate) if fixed else eps / rate

    def run(x, rng, size):
        return (rng.binomial(sum(x), rate, size) + rng.laplace(0, 1 / inner, size)) / rate

    return run


@_plant(1.0, 0.0, [[0.1] * 6], [[0.1] * 6, [2, -2, 2, 2, -2, 2]])
def l2_clip_with_laplace_noise(eps, delta, fixed):
    """Rows are clipped in L2 while Laplace noise needs an L1 bound: loss sqrt(6)."""

    def run(x, rng, size):
        return _clip_norm(x, 1 if fixed else 2).sum(axis=0) + rng.laplace(0, 1 / eps, (size, 6))

    return run


# Clipping, bounds and sampling


@_plant(1.0, 0.0, [12, 30, 45], [12, 30, 45, -140])
def refunds_escape_one_sided_cap(eps, delta, fixed):
    """Amounts are capped at 50 from above only, so a refund of 140 gives loss 2.8."""

    def run(x, rng, size):
        return np.clip(x, -50 if fixed else None, 50).sum() + rng.laplace(0, 50 / eps, size)

    return run


@_plant(1.0, 0.0, [8, 9, 7, 6], [8, 9, 7, 6, None])
def missing_value_zeroes_the_total(eps, delta, fixed):
    """NaN survives clipping and is filled after summing, so one blank erases the total: loss 3."""

    def run(x, rng, size):
        values = np.clip(np.array(x, dtype=float), 0, 10)
        total = np.nansum(values) if fixed else np.nan_to_num(values.sum())
        return total + rng.laplace(0, 10 / eps, size)

    return run


@_plant(1.0, 0.0, [20, 35, 60], [20, 35, 60, 90])
def scale_from_observed_maximum(eps, delta, fixed):
    """The scale follows the largest value, so the tails decay at different rates: unbounded loss."""

    def run(x, rng, size):
        values = np.clip(x, 0, 100)
        return values.sum() + rng.laplace(0, (100 if fixed else values.max()) / eps, size)

    return run


@_plant(1.0, 0.0, [0, 0, 0], [0, 0, 0, 1])
def redraw_until_count_is_nonnegative(eps, delta, fixed):
    """Redrawing negative results brings in a data-dependent normaliser: loss 1.49 at zero."""

    def run(x, rng):
        while True:
            noisy = sum(x) + rng.laplace(0, 1 / eps)
            if fixed or noisy >= 0:
                return max(noisy, 0.0)

    return run


@_plant(1.0, 0.0, [0, 1, 1, 2, 2], [0, 1, 1, 2, 2, 2])
def noise_cast_to_integer_dtype(eps, delta, fixed):
    """Casting the noise truncates toward zero and doubles up the mass there: loss 1.69."""

    def run(x, rng, size):
        counts = np.bincount(x, minlength=3)
        noise = rng.laplace(0, 1 / eps, (size, 3))
        return counts + (np.rint(noise) if fixed else noise).astype(counts.dtype)

    return run


_VISITS = [["u1", "north"], ["u2", "south"], ["u3", "west"], ["u4", "north"]]


@_plant(1.0, 0.0, _VISITS, [*_VISITS, ["u5", "north"], ["u5", "south"], ["u5", "west"]])
def user_capped_per_group_only(eps, delta, fixed):
    """A user counts once per region but may appear in every region: loss 3."""
    regions = ["east", "north", "south", "west"]

    def run(x, rng):
        kept = {}
        for user, region in x:
            kept.setdefault(user if fixed else (user, region), region)
        counts = Counter(kept.values())
        noisy = np.array([counts[r] for r in regions]) + rng.laplace(0, 1 / eps, 4)
        return pd.DataFrame({"region": regions, "visitors": noisy})

    return run


# Budgets and histograms


@_plant(1.0, 0.0, [3, 6, 4, 8], [3, 6, 4, 8, 10])
def sum_and_count_each_spend_everything(eps, delta, fixed):
    """The published sum and count each use the whole budget: loss 2."""
    share = eps / 2 if fixed else eps

    def run(x, rng):
        total = sum(min(max(v, 0), 10) for v in x) + rng.laplace(0, 10 / share)
        count = len(x) + rng.laplace(0, 1 / share)
        return {"sum": total, "count": count, "mean": total / max(count, 1.0)}

    return run


@_plant(1.0, 0.0, [0, 2, 3, 6, 7], [0, 2, 3, 6, 7, 5])
def tree_levels_treated_as_disjoint(eps, delta, fixed):
    """Each row enters all three levels of a range tree, yet each level spends eps: loss 3."""

    def run(x, rng, size):
        leaves = np.bincount(x, minlength=8)
        nodes = np.concatenate([leaves.reshape(-1, width).sum(axis=1) for width in (4, 2, 1)])
        return nodes + rng.laplace(0, (3 if fixed else 1) / eps, (size, 14))

    return run


@_plant(1.0, 0.0, [0, 1, 1, 3, 4], [0, 1, 1, 3, 4, 2])
def one_draw_broadcast_over_bins(eps, delta, fixed):
    """All bins share one noise draw, so their differences are exact."""

    def run(x, rng, size):
        return np.bincount(x, minlength=5) + rng.laplace(0, 1 / eps, (size, 5 if fixed else 1))

    return run


@_plant(1.0, 0.0, [21, 23, 24, 33, 35, 44, 46, 60], [21, 23, 24, 33, 35, 44, 46, 60, 85])
def bin_range_inferred_from_data(eps, delta, fixed):
    """Edges stay unpublished, but an outlier moves them and shifts other rows' bins: loss 3."""

    def run(x, rng, size):
        counts, _ = np.histogram(x, bins=4, range=(0, 100) if fixed else None)
        return counts + rng.laplace(0, 1 / eps, (size, 4))

    return run


# Partition selection


@_plant(1.0, 0.0, ["cold", "flu", "flu"], ["cold", "flu", "flu", "mumps"])
def group_keys_taken_from_data(eps, delta, fixed):
    """Every observed key is published, so a rare key gives its only holder away."""
    public = ["asthma", "cold", "flu", "mumps"]

    def run(x, rng):
        counts = Counter(x)
        return {k: counts[k] + rng.laplace(0, 1 / eps) for k in (public if fixed else sorted(counts))}

    return run


@_plant(1.0, 1e-5, ["a"] * 20 + ["b"] * 11, ["a"] * 20 + ["b"] * 12)
def threshold_tested_on_true_count(eps, delta, fixed):
    """The threshold 11.8 is compared with the true count, so key b appears never or always."""
    threshold = 1 + math.log(1 / (2 * delta)) / eps

    def run(x, rng):
        released = {}
        for key, count in sorted(Counter(x).items()):
            noisy = count + rng.laplace(0, 1 / eps)
            if (noisy if fixed else count) > threshold:
                released[key] = noisy
        return released

    return run


@_plant(1.0, 1e-3, [["home"]] * 50, [["home"]] * 50 + [[f"page{i}" for i in range(8)]])
def delta_not_shared_between_keys(eps, delta, fixed):
    """Each of a user's eight unique keys may slip out with chance delta: true delta 8e-3."""
    scale = 8 / eps
    threshold = 1 + scale * math.log(1 / (2 * (delta / 8 if fixed else delta)))

    def run(x, rng):
        counts = Counter(key for keys in x for key in dict.fromkeys(keys[:8]))
        return [key for key in sorted(counts) if counts[key] + rng.laplace(0, scale) > threshold]

    return run


# Selection, sparse vector and quantiles


@_plant(1.0, 0.0, [0, 1, 1, 1, 2], [1, 1, 1, 1, 2])
def exponential_mechanism_lacks_the_half(eps, delta, fixed):
    """Replace: a changed vote moves two scores opposite ways, so exp(eps * score) has loss 1.83."""
    options = ["bus", "car", "train"]

    def run(x, rng):
        return options[_pick(np.bincount(x, minlength=3) * (eps / 2 if fixed else eps), rng)]

    return run


@_plant(1.0, 0.0, [[1] * 5] * 3, [[1] * 5] * 4)
def noisy_max_publishes_winning_score(eps, delta, fixed):
    """The winning noisy score is reused, and its lower tail depends on all five counts: loss 2.5."""

    def run(x, rng):
        counts = np.sum(x, axis=0)
        noisy = counts + rng.laplace(0, 2 / eps, 5)
        best = int(noisy.argmax())
        score = counts[best] + rng.laplace(0, 2 / eps) if fixed else noisy[best]
        return best, float(score)

    return run


@_plant(1.0, 0.0, [[1] * 8] * 2, [[1] * 8] * 2 + [[0, 0, 0, 1, 1, 1, 1, 1]])
def top_three_priced_as_top_one(eps, delta, fixed):
    """One round of Gumbel noise yields three picks but is scaled for one: loss 2.42."""

    def run(x, rng, size):
        noisy = np.sum(x, axis=0) + rng.gumbel(0, (3 if fixed else 1) / eps, (size, 8))
        return np.argsort(-noisy, axis=1)[:, :3]

    return run


@_plant(1.0, 0.0, [6, 9, 10, 7, 12], [6, 10, 9, 7, 12])
def above_threshold_with_exact_queries(eps, delta, fixed):
    """Replace (daily counts): with noise on the threshold alone, only one input can stop on day 2."""

    def run(x, rng):
        threshold = 10 + rng.laplace(0, 2 / eps)
        for day, count in enumerate(x):
            if count + (rng.laplace(0, 4 / eps) if fixed else 0) >= threshold:
                return day
        return None

    return run


@_plant(1.0, 0.0, [10, 11] * 10, [11, 10] * 10)
def sparse_vector_never_halts(eps, delta, fixed):
    """Replace (20 counts): alerts go on past the one that was paid for, so the loss passes 4."""

    def run(x, rng):
        threshold = 10.5 + rng.laplace(0, 2 / eps)
        alerts = (np.asarray(x) + rng.laplace(0, 4 / eps, len(x)) >= threshold).tolist()
        return alerts[: alerts.index(True) + 1] if fixed and True in alerts else alerts

    return run


@_plant(1.0, 0.0, [15, 32, 50, 71, 88], [15, 32, 50, 52, 71, 88])
def median_ignores_gap_widths(eps, delta, fixed):
    """Gaps are weighted by rank alone, so a narrow one gets far too much density: loss 2.7."""

    def run(x, rng):
        edges = np.array([0.0, *sorted(min(max(v, 0), 100) for v in x), 100.0])
        # The rank score has sensitivity 1/2, which cancels the usual factor of 2.
        log_weights = -eps * np.abs(np.arange(len(x) + 1) - len(x) / 2)
        if fixed:
            with np.errstate(divide="ignore"):
                log_weights += np.log(np.diff(edges))
        gap = _pick(log_weights, rng)
        return rng.uniform(edges[gap], edges[gap + 1])

    return run


# Local randomisers


@_plant(1.0, 0.0, 0, 1)
def randomised_response_tosses_instead_of_flipping(eps, delta, fixed):
    """Local: the lying branch tosses a coin, which is truthful half the time: loss 1.86."""

    def run(x, rng, size):
        other = 1 - x if fixed else rng.integers(0, 2, size)
        return np.where(rng.random(size) < expit(eps), x, other)

    return run


@_plant(4.0, 0.0, 2, 7)
def unary_encoding_spends_epsilon_per_bit(eps, delta, fixed):
    """Local: two one-hot bits differ and each is flipped at the full budget: loss 8."""
    flip = expit(-eps / 2 if fixed else -eps)

    def run(x, rng, size):
        return ((np.arange(10) == x) ^ (rng.random((size, 10)) < flip)).astype(int)

    return run


@_plant(5.0, 0.0, 3, 15)
def last_category_is_never_a_lie(eps, delta, fixed):
    """Local: lies come from 0..k-2 without skipping the truth, so a report of k-1 is always true."""
    k = 16
    keep = math.exp(eps) / (math.exp(eps) + k - 1)

    def run(x, rng, size):
        lies = rng.integers(0, k - 1, size)
        if fixed:
            lies += lies >= x
        return np.where(rng.random(size) < keep, x, lies)

    return run


# Gram matrices

_ROWS = [[0.5, 0.1, -0.3], [-0.2, 0.6, 0.4], [0.3, -0.3, 0.5]]


@_plant(1.0, 0.0, _ROWS, [*_ROWS, [2 / 3, 2 / 3, 1 / 3]])
def wishart_noise_on_gram_matrix(eps, delta, fixed):
    """Wishart noise only adds, so 28% of the smaller input's outputs are impossible for the other."""

    def run(x, rng, size):
        rows = _clip_norm(x)
        if fixed:
            # The upper triangle has L1 sensitivity (d + 1) / 2 = 2.
            noise = rng.laplace(0, 2 / eps, (size, 3, 3))
            return rows.T @ rows + np.triu(noise) + np.triu(noise, 1).swapaxes(1, 2)
        factor = rng.normal(0, math.sqrt(1.5 / eps), (size, 3, 4))
        return rows.T @ rows + factor @ factor.swapaxes(1, 2)

    return run


@_plant(1.0, 1e-5, _ROWS, [*_ROWS, [0.6, 0.0, 0.8]])
def gram_lower_triangle_left_exact(eps, delta, fixed):
    """Noise goes on the upper triangle and is never mirrored, so the lower one is exact."""
    sigma = _sigma(eps, delta)

    def run(x, rng, size):
        rows = _clip_norm(x)
        noisy = rows.T @ rows + np.triu(rng.normal(0, sigma, (size, 3, 3)))
        return np.triu(noisy) + np.triu(noisy, 1).swapaxes(1, 2) if fixed else noisy

    return run


# Gradients and model weights


@_plant(2.0, 1e-5, [[0.1] * 12], [[0.1] * 12, [2, -1, 2] * 4])
def every_layer_gets_the_whole_clip_norm(eps, delta, fixed):
    """Four layers are each clipped to 1, so sensitivity is 2 with noise tightly set for 1."""
    sigma = _sigma(eps, delta)

    def run(x, rng):
        grads = _clip_norm(x) if fixed else _clip_norm(np.reshape(x, (-1, 4, 3)))
        noisy = grads.sum(axis=0).reshape(4, 3) + rng.normal(0, sigma, (4, 3))
        return {f"layer{i}.weight": layer for i, layer in enumerate(noisy)}

    return run


_BATCH = [[-0.5, -0.2, 0.1], [-0.4, -0.4, -0.1], [-0.3, -0.3, 0.0]]


@_plant(1.0, 1e-5, _BATCH, [*_BATCH, [8.0, 6.0, 0.0]])
def clip_applied_to_summed_gradient(eps, delta, fixed):
    """The batch sum is clipped, not each example; an outlier reverses it and moves it by 2."""
    sigma = _sigma(eps, delta)

    def run(x, rng, size):
        total = _clip_norm(x).sum(axis=0) if fixed else _clip_norm(np.sum(x, axis=0))
        return total + rng.normal(0, sigma, (size, 3))

    return run


@_plant(6.0, 1e-5, _BATCH, [*_BATCH, [0.0, 3.0, -4.0]])
def noise_divided_by_batch_size_twice(eps, delta, fixed):
    """Noise sized for the mean is added to the sum before averaging, so it is 4 times too small."""
    lot = 4
    sigma = _sigma(eps, delta) / (1 if fixed else lot)

    def run(x, rng, size):
        gradient = (_clip_norm(x).sum(axis=0) + rng.normal(0, sigma, (size, 3))) / lot
        return np.array([0.3, -0.1, 0.8]) - 0.05 * gradient

    return run


@_plant(1.0, 1e-5, [[0.1] * 8], [[0.1] * 8, [0.5, -0.2, 0.1, 0.3, 0.0, -0.4, -0.3, 0.6]])
def layers_read_the_same_noise_buffer(eps, delta, fixed):
    """The buffer offset never advances, so the bias repeats the first weights' noise and cancels it."""
    sigma = _sigma(eps, delta)

    def run(x, rng):
        total = _clip_norm(x).sum(axis=0)
        noise = rng.normal(0, sigma, 8)
        offset = 6 if fixed else 0
        weight = (total[:6] + noise[:6]).reshape(2, 3)
        return {"weight": weight, "bias": total[6:] + noise[offset : offset + 2]}

    return run


_LABELLED = [[0.6, 0.8, 1], [-0.8, 0.6, -1], [0.0, 1.0, 1], [0.8, -0.6, 1]] * 2


@_plant(1.0, 0.0, [*_LABELLED, [1.0, 0.0, 1]], [*_LABELLED, [1.0, 0.0, -1]])
def logistic_fit_sums_the_loss_it_should_average(eps, delta, fixed):
    """Replace: the bound 2/(n lambda) is for a mean loss, but the solver sums it: loss about 3.6."""
    penalty = 4.0

    def run(x, rng, size):
        table = np.asarray(x, dtype=float)
        signed, n = _clip_norm(table[:, :2]) * table[:, 2:], len(table)
        row_weight = 1 / n if fixed else 1.0
        step = 1 / (penalty + row_weight * n / 4)
        w = np.zeros(2)
        for _ in range(20):
            w -= step * (penalty * w - row_weight * (expit(-signed @ w) @ signed))
        direction = rng.normal(size=(size, 2))
        direction /= np.linalg.norm(direction, axis=1, keepdims=True)
        return w + direction * rng.gamma(2, 2 / (n * penalty * eps), (size, 1))

    return run


# Synthetic data


@_plant(1.0, 0.0, [0, 1, 1, 2, 3, 3, 3], [0, 1, 1, 2, 3, 3, 3, 2])
def synthetic_table_copies_row_count(eps, delta, fixed):
    """The synthetic table has exactly as many rows as the private one."""

    def run(x, rng):
        noisy = np.bincount(x, minlength=4) + rng.laplace(0, 1 / eps, 4)
        weights = np.maximum(noisy, 0.01)
        rows = max(1, round(noisy.sum())) if fixed else len(x)
        cells = rng.choice(4, size=rows, p=weights / weights.sum())
        return pd.DataFrame({"smoker": cells // 2, "insured": cells % 2})

    return run


_CELLS = [[0, 0]] * 14 + [[0, 1]] * 9 + [[1, 0]] * 11 + [[1, 2]] * 6


@_plant(1.0, 0.0, _CELLS, [*_CELLS, [0, 2]])
def synthesiser_skips_empty_cells(eps, delta, fixed):
    """Only occupied cells get weight, so a synthetic row (0, 2) proves that a real one exists."""

    def run(x, rng):
        counts = np.bincount([3 * a + b for a, b in x], minlength=6)
        weights = np.maximum(counts + rng.laplace(0, 1 / eps, 6), 0.01)
        if not fixed:
            weights[counts == 0] = 0
        cells = rng.choice(6, size=10, p=weights / weights.sum())
        return np.column_stack([cells // 3, cells % 3])

    return run


# Metadata and errors


@_plant(1.0, 0.0, [40, 75, 62], [40, 75, 62, 180])
def json_report_counts_clipped_rows(eps, delta, fixed):
    """The diagnostics give the exact number of rows that hit the bound."""
    scale = 2 / eps

    def run(x, rng):
        total = sum(min(max(v, 0), 100) for v in x) + rng.laplace(0, 100 * scale)
        clipped = sum(not 0 <= v <= 100 for v in x)
        if fixed:
            clipped = max(0, round(clipped + rng.laplace(0, scale)))
        details = {"epsilon": eps, "bounds": [0, 100], "rows_clipped": clipped}
        return json.dumps({"total": round(total, 2), "diagnostics": details})

    return run


@_plant(1.0, 0.0, [1] * 4, [1] * 5)
def refusal_depends_on_true_cohort_size(eps, delta, fixed):
    """The minimum-size check reads the true count, so the error tells 4 people from 5."""

    def run(x, rng):
        noisy = len(x) + rng.laplace(0, 1 / eps)
        if (noisy if fixed else len(x)) < 5:
            return {"status": 422, "error": "cohort too small"}
        return {"status": 200, "count": round(noisy)}

    return run


@_plant(1.0, 0.0, [0.4, 0.5, 0.6, 0.5, 0.3, 0.0], [0.4, 0.5, 0.6, 0.5, 0.3, 1.0])
def interval_width_uses_raw_variance(eps, delta, fixed):
    """Replace: the centre is private, but the interval's width encodes the exact sample variance."""

    def run(x, rng):
        values, scale = np.clip(x, 0, 1), 1 / (len(x) * eps)
        centre = float(values.mean() + rng.laplace(0, scale))
        half = 1.96 * math.sqrt((0.25 if fixed else values.var()) / len(x) + 2 * scale**2)
        return Estimate(centre, centre - half, centre + half)

    return run
