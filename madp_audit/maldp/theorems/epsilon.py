"""Does a larger epsilon lower the regret?"""

from itertools import pairwise, product

from madp_audit.maldp.theorems import figures
from madp_audit.maldp.theorems.arms import Arm, Data, Experiment, ExperimentConfig
from madp_audit.maldp.theorems.figures import bound_ratio
from madp_audit.maldp.theorems.results import Plot, ResultTable, Topic
from madp_audit.maldp.theorems.statistics import Hypothesis, UncorrectedTest, has_learnt, judge, ratio_below

ID = "epsilon-monotonicity"
NOISES = ("gaussian", "laplace")
# Where the learners at epsilon = 1 have lost most, but not all, of random play's regret.
COMPARED_AT = {"textbook": round(10**11.5), "exact": round(10**6.5)}
# The textbook arms run on, since the order in epsilon is read from them too.
_TRAINED_TO = {"textbook": 10**14, "exact": COMPARED_AT["exact"]}


def epsilons(config: ExperimentConfig) -> tuple[float, ...]:
    return config.pick(full=(0.25, 0.5, 1.0, 2.0, 4.0), quick=(0.25, 1.0, 4.0))


def reference_arm(config: ExperimentConfig, calibration: str, noise: str, epsilon: float = 1.0) -> Arm:
    return config.arm(_TRAINED_TO[calibration], calibration=calibration, noise=noise, epsilon=epsilon)


def _arms(config: ExperimentConfig) -> dict[tuple[str, str, float], Arm]:
    return {key: reference_arm(config, *key) for key in product(COMPARED_AT, NOISES, epsilons(config))}


def _conclude(data: Data, config: ExperimentConfig) -> Topic:
    rows = [
        (
            calibration,
            noise,
            f"{epsilon:g}",
            *figures.regret_cells(each, config.alpha, COMPARED_AT[calibration]),
        )
        for (calibration, noise, epsilon), each in data.items()
    ]
    return Topic(
        id=ID,
        title="Regret against epsilon",
        claim="For Gaussian and for Laplace noise, a larger epsilon gives a lower regret.",
        checks=judge(
            ID, [hypothesis(data, config, *key) for key in product(COMPARED_AT, NOISES)], config.alpha
        ),
        plots=tuple(_plot(data, config, calibration) for calibration in COMPARED_AT),
        tables=(
            ResultTable(
                "Regret at each epsilon",
                ("calibration", "noise", "epsilon", *figures.REGRET_COLUMNS),
                tuple(rows),
            ),
        ),
    )


def hypothesis(data: Data, config: ExperimentConfig, calibration: str, noise: str) -> Hypothesis:
    episodes, grid = COMPARED_AT[calibration], epsilons(config)

    def test(smaller: float, larger: float) -> UncorrectedTest:
        top, bottom = data[calibration, noise, larger], data[calibration, noise, smaller]
        predicted = bound_ratio(top.arm.setup, bottom.arm.setup, episodes)
        name = f"epsilon {larger:g} against {smaller:g}"
        return ratio_below(name, top.at(episodes), bottom.at(episodes), 1, config.alpha, predicted).only_if(
            any(has_learnt(each, config.alpha, episodes) for each in (top, bottom))
        )

    first, last = (
        data[calibration, noise, end].at(episodes).mean() / episodes for end in (grid[0], grid[-1])
    )
    return Hypothesis(
        f"{noise}, {calibration}",
        "regret at the larger epsilon over regret at the smaller; claimed below 1",
        [test(*pair) for pair in pairwise(grid)],
        f"After {figures.count(episodes)} episodes, regret per episode is {first:.2g} at epsilon {grid[0]:g} "
        f"and {last:.2g} at epsilon {grid[-1]:g}.",
    )


def _plot(data: Data, config: ExperimentConfig, calibration: str) -> Plot:
    episodes, grid = COMPARED_AT[calibration], epsilons(config)
    curves = [
        figures.curve(
            noise,
            grid,
            (data[calibration, noise, each].at(episodes) / episodes for each in grid),
            config.alpha,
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
