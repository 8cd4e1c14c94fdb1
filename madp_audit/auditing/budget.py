"""How many draws an audit may take, and for how long."""

import math
import re
import time
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

from madp_audit.errors import UsageError

DEFAULT_SAMPLES = 100_000
MAX_SAMPLES = 10**13
_LEAST_SHARE = 0.4
_UNITS = {"": 1.0, "ms": 1e-3, "s": 1.0, "m": 60.0, "min": 60.0, "h": 3600.0}
_DURATION = re.compile(r"\s*(\d+\.?\d*|\.\d+)\s*(ms|s|min|m|h|)\s*")


def require_samples(samples: Any) -> int:
    whole = isinstance(samples, Real) and not isinstance(samples, bool) and float(samples).is_integer()
    if not whole or not 2 <= samples <= MAX_SAMPLES:
        raise UsageError(f"samples must be a whole number from 2 to {MAX_SAMPLES:.0e}, not {samples!r}")
    return int(samples)


def seconds_in(budget: Any) -> float:
    """From a number of seconds, a timedelta, or text such as "30s", "5m" or "1.5h"."""
    seconds = budget.total_seconds() if hasattr(budget, "total_seconds") else budget
    if isinstance(budget, str) and (match := _DURATION.fullmatch(budget.lower())):
        seconds = float(match[1]) * _UNITS[match[2]]
    if isinstance(seconds, bool) or not isinstance(seconds, Real) or not 0 < float(seconds) < math.inf:
        raise UsageError(f"the budget must be a positive time such as 30s, 5m or 1h, not {budget!r}")
    return float(seconds)


@dataclass
class Budget:
    """At most `samples` draws on any input, in about `seconds`. Starting the target does not count."""

    samples: int
    seconds: float = math.inf
    _start: float = field(default_factory=lambda: time.monotonic(), compare=False)

    @classmethod
    def of(cls, samples: Any, budget: Any) -> "Budget":
        if budget is None:
            return cls(DEFAULT_SAMPLES if samples is None else require_samples(samples))
        return cls(MAX_SAMPLES if samples is None else require_samples(samples), seconds_in(budget))

    @property
    def timed(self) -> bool:
        return self.seconds < math.inf

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._start

    @property
    def seconds_left(self) -> float:
        """What the next stage may plan with. However late it begins, it has its share of the whole."""
        return max(self.seconds - self.elapsed, _LEAST_SHARE * self.seconds)

    def turn_back_to(self, elapsed: float) -> None:
        """Forget the time that has passed since the clock showed `elapsed`."""
        self._start += self.elapsed - elapsed
