"""What each kind of noise costs in learning, beside the privacy that it really gives."""

from collections.abc import Sequence

import numpy as np

from madp_audit.maldp.study import Study
from madp_audit.maldp.study.regret import LEARNT_REGRET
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
# The axis of epsilon is in powers of ten, with a place at each end for 0 and for infinity.
_EPSILON_TICKS = {-4.0: "0", -3.0: "0.001", -2.0: "0.01", -1.0: "0.1", 0.0: "1", 1.0: "∞"}
# The exact calibration is in mid-descent here, so that its noises differ most.
EARLY = 10**7
_EXPLANATION = (
    "Regret is the reward lost to not knowing the environment, here per episode and with 95% intervals. A "
    f"learner has learnt once its mean regret stays under {LEARNT_REGRET}. Late bumps in a curve come from "
    "replanning in epochs: one epoch spent exploring costs a share of all the users so far. The advantage "
    "is the most by which any attacker's true positive rate can exceed the false positive rate on one "
    "user's release."
)


def regret_chart(title: str, learners: Sequence[LearnerResult], study: Study) -> Chart:
    series = []
    for each, line_style in [*zip(learners, LINE_STYLES, strict=False), (study.baseline, REFERENCE)]:
        curve, shown = each.regret, slice(None, None, -3)
        x, y, low, high = (part[shown] for part in (curve.episodes, curve.mean, curve.low, curve.high))
        series.append(Series(each.learner.name, x, y, line_style, "marked line", low, high))
    caption = f"Lower is better. Means over {study.effort.seeds} seeds, with 95% bootstrap bands."
    return Chart(title, caption, Axis("episodes (users)", log=True), Axis(_REGRET, True, (1e-4, 1.5)), series)


def learning_text(trained: LearnerResult) -> str:
    needed = trained.regret.episodes_to_learn
    return count_text(needed) if needed else f"over {count_text(trained.regret.episodes[-1])}"


def regret_text(trained: LearnerResult, episodes: int = EARLY) -> str:
    return "{:.2g} [{:.2g}, {:.2g}]".format(*trained.regret.at(episodes))


def regret_section(study: Study) -> Section:
    talk, last = [each for each in study.learners if each.learner.claim], study.effort.episodes
    textbook = [each for each in talk if each.learner.setup.calibration == "textbook"]
    exact = [each for each in talk if each.learner.setup.calibration == "exact"]
    charts = [
        _price_chart("The textbook calibration", textbook, last // 10, study),
        _price_chart("The exact calibration", exact, EARLY, study),
        _price_chart("The repairs", [each for each in study.learners if each.learner.repairs], EARLY, study),
    ]
    privacy = ["Claimed", "Verdict", f"Proved ε at δ = {study.target.delta:g}", "Advantage"]
    regrets = [f"Regret after {count_text(episodes)}" for episodes in (EARLY, last)]
    table = Table(
        ["Learner", *privacy, "Users to learn", *regrets], [_row(each, study) for each in study.learners]
    )
    return Section("Regret against true privacy", "regret", [Paragraph(_EXPLANATION), Gallery(charts), table])


def _row(trained: LearnerResult, study: Study) -> list[Inline]:
    privacy: list[Inline] = ["nothing", "none", "∞", "1"]
    if trained.rows:
        result, profile = trained.rows[0].result, trained.profile
        bounds = profile.epsilon(study.target.delta), profile.advantage
        privacy = [str(result.claim), Badge(result.verdict), *map(at_most, bounds)]
    regrets = regret_text(trained), regret_text(trained, study.effort.episodes)
    return [trained.learner.name, *privacy, learning_text(trained), *regrets]


def _price_chart(title: str, learners: Sequence[LearnerResult], episodes: int, study: Study) -> Chart:
    epsilons = [each.profile.epsilon(study.target.delta) for each in learners]
    places = _side_by_side(np.log10(np.clip(epsilons, 1e-4, 10)))
    series = []
    for each, place, line_style in zip(learners, places, LINE_STYLES, strict=False):
        mean, low, high = each.regret.at(episodes)
        series.append(Series(each.learner.name, [place], [mean], line_style, "points", [low], [high]))
    caption = (
        "Lower left is better; bars are 95% intervals. Points with the same ε are set side by side, and ∞ "
        "means that no ε is enough."
    )
    x = Axis(f"proved ε at δ = {study.target.delta:g}", limits=(-4.4, 1.4), ticks=_EPSILON_TICKS)
    return Chart(
        f"{title}, after {count_text(episodes)}", caption, x, Axis(_REGRET, True, (3e-3, 1.5)), series
    )


def _side_by_side(places: np.ndarray) -> np.ndarray:
    together = abs(places[:, None] - places) < 0.05
    return places + 0.15 * (np.tril(together).sum(axis=1) - (together.sum(axis=1) + 1) / 2)
