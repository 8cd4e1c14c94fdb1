"""The check of one claim: saved witnesses, then a search, then the baseline."""

import shlex
from collections.abc import Iterator
from functools import cached_property, partial
from itertools import islice
from pathlib import Path

from madp_audit.auditing.statistics.ledger import Ledger
from madp_audit.claims import claim_from_json
from madp_audit.errors import MadpAuditError, UsageError
from madp_audit.neighbours.tables import MADE_UP_FIRST
from madp_audit.regression.baseline import Entry, effort_of
from madp_audit.regression.changes import (
    asks_no_more,
    changed_account,
    changed_settings,
    changed_verdict,
    entry_for,
    may_be_narrower,
)
from madp_audit.regression.comparison import (
    Comparison,
    compare_outputs,
    distinct,
    is_storable,
    measure_outputs,
)
from madp_audit.regression.effort import Effort, changed_power
from madp_audit.regression.project import Project, WitnessFolder
from madp_audit.regression.results import BREACHES, CHANGES, ClaimResult, Finding, Kind
from madp_audit.regression.runner import DrawsRepeat, Pair, Runner
from madp_audit.regression.spend import PATHS, PairSpend, changed_spend, pair_spends, paths_to_confirm
from madp_audit.text import exact_text, lower_text
from madp_audit.verification import AuditResult, Witness
from madp_audit.verification.trace_result import TraceWitness
from madp_audit.verification.verdict import Verdict

# Of the claim's alpha.
_SEARCH_SHARE, _REPLAY_SHARE, _BASELINE_SHARE, _SPEND_SHARE = 0.5, 0.2, 0.25, 0.05
_MOST_PAIRS_TRACED = 8
_MOST_DRAWS_TO_VERIFY_AGAIN = 200_000
_SEEDED = "A new process repeats the draws of the last one. Is the code seeded with a constant?"
_NEW = Finding(Kind.OUTDATED_BASELINE, "The claim is new to the baseline.")
_NEW_WAIVER = Finding(Kind.LOOSENED, "The claim held in the baseline, and a new waiver covers its violation.")
_OTHER_PAIR = Finding(Kind.OUTDATED_BASELINE, "The baseline's pair is no longer among the claim's.")
_OTHER_TABLE = Finding(
    Kind.OUTDATED_BASELINE, "The base table has changed, so only the largest spend is compared."
)
_REPEATS = Finding(Kind.INCONCLUSIVE, "The draws repeat, so they give no leak to store or to compare.")


