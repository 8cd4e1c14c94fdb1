"""What differs between deployed learners: who reports, what they send, and what the server keeps."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from learners import Aux, Trajectory, statistic
from learners.arrays import Floats, Ints, Shape
from learners.environment import fit_rewards
from learners.pooled import unknowns_of
from learners.randomisers import Rng
from learners.surveys import RADIUS, Survey, SurveyLearner
from learners.training import MaLdp, make_aux, without_noise
from madp_audit.errors import UsageError
from madp_audit.maldp.calibration import RangeScale
from madp_audit.maldp.deployment.terms import Terms, numbers
from madp_audit.maldp.setups import SURVEY_LEARNERS, survey_learner

# Honest noise passes this many standard deviations with a chance under 1e-18, by the norm that it suits.
_REACH = {1: 30.0, 2: 10.0}
_LARGEST_ESTIMATE = 1e9


@dataclass(frozen=True, eq=False)
class Briefing:
    """What the users of one plan are told."""

    policy: Ints  # (H, S)
    estimates: dict[str, Floats]

    def to_json(self) -> dict[str, Any]:
        estimates = {name: array.ravel().tolist() for name, array in self.estimates.items()}
        return {"policy": self.policy.ravel().tolist(), "estimates": estimates}


class Role(ABC):
    """One learner under some terms. An agent uses only `read` and `message`, which need no state."""

    def __init__(self, terms: Terms, rng: np.random.Generator) -> None:
        self.model, self.setup, self.hiding = terms.model, terms._setup, terms._calibrated.calibration
        self.rng, self.aggregated = rng, terms.trust == "aggregated"
        known = terms.public_rewards
        self.known = None if known is None else np.broadcast_to(np.asarray(known), self.model.psi.shape[:3])
        self._prepared: tuple[Briefing, Any] | None = None

    def read(self, document: dict[str, Any]) -> Briefing:
        """Check a briefing. Whatever passes, the guarantee holds for it."""
        model, given, limits = self.model, document.get("estimates"), self._estimate_limits()
        policy = numbers(
            "the policy", document.get("policy"), (model.horizon, model.states), model.joint_actions - 1
        )
        if (policy < 0).any() or (policy % 1).any():
            raise UsageError("the policy must hold the numbers of joint actions")
        if not isinstance(given, dict) or given.keys() != limits.keys():
            raise UsageError(f"the briefing's estimates must be {', '.join(limits) or 'empty'}")
        estimates = {name: numbers(f"the estimate {name}", given[name], *limits[name]) for name in limits}
        return Briefing(policy.astype(np.int64), estimates)

    def aux(self, briefing: Briefing) -> Any:
        if self._prepared is None or self._prepared[0] is not briefing:
            self._prepared = briefing, self._aux(briefing)
        return self._prepared[1]

    @abstractmethod
    def _estimate_limits(self) -> dict[str, tuple[Shape, float | Floats]]: ...

    @abstractmethod
    def _aux(self, briefing: Briefing) -> Any: ...

    @abstractmethod
    def reporters(self) -> list[int]:
        """The agents that report on the next user."""

    @abstractmethod
    def message(self, briefing: Briefing, trajectory: Trajectory, agent: int, rng: Rng) -> Floats:
        """The numbers that `agent` sends. Only its own column of the rewards is read."""

    @abstractmethod
    def limits(self, briefing: Briefing) -> Floats:
        """(senders, numbers in a message): the largest size that an honest message has at each place."""

    @abstractmethod
    def plan(self) -> tuple[Briefing, int]: ...

    @abstractmethod
    def absorb(self, briefing: Briefing, sums: Floats, users: int, rng: Rng) -> None:
        """Learn from an epoch's `sums`, in the shape of `limits`."""

    @abstractmethod
    def greedy_policy(self) -> Ints: ...

    @abstractmethod
    def state(self) -> dict[str, Any]:
        """All that the learner has learnt, as arrays or numbers."""

    @abstractmethod
    def restore(self, state: dict[str, Any]) -> None: ...


