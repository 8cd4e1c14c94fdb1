"""How much noise the learner adds: the talk's recipe, or what one user's whole release needs.

`exact` covers all agents and steps together, and the accountant proves it.

- V is centred and scaled to [-1, 1] before it enters a release. Chances sum to 1, so planning can undo that.
- The sensitivity is the largest distance between the releases of two trajectories, in L2 for the Gaussians
  and L1 otherwise. It follows from `aux` by dynamic programming over pairs of states, and is rounded up by
  under 1%.
- With over 300 different moves at a step, twice the largest distance from a centre takes its place. That is
  safe, but no longer tight.
- A step at which V is constant releases nothing.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from learners import AddNoise, FixedScale, Model, NoNoise, OneCoordinate, Randomiser
from learners.arrays import Floats
from learners.releases import reward_term_count, term_count
from learners.surveys import RADIUS, Channel, VectorNoise
from madp_audit.claims import ApproximateDP
from madp_audit.errors import UsageError, unknown_name
from madp_audit.maldp.one_bit import OneBit
from madp_audit.maldp.sensitivity import diameter, gradient_tables, regression_tables
from madp_audit.mechanisms import (
    BoundedLaplace,
    Gaussian,
    Laplace,
    Noise,
    Piecewise,
    PrivUnitG,
    RandomizedResponse,
    Uniform,
)
from madp_audit.mechanisms.discrete import GridNoise

# The share of the squared L2 distance, or of the L1 distance, that is left for private reward gradients.
REWARD_SHARE = 0.25
# Relative to the largest possible statistic; far above the rounding error of any sum here.
_ROUNDING_MARGIN = 1e-9


@dataclass(frozen=True)
class DiameterScale:
    """The scale in whose units the statistics of any two trajectories are at most 1 apart in the `norm`."""

    randomiser: Randomiser
    norm: int
    tail: float | None
    centred: bool = True
    reward_gram: bool = False

    def scale(self, model: Model, values: Floats, weights: Floats | None) -> Floats:
        live = values.any(axis=-1, keepdims=True)
        regression = live * _regression_diameter(model, values, self.norm)[:, None, None, None]
        if weights is None:
            return regression
        terms = term_count(model.dim)
        scale = np.empty((*live.shape[:-1], terms + reward_term_count(model, self.reward_gram)))
        scale[..., :terms] = regression / (1 - REWARD_SHARE) ** (1 / self.norm)
        gradients = _gradient_diameter(model, weights, self.norm, self.reward_gram)
        scale[..., terms:] = gradients[:, None, None, None] / REWARD_SHARE ** (1 / self.norm)
        return scale


@dataclass(frozen=True)
class RangeScale:
    """The scale in whose units every coordinate of every trajectory's statistic lies in [-1, 1]."""

    randomiser: Randomiser
    tail: float | None = None
    centred: bool = True
    reward_gram: bool = False

    def scale(self, model: Model, values: Floats, weights: Floats | None) -> Floats:
        steps, regression = range(model.horizon), regression_tables(model)
        parts = [[_reach(regression.table(step, values))[..., regression.terms] for step in steps]]
        if weights is not None:
            gradients = gradient_tables(model, self.reward_gram)
            parts.append([_reach(gradients.table(step, weights)) for step in steps])
        return np.concatenate([np.stack(part, axis=1) for part in parts], axis=-1)


def _regression_diameter(model: Model, values: Floats, norm: int) -> Floats:
    regression = regression_tables(model)
    copies = np.bincount(regression.terms)[:, None] ** (1 / norm)

    def tables(step: int) -> Floats:
        table = regression.table(step, values)
        table *= copies
        return table.reshape(len(values), -1, table.shape[-1])

    largest = model.feature_bound * (1 + model.feature_bound) * model.agents * model.horizon
    # V is 0 after the last step, which therefore adds no distance.
    return diameter(regression.stages[: max(model.horizon - 1, 1)], tables, norm) + _ROUNDING_MARGIN * largest


