"""What an entry of format version 1 tells about the effort behind it, which it does not state."""

from madp_audit.auditing.budget import DEFAULT_SAMPLES
from madp_audit.regression.baseline import DRAWS_FACTOR, Entry
from madp_audit.regression.effort import MOST_DRAWS_COMPARED, Effort

# A leak was counted on a few draws less than it was allowed.
_NEARLY_ALL = 0.985


def effort_of(before: Entry, samples: int | None, now: Effort) -> Effort:
    """The entry's effort. What an old entry leaves open is taken to be as it is now, so as to accuse nothing.

    samples: today's setting.
    """
    if before.effort:
        return before.effort
    limit = before.samples or DEFAULT_SAMPLES
    drawn = max(before.leak.draws // DRAWS_FACTOR, 1) if before.leak else None
    by_default = before.samples is None and drawn is not None and _NEARLY_ALL * limit <= drawn <= limit
    lowered = samples != before.samples and (samples or 0) < limit
    if not (by_default or lowered or now.seconds is None):
        return now.model_copy(update={"draws": min(drawn or now.draws, now.samples or MOST_DRAWS_COMPARED)})
    # A count that reached its limit says that the search was not cut short.
    draws = drawn if drawn and drawn < _NEARLY_ALL * min(limit, MOST_DRAWS_COMPARED) else limit
    return Effort(samples=draws, seconds=None, alpha=now.alpha, draws=draws)
