"""Do the agents' reward parameters, and the values that follow from them, converge?"""

from typing import Any

import numpy as np

from madp_audit.maldp.theorems import figures
from madp_audit.maldp.theorems.arms import CONSENSUS_MARKS, Arm, ArmResult, Data
from madp_audit.maldp.theorems.config import Experiment, ExperimentConfig
from madp_audit.maldp.theorems.results import Check, Plot, Support, Topic
from madp_audit.maldp.theorems.statistics import Hypothesis, judge, ratio_below

ID = "consensus"
# Steps that fall like t^-0.6 leave a third of the error after ten times the episodes; a stall leaves all.
_SHRINKS_TO = 0.7
_SETTINGS = {
    "random": "random time-varying graph",
    "ring": "ring",
    "step rewards": "ring, with rewards that depend on the step",
    "disconnected": "disconnected graph (a control, outside the talk's assumptions)",
}
_RANDOM_PROBLEMS = 100


def _arms(config: ExperimentConfig) -> dict[str, Arm]:
    """The talk's own update, after every step of every user. A true ring takes at least four agents."""
    episodes, seeds = config.pick(full=(1000, 30), quick=(100, 40))
    sizes: dict[str, Any] = {"agents": 4, "nodes": 0, "horizon": 3}
    return {
        graph: config.arm(
            episodes + 1,
            seeds=seeds,
            probe="agreement",
            engine="episodes",
            growth=None,
            noise="none",
            graph="ring" if graph == "step rewards" else graph,
            step_rewards=graph == "step rewards",
            **sizes,
        )
        for graph in _SETTINGS
        if config.reference
    }


def _conclude(data: Data, config: ExperimentConfig) -> Topic:
    curves = [
        figures.curve(graph, _marks(each), each.probed["rewards"].T, config.alpha)
        for graph, each in data.items()
    ]
    caption = "The largest error of any of four agents in the mean reward of any state and action."
    hypotheses = [_hypothesis(graph, each, config) for graph, each in data.items()]
    return Topic(
        id=ID,
        title="Consensus on the rewards",
        claim="Every agent's w tends to w*, Q and V follow, "
        "and both least-squares problems share their optimum.",
        checks=(*judge(ID, hypotheses, config.alpha), _same_optimum(data["ring"].arm)),
        plots=(Plot("Error in the rewards", caption, "episodes", "largest error", tuple(curves)),),
        notes=("The reward features are collinear, so w is judged by the rewards that it predicts.",),
    )


def _marks(measured: ArmResult) -> list[int]:
    return [mark for mark in CONSENSUS_MARKS if mark < measured.arm.episodes]


def _hypothesis(graph: str, measured: ArmResult, config: ExperimentConfig) -> Hypothesis:
    last = _marks(measured)[-1]
    earlier = CONSENSUS_MARKS.index(last // 10)
    tests = [
        ratio_below(name, errors[:, -1], errors[:, earlier], _SHRINKS_TO, config.alpha)
        for name, errors in measured.probed.items()
    ]
    rewards, q = (measured.probed[name].mean(axis=0) for name in ("rewards", "Q"))
    return Hypothesis(
        _SETTINGS[graph],
        f"error after ten times the episodes over the error before; converging is below {_SHRINKS_TO:g}",
        tests,
        f"From {last // 10} to {last} episodes, the error in the rewards goes from {rewards[earlier]:.2g} to "
        f"{rewards[-1]:.2g}, and that in Q from {q[earlier]:.2g} to {q[-1]:.2g}.",
        control=graph == "disconnected",
    )


def _same_optimum(arm: Arm) -> Check:
    """An identity, so it is solved both ways, for uneven visits and rewards that no w fits."""
    model, rng, gap = arm.setup.environment(0, 0).model, np.random.default_rng(0), 0.0
    features = model.reward_features.reshape(-1, model.reward_dim)
    for _ in range(_RANDOM_PROBLEMS):
        visits, rewards = rng.random(len(features)), rng.random((model.agents, len(features)))
        rows, targets = features * visits[:, None], rewards * visits
        of_mean = np.linalg.lstsq(rows, targets.mean(axis=0), rcond=None)[0]
        of_each = np.linalg.lstsq(np.tile(rows, (model.agents, 1)), targets.ravel(), rcond=None)[0]
        gap = max(gap, abs(of_mean - of_each).max())
    return Check(
        ID,
        "both least-squares problems",
        Support.SUPPORTED if gap < 1e-9 else Support.CONTRADICTED,
        f"On {_RANDOM_PROBLEMS} random problems, the two optima differ by at most {gap:.0e}.",
        "largest difference between the two optima",
        (),
    )


EXPERIMENT = Experiment(ID, _arms, _conclude)
