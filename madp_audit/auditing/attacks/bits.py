"""Attacks on the bit patterns of floats (Mironov, 2012)."""

from collections.abc import Iterator

import numpy as np

from madp_audit.auditing.attacks.marginal import screened
from madp_audit.auditing.attacks.tables import fit_table
from madp_audit.auditing.attacks.training import Attack, Features, Training
from madp_audit.auditing.scores import Bits, Column, Score
from madp_audit.auditing.scores.digits import BIT_PARTS, lowest_bit

_LOWEST = "place of the lowest set bit"
_MOST_CELLS = 300_000
_MOST_ROWS = 20_000


def bit_attacks(training: Training) -> Iterator[Attack]:
    if not any(side.has_floats for side in training.outcomes):
        return
    first, second = training.head(_MOST_ROWS).outcomes
    columns = training.columns.head(_MOST_CELLS)
    # If nothing varies as a number, the sign of a zero still may.
    names = columns.scores or [Column(name) for name in list(first.layouts[0].positions)[:1]]
    if len(columns) > 1:
        yield Attack(Bits(_LOWEST), fitted=False, on_bits=True)
        lowest = Features(columns.scores, (lowest_bit(columns.sides[0]), lowest_bit(columns.sides[1])))
        names = screened(lowest.telling(64))
    yield from (Attack(Bits(_LOWEST, name), fitted=len(columns) > 1, on_bits=True) for name in names[:3])
    for name in names[:1]:
        parts: list[Score] = [Bits(part, name) for part in BIT_PARTS]
        tables = [fit_table((first, second), Features.read(parts, (first, second)), [])]
        if len(np.unique(name(first))) < len(first) / 3:
            yield Attack(name, fitted=False, resolution=0.0, on_bits=True)
            tables.append(fit_table((first, second), Features.read([name], (first, second)), [], exact=True))
        yield from (Attack(table, on_bits=True) for table in tables if table)
