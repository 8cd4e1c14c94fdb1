"""`pooled`: one estimate for all agents, from one short vector a user.

Chances and mean rewards are both linear in a few unknowns z. A user sends how their moves and rewards differ
from what the server expects, in those directions, summed over the steps that share them. No Gram matrix is
sent: the server predicts it from its own estimate, and updates z as a Kalman filter does.

1. The server plans on its estimate of z, with a bonus of 0.5 sqrt(1 + 0.3 ln(1 + users)) standard errors on
   rewards and on the next value. All agents play that one joint policy.
2. One agent, drawn without regard to the data, reports on each user. All agents see the same moves, and the
   drawn agent's reward is an unbiased sample of the mean reward.
3. It sends how the moves and its rewards differ from what the server expects, in the directions of z. Steps
   are summed where the model is `stationary`. Rewards get 0.4 of the squared length, or of the L1 length.
4. No Gram matrix is sent. The server predicts it from its own estimate, and updates z as a Kalman filter
   does.
5. A plan ends when the users have grown by `growth`, or sooner once it is expected to have multiplied the
   precision by five. So a look at a doubtful action does not cost a fixed share of all users.

The bonus is tuned, and no regret bound is proved for it.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from learners.arrays import Floats, Ints, LearnerError
from learners.model import MAX_FEATURE_ENTRIES, Model
from learners.surveys import (
    RADIUS,
    Survey,
    SurveyLearner,
    backward_induction,
    block_of,
    last_axis_max,
    move_blocks,
    reward_blocks,
)

_NEGLIGIBLE = 1e-7


@dataclass(frozen=True, eq=False)
class Unknowns:
    """The tables (S, A, W) that a model allows for the chances, or for the rewards with W = 1.

    They are `centre + basis @ z` for any z of d numbers. Each of the B `blocks` of steps has its own z.
    """

    centre: Floats
    basis: Floats  # (S, A, W, d), with orthonormal columns
    blocks: Floats  # (B, H)
    prior_variance: float

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.blocks), self.basis.shape[-1]

    @cached_property
    def rows(self) -> Floats:
        return self.basis.reshape(self.centre.size, self.shape[1])

    def table(self, z: Floats) -> Floats:
        """(R, B, S, A, W), from (R, B, d)."""
        return self.centre + (z @ self.rows.T).reshape(*z.shape[:-1], *self.centre.shape)

    def project(self, tables: Floats) -> Floats:
        """(..., d), from (..., S, A, W)."""
        return tables.reshape(*tables.shape[:-3], self.centre.size) @ self.rows

    def gram(self, visits: Floats) -> Floats:
        """(R, B, d, d), from the visits (R, B, S, A)."""
        weights = visits.repeat(self.centre.shape[-1]).reshape(*visits.shape[:2], 1, -1)
        return (self.rows.T * weights) @ self.rows


@lru_cache(maxsize=4)
def unknowns_of(model: Model, private_rewards: bool) -> dict[str, Unknowns]:
    """The unknown "moves", and "rewards" unless they are public. A part with nothing to learn has d = 0."""
    parts = {"moves": _unknown_moves(model)}
    if private_rewards:
        met = model.ever_reachable[:, None, None, None]
        basis = _orthonormal(model.reward_features[:, :, None] * met)
        rows = basis.reshape(-1, basis.shape[-1])
        centre = (rows @ rows.sum(axis=0) / 2).reshape(basis.shape[:-1])
        parts["rewards"] = Unknowns(centre, basis, reward_blocks(model), _prior_variance(basis, 0.5))
    for part in parts.values():
        if (entries := len(part.blocks) * part.basis.size) > MAX_FEATURE_ENTRIES:
            raise LearnerError(
                f"pooled would hold {entries:,} numbers for this model, "
                f"past the limit of {MAX_FEATURE_ENTRIES:,}"
            )
    return parts


def _unknown_moves(model: Model) -> Unknowns:
    """The mixtures whose chances sum to 1, around the one that is nearest to even chances."""
    ends, real = model.successors
    features = np.take_along_axis(model.features, ends[..., None], axis=2)
    sums = features.sum(axis=2).reshape(-1, model.dim)
    inverse = np.linalg.pinv(sums, rcond=1e-10)
    some = features @ inverse.sum(axis=1)
    if abs(some.sum(axis=-1) - 1).max() > 1e-6:
        raise LearnerError("no theta makes the chances of this model's features sum to 1")
    free = features - (features @ inverse) @ sums
    basis = _orthonormal(free * model.ever_reachable[:, None, None, None], abs(features).max())
    even = real / real.sum(axis=-1, keepdims=True)
    centre = some + basis @ np.tensordot(even - some, basis, axes=3)
    size = np.sqrt(np.average(even**2, weights=np.square(basis).sum(axis=-1) + 1e-300))
    return Unknowns(centre, basis, move_blocks(model), _prior_variance(basis, size))


def _orthonormal(columns: Floats, scale: float | None = None) -> Floats:
    """Gram-Schmidt in the columns' own order. Unlike an SVD, it gives the same basis on every machine."""
    flat = np.ascontiguousarray(columns.reshape(-1, columns.shape[-1]).T)
    basis, found, least = np.zeros(flat.shape), 0, _NEGLIGIBLE * (scale or abs(flat).max())
    for column in flat:
        for _ in range(2):
            column = column - (basis[:found] @ column) @ basis[:found]
        if (length := np.linalg.norm(column)) > least:
            basis[found], found = column / length, found + 1
    return np.ascontiguousarray(basis[:found].T).reshape(*columns.shape[:-1], found)


