"""Randomisers with pure local privacy: any two inputs are neighbours."""

import math
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from madp_audit.claims import require_non_negative
from madp_audit.errors import UsageError
from madp_audit.mechanisms.mechanism import Mechanism
from madp_audit.mechanisms.randomness import Floats, generator_of
from madp_audit.mechanisms.validation import require_numbers, require_positive, require_size

# Beyond this, a 53-bit draw no longer gives a lie its right chance.
MAX_EPSILON = 20


@dataclass(frozen=True)
class RandomizedResponse(Mechanism):
    """Randomized response: the true answer is e^epsilon times as likely as each of the other ones.

    It is (epsilon, 0)-DP for any two of `values`.

    Args:
        epsilon: From 0 to 20.
        values: The possible answers: at least two, all hashable.

    Example:
        >>> survey = RandomizedResponse(math.log(3), values=("yes", "no"))
        >>> round(survey.truth_probability, 2), survey("yes") in survey.values
        (0.75, True)
    """

    epsilon: float
    values: Any = (0, 1)

    def __post_init__(self) -> None:
        object.__setattr__(self, "epsilon", require_non_negative("epsilon", self.epsilon))
        if self.epsilon > MAX_EPSILON:
            raise UsageError(f"epsilon is past the limit of {MAX_EPSILON} for randomized response")
        try:
            object.__setattr__(self, "values", tuple(self.values))
            distinct = len(self._places)
        except TypeError as error:
            raise UsageError(f"values must be a sequence of hashable answers: {error}") from error
        if distinct < max(2, len(self.values)):
            raise UsageError("values must hold at least two answers, and none twice")

    @property
    def truth_probability(self) -> float:
        """The chance that the output is the true answer."""
        return 1 / (1 + (len(self.values) - 1) * math.exp(-self.epsilon))

    def __call__(self, x: Any, rng: np.random.Generator | None = None, size: int | None = None) -> Any:
        edges = np.cumsum(self._chances(x))[:-1]
        places = np.searchsorted(edges, generator_of(rng).random(require_size(size)), side="right")
        return self.values[places[0]] if size is None else self._answers[places]

    def log_density(self, outcomes: NDArray[Any], x: Any) -> Floats:
        return np.append(np.log(self._chances(x)), -np.inf)[self._places_of(outcomes)]

    def ranks(self, outcomes: NDArray[Any], x: Any, rng: np.random.Generator) -> Floats:
        chances, places = np.append(self._chances(x), np.nan), self._places_of(outcomes)
        return (np.cumsum(chances)[places] - rng.random(places.size) * chances[places])[:, None]

    def are_neighbours(self, first: Any, second: Any) -> bool:
        return self._place(first) >= 0 and self._place(second) >= 0

    def worst_pair(self) -> tuple[Any, Any]:
        return self.values[0], self.values[1]

    @cached_property
    def _places(self) -> dict[Any, int]:
        return {value: place for place, value in enumerate(self.values)}

    @cached_property
    def _answers(self) -> NDArray[Any]:
        # numpy would turn a mix of numbers and text into text.
        if {type(value) for value in self.values} in ({bool}, {int}, {float}):
            return np.array(self.values)
        return np.fromiter(self.values, dtype=object)

    def _place(self, value: Any) -> int:
        try:
            return self._places.get(value, -1)
        except TypeError:
            return -1

    def _places_of(self, outcomes: NDArray[Any]) -> NDArray[np.intp]:
        values = np.asarray(outcomes)
        if values.dtype.kind not in "biuf" or values.size != len(values):
            return np.array([self._place(value) for value in outcomes], dtype=np.intp)
        seen, index = np.unique(values.ravel(), return_inverse=True)
        return np.array([self._place(value) for value in seen.tolist()], dtype=np.intp)[index]

    def _chances(self, x: Any) -> Floats:
        if self._place(x) < 0:
            raise UsageError(f"the input {x!r:.60} is not one of the declared values")
        chances = np.full(len(self.values), self.truth_probability * math.exp(-self.epsilon))
        chances[self._place(x)] = self.truth_probability
        return chances


# Beyond this, floats resolve neither the likely piece nor the chance of leaving it.
MAX_COORDINATE_EPSILON = 40


