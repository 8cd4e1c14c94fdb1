"""Additive noise from a scipy.stats distribution or a log density, and what is known of its shape.

A density may jump, as the staircase of Geng and Viswanath does. It then has no upper bound, since neither
statement holds. Its lower bound rests on intervals and never on single points: each loss is taken from the
less favourable side of any jump within 1.5e-11 x (|x| + shift). So a sensitivity that equals a step up to
rounding gives the true epsilon, and one that is larger by a millionth gives twice that.

Limits:

- The density must be bounded. It is tabulated by adaptive quadrature, in at most 200,000 cells, out to where
  about e^-80 of its mass is left. Without `max_slope`, no delta below about 1e-31 is proved. A staircase
  whose steps are lower than about 0.03 has too many of them, and is refused.
- Log densities from -746 to -700, or 690 to 760 below the peak, may come from an underflow, and are
  discarded. So one whose peak lies between -826 and -460 is refused: add a constant to it.
- A second peak far beyond the table, or a spike between its points, can be missed. Without `log_concave`, the
  assumptions name the range covered.
- Each use of an asymmetric noise may move in either direction, so its compositions are `loose`.
- Under an L1 or L2 sensitivity, noise that is not symmetric and log-concave is accounted as Laplace noise of
  the same slope. If it has no slope bound on the whole line, every coordinate is taken to move the whole
  distance.
- Different sensitivities are rounded to 12 levels, or to 8 without log-concavity.
- The learner needs mean 0 and a finite variance.
"""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from madp_audit.errors import UsageError
from madp_audit.mechanisms.density import LogDensity, TabulatedDensity
from madp_audit.mechanisms.noise import Noise
from madp_audit.mechanisms.randomness import AnyGenerator, Floats
from madp_audit.mechanisms.validation import require_numbers, require_positive

Sampler = Callable[[np.random.Generator, tuple[int, ...]], ArrayLike]


@dataclass(frozen=True, init=False)
class CustomNoise(Noise):
    """A noise law of your own, which can be sampled, accounted, calibrated and audited like a built-in one.

    An upper bound needs `log_concave` or `max_slope`. A statement that the density visibly breaks is
    refused. Common scipy.stats families bring their own.

    Args:
        law: A continuous scipy.stats distribution, or a function from an array to its log density, which
            need not be normalised.
        scale: The noise is this many times a draw from `law`.
        support: The ends of the range of a log density. By default it is the whole line.
        log_concave: Your statement that the log density is concave.
        max_slope: Your statement that its slope is at most this in size. On the whole line, that gives
            pure DP.
        sampler: A function of (rng, shape), for seeded draws. By default it is scipy's, or rejection from
            the log density.

    Example:
        >>> noise = CustomNoise(lambda x: -np.hypot(1, x), log_concave=True, max_slope=1.0)
        >>> round(float(noise.cdf(0.0)), 3)
        0.5
    """

    name = "custom"
    table: TabulatedDensity
    log_concave: bool
    max_slope: float | None
    label: str
    sampler: Sampler | None

    def __init__(
        self,
        law: Any,
        *,
        scale: float = 1.0,
        support: tuple[float, float] | None = None,
        log_concave: bool = False,
        max_slope: float | None = None,
        sampler: Sampler | None = None,
    ) -> None:
        scale = require_positive("scale", scale)
        if not isinstance(log_concave, bool):
            raise UsageError(f"log_concave must be True or False, not {log_concave!r:.60}")
        if sampler is not None and not callable(sampler):
            raise UsageError(f"sampler must be a function of (rng, shape), not {sampler!r:.60}")
        if max_slope is not None:
            max_slope = require_positive("max_slope", max_slope)
        table = _table_of(law, support)
        if log_concave:
            require_concave(table)
        if max_slope is not None:
            require_slope(table, max_slope)
        if hasattr(law, "logpdf"):
            known_concave, known_slope = family_facts(law)
            log_concave, max_slope = log_concave or known_concave, max_slope or known_slope
            sampler = sampler or (partial(_scipy_draws, law) if hasattr(law, "rvs") else None)
        facts = {"log_concave": log_concave, "max_slope": max_slope}
        vars(self).update(scale=scale, table=table, label=_label(law), sampler=sampler, **facts)

    def __repr__(self) -> str:
        return f"CustomNoise({self.label}, scale={self.scale!r})"

    @cached_property
    def symmetric(self) -> bool:
        """Whether it is both log-concave and the same on either side of its centre."""
        return self.log_concave and is_symmetric(self.table)

    @property
    def mean(self) -> float:
        return self.scale * self.table.mean

    @property
    def variance(self) -> float:
        return self.scale**2 * self.table.variance

    @property
    def support(self) -> tuple[float, float]:
        return self.scale * self.table.support[0], self.scale * self.table.support[1]

    def log_density(self, x: ArrayLike) -> Floats:
        inside = np.greater_equal(x, self.support[0]) & np.less_equal(x, self.support[1])
        logs = self.table.log_density(np.clip(np.divide(x, self.scale), *self.table.support))
        return np.where(inside, logs - math.log(self.scale), -np.inf)

    def cdf(self, x: ArrayLike) -> Floats:
        return self.table.cdf(np.divide(x, self.scale))

    def _draw(self, generator: AnyGenerator, shape: tuple[int, ...]) -> Floats:
        if self.sampler is None or not isinstance(generator, np.random.Generator):
            return self.scale * self.table.draw(generator, shape)
        draws = require_numbers("the sampler's result", self.sampler(generator, shape))
        if draws.shape != shape:
            raise UsageError(f"the sampler was asked for shape {shape}, but gave {draws.shape}")
        return self.scale * draws

    def worst_shifts(self, limits: Floats) -> Floats:
        distinct, places = np.unique(limits, return_inverse=True)
        if self.log_concave or distinct.size > 8:
            return limits
        shares = np.array([_worst_share(self.table, limit / self.scale) for limit in distinct.tolist()])
        return limits * shares[places]

    def with_scale(self, scale: float) -> Self:
        twin = copy.copy(self)
        vars(twin)["scale"] = require_positive("scale", scale)
        return twin


