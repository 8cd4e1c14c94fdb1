"""One audit from start to end: choose on some draws, certify on others, then test what was declared."""

import math
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

from madp_audit.auditing.certification import Certifier, Tally, Watcher
from madp_audit.auditing.checkpoint import Checkpoint, State
from madp_audit.auditing.declarations.census import OutputCounter
from madp_audit.auditing.declarations.law import LawTester
from madp_audit.auditing.drawing import Drawer, Machines, WorkersRepeat
from madp_audit.auditing.drawing.dependence import ROWS_TO_SHOW_DRIFT, Drifts, RowsShareNoise
from madp_audit.auditing.drawing.jobs import Stream, keep
from madp_audit.auditing.observations import MOSTLY_RAISED, FirstDraws, Observations, Repeat
from madp_audit.auditing.plan import Plan
from madp_audit.auditing.question import Question
from madp_audit.auditing.selection.pilot import rows_that_fit
from madp_audit.auditing.selection.planner import Planner
from madp_audit.auditing.statistics.measures import reference_point, refutes
from madp_audit.errors import MadpAuditError, TargetError
from madp_audit.progress import Progress, Update, silent
from madp_audit.sources import BatchRaised, Target

_MOST_OPENING_DRAWS = 256
_MOST_OPENING_SECONDS = 2.0
_DRAWS_TO_SHOW_SHARING = (32, 512, 4096)
_SHARE_OF_DRAWS_FOR_SHARING, _SHARE_OF_TIME_FOR_SHARING = 0.26, 0.02


@dataclass(frozen=True)
class Replay:
    """Stands in for selection. `first_draws` are those of the run that chose the event."""

    plan: Callable[[Planner, Question], Plan]
    first_draws: FirstDraws | None


@dataclass(frozen=True)
class Run:
    target: Target
    question: Question
    seed: int
    machines: Machines
    progress: Progress = silent
    checkpoint: Checkpoint | None = None
    replay: Replay | None = None
    in_turns: bool = False


def observe(run: Run) -> Observations:
    """Starting again is sound because it never depends on what certification has counted."""
    if run.checkpoint and run.checkpoint.batched is False:
        run = replace(run, target=run.target.one_at_a_time())
    auditor = _Auditor(run)
    try:
        return auditor.observe()
    except BatchRaised as error:
        if auditor.state:
            raise TargetError(
                f"{error}\nAudit it without `size`, so that an exception is one outcome."
            ) from None
        seen = observe(replace(run, target=run.target.one_at_a_time()))
        return replace(seen, rows_share_noise=isinstance(error, RowsShareNoise))
    except Drifts:
        return observe(replace(run, in_turns=True))
    except WorkersRepeat:
        if run.checkpoint:
            run.checkpoint.remove()
        alone = replace(run, machines=Machines(1, isolate=run.machines.isolate))
        seen = observe(alone)
        return replace(seen, repeat=seen.repeat or Repeat.BETWEEN_WORKERS)


