"""Testing a declared law on inputs beyond the audit's own pair."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from madp_audit.auditing.config import AuditConfig
from madp_audit.auditing.declarations.conformance import Conformance, lists_outputs
from madp_audit.auditing.declarations.domain import Probe, probes_of
from madp_audit.auditing.declarations.power import DrawsNeeded
from madp_audit.auditing.drawing import Drawer, keep
from madp_audit.auditing.outcomes import Outcomes
from madp_audit.auditing.statistics.ledger import Ledger
from madp_audit.auditing.statistics.uniformity import coordinate_tails, tail_hits
from madp_audit.errors import TargetError
from madp_audit.mechanisms import Additive
from madp_audit.mechanisms.selection import Selection
from madp_audit.sources import BatchRaised
from madp_audit.text import shortened

Pair = tuple[Any, Any]

# So many inputs get the draws that show half the noise, whatever that costs. The others share an allowance.
_CLOSE_PROBES, _CLOSE_GIVEN, _LEAST_ALLOWANCE = 9, 6, 10_000
# The power of a test depends on the input, so those get more where the allowance has room.
_AMPLE = 4
_MOST_NUMBERS, _MOST_LISTED, _MOST_GIVEN = 128, 512, 96
MOST_PROBES = _MOST_LISTED + _MOST_GIVEN
_MOST_CELLS, _MOST_CELLS_POOLED = 4_000_000, 2_000_000
# In scales of the noise. From here on, rounding or the cost of a call may end the probing.
_LARGE = 2.0**12
_SLOWDOWN, _SLOW_SECONDS, _TIMINGS = 100, 0.02, 3
# Certification leaves a little more time than the budget's clock promises.
_TIME_SLACK, _OVERRUN = 1.5, 3.0
_NO_TIME = "The time did not allow for testing the law on all of its domain. Raise the budget."
_DOMAIN = "To have it verified, give its domain as `neighbours`."
WHOLE_DOMAIN = "The declaration covers every input that its law allows. If fewer can occur, give `neighbours`"


@dataclass
class LawTest:
    """What the draws showed of a declared law.

    ledger: the alpha that is left for checking the parts of the law.
    pairs: those on which the code passed tests that half the noise would have failed.
    departure: how the draws contradict the law. doubt: why they cannot confirm it on its whole domain.
    draws: on each input of the audit's pair. inputs: all that were tested.
    samples: the draws on each of those, as the law's methods take them.
    information: what one of `draws` tells the tests about the scale. The default is that of Laplace noise.
    """

    ledger: Ledger
    pairs: list[Pair] = field(default_factory=list)
    departure: str | None = None
    doubt: str | None = None
    draws: int = 0
    inputs: list[Any] = field(default_factory=list)
    samples: list[np.ndarray] = field(default_factory=list)
    information: float = 0.6


def least_probe_draws(needed: DrawsNeeded) -> float:
    """About how many draws the probing cannot do without."""
    deep = needed.half_on_each_part if needed.half_on_each_part > needed.most_held else 0
    return (_CLOSE_PROBES + _CLOSE_GIVEN) * needed.half + _MOST_NUMBERS * needed.none + deep


def affordable(drawer: Drawer) -> float:
    """How many more draws the time allows for, on all inputs together."""
    budget = drawer.budget
    return _TIME_SLACK * budget.seconds_left / drawer.seconds_a_draw if budget.timed else math.inf


class Prober:
    """Adds to a test that has passed on the audit's pair."""

    def __init__(
        self,
        test: LawTest,
        conformance: Conformance,
        needed: DrawsNeeded,
        config: AuditConfig,
        drawer: Drawer,
    ) -> None:
        self._test, self._conformance, self._needed = test, conformance, needed
        self._law, self._config, self._drawer = conformance.law, config, drawer
        self._drawn: list[tuple[Any, Outcomes]] = []
        self._first_seconds: float | None = None

    def run(self, alpha: float) -> None:
        """`alpha` is the level of each of two tests: of all inputs together, and of a very wide output."""
        test, number = self._test, self._drawer.inputs.number
        planned = self._plan()
        if planned is None:
            test.doubt = _NO_TIME
            return
        budget = self._drawer.budget
        deadline = budget.elapsed + _OVERRUN * budget.seconds_left
        for probe, draws in planned:
            if budget.elapsed > deadline:
                test.doubt = _NO_TIME
                break
            if not self._try(probe, draws):
                break
        if not (test.departure or test.doubt) and self._drawn and self._drawer.width > 1:
            rows = max(_MOST_CELLS_POOLED // (self._drawer.width * len(self._drawn)), 1)
            pooled = [(x, outcomes.take(slice(rows))) for x, outcomes in self._drawn]
            found = self._conformance.departure(pooled, alpha, joint=True)
            test.departure = found and f"on inputs from all over the domain, {found}"
        if not test.departure and self._needed.half_on_each_part > test.draws:
            test.departure = self._each_coordinate(
                self._drawn[0][0] if self._drawn else test.inputs[0], alpha
            )
        close = {number(x) for x, own in self._drawn if len(own) >= self._needed.half}
        close.update(map(number, test.pairs[0]))
        test.pairs += [own for own in self._config.pairs if close.issuperset(map(number, own))]

    def _plan(self) -> list[tuple[Probe, int]] | None:
        """Each input with its number of draws, the smallest first. None if the time is too short."""
        config, needed, law, pair = self._config, self._needed, self._law, self._test.pairs[0]
        room = max(int(_MOST_CELLS / (self._drawer.width * needed.none)), 4)
        given = [Probe(x, 0.0, given=True) for own in config.pairs if law.are_neighbours(*own) for x in own]
        given = self._new(given, pair)[: min(_MOST_GIVEN, room)]
        most = min(_MOST_LISTED if lists_outputs(law) or config.listed_inputs else _MOST_NUMBERS, room)
        spread = probes_of(law, config.neighbours, pair, self._precision(), most)
        spread = self._new(spread, [*pair, *(probe.x for probe in given)])
        close = given[:_CLOSE_GIVEN] + spread[:_CLOSE_PROBES]
        far = given[_CLOSE_GIVEN:] + spread[_CLOSE_PROBES:]
        left = affordable(self._drawer) - len(close) * needed.half
        if left < len(far) * needed.none:
            return None
        allowance = min(
            max(config.budget.samples, _LEAST_ALLOWANCE), left / 2, _MOST_CELLS / self._drawer.width
        )
        each = max(min(allowance / max(len(close + far), 1), _AMPLE * needed.half), needed.none)
        planned = [(probe, int(max(each, needed.half))) for probe in close] + [
            (probe, int(each)) for probe in far
        ]
        if isinstance(law, Selection):  # on the audit's own pair, the scale may not show
            planned.append((Probe(needed.x, 0.0), self._test.draws))
            chances, sharper = (
                np.exp(replace(law, epsilon=law.epsilon * k).log_chances(needed.x)) for k in (1, 1.01)
            )
            self._test.information = 0.6 * float(((100 * (sharper - chances)) ** 2 / chances).sum())
        return sorted(planned, key=lambda entry: entry[0].size)

    def _new(self, probes: list[Probe], known: Sequence[Any]) -> list[Probe]:
        number = self._drawer.inputs.number
        taken = set(map(number, known))
        return list({number(probe.x): probe for probe in probes if number(probe.x) not in taken}.values())

    def _precision(self) -> type:
        """The type of float that the code computes in, as far as its outputs on the pair show it."""
        sample = self._test.samples[0]
        fractions = not lists_outputs(self._law) and (np.rint(sample) != sample).any()
        return np.float32 if fractions and _is_float32(sample) else np.float64

    def _try(self, probe: Probe, draws: int) -> bool:
        """Test one input, and say whether to go on to larger ones."""
        test, shown = self._test, shortened(repr(probe.x))
        try:
            if self._is_slow_on(probe):
                slow = f"A call takes far longer on the input {shown}. {_DOMAIN}"
                test.doubt = test.doubt or (slow if probe.size < _LARGE else None)
                return False
            outcomes = self._draws_on(probe.x, draws)
        except TargetError as error:  # a hang or a crash, which says nothing about the noise
            test.doubt = (
                f"The code could not be run on the input {shown}: {shortened(str(error), 200)}. {_DOMAIN}"
            )
            return False
        found = self._conformance.departure([(probe.x, outcomes)], self._needed.probe_alpha, joint=False)
        possible, values = self._conformance.values(outcomes)
        if not found:
            self._drawn.append((probe.x, outcomes))
            test.inputs.append(probe.x)
            test.samples.append(values)
            return True
        if probe.size >= _LARGE and possible.all() and _is_float32(values) and not _is_float32(probe.x):
            return False  # the code computes in float32, which cannot hold inputs as large as this
        guessed, refused = not (self._config.neighbours or probe.given), outcomes.raised == len(outcomes)
        if guessed and (refused or (possible.all() and self._keeps_noise(probe, values))):
            if self._config.pairs_given:  # the claim is about those alone
                test.doubt = test.doubt or f"The code refuses or changes the input {shown}. {_DOMAIN}"
                return probe.size < _LARGE
            cause = "raises" if refused else "seems to clip or shift its input"
            found = f"the code {cause}, and the declared law does not: {found}"
        hint = f". {WHOLE_DOMAIN}" * guessed
        test.departure = f"on the input {shown}, {found}{hint}"
        return False

    def _is_slow_on(self, probe: Probe) -> bool:
        """Whether the work grows with the input, as in a loop up to it. One stall is not that."""
        if not probe.size:
            return False
        timings = self._timings(probe.x)
        if self._first_seconds is None:
            self._first_seconds = next(timings)
        return all(seconds > max(_SLOWDOWN * self._first_seconds, _SLOW_SECONDS) for seconds in timings)

    def _timings(self, x: Any) -> Iterator[float]:
        for _ in range(_TIMINGS):
            self._draws_on(x, 1)
            yield self._drawer.seconds_a_draw

    def _draws_on(self, x: Any, draws: int) -> Outcomes:
        try:
            return self._drawer.read({self._drawer.inputs.number(x): keep}, draws).popitem()[1]
        except BatchRaised as error:
            return Outcomes.from_values([BatchRaised(str(error).splitlines()[-1])])

    def _keeps_noise(self, probe: Probe, values: np.ndarray) -> bool:
        """Whether the noise has its size, and only the input was changed, as by clipping or rounding."""
        if not isinstance(self._law, Additive):
            return False
        # Differences between draws, so that a few draws do not look narrower than many.
        own, usual = (np.abs(np.diff(draws, axis=0)).mean() for draws in (values, self._test.samples[0]))
        moved = np.abs(np.median(values, axis=0) - np.asarray(probe.x, dtype=float)).max()
        changed = probe.size >= _LARGE or moved > usual / len(values) ** 0.5
        return bool(changed and own > usual * max(0.8 - 3 / values.size**0.5, 0.05))

    def _each_coordinate(self, x: Any, alpha: float) -> str | None:
        """Test each coordinate of an output so wide that memory holds only some of the draws at a time."""
        needed, hits = self._needed, 0
        for start in range(0, draws := int(needed.half_on_each_part), needed.most_held):
            ranks = self._conformance.ranks(x, self._draws_on(x, min(needed.most_held, draws - start)))
            if isinstance(ranks, str):
                return ranks
            hits = hits + tail_hits(ranks)
        return coordinate_tails(hits, draws, alpha)


def _is_float32(values: Any) -> bool:
    try:
        exact = np.asarray(values, dtype=float)
    except (TypeError, ValueError):
        return True
    with np.errstate(over="ignore"):
        return np.array_equal(exact.astype(np.float32), exact)
