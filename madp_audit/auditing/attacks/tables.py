"""Attacks that count how often each combination of features occurs."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from madp_audit.auditing.attacks.training import Attack, Features, Training
from madp_audit.auditing.binning import Gaps, resolution_of
from madp_audit.auditing.outcomes import Outcomes
from madp_audit.auditing.outcomes.hashing import row_hashes
from madp_audit.auditing.scores import Table
from madp_audit.auditing.scores.score import Floats
from madp_audit.auditing.scores.table import bins_of

_MOST_JOINT = 32
_MOST_CELLS = 4096
_ROWS_BINNED = 20_000


def table_attacks(training: Training) -> Iterator[Attack]:
    columns, forms = training.columns, _common_forms(training)
    tables = []
    if len(columns) <= _MOST_JOINT:
        tables.append(fit_table(training.outcomes, columns, forms))
    elif forms:
        tables.append(fit_table(training.outcomes, columns.take(np.arange(0)), forms))
    if len(columns) + len(training.facts) > 2:
        tables += [fit_table(training.outcomes, training.everything.telling(most), []) for most in (2, 4)]
    if len(training.flags) > 1:
        tables.append(fit_table(training.outcomes, training.flags, []))
    if len(training.parts):
        tables += [
            fit_table(training.outcomes, training.parts.telling(most), [])
            for most in (1, 2)[: len(training.parts)]
        ]
    yield from (Attack(table) for table in tables if table)


def _common_forms(training: Training) -> list[str]:
    counts: Counter[str] = Counter()
    for side in training.outcomes:
        for layout, count in zip(side.layouts, np.bincount(side.form_of_row).tolist(), strict=False):
            counts[layout.text] += count
    return [text for text, count in counts.most_common(_MOST_CELLS) if count > 1] if len(counts) > 1 else []


def fit_table(
    outcomes: tuple[Outcomes, Outcomes], features: Features, forms: list[str], *, exact: bool = False
) -> Table | None:
    """None if the cells are too thin to learn from. With `exact`, values that differ by a bit are apart."""
    if not len(features) and not forms:
        return None
    sizes = np.array([len(side) for side in outcomes])
    both = np.concatenate([side[:_ROWS_BINNED] for side in features.sides]).T
    present = max(float(np.isfinite(both).mean(axis=1).sum()), 1.0)
    bins = int(np.clip((sizes.sum() / 200) ** (1 / present), 2, 128))
    edges = [_edges(values, bins, exact) for values in both]
    rows = np.concatenate([bins_of(side, features.scores, edges, forms) for side in outcomes])
    _, examples, cell_of_row = np.unique(row_hashes(rows), return_index=True, return_inverse=True)
    counts = np.array(
        [np.bincount(part, minlength=len(examples)) for part in np.split(cell_of_row, sizes[:1])]
    )
    totals = counts.sum(axis=0)
    kept = np.argsort(-totals, kind="stable")[: min(_MOST_CELLS, int((totals > 1).sum()))]
    if len(kept) < 2:
        return None
    values = _log_ratios(counts[:, kept] * (sizes.mean() / sizes[:, None]))
    return Table(features.scores, edges, forms, rows[examples[kept]], values)


def _edges(values: Floats, bins: int, exact: bool) -> Floats:
    gaps = Gaps(values, 0.0 if exact else resolution_of(values))
    discrete = len(gaps) <= min(len(gaps.values) / 3, _MOST_CELLS)
    return gaps.even(_MOST_CELLS if discrete else bins - 1)


def _log_ratios(counts: Floats) -> Floats:
    """Pulled towards 0 as far as the cells' spread looks like chance, so that thin cells do not lead."""
    totals = counts.sum(axis=0)
    excess = ((counts[0] - counts[1]) ** 2 - totals).sum() / (totals * (totals - 1)).sum()
    prior = np.clip((1 / max(excess, 1e-6) - 1) / 2, 0.5, 2000)
    return np.round(np.log((counts[0] + prior) / (counts[1] + prior)), 6)
