"""The reward parameters that agents pass to their neighbours, and what a neighbour can read from them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

import learners
from learners import Aux, Environment
from learners.arrays import Floats

# One step of a trajectory as JSON: "state", "action" and each agent's "rewards".
Step = dict[str, Any]


@dataclass(frozen=True, eq=False, repr=False)
class RewardMessage:
    """What the `agents` send after one step, by the learner's own code. Nothing in it is random."""

    aux: Aux
    agents: tuple[int, ...]

    def __repr__(self) -> str:
        return "learners.gradient_step"

    def __call__(self, x: Step) -> Floats:
        features = self.aux.model.psi[0, x["state"], x["action"]]
        sent = learners.gradient_step(self.aux.weights, features, np.array(x["rewards"]), self.aux.step_size)
        return sent[list(self.agents)].ravel()

    def worst_pair(self, environment: Environment) -> tuple[Step, Step]:
        """Two steps that differ in the rewards alone. Every agent sees the state, so that is no secret."""
        model = environment.model
        lengths = np.linalg.norm(model.reward_features, axis=-1)
        step = max(_possible_steps(environment), key=lambda each: lengths[each["state"], each["action"]])
        return step | {"rewards": [0.0] * model.agents}, step | {"rewards": [1.0] * model.agents}


@dataclass(frozen=True)
class Readout:
    """Of all `messages` that an agent can send, how many gave away the features psi(s, a), and the reward."""

    messages: int
    features_read: int
    rewards_read: int


def _possible_steps(environment: Environment) -> list[Step]:
    model = environment.model
    return [
        {"state": state, "action": action, "rewards": environment.reward_table()[0, state, action].tolist()}
        for state in np.flatnonzero(model.reachable.any(axis=0)).tolist()
        for action in range(model.joint_actions)
    ]


def read_out(aux: Aux, environment: Environment) -> Readout:
    """Play a neighbour who knows the sender's earlier parameters, the step size and the feature map."""
    table, steps = aux.model.psi[0], _possible_steps(environment)
    candidates = np.unique(table.reshape(-1, aux.model.reward_dim), axis=0)
    candidates = candidates[candidates.any(axis=1)]
    features_read = rewards_read = 0
    for agent, weights in enumerate(aux.weights):
        for step in steps:
            gradient = (RewardMessage(aux, (agent,))(step) - weights) / aux.step_size
            features, reward = _decode(gradient, weights, candidates)
            features_read += np.array_equal(features, table[step["state"], step["action"]])
            rewards_read += abs(reward - step["rewards"][agent]) < 1e-9
    return Readout(len(steps) * len(aux.weights), features_read, rewards_read)


def _decode(gradient: Floats, weights: Floats, candidates: Floats) -> tuple[Floats, float]:
    """The gradient is (r - <psi, w>) psi: its direction gives psi, and then its length gives r."""
    features = candidates[np.argmax(abs(candidates @ gradient) / np.linalg.norm(candidates, axis=1))]
    return features, float(features @ weights + features @ gradient / (features @ features))