def _gradient_diameter(model: Model, weights: Floats, norm: int, gram: bool) -> Floats:
    """The sensitivity of the reward gradients. Each agent has its own rewards, and so its own worst pair."""
    gradients = gradient_tables(model, gram)

    def tables(step: int) -> Floats:
        table = gradients.table(step, weights)
        return table.reshape(-1, *table.shape[2:])

    each = diameter(gradients.stages, tables, norm).reshape(weights.shape[:2])
    longest = np.linalg.norm(model.reward_features, axis=-1).max()
    largest = longest * (1 + longest * np.linalg.norm(weights, axis=-1))
    return np.linalg.norm(each + _ROUNDING_MARGIN * largest * model.horizon, ord=norm, axis=1)


def _reach(table: Floats) -> Floats:
    return np.asarray(np.abs(table, out=table).max(axis=-1))


CALIBRATIONS = ("exact", "textbook")
TALK_NOISES = ("gaussian", "laplace", "uniform", "bounded-laplace")
_ONE_COORDINATE = ("piecewise", "randomized-response")
NOISES = ("none", *TALK_NOISES, "discrete-laplace", "discrete-gaussian", *_ONE_COORDINATE)
CHANNEL_NOISES = (*NOISES[: -len(_ONE_COORDINATE)], "privunit")

# Bernstein scale over standard deviation. No symmetric log-concave law has larger moments than Laplace's.
_TAILS = {"gaussian": 0.0, "uniform": 0.0, "laplace": math.sqrt(0.5), "bounded-laplace": math.sqrt(0.5)}
# Beyond this, the summed noise would overflow the server's arithmetic.
_MAX_SCALE = 1e60


@dataclass(frozen=True)
class Calibrated:
    """A calibration, its `claim` about one user's release given aux, and whether that is `proved`.

    MA-LDP has a `Calibration`, the other shipped learners a `Channel`, and a user's own learner neither.
    """

    calibration: Any
    claim: ApproximateDP | None
    proved: bool


def calibrate_learner(
    model: Model,
    noise: str | Noise,
    calibration: str,
    target: ApproximateDP,
    *,
    gamma: float | None = None,
    private_rewards: bool = False,
    reward_gram: bool = False,
) -> Calibrated:
    """Size the learner's noise for `target`, by the exact or the textbook calibration.

    `gamma` gives bounded Laplace noise the talk's bound B = b^gamma and the talk's claim of (epsilon, 0).
    """
    name = _checked_name(noise, calibration, gamma)
    if name == "none":
        return Calibrated(
            FixedScale(AddNoise(NoNoise()), calibration == "exact", tail=0.0), None, proved=False
        )
    as_in_talk = calibration == "textbook" or gamma is not None
    claim = _claim(name, target, as_in_talk)
    if calibration == "textbook":
        if private_rewards or name not in TALK_NOISES or not isinstance(noise, str):
            what = "private rewards" if private_rewards else f"this {name} noise"
            raise UsageError(f"the textbook calibration has no recipe for {what}; use exact")
        law = _textbook_noise(name, model, claim, 1.0 if gamma is None else gamma)
        return Calibrated(FixedScale(_added(law), tail=_TAILS[name]), claim, proved=False)
    if name in _ONE_COORDINATE:
        epsilon = claim.epsilon
        mechanism = Piecewise(epsilon) if name == "piecewise" else OneBit(RandomizedResponse(epsilon))
        return Calibrated(RangeScale(OneCoordinate(mechanism), reward_gram=reward_gram), claim, proved=True)
    norm, rewards = _norm(name), private_rewards * reward_term_count(model, reward_gram)
    coordinates = model.horizon * model.agents * (term_count(model.dim) + rewards)
    if gamma is None:
        law = _unit_noise(noise, claim, norm, coordinates)
    else:
        law = _talk_bounded_laplace(1 / claim.epsilon, gamma)
    scale = DiameterScale(_added(law), norm, _TAILS.get(name), reward_gram=reward_gram)
    return Calibrated(scale, claim, proved=not as_in_talk)


def calibrate_channel(
    noise: str | Noise, target: ApproximateDP, width: int, *, aggregated: bool
) -> Calibrated:
    """Size the noise for `target` on one vector of `width` coordinates in a ball of diameter 1."""
    if noise in _ONE_COORDINATE:
        raise UsageError(f"{noise} goes with ma-ldp alone; privunit is its match for a whole vector")
    if not isinstance(noise, Noise) and noise not in CHANNEL_NOISES:
        raise unknown_name("noise", str(noise), CHANNEL_NOISES)
    if noise == "none":
        return Calibrated(Channel(VectorNoise(NoNoise()), 2, aggregated), None, proved=False)
    name = noise if isinstance(noise, str) else noise.name
    claim, norm = _claim(name, target, as_in_talk=False), _norm(name)
    if name == "privunit":
        return Calibrated(Channel(PrivUnitG(claim.epsilon, width, radius=RADIUS), norm), claim, proved=True)
    added = _added(_unit_noise(noise, claim, norm, width))
    return Calibrated(Channel(VectorNoise(added.noise, added.snap), norm, aggregated), claim, proved=True)


