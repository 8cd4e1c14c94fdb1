"""Traces a target inside another interpreter: Python 3.9 or later with numpy, with or without this toolkit.

It is run by path, and loads the target as the script for draws does.
"""

from __future__ import annotations

import importlib.util
import os
import sys
import types
from collections.abc import Iterator
from typing import Any

_HERE = os.path.dirname(os.path.realpath(__file__))


def _load(name: str, path: str) -> Any:
    spec: Any = importlib.util.spec_from_file_location(name, path)
    sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[name])
    return sys.modules[name]


def _tracer_class() -> Any:
    """Importing needs a package above `tracing`. The target must not find that stand-in afterwards."""
    stand_in = types.ModuleType("madp_audit")
    sys.modules.setdefault("madp_audit", stand_in)
    try:
        return importlib.import_module("madp_audit.tracing.tracer").Tracer
    finally:
        if sys.modules["madp_audit"] is stand_in:
            del sys.modules["madp_audit"]


def main() -> None:
    sys.path[:] = [path for path in sys.path if os.path.realpath(path) != _HERE]
    drawing = _load(
        "_madp_audit_script", os.path.join(os.path.dirname(_HERE), "sources", "interpreter_script.py")
    )
    # Under its usual name, so that a sampler that the target has marked talks to the same tape.
    _load("madp_audit.tracing", os.path.join(_HERE, "__init__.py"))

    class Server(drawing.Server):  # type: ignore[name-defined]
        _tracer: Any = None

        def serve(self, request: dict[str, Any]) -> Iterator[dict[str, Any]]:
            if sys.version_info < (3, 9) or not importlib.util.find_spec("numpy"):
                yield {"untraceable": f"A trace needs Python 3.9 and numpy in {sys.executable}.", "runs": 0}
                return
            if self._tracer is None:
                self._tracer = _tracer_class()(self.caller, lambda: self.beat(), self.flatten.flatten)
            if "inputs" in request:
                request["inputs"] = list(map(self.decode, request["inputs"]))
            yield self._tracer.ask(**request)

    drawing.main(Server)


if __name__ == "__main__":
    main()
