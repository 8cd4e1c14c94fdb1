"""What to train: a learner, its noise and privacy target, and an environment."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from learners import Environment, Learner, Model, Settings
from learners.arrays import Floats
from learners.ldp_obi import LdpObi
from learners.model import require_tractable
from learners.pooled import Pooled
from learners.surveys import Channel, SurveyLearner
from madp_audit.claims import ApproximateDP
from madp_audit.errors import UsageError, unknown_name
from madp_audit.maldp.calibration import Calibrated, calibrate_channel, calibrate_learner
from madp_audit.maldp.environments import SIZES, as_usage_errors, make_environment
from madp_audit.mechanisms import Noise

SURVEY_LEARNERS: dict[str, type[SurveyLearner]] = {"pooled": Pooled, "ldp-obi": LdpObi}
LEARNERS = ("ma-ldp", *SURVEY_LEARNERS)
_LOCAL_NOISES = {"pooled": "privunit", "ldp-obi": "laplace"}
_ONLY_MA_LDP = ("calibration", "gamma", "rule", "graph", "bonus", "reward_update")
_NOT_FOR_YOUR_OWN = ("noise", "epsilon", "delta", "rewards", "trust", "engine", "growth", "batch")

JOINT_DP = (
    "This is joint DP, not local DP: users send their statistics without noise, and whoever sums them is "
    "trusted to add noise once to each epoch's sum."
)
SHARED_REWARDS = (
    "Rewards were shared without noise, so a user's total privacy loss is infinite; "
    "private or public rewards make it finite."
)


@dataclass(frozen=True, kw_only=True)
class Setup:
    """What to train: the learner, its noise and privacy target, and the environment.

    The defaults are the reference instance at (1, 1e-5). A size that is None takes the environment's default.

    Args:
        learner: "ma-ldp"; "pooled", which needs far fewer users; or "ldp-obi", the tabular baseline. For one
            of your own, give a function of (model, runs, rng) that returns a `learners.Learner`.
        trust: With "local", each user adds noise. With "aggregated", a trusted party adds it once to each
            epoch's sum, which gives joint DP and not local DP.
        noise: "gaussian", "laplace", "uniform", "bounded-laplace", "discrete-laplace", "discrete-gaussian" or
            "none"; a `Noise`, whose scale is calibrated; for MA-LDP "piecewise" or "randomized-response";
            for the others "privunit". "auto" is "privunit" for a local "pooled", "laplace" for a local
            "ldp-obi", and else "gaussian".
        epsilon: The target for all that one user releases in one episode. Uniform noise ignores it.
        delta: The target's delta. Noises that give pure DP ignore it.
        calibration: "exact" is the least noise that the accountant proves enough. "textbook" follows the
            talk that introduced MA-LDP, and its claim may be false.
        gamma: Gives "bounded-laplace" the talk's bound, scale^gamma, and its false claim of (epsilon, 0).
        env: "network", "hard-to-learn", "coordination", "riverswim" or "two-arms"; "gymnasium:ID"; the name
            of a .json or .npz file of tables; or your own `learners.Environment`.
        agents: How many agents the network has.
        nodes: How many nodes lie between the network's entry and its goal, or how long the river is.
        dim: The transition features of each agent.
        horizon: The steps in an episode.
        hard_for: The number of episodes that sets the gap of "hard-to-learn". By default it is the run's.
        step_rewards: Whether the network's rewards depend on the step.
        rule: How MA-LDP's agents act: "joint", "max-min", "common" or "random".
        rewards: "shared" without noise, "private" inside the budget, or "public" and known in advance.
            Only MA-LDP can share them, and "auto" is "shared" for it and "private" for the others.
        reward_update: MA-LDP's "optimistic" least squares, which explores, or the talk's "gradient" steps.
        graph: Who averages reward parameters with whom: "random", "ring" or "disconnected".
        engine: "episodes" plays every user. "epochs" draws the sum of all users between two plans at once.
        growth: Replan when the number of users has grown by this factor. None means the learner's own
            schedule, which for a local MA-LDP is 1.05, or after every user with the engine "episodes".
        batch: The fewest users that a plan serves.
        bonus: The radius of optimism: "tuned", which learns sooner, or "theory", which is proved.

    Example:
        >>> Setup(noise="laplace", agents=3).environment(seed=0, index=0).model.states
        27
    """

    learner: str | Callable[[Model, int, np.random.Generator], Learner] = "ma-ldp"
    trust: str = Settings.trust
    noise: str | Noise = "auto"
    epsilon: float = 1.0
    delta: float = 1e-5
    calibration: str = "exact"
    gamma: float | None = None
    env: str | Environment = "network"
    agents: int | None = None
    nodes: int | None = None
    dim: int | None = None
    horizon: int | None = None
    hard_for: int | None = None
    step_rewards: bool = False
    rule: str = Settings.rule
    rewards: str = "auto"
    reward_update: str = Settings.reward_update
    graph: str = Settings.graph
    engine: str = Settings.engine
    growth: float | None = Settings.growth
    batch: int = Settings.batch
    bonus: str = Settings.bonus

    def __post_init__(self) -> None:
        if not isinstance(self.learner, str):
            return
        if self.noise == "auto":
            local = _LOCAL_NOISES.get(self.learner) if self.trust == "local" else None
            object.__setattr__(self, "noise", local or "gaussian")
        if self.rewards == "auto":
            object.__setattr__(self, "rewards", "shared" if self.learner == "ma-ldp" else "private")

    @property
    def privacy(self) -> str:
        """The kind of guarantee that its noise gives: "local DP" or "joint DP"."""
        return "joint DP" if self.trust == "aggregated" else "local DP"

    @property
    def caveats(self) -> tuple[str, ...]:
        """What anyone must be told along with a guarantee for this setup's releases."""
        return (JOINT_DP,) * (self.trust == "aggregated") + (SHARED_REWARDS,) * (self.rewards == "shared")

    def settings(self) -> Settings:
        """The learner's choices, as `learners.train` takes them."""
        if callable(self.learner):
            self._require_defaults("a learner of your own", (*_ONLY_MA_LDP, *_NOT_FOR_YOUR_OWN))
            return Settings()
        if self.learner not in LEARNERS:
            raise unknown_name("learner", str(self.learner), LEARNERS)
        if self.learner != "ma-ldp":
            self._require_defaults(self.learner, _ONLY_MA_LDP)
            if self.rewards == "shared":
                raise UsageError(f"{self.learner} never shares rewards without noise; use private or public")
        with as_usage_errors():
            return Settings(**{field.name: getattr(self, field.name) for field in fields(Settings)})

    def environment(self, seed: int, index: int) -> Environment:
        """The environment of run `index` under `seed`. Setups that differ only in the learner share it."""
        sizes = {name: size for name in SIZES if (size := getattr(self, name)) is not getattr(Setup, name)}
        return make_environment(self.env, sizes, seed, index)

    def calibrated(self, model: Model) -> Calibrated:
        """Size the noise for `model`, and say what is claimed for it and whether that is proved."""
        settings, target = self.settings(), ApproximateDP(self.epsilon, self.delta)
        private, aggregated = self.rewards == "private", self.trust == "aggregated"
        if not isinstance(self.learner, str):
            return Calibrated(None, None, proved=False)
        if aggregated and self.noise in ("privunit", "piecewise", "randomized-response"):
            raise UsageError(f"{self.noise} randomises one user; aggregated trust needs noise that is added")
        with as_usage_errors():
            if self.learner in SURVEY_LEARNERS:
                width = SURVEY_LEARNERS[self.learner].width(model, private)
                return calibrate_channel(self.noise, target, width, aggregated=aggregated)
            require_tractable(model.states, model.joint_actions, model.dim, model.horizon)
        return calibrate_learner(
            model,
            self.noise,
            self.calibration,
            target,
            gamma=self.gamma,
            private_rewards=private,
            reward_gram=settings.reward_gram,
        )

    def to_json(self) -> dict[str, Any]:
        """The fields as JSON values, with a name in place of a learner, noise or environment of your own."""
        described = {field.name: getattr(self, field.name) for field in fields(self)}
        described["noise"] = self.noise if isinstance(self.noise, str) else self.noise.name
        return described | {
            key: "custom" for key in ("learner", "env") if not isinstance(described[key], str)
        }

    def _require_defaults(self, learner: str, names: tuple[str, ...]) -> None:
        for name in names:
            if getattr(self, name) != getattr(Setup, name):
                raise UsageError(f"{learner} takes no {name.replace('_', '-')}")


def survey_learner(
    setup: Setup, model: Model, channel: Channel, runs: int, rng: np.random.Generator, rewards: Floats | None
) -> SurveyLearner:
    """The setup's `pooled` or `ldp-obi`. It is told the mean `rewards` (R, H, S, A) if they are public."""
    known, each_user = rewards if setup.rewards == "public" else None, setup.engine == "episodes"
    kind = SURVEY_LEARNERS[str(setup.learner)]
    return kind(
        model, channel, runs, rng, known, growth=setup.growth, batch=setup.batch, play_each_user=each_user
    )


def release_name(code: str, caveats: tuple[str, ...]) -> str:
    """The name of an audit target, which stands beside the verdict and so carries its caveats in short."""
    labels = {JOINT_DP: "joint DP", SHARED_REWARDS: "shared rewards make a user's total loss infinite"}
    return f"{code} ({'; '.join(labels[each] for each in caveats)})" if caveats else code
