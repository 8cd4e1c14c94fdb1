"""The audit of an Opacus training in one call, and its result. Only the call needs torch."""

import warnings
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from importlib.util import find_spec
from typing import Any

from madp_audit.accounting import PrivacyProfile
from madp_audit.claims import ApproximateDP, require_alpha
from madp_audit.documents import plain
from madp_audit.dpsgd.checks import Check
from madp_audit.errors import UsageError
from madp_audit.presentation import Presentable
from madp_audit.progress import Progress, shown_in_notebooks, silent
from madp_audit.suite import DEFAULT_ALPHA, open_suites
from madp_audit.text import exact_text, lower_text, upper_text
from madp_audit.verification.canaries import CanaryResult
from madp_audit.verification.options import seed_of
from madp_audit.verification.trace_result import TraceResult
from madp_audit.verification.verdict import Verdict

FORMAT_VERSION = 1


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class TrainingResult(Presentable):
    """What the checks of a training found.

    Attributes:
        verdict: The gravest of the checks' verdicts.
        target: The name of the training.
        epsilon: The claimed epsilon: the one that Opacus prints, unless another was given.
        delta: The claimed delta.
        checks: Each `Check` by its name: clipping, noise, independence, sampler, epsilon, trace, canaries.
            One that could not be made is left out, and `notes` says why.
        notes: What else to know.
        steps: How many noisy steps the training took.
        alpha: The chance of a false finding, in all the checks together.
        seed: The `rng` that repeats this audit, if the training draws from torch's default generator.
        profile: The accountant's curve for the declared noise, under the sampler that ran.
        trace: The trace of the first steps.
        canaries: The audit of the run with gradient canaries.

    Example:
        >>> check = Check("noise", Verdict.MISDECLARED, "The noise is about 0.5 times the declared.")
        >>> result = TrainingResult(target="train", epsilon=1, delta=0, checks={"noise": check})
        >>> print(result.verdict, result.failed)
        misdeclared ('noise',)
    """

    target: str
    epsilon: float
    delta: float
    checks: dict[str, Check]
    notes: tuple[str, ...] = ()
    steps: int = 0
    alpha: float = DEFAULT_ALPHA
    seed: int = 0
    profile: PrivacyProfile | None = field(default=None, repr=False)
    trace: TraceResult | None = field(default=None, repr=False)
    canaries: CanaryResult | None = field(default=None, repr=False)

    @property
    def verdict(self) -> Verdict:
        """The gravest of the checks' verdicts."""
        found = {check.verdict for check in self.checks.values()}
        order = (Verdict.VIOLATED, Verdict.MISDECLARED, Verdict.OVERSPENT, Verdict.INCONCLUSIVE)
        return next((verdict for verdict in order if verdict in found), Verdict.NOT_REFUTED)

    @property
    def failed(self) -> tuple[str, ...]:
        """The names of the checks that found a fault."""
        return tuple(name for name, check in self.checks.items() if check.verdict.exit_code == 1)

    def to_json(self) -> dict[str, Any]:
        """The result as a JSON document, without `profile`."""
        document = {"kind": "training", "format_version": FORMAT_VERSION, "verdict": str(self.verdict)}
        simple = ("target", "epsilon", "delta", "notes", "steps", "alpha", "seed")
        document |= {name: getattr(self, name) for name in simple}
        checks = [asdict(check) | {"verdict": str(check.verdict)} for check in self.checks.values()]
        trace, canaries = (each and each.to_json() for each in (self.trace, self.canaries))
        return plain(document | {"checks": checks, "trace": trace, "canaries": canaries})

    def _brief(self) -> str:
        failed = f", fails on {', '.join(self.failed)}" * bool(self.failed)
        return f"{self.verdict}: {self.target} against {_claim_text(self)}{failed}"

    def __str__(self) -> str:
        head = f"{self.verdict}: {self.target} against {_claim_text(self)}"
        rows = [
            (name, {0: "ok", 1: "FAILED", 3: "unknown"}[check.verdict.exit_code], check.text)
            for name, check in self.checks.items()
        ]
        rows += [("note", "", text) for text in self.notes]
        rows.append(("run", "", f"{self.steps:,} steps; alpha {self.alpha:g}; seed {self.seed}"))
        head += f"; it fails on {', '.join(self.failed)}" * bool(self.failed)
        return "\n".join([head, *(f"  {name:<13} {mark:<8} {text}" for name, mark, text in rows)])


