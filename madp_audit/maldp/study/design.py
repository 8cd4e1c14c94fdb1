"""Which learners are trained and which claims are audited. No verdict is written here."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

from madp_audit.errors import UsageError
from madp_audit.maldp.calibration import CHANNEL_NOISES, NOISES
from madp_audit.maldp.designs import Design
from madp_audit.maldp.releases.pairs import ALL_AGENTS, ONE_AGENT, ONE_COMPONENT, Scope
from madp_audit.maldp.setups import LEARNERS as LEARNER_NAMES
from madp_audit.maldp.setups import Setup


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
    seeds=8, episodes=10**13, growth=1.5, watched_seeds=1, draws=5_000, loss_draws=2_000, bit_draws=30_000
)
FULL = Effort(
    seeds=32,
    episodes=10**13,
    growth=1.1,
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
# The talk remarks that bounded noise captures finite precision. That is no claim of privacy.
FINITE_PRECISION = TalkClaim(
    "finite-precision",
    "Floating-point bits",
    "Does a guarantee that is proved for real numbers still hold for the bits of floats?",
)
PRIVACY_CLAIMS = (GAUSSIAN, LAPLACE, UNIFORM, BOUNDED_LAPLACE, REWARD_SHARING)


@dataclass(frozen=True)
class LearnerSpec:
    """One way to train, and what is audited about it.

    claim: the talk's claim that it stands for; None for a repair, one of ours, or the baseline.
    repairs: the claim whose failure it mends; `remedy` then completes the advice "Use ...".
    ours: whether it is one of this project's learners, which stands for no claim of the talk.
    bits: whether its noise is also audited alone, with outputs read as bit patterns.
    brief: whether it gets only the row for all agents, without plots of c(o).
    """

    name: str
    choices: dict[str, Any]  # of its setup, apart from those that the design makes
    claim: TalkClaim | None = None
    repairs: TalkClaim | None = None
    remedy: str = ""
    bits: bool = False
    reward_messages: bool = False
    ours: bool = False
    brief: bool = False
    design: Design = field(default_factory=Design)

    @property
    def setup(self) -> Setup:
        return self.design.setup(**self.choices)

    @property
    def scopes(self) -> tuple[Scope, ...]:
        if self.claim and not self.brief:
            return ALL_AGENTS, ONE_AGENT, ONE_COMPONENT
        return (ALL_AGENTS,) if self.claim or self.repairs or self.ours else ()

    @property
    def reward_scopes(self) -> tuple[Scope, ...]:
        return (ALL_AGENTS, ONE_AGENT) if self.reward_messages else ()

    @property
    def audits(self) -> int:
        return len(self.scopes) + len(self.reward_scopes) + self.bits


def _textbook(noise: str) -> dict[str, Any]:
    return _exact(noise, calibration="textbook")


def _exact(noise: str, **choices: Any) -> dict[str, Any]:
    """With the talk's own reward update, whose messages the report audits."""
    return {"noise": noise, "reward_update": "gradient", **choices}


def _ours(learner: str, trust: str, **choices: Any) -> LearnerSpec:
    words = [
        learner,
        "local" if trust == "local" else "aggregated (joint DP)",
        *[choices.get("noise")] * ("noise" in choices),
    ]
    name = ", ".join(map(str, words)) + ", on RiverSwim" * ("env" in choices)
    return LearnerSpec(name, {"learner": learner, "trust": trust, "rewards": "private", **choices}, ours=True)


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
        {"noise": "gaussian", "rewards": "private"},
        repairs=REWARD_SHARING,
        remedy="private sharing, which puts reward updates inside the noisy release",
    ),
    _ours("ma-ldp", "aggregated"),
    *(_ours(learner, trust) for learner, trust in product(("pooled", "ldp-obi"), ("local", "aggregated"))),
    *(_ours(learner, "local", env="riverswim", rewards="public") for learner in ("pooled", "ldp-obi")),
    LearnerSpec("No noise", _exact("none")),
)


def quick_learners() -> list[LearnerSpec]:
    """Those of the quick report: none on RiverSwim, and only the `textbook` ones in every scope."""
    chosen = (each for each in LEARNERS if "env" not in each.choices)
    return [replace(each, brief=each.setup.calibration != "textbook") for each in chosen]


def learners_of(design: Design) -> list[LearnerSpec]:
    """The reference study's learners, or those that fit a user's own design, at each of its epsilons."""
    if design.is_reference:
        return list(LEARNERS)
    chosen, grid = list(_chosen(design)), design.epsilon or (1.0,)
    if unused := set(design.noise) - {each.setup.noise for each in chosen}:
        raise UsageError(f"none of the chosen learners takes {min(unused)} noise")
    claimed = {each.claim for each in chosen} | {REWARD_SHARING for each in chosen if each.reward_messages}
    learners = []
    for epsilon, each in product(grid, chosen):
        if each.setup.noise == "uniform" and epsilon != grid[0]:
            continue
        if each.repairs and each.repairs not in {*claimed, FINITE_PRECISION}:
            each = replace(each, repairs=None, ours=True)
        name = each.name + f", ε = {epsilon:g}" * (len(grid) > 1 and each.setup.noise != "uniform")
        learners.append(replace(each, name=name, choices=each.choices | {"epsilon": epsilon}))
    first = {name: value for name, value in chosen[0].choices.items() if name in ("learner", "rewards")}
    return [*learners, LearnerSpec("No noise", first | {"noise": "none", "epsilon": grid[0]}, design=design)]


def _chosen(design: Design) -> Iterator[LearnerSpec]:
    rewards = {} if design.rewards == "auto" else {"rewards": design.rewards}
    for learner, trust in product(design.learner or LEARNER_NAMES, design.trust or ["local"]):
        if (learner, trust) == ("ma-ldp", "local"):
            yield from _of_the_talk(design)
        elif learner == "ma-ldp" or design.rewards != "shared":
            added = set(NOISES) & set(CHANNEL_NOISES)
            noises = [
                each for each in design.noise if each in (CHANNEL_NOISES if trust == "local" else added)
            ]
            for choices in [{"noise": each} for each in noises] if design.noise else [{}]:
                yield replace(_ours(learner, trust, **choices, **rewards), design=design)


def _of_the_talk(design: Design) -> Iterator[LearnerSpec]:
    shared = design.rewards in ("auto", "shared")
    for each in LEARNERS:
        setup = each.setup
        if each.ours or setup.noise == "none" or setup.noise not in (design.noise or NOISES):
            continue
        if (each.repairs == REWARD_SHARING and not shared) or (setup.calibration, design.rewards) == (
            "textbook",
            "private",
        ):
            continue
        yield replace(each, design=design, reward_messages=each.reward_messages and shared)
