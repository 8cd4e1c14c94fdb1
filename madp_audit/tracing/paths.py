"""One path through a program on two inputs: the two runs, and how far each noisy value's input moved."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from madp_audit.tracing import laws
from madp_audit.tracing.places import Place
from madp_audit.tracing.program import Program, Run, differs
from madp_audit.tracing.sampling import Records, Sample, line_up, rows_of
from madp_audit.tracing.tape import Draw, Script, Stream

# A shift below this share of the scale is rounding.
STILL = 1e-9
BYPASS, SCALE, SHARED, SEED = "bypass", "scale", "shared", "seed"


@dataclass
class Lead:
    """A sign of a leak that the noisy values do not account for. `leaves` are positions in the output."""

    kind: str
    text: str
    place: Place | None = None
    leaves: list[int] = field(default_factory=list)
    # Whether randomness that could not be followed may be what hides it.
    explained: bool = False


@dataclass(eq=False)
class Line:
    """The sites of one place on the first input, beside the values that they met on the second.

    counted: which coordinates count by themselves, and not through a table or a copy; None for all.
    rounds: for each coordinate, the round of sampling that it depends on.
    bounds: by what to multiply the shifts for a lower and for an upper bound.
    shown: which coordinates the output is known to show.
    hidden: why it cannot be held against the claim.
    """

    place: Place
    stream: Stream
    other_x: Any
    other: Stream
    counted: Any = None
    rounds: Any = None
    bounds: tuple[float, float] = (1.0, 1.0)
    shown: Any = None
    hidden: str | None = None

    @cached_property
    def gap(self) -> Any:
        """How far each coordinate's input moved. For a choice, it is 1 if the chances differ."""
        if self.place.law == laws.CHOICE:
            pairs = zip(self.stream.sites, self.other.sites)
            return self.stream.each([float(not _same_chances(a.detail, b.detail)) for a, b in pairs])
        if self.place.law == laws.GUARANTEE:
            pairs = zip(self.stream.sites, self.other.sites)
            return np.array([float(distance(a.detail[0], b.detail[0])) for a, b in pairs])
        gap = self.stream.x - self.other_x
        if not np.all(np.isfinite(gap)):
            gap[~differs(self.stream.x, self.other_x)] = 0
        return gap

    @cached_property
    def moved(self) -> Any:
        floor = 0.0 if self.place.law == laws.COIN else STILL * np.abs(_one_or_all(self.stream.scale))
        return ~(np.abs(self.gap) <= floor)

    @property
    def spending(self) -> Any:
        """Which coordinates add to the loss by themselves."""
        return self.moved if self.counted is None else self.moved & self.counted

    @property
    def shift(self) -> Any:
        """The gaps in units of the scale."""
        return np.where(self.moved, self.gap / _one_or_all(self.stream.scale), 0)

    @property
    def is_additive(self) -> bool:
        return self.place.law not in (*laws.DECISIONS, laws.GUARANTEE)

    def leave_out(self, coordinates: Any) -> None:
        self.counted = np.ones(self.stream.size, bool) if self.counted is None else self.counted
        self.counted[coordinates] = False


def _one_or_all(scale: Any) -> Any:
    return float(scale[0]) if scale.strides == (0,) else scale


def _same_chances(first: Any, second: Any) -> bool:
    return first.shape == second.shape and bool(np.allclose(first, second, rtol=1e-12, atol=0))


def distance(first: Any, second: Any) -> int:
    """How many records must be added or removed to turn one input into the other."""
    rows = [Counter(rows_of(x) or ([] if np.size(x) == 0 else [repr(x)])) for x in (first, second)]
    return sum((rows[0] - rows[1]).values()) + sum((rows[1] - rows[0]).values())


@dataclass(eq=False)
class OutcomeTable:
    """The log chances of some outcomes on each input, which stand for the sites that led to them.

    law: what the sites do together, such as "noisy max".
    exact: whether the output is known to tell these outcomes apart. None until that has been tried.
    slack: by what share the loss may be off.
    outcome: the one that this path took.
    """

    place: Place
    law: str
    first: Any
    second: Any
    exact: bool | None = None
    slack: float = 0.0
    outcome: int = 0
    coordinates: Any = None


