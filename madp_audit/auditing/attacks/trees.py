"""Boosted trees, for leaks that only show in how features go together."""

from collections.abc import Iterator
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import numpy as np

from madp_audit.auditing.attacks.family import Attack
from madp_audit.auditing.attacks.score import Score, listed, read_all
from madp_audit.auditing.attacks.training import Training
from madp_audit.auditing.binning import LARGEST, Floats
from madp_audit.auditing.outcomes import Outcomes
from madp_audit.errors import UsageError

LEAF = -1

_FEWEST_ROWS = 200
_FEWEST_PRESENT = 30
_MOST_CELLS = 300_000
_HUGE = 1e300
# Bits of a float32, so that no split falls between values that differ by rounding alone.
_DIGITS = 2.0**24
_ROWS_CHECKED = 256
# A leaf is stored to four digits.
_LEAF_ERROR = 1e-3


@dataclass(eq=False)
class Trees(Score):
    """Each tree is a list of nodes (feature, threshold, missing goes left, left, right), the root first.

    A value at or below the threshold goes left. A leaf has the feature -1 and its value as the threshold.
    """

    kind = "trees"
    features: list[Score]
    trees: list[list[list[float]]]

    def __post_init__(self) -> None:
        self.trees = [[list(map(float, node)) for node in tree] for tree in self.trees]
        for tree in self.trees:
            if any(node[0] != LEAF and min(node[3:]) <= place for place, node in enumerate(tree)):
                raise ValueError("a node of a tree points back to an earlier one")

    def __call__(self, outcomes: Outcomes) -> Floats:
        return _sum_of_trees(self.trees, read_all(self.features, outcomes))

    def __str__(self) -> str:
        return f"the score of {len(self.trees)} boosted trees over {listed(self.features)}"


def _sum_of_trees(trees: list[list[list[float]]], features: Floats) -> Floats:
    columns = np.clip(features.T, -LARGEST, LARGEST, order="C")
    total = np.zeros(len(features))
    for tree in trees:
        waiting = [(0, np.arange(len(features)))]
        while waiting:
            place, rows = waiting.pop()
            feature, threshold, missing_goes_left, left, right = tree[place]
            if feature == LEAF:
                total[rows] += threshold
            elif len(rows):
                values = columns[int(feature)].take(rows)
                goes_left = ~(values > threshold) if missing_goes_left else values <= threshold
                waiting += [(int(left), rows[goes_left]), (int(right), rows[~goes_left])]
    return total


SCORES = (Trees,)


def fit(training: Training) -> Iterator[Attack]:
    """One sum of trees, if the search is thorough and the outcomes are too varied for a table."""
    if training.fitting is None or not training.thorough:
        return
    training = training.fitting
    if len(training.columns) + len(training.facts) < 2 or min(map(len, training.outcomes)) < _FEWEST_ROWS:
        return
    features = training.everything.head(_MOST_CELLS)
    fractions, exponents = np.frexp(np.concatenate(features.sides).clip(-_HUGE, _HUGE))
    rows = np.ldexp(np.rint(fractions * _DIGITS) / _DIGITS, exponents)
    if len(np.unique(np.nan_to_num(rows[:2000], nan=_HUGE), axis=0)) < 64:
        return  # a frequency table already holds all there is to know
    rows[np.abs(rows) < 1e-9 * np.nan_to_num(np.abs(rows)).clip(max=1).mean(axis=0)] = 0
    # scikit-learn fails on a feature that its own split leaves without any value.
    usable = np.flatnonzero((~np.isnan(rows)).sum(axis=0) >= _FEWEST_PRESENT)
    if len(usable) < 2:
        return
    model = _boosted(rows[:, usable], np.arange(len(rows)) < len(features.sides[0]))
    trees = _trees_of(model, rows[:_ROWS_CHECKED, usable])[: int(np.argmax(model.validation_score_))]
    used = sorted({int(node[0]) for tree in trees for node in tree} - {LEAF})
    for node in (node for tree in trees for node in tree if node[0] != LEAF):
        node[0] = used.index(int(node[0]))
    if used:
        yield Attack(Trees([features.scores[usable[i]] for i in used], trees), nonparametric=True)


def _boosted(rows: Any, labels: Any) -> Any:
    from sklearn.ensemble import HistGradientBoostingClassifier
    from threadpoolctl import threadpool_limits

    model = HistGradientBoostingClassifier(
        learning_rate=0.3,
        max_iter=40,
        max_leaf_nodes=16,
        max_bins=64,
        l2_regularization=5.0,
        early_stopping=True,
        validation_fraction=0.2,
        n_iter_no_change=5,
        random_state=0,
    )
    with threadpool_limits(1):
        return model.fit(rows, labels)


def _node(node: Any) -> list[float]:
    if node["is_leaf"]:
        return [LEAF, float(f"{node['value']:.4g}"), 0, 0, 0]
    return [
        float(node[name]) for name in ("feature_idx", "num_threshold", "missing_go_to_left", "left", "right")
    ]


def _trees_of(model: Any, rows: Floats) -> list[list[list[float]]]:
    """The model's trees, checked against its own predictions on `rows`.

    scikit-learn has no public way to read them, and a witness cannot hold a pickle.
    """
    try:
        trees = [[_node(node) for node in step[0].nodes] for step in model._predictors]
        # The model adds a constant to its trees.
        errors = _sum_of_trees(trees, rows) - model.decision_function(rows)
        agrees = (
            np.ptp(errors)
            <= _LEAF_ERROR * sum(max(abs(n[1]) for n in t if n[0] == LEAF) for t in trees) + 1e-9
        )
    except (AttributeError, LookupError, TypeError, ValueError):
        agrees = False
    if not agrees:
        raise UsageError(
            f"the boosted trees of scikit-learn {version('scikit-learn')} cannot be read, because it stores "
            "them in a new way; upgrade madp-audit or install an earlier scikit-learn"
        )
    return trees
