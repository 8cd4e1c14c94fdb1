"""Steps of a pipeline that can be declared and accounted. They have no sampler: a trace checks the code."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

from madp_audit.errors import UsageError, unknown_name
from madp_audit.mechanisms.discrete import DiscreteGaussian, DiscreteLaplace
from madp_audit.mechanisms.mechanism import NORMS, Additive
from madp_audit.mechanisms.noise import BoundedLaplace, Gaussian, Laplace, Noise
from madp_audit.mechanisms.validation import MAX_COORDINATES, require_count, require_numbers, require_positive

_THRESHOLDED = (Laplace, Gaussian, BoundedLaplace, DiscreteLaplace, DiscreteGaussian)


class Step:
    """A part of a declared composition whose input is computed by the code."""


@dataclass(frozen=True)
class NoisyVector(Step):
    """The step that adds noise to any number of values, such as a sum for each group.

    Args:
        noise: The law of each value's noise. Under a discrete noise, the values lie on its grid.
        sensitivity: How far the values may move between neighbours.
        entries: How many of them may move.
        norm: "linf" bounds each move by itself. "l1" and "l2" bound them together.

    Example:
        >>> from madp_audit.accounting import profile_of
        >>> profile_of(NoisyVector(Laplace(600.0), sensitivity=100, entries=3)).epsilon(delta=0.0)
        0.5
    """

    noise: Noise
    sensitivity: float = 1.0
    _: KW_ONLY
    entries: int = 1
    norm: str = "linf"

    def __post_init__(self) -> None:
        object.__setattr__(self, "sensitivity", require_positive("sensitivity", self.sensitivity))
        object.__setattr__(self, "entries", require_count("entries", self.entries, 1, MAX_COORDINATES))
        if self.norm not in NORMS:
            raise unknown_name("norm", str(self.norm), NORMS)
        _ = self.additive

    @property
    def additive(self) -> Additive:
        """The mechanism on the values that move."""
        on_grid = hasattr(self.noise, "grid")
        return Additive(self.noise, self.sensitivity, norm=self.norm, shape=self.entries, on_grid=on_grid)


@dataclass(frozen=True)
class ThresholdedKeys(Step):
    """The step that adds noise to the count of each key in the data, and shows those at a threshold.

    The noisy counts of those keys may be shown too. A key that one user alone brings costs delta.

    Args:
        noise: Laplace or Gaussian noise, which may be discrete, or `BoundedLaplace`.
        threshold: The least noisy count at which a key is shown.
        sensitivity: The most that one user adds to a count.
        keys: To how many counts one user may add.

    Example:
        >>> from madp_audit.accounting import profile_of
        >>> profile = profile_of(ThresholdedKeys(Laplace(1.0), threshold=15))
        >>> round(profile.epsilon(delta=1e-6), 3), f"{profile.least_delta:.1e}"
        (1.0, '4.2e-07')
    """

    noise: Noise
    threshold: float
    sensitivity: float = 1.0
    _: KW_ONLY
    keys: int = 1

    def __post_init__(self) -> None:
        if type(self.noise) not in _THRESHOLDED:
            raise UsageError(f"thresholded keys need Laplace or Gaussian noise, not {self.noise!r:.60}")
        threshold = require_numbers("threshold", self.threshold)
        if threshold.ndim or not abs(threshold) < 1e75:
            raise UsageError(f"threshold must be a finite number, not {self.threshold!r:.60}")
        object.__setattr__(self, "threshold", float(threshold))
        object.__setattr__(self, "keys", require_count("keys", self.keys, 1, MAX_COORDINATES))
        _ = self.counts

    @property
    def counts(self) -> NoisyVector:
        """The step on the keys that both neighbours have."""
        return NoisyVector(self.noise, self.sensitivity, entries=self.keys)


@dataclass(frozen=True)
class SparseVector(Step):
    """The step that says which noisy queries pass one noisy threshold, until enough have.

    It is Algorithm 1 of Lyu, Su and Li (2017). It is (epsilon, 0)-DP, where epsilon is sensitivity times
    (1 / the threshold's scale + 2 cutoff / the queries' scale).

    Args:
        threshold_noise: The `Laplace` noise of the threshold, which is drawn once.
        query_noise: The `Laplace` noise of each query.
        sensitivity: How far each query may move between neighbours.
        cutoff: After how many passes it stops.

    Example:
        >>> from madp_audit.accounting import profile_of
        >>> profile_of(SparseVector(Laplace(2.0), Laplace(4.0))).epsilon(delta=0.0)
        1.0
    """

    threshold_noise: Any
    query_noise: Any
    sensitivity: float = 1.0
    _: KW_ONLY
    cutoff: int = 1

    def __post_init__(self) -> None:
        if type(self.threshold_noise) is not Laplace or type(self.query_noise) is not Laplace:
            raise UsageError("a sparse vector needs Laplace noise on its threshold and on its queries")
        object.__setattr__(self, "sensitivity", require_positive("sensitivity", self.sensitivity))
        object.__setattr__(self, "cutoff", require_count("cutoff", self.cutoff, 1, MAX_COORDINATES))