def _prior_variance(basis: Floats, spread: float) -> float:
    """The variance of each unknown that leaves a typical entry of the table uncertain by `spread`."""
    leverage = np.square(basis).sum(axis=-1)
    return float(spread**2 * leverage.sum() / np.square(leverage).sum()) if basis.size else 1.0


class ResidualSurvey(Survey):
    """Its `estimates` are the z (R, B, d) of each part."""

    REWARD_SHARE = 0.4

    @cached_property
    def parts(self) -> dict[str, Unknowns]:
        return unknowns_of(self.model, self.private_rewards)

    @cached_property
    def expected(self) -> dict[str, Floats]:
        """(R, B, S, A, W) for each part."""
        return {name: part.table(self.estimates[name]) for name, part in self.parts.items()}

    @cached_property
    def gains(self) -> dict[str, Floats]:
        """(R,) for each part: the factor with which no path of the policy leaves its share of the ball."""
        reach = {name: self._reach(name) for name in self.parts}
        shares = {"moves": 1 - self.REWARD_SHARE, "rewards": self.REWARD_SHARE}
        total = sum(shares[name] for name, part in self.parts.items() if part.basis.size) or 1.0
        return {
            name: RADIUS * (shares[name] / total) ** (1 / self.channel.norm) / np.maximum(each, 1e-9)
            for name, each in reach.items()
        }

    def vector(self, moves: Floats, rewards: Floats) -> Floats:
        made = self.by_successor(moves)
        seen = {"moves": made, "rewards": rewards[..., None]}
        visits, pieces = made.sum(axis=-1, keepdims=True), []
        for name, part in self.parts.items():
            residual = self.by_action(seen[name] - visits * self._under_policy(name), part.blocks)
            piece = part.project(residual) * self.gains[name][:, None, None]
            pieces.append(piece.reshape(*piece.shape[:-2], np.prod(part.shape)))
        # A model with nothing to learn still has a message, of one coordinate.
        empty = not any(piece.shape[-1] for piece in pieces)
        return np.zeros((*made.shape[:-3], 1)) if empty else np.concatenate(pieces, axis=-1)

    def _under_policy(self, name: str, table: Floats | None = None) -> Floats:
        """(R, H, S, ...): the rows of `table` (R, B, S, A, ...), or of the expected one, that are played."""
        table = self.expected[name] if table is None else table
        runs, steps, states = np.ogrid[: len(self.policy), : self.model.horizon, : self.model.states]
        return table[runs, np.minimum(steps, table.shape[1] - 1), states, self.policy]

    def _reach(self, name: str) -> Floats:
        """(R,): a bound on the length of this part over the policy's paths, by dynamic programming."""
        model, part, norm = self.model, self.parts[name], self.channel.norm
        if name == "moves":
            means = (self.expected[name][..., None, :] @ part.basis)[..., 0, :]
            lengths = np.linalg.norm(part.basis - means[..., None, :], norm, axis=-1)
        else:
            farthest = np.maximum(self.expected[name], 1 - self.expected[name])
            lengths = farthest * np.linalg.norm(part.basis, norm, axis=-1)
        # Steps of one block add up as vectors, and blocks of one step each lie side by side.
        power = 1 if len(part.blocks) == 1 else norm
        costs = self._under_policy(name, lengths**power) * part.blocks.sum(axis=0)[:, None, None]
        ends, real = (each[np.arange(model.states), self.policy] for each in model.successors)
        costs = np.where(real, costs, -np.inf)
        runs, ahead = np.arange(len(costs))[:, None, None], np.zeros((len(costs), model.states))
        for step in reversed(range(model.horizon)):
            ahead = last_axis_max(costs[:, step] + ahead[runs, ends[:, step]])
        return np.asarray(ahead[:, model.start > 0].max(axis=1) ** (1 / power))

    @cached_property
    def grams(self) -> dict[str, Floats]:
        """(R, B, d, d) for each part: how one user's mean vector would follow an error in z, before gains."""
        model, runs = self.model, len(self.policy)
        chances = self._under_policy("moves", chances_from(model, self.expected["moves"]))
        ends = model.successors[0][np.arange(model.states), self.policy]
        cells = ends + model.states * np.arange(runs)[:, None, None, None]
        visits = np.empty(self.policy.shape)
        visits[:, 0] = model.start
        for step in range(model.horizon - 1):
            flows = visits[:, step, :, None] * chances[:, step]
            arrived = np.bincount(cells[:, step].ravel(), flows.ravel(), runs * model.states)
            visits[:, step + 1] = arrived.reshape(runs, -1)
        return {
            name: part.gram(self.by_action(visits[..., None], part.blocks)[..., 0])
            for name, part in self.parts.items()
        }


