"""The sum of independent privacy losses, accurate far into its tail.

A plain FFT has an absolute error near 1e-16 times the number of uses, which swamps a small delta. So each law
is first tilted by e^(tilt L), which moves the bulk of the sum to where the question is asked. Round-off and
wrap-around are then bounded, and added to an upper bound or taken off a lower one.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import fft, optimize

from madp_audit.accounting.losses import Atoms, log_one_minus_exp, log_shares, log_tails, log_total
from madp_audit.mechanisms.randomness import Floats

Terms = Sequence[tuple[Atoms, int]]

FEWEST_POINTS, MOST_POINTS, MOST_WORK = 2**11, 2**20, 2**22
LOG_OUTSIDE = math.log(1e-18)  # the tilted mass that may fall on either side of the window


class LossSum:
    """A sum of independent finite laws, each repeated, held in flat arrays."""

    def __init__(self, values: Sequence[Floats], log_masses: Sequence[Floats], counts: Sequence[int]) -> None:
        self.sizes = np.array([each.size for each in values])
        self.starts = np.cumsum(self.sizes) - self.sizes
        self.values, self.log_masses = np.concatenate(values), np.concatenate(log_masses)
        self.counts = np.array(counts, dtype=float)

    @classmethod
    def of(cls, terms: Terms) -> "LossSum":
        return cls([a.losses for a, _ in terms], [a.log_masses for a, _ in terms], [n for _, n in terms])

    def each(self, per_law: Floats) -> Floats:
        return np.repeat(per_law, self.sizes)

    def log_totals(self, logs: Floats) -> Floats:
        tops = np.maximum.reduceat(logs, self.starts)
        return tops + np.log(np.add.reduceat(np.exp(np.maximum(logs - self.each(tops), -700)), self.starts))

    def log_moment(self, order: float) -> float:
        return float(self.counts @ self.log_totals(self.log_masses + order * self.values))

    def tilted(self, tilt: float) -> Floats:
        logs = self.log_masses + tilt * self.values
        return logs - self.each(self.log_totals(logs))

    def variance(self) -> float:
        weights = np.exp(self.tilted(0.0))
        centred = self.values - self.each(np.add.reduceat(weights * self.values, self.starts))
        return float(self.each(self.counts) @ (weights * centred**2))

    def extremes(self) -> tuple[float, float]:
        least, most = (f.reduceat(self.values, self.starts) for f in (np.minimum, np.maximum))
        return float(self.counts @ least), float(self.counts @ most)

    def window(self, tilt: float) -> tuple[float, float]:
        """A range that holds all but e^LOG_OUTSIDE on each side of the tilted sum, by Chernoff's bound."""
        logs = self.tilted(tilt)
        means = np.add.reduceat(np.exp(logs) * self.values, self.starts)
        centred, mean = self.values - self.each(means), float(self.counts @ means)
        least, most = self.extremes()
        if most == least:
            return least, most

        def reach(sign: int) -> float:
            def bound(order: float) -> float:
                return (self.counts @ self.log_totals(logs + sign * order * centred) - LOG_OUTSIDE) / order

            return least_over_orders(bound, 1 / (most - least), 1e12 / (most - least), 0.2)[1]

        return max(mean - reach(-1), least), min(mean + reach(1), most)


def least_over_orders(
    bound: Callable[[float], float], low: float, high: float, precision: float
) -> tuple[float, float]:
    best = optimize.minimize_scalar(
        lambda log_order: bound(math.exp(log_order)),
        bounds=(math.log(low), math.log(high)),
        method="bounded",
        options={"xatol": precision},
    )
    return math.exp(best.x), float(best.fun)


def log_chernoff(total: LossSum, tilt: float, epsilon: float) -> float:
    """An upper bound on log delta for any tilt: Canonne, Kamath and Steinke (2020), from Renyi DP."""
    return total.log_moment(tilt) - tilt * epsilon - tilt * math.log1p(1 / tilt) - math.log1p(tilt)


def best_tilt(total: LossSum, epsilon: float | None, log_delta: float) -> float:
    """The tilt that centres the sum on `epsilon`, or if that is None, on the epsilon of `log_delta`."""
    span = max(abs(end) for end in total.extremes()) or 1.0
    # Past this, the tilt has singled out the top of every law.
    steepest = 1e5 / (float(np.abs(total.values).max()) or 1.0)

    def bound(tilt: float) -> float:
        if epsilon is not None:
            return log_chernoff(total, tilt, epsilon)
        return (log_chernoff(total, tilt, 0.0) - log_delta) / tilt

    return least_over_orders(bound, 1e-3 / max(span, 1.0), steepest, 1e-3)[0]


