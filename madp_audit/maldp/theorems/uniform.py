"""The regret of uniform noise against delta, beside the delta that it really gives."""

import math

from madp_audit.maldp.theorems import figures
from madp_audit.maldp.theorems.arms import Arm, Data, Experiment, Plan
from madp_audit.maldp.theorems.constants import AXIS, COLUMNS, SLACK, Sweep
from madp_audit.maldp.theorems.results import Plot, Table, Topic
from madp_audit.maldp.theorems.verdicts import Question, judge

ID = "uniform-regret"
_EPISODES = {"textbook": 10**13, "exact": 10**12}
_HORIZON = 5


def _arms(plan: Plan) -> dict[tuple[str, float], Arm]:
    """Honest noise learns nothing in reach below delta = 1e-3."""
    deltas: dict[str, tuple[float, ...]] = plan.pick(
        full={"textbook": (1e-1, 1e-2, 1e-3, 1e-5, 1e-8, 1e-12), "exact": (1e-1, 1e-2, 1e-3)},
        quick={"textbook": (1e-1, 1e-12), "exact": (1e-1, 1e-3)},
    )
    return {
        (calibration, delta): plan.arm(
            episodes,
            probe="supports",
            noise="uniform",
            calibration=calibration,
            delta=delta,
            horizon=_HORIZON,
        )
        for calibration, episodes in _EPISODES.items()
        for delta in deltas[calibration]
    }


def _conclude(data: Data, plan: Plan) -> Topic:
    sweeps = {calibration: _sweep(data, plan, calibration) for calibration in _EPISODES}
    questions = [
        Question(
            calibration,
            "exponent in ln(H / delta) of the constant in front of T^(3/4)",
            [sweep.at_most(sweep.order + SLACK)],
            f"{sweep.finding()} {_privacy(data, calibration)}",
        )
        for calibration, sweep in sweeps.items()
    ]
    rows = [
        (
            calibration,
            f"{delta:g}",
            figures.true_delta(each),
            figures.count(each.arm.episodes),
            *figures.regret_cells(each, plan.alpha),
        )
        for (calibration, delta), each in data.items()
    ]
    header = ("calibration", "claimed delta", "true delta, at least", "episodes", *figures.REGRET_COLUMNS)
    exponents = tuple((calibration, *sweep.row()) for calibration, sweep in sweeps.items())
    return Topic(
        id=ID,
        title="Uniform regret against delta",
        claim="Under uniform noise, regret grows at most like ln(H / delta)^(1/4).",
        checks=judge(ID, questions, plan.alpha),
        plots=(_plot(sweeps),),
        tables=(
            Table("Regret, and the delta that it comes with", header, tuple(rows)),
            Table("Exponents", ("calibration", *COLUMNS), exponents),
        ),
        notes=(
            "A true (0, delta) needs a half-width of order 1 / delta, which no power of a logarithm covers. "
            "No learner with that guarantee learns from many fewer than 1 / delta users, so steep growth "
            "here is not the effect of a short range.",
        ),
    )


def _sweep(data: Data, plan: Plan, calibration: str) -> Sweep:
    learners = {
        math.log(_HORIZON / delta): each for (name, delta), each in data.items() if name == calibration
    }
    return Sweep("ln(H / delta)", 0.25, learners, plan.alpha)


def _privacy(data: Data, calibration: str) -> str:
    delta = min(delta for name, delta in data if name == calibration)
    true = figures.true_delta(data[calibration, delta])
    return f"At a claimed delta of {delta:g}, the true one is at least {true}."


def _plot(sweeps: dict[str, Sweep]) -> Plot:
    curves = [sweep.curve(calibration) for calibration, sweep in sweeps.items()]
    order = figures.prediction("order 0.25", curves[0], [x**0.25 for x in curves[0].x])
    caption = "The least C for which mean regret stays under C T^(3/4). Only the exact noise gives its delta."
    return Plot("Uniform noise against delta", caption, "ln(H / delta)", AXIS, (*curves, order))


EXPERIMENT = Experiment(ID, _arms, _conclude)
