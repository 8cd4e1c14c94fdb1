"""The accountant's entry points: the profile of a noise, a mechanism or an event, alone or composed."""

import math
from dataclasses import replace
from fractions import Fraction
from functools import singledispatch
from inspect import isabstract
from typing import Any, TypeVar

import numpy as np

from madp_audit.accounting.claimed import claimed_profile
from madp_audit.accounting.composition import Composition
from madp_audit.accounting.custom import custom_assumption, is_pure
from madp_audit.accounting.profile import MAX_USES, PrivacyProfile, composed, mapped, three_point_profile
from madp_audit.accounting.samplers import Sampler
from madp_audit.accounting.shifts import shift_losses, smoothed
from madp_audit.claims import Claim, ZeroConcentratedDP
from madp_audit.errors import UsageError
from madp_audit.mechanisms import (
    Additive,
    CustomNoise,
    DiscreteGaussian,
    Gaussian,
    Laplace,
    Mechanism,
    Noise,
    Piecewise,
    PiecewiseConstant,
    PrivUnitG,
    RandomizedResponse,
)
from madp_audit.mechanisms.discrete import GridNoise
from madp_audit.mechanisms.randomness import Floats
from madp_audit.mechanisms.steps import Step
from madp_audit.mechanisms.validation import require_count

REAL_NUMBERS = "Outputs are read as real numbers; the low bits of floating-point noise are not covered."
IDEAL_SAMPLER = "The sampler is taken as exact, although it computes its chances in 53-bit floats."

Law = TypeVar("Law", bound=Noise | Mechanism | Step)


def is_dp_event(value: Any) -> bool:
    """Whether `value` is a `DpEvent`, told without importing dp-accounting, which takes a second."""
    return any(kind.__module__ == "dp_accounting.dp_event" for kind in type(value).__mro__)


def profile_of(mechanism: Any) -> PrivacyProfile:
    """Work out the privacy of one mechanism, event, claim or result.

    Args:
        mechanism: A `Mechanism` or a step such as `ThresholdedKeys`; a dp-accounting `DpEvent`; a claim such
            as `ApproximateDP`; a `verified` audit; a trace; or a `PrivacyProfile`, which stands for itself.

    Returns:
        Its `PrivacyProfile`. That of a claim is the least private that meets it.

    Example:
        >>> profile_of(RandomizedResponse(0.5)).epsilon(delta=0.0)
        0.5
    """
    if isinstance(mechanism, PrivacyProfile):
        return mechanism
    if isinstance(mechanism, Mechanism) and (parts := mechanism.parts()):
        return compose(*parts)
    if isinstance(mechanism, Mechanism | Step):
        return replace(built_in_profile(require_unaltered(mechanism)), _parts=((mechanism, 1),))
    if isinstance(mechanism, Claim):
        return claimed_profile(mechanism)
    if hasattr(mechanism, "_proved_profile"):
        return mechanism._proved_profile()
    if is_dp_event(mechanism):
        from madp_audit.accounting.events import event_profile

        return event_profile(mechanism)
    kinds = "mechanism, step, DpEvent, claim, result or PrivacyProfile"
    raise UsageError(f"cannot account for {mechanism!r:.60}: it is no {kinds}")


def claim_of(claim: Any) -> Claim:
    """Turn a dp-accounting event into the claim that code is at least as private as that event.

    Args:
        claim: A `DpEvent`, or a claim such as `ApproximateDP`, which stands for itself.

    Returns:
        `GaussianDP` for Gaussian events, `ZeroConcentratedDP` for zCDP events, and for others a claim of
        several (epsilon, delta) points on the event's curve.

    Example:
        >>> from dp_accounting import GaussianDpEvent
        >>> claim_of(GaussianDpEvent(noise_multiplier=2.0))
        GaussianDP(mu=0.5)
    """
    if isinstance(claim, Claim):
        return claim
    if is_dp_event(claim):
        from madp_audit.accounting.events import event_claim

        return event_claim(claim)
    raise UsageError(
        f"a claim is such as ApproximateDP(1.0, 1e-5), GaussianDP(1.0) or a DpEvent, not {claim!r:.60}"
    )


