"""Noise on a grid. The input is rounded to the grid first, so the output's low bits say nothing about it."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from madp_audit.errors import UsageError
from madp_audit.mechanisms.noise import Noise
from madp_audit.mechanisms.randomness import AnyGenerator, Floats
from madp_audit.mechanisms.validation import require_positive

# Past this, a 53-bit draw no longer gives each grid point its right chance.
MAX_WIDTH = 2.0**40


@dataclass(frozen=True)
class GridNoise(Noise):
    """Noise on the multiples of `grid`. That is a power of two, so rounding to it is exact in floats."""

    grid: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "grid", require_grid(self.grid))
        if self.width > MAX_WIDTH:
            raise UsageError(f"scale {self.scale:g} is over 2^40 steps of the grid; use a coarser grid")

    @property
    def width(self) -> float:
        """The scale in grid steps."""
        return self.scale / self.grid

    def snap(self, x: ArrayLike) -> Floats:
        # Halves go up. Rounding them to even would send 0.5 and 1.5 two steps apart.
        steps = np.divide(x, self.grid)
        below = np.floor(steps)
        with np.errstate(invalid="ignore"):
            return (below + (steps - below >= 0.5)) * self.grid

    def ranks(self, draws: ArrayLike, rng: np.random.Generator) -> Floats:
        return super().ranks(draws, rng) - rng.random(np.shape(draws)) * np.exp(self.log_density(draws))

    def _on_grid(self, x: ArrayLike, log_mass: Floats) -> Floats:
        return np.where(self.snap(x) == x, log_mass, -np.inf)


def require_grid(grid: float) -> float:
    mantissa, exponent = math.frexp(require_positive("grid", grid))
    if mantissa != 0.5:
        raise UsageError(f"grid must be a power of two, such as {2.0 ** (exponent - 1)!r}, not {grid!r}")
    return float(grid)


def _two_sided_geometric(generator: AnyGenerator, width: float, shape: tuple[int, ...]) -> Floats:
    up, down = (np.floor(width * generator.standard_exponential(shape)) for _ in range(2))
    return up - down


@dataclass(frozen=True)
class DiscreteLaplace(GridNoise):
    """Noise on the multiples of `grid`, with a mass proportional to exp(-|x| / scale).

    The input is rounded to the grid first, so the low bits of the output say nothing about it. At a shift
    of X, rounded up to the grid, it gives (X / scale, 0)-DP.

    Args:
        scale: The scale in the units of the input, at most 2^40 steps of the grid.
        grid: The distance between possible draws, a power of two.

    Example:
        >>> (DiscreteLaplace(2.0, grid=0.5).sample(shape=3) % 0.5).tolist()
        [0.0, 0.0, 0.0]
    """

    name = "discrete-laplace"

    @property
    def variance(self) -> float:
        return 2 * math.exp(-1 / self.width) * (self.grid / math.expm1(-1 / self.width)) ** 2

    def log_density(self, x: ArrayLike) -> Floats:
        return self._on_grid(x, math.log(math.tanh(0.5 / self.width)) - np.abs(x) / self.scale)

    def cdf(self, x: ArrayLike) -> Floats:
        steps = np.floor(np.divide(x, self.grid))
        tail = np.exp(-np.where(steps < 0, -steps, steps + 1) / self.width) / (1 + math.exp(-1 / self.width))
        return np.where(steps < 0, tail, 1 - tail)

    def _draw(self, generator: AnyGenerator, shape: tuple[int, ...]) -> Floats:
        return self.grid * _two_sided_geometric(generator, self.width, shape)


@dataclass(frozen=True)
class DiscreteGaussian(GridNoise):
    """Noise on the multiples of `grid`, with a mass proportional to exp(-x^2 / (2 scale^2)).

    The input is rounded to the grid first, so the low bits of the output say nothing about it. The law and
    its sampler are those of Canonne, Kamath and Steinke (2020).

    Args:
        scale: The scale in the units of the input, at most 2^40 steps of the grid.
        grid: The distance between possible draws, a power of two.

    Example:
        >>> float(DiscreteGaussian(4.0).log_density(0.5))
        -inf
    """

    name = "discrete-gaussian"

    def _weights(self) -> tuple[Floats, Floats]:
        reach = math.ceil(12 * self.width)
        steps = np.arange(-reach, reach + 1.0)
        return steps, np.exp(-0.5 * (steps / self.width) ** 2)

    @cached_property
    def _total(self) -> float:
        # From two steps on, the sum and the integral agree to 1e-34.
        return self.width * math.sqrt(2 * math.pi) if self.width >= 2 else float(self._weights()[1].sum())

    @property
    def variance(self) -> float:
        if self.width >= 2:
            return self.scale**2
        steps, weights = self._weights()
        return float(weights @ steps**2) / self._total * self.grid**2

    def log_density(self, x: ArrayLike) -> Floats:
        return self._on_grid(x, -0.5 * np.divide(x, self.scale) ** 2 - math.log(self._total))

    def cdf(self, x: ArrayLike) -> Floats:
        below = np.floor(np.divide(x, self.grid))
        if self.width > 1000:  # The midpoint rule, with its first correction, is right to 1e-14 here.
            return special.ndtr((below + 0.5) / math.sqrt(self.width**2 - 1 / 12))
        steps, weights = self._weights()
        return np.interp(below, steps, np.cumsum(weights) / self._total, left=0.0)

    def _draw(self, generator: AnyGenerator, shape: tuple[int, ...]) -> Floats:
        """Rejection from discrete Laplace noise, as in Canonne, Kamath and Steinke (2020)."""
        wanted, proposal_width = math.prod(shape), math.floor(self.width) + 1
        kept = np.empty(0)
        while kept.size < wanted:
            batch = (3 * (wanted - kept.size) // 2 + 8,)
            steps = _two_sided_geometric(generator, proposal_width, batch)
            cost = 0.5 * (np.abs(steps) / self.width - self.width / proposal_width) ** 2
            kept = np.concatenate([kept, steps[generator.standard_exponential(batch) >= cost]])
        return self.grid * kept[:wanted].reshape(shape)
