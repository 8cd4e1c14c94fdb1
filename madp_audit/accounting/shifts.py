"""The privacy loss of each built-in noise when its centre moves."""

import math
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache, singledispatch

import numpy as np

from madp_audit.accounting import chances
from madp_audit.accounting.composition import Composition
from madp_audit.accounting.losses import (
    GAUSSIAN_REACH,
    GaussianLoss,
    LaplaceLoss,
    LossCells,
    PrivacyLoss,
    TabulatedLoss,
    cuts_from_top,
    log_one_minus_exp,
)
from madp_audit.errors import UsageError
from madp_audit.mechanisms import (
    BoundedLaplace,
    DiscreteGaussian,
    DiscreteLaplace,
    Gaussian,
    Laplace,
    Noise,
    Uniform,
)
from madp_audit.mechanisms.randomness import Floats

MOST_LAWS = 256
# Within a factor 1 +- 1e-33 at every point, discrete Gaussian noise of width w is continuous noise of
# variance w^2 - SMOOTHING, rounded at random; and adding continuous noise of variance SMOOTHING to it gives
# continuous noise (Poisson summation). The factor is far below the margin that every bound carries.
SMOOTHING = 4.1
LISTED_WIDTH = 500


@singledispatch
def shift_losses(noise: Noise, shifts: Floats, upper: bool) -> tuple[Composition, ...]:
    """The loss of independent coordinates that move by at most (upper) or exactly these positive shifts."""
    raise UsageError(f"no accounting is known for {type(noise).__name__}; describe it with CustomNoise")


def distinct_shifts(shifts: Floats, upper: bool, most: int = MOST_LAWS) -> list[tuple[float, int]]:
    """The distinct shifts with their counts. Too many are first rounded to the safe side."""
    values, counts = np.unique(shifts, return_counts=True)
    if values.size > most:
        groups = np.floor(np.sqrt(values / values[-1]) * (most - 1))
        starts = np.flatnonzero(np.diff(groups, prepend=-1))
        values, counts = (
            (np.maximum if upper else np.minimum).reduceat(values, starts),
            np.add.reduceat(counts, starts),
        )
    return list(zip(values.tolist(), counts.tolist(), strict=True))


def _losses(
    shifts: Floats, upper: bool, law: Callable[[float], PrivacyLoss]
) -> tuple[tuple[PrivacyLoss, int], ...]:
    return tuple((law(shift), count) for shift, count in distinct_shifts(shifts, upper))


def exact_sum(values: Floats, upper: bool) -> Fraction:
    """The sum as a fraction, exact but for the rounding of a remainder that is below one part in 1e16."""
    terms = values.tolist()
    total = math.fsum(terms)
    rest = math.fsum([*terms, -total])
    return Fraction(total) + Fraction(rest and math.nextafter(rest, math.inf if upper else -math.inf))


def _pure(
    noise: Noise, shifts: Floats, upper: bool, law: Callable[[float], PrivacyLoss]
) -> tuple[Composition, ...]:
    with np.errstate(over="ignore"):  # an infinite rho is still a bound
        rho = math.fsum((shifts / noise.scale) ** 2) / 2  # Bun and Steinke (2016): eps-DP is (eps^2 / 2)-zCDP
    largest = exact_sum(shifts, upper) / Fraction(noise.scale)
    return (Composition(upper, _losses(shifts, upper, law), largest, rho=rho),)


def gaussian(mu: float, upper: bool, rho: float | None = None) -> Composition:
    return Composition(upper, ((GaussianLoss(mu), 1),), None, rho=mu**2 / 2 if rho is None else rho)


@shift_losses.register
def _gaussian(noise: Gaussian, shifts: Floats, upper: bool) -> tuple[Composition, ...]:
    return (gaussian(math.hypot(*shifts.tolist()) / noise.scale, upper),)


@shift_losses.register
def _laplace(noise: Laplace, shifts: Floats, upper: bool) -> tuple[Composition, ...]:
    return _pure(noise, shifts, upper, lambda shift: LaplaceLoss(shift / noise.scale))


@shift_losses.register
def _uniform(noise: Uniform, shifts: Floats, upper: bool) -> tuple[Composition, ...]:
    width = Decimal(2 * noise.scale)
    outside = (
        (min(chances.WIDE.divide(Decimal(shift), width), chances.ALWAYS), count)
        for shift, count in distinct_shifts(shifts, upper, 20_000)
    )
    return (Composition(upper, infinity_mass=chances.any_of(outside)),)


