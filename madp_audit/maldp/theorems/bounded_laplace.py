"""The regret of bounded Laplace noise with B = b^gamma, beside the delta that the bound costs."""

from itertools import product

from madp_audit.maldp.theorems import figures
from madp_audit.maldp.theorems.arms import Arm, Data, Experiment, Plan
from madp_audit.maldp.theorems.results import Plot, Table, Topic
from madp_audit.maldp.theorems.statistics import ON_A_PAR, has_learnt, ratio_below
from madp_audit.maldp.theorems.talk import bound_ratio
from madp_audit.maldp.theorems.verdicts import Question, judge

ID = "bounded-laplace-regret"
# The talk's second case needs epsilon above H^3, which is 125.
_SMALL, _LARGE = 1.0, 500.0
_EPISODES = {_SMALL: 10**11, _LARGE: 10**6}
_GAMMAS = (0.5, 1.0, 1.5, 2.0)


def _arms(plan: Plan) -> dict[tuple[float, float | None], Arm]:
    return {
        (epsilon, gamma): plan.arm(
            _EPISODES[epsilon],
            probe="" if gamma is None else "supports",
            noise="laplace" if gamma is None else "bounded-laplace",
            calibration="textbook",
            epsilon=epsilon,
            gamma=gamma,
        )
        for epsilon, gamma in product(_EPISODES, (None, *_GAMMAS))
    }


def _conclude(data: Data, plan: Plan) -> Topic:
    questions = [
        _question(data, plan, f"on a par for gamma <= 1, epsilon {_SMALL:g}", _SMALL, _GAMMAS[:2], ON_A_PAR),
        _question(data, plan, f"lower for gamma > 1, epsilon {_LARGE:g}", _LARGE, _GAMMAS[2:], 1),
    ]
    rows = [
        (
            f"{epsilon:g}",
            "unbounded" if gamma is None else f"{gamma:g}",
            "0" if gamma is None else figures.true_delta(each),
            *figures.regret_cells(each, plan.alpha),
        )
        for (epsilon, gamma), each in data.items()
    ]
    header = ("epsilon", "gamma", "true delta, at least", *figures.REGRET_COLUMNS)
    return Topic(
        id=ID,
        title="Bounded Laplace regret against gamma",
        claim="Bounded Laplace regret is on a par with Laplace's for gamma <= 1, "
        "and lower if gamma > 1 and epsilon > H^3.",
        checks=judge(ID, questions, plan.alpha),
        plots=tuple(_plot(data, plan, epsilon) for epsilon in _EPISODES),
        tables=(Table("Regret, and the delta that the talk claims to be 0", header, tuple(rows)),),
        notes=(
            f"On a par is read as at most {ON_A_PAR:g} times as high. Cutting the tails always lowers the "
            "variance, and always costs a delta that no epsilon removes, so the two are not equally private.",
        ),
    )


def _question(
    data: Data, plan: Plan, setting: str, epsilon: float, gammas: tuple[float, ...], limit: float
) -> Question:
    laplace, trials, parts = data[epsilon, None], [], []
    for gamma in gammas:
        bounded = data[epsilon, gamma]
        predicted = bound_ratio(bounded.arm.setup, laplace.arm.setup, laplace.arm.episodes)
        trial = ratio_below(f"gamma {gamma:g}", bounded.at(), laplace.at(), limit, plan.alpha, predicted)
        trials.append(trial.only_if(any(has_learnt(each, plan.alpha) for each in (bounded, laplace))))
        parts.append(
            f"{trial.effect.value:.2g} at gamma {gamma:g} (true delta >= {figures.true_delta(bounded)})"
        )
    measure = f"bounded Laplace regret over Laplace regret; claimed below {limit:g}"
    return Question(setting, measure, trials, f"Regret over Laplace's is {' and '.join(parts)}.")


def _plot(data: Data, plan: Plan, epsilon: float) -> Plot:
    episodes = _EPISODES[epsilon]
    curves = [
        figures.curve(label, _GAMMAS, (data[epsilon, gamma].at() / episodes for gamma in keys), plan.alpha)
        for label, keys in (("bounded-laplace", _GAMMAS), ("laplace", [None] * len(_GAMMAS)))
    ]
    caption = f"Textbook scale, after {figures.count(episodes)} episodes."
    title = f"Regret against gamma, epsilon {epsilon:g}"
    return Plot(title, caption, "gamma", figures.PER_EPISODE, tuple(curves), x_log=False)


EXPERIMENT = Experiment(ID, _arms, _conclude)
