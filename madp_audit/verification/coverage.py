"""Which inputs a declared law speaks for."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from numbers import Integral
from typing import Any

import numpy as np

from madp_audit.auditing.config import AuditConfig
from madp_audit.mechanisms import Additive, CustomNoise, Mechanism, Piecewise, RandomizedResponse
from madp_audit.mechanisms.discrete import GridNoise
from madp_audit.mechanisms.selection import Selection
from madp_audit.neighbours import Local, Neighbours, Numbers, Queries, Replace
from madp_audit.neighbours.values import bounds, identity, is_number

Pair = tuple[Any, Any]

_MOST_INPUTS_PAIRED = 150
_ROUNDING = 1e-12


def covers(law: Mechanism, config: AuditConfig, tested: Sequence[Pair]) -> bool:
    if not all(law.are_neighbours(*pair) for pair in (*config.pairs, *tested)):
        return False
    return config.neighbours is None or _covers_relation(law, config.neighbours)


def _covers_relation(law: Mechanism, neighbours: Neighbours) -> bool:
    """False unless it can be shown: the pairs that are worth an audit need not include the furthest."""
    inputs = neighbours.inputs
    if type(neighbours) is Local and isinstance(neighbours.values, list | range):
        inputs = list(neighbours.values)
    if inputs and type(law) in (RandomizedResponse, Piecewise):
        return all(law.are_neighbours(inputs[0], x) for x in inputs)
    if inputs and len(inputs) <= _MOST_INPUTS_PAIRED:
        return all(law.are_neighbours(*pair) for pair in combinations(inputs, 2))
    if isinstance(law, Selection) and type(neighbours) is Queries:
        one_moves = neighbours.norm == "l1" and neighbours.integer and neighbours.sensitivity < 2
        return neighbours.reach("linf") <= law.sensitivity and (one_moves or not law.monotone)
    if isinstance(law, Selection):
        return not law.monotone and _covers_corners(law, neighbours, together=True)
    if type(law) is Piecewise:
        return type(neighbours) is Queries or _covers_corners(law, neighbours, together=True)
    if type(law) is not Additive or (law.on_grid and not _stays_on_grid(law, neighbours)):
        return False
    if type(neighbours) is Queries:
        return bool(neighbours.reach(law.norm) <= law.limits.min() * (1 + _ROUNDING))
    return _covers_corners(law, neighbours, together=law.norm == "linf")


def _covers_corners(law: Mechanism, neighbours: Neighbours, *, together: bool) -> bool:
    """`together`: the law limits each coordinate by itself, so one pair can move every record at once."""
    if not isinstance(neighbours, Local | Replace) or (ends := _ends(neighbours.values)) is None:
        return False
    low, high = ends
    if isinstance(neighbours, Local):
        return law.are_neighbours(low, high)
    size = neighbours.max_size
    moved = size if together else 1
    one_size = max(neighbours.min_size, 1) == size
    return one_size and law.are_neighbours([low] * size, [high] * moved + [low] * (size - moved))


def _ends(values: Any) -> Pair | None:
    """The least and the greatest value of a domain of numbers, coordinate by coordinate."""
    if isinstance(values, list | range):
        finite = all(is_number(value) and abs(value) <= sys.float_info.max for value in values)
        return (min(values), max(values)) if finite else None
    if not isinstance(values, Numbers) or values.nan or values.infinity:
        return None
    low, high = bounds(values.low, values.high, values.integer)
    low, high = max(low, -sys.float_info.max), min(high, sys.float_info.max)
    return ([low] * values.length, [high] * values.length) if values.length else (low, high)


def _stays_on_grid(law: Additive, neighbours: Neighbours) -> bool:
    values = getattr(neighbours, "values", neighbours)
    if isinstance(values, list | range):
        whole = all(isinstance(value, Integral) for value in values)
    else:
        whole = isinstance(values, Numbers | Queries) and values.integer
    return whole and isinstance(law.noise, GridNoise) and law.noise.grid <= 1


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
    # As floats, 1000000.2 and 1000000.3 are more than 0.1 apart. That is no fault of the code's.
    rounding = 0.0 if isinstance(law.noise, GridNoise) else np.spacing(np.maximum(abs(first), abs(second)))
    return replace(law, sensitivity=np.maximum(np.abs(second - first) - rounding, 0), norm="linf")
