"""What all hooks share: the ways to show a draw to the tape."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from madp_audit.tracing import arithmetic, laws
from madp_audit.tracing.carriers import carrier, plain
from madp_audit.tracing.tape import CONTINUOUS, DISCRETE, INDICES, Tape, active

# A handler is called with the tape and the original function, and then as that function is.
Handler = Callable[..., Any]
# A uniform choice among more is only repeated, not accounted.
MOST_CHOICES = 4096


def hooked(original: Callable[..., Any], handler: Handler) -> Callable[..., Any]:
    """`original`, but for that a traced run goes through `handler`, and its inner draws are not seen."""

    def hook(*arguments: Any, **keywords: Any) -> Any:
        tape = active.tape
        if tape is None:
            return original(*arguments, **keywords)
        active.tape = None
        try:
            return handler(tape, original, *arguments, **keywords)
        finally:
            active.tape = tape

    hook.__name__, hook.__doc__ = getattr(original, "__name__", "hook"), original.__doc__
    return hook


def numbers(value: Any) -> Any:
    """`value` as a float, or as a plain array."""
    if isinstance(value, (float, int)):
        return float(value)
    array = np.asarray(value)
    return array if array.ndim else float(array)


def noise(tape: Tape, law: str, value: Any, scale: Any, loc: Any = 0.0, detail: Any = None) -> Any:
    """Show a draw of noise around 0, and return it around `loc`."""
    route = tape.places.route()
    value, drawn = tape.noise(tape.places.at(route, law), value, numbers(scale), detail)
    at_zero = type(loc) is float and loc == 0
    total = value if at_zero else value + loc
    return carrier(*arithmetic.add(tape, drawn, loc, total, route)) if drawn else total


def uniform(tape: Tape, unit: Any, low: Any = 0.0, high: Any = 1.0) -> Any:
    """Show a draw that is uniform from 0 to 1, and return it stretched from `low` to `high`."""
    route, width = tape.places.route(), high - low
    value, drawn = tape.noise(tape.places.at(route, laws.UNIFORM), unit, 0.5)
    total = low + width * value
    total = total.astype(value.dtype, copy=False) if isinstance(value, np.ndarray) else total
    if drawn is None:
        return total
    drawn.centre = 0.5
    drawn = arithmetic.scaled(drawn, value, width, total)
    # From -a to a is noise as it stands. With any other start but 0, the start is data.
    if np.all(low == -high):
        drawn.centre, low = 0.0, 0.0
    if isinstance(total, np.ndarray):
        drawn.values = total.flatten()
    return carrier(*arithmetic.add(tape, drawn, low, total, route))


def noised(tape: Tape, law: str, x: Any, y: Any, scale: Any, detail: Any = None) -> Any:
    """Show that a sampler turned `x` into `y`, and return the noisy value to use, in the form of `y`."""
    route, before, after = tape.places.route(), numbers(x), numbers(y)
    added, drawn = tape.noise(tape.places.at(route, law), after - before, numbers(scale), detail)
    total = after if np.array_equal(added, after - before) else before + added
    if isinstance(y, (int, np.integer)) or (isinstance(after, np.ndarray) and after.dtype.kind != "f"):
        total = np.rint(total).astype(int) if np.ndim(total) else round(total)
    if drawn is not None:
        if law in (laws.TRUNCATED_LAPLACE, laws.PIECEWISE):  # their shape depends on x, so 0 is data too
            tape.roles.sites.add(tape.places.at(route, law, drawn.source))
        total = carrier(*arithmetic.add(tape, drawn, before, total, route))
    if isinstance(y, (list, tuple)):
        return type(y)(total.tolist())
    return type(y)(total) if isinstance(y, np.generic) and total is plain(total) else total


def other(tape: Tape, value: Any, arguments: Any = None, kind: str | None = None) -> Any:
    """Show a draw that is no noise of a known law, and return the one to use."""
    array = np.asarray(value)
    kind = kind or (CONTINUOUS if array.dtype.kind == "f" else DISCRETE)
    value = tape.repeat(tape.places.at(tape.places.route(), kind), (array.shape, arguments), value)
    return value.copy() if isinstance(value, np.ndarray) else value


def indices(tape: Tape, chosen: Any, population: int, replace: bool) -> Any:
    """Show that items were picked from `population` at these indices, each with the same chance."""
    size = int(np.size(chosen))
    if (replace or size == 1) and population != tape.script.records and 0 < population <= MOST_CHOICES:
        return tape.decide(laws.CHOICE, np.ones(population), chosen) if size else chosen
    place = tape.places.at(tape.places.route(), INDICES)
    picked = tape.repeat(place, (population, size, replace and size > 1), np.ravel(chosen).copy())
    return (
        picked.reshape(chosen.shape).astype(chosen.dtype)
        if isinstance(chosen, np.ndarray)
        else int(picked[0])
    )


def described(arguments: tuple[Any, ...], keywords: dict[str, Any]) -> tuple[Any, ...]:
    """The arguments of a draw, as far as they decide whether another run's draw can stand for it."""
    return tuple(
        each if isinstance(each, (int, float, str, type(None))) else hash(np.asarray(each).tobytes()[:4096])
        for each in map(plain, (*arguments, *keywords.values()))
        if isinstance(each, (int, float, str, type(None), np.ndarray, np.generic, list))
    )
