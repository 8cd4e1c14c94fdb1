"""dp-accounting's `DpEvent`s as profiles and as claims. Imported late, as that library takes a second."""

import math
from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from typing import Any

import dp_accounting as dp

from madp_audit.accounting import chances
from madp_audit.accounting.accountant import account
from madp_audit.accounting.composition import Composition
from madp_audit.accounting.dp_accounting_backend import (
    by_renyi_divergence,
    merged,
    mixture_profile,
    require_chance,
    uses_in,
)
from madp_audit.accounting.profile import PrivacyProfile, composed, three_point_profile
from madp_audit.accounting.samplers import MAX_EPOCH_STEPS, allocation_profile, poisson_profile
from madp_audit.claims import (
    ApproximateDP,
    Claim,
    CurveDP,
    GaussianDP,
    ZeroConcentratedDP,
    require_non_negative,
)
from madp_audit.errors import UsageError
from madp_audit.mechanisms import DiscreteLaplace, Gaussian, Laplace, Noise
from madp_audit.mechanisms.validation import require_count

_EXPOSED = PrivacyProfile(
    (Composition(True, infinity_mass=chances.ALWAYS),),
    (Composition(False, infinity_mass=chances.ALWAYS),),
    "any two different inputs",
    ("An event releases its input without noise.",),
)


def event_profile(event: Any) -> PrivacyProfile:
    uses = merged(uses_in(event))
    parts = [(_PROFILES[type(use)](use), count) for use, count in uses if type(use) in _PROFILES]
    others = [(use, count) for use, count in uses if type(use) not in _PROFILES]
    if others:
        parts.append((by_renyi_divergence(others), 1))
    return composed(parts)


def _multiplied(kind: type[Noise], multiplier: Any) -> PrivacyProfile:
    return (
        account(kind(multiplier), 1.0) if require_non_negative("noise_multiplier", multiplier) else _EXPOSED
    )


def _discrete_laplace(event: Any) -> PrivacyProfile:
    # dp-accounting reads a rate of 0 as no noise, although by its formula that is infinite noise.
    if not require_non_negative("noise_parameter", event.noise_parameter):
        return _EXPOSED
    steps = require_count("sensitivity", event.sensitivity, 0, 2**53)
    return account(DiscreteLaplace(1 / event.noise_parameter), steps)


def _randomized_response(event: Any) -> PrivacyProfile:
    chance = require_chance("noise_parameter", event.noise_parameter)
    buckets = require_count("num_buckets", event.num_buckets, 1, 2**53)
    if chance == 0 and buckets > 1:
        return _EXPOSED
    epsilon = Fraction(math.log1p(buckets * (1 - chance) / chance) if buckets > 1 else 0)
    assumptions = (f"The input is one of {buckets} buckets, and any two of them are neighbours.",)
    return three_point_profile(
        epsilon, 1 - chance + chance / buckets, 1, "any two different inputs", assumptions
    )


def _poisson(event: Any) -> PrivacyProfile:
    rate = require_chance("sampling_probability", event.sampling_probability)
    for use, _ in uses_in(event.event):
        if type(use) not in _MAY_BE_SAMPLED:
            raise UsageError(f"cannot account for Poisson sampling of a {type(use).__name__}")
    inner = event_profile(event.event if rate else dp.NoOpDpEvent())
    return poisson_profile(inner, rate) if rate else inner


def _allocation(event: Any) -> PrivacyProfile:
    """Joining k of t steps is no worse than joining one in each of k parts (Feldman and Shenfeld, 2026)."""
    if type(event.event) is not dp.GaussianDpEvent:
        raise UsageError(f"cannot account for random allocation of a {type(event.event).__name__}")
    steps = require_count("num_steps", event.num_steps, 1, MAX_EPOCH_STEPS)
    joined = require_count("num_selected", event.num_selected, 0, steps)
    step = event_profile(event.event if joined else dp.NoOpDpEvent())
    if not joined or step.least_delta:
        return step
    bins, longer = divmod(steps, joined)
    said = f"A record joins {joined:,} of {steps:,} steps, accounted as one in each of {joined:,} epochs."
    parts = ((bins, joined - longer), (bins + 1, longer))
    whole = composed((allocation_profile(step, size, size, said), count) for size, count in parts if count)
    return whole if joined in (1, steps) else replace(whole, _attained=(Composition(False),))


_MAY_BE_SAMPLED: dict[type, Callable[[Any], PrivacyProfile]] = {
    dp.GaussianDpEvent: lambda event: _multiplied(Gaussian, event.noise_multiplier),
    dp.LaplaceDpEvent: lambda event: _multiplied(Laplace, event.noise_multiplier),
    dp.dp_event.DiscreteLaplaceDpEvent: _discrete_laplace,
    dp.NonPrivateDpEvent: lambda _: _EXPOSED,
}
_PROFILES: dict[type, Callable[[Any], PrivacyProfile]] = {
    **_MAY_BE_SAMPLED,
    dp.RandomizedResponseDpEvent: _randomized_response,
    dp.PoissonSampledDpEvent: _poisson,
    dp.dp_event.MixtureOfGaussiansDpEvent: mixture_profile,
    dp.dp_event.TruncatedSubsampledGaussianDpEvent: mixture_profile,
}
if hasattr(dp.dp_event, "RandomAllocationDpEvent"):  # new in dp-accounting 0.7
    _PROFILES[dp.dp_event.RandomAllocationDpEvent] = _allocation


_SHARES_OF_ADVANTAGE = (0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1, 0.05, 0.02)
_SMALL_DELTAS = tuple(10.0**-digits for digits in range(2, 13))


def event_claim(event: Any) -> Claim:
    profile, uses = event_profile(event), uses_in(event)
    if profile.epsilon(1 - 1e-9) == math.inf:
        raise UsageError(f"the event promises no privacy, so it is no claim: {event!r:.80}")
    if profile.advantage == 0:
        return ApproximateDP(0.0)
    if all(type(use) is dp.GaussianDpEvent for use, _ in uses):
        return GaussianDP(math.hypot(*(math.sqrt(count) / use.noise_multiplier for use, count in uses)))
    if all(type(use) is dp.ZCDpEvent and use.xi == 0 for use, _ in uses):
        return ZeroConcentratedDP(math.fsum(count * use.rho for use, count in uses))
    deltas = [profile.advantage * share for share in _SHARES_OF_ADVANTAGE]
    deltas += [delta for delta in (*_SMALL_DELTAS, 0.0) if delta < deltas[-1]]
    points = [(0.0, profile.advantage), *((profile.epsilon(delta), delta) for delta in deltas)]
    points = [(epsilon, delta) for epsilon, delta in points if epsilon < math.inf and delta < 1]
    # The name says how much is claimed, as a verdict covers these points and not the curve between them.
    return CurveDP(f"{len(points)} points on the curve of {event!r:.200}", tuple(points))