@shift_losses.register
def _bounded_laplace(noise: BoundedLaplace, shifts: Floats, upper: bool) -> tuple[Composition, ...]:
    scale, bound = noise.scale, noise.bound
    if shifts.max() >= 2 * bound:
        return (Composition(upper, infinity_mass=chances.ALWAYS),)
    tally = distinct_shifts(shifts, upper)
    losses = tuple(
        (
            LaplaceLoss(
                min(shift, 2 * bound - shift) / scale, -math.expm1(min(shift - bound, 0) / scale) / 2
            ),
            count,
        )
        for shift, count in tally
    )
    infinity_mass = chances.any_of((_outside(noise, shift, upper), count) for shift, count in tally)
    # Rounded shifts are another pair of laws, with a largest loss of its own.
    largest = sum(Fraction(min(shift, 2 * bound - shift)) * count for shift, count in tally) / Fraction(scale)
    return (Composition(upper, losses, largest, infinity_mass),)


def _outside(noise: BoundedLaplace, shift: float, upper: bool) -> Decimal:
    """The mass within `shift` of one end of the support."""
    near = min(shift, 2 * noise.bound - shift)
    log_kept = float(log_one_minus_exp(-noise.bound / noise.scale))
    log_end = (near - noise.bound) / noise.scale + float(log_one_minus_exp(-near / noise.scale))
    if shift <= noise.bound:
        return chances.from_log(log_end - log_kept - math.log(2), upper)
    return chances.WIDE.subtract(1, chances.from_log(log_end - log_kept - math.log(2), not upper))


@shift_losses.register
def _discrete_laplace(noise: DiscreteLaplace, shifts: Floats, upper: bool) -> tuple[Composition, ...]:
    return _pure(noise, shifts, upper, lambda shift: _discrete_laplace_loss(noise.width, shift / noise.grid))


@lru_cache(maxsize=1024)
def _discrete_laplace_loss(width: float, steps: float) -> PrivacyLoss:
    """The loss of a shift by `steps`: (steps - 2 j) / width at step j, and constant past the ends."""
    cuts = cuts_from_top(steps / width)
    edges = np.arange(1, steps + 1) if steps <= cuts.size else np.unique(np.round(1 + (steps - 1) * cuts))
    log_between = -edges[:-1] / width + log_one_minus_exp(-np.diff(edges) / width)
    log_masses = np.concatenate([[0.0], log_between, [-steps / width]]) - math.log1p(math.exp(-1 / width))
    highs = (steps - 2 * np.append(0, edges)) / width
    lows = (steps - 2 * np.append(edges - 1, steps)) / width
    return tabulated(LossCells(log_masses, (lows + highs) / 2, lows, highs))


def tabulated(cells: LossCells, log_infinity_mass: float = -math.inf) -> PrivacyLoss:
    return TabulatedLoss(cells.spread(log_infinity_mass), cells.merged())


@shift_losses.register
def _discrete_gaussian(noise: DiscreteGaussian, shifts: Floats, upper: bool) -> tuple[Composition, ...]:
    length = math.hypot(*shifts.tolist())
    if noise.width > LISTED_WIDTH:
        return (smoothed(noise, length, upper),)
    losses = _losses(shifts, upper, lambda shift: _discrete_gaussian_loss(noise.width, shift / noise.grid))
    return (Composition(upper, losses, None, rho=(length / noise.scale) ** 2 / 2),)


def smoothed(noise: DiscreteGaussian, length: float, upper: bool) -> Composition:
    """The loss of a shift of this L2 length, via continuous noise. Rho is from Canonne et al. (2020)."""
    width = math.sqrt(noise.width**2 + (-SMOOTHING if upper else SMOOTHING))
    return gaussian(length / noise.grid / width, upper, rho=(length / noise.scale) ** 2 / 2)


@lru_cache(maxsize=256)
def _discrete_gaussian_loss(width: float, steps: float) -> PrivacyLoss:
    reach = math.ceil(GAUSSIAN_REACH * width)
    points = np.arange(-reach, reach + 1.0)
    log_masses = DiscreteGaussian(width).log_density(points)
    losses = steps * (steps + 2 * points) / (2 * width**2)
    starts = np.arange(0, points.size, max(int(width / 200), 1))
    log_p = np.logaddexp.reduceat(log_masses, starts)
    lows, highs = losses[starts], np.maximum.reduceat(losses, starts)
    firsts, within = (np.repeat(each, np.diff(starts, append=points.size)) for each in (lows, log_p))
    merged = lows - np.logaddexp.reduceat(log_masses - within + firsts - losses, starts)
    return tabulated(LossCells(log_p, np.clip(merged, lows, highs), lows, highs), -(GAUSSIAN_REACH**2) / 2)
