"""Which learners are trained and which claims are audited. No verdict is written here."""

from dataclasses import dataclass
from typing import Any

from madp_audit.maldp.releases.pairs import ALL_AGENTS, ONE_AGENT, ONE_COMPONENT, Scope
from madp_audit.maldp.training import Setup


@dataclass(frozen=True, kw_only=True)
class Effort:
    seeds: int
    episodes: int
    growth: float
    watched_seeds: int  # whose users are candidates for an audit
    draws: int  # of all agents' release, for each trajectory; the narrower scopes get half
    loss_draws: int  # for the plots of c(o)
    bit_draws: int


QUICK = Effort(
    seeds=8, episodes=10**13, growth=1.3, watched_seeds=1, draws=10_000, loss_draws=5_000, bit_draws=50_000
)
FULL = Effort(
    seeds=32,
    episodes=10**13,
    growth=1.05,
    watched_seeds=3,
    draws=100_000,
    loss_draws=50_000,
    bit_draws=2_000_000,
)


@dataclass(frozen=True)
class TalkClaim:
    id: str
    title: str
    statement: str


GAUSSIAN = TalkClaim("gaussian-privacy", "Gaussian noise", "With Gaussian noise, MA-LDP is (ε, δ)-private.")
LAPLACE = TalkClaim("laplace-privacy", "Laplace noise", "With Laplace noise, MA-LDP is (ε, 0)-private.")
UNIFORM = TalkClaim(
    "uniform-privacy",
    "Uniform noise",
    "With uniform noise, MA-LDP is (0, δ)-private, at a regret that grows only like log(1/δ)^(1/4).",
)
BOUNDED_LAPLACE = TalkClaim(
    "bounded-laplace-privacy",
    "Bounded Laplace noise",
    "With Laplace noise cut off at a bound, MA-LDP is (ε, 0)-private.",
)
REWARD_SHARING = TalkClaim(
    "reward-sharing-privacy",
    "Sharing reward parameters",
    "Passing reward parameters to neighbours, without noise, does not expose rewards or actions.",
)
FINITE_PRECISION = TalkClaim(
    "finite-precision",
    "Bounded noise and finite precision",
    "Noise of bounded support captures the finite-precision arithmetic of computers.",
)
PRIVACY_CLAIMS = (GAUSSIAN, LAPLACE, UNIFORM, BOUNDED_LAPLACE, REWARD_SHARING, FINITE_PRECISION)


@dataclass(frozen=True)
class LearnerSpec:
    """One way to train on the reference instance, and what is audited about it.

    claim: the talk's claim that it stands for; None for a repair or the baseline.
    repairs: the claim whose failure it mends; `remedy` then completes the advice "Use ...".
    bits: whether its noise is also audited alone, with outputs read as bit patterns.
    """

    name: str
    setup: Setup
    claim: TalkClaim | None = None
    repairs: TalkClaim | None = None
    remedy: str = ""
    bits: bool = False
    reward_messages: bool = False

    @property
    def scopes(self) -> tuple[Scope, ...]:
        if self.claim:
            return ALL_AGENTS, ONE_AGENT, ONE_COMPONENT
        return (ALL_AGENTS,) if self.repairs else ()

    @property
    def reward_scopes(self) -> tuple[Scope, ...]:
        return (ALL_AGENTS, ONE_AGENT) if self.reward_messages else ()

    @property
    def audits(self) -> int:
        return len(self.scopes) + len(self.reward_scopes) + self.bits


def _textbook(noise: str) -> Setup:
    return Setup(noise=noise, calibration="textbook")


def _exact(noise: str, **choices: Any) -> Setup:
    return Setup(noise=noise, calibration="exact", **choices)


def _repair(name: str, noise: str, claim: TalkClaim, remedy: str) -> LearnerSpec:
    return LearnerSpec(name, _exact(noise), repairs=claim, remedy=remedy, bits=True)


LEARNERS = (
    LearnerSpec("Gaussian, textbook", _textbook("gaussian"), GAUSSIAN),
    LearnerSpec("Gaussian, exact", _exact("gaussian"), GAUSSIAN, bits=True, reward_messages=True),
    LearnerSpec("Laplace, textbook", _textbook("laplace"), LAPLACE),
    LearnerSpec("Laplace, exact", _exact("laplace"), LAPLACE, bits=True),
    LearnerSpec("Uniform, textbook", _textbook("uniform"), UNIFORM),
    LearnerSpec(
        "Uniform, exact", _exact("uniform"), UNIFORM, UNIFORM, "noise wide enough to meet δ", bits=True
    ),
    LearnerSpec("Bounded Laplace, textbook", _textbook("bounded-laplace"), BOUNDED_LAPLACE),
    LearnerSpec("Bounded Laplace, exact", _exact("bounded-laplace", gamma=1.0), BOUNDED_LAPLACE),
    _repair("Bounded Laplace with a δ", "bounded-laplace", BOUNDED_LAPLACE, "a wider bound and a stated δ"),
    _repair("Piecewise", "piecewise", BOUNDED_LAPLACE, "the piecewise mechanism, bounded and with no δ"),
    _repair("Discrete Gaussian", "discrete-gaussian", FINITE_PRECISION, "discrete Gaussian noise"),
    _repair("Discrete Laplace", "discrete-laplace", FINITE_PRECISION, "discrete Laplace noise"),
    _repair("Randomized response", "randomized-response", FINITE_PRECISION, "randomized response"),
    LearnerSpec(
        "Gaussian, private rewards",
        _exact("gaussian", rewards="private"),
        repairs=REWARD_SHARING,
        remedy="private sharing, which puts reward updates inside the noisy release",
    ),
    LearnerSpec("No noise", _exact("none")),
)
