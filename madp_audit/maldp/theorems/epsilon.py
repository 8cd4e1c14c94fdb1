"""Does a larger epsilon lower the regret?"""

from itertools import pairwise, product

from madp_audit.maldp.theorems import figures
from madp_audit.maldp.theorems.arms import Arm, Data, Experiment, Plan
from madp_audit.maldp.theorems.results import Plot, Table, Topic
from madp_audit.maldp.theorems.statistics import Trial, has_learnt, ratio_below
from madp_audit.maldp.theorems.talk import bound_ratio
from madp_audit.maldp.theorems.verdicts import Question, judge

ID = "epsilon-monotonicity"
NOISES = ("gaussian", "laplace")
# Where the learners at epsilon = 1 have lost most, but not all, of random play's regret.
COMPARED_AT = {"textbook": round(10**11.5), "exact": round(10**6.5)}
# The textbook arms run on, since the order in epsilon is read from them too.
_TRAINED_TO = {"textbook": 10**14, "exact": COMPARED_AT["exact"]}


def epsilons(plan: Plan) -> tuple[float, ...]:
    return plan.pick(full=(0.25, 0.5, 1.0, 2.0, 4.0), quick=(0.25, 1.0, 4.0))


def reference_arm(plan: Plan, calibration: str, noise: str, epsilon: float = 1.0) -> Arm:
    return plan.arm(_TRAINED_TO[calibration], calibration=calibration, noise=noise, epsilon=epsilon)


def _arms(plan: Plan) -> dict[tuple[str, str, float], Arm]:
    return {key: reference_arm(plan, *key) for key in product(COMPARED_AT, NOISES, epsilons(plan))}


def _conclude(data: Data, plan: Plan) -> Topic:
    rows = [
        (
            calibration,
            noise,
            f"{epsilon:g}",
            *figures.regret_cells(each, plan.alpha, COMPARED_AT[calibration]),
        )
        for (calibration, noise, epsilon), each in data.items()
    ]
    return Topic(
        id=ID,
        title="Regret against epsilon",
        claim="For Gaussian and for Laplace noise, a larger epsilon gives a lower regret.",
        checks=judge(ID, [question(data, plan, *key) for key in product(COMPARED_AT, NOISES)], plan.alpha),
        plots=tuple(_plot(data, plan, calibration) for calibration in COMPARED_AT),
        tables=(
            Table(
                "Regret at each epsilon",
                ("calibration", "noise", "epsilon", *figures.REGRET_COLUMNS),
                tuple(rows),
            ),
        ),
    )


def question(data: Data, plan: Plan, calibration: str, noise: str) -> Question:
    episodes, grid = COMPARED_AT[calibration], epsilons(plan)

    def trial(smaller: float, larger: float) -> Trial:
        top, bottom = data[calibration, noise, larger], data[calibration, noise, smaller]
        predicted = bound_ratio(top.arm.setup, bottom.arm.setup, episodes)
        name = f"epsilon {larger:g} against {smaller:g}"
        return ratio_below(name, top.at(episodes), bottom.at(episodes), 1, plan.alpha, predicted).only_if(
            any(has_learnt(each, plan.alpha, episodes) for each in (top, bottom))
        )

    first, last = (
        data[calibration, noise, end].at(episodes).mean() / episodes for end in (grid[0], grid[-1])
    )
    return Question(
        f"{noise}, {calibration}",
        "regret at the larger epsilon over regret at the smaller; claimed below 1",
        [trial(*pair) for pair in pairwise(grid)],
        f"After {figures.count(episodes)} episodes, regret per episode is {first:.2g} at epsilon {grid[0]:g} "
        f"and {last:.2g} at epsilon {grid[-1]:g}.",
    )


def _plot(data: Data, plan: Plan, calibration: str) -> Plot:
    episodes, grid = COMPARED_AT[calibration], epsilons(plan)
    curves = [
        figures.curve(
            noise, grid, (data[calibration, noise, each].at(episodes) / episodes for each in grid), plan.alpha
        )
        for noise in NOISES
    ]
    return Plot(
        f"Regret against epsilon, {calibration}",
        f"After {figures.count(episodes)} episodes. The bound's shape is drawn through one point.",
        "epsilon",
        figures.PER_EPISODE,
        (*curves, figures.prediction("epsilon^(-1/2)", curves[0], [each**-0.5 for each in grid])),
    )


EXPERIMENT = Experiment(ID, _arms, _conclude)
