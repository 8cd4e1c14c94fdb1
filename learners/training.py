"""The MA-LDP loop and its settings: plan, act, share rewards, release, solve. All runs advance together."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from numbers import Real

import numpy as np

from learners.arrays import Floats, Ints, LearnerError, require_choice, require_count
from learners.consensus import GRAPHS, REWARD_UPDATES, GradientConsensus
from learners.engines import ENGINES, Epoch
from learners.environment import BatchedEnvironment, Environment
from learners.model import Model, require_tractable
from learners.planning import RULES, ValueFunctions, choose_policy, plan
from learners.randomisers import AddNoise, Calibration, NoNoise, Rng
from learners.releases import Aux, reward_term_count, term_count
from learners.server import BONUSES, Estimate, Server
from learners.simulation import MAX_EPISODES, Cohort, Runs, serve_users

TRUSTS = ("local", "aggregated")
# Noise that is added once an epoch is best spread over long epochs.
_GROWTH = {"local": 1.05, "aggregated": 1.5}


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The choices that make up one learner, apart from its environment and its noise.

    Args:
        rule: How each agent acts. "joint" is its part of the joint action that it thinks best, "max-min"
            the action with the best worst case, "common" its part of the best by the mean of all agents' Q,
            and "random" a control.
        rewards: How the mean reward is learnt: "shared" without noise, "private" inside the release, or
            "public" and known in advance.
        graph: Who averages reward parameters with whom: "random", "ring" or "disconnected".
        engine: "episodes" plays every user. "epochs" draws the sum of all users between two plans at once.
        growth: Replan when the number of users has grown by this factor, from 1.001 to 10. None means after
            every user for "episodes", and 1.05 for "epochs".
        bonus: The radius of optimism: "tuned", which learns sooner, or "theory", which is proved.
        reward_update: "optimistic" is least squares with a bonus that explores unknown rewards. "gradient"
            is the talk's update, which does not explore and can stay on a bad action.
        trust: With "local", each user adds noise. With "aggregated", a trusted party adds it once to each
            epoch's sum, which gives joint DP and not local DP; the default `growth` is then 1.5.
        batch: The fewest users that a plan serves.

    Example:
        >>> list(Settings(growth=2.0).epoch_lengths(10))
        [1, 1, 2, 4, 2]
    """

    rule: str = "joint"
    rewards: str = "shared"
    graph: str = "random"
    engine: str = "epochs"
    growth: float | None = None
    bonus: str = "tuned"
    reward_update: str = "optimistic"
    trust: str = "local"
    batch: int = 1

    def __post_init__(self) -> None:
        require_choice("rule", self.rule, RULES)
        require_choice("way to learn rewards", self.rewards, ("shared", "private", "public"))
        require_choice("graph", self.graph, GRAPHS)
        require_choice("engine", self.engine, ENGINES)
        require_choice("bonus", self.bonus, BONUSES)
        require_choice("reward update", self.reward_update, REWARD_UPDATES)
        require_choice("trust", self.trust, TRUSTS)
        require_count("batch", self.batch, most=MAX_EPISODES)
        if self.growth is not None and not (isinstance(self.growth, Real) and 1.001 <= self.growth <= 10):
            raise LearnerError(f"growth must be a number from 1.001 to 10, not {self.growth!r}")

    @property
    def replans_every_user(self) -> bool:
        """Whether each user is followed by a new plan, as in the algorithm as written."""
        return self.engine == "episodes" and self.growth is None and self.trust == "local" and self.batch == 1

    @property
    def reward_gram(self) -> bool:
        """Whether a release holds psi psi^T."""
        return self.rewards == "private" and self.reward_update == "optimistic"

    def epoch_length(self, done: int) -> int:
        """How many users the plan serves that follows `done` users."""
        surplus = 0.0 if self.replans_every_user else (self.growth or _GROWTH[self.trust]) - 1
        return max(self.batch, round(done * surplus))

    def epoch_lengths(self, episodes: int) -> Iterator[int]:
        """Yield how many users each plan serves, until `episodes` users have come."""
        done = 0
        while done < episodes:
            users = min(self.epoch_length(done), episodes - done)
            yield users
            done += users


@dataclass(frozen=True)
class Snapshot:
    """The learner after `episodes` users, as the next user meets it."""

    episodes: int
    estimate: Estimate
    radius: Floats  # (R, H, n): beta
    plan: ValueFunctions
    policy: Ints  # (R, H, S)
    aux: Aux


def train(
    environments: Sequence[Environment],
    calibration: Calibration,
    settings: Settings,
    *,
    episodes: int,
    rng: np.random.Generator,
    watch: Callable[[Snapshot], None] | None = None,
) -> Runs:
    """Train MA-LDP with noise that you size yourself, in one independent run for each environment.

    Args:
        environments: One for each run. They must share one model.
        calibration: What noise to add, such as `FixedScale(AddNoise(noise))`.
        settings: The learner's other choices.
        episodes: How many users each run serves, up to 1e16.
        rng: Draws the users, the noise, the graphs and the ties.
        watch: Called at each replanning with a snapshot of the estimates, the policy and `aux`.

    Returns:
        The `Runs`, with their regret.

    Example:
        >>> from learners import AddNoise, FixedScale, network
        >>> from madp_audit.mechanisms import Gaussian
        >>> env, noise = network(agents=1, horizon=2), FixedScale(AddNoise(Gaussian(10.0)))
        >>> runs = train([env], noise, Settings(), episodes=10, rng=np.random.default_rng(0))
        >>> runs.regret.shape
        (1, 10)
    """
    env = BatchedEnvironment(environments)
    known = env.weights if settings.rewards == "public" else None
    learner = MaLdp(env.model, calibration, settings, env.runs, rng, known, watch)
    runs = serve_users(env, learner, episodes, rng)
    last = learner.snapshot.aux
    return replace(runs, aux=tuple(map(last.of_run, range(env.runs))), repairs=learner.server.repairs)