def choose_step(terms: Terms, total: LossSum, tilt: float, fineness: int) -> tuple[float, int]:
    """The coarsest grid that changes delta by about 0.1%, if the work allows, and the most points to spend.

    A `fineness` above 1 divides the step.
    """
    low, high = total.window(tilt)
    largest = float(np.abs(total.values).max()) or 1.0
    width = max(high - low, 1e-6 * largest)
    most = max(min(MOST_POINTS, MOST_WORK // len(terms)), 2 * FEWEST_POINTS)
    finest = max(1.05 * width / most, 1e-13 * largest * float(total.counts.sum()))
    weights = np.exp(total.tilted(tilt)) * total.each(total.counts)
    allowed_variance = (
        min(2e-3 / (tilt * (tilt + 1)), (width / 1000) ** 2, 1e-3 * total.variance()) / fineness**2
    )
    anchors = _anchors(max(terms, key=lambda term: term[1] * term[0].losses[-1] ** 2)[0].losses)
    wanted = max(width / FEWEST_POINTS / fineness, finest)
    while True:
        step = next((each / math.floor(each / wanted) for each in anchors if each >= wanted), wanted)
        places = total.values / step % 1
        if wanted == finest or weights @ (places * (1 - places)) * step**2 <= allowed_variance:
            return step, most
        wanted = max(wanted / 1.5, finest)


def _anchors(losses: Floats) -> tuple[float, ...]:
    """Losses worth putting on the grid, where they cost nothing: the unit of a lattice, or else the top."""
    unit = float(np.abs(losses[losses != 0]).min(initial=math.inf))
    on_lattice = np.allclose(losses / unit, np.rint(losses / unit), rtol=0, atol=1e-9)
    return (unit, losses[-1]) if on_lattice and unit < math.inf else (losses[-1],)


ROUNDING = 2.0**-53
# By radix: the roundings on the way through one pass of pocketfft, those of its twiddle factors included.
_ROUNDINGS_A_PASS = {4: 10, 2: 9, 3: 12, 5: 14}


@dataclass(frozen=True)
class Convolved:
    """Bounds on the log mass that a sum of whole numbers gives to `first`, `first` + 1, and so on."""

    upper: Floats
    lower: Floats
    log_beyond: float  # at most this much lies above the last point


def convolve(total: LossSum, tilt: float, first: int, size: int) -> Convolved:
    """Bound the masses of a sum of whole numbers, whose tilted window is in `size` points from `first`."""
    centres: Floats = np.rint(np.add.reduceat(np.exp(total.tilted(tilt)) * total.values, total.starts))
    offsets = total.values - total.each(centres)
    logs = total.log_masses + tilt * offsets
    log_scales = total.log_totals(logs)
    log_weights = logs - total.each(log_scales)
    weights = np.exp(log_weights)
    length = fft.next_fast_len(size, real=True)
    places = (offsets % length).astype(np.intp)
    # Each weight is the exponential of a sum of logs, and so is off by their rounding errors.
    blurs = 2 * ROUNDING * weights * (1 + np.abs(logs) + np.abs(tilt * offsets) + np.abs(log_weights))
    laws = zip(*(np.split(each, total.starts[1:]) for each in (places, weights, blurs)), strict=True)
    if total.each(total.counts) @ blurs > 100:  # No digit would be left, and the error bound would overflow.
        return Convolved(np.full(size, np.inf), np.full(size, -np.inf), math.inf)
    masses, error = _circular_sum(laws, total.counts, length)
    start = first - sum(int(count) * int(centre) for count, centre in zip(total.counts, centres, strict=True))
    masses = np.roll(masses, -start)[:size]
    untilt = float(total.counts @ log_scales) - tilt * (start + np.arange(size))
    slack = 8 * ROUNDING * (float(total.counts @ (1 + np.abs(log_scales))) + np.abs(untilt) + size)
    with np.errstate(divide="ignore"):
        upper = np.log(np.maximum(masses, 0) + error) + untilt + slack
        lower = np.log(np.maximum(masses - error, 0)) + untilt - slack
    reaches_top = first + size - 1 >= total.extremes()[1]
    return Convolved(upper, lower, -math.inf if reaches_top else LOG_OUTSIDE + untilt[-1] + slack[-1])


def binned(places: np.ndarray, weights: Floats, length: int) -> Floats:
    """The sum at each place of weights that add up to 1, rounded once however many share the place."""
    coarse = (weights + 1) - 1  # Multiples of 2^-52 add up exactly, and what is left is too small to matter.
    return np.add(np.bincount(places, coarse, length), np.bincount(places, weights - coarse, length))


def _coefficient_error(length: int) -> float:
    """The error of each Fourier coefficient of a law, for each use. `length` has no prime factor above 5."""
    roundings = 10  # for the bins and the complex power
    for radix, cost in _ROUNDINGS_A_PASS.items():
        while length % radix == 0:
            length, roundings = length // radix, roundings + cost
    return roundings * ROUNDING


def _circular_sum(laws: Iterable[tuple[Any, ...]], counts: Floats, length: int) -> tuple[Floats, float]:
    """The masses of the sum modulo `length`, and a bound on the error of each.

    laws: the places of each law's atoms, their weights, and bounds on the errors of the weights.
    """
    noise = _coefficient_error(length)
    live = np.arange(length // 2 + 1)
    product, ceiling, drift = np.ones(live.size, dtype=complex), np.ones(live.size), np.zeros(live.size)
    for (places, weights, blurs), count in zip(laws, counts, strict=True):
        spectrum = fft.rfft(binned(places, weights, length))[live]
        off_by = noise + float(blurs.sum())
        size = np.abs(spectrum) + off_by
        ceiling *= size**count
        drift += count * off_by / size
        kept = ceiling > 1e-30  # Most frequencies die out at once, and complex powers are slow.
        live, ceiling, drift = live[kept], ceiling[kept], drift[kept]
        product = product[kept] * spectrum[kept] ** count
    whole = np.zeros(length // 2 + 1, dtype=complex)
    whole[live] = product
    error = 2 * float(ceiling @ (drift + noise)) / length + 3 * math.exp(LOG_OUTSIDE)
    return fft.irfft(whole, length), error


def upper_atoms(terms: Terms, step: float, most: int, tilt: float) -> Atoms:
    """A law whose delta is nowhere below that of the sum."""
    values, log_masses = [], []
    for atoms, _ in terms:
        below = np.floor(atoms.losses / step)
        log_low, log_high = log_shares(atoms.losses, below * step, (below + 1) * step)
        spread = Atoms.of(
            np.append(below, below + 1), np.tile(atoms.log_masses, 2) + np.append(log_low, log_high)
        )
        values.append(spread.losses)
        log_masses.append(spread.log_masses)
    total = LossSum(values, log_masses, [count for _, count in terms])
    first, size = _span(total.window(tilt * step))
    if size > 2 * most:
        return upper_atoms(terms, step * size / most, most, tilt)
    summed = convolve(total, tilt * step, first, size)
    if first > total.extremes()[0]:  # Whatever lies below the window moves up to its first point.
        summed.upper[0] = 0.0
    log_infinity_mass = np.logaddexp(summed.log_beyond, _log_infinity_mass(terms))
    return Atoms(np.multiply(first + np.arange(size), step), np.minimum(summed.upper, 0), log_infinity_mass)


def upper_curve(terms: Terms, total: LossSum, tilt: float, fineness: int) -> Callable[[Any], Any]:
    """Log delta from above. Chernoff's bound takes over where the grid had to be coarse."""
    atoms = upper_atoms(terms, *choose_step(terms, total, tilt, fineness), tilt)
    at_zero, log_infinity_mass = log_chernoff(total, tilt, 0.0), _log_infinity_mass(terms)
    at_zero += 1e-12 * abs(at_zero) + 8 * ROUNDING * float(total.counts.sum())
    return lambda at: np.minimum(atoms.log_delta(at), np.logaddexp(at_zero - tilt * at, log_infinity_mass))


def _log_infinity_mass(terms: Terms) -> float:
    return log_total(np.array([atoms.log_infinity_mass + math.log(count) for atoms, count in terms]))


@dataclass(frozen=True)
class NestedEvents:
    """Nested events, each with a lower bound on its log P and an upper bound on its log Q."""

    log_p: Floats
    log_q: Floats

    def __call__(self, epsilon: float) -> float:
        """Log delta from below."""
        gains = self.log_p + log_one_minus_exp(epsilon + self.log_q - self.log_p)
        return float(gains.max(initial=-np.inf))

    def epsilon(self, log_delta: float) -> float:
        margins = self.log_p + log_one_minus_exp(log_delta - self.log_p) - self.log_q
        return float(np.max(margins, initial=0.0))


def lower_curve(terms: Terms, total: LossSum, tilt: float, fineness: int) -> NestedEvents:
    return lower_events(terms, *choose_step(terms, total, tilt, fineness), tilt)


def lower_events(terms: Terms, step: float, most: int, tilt: float) -> NestedEvents:
    """The events "the rounded losses add up to at least t", with their chances under both laws."""
    values, counts = [np.round(atoms.losses / step) for atoms, _ in terms], [count for _, count in terms]
    under_p = LossSum(values, [atoms.log_masses for atoms, _ in terms], counts)
    # Q times e^(rounded loss) is close to P, so that one tilt serves both.
    lifted = under_p.log_masses + under_p.values * step - np.concatenate([a.losses for a, _ in terms])
    under_q = LossSum(values, np.split(lifted, under_p.starts[1:]), counts)
    first, size = _span(under_p.window(tilt * step) + under_q.window(tilt * step))
    if size > 2 * most:
        if step > np.abs(np.concatenate([a.losses for a, _ in terms])).max():
            return NestedEvents(np.empty(0), np.empty(0))
        return lower_events(terms, step * size / most, most, tilt)
    p, q = (convolve(total, tilt * step, first, size) for total in (under_p, under_q))
    losses = (first + np.arange(size)) * step
    log_p = log_tails(p.lower)
    log_q = log_tails(np.append(q.upper - losses, q.log_beyond - losses[-1]))[:-1]
    log_q += 8 * ROUNDING * math.sqrt(size) * (np.abs(log_q) + np.abs(losses))
    return NestedEvents(log_p[log_p > -np.inf], log_q[log_p > -np.inf])


def _span(ends: tuple[float, ...]) -> tuple[int, int]:
    first = math.floor(min(ends)) - 1
    return first, math.ceil(max(ends)) - first + 1
