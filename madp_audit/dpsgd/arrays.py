"""Reading the arrays that a training loop hands over, be they numpy's, JAX's or torch's."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from madp_audit.errors import UsageError
from madp_audit.mechanisms.randomness import Floats

Indices = NDArray[np.intp]


def as_array(name: str, values: Any) -> NDArray[Any]:
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        values = values.float() if values.is_floating_point() and values.itemsize < 4 else values
    try:
        return np.asarray(values)
    except (TypeError, ValueError) as error:
        raise UsageError(f"{name} must be one array: {error}") from error


def as_floats(name: str, values: Any) -> Floats:
    array = as_array(name, values)
    try:
        return array.astype(float)
    except (TypeError, ValueError) as error:
        raise UsageError(f"{name} must be one array of numbers; flatten a tree of them first") from error


def as_indices(name: str, values: Any, size: int) -> Indices:
    """The indices that `values` lists, or that it marks as a mask of `size` booleans."""
    array = as_array(name, values)
    if array.dtype == bool and array.shape == (size,):
        return np.flatnonzero(array)
    if array.ndim != 1 or (array.size and array.dtype.kind not in "iu"):
        raise UsageError(
            f"{name} must be a list of indices or a mask of {size:,} booleans, "
            f"not {array.dtype} of shape {array.shape}"
        )
    if array.size and not 0 <= array.min() <= array.max() < size:
        raise UsageError(f"{name} must hold indices from 0 to {size - 1}, not {array.min()} to {array.max()}")
    return array.astype(np.intp)
