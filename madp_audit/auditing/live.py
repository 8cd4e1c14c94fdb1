"""One audit of a target that can be called: the pipeline, its checkpoint, and the tests of declarations."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from madp_audit.auditing import pipeline
from madp_audit.auditing.checkpoint import Checkpoint, State
from madp_audit.auditing.config import ATTACKS_SHARE, INTERRUPT_SHARE, AuditConfig
from madp_audit.auditing.declarations.law import LawTester
from madp_audit.auditing.declarations.outputs import OutputCounter
from madp_audit.auditing.drawing import Drawer, Setup, WorkersRepeat, keep, with_drawer
from madp_audit.auditing.drawing.dependence import ROWS_TO_SHOW_DRIFT
from madp_audit.auditing.live_source import LiveSource
from madp_audit.auditing.logged import Log, Sample, observe_logs
from madp_audit.auditing.observations import MOSTLY_RAISED, FirstDraws, Observations, Repeat
from madp_audit.auditing.plan import Finding, Pair, Tally
from madp_audit.auditing.selection.pilot import Pilot, rows_that_fit
from madp_audit.auditing.statistics.evidence import reference_point, refutes
from madp_audit.auditing.statistics.ledger import Ledger
from madp_audit.errors import MadpAuditError
from madp_audit.progress import Update, silent
from madp_audit.text import lower_text

_MOST_OPENING_DRAWS, _MOST_OPENING_SECONDS = 256, 2.0
_DRAWS_TO_SHOW_SHARING = (32, 512, 4096)
_SHARE_OF_DRAWS_FOR_SHARING, _SHARE_OF_TIME_FOR_SHARING = 0.26, 0.02
_FEWEST_AFTER_INTERRUPT, _MOST_PILOT_SIZES = 30, 200


@dataclass(frozen=True)
class Replay:
    """Stands in for the pipeline's first step. `first_draws` are those of the run that chose the event."""

    select: Callable[[Pilot, AuditConfig], pipeline.Selection]
    first_draws: FirstDraws | None


def observe_live(
    setup: Setup, config: AuditConfig, checkpoint: Checkpoint | None = None, replay: Replay | None = None
) -> Observations:
    """Audit the setup's target. After Ctrl-C, the observations are those that the draws so far certify."""
    progress = setup.progress

    def show_and_save(update: Update) -> None:
        progress(update)
        if checkpoint:
            checkpoint.save(setup.seed[0])

    singly = checkpoint is not None and checkpoint.batched is False
    return with_drawer(
        replace(setup, progress=show_and_save, budget=config.budget, singly=singly),
        lambda drawer: _LiveAudit(drawer, config, checkpoint, replay, progress is not silent).observe(),
    )


