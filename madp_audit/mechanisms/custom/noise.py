"""Additive noise from a scipy.stats distribution or a log density."""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from madp_audit.errors import UsageError
from madp_audit.mechanisms.custom import shape as shapes
from madp_audit.mechanisms.custom.density import LogDensity
from madp_audit.mechanisms.custom.table import Table
from madp_audit.mechanisms.noise import Noise
from madp_audit.mechanisms.randomness import Floats, Source
from madp_audit.mechanisms.validation import require_numbers, require_positive

Sampler = Callable[[np.random.Generator, tuple[int, ...]], ArrayLike]


@dataclass(frozen=True, init=False)
class CustomNoise(Noise):
    """`scale` times a draw from `law`: a continuous scipy.stats distribution, or a log density.

    support: of a log density, which need not be normalised. By default the whole line.
    log_concave: you state that the log density is concave.
    max_slope: you state that its slope is at most this in size. On the whole line, that gives pure DP.
    sampler: sampler(rng, shape), for seeded draws. By default scipy's, or rejection from the log density.

    An upper bound needs one of the two statements. Common scipy.stats families bring their own.
    """

    name = "custom"
    table: Table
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
            shapes.require_concave(table)
        if max_slope is not None:
            shapes.require_slope(table, max_slope)
        if hasattr(law, "logpdf"):
            known_concave, known_slope = shapes.family_facts(law)
            log_concave, max_slope = log_concave or known_concave, max_slope or known_slope
            sampler = sampler or (partial(_scipy_draws, law) if hasattr(law, "rvs") else None)
        facts = {"log_concave": log_concave, "max_slope": max_slope}
        vars(self).update(scale=scale, table=table, label=_label(law), sampler=sampler, **facts)

    def __repr__(self) -> str:
        return f"CustomNoise({self.label}, scale={self.scale!r})"

    @cached_property
    def symmetric(self) -> bool:
        """Whether it is both log-concave and the same on either side of its centre."""
        return self.log_concave and shapes.is_symmetric(self.table)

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

    def _draw(self, source: Source, shape: tuple[int, ...]) -> Floats:
        if self.sampler is None or not isinstance(source, np.random.Generator):
            return self.scale * self.table.draw(source, shape)
        draws = require_numbers("the sampler's result", self.sampler(source, shape))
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


def _table_of(law: Any, support: Any) -> Table:
    if hasattr(law, "pmf") and not hasattr(law, "logpdf"):
        raise UsageError("custom noise must be continuous; see DiscreteLaplace and DiscreteGaussian")
    if not hasattr(law, "logpdf"):
        if not callable(law):
            raise UsageError(f"custom noise needs a scipy.stats distribution or a function, not {law!r:.60}")
        return Table(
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
    return Table(LogDensity(law.logpdf, *_interval(support)), np.ravel(median))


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
def _worst_share(table: Table, limit: float) -> float:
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


def _log_moment(table: Table, shift: float) -> float:
    """The score of that search at one shift, integrated between the knots of both densities."""
    edges = np.union1d(table.knots, table.knots + shift)
    x = (edges[:-1] + edges[1:]) / 2
    low, high = table.bulk(1e-3)
    inside = (low < x) & (x < high)
    logs, moved = (np.maximum(table.log_density(x[inside] - each), -1e4) for each in (0.0, shift))
    return float(np.logaddexp.reduce(logs + 8 * (logs - moved) + np.log(np.diff(edges)[inside])))
