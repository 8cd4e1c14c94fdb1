"""Privacy loss distributions of one use of a mechanism, and the two safe ways to make one discrete.

For output laws P and Q the loss is L = log(P / Q), drawn under P, and delta(eps) = E[(1 - e^(eps - L))+].
Merging outcomes into one is post-processing, so it can only lower delta. Spreading an outcome over two
losses, with its P and Q masses kept, can only raise it (Doroshenko et al. 2022, "Connect the Dots").
Both stay true under composition, and both errors are of second order in the width.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from madp_audit.mechanisms.randomness import Floats


def log_one_minus_exp(x: ArrayLike) -> Floats:
    """log(1 - e^x), and -inf from 0 on."""
    with np.errstate(divide="ignore"):
        return np.log(-np.expm1(np.minimum(x, 0.0)))


def log_total(logs: Floats) -> float:
    """The log of a sum of exponentials: scipy's logsumexp, without its 100 microseconds of overhead."""
    top = float(logs.max(initial=-np.inf))
    return top + math.log(np.exp(logs - top).sum()) if math.isfinite(top) else top


def log_tails(logs: Floats) -> Floats:
    """Log of the sum from each entry to the end."""
    return np.logaddexp.accumulate(logs[::-1])[::-1]


@dataclass(frozen=True, eq=False)
class Atoms:
    """A discrete privacy loss distribution: ascending losses with their log masses.

    `log_infinity_mass` is the mass too far out to place, whose loss is taken as infinite.
    """

    losses: Floats
    log_masses: Floats
    log_infinity_mass: float = -math.inf

    @classmethod
    def of(cls, losses: ArrayLike, log_masses: ArrayLike, log_infinity_mass: float = -math.inf) -> "Atoms":
        """Build it from losses in any order, some of which may have no mass."""
        losses, log_masses = np.asarray(losses, dtype=float), np.asarray(log_masses, dtype=float)
        kept = np.flatnonzero(log_masses > -np.inf)
        kept = kept[np.argsort(losses[kept], kind="stable")]
        return cls(losses[kept], log_masses[kept], log_infinity_mass)

    @cached_property
    def _curve(self) -> tuple[Floats, Floats]:
        """At each loss, the logs of delta and of e^loss Q(L >= loss). Every term summed is positive."""
        shifted = self.losses - self.losses[np.argmax(self.log_masses)]
        log_q = log_tails(self.log_masses - shifted) + shifted
        gains = log_q[1:] + log_one_minus_exp(-np.diff(self.losses))
        return log_tails(np.append(gains, self.log_infinity_mass)), log_q

    def log_delta(self, epsilon: ArrayLike) -> Floats:
        log_deltas, log_q = self._curve
        above = np.minimum(np.searchsorted(self.losses, epsilon), self.losses.size - 1)
        gain = log_q[above] + log_one_minus_exp(np.subtract(epsilon, self.losses[above]))
        return np.logaddexp(log_deltas[above], gain)

    def trimmed(self, log_negligible: float, upper: bool) -> "Atoms":
        """Cut off the far tails. From above, the top one counts as infinite and the bottom one moves up."""
        below, above = np.logaddexp.accumulate(self.log_masses), log_tails(self.log_masses)
        kept = np.flatnonzero(np.minimum(below, above) > log_negligible)
        if kept.size in (0, self.losses.size):
            return self
        log_masses = self.log_masses[kept]
        if not upper:
            return Atoms(self.losses[kept], log_masses)
        log_masses[0] = below[kept[0]]
        log_cut = np.append(above, -np.inf)[kept[-1] + 1]
        return Atoms(self.losses[kept], log_masses, float(np.logaddexp(self.log_infinity_mass, log_cut)))

    def log_moment(self, order: float) -> float:
        """log E[e^(order L)], without the infinity mass."""
        return log_total(self.log_masses + order * self.losses)


