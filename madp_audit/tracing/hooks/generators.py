"""Hooks for numpy's generators, through which scipy.stats and pandas draw too, and for `random`."""

from __future__ import annotations

import random
from collections.abc import Iterator
from typing import Any

import numpy as np

from madp_audit.tracing import laws
from madp_audit.tracing.carriers import plain
from madp_audit.tracing.hooks import drawing
from madp_audit.tracing.hooks.drawing import Handler, numbers
from madp_audit.tracing.tape import DISCRETE, Tape

_NO_DRAWS = {"bit_generator", "spawn", "seed", "get_state", "set_state", "bytes"}
_OTHER_VARIATES = [
    "betavariate",
    "gammavariate",
    "lognormvariate",
    "paretovariate",
    "triangular",
    "vonmisesvariate",
]


def _size(size: Any, *parameters: Any) -> Any:
    if size is not None or all(type(each) is float for each in parameters):
        return size
    return np.broadcast(*parameters).shape


def _located(law: str) -> Handler:
    def handler(tape: Tape, draw: Any, rng: Any, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        loc, scale = numbers(loc), numbers(scale)
        return drawing.noise(tape, law, draw(rng, 0.0, scale, _size(size, loc, scale)), scale, loc)

    return handler


def _standard(law: str) -> Handler:
    def handler(tape: Tape, draw: Any, *arguments: Any, out: Any = None, **keywords: Any) -> Any:
        if out is not None:
            out[...] = drawing.other(tape, draw(*arguments, out=out, **keywords).copy())
            return out
        value = draw(*arguments, **keywords)
        return drawing.uniform(tape, value) if law == laws.UNIFORM else drawing.noise(tape, law, value, 1.0)

    return handler


def _exponential(tape: Tape, draw: Any, rng: Any, scale: Any = 1.0, size: Any = None) -> Any:
    return drawing.noise(tape, laws.EXPONENTIAL, draw(rng, numbers(scale), size), scale)


def _geometric(tape: Tape, draw: Any, rng: Any, p: Any, size: Any = None) -> Any:
    value = draw(rng, numbers(p), size)
    with np.errstate(divide="ignore"):
        return drawing.noise(tape, laws.GEOMETRIC, value, -1 / np.log1p(-numbers(p)), detail=1.0)


def _uniform(tape: Tape, draw: Any, rng: Any, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
    low, high = numbers(low), numbers(high)
    return drawing.uniform(tape, draw(rng, 0.0, 1.0, _size(size, low, high)), low, high)


def _multivariate_normal(
    tape: Tape, draw: Any, rng: Any, mean: Any, cov: Any, *arguments: Any, **keywords: Any
) -> Any:
    mean, cov = np.asarray(mean, dtype=float), np.asarray(cov)
    value = draw(rng, np.zeros_like(mean), cov, *arguments, **keywords)
    if np.count_nonzero(cov) > np.count_nonzero(np.diagonal(cov)):
        return mean + drawing.other(tape, value)
    return drawing.noise(tape, laws.GAUSSIAN, value, np.sqrt(np.diagonal(cov)), mean)


def _binomial(tape: Tape, draw: Any, rng: Any, n: Any, p: Any, size: Any = None) -> Any:
    value = draw(rng, plain(n), numbers(p), size)
    if np.all(np.equal(n, 1)) and np.size(value):
        return tape.decide(laws.COIN, numbers(p), value)
    return drawing.other(tape, value, ("binomial", *drawing.described((np.asarray(n)[()].tolist(), p), {})))


def _multinomial(tape: Tape, draw: Any, rng: Any, n: Any, pvals: Any, size: Any = None) -> Any:
    value = draw(rng, n, pvals, size)
    if np.ndim(n) or n != 1 or value.ndim != 1:
        return drawing.other(tape, value, drawing.described((n, pvals), {}))
    return (np.arange(value.size) == tape.decide(laws.CHOICE, pvals, int(value.argmax()))).astype(value.dtype)


def _integers(
    tape: Tape, draw: Any, rng: Any, low: Any, high: Any = None, *arguments: Any, **keywords: Any
) -> Any:
    value = draw(rng, low, high, *arguments, **keywords)
    start, stop = (0, low) if high is None else (low, high)
    if np.ndim(start) or np.ndim(stop) or np.asarray(value).dtype == bool or int(stop) - int(start) > 2**30:
        return drawing.other(tape, value, drawing.described((low, high), {}))
    population = int(stop) - int(start) + bool(keywords.get("endpoint"))
    if isinstance(value, np.ndarray):
        return (drawing.indices(tape, value.astype(int) - start, population, True) + start).astype(
            value.dtype
        )
    return type(value)(drawing.indices(tape, int(value) - int(start), population, True) + start)


def _choice(
    tape: Tape, draw: Any, rng: Any, a: Any, size: Any = None, replace: Any = True, p: Any = None, **more: Any
) -> Any:
    items, axis = np.asarray(a), more.pop("axis", 0)
    population = items.shape[axis] if items.ndim else int(items)
    p = None if p is None else np.asarray(p, dtype=getattr(p, "dtype", float))
    chosen = draw(rng, population, size, replace, p, **more)
    if p is None:
        chosen = drawing.indices(tape, chosen, population, bool(replace))
    elif np.size(chosen) and (replace or np.size(chosen) == 1):
        chosen = tape.decide(laws.CHOICE, p, chosen)
    else:
        chosen = drawing.other(tape, chosen, drawing.described((p,), {}))
    return np.take(items, chosen, axis) if items.ndim else chosen


def _permutation(tape: Tape, draw: Any, rng: Any, x: Any, axis: int = 0) -> Any:
    items = np.asarray(x)
    population = items.shape[axis] if items.ndim else int(items)
    order = drawing.indices(tape, draw(rng, population), population, False)
    return np.take(items, order, axis) if items.ndim else order


def _shuffle(tape: Tape, draw: Any, rng: Any, x: Any, *axis: Any, **keywords: Any) -> None:
    along = axis[0] if axis else keywords.get("axis", 0)
    order = list(range(x.shape[along] if isinstance(x, np.ndarray) else len(x)))
    draw(rng, order)
    chosen = drawing.indices(tape, np.array(order, dtype=int), len(order), False)
    if isinstance(x, np.ndarray):
        x[...] = np.take(x, chosen, along)
    else:
        for place, item in enumerate([x[index] for index in chosen.tolist()]):
            x[place] = item


def _any_other(tape: Tape, draw: Any, rng: Any, *arguments: Any, **keywords: Any) -> Any:
    value = draw(rng, *map(plain, arguments), **keywords)
    return drawing.other(tape, value, drawing.described(arguments, keywords))


_NUMPY: dict[str, Handler] = {
    "normal": _located(laws.GAUSSIAN),
    "laplace": _located(laws.LAPLACE),
    "gumbel": _located(laws.GUMBEL),
    **dict.fromkeys(("standard_normal", "randn"), _standard(laws.GAUSSIAN)),
    "standard_exponential": _standard(laws.EXPONENTIAL),
    **dict.fromkeys(("random", "random_sample", "rand"), _standard(laws.UNIFORM)),
    **dict.fromkeys(("integers", "randint"), _integers),
    "exponential": _exponential,
    "geometric": _geometric,
    "uniform": _uniform,
    "multivariate_normal": _multivariate_normal,
    "binomial": _binomial,
    "multinomial": _multinomial,
    "choice": _choice,
    "permutation": _permutation,
    "shuffle": _shuffle,
}


def _gauss(tape: Tape, draw: Any, rng: Any, mu: Any = 0.0, sigma: Any = 1.0) -> Any:
    return drawing.noise(tape, laws.GAUSSIAN, draw(rng, 0.0, float(sigma)), sigma, numbers(mu))


def _expovariate(tape: Tape, draw: Any, rng: Any, lambd: Any = 1.0) -> Any:
    return drawing.noise(tape, laws.EXPONENTIAL, draw(rng, float(lambd)), 1 / lambd)


def _uniform_between(tape: Tape, draw: Any, rng: Any, a: Any, b: Any) -> Any:
    return drawing.uniform(tape, draw(rng, 0.0, 1.0), float(a), float(b))


def _random_bits(tape: Tape, draw: Any, rng: Any, k: int) -> Any:
    value = draw(rng, k)
    return drawing.indices(tape, value, 2**k, True) if k < 12 else drawing.other(tape, value, k, DISCRETE)


def _below(tape: Tape, draw: Any, rng: Any, n: int) -> Any:
    value = draw(rng, n)
    return drawing.indices(tape, value, n, True) if n < 2**30 else drawing.other(tape, value, n, DISCRETE)


def _sample(tape: Tape, draw: Any, rng: Any, population: Any, k: int, *, counts: Any = None) -> Any:
    if isinstance(population, (set, frozenset, dict)):
        return draw(rng, population, k)
    chosen = draw(rng, range(len(population)), k, **({} if counts is None else {"counts": counts}))
    if counts is None:
        chosen = drawing.indices(tape, np.array(chosen, dtype=int), len(population), False)
    else:
        chosen = drawing.other(tape, np.array(chosen, dtype=int), tuple(counts))
    return [population[index] for index in chosen.tolist()]


def _choices(
    tape: Tape,
    draw: Any,
    rng: Any,
    population: Any,
    weights: Any = None,
    *,
    cum_weights: Any = None,
    k: int = 1,
) -> Any:
    weights = None if weights is None else list(weights)
    chosen = np.array(draw(rng, range(len(population)), weights, cum_weights=cum_weights, k=k), dtype=int)
    if weights is None and cum_weights is None:
        chosen = drawing.indices(tape, chosen, len(population), True)
    elif k:
        chosen = tape.decide(laws.CHOICE, weights or np.diff(cum_weights, prepend=0), chosen)
    return [population[index] for index in chosen.tolist()]


_STANDARD_LIBRARY: dict[str, Handler] = {
    "random": _standard(laws.UNIFORM),
    "uniform": _uniform_between,
    **dict.fromkeys(("gauss", "normalvariate"), _gauss),
    "expovariate": _expovariate,
    "getrandbits": _random_bits,
    "_randbelow": _below,
    "shuffle": _shuffle,
    "sample": _sample,
    "choices": _choices,
    **dict.fromkeys((*_OTHER_VARIATES, "weibullvariate", "binomialvariate"), _any_other),
}


def handlers() -> Iterator[tuple[type, str, Handler]]:
    """Each class with the name of a method that draws, and its handler."""
    for owner in (np.random.Generator, np.random.RandomState):
        for name in list(vars(owner)):
            if not name.startswith("_") and name not in _NO_DRAWS:
                yield owner, name, _NUMPY.get(name, _any_other)
    for kind in random.SystemRandom.__mro__[:-1]:
        yield from ((kind, name, handler) for name, handler in _STANDARD_LIBRARY.items())
