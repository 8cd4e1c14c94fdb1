"""How fast does regret grow with the number of episodes?"""

from itertools import product

from learners.arrays import Floats
from madp_audit.maldp.calibration import TALK_NOISES
from madp_audit.maldp.theorems import figures
from madp_audit.maldp.theorems.arms import Arm, ArmResult, Data, Experiment, ExperimentConfig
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

Key = tuple[str, str, str]  # calibration, noise, rule


def growth_arm(config: ExperimentConfig, calibration: str, noise: str, rule: str) -> Arm:
    episodes = 10 ** (_DECADES[_group(calibration, noise)][1] + 2)
    delta = _HONEST_UNIFORM_DELTA if (calibration, noise) == ("exact", "uniform") else 1e-5
    # It takes well over 100 runs to show that fewer than 5% fail.
    seeds = config.pick(full=256, quick=64) if noise == "none" and rule != "random" else None
    return config.arm(episodes, seeds=seeds, calibration=calibration, noise=noise, rule=rule, delta=delta)


def learner_name(calibration: str, noise: str, rule: str) -> str:
    delta = f" at delta {_HONEST_UNIFORM_DELTA:g}" if (calibration, noise) == ("exact", "uniform") else ""
    return f"{'no noise' if noise == 'none' else noise}{delta}, {calibration}, {rule} rule"


def _group(calibration: str, noise: str) -> str:
    return "no noise" if noise == "none" else calibration


def _arms(config: ExperimentConfig) -> dict[Key, Arm]:
    noisy = product(config.pick(full=("textbook", "exact"), quick=("exact",)), TALK_NOISES, ["joint"])
    keys = [*noisy, *product(("textbook", "exact"), ["none"], ("joint", "max-min")), _CONTROL]
    return {key: growth_arm(config, *key) for key in keys}


def _slopes(measured: ArmResult, first: int, last: int) -> Floats:
    ends = [10**first, 10**last]
    return jackknife(lambda *means: exponent(ends, means), *map(measured.at, ends))


def _conclude(data: Data, config: ExperimentConfig) -> Topic:
    hypotheses = [
        growth_hypothesis(learner_name(*key), each, _DECADES[_group(*key[:2])], config)
        for key, each in data.items()
        if key != _CONTROL
    ]
    rows = []
    for key, each in data.items():
        first, last = _DECADES[_group(*key[:2])]
        slopes = (
            str(interval(_slopes(each, *ends), config.alpha)) for ends in ((first, last), (last, last + 2))
        )
        rows.append(
            (
                learner_name(*key),
                f"1e{first} to 1e{last}",
                *slopes,
                *figures.regret_cells(each, config.alpha, 10**last),
            )
        )
    header = ("learner", "episodes", "exponent", "in the next two decades", *figures.REGRET_COLUMNS)
    return Topic(
        id=ID,
        title="Growth with the number of episodes",
        claim="Regret grows like T^(3/4), up to a logarithm, for all four noises, on the network.",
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
            f"Exact uniform noise runs at delta = {_HONEST_UNIFORM_DELTA:g}; at 1e-5 it learns too late.",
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
    )


def _plot(data: Data, config: ExperimentConfig, group: str) -> Plot:
    curves = [
        figures.learning_curve(
            f"{rule}, {calibration}" if noise == "none" else noise,
            each,
            config.alpha,
            10 ** (_DECADES[group][0] - 3),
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
