"""A target that can be called, as the pipeline's source. It shares out the budget of draws and of time."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from madp_audit.auditing.attacks import AttackSet
from madp_audit.auditing.config import AuditConfig
from madp_audit.auditing.drawing import Drawer, Reader, keep
from madp_audit.auditing.events import count_hits
from madp_audit.auditing.outcomes import Outcomes
from madp_audit.auditing.plan import MOST_DRAWS_ON_BITS, Pair, Tally, Trial
from madp_audit.auditing.selection.edges import edge_pairs
from madp_audit.auditing.selection.forecast import Goal
from madp_audit.auditing.selection.pairs import PairCandidate
from madp_audit.auditing.selection.pilot import Pilot
from madp_audit.auditing.selection.search import Search, pilot_draws, search_cost

_CERTIFYING_STAGE = 2
_FEWEST_FOR_EDGES = 1000
_SHARE_FOR_TIMING = 0.02
_STALL = 10
_SHARE_OF_TIME_SPARE, _SHARE_OF_TIME_TO_SEARCH = 0.08, 0.5
# In times the seconds that certification began with. The first holds once a fair share is counted.
_OVERRUN, _LONGEST_OVERRUN, _FAIR_SHARE = 1.3, 5.0, 0.2


class LiveSource:
    """Draws on demand. `later_draws` gives those that must fit into a time budget after certification."""

    def __init__(self, drawer: Drawer, config: AuditConfig, later_draws: Callable[[], float]) -> None:
        self._drawer, self._config, self._later_draws = drawer, config, later_draws
        self._certifying: tuple[float, float] | None = None
        self.pilot = Pilot(drawer)
        self.samples = config.budget.samples
        self.pairs: list[Pair] = []

    def expected_draws(self) -> int:
        config, pairs, budget = self._config, self._config.pairs, self._config.budget
        if budget.timed:
            seconds = budget.seconds_left / (1 + (len(pairs) > 1)) / self._pairs_counted
            self.samples = min(self.samples, max(int(seconds * self._rate(pairs[0], len)), 4))
        if config.neighbours and self.samples >= _FEWEST_FOR_EDGES:
            pairs = edge_pairs(config.neighbours, self._probe) + pairs
        self.pairs = pairs[: max(self.samples // 16, 2)] if budget.timed else pairs
        return max(self.samples - pilot_draws(self.samples, len(self.pairs)), 1)

    def search(self, attacks: AttackSet, goal: Goal) -> tuple[PairCandidate, PairCandidate]:
        config, drawer, draws = self._config, self._drawer, pilot_draws(self.samples, len(self.pairs))
        drawer.announce("choosing an event", 2 * self.samples + search_cost(draws, len(self.pairs)))
        simpler = config.neighbours.simpler if config.neighbours else None
        deadline = config.budget.elapsed + _SHARE_OF_TIME_TO_SEARCH * config.budget.seconds_left
        search = Search(drawer, self.pilot, attacks, goal, deadline, config.early_stop, simpler)
        best = search.winner(self.pairs, draws)
        self.pilot.require_some_output()
        self.pilot.keep_only([])
        leaks_itself = best.assured(goal, on_bits=True) > goal.limit
        return best, search.leakiest_bits[1] if search.leakiest_bits and not leaks_itself else best

    def fresh_draws(self, pair: Pair, trials: Sequence[Trial]) -> tuple[int, None]:
        """All that the budget has left. Fixing it now is what keeps a limit on time from biasing the test."""
        drawer, budget = self._drawer, self._config.budget
        affordable = self._in_time(pair, trials) if budget.timed else budget.samples
        spent = max(drawer.drawn[number] for number in drawer.inputs.numbers(pair)) + drawer.kept_for_probes
        return max(min(budget.samples - spent, max(affordable, 16)), 1), None

    def read_fresh(self, tally: Tally, number: int, reader: Reader) -> Iterator[tuple[Sequence[Any], int]]:
        drawer, budget = self._drawer, self._config.budget
        self._certifying = self._certifying or (budget.elapsed, budget.seconds_left)
        stage, inputs = (_CERTIFYING_STAGE, number, tally.look), drawer.inputs.numbers(tally.plan.pair)
        draws = tally.plan.looks[tally.look] - tally.draws
        for answer in drawer.answers(stage, inputs, [reader] * 2, draws, tally.hits.blocks):
            yield answer.values, answer.blocks

    def must_stop(self, tally: Tally) -> bool:
        if self._drawer.repeats or not (tally.look and self._certifying):
            return self._drawer.repeats
        start, seconds = self._certifying
        overrun = _OVERRUN if tally.draws >= _FAIR_SHARE * tally.plan.draws else _LONGEST_OVERRUN
        return self._config.budget.elapsed > start + overrun * seconds

    @property
    def _pairs_counted(self) -> float:
        """With declared outputs, every listed input is drawn as often as the two of the pair."""
        return max(len(self._config.listed_inputs) / 2, 1) if self._config.outputs else 1

    def _in_time(self, pair: Pair, trials: Sequence[Trial]) -> int:
        budget = self._config.budget
        spare = _SHARE_OF_TIME_SPARE * budget.seconds
        lasting = [trial.event for trial in trials if not trial.ends_early]
        rate = self._rate(pair, partial(count_hits, [trial.event for trial in trials]))
        draws = (budget.seconds_left - spare) * rate
        if draws > MOST_DRAWS_ON_BITS and len(lasting) < len(trials):
            later_rate = self._rate(pair, partial(count_hits, lasting))
            draws = (
                MOST_DRAWS_ON_BITS + (budget.seconds_left - spare - MOST_DRAWS_ON_BITS / rate) * later_rate
            )
        later = self._later_draws()
        draws -= later / 2 if later <= draws else 0  # else they will not be drawn
        return int(draws / self._pairs_counted)

    def _probe(self, x: Any, size: int) -> Outcomes:
        return self._drawer.read({self._drawer.inputs.number(x): keep}, size).popitem()[1]

    def _rate(self, pair: Pair, reader: Any) -> float:
        """Draws on each input a second: the best of ever larger trials, whose draws are thrown away."""
        budget, drawer = self._config.budget, self._drawer
        numbers, draws, seconds, rate = drawer.inputs.numbers(pair), 2, 0.0, 0.0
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
