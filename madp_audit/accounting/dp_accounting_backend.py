"""Upper bounds from dp-accounting's own accountants, for the events that have no accounting here.

Events are first flattened, checked and restated in the forms that those accountants read rightly.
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

from madp_audit.accounting.composition import UNBOUNDED, Composition, dominating_pair, epsilon_grid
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
# dp-accounting takes a loss within 1e-8 of log(1 - chance) to be that limit, and so loses the whole curve.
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
    """Rescale a mixture to unit noise, as `PLDAccountant` places thresholds to within 1e-6 at any scale."""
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
LARGEST_EPSILON = 700.0  # dp-accounting takes e^epsilon


def by_loss_distribution(event: Any) -> PrivacyProfile:
    """The profile of one Gaussian mixture or truncated sampling, from `PLDAccountant`."""
    with _refusals_named([(event, 1)]):
        event, shift = standardised(event)
        if shift > MOST_SHIFT:
            raise UsageError(
                f"{type(event).__name__} is past the limit of {MOST_SHIFT} standard deviations of shift"
            )
        top = min(max(shift * (shift / 2 + 12), 1e-6), LARGEST_EPSILON)
        accountant = dp.pld.PLDAccountant(value_discretization_interval=top / 20_000).compose(event)
    epsilons = epsilon_grid(top)
    deltas = np.asarray(accountant.get_delta(epsilons)) * (1 + 1e-6) + 1e-15
    return _profile(dominating_pair(epsilons, deltas), "PLDAccountant", OF_SAMPLES)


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
