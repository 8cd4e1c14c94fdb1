"""The least noise that meets a target: by a closed form where there is one, and else by a checked search."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial
from typing import Any

import numpy as np

from madp_audit.accounting.accountant import dominating_pairs
from madp_audit.accounting.composition import Composition
from madp_audit.accounting.losses import GaussianLoss
from madp_audit.accounting.names import default_grid, noise_named
from madp_audit.accounting.profile import MAX_USES, PrivacyProfile
from madp_audit.accounting.samplers import Sampler
from madp_audit.claims import ApproximateDP, require_delta, require_non_negative
from madp_audit.errors import UsageError
from madp_audit.mechanisms import (
    Additive,
    BoundedLaplace,
    CustomNoise,
    Gaussian,
    Laplace,
    Noise,
    PiecewiseConstant,
    Uniform,
)
from madp_audit.mechanisms.discrete import GridNoise
from madp_audit.mechanisms.randomness import Floats
from madp_audit.mechanisms.validation import require_count
from madp_audit.text import upper_text


@dataclass(frozen=True)
class CalibrationProblem:
    """A privacy target, and the query that is answered `times` times under it."""

    target: ApproximateDP
    query: Additive
    times: int
    sampler: Sampler | None = None

    def profile(self, noise: Noise) -> PrivacyProfile:
        """The profile under `noise`, without the lower bounds, which a search has no use for."""
        once = PrivacyProfile(
            dominating_pairs(replace(self.query, noise=noise)), (Composition(False),), "", ()
        )
        return self.sampler.profile(once) if self.sampler else once.repeated(self.times)

    def met_by(self, noise: Noise) -> bool:
        profile, epsilon, delta = self.profile(noise), self.target.epsilon, self.target.delta
        return profile.delta(epsilon) <= delta and profile.epsilon(delta) <= epsilon

    @property
    def shifts(self) -> Floats:
        """Shifts that dominate every neighbouring pair, for continuous noise other than Gaussian."""
        limits, norm = self.query.limits, self.query.norm
        if norm == "linf":
            return limits[limits > 0]
        return limits[:1] * (math.sqrt(limits.size) if norm == "l2" else 1)

    @property
    def l1(self) -> float:
        return math.fsum(self.shifts) * self.times

    @property
    def l2(self) -> float:
        limits = self.query.limits if self.query.norm == "linf" else self.query.limits[:1]
        return float(np.linalg.norm(limits)) * math.sqrt(self.times)

    @property
    def uses(self) -> int:
        return self.shifts.size * self.times


def search_scale(
    problem: CalibrationProblem,
    with_scale: Callable[[float], Noise],
    guess: float,
    precision: float | None = None,
) -> Noise:
    """The least noise that meets the target, found by bracketing from `guess` and then by Brent's method."""
    from scipy import optimize

    @cache
    def excess(log_scale: float) -> float:
        """Positive if the noise is too small. The square root makes a Gaussian tail nearly linear."""
        reached = problem.profile(_built(problem, with_scale, math.exp(log_scale))).delta(
            problem.target.epsilon
        )
        return math.sqrt(-math.log(problem.target.delta)) - math.sqrt(-math.log(max(reached, 1e-320)))

    near, stride = math.log(guess), 0.2 if excess(math.log(guess)) > 0 else -0.4
    while (excess(near + stride) > 0) == (stride > 0):
        near, stride = near + stride, 2 * stride
        if abs(near - math.log(guess)) > 70:
            reached = problem.profile(with_scale(math.exp(near))).delta(problem.target.epsilon)
            raise UsageError(
                f"no scale is proved to give {problem.target}; the nearest delta is {upper_text(reached)}"
            )
    precision = precision or (1e-9 if problem.uses == 1 else 1e-5)
    root = optimize.brentq(excess, near, near + stride, xtol=precision)
    return checked_scale(problem, with_scale, math.exp(root + precision), nudge=precision)


def checked_scale(
    problem: CalibrationProblem, with_scale: Callable[[float], Noise], scale: float, nudge: float = 2e-16
) -> Noise:
    """The noise of this scale, or of a slightly larger one if the target is not proved for it."""
    while not problem.met_by(noise := _built(problem, with_scale, scale)):
        if nudge > 1:
            raise UsageError(f"no scale of {noise.name} noise is proved to give {problem.target}")
        scale, nudge = scale * (1 + nudge), nudge * (4 if nudge > 1e-9 else 64)
    return noise


