"""Adapters for samplers whose draws cannot be seen: scipy's built from uniforms, DP libraries', and ours.

An adapter knows where a library adds noise and at what scale. Nothing is imported for it.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from madp_audit.tracing import laws
from madp_audit.tracing.carriers import plain
from madp_audit.tracing.hooks import drawing, tensors
from madp_audit.tracing.hooks.drawing import Handler
from madp_audit.tracing.places import Place
from madp_audit.tracing.tape import Tape, active

# These account by composing their own noisy values, whether or not the output shows each of them.
_COMPOSING = ("opacus.optimizers", "diffprivlib.models", "diffprivlib.tools")


def is_composed(place: Place) -> bool:
    """Whether the library that adds this noise counts it as released."""
    return any(module.startswith(_COMPOSING) for module in place.modules)


def _unchanged(tape: Tape, call: Any, *arguments: Any, **keywords: Any) -> Any:
    """Run a sampler with its inner draws in sight."""
    active.tape = tape
    return call(*arguments, **keywords)


def _scipy_draw(
    tape: Tape, draw: Any, law: Any, *shapes: Any, size: Any = None, random_state: Any = None
) -> Any:
    if law.name not in ("gumbel_r", "dlaplace"):
        return _unchanged(tape, draw, law, *shapes, size=size, random_state=random_state)
    value = np.asarray(draw(law, *shapes, size=size, random_state=random_state))
    value = value if value.ndim else value.item()
    if law.name == "gumbel_r":
        return drawing.noise(tape, laws.GUMBEL, value, 1.0)
    return drawing.noise(tape, laws.DISCRETE_LAPLACE, value, 1 / np.asarray(shapes[0], float), detail=1.0)


def _our_noise(tape: Tape, draw: Any, noise: Any, *arguments: Any, **keywords: Any) -> Any:
    value = np.asarray(draw(noise, *arguments, **keywords))
    known = (
        laws.GAUSSIAN,
        laws.LAPLACE,
        laws.UNIFORM,
        laws.BOUNDED_LAPLACE,
        *laws.ON_A_GRID,
        laws.PIECEWISE_CONSTANT,
    )
    if not type(noise).__module__.startswith("madp_audit.mechanisms.") or noise.name not in known:
        return drawing.other(tape, value)
    detail = detail_of(noise)
    return drawing.noise(tape, noise.name, value if value.ndim else float(value), noise.scale, detail=detail)


def detail_of(noise: Any) -> Any:
    """What a site keeps of one of our noises, beside its law and its scale."""
    if noise.name == laws.PIECEWISE_CONSTANT:
        return (*noise.edges, *noise.heights, noise.decay)
    return noise.bound / noise.scale if noise.name == laws.BOUNDED_LAPLACE else getattr(noise, "grid", None)


def _our_response(tape: Tape, draw: Any, response: Any, x: Any, rng: Any = None, size: Any = None) -> Any:
    answers = draw(response, x, rng, size)
    chosen = response._place(answers) if size is None else response._places_of(answers)
    chosen = tape.decide(laws.CHOICE, response._chances(x), chosen)
    return response.values[chosen] if size is None else response._answers[chosen]


def _our_piecewise(tape: Tape, draw: Any, mechanism: Any, x: Any, rng: Any = None) -> Any:
    y, centre = draw(mechanism, x, rng), mechanism._from_unit(mechanism._piece_start(x))
    width = (mechanism._reach - 1) * (mechanism.high - mechanism.low) / 2
    return drawing.noised(tape, laws.PIECEWISE, centre, y, width, math.exp(mechanism.coordinate_epsilon))


def _diffprivlib(tape: Tape, randomise: Any, mechanism: Any, value: Any = None) -> Any:
    value, name = plain(value), randomise.__qualname__.partition(".")[0]
    y = randomise(mechanism, value)
    if name == "Exponential":
        offered = list(mechanism.candidates or range(len(mechanism._probabilities)))
        chances = np.diff(mechanism._probabilities, prepend=0)
        # Equal candidates are one outcome.
        merged = np.bincount([offered.index(each) for each in offered], chances, len(offered))
        return offered[tape.decide(laws.CHOICE, merged, offered.index(y))]
    if name == "Laplace":
        scale = mechanism.sensitivity / (mechanism.epsilon - math.log1p(-mechanism.delta))
        return drawing.noised(tape, laws.LAPLACE, value, y, scale)
    if name == "LaplaceBoundedDomain":
        ends = (float(mechanism.lower), float(mechanism.upper))
        return drawing.noised(tape, laws.TRUNCATED_LAPLACE, np.clip(value, *ends), y, mechanism._scale, ends)
    if name == "LaplaceBoundedNoise" and mechanism._scale:
        reach = mechanism._noise_bound / mechanism._scale
        return drawing.noised(tape, laws.BOUNDED_LAPLACE, value, y, mechanism._scale, reach)
    if name == "Geometric":
        return drawing.noised(tape, laws.DISCRETE_LAPLACE, value, y, -1 / mechanism._scale, 1.0)
    if name == "GaussianDiscrete":
        return drawing.noised(tape, laws.DISCRETE_GAUSSIAN, value, y, mechanism._scale, 1.0)
    return drawing.noised(tape, laws.GAUSSIAN, value, y, mechanism._scale)


def _guaranteed(tape: Tape, data: Any, y: Any, spend: Any) -> Any:
    """Show a mechanism of which only its input, its output and its own `spend(distance)` can be seen."""
    place = tape.places.at(tape.places.route(), laws.GUARANTEE)
    tape.site(place, 0.0, 0.0, 1.0, tape.time, None, (data, spend))
    return tape.repeat(place, None, y)


def _opendp(tape: Tape, invoke: Any, measurement: Any, arg: Any) -> Any:
    arg = [plain(each) for each in arg] if type(arg) is list else plain(arg)
    y = invoke(measurement, arg)
    metric, measure = str(measurement.input_metric), str(measurement.output_measure)
    pure, whole = measure.startswith("MaxDivergence"), measurement.input_distance_type[0] in "iu"
    one = 1 if whole else 1.0
    if metric.startswith(("AbsoluteDistance", "L1Distance", "L2Distance")) and np.shape(y) == np.shape(arg):
        kind = np.asarray(y).dtype.kind
        if kind in "iuf" and (pure or measure.startswith("ZeroConcentrated")):
            cost = measurement.map(one)
            law = (laws.LAPLACE, laws.DISCRETE_LAPLACE) if pure else (laws.GAUSSIAN, laws.DISCRETE_GAUSSIAN)
            scale = 1 / cost if pure else 1 / math.sqrt(2 * cost)
            return drawing.noised(tape, law[kind != "f"], arg, y, scale, None if kind == "f" else 1.0)
    counts_records = pure and metric.startswith(("SymmetricDistance", "InsertDeleteDistance"))
    return _guaranteed(tape, arg, y, measurement.map if counts_records else None)


def _pydp_noise(tape: Tape, add_noise: Any, mechanism: Any, result: Any, *arguments: Any) -> Any:
    y = add_noise(mechanism, plain(result), *arguments)
    pure, whole = hasattr(mechanism, "diversity"), isinstance(y, int)
    law = (laws.LAPLACE, laws.GAUSSIAN)[not pure]
    # Whole numbers get the noise rounded, which keeps the loss of its tails.
    y = drawing.noised(tape, law, plain(result), float(y), mechanism.diversity if pure else mechanism.std)
    return round(y) if whole else y


def _pydp_algorithm(tape: Tape, quick_result: Any, algorithm: Any, data: Any) -> Any:
    spend = None if algorithm.delta else algorithm.epsilon.__mul__
    return _guaranteed(tape, data, quick_result(algorithm, data), spend)


_DIFFPRIVLIB = (
    "Laplace LaplaceBoundedDomain LaplaceBoundedNoise Geometric Gaussian GaussianDiscrete Exponential"
)
_ADAPTERS: tuple[tuple[str, str, str, Handler], ...] = (
    ("scipy.stats._distn_infrastructure", "rv_generic", "_rvs", _scipy_draw),
    ("scipy.stats._discrete_distns", "dlaplace_gen", "_rvs", _scipy_draw),
    ("madp_audit.mechanisms.noise", "Noise", "sample", _our_noise),
    ("madp_audit.mechanisms.local", "RandomizedResponse", "__call__", _our_response),
    ("madp_audit.mechanisms.local", "Piecewise", "randomise", _our_piecewise),
    *(("diffprivlib.mechanisms", name, "randomise", _diffprivlib) for name in _DIFFPRIVLIB.split()),
    *(("opendp.mod", "Measurement", name, _opendp) for name in ("__call__", "invoke")),
    *(
        ("pydp.algorithms.numerical_mechanisms", name, "add_noise", _pydp_noise)
        for name in ("NumericalMechanism", "LaplaceMechanism", "GaussianMechanism")
    ),
    ("pydp.algorithms._algorithm", "MetaAlgorithm", "quick_result", _pydp_algorithm),
    ("torch.distributions", "Laplace", "rsample", tensors.distribution),
    ("torch.distributions", "TransformedDistribution", "sample", tensors.distribution),
)


def handlers() -> Iterator[tuple[type, str, Handler]]:
    """For the libraries that are imported: each class with the name of a method, and its handler."""
    for module, name, method, handler in _ADAPTERS:
        if owner := getattr(sys.modules.get(module), name, None):
            yield owner, method, handler
