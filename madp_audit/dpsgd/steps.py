"""The privacy of the steps that a training was seen to take, under the sampler that it was seen to use."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from madp_audit.accounting import PrivacyProfile, account, compose
from madp_audit.dpsgd.checks import Batches
from madp_audit.mechanisms import Gaussian

_MOST_SETTINGS = 12


def poisson_steps(settings: Sequence[tuple[float, float]]) -> PrivacyProfile:
    """The profile of steps that each have a noise multiplier and a rate.

    A schedule's many multipliers are rounded to a few: down for the upper bound, and up for the lower one.
    """
    multipliers = sorted({multiplier for multiplier, _ in settings})
    if len(multipliers) <= _MOST_SETTINGS:
        return _composed(settings)
    least, stride = multipliers[0], math.log(multipliers[-1] / multipliers[0]) / _MOST_SETTINGS
    above, below = (
        _composed([(least * math.exp(stride * way(math.log(m / least) / stride)), q) for m, q in settings])
        for way in (math.floor, math.ceil)
    )
    return replace(above, _attained=below._attained)


def _composed(settings: Sequence[tuple[float, float]]) -> PrivacyProfile:
    return compose(
        *(
            account(Gaussian(multiplier), 1.0, times=count, sampling="poisson", rate=rate)
            for (multiplier, rate), count in Counter(settings).items()
        )
    )


def other_steps(multipliers: Sequence[float], batches: Batches) -> tuple[PrivacyProfile, str]:
    """The profile of steps whose batches are not the accounted Poisson samples, and on what terms."""
    steps, epoch, repeats = len(multipliers), batches.epoch_steps, batches.most_repeats
    if epoch is None:
        mu = repeats * math.hypot(*(1 / multiplier for multiplier in multipliers))
        profile = account(Gaussian(1 / mu), 1.0)
        return replace(profile, _attained=compose()._attained), "with no gain from sampling"
    # Shuffling bounds any order from above. From below, it holds only for batches of one size.
    above, below = (
        account(Gaussian(multiplier), 1.0, times=steps, sampling="shuffle", rate=1 / epoch)
        for multiplier in (min(multipliers), max(multipliers))
    )
    attained = (below if batches.has_fixed_size else compose())._attained
    return replace(above, _attained=attained), "in epochs that read each record once"
