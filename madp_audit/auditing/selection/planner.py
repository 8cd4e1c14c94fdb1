"""From a question to the plans that will be certified."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from madp_audit.auditing.drawing import Drawer
from madp_audit.auditing.drawing.jobs import keep
from madp_audit.auditing.events import count_hits
from madp_audit.auditing.outcomes import Outcomes
from madp_audit.auditing.plan import MOST_DRAWS_ON_BITS, Finding, Plan, Trial
from madp_audit.auditing.question import ATTACKS_SHARE, Question
from madp_audit.auditing.selection.contender import BITS_SHARE, Arsenal, Contender
from madp_audit.auditing.selection.edges import edge_pairs
from madp_audit.auditing.selection.forecast import Goal
from madp_audit.auditing.selection.pilot import Pilot
from madp_audit.auditing.selection.search import Search, pilot_draws, rounds

Pair = tuple[Any, Any]

_FEWEST_FOR_EDGES = 1000
_FEWEST_TO_SALVAGE = 30
_MOST_PILOT_SIZES = 200
_SHARE_FOR_TIMING = 0.02
_STALL = 10
_SHARE_OF_TIME_SPARE, _SHARE_OF_TIME_TO_SEARCH = 0.08, 0.5
_MOST_DRAWS_FOR_BITS = 20_000


class Planner:
    """`later_draws` gives the draws that must fit into a time budget after certification."""

    def __init__(
        self, drawer: Drawer, question: Question, name: str, later_draws: Callable[[], float]
    ) -> None:
        self._drawer, self._question, self._later_draws = drawer, question, later_draws
        self.pilot = Pilot(drawer, name)
        self.samples = question.budget.samples
        self.pairs_tried = 0
        self.histogram: Any = None
        self._field: list[Pair] = []

    def plans(self) -> list[Plan]:
        """The plan for the best pair, after one for a leak through bits if that showed on another pair."""
        question, drawer = self._question, self._drawer
        pairs = self._field = self._pairs()
        draws = pilot_draws(self.samples, len(pairs))
        drawer.activity = "choosing an event"
        drawer.expected_draws = 2 * self.samples + _search_cost(draws, len(pairs))
        goal = Goal(question.claim, question.alpha * ATTACKS_SHARE, max(self.samples - draws, 1))
        simpler = question.neighbours.simpler if question.neighbours else None
        arsenal = Arsenal(question.floats, question.declared)
        deadline = question.budget.elapsed + _SHARE_OF_TIME_TO_SEARCH * question.budget.seconds_left
        search = Search(drawer, self.pilot, arsenal, goal, deadline, question.early_stop, simpler)
        winner = search.winner(pairs, draws)
        self.pilot.require_some_output()
        self.pilot.keep_only([])
        leaky = search.leakiest_bits[1] if search.leakiest_bits else winner
        return self._plans(winner, winner if winner.assured(goal, on_bits=True) > goal.limit else leaky, goal)

    def salvage(self) -> list[Finding]:
        """After an interrupt: choose on a third of the kept draws of one pair, and certify on the rest.

        The search has seen them all, so alpha is split over every pair and size that it could have left.
        """
        pair = max(self._field, key=self.pilot.rows, default=None)
        if pair is None or (rows := self.pilot.rows(pair)) < _FEWEST_TO_SALVAGE or self.pilot.cycles:
            return []
        question, sides, split = self._question, self.pilot.outcomes(pair), rows // 3
        alpha = question.salvage_alpha / (len(self._field) * _MOST_PILOT_SIZES)
        contender = Contender(pair, Arsenal(question.floats))
        contender.learn((sides[0].take(slice(split)), sides[1].take(slice(split))), thorough=False)
        trials = contender.trials(Goal(question.claim, alpha, rows - split))
        hits = [
            count_hits([trial.event for trial in trials], side.take(slice(split, rows))) for side in sides
        ]
        return [
            trial.finding(pair, own, [rows - split] * 2, alpha)
            for trial, *own in zip(trials, *hits, strict=True)
        ]

    def final_draws(self, pair: Pair, trials: Sequence[Trial]) -> int:
        """All that the budget has left. Fixing it now is what keeps a limit on time from biasing the test."""
        drawer, budget = self._drawer, self._question.budget
        affordable = self._in_time(pair, trials) if budget.timed else budget.samples
        spent = max(drawer.drawn[number] for number in drawer.inputs.numbers(pair)) + drawer.kept_for_probes
        left = min(budget.samples - spent, affordable)
        return max(left, min(budget.samples - spent, 16), 1)

    def _in_time(self, pair: Pair, trials: Sequence[Trial]) -> int:
        budget = self._question.budget
        spare = _SHARE_OF_TIME_SPARE * budget.seconds
        lasting = [trial.event for trial in trials if not trial.ends_early]
        rate = self._rate(pair, partial(count_hits, [trial.event for trial in trials]))
        draws = (budget.seconds_left - spare) * rate
        if draws > MOST_DRAWS_ON_BITS and len(lasting) < len(trials):
            later_rate = self._rate(pair, partial(count_hits, lasting))
            draws = (
                MOST_DRAWS_ON_BITS + (budget.seconds_left - spare - MOST_DRAWS_ON_BITS / rate) * later_rate
            )
        draws -= min(self._later_draws(), draws) / 2
        return int(draws / max(len(self._census_inputs()) / 2, 1))

    def _plans(self, winner: Contender, leaky: Contender, goal: Goal) -> list[Plan]:
        question = self._question
        on_bits = leaky.bit_trials(goal)
        trials = winner.real_trials(goal, ATTACKS_SHARE - BITS_SHARE * len(on_bits))
        trials += winner.law_trials(goal, question.declaration_share)
        together, self.histogram = leaky is winner, winner.histogram(trials[0])
        draws = self.final_draws(winner.pair, trials + on_bits * together)
        plan = Plan(
            winner.pair,
            tuple(trials + on_bits * together),
            draws,
            question.alpha,
            question.early_stop,
        )
        apart = min(draws // 10, _MOST_DRAWS_FOR_BITS)
        if together or not apart:
            return [plan]
        return [
            replace(plan, pair=leaky.pair, trials=tuple(on_bits), draws=apart),
            replace(plan, draws=draws - apart),
        ]

    def _pairs(self) -> list[Pair]:
        question, pairs = self._question, self._question.pairs
        if question.budget.timed:
            seconds = (
                question.budget.seconds_left / (1 + (len(pairs) > 1)) / max(len(self._census_inputs()) / 2, 1)
            )
            self.samples = min(self.samples, max(int(seconds * self._rate(pairs[0], len)), 4))
        if question.neighbours and self.samples >= _FEWEST_FOR_EDGES:
            pairs = edge_pairs(question.neighbours, self._probe) + pairs
        self.pairs_tried = (
            min(len(pairs), max(self.samples // 16, 2)) if question.budget.timed else len(pairs)
        )
        return pairs[: self.pairs_tried]

    def _probe(self, x: Any, size: int) -> Outcomes:
        return self._drawer.read({self._drawer.inputs.number(x): keep}, size).popitem()[1]

    def _rate(self, pair: Pair, reader: Any) -> float:
        """Draws on each input a second: the best of ever larger trials, whose draws are thrown away."""
        budget, drawer = self._question.budget, self._drawer
        numbers, draws, seconds, rate = drawer.inputs.numbers(pair), 2, 0.0, 0.0
        drawer.expected_seconds = budget.seconds_left
        while True:
            before = budget.elapsed
            drawer.read(dict.fromkeys(numbers, reader), draws)
            if drawer.just_started:  # the clock stood still for a part of this trial
                continue
            earlier, seconds = seconds, max(budget.elapsed - before, 1e-9)
            rate = max(rate, draws / seconds)
            # A trial far longer than the one before it waited for something, such as another program.
            steady = seconds < _STALL * earlier
            enough = seconds > _SHARE_FOR_TIMING * min(budget.seconds, 100) / 2
            if (enough and steady) or 40 * draws > budget.samples:
                return rate
            draws *= 3

    def _census_inputs(self) -> list[Any]:
        return self._question.listed_inputs if self._question.outputs else []


def _search_cost(draws: int, pairs: int) -> int:
    cost, before = 0, 0
    for size, going_on in rounds(draws, pairs, early_stop=False):
        cost, before, pairs = cost + 2 * (pairs - 1) * (size - before), size, min(pairs, going_on)
    return cost