def compose(*parts: Any, times: int = 1) -> PrivacyProfile:
    """Work out the privacy of running several mechanisms on the same data.

    A later part may depend on earlier outputs, but its noise and its sensitivity are fixed in advance.

    Args:
        *parts: Each is something that `profile_of` takes, such as a mechanism, a claim or a result.
        times: How often all of them are run, each time with fresh noise.

    Returns:
        The `PrivacyProfile` of all the outputs together.

    Example:
        >>> compose(account(Laplace(4.0), 1.0), RandomizedResponse(0.5)).epsilon(delta=0.0)
        0.75
        >>> from madp_audit import ApproximateDP
        >>> round(compose(ApproximateDP(0.1), times=100).epsilon(delta=1e-6), 1)
        4.8
    """
    uses = require_count("times", times, 1, MAX_USES)
    others = [(profile_of(part), uses) for part in parts if not isinstance(part, ZeroConcentratedDP)]
    # Rho adds up exactly, and its conversion to a curve is loose, so that comes last.
    rho = uses * math.fsum(part.rho for part in parts if isinstance(part, ZeroConcentratedDP))
    return composed([*others, (profile_of(ZeroConcentratedDP(rho)), 1)] if rho else others)


@singledispatch
def built_in_profile(mechanism: Any) -> PrivacyProfile:
    raise UsageError(f"cannot account for {type(mechanism).__name__}: give it a parts() method")


@built_in_profile.register
def _randomized_response(mechanism: RandomizedResponse) -> PrivacyProfile:
    assumptions = (f"The input is one of the {len(mechanism.values)} declared values.", IDEAL_SAMPLER)
    epsilon = Fraction(mechanism.epsilon)
    return three_point_profile(
        epsilon, mechanism.truth_probability, 1, "any two different inputs", assumptions
    )


@built_in_profile.register
def _piecewise(mechanism: Piecewise) -> PrivacyProfile:
    # Inputs at the two ends have likely pieces that do not meet, and an overlap only lowers the loss.
    in_piece = 1 / (1 + math.exp(-mechanism.coordinate_epsilon / 2))
    assumptions = ("Any two inputs are neighbours; each is clipped to the declared range.", REAL_NUMBERS)
    pair = "the two ends of the input range"
    return three_point_profile(Fraction(mechanism.epsilon), in_piece, mechanism.low.size, pair, assumptions)


@built_in_profile.register
def _priv_unit_g(mechanism: PrivUnitG) -> PrivacyProfile:
    # Opposite inputs have likely sides that do not meet, and an overlap only lowers the loss.
    assumptions = ("Any two inputs are neighbours; each is shortened to the declared radius.", IDEAL_SAMPLER)
    pair = "two opposite points of the sphere"
    return three_point_profile(Fraction(mechanism.epsilon), mechanism.likely_chance, 1, pair, assumptions)


def account(
    noise: Noise,
    sensitivity: Any,
    *,
    times: int = 1,
    norm: str = "linf",
    shape: Any = None,
    sampling: str | None = None,
    rate: float | None = None,
) -> PrivacyProfile:
    """Work out the privacy of adding noise to each coordinate of a query's answer.

    Args:
        noise: The law of each coordinate's noise, such as `Laplace(1.0)`.
        sensitivity: How far neighbouring inputs may lie apart: one number, or one for each coordinate.
        times: How often the query is answered, each time with fresh noise.
        norm: "linf" bounds each coordinate by itself. "l1" and "l2" bound them together, by one number.
        shape: The shape of the query's answer. "l1" and "l2" need it.
        sampling: How each answer's batch is drawn, as in DP-SGD; `times` then counts steps. "poisson" takes
            each record with chance `rate`, "allocation" puts each in one random step of every epoch, and
            "shuffle" cuts a shuffled data set into batches. By default every answer reads all the data.
        rate: A batch's share of the records. An epoch has 1 / rate steps; without a rate, there is one epoch.

    Returns:
        The `PrivacyProfile` of all the answers together.

    Example:
        >>> account(Laplace(4.0), sensitivity=1.0, times=2).epsilon(delta=0.0)
        0.5
        >>> round(account(Gaussian(8.0), 1.0, norm="l2", shape=100).epsilon(delta=1e-5), 3)
        0.434
        >>> round(account(Gaussian(0.7), 1.0, times=1000, sampling="poisson", rate=0.001).epsilon(1e-5), 2)
        0.61
    """
    step = profile_of(Additive(noise, sensitivity, norm=norm, shape=shape))
    if (sampler := Sampler.of(sampling, rate, times)) is None:
        return step.repeated(times)
    sampler.require_fit(noise)
    return sampler.profile(step)


@built_in_profile.register
def _additive(mechanism: Additive) -> PrivacyProfile:
    noise, shifts = require_unaltered(mechanism.noise), mechanism.worst_shifts()
    assumptions = (
        f"Each coordinate gets independent noise from {noise}.",
        *([custom_assumption(noise)] if isinstance(noise, CustomNoise) else []),
        f"Neighbouring inputs differ by at most {_distance_text(mechanism, mechanism.limits)}.",
        *(["Inputs lie on the grid of the noise."] if mechanism.on_grid else []),
        IDEAL_SAMPLER if isinstance(noise, GridNoise) else REAL_NUMBERS,
    )
    pair = f"inputs that differ by {_distance_text(mechanism, _reached(mechanism, shifts))}"
    return PrivacyProfile(dominating_pairs(mechanism), _sides(noise, shifts, upper=False), pair, assumptions)


