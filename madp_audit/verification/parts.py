"""Checking a mechanism of the user's own against itself.

The accountant reads `parts()`, and the tests of the law read `ranks`. Nothing else ties the two together.
Here the draws give the curve delta(epsilon) twice more: by the mechanism's own density, and by an attack.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from madp_audit.accounting import PrivacyProfile
from madp_audit.auditing.config import AuditConfig
from madp_audit.auditing.declarations.law import LawTest
from madp_audit.auditing.statistics.bounds import Floats
from madp_audit.mechanisms import Mechanism
from madp_audit.neighbours.values import identity
from madp_audit.text import lower_text, shortened, upper_text

# The curve is compared at 0, and where these shares of the draws' losses should lie above epsilon.
_DELTAS = (0.03, 1e-3, 1e-5, 0.0)
# On a large input, rounding moves the loss more, and puts a few draws on the wrong side of a jump.
_ROUNDING, _ROUNDING_FAR_OUT = 1e-6, 1e-3
# A doubt only withholds a proof, so it needs no exact level: 5% and four standard errors will do.
_SLACK, _ERRORS, _FEWEST_HITS = 1.05, 4.0, 10


@dataclass(frozen=True)
class PartsCheck:
    """contradiction: the draws certify more loss than the parts allow. doubt: they suggest it.

    overstated: the parts lose more than the mechanism does on its worst pair, so they give no counterexample.
    """

    contradiction: str | None = None
    doubt: str | None = None
    overstated: bool = False


def check_parts(law: Mechanism, profile: PrivacyProfile, test: LawTest, config: AuditConfig) -> PartsCheck:
    """Compare `profile`, which comes from the law's parts, with the draws on every pair that ran."""
    if not test.samples:
        return PartsCheck()
    epsilons = sorted({0.0, *(own for delta in _DELTAS if (own := profile.epsilon(delta)) < math.inf)})
    allowed = {epsilon: profile.delta(epsilon) for epsilon in epsilons}
    terms = [*_by_density(law, test, config, epsilons), *_by_attack(test)]
    level, doubt = test.ledger.draw(tests=len(terms)), None
    for pair, epsilon, values, span in terms:
        first, second = (shortened(repr(x)) for x in pair)
        where = f"at epsilon {epsilon:.4g} on the inputs {first} and {second}"
        limit = f"parts() allows {upper_text(allowed[epsilon])}"
        if (least := _least_mean(values, span, level)) > allowed[epsilon]:
            return PartsCheck(f"the mechanism has delta >= {lower_text(least)} {where}, but its {limit}")
        if values.mean() - _ERRORS * _error(values) > _SLACK * allowed[epsilon]:
            seems = f"The mechanism seems to have delta {values.mean():.3g} {where}, but its {limit}"
            doubt = doubt or f"{seems}, so it gives no upper bound. More samples would settle it."
    worst = set(map(identity, law.worst_pair()))
    reached = [
        values
        for pair, epsilon, values, span in terms
        if epsilon == 0 and span == 1 and set(map(identity, pair)) == worst
    ]
    most = max((values.mean() + _ERRORS * _error(values) for values in reached), default=math.inf)
    return PartsCheck(doubt=doubt, overstated=_SLACK * most < profile.delta_bounds(0.0).lower)


# A pair, an epsilon, independent values whose mean is at most delta there, and the width of their range.
_Terms = tuple[tuple[Any, Any], float, Floats, float]


def _by_density(
    law: Mechanism, test: LawTest, config: AuditConfig, epsilons: list[float]
) -> Iterator[_Terms]:
    """Delta is E[(1 - e^(epsilon - L))+] for the privacy loss L."""
    for x, draws in zip(test.inputs, test.samples, strict=True):
        far_out = not any(x is own for pair in (test.inputs[:2], *config.pairs) for own in pair)
        for other in _partners(law, x, [(test.inputs[0], test.inputs[1]), *config.pairs]):
            with np.errstate(all="ignore"):
                loss = law.log_density(draws, x) - law.log_density(draws, other)
                for epsilon in epsilons:
                    excess = -np.expm1(epsilon + _ROUNDING - loss)
                    # A draw to which the density gives no chance on its own input contradicts it too.
                    values = np.where(np.isnan(excess), 1.0, excess.clip(0))
                    yield (x, other), epsilon, values - _ROUNDING_FAR_OUT * far_out, 1.0


def _partners(law: Mechanism, x: Any, pairs: list[tuple[Any, Any]]) -> list[Any]:
    """The inputs that `x` was paired with; for a probe, those as far from it as the first pair is apart."""
    own = [pair[1 - side] for pair in pairs for side in (0, 1) if pair[side] is x]
    if own:
        return list({id(other): other for other in own}.values())
    try:
        step = np.subtract(pairs[0][1], pairs[0][0])
        moved = [np.add(x, sign * step) for sign in (1, -1)]
        moved = [other if isinstance(x, np.ndarray) else other.tolist() for other in moved]
        return [other for other in moved if law.are_neighbours(x, other)]
    except (TypeError, ValueError):
        return [other for other in pairs[0] if law.are_neighbours(x, other)]


def _by_attack(test: LawTest) -> Iterator[_Terms]:
    """The advantage of a linear rule from half of the draws, in case the density leaves something out."""
    first, second = (side.reshape(len(side), -1) for side in test.samples[:2])
    if first.dtype.kind != "f" or (half := len(first) // 2) < 2:
        return
    with np.errstate(all="ignore"):
        means = [side[:half].mean(axis=0) for side in (first, second)]
        weights = np.nan_to_num(
            (means[0] - means[1]) / (first[:half].var(axis=0) + second[:half].var(axis=0))
        )
        guesses = [(side[half:] - (means[0] + means[1]) / 2) @ weights > 0 for side in (first, second)]
    yield (test.inputs[0], test.inputs[1]), 0.0, guesses[0].astype(float) - guesses[1], 2.0


def _error(values: Floats) -> float:
    """The standard error of the mean. Where few values are above 0, that of a few more."""
    return math.sqrt(values.var() / len(values)) + _FEWEST_HITS / _ERRORS / len(values)


def _least_mean(values: Floats, span: float, alpha: float) -> float:
    """The true mean is below this with chance at most alpha. The values lie in a range of width `span`."""
    count, nats = len(values), math.log(4 / alpha)
    if count < 2:
        return -math.inf
    # Empirical Bernstein: Maurer and Pontil (2009), Theorem 4.
    spread = math.sqrt(2 * values.var(ddof=1) * nats / count) + 7 * span * nats / (3 * (count - 1))
    # Markov's inequality, which refutes a delta of 0 by a single draw.
    markov = float(values.mean()) * alpha / 2 if values.min() == 0 and span == 1 else -math.inf
    return max(float(values.mean()) - spread, markov)
