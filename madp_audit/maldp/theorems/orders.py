"""The orders in epsilon, the horizon, the dimension and the number of agents, under the talk's own noise.

At one fixed K, regret mostly tells whether learning has begun. What a bound C T^(3/4) says about a variable
is how C may grow, so each learner is measured by the least C that covers its whole mean regret curve.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from learners.arrays import Floats
from madp_audit.maldp.theorems import figures
from madp_audit.maldp.theorems.arms import Arm, ArmResult, Data
from madp_audit.maldp.theorems.config import Experiment, ExperimentConfig
from madp_audit.maldp.theorems.epsilon import epsilon_arm
from madp_audit.maldp.theorems.results import Curve, Interval, Plot, ResultTable, Topic
from madp_audit.maldp.theorems.statistics import (
    Hypothesis,
    UncorrectedTest,
    below,
    exponent,
    has_learnt,
    interval,
    jackknife,
    judge,
)

# The orders hide logarithms, and an order that is met exactly could never be shown to be undercut.
SLACK = 0.15
AXIS = "regret constant C"
COLUMNS = ("variable", "range", "the talk's order", "exponent of C", "exponent of regret at the last K")


@dataclass(frozen=True)
class ScalingFit:
    """Learners that differ in one variable, by its value."""

    variable: str
    order: float
    learners: Mapping[float, ArmResult]
    alpha: float

    @property
    def span(self) -> str:
        return f"{min(self.learners):.3g} to {max(self.learners):.3g}"

    def at_most(self, limit: float) -> UncorrectedTest:
        test = below(f"below {limit:g}", self._slopes, limit, self.alpha, self.order)
        return test.only_if(all(has_learnt(each, self.alpha) for each in self.learners.values()))

    def finding(self) -> str:
        return (
            f"With {self.variable} from {self.span}, the constant in front of T^(3/4) grows with the "
            f"exponent {interval(self._slopes, self.alpha)}; the talk's order is {self.order:g}."
        )

    def row(self) -> tuple[str, ...]:
        """The cells under COLUMNS."""
        last = (each.at() for each in self.learners.values())
        at_one_k = jackknife(lambda *means: exponent(list(self.learners), means), *last)
        slopes = (str(interval(each, self.alpha)) for each in (self._slopes, at_one_k))
        return (self.variable, self.span, f"{self.order:g}", *slopes)

    def curve(self, label: str) -> Curve:
        logs = (
            interval(jackknife(lambda mean: np.log(mean.max() + 1e-100), each), self.alpha)
            for each in self._curves
        )
        points = [Interval(*np.exp([each.value, each.low, each.high]).tolist()) for each in logs]
        return figures.curve_of(label, self.learners, points)

    def plot(self) -> Plot:
        measured = self.curve("measured")
        order = figures.prediction(f"order {self.order:g}", measured, [x**self.order for x in measured.x])
        caption = "C is the least number for which mean regret stays under C T^(3/4), with T = K H."
        return Plot(f"Growth in {self.variable}", caption, self.variable, AXIS, (measured, order))

    @cached_property
    def _curves(self) -> list[Floats]:
        """Regret over T^(3/4), for each learner."""
        return [
            each.regret / (each.episodes * float(each.arm.setup.environment(0, 0).model.horizon)) ** 0.75
            for each in self.learners.values()
        ]

    @cached_property
    def _slopes(self) -> Floats:
        return jackknife(
            lambda *means: exponent(list(self.learners), [each.max() for each in means]), *self._curves
        )


ID, AGENTS_ID = "regret-orders", "agent-scaling"
_ORDERS = {"1/epsilon": 0.5, "H": 1.75, "d": 1.25}
_MEASURE = "exponent of the constant in front of T^(3/4)"
_NOTE = (
    "The orders are upper bounds with a free constant, so a short range can uphold one and never refute it. "
    f"An order counts as upheld if the exponent is below it plus {SLACK:g}. The noise is textbook Gaussian."
)


def _sized(config: ExperimentConfig, episodes: int, **size: Any) -> Arm:
    seeds, growth = config.pick(full=(32, 1.25), quick=(8, 2.0))
    return config.arm(episodes, seeds=seeds, growth=growth, calibration="textbook", **size)


def _arms(config: ExperimentConfig) -> dict[tuple[str, float], Arm]:
    if not config.has(("textbook", "gaussian")):
        return {}
    arms = {
        ("1/epsilon", 1 / each): epsilon_arm(config, "textbook", "gaussian", each)
        for each in config.epsilons[::-1]
    }
    if config.reference:
        horizons, dims = config.pick(full=((3, 4, 5, 6, 8), (2, 3, 4)), quick=((3, 5, 8), (2, 3)))
        arms |= {("H", each): _sized(config, 10**14, horizon=each) for each in horizons}
        arms |= {("d", each): _sized(config, 10**15, dim=each) for each in dims}
    return arms


def _conclude(data: Data, config: ExperimentConfig) -> Topic:
    fits = [
        ScalingFit(
            variable, order, {x: each for (name, x), each in data.items() if name == variable}, config.alpha
        )
        for variable, order in _ORDERS.items()
        if any(name == variable for name, _ in data)
    ]
    hypotheses = [
        Hypothesis(
            f"in {each.variable}",
            _MEASURE,
            [each.at_most(each.order + SLACK)],
            each.finding(),
            refutable=False,
        )
        for each in fits
    ]
    return Topic(
        id=ID,
        title="Orders in epsilon, horizon and dimension",
        claim="Regret grows at most like epsilon^(-1/2), H^(7/4) and d^(5/4), times T^(3/4).",
        checks=judge(ID, hypotheses, config.alpha),
        plots=tuple(each.plot() for each in fits),
        tables=_tables(fits),
        notes=(_NOTE,),
    )


def _agent_arms(config: ExperimentConfig) -> dict[int, Arm]:
    return {
        each: _sized(config, 10**14, agents=each)
        for each in config.pick(full=(1, 2, 3, 4), quick=(1, 2, 3))
        if config.reference
    }


def _conclude_agents(data: Data, config: ExperimentConfig) -> Topic:
    fit = ScalingFit("n", 1.25, data, config.alpha)
    tests = [fit.at_most(fit.order + SLACK), fit.at_most(2)]
    return Topic(
        id=AGENTS_ID,
        title="Growth with the number of agents",
        claim="Regret grows at most like n^(5/4), and so not quadratically, in the number of agents.",
        checks=judge(
            AGENTS_ID, [Hypothesis("in n", _MEASURE, tests, fit.finding(), refutable=False)], config.alpha
        ),
        plots=(fit.plot(),),
        tables=_tables([fit]),
        notes=(
            _NOTE,
            "It is the bound that is super-linear, and regret need not be. In this environment each agent's "
            "action matters less as n grows, so even random play loses less.",
        ),
    )


def _tables(fits: list[ScalingFit]) -> tuple[ResultTable, ...]:
    rows = [
        (
            f"{fit.variable} = {x:g}",
            figures.count(each.arm.episodes),
            *figures.regret_cells(each, fit.alpha),
        )
        for fit in fits
        for x, each in fit.learners.items()
    ]
    return (
        ResultTable("Exponents", COLUMNS, tuple(each.row() for each in fits)),
        ResultTable("Regret at the last K", ("learner", "episodes", *figures.REGRET_COLUMNS), tuple(rows)),
    )


EXPERIMENT = Experiment(ID, _arms, _conclude)
AGENTS_EXPERIMENT = Experiment(AGENTS_ID, _agent_arms, _conclude_agents)
