"""Does regret stay sub-linear where the best action of one agent depends on the other's?"""

from madp_audit.maldp.theorems import figures
from madp_audit.maldp.theorems.arms import Arm, Data, Experiment, Plan
from madp_audit.maldp.theorems.growth import growth_question
from madp_audit.maldp.theorems.results import Plot, Topic
from madp_audit.maldp.theorems.statistics import ON_A_PAR, has_learnt, ratio_below
from madp_audit.maldp.theorems.verdicts import Question, judge

ID = "coordination"
_DECADES = (7, 11)
_NOISES = {"max-min": "none", "joint": "gaussian", "common": "gaussian"}


def _arms(plan: Plan) -> dict[str, Arm]:
    """The talk's rule gets the theoretical bonus, no noise and known rewards, so none of them is to blame."""
    return {
        rule: plan.arm(
            10 ** _DECADES[1],
            noise=noise,
            rule=rule,
            env="coordination",
            bonus="theory" if rule == "max-min" else "tuned",
            rewards="public",
        )
        for rule, noise in _NOISES.items()
    }


def _conclude(data: Data, plan: Plan) -> Topic:
    talks = growth_question("no noise, max-min rule", data["max-min"], _DECADES, plan)
    curves = [
        figures.learning_curve(f"{rule}, {_NOISES[rule]}", each, plan.alpha) for rule, each in data.items()
    ]
    caption = "Mean over seeds, with known rewards. A flat line is linear regret."
    return Topic(
        id=ID,
        title="Growth where agents must coordinate",
        claim="Regret grows like T^(3/4) in any linear-mixture environment, not only on the network.",
        checks=judge(ID, [talks, _separate_plans(data, plan)], plan.alpha),
        plots=(
            Plot("Learning curves, coordination", caption, "episodes", figures.PER_EPISODE, tuple(curves)),
        ),
        notes=(
            "Here one agent's best action depends on the other's, so the safest action need not be the best. "
            "Under the joint rule, agents with noise of their own may be optimistic about different joint "
            "actions and play neither. Under the common rule they all act on the mean of their Q.",
        ),
    )


def _separate_plans(data: Data, plan: Plan) -> Question:
    """A ratio, since an exponent this late would measure the replanning schedule as well."""
    joint, common = data["joint"], data["common"]
    name = f"{figures.count(joint.arm.episodes)} episodes"
    trial = ratio_below(name, joint.at(), common.at(), ON_A_PAR, plan.alpha)
    return Question(
        "gaussian, the joint rule does as well as a common plan (neither is the talk's)",
        f"joint regret over common regret; as well is below {ON_A_PAR:g}",
        [trial.only_if(any(has_learnt(each, plan.alpha) for each in (joint, common)))],
        f"After {name}, joint has {trial.effect} times the regret of common.",
        control=True,
    )


EXPERIMENT = Experiment(ID, _arms, _conclude)