def make_aux(
    model: Model,
    calibration: Calibration,
    settings: Settings,
    values: Floats,
    weights: Floats,
    step_size: float = 1.0,
    last: Aux | None = None,
) -> Aux:
    """Size the noise for these value functions and weights, which have a leading axis of runs."""
    private = settings.rewards == "private"
    width = term_count(model.dim) + private * reward_term_count(model, settings.reward_gram)
    scale = np.empty((*values.shape[:-1], width))
    if last is None or private:
        scale[:] = calibration.scale(model, values, weights if private else None)
    else:
        # Sizing the noise can be the dearest step, so a run whose V has not changed keeps its scale.
        scale[:], changed = last.scale, (values != last.values).any(axis=(1, 2, 3))
        if changed.any():
            scale[changed] = calibration.scale(model, values[changed], None)
    return Aux(
        model, values, weights, step_size, scale, calibration.randomiser, private, settings.reward_gram
    )


def without_noise(aux: Aux) -> Aux:
    """What a user is given who trusts the aggregator: the same statistic, on the same grid."""
    if not isinstance(aux.randomiser, AddNoise):
        raise LearnerError("only additive noise can be added once to an epoch's sum")
    return replace(aux, randomiser=AddNoise(NoNoise(), aux.randomiser.snap))


class MaLdp:
    """MA-LDP as a `Learner`. `known` (R, P) holds the reward parameters, if they are public."""

    snapshot: Snapshot

    def __init__(
        self,
        model: Model,
        calibration: Calibration,
        settings: Settings,
        runs: int,
        rng: np.random.Generator,
        known: Floats | None = None,
        watch: Callable[[Snapshot], None] | None = None,
    ) -> None:
        require_tractable(model.states, model.joint_actions, model.dim, model.horizon)
        self.model, self.calibration, self.settings, self.rng = model, calibration, settings, rng
        self.server = Server(runs, model.horizon, model.agents, model.dim)
        self.bonus = BONUSES[settings.bonus](model, calibration)
        update = REWARD_UPDATES[settings.reward_update] if known is None else GradientConsensus
        weights = np.zeros((runs, model.reward_dim)) if known is None else known
        self.consensus = update(model, weights[:, None].repeat(model.agents, axis=1), settings.graph, rng)
        self.done, self._watch = 0, watch
        self._last_aux: Aux | None = None

    def plan(self) -> tuple[Ints, int]:
        model, variance, weights = self.model, self.server.noise_variance, self.consensus.weights
        estimate = self.server.solve(self.bonus.ridge(variance))
        radius = self.bonus.radius(variance, estimate.ridge, self.done)
        optimism = self.consensus.optimism()
        planned = plan(model, estimate, radius, weights, optimism, centred=self.calibration.centred)
        policy = choose_policy(model, planned, self.settings.rule, self.rng)
        step_size = self.consensus.step_size
        self._last_aux = aux = make_aux(
            model, self.calibration, self.settings, planned.values, weights, step_size, self._last_aux
        )
        self.snapshot = Snapshot(self.done, estimate, radius, planned, policy, aux)
        if self._watch:
            self._watch(self.snapshot)
        return policy, self.settings.epoch_length(self.done)

    def greedy_policy(self) -> Ints:
        """(R, H, S): the best policy by the mean of the agents' estimates, with no bonus."""
        estimate = self.server.solve(self.bonus.ridge(self.server.noise_variance))
        radius, centred = np.zeros(estimate.ridge.shape), self.calibration.centred
        planned = plan(self.model, estimate, radius, self.consensus.weights, None, centred=centred)
        return choose_policy(self.model, planned, "common", self.rng)

    def learn(self, cohort: Cohort) -> None:
        aux, users, env = self.snapshot.aux, int(cohort.users[0]), cohort.simulator
        given = without_noise(aux) if self.settings.trust == "aggregated" else aux
        epoch = ENGINES[self.settings.engine](env, given, cohort.policy, users, self.rng)
        self.receive(aux, epoch.releases, users, self.rng)
        if self.settings.rewards == "shared":
            self._share_rewards(env, epoch, cohort.policy, users)

    def receive(self, aux: Aux, sums: Floats, users: int, rng: Rng) -> None:
        """Learn from the summed releases of an epoch. If they are trusted, `rng` draws their noise here."""
        live, terms, draws = aux.scale > 0, term_count(self.model.dim), users
        if self.settings.trust == "aggregated":
            sums, draws = aux.scale * aux.randomiser(sums * aux.inverse_scale, live, rng), 1
        variance = draws * np.square(aux.scale) * aux.randomiser.variance(live)
        self.server.receive(sums[..., :terms], variance[..., :terms].max(axis=-1))
        if aux.private_rewards:
            self.consensus.learn_from_releases(sums[..., terms:], variance[..., terms:], users)
        self.done += users

    def _share_rewards(self, env: BatchedEnvironment, epoch: Epoch, policy: Ints, users: int) -> None:
        if self.settings.replans_every_user and epoch.trajectory:
            self.consensus.learn_stepwise(epoch.trajectory)
            return
        model, runs = self.model, env.runs
        features = model.psi[np.arange(model.horizon)[:, None], np.arange(model.states), policy]
        self.consensus.learn_in_batch(
            features.reshape(runs, -1, model.reward_dim),
            env.rewards_under(policy).reshape(runs, -1, model.agents),
            epoch.visits.reshape(runs, -1).astype(np.float64),
            users,
        )
