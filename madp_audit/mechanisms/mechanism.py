"""What a mechanism must declare for the accountant and the auditor, and the mechanism x + noise."""

import math
from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from madp_audit.errors import UsageError, unknown_name
from madp_audit.mechanisms.discrete import GridNoise
from madp_audit.mechanisms.noise import Noise
from madp_audit.mechanisms.randomness import Floats
from madp_audit.mechanisms.validation import LARGEST, require_numbers, require_shape, require_size


class Mechanism(ABC):
    """The base of the randomisers whose law is known, which the accountant bounds and the auditor checks.

    A mechanism is an audit target as it stands. For one of your own, write the abstract methods, and list
    the built-in mechanisms that it runs in `parts`.

    Example:
        >>> from madp_audit.mechanisms import RandomizedResponse
        >>> coin = RandomizedResponse(1.0)
        >>> isinstance(coin, Mechanism), coin.worst_pair(), coin(1, size=5).shape
        (True, (0, 1), (5,))
    """

    @abstractmethod
    def __call__(self, x: Any, rng: np.random.Generator | None = None, size: int | None = None) -> Any:
        """Run the mechanism.

        Args:
            x: The private input.
            rng: A numpy generator, for experiments. With None, every bit comes from the operating system, as
                it must for real data.
            size: How many independent outputs to draw, if more than one is wanted.

        Returns:
            One output, or `size` of them along axis 0.
        """

    @abstractmethod
    def log_density(self, outcomes: NDArray[Any], x: Any) -> NDArray[np.float64]:
        """The log density (or mass) on input `x` of `outcomes`, along axis 0; -inf outside the support."""

    @abstractmethod
    def ranks(self, outcomes: NDArray[Any], x: Any, rng: np.random.Generator) -> NDArray[np.float64]:
        """Map outcomes to values that are independent and U(0, 1) if the outcomes follow this law.

        Args:
            outcomes: Outputs along axis 0.
            x: The input that they were drawn on.
            rng: A numpy generator, which spreads out the atoms of the law.

        Returns:
            An array (draws, free coordinates). An outcome that the law cannot give has NaN in its row.
        """

    @abstractmethod
    def are_neighbours(self, first: Any, second: Any) -> bool:
        """Whether the declared guarantee holds for the pair of inputs `first` and `second`."""

    @abstractmethod
    def worst_pair(self) -> tuple[Any, Any]:
        """Neighbouring inputs that are as far apart as the declaration allows."""

    def parts(self) -> tuple["Mechanism", ...]:
        """The built-in mechanisms that a mechanism of your own runs independently of each other.

        The accountant composes them. Each part must get neighbours of its own on any neighbouring inputs, and
        its worst pair on `worst_pair`.
        """
        return ()


NORMS = ("linf", "l1", "l2")
# 0.4 - 0.1 is above 0.3 in floats, and users still mean a distance of 0.3.
DISTANCE_SLACK = 1 + 1e-12