def _built(problem: CalibrationProblem, with_scale: Callable[[float], Noise], scale: float) -> Noise:
    try:
        return with_scale(scale)
    except UsageError as error:
        raise UsageError(f"{problem.target} needs noise past a limit: {error}") from error


@lru_cache(maxsize=256)
def gaussian_mu(epsilon: float, delta: float) -> float:
    """The largest shift, in standard deviations, that is (epsilon, delta)-DP with a little to spare."""
    low, high = -170.0, 170.0
    for _ in range(60):
        middle = (low + high) / 2
        safe = (
            GaussianLoss(math.exp(middle)).log_delta(epsilon, upper=True)
            <= math.log(delta) * (1 + 1e-11) - 1e-10
        )
        low, high = (middle, high) if safe else (low, middle)
    return math.exp(low)


def calibrate(
    noise: str | Noise,
    *,
    epsilon: float | None = None,
    delta: float | None = None,
    advantage: float | None = None,
    true_positive_rate: float | None = None,
    false_positive_rate: float | None = None,
    sensitivity: Any,
    times: int = 1,
    norm: str = "linf",
    shape: Any = None,
    bound: float | None = None,
    grid: float | None = None,
    sampling: str | None = None,
    rate: float | None = None,
) -> Noise:
    """Find the least noise for which `account` proves (epsilon, delta)-DP, or a limit on an attacker.

    Args:
        noise: A `Noise` to be scaled, or one of "gaussian", "laplace", "uniform", "bounded-laplace",
            "discrete-laplace" and "discrete-gaussian".
        epsilon: The target's epsilon, for all uses together.
        delta: The target's delta, for all uses together.
        advantage: Instead of those two: the most that an attacker's true positive rate may exceed its false
            positive rate by.
        true_positive_rate: Instead: the most that it may be, at `false_positive_rate`.
        false_positive_rate: Goes with `true_positive_rate`.
        sensitivity: How far neighbouring inputs may lie apart: one number, or one for each coordinate.
        times: How often the query is answered, each time with fresh noise.
        norm: "linf" bounds each coordinate by itself. "l1" and "l2" bound them together, by one number.
        shape: The shape of the query's answer. "l1" and "l2" need it.
        bound: Fixes the bound of "bounded-laplace". By default both its scale and its bound are chosen.
        grid: The grid of a discrete noise. By default it is 1 for whole sensitivities, and else a small
            part of them.
        sampling: "poisson", "allocation" or "shuffle", as for `account`; `times` then counts steps.
        rate: A batch's share of the records, as for `account`.

    Returns:
        The `Noise` to add to each coordinate.

    Raises:
        UsageError: No scale meets the target. The message names the nearest target that can be met.

    Example:
        >>> round(calibrate("gaussian", epsilon=1.0, delta=1e-5, sensitivity=1.0).scale, 4)
        3.7306
        >>> risk = {"true_positive_rate": 0.1, "false_positive_rate": 0.01}
        >>> round(calibrate("gaussian", **risk, sensitivity=1.0).scale, 3)
        0.957
    """
    query = Additive(Laplace(1.0), sensitivity, norm=norm, shape=shape)
    times = require_count("times", times, 1, MAX_USES)
    target = _target(epsilon, delta, advantage, true_positive_rate, false_positive_rate)
    problem = CalibrationProblem(target, query, times, Sampler.of(sampling, rate, times))
    if not query.limits.any():
        raise UsageError("a query with sensitivity 0 needs no noise")
    chooses_bound = noise == BoundedLaplace.name and bound is None
    if isinstance(noise, str):
        bound = problem.l1 if chooses_bound else bound
        noise = noise_named(
            noise, float(query.limits.max()), bound=bound, grid=grid, default=default_grid(query)
        )
    elif not isinstance(noise, Noise):
        raise UsageError(f"noise must be a name or a Noise, not {noise!r:.60}")
    elif bound is not None or grid is not None:
        raise UsageError("bound and grid go with a noise's name; a Noise brings its own")
    if problem.sampler:
        problem.sampler.require_fit(noise)
    with_scale: Callable[[float], Noise]
    if isinstance(noise, BoundedLaplace) and bound is not None and not chooses_bound:
        found, with_scale = within_bound(problem, noise.bound), partial(BoundedLaplace, bound=noise.bound)
    else:
        _require_possible(problem, noise, chooses_bound)
        found = bounded_laplace(problem) if chooses_bound else _scaled(problem, noise)
        with_scale = found.with_scale
    if true_positive_rate is None or false_positive_rate is None:
        return found

    def is_enough(scale: float) -> bool:
        misses = problem.profile(with_scale(scale)).tradeoff(false_positive_rate)
        return bool(1 - misses <= true_positive_rate)

    return with_scale(_least_scale(is_enough, found.scale))


