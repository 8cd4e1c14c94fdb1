"""The orders in epsilon, the horizon, the dimension and the number of agents, under the talk's own noise."""

from typing import Any

from madp_audit.maldp.theorems import figures
from madp_audit.maldp.theorems.arms import Arm, Data, Experiment, Plan
from madp_audit.maldp.theorems.constants import COLUMNS, SLACK, Sweep
from madp_audit.maldp.theorems.epsilon import epsilons, reference_arm
from madp_audit.maldp.theorems.results import Table, Topic
from madp_audit.maldp.theorems.verdicts import Question, judge

ID, AGENTS_ID = "regret-orders", "agent-scaling"
_ORDERS = {"1/epsilon": 0.5, "H": 1.75, "d": 1.25}
_MEASURE = "exponent of the constant in front of T^(3/4)"
_NOTE = (
    "The orders are upper bounds with a free constant, so a short range can uphold one and never refute it. "
    f"An order counts as upheld if the exponent is below it plus {SLACK:g}. The noise is textbook Gaussian."
)


def _sized(plan: Plan, episodes: int, **size: Any) -> Arm:
    seeds, growth = plan.pick(full=(32, 1.2), quick=(8, plan.growth))
    return plan.arm(episodes, seeds=seeds, growth=growth, calibration="textbook", **size)


def _arms(plan: Plan) -> dict[tuple[str, float], Arm]:
    horizons, dims = plan.pick(full=((3, 4, 5, 6, 8), (2, 3, 4)), quick=((3, 5, 8), (2, 3)))
    return {
        **{
            ("1/epsilon", 1 / each): reference_arm(plan, "textbook", "gaussian", each)
            for each in epsilons(plan)[::-1]
        },
        **{("H", each): _sized(plan, 10**14, horizon=each) for each in horizons},
        **{("d", each): _sized(plan, 10**15, dim=each) for each in dims},
    }


def _conclude(data: Data, plan: Plan) -> Topic:
    sweeps = [
        Sweep(variable, order, {x: each for (name, x), each in data.items() if name == variable}, plan.alpha)
        for variable, order in _ORDERS.items()
    ]
    questions = [
        Question(
            f"in {each.variable}",
            _MEASURE,
            [each.at_most(each.order + SLACK)],
            each.finding(),
            refutable=False,
        )
        for each in sweeps
    ]
    return Topic(
        id=ID,
        title="Orders in epsilon, horizon and dimension",
        claim="Regret grows at most like epsilon^(-1/2), H^(7/4) and d^(5/4), times T^(3/4).",
        checks=judge(ID, questions, plan.alpha),
        plots=tuple(each.plot() for each in sweeps),
        tables=_tables(sweeps),
        notes=(_NOTE,),
    )


def _agent_arms(plan: Plan) -> dict[int, Arm]:
    return {each: _sized(plan, 10**14, agents=each) for each in plan.pick(full=(1, 2, 3, 4), quick=(1, 2, 3))}


def _conclude_agents(data: Data, plan: Plan) -> Topic:
    sweep = Sweep("n", 1.25, data, plan.alpha)
    trials = [sweep.at_most(sweep.order + SLACK), sweep.at_most(2)]
    return Topic(
        id=AGENTS_ID,
        title="Growth with the number of agents",
        claim="Regret grows at most like n^(5/4), and so not quadratically, in the number of agents.",
        checks=judge(
            AGENTS_ID, [Question("in n", _MEASURE, trials, sweep.finding(), refutable=False)], plan.alpha
        ),
        plots=(sweep.plot(),),
        tables=_tables([sweep]),
        notes=(
            _NOTE,
            "It is the bound that is super-linear, and regret need not be. In this environment each agent's "
            "action matters less as n grows, so even random play loses less.",
        ),
    )


def _tables(sweeps: list[Sweep]) -> tuple[Table, ...]:
    rows = [
        (
            f"{sweep.variable} = {x:g}",
            figures.count(each.arm.episodes),
            *figures.regret_cells(each, sweep.alpha),
        )
        for sweep in sweeps
        for x, each in sweep.learners.items()
    ]
    return (
        Table("Exponents", COLUMNS, tuple(each.row() for each in sweeps)),
        Table("Regret at the last K", ("learner", "episodes", *figures.REGRET_COLUMNS), tuple(rows)),
    )


EXPERIMENT = Experiment(ID, _arms, _conclude)
AGENTS_EXPERIMENT = Experiment(AGENTS_ID, _agent_arms, _conclude_agents)
