"""What a mechanism, or a composition of mechanisms, really guarantees."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from enum import Flag, auto
from fractions import Fraction
from functools import reduce
from operator import and_
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike

from madp_audit.accounting import chances, judging
from madp_audit.accounting.composition import Composition, combined, epsilon_grid
from madp_audit.accounting.judging import Sides
from madp_audit.accounting.losses import three_point_loss
from madp_audit.claims import Claim, require_delta, require_non_negative
from madp_audit.errors import UsageError
from madp_audit.mechanisms.randomness import Floats
from madp_audit.mechanisms.validation import require_count, require_numbers
from madp_audit.presentation import Presentable
from madp_audit.text import lower_text, upper_text

TIGHT_WITHIN = 0.01
_SHOWN_DELTAS = (1e-3, 1e-5, 1e-6, 1e-9, 0.0)


@dataclass(frozen=True)
class Bounds:
    """An epsilon or a delta that is known from both sides. In print, each end is rounded outwards.

    Args:
        lower: A value that some pair of neighbouring inputs attains.
        upper: A value that is safe to promise.

    Example:
        >>> print(Bounds(lower=0.9, upper=1.0))
        1 (loose: at least 0.9)
    """

    lower: float
    upper: float

    @property
    def loose(self) -> bool:
        """Whether `upper` may be more than 1% above the truth."""
        return self.upper > (1 + TIGHT_WITHIN) * self.lower

    def __str__(self) -> str:
        label = "loose: " if self.loose else ""
        return f"{upper_text(self.upper, 6)} ({label}at least {lower_text(self.lower, 6)})"


MAX_USES = 10**12


class Relation(Flag):
    """What may happen to one record between neighbours, as far as a bound depends on it."""

    ADDED_OR_REMOVED = auto()
    REPLACED = auto()
    BLANKED = auto()
    ANY = ADDED_OR_REMOVED | REPLACED | BLANKED


@dataclass(frozen=True, eq=False, repr=False)
class PrivacyProfile(Presentable):
    """The whole curve delta(epsilon) of a mechanism, bounded from both sides.

    Get one from `account`, `compose` or `profile_of`. The curve is E[(1 - e^(epsilon - L))+] for the privacy
    loss L, on the worst pair of neighbours in either order.

    Attributes:
        assumptions: Sentences that say what the bounds rest on.

    Example:
        >>> from madp_audit import ApproximateDP
        >>> from madp_audit.accounting import account
        >>> from madp_audit.mechanisms import Gaussian
        >>> profile = account(Gaussian(4.0), 1.0)
        >>> round(profile.epsilon(delta=1e-5), 3), round(profile.advantage, 3)
        (0.926, 0.099)
        >>> profile.satisfies(ApproximateDP(1.0, 1e-5))
        True
        >>> profile.repeated(2).satisfies(ApproximateDP(1.0, 1e-5))
        False
    """

    # Every neighbouring pair, in either order, is dominated by one of `_dominating`. Each of `_attained` is
    # reached by some pair, and `_pair` says in words by which. The bounds hold only under `_relations`.
    _dominating: tuple[Composition, ...] = field(repr=False)
    _attained: tuple[Composition, ...] = field(repr=False)
    _pair: str = field(repr=False)
    assumptions: tuple[str, ...]
    _relations: Relation = field(default=Relation.ANY, repr=False)
    # The mechanisms and steps with their uses, if the profile is their plain composition.
    _parts: tuple[tuple[Any, int], ...] = field(default=(), repr=False)

    @overload
    def epsilon(self, delta: float) -> float: ...
    @overload
    def epsilon(self, delta: Sequence[float] | Floats) -> Floats: ...
    def epsilon(self, delta: Any) -> Any:
        """An epsilon for which (epsilon, `delta`)-DP is proved, or inf; for an array, one for each."""
        return _on_each(lambda own: max(side.epsilon(require_delta(own)) for side in self._dominating), delta)

    @overload
    def delta(self, epsilon: float) -> float: ...
    @overload
    def delta(self, epsilon: Sequence[float] | Floats) -> Floats: ...
    def delta(self, epsilon: Any) -> Any:
        """A delta for which (`epsilon`, delta)-DP is proved, 0.0 only if pure; for an array, one for each."""

        def at(own: float) -> float:
            return chances.to_float(judging.worst_delta(self._dominating, _require_epsilon(own)), True)

        return _on_each(at, epsilon)

    def mu(self, delta: float = 1e-10) -> float:
        """The least mu for which Gaussian DP is proved, up to `delta`; inf if there is none.

        The curve then lies at most `delta` above that of mu-GDP, at every epsilon. Without that room, the far
        tails of DP-SGD would count as if nothing were sampled.
        """
        return max(judging.least_mu(side, require_delta(delta)) for side in self._dominating)

    def epsilon_bounds(self, delta: float) -> Bounds:
        """The least epsilon that holds at `delta`, as `Bounds` from below and from above."""
        return Bounds(max(side.epsilon(require_delta(delta)) for side in self._attained), self.epsilon(delta))

    def delta_bounds(self, epsilon: float) -> Bounds:
        """The least delta that holds at `epsilon`, as `Bounds` from below and from above."""
        lower = judging.worst_delta(self._attained, _require_epsilon(epsilon))
        return Bounds(chances.to_float(lower, False), self.delta(epsilon))

    def log_delta_bounds(self, epsilon: float) -> tuple[float, float]:
        """The lower and upper natural logs of delta at `epsilon`, for a delta too small for a float."""
        lower, upper = (
            chances.log_of(judging.worst_delta(sides, _require_epsilon(epsilon)))
            for sides in (self._attained, self._dominating)
        )
        return lower * (1 + 1e-15), upper * (1 - 1e-15)

    @property
    def advantage(self) -> float:
        """An upper bound on any attacker's true positive rate minus its false positive rate."""
        return self.delta(0.0)

    @property
    def least_delta(self) -> float:
        """The floor of the proved curve: the chance of an output that a neighbouring input cannot give."""
        return chances.to_float(max(side.infinity_mass for side in self._dominating), True)

    def tradeoff(self, false_positive_rates: ArrayLike) -> Floats:
        """Bound the trade-off curve of an attacker who guesses between two neighbours, from below.

        Args:
            false_positive_rates: Numbers from 0 to 1.

        Returns:
            For each of them, a false negative rate that no attacker can get under.
        """
        rates = require_numbers("false_positive_rates", false_positive_rates)
        if not np.all((rates >= 0) & (rates <= 1)):
            raise UsageError("false positive rates must be from 0 to 1")
        reach = [self.epsilon(1e-14), *(side.largest_loss for side in self._dominating), 40.0]
        epsilons = epsilon_grid(min(next(top for top in reach if top < math.inf), 700.0) or 1.0)
        kept = 1 - np.max([side.upper_deltas(epsilons) for side in self._dominating], axis=0)
        growth = np.exp(epsilons)
        misses = [max((kept - growth * rate).max(), ((kept - rate) / growth).max()) for rate in rates.flat]
        return np.maximum(np.subtract(misses, 2e-15), 0.0).reshape(rates.shape)

    def satisfies(self, claim: Claim) -> bool:
        """Whether the upper bounds prove a claim.

        Args:
            claim: An `ApproximateDP`, a `GaussianDP`, a `ZeroConcentratedDP` or a result of `claim_of`.

        Returns:
            True if it is proved. False does not say that it is refuted; `counterexample` tells that.
        """
        return judging.proves(self._dominating, claim)

    def counterexample(self, claim: Claim) -> str | None:
        """Say how a pair of neighbouring inputs breaks a claim.

        Args:
            claim: An `ApproximateDP`, a `GaussianDP`, a `ZeroConcentratedDP` or a result of `claim_of`.

        Returns:
            One sentence, or None if no pair is known to break it.
        """
        finding = judging.refutation(self._attained, claim)
        return None if finding is None else f"On {self._pair}, {finding}."

    def _brief(self) -> str:
        delta = next((delta for delta in (0.0, 1e-6) if self.epsilon(delta) < math.inf), None)
        if delta is None:
            return f"delta <= {upper_text(self.delta(1.0))} at epsilon 1"
        return f"epsilon <= {upper_text(self.epsilon(delta))} at delta {delta:g}"

    def to_json(self) -> dict[str, Any]:
        """Both bounds on epsilon at some deltas, with `advantage`, `mu`, `least_delta` and `assumptions`."""
        bounds = {delta: self.epsilon_bounds(delta) for delta in _SHOWN_DELTAS}
        points = [{"delta": d, "epsilon": b.upper, "epsilon_lower": b.lower} for d, b in bounds.items()]
        document = {"kind": "profile", "format_version": 1, "points": points, "mu": self.mu()}
        return document | {name: getattr(self, name) for name in ("advantage", "least_delta", "assumptions")}

    def repeated(self, times: int) -> "PrivacyProfile":
        """The profile of `times` uses, each with fresh noise."""
        return composed([(self, require_count("times", times, 1, MAX_USES))])


