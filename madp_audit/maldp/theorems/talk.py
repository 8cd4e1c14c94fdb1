"""The talk's regret bounds, with their hidden constant set to 1."""

import math

from madp_audit.maldp.training import Setup

# The bounds may fail in this share of runs.
FAILURE_CHANCE = 0.05


def regret_bound(setup: Setup, episodes: int) -> float:
    """Without noise, the part that all four bounds share."""
    model = setup.environment(0, 0).model
    steps, horizon = episodes * model.horizon, model.horizon
    bound = model.dim**1.25 * horizon**1.75 * steps**0.75 * math.log(model.dim * steps / FAILURE_CHANCE)
    if setup.noise in ("gaussian", "uniform"):
        bound *= math.log(horizon / setup.delta) ** 0.25
    if setup.noise in ("gaussian", "laplace", "bounded-laplace"):
        bound /= math.sqrt(setup.epsilon)
    if setup.gamma is not None and setup.gamma > 1:
        bound *= (horizon**3 / setup.epsilon) ** (setup.gamma / 2)
    return bound


def bound_ratio(top: Setup, bottom: Setup, episodes: int) -> float:
    return regret_bound(top, episodes) / regret_bound(bottom, episodes)
