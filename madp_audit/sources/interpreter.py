"""A Python target that runs in another interpreter, which need not have this toolkit."""

import base64
import os
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from madp_audit.auditing.outcomes import Outcomes
from madp_audit.errors import TargetError, UsageError
from madp_audit.neighbours.inputs import encode_input
from madp_audit.sources import fingerprints
from madp_audit.sources.child import Child, find_program
from madp_audit.sources.target import LOADING_GRACE, BatchRaised, Target

_SCRIPT = Path(__file__).with_name("interpreter_script.py")
_ERRORS = {"usage": UsageError, "batch": BatchRaised, "target": TargetError}


class InterpreterTarget(Target):
    def __init__(self, spec: str, python: str, aux: Any, timeout: float, folder: str | None = None) -> None:
        self._folder = folder or os.getcwd()
        fingerprints.require_spec(spec, self._folder)
        super().__init__(spec, python, aux, timeout, self._folder)
        self.name = self.spec = spec
        self._python, self._aux, self._timeout = find_program(python, self._folder), aux, timeout
        self._child = Child([self._python, str(_SCRIPT)], self._folder, f"{spec} in {python}")
        self._traits: dict[str, bool] = {}

    @property
    def seedable(self) -> bool:
        return self._load()["seedable"]

    @property
    def batched(self) -> bool:
        return self._load()["batched"]

    def fingerprint(self) -> str:
        return fingerprints.digest(
            [self._python, fingerprints.spec_fingerprint(self.name, self._folder, self._aux)], []
        )

    def sample(self, x: Any, rng: np.random.Generator, size: int, *, singly: bool) -> Outcomes:
        return self._ask([x], [rng], {"size": size, "singly": singly})

    def sample_in_turns(self, inputs: Sequence[Any], rngs: Sequence[Any], turns: list[int]) -> Outcomes:
        return self._ask(inputs, rngs, {"turns": turns})

    def _ask(self, inputs: Sequence[Any], rngs: Sequence[Any], request: dict[str, Any]) -> Outcomes:
        self._load()
        seeds = [rng.integers(2**32, size=4).tolist() for rng in rngs]
        with self._child.conversation():
            self._child.send({"inputs": list(map(encode_input, inputs)), "seeds": seeds, **request})
            replies = self._replies()
            first = next(replies)
            if "array" in first:
                array = np.frombuffer(bytearray(base64.b64decode(first["array"])), first["dtype"])
                return Outcomes.from_array(array.reshape(first["shape"])).untyped()
            outcomes = Outcomes.from_flat(draw for part in chain([first], replies) for draw in part["draws"])
            return outcomes.untyped() if first.get("unpacked") else outcomes

    def close(self) -> None:
        self._child.close()

    def _load(self) -> dict[str, bool]:
        if not self._child.running:
            with self._child.conversation():
                self._child.send({"spec": self.name, "folder": self._folder, "aux": encode_input(self._aux)})
                self._traits = self._receive(self._timeout + LOADING_GRACE)
        return self._traits

    def _replies(self) -> Iterator[dict[str, Any]]:
        while True:
            reply = self._receive(self._timeout)
            self.traceback = self.traceback or reply.get("traceback")
            yield reply
            if not reply.get("more"):
                return

    def _receive(self, timeout: float) -> dict[str, Any]:
        reply = self._child.receive(timeout)
        if "error" in reply:
            raise _ERRORS[reply["error"]](reply["message"])
        return reply
