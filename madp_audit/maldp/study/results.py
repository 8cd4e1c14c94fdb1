"""What the study found: a row for each audited claim in each setting, gathered by learner.

The keys of report.json follow.

Infinity is the string `"inf"`, and a bound that does not exist is `null`.

- `kind`, `format_version`, `generator`: `"report"`, 1, `"madp-audit"`.
- `command`, `seed`, `alpha`, `design`, `effort`, `versions`: What reproduces it.
- `claims`: The audited rows, then the theorem checks. Each has `id`, `setting` and `verdict`.
- `learners`: `name`, `setup`, `privacy`, `regret_per_episode` (`episodes`, `mean`, `low`, `high`, `level`),
  `episodes_to_learn`, `ledger`, `reward_readout`.
- `theorems`: The document of `madp-audit theorems --json`.

An audited row also has:

- `learner`, `scope`, `episode`: What was audited, and whose `aux` it was.
- `source`: "talk" for a claim of the talk, and else "ours".
- `repairs`: The `id` of the claim that it repairs, or `null`.
- `epsilon`, `delta`: The claim.
- `epsilon_upper`, `delta_upper`: Proved for every pair of neighbours.
- `epsilon_traced`: What the traced noise pays for on the audited pair, or `null`.
- `epsilon_lower`, `delta_lower`, `float_epsilon_lower`: Certified from the draws.
- `attained`: The accountant's lower bounds for the audited pair: `epsilon`, `delta`, and `revealing`, the
  chance of an infinite loss.
- `audit`: The audit as `verify --json` prints it, but for the witness's fitted score and the trace's lines.
- `witnesses`: The files that replay it.
- `loss`: The data of the c(o) plots.

The ids of audited rows are `gaussian-privacy`, `laplace-privacy`, `uniform-privacy`,
`bounded-laplace-privacy`, `reward-sharing-privacy` and `finite-precision`. Repairs are
`bounded-laplace-repair`, `reward-sharing-repair` and `finite-precision-repair`; that of uniform noise is its
`exact` calibration. `finite-precision-control` is unbounded float noise. Our learners have `pooled-privacy`,
`ldp-obi-privacy` and, under aggregated trust, `ma-ldp-privacy`.
"""

import re
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

import numpy as np

from madp_audit.accounting import PrivacyProfile
from madp_audit.claims import ApproximateDP
from madp_audit.maldp.designs import Design
from madp_audit.maldp.ledger import PrivacyLedger
from madp_audit.maldp.releases.sharing import Readout
from madp_audit.maldp.study.design import PRIVACY_CLAIMS, Effort, LearnerSpec, TalkClaim
from madp_audit.maldp.study.losses import LossComparison
from madp_audit.maldp.study.regret import RegretCurve
from madp_audit.maldp.theorems.results import Theorems
from madp_audit.verification import AuditResult, Witness


@dataclass(frozen=True)
class Attained:
    """What the accountant finds for the audited pair of trajectories. Each is a lower bound."""

    epsilon: float  # at the claim's delta
    delta: float  # at the claim's epsilon
    revealing: float  # the chance of a release that the other trajectory cannot give


@dataclass(frozen=True, kw_only=True)
class Row:
    """One audited claim in one setting. The upper bounds of `result` hold for every pair of neighbours."""

    id: str
    learner: str
    scope: str
    subject: Literal["release", "rewards", "bits"]
    result: AuditResult
    repairs: str | None = None
    episode: int | None = None  # whose user's aux was audited
    attained: Attained | None = None
    loss: LossComparison | None = None
    witnesses: tuple[Witness, ...] = ()  # in the form that replays

    @property
    def setting(self) -> str:
        _, mark, epsilon = self.learner.partition(", ε = ")
        sender = f"Rewards shared without noise{mark}{epsilon}" if self.subject == "rewards" else self.learner
        return f"{sender}, {self.scope}"

    @property
    def witness_files(self) -> dict[str, Witness]:
        """Each witness by its path within the report's folder."""
        stem = re.sub(r"[^a-z0-9.]+", "-", self.setting.lower().replace("ε", "epsilon"))
        return {
            f"witnesses/{stem}{'-bits' * number}.json": each for number, each in enumerate(self.witnesses)
        }

    @property
    def delta_upper(self) -> float | None:
        return self.result.profile.delta(self.result.epsilon) if self.result.profile else None

    @property
    def epsilon_traced(self) -> float | None:
        """What the noise that the code drew pays for on the audited pair; None if that is not known."""
        spent = self.result.trace.epsilon_spent if self.result.trace else None
        # Where a random coordinate is sent, the traced paths may have missed the worst.
        return spent if spent is not None and spent >= self.result.epsilon_lower else None

    def to_json(self) -> dict[str, Any]:
        result = self.result
        return {
            "id": self.id,
            "setting": self.setting,
            "verdict": result.verdict,
            "source": "talk" if self.id in {each.id for each in PRIVACY_CLAIMS} else "ours",
            "learner": self.learner,
            "scope": self.scope,
            "repairs": self.repairs,
            "epsilon": result.epsilon,
            "delta": result.delta,
            "epsilon_upper": result.epsilon_upper,
            "delta_upper": self.delta_upper,
            "epsilon_traced": self.epsilon_traced,
            "epsilon_lower": result.epsilon_lower,
            "delta_lower": result.delta_lower,
            "float_epsilon_lower": result.float_epsilon_lower,
            "episode": self.episode,
            "attained": self.attained and asdict(self.attained),
            "audit": _abridged(result.to_json()),
            "witnesses": list(self.witness_files),
            "loss": self.loss and rounded(asdict(self.loss)),
        }


