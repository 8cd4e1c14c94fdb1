"""Upper bounds from dp-accounting's own accountants, for the events that have no accounting here.

Events are first flattened, checked and restated in the forms that those accountants read rightly.

dp-accounting 0.6 understates the loss of some events, so they are restated or refused before it sees them:

- Several Gaussian uses on one sample, with a multiplier that is no `float`, such as `2`. What dp-accounting
  does: `RdpAccountant` counts one use. Here: Multipliers are made floats.
- A mixture with a tiny standard deviation. What dp-accounting does: `PLDAccountant` places thresholds to
  within an absolute 1e-6. Here: It is accounted here, at a standard deviation of 1.
- A mixture that moves with a chance of 1e-8 or less. What dp-accounting does: `PLDAccountant` reads it as
  still. Here: Refused below 1e-7.
"""

import math
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce
from operator import or_
from typing import Any

import cloudpickle
import dp_accounting as dp
import numpy as np
from scipy import stats

from madp_audit.accounting.composition import UNBOUNDED, Composition, dominating_pair, epsilon_grid
from madp_audit.accounting.mixtures import Mixture, dominating_mixtures
from madp_audit.accounting.profile import MAX_USES, PrivacyProfile, Relation
from madp_audit.accounting.subsampling import OF_SAMPLES
from madp_audit.claims import require_non_negative
from madp_audit.errors import UsageError
from madp_audit.mechanisms.validation import require_count, require_numbers, require_positive

Uses = list[tuple[Any, int]]


def uses_in(event: Any, times: int = 1) -> Uses:
    """The single events that a nested event stands for, each with its count."""
    if isinstance(event, dp.SelfComposedDpEvent):
        return uses_in(event.event, times * require_count("an event's count", event.count, 0, MAX_USES))
    if isinstance(event, dp.ComposedDpEvent):
        return [use for part in event.events for use in uses_in(part, times)]
    return [] if isinstance(event, dp.NoOpDpEvent) or not times else [(event, times)]


def merged(uses: Uses) -> Uses:
    """Each distinct event once. One that holds a list has no hash, and long arrays print alike."""
    events: dict[bytes, Any] = {}
    counts: Counter[bytes] = Counter()
    for use, count in uses:
        key = cloudpickle.dumps(use)
        events[key] = use
        counts[key] += count
    return [(use, counts[key]) for key, use in events.items()]


MAX_RECORDS = 2**53
# A rarer shift's loss would drown in the rounding of the mixture's masses.
LEAST_MIXTURE_CHANCE = 1e-7


def require_chance(name: str, value: Any) -> float:
    if require_non_negative(name, value) > 1 or 0 < value < 1e-75:
        raise UsageError(f"{name} must be 0, or from 1e-75 to 1, not {value!r}")
    return float(value)


def in_floats(uses: Uses) -> Any:
    """Restate `uses` as one event whose noise multipliers are floats.

    Within a sample, `RdpAccountant` stops at a multiplier that is no float, and drops all other uses.
    """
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
    """Check a Gaussian mixture or truncated sampling, and give it with its largest shift in deviations."""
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
    """Check a mixture, and rescale it to unit noise."""
    noise = require_positive("standard_deviation", event.standard_deviation)
    shifts = require_numbers("sensitivities", event.sensitivities) / noise
    weights = require_numbers("sampling_probs", event.sampling_probs)
    if shifts.shape != weights.shape or not np.all(shifts >= 0):
        raise UsageError("a Gaussian mixture needs one sensitivity of at least 0 for each probability")
    if not np.all(weights >= 0) or not math.isclose(weights.sum(), 1):
        raise UsageError("a Gaussian mixture's probabilities must be at least 0 and add up to 1")
    if 0 < weights[shifts > 0].sum() < LEAST_MIXTURE_CHANCE:
        raise UsageError(
            f"a Gaussian mixture must move with a chance of at least {LEAST_MIXTURE_CHANCE:g}; "
            "for a rarer shift, use PoissonSampledDpEvent"
        )
    unit = dp.dp_event.MixtureOfGaussiansDpEvent(1.0, shifts.tolist(), weights.tolist())
    return unit, float(shifts.max(initial=0.0))


# The first that fits is used. Randomized response has the last two, and replacing a record is the harder one.
_RELATIONS = {
    Relation.ADDED_OR_REMOVED: dp.NeighboringRelation.ADD_OR_REMOVE_ONE,
    Relation.REPLACED: dp.NeighboringRelation.REPLACE_ONE,
    Relation.BLANKED: dp.NeighboringRelation.REPLACE_SPECIAL,
}
_WORDS = {
    Relation.ADDED_OR_REMOVED: "added or removed",
    Relation.REPLACED: "replaced; noise multipliers are per that change",
    Relation.BLANKED: "replaced by a blank one",
}
_ORDERS = np.concatenate([np.arange(11, 110) / 10, np.arange(11, 64), np.arange(64, 257, 16), [512, 1024]])
MOST_SHIFT = 30  # standard deviations


