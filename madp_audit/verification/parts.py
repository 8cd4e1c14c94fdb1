"""Checking a mechanism of the user's own against itself.

The accountant reads `parts()`, and the tests of the law read `ranks`. Nothing else ties the two together.
Here the draws give the curve delta(epsilon) twice more: by the mechanism's own density, and by an attack.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from madp_audit.accounting import PrivacyProfile
from madp_audit.auditing.config import AuditConfig
from madp_audit.auditing.declarations.conformance import lists_outputs
from madp_audit.auditing.declarations.probing import LawTest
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
_DENSITY_SHARE, _DRAWS_FOR_STEPS = 0.25, 32
_STRETCHES, _ROWS_STRETCHED = (3, 10, 100, 10_000), 256
# Below this, a density that was computed before its logarithm has lost digits.
_UNDERFLOW = (-760.0, -690.0)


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
    found = _against_density(law, test, test.ledger.draw(_DENSITY_SHARE)) or _in_far_tails(law, profile, test)
    if found:
        return PartsCheck(found)
    epsilons = sorted({0.0, *(own for delta in _DELTAS if (own := profile.epsilon(delta)) < math.inf)})
    allowed = {epsilon: profile.delta(epsilon) for epsilon in epsilons}
    terms = [*_by_density(law, test, config, epsilons), *_by_attack(test)]
    level, doubt = test.ledger.draw(1 - _DENSITY_SHARE, tests=len(terms)), None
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


def _against_density(law: Mechanism, test: LawTest, alpha: float) -> str | None:
    """In words, how the draws contradict `log_density`, which `ranks` need not agree with.

    One step of Barker's (1965) sampler from a draw that has this density is reversible, so it leads uphill as
    often as downhill. The proposal moves one coordinate by a difference between draws that are not tested.
    """
    if lists_outputs(law) or test.draws <= 2 * _DRAWS_FOR_STEPS:
        return None
    rng, up, down = np.random.default_rng(0), 0, 0
    spare = test.samples[0][:_DRAWS_FOR_STEPS].reshape(_DRAWS_FOR_STEPS, -1)
    for x, draws in zip(test.inputs, [test.samples[0][_DRAWS_FOR_STEPS:], *test.samples[1:]], strict=True):
        proposed, count = draws.reshape(len(draws), -1).copy(), len(draws)
        places, (first, second) = (
            rng.integers(spare.shape[1], size=count),
            rng.integers(len(spare), size=(2, count)),
        )
        proposed[np.arange(count), places] += spare[first, places] - spare[second, places]
        with np.errstate(all="ignore"):
            rise = law.log_density(proposed.reshape(draws.shape), x) - law.log_density(draws, x)
        if not np.isfinite(rise).all():  # on a bounded or scaled support, rounding breaks the symmetry
            return None
        taken = rise[rng.random(count) < special.expit(rise)]
        up, down = up + int((taken > _ROUNDING_FAR_OUT).sum()), down + int((taken < -_ROUNDING_FAR_OUT).sum())
    if not up + down or 2 * special.bdtr(min(up, down), up + down, 0.5) > alpha:
        return None
    return f"the draws are {'narrower' if down > up else 'wider'} than the mechanism's own log_density says"


def _in_far_tails(law: Mechanism, profile: PrivacyProfile, test: LawTest) -> str | None:
    """In words, how the density breaks a pure guarantee of the parts where no draw would reach."""
    pure, draws = profile.epsilon(0.0), test.samples[0][:_ROWS_STRETCHED]
    for stretch in () if pure == math.inf or lists_outputs(law) else _STRETCHES:
        with np.errstate(all="ignore"):
            first, second = (
                law.log_density(draws[0] + stretch * (draws - draws[0]), x) for x in test.inputs[:2]
            )
            exact = np.isfinite(first - second) & ~((_UNDERFLOW[0] < first) & (first < _UNDERFLOW[1]))
            loss = np.abs(first - second)[exact].max(initial=0.0)
        if loss > pure * (1 + _ROUNDING_FAR_OUT) + _ROUNDING:
            allowed = f"its parts() allows {upper_text(pure)}"
            return f"the mechanism's density has a loss of {lower_text(loss)} in the tails, but {allowed}"
    return None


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