def _on_each(function: Callable[[float], float], values: Any) -> Any:
    if not isinstance(values, list | tuple | range) and not np.ndim(values):
        return function(values)
    numbers = require_numbers("the values", values)
    return np.reshape([function(number) for number in numbers.ravel().tolist()], numbers.shape)


def _require_epsilon(epsilon: float) -> float:
    return require_non_negative("epsilon", epsilon)


def three_point_profile(
    epsilon: Fraction, top_mass: float, uses: int, pair: str, assumptions: tuple[str, ...]
) -> PrivacyProfile:
    """`uses` losses that share `epsilon` evenly, each at its top with chance `top_mass`."""
    each = float(epsilon / uses)
    losses = ((three_point_loss(each, top_mass), uses),) if epsilon else ()
    above, below = (Composition(upper, losses, epsilon, rho=uses * each**2 / 2) for upper in (True, False))
    return PrivacyProfile((above,), (below,), pair, assumptions)


def mapped(
    inner: PrivacyProfile, change: Callable[[Composition], Sides], pair: str, assumption: str
) -> PrivacyProfile:
    """The profile of a mechanism that is built around `inner`."""
    dominating, attained = (
        tuple(way for side in sides for way in change(side)) for sides in (inner._dominating, inner._attained)
    )
    return PrivacyProfile(dominating, attained, pair, (*inner.assumptions, assumption), inner._relations)


