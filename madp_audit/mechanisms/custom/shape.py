"""What is known of a density between the points at which it was evaluated.

No finite set of values shows that a function is concave or that its slope is bounded. So these facts come
from the user or from a list of families, and the values serve only to catch a false statement.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from madp_audit.errors import UsageError
from madp_audit.mechanisms.custom.table import Table
from madp_audit.mechanisms.randomness import Floats

Facts = tuple[bool, float | None]  # whether log-concave; the largest slope of the log density at scale 1

_ALWAYS_CONCAVE = (
    *("anglit", "cosine", "expon", "gumbel_l", "gumbel_r", "halfnorm", "norm", "semicircular", "skewnorm"),
    *("trapezoid", "triang", "truncexpon", "truncnorm", "uniform"),
)
_FAMILIES: dict[str, Callable[..., Facts]] = {
    "beta": lambda a, b: (a >= 1 and b >= 1, None),
    "cauchy": lambda: (False, 1.0),
    "gamma": lambda a: (a >= 1, None),
    "genlogistic": lambda c: (True, max(c, 1.0)),
    "gennorm": lambda beta: (beta >= 1, 1.0 if beta == 1 else None),
    "hypsecant": lambda: (True, 1.0),
    "laplace": lambda: (True, 1.0),
    "logistic": lambda: (True, 1.0),
    "laplace_asymmetric": lambda kappa: (True, max(kappa, 1 / kappa)),
    "t": lambda df: (True, None) if df == math.inf else (False, (df + 1) / (2 * math.sqrt(df))),
}


def family_facts(distribution: Any) -> Facts:
    from scipy import stats

    family = getattr(distribution, "dist", distribution)
    name = getattr(family, "name", "")
    if name not in (*_ALWAYS_CONCAVE, *_FAMILIES) or type(family) is not type(getattr(stats, name)):
        return False, None
    if name in _ALWAYS_CONCAVE:
        return True, None
    names = [*(family.shapes or "").replace(",", " ").split(), "loc", "scale"]
    given = dict(zip(names, getattr(distribution, "args", ()), strict=False))
    given |= getattr(distribution, "kwds", {})
    concave, slope = _FAMILIES[name](**{shape: float(given[shape]) for shape in names[:-2]})
    return concave, None if slope is None else slope / float(given.get("scale", 1.0))


def require_concave(table: Table) -> None:
    x, logs = _probed(table)
    blur = _blur(table, x, logs, np.abs(np.gradient(logs, x)))
    # A slight dent spreads over many cells, so look at chords of several lengths.
    for reach in (1, 8, 64, 512):
        left, middle, right = slice(None, -2 * reach), slice(reach, -reach), slice(2 * reach, None)
        along = (x[middle] - x[left]) / (x[right] - x[left])
        dents = logs[left] + along * (logs[right] - logs[left]) - logs[middle]
        if np.any(excess := np.maximum(dents - blur[left] - blur[right], 0)):
            near = x[middle][np.argmax(excess > 0)]
            raise UsageError(f"the density is not log-concave near {near:g}; give max_slope instead")


def require_slope(table: Table, max_slope: float) -> None:
    x, logs = _probed(table)
    blur = _blur(table, x, logs, max_slope)
    slopes = (np.abs(np.diff(logs)) - blur[:-1] - blur[1:]) / np.diff(x)
    if slopes.max() > max_slope:
        raise UsageError(
            f"max_slope is {max_slope:g}, but the log density has a slope of at least {slopes.max():.6g} "
            f"near {x[np.argmax(slopes)]:g}"
        )


def is_symmetric(table: Table) -> bool:
    """For a log-concave density, which cannot stray far from its mirror image between the knots."""
    centre = sum(table.support) / 2 if all(map(math.isfinite, table.support)) else table.mean
    low, high = table.bulk(1e-30)
    inset = 1e-6 * table.width
    x = table.knots[(low + inset < table.knots) & (table.knots < high - inset)]
    return bool(np.allclose(table.log_density(x), table.log_density(2 * centre - x), rtol=1e-8, atol=1e-8))


def _probed(table: Table) -> tuple[Floats, Floats]:
    """Points across the table and far beyond it, and their log densities."""
    first, last = table.knots[0], table.knots[-1]
    beyond = (last - first) * np.geomspace(1e-3, 1e9, 500)
    x = np.unique(
        np.concatenate([first - beyond, table.knots, np.linspace(*table.bulk(1e-12), 20_001), last + beyond])
    )
    x = x[(table.support[0] <= x) & (x <= table.support[1])]
    x = x[~table.density.is_fading(x, table.width)]
    positive = table.density.raw(x) > -np.inf
    borders = np.flatnonzero(np.diff(positive))
    for point in x[borders + positive[borders]]:
        if not table.density.leaves_the_floats(point):
            raise UsageError(
                f"the density drops to 0 near {point:g}; give its support, which must be an interval"
            )
    logs = table.log_density(x)
    return x[logs > -np.inf], logs[logs > -np.inf]


def _blur(table: Table, x: Floats, logs: Floats, steepness: Floats | float) -> Floats:
    """The rounding error of each log density."""
    return 1e-14 * (1 + np.abs(logs) + abs(table.log_constant) + np.abs(x) * steepness)
