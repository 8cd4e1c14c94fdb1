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
    """Additive noise with mean 0."""

    @property
    def variance(self) -> float: ...

    def sample(self, rng: Rng, shape: Shape, /) -> Floats: ...

    def sample_sum(self, rng: np.random.Generator, count: int, shape: Shape, /) -> Floats:
        """Each entry is the sum of `count` independent draws."""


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
    """`live` (..., H, n, C) marks the coordinates that carry anything; the others are discarded."""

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
    """Independent noise on every coordinate. For noise on a grid, `snap` rounds values to it first."""

    noise: Noise
    snap: Callable[[Floats], Floats] = np.asarray

    @property
    def listed_up_to(self) -> int:
        return 0

    def __call__(self, values: Floats, live: Bools, rng: Rng) -> Floats:
        return self.snap(values) + self.draw(rng, values.shape)

    def draw(self, rng: Rng, shape: Shape) -> Floats:
        return self.noise.sample(rng, shape)

    def total(self, epoch: EpochStatistics, live: Bools, rng: np.random.Generator) -> Floats:
        return epoch.total(self.snap) + self.noise.sample_sum(rng, epoch.users, live.shape)

    def variance(self, live: Bools) -> float:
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
        """The normal limit, with each coordinate's exact mean and variance."""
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
    """The randomiser as it is, on every coordinate of every step."""

    randomiser: Randomiser
    centred: bool = False
    tail: float | None = None

    def scale(self, model: Model, values: Floats, weights: Floats | None) -> Floats:
        return np.ones(())
