"""Targets that run in this process."""

import random
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from madp_audit.errors import TargetError, UsageError
from madp_audit.parallel.packing import pack
from madp_audit.parallel.watchdog import watch
from madp_audit.sources import fingerprints
from madp_audit.sources.calling import BatchFailed, Caller, Unpacked, WrongBatch
from madp_audit.sources.draws import Draws
from madp_audit.sources.loading import LoadFailed, load_function
from madp_audit.sources.quiet import stdout_to_stderr
from madp_audit.sources.target import LOADING_GRACE, BatchRaised, CallSettings, Target

_GENERATORS = (np.random.Generator, np.random.RandomState, np.random.BitGenerator, random.Random)


class _CalledTarget(Target):
    @abstractmethod
    def _load(self) -> Callable[..., Any]: ...

    @cached_property
    def _caller(self) -> Caller:
        return Caller(self._load(), self.settings.aux)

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

    def draw(self, x: Any, rng: np.random.Generator, size: int, *, singly: bool = False) -> Draws:
        caller, attack = self._caller, self._attack
        with self._calling() as beat:
            if singly or not caller.batched:
                draws = Draws.from_values(caller.singles(x, rng, size, beat), attack)
                return replace(draws, traceback=caller.traceback)
            try:
                rows = caller.batch(x, rng, size)
            except BatchFailed as error:
                raise BatchRaised(f"{self.name} raised when asked for {size} draws:\n{error}") from None
        with stdout_to_stderr() if attack else nullcontext():
            draws = (
                Draws.from_values(rows, attack) if isinstance(rows, list) else Draws.from_array(rows, attack)
            )
        return replace(draws, typed=not isinstance(rows, np.ndarray | Unpacked))

    def draw_in_turns(self, inputs: Sequence[Any], rngs: Sequence[Any], turns: list[int]) -> Draws:
        caller, attack = self._caller, self._attack
        with self._calling() as beat:
            each = [caller.singles(x, rng, len(turns), beat) for x, rng in zip(inputs, rngs, strict=True)]
            draws = Draws.from_values((next(each[place]) for place in turns), attack)
        return replace(draws, traceback=caller.traceback)

    @contextmanager
    def _calling(self) -> Iterator[Callable[[], None]]:
        """Gives the function by which each call tells the watchdog that it has begun."""
        try:
            with stdout_to_stderr(), watch(self.settings.timeout, self.name) as beat:
                yield beat
        except WrongBatch as error:
            raise TargetError(f"{self.name} {error}") from None


class FunctionTarget(_CalledTarget):
    def __init__(self, settings: CallSettings, function: Callable[..., Any]) -> None:
        super().__init__(settings, function)
        self._function = function
        self.spec = fingerprints.spec_of(function)
        self.name = self.spec or _describe(function)

    def _load(self) -> Callable[..., Any]:
        return self._function

    def fingerprint(self) -> str:
        return fingerprints.function_fingerprint(self._function, self.settings.aux)


class NamedTarget(_CalledTarget):
    """Travels as its name, so the function need not pickle, and is loaded only where it is used."""

    def __init__(self, settings: CallSettings, spec: str) -> None:
        fingerprints.require_spec(spec, settings.folder)
        super().__init__(settings, spec)
        self.name = self.spec = spec

    def _load(self) -> Callable[..., Any]:
        try:
            with (
                stdout_to_stderr(),
                watch(self.settings.timeout + LOADING_GRACE, f"the import of {self.name}"),
            ):
                return load_function(self.name, self.settings.folder)
        except LoadFailed as error:
            raise UsageError(str(error)) from error.__cause__

    def fingerprint(self) -> str:
        return fingerprints.spec_fingerprint(self.name, self.settings.folder, self.settings.aux)


def _describe(function: Any) -> str:
    function = getattr(function, "func", function)
    if hasattr(function, "__name__"):
        return str(function.__name__)
    text = " ".join(repr(function).split())
    return text if len(text) <= 120 and " at 0x" not in text else type(function).__name__
