"""PrivUnitG: a randomiser of whole vectors with pure local privacy."""

import math
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from madp_audit.errors import UsageError
from madp_audit.mechanisms.local import MAX_EPSILON
from madp_audit.mechanisms.mechanism import Mechanism
from madp_audit.mechanisms.randomness import Floats, generator_of
from madp_audit.mechanisms.validation import (
    MAX_COORDINATES,
    require_count,
    require_numbers,
    require_positive,
    require_size,
)

# Draws are rejected until one falls on the wanted side, so the smaller side keeps a chance of 1 in 44.
_THRESHOLDS = np.linspace(0, 2, 201)


@dataclass(frozen=True)
class PrivUnitG(Mechanism):
    """PrivUnitG of Asi, Feldman and Talwar (2022): unbiased, and pure DP for any two vectors of a ball.

    The output is a normal vector, e^epsilon times likelier where it points along the input than elsewhere.
    At epsilon = 1 each coordinate has about a ninth of the variance that Gaussian noise needs for (1, 1e-5).
    An input inside the ball is first lifted to the sphere by one more coordinate, which is not sent.

    Args:
        epsilon: The budget for the whole vector, at most 20.
        dim: The coordinates of an input.
        radius: The greatest Euclidean length of an input; a longer one is shortened to it.

    Example:
        >>> mechanism = PrivUnitG(1.0, dim=3)
        >>> mechanism([0.6, 0.0, -0.3]).shape, round(mechanism.variance, 1)
        ((3,), 6.3)
    """

    epsilon: float
    dim: int
    _: KW_ONLY
    radius: float = 1.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "epsilon", require_positive("epsilon", self.epsilon))
        object.__setattr__(self, "dim", require_count("dim", self.dim, 1, MAX_COORDINATES))
        object.__setattr__(self, "radius", require_positive("radius", self.radius))
        if self.epsilon > MAX_EPSILON:
            raise UsageError(f"epsilon is past the limit of {MAX_EPSILON} for PrivUnitG")

    @cached_property
    def threshold(self) -> float:
        """Where the likelier side begins, in standard deviations. It is chosen for the least variance."""
        return float(_THRESHOLDS[self._mean_along(_THRESHOLDS).argmax()])

    @property
    def likely_chance(self) -> float:
        """The chance that the output lies on the likelier side."""
        return float(self._low * math.exp(self.epsilon) * special.ndtr(-self.threshold))

    @property
    def variance(self) -> float:
        """The variance of the output in each direction across the input. Along it, it differs a little."""
        return self._stretch**2

    def randomise(self, x: Any, rng: np.random.Generator | None = None) -> Floats:
        """One draw for each vector along the last axis of `x`, from `rng` or the system.

        The output is one of a series of draws that ignore the input, so its low bits tell nothing more.
        """
        generator, directions = generator_of(rng), self._lifted(x).reshape(-1, self.dim + 1)
        likely = generator.random(len(directions)) < self.likely_chance
        outputs, waiting = np.empty(directions.shape), np.arange(len(directions))
        while waiting.size:
            # A lone vector gets enough tries for one round to do, whichever side it needs.
            tries = max(1, math.ceil(8 / special.ndtr(-self.threshold)) // waiting.size)
            draws = generator.standard_normal((waiting.size, tries, self.dim + 1))
            along = np.einsum("itj,ij->it", draws, directions[waiting])
            fits = (along >= self.threshold) == likely[waiting, None]
            found = fits.any(axis=1)
            outputs[waiting[found]], waiting = draws[found, fits[found].argmax(axis=1)], waiting[~found]
        return self._stretch * outputs[:, :-1].reshape(np.shape(x))

    def sample_sum(self, rng: np.random.Generator, count: int, shape: tuple[int, ...]) -> Floats:
        """Draw, from `rng` and in this `shape`, the normal limit of `count` outputs' summed errors."""
        return math.sqrt(count * self.variance) * rng.standard_normal(shape)

    def __call__(self, x: Any, rng: np.random.Generator | None = None, size: int | None = None) -> Any:
        draws = self.randomise(np.broadcast_to(self._read(x), (require_size(size), self.dim)), rng)
        return draws[0] if size is None else draws

    def log_density(self, outcomes: NDArray[Any], x: Any) -> Floats:
        draws, direction = self._standardised(outcomes), self._lifted(self._read(x))
        tilt = np.log1p(math.expm1(self.epsilon) * special.ndtr(-self._edge(draws, direction)))
        normal = -0.5 * np.square(draws).sum(axis=1) - self.dim * math.log(self._stretch * math.tau**0.5)
        return np.nan_to_num(normal + tilt + math.log(self._low), nan=-np.inf, neginf=-np.inf)

    def ranks(self, outcomes: NDArray[Any], x: Any, rng: np.random.Generator) -> Floats:
        draws, direction = self._standardised(outcomes), self._lifted(self._read(x))
        # Draw the coordinate that was not sent from its law given the others.
        below = special.ndtr(self._edge(draws, direction))
        mass = rng.random(len(draws)) * (below + math.exp(self.epsilon) * (1 - below))
        places = np.where(mass < below, mass, below + (mass - below) * math.exp(-self.epsilon))
        whole = np.column_stack([draws, special.ndtri(places.clip(1e-300, 1 - 1e-16))])
        # Reflect the input's direction to minus the last axis. The other axes are then standard normal.
        mirror = direction + np.eye(1, self.dim + 1, self.dim)[0]
        whole -= np.outer(whole @ mirror, 2 * mirror / (mirror @ mirror))
        along = special.ndtr(-whole[:, -1])
        beyond = np.maximum(along - special.ndtr(self.threshold), 0)
        first = self._low * (along + math.expm1(self.epsilon) * beyond)
        return np.column_stack([first, special.ndtr(whole[:, :-1])])

    def are_neighbours(self, first: Any, second: Any) -> bool:
        try:
            self._read(first), self._read(second)
        except UsageError:
            return False
        return True

    def worst_pair(self) -> tuple[Any, Any]:
        end = self.radius * np.eye(1, self.dim)[0]
        return (0.0 - end).tolist(), end.tolist()

    def _mean_along(self, threshold: Any) -> Any:
        """The mean of a draw along the input, before it is stretched."""
        excess = math.expm1(self.epsilon)
        return excess * np.exp(-(threshold**2) / 2) / math.tau**0.5 / (1 + excess * special.ndtr(-threshold))

    @property
    def _low(self) -> float:
        """The density over that of a standard normal vector, on the less likely side."""
        return float(1 / (1 + math.expm1(self.epsilon) * special.ndtr(-self.threshold)))

    @cached_property
    def _stretch(self) -> float:
        return float(self.radius / self._mean_along(self.threshold))

    def _lifted(self, x: Any) -> Floats:
        # NaN counts as 0: passing it on would give it away.
        inner = np.nan_to_num(np.clip(x, -1e75, 1e75)) / self.radius
        inner /= np.maximum(np.linalg.norm(inner, axis=-1, keepdims=True), 1)
        rest = np.sqrt(np.maximum(1 - np.square(inner).sum(axis=-1, keepdims=True), 0))
        return np.concatenate([inner, rest], axis=-1)

    def _edge(self, draws: Floats, direction: Floats) -> Floats:
        """The least value of the unsent coordinate that puts each draw on the likelier side."""
        return np.asarray((self.threshold - draws @ direction[:-1]) / max(direction[-1], 1e-100))

    def _read(self, x: Any) -> Floats:
        value = require_numbers("the input", x)
        if value.shape != (self.dim,):
            raise UsageError(f"the input has shape {value.shape}, but the mechanism has dim={self.dim}")
        return value

    def _standardised(self, outcomes: NDArray[Any]) -> Floats:
        """(draws, dim), with NaN for an outcome that the law cannot give."""
        values = require_numbers("outcomes", outcomes)
        if values.size != len(values) * self.dim:
            return np.full((len(values), self.dim), np.nan)
        return np.where(np.isfinite(values), values, np.nan).reshape(len(values), self.dim) / self._stretch
