"""The tracer of one program. Its answers are plain data, so that it can run in another interpreter."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from madp_audit.tracing import densities, exposure, laws, leads, straining
from madp_audit.tracing.paths import Path
from madp_audit.tracing.program import AlwaysRaises, Program, Untraceable
from madp_audit.tracing.reading import reading
from madp_audit.tracing.replaying import follow
from madp_audit.tracing.tape import Script
from madp_audit.tracing.uses import uses

_SLOW_SECONDS, _SLOWDOWN, _SECONDS = 0.02, 100, 5.0


class Tracer:
    """Reads paths through a program. The arguments are those of `Program`.

    An answer with "untraceable" says why there is no other.
    """

    def __init__(self, caller: Any, beat: Callable[[], None], read: Callable[[Any], Any]) -> None:
        self._program = Program(caller, beat, read)
        self.path: Path | None = None

    def ask(self, question: str, seed: int, **arguments: Any) -> dict[str, Any]:
        """Answer the question that a method below is named after. The hooks are in place only meanwhile."""
        program = self._program
        program.rng = np.random.default_rng(seed)
        try:
            with program.hooks, np.errstate(all="ignore"):
                answer = getattr(self, f"_{question}")(**arguments)
        except Untraceable as error:
            answer = {"untraceable": str(error), "raised": isinstance(error, AlwaysRaises)}
        return {**answer, "runs": program.runs}

    def _read(self, inputs: list[Any], control: bool, patient: bool) -> dict[str, Any]:
        """A fresh path on a pair."""
        self.path = None  # it may be large
        self._program.patient = patient
        self.path = follow(self._program, (inputs[0], inputs[1]), control)
        return reading(self.path, exposed=False)

    def _expose(self) -> dict[str, Any]:
        """The last path again, with only what the output shows in its lower terms."""
        assert self.path
        exposure.expose(self.path)
        return reading(self.path, exposed=True)

    def _strain(self) -> dict[str, Any]:
        """The last path again if rare draws bring out leads or doubts, or a rare one that spends more."""
        path = self.path
        assert path
        straining.strain(path)
        telling = path if path.leads or path.doubts else path.costliest
        return reading(telling, exposed=False) if telling else {"doubts": []}

    def _uses(self) -> dict[str, Any]:
        """What the lines of the last path do, and whether other draws decide what moves."""
        path = self.path
        assert path
        coins = {p for p in path.first.streams if p.law in laws.DECISIONS} - {e.place for e in path.spending}
        return {"uses": list(uses(path)), "is_random": bool(path.first.loose or path.samples or coins)}

    def _form(self, inputs: list[Any]) -> dict[str, Any]:
        """The form of the output without noise, as a number."""
        return {"form": hash(repr(self._program.run(inputs[0], Script(quiet=True)).form))}

    def _aim(self) -> dict[str, Any]:
        """Attacks on the leads of the last path."""
        assert self.path
        return {"aims": list(leads.aims(self.path))}

    def _loss(self, inputs: list[Any], values: Any = None, leaves: Any = None) -> dict[str, Any]:
        """The log densities of noisy `values`, of those in an output's `leaves`, or of a fresh run's."""
        path = follow(self._program, (inputs[0], inputs[1]))
        densities.require_densities(path)
        is_turned = path.inputs[0] is not inputs[0]
        if values is None and leaves is None and is_turned:
            values = densities.drawn_on_second(path)
        sites = densities.site_losses(path, values if leaves is None else densities.values_in(path, leaves))
        return {"sites": [site | {"logs": site["logs"][:: -1 if is_turned else 1]} for site in sites]}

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