def _table_of(law: Any, support: Any) -> TabulatedDensity:
    if hasattr(law, "pmf") and not hasattr(law, "logpdf"):
        raise UsageError("custom noise must be continuous; see DiscreteLaplace and DiscreteGaussian")
    if not hasattr(law, "logpdf"):
        if not callable(law):
            raise UsageError(f"custom noise needs a scipy.stats distribution or a function, not {law!r:.60}")
        return TabulatedDensity(
            LogDensity(law, *_interval((-math.inf, math.inf) if support is None else support)), np.empty(0)
        )
    if support is not None:
        raise UsageError("support goes with a log density; a scipy.stats distribution brings its own")
    try:
        support, median = law.support(), law.median()
    except (AttributeError, TypeError) as error:
        raise UsageError(
            f"the distribution must be of one variable, with its parameters set: {error}"
        ) from error
    return TabulatedDensity(LogDensity(law.logpdf, *_interval(support)), np.ravel(median))


def _interval(support: Any) -> tuple[float, float]:
    ends = require_numbers("the support", support)
    if ends.shape != (2,) or not ends[0] < ends[1]:
        raise UsageError(f"the support must be two numbers, the lower one first, not {ends.tolist()!r:.60}")
    return float(ends[0]), float(ends[1])


def _scipy_draws(distribution: Any, rng: np.random.Generator, shape: tuple[int, ...]) -> Any:
    return distribution.rvs(size=shape, random_state=rng)


def _label(law: Any) -> str:
    if not hasattr(law, "dist"):
        return str(getattr(law, "__name__", getattr(law, "name", type(law).__name__)))
    parameters = [*map(str, law.args), *(f"{name}={value}" for name, value in law.kwds.items())]
    return f"{law.dist.name}({', '.join(parameters)})"


@lru_cache(maxsize=64)
def _worst_share(table: TabulatedDensity, limit: float) -> float:
    """The part of `limit` at which a Renyi divergence of high order is the largest that a search finds."""
    x = table.scattered(1499)
    logs = np.maximum(table.log_density(x), -1e4)
    best, reach = 0.5, 0.5
    for count in (400, 41):
        shares = np.linspace(min(best + reach, 1), max(best - reach, 1e-3), count)
        moved = np.maximum(table.log_density(x - limit * np.stack([shares, -shares])[..., None]), -1e4)
        terms = logs + 8 * (logs - moved)
        tops = terms.max(axis=-1)
        scores = (tops + np.log(np.exp(terms - tops[..., None]).sum(axis=-1))).max(axis=0)
        best, reach = float(shares[np.argmax(scores)]), 1 / count
    # Scattered points miss the thin stretches in which a shift just past a step crosses two jumps.
    return max((1.0, best), key=lambda share: max(_log_moment(table, way * share * limit) for way in (1, -1)))


def _log_moment(table: TabulatedDensity, shift: float) -> float:
    """The score of that search at one shift, integrated between the knots of both densities."""
    edges = np.union1d(table.knots, table.knots + shift)
    x = (edges[:-1] + edges[1:]) / 2
    low, high = table.bulk(1e-3)
    inside = (low < x) & (x < high)
    logs, moved = (np.maximum(table.log_density(x[inside] - each), -1e4) for each in (0.0, shift))
    return float(np.logaddexp.reduce(logs + 8 * (logs - moved) + np.log(np.diff(edges)[inside])))


# No finite set of values shows that a function is concave or that its slope is bounded. So these facts come
# from the user or from a list of families, and the values serve only to catch a false statement.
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


def require_concave(table: TabulatedDensity) -> None:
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


def require_slope(table: TabulatedDensity, max_slope: float) -> None:
    x, logs = _probed(table)
    blur = _blur(table, x, logs, max_slope)
    slopes = (np.abs(np.diff(logs)) - blur[:-1] - blur[1:]) / np.diff(x)
    if slopes.max() > max_slope:
        raise UsageError(
            f"max_slope is {max_slope:g}, but the log density has a slope of at least {slopes.max():.6g} "
            f"near {x[np.argmax(slopes)]:g}"
        )


def is_symmetric(table: TabulatedDensity) -> bool:
    """Whether a log-concave density is its own mirror image. It cannot stray far between the knots."""
    centre = sum(table.support) / 2 if all(map(math.isfinite, table.support)) else table.mean
    low, high = table.bulk(1e-30)
    inset = 1e-6 * table.width
    x = table.knots[(low + inset < table.knots) & (table.knots < high - inset)]
    return bool(np.allclose(table.log_density(x), table.log_density(2 * centre - x), rtol=1e-8, atol=1e-8))


def _probed(table: TabulatedDensity) -> tuple[Floats, Floats]:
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


def _blur(table: TabulatedDensity, x: Floats, logs: Floats, steepness: Floats | float) -> Floats:
    """The rounding error of each log density."""
    return 1e-14 * (1 + np.abs(logs) + abs(table.log_constant) + np.abs(x) * steepness)
