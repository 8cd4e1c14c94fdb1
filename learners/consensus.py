"""Learning the mean reward from private rewards: gradient steps, then averaging with neighbours."""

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


class Consensus:
    """Each agent's reward parameters, `weights` (R, n, P), and the three ways to update them."""

    def __init__(self, model: Model, weights: Floats, graph: str, rng: np.random.Generator) -> None:
        self.weights = weights
        self._model, self._graph, self._rng = model, graph, rng
        self._rounds = 0
        # The inverse of the largest curvature, so that no step overshoots.
        self._first_step = 1 / (float(np.square(model.reward_features).sum(axis=-1).max()) or 1.0)

    @property
    def step_size(self) -> float:
        return self._first_step / (1 + self._rounds / _DECAY_STARTS) ** _DECAY

    def learn_stepwise(self, trajectory: Trajectory) -> None:
        """Apply the talk's update after each step of one user of each run."""
        features = self._model.reward_features[trajectory.states[:, :-1], trajectory.actions]
        for step, mixing in enumerate(self._mixings(self._model.horizon)):
            rewards = trajectory.rewards[:, step]
            self._average(gradient_step(self.weights, features[:, step], rewards, self.step_size), mixing)

    def learn_in_batch(self, features: Floats, rewards: Floats, shares: Floats) -> None:
        """A fixed number of rounds on an epoch's mean gradient.

        features (R, X, P) and rewards (R, X, n) are those of X steps, which make up `shares` (R, X) of it.
        """
        weighted = features * shares[..., None]
        curvature, pull = features.swapaxes(1, 2) @ weighted, rewards.swapaxes(1, 2) @ weighted
        mixings = self._mixings(GRADIENT_ROUNDS + AVERAGING_ROUNDS)
        for mixing in mixings[:GRADIENT_ROUNDS]:
            self._average(self.weights + self.step_size * (pull - self.weights @ curvature), mixing)
        self._settle(mixings[GRADIENT_ROUNDS:])

    def learn_from_releases(self, gradients: Floats, variance: Floats) -> None:
        """One step along noisy mean gradients (R, n, P), shortened while their `variance` (R,) is large."""
        mixings = self._mixings(1 + AVERAGING_ROUNDS)
        step_sizes = self.step_size / (1 + variance[:, None, None] / _TOLERATED_VARIANCE)
        self._average(self.weights + step_sizes * gradients, mixings[0])
        self._settle(mixings[1:])

    def _mixings(self, rounds: int) -> Floats:
        return mixing_matrices(self._graph, self._model.agents, (rounds, len(self.weights)), self._rng)

    def _average(self, messages: Floats, mixing: Floats) -> None:
        self.weights = mixing @ messages
        self._rounds += 1

    def _settle(self, mixings: Floats) -> None:
        for mixing in mixings:
            self.weights = mixing @ self.weights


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
