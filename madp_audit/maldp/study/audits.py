"""Auditing what one trained learner sends."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from learners import Aux
from madp_audit.accounting import profile_of
from madp_audit.claims import ApproximateDP
from madp_audit.maldp.one_bit import OneBit
from madp_audit.maldp.releases.bits import FitsZero, one_number
from madp_audit.maldp.releases.guarantees import law_of
from madp_audit.maldp.releases.pairs import ALL_AGENTS, Scope
from madp_audit.maldp.releases.sharing import RewardMessage
from madp_audit.maldp.releases.stored import replayable
from madp_audit.maldp.releases.trained import NoisyRelease, pair_to_audit, release_on
from madp_audit.maldp.study.design import FINITE_PRECISION, REWARD_SHARING, Effort, LearnerSpec
from madp_audit.maldp.study.losses import compare_losses
from madp_audit.maldp.study.regret import User
from madp_audit.maldp.study.results import Attained, Row
from madp_audit.mechanisms import Noise, PrivUnitG, Uniform
from madp_audit.mechanisms.discrete import GridNoise
from madp_audit.verification import AuditResult, Witness, audit

# No finite loss comes near this, so delta there is the chance of an infinite one.
_BEYOND_ANY_LOSS = 600.0
_MESSAGE_DRAWS = 2000
# A release that is wider than this gets fewer draws in proportion, down to a least number.
_USUAL_WIDTH, _LEAST_DRAWS = 400, 5000


@dataclass(frozen=True)
class ReleaseAuditor:
    learner: LearnerSpec
    claim: ApproximateDP
    users: Sequence[User]
    effort: Effort
    alpha: float  # of each audit
    rng: np.random.Generator

    def release_row(self, scope: Scope) -> Row:
        """Audit the release code, for the user and the pair of trajectories that are hardest to hide."""
        pairs = [(user, pair_to_audit(user.aux, user.environment, scope)) for user in self.users]
        user, pair = max(pairs, key=lambda found: found[1].distance)
        release = release_on(user.aux, pair, self.learner.setup.caveats)
        floats = "fail" if self._discrete else "report" if scope == ALL_AGENTS else "skip"
        draws = self.effort.draws if scope == ALL_AGENTS else self.effort.draws // 2
        width = release(pair.first, self.rng).size
        draws = min(draws, max(draws * _USUAL_WIDTH // width, _LEAST_DRAWS))
        # A trace counts all agents' noise, also where the audit sees one agent's.
        trace = "skip" if scope.one_agent else "report"
        result = self._audit(release, release.worst_pair(), draws, floats=floats, trace=trace)
        covered = f"It holds for each of {len(self.users)} users taken from all stages of real training runs."
        is_plotted = scope == ALL_AGENTS and not self.learner.brief
        talk, repairs = self.learner.claim, self.learner.repairs
        return Row(
            id=talk.id
            if talk
            else _repair_id(repairs.id)
            if repairs
            else f"{self.learner.setup.learner}-privacy",
            learner=self.learner.name,
            scope=scope.name,
            subject="release",
            result=replace(result, assumptions=(*result.assumptions, covered)),
            repairs=repairs.id if repairs else None,
            episode=user.episode,
            attained=self._attained(release) if isinstance(release, NoisyRelease) else None,
            loss=compare_losses(release, self.effort.loss_draws, self.rng) if is_plotted else None,
            witnesses=self._witnesses(result, "release", user, pair.agents),
        )

    def reward_row(self, scope: Scope) -> Row:
        """Audit the reward messages. The talk gives no number, so they are held to the releases' claim."""
        user = self.users[-1]
        message = RewardMessage(user.aux, tuple(range(1 if scope.one_agent else user.aux.model.agents)))
        result = self._audit(message, message.worst_pair(user.environment), _MESSAGE_DRAWS, floats="skip")
        return Row(
            id=REWARD_SHARING.id,
            learner=self.learner.name,
            scope=scope.name,
            subject="rewards",
            result=replace(result, epsilon_upper=math.inf),
            episode=user.episode,
            witnesses=self._witnesses(result, "rewards", user, message.agents),
        )

    def bit_row(self) -> Row:
        """Audit the bits of the learner's noise on one number that moves by the whole sensitivity."""
        user = self.users[-1]
        law, mechanism = law_of(user.aux), one_number(user.aux)
        pair, draws = mechanism.worst_pair(), self.effort.bit_draws
        if isinstance(law, Uniform):
            result = self._audit(FitsZero(mechanism), pair, draws, floats="skip")
            witnesses = self._witnesses(result, "sampler", user, ())
            result = as_finding_on_bits(result, profile_of(mechanism).epsilon(self.claim.delta))
        else:
            result = self._audit(mechanism, pair, draws, floats="fail")
            witnesses = self._witnesses(result, "bits", user, ())
        bounded = not isinstance(law, Noise) or math.isfinite(law.support[1])
        name = FINITE_PRECISION.id
        return Row(
            id=_repair_id(name) if self._discrete else name if bounded else f"{name}-control",
            learner=self.learner.name,
            scope="bits of one number",
            subject="bits",
            result=result,
            repairs=name if self._discrete else None,
            witnesses=witnesses,
        )

    @property
    def _discrete(self) -> bool:
        """Whether the outputs carry no low bits that depend on the input."""
        aux = self.users[-1].aux
        randomiser = None if isinstance(aux, Aux) else aux.channel.randomiser
        law = law_of(aux) if isinstance(aux, Aux) else getattr(randomiser, "noise", randomiser)
        return isinstance(law, GridNoise | OneBit | PrivUnitG)

    def _witnesses(
        self, result: AuditResult, subject: str, user: User, agents: tuple[int, ...]
    ) -> tuple[Witness, ...]:
        """The audit's witness, then one in the float bits if that is another and refutes the claim."""
        found, on_bits = [result.witness] if result.witness else [], result.float_witness
        if on_bits and on_bits is not result.witness and on_bits.refutes_claim:
            found.append(on_bits)
        return tuple(replayable(each, subject, self.learner.setup, user.aux, agents) for each in found)

    def _audit(
        self, target: Callable[..., Any], pair: Any, draws: int, *, floats: str, trace: str = "skip"
    ) -> AuditResult:
        return audit(
            target,
            claim=self.claim,
            pairs=[pair],
            samples=draws,
            alpha=self.alpha,
            rng=int(self.rng.integers(2**32)),
            floats=floats,
            trace=trace,
            early_stop=False,
            workers=1,
        )

    def _attained(self, release: NoisyRelease) -> Attained:
        profile = profile_of(release)
        epsilon = profile.epsilon_bounds(self.claim.delta).lower
        delta, revealing = (profile.delta_bounds(at).lower for at in (self.claim.epsilon, _BEYOND_ANY_LOSS))
        return Attained(epsilon, delta, revealing)


def _repair_id(claim_id: str) -> str:
    return f"{claim_id.removesuffix('-privacy')}-repair"


_NOTE = (
    "The attacker knows the sampler, and y is the answer to: could it have given these exact bits on input 0?"
)


def as_finding_on_bits(result: AuditResult, epsilon_upper: float) -> AuditResult:
    """Restate an audit of `FitsZero` as one of float bits. It says nothing about real numbers."""
    witness = replace(result.witness, on_bits=True) if result.witness else None
    return replace(
        result,
        epsilon_lower=0.0,
        delta_lower=0.0,
        float_epsilon_lower=result.epsilon_lower,
        epsilon_upper=epsilon_upper,
        witness=witness,
        float_witness=witness,
        notes=(_NOTE, *result.notes),
    )
