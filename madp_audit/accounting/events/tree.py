"""The uses that a nested event stands for."""

from collections import Counter
from typing import Any

import cloudpickle
import dp_accounting as dp

from madp_audit.accounting.profile import MAX_USES
from madp_audit.mechanisms.validation import require_count

Uses = list[tuple[Any, int]]


def uses_in(event: Any, times: int = 1) -> Uses:
    if isinstance(event, dp.SelfComposedDpEvent):
        return uses_in(event.event, times * require_count("an event's count", event.count, 0, MAX_USES))
    if isinstance(event, dp.ComposedDpEvent):
        return [use for part in event.events for use in uses_in(part, times)]
    return [] if isinstance(event, dp.NoOpDpEvent) or not times else [(event, times)]


def merged(uses: Uses) -> Uses:
    """Each distinct event once. One that holds a list has no hash, and long arrays print alike."""
    events: dict[bytes, Any] = {}
    counts: Counter[bytes] = Counter()
    for use, count in uses:
        key = cloudpickle.dumps(use)
        events[key] = use
        counts[key] += count
    return [(use, counts[key]) for key, use in events.items()]
