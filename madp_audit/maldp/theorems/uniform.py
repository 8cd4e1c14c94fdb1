"""The regret of uniform noise against delta, beside the delta that it really gives."""

import math

from madp_audit.maldp.theorems import figures
from madp_audit.maldp.theorems.arms import Arm, Data
from madp_audit.maldp.theorems.config import Experiment, ExperimentConfig
from madp_audit.maldp.theorems.orders import AXIS, COLUMNS, SLACK, ScalingFit
from madp_audit.maldp.theorems.results import Plot, ResultTable, Topic
from madp_audit.maldp.theorems.statistics import Hypothesis, judge

ID = "uniform-regret"
_EPISODES = {"textbook": 10**13, "exact": 10**12}
_HORIZON = 5
_SETTINGS = {"textbook": "textbook", "exact": "exact, with noise wide enough for its delta"}


def _arms(config: ExperimentConfig) -> dict[tuple[str, float], Arm]:
    """Honest noise learns nothing in reach below delta = 1e-3."""
    deltas: dict[str, tuple[float, ...]] = config.pick(
        full={"textbook": (1e-1, 1e-2, 1e-3, 1e-5, 1e-8, 1e-12), "exact": (1e-1, 1e-2, 1e-3)},
        quick={"textbook": (1e-1, 1e-12), "exact": (1e-1, 1e-3)},
    )
    return {
        (calibration, delta): config.arm(
            episodes,
            seeds=32 if config.quick and calibration == "exact" else None,
            probe="supports",
            noise="uniform",
            calibration=calibration,
            delta=delta,
            horizon=_HORIZON,
        )
        for calibration, episodes in _EPISODES.items()
        for delta in deltas[calibration]
        if config.reference
    }


def _conclude(data: Data, config: ExperimentConfig) -> Topic:
    fits = {calibration: _fit(data, config, calibration) for calibration in _EPISODES}
    hypotheses = [
        Hypothesis(
            _SETTINGS[calibration],
            "exponent in ln(H / delta) of the constant in front of T^(3/4)",
            [fit.at_most(fit.order + SLACK)],
            f"{fit.finding()} {_privacy(data, calibration)}",
        )
        for calibration, fit in fits.items()
    ]
    rows = [
        (
            calibration,
            f"{delta:g}",
            figures.true_delta(each),
            figures.count(each.arm.episodes),
            *figures.regret_cells(each, config.alpha),
        )
        for (calibration, delta), each in data.items()
    ]
    header = ("calibration", "claimed delta", "true delta, at least", "episodes", *figures.REGRET_COLUMNS)
    exponents = tuple((calibration, *fit.row()) for calibration, fit in fits.items())
    return Topic(
        id=ID,
        title="Uniform regret against delta",
        claim="Under uniform noise, regret grows at most like ln(H / delta)^(1/4).",
        checks=judge(ID, hypotheses, config.alpha),
        plots=(_plot(fits),),
        tables=(
            ResultTable("Regret, and the delta that it comes with", header, tuple(rows)),
            ResultTable("Exponents", ("calibration", *COLUMNS), exponents),
        ),
        notes=(
            "A true (0, delta) needs a half-width of order 1 / delta, which no power of a logarithm covers. "
            "No learner with that guarantee learns from many fewer than 1 / delta users, so steep growth "
            "here is not the effect of a short range.",
        ),
    )


def _fit(data: Data, config: ExperimentConfig, calibration: str) -> ScalingFit:
    learners = {
        math.log(_HORIZON / delta): each for (name, delta), each in data.items() if name == calibration
    }
    return ScalingFit("ln(H / delta)", 0.25, learners, config.alpha)


def _privacy(data: Data, calibration: str) -> str:
    delta = min(delta for name, delta in data if name == calibration)
    true = figures.true_delta(data[calibration, delta])
    return f"At a claimed delta of {delta:g}, the true one is at least {true}."


def _plot(fits: dict[str, ScalingFit]) -> Plot:
    curves = [fit.curve(calibration) for calibration, fit in fits.items()]
    order = figures.prediction("order 0.25", curves[0], [x**0.25 for x in curves[0].x])
    caption = "The least C for which mean regret stays under C T^(3/4). Only the exact noise gives its delta."
    return Plot("Uniform noise against delta", caption, "ln(H / delta)", AXIS, (*curves, order))


EXPERIMENT = Experiment(ID, _arms, _conclude)