@dataclass(frozen=True, eq=False)
class Additive(Mechanism):
    """The mechanism that adds independent noise to each coordinate of a number, an array or a matrix.

    Args:
        noise: The law of each coordinate's noise.
        sensitivity: How far neighbouring inputs may lie apart: one number, or one for each coordinate.
        norm: "linf" bounds each coordinate by itself. "l1" and "l2" bound them together, by one number.
        shape: The shape of the input. By default it is that of `sensitivity`.
        symmetric: Whether the last two axes are a symmetric matrix, of which only the upper triangle is
            read, noised and measured.
        on_grid: Whether inputs lie on the grid of a discrete noise, as counts do, so that rounding cannot
            move them apart.

    Example:
        >>> from madp_audit.mechanisms import Gaussian
        >>> release = Additive(Gaussian(4.0), 1.0, norm="l2", shape=2)
        >>> release([3.0, 5.0]).shape
        (2,)
        >>> release.are_neighbours([0, 0], [0.6, 0.8]), release.are_neighbours([0, 0], [1, 1])
        (True, False)
    """

    noise: Noise
    sensitivity: Any
    _: KW_ONLY
    norm: str = "linf"
    shape: Any = None
    symmetric: bool = False
    on_grid: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.noise, Noise):
            raise UsageError(f"noise must be a Noise, such as Laplace(1.0), not {self.noise!r:.60}")
        if self.norm not in NORMS:
            raise unknown_name("norm", str(self.norm), NORMS)
        limits = _require_sensitivity(self.sensitivity)
        shape = require_shape(limits.shape if self.shape is None else self.shape)
        if self.norm != "linf" and (limits.ndim or self.shape is None):
            raise UsageError(f"an {self.norm} sensitivity is one number, and needs the input's shape")
        if limits.ndim and limits.shape != shape:
            raise UsageError(f"sensitivity has shape {limits.shape}, but the input has shape {shape}")
        if self.symmetric and (len(shape) < 2 or shape[-1] != shape[-2]):
            raise UsageError(f"a symmetric input needs a square shape, not {shape}")
        if self.on_grid and not isinstance(self.noise, GridNoise):
            raise UsageError("on_grid needs a discrete noise")
        object.__setattr__(self, "sensitivity", limits if limits.ndim else float(limits))
        object.__setattr__(self, "shape", shape)

    @cached_property
    def limits(self) -> Floats:
        """How far each noised coordinate may move."""
        return self._free(np.broadcast_to(self.sensitivity, self.shape))

    def __call__(self, x: Any, rng: np.random.Generator | None = None, size: int | None = None) -> Any:
        centre = self._centre(x)
        draws = self._whole(centre + self.noise.sample(rng, (require_size(size), centre.size)))
        if size is not None:
            return draws
        return draws[0] if self.shape else float(draws[0])

    def log_density(self, outcomes: NDArray[Any], x: Any) -> Floats:
        total = self.noise.log_density(self._noise_in(outcomes, x)).sum(axis=1)
        return np.where(np.isnan(total), -np.inf, total)

    def ranks(self, outcomes: NDArray[Any], x: Any, rng: np.random.Generator) -> Floats:
        return self.noise.ranks(self._noise_in(outcomes, x), rng)

    def are_neighbours(self, first: Any, second: Any) -> bool:
        try:
            with np.errstate(invalid="ignore"):
                ends = self._read(first), self._read(second)
                gap = np.abs(ends[0] - ends[1])
        except UsageError:
            return False
        if self.on_grid and not all(np.array_equal(self.noise.snap(end), end) for end in ends):
            return False
        limits = self.limits * DISTANCE_SLACK
        if isinstance(self.noise, GridNoise) and np.all(np.isfinite(gap)):
            # Next to a rounding boundary, the least excess is a whole step of the grid.
            excess = np.abs(self.noise.snap(ends[0]) - self.noise.snap(ends[1])) - self.noise.grid
            if np.any(excess >= self.limits):
                return False
        if self.norm == "linf":
            return bool(np.all(gap <= limits))
        return bool(np.linalg.norm(gap, 1 if self.norm == "l1" else 2) <= limits[0])

    def worst_pair(self) -> tuple[Any, Any]:
        first, second = self._whole(np.stack(self._worst_ends())).tolist()
        return first, second

    def worst_shifts(self) -> Floats:
        """How far apart the centres of the noise lie on `worst_pair`, for each noised coordinate."""
        first, second = self._worst_ends()
        return self.noise.snap(second) - self.noise.snap(first)

    def _worst_ends(self) -> tuple[Floats, Floats]:
        size = self.limits.size
        gap = self.limits.copy()
        if self.norm == "l1" or (self.norm == "l2" and self.on_grid):
            gap[1:] = 0
        elif self.norm == "l2" and size > 1:
            gap *= (1 - 1e-14) / math.sqrt(size)
        if not isinstance(self.noise, GridNoise):
            return np.zeros(size), self.noise.worst_shifts(gap)
        grid = self.noise.grid
        if self.on_grid:
            return np.zeros(size), gap - gap % grid
        if self.norm == "l1" and gap[0] > grid * 2.0**-30 * size:
            gap[1:] = grid * 2.0**-30
            gap[0] -= gap[1:].sum()
        # Straddle a rounding boundary, so that part of a step counts as a whole one.
        part = gap % grid
        first = np.where(part > 0, grid / 2 - np.maximum(part / 2, grid * 2.0**-53), 0.0)
        second = np.where(part > 0, gap - part + grid / 2, gap)
        return first, second

    def _read(self, x: Any) -> Floats:
        value = require_numbers("the input", x)
        if value.shape != self.shape:
            raise UsageError(f"the input has shape {value.shape}, but the mechanism's shape is {self.shape}")
        return self._free(value)

    def _centre(self, x: Any) -> Floats:
        return self.noise.snap(self._read(x))

    def _free(self, values: Floats) -> Floats:
        """The noised coordinates along one last axis."""
        lead = values.shape[: values.ndim - len(self.shape)]
        if self.symmetric:
            values = values[(..., *np.triu_indices(self.shape[-1]))]
        return values.reshape(*lead, math.prod(values.shape[len(lead) :]))

    def _whole(self, rows: Floats) -> Floats:
        if not self.symmetric:
            return rows.reshape(len(rows), *self.shape)
        dim = self.shape[-1]
        return _mirrored(rows.reshape(len(rows), *self.shape[:-2], dim * (dim + 1) // 2), dim)

    def _noise_in(self, outcomes: NDArray[Any], x: Any) -> Floats:
        """The noise that each outcome implies, with NaN where none could."""
        centre, values = self._centre(x), require_numbers("outcomes", outcomes)
        if values.size != len(values) * math.prod(self.shape):
            return np.full((len(values), centre.size), np.nan)
        values = values.reshape(len(values), *self.shape)
        if self.symmetric:
            values = np.where(values == values.swapaxes(-1, -2), values, np.nan)
        values = self._free(values)
        # The sum was rounded, so the difference may fall just outside the support.
        low, high = self.noise.support
        possible = (centre + low <= values) & (values <= centre + high)
        return np.where(possible, np.clip(values - centre, low, high), np.nan)


def _mirrored(upper: Floats, dim: int) -> Floats:
    """Symmetric matrices from their upper triangles, which lie row by row along the last axis."""
    rows, columns = np.triu_indices(dim)
    place = np.empty((dim, dim), dtype=np.intp)
    place[rows, columns] = place[columns, rows] = np.arange(rows.size)
    return upper[..., place]


def _require_sensitivity(sensitivity: Any) -> Floats:
    limits = require_numbers("sensitivity", sensitivity).copy()
    wrong = limits[~((limits >= 0) & (limits <= LARGEST))]
    if wrong.size or not limits.size:
        found = wrong[0] if wrong.size else "empty"
        raise UsageError(f"sensitivity must be from 0 to {LARGEST:g}, not {found}")
    limits.flags.writeable = False
    return limits
