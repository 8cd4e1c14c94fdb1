"""Auditing what one trained learner sends."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from learners.arrays import Bools
from madp_audit.accounting import profile_of
from madp_audit.claims import ApproximateDP
from madp_audit.maldp.one_bit import OneBit
from madp_audit.maldp.releases.guarantees import law_of
from madp_audit.maldp.releases.pairs import ALL_AGENTS, Scope, worst_pair
from madp_audit.maldp.releases.sharing import RewardMessage
from madp_audit.maldp.releases.trained import NoisyRelease, release_on
from madp_audit.maldp.study.design import FINITE_PRECISION, REWARD_SHARING, Effort, LearnerSpec
from madp_audit.maldp.study.losses import compare_losses
from madp_audit.maldp.study.regret import User
from madp_audit.maldp.study.results import Attained, Row
from madp_audit.mechanisms import Additive, Noise, Uniform
from madp_audit.mechanisms.discrete import GridNoise
from madp_audit.verification import AuditResult, audit

# No finite loss comes near this, so delta there is the chance of an infinite one.
_BEYOND_ANY_LOSS = 600.0
_MESSAGE_DRAWS = 2000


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
        pairs = [(user, worst_pair(user.aux, user.environment, scope)) for user in self.users]
        user, pair = max(pairs, key=lambda found: found[1].distance)
        release = release_on(user.aux, pair)
        floats = "fail" if self._discrete else "report" if scope == ALL_AGENTS else "skip"
        draws = self.effort.draws if scope == ALL_AGENTS else self.effort.draws // 2
        result = self._audit(release, release.worst_pair(), draws, floats=floats)
        covered = f"It holds for each of {len(self.users)} users taken from all stages of real training runs."
        talk, repairs = self.learner.claim, self.learner.repairs
        return Row(
            id=talk.id if talk else _repair_id(repairs.id if repairs else ""),
            learner=self.learner.name,
            scope=scope.name,
            subject="release",
            result=replace(result, assumptions=(*result.assumptions, covered)),
            repairs=repairs.id if repairs else None,
            episode=user.episode,
            attained=self._attained(release) if isinstance(release, NoisyRelease) else None,
            loss=compare_losses(release, self.effort.loss_draws, self.rng) if scope == ALL_AGENTS else None,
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
        )

    def bit_row(self) -> Row:
        """Audit the bits of the learner's noise on one number that moves by the whole sensitivity."""
        law = law_of(self.users[-1].aux)
        mechanism = Additive(law, 1.0) if isinstance(law, Noise) else law
        pair, draws = mechanism.worst_pair(), self.effort.bit_draws
        if isinstance(law, Uniform):
            result = self._audit(FitsZero(Additive(law, 1.0)), pair, draws, floats="skip")
            result = as_finding_on_bits(result, profile_of(mechanism).epsilon(self.claim.delta))
        else:
            result = self._audit(mechanism, pair, draws, floats="fail")
        bounded = not isinstance(law, Noise) or math.isfinite(law.support[1])
        name = FINITE_PRECISION.id
        return Row(
            id=_repair_id(name) if self._discrete else name if bounded else f"{name}-control",
            learner=self.learner.name,
            scope="bits of one number",
            subject="bits",
            result=result,
            repairs=name if self._discrete else None,
        )

    @property
    def _discrete(self) -> bool:
        return isinstance(law_of(self.users[-1].aux), GridNoise | OneBit)

    def _audit(self, target: Callable[..., Any], pair: Any, draws: int, *, floats: str) -> AuditResult:
        return audit(
            target,
            claim=self.claim,
            pairs=[pair],
            samples=draws,
            alpha=self.alpha,
            rng=int(self.rng.integers(2**32)),
            floats=floats,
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


# The sampler multiplies its scale by a multiple of this.
_STEP = 2.0**-52
_NOTE = (
    "The attacker knows the sampler, and y is the answer to: could it have given these exact bits on input 0?"
)


@dataclass(frozen=True, repr=False)
class FitsZero:
    """The mechanism, followed by the question whether input 0 could have given the output's exact bits.

    This is the attack of someone who knows how uniform noise is sampled. The auditor's own attacks know no
    sampler, and the gaps between uniform outputs are too irregular for them. A question is post-processing.
    """

    mechanism: Additive

    def __repr__(self) -> str:
        return f"{self.mechanism.noise} added to a number"

    def __call__(self, x: float, rng: np.random.Generator, size: int) -> Bools:
        outputs, scale = self.mechanism(x, rng, size), self.mechanism.noise.scale
        nearest = np.round(outputs / scale / _STEP)
        return np.any([scale * ((nearest + offset) * _STEP) == outputs for offset in (-1, 0, 1)], axis=0)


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
