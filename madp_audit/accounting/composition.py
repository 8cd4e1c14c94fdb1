"""Pairs of laws that bound a privacy loss from one side: composing them, and fitting one to a curve."""

import math
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from madp_audit.accounting import chances
from madp_audit.accounting.losses import Atoms, GaussianLoss, PrivacyLoss, TabulatedLoss
from madp_audit.mechanisms.randomness import Floats

# Closed forms and tables are right to about 1e-12. Their logs are moved to the safe side by this much.
MARGIN = 2e-11
NEGLIGIBLE = 1e-5  # the share of delta that trimming may add or lose


@dataclass(frozen=True, eq=False)
class Composition:
    """Independent uses of mechanisms, as one pair of output laws that bounds their loss from one side.

    upper: whether it dominates every neighbouring pair; if not, some pair attains it.
    losses: the finite losses that are added up, each with its number of uses.
    largest: the supremum of the finite loss; None if there is none.
    infinity_mass: the chance of an output that the other input cannot give.
    rho: a bound on the zero-concentrated privacy of the finite loss, where theory gives one.
    """

    upper: bool
    losses: tuple[tuple[PrivacyLoss, int], ...] = ()
    largest: Fraction | None = Fraction(0)
    infinity_mass: Decimal = chances.NEVER
    rho: float = math.inf
    _answers: dict[tuple[str, float], Any] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def largest_loss(self) -> float:
        """The epsilon from which the finite loss adds nothing to delta."""
        if self.largest is None:
            return math.inf
        if self.largest <= 0:
            return 0.0
        nearest = float(self.largest)
        if nearest < self.largest if self.upper else nearest > self.largest:
            return math.nextafter(nearest, math.inf if self.upper else 0.0)
        return nearest

    def delta(self, epsilon: float) -> Decimal:
        """The delta at `epsilon`, rounded to this side."""
        if self.infinity_mass == 1 or epsilon >= self.largest_loss:
            return self.infinity_mass
        if ("delta", epsilon) not in self._answers:
            self._answers["delta", epsilon] = float(self._log_curve(epsilon, 0.0)(epsilon))
        return chances.either(
            self.infinity_mass, chances.from_log(self._answers["delta", epsilon], self.upper)
        )

    def epsilon(self, delta: float) -> float:
        """The epsilon at `delta`, rounded to this side."""
        # A delta of 0.3 stands for 3/10, whichever way the float fell.
        spare = chances.WIDE.subtract(max(Decimal(delta), Decimal(repr(delta))), self.infinity_mass)
        if spare < 0:
            return math.inf
        if spare == 0 or not self.losses:
            return self.largest_loss
        if ("epsilon", delta) not in self._answers:
            log_delta = chances.log_of(
                chances.WIDE.divide(spare, chances.WIDE.subtract(1, self.infinity_mass))
            )
            self._answers["epsilon", delta] = min(self._finite_epsilon(log_delta), self.largest_loss)
        return self._answers["epsilon", delta]

    def upper_deltas(self, epsilons: Floats) -> Floats:
        """Upper bounds at many epsilons at once, from a few convolutions."""
        targets = (0.3, 1e-6, 1e-14) if self.is_sum else (0.3,)
        logs = np.min([self._log_curve(None, math.log(delta))(epsilons) for delta in targets], axis=0)
        finite = np.where(epsilons >= self.largest_loss, 0.0, np.exp(logs))
        return np.minimum(finite + chances.to_float(self.infinity_mass, True) * (1 - finite), 1.0)

    @cached_property
    def terms(self) -> list[tuple[Atoms, int]]:
        return [(loss.pessimistic if self.upper else loss.optimistic, count) for loss, count in self.losses]

    @property
    def is_sum(self) -> bool:
        return sum(count for _, count in self.losses) > 1

    @cached_property
    def _margin(self) -> float:
        """Tables add losses to log masses, so a huge loss costs digits."""
        if not self.is_sum and not isinstance(self.losses[0][0], TabulatedLoss):
            return MARGIN
        return MARGIN + 1e-15 * sum(count * float(np.abs(atoms.losses).max()) for atoms, count in self.terms)

    def _log_curve(self, epsilon: float | None, log_delta: float, fineness: int = 1) -> Callable[[Any], Any]:
        """Log delta of the finite loss: safe everywhere, and tight at `epsilon`, or else at `log_delta`."""
        if not self.losses:
            return lambda at: np.full(np.shape(at), -np.inf)
        curve = self._convolved(epsilon, log_delta, fineness) if self.is_sum else self._single_log_delta
        sign = 1 if self.upper else -1
        return lambda at: np.minimum(curve(at) * (1 - sign * MARGIN / 10) + sign * self._margin, 0.0)

    def _single_log_delta(self, epsilon: Any) -> Floats:
        # The top of the loss was rounded once or twice on its way here.
        return self.losses[0][0].log_delta(epsilon * (1 - 4e-16 if self.upper else 1 + 4e-16), self.upper)

    def _convolved(self, epsilon: float | None, log_delta: float, fineness: int) -> Any:
        from madp_audit.accounting import convolution  # Closed forms do without scipy.fft and scipy.optimize.

        # A tail too rare to matter can still set the grid. One use alone gives a floor for delta.
        least = log_delta if epsilon is None else max(float(a.log_delta(epsilon)) for a, _ in self.terms)
        log_negligible = least + math.log(NEGLIGIBLE / sum(count for _, count in self.losses))
        terms = [(atoms.trimmed(log_negligible, self.upper), count) for atoms, count in self.terms]
        total, curve = (
            convolution.LossSum.of(terms),
            convolution.upper_curve if self.upper else convolution.lower_curve,
        )
        return curve(terms, total, convolution.best_tilt(total, epsilon, log_delta), fineness)

    def _finite_epsilon(self, log_delta: float, fineness: int = 1) -> float:
        if self.is_sum and not self.upper:
            curve = self._convolved(None, log_delta, fineness)
            found = curve.epsilon(log_delta + self._margin)
        else:
            curve = self._log_curve(None, log_delta, fineness)
            found = _crossing(lambda at: curve(at) <= log_delta)[self.upper]
        # Where the curve is flat, a small error in delta is a large one in epsilon.
        if (
            self.is_sum
            and fineness == 1
            and len(self.losses) <= 16
            and abs(curve(found / 2) - log_delta) < 0.25
        ):
            return (min if self.upper else max)(found, self._finite_epsilon(log_delta, 16))
        return found


