"""The server's estimate of theta, and the ridge eta and radius beta of the confidence set around it.

The server is given sums of releases and the public variance of their noise, and nothing else.

Let v be the variance of the noise summed so far on one coordinate, L a bound on the norm of `phi_V`, S the
known bound on the norm of theta, and R half the range of V: 1 if V is centred, else H / 2.

`tuned` has eta = 1 + 3 sqrt(D v) and beta = c (sqrt(eta) S + R sqrt(D)), with c = 0.3 if V is centred and
0.45 if not. The constants were chosen on seed 1000, which no reported figure uses. It learns sooner than
`theory` and proves nothing: its set misses theta, and it can settle on a wrong action.

`theory` holds theta for all episodes, steps and agents with chance 1 - alpha / 2, where alpha = 0.05. Give
each step and agent two events of chance p = alpha / (4nH).

1. *The noise.* Each draw has moments `E|X|^m <= m! / 2 * sigma^2 (t sigma)^(m - 2)` or is sub-Gaussian with
   its own variance, which counts as t = 0. That is so for Gaussian and uniform noise. Laplace noise has t = 1
   / sqrt(2), and so has bounded Laplace noise, since no symmetric log-concave law has larger moments for its
   variance.
2. While v <= 2^(j - 1), the matrix Bernstein inequality for martingales bounds the norms of the summed matrix
   noise W and vector noise xi by `G = 2^((j - 1) / 2) (sqrt(2 D x) + t x)`, but for a chance of (3D + 1)
   e^-x. Taking `x = ln((3D + 1) j (j + 1) / p)` makes these chances sum to p over all j.
3. With eta = 2G + 1, `W + eta I` lies between (G + 1) I and (3G + 1) I, and Sigma is the noiseless matrix
   plus that.
4. The error is `Sigma^-1 (sum of phi_V e + xi - (W + eta I) theta)`, where e is V(s') less its mean. In the
   norm of Sigma its last part is at most sqrt(3G + 1) S, and its middle part at most sqrt(G).
5. *The users.* The first part is a self-normalised sum of terms in a range of 2R, so after k episodes it is
   at most `R sqrt(D ln(1 + k L^2 / D) + 2 ln(1 / p))`, but for a chance of p.

So `beta = sqrt(3G + 1) S + sqrt(G) + R sqrt(D ln(1 + k L^2 / D) + 2 ln(1 / p))`. Optimism follows by
induction over the steps when the rewards are known. The other noises have no such derivation here, and
`theory` refuses them.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from learners.arrays import Bools, Floats, LearnerError
from learners.model import Model
from learners.randomisers import Calibration
from learners.releases import term_count, term_places

# Features may be collinear. The ridge then has to stay above the rounding error of the summed matrix.
_RELATIVE_RIDGE = 1e-13
_LEAST_PIVOT = 0.1


@dataclass(frozen=True)
class Estimate:
    """The server's answer for each run, step and agent."""

    theta: Floats  # (R, H, n, D)
    whitener: Floats  # (R, H, n, D, D): the norm of whitener @ x is that of x under Sigma^-1
    ridge: Floats  # (R, H, n)


class Server:
    """Sums the releases of each run, step and agent, and solves their ridge regressions."""

    def __init__(self, runs: int, horizon: int, agents: int, dim: int) -> None:
        self.dim = dim
        self.sums = np.zeros((runs, horizon, agents, term_count(dim)))
        self.noise_variance = np.zeros((runs, horizon, agents))
        self.repairs = np.zeros(runs, dtype=np.int64)

    def receive(self, releases: Floats, noise_variance: Floats) -> None:
        self.sums += releases
        self.noise_variance += noise_variance

    def solve(self, ridge: Floats) -> Estimate:
        """Solve (Lambda + ridge I) theta = u.

        Where noise has made that matrix nearly singular or indefinite, Lambda's negative eigenvalues are
        raised to 0 first, and `repairs` counts it.
        """
        dim, shape = self.dim, ridge.shape
        # With the many small systems on the last axis, each step of the elimination is one array operation.
        systems = self.sums.reshape(ridge.size, -1).T[term_places(dim)[:dim]]
        ridges = ridge.ravel() + _RELATIVE_RIDGE * abs(np.einsum("iik->k", systems[:, :dim]))
        solved, failed = _whiten(systems, ridges)
        if failed.any():
            self.repairs += failed.reshape(shape).sum(axis=(1, 2))
            solved[..., failed], _ = _whiten(_without_negative_part(systems[..., failed]), ridges[failed])
        whitener = solved[:, 1:]
        theta = np.einsum("ijk,ik->kj", whitener, solved[:, 0])
        return Estimate(
            theta.reshape(*shape, dim),
            np.ascontiguousarray(whitener.transpose(2, 0, 1)).reshape(*shape, dim, dim),
            ridges.reshape(shape),
        )