@dataclass(frozen=True, eq=False)
class LossCells:
    """Sets of outcomes: for each its log P mass, its log(P / Q), and the range of the loss within it."""

    log_masses: Floats
    losses: Floats
    lows: Floats
    highs: Floats

    def merged(self) -> Atoms:
        return Atoms.of(self.losses, self.log_masses)

    def spread(self, log_infinity_mass: float = -math.inf) -> Atoms:
        log_low, log_high = log_shares(self.losses, self.lows, self.highs)
        ends = np.concatenate([self.lows, self.highs])
        log_masses = np.concatenate([self.log_masses + log_low, self.log_masses + log_high])
        atoms = Atoms.of(ends, log_masses, log_infinity_mass)
        starts = np.flatnonzero(np.diff(atoms.losses, prepend=-np.inf))
        return Atoms(atoms.losses[starts], np.logaddexp.reduceat(atoms.log_masses, starts), log_infinity_mass)


def log_shares(losses: Floats, lows: Floats, highs: Floats) -> tuple[Floats, Floats]:
    """The shares of P mass to put at `lows` and at `highs` so that the Q mass stays the same."""
    losses = np.clip(losses, lows, highs)
    wide = highs > lows
    whole = np.where(wide, log_one_minus_exp(lows - highs), 0.0)
    log_low = lows - losses + log_one_minus_exp(losses - highs) - whole
    return log_low, np.where(wide, log_one_minus_exp(lows - losses) - whole, 0.0)


GAUSSIAN_REACH = 20  # standard deviations; the mass beyond is 3e-89


class PrivacyLoss(ABC):
    """The finite part of the privacy loss of one use of a mechanism, given that it is finite.

    `pessimistic` is at least as revealing as the true pair of output laws, and `optimistic` at most.
    """

    @property
    @abstractmethod
    def pessimistic(self) -> Atoms: ...

    @property
    @abstractmethod
    def optimistic(self) -> Atoms: ...

    def log_delta(self, epsilon: ArrayLike, upper: bool) -> Floats:
        return (self.pessimistic if upper else self.optimistic).log_delta(epsilon)


@dataclass(frozen=True, eq=False)
class TabulatedLoss(PrivacyLoss):
    upper_atoms: Atoms
    lower_atoms: Atoms

    @property
    def pessimistic(self) -> Atoms:
        return self.upper_atoms

    @property
    def optimistic(self) -> Atoms:
        return self.lower_atoms


def three_point_loss(epsilon: float, top_mass: float) -> TabulatedLoss:
    """A loss of epsilon, -epsilon or 0, as in randomized response."""
    rest = max(1 - top_mass * (1 + math.exp(-epsilon)), 0.0)
    logs = [math.log(top_mass) - epsilon, math.log(rest) if rest else -math.inf, math.log(top_mass)]
    atoms = Atoms.of([-epsilon, 0.0, epsilon], logs)
    return TabulatedLoss(atoms, atoms)


