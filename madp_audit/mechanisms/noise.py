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
    """The base of the noise laws: the law of the noise that is added to one coordinate.

    A law is frozen, and has a sampler, a density and a CDF. For a law of your own, use `CustomNoise`.

    Args:
        scale: How wide the noise is, in the sense that each law states.

    Example:
        >>> noise = Laplace(2.0)
        >>> isinstance(noise, Noise), noise.variance, noise.support
        (True, 8.0, (-inf, inf))
        >>> noise.sample(shape=(2, 3)).shape
        (2, 3)
    """

    name: ClassVar[str]
    scale: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "scale", require_positive("scale", self.scale))

    @property
    @abstractmethod
    def variance(self) -> float:
        """The variance of one draw."""

    @property
    def mean(self) -> float:
        """The mean of one draw."""
        return 0.0

    @property
    def support(self) -> tuple[float, float]:
        """The least and the greatest possible draw."""
        return -math.inf, math.inf

    @abstractmethod
    def log_density(self, x: ArrayLike) -> Floats:
        """The log density at each of `x`, or the log mass on a grid; -inf outside the support."""

    @abstractmethod
    def cdf(self, x: ArrayLike) -> Floats:
        """The chance of a draw of at most `x`."""

    @abstractmethod
    def _draw(self, generator: AnyGenerator, shape: tuple[int, ...]) -> Floats: ...

    def sample(self, rng: np.random.Generator | None = None, shape: Shape = ()) -> Floats:
        """Draw independent noise.

        Args:
            rng: A numpy generator, for experiments. With None, every bit comes from the operating system, as
                it must for real data.
            shape: The shape of the result.

        Returns:
            An array of draws.
        """
        return self._draw(generator_of(rng), as_tuple(shape))

    def sample_sum(self, rng: np.random.Generator, count: int, shape: Shape = ()) -> Floats:
        """Draw sums of many draws at once, for simulations.

        This is exact for Gaussian and Laplace noise. For other laws it is exact up to 32 draws, and beyond
        that it is the normal limit with the same mean and variance.

        Args:
            rng: A numpy generator.
            count: How many draws each sum has.
            shape: The shape of the result.

        Returns:
            An array of independent sums.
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
        """Map `draws` to values that are U(0, 1) if they follow this law, and NaN where it cannot give them.

        Atoms of the law are spread out with `rng`.
        """
        return np.where(self.log_density(draws) > -np.inf, self.cdf(draws), np.nan)

    def scaled(self, factor: float) -> Self:
        """The law of `factor` times this noise. A grid stays as it is."""
        return self.with_scale(self.scale * require_positive("factor", factor))

    def with_scale(self, scale: float) -> Self:
        """This noise, stretched to the given `scale`."""
        return replace(self, scale=scale)

    def worst_shifts(self, limits: Floats) -> Floats:
        """The most revealing shifts up to `limits`. If the noise is log-concave, they are the largest."""
        return limits


@dataclass(frozen=True)
class Gaussian(Noise):
    """Normal noise with mean 0. At a shift of X it gives (X / scale)-Gaussian DP, and never pure DP.

    Args:
        scale: The standard deviation.

    Example:
        >>> Gaussian(3.0).variance
        9.0
    """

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
    """Noise with a density proportional to exp(-|x| / scale). At a shift of X it gives (X / scale, 0)-DP.

    Args:
        scale: The mean distance of a draw from 0, often called b.

    Example:
        >>> Laplace(3.0).variance
        18.0
    """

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
    """Noise that is uniform on [-scale, scale]. At a shift of X, delta is X / (2 scale) at every epsilon.

    Args:
        scale: Half the width.

    Example:
        >>> float(Uniform(2.0).cdf(1.0))
        0.75
    """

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
    """Laplace noise conditioned on [-bound, bound]. Its support moves with the input, so delta is never 0.

    Args:
        scale: The scale of the Laplace noise before it is cut.
        bound: The largest size of a draw.

    Example:
        >>> BoundedLaplace(1.0, bound=5.0).support
        (-5.0, 5.0)
    """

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
