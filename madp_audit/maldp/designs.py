"""A user's own setting for the report and the theorem checks."""

import shlex
from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from itertools import product
from typing import Any

from learners import Environment
from learners.arrays import require_count
from learners.simulation import MAX_EPISODES
from madp_audit.claims import ApproximateDP
from madp_audit.errors import UsageError, unknown_name
from madp_audit.maldp.calibration import CHANNEL_NOISES, NOISES
from madp_audit.maldp.environments import SIZES, as_usage_errors
from madp_audit.maldp.setups import Setup
from madp_audit.maldp.training import MAX_SEEDS
from madp_audit.text import exact_text

MAX_GRID = 16
GRIDS = ("epsilon", "noise", "learner", "trust")
_NOISES = tuple(noise for noise in dict.fromkeys((*NOISES, *CHANNEL_NOISES)) if noise != "none")


@dataclass(frozen=True, kw_only=True)
class Design:
    """The setting of a study. What is left out is as in the reference study.

    Args:
        epsilon: One value, or a grid of up to 16.
        delta: The target's delta.
        noise: The name of a noise, or several.
        learner: "ma-ldp", "pooled" or "ldp-obi", or several.
        trust: "local" or "aggregated", or both.
        rewards: "shared", "private" or "public".
        env: As for `Setup`.
        agents, nodes, dim, horizon, hard_for, step_rewards: The environment's sizes, as for `Setup`.
        episodes: The most users that any learner is trained on, from 1e6 to 1e16.
        seeds: The independent runs of each learner, at least 4.

    Example:
        >>> Design(epsilon=[2, 0.5], learner="pooled", env="riverswim").flags()
        '--epsilon 0.5 --epsilon 2 --learner pooled --env riverswim'
    """

    epsilon: Any = ()
    delta: float = Setup.delta
    noise: Any = ()
    learner: Any = ()
    trust: Any = ()
    rewards: str = Setup.rewards
    env: str | Environment = Setup.env
    agents: int | None = None
    nodes: int | None = None
    dim: int | None = None
    horizon: int | None = None
    hard_for: int | None = None
    step_rewards: bool = False
    episodes: int | None = None
    seeds: int | None = None

    def __post_init__(self) -> None:
        for name in GRIDS:
            given = getattr(self, name)
            values = tuple(given) if isinstance(given, Iterable) and not isinstance(given, str) else (given,)
            if name == "epsilon":
                values = tuple(sorted(ApproximateDP(each, self.delta).epsilon for each in values))
            object.__setattr__(self, name, tuple(dict.fromkeys(values)))
        ApproximateDP(1.0, self.delta)
        if len(self.epsilon) > MAX_GRID or 0 in self.epsilon:
            raise UsageError(f"a study takes up to {MAX_GRID} values of epsilon, each above 0")
        for noise in self.noise:
            if noise not in _NOISES:
                raise unknown_name("noise for a study", str(noise), _NOISES)
        with as_usage_errors():
            for name, least, most in (("episodes", 10**6, MAX_EPISODES), ("seeds", 4, MAX_SEEDS)):
                if getattr(self, name) is not None:
                    require_count(name, getattr(self, name), least, most)
        for learner, trust in product(self.learner or ["ma-ldp"], self.trust or ["local"]):
            self.setup(learner=learner, trust=trust).settings()

    @property
    def is_reference(self) -> bool:
        """Whether this is the reference study, with any number of seeds."""
        return replace(self, seeds=None) == Design()

    def setup(self, **choices: Any) -> Setup:
        """A setup in this environment and at this delta, with the other `choices` given."""
        shared = {name: getattr(self, name) for name in ("delta", "rewards", "env", *SIZES)}
        return Setup(**shared | choices)

    def flags(self) -> str:
        """The options of `report` and `theorems` that give this design."""
        words = []
        for name, value in self.to_json().items():
            if getattr(self, name) != getattr(Design, name):
                for each in value if isinstance(value, list) else [value]:
                    text = exact_text(each) if isinstance(each, float) else str(each)
                    words += [f"--{name.replace('_', '-')}", *([] if each is True else [text])]
        return shlex.join(words)

    def to_json(self) -> dict[str, Any]:
        """The fields as JSON values, with "custom" in place of an environment of your own."""
        described = {field.name: getattr(self, field.name) for field in fields(self)}
        described |= {name: list(described[name]) for name in GRIDS}
        return described | ({} if isinstance(self.env, str) else {"env": "custom"})


def instance_text(setup: Setup) -> str:
    """The environment of a setup in words."""
    model = setup.environment(0, 0).model
    name = setup.env if isinstance(setup.env, str) else "your environment"
    return (
        f"{'the network' if name == 'network' else name} "
        f"with {model.agents} agent{'s' * (model.agents > 1)}, "
        f"{model.states} state{'s' * (model.states > 1)}, D = {model.dim} and H = {model.horizon}"
    )
