"""Does regret stay sub-linear where the best action of one agent depends on the other's?"""

from madp_audit.maldp.theorems import figures
from madp_audit.maldp.theorems.arms import Arm, Data
from madp_audit.maldp.theorems.config import Experiment, ExperimentConfig
from madp_audit.maldp.theorems.growth import growth_hypothesis
from madp_audit.maldp.theorems.results import Plot, Topic
from madp_audit.maldp.theorems.statistics import ON_A_PAR, Hypothesis, has_learnt, judge, ratio_below

ID = "coordination"
_DECADES = (7, 11)
_NOISES = {"max-min": "none", "joint": "gaussian", "common": "gaussian"}


def _arms(config: ExperimentConfig) -> dict[str, Arm]:
    """The talk's rule gets the theoretical bonus, no noise and known rewards, so none of them is to blame."""
    return {
        rule: config.arm(
            10 ** _DECADES[1],
            seeds=config.pick(full=64, quick=48),
            noise=noise,
            rule=rule,
            env="coordination",
            bonus="theory" if rule == "max-min" else "tuned",
            rewards="public",
        )
        for rule, noise in _NOISES.items()
        if config.reference
    }


def _conclude(data: Data, config: ExperimentConfig) -> Topic:
    talks = growth_hypothesis(
        "the max-min rule in our coordination game, no noise", data["max-min"], _DECADES, config
    )
    curves = [
        figures.learning_curve(f"{rule}, {_NOISES[rule]}", each, config.alpha) for rule, each in data.items()
    ]
    caption = "Mean over seeds, with known rewards. A flat line is linear regret."
    return Topic(
        id=ID,
        title="Growth where agents must coordinate",
        claim="Regret grows like T^(3/4) in any linear-mixture environment, not only on the network.",
        checks=judge(ID, [talks, _separate_plans(data, config)], config.alpha),
        plots=(
            Plot("Learning curves, coordination", caption, "episodes", figures.PER_EPISODE, tuple(curves)),
        ),
        notes=(
            "Here one agent's best action depends on the other's, so the safest action need not be the best. "
            "Under the joint rule, agents with noise of their own may be optimistic about different joint "
            "actions and play neither. Under the common rule they all act on the mean of their Q.",
        ),
    )


def _separate_plans(data: Data, config: ExperimentConfig) -> Hypothesis:
    """A ratio, since an exponent this late would measure the replanning schedule as well."""
    joint, common = data["joint"], data["common"]
    name = f"{figures.count(joint.arm.episodes)} episodes"
    test = ratio_below(name, joint.at(), common.at(), ON_A_PAR, config.alpha)
    return Hypothesis(
        "gaussian, the joint rule does as well as a common plan",
        f"joint regret over common regret; as well is below {ON_A_PAR:g}",
        [test.only_if(any(has_learnt(each, config.alpha) for each in (joint, common)))],
        f"After {name}, joint has {test.effect} times the regret of common.",
        control=True,
    )


EXPERIMENT = Experiment(ID, _arms, _conclude)
