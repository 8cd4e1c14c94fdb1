"""Amplification by shuffling, for users who each send one report from a local randomiser.

Each other user is, with some chance, a clone: their report is drawn as the changed user's might be on one
input or on the other (Feldman, McMillan and Talwar, 2021). The reports then reveal no more than how many
lean to each input.
"""

import math
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from madp_audit.accounting.accountant import profile_of
from madp_audit.accounting.composition import Composition, dominating_pair
from madp_audit.accounting.losses import Atoms, TabulatedLoss, log_total
from madp_audit.accounting.profile import PrivacyProfile
from madp_audit.claims import ApproximateDP
from madp_audit.errors import UsageError
from madp_audit.mechanisms import RandomizedResponse
from madp_audit.mechanisms.randomness import Floats
from madp_audit.mechanisms.validation import require_count

MAX_USERS, MAX_EPSILON = 10**9, 30
_MARGIN = 1 + 1e-5


def shuffled(randomiser: Any, users: int) -> PrivacyProfile:
    """Work out the privacy of reports that are shuffled before anyone reads them.

    Args:
        randomiser: What each user runs once on their own value: anything that `compose` takes, with a pure
            epsilon for any two values. Randomized response gains more than others.
        users: How many honest users send a report.

    Returns:
        The `PrivacyProfile` of the shuffled reports, when one user's value is replaced.

    Example:
        >>> round(shuffled(RandomizedResponse(4.0), users=10_000).epsilon(delta=1e-6), 2)
        0.41
    """
    users, local = require_count("users", users, 1, MAX_USERS), profile_of(randomiser)
    epsilon = local.epsilon(0.0)
    if epsilon > MAX_EPSILON:
        raise UsageError(f"shuffling needs a randomiser with a pure epsilon of at most {MAX_EPSILON}")
    if users == 1 or not epsilon:
        return local
    is_response = type(randomiser) is RandomizedResponse
    # The larger chance does not hold for every randomiser: see the errata of arXiv 2208.04591.
    clone = 2 / (1 + math.exp(epsilon)) if is_response else math.exp(-epsilon)
    # For a claim, the least private randomiser that meets it counts from below.
    answers = len(randomiser.values) if is_response else 2 * isinstance(randomiser, ApproximateDP)
    said = (
        f"All {users:,} users run the same randomiser once, on their own value and with fresh noise.",
        "Any two values are neighbours for it, and nobody sees a report before the shuffle.",
    )
    return PrivacyProfile(
        (_among_clones(epsilon, users - 1, clone),),
        _among_equals(epsilon, users - 1, answers) if answers else (Composition(False),),
        "one user whose value differs from that of all others",
        (*local.assumptions, *said),
    )


def _among_clones(epsilon: float, others: int, clone: float) -> Composition:
    from scipy.stats import binom

    # Fewer clones hide less, so each count is rounded down to one of a few.
    spread = math.sqrt(others * clone * (1 - clone)) + 1
    counts = np.unique(
        np.append(0, others * clone + spread * np.linspace(-11, 6, 171)).clip(0, others).round()
    )
    weights = np.diff(np.append(binom.cdf(counts - 1, others, clone), 1.0))
    top = min(epsilon, 24 * math.tanh(epsilon / 2) / math.sqrt(counts[1]))
    epsilons = np.unique([0.0, *np.geomspace(top / 300, top, 700)[:-1], top, epsilon])
    deltas = _MARGIN * weights @ _deltas(epsilon, counts[:, None], epsilons)
    deltas[-1] = 0
    return replace(dominating_pair(epsilons, deltas), largest=Fraction(epsilon), rho=epsilon**2 / 2)


def _deltas(epsilon: float, clones: Floats, epsilons: Floats) -> Floats:
    """Delta at each of `epsilons`, given the number of clones, of which each leans either way evenly."""
    from scipy.stats import binom

    own, other, growth = 1 / (1 + math.exp(-epsilon)), 1 / (1 + math.exp(epsilon)), np.exp(epsilons)
    gain, loss = own - growth * other, growth * own - other
    # The loss is above epsilon from this many reports on that lean to the first input.
    least = np.floor((clones + 1) * loss / (gain + loss)) + 1
    return np.maximum(
        gain * binom.pmf(least - 1, clones, 0.5) + (gain - loss) * binom.sf(least - 1, clones, 0.5), 0
    )


def _among_equals(epsilon: float, others: int, answers: int) -> tuple[Composition, ...]:
    """The count of one answer under randomized response, when no other user holds it."""
    from scipy.stats import binom

    lie = 1 / (math.exp(epsilon) + answers - 1)
    reach = 14 * math.sqrt(others * lie) + 40
    counts = np.arange(max(math.floor(others * lie - reach), 0), min(others * lie + reach, others + 1) + 0.5)
    log_masses = binom.logpmf(counts, others + 1, lie)
    # The likelihood ratio is linear in the count.
    losses = np.log1p(math.expm1(epsilon) * (counts - (others + 1) * lie) / ((others + 1) * (1 - lie)))
    log_masses -= max(log_total(log_masses), 0.0)
    ways = (Atoms.of(losses / _MARGIN, log_masses + losses), Atoms.of(-losses / _MARGIN, log_masses))
    return tuple(
        Composition(False, ((TabulatedLoss(way, way), 1),), Fraction(way.losses[-1])) for way in ways
    )