def mixture_profile(event: Any) -> PrivacyProfile:
    """The profile of one Gaussian mixture or truncated sampling, by the pairs that `PLDAccountant` uses.

    The two directions are kept apart. Joining them before composing would up to double epsilon.
    """
    with _refusals_named([(event, 1)]):
        event, shift = standardised(event)
        if shift > MOST_SHIFT:
            raise UsageError(
                f"{type(event).__name__} is past the limit of {MOST_SHIFT} standard deviations of shift"
            )
        if isinstance(event, dp.dp_event.MixtureOfGaussiansDpEvent):
            cases = [(1.0, Mixture(event.sensitivities, event.sampling_probs), Mixture())]
        else:
            cases = _truncated_cases(event)
    moves = any(shift for chance, present, _ in cases if chance for shift, _ in present.parts)
    sides = dominating_mixtures(cases) if moves else (Composition(True),)
    assumptions = (f"Between neighbours, one record is {_WORDS[Relation.ADDED_OR_REMOVED]}.",)
    return PrivacyProfile(sides, (Composition(False),), "the worst pair of inputs", assumptions, OF_SAMPLES)


def _truncated_cases(event: Any) -> list[tuple[float, Mixture, Mixture]]:
    """Either the other records leave room in the batch, or they fill it and the record may push one out."""
    records, rate, most = event.dataset_size, event.sampling_probability, event.truncated_batch_size
    if not (records and rate and most):
        return []
    shift, full = 1 / event.noise_multiplier, float(stats.binom.sf(most - 1, records - 1, rate))
    cases = [(1 - full, Mixture((0.0, shift), (1 - rate, rate)), Mixture())]
    if full:
        kept = min(float(stats.binom.sf(most, records, rate)) / full * most / records, 1.0)
        present, without = (Mixture((0.0, sign * 2 * shift), (1 - kept, kept)) for sign in (1, -1))
        cases.append((full, present, without))
    return cases


def by_renyi_divergence(uses: Uses) -> PrivacyProfile:
    """The profile of all the uses, from `RdpAccountant`. They compose best before their conversion."""
    with _refusals_named(uses):
        whole = in_floats(uses)
        accountants = {
            relation: dp.rdp.RdpAccountant(_ORDERS.tolist(), _RELATIONS[relation]) for relation in _RELATIONS
        }
        supported = [relation for relation, each in accountants.items() if each.supports(whole)]
        if not supported:
            raise UsageError(f"cannot account for {_names(uses)} under any one neighbour relation")
        divergences = accountants[supported[0]].compose(whole).rdp
    if not np.all(divergences >= -1e-12):
        raise UsageError(f"the event has no valid Renyi divergence: {uses[0][0]!r:.80}")
    # Canonne, Kamath and Steinke (2020), with room for the rounding in dp-accounting's series.
    divergences = divergences * (1 + 1e-9) + 1e-12 + 1e-14 * sum(count for _, count in uses)
    at_zero = (_ORDERS - 1) * (divergences + np.log1p(-1 / _ORDERS)) - np.log(_ORDERS)
    top, side = float(((at_zero + 70) / (_ORDERS - 1)).min()), UNBOUNDED
    if top < math.inf:
        epsilons = epsilon_grid(top)
        log_deltas = (at_zero - (_ORDERS - 1) * epsilons[:, None]).min(axis=1)
        side = dominating_pair(epsilons, np.exp(np.minimum(log_deltas, 0)))
    return _profile(side, "RdpAccountant", reduce(or_, supported))


@contextmanager
def _refusals_named(uses: Uses) -> Iterator[None]:
    try:
        yield
    except UsageError:
        raise
    except (ValueError, TypeError, ArithmeticError, RecursionError) as error:
        raise UsageError(f"dp-accounting refuses this {_names(uses)}: {error}") from error


def _names(uses: Uses) -> str:
    return ", ".join(sorted({type(event).__name__ for event, _ in uses}))


def _profile(side: Composition, source: str, relations: Relation) -> PrivacyProfile:
    assumptions = (
        f"Between neighbours, one record is {_WORDS[next(iter(relations))]}.",
        f"dp-accounting's {source} gives the bound.",
    )
    return PrivacyProfile((side,), (Composition(False),), "the worst pair of inputs", assumptions, relations)
