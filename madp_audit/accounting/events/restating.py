"""Events with their numbers checked, in the forms that dp-accounting's accountants read rightly."""

from typing import Any

import dp_accounting as dp
import numpy as np

from madp_audit.accounting.events.tree import Uses, uses_in
from madp_audit.claims import require_non_negative
from madp_audit.errors import UsageError
from madp_audit.mechanisms.validation import require_count, require_numbers, require_positive

MAX_RECORDS = 2**53
# dp-accounting takes a loss within 1e-8 of log(1 - chance) to be that limit, and so loses the whole curve.
LEAST_MIXTURE_CHANCE = 1e-7


def require_chance(name: str, value: Any) -> float:
    if require_non_negative(name, value) > 1 or 0 < value < 1e-75:
        raise UsageError(f"{name} must be 0, or from 1e-75 to 1, not {value!r}")
    return float(value)


def in_floats(uses: Uses) -> Any:
    """Within a sample, `RdpAccountant` stops at a multiplier that is no float, and drops all other uses."""
    return dp.ComposedDpEvent([dp.SelfComposedDpEvent(_use_in_floats(use), count) for use, count in uses])


def _use_in_floats(event: Any) -> Any:
    if isinstance(event, dp.GaussianDpEvent):
        return dp.GaussianDpEvent(require_non_negative("noise_multiplier", event.noise_multiplier))
    if isinstance(event, dp.PoissonSampledDpEvent):
        return dp.PoissonSampledDpEvent(event.sampling_probability, in_floats(uses_in(event.event)))
    if isinstance(event, dp.SampledWithoutReplacementDpEvent):
        records = require_count("source_dataset_size", event.source_dataset_size, 1, MAX_RECORDS)
        taken = require_count("sample_size", event.sample_size, 0, records)
        return dp.SampledWithoutReplacementDpEvent(records, taken, in_floats(uses_in(event.event)))
    if isinstance(event, dp.dp_event.RepeatAndSelectDpEvent):
        return dp.dp_event.RepeatAndSelectDpEvent(in_floats(uses_in(event.event)), event.mean, event.shape)
    return event


def standardised(event: Any) -> tuple[Any, float]:
    """A Gaussian mixture or truncated sampling, and its largest shift in standard deviations."""
    if isinstance(event, dp.dp_event.MixtureOfGaussiansDpEvent):
        return _unit_mixture(event)
    truncated = dp.dp_event.TruncatedSubsampledGaussianDpEvent(
        require_count("dataset_size", event.dataset_size, 0, MAX_RECORDS),
        require_chance("sampling_probability", event.sampling_probability),
        require_count("truncated_batch_size", event.truncated_batch_size, 0, MAX_RECORDS),
        require_positive("noise_multiplier", event.noise_multiplier),
    )
    # In a full batch, the record pushes another one out.
    return truncated, 2 / truncated.noise_multiplier


def _unit_mixture(event: Any) -> tuple[Any, float]:
    """`PLDAccountant` places its thresholds to within 1e-6, whatever the scale of the noise."""
    noise = require_positive("standard_deviation", event.standard_deviation)
    shifts = require_numbers("sensitivities", event.sensitivities) / noise
    weights = require_numbers("sampling_probs", event.sampling_probs)
    if shifts.shape != weights.shape or not np.all(shifts >= 0):
        raise UsageError("a Gaussian mixture needs one sensitivity of at least 0 for each probability")
    if 0 < weights[shifts > 0].sum() < LEAST_MIXTURE_CHANCE:
        raise UsageError(
            f"a Gaussian mixture must move with a chance of at least {LEAST_MIXTURE_CHANCE:g}; "
            "for a rarer shift, use PoissonSampledDpEvent"
        )
    unit = dp.dp_event.MixtureOfGaussiansDpEvent(1.0, shifts.tolist(), weights.tolist())
    return unit, float(shifts.max(initial=0.0))
