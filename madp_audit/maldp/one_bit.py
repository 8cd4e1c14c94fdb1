"""Randomized response for a number in [-1, 1], so that the learner can send one bit."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from learners.arrays import Floats
from madp_audit.mechanisms import Mechanism, RandomizedResponse
from madp_audit.mechanisms.randomness import generator_of


@dataclass(frozen=True)
class OneBit(Mechanism):
    """Round to -1 or 1 at random, answer by randomized response, and stretch that to remove the bias."""

    response: RandomizedResponse

    @cached_property
    def reach(self) -> float:
        """The output is this or its negative."""
        return 1 / math.tanh(self.response.epsilon / 2)

    def parts(self) -> tuple[Mechanism, ...]:
        return (self.response,)

    def variance(self, x: Any) -> Floats:
        return self.reach**2 - np.clip(x, -1, 1) ** 2

    def randomise(self, x: Any, rng: np.random.Generator | None = None) -> Floats:
        """One draw for each entry of `x`."""
        return np.where(
            generator_of(rng).random(np.shape(x)) < self._chance_of_plus(x), self.reach, -self.reach
        )

    def __call__(self, x: Any, rng: np.random.Generator | None = None, size: int | None = None) -> Any:
        return float(self.randomise(x, rng)) if size is None else self.randomise(np.full(size, x), rng)

    def log_density(self, outcomes: NDArray[Any], x: Any) -> Floats:
        chances = self._chances(outcomes, x)
        return np.where(np.isnan(chances), -np.inf, np.log(chances))

    def ranks(self, outcomes: NDArray[Any], x: Any, rng: np.random.Generator) -> Floats:
        inward = rng.random(len(outcomes)) * self._chances(outcomes, x)
        return np.where(np.ravel(outcomes) > 0, 1 - inward, inward)[:, None]

    def are_neighbours(self, first: Any, second: Any) -> bool:
        return all(isinstance(x, int | float) and -1 <= x <= 1 for x in (first, second))

    def worst_pair(self) -> tuple[float, float]:
        return -1.0, 1.0

    def _chance_of_plus(self, x: Any) -> Floats:
        return (1 + np.clip(x, -1, 1) / self.reach) / 2

    def _chances(self, outcomes: NDArray[Any], x: Any) -> Floats:
        """NaN for an impossible outcome. A release was scaled on its way, which changes last bits."""
        values, plus = np.ravel(outcomes), self._chance_of_plus(x)
        possible = np.isclose(abs(values), self.reach, rtol=1e-12, atol=0)
        return np.where(possible, np.where(values > 0, plus, 1 - plus), np.nan)
