"""A question of ours: does the talk's max-min rule learn as well as the joint rule?"""

import numpy as np

from learners.arrays import Bools
from madp_audit.maldp.calibration import CALIBRATIONS
from madp_audit.maldp.theorems import figures
from madp_audit.maldp.theorems.arms import Arm, ArmResult, Data
from madp_audit.maldp.theorems.config import Experiment, ExperimentConfig
from madp_audit.maldp.theorems.figures import FAILURE_CHANCE
from madp_audit.maldp.theorems.growth import Key, growth_arm, learner_name, noiseless_recipes
from madp_audit.maldp.theorems.results import ResultTable, Topic
from madp_audit.maldp.theorems.statistics import (
    ON_A_PAR,
    Hypothesis,
    has_learnt,
    judge,
    ratio_below,
    share_below,
)

ID = "action-rule"
_STUCK = 0.01


def _settings(config: ExperimentConfig) -> list[tuple[str, str]]:
    if config.design.setup().environment(0, 0).model.agents == 1:
        return []
    noisy = [] if config.quick else [each for each in config.variants(["gaussian"]) if each[1] == "gaussian"]
    return [
        each
        for each in [*((recipe, "none") for recipe in noiseless_recipes(config)), *noisy]
        if each[0] in CALIBRATIONS
    ]


def _arms(config: ExperimentConfig) -> dict[Key, Arm]:
    return {
        (*key, rule): growth_arm(config, *key, rule)
        for key in _settings(config)
        for rule in ("max-min", "joint")
    }


def _conclude(data: Data, config: ExperimentConfig) -> Topic:
    rows = [
        (
            learner_name(config, *key),
            figures.count(each.arm.episodes),
            _stuck_text(each),
            *figures.regret_cells(each, config.alpha),
        )
        for key, each in data.items()
    ]
    header = ("learner", "episodes", "stuck seeds", *figures.REGRET_COLUMNS)
    return Topic(
        id=ID,
        title="The action rule",
        claim="The talk's max-min rule learns as well as playing one's part of the best joint action.",
        checks=judge(ID, [_hypothesis(data, config, *key) for key in _settings(config)], config.alpha),
        tables=(ResultTable("max-min against joint, at the end of training", header, tuple(rows)),),
        notes=(
            "The joint rule is ours, and the talk compares its rule with no other.",
            "The minimum over the others' actions undoes optimism, so max-min explores little. It then risks "
            "staying on a wrong action, and is spared the joint rule's late epochs of exploration.",
            f"A seed is stuck if it loses over {_STUCK:g} an episode all through the last two decades. "
            "Without noise, textbook and exact differ only in that exact centres V.",
        ),
    )


def _hypothesis(data: Data, config: ExperimentConfig, calibration: str, noise: str) -> Hypothesis:
    talks, ours = data[calibration, noise, "max-min"], data[calibration, noise, "joint"]
    if noise == "none":
        return _without_noise(calibration, talks, ours, config.alpha)
    episodes = min(config.midway(calibration, noise), talks.arm.episodes)
    name = f"{figures.count(episodes)} episodes"
    test = ratio_below(name, talks.at(episodes), ours.at(episodes), ON_A_PAR, config.alpha)
    return Hypothesis(
        f"{noise}, {calibration}",
        f"max-min regret over joint regret; as well is below {ON_A_PAR:g}",
        [test.only_if(any(has_learnt(each, config.alpha, episodes) for each in (talks, ours)))],
        f"After {name}, max-min has {test.effect} times the regret of joint. {_endings(talks, ours)}",
        control=True,
    )


def _without_noise(calibration: str, talks: ArmResult, ours: ArmResult, alpha: float) -> Hypothesis:
    """To do as well, max-min must be on a par on most seeds, and must seldom get stuck."""
    worse = talks.at() > ON_A_PAR * ours.at()
    tests = [
        share_below(f"over {ON_A_PAR:g} times the regret of joint", worse, 0.5, alpha),
        share_below("stuck, and joint is not", _stuck(talks) & ~_stuck(ours), FAILURE_CHANCE, alpha),
    ]
    return Hypothesis(
        f"no noise, {calibration}",
        "share of seeds on which max-min does so; as well is below the predicted share",
        tests,
        f"After {figures.count(ours.arm.episodes)} episodes, max-min has over {ON_A_PAR:g} times the regret "
        f"of joint on {worse.sum()} of {worse.size} seeds. {_endings(talks, ours)}",
        control=True,
    )


def _endings(talks: ArmResult, ours: ArmResult) -> str:
    return f"It ends stuck on {_stuck_text(talks)} seeds, and joint on {_stuck_text(ours)}."


def _stuck(measured: ArmResult) -> Bools:
    late = measured.episodes >= measured.arm.episodes // 100
    rates = np.diff(measured.regret[:, late]) / np.diff(measured.episodes[late])
    return rates.min(axis=1) > _STUCK


def _stuck_text(measured: ArmResult) -> str:
    return f"{_stuck(measured).sum()} of {measured.arm.seeds}"


EXPERIMENT = Experiment(ID, _arms, _conclude)
