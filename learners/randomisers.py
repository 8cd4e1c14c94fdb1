"""How a user's statistics become releases: a calibration sets their unit, and a randomiser hides them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from learners.arrays import Bools, Floats, Shape
from learners.model import Model

# None asks the noise to draw from the operating system, as a real user must.
Rng = np.random.Generator | None


class Noise(Protocol):
    """What the learner needs of additive noise, which must have mean 0.

    The laws in `madp_audit.mechanisms` fit this protocol, and so does any class like the one below.

    Example:
        >>> class Normal:
        ...     variance = 1.0
        ...
        ...     def sample(self, rng, shape):
        ...         return np.random.default_rng(rng).normal(size=shape)
        ...
        ...     def sample_sum(self, rng, count, shape):
        ...         return count**0.5 * self.sample(rng, shape)
        >>> AddNoise(Normal()).draw(None, (2, 3)).shape
        (2, 3)
    """

    @property
    def variance(self) -> float:
        """The variance of one draw."""

    def sample(self, rng: Rng, shape: Shape, /) -> Floats:
        """An array of independent draws in this `shape`, from `rng`, or from the system if that is None."""

    def sample_sum(self, rng: np.random.Generator, count: int, shape: Shape, /) -> Floats:
        """An array in this `shape` whose entries are each the sum of `count` independent draws from `rng`."""


class BoundedMechanism(Protocol):
    """An unbiased randomiser of numbers in [-1, 1], whose second moment is largest at the ends."""

    def randomise(self, x: Floats, rng: Rng, /) -> Floats: ...

    def variance(self, x: Floats, /) -> Floats: ...


class EpochStatistics(Protocol):
    """The statistics of one epoch's users, who are too many to list."""

    @property
    def users(self) -> int: ...

    def total(self, function: Callable[[Floats], Floats], /) -> Floats:
        """(R, H, n, C): the sum over the users of an elementwise function of their values."""


class Randomiser(Protocol):
    """Turns a user's statistics, in units of the calibration's scale, into a release.

    `live` (..., H, n, C) marks the coordinates that carry anything; the others are discarded.
    """

    @property
    def listed_up_to(self) -> int:
        """An epoch of at most this many users is released user by user, since `total` would be rough."""

    def __call__(self, values: Floats, live: Bools, rng: Rng, /) -> Floats: ...

    def total(self, epoch: EpochStatistics, live: Bools, rng: np.random.Generator, /) -> Floats:
        """One draw of the sum of all the epoch's outputs."""

    def variance(self, live: Bools, /) -> float | Floats:
        """A bound on the variance of each output."""


@dataclass(frozen=True)
class AddNoise:
    """The randomiser that adds independent noise to every coordinate of a release.

    Args:
        noise: Any object with `variance`, `sample` and `sample_sum`, as `Noise` describes.
        snap: For noise on a grid, the function that first rounds values to that grid.

    Example:
        >>> from madp_audit.mechanisms import DiscreteLaplace
        >>> noise = DiscreteLaplace(2.0)
        >>> sent = AddNoise(noise, noise.snap)(np.array([0.3, 1.8]), np.ones(2, dtype=bool), None)
        >>> (sent % 1).tolist()
        [0.0, 0.0]
    """

    noise: Noise
    snap: Callable[[Floats], Floats] = np.asarray

    @property
    def listed_up_to(self) -> int:
        """The most users whose epoch is released user by user: none, as the noise can draw its own sums."""
        return 0

    def __call__(self, values: Floats, live: Bools, rng: Rng) -> Floats:
        """Add noise from `rng` to all of `values`, whether they are `live` or not."""
        return self.snap(values) + self.draw(rng, values.shape)

    def draw(self, rng: Rng, shape: Shape) -> Floats:
        """An array of noise in this `shape`, from `rng`, or from the system if that is None."""
        return self.noise.sample(rng, shape)

    def total(self, epoch: EpochStatistics, live: Bools, rng: np.random.Generator) -> Floats:
        """One draw from `rng` of the summed outputs of all the users of `epoch`, in the shape of `live`."""
        return epoch.total(self.snap) + self.noise.sample_sum(rng, epoch.users, live.shape)

    def variance(self, live: Bools) -> float:
        """The variance of each output, which does not depend on the coordinates that are `live`."""
        return self.noise.variance


