"""How hard a check looks at a claim, and whether it looks less hard than its baseline did.

The check fails if the settings are worth less than three quarters of the baseline's draws. A smaller `alpha`
counts as fewer draws, in the ratio of ln(100 / alpha), so more samples can pay for it. Less time is no loss
while it is enough for all the `samples`. Under an unchanged `budget`, the comparison makes up for a slower
machine by taking up to 16 times as many draws as the search had. The check fails only if the search got under
a 64th of the baseline's draws, or of a million.
"""

import math
from typing import Annotated

from pydantic import Field

from madp_audit.auditing.config import DEFAULT_SAMPLES, seconds_in
from madp_audit.regression.claim_settings import ClaimSettings
from madp_audit.regression.results import Finding, Kind
from madp_audit.regression.strict import Draws, Strict

MOST_DRAWS_COMPARED = 1_000_000

# With three quarters of the draws, the smallest leak that shows is 15% larger.
_LEAST_POWER = 0.75
# Under one budget, machines differ. Up to the first factor the comparison makes up for a slow one by taking
# longer, and from the second on it is left with under a quarter of its draws.
_MOST_MADE_UP, _FAR_SLOWER = 16, 64
# A bound's squared margin goes with ln(1 / level), and a single test has about this part of alpha.
_PART_OF_ALPHA = 0.01


class Effort(Strict):
    """The limits on a search, with None for no limit, and the draws per input that they gave."""

    samples: Draws | None
    seconds: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None
    alpha: Annotated[float, Field(gt=0, lt=1)]
    draws: Draws

    @classmethod
    def of(cls, settings: ClaimSettings, alpha: float, drawn: int) -> "Effort":
        if settings.budget is None:
            samples = settings.samples or DEFAULT_SAMPLES
            return cls(samples=samples, seconds=None, alpha=alpha, draws=samples)
        draws = min(max(drawn, 1), settings.samples or drawn + 1)
        return cls(samples=settings.samples, seconds=seconds_in(settings.budget), alpha=alpha, draws=draws)

    @property
    def limits(self) -> tuple[int | None, float | None, float]:
        return self.samples, self.seconds, self.alpha

    def power_beside(self, before: "Effort") -> float:
        """The share of the baseline's draws that these limits are worth. Equal limits give at least 1."""
        by_samples = (self.samples or math.inf) / before.draws
        by_time = (self.seconds or math.inf) / before.seconds if before.seconds else 0.0
        # Less time costs nothing while it is enough for all the samples.
        by_time = max(by_time, self.draws / (before.samples or math.inf)) if self.seconds else math.inf
        by_alpha = math.log(before.alpha * _PART_OF_ALPHA) / math.log(self.alpha * _PART_OF_ALPHA)
        return min(by_samples, by_time) * min(by_alpha, 1.0)

    def draws_to_compare(self, before: "Effort") -> int:
        wanted = max(self.draws, min(before.draws, _MOST_MADE_UP * self.draws))
        return min(wanted, self.samples or wanted, MOST_DRAWS_COMPARED)

    def __str__(self) -> str:
        time = f" in {self.seconds:g} s" if self.seconds else ""
        return f"{self.draws:,} draws{time} at alpha {self.alpha:g}"


def changed_power(before: Effort, now: Effort) -> list[Finding]:
    if now.power_beside(before) < _LEAST_POWER:
        cause = "The settings let a larger leak pass unseen"
    elif _FAR_SLOWER * now.draws < min(before.draws, MOST_DRAWS_COMPARED):
        cause = "The code or the machine is too slow for the budget"
    else:
        return []
    return [Finding(Kind.POWER_FELL, f"{cause}: {now}, where the baseline had {before}.")]