def _norm(name: str) -> int:
    return 2 if name in ("gaussian", "discrete-gaussian", "privunit") else 1


def _checked_name(noise: str | Noise, calibration: str, gamma: float | None) -> str:
    if calibration not in CALIBRATIONS:
        raise unknown_name("calibration", str(calibration), CALIBRATIONS)
    if noise == "privunit":
        raise UsageError("privunit goes with the learners pooled and ldp-obi, which send one vector")
    if not isinstance(noise, Noise) and noise not in NOISES:
        raise unknown_name("noise", str(noise), NOISES)
    if gamma is not None and noise != "bounded-laplace":
        raise UsageError("gamma sets the bound of bounded-laplace, and goes with no other noise")
    if gamma is not None and not 0 <= gamma <= 10:
        raise UsageError(f"gamma must be from 0 to 10, not {gamma!r}")
    return noise if isinstance(noise, str) else noise.name


def _claim(name: str, target: ApproximateDP, as_in_talk: bool) -> ApproximateDP:
    """The part of the target that this noise is made for, and so claims."""
    if name in ("gaussian", "discrete-gaussian", "uniform") and target.delta == 0:
        raise UsageError(f"{name} noise needs a delta above 0; laplace and piecewise give delta = 0")
    if name == "uniform":
        return ApproximateDP(0.0, target.delta)
    if target.epsilon < 1e-12:
        raise UsageError(f"{name} noise needs an epsilon of at least 1e-12; uniform gives epsilon = 0")
    pure = name in ("laplace", "discrete-laplace", "privunit", *_ONE_COORDINATE) or (
        name == "bounded-laplace" and as_in_talk
    )
    return ApproximateDP(target.epsilon) if pure else target


def _textbook_noise(name: str, model: Model, claim: ApproximateDP, gamma: float) -> Noise:
    """The talk's noise: the budget is split evenly over one agent's 2H releases of sensitivity 2H^2."""
    steps = model.horizon
    spread = 4 * steps**3
    if name == "gaussian":
        return Gaussian(spread * math.sqrt(2 * math.log(2.5 * steps / claim.delta)) / claim.epsilon)
    if name == "uniform":
        return Uniform(spread * math.sqrt(math.log(2 * steps / claim.delta)))
    scale = spread * math.sqrt(model.dim) / claim.epsilon
    return Laplace(scale) if name == "laplace" else _talk_bounded_laplace(scale, gamma)


def _talk_bounded_laplace(scale: float, gamma: float) -> Noise:
    return BoundedLaplace(scale, scale**gamma)


def _unit_noise(noise: str | Noise, claim: ApproximateDP, norm: int, coordinates: int) -> Noise:
    """The least noise that the accountant proves `claim` for, on vectors at most 1 apart."""
    from madp_audit.accounting import calibrate

    if isinstance(noise, Noise) and not abs(noise.mean) <= 1e-6 * math.sqrt(noise.variance) < math.inf:
        raise UsageError(
            f"the learner needs noise with mean 0 and a finite variance; this one has mean {noise.mean:g} "
            f"and variance {noise.variance:g}"
        )
    if isinstance(noise, GridNoise) and noise.grid * coordinates > 1:
        raise UsageError(
            f"a grid of {noise.grid:g} would round away a release of {coordinates} coordinates; "
            f"use one below {1 / coordinates:.2g}, or the name {noise.name!r}"
        )
    return calibrate(
        noise,
        epsilon=claim.epsilon,
        delta=claim.delta,
        sensitivity=1.0,
        norm=f"l{norm}",
        shape=(coordinates,),
    )


def _added(noise: Noise) -> AddNoise:
    if noise.scale > _MAX_SCALE:
        raise UsageError(
            f"this target needs noise of scale {noise.scale:.3g}, past the limit of {_MAX_SCALE:g}"
        )
    return AddNoise(noise, noise.snap)
