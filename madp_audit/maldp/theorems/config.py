"""What the experiments are run on: the setting, the effort, and how many users each learner needs."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import product
from typing import Any, TypeVar

from learners.simulation import MAX_EPISODES
from madp_audit.maldp.calibration import CALIBRATIONS, CHANNEL_NOISES, NOISES, TALK_NOISES
from madp_audit.maldp.designs import Design
from madp_audit.maldp.theorems.arms import Arm, Data
from madp_audit.maldp.theorems.results import Topic
from madp_audit.maldp.training import users_to_learn

Choice = TypeVar("Choice")
# A recipe is one of MA-LDP's calibrations, or the name of another learner or trust.
Variant = tuple[str, str]  # recipe, noise

# Where the reference learners at epsilon = 1 have lost most, but not all, of random play's regret.
_MIDWAY = {"textbook": round(10**11.5), "exact": round(10**6.5)}
_MIDWAY_SHARE = 0.25
_BATCHES_TO_MIDWAY = 30_000
_ADDED_NOISES = tuple(noise for noise in NOISES if noise in CHANNEL_NOISES)


@dataclass(frozen=True)
class ExperimentConfig:
    """How much effort the experiments spend, on what, and the error rate of each claim.

    `pilots` holds a few runs of each variant in a user's own setting. They only choose where to look.
    """

    quick: bool
    alpha: float
    design: Design = field(default_factory=Design)
    pilots: Data = field(default_factory=dict)

    def pick(self, *, full: Choice, quick: Choice) -> Choice:
        return quick if self.quick else full

    @property
    def reference(self) -> bool:
        return self.design.is_reference

    @property
    def seeds(self) -> int:
        return self.pick(full=64, quick=16)

    @property
    def growth(self) -> float:
        return self.pick(full=1.15, quick=1.5)

    @property
    def most_episodes(self) -> int:
        return self.design.episodes or MAX_EPISODES

    @property
    def epsilons(self) -> tuple[float, ...]:
        given = self.design.epsilon or (1.0,)
        return given if len(given) > 1 else (given[0] / 4, given[0], given[0] * 4)

    @property
    def epsilon(self) -> float:
        """The one at which learners are compared that do not differ in it."""
        return self.epsilons[len(self.epsilons) // 2]

    @property
    def recipes(self) -> dict[str, dict[str, str]]:
        recipes = {}
        for learner, trust in product(self.design.learner or ["ma-ldp"], self.design.trust or ["local"]):
            if (learner, trust) != ("ma-ldp", "local"):
                name = learner if trust == "local" else f"{learner}, aggregated (joint DP)"
                recipes[name] = {"learner": learner, "trust": trust}
                continue
            for calibration in ("exact",) if self.design.rewards == "private" else ("textbook", "exact"):
                recipes[calibration] = {"calibration": calibration}
        return recipes

    def variants(self, usual: Iterable[str]) -> list[Variant]:
        """Each recipe with the user's noises that it takes. Without any, MA-LDP gets the `usual` ones."""
        variants = []
        allowed: tuple[str, ...]
        for recipe, choices in self.recipes.items():
            if recipe in CALIBRATIONS:
                noises, allowed = usual, TALK_NOISES if recipe == "textbook" else NOISES
            else:
                noises = [str(self.design.setup(**choices).noise)]
                allowed = CHANNEL_NOISES if choices["trust"] == "local" else _ADDED_NOISES
            variants += [(recipe, noise) for noise in self.design.noise or noises if noise in allowed]
        return variants

    def has(self, *variants: Variant) -> bool:
        return set(variants) <= set(self.variants(TALK_NOISES))

    def midway(self, recipe: str, noise: str) -> int:
        """A checkpoint at which this learner has lost most, but not all, of random play's regret."""
        if self.reference:
            return _MIDWAY[recipe]
        pilot = self.pilots[recipe, noise]
        level = _MIDWAY_SHARE * pilot.random_regret.mean()
        needed = users_to_learn(pilot.episodes, pilot.regret.mean(axis=0) / pilot.episodes, level)
        halves = min(round(2 * math.log10(needed or MAX_EPISODES)), int(2 * math.log10(self.most_episodes)))
        return round(10 ** (max(halves, 4) / 2))

    def after(self, recipe: str, noise: str, decades: float) -> int:
        """The power of ten that lies so many `decades` past `midway`, as far as the limit allows."""
        wanted = math.ceil(math.log10(self.midway(recipe, noise)) + decades - 0.01)
        return int(10 ** min(wanted, int(math.log10(self.most_episodes))))

    def arm(
        self, episodes: int, *, recipe: str = "", seeds: int | None = None, probe: str = "", **choices: Any
    ) -> Arm:
        """MA-LDP learns its rewards by the talk's own update, unless the `choices` say otherwise."""
        choices = {"epsilon": self.epsilon, **(self.recipes[recipe] if recipe else {}), **choices}
        if choices.get("learner", "ma-ldp") == "ma-ldp":
            growth = self.growth if choices.get("trust", "local") == "local" else None
            choices = {"growth": growth, "reward_update": "gradient", **choices}
        if self.reference and choices.get("noise") != "none":
            # Nothing is learnt from so few users, and planning for them would take half of the time.
            midway = _MIDWAY[choices.get("calibration", "exact")]
            choices = {"batch": max(min(episodes, midway) // _BATCHES_TO_MIDWAY, 1), **choices}
        return Arm(self.design.setup(**choices), episodes, self.design.seeds or seeds or self.seeds, probe)

    def pilot_arms(self) -> dict[Variant, Arm]:
        if self.reference:
            return {}
        variants = [
            *self.variants(TALK_NOISES),
            *((each, "none") for each in self.recipes if each in CALIBRATIONS),
        ]
        # A pilot has a probe's name of its own, and so users and noise of its own.
        return {
            (recipe, noise): Arm(
                self.arm(1, recipe=recipe, noise=noise).setup, self.most_episodes, 4, "pilot"
            )
            for recipe, noise in variants
        }


@dataclass(frozen=True)
class Experiment:
    """`arms` names what to train, before anything is seen. `conclude` gets results under the same keys.

    An experiment has no arms in a setting that it does not apply to.
    """

    id: str
    arms: Callable[[ExperimentConfig], Mapping[Any, Arm]]
    conclude: Callable[[Data, ExperimentConfig], Topic]
