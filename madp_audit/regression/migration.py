"""What an entry of format version 1 tells about the effort behind it, which it does not state."""

from madp_audit.auditing.config import DEFAULT_SAMPLES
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
    drawn = max(before.leak.draws // DRAWS_FACTOR, 1) if before.leak else limit
    # Only a budget stops short of the limit, or goes past the default.
    in_full = drawn >= _NEARLY_ALL * min(limit, MOST_DRAWS_COMPARED) and bool(
        before.samples or drawn <= limit
    )
    draws = limit if in_full else drawn
    had_no_budget = in_full and before.samples is None and before.leak is not None
    lowered = samples != before.samples and (samples or 0) < draws
    if had_no_budget or lowered or now.seconds is None:
        return Effort(samples=draws, seconds=None, alpha=now.alpha, draws=draws)
    return now.model_copy(update={"draws": draws}) if before.leak else now
