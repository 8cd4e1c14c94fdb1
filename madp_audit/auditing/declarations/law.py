"""The whole test of a declared law: on the audit's own pair, and on inputs from all over its domain."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from madp_audit.auditing.config import AuditConfig
from madp_audit.auditing.declarations import power
from madp_audit.auditing.declarations.conformance import Conformance, lists_outputs
from madp_audit.auditing.declarations.probes import probe_inputs
from madp_audit.auditing.drawing import Drawer
from madp_audit.auditing.drawing.jobs import Reader, keep
from madp_audit.auditing.outcomes import Outcomes
from madp_audit.auditing.statistics.ledger import Ledger
from madp_audit.errors import TargetError
from madp_audit.mechanisms import Additive, CustomNoise, Mechanism, Piecewise, RandomizedResponse
from madp_audit.sources import BatchRaised
from madp_audit.text import shortened

Pair = tuple[Any, Any]

# Of the law's alpha.
_PAIR_SHARE, _PROBE_SHARE, _PARTS_SHARE = 0.5, 0.3, 0.2
_MOST_CELLS, _USUAL_DRAWS, _FEWEST_DRAWS = 2_000_000, 200_000, 64
# Inputs on which half the noise would show, and further ones on which no noise would.
_CLOSE_PROBES, _CLOSE_GIVEN = 9, 6
_MOST_PROBES, _MOST_GIVEN = 128, 96
_BUILT_IN = (Additive, Piecewise, RandomizedResponse)
_DOMAIN = "To have it verified, give its domain as `neighbours`."


@dataclass
class LawTest:
    """What the draws showed of a declared law.

    ledger: the alpha that is left for checking the parts of the law.
    pairs: those on which the code passed tests that half the noise would have failed.
    departure: how the draws contradict the law. doubt: why they cannot confirm it on its whole domain.
    draws: on each input of the audit's pair. inputs: all that were tested.
    samples: the draws on each of those, as the law's methods take them.
    """

    ledger: Ledger
    pairs: list[Pair] = field(default_factory=list)
    departure: str | None = None
    doubt: str | None = None
    draws: int = 0
    inputs: list[Any] = field(default_factory=list)
    samples: list[np.ndarray] = field(default_factory=list)


class LawTester:
    """Watches certification, so that a declaration takes no draws away from the audit.

    `own`: the target is the law's own sampler.
    """

    def __init__(
        self, law: Mechanism, config: AuditConfig, drawer: Drawer, ledger: Ledger, *, own: bool
    ) -> None:
        self._law, self._config, self._drawer = law, config, drawer
        self._rng = np.random.default_rng(np.random.SeedSequence(drawer.setup.seed[0], spawn_key=(2,)))
        self._shipped = own and type(law) in _BUILT_IN
        self._trusted = self._shipped and _has_built_in_noise(law)
        self._kept: list[list[Outcomes]] = [[], []]
        # Three tests, on either certification's draws or fresh ones.
        self._pair_alpha = ledger.draw(_PAIR_SHARE, tests=3 * 2)
        self._probe_alpha = ledger.draw(_PROBE_SHARE, tests=_MOST_PROBES + _MOST_GIVEN)
        self._parts_ledger = ledger.set_aside(_PARTS_SHARE)

    @property
    def reader(self) -> Reader | None:
        return keep if sum(map(len, self._kept[0])) < self._wanted else None

    def add(self, sides: Sequence[Outcomes]) -> None:
        if self.reader:
            for kept, outcomes in zip(self._kept, sides, strict=True):
                kept.append(outcomes)

    @property
    def probe_draws(self) -> float:
        """At most how many draws are needed on inputs other than the audit's pair."""
        if self._shipped or self._needed == math.inf:
            return 0
        return (_CLOSE_PROBES + _CLOSE_GIVEN) * self._half + _MOST_PROBES * self._none

    def test(self, pair: Pair, *, watched: bool, refuted: bool) -> LawTest | None:
        """`watched`: all of certification was seen. `refuted`: no proof is to be had any more."""
        if not self._law.are_neighbours(*pair):
            return None
        sides = self._sides() if watched else self._fresh_sides(pair)
        conformance = Conformance(self._law, pair[0], self._rng)
        test = LawTest(self._parts_ledger, draws=len(sides[0]) if sides else 0)
        drawn = list(zip(pair, sides, strict=False))
        # Each input by itself, and then both for the tests that need many rows.
        for some, joint in [([one], False) for one in drawn] + [(drawn, True)] * bool(drawn):
            test.departure = test.departure or conformance.departure(some, self._pair_alpha, joint=joint)
        if test.departure:
            return test
        test.inputs, test.samples = [x for x, _ in drawn], [conformance.values(side)[1] for side in sides]
        test.doubt = self._weakness(pair, test.draws)
        if test.doubt is None:
            test.pairs = [pair, *self._config.pairs] if self._shipped else [pair]
            if not (self._shipped or refuted):
                self._probe(test, conformance)
        return test

    @cached_property
    def _most(self) -> int:
        return max(_MOST_CELLS // self._drawer.width, _FEWEST_DRAWS)

    @cached_property
    def _none(self) -> float:
        return power.draws_to_reject(power.no_noise, self._law, self._probe_alpha, self._most_simulated)

    @cached_property
    def _half(self) -> float:
        if self._none == math.inf:
            return math.inf
        half = power.draws_to_reject(power.half_noise, self._law, self._probe_alpha, self._most_simulated)
        if type(self._law) not in _BUILT_IN and self._drawer.width <= _FEWEST_DRAWS:
            half = max(half, self._each_part)  # of such a law, nothing else says what half the scale is
        return max(half, self._none)

    @cached_property
    def _each_part(self) -> float:
        most = min(max(self._config.budget.samples, _USUAL_DRAWS), _MOST_CELLS)
        return power.draws_for_each_part(self._law, self._pair_alpha, most)

    @property
    def _most_simulated(self) -> int:
        """Past `samples` it only serves the advice, for which a sampler of the user's own may be too slow."""
        return min(
            self._most, max(self._config.budget.samples, _USUAL_DRAWS * (type(self._law) in _BUILT_IN))
        )

    @cached_property
    def _needed(self) -> float:
        """Draws on each input of the pair. Of a very wide output, memory holds too few for each part."""
        if self._trusted:
            return 0
        each = self._each_part
        return max(self._half, min(each, self._most) if each < math.inf else each)

    @cached_property
    def _wanted(self) -> int:
        return min(int(max(self._needed if self._needed < math.inf else 0, _USUAL_DRAWS)), self._most)

    def _sides(self) -> list[Outcomes]:
        return [Outcomes.join(kept).take(slice(self._wanted)) for kept in self._kept if kept]

    def _fresh_sides(self, pair: Pair) -> list[Outcomes]:
        drawer, samples = self._drawer, self._config.budget.samples
        numbers = drawer.inputs.numbers(pair)
        room = min(samples - max(drawer.drawn[number] for number in numbers), self._affordable / 2)
        needed = self._needed if self._needed <= room else 0
        draws = int(min(max(needed, min(samples, room) / 10), self._wanted))
        return list(drawer.read(dict.fromkeys(numbers, keep), draws).values()) if draws > 0 else []

    @property
    def _affordable(self) -> float:
        """How many more draws the time allows for, on all inputs together."""
        budget = self._drawer.budget
        return budget.seconds_left / self._drawer.seconds_a_draw if budget.timed else math.inf

    def _weakness(self, pair: Pair, draws: int) -> str | None:
        if type(self._law) not in _BUILT_IN:
            place = power.unranked_coordinate(self._law, pair[0])
            if place is not None:
                return (
                    f"The declared law's ranks() ignores coordinate {place}, so its noise cannot be tested."
                )
        if draws >= self._needed:
            return None
        remedy = (
            f"About {2 * self._needed:,.0f} samples would do."
            if self._needed < math.inf
            else "Its noise shows so seldom that far more samples are needed."
        )
        return f"With {draws:,} draws, the tests of the law could not have rejected half the noise. {remedy}"

    def _probe(self, test: LawTest, conformance: Conformance) -> None:
        config, drawer, law = self._config, self._drawer, self._law
        pair = test.pairs[0]
        room = max(int(_MOST_CELLS / (drawer.width * max(self._none, 4))), 4)
        given = [x for own in config.pairs if law.are_neighbours(*own) for x in own]
        given = self._new(given, pair)[: min(_MOST_GIVEN, room)]
        precision = _precision(law, test.samples)
        spread = probe_inputs(law, config.neighbours, pair, precision, min(_MOST_PROBES, room))
        spread = self._new(spread, [*pair, *given])
        close, far = (
            given[:_CLOSE_GIVEN] + spread[:_CLOSE_PROBES],
            given[_CLOSE_GIVEN:] + spread[_CLOSE_PROBES:],
        )
        if len(close) * self._half + len(far) * self._none > self._affordable:
            test.doubt = (
                "The time did not allow for testing the declared law on further inputs. Raise the budget."
            )
            return
        beyond = set(map(id, spread)) if config.neighbours is None and config.pairs_given else set()
        for x, draws in [(x, self._half) for x in close] + [(x, self._none) for x in far]:
            try:
                outcomes = self._draws_on(x, int(draws))
            except TargetError as error:  # a hang or a crash, which says nothing about the noise
                cause = shortened(str(error), 200)
                test.doubt = (
                    f"The code could not be run on the input {shortened(repr(x))}: {cause}. {_DOMAIN}"
                )
                return
            found = conformance.departure([(x, outcomes)], self._probe_alpha, joint=False)
            if not found:
                test.inputs.append(x)
                test.samples.append(conformance.values(outcomes)[1])
            elif id(x) in beyond and _turns_away(conformance, x, outcomes, pair[0], test.samples[0]):
                doubt = f"The code refuses or clips the input {shortened(repr(x))}, which its law allows."
                test.doubt = test.doubt or f"{doubt} {_DOMAIN}"
            else:
                hint = "" if config.neighbours else "; if that input cannot occur, give `neighbours`"
                test.departure = f"on the input {shortened(repr(x))}, {found}{hint}"
                return
        tested = set(map(drawer.inputs.number, [*pair, *close]))
        test.pairs += [own for own in config.pairs if tested.issuperset(map(drawer.inputs.number, own))]

    def _draws_on(self, x: Any, draws: int) -> Outcomes:
        try:
            return self._drawer.read({self._drawer.inputs.number(x): keep}, draws).popitem()[1]
        except BatchRaised as error:
            return Outcomes.from_values([BatchRaised(str(error).splitlines()[-1])])

    def _new(self, inputs: list[Any], known: Sequence[Any]) -> list[Any]:
        number = self._drawer.inputs.number
        taken = set(map(number, known))
        return list({number(x): x for x in inputs if number(x) not in taken}.values())


def _has_built_in_noise(law: Mechanism) -> bool:
    """Whether the sampler and the density are both this toolkit's, whose own tests compare them."""
    noise = getattr(law, "noise", law)
    return type(noise).__module__.startswith("madp_audit.mechanisms.") and not isinstance(noise, CustomNoise)


def _precision(law: Mechanism, samples: list[np.ndarray]) -> type:
    """The type of float that the code computes in, as far as its outputs show it."""
    if lists_outputs(law) or (np.rint(samples[0]) == samples[0]).all():
        return np.float64
    with np.errstate(over="ignore"):
        return np.float32 if np.array_equal(samples[0].astype(np.float32), samples[0]) else np.float64


def _turns_away(conformance: Conformance, x: Any, outcomes: Outcomes, usual: Any, sample: np.ndarray) -> bool:
    """Whether the code always raises on `x`, or keeps its noise but pulls `x` towards the `usual` input."""
    if outcomes.raised == len(outcomes):
        return True
    possible, values = conformance.values(outcomes)
    if not (possible.all() and isinstance(conformance.law, Additive)):
        return False
    centre, start = np.median(values, axis=0), np.asarray(usual, dtype=float)
    # Differences between draws, so that a few draws do not look narrower than many.
    own, expected = (np.abs(np.diff(draws, axis=0)).mean() for draws in (values, sample))
    pulled = (np.abs(np.asarray(x) - start) - np.abs(centre - start)).max() > 2 * expected / len(
        values
    ) ** 0.5
    return bool(pulled and own > expected * max(0.8 - 3 / math.sqrt(values.size), 0.05))
