"""The wrapper by which a user shows a sampler to the trace."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from madp_audit.errors import UsageError, unknown_name
from madp_audit.tracing import laws
from madp_audit.tracing.carriers import plain
from madp_audit.tracing.hooks import drawing
from madp_audit.tracing.tape import Tape

Sampler = TypeVar("Sampler", bound=Callable[..., Any])
_LAWS = (*laws.COMPARABLE, laws.DISCRETE_LAPLACE, laws.DISCRETE_GAUSSIAN)


def sampler(law: str, *, scale: Any, value: str | None = None) -> Callable[[Sampler], Sampler]:
    """Mark a function as a sampler of noise, so that a trace sees it. Outside a trace it runs as before.

    The trace takes the mark on trust. An audit tests what the function really draws.

    Args:
        law: "gaussian", "laplace", "uniform" (from -scale to scale), "exponential", "gumbel",
            "discrete-laplace" (two-sided geometric) or "discrete-gaussian".
        scale: A number, the name of the parameter that holds it, or a function of the sampler's arguments.
        value: The name of the parameter to which the sampler adds its noise, if it does not return it bare.

    Returns:
        A decorator for a function that returns a number, a list or a numpy array.

    Example:
        >>> import math, random
        >>> from madp_audit import trace
        >>> @sampler("laplace", scale="b")
        ... def laplace(b):
        ...     return b * math.log(random.random() / random.random())
        >>> trace(lambda x: x + laplace(2.0), epsilon=1.0, pairs=[(0, 1)]).epsilon_spent
        0.5
    """
    if law not in _LAWS:
        raise unknown_name("law", str(law), _LAWS)
    step = 1.0 if law in laws.ON_A_GRID else None

    def decorate(function: Sampler) -> Sampler:
        signature = inspect.signature(function)
        for name in (scale, value):
            if isinstance(name, str) and name not in signature.parameters:
                raise UsageError(f"{function.__name__} has no parameter {name!r}")

        def handler(tape: Tape, draw: Any, *arguments: Any, **keywords: Any) -> Any:
            given = signature.bind(*arguments, **keywords)
            given.apply_defaults()
            width = given.arguments[scale] if isinstance(scale, str) else scale
            width = width(*arguments, **keywords) if callable(width) else width
            x = np.array(given.arguments[value]) if value else 0.0
            return drawing.noised(tape, law, x, plain(draw(*arguments, **keywords)), width, step)

        return functools.wraps(function)(drawing.hooked(function, handler))  # type: ignore[return-value]

    return decorate
