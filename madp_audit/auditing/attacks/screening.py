"""A quick look at which features differ between the two inputs."""

import numpy as np

from madp_audit.auditing.scores.score import Floats


def finite_range(values: Floats) -> tuple[Floats, Floats]:
    """The least and greatest finite value of each column; 0 for a column without any."""
    finite = np.isfinite(values)
    low = np.min(values, axis=0, where=finite, initial=np.inf)
    high = np.max(values, axis=0, where=finite, initial=-np.inf)
    return np.where(low <= high, low, 0.0), np.where(low <= high, high, 0.0)


def contrasts(first: Floats, second: Floats) -> Floats:
    """Shape (3, features): rough z-scores for the laws' bulk, their ends and their missing values."""
    both = np.sort(np.concatenate((first[:512], second[:512])), axis=0)
    present = np.maximum((~np.isnan(both)).sum(axis=0) - 1, 0)
    shares = np.array([0.02, 0.15, 0.33, 0.5, 0.67, 0.85, 0.98])[:, None]
    cuts = np.take_along_axis(both, (shares * present).astype(int), axis=0)
    below = [np.array([(side <= cut).sum(axis=0) for cut in cuts]) for side in (first, second)]
    # Tails alone miss a change of spread, and a change at one middle value.
    ranges = [np.concatenate((c, np.diff(c, axis=0), c[-2:] - c[1::-1])) for c in below]
    bulk = z_scores(ranges[0], ranges[1], len(first), len(second)).max(axis=0)
    missing = z_scores(np.isnan(first).sum(axis=0), np.isnan(second).sum(axis=0), len(first), len(second))
    ends = np.sqrt(np.maximum(_beyond(first, second), _beyond(second, first)))
    return np.array([bulk, ends, missing])


def separations(first: Floats, second: Floats) -> Floats:
    """The distance between the means over the spread. On few draws it breaks the ties among ranks."""
    with np.errstate(all="ignore"):
        ratios = np.abs(first.mean(axis=0) - second.mean(axis=0)) / (first.std(axis=0) + second.std(axis=0))
    return np.nan_to_num(ratios)


def association(values: Floats, others: Floats) -> float:
    """Cramér's V of the two, each cut at its quartiles: 0 if independent, 1 if one decides the other."""
    rows, columns = (
        np.unique(np.searchsorted(np.sort(own)[len(own) * np.arange(1, 4) // 4], own), return_inverse=True)[1]
        for own in (values, others)
    )
    table = np.zeros((rows.max() + 1, columns.max() + 1))
    np.add.at(table, (rows, columns), 1)
    excess = (table**2 / np.outer(table.sum(axis=1), table.sum(axis=0))).sum() - 1
    return float(np.sqrt(max(excess, 0) / max(min(table.shape) - 1, 1)))


def z_scores(hits: Floats, other_hits: Floats, draws: int, other_draws: int) -> Floats:
    pooled = (hits + other_hits) / (draws + other_draws)
    variance = pooled * (1 - pooled) * (1 / draws + 1 / other_draws)
    return np.abs(hits / draws - other_hits / other_draws) / np.sqrt(np.maximum(variance, 1e-300))


def _beyond(values: Floats, others: Floats) -> Floats:
    return np.maximum(
        (values > np.fmax.reduce(others, axis=0)).sum(axis=0),
        (values < np.fmin.reduce(others, axis=0)).sum(axis=0),
    )
