"""What the outputs looked like on several inputs, kept so that a later check can prove that they changed.

A change is no failure by itself, unless it is one of shape. It is the licence to choose a leak's event anew:
on unchanged code, a new event could beat the baseline's by luck in the choosing.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import model_validator

from madp_audit.auditing.attacks import Score, Training, score_from_json
from madp_audit.auditing.attacks.bits import Bits
from madp_audit.auditing.attacks.columns import Column
from madp_audit.auditing.attacks.summaries import Summary
from madp_audit.auditing.binning import Gaps, cell_counts, resolution_of
from madp_audit.auditing.outcomes import Outcomes
from madp_audit.auditing.statistics.bounds import Floats
from madp_audit.documents import plain
from madp_audit.neighbours.inputs import decode_input, encode_input
from madp_audit.regression.drift import is_steady, unsteady_columns
from madp_audit.regression.fisher import shifts
from madp_audit.regression.runner import Pair, Sampler
from madp_audit.regression.shape import PartChange, Shape, changed_parts
from madp_audit.regression.strict import Hits, Strict

_MOST_DRAWS, _FEWEST_ON_THE_PAIR, _FEWEST_ELSEWHERE = 25_000, 500, 64
_DRAWS_TO_CUT = 2000
_QUANTILES = np.array([0.03, 0.2, 0.5, 0.8, 0.97])
_MOST_COLUMNS, _MOST_COLUMNS_IF_WAIVED = 8, 16
_OVER_ALL_NUMBERS = (
    Summary("sum of the numbers"),
    Summary("smallest number"),
    Summary("largest number"),
    Bits("place of the lowest set bit"),
)
# The outermost cuts stay this far from the draws, relative to their size, so that rounding cannot cross them.
_CLEARANCE = 1e-6
# A number in fewer cells may be a process id or a date.
_CELLS_OF_NOISE = 3
_TAIL = 0.35


class InputRecord(Strict):
    """For each of the snapshot's scores, `counts` has the cells between its `cuts` and then one for NaN."""

    input: Any
    shape: Shape
    cuts: list[list[float]]
    counts: list[list[Hits]]

    @model_validator(mode="after")
    def _require_readable(self) -> Self:
        decode_input(self.input)
        for cuts, counts in zip(self.cuts, self.counts, strict=True):
            if len(counts) != len(cuts) + 2 or sum(counts) != self.shape.draws or cuts != sorted(cuts):
                raise ValueError("the counts do not fit the cuts and the draws")
        return self


class Snapshot(Strict):
    """The first score and the first two inputs are those of the widest leak."""

    scores: list[dict[str, Any]]
    inputs: list[InputRecord]

    @model_validator(mode="after")
    def _require_readable(self) -> Self:
        if any(len(record.cuts) != len(self.read_scores()) for record in self.inputs):
            raise ValueError("each input needs cuts for each score")
        return self

    def read_scores(self) -> list[Score]:
        return [score_from_json(score, None, (None, None)) for score in self.scores]


@dataclass
class Differences:
    """How today's outputs differ from a snapshot's.

    parts: the changed parts, by input. values: the law of some score changed.
    sharper: the leak's score, or a number with noise in it, changed in another way than by spreading out.
    """

    parts: list[tuple[Any, list[PartChange]]] = field(default_factory=list)
    values: bool = False
    sharper: bool = False


def take_snapshot(
    sampler: Sampler,
    score: Score,
    pair: Pair,
    others: Sequence[Any],
    draws: int,
    factor: int,
    *,
    waived: bool,
) -> Snapshot:
    """Record `factor` times the draws that a comparison of `draws` will take. The cuts come from others."""
    inputs = [*pair, *others]
    scores = _watched(score, sampler.pair_outcomes(pair, min(draws, _DRAWS_TO_CUT)), waived=waived)
    records = []
    for x, own in zip(inputs, _draws_by_input(draws, len(inputs)), strict=True):
        pilot, outcomes = sampler.outcomes(x, min(own, _DRAWS_TO_CUT)), sampler.outcomes(x, own * factor)
        cuts = [_cuts(_read(each, pilot)) for each in scores]
        counts = [cell_counts(_read(each, outcomes), edges) for each, edges in zip(scores, cuts, strict=True)]
        records.append(
            InputRecord(
                input=encode_input(x), shape=Shape.of(outcomes), cuts=plain(cuts), counts=plain(counts)
            )
        )
    return Snapshot(scores=[plain(each.to_json()) for each in scores], inputs=records)


