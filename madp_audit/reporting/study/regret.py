"""What each kind of noise costs in learning, beside the privacy that it really gives."""

import math
from collections.abc import Sequence

import numpy as np

from madp_audit.maldp.study import Study
from madp_audit.maldp.study.results import LearnerResult
from madp_audit.reporting.blocks import (
    LINE_STYLES,
    REFERENCE,
    Axis,
    Badge,
    Chart,
    Gallery,
    Inline,
    Paragraph,
    Section,
    Series,
    Table,
)
from madp_audit.reporting.wording import at_most, count_text

_REGRET = "regret per episode so far"
_EXPLANATION = (
    "Regret is the reward lost to not knowing the environment, here per episode and with 95% intervals. A "
    "learner has learnt once its mean regret stays under {level}. Late bumps in MA-LDP's curves come from "
    "replanning in epochs: one epoch spent exploring costs a share of all the users so far. The advantage "
    "is the most by which any attacker's true positive rate can exceed the false positive rate on one "
    "user's release."
)


def early(study: Study) -> int:
    """A number of users at which the learners are in mid-descent, so that they differ most."""
    needed = [each.regret.episodes_to_learn or study.effort.episodes for each in study.learners if each.rows]
    return min(
        10**7 if study.design.is_reference else 10 ** math.ceil(np.log10(np.median(needed))),
        study.effort.episodes,
    )


def level_text(study: Study) -> str:
    levels = {each.regret.level: each.learner.setup.env for each in study.learners}
    level = study.baseline.regret.level
    return f"{level:g}" + "".join(f" ({other:g} on {env})" for other, env in levels.items() if other != level)


def regret_charts(title: str, learners: Sequence[LearnerResult], study: Study) -> list[Chart]:
    """As many charts as it takes to give each learner a line style of its own."""
    most, charts = len(LINE_STYLES) - 1, []
    baseline = [(study.baseline, REFERENCE)] * (
        learners[0].learner.setup.env == study.baseline.learner.setup.env
    )
    for first in range(0, len(learners), most):
        series = []
        for each, line_style in [*zip(learners[first : first + most], LINE_STYLES, strict=False), *baseline]:
            curve, shown = each.regret, slice(None, None, -3)
            x, y, low, high = (part[shown] for part in (curve.episodes, curve.mean, curve.low, curve.high))
            series.append(Series(each.learner.name, x, y, line_style, "marked line", low, high))
        caption = f"Lower is better. Means over {study.effort.seeds} seeds, with 95% bootstrap bands."
        y_axis = _regret_axis(learners, 2500)
        charts.append(Chart(title, caption, Axis("episodes (users)", log=True), y_axis, series))
    return charts


def _regret_axis(learners: Sequence[LearnerResult], depth: float) -> Axis:
    level = learners[0].regret.level or 1.0
    return Axis(_REGRET, True, (level / depth, 8 * level))


def learning_text(trained: LearnerResult) -> str:
    needed = trained.regret.episodes_to_learn
    return count_text(needed) if needed else f"over {count_text(trained.regret.episodes[-1])}"


def regret_text(trained: LearnerResult, episodes: int) -> str:
    return "{:.2g} [{:.2g}, {:.2g}]".format(*trained.regret.at(episodes))


def regret_section(study: Study) -> Section:
    talk, last = [each for each in study.learners if each.learner.claim], study.effort.episodes
    textbook = [each for each in talk if each.learner.setup.calibration == "textbook"]
    exact = [each for each in talk if each.learner.setup.calibration == "exact"]
    groups = [
        ("The textbook calibration", textbook, last // 10),
        ("The exact calibration", exact, early(study)),
        ("The repairs", [each for each in study.learners if each.learner.repairs], early(study)),
    ]
    charts = [
        _price_chart(title, group[first : first + len(LINE_STYLES)], episodes, study)
        for title, group, episodes in groups
        for first in range(0, len(group), len(LINE_STYLES))
    ]
    privacy = ["Claimed", "Verdict", f"Proved ε at δ = {study.target.delta:g}", "Advantage"]
    regrets = [f"Regret after {count_text(episodes)}" for episodes in (early(study), last)]
    table = Table(
        ["Learner", *privacy, "Users to learn", *regrets], [_row(each, study) for each in study.learners]
    )
    return Section(
        "Regret against true privacy",
        "regret",
        [Paragraph(_EXPLANATION.format(level=level_text(study))), Gallery(charts), table],
    )


def _row(trained: LearnerResult, study: Study) -> list[Inline]:
    privacy: list[Inline] = ["nothing", "none", "∞", "1"]
    if trained.rows:
        result, profile = trained.rows[0].result, trained.profile
        bounds = profile.epsilon(study.target.delta), profile.advantage
        privacy = [str(result.claim), Badge(result.verdict), *map(at_most, bounds)]
    regrets = regret_text(trained, early(study)), regret_text(trained, study.effort.episodes)
    return [trained.learner.name, *privacy, learning_text(trained), *regrets]


def _price_chart(title: str, learners: Sequence[LearnerResult], episodes: int, study: Study) -> Chart:
    epsilons = [each.profile.epsilon(study.target.delta) for each in learners]
    # The axis is in powers of ten, with a place at each end for 0 and for infinity.
    top = math.ceil(math.log10(max(1, *(each.learner.setup.epsilon for each in learners)))) + 1
    ticks = {-4.0: "0", **{float(power): f"{10.0**power:g}" for power in range(-3, top)}, float(top): "∞"}
    places = _side_by_side(np.log10(np.clip(epsilons, 1e-4, 10.0**top)))
    series = []
    for each, place, line_style in zip(learners, places, LINE_STYLES, strict=False):
        mean, low, high = each.regret.at(episodes)
        series.append(Series(each.learner.name, [place], [mean], line_style, "points", [low], [high]))
    caption = (
        "Lower left is better; bars are 95% intervals. Points with the same ε are set side by side, and ∞ "
        "means that no ε is enough."
    )
    x = Axis(f"proved ε at δ = {study.target.delta:g}", limits=(-4.4, top + 0.4), ticks=ticks)
    return Chart(f"{title}, after {count_text(episodes)}", caption, x, _regret_axis(learners, 100), series)


def _side_by_side(places: np.ndarray) -> np.ndarray:
    together = abs(places[:, None] - places) < 0.05
    return places + 0.15 * (np.tril(together).sum(axis=1) - (together.sum(axis=1) + 1) / 2)
