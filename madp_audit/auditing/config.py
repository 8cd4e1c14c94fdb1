"""What an audit is asked: its claim and inputs, its budget, and its shares of alpha."""

import math
import re
import time
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

from madp_audit.claims import Claim
from madp_audit.errors import UsageError
from madp_audit.mechanisms import Mechanism
from madp_audit.neighbours import Neighbours
from madp_audit.neighbours.relation import Finite

# Set aside even if nothing is declared, so that a declaration adds tests and leaves the others as they are.
_DECLARATIONS_SHARE = 0.05
# For the bound that an interrupt during selection gives.
INTERRUPT_SHARE = 0.001
ATTACKS_SHARE = 1 - _DECLARATIONS_SHARE - INTERRUPT_SHARE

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


@dataclass(frozen=True)
class AuditConfig:
    """What to test, on which inputs, and for how long.

    pairs_given: the user named the pairs, rather than leaving them to the relation or the law.
    aims: scores that a trace has aimed at its leads.
    domain: with declared outputs, every input.
    steps: those of a declared composition, which a trace checks.
    """

    claim: Claim
    pairs: list[tuple[Any, Any]]
    budget: Budget
    alpha: float
    floats: str
    early_stop: bool
    neighbours: Neighbours | None = None
    outputs: list[Any] | None = None
    declared: Mechanism | None = None
    pairs_given: bool = True
    aims: tuple[Any, ...] = ()
    domain: Finite | None = None
    steps: tuple[Any, ...] = ()

    @property
    def listed_inputs(self) -> list[Any]:
        """Every input, if the neighbours can list them."""
        if self.domain:
            return self.domain.inputs
        return (self.neighbours.inputs if self.neighbours else None) or []

    @property
    def declaration_share(self) -> float:
        """Of alpha, for each of these: a law's tests, the event that it suggests, and declared outputs."""
        return _DECLARATIONS_SHARE / max(2 * (self.declared is not None) + (self.outputs is not None), 1)
