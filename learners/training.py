"""The MA-LDP loop and its settings: plan, act, share rewards, release, solve. All runs advance together."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from numbers import Real

import numpy as np

from learners.arrays import Floats, Ints, LearnerError, require_choice, require_count
from learners.consensus import GRAPHS, Consensus
from learners.engines import ENGINES, Epoch
from learners.environment import BatchedEnvironment, Environment
from learners.planning import RULES, ValueFunctions, choose_policy, plan
from learners.randomisers import Calibration
from learners.releases import Aux, term_count
from learners.server import BONUSES, Estimate, Server

MAX_EPISODES = 10**16
_CHECKPOINTS_A_DECADE = 12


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

    def __post_init__(self) -> None:
        require_choice("rule", self.rule, RULES)
        require_choice("way to learn rewards", self.rewards, ("shared", "private", "public"))
        require_choice("graph", self.graph, GRAPHS)
        require_choice("engine", self.engine, ENGINES)
        require_choice("bonus", self.bonus, BONUSES)
        if self.growth is not None and not (isinstance(self.growth, Real) and 1.001 <= self.growth <= 10):
            raise LearnerError(f"growth must be a number from 1.001 to 10, not {self.growth!r}")

    @property
    def replans_every_user(self) -> bool:
        """Whether each user is followed by a new plan, as in the algorithm as written."""
        return self.engine == "episodes" and self.growth is None

    def epoch_lengths(self, episodes: int) -> Iterator[int]:
        """Yield how many users each plan serves, until `episodes` users have come."""
        surplus = 0.0 if self.replans_every_user else (self.growth or 1.05) - 1
        done = 0
        while done < episodes:
            users = min(max(1, round(done * surplus)), episodes - done)
            yield users
            done += users


def checkpoints(episodes: int) -> Ints:
    """Log-spaced episode counts up to `episodes`, with every count up to ten and every power of ten."""
    steps = range(math.ceil(math.log10(episodes) * _CHECKPOINTS_A_DECADE))
    counts = {*range(1, 10), *(round(10 ** (step / _CHECKPOINTS_A_DECADE)) for step in steps)}
    return np.array([*sorted(count for count in counts if count < episodes), episodes], dtype=np.int64)


@dataclass(frozen=True)
class Snapshot:
    """The learner after `episodes` users, as the next user meets it."""

    episodes: int
    estimate: Estimate
    radius: Floats  # (R, H, n): beta
    plan: ValueFunctions
    policy: Ints  # (R, H, S)
    aux: Aux


@dataclass(frozen=True)
class Runs:
    """What `train` returns: the regret of each run, and the state in which it ended.

    Attributes:
        episodes: The checkpoints, about twelve a decade.
        regret: (runs, checkpoints), the exact cumulative regret.
        aux: What each run's last user was given.
        repairs: For each run, the solves in which the noisy matrix had to be made positive definite.

    Example:
        >>> from learners import AddNoise, FixedScale, network
        >>> from madp_audit.mechanisms import Gaussian
        >>> env, noise = network(agents=1, horizon=2), FixedScale(AddNoise(Gaussian(10.0)))
        >>> runs = train([env], noise, Settings(), episodes=10, rng=np.random.default_rng(0))
        >>> runs.episodes.tolist()
        [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]
    """

    episodes: Ints
    regret: Floats
    aux: tuple[Aux, ...]
    repairs: Ints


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
    marks = checkpoints(require_count("episodes", episodes, most=MAX_EPISODES))
    env = BatchedEnvironment(environments)
    # Once glibc has freed a block this large, it stops handing temporaries back to the system between epochs.
    # That can halve the time of `epochs` on 64 seeds, which benchmarks/learner_speed.py measures.
    np.empty(30 * 2**20, dtype=np.uint8)
    learner = _Learner(env, calibration, settings, rng)
    curve = np.empty((env.runs, len(marks)))
    total, done, marked = np.zeros(env.runs), 0, 0
    for users in settings.epoch_lengths(episodes):
        snapshot = learner.replan(done)
        if watch:
            watch(snapshot)
        learner.serve(snapshot, users)
        regret = env.regret(snapshot.policy)
        while marked < len(marks) and marks[marked] <= done + users:
            curve[:, marked] = total + (marks[marked] - done) * regret
            marked += 1
        total, done = total + users * regret, done + users
    return Runs(marks, curve, tuple(map(snapshot.aux.of_run, range(env.runs))), learner.server.repairs)


class _Learner:
    def __init__(
        self, env: BatchedEnvironment, calibration: Calibration, settings: Settings, rng: np.random.Generator
    ) -> None:
        self.env, self.calibration, self.settings, self.rng = env, calibration, settings, rng
        self.model = model = env.model
        self.server = Server(env.runs, model.horizon, model.agents, model.dim)
        self.bonus = BONUSES[settings.bonus](model, calibration)
        known = env.weights if settings.rewards == "public" else np.zeros(env.weights.shape)
        self.consensus = Consensus(model, known[:, None].repeat(model.agents, axis=1), settings.graph, rng)
        self._last_aux: Aux | None = None

    def replan(self, done: int) -> Snapshot:
        variance, weights = self.server.noise_variance, self.consensus.weights
        estimate = self.server.solve(self.bonus.ridge(variance))
        radius = self.bonus.radius(variance, estimate.ridge, done)
        planned = plan(self.model, estimate, radius, weights, centred=self.calibration.centred)
        policy = choose_policy(self.model, planned, self.settings.rule, self.rng)
        return Snapshot(done, estimate, radius, planned, policy, self._aux(planned.values, weights))

    def serve(self, snapshot: Snapshot, users: int) -> None:
        aux, terms = snapshot.aux, term_count(self.model.dim)
        epoch = ENGINES[self.settings.engine](self.env, aux, snapshot.policy, users, self.rng)
        variance = users * np.square(aux.scale) * aux.randomiser.variance(aux.scale > 0)
        self.server.receive(epoch.releases[..., :terms], variance[..., :terms].max(axis=-1))
        if self.settings.rewards == "shared":
            self._share_rewards(epoch, snapshot.policy, users)
        elif self.settings.rewards == "private":
            steps = float(users * self.model.horizon)
            gradients = epoch.releases[..., terms:].sum(axis=1) / steps
            spread = variance[..., terms:].sum(axis=1).max(axis=(1, 2)) / steps**2
            self.consensus.learn_from_releases(gradients, spread)

    def _aux(self, values: Floats, weights: Floats) -> Aux:
        model, private, last = self.model, self.settings.rewards == "private", self._last_aux
        scale = np.empty((*values.shape[:-1], term_count(model.dim) + private * model.reward_dim))
        if last is None or private:
            scale[:] = self.calibration.scale(model, values, weights if private else None)
        else:
            # Sizing the noise can be the dearest step, so a run whose V has not changed keeps its scale.
            scale[:], changed = last.scale, (values != last.values).any(axis=(1, 2, 3))
            if changed.any():
                scale[changed] = self.calibration.scale(model, values[changed], None)
        step_size = self.consensus.step_size
        self._last_aux = Aux(model, values, weights, step_size, scale, self.calibration.randomiser, private)
        return self._last_aux

    def _share_rewards(self, epoch: Epoch, policy: Ints, users: int) -> None:
        if self.settings.replans_every_user and epoch.trajectory:
            self.consensus.learn_stepwise(epoch.trajectory)
            return
        model, runs = self.model, self.env.runs
        self.consensus.learn_in_batch(
            model.reward_features[np.arange(model.states), policy].reshape(runs, -1, model.reward_dim),
            self.env.rewards_under(policy).reshape(runs, -1, model.agents),
            epoch.visits.reshape(runs, -1) / (users * model.horizon),
        )
