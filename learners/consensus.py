"""Learning the mean reward from private rewards: a step by each agent, then averaging with neighbours."""

import math
from typing import ClassVar

import numpy as np

from learners.arrays import Bools, Floats, Shape
from learners.environment import Trajectory
from learners.model import Model
from learners.releases import reward_gradients

GRADIENT_ROUNDS = 4
AVERAGING_ROUNDS = 8
_DECAY, _DECAY_STARTS = 0.6, 100
_TOLERATED_VARIANCE = 0.1


def gradient_step(weights: Floats, features: Floats, rewards: Floats, step_size: float) -> Floats:
    """(n, P): what the agents tell their neighbours after one step, from psi (P,) and their rewards (n,)."""
    return weights + step_size * reward_gradients(weights, features[..., None], rewards[..., None])[..., 0]


class GradientConsensus:
    """The talk's update of each agent's reward parameters, `weights` (R, n, P): gradient steps alone.

    Nothing makes it try a reward that it has not seen, so it can stay on a bad action for ever.
    """

    STATE: ClassVar[tuple[str, ...]] = ("weights", "_rounds")

    def __init__(self, model: Model, weights: Floats, graph: str, rng: np.random.Generator) -> None:
        self.weights = weights
        self._model, self._graph, self._rng = model, graph, rng
        self._rounds = 0
        # The inverse of the largest curvature, so that no step overshoots.
        self._first_step = 1 / (float(np.square(model.reward_features).sum(axis=-1).max()) or 1.0)

    @property
    def step_size(self) -> float:
        return self._first_step / (1 + self._rounds / _DECAY_STARTS) ** _DECAY

    def optimism(self) -> Floats | None:
        """(R, H, A, S): the bonus on each reward, or None if there is none."""
        return None

    def learn_stepwise(self, trajectory: Trajectory) -> None:
        """Apply the update after each step of one user of each run."""
        features = self._features_along(trajectory)
        for step, mixing in enumerate(self._mixings(self._model.horizon)):
            rewards = trajectory.rewards[:, step]
            self._average(gradient_step(self.weights, features[:, step], rewards, self.step_size), mixing)

    def learn_in_batch(self, features: Floats, rewards: Floats, visits: Floats, users: int) -> None:
        """A fixed number of rounds on an epoch's mean gradient.

        features (R, X, P) and rewards (R, X, n) are those of X steps, which were made `visits` (R, X) times.
        """
        weighted = features * (visits / (users * self._model.horizon))[..., None]
        curvature, pull = features.swapaxes(1, 2) @ weighted, rewards.swapaxes(1, 2) @ weighted
        mixings = self._mixings(GRADIENT_ROUNDS + AVERAGING_ROUNDS)
        for mixing in mixings[:GRADIENT_ROUNDS]:
            self._average(self.weights + self.step_size * (pull - self.weights @ curvature), mixing)
        self._settle(mixings[GRADIENT_ROUNDS:])

    def learn_from_releases(self, sums: Floats, variances: Floats, users: int) -> None:
        """One step along the noisy mean gradients, shortened while their variance is large.

        `sums` (R, H, n, C) is the rewards' part of an epoch's releases, whose noise has the `variances`.
        """
        steps = float(users * self._model.horizon)
        gradients, variance = sums.sum(axis=1) / steps, variances.sum(axis=1).max(axis=(1, 2)) / steps**2
        mixings = self._mixings(1 + AVERAGING_ROUNDS)
        step_sizes = self.step_size / (1 + variance[:, None, None] / _TOLERATED_VARIANCE)
        self._average(self.weights + step_sizes * gradients, mixings[0])
        self._settle(mixings[1:])

    def _features_along(self, trajectory: Trajectory) -> Floats:
        return self._model.psi[np.arange(self._model.horizon), trajectory.states[:, :-1], trajectory.actions]

    def _mixings(self, rounds: int) -> Floats:
        return mixing_matrices(self._graph, self._model.agents, (rounds, len(self.weights)), self._rng)

    def _average(self, messages: Floats, mixing: Floats) -> None:
        self.weights = mixing @ messages
        self._rounds += 1

    def _settle(self, mixings: Floats) -> None:
        for mixing in mixings:
            self.weights = mixing @ self.weights


