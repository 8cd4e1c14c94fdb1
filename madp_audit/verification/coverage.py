"""Which inputs a declared law speaks for."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from madp_audit.auditing.neighbours import Neighbours, Queries
from madp_audit.auditing.neighbours.values import identity
from madp_audit.auditing.question import Question
from madp_audit.mechanisms import Additive, CustomNoise, Mechanism, RandomizedResponse

Pair = tuple[Any, Any]

_MOST_INPUTS_PAIRED = 150
_ROUNDING = 1e-12


def covers(law: Mechanism, question: Question, tested: Sequence[Pair]) -> bool:
    pairs = [*question.pairs, *tested]
    inputs = question.listed_inputs
    if isinstance(law, RandomizedResponse):
        pairs += [(inputs[0], x) for x in inputs]
    elif _out_of_reach(law, question.neighbours) or len(inputs) > _MOST_INPUTS_PAIRED:
        return False
    else:
        pairs += combinations(inputs, 2)
    return all(law.are_neighbours(*pair) for pair in pairs)


def _out_of_reach(law: Mechanism, neighbours: Neighbours | None) -> bool:
    """The pairs that are worth an audit need not include the one that is furthest apart in the law's norm."""
    if not (isinstance(law, Additive) and isinstance(neighbours, Queries)):
        return False
    return neighbours.reach(law.norm) > law.limits.min() * (1 + _ROUNDING)


def law_on(law: Mechanism, pair: Pair) -> Mechanism | None:
    """A law whose worst case is this pair, so that its counterexample is about inputs that were run."""
    own = set(map(identity, pair))
    if own == set(map(identity, law.worst_pair())) or (isinstance(law, RandomizedResponse) and len(own) == 2):
        return law
    if type(law) is not Additive:
        return None
    first, second = (law.noise.snap(np.asarray(x, dtype=float)) for x in pair)
    if isinstance(law.noise, CustomNoise):
        worst = np.diff(np.asarray(law.worst_pair()), axis=0)[0]
        return law if any(np.array_equal(sign * (second - first), worst) for sign in (1, -1)) else None
    return replace(law, sensitivity=np.abs(second - first), norm="linf")


def is_built_in(law: Mechanism) -> bool:
    """Whether the sampler and the density are both this toolkit's, whose tests compare them."""
    parts = (law, getattr(law, "noise", law))
    ours = all(type(part).__module__.startswith("madp_audit.mechanisms.") for part in parts)
    return ours and not isinstance(parts[1], CustomNoise)