def composed(parts: Iterable[tuple[PrivacyProfile, int]]) -> PrivacyProfile:
    """The profile of all the parts, each used so many times."""
    parts = list(parts)
    if len(parts) == 1 and parts[0][1] == 1:
        return parts[0][0]
    relations = reduce(and_, (profile._relations for profile, _ in parts), Relation.ANY)
    if not relations:
        raise UsageError(
            "cannot account for these parts under any one neighbour relation: Poisson sampling is for adding "
            "or removing a record, sampling without replacement for replacing one, and tree aggregation for "
            "blanking one"
        )
    dominating = _combined_sides([(profile._dominating, times) for profile, times in parts], True)
    if any(sum(count for _, count in side.losses) > MAX_USES for side in dominating):
        raise UsageError(f"the composition is past the limit of {MAX_USES:g} uses, counting each coordinate")
    attained = _combined_sides([(profile._attained, times) for profile, times in parts], False)
    assumptions = [text for profile, _ in parts for text in profile.assumptions]
    assumptions.append("Each use draws fresh noise, and one change of input may be the worst for all uses.")
    own = tuple((part, count * times) for profile, times in parts for part, count in profile._parts)
    own = own if all(profile._parts for profile, _ in parts) else ()
    pairs = {profile._pair.removesuffix(" in every use") for profile, _ in parts}
    pair = pairs.pop() if len(pairs) == 1 else "the worst pair of inputs"
    return PrivacyProfile(
        dominating, attained, f"{pair} in every use", tuple(dict.fromkeys(assumptions)), relations, own
    )


def _combined_sides(parts: list[tuple[tuple[Composition, ...], int]], upper: bool) -> tuple[Composition, ...]:
    """Compose the parts direction by direction: a record that is removed from one use is removed from all."""
    ways = max((len(sides) for sides, _ in parts), default=1)
    return tuple(
        combined(((sides[way % len(sides)], times) for sides, times in parts), upper) for way in range(ways)
    )