class OptimisticConsensus(GradientConsensus):
    """Least squares with a bonus for rewards that have seldom been seen.

    Every agent knows the summed psi psi^T, exactly or from the releases. Each sums psi r over its own
    rewards, and averages that sum with its neighbours'.
    """

    STATE = ("weights", "_gram", "_moments", "_variance", "_users")
    NOISE_RIDGE, NOISE_RADIUS, RADIUS = 2.0, 1.0, 0.5

    def __init__(self, model: Model, weights: Floats, graph: str, rng: np.random.Generator) -> None:
        super().__init__(model, weights, graph, rng)
        runs, _, dim = weights.shape
        self._gram, self._moments = np.zeros((runs, dim, dim)), np.zeros(weights.shape)
        self._variance, self._users = np.zeros(runs), 0
        steps = model.psi if model.step_rewards else model.psi[:1]
        self._features, self._kinds = np.unique(steps.reshape(-1, dim), axis=0, return_inverse=True)
        self._prior = np.linalg.lstsq(self._features, np.full(len(self._features), 0.5), rcond=None)[0]
        # The norm of the matrix noise grows with the root of the entries in its fullest row.
        self._fullest_row = np.bincount(np.concatenate(model.reward_pairs)).max() - 1
        self._solve()

    def optimism(self) -> Floats:
        """(R, H, A, S): the bonus on each reward. Its parts cover the noise and ridge, and the users."""
        model, solved = self._model, self._features @ self._inverse()
        noise = self.NOISE_RADIUS * self._ridge()[:, None] * np.linalg.norm(solved, axis=-1)
        sampling = self.RADIUS * np.sqrt(np.einsum("rxp,xp->rx", solved, self._features).clip(0))
        bonus = noise * math.sqrt(self._first_step) + sampling * math.sqrt(1 + math.log1p(self._users))
        table = bonus[:, self._kinds.ravel()].reshape(len(bonus), -1, model.states, model.joint_actions)
        return np.broadcast_to(table, (len(bonus), *model.psi.shape[:3])).swapaxes(-1, -2)

    def learn_stepwise(self, trajectory: Trajectory) -> None:
        features = self._features_along(trajectory)
        self._gram += features.swapaxes(1, 2) @ features
        for step, mixing in enumerate(self._mixings(self._model.horizon)):
            earned = trajectory.rewards[:, step, :, None] * features[:, step, None]
            self._moments = mixing @ (self._moments + earned)
        self._users += 1
        self._solve()

    def learn_in_batch(self, features: Floats, rewards: Floats, visits: Floats, users: int) -> None:
        weighted = features * visits[..., None]
        self._add(features.swapaxes(1, 2) @ weighted, rewards.swapaxes(1, 2) @ weighted, users)

    def learn_from_releases(self, sums: Floats, variances: Floats, users: int) -> None:
        dim, (rows, columns) = self._model.reward_dim, self._model.reward_pairs
        totals, gram = sums.sum(axis=1), np.zeros(self._gram.shape)
        gram[:, rows, columns] = gram[:, columns, rows] = totals[..., dim:].mean(axis=1)
        self._variance += variances.sum(axis=1).max(axis=(1, 2)) / self._model.agents
        self._add(gram, totals[..., :dim] + self.weights @ gram, users)

    def _add(self, gram: Floats, moments: Floats, users: int) -> None:
        self._gram += gram
        self._moments += moments
        self._users += users
        for mixing in self._mixings(GRADIENT_ROUNDS + AVERAGING_ROUNDS):
            self._moments = mixing @ self._moments
        self._solve()

    def _ridge(self) -> Floats:
        # Features may be collinear, so the ridge has to stay above the rounding error of the sums.
        least = 1 / self._first_step + 1e-11 * abs(np.einsum("rpp->r", self._gram))
        return np.asarray(least + self.NOISE_RIDGE * np.sqrt(self._fullest_row * self._variance))

    def _inverse(self) -> Floats:
        """Of the matrix plus the ridge, once the negative part that noise has left in it is removed."""
        if not self._variance.any():
            ridge = self._ridge()[:, None, None] * np.eye(self._model.reward_dim)
            return np.asarray(np.linalg.inv(self._gram + ridge), dtype=np.float64)
        eigenvalues, vectors = np.linalg.eigh(self._gram)
        return (vectors / (eigenvalues.clip(0) + self._ridge()[:, None])[:, None]) @ vectors.swapaxes(1, 2)

    def _solve(self) -> None:
        self.weights = self._prior + (self._moments - (self._prior @ self._gram)[:, None]) @ self._inverse()


REWARD_UPDATES = {"optimistic": OptimisticConsensus, "gradient": GradientConsensus}


def mixing_matrices(graph: str, agents: int, shape: Shape, rng: np.random.Generator) -> Floats:
    """(*shape, n, n): Metropolis weights on independent draws of the graph."""
    edges = np.triu(GRAPHS[graph](agents, shape, rng), k=1)
    edges = edges | edges.swapaxes(-1, -2)
    degrees = edges @ np.ones(agents)
    weights = edges / (1 + np.maximum(degrees[..., :, None], degrees[..., None, :]))
    weights += np.eye(agents) * (1 - weights @ np.ones((agents, 1)))
    return np.broadcast_to(weights, (*shape, agents, agents))


def _random(agents: int, shape: Shape, rng: np.random.Generator) -> Bools:
    """Each edge is there half of the time."""
    return rng.random((*shape, agents, agents)) < 0.5


def _ring(agents: int, shape: Shape, rng: np.random.Generator) -> Bools:
    return np.eye(agents, k=1, dtype=bool) | np.eye(agents, k=agents - 1, dtype=bool)


def _disconnected(agents: int, shape: Shape, rng: np.random.Generator) -> Bools:
    """Two halves that never talk to each other."""
    half = np.arange(agents) < agents // 2
    return half[:, None] == half


GRAPHS = {"random": _random, "ring": _ring, "disconnected": _disconnected}