class ClaimCheck:
    def __init__(self, runner: Runner, project: Project) -> None:
        self._runner, self._settings, self._project = runner, runner.settings, project
        self._witnesses, self._before = project.witnesses[runner.name], project.baseline.get(runner.name)
        self._ledger = Ledger(project.config.alpha / len(project.config.claims))
        self.accepted: Entry | None = None
        self.result = ClaimResult(runner.name, runner.settings.claim)

    def run(self, *, update: bool) -> None:
        """Fill in `result`. With `update`, make `accepted` the new entry if there are changes to accept."""
        result = self.result
        try:
            audit = result.audit = self._replayed() or self._search
            result.findings += self._verdict_findings(audit)
            self._save_witness(audit)
            # A replay sees one pair, so a claim that stands all the same is still searched.
            audit = self._search if self._stands else audit
            for finding in self._baseline_findings(audit):  # each may depend on those before it
                result.findings.append(finding)
            if update and self._stands and result.has(*CHANGES, Kind.OUTDATED_BASELINE):
                self.accepted = self._measured_entry(audit)
                result.accept_changes()
        except DrawsRepeat:
            result.findings.append(_REPEATS)
        except MadpAuditError as error:
            result.findings.append(Finding(Kind.ERROR, str(error)))

    @cached_property
    def _search(self) -> AuditResult:
        """Today's audit. A law that a busy machine left untested gets a second one."""
        traced = [each.pair for each in self._witnesses.saved.values() if isinstance(each, TraceWitness)]
        suspects = list(filter(self._settings.covers, traced))
        audit, before = self._runner.audit(self._ledger.draw(_SEARCH_SHARE), suspects), self._before
        undecided = audit.profile and audit.verdict in (Verdict.NOT_REFUTED, Verdict.INCONCLUSIVE)
        # Only an entry without a leak leaves the baseline's share of alpha unspent.
        if not (undecided and before and before.effort and before.verdict == Verdict.VERIFIED) or before.leak:
            return audit
        if not asks_no_more(before, self._entry_now(audit)):
            return audit
        samples = min(2 * before.effort.draws, _MOST_DRAWS_TO_VERIFY_AGAIN)
        return self._runner.audit_again(samples, self._ledger.draw(_BASELINE_SHARE))

    @property
    def _stands(self) -> bool:
        return not self.result.has(*BREACHES, Kind.INCONCLUSIVE)

    def _replayed(self) -> AuditResult | None:
        saved = self._witnesses.saved
        for file, witness in saved.items():
            if not self._settings.covers(witness.pair):
                self._stale(f"{file} was not replayed, as the settings do not cover its pair.")
                continue
            # The search starts on the pair of a trace's witness.
            if isinstance(witness, TraceWitness) or (witness.on_bits and self._settings.floats != "fail"):
                continue
            try:
                audit = self._runner.replay(witness, file.name, self._ledger.draw(_REPLAY_SHARE / len(saved)))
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
        if audit.trace and audit.trace.verdict is Verdict.OVERSPENT and audit.verdict.exit_code != 1:
            yield Finding(Kind.TRACED, f'{_overspending(audit)} With trace = "fail", that fails the check.')
        if audit.verdict.exit_code == 1:
            cause = _cause(audit) + " A saved witness shows it." * self.result.replayed
            if self._settings.table and audit.verdict is not Verdict.MISDECLARED:
                cause += " Its witness holds rows of the base table: do not commit it."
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
        traced = audit.trace.witness if audit.trace and audit.verdict is Verdict.OVERSPENT else None
        witness = audit.witness if audit.verdict is Verdict.VIOLATED else traced
        if witness and witness.refutes_claim and not self.result.replayed:
            try:
                self._point_to(self._witnesses.add(witness, private=bool(self._settings.table)), witness)
            except UsageError as error:  # which must not cut the other findings short
                self.result.findings.append(Finding(Kind.ERROR, f"The witness was not saved: {error}"))

    def _point_to(self, file: Path, witness: Witness | TraceWitness) -> None:
        words = ["madp-audit", "check", str(self._runner.config), f"--claim={self._runner.name}"]
        if self._replays_by_itself(witness):
            words = witness.replay_command(file)
        self.result.witness_file, self.result.replay_command = file, shlex.join(words)

    def _replays_by_itself(self, witness: Witness | TraceWitness) -> bool:
        """A witness holds no declared law, and an old one may name another target, claim or aux.

        Modules, programs and interpreters are looked for from the current folder.
        """
        settings = self._settings
        if settings.declared or self.result.replayed:
            return False
        found_from_anywhere = not witness.python and (settings.is_built_in or ".py:" in str(settings.target))
        return found_from_anywhere or self._runner.config.parent.samefile(".")

    def _baseline_findings(self, audit: AuditResult) -> Iterator[Finding]:
        before, now = self._before, self._entry_now(audit)
        if before is None:
            yield from [_NEW] * self._stands
            return
        yield from changed_settings(before, now)
        if not audit.departure:  # which is reported itself, and leaves no bound to compare
            yield from changed_account(before, now)
        yield from self._witnesses_left_behind(before)
        if self.result.has(*BREACHES):
            return
        yield from self._compared_spend(before, now)
        effort = self._effort(audit)
        earlier = effort_of(before, self._settings.samples, effort)
        yield from changed_power(earlier, effort)
        if not self._stands:
            return
        if self.result.has(Kind.WAIVED) and before.waiver is False:
            yield _NEW_WAIVER
        comparison = self._compared(before, now, audit, effort.draws_to_compare(earlier))
        yield from comparison.findings
        if not self.result.has(*CHANGES):
            bounded = audit.epsilon_upper is not None
            yield from changed_verdict(before, now, bounded=bounded, outputs_changed=comparison.changed)

    def _witnesses_left_behind(self, before: Entry) -> Iterator[Finding]:
        if before.witnesses not in (None, self._project.config.witnesses):
            old = WitnessFolder.load(self._project.path.parent / str(before.witnesses), self._runner.name)
            if {file.name for file in old.saved} - {file.name for file in self._witnesses.saved}:
                yield Finding(Kind.POWER_FELL, f"The witnesses in {old.path} are no longer replayed.")

    def _compared(self, before: Entry, now: Entry, audit: AuditResult, draws: int) -> Comparison:
        if before.leak is None:
            return Comparison([], changed=False)
        if may_be_narrower(before.scope, now.scope):  # that fails already, and old inputs may no longer run
            return Comparison([_OTHER_PAIR] * (not self._settings.covers(before.leak.inputs)), changed=False)
        job = partial(compare_outputs, before, audit.witness, draws, self._ledger.draw(_BASELINE_SHARE))
        return self._runner.sample("compare", before.leak.inputs[0], job)

    def _compared_spend(self, before: Entry, now: Entry) -> Iterator[Finding]:
        if not before.spends or now.trace == "skip" or may_be_narrower(before.scope, now.scope):
            return
        table = self._settings.table
        labelled = {table.label(pair): pair for pair in self._made_up_pairs} if table else {}
        spends, pairs = before.spends, [each.inputs(labelled) for each in before.spends]
        if is_new_table := any(pair is None for pair in pairs):
            yield _OTHER_TABLE
            pairs = list(self._made_up_pairs)
            spends = [max(spends, key=lambda each: each.epsilon)] * len(pairs)
        paths = paths_to_confirm(self._ledger.draw(_SPEND_SHARE) / len(spends))
        limits, claim = [each.limit for each in spends], claim_from_json(before.claim)
        found = changed_spend(spends, self._runner.spends(list(filter(None, pairs)), limits, paths, claim))
        yield from (each for each in found if not (is_new_table and each.kind is Kind.OUTDATED_BASELINE))

    @property
    def _made_up_pairs(self) -> list[Pair]:
        return self._settings.suggested_pairs[:MADE_UP_FIRST]

    def _measured_spends(self, audit: AuditResult) -> list[PairSpend]:
        """On the pair that spends most, and on a few more, as a change may raise another."""
        traced, settings = audit.trace, self._settings
        if settings.table:
            pairs = self._made_up_pairs if traced else []
        elif traced and traced.pair and traced.epsilon_spent is not None:
            offered = [traced.pair, *settings.listed_pairs, *settings.suggested_pairs]
            pairs = distinct(list(islice(filter(is_storable, offered), _MOST_PAIRS_TRACED)))
        else:
            pairs = []
        return (
            pair_spends(self._runner.spends(pairs, None, PATHS, settings.claim), settings.table)
            if pairs
            else []
        )

    def _entry_now(self, audit: AuditResult) -> Entry:
        return entry_for(self._project.config, self._settings, audit, self._runner.own_inputs)

    def _effort(self, audit: AuditResult) -> Effort:
        return Effort.of(self._settings, self._project.config.alpha, audit.draws)

    def _measured_entry(self, audit: AuditResult) -> Entry:
        """A law that verifies the claim needs no draws stored, unless a waiver would excuse leaving it."""
        entry, witness, effort = self._entry_now(audit), audit.witness, self._effort(audit)
        entry = entry.model_copy(update={"spends": self._measured_spends(audit)})
        held_by_law = audit.profile and audit.verdict is Verdict.VERIFIED and not self._settings.waiver
        if held_by_law or self._settings.table or witness is None or not is_storable(witness.pair):
            return entry
        job = partial(measure_outputs, self._settings, witness, effort.draws_to_compare(effort))
        return entry.model_copy(update=self._runner.sample("baseline", witness.pair[0], job))


def _overspending(audit: AuditResult) -> str:
    assert audit.trace
    return f"The noise spends {audit.trace.spent_text}. {audit.trace.cause}"


def _cause(audit: AuditResult) -> str:
    witness = audit.witness
    if audit.verdict is Verdict.OVERSPENT:
        return _overspending(audit)
    if audit.verdict is Verdict.MISDECLARED:
        return f"The code does not follow its declaration: {audit.departure}."
    if witness and witness.refutes_claim and not (witness.on_bits and audit.counterexample):
        bound = lower_text(witness.epsilon_lower) + f" at delta {exact_text(audit.delta)}" * bool(audit.delta)
        traced = audit.trace
        place = f" {traced.cause}" if traced and (traced.leads or traced.verdict is Verdict.OVERSPENT) else ""
        return f"The outputs refute {audit.claim}, and show epsilon >= {bound}.{place}"
    return f"The declared noise does not meet {audit.claim}: {audit.counterexample}."
