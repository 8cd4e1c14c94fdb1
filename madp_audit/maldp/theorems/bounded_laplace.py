"""The regret of bounded Laplace noise with B = b^gamma, beside the delta that the bound costs."""

import math
from itertools import product

from madp_audit.maldp.theorems import figures
from madp_audit.maldp.theorems.arms import Arm, Data
from madp_audit.maldp.theorems.config import Experiment, ExperimentConfig
from madp_audit.maldp.theorems.figures import bound_ratio
from madp_audit.maldp.theorems.orders import SLACK, ScalingFit
from madp_audit.maldp.theorems.results import Plot, ResultTable, Topic
from madp_audit.maldp.theorems.statistics import ON_A_PAR, Hypothesis, has_learnt, judge, ratio_below

ID = "bounded-laplace-regret"
_GAMMAS = (0.5, 1.0, 1.5, 2.0)


def _episodes(config: ExperimentConfig) -> dict[float, int]:
    """For the study's epsilon, and for one above H^3, which the talk's second case needs."""
    large = max(4.0 * config.design.setup().environment(0, 0).model.horizon ** 3, 4 * config.epsilon)
    sooner = 2 * math.log10(large / config.epsilon)
    at_large = max(config.after("textbook", "laplace", -0.5 - sooner), 1000)
    return {config.epsilon: config.after("textbook", "laplace", -0.5), large: at_large}


def _arms(config: ExperimentConfig) -> dict[tuple[float, float | None], Arm]:
    if not config.has(("textbook", "laplace"), ("textbook", "bounded-laplace")):
        return {}
    return {
        (epsilon, gamma): config.arm(
            episodes,
            seeds=config.pick(full=64 if epsilon == config.epsilon else 256, quick=16),
            probe="" if gamma is None else "supports",
            noise="laplace" if gamma is None else "bounded-laplace",
            calibration="textbook",
            epsilon=epsilon,
            gamma=gamma,
            # A bound under the scale leaves far less noise, and the learner starts that much sooner.
            batch=max(episodes // (10**5 if gamma is None or gamma >= 1 else 10**8), 1)
            if config.reference
            else 1,
        )
        for (epsilon, episodes), gamma in product(_episodes(config).items(), (None, *_GAMMAS))
    }


def _conclude(data: Data, config: ExperimentConfig) -> Topic:
    small, large = _episodes(config)
    by_variance = {float(data[small, gamma].variance.mean()): data[small, gamma] for gamma in _GAMMAS}
    fit = ScalingFit("the variance zeta", 0.25, by_variance, config.alpha)
    hypotheses = [
        _hypothesis(
            data, config, f"on a par for gamma <= 1, epsilon {small:g}", small, _GAMMAS[:2], ON_A_PAR
        ),
        _hypothesis(data, config, f"lower for gamma > 1, epsilon {large:g}", large, _GAMMAS[2:], 1),
        Hypothesis(
            f"at most like zeta^(1/4), epsilon {small:g}",
            "exponent in the noise's variance of the constant in front of T^(3/4)",
            [fit.at_most(fit.order + SLACK)],
            fit.finding(),
            refutable=False,
        ),
    ]
    rows = [
        (
            f"{epsilon:g}",
            "unbounded" if gamma is None else f"{gamma:g}",
            "0" if gamma is None else figures.true_delta(each),
            f"{each.variance.mean():.3g}",
            *figures.regret_cells(each, config.alpha),
            format(
                figures.variance_bound(each.arm.setup, each.variance.mean(), each.arm.episodes)
                / each.arm.episodes,
                ".3g",
            ),
        )
        for (epsilon, gamma), each in data.items()
    ]
    header = ("epsilon", "gamma", "true delta, at least", "zeta", *figures.REGRET_COLUMNS, "its form in zeta")
    return Topic(
        id=ID,
        title="Bounded Laplace regret against gamma",
        claim="Bounded Laplace regret is on a par with Laplace's for gamma <= 1, "
        "and lower if gamma > 1 and epsilon > H^3. It grows like the fourth root of the noise's variance.",
        checks=judge(ID, hypotheses, config.alpha),
        plots=(_plot(data, config, small), _plot(data, config, large), fit.plot()),
        tables=(ResultTable("Regret, and the delta that the talk claims to be 0", header, tuple(rows)),),
        notes=(
            f"On a par is read as at most {ON_A_PAR:g} times as high. Cutting the tails always lowers the "
            "variance, and always costs a delta that no epsilon removes, so the two are not equally private.",
            "The bound's form in zeta, the noise's variance, is (nd)^(5/4) zeta^(1/4) H^(1/4) T^(3/4) times "
            "its logarithm.",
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
    episodes = data[epsilon, None].arm.episodes
    curves = [
        figures.curve(label, _GAMMAS, (data[epsilon, gamma].at() / episodes for gamma in keys), config.alpha)
        for label, keys in (("bounded-laplace", _GAMMAS), ("laplace", [None] * len(_GAMMAS)))
    ]
    caption = f"Textbook scale, after {figures.count(episodes)} episodes."
    title = f"Regret against gamma, epsilon {epsilon:g}"
    return Plot(title, caption, "gamma", figures.PER_EPISODE, tuple(curves), x_log=False)


EXPERIMENT = Experiment(ID, _arms, _conclude)
