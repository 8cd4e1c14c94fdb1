"""The check of one claim: saved witnesses, then a search, then the baseline."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from madp_audit.auditing.budget import DEFAULT_SAMPLES
from madp_audit.errors import MadpAuditError, UsageError
from madp_audit.regression.baseline import Entry
from madp_audit.regression.changes import changed_account, changed_settings, entry_for
from madp_audit.regression.findings import CHANGES, Finding, Kind
from madp_audit.regression.leak import Leak, compare
from madp_audit.regression.results import ClaimResult
from madp_audit.regression.runner import Runner
from madp_audit.regression.witnesses import WitnessFolder
from madp_audit.rounding import lower_text
from madp_audit.text import exact_text
from madp_audit.verdict import Verdict
from madp_audit.verification import AuditResult, Witness

# Of the claim's alpha.
_SEARCH_SHARE, _REPLAY_SHARE, _BASELINE_SHARE = 0.5, 0.25, 0.25
_MOST_LEAK_DRAWS = 1_000_000
# A baseline is drawn once and compared with often, so its own error is worth halving.
_BASELINE_DRAWS_FACTOR = 4
_SEEDED = "A new process repeats the draws of the last one. Is the code seeded with a constant?"
_NEW = Finding(Kind.OUTDATED_BASELINE, "The claim is new to the baseline.")


class ClaimCheck:
    def __init__(self, runner: Runner, witnesses: WitnessFolder, before: Entry | None, alpha: float) -> None:
        self._runner, self._settings = runner, runner.settings
        self._witnesses, self._alpha = witnesses, alpha
        self.entry = before
        self.result = ClaimResult(runner.name, runner.settings.claim)

    def run(self, *, update: bool) -> None:
        """Fill in `result`, and with `update` bring `entry` up to date unless the claim fails."""
        result = self.result
        try:
            audit = result.audit = self._replayed() or self._runner.audit(self._alpha * _SEARCH_SHARE)
            result.findings += self._verdict_findings(audit)
            self._save_witness(audit)
            result.findings += self._baseline_findings(audit)
            if update and self._stands and result.has(*CHANGES, Kind.OUTDATED_BASELINE):
                self.entry = self._entry_now(audit).model_copy(update={"leak": self._new_leak(audit)})
                result.accept_changes()
        except MadpAuditError as error:
            result.findings.append(Finding(Kind.ERROR, str(error)))

    @property
    def _stands(self) -> bool:
        return not self.result.has(Kind.VIOLATED, Kind.MISDECLARED, Kind.INCONCLUSIVE)

    def _replayed(self) -> AuditResult | None:
        saved = self._witnesses.saved
        for file, witness in saved.items():
            if not self._settings.covers(witness.pair):
                self._stale(f"{file} was not replayed, as the settings do not cover its pair.")
                continue
            if witness.on_bits and self._settings.floats != "fail":
                continue
            try:
                audit = self._runner.replay(witness, file.name, self._alpha * _REPLAY_SHARE / len(saved))
            except UsageError as error:  # if the fault is the target's, the search will say so
                self._stale(f"{file} could not be replayed: {error}")
                continue
            if audit.verdict is Verdict.VIOLATED:
                self.result.replayed = True
                self._point_to(file, witness)
                return audit
        return None

    def _stale(self, message: str) -> None:
        self.result.findings.append(Finding(Kind.STALE_WITNESS, message))

    def _verdict_findings(self, audit: AuditResult) -> Iterator[Finding]:
        waiver = self._settings.waiver
        if audit.verdict in (Verdict.VIOLATED, Verdict.MISDECLARED):
            cause = _cause(audit) + " A saved witness shows it." * self.result.replayed
            yield (
                Finding(Kind.WAIVED, f"{waiver} ({cause})") if waiver else Finding(Kind(audit.verdict), cause)
            )
        elif audit.verdict is Verdict.INCONCLUSIVE:
            yield Finding(
                Kind.INCONCLUSIVE, " ".join(audit.notes) or "The draws say nothing about the claim."
            )
        elif audit.witness and self._runner.starts_as_before(audit.witness):
            yield Finding(Kind.INCONCLUSIVE, _SEEDED)
        elif waiver:
            yield Finding(Kind.STALE_WAIVER, f"No violation was found, so remove the waiver: {waiver}")

    def _save_witness(self, audit: AuditResult) -> None:
        witness = audit.witness
        if (
            audit.verdict is Verdict.VIOLATED
            and witness
            and witness.refutes_claim
            and not self.result.replayed
        ):
            try:
                self._point_to(self._witnesses.add(witness), witness)
            except UsageError as error:  # a read-only checkout must not hide the violation
                self._stale(f"The witness was not saved: {error}")

    def _point_to(self, file: Path, witness: Witness) -> None:
        words = ["madp-audit", "check", str(self._runner.config), f"--claim={self._runner.name}"]
        if self._replays_by_itself(witness):
            words = witness.replay_command(file)
        self.result.witness_file, self.result.replay_command = file, shlex.join(words)

    def _replays_by_itself(self, witness: Witness) -> bool:
        """A witness holds no declared law, and an old one may name another target, claim or aux.

        Modules, programs and interpreters are looked for from the current folder.
        """
        settings = self._settings
        if settings.declared or self.result.replayed:
            return False
        found_from_anywhere = not witness.python and (settings.is_built_in or ".py:" in str(settings.target))
        return found_from_anywhere or self._runner.config.parent.samefile(".")

    def _baseline_findings(self, audit: AuditResult) -> list[Finding]:
        before, now = self.entry, self._entry_now(audit)
        if before is None:
            return [_NEW] if self._stands else []
        findings = changed_settings(before, now) + changed_account(before, now)
        if self._stands and before.leak:
            findings += self._leak_findings(before.leak, audit)
        return findings

    def _leak_findings(self, before: Leak, audit: AuditResult) -> list[Finding]:
        if not self._settings.covers(before.inputs):
            return [Finding(Kind.OUTDATED_BASELINE, "The baseline's pair is no longer among the claim's.")]
        now = self._runner.count(before, self._leak_draws(audit), "compare")
        if now is None:
            return [
                Finding(Kind.INCONCLUSIVE, "The draws repeat, so they cannot be compared with the baseline.")
            ]
        return compare(before, now, self._alpha * _BASELINE_SHARE)

    def _entry_now(self, audit: AuditResult) -> Entry:
        # Without a profile, an upper bound comes from counting outputs and differs from run to run.
        upper = audit.epsilon_upper if audit.profile else None
        return entry_for(self._settings, upper, self._runner.own_inputs)

    def _new_leak(self, audit: AuditResult) -> Leak | None:
        """A declared law needs none: the code is tested against it, and its epsilon is compared."""
        if audit.profile or self._settings.law or audit.witness is None:
            return None
        draws = self._leak_draws(audit)
        chosen = self._runner.choose_leak(audit.witness, draws)
        return self._runner.count(chosen, draws * _BASELINE_DRAWS_FACTOR, "baseline")

    def _leak_draws(self, audit: AuditResult) -> int:
        settings = self._settings
        return min(audit.draws if settings.budget else settings.samples or DEFAULT_SAMPLES, _MOST_LEAK_DRAWS)


def _cause(audit: AuditResult) -> str:
    witness = audit.witness
    if audit.verdict is Verdict.MISDECLARED:
        return f"The code does not follow its declaration: {audit.departure}."
    if witness and witness.refutes_claim and not (witness.on_bits and audit.counterexample):
        bound = lower_text(witness.epsilon_lower) + f" at delta {exact_text(audit.delta)}" * bool(audit.delta)
        return f"The outputs refute {audit.claim}, and show epsilon >= {bound}."
    return f"The declared noise does not meet {audit.claim}: {audit.counterexample}."
