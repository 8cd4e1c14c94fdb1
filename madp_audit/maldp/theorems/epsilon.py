"""Does a larger epsilon lower the regret?"""

from itertools import pairwise, product

from madp_audit.maldp.calibration import CALIBRATIONS
from madp_audit.maldp.theorems import figures
from madp_audit.maldp.theorems.arms import Arm, Data
from madp_audit.maldp.theorems.config import Experiment, ExperimentConfig, Variant
from madp_audit.maldp.theorems.figures import bound_ratio
from madp_audit.maldp.theorems.results import Plot, ResultTable, Topic
from madp_audit.maldp.theorems.statistics import Hypothesis, UncorrectedTest, has_learnt, judge, ratio_below

ID = "epsilon-monotonicity"
NOISES = ("gaussian", "laplace")
_CUMULATIVE_POINTS = 18


def _variants(config: ExperimentConfig) -> list[Variant]:
    return [variant for variant in config.variants(NOISES) if variant[1] != "uniform"]


def epsilon_arm(config: ExperimentConfig, recipe: str, noise: str, epsilon: float) -> Arm:
    """The textbook Gaussian arms run on, since the order in epsilon is read from them too."""
    longer = (recipe, noise) == ("textbook", "gaussian")
    episodes = config.after(recipe, noise, 2.5) if longer else 0
    seeds = config.pick(full=64, quick=40)
    return config.arm(
        max(episodes, config.midway(recipe, noise)), seeds=seeds, recipe=recipe, noise=noise, epsilon=epsilon
    )


def _arms(config: ExperimentConfig) -> dict[tuple[str, str, float], Arm]:
    return {
        (*variant, epsilon): epsilon_arm(config, *variant, epsilon)
        for variant, epsilon in product(_variants(config), config.epsilons)
    }


def _conclude(data: Data, config: ExperimentConfig) -> Topic:
    rows = [
        (
            recipe,
            noise,
            f"{epsilon:g}",
            *figures.regret_cells(each, config.alpha, config.midway(recipe, noise)),
        )
        for (recipe, noise, epsilon), each in data.items()
    ]
    noises: dict[str, list[str]] = {}
    for recipe, noise in _variants(config):
        noises.setdefault(recipe, []).append(noise)
    header = ("learner", "noise", "epsilon", *figures.REGRET_COLUMNS)
    return Topic(
        id=ID,
        title="Regret against epsilon",
        claim="For Gaussian and for Laplace noise, a larger epsilon gives a lower regret.",
        checks=judge(ID, [hypothesis(data, config, *each) for each in _variants(config)], config.alpha),
        plots=tuple(
            draw(data, config, *each) for draw in (_cumulative_plot, _plot) for each in noises.items()
        ),
        tables=(ResultTable("Regret at each epsilon", header, tuple(rows)),),
    )


def hypothesis(data: Data, config: ExperimentConfig, recipe: str, noise: str) -> Hypothesis:
    episodes, grid = config.midway(recipe, noise), config.epsilons

    def test(smaller: float, larger: float) -> UncorrectedTest:
        top, bottom = data[recipe, noise, larger], data[recipe, noise, smaller]
        predicted = bound_ratio(top.arm.setup, bottom.arm.setup, episodes)
        name = f"epsilon {larger:g} against {smaller:g}"
        return ratio_below(name, top.at(episodes), bottom.at(episodes), 1, config.alpha, predicted).only_if(
            any(has_learnt(each, config.alpha, episodes) for each in (top, bottom))
        )

    first, last = (data[recipe, noise, end].at(episodes).mean() / episodes for end in (grid[0], grid[-1]))
    return Hypothesis(
        f"{noise}, {recipe}",
        "regret at the larger epsilon over regret at the smaller; claimed below 1",
        [test(*pair) for pair in pairwise(grid)],
        f"After {figures.count(episodes)} episodes, regret per episode is {first:.2g} at epsilon {grid[0]:g} "
        f"and {last:.2g} at epsilon {grid[-1]:g}.",
        control=recipe not in CALIBRATIONS or noise not in NOISES,
    )


def _cumulative_plot(data: Data, config: ExperimentConfig, recipe: str, noises: list[str]) -> Plot:
    """The talk's own figure."""
    last, curves = min(config.midway(recipe, noise) for noise in noises), []
    for noise, epsilon in product(noises, config.epsilons):
        measured = data[recipe, noise, epsilon]
        marks = [1, *measured.episodes[measured.episodes <= last][-_CUMULATIVE_POINTS:].tolist()]
        curves.append(
            figures.curve(f"{noise}, ε = {epsilon:g}", marks, map(measured.at, marks), config.alpha)
        )
    caption = f"As in the talk's figure: means over seeds, with {config.alpha:.0%} error bands."
    title = f"Cumulative regret, {recipe}"
    return Plot(title, caption, "episodes", "cumulative regret", tuple(curves), x_log=False, y_log=False)


def _plot(data: Data, config: ExperimentConfig, recipe: str, noises: list[str]) -> Plot:
    episodes, grid = min(config.midway(recipe, noise) for noise in noises), config.epsilons
    curves = [
        figures.curve(
            noise, grid, (data[recipe, noise, each].at(episodes) / episodes for each in grid), config.alpha
        )
        for noise in noises
    ]
    return Plot(
        f"Regret against epsilon, {recipe}",
        f"After {figures.count(episodes)} episodes. The bound's shape is drawn through one point.",
        "epsilon",
        figures.PER_EPISODE,
        (*curves, figures.prediction("epsilon^(-1/2)", curves[0], [each**-0.5 for each in grid])),
    )


EXPERIMENT = Experiment(ID, _arms, _conclude)