@dataclass(eq=False)
class Path:
    """Two runs that were handed the same noisy values.

    matches: for places whose coordinates do not pair off in order, the first input's for each of the
        second's, or -1.
    aliases: for a place that only the second input reaches, the first's that stands for it.
    lowered: what to hand back to coordinates that only the second input has.
    twins: by the key of an order that was fixed: that order, and the second input's key and draw for it.
    doubts: why the loss cannot be told.
    """

    program: Program
    inputs: tuple[Any, Any]
    records: Records | None
    first: Run
    second: Run
    samples: list[Sample] = field(default_factory=list)
    sample: Sample | None = None
    matches: dict[Place, Any] = field(default_factory=dict)
    aliases: dict[Place, Place] = field(default_factory=dict)
    lowered: dict[Place, Any] = field(default_factory=dict)
    twins: dict[Any, tuple[Any, Any, Draw]] = field(default_factory=dict)
    lines: list[Line] = field(default_factory=list)
    tables: list[OutcomeTable] = field(default_factory=list)
    leads: list[Lead] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    # The part of the Gaussian noise's shift that the output shows only in sums.
    summed_mu: float = 0.0
    summed_at: Place | None = None
    # Terms that count from below only, for noisy values of which the output shows a part.
    partial: list[tuple[Place, dict[str, Any]]] = field(default_factory=list)
    compared: bool = False
    # The path that spends most of those that rare draws led to, if it spends more than this one.
    costliest: Path | None = None

    def script(self, run: Run | None = None, *, noisy: bool = True) -> Script:
        """Repeats `run`, or the first run. Without `noisy` it repeats the noise and not the noisy values."""
        run = run or self.first
        given = {p: y for p, y in run.noisy.items() if noisy or p.law in laws.DECISIONS}
        size = self.records.sizes[0] if self.records else -1
        return Script(dict(run.tape.draws), given, records=size, most_draws=50 * run.tape.time + 10_000)

    def again(self, script: Script) -> Run:
        """A run on the first input."""
        return self.program.run(self.inputs[0], script)

    def across(self, script: Script) -> Run:
        """A run on the second input, under a script that was written for the first."""
        for key, (order, other_key, other) in self.twins.items():
            if key in script.draws and script.draws[key].value is order:
                del script.draws[key]
                script.draws[other_key] = other
        if self.records:
            rng = np.random.default_rng(0)  # the same stand-in for a removed record in every probe
            line_up(script, self.records, self.samples, self.first.loose, rng)
        for place, match in self.matches.items():
            own = np.append(script.noisy.get(place, []), np.nan)
            script.noisy[place] = np.where(
                match < 0, self.lowered[place], own[np.minimum(match, own.size - 1)]
            )
        script.noisy.update(
            {own: script.noisy[place] for own, place in self.aliases.items() if place in script.noisy}
        )
        return self.program.run(self.inputs[1], script)

    def lines_of(self, first: Run, second: Run) -> list[Line] | None:
        """The places of two runs side by side; None if their sites do not pair off."""
        streams = {self.aliases.get(place, place): stream for place, stream in second.streams.items()}
        picking = {sample.place for sample in self.samples}
        lines = []
        for place in dict.fromkeys([*first.streams, *streams]):
            own, other = first.streams.get(place), streams.get(place)
            if place in picking or (place in self.matches and own is None):
                continue
            if place in self.matches and own:
                match, other_x = self.matches[place], own.x.copy()
                if match.size != (other.size if other else 0) or match.max(initial=-1) >= own.size:
                    return None
                if other:
                    other_x[match[match >= 0]] = other.x[match >= 0]
                lines.append(Line(place, own, other_x, other or own))
            elif own and other and own.size == other.size and _pair_off(place, own, other):
                lines.append(Line(place, own, other.x, other))
            elif not all(_is_blind(place, each) for each in (own, other) if each) or _differ(own, other):
                return None
        return lines

    @property
    def spending(self) -> list[Line]:
        return [line for line in self.lines if line.spending.any()]


def _pair_off(place: Place, own: Stream, other: Stream) -> bool:
    return place.law != laws.CHOICE or np.array_equal(own.sizes, other.sizes)


def _is_blind(place: Place, stream: Stream) -> bool:
    """Whether the chances of these coins or choices do not depend on the data."""
    if place.law == laws.CHOICE:
        return all(np.ptp(site.detail) == 0 for site in stream.sites)
    return place.law == laws.COIN and np.ptp(stream.x) == 0


def _differ(own: Stream | None, other: Stream | None) -> bool:
    return bool(own and other and own.x[0] != other.x[0])