class SurveyRole(Role):
    """`pooled` and `ldp-obi`: one agent, drawn by the server, reports on each user."""

    @cached_property
    def learner(self) -> SurveyLearner:
        known = None if self.known is None else self.known[None]
        return survey_learner(self.setup, self.model, self.hiding, 1, self.rng, known)

    def _estimate_limits(self) -> dict[str, tuple[Shape, float | Floats]]:
        parts = unknowns_of(self.model, self.known is None) if self.setup.learner == "pooled" else {}
        return {name: ((1, *part.shape), _LARGEST_ESTIMATE) for name, part in parts.items()}

    def _aux(self, briefing: Briefing) -> Survey:
        kind = SURVEY_LEARNERS[str(self.setup.learner)].SURVEY
        return kind(self.model, self.hiding, self.known is None, briefing.policy[None], briefing.estimates)

    def reporters(self) -> list[int]:
        return [int(self.rng.integers(self.model.agents))]

    def message(self, briefing: Briefing, trajectory: Trajectory, agent: int, rng: Rng) -> Floats:
        return self.aux(briefing).release(trajectory, agent, rng)

    def limits(self, briefing: Briefing) -> Floats:
        noise = (
            0 if self.aggregated else _REACH[self.hiding.norm] * math.sqrt(self.hiding.randomiser.variance)
        )
        return np.full((1, self.learner.width(self.model, self.known is None)), 1.01 * RADIUS + noise)

    def plan(self) -> tuple[Briefing, int]:
        policy, users = self.learner.plan()
        return Briefing(policy[0], self.learner.survey.estimates), int(users[0])

    def absorb(self, briefing: Briefing, sums: Floats, users: int, rng: Rng) -> None:
        self.learner.survey = self.aux(briefing)
        self.learner.receive(sums, np.array([users]), rng)

    def greedy_policy(self) -> Ints:
        return np.asarray(self.learner.greedy_policy()[0])

    def state(self) -> dict[str, Any]:
        return {"done": self.learner.done, **self.learner.state}

    def restore(self, state: dict[str, Any]) -> None:
        self.learner.done = state["done"]
        self.learner.state = {name: state[name] for name in self.learner.state}


class MaLdpRole(Role):
    """Every agent reports on every user. The noise is sized for all their messages together."""

    @cached_property
    def learner(self) -> MaLdp:
        known = None if self.known is None else fit_rewards(self.model, self.known[..., None])[None]
        return MaLdp(self.model, self.hiding, self.setup.settings(), 1, self.rng, known)

    def _estimate_limits(self) -> dict[str, tuple[Shape, float | Floats]]:
        model = self.model
        # The sensitivity rests on values in [-1, 1] that are 0 after the last step.
        values = np.full((model.horizon, 1, 1), 1 + 1e-12)
        values[-1] = 0
        return {
            "values": ((1, model.horizon, model.agents, model.states), values),
            "weights": ((1, model.agents, model.reward_dim), _LARGEST_ESTIMATE),
        }

    def _aux(self, briefing: Briefing) -> Aux:
        values, weights = briefing.estimates["values"], briefing.estimates["weights"]
        return make_aux(self.model, self.hiding, self.setup.settings(), values, weights)

    def reporters(self) -> list[int]:
        return list(range(self.model.agents))

    def message(self, briefing: Briefing, trajectory: Trajectory, agent: int, rng: Rng) -> Floats:
        aux = self.aux(briefing)
        live, own = aux.scale[0, :, agent] > 0, (statistic(aux, trajectory) * aux.inverse_scale)[0, :, agent]
        randomiser = (without_noise(aux) if self.aggregated else aux).randomiser
        return np.where(live, randomiser(own, live, rng), 0.0).ravel()

    def limits(self, briefing: Briefing) -> Floats:
        aux = self.aux(briefing)
        sizes = RangeScale(aux.randomiser, reward_gram=aux.reward_gram)
        reach = sizes.scale(self.model, aux.values, aux.weights if aux.private_rewards else None)
        noise = 0 if self.aggregated else _REACH[1] * np.sqrt(aux.randomiser.variance(aux.scale > 0))
        return (
            (1.01 * reach * aux.inverse_scale + 0.01 + noise)[0].swapaxes(0, 1).reshape(self.model.agents, -1)
        )

    def plan(self) -> tuple[Briefing, int]:
        policy, users = self.learner.plan()
        aux = self.learner.snapshot.aux
        return Briefing(policy[0], {"values": aux.values, "weights": aux.weights}), users

    def absorb(self, briefing: Briefing, sums: Floats, users: int, rng: Rng) -> None:
        aux = self.aux(briefing)
        by_step = sums.reshape(self.model.agents, self.model.horizon, -1).swapaxes(0, 1)
        self.learner.receive(aux, aux.scale * by_step, users, rng)

    def greedy_policy(self) -> Ints:
        return np.asarray(self.learner.greedy_policy()[0])

    def state(self) -> dict[str, Any]:
        return {name.lstrip("_"): getattr(holder, name) for holder, name in self._kept()}

    def restore(self, state: dict[str, Any]) -> None:
        for holder, name in self._kept():
            setattr(holder, name, state[name.lstrip("_")])

    def _kept(self) -> list[tuple[object, str]]:
        learner = self.learner
        server = [(learner.server, name) for name in ("sums", "noise_variance", "repairs")]
        return [(learner, "done"), *server, *((learner.consensus, name) for name in learner.consensus.STATE)]


def role_of(terms: Terms, rng: np.random.Generator | None) -> Role:
    if not isinstance(terms, Terms):
        raise UsageError(f"terms must be Terms, not {type(terms).__name__}")
    if not isinstance(rng, np.random.Generator | None):
        raise UsageError(
            f"rng must be a numpy Generator, or None for the system's generator, not {rng!r:.60}"
        )
    return (MaLdpRole if terms.learner == "ma-ldp" else SurveyRole)(terms, np.random.default_rng(rng))