class _LiveAudit:
    def __init__(
        self,
        drawer: Drawer,
        config: AuditConfig,
        checkpoint: Checkpoint | None,
        replay: Replay | None,
        show_bound: bool,
    ) -> None:
        self._drawer, self._config, self._checkpoint, self._replay = drawer, config, checkpoint, replay
        self._show_bound, self._resumed = show_bound, False
        self._ledger, self._seen = Ledger(config.alpha), Observations(config)
        self._source = LiveSource(drawer, config, self._probe_draws)
        self._law_tester: LawTester | None = None
        self._output_counter = OutputCounter(config.outputs, drawer) if config.outputs else None
        self._state: State | None = None

    def observe(self) -> Observations:
        checkpoint, seen = self._checkpoint, self._seen
        try:
            self._open()
            self._state = state = self._resume() or self._select_and_plan()
            self._certify(state)
            self._test_declarations(state.tallies[-1])
        except KeyboardInterrupt:
            seen.interrupted = True
        except (WorkersRepeat, MadpAuditError) as error:
            if checkpoint and (isinstance(error, WorkersRepeat) or not checkpoint.has_plans):
                checkpoint.remove()
            raise
        if checkpoint and seen.interrupted:
            checkpoint.save(self._drawer.setup.seed[0], now=True)
        elif checkpoint:
            checkpoint.remove()
        return self._summary()

    def _open(self) -> None:
        budget, x, drawer = self._config.budget, self._config.pairs[0][0], self._drawer
        most = min(max(budget.samples // 20, 1), _MOST_OPENING_DRAWS)
        seconds = min(_MOST_OPENING_SECONDS, budget.seconds / 30)
        earlier = self._replay.first_draws if self._replay else None
        if earlier and earlier.mark.draws <= budget.samples // 2:
            x, most, seconds = earlier.input, earlier.mark.draws, math.inf
        own_law, given_law = drawer.open(x, most, seconds).declared, self._config.declared
        self._seen.config = self._config = config = replace(self._config, declared=given_law or own_law)
        if config.declared and not self._replay:
            ledger = self._ledger.set_aside(config.declaration_share)
            self._law_tester = LawTester(config.declared, config, drawer, ledger, own=given_law is None)
        if drawer.mark:
            self._seen.first_draws = FirstDraws(x, drawer.mark)
            self._note_repeat_of(earlier.mark.digest if earlier else None)

    def _note_repeat_of(self, earlier_opening: str | None) -> None:
        if self._drawer.mark and self._drawer.mark.digest == earlier_opening:
            self._seen.repeat = Repeat.BETWEEN_RUNS

    def _probe_draws(self) -> float:
        return self._law_tester.probe_draws if self._law_tester else 0

    def _resume(self) -> State | None:
        config = self._config
        state = (
            self._checkpoint.load(config.pairs, config.declared, self._ledger) if self._checkpoint else None
        )
        if state:
            self._resumed = True
            self._drawer.widen(state.width)
            self._note_repeat_of(state.opening)
        return state

    def _select_and_plan(self) -> State:
        drawer, config, source, seen = self._drawer, self._config, self._source, self._seen
        self._look_for_shared_noise()
        if self._replay:
            selection = self._replay.select(source.pilot, config)
        else:
            selection = pipeline.select(source, config, ATTACKS_SHARE)
        tallies = pipeline.plan(source, config, selection, self._ledger)
        seen.histogram, seen.failing_pairs = selection.histogram, sum(map(self._fails, config.pairs))
        if source.pilot.cycles:
            seen.repeat = Repeat.WITHIN_RUN
        spent = max(drawer.drawn[number] for number in drawer.inputs.numbers(selection.pair))
        opening = drawer.mark.digest if drawer.mark else None
        return State(
            tallies, source.samples, spent, drawer.drawn.total(), drawer.width, drawer.batched, opening
        )

    def _fails(self, pair: Pair) -> bool:
        drawn, raised = self._drawer.drawn, self._drawer.raised
        return all(raised[n] >= max(MOSTLY_RAISED * drawn[n], 1) for n in self._drawer.inputs.numbers(pair))

    def _look_for_shared_noise(self) -> None:
        """Show the drawer more draws to check. A replay keeps too few for that, and a timed audit may."""
        drawer, budget = self._drawer, self._config.budget
        if not (drawer.batched and (budget.timed or self._replay)):
            return
        number, seconds = drawer.inputs.number(self._config.pairs[0][0]), 0.0
        most = min(rows_that_fit(2, drawer.width), budget.samples * _SHARE_OF_DRAWS_FOR_SHARING)
        # The calls of a small trial make a draw look far slower than it is, so a short budget allows more.
        allowed = max(budget.seconds * _SHARE_OF_TIME_FOR_SHARING, min(budget.seconds / 4, 0.5))
        for draws in _DRAWS_TO_SHOW_SHARING:
            if draws > most or draws * seconds > allowed:
                return
            drawer.read({number: keep}, draws)
            seconds = drawer.seconds_a_draw

    def _certify(self, state: State) -> None:
        drawer = self._drawer
        if self._checkpoint:
            self._checkpoint.follow(state)
        # Selection would have noticed a counter, unless it was skipped or had few draws.
        skipped = self._resumed or self._replay is not None
        drawer.settle(in_turns=skipped or state.pilot_draws < 2 * ROWS_TO_SHOW_DRIFT)
        drawer.announce("certifying", sum(2 * (tally.plan.draws - tally.draws) for tally in state.tallies))
        watchers: list[pipeline.Watcher] = [own for own in (self._law_tester, self._output_counter) if own]
        drawn, raised = drawer.drawn.total(), drawer.raised.total()
        try:
            if not self._seen.repeat:
                pipeline.certify(self._source, self._config, state.tallies, watchers, self._show)
        finally:
            self._seen.raised_share = (drawer.raised.total() - raised) / max(drawer.drawn.total() - drawn, 1)
            self._seen.turned_constant = drawer.turned_constant(state.tallies[-1].plan.pair)
            self._seen.unread, self._seen.traceback = drawer.unread, drawer.traceback

    def _show(self, tally: Tally) -> None:
        if self._show_bound and not tally.plan.trials[0].on_bits:
            bound = tally.findings()[0].evidence.epsilon_lower(reference_point(self._config.claim).delta)
            self._drawer.show(f"epsilon >= {lower_text(bound)} so far")

    def _test_declarations(self, tally: Tally) -> None:
        config, drawer, seen = self._config, self._drawer, self._seen
        if self._replay or seen.repeat or drawer.repeats:
            return
        before, pair, watched = drawer.drawn.copy(), tally.plan.pair, tally.finished and not self._resumed
        deciding = (found for found in tally.findings() if config.floats == "fail" or not found.on_bits)
        refuted = any(refutes(finding.evidence, config.claim) for finding in deciding)
        if self._law_tester:
            drawer.announce("testing the declared law")
            seen.law_test = self._law_tester.test(pair, watched=watched, refuted=refuted)
        if self._output_counter and not refuted:
            delta, ledger = (
                reference_point(config.claim).delta,
                self._ledger.set_aside(config.declaration_share),
            )
            assert config.domain
            seen_pair = pair if watched else None
            seen.empirical = self._output_counter.bound(config.domain, seen_pair, tally.draws, delta, ledger)
            seen.unread = drawer.unread
        later = drawer.drawn - before
        seen.draws, seen.total_draws = max(later[n] for n in drawer.inputs.numbers(pair)), later.total()

    def _summary(self) -> Observations:
        seen, state, drawer = self._seen, self._state, self._drawer
        if drawer.repeats:
            seen.repeat = Repeat.WITHIN_RUN
        elif drawer.setup.workers_repeat:
            seen.repeat = seen.repeat or Repeat.BETWEEN_WORKERS
        if state is None:
            seen.findings = self._from_selection_draws()
            seen.draws, seen.total_draws = max(drawer.drawn.values(), default=0), drawer.drawn.total()
        else:
            seen.findings = pipeline.findings_of(state.tallies)
            seen.pilot_draws = None if self._replay else state.pilot_draws
            seen.draws += state.pilot_draws + sum(tally.draws for tally in state.tallies)
            seen.total_draws += state.all_pilot_draws + sum(2 * tally.draws for tally in state.tallies)
        seen.notes += self._notes()
        return seen

    def _from_selection_draws(self) -> list[Finding]:
        """Audit the draws that an interrupted search had kept on one pair, as if they were two logs.

        The search has seen them all, so alpha is split over every pair and size that it could have left.
        """
        pilot, pairs = self._source.pilot, self._source.pairs
        pair = max(pairs, key=pilot.rows, default=None)
        if pair is None or (rows := pilot.rows(pair)) < _FEWEST_AFTER_INTERRUPT or pilot.cycles:
            return []
        alpha = self._ledger.draw(INTERRUPT_SHARE, tests=len(pairs) * _MOST_PILOT_SIZES)
        seeds = np.random.SeedSequence(self._drawer.setup.seed[0], spawn_key=(3,)).spawn(2)
        samples = [
            Sample(Log("the draws so far", [side.take(slice(rows))].copy, seed, typed=True))
            for side, seed in zip(pilot.outcomes(pair), seeds, strict=True)
        ]
        config = replace(self._config, pairs=[pair], alpha=alpha, declared=None)
        return observe_logs(samples, config, Ledger(alpha)).findings

    def _notes(self) -> Iterator[str]:
        drawer, config, state = self._drawer, self._config, self._state
        if drawer.drifting:
            name = min(drawer.drifting, key=lambda name: (len(name), name))
            yield f"The output follows the order of the calls in {name}, so the inputs took turns at random."
        if drawer.kept_in_one_process:
            yield "The target cannot be copied to workers, so one process drew. Name it as file.py:function."
        if drawer.setup.shared_noise:
            yield "The rows of a batch are not independent, so each draw was made by a call of its own."
        if self._resumed:
            yield "Resumed from a checkpoint."
        if self._checkpoint and self._checkpoint.failure:
            yield f"A checkpoint was not saved: {self._checkpoint.failure}."
        if self._seen.interrupted:
            yield "Interrupted: the bounds are those that the draws so far certify."
        elif (
            state
            and not (state.tallies[-1].finished or self._seen.repeat)
            and self._source.must_stop(state.tallies[-1])
        ):
            yield "The time ran out early: the bounds are those that the draws so far certify."
        if 0 < len(self._source.pairs) < len(config.pairs):
            yield f"The time allowed for only {len(self._source.pairs)} of {len(config.pairs)} pairs."