def attained_only_by(
    profile: PrivacyProfile, noise: Noise | None, shifts: Floats, *, pair: str, assumption: str
) -> PrivacyProfile:
    """The upper bounds of `profile`, with the lower ones of the one `pair` that `shifts` set apart.

    Shifts lose their signs here. So for lopsided noise, as for none, the lower bounds are 0.
    """
    attained: tuple[Composition, ...] = (Composition(upper=False),)
    if noise is not None and (not isinstance(noise, CustomNoise) or noise.symmetric):
        attained = _sides(noise, np.abs(shifts), upper=False)
    return mapped(profile, lambda side: (side,) if side.upper else attained, pair, assumption)


def require_unaltered(law: Law) -> Law:
    """Refuse a subclass that has a law of its own, which would else be accounted as its parent."""
    parent = next(kind for kind in type(law).__mro__ if kind.__module__.startswith("madp_audit.mechanisms."))
    for method in ("log_density", "support", "snap", "are_neighbours", "log_chances", "_log_winning"):
        if not isabstract(parent) and getattr(type(law), method, None) is not getattr(parent, method, None):
            raise UsageError(
                f"cannot account for {type(law).__name__}, which changes the {method} of {parent.__name__}; "
                "describe it with CustomNoise"
            )
    return law


def _sides(noise: Noise, shifts: Floats, upper: bool) -> tuple[Composition, ...]:
    return shift_losses(noise, shifts[shifts > 0], upper) if shifts.any() else (Composition(upper),)


def dominating_pairs(mechanism: Additive) -> tuple[Composition, ...]:
    """Pairs of laws, one of which dominates the mechanism's outputs on any neighbouring inputs."""
    noise, limits = require_unaltered(mechanism.noise), mechanism.limits
    size, distance = limits.size, float(limits[0])
    if mechanism.norm == "linf" or size == 1 or distance == 0:
        return _sides(noise, _after_rounding(noise, limits), upper=True)
    if isinstance(noise, Gaussian):
        return _sides(noise, limits[:1], upper=True)
    if isinstance(noise, DiscreteGaussian) and noise.width >= 4:
        # Rounding adds less than a step to each coordinate.
        rounding = 0.0 if mechanism.on_grid else noise.grid * math.sqrt(size)
        return (smoothed(noise, distance + rounding, upper=True),)
    if isinstance(
        noise, PiecewiseConstant
    ):  # a small shift of each coordinate may cost as much as a whole one
        return _sides(noise, limits, upper=True)
    if isinstance(noise, CustomNoise) and not noise.symmetric:
        if not is_pure(noise):
            return _sides(noise, limits, upper=True)
        noise = Laplace(noise.scale / (noise.max_slope or 0))  # It dominates any noise of no greater slope.
    # For symmetric log-concave noise, moving by a and then by b is dominated by moving one coordinate by
    # a + b: chain the trade-off curves F(F^-1(1 - alpha) - shift) of the coordinates, as in group privacy.
    total = distance if mechanism.norm == "l1" else distance * math.sqrt(size) * (1 + 1e-15)
    extra_steps = (size - 1) * noise.grid if isinstance(noise, GridNoise) and not mechanism.on_grid else 0.0
    return _sides(noise, _after_rounding(noise, np.array([total])) + extra_steps, upper=True)


def _after_rounding(noise: Noise, distances: Floats) -> Floats:
    """The distances once inputs are on the noise's grid: a straddled boundary costs a whole step."""
    return np.ceil(distances / noise.grid) * noise.grid if isinstance(noise, GridNoise) else distances


def _reached(mechanism: Additive, shifts: Floats) -> Floats:
    """The limits that the worst pair comes up to. Custom noise may be worst short of the declared ones."""
    if not isinstance(mechanism.noise, CustomNoise):
        return mechanism.limits
    return shifts if mechanism.norm == "linf" else np.full(shifts.size, math.hypot(*shifts.tolist()))


def _distance_text(mechanism: Additive, limits: Floats) -> str:
    if limits.size == 1:
        return f"{limits[0]:g}"
    if mechanism.norm != "linf":
        return f"{limits[0]:g} in {mechanism.norm.upper()} norm over {limits.size} coordinates"
    if np.all(limits == limits[0]):
        return f"{limits[0]:g} in each of {limits.size} coordinates"
    return f"the given shifts in {limits.size} coordinates (the largest is {limits.max():g})"
