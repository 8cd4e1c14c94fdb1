"""The noises that can be asked for by name."""

import math

import numpy as np

from madp_audit.errors import UsageError, unknown_name
from madp_audit.mechanisms import (
    Additive,
    BoundedLaplace,
    DiscreteGaussian,
    DiscreteLaplace,
    Gaussian,
    Laplace,
    Noise,
    Uniform,
)
from madp_audit.mechanisms.discrete import GridNoise

NOISES: dict[str, type[Noise]] = {
    kind.name: kind
    for kind in (Gaussian, Laplace, Uniform, BoundedLaplace, DiscreteLaplace, DiscreteGaussian)
}


def noise_named(name: str, scale: float, *, bound: float | None, grid: float | None, default: float) -> Noise:
    """Build the noise called `name`. `default` is the grid to use if it needs one and none is given."""
    if name not in NOISES:
        raise unknown_name("noise", name, NOISES)
    kind = NOISES[name]
    if bound is not None and kind is not BoundedLaplace:
        raise UsageError(f"only bounded-laplace takes a bound, and {name} does not")
    if issubclass(kind, GridNoise):
        return kind(scale, default if grid is None else grid)
    if grid is not None:
        raise UsageError(f"only the discrete noises take a grid, and {name} does not")
    if kind is not BoundedLaplace:
        return kind(scale)
    if bound is None:
        raise UsageError("bounded-laplace needs a bound")
    return BoundedLaplace(scale, bound)


def default_grid(query: Additive) -> float:
    """A query's grid: 1 for counts, and else so fine that rounding adds under 0.1% to the sensitivity."""
    limits = query.limits
    if not limits.any() or (query.norm == "linf" and np.all(limits % 1 == 0)):
        return 1.0
    typical = limits.mean() if query.norm == "linf" else limits[0] / limits.size
    return 2.0 ** math.floor(math.log2(typical / 1024))
