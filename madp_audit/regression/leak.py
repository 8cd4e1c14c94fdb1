"""A leak that can be compared between commits: the excess p - e^epsilon q of one event on one pair.

The largest excess over all events is the pair's delta at that epsilon, which no post-processing and no added
noise can raise. At epsilon 0 it is the advantage p - q, whose best event is common and so has steady counts.
A larger epsilon shows a leak that is rare but gives much away.
"""

import math
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from madp_audit.auditing.events import Event
from madp_audit.auditing.statistics.evidence import EventCounts
from madp_audit.neighbours.inputs import decode_input
from madp_audit.regression.fisher import shifts
from madp_audit.regression.results import Finding, Kind
from madp_audit.regression.strict import Draws, Hits, Strict
from madp_audit.text import lower_text, upper_text

# Beyond this, a single hit on the other input outweighs all the draws that a check takes.
LARGEST_EPSILON = 20.0


class Leak(Strict):
    """`hits` and `other_hits` are out of `draws` on each input, drawn after the event was chosen.

    on_bits: the choice was free to read floats as bit patterns.
    """

    description: str
    epsilon: Annotated[float, Field(ge=0, le=LARGEST_EPSILON)] = 0.0
    on_bits: bool = False
    draws: Draws
    hits: Hits
    other_hits: Hits
    pair: Annotated[list[Any], Field(min_length=2, max_length=2)]
    event: dict[str, Any]

    @model_validator(mode="after")
    def _require_readable(self) -> Self:
        if max(self.hits, self.other_hits) > self.draws:
            raise ValueError("there are more hits than draws")
        Event.from_json(self.event, None, self.inputs)
        return self

    @property
    def inputs(self) -> tuple[Any, Any]:
        return decode_input(self.pair[0]), decode_input(self.pair[1])

    def at_least(self, alpha: float) -> float:
        """The excess is below this with probability at most alpha."""
        p_low, q_high = EventCounts(self.hits, self.draws, self.other_hits, self.draws, alpha).corners()
        return float(np.min(p_low - math.exp(self.epsilon) * q_high))

    def at_most(self, alpha: float) -> float:
        """The excess is above this with probability at most alpha."""
        q_low, p_high = EventCounts(self.other_hits, self.draws, self.hits, self.draws, alpha).corners()
        return float(np.max(p_high - math.exp(self.epsilon) * q_low))

    def __str__(self) -> str:
        return f"{self.hits:,} against {self.other_hits:,} of {self.draws:,} draws"


def compare(before: Leak, now: Leak, alpha: float) -> list[Finding]:
    """Report a rise. A false alarm needs one of two exact bounds to fail: the baseline's or today's."""
    # The empty event has an excess of 0, so a rise to less than that is no leak.
    least, most = now.at_least(alpha / 2), max(before.at_most(alpha / 2), 0.0)
    if least <= most:
        return []
    first, second = (f"{x!r:.60}" for x in now.inputs)
    size = f"delta at epsilon {now.epsilon:g}" if now.epsilon else "advantage"
    rise = f"from at most {upper_text(most)} to at least {lower_text(least)}"
    earlier = "" if now.event == before.event else f" for the event {before.description}"
    message = f"The {size} of the event {now.description} on {first} against {second} rose {rise}"
    return [Finding(Kind.LEAK_ROSE, f"{message} ({now}; in the baseline, {before}{earlier}).")]


def moved(before: Leak, now: Leak, alpha: float) -> bool:
    """Whether the event's chance changed on either input. This errs with probability at most alpha."""
    old, new = ([leak.hits, leak.other_hits] for leak in (before, now))
    return bool(shifts(old, before.draws, new, now.draws, alpha / 2).any())


def could_hide_a_rise(before: Leak, now: Leak, alpha: float) -> bool:
    """Whether both advantages are so near 1 that no counts could have shown a rise."""
    perfect = now.model_copy(update={"hits": now.draws, "other_hits": 0})
    return not compare(before, perfect, alpha) and now.at_most(alpha / 2) >= before.at_least(alpha / 2)
