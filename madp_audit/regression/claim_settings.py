"""One claim of privacy.toml."""

import json
from collections.abc import Iterable
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from madp_audit.auditing.config import Budget
from madp_audit.claims import ApproximateDP, Claim, GaussianDP, ZeroConcentratedDP
from madp_audit.errors import UsageError
from madp_audit.mechanisms import Mechanism
from madp_audit.neighbours import Neighbours
from madp_audit.neighbours.inputs import decode_input, encode_input
from madp_audit.neighbours.tables import OverTable
from madp_audit.regression.declared import Declaration, built
from madp_audit.regression.strict import Count, Strict, Text
from madp_audit.sources import Command
from madp_audit.verification.options import Options, built_in, neighbours_of


class ClaimSettings(Strict):
    target: Text | None = None
    command: Any = None
    epsilon: float | None = None
    delta: float | None = None
    mu: float | None = None
    rho: float | None = None
    pairs: list[Any] | None = None
    neighbours: dict[str, Any] | None = None
    outputs: list[Any] | None = None
    attack: Text | None = None
    aux: Any = None
    declared: Declaration | None = None
    samples: Count | None = None
    budget: Any = None
    floats: Literal["report", "fail", "skip"] = "report"
    trace: Literal["report", "fail", "skip"] = "report"
    python: Text | None = None
    timeout: Annotated[float, Field(gt=0)] | None = None
    waiver: Text | None = None

    @model_validator(mode="after")
    def _require_consistent(self) -> Self:
        if (self.target is None) == (self.command is None):
            raise UsageError('give one of target = "file.py:function" and command = "./program"')
        if [self.epsilon, self.mu, self.rho].count(None) != 2:
            raise UsageError("give one of epsilon, mu and rho")
        if self.delta is not None and self.epsilon is None:
            raise UsageError("delta goes with epsilon, not with mu or rho")
        if self.pairs is not None and not (self.pairs and all(map(is_pair, self.pairs))):
            raise UsageError("pairs must be a list of pairs of inputs, such as [[0, 1]] or [[[1, 2], [1]]]")
        Budget.of(self.samples, self.budget)
        _ = self.claim, self.mechanism, self.relation, self.law, self.scope  # each raises if it is wrong
        return self

    @property
    def claim(self) -> Claim:
        if self.mu is not None:
            return GaussianDP(self.mu)
        if self.rho is not None:
            return ZeroConcentratedDP(self.rho)
        assert self.epsilon is not None
        return ApproximateDP(self.epsilon, self.delta or 0.0)

    @property
    def mechanism(self) -> str | Command:
        return Command(self.command) if self.target is None else self.target

    @property
    def options(self) -> Options:
        """The audit that these settings ask for."""
        return Options(
            self.mechanism,
            claim=self.claim,
            pairs=self.input_pairs or None,
            neighbours=self.relation,
            outputs=self.output_values,
            declared=self.law,
            attack=self.attack,
            aux=self.aux_value,
            samples=self.samples,
            budget=self.budget,
            floats=self.floats,
            trace=self.trace,
            python=self.python,
            timeout=self.timeout,
        )

    @property
    def is_built_in(self) -> bool:
        return self.target is not None and ":" not in self.target

    @cached_property
    def law(self) -> Any:
        return None if self.declared is None else built(self.declared)

    @property
    def aux_value(self) -> Any:
        return decode_input(self.aux)

    @property
    def output_values(self) -> list[Any] | None:
        return decode_input(self.outputs)

    @cached_property
    def relation(self) -> Neighbours | None:
        return neighbours_of(self.neighbours)

    @property
    def table(self) -> OverTable | None:
        """The relation, if its inputs hold rows of the user's own table. No baseline may store those."""
        return getattr(self.relation, "table", None)

    @property
    def input_pairs(self) -> list[tuple[Any, Any]]:
        return [(decode_input(first), decode_input(second)) for first, second in self.pairs or ()]

    @property
    def scope(self) -> dict[str, Any]:
        """What the claim is about, in the form that a baseline keeps."""
        scope = {
            "pairs": [list(map(encode_input, pair)) for pair in self.input_pairs] or None,
            "neighbours": encode_input(self.neighbours),
            "aux": encode_input(self.aux_value),
            "attack": self.attack,
        }
        if self.declared and not (self.pairs or self.neighbours) and not isinstance(self.declared, list):
            scope["declared"] = self.declared.model_dump(include={"sensitivity", "norm", "shape", "on_grid"})
        return {name: value for name, value in scope.items() if value is not None}

    @cached_property
    def _inputs(self) -> tuple[Neighbours | None, list[tuple[Any, Any]]]:
        """The relation and the pairs. Where the settings have neither, a built-in target brings its own."""
        if not (self.relation or self.pairs) and (entry := built_in(self.target)):
            return neighbours_of(entry.neighbours), list(entry.pairs or ())
        return self.relation, self.input_pairs

    @property
    def listed_pairs(self) -> list[tuple[Any, Any]]:
        return self._inputs[1]

    @cached_property
    def suggested_pairs(self) -> list[tuple[Any, Any]]:
        """Those that the relation offers to a search, the most promising first."""
        relation = self._inputs[0]
        return relation.pairs() if relation else []

    def covers(self, pair: tuple[Any, Any]) -> bool:
        """Whether the claim is known to speak of this pair. Evidence on another would accuse falsely."""
        relation, pairs = self._inputs
        if relation:
            return relation.are_neighbours(*pair)
        if pairs:
            keys = [pair_key(map(encode_input, each)) for each in pairs]
            return pair_key(map(encode_input, pair)) in keys
        return isinstance(self.law, Mechanism) and self.law.are_neighbours(*pair)


def pair_key(stored: Iterable[Any]) -> frozenset[str]:
    """The same in either order. As text, because code may treat 1, 1.0 and True differently."""
    return frozenset(map(json.dumps, stored))


def is_pair(value: Any) -> bool:
    return isinstance(value, list) and len(value) == 2
