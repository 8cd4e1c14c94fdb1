"""Canaries to put into a training: their coins, what is inserted, and their scores."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from madp_audit.dpsgd.arrays import as_array, as_floats, as_indices
from madp_audit.errors import UsageError
from madp_audit.mechanisms.randomness import Floats
from madp_audit.mechanisms.validation import require_count, require_positive
from madp_audit.verification.canaries import MAX_CANARIES
from madp_audit.verification.options import seed_of

# In clipping norms. Clipping that works leaves 1, and clipping that fails shows.
CANARY_LENGTH = 100.0
# The training may use the same seed, and its draws must not follow the coins.
_OWN_STREAM = 0x636F696E


def _own_stream(rng: Any) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed_of(rng), spawn_key=(_OWN_STREAM,)))


class GradientCanaries:
    """Records whose gradient lies on one coordinate each (Nasr et al., 2023), included by fair coins.

    Args:
        size: How many numbers a flattened gradient has.
        clip: The clipping norm.
        count: How many canaries there are. By default, one for each coordinate.
        rng: A seed or a numpy Generator, for the coins and the coordinates.

    Attributes:
        member: Each canary's coin.
        coordinates: Each canary's coordinate.

    Example:
        >>> rng, canaries = np.random.default_rng(0), GradientCanaries(1000, clip=1.0, rng=0)
        >>> for step in range(20):
        ...     rows = canaries.gradients(rng.random(canaries.count) < 0.2)
        ...     rows /= np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1.0)
        ...     canaries.observe(rows.sum(axis=0) + rng.normal(scale=0.1, size=1000))
        >>> from madp_audit import audit_canaries
        >>> print(audit_canaries(canaries.member, canaries.scores, epsilon=2.0, delta=1e-5, rng=0).verdict)
        violated
    """

    def __init__(self, size: int, *, clip: float, count: int | None = None, rng: Any = None) -> None:
        self.size, self.clip = require_count("size", size, 2, 10**12), require_positive("clip", clip)
        most = min(self.size, MAX_CANARIES)
        self.count = most if count is None else require_count("count", count, 2, most)
        stream = _own_stream(rng)
        self.coordinates = stream.choice(self.size, self.count, replace=False)
        self.member = stream.random(self.count) < 0.5
        self._steps = self._repeats = 0
        self._total, self._last = np.zeros(self.count), np.full(self.count, np.nan)
        self._least, self._most = np.full(self.count, np.inf), np.full(self.count, -np.inf)

    def gradients(self, sampled: Any) -> Floats:
        """The gradients to put beside a batch's own, before clipping.

        Args:
            sampled: The canaries that your sampler drew for this step, as indices or as a mask.

        Returns:
            A row for each of them. It is far longer than `clip` for a member, and 0 for the others.
        """
        drawn = as_indices("sampled", sampled, self.count)
        rows = np.zeros((drawn.size, self.size))
        rows[np.arange(drawn.size), self.coordinates[drawn]] = self.member[drawn] * CANARY_LENGTH * self.clip
        return rows

    def observe(self, noisy_sum: Any) -> None:
        """Take in one step's `noisy_sum` of gradients, flattened, or any fixed multiple of it."""
        flat = as_floats("noisy_sum", noisy_sum).ravel()
        if flat.size != self.size:
            raise UsageError(f"noisy_sum has {flat.size:,} numbers, and a gradient has {self.size:,}")
        seen = flat[self.coordinates]
        self._steps += 1
        self._repeats += int(np.count_nonzero(seen == self._last))
        self._total, self._last = self._total + seen, seen
        self._least, self._most = np.minimum(self._least, seen), np.maximum(self._most, seen)

    @property
    def scores(self) -> Floats:
        """Each canary's coordinate, added over the steps; or its range, if the noise repeats itself."""
        if not self._steps:
            raise UsageError("there are no scores yet: call observe() with the noisy sum of each step")
        ranges = self._most - self._least
        return ranges if self._repeats > self._steps * self.count / 4 and ranges.any() else self._total


class InputCanaries:
    """Records of a classification task that get a wrong label, and are included by fair coins.

    They need only the trained model, and certify far less than gradient canaries.

    Args:
        inputs: The data set's inputs, with a record in each row.
        labels: Its classes, as whole numbers from 0.
        count: How many of the records become canaries.
        rng: A seed or a numpy Generator, for the coins, the records and the wrong labels.

    Attributes:
        member: Each canary's coin.
        inputs: The canaries' inputs.
        labels: Their wrong labels.
        training_set: The inputs and the labels to train on: all other records, and the members.

    Example:
        >>> from sklearn.datasets import load_digits
        >>> from sklearn.neighbors import KNeighborsClassifier
        >>> from madp_audit import audit_canaries
        >>> canaries = InputCanaries(*load_digits(return_X_y=True), count=500, rng=0)
        >>> model = KNeighborsClassifier(1).fit(*canaries.training_set)
        >>> scores = canaries.scores(model.predict_proba(canaries.inputs))
        >>> print(audit_canaries(canaries.member, scores, epsilon=1.0, rng=0).verdict)
        violated
    """

    def __init__(self, inputs: Any, labels: Any, *, count: int, rng: Any = None) -> None:
        inputs, labels = as_array("inputs", inputs), as_array("labels", labels)
        if labels.ndim != 1 or labels.dtype.kind not in "iu" or not labels.any() or labels.min() < 0:
            raise UsageError("labels must be one whole number from 0 for each record, in two classes or more")
        if inputs.shape[:1] != labels.shape:
            raise UsageError(f"inputs has shape {inputs.shape}, and there are {labels.size:,} labels")
        count, stream = require_count("count", count, 2, labels.size), _own_stream(rng)
        rows, classes = stream.choice(labels.size, count, replace=False), int(labels.max()) + 1
        changed, kept = labels.copy(), np.ones(labels.size, dtype=bool)
        changed[rows] = (labels[rows] + stream.integers(1, classes, count)) % classes
        self.member = kept[rows] = stream.random(count) < 0.5
        self.inputs, self.labels = inputs[rows], changed[rows]
        self.training_set: tuple[NDArray[Any], NDArray[Any]] = inputs[kept], changed[kept]

    def scores(self, predictions: Any) -> Floats:
        """How far the model favours each canary's wrong label over the mean class.

        Args:
            predictions: The model's logits or probabilities on `inputs`, with a column for each class.

        Returns:
            A score for each canary.
        """
        table = as_floats("predictions", predictions)
        if table.ndim != 2 or len(table) != self.labels.size or table.shape[1] <= self.labels.max():
            raise UsageError(
                f"predictions has shape {table.shape}; give a row for each of the {self.labels.size:,} "
                "canaries, and a column for each class"
            )
        return table[np.arange(len(table)), self.labels] - table.mean(axis=1)
