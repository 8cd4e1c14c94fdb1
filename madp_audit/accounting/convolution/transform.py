"""Convolution by FFT, with a bound on its error."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import fft

from madp_audit.accounting.convolution.sums import LOG_OUTSIDE, Sum
from madp_audit.mechanisms.randomness import Floats

ROUNDING = 2.0**-53
# By radix: the roundings on the way through one pass of pocketfft, those of its twiddle factors included.
_ROUNDINGS_A_PASS = {4: 10, 2: 9, 3: 12, 5: 14}


@dataclass(frozen=True)
class Convolved:
    """Bounds on the log mass that a sum of whole numbers gives to `first`, `first` + 1, and so on."""

    upper: Floats
    lower: Floats
    log_beyond: float  # at most this much lies above the last point


def convolve(total: Sum, tilt: float, first: int, size: int) -> Convolved:
    """`total` takes whole values, and its tilted window lies within the `size` points from `first`."""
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
    """Of the transform of a probability law, for each use. `length` has no prime factor above 5."""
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
