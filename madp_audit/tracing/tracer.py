"""The tracer of one program. Its answers are plain data, so that it can run in another interpreter."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from madp_audit.tracing import exposure, laws, leads
from madp_audit.tracing.paths import Path
from madp_audit.tracing.program import AlwaysRaises, Program, Untraceable
from madp_audit.tracing.reading import reading
from madp_audit.tracing.replaying import follow
from madp_audit.tracing.tape import Script

_SLOW_SECONDS, _SLOWDOWN, _SECONDS = 0.02, 100, 5.0


class Tracer:
    """Reads paths through a program. The arguments are those of `Program`.

    An answer with "untraceable" says why there is no other.
    """

    def __init__(self, function: Any, call: Callable[[Any, Any], Any], read: Callable[[Any], Any]) -> None:
        self._program = Program(function, call, read)
        self.path: Path | None = None

    def ask(self, question: str, seed: int, **arguments: Any) -> dict[str, Any]:
        """Answer one of "read", "expose", "aim" and "sites". The hooks are in place only meanwhile."""
        program = self._program
        program.rng = np.random.default_rng(seed)
        try:
            with program.hooks, np.errstate(all="ignore"):
                answer = getattr(self, f"_{question}")(**arguments)
        except Untraceable as error:
            answer = {"untraceable": str(error), "raised": isinstance(error, AlwaysRaises)}
        return {**answer, "runs": program.runs}

    def _read(self, inputs: list[Any], control: bool) -> dict[str, Any]:
        """A fresh path on a pair."""
        self.path = None  # it may be large
        self.path = follow(self._program, (inputs[0], inputs[1]), control)
        return reading(self.path, exposed=False)

    def _expose(self) -> dict[str, Any]:
        """The last path again, with only what the output shows in its lower terms."""
        assert self.path
        exposure.expose(self.path)
        return reading(self.path, exposed=True)

    def _aim(self) -> dict[str, Any]:
        """Attacks on the leads of the last path."""
        assert self.path
        return {"aims": list(leads.aims(self.path))}

    def _sites(self, inputs: list[Any]) -> dict[str, Any]:
        """For each input, the law, centre and scale of each number of the output, if that is all it is.

        It stops where a call gets slow, as the work may grow with the input, and where nothing can be seen.
        """
        program, found = self._program, []
        for x in inputs:
            found.append(self._sites_on(x))
            slow = program.last_seconds > max(_SLOW_SECONDS, _SLOWDOWN * program.seconds_a_run)
            if len(found) > 1 and (slow or not any(found) or not program.affords(2 * len(found), _SECONDS)):
                break
        return {"sites": found}

    def _sites_on(self, x: Any) -> dict[str, Any] | None:
        program = self._program
        run = program.run(x, Script())
        if run.tape.zeroed and not run.streams:
            program.roles.sites.add(max(run.tape.zeroed, key=lambda place: place.passes))
            run = program.run(x, Script())
        if len(run.streams) != 1 or run.loose or not run.additive or run.tape.summed:
            return None
        ((place, stream),) = run.streams.items()
        if place.law in laws.LOPSIDED or not np.array_equal(stream.y, run.leaves):
            return None
        again = program.run(x, Script(noisy=dict(run.noisy)))
        if (
            not run.equals(again)
            or place not in again.streams
            or not np.array_equal(again.streams[place].x, stream.x)
        ):
            return None
        return {
            "place": str(place),
            "law": place.law,
            "x": stream.x.tolist(),
            "scale": np.abs(stream.scale).tolist(),
        }
