"""A program under trace: one run of it, under a script."""

from __future__ import annotations

import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from madp_audit.tracing import laws
from madp_audit.tracing.hooks import tensors
from madp_audit.tracing.hooks.installing import Hooks, package_of
from madp_audit.tracing.places import Place, Places
from madp_audit.tracing.tape import INITIAL, Roles, Script, Stream, Tape, active


class Untraceable(Exception):
    """The privacy loss cannot be told. The message says why, and what to do."""


class AlwaysRaises(Untraceable):
    """The program raises alike on both inputs, as it may on some that a search suggests."""


@dataclass(eq=False)
class Run:
    """A tape, and the output as itself, its form and its numbers."""

    tape: Tape
    output: Any
    form: Any
    leaves: Any

    @property
    def streams(self) -> dict[Place, Stream]:
        return self.tape.streams

    @cached_property
    def noisy(self) -> dict[Place, Any]:
        return {place: stream.y for place, stream in self.streams.items()}

    @cached_property
    def additive(self) -> dict[Place, Stream]:
        apart = (*laws.DECISIONS, laws.GUARANTEE)
        return {place: stream for place, stream in self.streams.items() if place.law not in apart}

    @cached_property
    def loose(self) -> set[Place]:
        """The places whose draws reached no site, but for initial weights."""
        drawn = {key[0] for key in self.tape.draws} - self.tape.sources
        return {place for place in drawn if place.law not in (INITIAL, laws.GUARANTEE)}

    def changed(self, other: Run) -> Any:
        """Which numbers of the output differ in `other`; None if its form does."""
        if self.form != other.form:
            return None
        return differs(self.leaves, other.leaves)

    def equals(self, other: Run) -> bool:
        changed = self.changed(other)
        return changed is not None and not changed.any()

    @property
    def key(self) -> tuple[Any, bytes]:
        """Equal for equal outputs."""
        return self.form, self.leaves.tobytes()


def differs(first: Any, second: Any) -> Any:
    """Where two arrays differ. NaN equals NaN."""
    return (first != second) & ((first == first) | (second == second))


class Program:
    """Runs a function under the hooks.

    caller: the function's Caller, and `beat` what that calls before each run.
    read: splits an output into its form and its numbers.
    """

    def __init__(self, caller: Any, beat: Callable[[], None], read: Callable[[Any], Any]) -> None:
        self.hooks, self.places, self.roles = Hooks(caller), Places(package_of(caller.function)), Roles()
        self.rng = np.random.default_rng()
        self.runs = 0
        # Whether to take any time, so that the answer does not depend on the machine.
        self.patient = False
        self.seconds_a_run = self.last_seconds = 0.0
        self._caller, self._beat, self._read = caller, beat, read

    def affords(self, runs: float, seconds: float) -> bool:
        """Whether so many runs take at most `seconds`."""
        return self.patient or runs * self.seconds_a_run <= seconds

    def run(self, x: Any, script: Script) -> Run:
        self.hooks.refresh()
        while True:
            run = self._once(x, script)
            # A library that the run imported was not hooked yet.
            if not self.hooks.refresh():
                return run

    def _once(self, x: Any, script: Script) -> Run:
        tape, rng = Tape(self.places, self.roles, script), np.random.default_rng(self.rng.integers(2**62))
        start = time.perf_counter()
        with warnings.catch_warnings():
            # Probes hand the program values that it would never meet.
            warnings.simplefilter("ignore", RuntimeWarning)
            self.places.start_here()
            try:
                with tensors.watching():
                    active.tape = tape
                    output = next(self._caller.singles(x, rng, 1, self._beat))
            finally:
                active.tape = self.places.root = None
        form, leaves = self._read(output)
        seconds = self.last_seconds = time.perf_counter() - start
        # The first runs may fill caches.
        self.seconds_a_run = seconds if self.runs < 3 else min(self.seconds_a_run, seconds)
        self.runs += 1
        tape.release()
        return Run(tape, output, form, np.asarray(leaves, dtype=float))
