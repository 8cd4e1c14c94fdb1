"""The privacy loss of a traced path, from the terms that its sites give.

A term is a mapping. It has a `law` and the `shifts` of independent coordinates in units of their scale, or
the log chances of some outcomes on the `first` and the `second` input. A `round` of at least 0 says that it
moves only if that round of sampling picks the record.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np

from madp_audit.accounting import chances
from madp_audit.accounting.composition import UNBOUNDED, Composition, combined
from madp_audit.accounting.losses import Atoms, TabulatedLoss, log_total, three_point_loss
from madp_audit.accounting.profile import PrivacyProfile
from madp_audit.accounting.shifts import gaussian, shift_losses
from madp_audit.accounting.subsampling import sampled
from madp_audit.mechanisms import (
    BoundedLaplace,
    DiscreteGaussian,
    DiscreteLaplace,
    Laplace,
    Noise,
    PiecewiseConstant,
    Uniform,
)
from madp_audit.mechanisms.randomness import Floats

Term = Mapping[str, Any]
Ways = tuple[Composition, Composition]

_AS_TRACED = "The noise has the laws that were traced, and its inputs move as they did on the traced path."
# Rounds of Gaussian noise are merged on a grid of this ratio, or of this many steps if that is coarser.
_ROUND_RATIO, _MOST_ROUND_LAWS = 1.004, 24


def traced_profile(upper: Sequence[Term], lower: Sequence[Term], rate: float | None) -> PrivacyProfile:
    """The profile that `upper` bounds from above and `lower` from below. `rate` is that of the sampling."""
    dominating, attained = (_distinct(_path(terms, rate, terms is upper)) for terms in (upper, lower))
    return PrivacyProfile(dominating, attained, "the traced pair", (_AS_TRACED,))


def _distinct(ways: Ways) -> tuple[Composition, ...]:
    same = all(
        getattr(ways[0], name) == getattr(ways[1], name) for name in ("losses", "largest", "infinity_mass")
    )
    return ways[:1] if same else ways


def _path(terms: Sequence[Term], rate: float | None, upper: bool) -> Ways:
    rounds: dict[int, list[Term]] = defaultdict(list)
    for term in terms:
        rounds[term.get("round", -1)].append(term)
    parts = [(_together(rounds.pop(-1, []), upper), 1)]
    if rounds and rate is not None:
        inner = _rounds(list(rounds.values()), upper)
        parts += [(_sampled(ways, rate), times) for ways, times in inner]
    return _composed(parts, upper)


def _composed(parts: Sequence[tuple[Ways, int]], upper: bool) -> Ways:
    first, second = (combined(((ways[way], times) for ways, times in parts), upper) for way in range(2))
    return first, second


def _rounds(rounds: list[list[Term]], upper: bool) -> Iterable[tuple[Ways, int]]:
    """The distinct rounds, each with its count."""
    if any(term["law"] != "gaussian" for terms in rounds for term in terms):
        keys = [
            repr([{**t, "round": 0, "shifts": _tidy(t.get("shifts", []), upper).tolist()} for t in ts])
            for ts in rounds
        ]
        examples = dict(zip(keys, rounds, strict=True))
        return [(_together(examples[key], upper), times) for key, times in Counter(keys).items()]
    mus = np.array([math.hypot(*(term["shifts"][0] for term in terms)) for terms in rounds])
    mus = np.sort(mus[mus > 0])
    if not mus.size:
        return []
    # Small shifts count for little, so their cells may be wide.
    squares = (mus / mus[-1]) ** 2
    cells = np.floor(squares * 2 / (_ROUND_RATIO**2 - 1))
    if np.unique(cells).size > _MOST_ROUND_LAWS:
        cells = np.floor((squares - squares[0]) / (1 - squares[0]) * _MOST_ROUND_LAWS)
    starts = np.flatnonzero(np.diff(cells, prepend=-1))
    ends = (np.maximum if upper else np.minimum).reduceat(mus, starts)
    counts = np.diff(starts, append=mus.size)
    return [
        ((gaussian(mu, upper),) * 2, count) for mu, count in zip(ends.tolist(), counts.tolist(), strict=True)
    ]


def _sampled(ways: Ways, rate: float) -> Ways:
    inner = ways[0]
    if rate >= 1:
        return ways
    if len(_distinct(ways)) > 1:  # no rule is at hand for a lopsided law: all or nothing
        return ways if inner.upper else (Composition(False), Composition(False))
    if inner.is_sum and not inner.upper and inner.largest and not inner.infinity_mass:
        # Of a sum only the largest loss is kept, which decides a pure claim.
        top = math.log1p(rate * math.expm1(min(inner.largest_loss, 700))) * (1 - 1e-12)
        return Composition(False, largest=Fraction(top)), Composition(False)
    found = sampled(inner, rate)
    return found[0], found[-1]


def _tidy(shifts: Any, upper: bool) -> Floats:
    """Without the last digits, by which equal shifts would count as different laws."""
    values = np.asarray(shifts, dtype=float)
    values = values[values > 0]
    units = 10.0 ** (np.floor(np.log10(values)) - 11)
    with np.errstate(all="ignore"):
        rounded = np.rint(values / units) / np.rint(1 / units, where=units < 1, out=1 / units)
    return np.where(np.isfinite(rounded), rounded, values)


def _together(terms: Sequence[Term], upper: bool) -> Ways:
    shifts: dict[tuple[str, Any], list[float]] = defaultdict(list)
    parts: list[tuple[Ways, int]] = []
    for term in terms:
        if term["law"] == "chances":
            parts.append(
                (
                    (_table(term, "first", "second", upper), _table(term, "second", "first", upper)),
                    term["count"],
                )
            )
        else:
            detail = term.get("detail")
            shifts[term["law"], tuple(detail) if isinstance(detail, list) else detail] += term["shifts"]
    for (law, detail), own in shifts.items():
        if (values := _tidy(own, upper)).size:
            side = _shifted(law, detail, values, upper)
            parts.append(((side, side), 1))
    return _composed(parts, upper)


def _shifted(law: str, detail: Any, shifts: Floats, upper: bool) -> Composition:
    if not np.all(np.isfinite(shifts)):
        return UNBOUNDED if upper else Composition(False)
    if law == "gaussian":
        return gaussian(math.sqrt(math.fsum(shifts * shifts)), upper)
    if law == "guarantee":  # randomized response is the least private that a pure epsilon can be
        losses = Counter(three_point_loss(each, 1 / (1 + math.exp(-each))) for each in shifts.tolist())
        return Composition(upper, tuple(losses.items()), Fraction(math.fsum(shifts)))
    return shift_losses(_noise(law, detail), shifts, upper)[0]


def _noise(law: str, detail: Any) -> Noise:
    if law in ("laplace", "uniform"):
        return Laplace(1.0) if law == "laplace" else Uniform(1.0)
    if law == PiecewiseConstant.name:
        middle = len(detail) // 2
        return PiecewiseConstant(1.0, edges=detail[:middle], heights=detail[middle:-1], decay=detail[-1])
    if law == "bounded-laplace":
        return BoundedLaplace(1.0, detail)
    return DiscreteLaplace(detail) if law == "discrete-laplace" else DiscreteGaussian(detail)


def _table(term: Term, own: str, other: str, upper: bool) -> Composition:
    log_p, log_q, kept = np.array(term[own]), np.array(term[other]), 1 - term.get("slack", 0.0)
    possible = log_p > -np.inf
    finite = possible & (log_q > -np.inf)
    if not finite.any():
        return Composition(upper, infinity_mass=chances.ALWAYS)
    infinity_mass = chances.from_log(log_total(log_p[possible & ~finite]), upper)
    losses = log_p[finite] - log_q[finite]
    with np.errstate(over="ignore"):  # inputs at the ends of the floats
        atoms = Atoms.of(losses - np.abs(losses) * (1 - kept), log_p[finite] - log_total(log_p[finite]))
    if not np.any(np.abs(losses) > 1e-15):
        return Composition(upper, infinity_mass=infinity_mass * Decimal(kept))
    largest = None if term.get("unbounded") and upper else Fraction(float(f"{atoms.losses[-1]:.13g}"))
    return Composition(upper, ((TabulatedLoss(atoms, atoms), 1),), largest, infinity_mass * Decimal(kept))


def weight(term: Term, pure: bool, rate: float | None) -> float:
    """A term's part in the loss, for comparing terms: its largest loss if `pure`, or else its mean loss."""
    if term["law"] == "chances":
        log_p, log_q = np.array(term["first"]), np.array(term["second"])
        finite = np.isfinite(log_p) & np.isfinite(log_q)
        losses = log_p[finite] - log_q[finite]
        mean = (np.exp(log_p[finite]) - np.exp(log_q[finite])) @ losses / 2
        return term["count"] * float(np.abs(losses).max(initial=0.0) if pure else mean)
    shifts = np.minimum(term["shifts"], 1e100) / (term["detail"] if term["law"].startswith("discrete") else 1)
    share = rate if rate and term.get("round", -1) >= 0 else 1.0
    if "gaussian" in term["law"]:
        return float(shifts @ shifts) / 2 * share**2
    return float(shifts.sum() * share if pure else (shifts + np.expm1(-shifts)).sum() * share**2)
