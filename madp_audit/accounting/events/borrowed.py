"""Events whose upper bound comes from dp-accounting's own accountants. They have no lower bound here."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce
from operator import or_
from typing import Any

import dp_accounting as dp
import numpy as np

from madp_audit.accounting.composition import Composition
from madp_audit.accounting.covers import UNBOUNDED, covering, epsilon_ladder
from madp_audit.accounting.events.restating import in_floats, standardised
from madp_audit.accounting.events.sampling import OF_SAMPLES
from madp_audit.accounting.events.tree import Uses
from madp_audit.accounting.profile import Change, PrivacyProfile
from madp_audit.errors import UsageError

# The first that fits is used. Randomized response has the last two, and replacing a record is the harder one.
_RELATIONS = {
    Change.ADDED_OR_REMOVED: dp.NeighboringRelation.ADD_OR_REMOVE_ONE,
    Change.REPLACED: dp.NeighboringRelation.REPLACE_ONE,
    Change.BLANKED: dp.NeighboringRelation.REPLACE_SPECIAL,
}
_WORDS = {
    Change.ADDED_OR_REMOVED: "added or removed",
    Change.REPLACED: "replaced; noise multipliers are per that change",
    Change.BLANKED: "replaced by a blank one",
}
_ORDERS = np.concatenate([np.arange(11, 110) / 10, np.arange(11, 64), np.arange(64, 257, 16), [512, 1024]])
MOST_SHIFT = 30  # standard deviations
LARGEST_EPSILON = 700.0  # dp-accounting takes e^epsilon


def by_loss_distribution(event: Any) -> PrivacyProfile:
    """One use of a Gaussian mixture or of truncated sampling. Its composition is left to this package."""
    with _refusals_named([(event, 1)]):
        event, shift = standardised(event)
        if shift > MOST_SHIFT:
            raise UsageError(
                f"{type(event).__name__} is past the limit of {MOST_SHIFT} standard deviations of shift"
            )
        top = min(max(shift * (shift / 2 + 12), 1e-6), LARGEST_EPSILON)
        accountant = dp.pld.PLDAccountant(value_discretization_interval=top / 20_000).compose(event)
    epsilons = epsilon_ladder(top)
    deltas = np.asarray(accountant.get_delta(epsilons)) * (1 + 1e-6) + 1e-15
    return _profile(covering(epsilons, deltas), "PLDAccountant", OF_SAMPLES)


def by_renyi_divergence(uses: Uses) -> PrivacyProfile:
    """All the uses together, as they compose far better before their conversion to a curve than after."""
    with _refusals_named(uses):
        whole = in_floats(uses)
        accountants = {
            change: dp.rdp.RdpAccountant(_ORDERS.tolist(), _RELATIONS[change]) for change in _RELATIONS
        }
        supported = [change for change, each in accountants.items() if each.supports(whole)]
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
        epsilons = epsilon_ladder(top)
        log_deltas = (at_zero - (_ORDERS - 1) * epsilons[:, None]).min(axis=1)
        side = covering(epsilons, np.exp(np.minimum(log_deltas, 0)))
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


def _profile(side: Composition, source: str, changes: Change) -> PrivacyProfile:
    assumptions = (
        f"Between neighbours, one record is {_WORDS[next(iter(changes))]}.",
        f"dp-accounting's {source} gives the bound.",
    )
    return PrivacyProfile((side,), (Composition(False),), "the worst pair of inputs", assumptions, changes)
