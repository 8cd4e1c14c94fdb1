"""Samples of records: which records two inputs share, and the same sample drawn from both."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from madp_audit.tracing import laws
from madp_audit.tracing.places import Place
from madp_audit.tracing.program import Run
from madp_audit.tracing.tape import INDICES, Draw, Script


@dataclass(frozen=True)
class Records:
    """How the records of the first input, which is no smaller, lie in the second.

    changed: those that the second lacks, or has another in place of.
    onto: for each record its position in the second; -1 if it has none.
    """

    sizes: tuple[int, int]
    changed: Any
    onto: Any

    @property
    def removed(self) -> bool:
        return self.sizes[0] > self.sizes[1]


def rows_of(x: Any) -> list[Any] | None:
    """The records of a list, an array, a table or a tuple or dict of columns, in a form to compare."""
    if hasattr(x, "to_numpy"):
        x = x.to_numpy()
    columns = list(x.values()) if isinstance(x, Mapping) else x if isinstance(x, tuple) else ()
    if columns and all(hasattr(each, "shape") or isinstance(each, list) for each in columns):
        parts = [rows_of(each) or [] for each in columns]
        if len(set(map(len, parts))) == 1:
            return list(zip(*parts))
    if isinstance(x, Mapping):
        return list(map(repr, x.items()))
    if hasattr(x, "shape") and len(x.shape):
        x = np.asarray(x.detach().cpu() if hasattr(x, "detach") else x)
        return list(map(repr, x.tolist())) if x.dtype.hasobject else [row.tobytes() for row in x]
    if isinstance(x, (list, tuple)):
        return [row.tobytes() if isinstance(row, np.ndarray) else repr(row) for row in x]
    return None


def records_of(first: list[Any], second: list[Any]) -> Records | None:
    """From the rows of two inputs. None if neither is the other with some rows removed or replaced."""
    sizes = (len(first), len(second))
    if sizes[0] == sizes[1]:
        changed = np.flatnonzero([a != b for a, b in zip(first, second)])
        return Records(sizes, changed, np.arange(sizes[0])) if changed.size else None
    onto, found = np.full(sizes[0], -1), 0
    for position, row in enumerate(first):
        if found < sizes[1] and row == second[found]:
            onto[position], found = found, found + 1
    return Records(sizes, np.flatnonzero(onto < 0), onto) if found == sizes[1] else None


@dataclass
class Sample:
    """A place that picks records, in one round or several.

    starts: the time at which each round was drawn.
    rate: the chance of one record to be picked in a round; None for an order, of which any part may be used.
    poisson: whether each record is picked by a coin of its own.
    heads: for coins, the outcome that picks a record; for an order, whether its start is used.
    counts: the keys of the binomial draws that say how many records each round picks.
    position: for an order, where a picked record is put. In a sample it is first, or last with -1.
    """

    place: Place
    records: Records
    starts: Any
    rate: float | None
    poisson: bool
    keys: list[Any] = field(default_factory=list)
    counts: list[Any] = field(default_factory=list)
    heads: bool = True
    position: int = 0
    replaces: bool = False

    def turn(self) -> None:
        """Take the other outcome of the coins, or the other end of the order, as the one that picks."""
        self.heads, self.rate = not self.heads, self.rate and 1 - self.rate

    def impose(self, script: Script, picked: Any, rng: Any) -> None:
        """Make a run on the first input pick the changed records in just the rounds marked in `picked`."""
        size, changed = self.records.sizes[0], self.records.changed
        if self.place.law == laws.COIN:
            script.forced[self.place] = (size, changed, picked == self.heads)
            return
        draws = [(key, script.draws.pop(key)) for key in self.keys]
        edited = []
        for turn, (key, draw) in enumerate(draws):
            others = draw.value[~np.isin(draw.value, changed)]
            if draw.value.size == size and not (self.poisson or self.replaces):
                position = self.position if picked[turn] else others.size
                chosen = np.insert(others, position if self.heads else others.size - position, changed)
            elif self.poisson:
                chosen = np.append(others, changed) if picked[turn] else others
                script.draws[self.counts[turn]] = script.draws[self.counts[turn]]._replace(value=chosen.size)
            else:
                chosen = np.append(changed, others) if picked[turn] else others
                chosen = _filled(chosen[: draw.value.size], draw.value.size, size, changed, rng)
                chosen = chosen[::-1] if self.position < 0 else chosen
            edited.append((key[0], (size, chosen.size, key[1][2]), draw._replace(value=chosen)))
        script.draws.update(_keyed(edited))


def _filled(chosen: Any, wanted: int, population: int, barred: Any, rng: Any) -> Any:
    spare = rng.permutation(np.setdiff1d(np.arange(population), np.append(chosen, barred)))
    return np.append(chosen, spare[: wanted - chosen.size]).astype(int)


def _keyed(draws: list[tuple[Place, Any, Draw]]) -> Iterator[tuple[Any, Draw]]:
    turns: Counter[Any] = Counter()
    for place, arguments, draw in draws:
        yield (place, arguments, turns[place, arguments]), draw
        turns[place, arguments] += 1


def _count_of(key: Any, size: int) -> float | None:
    """The rate, if `key` is that of a binomial draw over `size` records."""
    arguments = key[1][1] if isinstance(key[1], tuple) and len(key[1]) == 2 else None
    is_count = isinstance(arguments, tuple) and arguments[:2] == ("binomial", size) and key[1][0] == ()
    return arguments[2] if is_count and arguments and isinstance(arguments[2], float) else None


def samples_in(run: Run, records: Records) -> list[Sample]:
    """The places of `run` that may pick records."""
    size, found = records.sizes[0], []
    for place, stream in run.streams.items():
        if (
            place.law == laws.COIN
            and stream.size % size == 0
            and np.ptp(stream.x) == 0
            and 0 < stream.x[0] < 1
        ):
            starts = stream.each([site.time for site in stream.sites])[::size]
            found.append(Sample(place, records, starts, float(stream.x[0]), poisson=True))
    keys = list(run.tape.draws)
    picks: dict[Place, list[int]] = {}
    for turn, key in enumerate(keys):
        if key[0].law == INDICES and key[1][0] == size:
            picks.setdefault(key[0], []).append(turn)
    for place, turns in picks.items():
        own, before = [keys[turn] for turn in turns], [keys[turn - 1] for turn in turns]
        starts = np.array([run.tape.draws[key].time for key in own])
        rates, shapes = {_count_of(key, size) for key in before}, {key[1] for key in own}
        _, picked, replaces = own[0][1]
        if None not in rates and len(rates) == 1 and not replaces:
            found.append(Sample(place, records, starts, rates.pop(), True, own, before))
        elif len(shapes) == 1 and picked:
            rate = 1 - (1 - 1 / size) ** picked if replaces else picked / size if picked < size else None
            found.append(Sample(place, records, starts, rate, False, own, replaces=replaces))
    return sorted(found, key=lambda sample: sample.rate is None)


def line_up(script: Script, records: Records, samples: list[Sample], loose: set[Place], rng: Any) -> None:
    """Turn a script that repeats a run on the first input into one for the second, record by record."""
    (size, fewer), onto = records.sizes, records.onto
    script.records = fewer
    if not records.removed:
        return
    for sample in samples:
        if sample.place.law == laws.COIN and sample.place in script.noisy:
            coins = script.noisy[sample.place]
            rounds = coins[: coins.size - coins.size % size].reshape(-1, size)
            script.noisy[sample.place] = rounds[:, onto >= 0].ravel()
    poisson = {sample.place for sample in samples if sample.poisson}
    edited: list[tuple[Place, Any, Draw]] = []
    for key, draw in list(script.draws.items()):
        place, arguments = key[:2]
        if place.law == INDICES and arguments[0] == size:
            chosen = onto[draw.value][onto[draw.value] >= 0]
            if place in poisson:
                edited[-1] = (*edited[-1][:2], edited[-1][2]._replace(value=chosen.size))
            elif arguments[1] < size or arguments[2]:
                chosen = _filled(chosen, draw.value.size, fewer, [], rng)
            edited.append((place, (fewer, chosen.size, arguments[2]), draw._replace(value=chosen)))
        elif (rate := _count_of(key, size)) is not None:
            edited.append((place, ((), ("binomial", fewer, rate)), draw))
        elif place in loose and place.law != INDICES and np.shape(draw.value)[:1] == (size,):
            value = draw.value[onto >= 0]
            shaped = value.shape if arguments == draw.value.shape else (value.shape, arguments[1])
            edited.append(
                (place, shaped, Draw(value, None if np.ndim(draw.scale) else draw.scale, draw.time))
            )
        else:
            continue
        del script.draws[key]
    script.draws.update(_keyed(edited))