def _whiten(systems: Floats, ridges: Floats) -> tuple[Floats, Bools]:
    """From [Lambda | u], give L^-1 [u | I] for Lambda + ridge I = L L^T, and mark where that fails."""
    dim = len(systems)
    table = np.concatenate([systems, np.zeros((dim, dim, len(ridges)))], axis=1)
    diagonal = np.arange(dim)
    table[diagonal, diagonal] += ridges
    table[diagonal, diagonal + dim + 1] = 1
    least, failed = _LEAST_PIVOT * ridges, np.zeros(len(ridges), dtype=bool)
    for row in range(dim):
        pivot = table[row, row]
        failed |= pivot < least
        filled = slice(row + 1, row + dim + 2)
        table[row, filled] /= np.sqrt(np.where(failed, np.inf, pivot))
        table[row + 1 :, filled] -= table[row, row + 1 : dim, None] * table[row, filled]
    return table[:, dim:], failed


def _without_negative_part(systems: Floats) -> Floats:
    eigenvalues, vectors = np.linalg.eigh(systems[:, :-1].transpose(2, 0, 1))
    matrices = np.einsum("kie,ke,kje->ijk", vectors, np.maximum(eigenvalues, 0), vectors)
    return np.concatenate([matrices, systems[:, -1:]], axis=1)


class Bonus(Protocol):
    """Sets the ridge and the radius of the confidence set.

    `variance` (R, H, n) bounds the variance of the noise summed so far on each coordinate.
    """

    def ridge(self, variance: Floats) -> Floats: ...

    def radius(self, variance: Floats, ridge: Floats, episodes: int) -> Floats: ...


@dataclass(frozen=True)
class TunedBonus:
    """The shape of the theoretical bonus, with constants that learn sooner and prove nothing."""

    model: Model
    calibration: Calibration

    RIDGE = 3.0
    # Uncentred features share one large component, and need more optimism to leave a wrong action.
    CENTRED_RADIUS, UNCENTRED_RADIUS = 0.3, 0.45

    def ridge(self, variance: Floats) -> Floats:
        return 1 + self.RIDGE * np.sqrt(self.model.dim * variance)

    def radius(self, variance: Floats, ridge: Floats, episodes: int) -> Floats:
        spread = _half_range(self.model, self.calibration) * math.sqrt(self.model.dim)
        factor = self.CENTRED_RADIUS if self.calibration.centred else self.UNCENTRED_RADIUS
        return factor * (np.sqrt(ridge) * self.model.theta_bound + spread)


class TheoryBonus:
    """The proved bonus: with chance 1 - ALPHA / 2, theta is in the set of every episode, step and agent."""

    ALPHA = 0.05

    def __init__(self, model: Model, calibration: Calibration) -> None:
        if calibration.tail is None:
            raise LearnerError("the theoretical bonus needs a tail bound, and this noise has none")
        self._model, self._tail = model, calibration.tail
        self._half_range = _half_range(model, calibration)
        self._chance = self.ALPHA / (4 * model.agents * model.horizon)
        self._feature_bound = model.feature_bound * (1 if calibration.centred else model.horizon)

    def ridge(self, variance: Floats) -> Floats:
        return 2 * self._noise_bound(variance) + 1

    def radius(self, variance: Floats, ridge: Floats, episodes: int) -> Floats:
        dim, noise = self._model.dim, self._noise_bound(variance)
        volume = dim * math.log1p(episodes * self._feature_bound**2 / dim)
        sampling = self._half_range * math.sqrt(volume - 2 * math.log(self._chance))
        return np.sqrt(ridge + noise) * self._model.theta_bound + np.sqrt(noise) + sampling

    def _noise_bound(self, variance: Floats) -> Floats:
        """G: a bound, for all episodes at once, on the norms of the summed matrix and vector noise."""
        dim = self._model.dim
        stage = 1 + np.ceil(np.log2(np.maximum(variance, 1)))
        log_odds = np.log((3 * dim + 1) * stage * (stage + 1) / self._chance)
        bound = np.sqrt(2 ** (stage - 1)) * (np.sqrt(2 * dim * log_odds) + self._tail * log_odds)
        return np.where(variance > 0, bound, 0.0)


def _half_range(model: Model, calibration: Calibration) -> float:
    return 1.0 if calibration.centred else model.horizon / 2


BONUSES: dict[str, Callable[[Model, Calibration], Bonus]] = {"tuned": TunedBonus, "theory": TheoryBonus}
