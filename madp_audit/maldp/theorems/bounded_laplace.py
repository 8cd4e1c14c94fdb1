"""The regret of bounded Laplace noise with B = b^gamma, beside the delta that the bound costs."""

from itertools import product

from madp_audit.maldp.theorems import figures
from madp_audit.maldp.theorems.arms import Arm, Data, Experiment, ExperimentConfig
from madp_audit.maldp.theorems.figures import bound_ratio
from madp_audit.maldp.theorems.results import Plot, ResultTable, Topic
from madp_audit.maldp.theorems.statistics import ON_A_PAR, Hypothesis, has_learnt, judge, ratio_below

ID = "bounded-laplace-regret"
# The talk's second case needs epsilon above H^3, which is 125.
_SMALL, _LARGE = 1.0, 500.0
_EPISODES = {_SMALL: 10**11, _LARGE: 10**6}
_GAMMAS = (0.5, 1.0, 1.5, 2.0)


def _arms(config: ExperimentConfig) -> dict[tuple[float, float | None], Arm]:
    return {
        (epsilon, gamma): config.arm(
            _EPISODES[epsilon],
            probe="" if gamma is None else "supports",
            noise="laplace" if gamma is None else "bounded-laplace",
            calibration="textbook",
            epsilon=epsilon,
            gamma=gamma,
        )
        for epsilon, gamma in product(_EPISODES, (None, *_GAMMAS))
    }


def _conclude(data: Data, config: ExperimentConfig) -> Topic:
    hypotheses = [
        _hypothesis(
            data, config, f"on a par for gamma <= 1, epsilon {_SMALL:g}", _SMALL, _GAMMAS[:2], ON_A_PAR
        ),
        _hypothesis(data, config, f"lower for gamma > 1, epsilon {_LARGE:g}", _LARGE, _GAMMAS[2:], 1),
    ]
    rows = [
        (
            f"{epsilon:g}",
            "unbounded" if gamma is None else f"{gamma:g}",
            "0" if gamma is None else figures.true_delta(each),
            *figures.regret_cells(each, config.alpha),
        )
        for (epsilon, gamma), each in data.items()
    ]
    header = ("epsilon", "gamma", "true delta, at least", *figures.REGRET_COLUMNS)
    return Topic(
        id=ID,
        title="Bounded Laplace regret against gamma",
        claim="Bounded Laplace regret is on a par with Laplace's for gamma <= 1, "
        "and lower if gamma > 1 and epsilon > H^3.",
        checks=judge(ID, hypotheses, config.alpha),
        plots=tuple(_plot(data, config, epsilon) for epsilon in _EPISODES),
        tables=(ResultTable("Regret, and the delta that the talk claims to be 0", header, tuple(rows)),),
        notes=(
            f"On a par is read as at most {ON_A_PAR:g} times as high. Cutting the tails always lowers the "
            "variance, and always costs a delta that no epsilon removes, so the two are not equally private.",
        ),
    )


def _hypothesis(
    data: Data,
    config: ExperimentConfig,
    setting: str,
    epsilon: float,
    gammas: tuple[float, ...],
    limit: float,
) -> Hypothesis:
    laplace, tests, parts = data[epsilon, None], [], []
    for gamma in gammas:
        bounded = data[epsilon, gamma]
        predicted = bound_ratio(bounded.arm.setup, laplace.arm.setup, laplace.arm.episodes)
        test = ratio_below(f"gamma {gamma:g}", bounded.at(), laplace.at(), limit, config.alpha, predicted)
        tests.append(test.only_if(any(has_learnt(each, config.alpha) for each in (bounded, laplace))))
        parts.append(
            f"{test.effect.value:.2g} at gamma {gamma:g} (true delta >= {figures.true_delta(bounded)})"
        )
    measure = f"bounded Laplace regret over Laplace regret; claimed below {limit:g}"
    return Hypothesis(setting, measure, tests, f"Regret over Laplace's is {' and '.join(parts)}.")


def _plot(data: Data, config: ExperimentConfig, epsilon: float) -> Plot:
    episodes = _EPISODES[epsilon]
    curves = [
        figures.curve(label, _GAMMAS, (data[epsilon, gamma].at() / episodes for gamma in keys), config.alpha)
        for label, keys in (("bounded-laplace", _GAMMAS), ("laplace", [None] * len(_GAMMAS)))
    ]
    caption = f"Textbook scale, after {figures.count(episodes)} episodes."
    title = f"Regret against gamma, epsilon {epsilon:g}"
    return Plot(title, caption, "gamma", figures.PER_EPISODE, tuple(curves), x_log=False)


EXPERIMENT = Experiment(ID, _arms, _conclude)
