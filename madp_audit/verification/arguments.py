"""Checks on what users pass, made before any long work."""

import os
from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any

import numpy as np

from madp_audit import accounting
from madp_audit.claims import ApproximateDP, Claim
from madp_audit.errors import UsageError, unknown_name
from madp_audit.neighbours import Neighbours, neighbours_from_json
from madp_audit.sources import Target, make_target
from madp_audit.verification.conclusion import Subject
from madp_audit.zoo import TARGETS, Entry

FLOAT_POLICIES = ("report", "fail", "skip")
MAX_PAIRS = 10_000
MAX_CENSUS_CELLS = 100_000


def built_in(mechanism: Any) -> Entry | None:
    if not isinstance(mechanism, str) or ":" in mechanism:
        return None
    if mechanism.endswith(".py"):
        raise UsageError(f"name the function too, as in {mechanism}:my_mechanism")
    if mechanism not in TARGETS:
        raise unknown_name("built-in target", mechanism, TARGETS)
    return TARGETS[mechanism]


def target_of(mechanism: Any, aux: Any, python: Any, timeout: float | None) -> tuple[Target, Subject]:
    entry = built_in(mechanism)
    target = make_target(entry.function if entry else mechanism, aux=aux, python=python, timeout=timeout)
    name, spec = (mechanism, mechanism) if entry else (target.name, target.spec)
    return target, Subject(name, spec, python and os.fspath(python), aux)


def claim_of(epsilon: Any, delta: Any, claim: Any, default: Claim | None = None) -> Claim:
    if claim is not None:
        if epsilon is not None or delta:
            raise UsageError("give either a claim, or epsilon and delta")
        return accounting.claim_of(claim)
    if epsilon is not None:
        return ApproximateDP(epsilon, delta)
    if default is None or delta:
        raise UsageError("give the claimed epsilon")
    return default


def require_floats(floats: Any) -> str:
    if floats not in FLOAT_POLICIES:
        raise unknown_name("setting of floats", str(floats), FLOAT_POLICIES)
    return floats


def seed_of(rng: Any) -> int:
    """A whole number that reproduces the run."""
    if isinstance(rng, Integral) and not isinstance(rng, bool) and int(rng) >= 0:
        return int(rng)
    if rng is None or isinstance(rng, np.random.Generator | np.random.BitGenerator | np.random.SeedSequence):
        return int(np.random.default_rng(rng).integers(2**52))
    raise UsageError(f"rng must be a whole number of at least 0, a numpy Generator or None, not {rng!r:.60}")


def neighbours_of(neighbours: Any) -> Neighbours | None:
    if neighbours is None or isinstance(neighbours, Neighbours):
        return neighbours
    return neighbours_from_json(neighbours)


def pairs_of(pairs: Any, neighbours: Neighbours | None) -> list[tuple[Any, Any]]:
    """The given pairs, then those that the search suggests."""
    if pairs is not None and (not isinstance(pairs, Iterable) or isinstance(pairs, str | Mapping)):
        raise UsageError(f"pairs must be a list of pairs of inputs, such as [(0, 1)], not {pairs!r:.60}")
    given: list[tuple[Any, Any]] = []
    for pair in () if pairs is None else pairs:
        if not isinstance(pair, tuple | list | np.ndarray) or getattr(pair, "ndim", 1) == 0 or len(pair) != 2:
            raise UsageError(f"each of the pairs must be two inputs, as in [(0, 1)], not {pair!r:.60}")
        if neighbours and not neighbours.are_neighbours(*pair):
            raise UsageError(f"the pair {pair!r:.80} is not a pair of the declared neighbours")
        if len(given) == MAX_PAIRS:
            raise UsageError(f"there are more pairs than the limit of {MAX_PAIRS:,}")
        given.append((pair[0], pair[1]))
    return given + (neighbours.pairs() if neighbours else [])


def outputs_of(outputs: Any, neighbours: Neighbours | None) -> list[Any] | None:
    if outputs is None:
        return None
    inputs = neighbours.inputs if neighbours else None
    if not inputs:
        raise UsageError("declared outputs need declared inputs too: neighbours that are local over a list")
    if not hasattr(outputs, "__len__") or isinstance(outputs, str | Mapping) or not len(outputs):
        raise UsageError(f"outputs must be a list of all the possible outputs, not {outputs!r:.60}")
    if len(inputs) * len(outputs) > MAX_CENSUS_CELLS:
        raise UsageError(f"declared inputs times outputs is past the limit of {MAX_CENSUS_CELLS:,}")
    return list(outputs)
