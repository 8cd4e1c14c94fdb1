"""The laws that a trace knows, each at a scale of 1."""

from __future__ import annotations

import math
from functools import cache
from typing import Any

import numpy as np

GAUSSIAN, LAPLACE, UNIFORM, EXPONENTIAL, GUMBEL = "gaussian", "laplace", "uniform", "exponential", "gumbel"
GEOMETRIC, DISCRETE_LAPLACE, DISCRETE_GAUSSIAN = "geometric", "discrete-laplace", "discrete-gaussian"
# Laplace noise that is cut at a distance from its centre, and at the ends of a fixed range.
BOUNDED_LAPLACE, TRUNCATED_LAPLACE = "bounded-laplace", "truncated-laplace"
PIECEWISE, PIECEWISE_CONSTANT = "piecewise", "piecewise-constant"
# Draws from given chances: of two outcomes, and of several.
COIN, CHOICE = "coin", "choice"
# A library's mechanism of which only its own stated epsilon can be seen.
GUARANTEE = "guarantee"

ON_A_GRID = (GEOMETRIC, DISCRETE_LAPLACE, DISCRETE_GAUSSIAN)
LOPSIDED = (EXPONENTIAL, GUMBEL, GEOMETRIC)
BELLS = (GAUSSIAN, DISCRETE_GAUSSIAN)
DECISIONS = (COIN, CHOICE)
COMPARABLE = (GAUSSIAN, LAPLACE, EXPONENTIAL, GUMBEL, UNIFORM)
# The difference of two equal draws of the first is a draw of the second.
DIFFERENCES = {EXPONENTIAL: LAPLACE, GEOMETRIC: DISCRETE_LAPLACE}
_CELLS = 400


@cache
def _normal_table() -> tuple[Any, Any]:
    points = np.linspace(-37, 0, 37_001)
    return points, np.log([math.erfc(-t / math.sqrt(2)) / 2 for t in points.tolist()])


def _log_rest(log_chance: Any) -> Any:
    return np.where(log_chance > -0.7, np.log(-np.expm1(log_chance)), np.log1p(-np.exp(log_chance)))


def log_cdf(law: str, t: Any, above: bool = False) -> Any:
    """The log chance of a draw below `t`, or `above` it, for one of the COMPARABLE laws."""
    if law in (GAUSSIAN, LAPLACE, UNIFORM):
        t = -t if above else t
        if law == UNIFORM:
            return np.log(np.clip(t / 2 + 0.5, 0, 1))
        far = -np.abs(t)
        if law == LAPLACE:
            tail = far - math.log(2)
        else:
            beyond = -far * far / 2 - np.log(np.maximum(-far, 1) * math.sqrt(2 * math.pi))
            tail = np.where(far < -37, beyond, np.interp(far, *_normal_table()))
        return np.where(t < 0, tail, np.log1p(-np.exp(tail)))
    known = -np.maximum(t, 0.0) if law == EXPONENTIAL else -np.exp(np.minimum(-t, 700))
    return known if above == (law == EXPONENTIAL) else _log_rest(known)


def log_masses(law: str, edges: Any) -> Any:
    """The log chance of a draw between each two neighbours of `edges`, along the last axis."""
    below, above = log_cdf(law, edges), log_cdf(law, edges, above=True)
    rising = below[..., 1:] + _log_rest(np.minimum(below[..., :-1] - below[..., 1:], 0))
    falling = above[..., :-1] + _log_rest(np.minimum(above[..., 1:] - above[..., :-1], 0))
    logs = np.where(below[..., 1:] < -0.7, rising, falling)
    return np.where(np.isnan(logs), -np.inf, logs)


def log_density(law: str, t: Any) -> Any:
    """The log density at `t`, but for a constant. It is -inf outside the support."""
    if law in BELLS:
        return -t * t / 2
    if law in (EXPONENTIAL, GEOMETRIC):
        return np.where(t >= -1e-9, -t, -np.inf)
    if law == GUMBEL:
        return -t - np.exp(-t)
    return np.where(np.abs(t) <= 1 + 1e-9, 0.0, -np.inf) if law == UNIFORM else -np.abs(t)


def cell_chances(law: str, centre: float, other: float, detail: Any) -> tuple[Any, Any]:
    """The log chances of a few sets of outcomes, under a law at two centres. All are in units of the scale.

    The loss is constant on each set, or nearly so. `detail` is the range of truncated noise, and the ratio
    of the two heights of a piecewise law.
    """
    gap = abs(centre - other)
    if law in (EXPONENTIAL, GEOMETRIC):
        chances = np.array([math.log(-math.expm1(-gap)), -gap]), np.array([-np.inf, 0.0])
        return chances if centre < other else chances[::-1]
    if law == PIECEWISE:
        low = min(gap, 1.0) / (1 + math.sqrt(detail)) / math.sqrt(detail)
        logs = np.log([low * detail, low, max(1 - low * (1 + detail), 0.0)])
        return logs, logs[[1, 0, 2]]
    if law == GUMBEL:
        edges = np.concatenate([[-np.inf], np.linspace(-5, 12 + gap, 8 * _CELLS), [np.inf]]) + min(
            centre, other
        )
        return log_masses(law, edges - centre), log_masses(law, edges - other)
    edges = np.concatenate(
        [[detail[0]], np.linspace(min(centre, other), max(centre, other), _CELLS), [detail[1]]]
    )
    first, second = (log_masses(LAPLACE, edges - each) for each in (centre, other))
    return first - np.logaddexp.reduce(first), second - np.logaddexp.reduce(second)