def differences(before: Snapshot, sampler: Sampler, draws: int, alpha: float) -> Differences:
    """On unchanged code there is any with probability at most alpha: half for parts and half for cells."""
    found, scores = Differences(), before.read_scores()
    level = alpha / 2 / sum(len(counts) for record in before.inputs for counts in record.counts)
    for record, own in zip(before.inputs, _draws_by_input(draws, len(before.inputs)), strict=True):
        x = decode_input(record.input)
        outcomes = sampler.outcomes(x, own)
        if changed := changed_parts(record.shape, outcomes, alpha / 2 / len(before.inputs)):
            found.parts.append((x, changed))
        for score, cuts, counts in zip(scores, record.cuts, record.counts, strict=True):
            now = cell_counts(_read(score, outcomes), np.array(cuts))
            if shifts(counts, record.shape.draws, now, len(outcomes), level).any():
                noisy = isinstance(score, Column) and sum(map(bool, counts)) >= _CELLS_OF_NOISE
                found.values = True
                found.sharper |= (score is scores[0] or noisy) and not _spread_out(counts, now, level)
    return found


def _spread_out(before: ArrayLike, now: ArrayLike, level: float) -> bool:
    """Whether draws moved from the middle into both tails, and out of neither."""
    old, new = np.asarray(before), np.asarray(now)
    for order in (slice(-1), slice(-2, None, -1)):  # from below and from above, without the cell for NaN
        old_tails, new_tails = np.cumsum(old[order]), np.cumsum(new[order])
        outer = old_tails < _TAIL * old.sum()
        signs = shifts(old_tails[outer], old.sum(), new_tails[outer], new.sum(), level)
        if (signs < 0).any() or not signs.any():
            return False
    return True


def _draws_by_input(draws: int, inputs: int) -> Iterator[int]:
    """A quarter of `draws` on each input of the pair. The other inputs share `draws`."""
    most = min(max(draws // 4, _FEWEST_ON_THE_PAIR), draws, _MOST_DRAWS)
    for place in range(inputs):
        yield most if place < 2 else min(max(draws // (inputs - 2), _FEWEST_ELSEWHERE), most)


def _watched(score: Score, pilot: tuple[Outcomes, Outcomes], *, waived: bool) -> list[Score]:
    """Under a waiver no violation fails, so the snapshot has to notice more by itself."""
    training, drifting = Training(pilot), unsteady_columns(pilot)
    most = _MOST_COLUMNS_IF_WAIVED if waived else _MOST_COLUMNS
    columns = training.columns.strongest(most).scores if len(training.columns) else []
    more = [*columns, *(each for each in _OVER_ALL_NUMBERS if waived)]
    return [score, *(each for each in more if each != score and is_steady(each, drifting))]


def _read(score: Score, outcomes: Outcomes) -> Floats:
    with np.errstate(all="ignore"):
        return score.in_slices(outcomes)


def _cuts(values: Floats) -> Floats:
    """At some quantiles, and just outside the values, so that even a constant shows a change."""
    gaps = Gaps(values, resolution_of(values))
    if not len(gaps.values):
        return np.array([])
    ends = gaps.values[[0, -1]]
    with np.errstate(over="ignore"):
        outside = ends + np.array([-_CLEARANCE, _CLEARANCE]) * np.maximum(np.abs(ends), 1e-3)
    cuts = np.concatenate(
        ([float(f"{cut:.8g}") for cut in outside], gaps.edges(_QUANTILES * len(gaps.values)))
    )
    return np.unique(cuts[np.isfinite(cuts)])
