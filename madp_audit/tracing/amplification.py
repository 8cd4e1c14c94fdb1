"""Which sites depend on which round of sampling, found by leaving the changed record out of rounds."""

from __future__ import annotations

from typing import Any

import numpy as np

from madp_audit.tracing.paths import Line, Path
from madp_audit.tracing.program import Run
from madp_audit.tracing.sampling import Sample, samples_in

# Sums in another order differ by rounding, which in float32 is not tiny.
_UNMOVED = 1e-3


def refresh(path: Path) -> None:
    """Read the samples' keys again, which picking a record may have changed."""
    assert path.records
    found = {sample.place: sample for sample in samples_in(path.first, path.records)}
    for sample in path.samples:
        if again := found.get(sample.place):
            sample.keys, sample.counts, sample.starts = again.keys, again.counts, again.starts
    path.samples = [sample for sample in path.samples if sample.place in found]


def find_rounds(path: Path) -> None:
    """Give each line that moves only if the changed record is picked its rounds."""
    moving = [line for line in path.spending if line.is_additive]
    if not path.samples or not moving:
        return
    sample = path.samples[0]
    probe = _probe(path, sample, np.zeros(sample.starts.size, bool))
    if probe is None:
        return
    without, lines = probe
    sampled = [line for line in moving if _size(lines[line.place].gap) <= _UNMOVED * _size(line.gap)]
    # If the output shows who was picked, the sample hides nothing.
    if not sampled or not path.first.equals(without):
        return
    if sample.records.changed.size > 1:
        for line in sampled:
            line.hidden = f"{sample.place} samples records, and the inputs differ in several of them"
        return
    if sample.rate is None:
        sample.rate = _used_share(path, sample, sampled)
    elif not (sample.poisson or _uses_all(path, sample, sampled)):
        for line in sampled:
            line.hidden = f"it may use only a part of the sample that {sample.place} draws"
    if sample.replaces:
        path.notes.append(
            f"{sample.place} samples with replacement. A record picked twice in a round costs more."
        )
    if not _assign_rounds(path, sample, sampled):
        for line in sampled:
            line.hidden = f"its sites depend on several rounds of the sampling at {sample.place}"
        return
    path.sample = sample
    if sample.poisson and not sample.records.removed:
        for line in sampled:
            _bound_replacement(line, lines[line.place].stream.x)


def _size(gap: Any) -> float:
    return float(np.linalg.norm(gap))


def _probe(path: Path, sample: Sample, picked: Any) -> tuple[Run, dict[Any, Line]] | None:
    """The path again, with the changed record picked in just these rounds."""
    script = path.script()
    sample.impose(script, picked, np.random.default_rng(0))
    first = path.again(script)
    unaffected = sample.poisson and sample.records.removed
    second = path.second if unaffected else path.across(path.script(first))
    lines = {line.place: line for line in path.lines_of(first, second) or ()}
    aligned = all(
        line.place in lines and lines[line.place].stream.size == line.stream.size for line in path.lines
    )
    return (first, lines) if aligned else None


def _used_share(path: Path, sample: Sample, sampled: list[Line]) -> float:
    """The share of an order that is used, by bisection on where the record stops to matter."""
    low, high, everywhere = 0, sample.records.sizes[0] - 1, np.ones(sample.starts.size, bool)
    while high - low > 1:
        sample.position = (low + high) // 2
        probe = _probe(path, sample, everywhere)
        used = not probe or any(
            _size(probe[1][line.place].gap) > _UNMOVED * _size(line.gap) for line in sampled
        )
        low, high = (sample.position, high) if used else (low, sample.position)
    sample.position = 0
    return high / sample.records.sizes[0]


def _uses_all(path: Path, sample: Sample, sampled: list[Line]) -> bool:
    """Whether the record matters at the end of a sample of a fixed size, as it does at the start."""
    sample.position = -1
    probe = _probe(path, sample, np.ones(sample.starts.size, bool))
    sample.position = 0
    return bool(probe and all(_size(probe[1][line.place].gap) >= 0.99 * _size(line.gap) for line in sampled))


def _assign_rounds(path: Path, sample: Sample, sampled: list[Line]) -> bool:
    count = sample.starts.size
    rounds = [
        np.searchsorted(sample.starts, [s.time for s in line.stream.sites], "right") - 1 for line in sampled
    ]
    if np.array_equal(np.unique(np.concatenate(rounds)), np.arange(count)):
        for line, own in zip(sampled, rounds):
            line.rounds = line.stream.each(own.astype(np.int32))
        return True
    # The rounds were drawn ahead of their use. Each probe gives one bit of each coordinate's round.
    found: list[Any] = [np.zeros(line.stream.size, np.int32) for line in sampled]
    for bit in range((count - 1).bit_length()):
        probe = _probe(path, sample, np.arange(count) >> bit & 1 == 1)
        if probe is None:
            return False
        for line, own in zip(sampled, found):
            share = np.where(line.moved, probe[1][line.place].gap / line.gap, 0)
            own += (np.abs(share) > _UNMOVED) << bit
    for line, own in zip(sampled, found):
        line.rounds = np.minimum(own, count - 1)
    # A coordinate that sums several rounds has been given a round that it does not depend on alone.
    for parity in (0, 1):
        picked = np.random.default_rng(0).integers(2, size=count) == parity
        probe = _probe(path, sample, picked)
        for line in sampled:
            moves = np.abs(probe[1][line.place].gap) > _UNMOVED * np.abs(line.gap) if probe else None
            if moves is None or np.any((moves != picked[line.rounds]) & line.moved):
                for each in sampled:
                    each.rounds = None
                return False
    return True


def _bound_replacement(line: Line, neither: Any) -> None:
    """A replaced record in a Poisson sample has three centres: with one record, the other, or neither."""
    apart, ends = _size(line.gap), (_size(line.stream.x - neither), _size(line.other_x - neither))
    # If neither record is a blank, the worst case for half the shift is the most that is sure.
    line.bounds = (1.0 if min(ends) <= _UNMOVED * apart else 0.5, max(apart, *ends) / apart)