def chances_from(model: Model, table: Floats) -> Floats:
    """An estimated table as distributions, in which no possible move is quite ruled out."""
    chances = np.maximum(table, 1e-9) * model.successors[1]
    return np.asarray(chances / chances.sum(axis=-1, keepdims=True))


class Pooled(SurveyLearner):
    """Its `state` holds, for each part, the estimate of z and that estimate's precision."""

    SURVEY = ResidualSurvey
    GROWTH = {False: 1.2, True: 1.5}  # noqa: RUF012
    survey: Any

    # The bonus is this many standard errors at first, and grows with the root of the log of the users.
    BONUS, BONUS_GROWTH = 0.5, 0.3
    # A plan ends once it is expected to have told this much, as the trace of new over old precision.
    LEAST_NEWS, MOST_NEWS = {False: 0.02, True: 0.5}, 4.0
    # The variance of one observed move or reward is at most this.
    _SAMPLING = 0.25

    @classmethod
    def width(cls, model: Model, private_rewards: bool) -> int:
        return max(sum(int(np.prod(part.shape)) for part in unknowns_of(model, private_rewards).values()), 1)

    @property
    def parts(self) -> dict[str, Unknowns]:
        return unknowns_of(self.model, self.known is None)

    def plan(self) -> tuple[Ints, Ints]:
        roots = {name: _inverse_root(self.state[f"{name}_precision"]) for name in self.parts}
        bonus = self.BONUS * np.sqrt(1 + self.BONUS_GROWTH * np.log1p(self.done))
        self._ask(self._policy(roots, bonus), {name: self.state[name] for name in self.parts})
        priors = {
            name: np.sqrt(part.prior_variance) * np.eye(part.shape[1]) for name, part in self.parts.items()
        }
        least = self._users_for(self.LEAST_NEWS[self.channel.aggregated], priors)
        # Without the upper limit, each look at a doubtful action would cost a share of all users so far.
        users = np.minimum(self._scheduled(), self._users_for(self.MOST_NEWS, roots))
        users = np.maximum(users, np.minimum(least, 100.0 * (self.done + 1)))
        return self.survey.policy, np.ceil(users.clip(self.batch, 1e17)).astype(np.int64)

    def greedy_policy(self) -> Ints:
        roots = {name: np.zeros_like(self.state[f"{name}_precision"]) for name in self.parts}
        return self._policy(roots, np.zeros(len(self.done)))

    def _first_state(self, runs: int) -> dict[str, Floats]:
        state = {}
        for name, part in self.parts.items():
            blocks, dim = part.shape
            state[name] = np.zeros((runs, blocks, dim))
            state[f"{name}_precision"] = np.tile(np.eye(dim) / part.prior_variance, (runs, blocks, 1, 1))
        return state

    def _update(self, sums: Floats, users: Floats) -> None:
        """The sum has the mean users * gram @ (true z - z), with the channel's noise and the users'."""
        first, count = 0, users[:, None, None, None]
        for name, part in self.parts.items():
            size, gain, gram = int(np.prod(part.shape)), self.survey.gains[name], self.survey.grams[name]
            seen = (
                sums[:, first : first + size].reshape(len(sums), *part.shape, 1) / gain[:, None, None, None]
            )
            noise = (self.channel.variance(users) / gain**2)[:, None, None, None] + 1e-6 * (count + 1)
            weights = np.linalg.solve(
                self._SAMPLING * count * gram + noise * np.eye(part.shape[1]), count * gram
            )
            precision = self.state[f"{name}_precision"] + count * gram @ weights
            z = self.state[name] + np.linalg.solve(_conditioned(precision), weights @ seen)[..., 0]
            # Chances and rewards lie in [0, 1]. Drawing z back also ends any overshoot from a wrong gram.
            table = part.table(z)
            self.state[name] = z + part.project(table.clip(0, 1) - table)
            self.state[f"{name}_precision"], first = precision, first + size

    def _users_for(self, news: float, roots: dict[str, Floats]) -> Floats:
        """About how many users of this survey add `news` to the precision whose inverse has these roots."""
        hidden, sampled = np.full((2, len(self.done)), 1e-200)
        for name, root in roots.items():
            moved = self.survey.grams[name] @ root
            hidden += np.square(moved).sum(axis=(1, 2, 3)) * self.survey.gains[name] ** 2
            sampled += (moved * root).sum(axis=(1, 2, 3)).clip(0) / self._SAMPLING
        users = news * self.channel.randomiser.variance / hidden
        return np.maximum(np.sqrt(users) if self.channel.aggregated else users, news / sampled)

    def _policy(self, roots: dict[str, Floats], bonus: Floats) -> Ints:
        model, parts, runs = self.model, self.parts, len(self.done)
        errors = {
            name: (part.rows @ roots[name] * bonus[:, None, None, None]).reshape(runs, -1, *part.basis.shape)
            if part.basis.size
            else np.zeros((runs, len(part.blocks), *part.basis.shape))
            for name, part in parts.items()
        }
        chances, rewards = chances_from(model, parts["moves"].table(self.state["moves"])), self.known
        if rewards is None:
            means = parts["rewards"].table(self.state["rewards"])[..., 0]
            rewards = (means + np.linalg.norm(errors["rewards"][..., 0, :], axis=-1)).clip(0, 1)
        moves = errors["moves"]
        if moves.shape[-1] > moves.shape[-2]:
            # W columns give the same covariance as d do, and make each step cheaper.
            moves = np.asarray(np.linalg.qr(moves.swapaxes(-1, -2), mode="r")).swapaxes(-1, -2)

        def q_of(step: int, ahead: Floats) -> Floats:
            block = block_of(chances.shape[1], step)
            spread = np.einsum("rsaw,rsawd->rsad", ahead, moves[:, block])
            future = np.einsum("rsaw,rsaw->rsa", chances[:, block], ahead)
            future += np.sqrt(np.einsum("rsad,rsad->rsa", spread, spread))
            return np.asarray(
                rewards[:, block_of(rewards.shape[1], step)] + np.minimum(future, last_axis_max(ahead))
            )

        return backward_induction(model, runs, q_of, self.rng)


def _conditioned(precision: Floats) -> Floats:
    """Add a ridge above the rounding error: one direction may be known 1e16 times better than another."""
    return precision + 1e-13 * np.einsum("...ii->...", precision)[..., None, None] * np.eye(
        precision.shape[-1]
    )


def _inverse_root(precision: Floats) -> Floats:
    """A matrix whose product with its own transpose is the covariance."""
    symmetric = (precision + precision.swapaxes(-1, -2)) / 2
    return np.linalg.inv(np.linalg.cholesky(_conditioned(symmetric))).swapaxes(-1, -2)