def _target(epsilon: Any, delta: Any, advantage: Any, hits: Any, alarms: Any) -> ApproximateDP:
    """The target; for a true positive rate, a stricter one to start from."""
    given = [value is not None for value in (epsilon, delta, advantage, hits, alarms)]
    if given == [True, True, False, False, False]:
        return ApproximateDP(epsilon, delta)
    if given == [False, False, True, False, False]:
        if not 0 < require_non_negative("advantage", advantage) < 1:
            raise UsageError(f"advantage must be above 0 and below 1, not {advantage!r}")
        return ApproximateDP(0.0, advantage)
    if given != [False, False, False, True, True]:
        raise UsageError("give epsilon and delta, or advantage, or a true and a false positive rate")
    if not 0 < require_non_negative("the false positive rate", alarms) < require_delta(hits):
        raise UsageError("the false positive rate must be above 0 and below the true positive rate")
    return ApproximateDP(math.log((hits + alarms) / (2 * alarms)), (hits - alarms) / 2)


def _least_scale(is_enough: Callable[[float], bool], enough: float) -> float:
    """By bisection, down from a scale that is enough."""
    short = enough / 2
    while is_enough(short):
        enough, short = short, short / 2
    while enough > short * (1 + 1e-4):
        middle = math.sqrt(enough * short)
        enough, short = (middle, short) if is_enough(middle) else (enough, middle)
    return enough


def _require_possible(problem: CalibrationProblem, noise: Noise, chooses_bound: bool) -> None:
    epsilon, delta = problem.target.epsilon, problem.target.delta
    if isinstance(noise, CustomNoise) and not noise.log_concave and noise.max_slope is None:
        raise UsageError("custom noise can be calibrated only if log_concave or max_slope is stated")
    if isinstance(noise, PiecewiseConstant):
        raise UsageError("piecewise-constant noise is not calibrated by its scale; see staircase()")
    if delta > 0:
        return
    if epsilon == 0:
        raise UsageError("no noise of finite scale gives (0, 0)-DP; ask for an epsilon or a delta above 0")
    if problem.profile(noise.with_scale(problem.l1)).epsilon(0.0) < math.inf:
        return
    near = replace(problem, target=ApproximateDP(epsilon, 1e-9))
    example = bounded_laplace(near) if chooses_bound else _scaled(near, noise)
    bounded = any(map(math.isfinite, noise.support))
    reason = "its support moves with the input" if bounded else "no bound on its privacy loss is known"
    raise UsageError(
        f"{noise.name} noise cannot give delta = 0, as {reason}; the nearest targets are any delta above 0, "
        f"such as {near.target} with {example}, or {problem.target} with laplace noise of scale "
        f"{upper_text(problem.l1 / epsilon)}{' or with Piecewise, whose output is bounded' * bounded}"
    )


def _scaled(problem: CalibrationProblem, noise: Noise) -> Noise:
    epsilon, delta = problem.target.epsilon, problem.target.delta
    with_scale = noise.with_scale
    if problem.sampler:
        return _scaled_for_batches(problem, problem.sampler, noise)
    if isinstance(noise, Gaussian):
        return checked_scale(problem, with_scale, problem.l2 / gaussian_mu(epsilon, delta))
    if isinstance(noise, Uniform) and np.ptp(problem.shifts) == 0:
        share = max(-math.expm1(math.log1p(-delta) / problem.uses), 1e-300)
        return checked_scale(problem, with_scale, float(problem.shifts[0]) / (2 * share))
    if delta == 0:  # A pure epsilon is inversely proportional to the scale.
        return checked_scale(problem, with_scale, noise.scale * problem.profile(noise).epsilon(0.0) / epsilon)
    pure = problem.l1 / (epsilon - 2 * math.log1p(-delta))
    if isinstance(noise, Laplace) and problem.uses == 1:
        return checked_scale(problem, with_scale, pure)
    guess = min(pure, problem.l2 / gaussian_mu(epsilon, delta))
    if isinstance(noise, CustomNoise):  # Each try costs a quadrature.
        return search_scale(
            problem, with_scale, guess / noise.table.width, 1e-4 if noise.log_concave else 3e-3
        )
    return search_scale(
        problem, with_scale, max(guess, noise.grid / 8) if isinstance(noise, GridNoise) else guess
    )


