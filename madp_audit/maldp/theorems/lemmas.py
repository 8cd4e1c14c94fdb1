"""Lemmas 1 and 2: the confidence set holds the true theta, and Q is optimistic."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

from learners.server import TheoryBonus
from madp_audit.maldp.calibration import TALK_NOISES
from madp_audit.maldp.theorems import figures
from madp_audit.maldp.theorems.arms import Arm, ArmResult, Data
from madp_audit.maldp.theorems.config import Experiment, ExperimentConfig
from madp_audit.maldp.theorems.results import ResultTable, Topic
from madp_audit.maldp.theorems.statistics import Hypothesis, has_learnt, judge, positive_interval, share_below

_ALLOWED = TheoryBonus.ALPHA / 2


def _arms(config: ExperimentConfig) -> dict[tuple[str, str], Arm]:
    """It takes some 200 runs without a failure to show that the chance of one is below 2.5%."""
    noises: Sequence[str]
    noises, seeds, growth = config.pick(full=(TALK_NOISES, 256, 2.0), quick=(TALK_NOISES[:1], 192, 5.0))
    noises = [
        each for each in config.design.noise or noises if each in TALK_NOISES and config.has(("exact", each))
    ]
    return {
        (noise, bonus): config.arm(
            config.after("exact", noise, 6.5),
            seeds=seeds if bonus == "theory" else config.seeds,
            probe="lemmas",
            growth=growth,
            noise=noise,
            delta=0.1 if noise == "uniform" and config.reference else config.design.delta,
            bonus=bonus,
            rewards="public",
        )
        for noise, bonus in product(noises, ("theory", "tuned"))
    }


@dataclass(frozen=True)
class _Lemma:
    """A run fails the lemma if what is `probed` is ever above `limit`."""

    id: str
    title: str
    claim: str
    probed: str
    limit: float
    described: str

    def conclude(self, data: Data, config: ExperimentConfig) -> Topic:
        noises = dict.fromkeys(noise for noise, _ in data)
        rows = [
            (
                *key,
                self._failures(each),
                f"{each.probed[self.probed].max():.2g}",
                *(
                    f"{positive_interval(each.at(episodes) / episodes, config.alpha)} "
                    f"at {figures.count(episodes)}"
                    for episodes in (each.arm.episodes, config.after("exact", key[0], 1.5))
                ),
            )
            for key, each in data.items()
        ]
        header = ("noise", "bonus", "runs that ever fail", self.described, figures.PER_EPISODE, "and earlier")
        return Topic(
            id=self.id,
            title=self.title,
            claim=self.claim,
            checks=judge(self.id, [self._hypothesis(data, config, noise) for noise in noises], config.alpha),
            tables=(
                ResultTable("The theoretical bonus, and what the tuned one gives up", header, tuple(rows)),
            ),
            notes=(
                "The talk does not give its beta, so this checks the one derived for this learner, with "
                "exact noise and known rewards. Other claims use the tuned bonus, which learns sooner.",
            ),
        )

    def _hypothesis(self, data: Data, config: ExperimentConfig, noise: str) -> Hypothesis:
        theory = data[noise, "theory"]
        test = share_below(
            "all replannings, steps and agents",
            theory.probed[self.probed] > self.limit,
            _ALLOWED,
            config.alpha,
        )
        return Hypothesis(
            f"{noise}, theoretical bonus",
            f"share of runs that ever fail; claimed below {_ALLOWED:g}",
            [test.only_if(has_learnt(theory, config.alpha))],
            f"It fails in {self._failures(theory)} runs; "
            f"with the tuned bonus, in {self._failures(data[noise, 'tuned'])}.",
        )

    def _failures(self, measured: ArmResult) -> str:
        return f"{(measured.probed[self.probed] > self.limit).sum()} of {measured.arm.seeds}"


_LEMMAS = (
    _Lemma(
        "confidence-set",
        "The confidence set",
        "With chance 1 - alpha / 2, the true theta is within beta of every estimate (Lemma 1).",
        "reach",
        1.0,
        "largest error over beta",
    ),
    _Lemma(
        "optimism",
        "Optimism",
        "Every agent's Q is at least the optimal Q (Lemma 2).",
        "shortfall",
        1e-9,
        "largest Q* - Q",
    ),
)
EXPERIMENTS = tuple(Experiment(lemma.id, _arms, lemma.conclude) for lemma in _LEMMAS)