@dataclass(frozen=True, eq=False)
class Piecewise(Mechanism):
    """The piecewise mechanism of Wang et al. (2019): unbiased, bounded, and pure DP for any two inputs.

    The output is uniform on a range that ignores the input, but for one likelier piece that follows it.

    Args:
        epsilon: The budget. It is split evenly over the coordinates, with at most 40 for each.
        low: The least input; smaller ones are clipped. An array gives one for each coordinate.
        high: The greatest input, likewise.

    Example:
        >>> height = Piecewise(1.0, low=140, high=200)
        >>> least, most = height.output_range
        >>> bool(least <= height(172.5) <= most)
        True
    """

    epsilon: float
    _: KW_ONLY
    low: Any = -1.0
    high: Any = 1.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "epsilon", require_positive("epsilon", self.epsilon))
        low, high = require_numbers("low", self.low), require_numbers("high", self.high)
        if low.ndim and high.ndim and low.shape != high.shape:
            raise UsageError(f"low has shape {low.shape}, but high has shape {high.shape}")
        low, high = (np.array(end) for end in np.broadcast_arrays(low, high))
        if not (low.size and np.all(np.isfinite(low) & np.isfinite(high) & (low < high))):
            raise UsageError("low and high must be finite, with low below high in every coordinate")
        low.flags.writeable = high.flags.writeable = False
        object.__setattr__(self, "low", low)
        object.__setattr__(self, "high", high)
        if self.coordinate_epsilon > MAX_COORDINATE_EPSILON:
            raise UsageError(f"epsilon is past the limit of {MAX_COORDINATE_EPSILON} for each coordinate")

    @property
    def coordinate_epsilon(self) -> float:
        """The epsilon that each coordinate spends."""
        return self.epsilon / self.low.size

    @property
    def output_range(self) -> tuple[Floats, Floats]:
        """The least and the greatest output of each coordinate, whatever the input."""
        return self._from_unit(-self._reach), self._from_unit(self._reach)

    def variance(self, x: Any) -> Floats:
        """The variance of each coordinate of the output. Leading axes of `x` are separate inputs."""
        excess = math.expm1(self.coordinate_epsilon / 2)
        unit = self._to_unit(np.clip(x, self.low, self.high)) ** 2 / excess + (excess + 4) / (3 * excess**2)
        return unit * ((self.high - self.low) / 2) ** 2

    def randomise(self, x: Any, rng: np.random.Generator | None = None) -> Floats:
        """One draw for each input along the leading axes of `x`, from `rng` or the system."""
        start = self._piece_start(x)
        generator, reach = generator_of(rng), self._reach
        place = generator.random(start.shape)
        anywhere = generator.random(start.shape) < self._base_share
        unit = np.where(anywhere, reach * (2 * place - 1), start + (reach - 1) * place)
        return self._from_unit(np.clip(unit, -reach, reach))

    def __call__(self, x: Any, rng: np.random.Generator | None = None, size: int | None = None) -> Any:
        value = self._read(x)
        if size is not None:
            return self.randomise(np.broadcast_to(value, (require_size(size), *value.shape)), rng)
        return self.randomise(value, rng) if value.ndim else float(self.randomise(value, rng))

    def log_density(self, outcomes: NDArray[Any], x: Any) -> Floats:
        unit, along = self._places(outcomes, x)
        base = np.log(self._base_share / (self._reach * (self.high - self.low))).ravel()
        each = base + self.coordinate_epsilon * ((along >= 0) & (along <= 1))
        return np.where(np.isnan(unit), -np.inf, each).sum(axis=1)

    def ranks(self, outcomes: NDArray[Any], x: Any, rng: np.random.Generator) -> Floats:
        unit, along = self._places(outcomes, x)
        share = self._base_share
        return share * (unit / self._reach + 1) / 2 + (1 - share) * np.clip(along, 0, 1)

    def are_neighbours(self, first: Any, second: Any) -> bool:
        try:
            self._read(first), self._read(second)
        except UsageError:
            return False
        return True

    def worst_pair(self) -> tuple[Any, Any]:
        return self.low.tolist(), self.high.tolist()

    @property
    def _reach(self) -> float:
        """Half the output range, for inputs in [-1, 1]."""
        return 1 / math.tanh(self.coordinate_epsilon / 4)

    @property
    def _base_share(self) -> float:
        """The chance of a draw from the whole range rather than from the likely piece."""
        return math.exp(-self.coordinate_epsilon / 2)

    def _to_unit(self, x: Any) -> Floats:
        return (2 * x - self.low - self.high) / (self.high - self.low)

    def _from_unit(self, unit: Any) -> Floats:
        return (self.low + self.high + unit * (self.high - self.low)) / 2

    def _piece_start(self, x: Any) -> Floats:
        # NaN counts as the middle of the range: passing it on would give it away.
        unit = np.nan_to_num(self._to_unit(np.clip(x, self.low, self.high)))
        return np.asarray((self._reach + 1) / 2 * unit - (self._reach - 1) / 2)

    def _read(self, x: Any) -> Floats:
        value = require_numbers("the input", x)
        if value.shape != self.low.shape:
            raise UsageError(f"the input has shape {value.shape}, but low and high have {self.low.shape}")
        return value

    def _places(self, outcomes: NDArray[Any], x: Any) -> tuple[Floats, Floats]:
        """Each outcome on the unit scale (NaN if impossible), and as a share of the likely piece."""
        values, flat = require_numbers("outcomes", outcomes), (len(outcomes), self.low.size)
        if values.size != math.prod(flat):
            return np.full(flat, np.nan), np.full(flat, np.nan)
        values = values.reshape(len(values), *self.low.shape)
        least, most = self.output_range
        unit = np.where((least <= values) & (values <= most), self._to_unit(values), np.nan)
        unit = np.clip(unit, -self._reach, self._reach)
        along = (unit - self._piece_start(self._read(x))) / (self._reach - 1)
        return unit.reshape(flat), along.reshape(flat)