@dataclass(frozen=True)
class GaussianLoss(PrivacyLoss):
    """The privacy loss of N(mu, 1) against N(0, 1)."""

    mu: float

    @cached_property
    def _cells(self) -> LossCells:
        # The loss at z standard deviations is mu z + mu^2 / 2. Cells are finest where small deltas are read.
        z = np.concatenate(
            [
                np.linspace(-GAUSSIAN_REACH, -5, 300, endpoint=False),
                np.linspace(-5, 10, 7500, endpoint=False),
                np.linspace(10, GAUSSIAN_REACH, 1001),
            ]
        )
        middle, half = (z[1:] + z[:-1]) / 2, np.diff(z) / 2
        log_masses = _log_normal_mass(z[:-1], z[1:])
        edges = self.mu * (z + self.mu / 2)
        if self.mu > 0.01:
            losses = log_masses - _log_normal_mass(z[:-1] + self.mu, z[1:] + self.mu)
        else:  # The difference of logs would cancel, so take the loss at each cell's centre of mass.
            losses = self.mu * (middle * (1 - half**2 / 3) + self.mu / 2 * (1 - half**2 / 3))
        return LossCells(log_masses, np.clip(losses, edges[:-1], edges[1:]), edges[:-1], edges[1:])

    @cached_property
    def pessimistic(self) -> Atoms:
        return self._cells.spread(math.log(2) + float(special.log_ndtr(-GAUSSIAN_REACH)))

    @cached_property
    def optimistic(self) -> Atoms:
        return self._cells.merged()

    def log_delta(self, epsilon: ArrayLike, upper: bool) -> Floats:
        """The log of Phi(-a) - e^eps Phi(-a - mu), with a = eps / mu - mu / 2 (Balle and Wang, 2018)."""
        mu = self.mu
        a = np.minimum(np.multiply(epsilon, 1 - 1e-15 if upper else 1 + 1e-15) / mu - mu / 2, 1e150)
        with np.errstate(all="ignore"):
            if mu < 1e-3:  # The two terms would cancel, so integrate the slope between them.
                gap = sum(_mills_slope(a + mu * (0.5 + node / math.sqrt(12))) for node in (-1, 1)) * mu / 2
            else:
                gap = np.where(a < 1e3, _mills(a) - _mills(a + mu), _far_mills_gap(a, mu))
            log_density = -a * a / 2 - math.log(2 * math.pi) / 2
            near_one = np.log(special.ndtr(-a) - np.exp(log_density) * _mills(a + mu))
            return np.where(a < -1, near_one, log_density + np.log(gap))


def _mills(t: Floats) -> Floats:
    """Phi(-t) / phi(t)."""
    return math.sqrt(math.pi / 2) * special.erfcx(t / math.sqrt(2))


def _mills_slope(t: Floats) -> Floats:
    return np.where(t < 1e3, 1 - t * _mills(t), 1 / (t * t + 3))


def _far_mills_gap(a: Floats, mu: float) -> Floats:
    return mu / (a * (a + mu) + 3)


def _log_normal_mass(low: Floats, high: Floats) -> Floats:
    near, far = np.where(low > 0, -low, high), np.where(low > 0, -high, low)
    log_near = special.log_ndtr(near)
    return log_near + log_one_minus_exp(special.log_ndtr(far) - log_near)


def cuts_from_top(top: float) -> Floats:
    """Cell edges from 0 to 1, finest next to the top loss, where the mass is and small deltas are read."""
    return np.linspace(0, 1, 65 if top < 0.25 else 257 if top < 2 else 1025) ** 2


@dataclass(frozen=True)
class LaplaceLoss(PrivacyLoss):
    """Laplace noise, bounded or not: atoms at +-top, and between them a density proportional to e^(L / 2).

    plateau: the mass of the upper atom, in units of 4 times that density at the top. It is 1/2 if unbounded.
    """

    top: float
    plateau: float = 0.5

    @property
    def _log_whole(self) -> float:
        return math.log(self.plateau * (1 + math.exp(-self.top)) - math.expm1(-self.top) / 2)

    @cached_property
    def _cells(self) -> LossCells:
        top, span = self.top, 2 * self.top
        depths = span * cuts_from_top(top if self.plateau > 0.1 else math.inf)
        log_between = -depths[:-1] / 2 + log_one_minus_exp(-np.diff(depths) / 2) - math.log(2)
        log_top = math.log(self.plateau) if self.plateau else -math.inf
        log_masses = np.concatenate([[log_top], log_between, [log_top - top]]) - self._log_whole
        highs, lows = np.append(top, top - depths), np.append(top - depths, -top)
        return LossCells(log_masses, (lows + highs) / 2, lows, highs)

    @cached_property
    def pessimistic(self) -> Atoms:
        return self._cells.spread()

    @cached_property
    def optimistic(self) -> Atoms:
        return self._cells.merged()

    def log_delta(self, epsilon: ArrayLike, upper: bool) -> Floats:
        under = np.minimum(np.subtract(epsilon, self.top), 0.0)
        with np.errstate(divide="ignore"):
            return np.log(np.expm1(under / 2) ** 2 / 2 - self.plateau * np.expm1(under)) - self._log_whole
