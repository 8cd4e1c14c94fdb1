"""Draws from a target inside another interpreter: Python 3.8 or later, with or without this toolkit.

It is run by path. The first request names the target; each later one asks for draws.
"""

from __future__ import annotations

import base64
import importlib.util
import json
import os
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

# Replies double as signs of life.
_REPLY_SECONDS = 0.02


def _load_beside(path: str) -> Any:
    name = "_madp_audit_" + path.replace("/", "_")
    package = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    spec: Any = importlib.util.spec_from_file_location(name, os.path.join(package, f"{path}.py"))
    sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[name])
    return sys.modules[name]


class Server:
    """Answers requests. `beat` gives a sign of life."""

    def __init__(self, beat: Callable[[], None]) -> None:
        self.beat = beat
        self._calling, self._loading = _load_beside("sources/calling"), _load_beside("sources/loading")
        self.flatten = _load_beside("sources/flatten")
        self.decode = _load_beside("neighbours/tagged").decode
        self._name = ""

    def answer(self, request: dict[str, Any]) -> Iterator[dict[str, Any]]:
        try:
            yield from self._load(request) if "spec" in request else self.serve(request)
        except self._loading.LoadFailed as error:
            yield {"error": "usage", "message": f"{error} (in {sys.executable})"}
        except self.flatten.AttackFailed as error:
            yield {"error": "usage", "message": str(error)}
        except self._calling.WrongBatch as error:
            yield {"error": "target", "message": f"{self._name} {error}"}
        except self._calling.BatchFailed as error:
            yield {"error": "batch", "message": f"{self._name} raised when asked for many draws:\n{error}"}
        except Exception as error:
            yield {
                "error": "target",
                "message": f"cannot draw from {self._name} in {sys.executable}: {error}",
            }

    def _load(self, request: dict[str, Any]) -> Iterator[dict[str, Any]]:
        self._name = request["spec"]
        function = self._loading.load_function(self._name, request["folder"])
        self._attack = request["attack"] and self._loading.load_function(request["attack"], request["folder"])
        self.caller = self._calling.Caller(function, self.decode(request["aux"]))
        if self.caller.seedable and not importlib.util.find_spec("numpy"):
            raise self._loading.LoadFailed(f"{self._name} takes `rng`, which needs numpy")
        yield {"seedable": self.caller.seedable, "batched": self.caller.batched}

    def serve(self, request: dict[str, Any]) -> Iterator[dict[str, Any]]:
        caller, inputs = self.caller, list(map(self.decode, request["inputs"]))
        rngs = list(map(self._generator, request["seeds"]))
        x, rng, size = inputs[0], rngs[0], request.get("size")
        if turns := request.get("turns"):
            draws = [caller.singles(x, rngs[i], len(turns), lambda: None) for i, x in enumerate(inputs)]
            yield from self._in_parts(next(draws[place]) for place in turns)
        elif request["singly"] or not caller.batched:
            yield from self._in_parts(caller.singles(x, rng, size, lambda: None))
        elif isinstance(rows := caller.batch(x, rng, size), list) or self._attack:
            unpacked = type(rows) is not list
            yield from ({**part, "unpacked": unpacked} for part in self._in_parts(iter(rows)))
        else:
            content = base64.b64encode(rows.tobytes()).decode()
            yield {"array": content, "dtype": rows.dtype.str, "shape": rows.shape}

    def _generator(self, seed: list[int]) -> Any:
        return importlib.import_module("numpy.random").default_rng(seed) if self.caller.seedable else None

    def _in_parts(self, values: Iterator[Any]) -> Iterator[dict[str, Any]]:
        draws, decoded, due = [], [], time.monotonic() + _REPLY_SECONDS
        for value in values:
            form, leaves = self.flatten.flatten(value)
            draws.append((form, list(leaves)))
            if self._attack:
                decoded.append(self.flatten.decode(self._attack, value))
            if time.monotonic() > due:
                yield {"draws": draws, "decoded": decoded, "more": True}
                draws, decoded, due = [], [], time.monotonic() + _REPLY_SECONDS
        yield {"draws": draws, "decoded": decoded, "traceback": self.caller.traceback}


def main(kind: type[Server] = Server) -> None:
    # The target must not see this script's folder, nor touch the two pipes.
    here = os.path.dirname(os.path.realpath(__file__))
    sys.path[:] = [path for path in sys.path if os.path.realpath(path) != here]
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr

    def send(reply: dict[str, Any]) -> None:
        replies.write(json.dumps(reply).encode() + b"\n")
        replies.flush()

    server = kind(lambda: send({"more": True}))
    for line in requests:
        for reply in server.answer(json.loads(line)):
            send(reply)


if __name__ == "__main__":
    main()
