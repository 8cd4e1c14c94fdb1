"""From estimates to a policy: optimistic backward induction by each agent, then a rule that picks actions."""

from dataclasses import dataclass

import numpy as np

from learners.arrays import Floats, Ints, Shape
from learners.model import Model
from learners.server import Estimate

# A value function that varies less than this counts as constant, and its step releases nothing.
_FLAT = 1e-12


@dataclass(frozen=True)
class ValueFunctions:
    """Each agent's optimistic Q, and the V that follows from it."""

    q: tuple[Floats, ...]  # for each step (R, n, A, states of that layer)
    values: Floats  # (R, H, n, S): the function of the next state that each step regresses on


def plan(
    model: Model,
    estimate: Estimate,
    radius: Floats,
    weights: Floats,
    optimism: Floats | None,
    *,
    centred: bool,
) -> ValueFunctions:
    """Compute each agent's optimistic Q and V, from the last step back.

    Q = clip(<psi, w> + optimism + <phi_V, theta> + beta * norm of phi_V under Sigma^-1), where `optimism`
    (R, H, A, S) is the bonus on the rewards, if there is one.
    """
    runs, horizon, agents = radius.shape
    # One product with phi_V then gives both the bonus (all rows but the last) and the prediction.
    probes = np.concatenate(
        [estimate.whitener * radius[..., None, None], estimate.theta[..., None, :]], axis=-2
    )
    flat_weights = weights.reshape(runs * agents, -1)
    values = np.zeros((runs, horizon, agents, model.states))
    tables: list[Floats] = []
    for step in reversed(range(horizon)):
        layer = model.layers[step]
        q = flat_weights @ layer.reward_features
        if optimism is not None:
            q += optimism[:, step][..., layer.states].reshape(runs, -1).repeat(agents, axis=0)
        if tables:
            ahead = tables[-1].max(axis=2).reshape(runs * agents, -1)
            middle, half_range, target = _centre(ahead) if centred else (0.0, 1.0, ahead)
            values[:, step][..., layer.next_states] = target.reshape(runs, agents, -1)
            features = (target @ layer.features).reshape(runs, agents, model.dim, -1)
            q += middle + half_range * _optimistic(probes[:, step] @ features).reshape(q.shape)
        np.clip(q, 0, horizon - step, out=q)
        tables.append(q.reshape(runs, agents, model.joint_actions, -1))
    return ValueFunctions(tuple(reversed(tables)), values)


def _centre(values: Floats) -> tuple[Floats, Floats, Floats]:
    """Write V as middle + half_range * target, with target in [-1, 1]. Chances sum to 1, so P V follows."""
    by_state = np.ascontiguousarray(values.T)
    low, high = by_state.min(axis=0)[:, None], by_state.max(axis=0)[:, None]
    half_range = (high - low) / 2
    varies = half_range > _FLAT
    return low + half_range, half_range, (values - low) / np.where(varies, half_range, np.inf) - varies


def _optimistic(probed: Floats) -> Floats:
    whitened = probed[..., :-1, :]
    return probed[..., -1, :] + np.sqrt(np.einsum("rndx,rndx->rnx", whitened, whitened))


# Scores closer than this count as tied.
_JITTER = 1e-11


def choose_policy(model: Model, plan: ValueFunctions, rule: str, rng: np.random.Generator) -> Ints:
    """(R, H, S): the joint action that results at each step and state."""
    policy = np.zeros((len(plan.values), model.horizon, model.states), dtype=np.int64)
    policy[:, model.reachable] = RULES[rule](np.concatenate(plan.q, axis=-1), model.actions, rng)
    return policy


def _joint(q: Floats, actions: Shape, rng: np.random.Generator) -> Ints:
    """Each agent plays its part of the joint action that it thinks best. `q` is (R, n, A, X)."""
    parts = np.unravel_index(np.arange(q.shape[2]), actions)
    return _joined([part[_best(q[:, agent], rng)] for agent, part in enumerate(parts)], actions)


def _max_min(q: Floats, actions: Shape, rng: np.random.Generator) -> Ints:
    """The talk's rule: the own action whose worst case over the others' actions is best."""
    own = []
    for agent in range(len(actions)):
        others = tuple(1 + other for other in range(len(actions)) if other != agent)
        own.append(_best(q[:, agent].reshape(len(q), *actions, -1).min(axis=others), rng))
    return _joined(own, actions)


def _common(q: Floats, actions: Shape, rng: np.random.Generator) -> Ints:
    """All play the joint action that is best by the mean of their Q, which takes pooling their parameters."""
    return _best(q.mean(axis=1), rng)


def _random(q: Floats, actions: Shape, rng: np.random.Generator) -> Ints:
    """A control that learns nothing."""
    return rng.integers(q.shape[2], size=(len(q), q.shape[-1]))


def _best(scores: Floats, rng: np.random.Generator) -> Ints:
    return (scores + _JITTER * rng.random(scores.shape)).argmax(axis=1)


def _joined(own: list[Ints], actions: Shape) -> Ints:
    return np.asarray(np.ravel_multi_index(np.array(own), actions))


RULES = {"joint": _joint, "max-min": _max_min, "common": _common, "random": _random}
