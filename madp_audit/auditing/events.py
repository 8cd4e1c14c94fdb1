"""An event is a range of one score."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from madp_audit.auditing.attacks import Score, score_from_json
from madp_audit.auditing.binning import Floats
from madp_audit.auditing.outcomes import Outcomes

if TYPE_CHECKING:
    from madp_audit.mechanisms import Mechanism


@dataclass(frozen=True)
class Event:
    """low <= score < high, or with `negated` every other outcome. A missing score is in no range."""

    score: Score
    low: float | None
    high: float | None
    negated: bool = False

    def holds(self, scores: Floats) -> NDArray[np.bool_]:
        if self.low is None:
            inside = ~np.isnan(scores) if self.high is None else scores < self.high
        else:
            inside = scores >= self.low if self.high is None else (scores >= self.low) & (scores < self.high)
        return ~inside if self.negated else inside

    def __str__(self) -> str:
        if not self.negated:
            return self.score.phrase(self.low, self.high)
        if self.low is None and self.high is None:
            return f"{self.score} is NaN or missing"
        return f"not ({self.score.phrase(self.low, self.high)})"

    def to_json(self) -> dict[str, Any]:
        return {"low": self.low, "high": self.high, "negated": self.negated, "score": self.score.to_json()}

    @classmethod
    def from_json(cls, document: Any, declared: "Mechanism | None", pair: tuple[Any, Any]) -> "Event":
        low, high = (None if document[end] is None else float(document[end]) for end in ("low", "high"))
        return cls(score_from_json(document["score"], declared, pair), low, high, bool(document["negated"]))


def count_hits(events: Sequence[Event], outcomes: Outcomes) -> NDArray[np.int64]:
    scores = {id(event.score): event.score for event in events}
    values = {key: score.in_slices(outcomes) for key, score in scores.items()}
    return np.array(
        [np.count_nonzero(event.holds(values[id(event.score)])) for event in events], dtype=np.int64
    )
