"""The record of one run, and the script by which a run repeats another or departs from it."""

from __future__ import annotations

import math
import threading
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from madp_audit.tracing import laws
from madp_audit.tracing.places import Place, Places

_MOST_COARSE = 64
MAX_NOISY_VALUES = 200_000_000
# What a draw is, if it is no additive noise.
INITIAL, CONTINUOUS, DISCRETE, INDICES = "initial", "continuous", "discrete", "indices"


class Abandoned(BaseException):
    """Ends a run from inside. It is no Exception, so that the program does not catch it."""


class _Active(threading.local):
    tape: Tape | None = None


active = _Active()


class BareNoise:
    """Draws of one law that have not met data yet.

    values: a number, or a flat array that nothing else writes to.
    scale: one for all or one for each. A negative one mirrors the law. A uniform law's is half its width.
    centre: the middle of a uniform law.
    ids: which independent draws they are: a number, a range or an array; None if that is not known.
    detail: what else the law needs, such as the step of its grid.
    """

    __slots__ = (
        "centre",
        "detail",
        "ids",
        "law",
        "order",
        "passes",
        "scale",
        "source",
        "tape",
        "time",
        "values",
    )

    def __init__(self, tape: Tape, source: Place, values: Any, scale: Any, ids: Any, detail: Any) -> None:
        self.tape, self.source, self.law, self.time = tape, source, source.law, tape.time
        self.values, self.scale, self.ids, self.detail = values, scale, ids, detail
        self.centre: Any = 0.0
        self.order: Any = None
        self.passes = 0

    def derived(self, values: Any, scale: Any, ids: Any, centre: Any) -> BareNoise:
        noise = BareNoise(self.tape, self.source, values, scale, ids, self.detail)
        noise.law, noise.time, noise.passes, noise.centre = self.law, self.time, self.passes, centre
        return noise


class SiteRecord(NamedTuple):
    """One meeting of noise with data: the values `x` before it and `y` after it, flat or single.

    For a coin, x is its chance and y whether it fell; for a choice, `detail` has the chances.
    """

    x: Any
    y: Any
    scale: Any
    size: int
    time: int
    drawn: int
    ids: Any
    detail: Any


class Stream:
    """The sites of one place in one run, with their coordinates end to end."""

    def __init__(self) -> None:
        self.sites: list[SiteRecord] = []
        self.size = 0

    @cached_property
    def sizes(self) -> Any:
        return np.array([site.size for site in self.sites])

    @cached_property
    def starts(self) -> Any:
        return np.cumsum(self.sizes) - self.sizes

    @cached_property
    def x(self) -> Any:
        return self._joined(0)

    @cached_property
    def y(self) -> Any:
        return self._joined(1)

    @cached_property
    def scale(self) -> Any:
        first = self.sites[0].scale
        if all(type(site.scale) is float and site.scale == first for site in self.sites):
            return np.broadcast_to(first, self.size)
        return self._joined(2)

    def each(self, values: Any) -> Any:
        """One of `values` for each site, as one for each coordinate."""
        return np.repeat(values, self.sizes)

    def _joined(self, column: int) -> Any:
        parts = [site[column] for site in self.sites]
        if not any(isinstance(part, np.ndarray) for part in parts):
            return self.each(np.array(parts, dtype=float))
        whole = np.concatenate([np.broadcast_to(p, site.size) for p, site in zip(parts, self.sites)])
        if column < 2 and len(parts) > 1:  # let the parts go, as they may be large
            for place, (site, start) in enumerate(zip(self.sites, self.starts.tolist())):
                view = whole[start : start + site.size]
                self.sites[place] = site._replace(y=view) if column else site._replace(x=view)
        return whole if whole.dtype in (np.float32, np.float64) else whole.astype(float)


class Draw(NamedTuple):
    value: Any
    scale: Any
    time: int


@dataclass
class Script:
    """What a run is told to do. Whatever it leaves open is drawn afresh.

    draws: draws to repeat, by place, arguments and turn.
    noisy: for each place, the noisy values or outcomes to hand back, by coordinate. NaN leaves one open.
    rest: what to hand back past the end of those.
    nudges: what to add to the noisy values.
    scrambled: places whose draws are altered, which must not matter if their noisy values are handed back.
    forced: for places of coins that sample records: how many records, which of them, and the coins of each
        round.
    records: the number of records in the input.
    quiet: whether all noise is 0.
    most_draws: where a run is given up, as it may loop for ever on values that it was handed.
    """

    draws: dict[Any, Draw] = field(default_factory=dict)
    noisy: dict[Place, Any] = field(default_factory=dict)
    rest: dict[Place, float] = field(default_factory=dict)
    nudges: dict[Place, Any] = field(default_factory=dict)
    scrambled: frozenset[Place] = frozenset()
    forced: dict[Place, tuple[int, Any, Any]] = field(default_factory=dict)
    records: int = -1
    quiet: bool = False
    most_draws: float = math.inf