def _claim_text(result: TrainingResult) -> str:
    return f"({upper_text(result.epsilon)}, {exact_text(result.delta)})-DP"


@shown_in_notebooks
def audit_opacus(
    train: Callable[[], Any],
    *,
    delta: float,
    epsilon: float | None = None,
    alpha: float = 0.05,
    rng: Any = None,
    progress: Progress = silent,
) -> TrainingResult:
    """Check an Opacus training's clipping, noise, sampler and epsilon, with probes, the trace and canaries.

    Args:
        train: Builds a model, calls `make_private` or `make_private_with_epsilon`, and trains. It is called
            once as it is, and then several times with altered gradients, so it should save nothing.
        delta: The claimed delta.
        epsilon: The claimed epsilon. By default, the one that the training's `PrivacyEngine` prints.
        alpha: The chance of a false finding, in all the checks together.
        rng: A seed or a numpy Generator, for the canaries and for torch's default generator.
        progress: A function that is called with updates.

    Returns:
        The verdict, and what each check saw.

    Example:
        >>> def train():
        ...     import opacus, torch
        ...     model, data = torch.nn.Linear(50, 4), torch.utils.data.TensorDataset(torch.randn(200, 50))
        ...     model, optimizer, loader = opacus.PrivacyEngine(accountant="rdp").make_private(
        ...         module=model, optimizer=torch.optim.SGD(model.parameters(), lr=0.1),
        ...         data_loader=torch.utils.data.DataLoader(data, batch_size=5, shuffle=True),
        ...         noise_multiplier=1.0, max_grad_norm=1.0, poisson_sampling=False)
        ...     for (inputs,) in loader:
        ...         optimizer.zero_grad()
        ...         model(inputs).square().mean().backward()
        ...         optimizer.step()
        >>> audit_opacus(train, delta=1e-5, rng=0).failed  # doctest: +SKIP
        ('sampler', 'epsilon')
    """
    if not callable(train):
        raise UsageError(f"train must be a function that sets up and runs the training, not {train!r:.60}")
    claim = ApproximateDP(0.0 if epsilon is None else epsilon, delta)
    if not claim.delta:
        raise UsageError("Gaussian noise needs a delta above 0")
    alpha, seed = require_alpha(alpha), seed_of(rng)
    if not find_spec("opacus"):
        raise UsageError("audit_opacus needs Opacus: pip install 'madp-audit[opacus]'")
    from madp_audit.dpsgd.opacus_checks import OpacusAudit

    audit = OpacusAudit(train, None if epsilon is None else claim.epsilon, claim.delta, alpha, seed, progress)
    return TrainingResult(delta=claim.delta, alpha=alpha, seed=seed, **audit.findings())


def assert_opacus_private(train: Callable[[], Any], *, delta: float, **options: Any) -> TrainingResult:
    """Audit an Opacus training, and fail unless every check passes.

    Args:
        train: As for `audit_opacus`.
        delta: The claimed delta.
        **options: Any other argument of `audit_opacus`. Under pytest, `alpha` defaults to a share of the
            whole run's, and `rng` comes from the run's seed. Elsewhere `alpha` defaults to 1e-6.

    Returns:
        The result of the audit.

    Raises:
        AssertionError: With the result, which names the checks that failed.

    Example:
        >>> def test_training():
        ...     assert_opacus_private(train, delta=1e-5)
    """
    __tracebackhide__ = True
    suite = open_suites[-1] if open_suites else None
    alpha, seed = suite.next_audit() if suite else (DEFAULT_ALPHA, None)
    arguments: dict[str, Any] = {"alpha": alpha, "rng": seed} | options
    result = audit_opacus(train, delta=delta, **arguments)
    if suite:
        lower = lower_text(result.canaries.epsilon_lower) if result.canaries else "-"
        cells = [str(result.verdict), _claim_text(result), lower, "-", "-", "-"]
        own_alpha = result.alpha if "alpha" in options else 0.0
        suite.rows.append({"test": suite.test or "(collection)", "cells": cells, "own_alpha": own_alpha})
    for note in () if result.verdict.exit_code else result.notes:  # or a pass would hide what it skipped
        warnings.warn(note, stacklevel=2)
    if result.verdict.exit_code:
        again = f"\nRun again with: pytest --madp-seed {suite.seed}" if suite else ""
        raise AssertionError(f"{result}{again}")
    return result