def _crossing(holds: Callable[[Floats], Any]) -> tuple[float, float]:
    """The last epsilon found at which `holds` is false, and the first at which it is true."""
    tried = np.append(0.0, 2.0 ** np.arange(-400, 601, 8))
    low, high = 0.0, math.inf
    for _ in range(9):
        true = holds(tried)
        low = float(tried[~true].max(initial=low))
        high = float(tried[true & (tried >= low)].min(initial=high))
        if high in (0, math.inf):
            break
        tried = low + (high - low) * np.arange(1, 128) / 128
    return low, high


def combined(parts: Iterable[tuple[Composition, int]], upper: bool) -> Composition:
    """The composition of all the parts, each used so many times."""
    parts = list(parts)
    counts: Counter[PrivacyLoss] = Counter()
    for part, times in parts:
        for loss, count in part.losses:
            counts[loss] += count * times
    gaussians = [loss for loss in counts if isinstance(loss, GaussianLoss)]
    if gaussians:
        mu = math.hypot(*(loss.mu * math.sqrt(counts.pop(loss)) for loss in gaussians))
        counts[GaussianLoss(mu)] = 1
    tops = [part.largest * times for part, times in parts if part.largest is not None]
    return Composition(
        upper,
        tuple(counts.items()),
        sum(tops, Fraction(0)) if len(tops) == len(parts) else None,
        chances.any_of((part.infinity_mass, times) for part, times in parts),
        math.fsum(part.rho * times for part, times in parts if part.losses),
    )


UNBOUNDED = Composition(True, infinity_mass=chances.ALWAYS)


def epsilon_grid(top: float, first: float = math.inf) -> Floats:
    """Where to read a curve that falls between 0 and `top`, at whatever pace."""
    geometric = np.geomspace(min(top * 1e-7, first), top, 3000)
    return np.unique(
        np.concatenate(
            [[0.0], geometric[geometric < top / 5], np.linspace(top / 5, top, 1000 if top < 50 else 5000)]
        )
    )


def dominating_pair(epsilons: Floats, deltas: Floats) -> Composition:
    """A pair that dominates any pair that has at most these deltas in both directions.

    `epsilons` ascend from 0. The curve is convex in e^epsilon, so it lies under its chords.
    """
    deltas = np.minimum.accumulate(np.minimum(deltas, 1))
    if deltas[-1] > 1 - 1e-9:
        return UNBOUNDED
    losses, masses = _atoms_under(epsilons, deltas)
    masses /= 1 - deltas[-1]
    # Each loss comes with its mirror image. Fill from the top until the total mass is 1.
    both = 1 + np.exp(-losses)
    used = np.minimum(np.cumsum((masses * both)[::-1])[::-1], 1)
    masses = np.minimum(masses, (1 - np.append(used[1:], 0.0)) / both)
    with np.errstate(divide="ignore"):
        logs, log_rest = np.log(masses), np.log(1 - used[0])
    atoms = Atoms.of(
        np.concatenate([losses, -losses, [0.0]]), np.concatenate([logs, logs - losses, [log_rest]])
    )
    finite = ((TabulatedLoss(atoms, atoms), 1),) if masses.any() else ()
    return Composition(True, finite, Fraction(atoms.losses[-1]), Decimal(deltas[-1]))


def _atoms_under(epsilons: Floats, deltas: Floats) -> tuple[Floats, Floats]:
    """The positive losses and their masses whose curve joins these points."""
    drops, gaps = -np.diff(deltas), np.diff(epsilons)
    reaching = drops / -np.expm1(-gaps)
    passing = np.append(reaching[1:] * np.exp(-gaps[1:]), 0.0)
    return epsilons[1:], np.maximum(reaching - passing, 0)