@dataclass
class Roles:
    """What earlier runs have shown about a program's places.

    sites: places where an addition is a site even if it adds 0, which elsewhere leaves the noise as it is.
    constants: places whose draws come from a fixed seed.
    plain: places whose draws are used in other ways than as noise.
    thresholds: between which two noisy values a key was last seen to appear.
    repeats: whether many runs under one script have been seen to agree.
    """

    sites: set[Place] = field(default_factory=set)
    constants: set[Place] = field(default_factory=set)
    plain: set[Place] = field(default_factory=set)
    thresholds: dict[Place, tuple[float, float]] = field(default_factory=dict)
    repeats: bool = False


class Tape:
    """Notes the draws and sites of one run, and makes it follow a script."""

    def __init__(self, places: Places, roles: Roles, script: Script) -> None:
        self.places, self.roles, self.script = places, roles, script
        self.draws: dict[Any, Draw] = {}
        self.streams: dict[Place, Stream] = {}
        # Places where 0 was added, and places whose own draw was the one that the script repeats.
        self.zeroed: set[Place] = set()
        self.repeating: set[Place] = set()
        self.constants: set[Place] = set()
        # For places with few outcomes: their first own draws, each with a bound on its log chance.
        self.coarse: dict[Place, list[tuple[float, float]]] = {}
        # Pairs of places that made the same draw.
        self.twins: set[tuple[Place, Place]] = set()
        # The draws that went into a sum of two noises, beside those that it is known by.
        self.summed: list[Any] = []
        self.sources: set[Place] = set()
        self.time = self.values_seen = self._ids = 0
        self.abandoned: str | None = None
        self.last: tuple[Any, Place, BareNoise] | None = None
        self._turns: dict[Any, int] = {}
        self._first_ids: dict[Any, tuple[int, Place]] = {}
        self._added: dict[tuple[int, int], tuple[Any, ...]] = {}
        self._ranges: dict[int, tuple[float, float]] = {}

    def repeat(self, place: Place, arguments: Any, value: Any, scale: Any = None, step: Any = None) -> Any:
        """Note a draw, and return the one to use in its stead. `step` is that of its grid."""
        if place in self.roles.constants:
            self.constants.add(place)
            return value
        turn = self._turns[place, arguments] = self._turns.get((place, arguments), -1) + 1
        key = (place, arguments, turn)
        if (old := self.script.draws.get(key)) is not None:
            if _same_start(_in_steps(old.value, step), _in_steps(value, step)):
                self.repeating.add(place)
            if scale is None or scale is old.scale or np.all(scale == old.scale):
                value = old.value
            elif place.law not in laws.ON_A_GRID and np.all(old.scale):
                value = _like(old.value * (scale / old.scale), value)
        self.draws[key] = Draw(value, scale, self._tick())
        return value

    def noise(self, place: Place, value: Any, scale: Any, detail: Any = None) -> tuple[Any, BareNoise | None]:
        """Note a draw of noise. Returns the value to use, which is the caller's own, and what it is."""
        single = not isinstance(value, np.ndarray)
        if self.script.quiet and place.law != laws.UNIFORM and place not in self.roles.constants:
            return value * 0, None
        fresh = value
        step = (detail or 1.0) if place.law in laws.ON_A_GRID else None
        if step and (room := self._room(place)):
            widths = np.broadcast_to(scale, np.shape(value)).flat[:room] / step
            for each, width in zip(np.ravel(value)[:room].tolist(), widths.tolist()):
                self.coarse[place].append((each, _log_chance_on_a_grid(place.law, each / step, abs(width))))
        value = self.repeat(place, None if single else value.shape, value, scale, step)
        if place in self.script.scrambled:
            value = value + 1 if place.law in laws.ON_A_GRID else value * 0.61
        if place in self.roles.constants or place in self.roles.plain:
            return value if single else value.copy(), None
        if single:
            return value, BareNoise(self, place, value, scale, self._numbered(place, fresh, scale, 1), detail)
        if isinstance(scale, np.ndarray):
            scale = np.broadcast_to(scale, value.shape).ravel()
        first = self._numbered(place, fresh, scale, value.size)
        return value.copy(), BareNoise(
            self, place, value.ravel(), scale, range(first, first + value.size), detail
        )

    def _numbered(self, place: Place, value: Any, scale: Any, size: int) -> int:
        """The first of `size` ids. A draw from a seed that was used before gets that draw's ids."""
        first, self._ids = self._ids, self._ids + size
        if place.law in laws.ON_A_GRID or not size or self.script.noisy:
            return first
        mark = _fingerprint(value, scale)
        if mark is None:
            return first
        known, earlier = self._first_ids.setdefault(mark, (first, place))
        if known != first:
            self.twins.add((earlier, place))
        return known

    def meet(self, place: Place, noise: BareNoise, x: Any, total: Any) -> Any:
        """Note that `noise` was added to `x`, and return the noisy value; None if this is no site."""
        single = not isinstance(total, np.ndarray)
        is_site = place in self.streams or place in self.roles.sites
        if not (is_site or (x if single else np.any(x))):
            self.zeroed.add(place)
            return None
        if single and type(noise.ids) is int:
            # A threshold's noise may be added to it again for each comparison.
            again = self._added.get((noise.time, noise.ids))
            if again and again[:3] == (x, noise.scale, place):
                return again[3]
        self.sources.add(noise.source)
        if place.law == laws.UNIFORM:
            x = x + (noise.centre.reshape(total.shape) if np.ndim(noise.centre) else noise.centre)
        y = self.site(place, x, total, noise.scale, noise.time, noise.ids, noise.detail)
        if single and type(noise.ids) is int and place.law != laws.UNIFORM:
            self._added[noise.time, noise.ids] = (x, noise.scale, place, y)
        self.last = (y, place, noise)
        return y

    def site(self, place: Place, x: Any, y: Any, scale: Any, drawn: int, ids: Any, detail: Any) -> Any:
        """Note a site, and return its noisy value or outcome as the script has it, in the form of `y`."""
        stream = self.streams.get(place) or self.streams.setdefault(place, Stream())
        start, script = stream.size, self.script
        given, nudges = script.noisy.get(place), script.nudges.get(place)
        kept: Any
        if isinstance(y, np.ndarray):
            size, kept = y.size, y.flatten()
            if given is not None:
                chunk = given[start : start + size]
                np.copyto(kept[: chunk.size], chunk, "unsafe", where=chunk == chunk)
                if place in script.rest:
                    kept[chunk.size :] = script.rest[place]
            if nudges is not None:
                chunk = nudges[start : start + size]
                np.add(kept[: chunk.size], chunk, out=kept[: chunk.size], casting="unsafe")
            if place in script.forced:
                self._force(place, start, kept)
            x, y = np.broadcast_to(x, y.shape).flatten(), kept.reshape(y.shape).copy()
        else:
            size, kept, x = 1, float(y), float(x)
            if given is not None:
                wanted = float(given[start]) if start < len(given) else script.rest.get(place, kept)
                kept = wanted if wanted == wanted else kept
            if nudges is not None and start < len(nudges):
                kept += float(nudges[start])
            if place in script.forced:
                kept = float(self._force(place, start, np.array([kept]))[0])
            if kept != y and math.isfinite(kept):
                y = type(y)(kept)
                kept = float(y)
        stream.sites.append(SiteRecord(x, kept, scale, size, self._tick(), drawn, ids, detail))
        stream.size += size
        self.values_seen += size
        if self.values_seen > MAX_NOISY_VALUES:
            self._abandon(f"a run adds noise to more than the limit of {MAX_NOISY_VALUES:,} numbers")
        return y

    def _force(self, place: Place, start: int, coins: Any) -> Any:
        records, changed, by_round = self.script.forced[place]
        rounds, record = np.divmod(np.arange(start, start + coins.size), records)
        own = np.isin(record, changed)
        coins[own] = by_round[rounds[own] % len(by_round)]
        return coins

    def coin(self, place: Place, noise: BareNoise, limit: Any, below: Any) -> Any:
        """Note that a uniform draw was compared with `limit`, and return whether it is `below`."""
        self.sources.add(noise.source)
        unit = (limit - noise.centre) / (2 * abs(noise.scale)) + 0.5
        if isinstance(below, np.ndarray) or type(noise.ids) is not int:
            return self.site(place, np.clip(unit, 0, 1), below, 1.0, noise.time, noise.ids, None)
        # A draw that is compared again is known to lie in what the earlier comparisons left.
        mirrored = noise.scale < 0
        low, high = self._ranges.get(noise.ids, (0.0, 1.0))
        low, high = (1 - high, 1 - low) if mirrored else (low, high)
        unit = min(max(unit, low), high)
        chance = (unit - low) / (high - low) if high > low else float(below)
        below = self.site(place, chance, bool(below), 1.0, noise.time, None, None)
        low, high = (low, unit) if below else (unit, high)
        self._ranges[noise.ids] = (1 - high, 1 - low) if mirrored else (low, high)
        return below

    def decide(self, law: str, chances: Any, outcome: Any) -> Any:
        """Note coins with these chances, or choices among them, and return the outcomes to use."""
        place = self.places.at(self.places.route(), law)
        own = np.ravel(outcome)[: self._room(place)].astype(int)
        if law == laws.COIN:
            heads = np.broadcast_to(chances, np.shape(outcome)).flat[: own.size]
            self.coarse[place] += zip(own.tolist(), np.log(np.where(own, heads, 1 - heads)).tolist())
            return self.site(place, chances, outcome, 1.0, self.time, None, None)
        chances = np.array(chances, dtype=float)
        self.coarse[place] += zip(own.tolist(), np.log(chances[own] / chances.sum()).tolist())
        chosen = self.site(place, 0.0, outcome, 1.0, self.time, None, chances / chances.sum())
        # What another run chose may not be on offer in this one.
        return chosen if np.all(chosen < len(chances)) else outcome

    def _room(self, place: Place) -> int:
        return _MOST_COARSE - len(self.coarse.setdefault(place, []))

    def take_back(self, place: Place) -> SiteRecord:
        """Forget the last site at `place`, which turned out to be half of one."""
        stream = self.streams[place]
        site = stream.sites.pop()
        stream.size -= site.size
        if not stream.sites:
            del self.streams[place]
        return site

    def release(self) -> None:
        """Let go of what only a run in progress needs, which would keep this tape in a cycle."""
        self.last, self.script = None, Script()
        self._added.clear()

    def _tick(self) -> int:
        self.time += 1
        if self.time > self.script.most_draws:
            self._abandon("a run that was handed other values went on drawing")
        return self.time

    def _abandon(self, cause: str) -> None:
        self.abandoned = cause
        raise Abandoned(cause)


