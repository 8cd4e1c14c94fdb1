"""Targets that run in this process."""

import os
import random
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np

from madp_audit.auditing.outcomes import Outcomes
from madp_audit.errors import TargetError, UsageError
from madp_audit.parallel.packing import pack
from madp_audit.parallel.watchdog import watch
from madp_audit.sources import fingerprints
from madp_audit.sources.calling import BatchFailed, Caller, Unpacked, WrongBatch
from madp_audit.sources.loading import LoadFailed, load_function
from madp_audit.sources.quiet import stdout_to_stderr
from madp_audit.sources.target import LOADING_GRACE, BatchRaised, Target

_GENERATORS = (np.random.Generator, np.random.RandomState, np.random.BitGenerator, random.Random)


class _CalledTarget(Target):
    _aux: Any
    _timeout: float

    @abstractmethod
    def _load(self) -> Callable[..., Any]: ...

    @cached_property
    def _caller(self) -> Caller:
        return Caller(self._load(), self._aux)

    @property
    def function(self) -> Callable[..., Any]:
        return self._caller.function

    @property
    def seedable(self) -> bool:
        return self._caller.seedable

    @property
    def batched(self) -> bool:
        return self._caller.batched

    @property
    def travels(self) -> bool:
        copied: list[Any] = []
        try:
            pack(self, copied.append)
        except UsageError:
            return False
        return not any(isinstance(part, _GENERATORS) for part in copied)

    def sample(self, x: Any, rng: np.random.Generator, size: int, *, singly: bool) -> Outcomes:
        caller = self._caller
        with self._calling() as beat:
            if singly or not caller.batched:
                return Outcomes.from_values(caller.singles(x, rng, size, beat))
            try:
                rows = caller.batch(x, rng, size)
            except BatchFailed as error:
                raise BatchRaised(f"{self.name} raised when asked for {size} draws:\n{error}") from None
        outcomes = Outcomes.from_values(rows) if isinstance(rows, list) else Outcomes.from_array(rows)
        return outcomes.untyped() if isinstance(rows, np.ndarray | Unpacked) else outcomes

    def sample_in_turns(self, inputs: Sequence[Any], rngs: Sequence[Any], turns: list[int]) -> Outcomes:
        caller = self._caller
        with self._calling() as beat:
            draws = [caller.singles(x, rng, len(turns), beat) for x, rng in zip(inputs, rngs, strict=True)]
            return Outcomes.from_values(next(draws[place]) for place in turns)

    @contextmanager
    def _calling(self) -> Iterator[Callable[[], None]]:
        """Gives the function by which each call tells the watchdog that it has begun."""
        try:
            with stdout_to_stderr(), watch(self._timeout, self.name) as beat:
                yield beat
        except WrongBatch as error:
            raise TargetError(f"{self.name} {error}") from None
        finally:
            self.traceback = self._caller.traceback


class FunctionTarget(_CalledTarget):
    def __init__(self, function: Callable[..., Any], aux: Any, timeout: float) -> None:
        super().__init__(function, aux, timeout)
        self._function, self._aux, self._timeout = function, aux, timeout
        self.spec = fingerprints.spec_of(function)
        self.name = self.spec or _describe(function)

    def _load(self) -> Callable[..., Any]:
        return self._function

    def fingerprint(self) -> str:
        return fingerprints.function_fingerprint(self._function, self._aux)


class NamedTarget(_CalledTarget):
    """Travels as its name, so the function need not pickle, and is loaded only where it is used."""

    def __init__(self, spec: str, aux: Any, timeout: float, folder: str | None = None) -> None:
        self._folder = folder or os.getcwd()
        fingerprints.require_spec(spec, self._folder)
        super().__init__(spec, aux, timeout, self._folder)
        self._aux, self._timeout = aux, timeout
        self.name = self.spec = spec

    def _load(self) -> Callable[..., Any]:
        try:
            with stdout_to_stderr(), watch(self._timeout + LOADING_GRACE, f"the import of {self.name}"):
                return load_function(self.name, self._folder)
        except LoadFailed as error:
            raise UsageError(str(error)) from error.__cause__

    def fingerprint(self) -> str:
        return fingerprints.spec_fingerprint(self.name, self._folder, self._aux)


def _describe(function: Any) -> str:
    function = getattr(function, "func", function)
    if hasattr(function, "__name__"):
        return str(function.__name__)
    text = " ".join(repr(function).split())
    return text if len(text) <= 120 and " at 0x" not in text else type(function).__name__
