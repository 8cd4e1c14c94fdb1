"""Choosing the events whose leaks a baseline keeps. A poor choice costs power only.

A waiver covers the leak that the baseline holds, with or without a declaration. Since no violation fails such
a claim, the baseline watches more:

- Beside the advantage, it keeps the events with the largest p - e^epsilon q at the claimed epsilon, and at 1
  and 3 above it. They show a leak that is rare but gives much away. With `floats = "fail"` a second set may
  read float bits.
- The snapshot has up to 16 numbers, the sum, the extremes and the lowest bit, and 64 suggested inputs.
- The search does not stop at the first violation, so that it finds the worst pair.

An advantage that is all but 1 cannot be seen to rise. There the check fails on any change of the outputs,
unless the advantage fell or the noise only spread out.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from madp_audit.auditing.attacks import Attack, AttackSet
from madp_audit.auditing.attacks.columns import Column, Fact
from madp_audit.auditing.binning import Gaps, cell_counts, resolution_of
from madp_audit.auditing.events import Event
from madp_audit.auditing.outcomes import Outcomes
from madp_audit.auditing.selection.candidate import thresholds
from madp_audit.auditing.statistics.bounds import Floats
from madp_audit.documents import plain
from madp_audit.neighbours.inputs import encode_input
from madp_audit.regression.drift import is_steady, unsteady_columns
from madp_audit.regression.leak import Leak
from madp_audit.regression.runner import Pair, Sampler

_MOST_DRAWS = 50_000
_CUTS = 63
# In standard errors: the doubt on an excess at a positive epsilon, and on a score that is not plain.
_CAUTION_IF_RARE, _CAUTION_IF_INTRICATE = 3.0, 1.5


class Measure(NamedTuple):
    """What an event is chosen for: the largest excess at `epsilon`, with or without reading float bits."""

    epsilon: float = 0.0
    on_bits: bool = False


class ChosenLeak(NamedTuple):
    merit: float
    event: Event
    swapped: bool


def choose_leaks(
    sampler: Sampler, pairs: Sequence[Pair], known: Sequence[Attack], measures: Sequence[Measure], draws: int
) -> list[Leak]:
    """The best event for each measure on any of the pairs, yet to be counted. `known` join the attacks."""
    best: dict[Measure, tuple[ChosenLeak, Pair]] = {}
    on_bits = any(measure.on_bits for measure in measures)
    for pair in pairs:
        sides = sampler.pair_outcomes(pair, min(draws, _MOST_DRAWS))
        with np.errstate(all="ignore"):
            for attack, values in _scored(sides, known, on_bits=on_bits):
                for measure in measures:
                    if measure.on_bits or not attack.on_bits:
                        choice = best_range(attack, values, measure.epsilon)
                        if measure not in best or choice.merit > best[measure][0].merit:
                            best[measure] = choice, pair
    return [_uncounted(measure, *best[measure]) for measure in measures]


def _scored(
    sides: tuple[Outcomes, Outcomes], known: Sequence[Attack], *, on_bits: bool
) -> Iterator[tuple[Attack, list[Floats]]]:
    """Each attack with its scores on both inputs, on draws that it was not fitted to."""
    attacks, drifting = AttackSet("report" if on_bits else "skip"), unsteady_columns(sides)
    training = attacks.training(sides, drifting=frozenset(map(str, drifting)))
    tried = sorted([*attacks.fit(training), *known], key=lambda attack: attack.fitted)
    # Outputs that never vary leave no attack, and still need an event.
    fallback = Attack(Fact("y is None"), fitted=False)
    for attack in [*(each for each in tried if is_steady(each.score, drifting)), fallback]:
        yield (
            attack,
            training.ratings(attack),
        )


def best_range(attack: Attack, values: list[Floats], epsilon: float) -> ChosenLeak:
    """The range of the score, or its complement, whose excess is the largest after a margin for luck."""
    if epsilon:
        edges = thresholds(values, attack.resolution)
    else:
        pooled = np.concatenate(values)
        resolution = resolution_of(pooled) if attack.resolution is None else attack.resolution
        edges = Gaps(pooled, resolution).even(_CUTS)
    starts, stops = np.triu_indices(len(edges) + 2, 1)
    # The last cell is that of a missing score, which is in no range.
    below = np.array([np.cumsum([0, *cell_counts(side, edges)[:-1]]) / len(side) for side in values])
    inside = below[:, stops] - below[:, starts]
    chances = np.clip([inside, 1 - inside], 0, 1)
    # The axes are: negated, swapped, range. At epsilon 0, swapping is the same as negating.
    p, q = (chances, chances[:, ::-1]) if epsilon else (chances[:, :1], chances[:, 1:])
    draws, factor = len(values[0]), math.exp(epsilon)
    error = np.sqrt((p * (1 - p) + factor**2 * (q * (1 - q) + 1 / draws)) / draws)
    intricate = not isinstance(attack.score, Column | Fact)
    merits = p - factor * q - (_CAUTION_IF_RARE * (epsilon > 0) + _CAUTION_IF_INTRICATE * intricate) * error
    negated, swapped, place = np.unravel_index(merits.argmax(), merits.shape)
    ends = [None, *edges.tolist(), None]
    event = Event(attack.score, ends[starts[place]], ends[stops[place]], bool(negated))
    return ChosenLeak(float(merits.max()), event, bool(swapped))


def _uncounted(measure: Measure, choice: ChosenLeak, pair: Pair) -> Leak:
    return Leak(
        description=str(choice.event),
        epsilon=measure.epsilon,
        on_bits=measure.on_bits,
        draws=1,
        hits=0,
        other_hits=0,
        pair=[encode_input(x) for x in (pair[::-1] if choice.swapped else pair)],
        event=plain(choice.event.to_json()),
    )
