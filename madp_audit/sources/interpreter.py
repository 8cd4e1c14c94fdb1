"""A Python target that runs in another interpreter, which need not have this toolkit."""

import base64
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from madp_audit.errors import TargetError, UsageError
from madp_audit.neighbours.inputs import encode_input
from madp_audit.sources import fingerprints
from madp_audit.sources.child import Child, find_program
from madp_audit.sources.draws import Draws
from madp_audit.sources.target import LOADING_GRACE, BatchRaised, CallSettings, Target

_ERRORS = {"usage": UsageError, "batch": BatchRaised, "target": TargetError}


class InterpreterTarget(Target):
    script = Path(__file__).with_name("interpreter_script.py")

    def __init__(self, settings: CallSettings, spec: str, python: str) -> None:
        fingerprints.require_spec(spec, settings.folder)
        super().__init__(settings, spec, python)
        self.name = self.spec = spec
        self.python = find_program(python, settings.folder)
        self._child = Child([self.python, str(self.script)], settings.folder, f"{spec} in {python}")
        self._traits: dict[str, bool] = {}

    @property
    def seedable(self) -> bool:
        return self._load()["seedable"]

    @property
    def batched(self) -> bool:
        return self._load()["batched"]

    def fingerprint(self) -> str:
        return fingerprints.digest(
            [self.python, fingerprints.spec_fingerprint(self.name, self.settings.folder, self.settings.aux)],
            [],
        )

    def draw(self, x: Any, rng: np.random.Generator, size: int, *, singly: bool = False) -> Draws:
        return self._ask([x], [rng], {"size": size, "singly": singly})

    def draw_in_turns(self, inputs: Sequence[Any], rngs: Sequence[Any], turns: list[int]) -> Draws:
        return self._ask(inputs, rngs, {"turns": turns})

    def _ask(self, inputs: Sequence[Any], rngs: Sequence[Any], request: dict[str, Any]) -> Draws:
        seeds = [rng.integers(2**32, size=4).tolist() for rng in rngs]
        replies = self.request({"inputs": list(map(encode_input, inputs)), "seeds": seeds, **request})
        last = replies[-1]
        if "array" in last:
            array = np.frombuffer(bytearray(base64.b64decode(last["array"])), last["dtype"])
            return replace(Draws.from_array(array.reshape(last["shape"])), typed=False)
        draws, decoded = (
            Draws.from_flat(row for reply in replies for row in reply[part]) for part in ("draws", "decoded")
        )
        draws.decoded = decoded if self.settings.attack else None
        return replace(draws, typed=not last.get("unpacked"), traceback=last["traceback"])

    def request(self, request: dict[str, Any]) -> list[dict[str, Any]]:
        """The script's replies to one request."""
        self._load()
        with self._child.conversation():
            self._child.send(request)
            return list(self._replies())

    def close(self) -> None:
        self._child.close()

    def _load(self) -> dict[str, bool]:
        if not self._child.running:
            with self._child.conversation():
                settings = self.settings
                request = {"spec": self.name, "attack": settings.attack and settings.attack.spec}
                self._child.send(request | {"folder": settings.folder, "aux": encode_input(settings.aux)})
                self._traits = self._receive(self.settings.timeout + LOADING_GRACE)
        return self._traits

    def _replies(self) -> Iterator[dict[str, Any]]:
        while True:
            reply = self._receive(self.settings.timeout)
            yield reply
            if not reply.get("more"):
                return

    def _receive(self, timeout: float) -> dict[str, Any]:
        reply = self._child.receive(timeout)
        if "error" in reply:
            raise _ERRORS[reply["error"]](reply["message"])
        return reply