def rounded(value: Any) -> Any:
    """Arrays with the five digits that a plot can use. No bound is ever passed through this."""
    if isinstance(value, dict):
        return {key: rounded(item) for key, item in value.items()}
    if isinstance(value, np.ndarray) and value.dtype.kind == "f":
        return [float(f"{number:.5g}") for number in value]
    return value


def _abridged(audit: dict[str, Any]) -> dict[str, Any]:
    """Leave out the learnt scores, which the witnesses' files have, and the trace's paths of local files."""
    if audit["trace"]:
        audit["trace"] = {key: audit["trace"][key] for key in ("verdict", "epsilon_spent", "cause")}
    for witness in filter(None, (audit["witness"], audit["float_witness"])):
        del witness["event"]
    return audit


@dataclass(frozen=True)
class LearnerResult:
    """One learner. Its first row, if it has any, is about all agents' release of a whole trajectory."""

    learner: LearnerSpec
    regret: RegretCurve
    rows: tuple[Row, ...] = ()
    ledger: PrivacyLedger | None = None
    readout: Readout | None = None

    @property
    def profile(self) -> PrivacyProfile:
        """The profile of all agents' release."""
        profile = self.rows[0].result.profile
        assert profile is not None
        return profile

    def to_json(self) -> dict[str, Any]:
        return {
            "name": self.learner.name,
            "setup": self.learner.setup.to_json(),
            "privacy": self.learner.setup.privacy if self.rows else None,
            "regret_per_episode": rounded(asdict(self.regret)),
            "episodes_to_learn": self.regret.episodes_to_learn,
            "ledger": self.ledger and self.ledger.to_json(),
            "reward_readout": self.readout and asdict(self.readout),
        }


@dataclass(frozen=True, kw_only=True)
class Study:
    learners: tuple[LearnerResult, ...]
    theorems: Theorems
    effort: Effort
    seed: int
    alpha: float  # covers all rows together
    design: Design = field(default_factory=Design)

    @property
    def claims(self) -> list[TalkClaim]:
        """The talk's claims of privacy that this study has rows for."""
        return [claim for claim in PRIVACY_CLAIMS if self.rows_of(claim)]

    @property
    def rows(self) -> list[Row]:
        return [row for each in self.learners for row in each.rows]

    @property
    def baseline(self) -> LearnerResult:
        return next(each for each in self.learners if each.learner.setup.noise == "none")

    @property
    def target(self) -> ApproximateDP:
        """The privacy target. Each noise claims the part of it that it is made for."""
        return ApproximateDP(self.baseline.learner.setup.epsilon, self.baseline.learner.setup.delta)

    def result_of(self, row: Row) -> LearnerResult:
        return next(each for each in self.learners if each.learner.name == row.learner)

    def rows_of(self, claim: TalkClaim) -> list[Row]:
        """The rows of the talk's claim as it stands, without its repairs."""
        return [row for row in self.rows if row.id == claim.id and row.repairs is None]

    def repairs_of(self, claim: TalkClaim) -> list[Row]:
        return [row for row in self.rows if row.repairs == claim.id]

    def to_json(self) -> dict[str, Any]:
        theorems = self.theorems.to_json()
        return {
            "seed": self.seed,
            "alpha": self.alpha,
            "design": self.design.to_json(),
            "effort": asdict(self.effort),
            "claims": [*(row.to_json() for row in self.rows), *theorems["claims"]],
            "learners": [each.to_json() for each in self.learners],
            "theorems": theorems,
        }
