"""Where noise comes from: a seeded numpy generator in experiments, the operating system otherwise."""

import math
import os

import numpy as np
from numpy.typing import NDArray

from madp_audit.errors import UsageError

Floats = NDArray[np.float64]
Shape = int | tuple[int, ...]

_THRESHOLD = 4 * math.log(2)


def as_tuple(shape: Shape) -> tuple[int, ...]:
    return tuple(shape) if isinstance(shape, tuple | list) else (shape,)


class SystemGenerator:
    """The part of numpy's Generator that the samplers use, with every bit read from `os.urandom`.

    A numpy generator that is merely seeded by the system would not do: its outputs give its state away.
    """

    def random(self, size: Shape) -> Floats:
        """Uniform on the open interval (0, 1), and symmetric about 1/2."""
        shape = as_tuple(size)
        words = np.frombuffer(os.urandom(8 * math.prod(shape)), dtype=np.uint64)
        return (((words >> np.uint64(12)) + 0.5) * 2.0**-52).reshape(shape)

    def standard_exponential(self, size: Shape) -> Floats:
        """A large value is drawn afresh past a threshold, so that the tail has neither gaps nor an end."""
        values = np.array(-np.log(self.random(size)))
        far = values > _THRESHOLD
        if far.any():
            values[far] = _THRESHOLD + self.standard_exponential(int(far.sum()))
        return values

    def standard_normal(self, size: Shape) -> Floats:
        return np.sqrt(2 * self.standard_exponential(size)) * np.cos(2 * np.pi * self.random(size))


AnyGenerator = np.random.Generator | SystemGenerator


def generator_of(rng: np.random.Generator | None) -> AnyGenerator:
    if rng is None:
        return SystemGenerator()
    if not isinstance(rng, np.random.Generator):
        raise UsageError(f"rng must be a numpy Generator, or None for the system's generator, not {rng!r}")
    return rng
