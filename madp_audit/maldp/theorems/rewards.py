"""Does the talk's reward update find a reward that it has not seen, and does its formula (3) show it?"""

import numpy as np

from learners.arrays import Bools, Floats
from madp_audit.maldp.theorems import figures
from madp_audit.maldp.theorems.arms import Arm, ArmResult, Data
from madp_audit.maldp.theorems.config import Experiment, ExperimentConfig
from madp_audit.maldp.theorems.figures import FAILURE_CHANCE
from madp_audit.maldp.theorems.results import Curve, Plot, ResultTable, Topic
from madp_audit.maldp.theorems.statistics import Hypothesis, below, interval, jackknife, judge, share_below

EXPLORATION_ID, FORMULA_ID = "reward-exploration", "regret-formula"
_HORIZON, _GAP = 2, 0.8
_UPDATES = {"gradient": "the talk's reward update", "optimistic": "the optimistic update (ours)"}
_TWO_ARMS = f"two arms, H = {_HORIZON}, no noise"


def _two_arms(config: ExperimentConfig, update: str, probe: str = "") -> Arm:
    """The algorithm as written: a new plan and a reward update for every user."""
    return config.arm(
        config.pick(full=1000, quick=100),
        seeds=config.pick(full=256, quick=192),
        probe=probe,
        env="two-arms",
        horizon=_HORIZON,
        noise="none",
        engine="episodes",
        growth=None,
        reward_update=update,
    )


def _exploration_arms(config: ExperimentConfig) -> dict[str, Arm]:
    if not config.reference:
        return {}
    return {
        "gradient": _two_arms(config, "gradient", "formula"),
        "optimistic": _two_arms(config, "optimistic"),
    }


def _stuck(measured: ArmResult) -> Bools:
    last = measured.arm.episodes
    return (measured.at() - measured.at(last // 10)) / (0.9 * last) > _GAP / 2


def _conclude_exploration(data: Data, config: ExperimentConfig) -> Topic:
    hypotheses = [
        Hypothesis(
            f"{_UPDATES[update]}, {_TWO_ARMS}",
            f"share of runs that stay on the bad arm; claimed below {FAILURE_CHANCE:g}",
            [share_below("the last nine tenths of the users", _stuck(each), FAILURE_CHANCE, config.alpha)],
            f"Through {each.arm.episodes:,} users, {_stuck(each).sum()} of {each.arm.seeds} runs stay on "
            "the bad arm.",
            control=update != "gradient",
        )
        for update, each in data.items()
    ]
    curves = [figures.learning_curve(update, each, config.alpha, 1) for update, each in data.items()]
    caption = "One state, and two arms that pay 0.1 and 0.9. A flat line is linear regret."
    return Topic(
        id=EXPLORATION_ID,
        title="Rewards that have not been seen",
        claim="With the talk's reward update, every w tends to w* and regret is sub-linear.",
        checks=judge(EXPLORATION_ID, hypotheses, config.alpha),
        plots=(Plot("The two reward updates", caption, "episodes", figures.PER_EPISODE, tuple(curves)),),
        notes=(
            "The talk's optimism is about transitions alone. From w = 0, which is our choice of start, a "
            "first user who plays only the bad arm raises its estimate above the good arm's, which is then "
            "never tried. That has the chance 2^-H. Convergence of w needs every feature to be visited.",
        ),
    )


def _formula_arms(config: ExperimentConfig) -> dict[str, Arm]:
    arms = {
        f"{noise}, {recipe}": config.arm(
            config.after(recipe, noise, 1), recipe=recipe, noise=noise, probe="formula"
        )
        for recipe, noise in config.variants(["gaussian"])
        if recipe == "exact"
    }
    if config.reference:
        arms[f"{_UPDATES['gradient']}, {_TWO_ARMS}"] = _two_arms(config, "gradient", "formula")
    return arms


def _cumulative(measured: ArmResult, reading: str) -> Floats:
    """(seeds, checkpoints), from the formula's term for each plan."""
    starts = measured.probed["starts"][0]
    users = np.clip(measured.episodes[:, None] - starts, 0, np.diff(starts, append=measured.arm.episodes))
    return np.asarray(measured.probed[reading] @ users.T)


def _conclude_formula(data: Data, config: ExperimentConfig) -> Topic:
    hypotheses, rows = [], []
    for setting, each in data.items():
        played, estimated = (_cumulative(each, reading)[:, -1] for reading in ("played", "estimated"))
        shares = jackknife(lambda one, other: one / max(other, 1e-300), played, each.at())
        name = f"{figures.count(each.arm.episodes)} episodes"
        test = below(name, shares, 0.5, config.alpha).reversed()
        hypotheses.append(
            Hypothesis(
                setting,
                "formula (3) for the policy played, over the true regret; showing it is above 0.5",
                [test],
                f"After {name}, formula (3) is {test.effect} times the true regret.",
                control=True,
            )
        )
        totals = (str(interval(values, config.alpha)) for values in (each.at(), played, estimated))
        rows.append((setting, figures.count(each.arm.episodes), *totals))
    header = ("learner", "episodes", "true regret", "(3), the policy played", "(3), the agent's estimate")
    return Topic(
        id=FORMULA_ID,
        title="The talk's regret formula",
        claim="The talk's formula (3) shows the true regret.",
        checks=judge(FORMULA_ID, hypotheses, config.alpha),
        plots=tuple(_formula_plot(setting, each, config) for setting, each in data.items()),
        tables=(ResultTable("Cumulative regret, true and by formula (3)", header, tuple(rows)),),
        notes=(
            "Formula (3) sums V*^i - V^i over episodes and averages over agents. V*^i is the best value "
            "under the true transitions and agent i's own reward parameters, so it misses errors in those.",
            "The slides leave V^i open. It is read as the value of the policy played, under the same "
            "parameters, and as the agent's own optimistic estimate, which Lemma 2 puts above V*^i.",
        ),
    )


def _formula_plot(setting: str, measured: ArmResult, config: ExperimentConfig) -> Plot:
    totals = {
        "true": measured.regret,
        "(3), policy played": _cumulative(measured, "played"),
        "(3), own estimate": _cumulative(measured, "estimated"),
    }
    marks = measured.episodes[::-4][::-1]
    curves: list[Curve] = [
        figures.curve_of(
            label, marks, [interval(each, config.alpha) for each in (total[:, ::-4][:, ::-1] / marks).T]
        )
        for label, total in totals.items()
    ]
    caption = f"{setting[0].upper()}{setting[1:]}."
    return Plot(
        "True regret and formula (3)", caption, "episodes", figures.PER_EPISODE, tuple(curves), y_log=False
    )


EXPLORATION = Experiment(EXPLORATION_ID, _exploration_arms, _conclude_exploration)
FORMULA = Experiment(FORMULA_ID, _formula_arms, _conclude_formula)
