"""Comparing draws with the law that was declared for them, by way of their ranks under that law."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from madp_audit.auditing.outcomes import Outcomes
from madp_audit.auditing.outcomes.alphabet import UNDECLARED, Alphabet, describe
from madp_audit.auditing.statistics.bounds import Floats
from madp_audit.auditing.statistics.uniformity import nonuniformity
from madp_audit.mechanisms import Additive, Mechanism, Noise
from madp_audit.mechanisms.discrete import GridNoise

# Of the noise's scale. No test sees a finer rounding, and a coarser one could hide too little noise.
_FINEST_STEP, _COARSEST_STEP = 1e-9, 0.25
_FEWEST_TO_DIAGNOSE, _REFERENCE_DRAWS = 16, 200_000


class Conformance:
    """The tests of one law. `x` is any input that it allows."""

    def __init__(self, law: Mechanism, x: Any, rng: np.random.Generator) -> None:
        self.law, self._rng = law, rng
        self._outputs: Any = getattr(law, "values", ())
        self._alphabet = Alphabet(self._outputs) if lists_outputs(law) else None
        self._wrappers: set[Any] = set()
        self._shape: Any = () if self._alphabet else np.shape(law(x, np.random.default_rng(0)))

    def departure(self, drawn: Sequence[tuple[Any, Outcomes]], alpha: float, *, joint: bool) -> str | None:
        """In words, how the draws on these inputs, taken together, contradict the law.

        If they follow it, None with chance 1 - alpha. `joint` is as in `nonuniformity`.
        """
        tables = []
        for x, outcomes in drawn:
            tables.append(ranks := self.ranks(x, outcomes))
            if isinstance(ranks, str):
                return self._diagnosed(ranks, x, outcomes)
        found = nonuniformity(np.concatenate(tables), self._shape, alpha, joint=joint)
        return found and self._diagnosed(found, *drawn[0])

    def _diagnosed(self, finding: str, x: Any, outcomes: Outcomes) -> str:
        """The finding, led by the size or the centre of the noise if that is what is off."""
        possible, values = self.values(outcomes)
        if type(self.law) is not Additive or not possible.all() or len(values) < _FEWEST_TO_DIAGNOSE:
            return finding
        noise = self.law.noise
        own = (values - noise.snap(np.asarray(x, dtype=float))).reshape(len(values), -1)
        usual = noise.sample(np.random.default_rng(0), _REFERENCE_DRAWS)
        (low, centre, high), expected = (np.quantile(each, [0.1, 0.5, 0.9], axis=0) for each in (own, usual))
        width = expected[2] - expected[0]
        if not (width and np.isfinite(own).all()):
            return finding
        # Roughly the error of the farthest coordinate, as a share of the width.
        error = (3 + 1.5 * math.sqrt(2 * math.log(own.shape[1]))) / math.sqrt(min(len(own), _REFERENCE_DRAWS))
        ratios, moves, causes = (high - low) / width, centre - expected[1], []
        for name, sizes, off in (
            ("noise", ratios, np.abs(ratios - 1)),
            ("mean", moves, np.abs(moves) / width),
        ):
            is_off = off > error * (1 if name == "noise" else np.maximum(ratios, 1)) + _step_share(
                noise, width
            )
            if is_off.any():
                size = float(f"{np.median(sizes[is_off]) if name == 'noise' else sizes[np.argmax(off)]:.2g}")
                some = f" on {is_off.sum():,} of {is_off.size:,} coordinates" * (not is_off.all())
                cause = f"is about {size:,g} times the declared" if name == "noise" else f"moved by {size:,g}"
                causes.append(f"the {name} {cause}{some}")
        return f"{' and '.join(causes)}: {finding}" if causes else finding

    def ranks(self, x: Any, outcomes: Outcomes) -> Floats | str:
        """The ranks of draws on `x`; or in words, an output that has none."""
        possible, values = self.values(outcomes)
        if possible.all():
            try:
                ranks = _ranks(self.law, values, x, self._rng)
            except Exception as error:  # the law is the user's own code too
                return f"the declared law's ranks() raised {type(error).__name__}"
            possible = np.isnan(ranks).sum(axis=1) == 0
        if not possible.all():
            return f"the declared law cannot give the output {describe(outcomes, int(np.argmin(possible)))}"
        # A list on one input and a number on another would tell them apart.
        self._wrappers.update(() if self._alphabet else outcomes.base.untyped().forms)
        return (
            ranks
            if len(self._wrappers) <= 1
            else "the output came in containers of different shapes or labels"
        )

    def values(self, outcomes: Outcomes) -> tuple[np.ndarray, np.ndarray]:
        """Which outcomes have the form that the law gives, and those as its methods take them."""
        if self._alphabet is None:
            return outcomes.shaped_like(self._shape)
        places, _ = self._alphabet.match(outcomes)
        return places != UNDECLARED, np.fromiter(self._outputs, dtype=np.object_)[places]


def _step_share(noise: Noise, width: float) -> float:
    """How far a grid can move a quantile, as a share of `width`."""
    return noise.grid / width if isinstance(noise, GridNoise) else 0.0


def lists_outputs(law: Mechanism) -> bool:
    """Whether all that the law can give is in its `values`, as with randomized response."""
    return hasattr(law, "values")


def _ranks(declared: Mechanism, values: np.ndarray, x: Any, rng: np.random.Generator) -> Floats:
    """A float stands for all the reals that round to it, which matters for a float32 or a large input."""
    ranks = declared.ranks(values, x, rng)
    if type(declared) is not Additive or declared.symmetric or isinstance(declared.noise, GridNoise):
        return ranks
    exact, noise = values.reshape(ranks.shape), declared.noise
    with np.errstate(all="ignore"):
        stored = exact.astype(np.float32) if np.array_equal(exact.astype(np.float32), exact) else exact
        steps = [np.nextafter(stored, stored.dtype.type(end)) - exact for end in (-np.inf, np.inf)]
    if not _FINEST_STEP < steps[1].max(initial=0) / noise.scale <= _COARSEST_STEP:
        return ranks
    low, high = (noise.cdf(exact - np.asarray(x, dtype=float).ravel() + step / 2) for step in steps)
    return np.where(np.isnan(ranks) & (high <= low), np.nan, low + rng.random(low.shape) * (high - low))
