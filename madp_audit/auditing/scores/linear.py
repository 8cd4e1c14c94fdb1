"""Scores that add up one term for each coordinate."""

from dataclasses import dataclass

import numpy as np

from madp_audit.auditing.outcomes import Outcomes
from madp_audit.auditing.scores.features import read_all
from madp_audit.auditing.scores.score import Floats, Score, edges_reached, listed

_MOST_TERMS_SHOWN = 4


@dataclass(eq=False)
class Linear(Score):
    """The sum of weights * f(z), where z is a feature clipped to [low, high], less its centre.

    A missing feature counts as its centre. With `mixing`, the features are first replaced by the linear
    combinations in its columns. f is the identity for `power` 0, and otherwise abs(z) ** power.
    """

    kind = "linear"
    features: list[Score]
    weights: Floats
    centre: Floats
    low: Floats
    high: Floats
    power: int = 0
    mixing: Floats | None = None

    def __post_init__(self) -> None:
        for name in ("weights", "centre", "low", "high", "mixing"):
            if getattr(self, name) is not None:
                setattr(self, name, np.asarray(getattr(self, name), dtype=float))

    def __call__(self, outcomes: Outcomes) -> Floats:
        values = read_all(self.features, outcomes)
        with np.errstate(all="ignore"):
            terms = np.maximum(values if self.mixing is None else values @ self.mixing, self.low)
            np.minimum(terms, self.high, out=terms)
            terms -= self.centre
            if self.power:
                (np.abs if self.power == 1 else np.square)(terms, out=terms)
            total = terms @ self.weights
            missing = np.isnan(total)
            total[missing] = np.nan_to_num(terms[missing]) @ self.weights
        return total

    def __str__(self) -> str:
        order = np.argsort(-np.abs(self.weights), kind="stable")
        heaviest = [f"{self.features[i]} (weight {self.weights[i]:.2g})" for i in order]
        terms = ("clipped values", "distances from the centre", "squared distances from the centre")
        mixed = "" if self.mixing is None else "decorrelated "
        return f"a weighted sum of the {mixed}{terms[self.power]} of {listed(heaviest, _MOST_TERMS_SHOWN)}"


@dataclass(eq=False)
class Pooled(Score):
    """The sum over features of one step function, which is `steps[i]` after the i-th of `edges`."""

    kind = "pooled"
    features: list[Score]
    edges: Floats
    steps: Floats

    def __post_init__(self) -> None:
        self.edges, self.steps = np.asarray(self.edges, dtype=float), np.asarray(self.steps, dtype=float)

    def __call__(self, outcomes: Outcomes) -> Floats:
        values = read_all(self.features, outcomes)
        terms = self.steps[edges_reached(self.edges, values)]
        return np.where(np.isnan(values), 0.0, terms).sum(axis=1)

    def __str__(self) -> str:
        return f"the sum of one learnt step function over {listed(self.features)}"
