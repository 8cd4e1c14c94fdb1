"""Mechanisms that pick one of several scored candidates."""

from abc import abstractmethod
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from madp_audit.errors import UsageError, unknown_name
from madp_audit.mechanisms.mechanism import DISTANCE_SLACK, Mechanism
from madp_audit.mechanisms.randomness import AnyGenerator, Floats, generator_of
from madp_audit.mechanisms.validation import require_count, require_numbers, require_positive, require_size

MAX_CANDIDATES = 10_000
# In units of the scale. The largest noisy score lies further from the top score with a chance under 1e-13.
_REACH = 40.0
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(6)
_MOST_KINKS = 200


@dataclass(frozen=True)
class Selection(Mechanism):
    """The input is a list of scores, and the output is the position of one."""

    epsilon: float
    sensitivity: float = 1.0
    _: KW_ONLY
    size: int | None = None
    monotone: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "epsilon", require_positive("epsilon", self.epsilon))
        object.__setattr__(self, "sensitivity", require_positive("sensitivity", self.sensitivity))
        if self.size is not None:
            object.__setattr__(self, "size", require_count("size", self.size, 2, MAX_CANDIDATES))

    @property
    def scale(self) -> float:
        """The scale of the noise on each score."""
        return (1 if self.monotone else 2) * self.sensitivity / self.epsilon

    @abstractmethod
    def _noise(self, generator: AnyGenerator, shape: tuple[int, ...]) -> Floats: ...

    @abstractmethod
    def _log_winning(self, gaps: Floats) -> Floats:
        """The log chance of each candidate, from its score less the top one in units of the scale."""

    def log_chances(self, x: Any) -> Floats:
        """The log chance of each position on the scores `x`."""
        return self._log_winning(self._gaps(x))

    def __call__(self, x: Any, rng: np.random.Generator | None = None, size: int | None = None) -> Any:
        gaps = self._gaps(x)
        winners = np.argmax(gaps + self._noise(generator_of(rng), (require_size(size), gaps.size)), axis=1)
        return int(winners[0]) if size is None else winners

    def log_density(self, outcomes: NDArray[Any], x: Any) -> Floats:
        logs = self.log_chances(x)
        return np.append(logs, -np.inf)[_positions(outcomes, logs.size)]

    def ranks(self, outcomes: NDArray[Any], x: Any, rng: np.random.Generator) -> Floats:
        chances = np.exp(self.log_chances(x))
        # Ordered by chance, too little noise shows in the tails of the ranks, where the tests look closest.
        order = np.argsort(chances, kind="stable")
        tops = np.cumsum(chances[order])[np.argsort(order)]
        places = _positions(outcomes, chances.size)
        return (np.append(tops, np.nan)[places] - rng.random(places.size) * np.append(chances, 0)[places])[
            :, None
        ].clip(0, 1)

    def are_neighbours(self, first: Any, second: Any) -> bool:
        try:
            one, other = self._scores(first), self._scores(second)
        except UsageError:
            return False
        if one.size != other.size or (self.monotone and (one < other).any() and (one > other).any()):
            return False
        return bool(np.abs(one - other).max() <= self.sensitivity * DISTANCE_SLACK)

    def worst_pair(self) -> tuple[Any, Any]:
        rest, down = (self.size or 2) - 1, 0.0 if self.monotone else -self.sensitivity
        return [0.0] * (1 + rest), [self.sensitivity] + [down] * rest

    def _scores(self, x: Any) -> Floats:
        scores = require_numbers("the scores", x)
        if scores.ndim != 1 or not 0 < scores.size <= MAX_CANDIDATES or not np.isfinite(scores).all():
            raise UsageError(f"the scores must be a list of 1 to {MAX_CANDIDATES:,} finite numbers")
        if self.size not in (None, scores.size):
            raise UsageError(f"there are {scores.size} scores, but the mechanism's size is {self.size}")
        return scores

    def _gaps(self, x: Any) -> Floats:
        scores = self._scores(x)
        return (scores - scores.max()) / self.scale


def _positions(outcomes: NDArray[Any], count: int) -> NDArray[np.intp]:
    """-1 for an outcome that is no position."""
    values = require_numbers("outcomes", outcomes)
    if values.size != len(values):
        return np.full(len(values), -1)
    return np.where(np.isin(values, np.arange(count)), values, -1).astype(np.intp).ravel()


@dataclass(frozen=True)
class ExponentialMechanism(Selection):
    """The mechanism that picks a position with a chance proportional to e^(epsilon score / (2 sensitivity)).

    It is (epsilon, 0)-DP, and composes better than that says, since its loss has a range of epsilon.

    Args:
        epsilon: Above 0.
        sensitivity: How far each score may move between neighbours.
        size: The number of scores, if it is fixed.
        monotone: Whether all scores move the same way, as counts do. The exponent then lacks the 2.

    Example:
        >>> np.exp(ExponentialMechanism(2.0).log_chances([0, 1])).round(2).tolist()
        [0.27, 0.73]
    """

    def _noise(self, generator: AnyGenerator, shape: tuple[int, ...]) -> Floats:
        return -np.log(generator.standard_exponential(shape))

    def _log_winning(self, gaps: Floats) -> Floats:
        return special.log_softmax(gaps)


@dataclass(frozen=True)
class NoisyMax(Selection):
    """The mechanism that adds noise to each score and reports only the position of the largest.

    It is (epsilon, 0)-DP, with noise of scale 2 sensitivity / epsilon.

    Args:
        epsilon: Above 0.
        sensitivity: How far each score may move between neighbours.
        size: The number of scores, if it is fixed.
        monotone: Whether all scores move the same way, as counts do. The scale then lacks the 2.
        noise: "laplace", or "exponential", which gives the law of permute-and-flip.

    Example:
        >>> NoisyMax(1.0, monotone=True)([0, 500, 3])
        1
    """

    _: KW_ONLY
    noise: str = "laplace"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.noise not in ("laplace", "exponential"):
            raise unknown_name("noise of a noisy max", str(self.noise), ("laplace", "exponential"))

    def _noise(self, generator: AnyGenerator, shape: tuple[int, ...]) -> Floats:
        draws = generator.standard_exponential(shape)
        return draws - generator.standard_exponential(shape) if self.noise == "laplace" else draws

    def _log_winning(self, gaps: Floats) -> Floats:
        """By quadrature over the winner's noisy score. Chances are right to about 1e-12, not their logs."""
        levels, of_level, counts = np.unique(gaps.clip(-1e4), return_inverse=True, return_counts=True)
        low = -_REACH if self.noise == "laplace" else 0.0
        edges = np.union1d(np.arange(low, _REACH, 0.25), levels[levels > low][-_MOST_KINKS:])
        half = np.diff(edges)[:, None] / 2
        t = (edges[:-1, None] + half * (1 + _NODES)).ravel() - levels[:, None]
        if self.noise == "laplace":
            log_at = -np.abs(t) - np.log(2)
            log_below = np.where(t < 0, log_at, np.log1p(-np.exp(log_at)))
        else:
            log_at, log_below = -t, np.log(-np.expm1(-t))
        terms = log_at + counts @ log_below - log_below + np.log(half * _WEIGHTS).ravel()
        return special.log_softmax(special.logsumexp(terms, axis=1)[of_level])
