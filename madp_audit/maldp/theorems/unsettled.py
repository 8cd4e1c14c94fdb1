"""The checks of the reference study whose verdict would depend on the seed, and which so get none.

Their effect lies too near its limit for the seeds that they have. The list comes from pilot runs on seeds
from 1000 up, by benchmarks/learner_verdicts.py. It can only withhold a verdict, and never gives one.
"""

from dataclasses import replace

from madp_audit.maldp.theorems.results import Check, Support

REASON = "At this effort its verdict would depend on the seed, so none is given."

AT_ANY_EFFORT = {
    *(("sublinear-regret", f"{noise}, textbook, joint rule") for noise in ("laplace", "bounded-laplace")),
    ("sublinear-regret", "no noise, exact, max-min rule"),
    *(("regret-orders", f"in {variable}") for variable in ("H", "d")),
    *(("action-rule", setting) for setting in ("no noise, exact", "gaussian, textbook")),
}
IF_QUICK = {
    ("gaussian-vs-laplace", "textbook, delta 0.1, all dimensions and horizons"),
    *(
        ("sublinear-regret", f"{noise}, exact, joint rule")
        for noise in ("gaussian", "laplace", "uniform at delta 0.1", "bounded-laplace")
    ),
    ("regret-orders", "in 1/epsilon"),
    ("agent-scaling", "in n"),
    ("bounded-laplace-regret", "on a par for gamma <= 1, epsilon 1"),
    ("bounded-laplace-regret", "lower for gamma > 1, epsilon 500"),
    ("uniform-regret", "textbook"),
    ("consensus", "random time-varying graph"),
}


def withheld(check: Check, quick: bool) -> Check:
    if (check.id, check.setting) not in AT_ANY_EFFORT | (IF_QUICK if quick else set()):
        return check
    comparisons = [replace(each, verdict=Support.INCONCLUSIVE) for each in check.comparisons]
    finding = f"{check.measured} {REASON}"
    return replace(check, verdict=Support.INCONCLUSIVE, finding=finding, comparisons=tuple(comparisons))