class _Auditor:
    def __init__(self, run: Run) -> None:
        self._run, self._question = run, run.question
        stream = Stream(run.target, (run.seed, int(bool(run.replay))))
        self._drawer = Drawer(stream, run.machines, self._moved, run.question.budget)
        self._drawer.in_turns = run.in_turns
        self._law_tester: LawTester | None = None
        self._output_counter: OutputCounter | None = None
        self._seen = Observations(self._question)
        self._planner: Planner | None = None
        self.state: State | None = None

    def observe(self) -> Observations:
        with closing(self._drawer):
            try:
                self._open()
                self._certify(self._resumed() or self._planned())
                self._test_declarations()
            except KeyboardInterrupt:
                self._seen.interrupted = True
                self._save(now=True)
            except MadpAuditError:
                if self._run.checkpoint and not (self.state or self._run.checkpoint.batched is not None):
                    self._run.checkpoint.remove()
                raise
        if self._run.checkpoint and not self._seen.interrupted:
            self._run.checkpoint.remove()
        if self._run.checkpoint and self._run.checkpoint.failure:
            self._seen.notes.append(f"A checkpoint was not saved: {self._run.checkpoint.failure}.")
        return self._summary()

    def _open(self) -> None:
        budget, x = self._question.budget, self._question.pairs[0][0]
        most = min(max(budget.samples // 20, 1), _MOST_OPENING_DRAWS)
        seconds = min(_MOST_OPENING_SECONDS, budget.seconds / 30)
        earlier = self._run.replay.first_draws if self._run.replay else None
        if earlier and earlier.mark.draws <= budget.samples // 2:
            x, most, seconds = earlier.input, earlier.mark.draws, math.inf
        opening = self._drawer.open(x, most, seconds)
        self._seen.question = self._question = replace(
            self._question, declared=self._question.declared or opening.declared
        )
        if (law := self._question.declared) and not self._run.replay:
            own = self._run.question.declared is None
            self._law_tester = LawTester(law, self._question, self._drawer, self._run.seed, own=own)
        if self._question.outputs:
            self._output_counter = OutputCounter(self._question.outputs, self._drawer)
        if mark := self._drawer.mark:
            self._seen.first_draws = FirstDraws(x, mark)
            if earlier and mark.digest == earlier.mark.digest:
                self._seen.repeat = Repeat.BETWEEN_RUNS

    def _resumed(self) -> State | None:
        checkpoint, mark = self._run.checkpoint, self._drawer.mark
        state = checkpoint.load(self._question.pairs, self._question.declared) if checkpoint else None
        if state:
            self._drawer.width, self._seen.resumed = state.width, True
            if mark and mark.digest == state.opening:
                self._seen.repeat = Repeat.BETWEEN_RUNS
        return state

    def _planned(self) -> State:
        drawer, replay = self._drawer, self._run.replay
        self._look_for_shared_noise()
        tester, name = self._law_tester, self._run.target.name
        planner = self._planner = Planner(
            drawer, self._question, name, lambda: tester.probe_draws if tester else 0
        )
        plans = [replay.plan(planner, self._question)] if replay else planner.plans()
        self._seen.pairs_tried, self._seen.histogram = planner.pairs_tried, planner.histogram
        self._seen.failing_pairs = sum(map(self._fails, self._question.pairs))
        if planner.pilot.cycles:
            self._seen.repeat = Repeat.WITHIN_RUN
        spent = max(drawer.drawn[number] for number in drawer.inputs.numbers(plans[-1].pair))
        opening = drawer.mark.digest if drawer.mark else None
        return State(
            [Tally(plan) for plan in plans],
            planner.samples,
            spent,
            drawer.drawn.total(),
            drawer.width,
            drawer.batched,
            opening,
        )

    def _fails(self, pair: tuple[Any, Any]) -> bool:
        drawn, raised = self._drawer.drawn, self._drawer.raised
        return all(raised[n] >= max(MOSTLY_RAISED * drawn[n], 1) for n in self._drawer.inputs.numbers(pair))

    def _look_for_shared_noise(self) -> None:
        """The drawer checks the draws that are kept. A replay keeps too few, and a timed audit may."""
        drawer, budget = self._drawer, self._question.budget
        if not (drawer.batched and (budget.timed or self._run.replay)):
            return
        number, seconds = drawer.inputs.number(self._question.pairs[0][0]), 0.0
        most = min(rows_that_fit(2, drawer.width), budget.samples * _SHARE_OF_DRAWS_FOR_SHARING)
        for draws in _DRAWS_TO_SHOW_SHARING:
            if draws > most or draws * seconds > budget.seconds * _SHARE_OF_TIME_FOR_SHARING:
                return
            drawer.read({number: keep}, draws)
            seconds = drawer.seconds_a_draw

    def _certify(self, state: State) -> None:
        self.state, drawer, question = state, self._drawer, self._question
        drawer.activity = "certifying"
        drawer.expected_draws = drawer.drawn.total() + sum(
            2 * (t.plan.draws - t.draws) for t in state.tallies
        )
        # Selection would have noticed a counter, unless it was skipped or had few draws.
        if self._seen.resumed or self._run.replay or state.pilot_draws < 2 * ROWS_TO_SHOW_DRIFT:
            drawer.in_turns = True
        shown = self._run.progress is not silent
        certifier = Certifier(drawer, question.claim, question.floats == "fail", self._save, shown)
        watchers: list[Watcher] = [own for own in (self._law_tester, self._output_counter) if own]
        drawn, raised = drawer.drawn.total(), drawer.raised.total()
        try:
            for number, tally in enumerate(state.tallies):
                if not self._seen.repeat:
                    certifier.run(tally, number, watchers if tally is state.tallies[-1] else ())
        finally:
            self._seen.raised_share = (drawer.raised.total() - raised) / max(drawer.drawn.total() - drawn, 1)
            self._seen.unread, self._seen.traceback = drawer.unread, drawer.traceback

    def _test_declarations(self) -> None:
        question, drawer, seen = self._question, self._drawer, self._seen
        assert self.state
        if self._run.replay or seen.repeat or drawer.repeats:
            return
        tally, before = self.state.tallies[-1], drawer.drawn.copy()
        pair, watched = tally.plan.pair, tally.finished and not seen.resumed
        drawer.activity = "testing the declaration"
        drawer.skip_to_last_stages()
        deciding = (found for found in tally.findings() if question.floats == "fail" or not found.on_bits)
        refuted = any(refutes(finding.evidence, question.claim) for finding in deciding)
        if self._law_tester:
            seen.law_test = self._law_tester.test(pair, watched=watched, refuted=refuted)
        if self._output_counter and not refuted:
            delta, alpha = reference_point(question.claim).delta, question.declaration_alpha
            inputs, seen_pair = question.listed_inputs, pair if watched else None
            seen.census = self._output_counter.census(inputs, seen_pair, tally.draws, delta, alpha)
            seen.unread = drawer.unread
        later = drawer.drawn - before
        seen.draws, seen.total_draws = max(later[n] for n in drawer.inputs.numbers(pair)), later.total()

    def _summary(self) -> Observations:
        seen, state = self._seen, self.state
        seen.kept_in_one_process, seen.drifting = self._drawer.kept_in_one_process, self._drawer.drifting
        seen.repeat = Repeat.WITHIN_RUN if self._drawer.repeats else seen.repeat
        if state is None:
            seen.findings = self._planner.salvage() if self._planner else []
            seen.draws = max(self._drawer.drawn.values(), default=0)
            seen.total_draws = self._drawer.drawn.total()
            return seen
        seen.findings = [finding for tally in state.tallies for finding in tally.findings()]
        seen.pilot_draws = None if self._run.replay else state.pilot_draws
        seen.draws += state.pilot_draws + sum(tally.draws for tally in state.tallies)
        seen.total_draws += state.all_pilot_draws + sum(2 * tally.draws for tally in state.tallies)
        seen.cut_short = not state.tallies[-1].finished
        return seen

    def _moved(self, update: Update) -> None:
        self._run.progress(update)
        if self.state is None:
            self._save()

    def _save(self, now: bool = False) -> None:
        checkpoint = self._run.checkpoint
        if checkpoint and (self.state or checkpoint.batched is None):
            checkpoint.save(self._run.seed, self.state, now=now)