def _fingerprint(value: Any, scale: Any) -> Any:
    """What two draws from one seed have in common at any scale, and two others all but never; or None."""
    if not isinstance(value, np.ndarray):
        return f"{value / scale:.13e}" if scale else None
    units = value.flat[:8] / (scale[:8] if isinstance(scale, np.ndarray) else scale)
    if not np.all(np.isfinite(units)) or (value.dtype != np.float64 and value.size < 2):
        return None
    if value.dtype == np.float64:
        return f"{units[0]:.13e}"
    return tuple(units.astype(np.float16 if units.size == 8 else np.float32).tolist())


def _log_chance_on_a_grid(law: str, steps: float, width: float) -> float:
    """An upper bound for a draw of so many steps, at a scale of `width` steps."""
    if round(steps) != (law == laws.GEOMETRIC):
        return -math.log(2)  # any value but the likeliest
    if not width:
        return 0.0
    next_to_mode = math.exp(-0.5 / width**2 if law == laws.DISCRETE_GAUSSIAN else -1 / width)
    return -math.log1p(next_to_mode)


def _in_steps(value: Any, step: Any) -> Any:
    """A draw as integers if it lies on a grid, where equal values are no surprise; or else as it is."""
    if isinstance(value, float):
        units = value / (step or 1)
        return round(units) if math.isfinite(units) and (step or units.is_integer()) else value
    if isinstance(value, np.ndarray) and value.dtype.kind == "f":
        units = value.flat[:64] / (step or 1)
        if np.all(np.abs(units) < 2**62) and (step or np.array_equal(units, np.rint(units))):
            return np.rint(units).astype(np.int64)
    return value


def _same_start(old: Any, new: Any) -> bool:
    """Whether two draws agree in more digits than they could by chance."""
    if isinstance(new, np.ndarray):
        enough = new.size >= (2 if new.dtype.kind == "f" else 64) or new.dtype == np.float64
        return bool(enough and np.any(new.flat[:64]) and np.array_equal(old.flat[:64], new.flat[:64]))
    if not isinstance(new, (int, float, np.number)):
        return False
    return bool(new == old and new != 0 and (isinstance(new, float) or abs(int(new)) > 2**24))


def _like(value: Any, model: Any) -> Any:
    return np.asarray(value, model.dtype) if isinstance(model, np.ndarray) else float(value)
