"""What every additive noise offers, and the four textbook noises."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from madp_audit.mechanisms.randomness import AnyGenerator, Floats, Shape, as_tuple, generator_of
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
    def _draw(self, generator: AnyGenerator, shape: tuple[int, ...]) -> Floats: ...

    def sample(self, rng: np.random.Generator | None = None, shape: Shape = ()) -> Floats:
        return self._draw(generator_of(rng), as_tuple(shape))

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


@dataclass(frozen=True)
class Gaussian(Noise):
    """Normal noise with standard deviation `scale`."""

    name = "gaussian"

    @property
    def variance(self) -> float:
        return self.scale**2

    def log_density(self, x: ArrayLike) -> Floats:
        return -0.5 * np.divide(x, self.scale) ** 2 - math.log(self.scale * math.sqrt(2 * math.pi))

    def cdf(self, x: ArrayLike) -> Floats:
        return special.ndtr(np.divide(x, self.scale))

    def _draw(self, generator: AnyGenerator, shape: tuple[int, ...]) -> Floats:
        return self.scale * generator.standard_normal(shape)

    def _draw_sum(self, rng: np.random.Generator, count: int, shape: tuple[int, ...]) -> Floats:
        return math.sqrt(count) * self._draw(rng, shape)


@dataclass(frozen=True)
class Laplace(Noise):
    """Density proportional to exp(-|x| / scale)."""

    name = "laplace"

    @property
    def variance(self) -> float:
        return 2 * self.scale**2

    def log_density(self, x: ArrayLike) -> Floats:
        return -np.abs(x) / self.scale - math.log(2 * self.scale)

    def cdf(self, x: ArrayLike) -> Floats:
        tail = 0.5 * np.exp(-np.abs(x) / self.scale)
        return np.where(np.less(x, 0), tail, 1 - tail)

    def _draw(self, generator: AnyGenerator, shape: tuple[int, ...]) -> Floats:
        return self.scale * (generator.standard_exponential(shape) - generator.standard_exponential(shape))

    def _draw_sum(self, rng: np.random.Generator, count: int, shape: tuple[int, ...]) -> Floats:
        return self.scale * (rng.standard_gamma(count, shape) - rng.standard_gamma(count, shape))


@dataclass(frozen=True)
class Uniform(Noise):
    """Uniform on [-scale, scale]."""

    name = "uniform"

    @property
    def variance(self) -> float:
        return self.scale**2 / 3

    @property
    def support(self) -> tuple[float, float]:
        return -self.scale, self.scale

    def log_density(self, x: ArrayLike) -> Floats:
        return np.where(np.abs(x) <= self.scale, -math.log(2 * self.scale), -np.inf)

    def cdf(self, x: ArrayLike) -> Floats:
        return np.clip(0.5 + np.divide(x, 2 * self.scale), 0, 1)

    def _draw(self, generator: AnyGenerator, shape: tuple[int, ...]) -> Floats:
        return self.scale * (2 * generator.random(shape) - 1)


@dataclass(frozen=True)
class BoundedLaplace(Noise):
    """Laplace noise conditioned on [-bound, bound]."""

    name = "bounded-laplace"
    bound: float

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "bound", require_positive("bound", self.bound))

    @property
    def _kept(self) -> float:
        """The share of unbounded Laplace noise that falls within the bound."""
        return -math.expm1(-self.bound / self.scale)

    @property
    def variance(self) -> float:
        reach = self.bound / self.scale
        if reach < 1e-16:
            return self.bound**2 / 3
        return 2 * self.scale**2 * float(special.gammainc(3, reach)) / self._kept

    @property
    def support(self) -> tuple[float, float]:
        return -self.bound, self.bound

    def log_density(self, x: ArrayLike) -> Floats:
        inside = -np.abs(x) / self.scale - math.log(2 * self.scale * self._kept)
        return np.where(np.abs(x) <= self.bound, inside, -np.inf)

    def cdf(self, x: ArrayLike) -> Floats:
        within = -np.expm1(-np.minimum(np.abs(x), self.bound) / self.scale) / self._kept
        return 0.5 + 0.5 * np.sign(x) * within

    def _draw(self, generator: AnyGenerator, shape: tuple[int, ...]) -> Floats:
        size = -self.scale * np.log1p(-self._kept * generator.random(shape))
        return np.copysign(np.minimum(size, self.bound), generator.random(shape) - 0.5)

    def with_scale(self, scale: float) -> Self:
        return replace(self, scale=scale, bound=self.bound * (require_positive("scale", scale) / self.scale))
