"""Random orders of rows that the program derives, as when it keeps a few groups of each user.

Such a table has another length on each input, and the trace cannot tell which of its rows are the changed
user's. Two orders keep all the other rows as they were, wherever those lie: as given, and reversed.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from madp_audit.tracing import laws
from madp_audit.tracing.paths import Path
from madp_audit.tracing.program import Run
from madp_audit.tracing.tape import INDICES, Draw


def line_up(path: Path) -> None:
    """If the runs drew such orders apart, make them again under each of the two, and keep what moves most."""
    if path.samples and any(sample.rate is not None for sample in path.samples):
        return
    own, other = (_apart(one, two) for one, two in ((path.first, path.second), (path.second, path.first)))
    if [key[0] for key in own] != [key[0] for key in other]:
        return
    # An order of the records themselves is lined up already.
    twins = [
        (key, other_key)
        for key, other_key in zip(own, other, strict=True)
        if (len(path.first.tape.draws[key].value), len(path.second.tape.draws[other_key].value))
        != (path.records and path.records.sizes)
    ]
    if not twins:
        return
    natural, tried = (path.first, path.second), []
    for step in (1, -1):
        script = path.script(natural[0], noisy=False)
        path.twins = {}
        for key, other_key in twins:
            script.draws[key] = draw = _sorted(natural[0].tape.draws[key], step)
            path.twins[key] = (draw.value, other_key, _sorted(natural[1].tape.draws[other_key], step))
        path.first = path.again(script)
        path.second = path.across(path.script())
        tried.append((_movement(path), path.first, path.second, path.twins))
    _, path.first, path.second, path.twins = max(tried, key=lambda each: each[0])


def _apart(run: Run, other: Run) -> list[Any]:
    """The keys of the whole orders, and of the numbers to sort by, that only `run` drew."""

    def is_order(key: Any, draw: Draw) -> bool:
        if key[0].law == INDICES:
            return bool(key[1][0] == key[1][1] and not key[1][2])
        return key[0].law == laws.UNIFORM and key[0] in run.loose and np.ndim(draw.value) == 1

    draws, theirs = run.tape.draws, other.tape.draws
    return [key for key, draw in draws.items() if key not in theirs and is_order(key, draw)]


def _sorted(draw: Draw, step: int) -> Draw:
    return draw._replace(value=np.sort(draw.value)[::step].copy())


def _movement(path: Path) -> float:
    """How far the noise's inputs moved in all, in units of its scale. Infinite if they do not pair off."""
    lines = path.lines_of(path.first, path.second)
    return np.inf if lines is None else float(sum(np.abs(line.shift).sum() for line in lines))
