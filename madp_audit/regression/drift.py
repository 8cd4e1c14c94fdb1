"""Numbers that follow the clock or the count of calls, and so cannot be compared between runs."""

from collections.abc import Iterator

import numpy as np

from madp_audit.auditing.attacks import Score, Training
from madp_audit.auditing.attacks.bits import Bits
from madp_audit.auditing.attacks.columns import Column
from madp_audit.auditing.attacks.parts import InText, KeyPlace, Leaf, Mentions, parts_that_change
from madp_audit.auditing.attacks.summaries import Summary
from madp_audit.auditing.outcomes import Outcomes

# In standard errors. It only decides what a baseline watches, so it need not be exact.
_CLEAR = 6.0
# A number this large that stands still may be a date or a process id, which the next run does not share.
_LARGE = 1000


def unsteady_columns(sides: tuple[Outcomes, Outcomes]) -> set[Score]:
    """The columns that differ between earlier and later draws on one input, or may between runs."""
    drifting = _like_clocks(sides)
    for side in sides:
        if half := len(side) // 2:
            columns = Training((side.take(slice(half)), side.take(slice(half, None)))).columns
            clear = np.flatnonzero(columns.contrasts[0] > _CLEAR) if len(columns) else ()
            drifting.update(columns.scores[place] for place in clear)
            drifting.update(parts_that_change(side) if side.grid is None else ())
    return drifting


def _like_clocks(sides: tuple[Outcomes, Outcomes]) -> set[Score]:
    """The large columns that start alike on both inputs and never fall."""
    firsts = Outcomes.join([side.take(slice(1)) for side in sides])
    names = list(firsts.column_counts()[0])
    one, other = firsts.columns(names)
    large = [Column(names[place]) for place in np.flatnonzero((one == other) & (np.abs(one) >= _LARGE))]
    return {each for each in large if all((values[1:] >= values[:-1]).all() for values in map(each, sides))}


def is_steady(score: Score, drifting: set[Score]) -> bool:
    """Whether the score reads none of the drifting columns."""
    return not (drifting and any(not isinstance(each, Column) or each in drifting for each in sources(score)))


def sources(score: Score) -> Iterator[Score]:
    """The columns that a score is computed from, and the summaries that stand for all of them."""
    inner = [*getattr(score, "features", ()), getattr(score, "of", None)]
    reads_output = isinstance(score, Column | Summary | InText | KeyPlace | Leaf | Mentions)
    if reads_output or (isinstance(score, Bits) and score.of is None):
        yield score
    for each in filter(None, inner):
        yield from sources(each)
