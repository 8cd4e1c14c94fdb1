"""How fast does regret grow with the number of episodes?"""

import math

from learners.arrays import Floats
from madp_audit.maldp.calibration import CALIBRATIONS, TALK_NOISES
from madp_audit.maldp.theorems import figures
from madp_audit.maldp.theorems.arms import Arm, ArmResult, Data
from madp_audit.maldp.theorems.config import Experiment, ExperimentConfig
from madp_audit.maldp.theorems.figures import FAILURE_CHANCE, regret_bound
from madp_audit.maldp.theorems.results import Plot, ResultTable, Topic
from madp_audit.maldp.theorems.statistics import (
    Hypothesis,
    below,
    exponent,
    has_learnt,
    interval,
    jackknife,
    judge,
    share_below,
)

ID = "sublinear-regret"
# The decades in which these learners do their learning. Each is then trained for two more.
_DECADES = {"textbook": (11, 14), "exact": (6, 9), "no noise": (4, 8)}
_HONEST_UNIFORM_DELTA = 0.1
_CONTROL = ("exact", "none", "random")

Key = tuple[str, str, str]  # recipe, noise, rule


def growth_arm(config: ExperimentConfig, recipe: str, noise: str, rule: str) -> Arm:
    episodes = 10 ** (_decades(config, recipe, noise)[1] + 2)
    delta = _HONEST_UNIFORM_DELTA if _eased(config, recipe, noise) else config.design.delta
    # It takes well over 100 runs to show that fewer than 5% fail.
    seeds = (
        config.pick(full=256, quick=64)
        if noise == "none" and rule != "random"
        else config.pick(full=64, quick=8)
    )
    return config.arm(episodes, seeds=seeds, recipe=recipe, noise=noise, rule=rule, delta=delta)


def learner_name(config: ExperimentConfig, recipe: str, noise: str, rule: str) -> str:
    delta = f" at delta {_HONEST_UNIFORM_DELTA:g}" if _eased(config, recipe, noise) else ""
    name = f"{'no noise' if noise == 'none' else noise}{delta}, {recipe}"
    return f"{name}, {rule} rule" if recipe in CALIBRATIONS else name


def noiseless_recipes(config: ExperimentConfig) -> list[str]:
    """A quick run has too few seeds to tell anything of the second."""
    return [each for each in config.recipes if each in CALIBRATIONS][: config.pick(full=2, quick=1)]


def _eased(config: ExperimentConfig, recipe: str, noise: str) -> bool:
    return config.reference and (recipe, noise) == ("exact", "uniform")


def _group(recipe: str, noise: str) -> str:
    return "no noise" if noise == "none" else recipe


def _decades(config: ExperimentConfig, recipe: str, noise: str) -> tuple[int, int]:
    if config.reference:
        return _DECADES[_group(recipe, noise)]
    first = min(int(math.log10(config.midway(recipe, noise))), int(math.log10(config.most_episodes)) - 5)
    return first, first + 3


def _arms(config: ExperimentConfig) -> dict[Key, Arm]:
    noisy = [each for each in config.variants(TALK_NOISES) if not (config.quick and each[0] == "textbook")]
    keys = [(*each, "joint") for each in noisy]
    alone = config.design.setup().environment(0, 0).model.agents == 1
    for recipe in noiseless_recipes(config):
        keys += [(recipe, "none", rule) for rule in ("joint", "max-min")[: 1 if alone else 2]]
    return {key: growth_arm(config, *key) for key in [*keys, *[_CONTROL] * ("exact" in config.recipes)]}


def _slopes(measured: ArmResult, first: int, last: int) -> Floats:
    ends = [10**first, 10**last]
    return jackknife(lambda *means: exponent(ends, means), *map(measured.at, ends))


def _conclude(data: Data, config: ExperimentConfig) -> Topic:
    hypotheses = [
        growth_hypothesis(learner_name(config, *key), each, _decades(config, *key[:2]), config)
        for key, each in data.items()
        if key != _CONTROL
    ]
    rows = []
    for key, each in data.items():
        first, last = _decades(config, *key[:2])
        slopes = (
            str(interval(_slopes(each, *ends), config.alpha)) for ends in ((first, last), (last, last + 2))
        )
        rows.append(
            (
                learner_name(config, *key),
                f"1e{first} to 1e{last}",
                *slopes,
                *figures.regret_cells(each, config.alpha, 10**last),
            )
        )
    header = ("learner", "episodes", "exponent", "in the next two decades", *figures.REGRET_COLUMNS)
    return Topic(
        id=ID,
        title="Growth with the number of episodes",
        claim="Regret grows like T^(3/4), up to a logarithm, for all four noises.",
        checks=judge(ID, hypotheses, config.alpha),
        plots=tuple(_plot(data, config, group) for group in dict.fromkeys(_group(*key[:2]) for key in data)),
        tables=(
            ResultTable("Exponents in K; the random rule is a control that must show 1", header, tuple(rows)),
        ),
        notes=(
            "The verdicts are for the decades of learning. Later exponents are nearer 1 and cannot test the "
            "theorem: an epoch of exploration costs a fixed share of all users so far, so the replanning "
            "schedule puts a slowly sinking floor under regret per episode.",
            "Without noise, rare seeds make up most of the mean regret. Its intervals are then too narrow, "
            "so those verdicts count runs.",
            *[f"Exact uniform noise runs at delta = {_HONEST_UNIFORM_DELTA:g}; at 1e-5 it learns too late."]
            * config.reference,
        ),
    )


def growth_hypothesis(
    setting: str, measured: ArmResult, decades: tuple[int, int], config: ExperimentConfig
) -> Hypothesis:
    ends, setup = [10**each for each in decades], measured.arm.setup
    order = exponent(ends, [regret_bound(setup, each) for each in ends])
    name = f"1e{decades[0]} to 1e{decades[1]} episodes"
    if setup.noise == "none":
        faster = measured.at(ends[1]) > measured.at(ends[0]) * (ends[1] / ends[0]) ** order
        return Hypothesis(
            setting,
            f"share of runs whose regret grows faster than the bound; claimed below {FAILURE_CHANCE:g}",
            [share_below(name, faster, FAILURE_CHANCE, config.alpha)],
            f"From {name}, regret grows faster than the bound, whose exponent is {order:.2f}, "
            f"in {faster.sum()} of {faster.size} runs.",
        )
    test = below(name, _slopes(measured, *decades), order, config.alpha, order)
    return Hypothesis(
        setting,
        "exponent of the mean regret in K; claimed at most the bound's",
        [test.only_if(has_learnt(measured, config.alpha, ends[1]))],
        f"From {name}, regret grows with the exponent {test.effect}; the bound's is {order:.2f}.",
        control=(setup.learner, setup.trust) != ("ma-ldp", "local") or setup.noise not in TALK_NOISES,
    )


def _plot(data: Data, config: ExperimentConfig, group: str) -> Plot:
    curves = [
        figures.learning_curve(
            f"{rule}, {calibration}" if noise == "none" else noise,
            each,
            config.alpha,
            10 ** max(_decades(config, calibration, noise)[0] - 3, 0),
        )
        for (calibration, noise, rule), each in data.items()
        if _group(calibration, noise) == group
    ]
    order = figures.prediction("T^(3/4)", curves[0], [episodes**-0.25 for episodes in curves[0].x])
    caption = (
        "Mean over seeds. A flat line is linear regret; a steeper fall than the order's is slower growth."
    )
    return Plot(f"Learning curves, {group}", caption, "episodes", figures.PER_EPISODE, (*curves, order))


EXPERIMENT = Experiment(ID, _arms, _conclude)
