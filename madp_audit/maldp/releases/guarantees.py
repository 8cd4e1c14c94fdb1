"""From a distance between releases to what the accountant proves for it."""

import numpy as np

from learners import AddNoise, Aux, Model
from learners.arrays import Floats
from learners.releases import term_factors
from learners.surveys import Channel
from madp_audit.accounting import PrivacyProfile, account, profile_of
from madp_audit.accounting.accountant import attained_only_by
from madp_audit.errors import UsageError
from madp_audit.maldp.one_bit import OneBit
from madp_audit.mechanisms import Additive, DiscreteGaussian, Gaussian, Noise, Piecewise, PrivUnitG

# The randomisers that spend the whole budget on one coordinate.
SingleValue = Piecewise | OneBit

# Far above the rounding error of a summed distance, and far below the calibration's own margin.
_ROUNDED_UP = 1 + 1e-10
_NO_NOISE = "this learner adds no noise that the accountant knows, so nothing is guaranteed"
_SCOPE_OF_BOUND = (
    "The bound covers one episode's releases for every pair of neighbouring trajectories, given aux: "
    "what the server had learnt before that user."
)


def law_of(aux: Aux) -> Noise | SingleValue:
    """The very object that the learner samples from."""
    randomiser = aux.randomiser
    law = randomiser.noise if isinstance(randomiser, AddNoise) else getattr(randomiser, "mechanism", None)
    if not isinstance(law, Noise | SingleValue):
        raise UsageError(_NO_NOISE)
    return law


def norm_of(aux: Aux) -> int:
    return 2 if isinstance(law_of(aux), Gaussian | DiscreteGaussian) else 1


def profile_within(aux: Aux, distance: float, coordinates: int) -> PrivacyProfile:
    """Upper bounds for releases at most `distance` apart. No trajectories need meet its lower ones."""
    law = law_of(aux)
    if not distance:
        return account(Gaussian(1.0), 0.0)
    if not isinstance(law, Noise):
        # The one coordinate that is sent is picked without regard to the data.
        return profile_of(law)
    rounded = distance if distance == 1 else distance * _ROUNDED_UP
    return account(law, rounded, norm=f"l{norm_of(aux)}", shape=(coordinates,))


def profile_of_pair(
    aux: Aux, distance: float, coordinates: int, shifts: Floats, caveats: tuple[str, ...] = ()
) -> PrivacyProfile:
    """Upper bounds for all pairs within `distance`, and lower ones for the pair with these `shifts` alone.

    The farthest pair need not be the worst at every delta, and it need not spread its distance in the worst
    way. So neither profile would do for both sides.
    """
    law = law_of(aux)
    dominating = profile_within(aux, distance, coordinates)
    noise = law if isinstance(law, Noise) else None  # The accountant cannot mix over a picked coordinate.
    return on_audited_pair(dominating, noise, shifts, caveats)


def on_audited_pair(
    dominating: PrivacyProfile, noise: Noise | None, shifts: Floats, caveats: tuple[str, ...]
) -> PrivacyProfile:
    scope = " ".join([_SCOPE_OF_BOUND, *caveats])
    return attained_only_by(dominating, noise, shifts, pair="the two audited trajectories", assumption=scope)


def channel_law(channel: Channel, width: int, users: int = 1) -> PrivUnitG | Additive:
    """The mechanism that hides a vector of `width` coordinates, or the sum of that many `users`' vectors."""
    randomiser = channel.randomiser
    if isinstance(randomiser, PrivUnitG):
        return randomiser
    noise = getattr(randomiser, "noise", None)
    if not isinstance(noise, Noise):
        raise UsageError(_NO_NOISE)
    return Additive(noise, group_distance(noise, users, width), norm=f"l{channel.norm}", shape=(width,))


def group_distance(noise: Noise | SingleValue, users: int, coordinates: int) -> float:
    """How far the sum of several statistics can move, in units of one's distance. Each is rounded alone."""
    return users + (users - 1) * coordinates * getattr(noise, "grid", 0.0)


def distance_for_any_aux(aux: Aux, calibration: str) -> float:
    """A bound that holds in every episode, whatever the server has learnt by then."""
    if calibration == "exact":
        return 1.0
    caps = np.arange(aux.model.horizon)  # the planner clips V to the number of steps that are left
    widths = np.outer(caps**2, _term_widths(aux.model)).repeat(aux.model.agents)
    return float(np.linalg.norm(widths, norm_of(aux)))


def _term_widths(model: Model) -> Floats:
    """How far each regression term can move while V stays in [0, 1], by interval arithmetic."""
    low = np.append(model.features.clip(max=0).sum(axis=2).min(axis=(0, 1)), 0.0)
    high = np.append(model.features.clip(min=0).sum(axis=2).max(axis=(0, 1)), 1.0)
    first, second = term_factors(model.dim)
    products = np.array([left[first] * right[second] for left in (low, high) for right in (low, high)])
    return np.asarray(products.max(axis=0) - np.where(first == second, 0.0, products.min(axis=0)))
