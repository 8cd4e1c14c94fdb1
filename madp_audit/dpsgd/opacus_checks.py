"""The checks of an Opacus training: which runs are made, and what is concluded from each."""

import math
import random
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
import torch

from madp_audit.accounting import PrivacyProfile
from madp_audit.claims import GaussianDP
from madp_audit.dpsgd import probes, watching
from madp_audit.dpsgd.arrays import Indices
from madp_audit.dpsgd.canaries import GradientCanaries
from madp_audit.dpsgd.checks import (
    ROUNDING,
    Batches,
    Check,
    clipping_check,
    independence_check,
    noise_check,
    sampler_check,
)
from madp_audit.dpsgd.steps import other_steps, poisson_steps
from madp_audit.dpsgd.watching import Probe, Run, Step, watch
from madp_audit.errors import UsageError
from madp_audit.progress import Progress, Update
from madp_audit.text import lower_text, upper_text
from madp_audit.tracing.places import short_path
from madp_audit.verification import trace
from madp_audit.verification.canaries import CanaryResult, audit_canaries, curve_text
from madp_audit.verification.trace_result import TraceResult
from madp_audit.verification.verdict import Verdict

_ORDER = ("clipping", "noise", "independence", "sampler", "epsilon", "trace", "canaries")
# Of alpha. A fault of the first three kinds leaves far more evidence than it needs.
_SHARES = {"noise": 0.001, "independence": 0.001, "sampler": 0.001, "trace": 0.097, "canaries": 0.9}
_TRACED_STEPS, _TRACE_SECONDS, _PAIRED_STEPS = 2, 4.0, 12
_LEAST_CANARIES, _MOST_CANARIES = 100, 100_000


