"""Accounting for x + noise."""

import math
from inspect import isabstract
from typing import Any, TypeVar

import numpy as np

from madp_audit.accounting.composition import Composition
from madp_audit.accounting.custom import custom_assumption, is_pure
from madp_audit.accounting.profile import PrivacyProfile, mapped
from madp_audit.accounting.shifts import moved, smoothed
from madp_audit.errors import UsageError
from madp_audit.mechanisms import Additive, CustomNoise, DiscreteGaussian, Gaussian, Laplace, Mechanism, Noise
from madp_audit.mechanisms.discrete import GridNoise
from madp_audit.mechanisms.randomness import Floats

REAL_NUMBERS = "Outputs are read as real numbers; the low bits of floating-point noise are not covered."
IDEAL_SAMPLER = "The sampler is taken as exact, although it computes its chances in 53-bit floats."

Law = TypeVar("Law", Noise, Mechanism)


def account(
    noise: Noise, sensitivity: Any, *, times: int = 1, norm: str = "linf", shape: Any = None
) -> PrivacyProfile:
    """The profile of adding `noise` to a query, `times` times. Other arguments are as in `Additive`."""
    return additive_profile(Additive(noise, sensitivity, norm=norm, shape=shape)).repeated(times)


def additive_profile(mechanism: Additive) -> PrivacyProfile:
    noise, shifts = unaltered(mechanism.noise), mechanism.worst_shifts()
    assumptions = (
        f"Each coordinate gets independent noise from {noise}.",
        *([custom_assumption(noise)] if isinstance(noise, CustomNoise) else []),
        f"Neighbouring inputs differ by at most {_distance_text(mechanism, mechanism.limits)}.",
        *(["Inputs lie on the grid of the noise."] if mechanism.on_grid else []),
        IDEAL_SAMPLER if isinstance(noise, GridNoise) else REAL_NUMBERS,
    )
    pair = f"inputs that differ by {_distance_text(mechanism, _reached(mechanism, shifts))}"
    return PrivacyProfile(dominating(mechanism), _sides(noise, shifts, upper=False), pair, assumptions)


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


def unaltered(law: Law) -> Law:
    """Refuse a subclass that has a law of its own, which would else be accounted as its parent."""
    parent = next(kind for kind in type(law).__mro__ if kind.__module__.startswith("madp_audit.mechanisms."))
    for method in ("log_density", "support", "snap", "are_neighbours"):
        if not isabstract(parent) and getattr(type(law), method, None) is not getattr(parent, method, None):
            raise UsageError(
                f"cannot account for {type(law).__name__}, which changes the {method} of {parent.__name__}; "
                "describe it with CustomNoise"
            )
    return law


def _sides(noise: Noise, shifts: Floats, upper: bool) -> tuple[Composition, ...]:
    return moved(noise, shifts[shifts > 0], upper) if shifts.any() else (Composition(upper),)


def dominating(mechanism: Additive) -> tuple[Composition, ...]:
    noise, limits = unaltered(mechanism.noise), mechanism.limits
    size, distance = limits.size, float(limits[0])
    if mechanism.norm == "linf" or size == 1 or distance == 0:
        return _sides(noise, _after_rounding(noise, limits), upper=True)
    if isinstance(noise, Gaussian):
        return _sides(noise, limits[:1], upper=True)
    if isinstance(noise, DiscreteGaussian) and noise.width >= 4:
        # Rounding adds less than a step to each coordinate.
        rounding = 0.0 if mechanism.on_grid else noise.grid * math.sqrt(size)
        return (smoothed(noise, distance + rounding, upper=True),)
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
    """Inputs that straddle a rounding boundary end up a whole step apart."""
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
