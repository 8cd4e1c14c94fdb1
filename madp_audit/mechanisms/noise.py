"""What every additive noise offers."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from madp_audit.mechanisms.randomness import Floats, Shape, Source, as_tuple, source_of
from madp_audit.mechanisms.validation import require_count, require_positive

MAX_DIRECT_SUM = 32
MAX_SUM = 1e18


@dataclass(frozen=True)
class Noise(ABC):
    """The law of one coordinate's noise. `rng=None` always means the operating system's generator."""

    name: ClassVar[str]
    scale: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "scale", require_positive("scale", self.scale))

    @property
    @abstractmethod
    def variance(self) -> float: ...

    @property
    def mean(self) -> float:
        return 0.0

    @property
    def support(self) -> tuple[float, float]:
        return -math.inf, math.inf

    @abstractmethod
    def log_density(self, x: ArrayLike) -> Floats:
        """Log density, or log mass on a grid; -inf outside the support."""

    @abstractmethod
    def cdf(self, x: ArrayLike) -> Floats:
        """The chance of a draw of at most `x`."""

    @abstractmethod
    def _draw(self, source: Source, shape: tuple[int, ...]) -> Floats: ...

    def sample(self, rng: np.random.Generator | None = None, shape: Shape = ()) -> Floats:
        return self._draw(source_of(rng), as_tuple(shape))

    def sample_sum(self, rng: np.random.Generator, count: int, shape: Shape = ()) -> Floats:
        """The sum of `count` draws, for simulations.

        Exact for Gaussian and Laplace noise. For other laws it is exact up to 32 draws, and beyond that it is
        the normal limit with the same mean and variance.
        """
        return self._draw_sum(rng, require_count("count", count, 0, MAX_SUM), as_tuple(shape))

    def _draw_sum(self, rng: np.random.Generator, count: int, shape: tuple[int, ...]) -> Floats:
        if count <= MAX_DIRECT_SUM:
            return self.sample(rng, (count, *shape)).sum(axis=0)
        return self.snap(count * self.mean + math.sqrt(count * self.variance) * rng.standard_normal(shape))

    def snap(self, x: ArrayLike) -> Floats:
        """The value that noise is added to: `x` itself, or its nearest point if the noise lives on a grid."""
        return np.asarray(x, dtype=np.float64)

    def ranks(self, draws: ArrayLike, rng: np.random.Generator) -> Floats:
        """U(0, 1) values if the draws follow this law, and NaN for a draw that it cannot give."""
        return np.where(self.log_density(draws) > -np.inf, self.cdf(draws), np.nan)

    def scaled(self, factor: float) -> Self:
        """The law of `factor` times this noise. A grid stays as it is."""
        return self.with_scale(self.scale * require_positive("factor", factor))

    def with_scale(self, scale: float) -> Self:
        """This noise, stretched to the given scale."""
        return replace(self, scale=scale)

    def worst_shifts(self, limits: Floats) -> Floats:
        """The most revealing shifts up to these. If the noise is log-concave, they are the largest."""
        return limits
