"""The options of an audit, and the checks on them that come before any long work."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np

from madp_audit import accounting
from madp_audit.auditing.config import AuditConfig, Budget
from madp_audit.auditing.drawing import Machines, Setup
from madp_audit.claims import ApproximateDP, Claim, require_alpha
from madp_audit.errors import UsageError, unknown_name
from madp_audit.mechanisms import Mechanism
from madp_audit.neighbours import Neighbours, neighbours_from_json
from madp_audit.neighbours.relation import Finite
from madp_audit.neighbours.values import MOST_LISTED
from madp_audit.parallel.sweeps import open_pool, require_workers
from madp_audit.progress import Progress, silent
from madp_audit.sources import Command, Target, make_target
from madp_audit.verification.declared_steps import steps_of
from madp_audit.zoo import TARGETS, BuiltInTarget

POLICIES = ("report", "fail", "skip")
MAX_PAIRS = 10_000
MAX_DECLARED_CELLS = 100_000


@dataclass(frozen=True)
class Subject:
    """The audited code: its name for people, and what `replay` needs to run it again."""

    name: str
    spec: str | Command | None = None
    python: str | None = None
    aux: Any = None
    attack: str | None = None


@dataclass(frozen=True)
class Options:
    """All that `audit` takes; its docstring describes each. `replay` and `check` pass on the same object."""

    mechanism: Any
    _: KW_ONLY
    epsilon: float | None = None
    delta: float = 0.0
    claim: Any = None
    pairs: Any = None
    neighbours: Any = None
    outputs: Any = None
    declared: Any = None
    attack: Callable[[Any], Any] | str | None = None
    aux: Any = None
    samples: int | None = None
    budget: float | str | None = None
    alpha: float = 0.05
    rng: Any = None
    floats: str = "report"
    trace: str = "report"
    early_stop: bool = True
    workers: int | None = None
    scheduler: str | None = None
    python: str | os.PathLike[str] | None = None
    timeout: float | None = None
    isolate: bool = False
    checkpoint: str | os.PathLike[str] | None = None
    progress: Progress = silent

    def target(self) -> tuple[Target, Subject]:
        """The code to audit, not loaded yet, and how a result names it."""
        entry, python = built_in(self.mechanism), self.python
        code = entry.function if entry else self.mechanism
        target = make_target(code, aux=self.aux, attack=self.attack, python=python, timeout=self.timeout)
        name, spec = (self.mechanism, self.mechanism) if entry else (target.name, target.spec)
        attack = target.settings.attack.spec if target.settings.attack else None
        interpreter = os.fspath(python) if python else None
        return target, Subject(name, spec, interpreter, self.aux, str(attack) if attack else None)

    def config(self, target: Target) -> AuditConfig:
        """What the auditor is asked. A built-in target brings its own claim and inputs, a law its pair."""
        entry, pairs, neighbours = built_in(self.mechanism), self.pairs, self.neighbours
        if entry and pairs is None and neighbours is None:
            pairs, neighbours = entry.pairs, entry.neighbours
        claim = claim_of(self.epsilon, self.delta, self.claim, entry.claim if entry else None)
        relation, budget = neighbours_of(neighbours), Budget.of(self.samples, self.budget)
        steps = steps_of(self.declared)
        law = None if steps else self.declared
        if not isinstance(law, Mechanism | None):
            example = "such as Additive(Laplace(1), 1), or a list of steps"
            raise UsageError(f"declared must be a Mechanism, {example}, not {law!r:.60}")
        if steps and (self.trace == "skip" or isinstance(self.mechanism, Command)):
            raise UsageError(
                "declared steps are checked by a trace, so they need a Python function and a trace"
            )
        outputs, domain = outputs_of(self.outputs, relation)
        return AuditConfig(
            claim,
            pairs_of(pairs, relation) or _worst_pair(law or self.law(target)),
            budget,
            require_alpha(self.alpha),
            require_floats(self.floats),
            bool(self.early_stop),
            relation,
            outputs,
            law,
            pairs_given=pairs is not None,
            domain=domain,
            steps=steps,
        )

    def law(self, target: Target) -> Mechanism | None:
        """The target, if it is a Mechanism. Loading runs its code, so with `isolate` a worker does that."""

        def load(target: Target) -> Mechanism | None:
            return target.function if isinstance(target.function, Mechanism) else None

        if not (self.isolate and isinstance(self.mechanism, str) and self.python is None):
            return load(target)
        with open_pool(workers=1) as pool:
            return next(pool.map(load, [target]))

    def setup(self, target: Target, seed: tuple[int, ...]) -> Setup:
        """How to draw from the target."""
        require_workers(self.workers)
        in_a_child_already = self.python is not None or isinstance(self.mechanism, Command)
        machines = Machines(self.workers, self.scheduler, self.isolate and not in_a_child_already)
        return Setup(target, seed, machines, self.progress)


def _worst_pair(law: Any) -> list[tuple[Any, Any]]:
    if not isinstance(law, Mechanism):
        raise UsageError("give at least one pair of neighbouring inputs, or the neighbours to search among")
    return [law.worst_pair()]


def built_in(mechanism: Any) -> BuiltInTarget | None:
    if not isinstance(mechanism, str) or ":" in mechanism:
        return None
    if mechanism.endswith(".py"):
        raise UsageError(f"name the function too, as in {mechanism}:my_mechanism")
    if mechanism not in TARGETS:
        raise unknown_name("built-in target", mechanism, TARGETS)
    return TARGETS[mechanism]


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


def require_policy(name: str, policy: Any) -> str:
    if policy not in POLICIES:
        raise unknown_name(f"setting of {name}", str(policy), POLICIES)
    return policy


def require_floats(floats: Any) -> str:
    return require_policy("floats", floats)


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
    return neighbours_from_json(neighbours, _read_base)


def _read_base(base: Any) -> Any:
    from madp_audit.sources.logs.frames import read_frame  # it loads pyarrow

    return read_frame(Path(base)) if isinstance(base, str | os.PathLike) else base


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


def outputs_of(outputs: Any, neighbours: Neighbours | None) -> tuple[list[Any] | None, Finite | None]:
    """The declared outputs, and all the inputs that go with them."""
    if outputs is None:
        return None, None
    domain = neighbours.finite(MOST_LISTED) if neighbours else None
    if not domain:
        raise UsageError(
            f"declared outputs need declared inputs too, up to {MOST_LISTED:,} of them: neighbours that are "
            "local over a list, integer queries with low and high, or small datasets of listed values"
        )
    if not hasattr(outputs, "__len__") or isinstance(outputs, str | Mapping) or not len(outputs):
        raise UsageError(f"outputs must be a list of all the possible outputs, not {outputs!r:.60}")
    if len(domain.inputs) * len(outputs) > MAX_DECLARED_CELLS:
        raise UsageError(f"declared inputs times outputs is past the limit of {MAX_DECLARED_CELLS:,}")
    return list(outputs), domain
