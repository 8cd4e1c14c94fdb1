"""Array types, and the checks on the arrays and numbers that users hand to the learner.

Shapes in docstrings use these letters:
R runs, H steps, n agents, S states, A joint actions, D transition features, P reward features,
C coordinates of a release, X any number of transitions, W next states of one state and action.
"""

from collections.abc import Collection
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Shape = tuple[int, ...]


class LearnerError(ValueError):
    """An environment, a trajectory or a setting is not valid. The message is one line and names the cause.

    Example:
        >>> from learners import network
        >>> network(agents=0)
        Traceback (most recent call last):
        learners.arrays.LearnerError: agents must be a whole number of at least 1, not 0
    """


def require_count(name: str, value: Any, least: int = 1, most: int | None = None) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise LearnerError(f"{name} must be a whole number of at least {least}, not {value!r}")
    if most is not None and int(value) > most:
        raise LearnerError(f"{name} is {value:,}, past the limit of {most:,}")
    return int(value)


def require_choice(name: str, value: Any, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise LearnerError(f"unknown {name} {value!r}; choose from {', '.join(choices)}")


def require_array(name: str, value: Any, **axes: int | None) -> Floats:
    """A read-only copy of `value`, which has the named axes; a length of None admits any."""
    try:
        array = np.array(value, dtype=np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise LearnerError(f"{name} must be an array of numbers: {error}") from error
    fits = array.ndim == len(axes) and all(
        length in (None, found) for length, found in zip(axes.values(), array.shape, strict=True)
    )
    if not fits or array.size == 0:
        wanted = ", ".join(axis if length is None else f"{axis}={length}" for axis, length in axes.items())
        raise LearnerError(f"{name} must have the shape ({wanted}), not {array.shape}")
    if not np.isfinite(array).all():
        raise LearnerError(f"{name} holds NaN or infinity")
    array.flags.writeable = False
    return array


def axes_of(value: Any) -> int:
    """How deeply `value` is nested. Unlike `np.ndim`, it leaves ragged lists for `require_array` to name."""
    if isinstance(value, list | tuple):
        return 1 + (axes_of(value[0]) if value else 0)
    return int(np.ndim(value))