def _scaled_for_batches(problem: CalibrationProblem, sampler: Sampler, noise: Noise) -> Noise:
    epsilon, delta = problem.target.epsilon, problem.target.delta
    if sampler.sampling == "shuffle":
        epochs = -(-sampler.steps // sampler.epoch_steps)
        return _scaled(replace(problem, times=epochs, sampler=None), noise)
    step = replace(problem, times=1, sampler=None)
    if delta == 0:  # Sampling turns a step's pure e^epsilon - 1 into `rate` times that.
        each = epsilon / sampler.steps
        allowed = float(np.logaddexp(0.0, each + math.log(-math.expm1(-each) / sampler.rate)))
        return checked_scale(
            problem, noise.with_scale, noise.scale * step.profile(noise).epsilon(0.0) / allowed
        )
    # By the central limit theorem, the steps have mu = rate sqrt(steps (e^(mu of one step)^2 - 1)).
    step_mu = math.sqrt(math.log1p((gaussian_mu(epsilon, delta) / sampler.rate) ** 2 / sampler.steps))
    guess = max(step.l2 / step_mu, noise.grid / 8 if isinstance(noise, GridNoise) else 0.0)
    return search_scale(problem, noise.with_scale, guess, 1e-4)


def bounded_laplace(problem: CalibrationProblem) -> Noise:
    """Choose both scale and bound: the quieter of spending all of delta on the support's ends, or half."""
    epsilon, delta = problem.target.epsilon, problem.target.delta
    if epsilon == 0:
        raise UsageError(
            f"at epsilon = 0 the best bounded Laplace noise is flat; use uniform for (0, {delta:g})"
        )

    def with_ends(scale: float, end_mass: float) -> Noise:
        # Solves sum(e^(shift / scale) - 1) / (2 (e^(bound / scale) - 1)) = end_mass, for the bound.
        losses = problem.shifts / scale
        log_growth = np.logaddexp.reduce(losses + np.log(-np.expm1(-losses))) + math.log(problem.times)
        reach = float(np.logaddexp(0.0, log_growth - math.log(2 * end_mass)))
        return BoundedLaplace(scale, max(scale * reach, float(problem.shifts.max())))

    best = checked_scale(
        problem,
        lambda scale: with_ends(scale, delta).scaled(scale * epsilon / problem.l1),
        problem.l1 / epsilon,
    )
    guess = problem.l2 / gaussian_mu(epsilon, delta / 2)
    if problem.uses == 1 or guess > 2 * best.scale:
        return best
    shared = search_scale(problem, lambda scale: with_ends(scale, delta / 2), guess)
    return min(best, shared, key=lambda noise: noise.variance)


def within_bound(problem: CalibrationProblem, bound: float) -> Noise:
    """Choose the scale of bounded Laplace noise whose bound is given.

    A larger scale lowers the finite loss but puts more mass at the ends, so delta falls and then rises.
    """
    from scipy import optimize

    def log_delta(log_scale: float) -> float:
        profile = problem.profile(BoundedLaplace(math.exp(log_scale), bound))
        return math.log(profile.delta(problem.target.epsilon))

    least = math.log(min(problem.shifts.max() / (problem.target.epsilon + 80), bound))
    scales = np.linspace(least, math.log(max(bound, problem.l1)) + 14, 24)
    near = int(np.argmin([log_delta(log_scale) for log_scale in scales]))
    around = (scales[max(near - 1, 0)], scales[min(near + 1, scales.size - 1)])
    best = optimize.minimize_scalar(log_delta, bounds=around, method="bounded", options={"xatol": 1e-9})
    nearest = math.exp(best.fun)
    if nearest > problem.target.delta:
        raise UsageError(
            f"no scale gives {problem.target} with bound {bound:g}, as the support moves with the input; "
            "the nearest target is delta = "
            f"{upper_text(nearest)} at scale {math.exp(best.x):.6g}, or leave the bound to be chosen"
        )
    return search_scale(problem, lambda scale: BoundedLaplace(scale, bound), math.exp(best.x))