@dataclass(frozen=True)
class OneCoordinate:
    """Spend the whole budget on one live coordinate, picked without regard to the data, and send 0 elsewhere.

    The output is multiplied by the number of live coordinates, which makes it unbiased.
    """

    mechanism: BoundedMechanism

    @property
    def listed_up_to(self) -> int:
        return 100

    def __call__(self, values: Floats, live: Bools, rng: Rng) -> Floats:
        rows = values.reshape(*values.shape[:-3], -1)
        ranks = live.reshape(*live.shape[:-3], -1).cumsum(axis=-1)
        count = ranks[..., -1:]
        uniforms = np.random.default_rng(rng).random((*rows.shape[:-1], 1))
        picked = (ranks > uniforms * count).argmax(axis=-1)[..., None]
        chosen = np.take_along_axis(rows, picked, axis=-1).clip(-1, 1)
        outputs = np.zeros(rows.shape)
        np.put_along_axis(outputs, picked, count * self.mechanism.randomise(chosen, rng), axis=-1)
        return outputs.reshape(values.shape)

    def total(self, epoch: EpochStatistics, live: Bools, rng: np.random.Generator) -> Floats:
        """One draw of the summed outputs, from the normal limit with each coordinate's mean and variance."""
        squares = epoch.total(np.square)
        spread = epoch.total(lambda values: self.mechanism.variance(values.clip(-1, 1)))
        variance = np.maximum(_count(live) * (spread + squares) - squares, 0)
        return epoch.total(np.asarray) + np.sqrt(variance) * rng.standard_normal(live.shape)

    def variance(self, live: Bools) -> Floats:
        return _count(live) * (self.mechanism.variance(np.ones(1)).item() + 1)


def _count(live: Bools) -> Floats:
    return live.sum(axis=(-3, -2, -1), keepdims=True, dtype=np.float64)


@dataclass(frozen=True)
class NoNoise:
    """No privacy at all: the baseline."""

    variance: float = 0.0

    def sample(self, rng: Rng, shape: Shape) -> Floats:
        return np.zeros(shape)

    def sample_sum(self, rng: np.random.Generator, count: int, shape: Shape) -> Floats:
        return np.zeros(shape)


class Calibration(Protocol):
    """What the learner asks of whoever sizes its noise."""

    @property
    def randomiser(self) -> Randomiser: ...

    @property
    def centred(self) -> bool:
        """Whether V is centred and scaled to [-1, 1] before it enters a release. If not, it is in [0, H]."""

    @property
    def tail(self) -> float | None:
        """For the theoretical bonus: the noise's Bernstein scale over its standard deviation, if known."""

    def scale(self, model: Model, values: Floats, weights: Floats | None, /) -> Floats:
        """The unit of each released coordinate, broadcastable to (R, H, n, C); 0 to release nothing there.

        values: (R, H, n, S), the function of the next state that each step regresses on.
        weights: (R, n, P), the reward parameters, if their gradients are released too.
        Both are fixed before the user arrives, so the scale cannot depend on that user.
        """


@dataclass(frozen=True)
class FixedScale:
    """The calibration that applies a randomiser as it is, to every coordinate of every step.

    Nothing checks that this noise is enough for any privacy claim.

    Args:
        randomiser: Such as `AddNoise(noise)`.
        centred: Whether the value function is centred and scaled to [-1, 1] before it enters a release. If
            not, it lies in [0, horizon].
        tail: The noise's Bernstein scale over its standard deviation. Only the bonus "theory" needs it.

    Example:
        >>> from madp_audit.mechanisms import Gaussian
        >>> FixedScale(AddNoise(Gaussian(10.0))).randomiser.noise.variance
        100.0
    """

    randomiser: Randomiser
    centred: bool = False
    tail: float | None = None

    def scale(self, model: Model, values: Floats, weights: Floats | None) -> Floats:
        """The unit of each released coordinate: 1, whatever the `model`, the `values` and the `weights`."""
        return np.ones(())