class OpacusAudit:
    """Each check makes the runs that it needs, and adds to `_checks` or to `_notes`."""

    def __init__(
        self,
        train: Callable[[], Any],
        epsilon: float | None,
        delta: float,
        alpha: float,
        seed: int,
        progress: Progress,
    ) -> None:
        self._progress = progress
        self._train, self._given, self._delta, self._seed = train, epsilon, delta, seed
        self._alpha = {name: alpha * share for name, share in _SHARES.items()}
        self._checks: dict[str, Check] = {}
        self._notes: list[str] = []
        self._is_poisson = True
        self._poisson_steps = lru_cache(poisson_steps)

    def findings(self) -> dict[str, Any]:
        """The fields of the result."""
        with _seeded(self._seed):
            run = watch(self._train, Probe())
            if run.engine is None or not (run.steps or run.bare):
                lack = "called no make_private" if run.engine is None else "took no step of an optimizer"
                raise UsageError(f"train {lack}; each call must set up a PrivacyEngine and train with it")
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # The first run has shown them.
                found = self._examined(run)
        checks = {name: self._checks[name] for name in _ORDER if name in self._checks}
        target = getattr(getattr(self._train, "func", self._train), "__name__", "the training")
        return found | {"target": target, "steps": len(run.steps), "checks": checks, "notes": (*self._notes,)}

    def _add(self, check: Check) -> None:
        """Of two findings on one part, a fault outweighs a doubt, and a doubt a pass."""
        self._progress(Update("checking", len(self._checks), len(_ORDER), check.name))
        rank = {1: 2, 3: 1, 0: 0}
        known = self._checks.get(check.name)
        if known is None or rank[check.verdict.exit_code] > rank[known.verdict.exit_code]:
            self._checks[check.name] = check

    def _examined(self, run: Run) -> dict[str, Any]:
        if run.bare:
            self._bare_steps(run)
        if not run.steps:
            return {"epsilon": self._given or 0.0}
        if not all(step.multiplier > 0 for step in run.steps):
            self._add(Check("noise", Verdict.MISDECLARED, "A step has a noise multiplier of 0."))
            return {"epsilon": math.inf if self._given is None else self._given}
        printed = float(run.engine.get_epsilon(self._delta)) if len(run.engine.accountant.history) else 0.0
        claimed = max(printed, 0.0) if self._given is None else self._given
        blank, again = probes.Blank(len(run.steps) + run.bare), probes.Blank(min(len(run.steps), 8))
        first, second = (watch(self._train, probe) for probe in (blank, again))
        if not first.steps or not second.steps:
            raise UsageError("train took no private step when it was called again; it must start afresh")
        self._sampler(run, first, second)
        profile = self._epsilon(run, claimed, printed)
        traced = self._trace(run)
        self._noise_and_clipping(run, blank, traced)
        self._add(independence_check(np.array(blank.rows), self._alpha["independence"], blank.columns))
        if blank.rows[0].any() and all(map(np.array_equal, blank.rows, again.rows)):
            text = "Two runs drew the same noise, so anyone can subtract it. Do not fix the seed in train."
            self._add(Check("independence", Verdict.MISDECLARED, text))
        canaries = self._canaries(run, claimed)
        return {"epsilon": claimed, "profile": profile, "trace": traced, "canaries": canaries}

    def _bare_steps(self, run: Run) -> None:
        text = f"{run.bare:,} steps changed the model without going through Opacus's optimizer"
        if watch(self._train, probes.Altering(len(run.steps) + run.bare)).bare_and_still:
            text += ", and had no noise. Step the optimizer that make_private returns."
            self._add(Check("noise", Verdict.MISDECLARED, text))
        else:
            self._add(Check("noise", Verdict.INCONCLUSIVE, f"{text}, so their noise was not checked."))

    def _sampler(self, run: Run, first: Run, second: Run) -> None:
        rates = dict.fromkeys(step.rate for step in run.steps)
        for rate in rates:
            batches = _batches([step for step in run.steps if step.rate == rate], run.records)
            self._add(sampler_check(batches, self._alpha["sampler"] / 2 / len(rates)))
        pairs = list(zip(first.steps, second.steps, strict=False))
        if all(np.array_equal(a.batch, b.batch) and np.all(a.batch >= 0) for a, b in pairs) and (
            sum(a.batch.size * math.log(a.rate) for a, _ in pairs) < math.log(self._alpha["sampler"] / 2)
        ):
            text = "Two runs drew the same batches, but sampling must be secret. Do not fix its seed."
            self._add(Check("sampler", Verdict.MISDECLARED, text))
        self._is_poisson = self._checks["sampler"].verdict is not Verdict.MISDECLARED

    def _profile(self, steps: Sequence[Step], records: int) -> tuple[PrivacyProfile, str]:
        if self._is_poisson:
            settings = tuple((step.multiplier, step.rate) for step in steps)
            return self._poisson_steps(settings), "under Poisson sampling"
        return other_steps([step.multiplier for step in steps], _batches(steps, records))

    def _epsilon(self, run: Run, claimed: float, printed: float) -> PrivacyProfile:
        profile, terms = self._profile(run.steps, run.records)
        found = profile.epsilon_bounds(self._delta)
        amount = f"{lower_text(found.lower)} to " * (found.loose and found.lower > 0) + upper_text(
            found.upper
        )
        amount = f"at most {amount}" if found.upper and not found.lower else amount
        text = f"Opacus prints {printed:.4g}; {len(run.steps):,} steps {terms} cost {amount}."
        if (counted := sum(entry[2] for entry in run.engine.accountant.history)) < len(run.steps):
            text += f" Its accountant counted {counted:,} of them."
        if claimed * (1 + 1e-3) < found.lower:
            verdict = Verdict.OVERSPENT
            text += (
                f" That is {lower_text(found.lower / claimed, 3)} times the claim or more." if claimed else ""
            )
        elif self._is_poisson or claimed >= found.upper:
            verdict = Verdict.NOT_REFUTED
        else:
            verdict = Verdict.INCONCLUSIVE
        self._add(Check("epsilon", verdict, text))
        if not self._is_poisson and verdict is Verdict.NOT_REFUTED:
            text = f"{self._checks['sampler'].text} The claim holds without that."
            self._checks["sampler"] = Check("sampler", Verdict.NOT_REFUTED, text)
        return profile

    def _trace(self, run: Run) -> TraceResult | None:
        """Trace the first steps on the batches of the first run, since sampling is checked apart."""
        filled = [number for number, step in enumerate(run.steps) if step.batch.size][:_TRACED_STEPS]
        if not filled:
            return None
        mu = math.hypot(*(1 / run.steps[number].multiplier for number in filled)) * (1 + _rounding(run))

        def first_steps(present: int) -> list[Any]:
            probe = probes.Neighbour(filled[-1] + 1, _known_batches(run), bool(present))
            watch(self._train, probe)
            return probe.released

        traced = trace(
            first_steps,
            claim=GaussianDP(mu),
            pairs=[(1, 0)],
            budget=_TRACE_SECONDS,
            alpha=self._alpha["trace"],
            rng=self._seed,
            floats="skip",
        )
        if traced.verdict is Verdict.NOT_REFUTED:
            text = (
                f"The noise of the first {len(filled)} steps pays for the shift that one record gives them."
            )
            self._add(Check("trace", traced.verdict, text))
        elif traced.verdict.exit_code == 1:
            # What it refutes is the declared noise of these steps, and not yet the whole training's epsilon.
            verdict = Verdict.OVERSPENT if traced.verdict is Verdict.OVERSPENT else Verdict.MISDECLARED
            self._add(Check("trace", verdict, _cause(traced)))
        elif any(not lead.explained for lead in traced.leads):
            self._add(Check("trace", traced.verdict, _cause(traced)))
        else:
            self._notes.append(f"The trace could not read the first steps. {_cause(traced)}")
        return traced

    def _noise_and_clipping(self, run: Run, blank: probes.Blank, traced: TraceResult | None) -> None:
        """Only their ratio matters, so code that rescales the noisy gradient fails neither."""
        lone = probes.Lone(len(run.steps) + run.bare)
        watch(self._train, lone)
        shift, rounding, squares = lone.shift, _rounding(run), blank.squares(run.names)
        # A probe may fall short of the clipping norm. So a small shift excuses only noise that is as small.
        spread = float(squares[0].joined().spreads[0])
        is_rescaled = shift is not None and shift < 1 and abs(spread / shift - 1) < 0.1
        needed = shift if shift and is_rescaled else 1.0
        self._add(noise_check(squares, needed * (1 - rounding), self._alpha["noise"] / 2))
        paid = float(squares[0].joined().upper_spreads(self._alpha["noise"] / 2)[0])
        allowed = (paid if spread > 1.1 else max(needed, min(paid, 1.0))) * (1 + rounding)
        if shift is not None:
            self._add(clipping_check(shift, allowed))
        beside = self._shift_beside_others(run)
        is_traced = bool(traced and traced.epsilon_spent and traced.verdict is Verdict.NOT_REFUTED)
        is_overspent = bool(traced and traced.verdict is Verdict.OVERSPENT and self._checks["noise"])
        if is_overspent if beside is None else beside > allowed:
            amount = "more than" if beside is None else f"{lower_text(beside, 3)} times"
            text = f"Beside other long gradients, one record moves their sum by {amount} the clipping norm."
            text += " Clip each record's gradient before any sum, and let no record change another's."
            self._add(Check("clipping", Verdict.MISDECLARED, text))
        elif beside:
            self._add(clipping_check(beside, allowed))
        elif is_traced:
            self._add(replace(self._checks["trace"], name="clipping"))
        elif shift is None:
            text = "No probe reached the noisy gradients. Call the model that make_private returns."
            self._add(Check("clipping", Verdict.INCONCLUSIVE, text))
        else:
            text = "A record's effect beside others was not seen, as two runs from one seed differ. Draw the"
            text += " model's weights and any augmentation from the default generators, inside train."
            self._add(Check("clipping", Verdict.INCONCLUSIVE, text))

    def _shift_beside_others(self, run: Run) -> float | None:
        """The most that one record moves a step among long gradients, in clipping norms.

        The runs start from one seed, so that weights and dropout agree. None if equal runs still differ.
        """
        steps = run.steps[:_PAIRED_STEPS]
        released = []
        for present in (True, False, False):
            probe = probes.Neighbour(len(steps) + run.bare, _known_batches(run), present, noiseless=True)
            with _seeded(self._seed):
                watch(self._train, probe)
            released.append(probe.released)
        if len({tuple(each.size for each in rows) for rows in released}) > 1:
            return None
        moved, repeated = (
            np.max([np.linalg.norm(a - b) / s.unit for a, b, s in zip(own, released[2], steps, strict=False)])
            for own in released[:2]
        )
        return float(moved) if repeated <= ROUNDING / 10 and math.isfinite(moved) else None

    def _canaries(self, run: Run, claimed: float) -> CanaryResult | None:
        size = sum(map(math.prod, run.steps[0].shapes))
        if (count := min(size, run.records, _MOST_CANARIES)) < _LEAST_CANARIES:
            self._notes.append(
                f"No canaries were run: they need {_LEAST_CANARIES} records and as many weights."
            )
            return None
        if any(np.any(step.batch < 0) for step in run.steps):
            self._notes.append(
                "No canaries were run: they need batches that come straight from a DataLoader."
            )
            return None
        canaries = GradientCanaries(size, clip=1.0, count=count, rng=self._seed)
        planted = watch(self._train, probes.Planted(len(run.steps) + run.bare, canaries))
        result = audit_canaries(
            canaries.member,
            canaries.scores,
            epsilon=claimed if math.isfinite(claimed) else None,
            delta=self._delta,
            claim=self._profile(planted.steps, planted.records)[0],
            alpha=self._alpha["canaries"],
            rng=self._seed,
        )
        if result.verdict is Verdict.INCONCLUSIVE:
            self._notes.append(f"{count:,} canaries could not test this claim at this alpha.")
            return result
        text = f"On {count:,} gradient canaries, the accountant's curve is {curve_text(result)}."
        text += f" Epsilon is at least {lower_text(result.epsilon_lower)}." * (result.epsilon_lower > 0)
        self._add(Check("canaries", result.verdict, text))
        return result


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """Start the default generators of torch, numpy and Python from `seed`, and put them back afterwards."""
    of_numpy, of_python = np.random.get_state(), random.getstate()  # noqa: NPY002
    try:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed % 2**63)
            np.random.seed(seed % 2**32)  # noqa: NPY002
            random.seed(seed)
            yield
    finally:
        np.random.set_state(of_numpy)  # noqa: NPY002
        random.setstate(of_python)


def _known_batches(run: Run) -> list[Indices] | None:
    return run.delivered if all(np.all(batch >= 0) for batch in run.delivered) else None


def _cause(traced: TraceResult) -> str:
    """The trace's cause, with the user's line in place of the hook that stands between it and the noise."""
    cause, hooks = str(traced.cause), short_path(watching.__file__)
    for site in traced.lines:
        own = [caller for caller in site.callers if not caller.startswith(hooks)]
        cause = cause.replace(f"{hooks}:{site.line}", own[0]) if own else cause
    return cause


def _batches(steps: Sequence[Step], records: int) -> Batches:
    drawn = [step.batch for step in steps]
    is_known = all(np.all(batch >= 0) for batch in drawn)
    return Batches(records, steps[0].rate, np.array([*map(len, drawn)]), drawn if is_known else None)


def _rounding(run: Run) -> float:
    """The share of a clipped gradient that rounding may add to a batch's sum."""
    return ROUNDING + max(4 * step.precision * math.sqrt(step.batch.size) for step in run.steps)
