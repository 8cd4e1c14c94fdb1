"""Pairs on either side of a sudden change in a target's behaviour.

Code that suppresses groups of under 25, or underflows at 2,978 ties, leaks at that one pair and nowhere
else. No fixed list of pairs has it, but bisection along a path of neighbours finds it in a dozen steps.
"""

from collections.abc import Callable, Iterator
from functools import cache
from itertools import islice
from typing import Any

import numpy as np

from madp_audit.auditing.outcomes import Outcomes
from madp_audit.neighbours.relation import Chain, Neighbours, Pair

DRAWS_PER_PROBE = 16
_MOST_TRAITS_FOLLOWED = 4
_MOST_COLUMNS = 200

Draw = Callable[[Any, int], Outcomes]


def edge_pairs(neighbours: Neighbours, draw: Draw) -> list[Pair]:
    """`draw(x, size)` is asked for a few draws on each of a few dozen inputs. They certify nothing."""
    return list(neighbours.checked(pair for chain in neighbours.chains() for pair in _edges(chain, draw)))


def _edges(chain: Chain, draw: Draw) -> Iterator[Pair]:
    traits_at = cache(lambda step: _traits(draw(chain.at(step), DRAWS_PER_PROBE)))
    for trait in sorted(traits_at(0) ^ traits_at(chain.steps))[:_MOST_TRAITS_FOLLOWED]:
        low, high = 0, chain.steps
        while high - low > 1:
            middle = (low + high) // 2
            if (trait in traits_at(middle)) == (trait in traits_at(low)):
                low = middle
            else:
                high = middle
        yield chain.at(low), chain.at(high)


def _traits(outcomes: Outcomes) -> set[str]:
    """What all of the draws have in common, and so is not noise."""
    numeric, facts = outcomes.column_counts()
    traits = {fact for fact, count in facts.items() if count == len(outcomes)}
    for name in islice((name for name, count in numeric.items() if count == len(outcomes)), _MOST_COLUMNS):
        values = np.unique(outcomes.column(name))
        if len(values) == 1:
            traits.add(f"{name} == {values[0]}")
    return traits
