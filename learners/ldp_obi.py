"""`ldp-obi`: the tabular baseline, in the manner of Garcelon et al. (arXiv 2010.07778).

Each user sends the counts of their moves and the sums of their rewards. The server plans on the noisy totals,
with a bonus that falls as a state and action are visited.
"""

import numpy as np

from learners.arrays import Floats, Ints
from learners.model import Model
from learners.surveys import (
    RADIUS,
    Survey,
    SurveyLearner,
    backward_induction,
    block_of,
    last_axis_max,
    reward_blocks,
)


def _blocks(model: Model) -> Floats:
    """(B, H). Visits are read off the moves, so rewards that depend on the step need each step's moves."""
    return (
        np.ones((1, model.horizon)) if model.stationary and not model.step_rewards else np.eye(model.horizon)
    )


class CountSurvey(Survey):
    @property
    def gain(self) -> float:
        """One over the greatest length of the counts and rewards, times the radius."""
        steps, norm = self.model.horizon, self.channel.norm
        tables = [_blocks(self.model), *([reward_blocks(self.model)] * self.private_rewards)]
        return RADIUS / sum(steps**norm if len(blocks) == 1 else steps for blocks in tables) ** (1 / norm)

    def vector(self, moves: Floats, rewards: Floats) -> Floats:
        parts = [self.by_action(self.by_successor(moves), _blocks(self.model))[..., self.model.successors[1]]]
        if self.private_rewards:
            parts.append(self.by_action(rewards[..., None], reward_blocks(self.model)))
        return self.gain * np.concatenate([part.reshape(*moves.shape[:-3], -1) for part in parts], axis=-1)


class LdpObi(SurveyLearner):
    SURVEY = CountSurvey
    GROWTH = {False: 1.05, True: 1.5}  # noqa: RUF012
    BONUS = 0.3

    @classmethod
    def width(cls, model: Model, private_rewards: bool) -> int:
        rewards = len(reward_blocks(model)) * model.states * model.joint_actions
        return len(_blocks(model)) * int(model.possible.sum()) + private_rewards * rewards

    def plan(self) -> tuple[Ints, Ints]:
        self._ask(self._policy(self.BONUS), {})
        return self.survey.policy, self._scheduled().round().astype(np.int64)

    def greedy_policy(self) -> Ints:
        return self._policy(0.0)

    def _first_state(self, runs: int) -> dict[str, Floats]:
        return {
            "sums": np.zeros((runs, self.width(self.model, self.known is None))),
            "variance": np.zeros(runs),
        }

    def _update(self, sums: Floats, users: Floats) -> None:
        assert isinstance(self.survey, CountSurvey)
        self.state["sums"] += sums / self.survey.gain
        self.state["variance"] += self.channel.variance(users) / self.survey.gain**2

    def _policy(self, factor: float) -> Ints:
        model, sums, real = self.model, self.state["sums"], self.model.successors[1]
        runs, blocks, split = len(sums), len(_blocks(model)), self.width(model, False)
        counts = np.zeros((runs, blocks, *real.shape))
        counts[..., real] = sums[:, :split].reshape(runs, blocks, -1)
        noise = np.sqrt(self.state["variance"])[:, None, None, None]
        chances = counts.clip(0) + 1e-9 * real
        chances /= chances.sum(axis=-1, keepdims=True)
        bonus = factor * _error(counts.sum(axis=-1), noise)
        if self.known is None:
            pooled = blocks // len(reward_blocks(model))
            visits = counts.sum(axis=-1).reshape(runs, -1, pooled, *real.shape[:2]).sum(axis=2)
            means = (sums[:, split:].reshape(visits.shape) / np.maximum(visits, 1)).clip(0, 1)
            rewards = np.minimum(means + factor * _error(visits, noise * np.sqrt(pooled)), 1)
        else:
            rewards = self.known

        def q_of(step: int, ahead: Floats) -> Floats:
            block, best = block_of(blocks, step), last_axis_max(ahead)
            spread = best + last_axis_max(-ahead)
            future = np.einsum("rsaw,rsaw->rsa", chances[:, block], ahead) + bonus[:, block] * spread
            return np.asarray(rewards[:, block_of(rewards.shape[1], step)] + np.minimum(future, best))

        return backward_induction(model, runs, q_of, self.rng)


def _error(visits: Floats, noise: Floats) -> Floats:
    """About how far off a mean over these noisy `visits` is, from the noise and from the users."""
    visits = np.maximum(visits, 1)
    return np.asarray(noise / visits + 1 / np.sqrt(visits))
