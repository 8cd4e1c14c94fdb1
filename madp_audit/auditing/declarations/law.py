"""The test of a declared law on the audit's own pair, and whether it has the power to go further."""

import math
from collections.abc import Sequence

import numpy as np

from madp_audit.auditing.config import AuditConfig
from madp_audit.auditing.declarations.conformance import Conformance
from madp_audit.auditing.declarations.domain import contested_scores
from madp_audit.auditing.declarations.power import DrawsNeeded, is_built_in, unranked_coordinate
from madp_audit.auditing.declarations.probing import (
    MOST_PROBES,
    WHOLE_DOMAIN,
    LawTest,
    Pair,
    Prober,
    affordable,
    least_probe_draws,
)
from madp_audit.auditing.drawing import Drawer, Reader, keep
from madp_audit.auditing.outcomes import Outcomes
from madp_audit.auditing.statistics.ledger import Ledger
from madp_audit.mechanisms import CustomNoise, Mechanism
from madp_audit.text import shortened

# Of the law's alpha.
_PAIR_SHARE, _PROBE_SHARE, _POOLED_SHARE, _PARTS_SHARE = 0.45, 0.25, 0.15, 0.15
_USUAL_CELLS = 200_000


class LawTester:
    """Watches certification, so that a declaration takes no draws away from the audit.

    `own`: the target is the law's own sampler.
    """

    def __init__(
        self, law: Mechanism, config: AuditConfig, drawer: Drawer, ledger: Ledger, *, own: bool
    ) -> None:
        self._law, self._config, self._drawer = law, config, drawer
        self._rng = np.random.default_rng(np.random.SeedSequence(drawer.setup.seed[0], spawn_key=(2,)))
        self._shipped = own and is_built_in(law)
        self._trusted = self._shipped and _has_built_in_noise(law)
        self._kept: list[list[Outcomes]] = [[], []]
        # Three tests, on either certification's draws or fresh ones.
        self._pair_alpha = ledger.draw(_PAIR_SHARE, tests=3 * 2)
        self._pooled_alpha = ledger.draw(_POOLED_SHARE, tests=2)
        self._parts_ledger = ledger.set_aside(_PARTS_SHARE)
        probe_alpha = ledger.draw(_PROBE_SHARE, tests=MOST_PROBES)
        scores = contested_scores(law, config.neighbours, config.pairs[0][0])
        self._needed = DrawsNeeded(
            law, drawer.width, config.budget.samples, probe_alpha, self._pair_alpha, scores
        )

    @property
    def reader(self) -> Reader | None:
        return keep if sum(map(len, self._kept[0])) < self._wanted else None

    def add(self, sides: Sequence[Outcomes]) -> None:
        if self.reader:
            for kept, outcomes in zip(self._kept, sides, strict=True):
                kept.append(outcomes)

    @property
    def probe_draws(self) -> float:
        """About how many draws are needed on inputs other than the audit's pair."""
        return 0 if self._shipped or self._on_pair == math.inf else least_probe_draws(self._needed)

    def test(self, pair: Pair, *, watched: bool, refuted: bool) -> LawTest | None:
        """`watched`: all of certification was seen. `refuted`: no proof is to be had any more."""
        if not self._law.are_neighbours(*pair):
            return None
        sides = self._watched_sides() if watched else self._fresh_sides(pair)
        conformance = Conformance(self._law, pair[0], self._rng)
        test = LawTest(self._parts_ledger, draws=len(sides[0]) if sides else 0)
        drawn = list(zip(pair, sides, strict=False))
        # Each input by itself, and then both for the tests that need many rows.
        for some, joint in [([one], False) for one in drawn] + [(drawn, True)] * bool(drawn):
            test.departure = test.departure or conformance.departure(some, self._pair_alpha, joint=joint)
        if test.departure:
            if not (self._config.pairs_given or self._config.neighbours):
                shown = " and ".join(shortened(repr(x)) for x in pair)
                test.departure = f"on the inputs {shown}, {test.departure}. {WHOLE_DOMAIN}"
            return test
        test.inputs, test.samples = [x for x, _ in drawn], [conformance.values(side)[1] for side in sides]
        test.doubt = self._weakness(pair, test.draws)
        if test.doubt is None:
            test.pairs = [pair, *self._config.pairs] if self._shipped else [pair]
            if not (self._shipped or refuted):
                Prober(test, conformance, self._needed, self._config, self._drawer).run(self._pooled_alpha)
        return test

    @property
    def _on_pair(self) -> float:
        """The draws needed on each input of the pair. For a very wide output, the probes add more."""
        if self._trusted:
            return 0
        needed = self._needed
        each = needed.half_on_each_part
        return max(needed.half, min(each, needed.most_held) if each < math.inf else each)

    @property
    def _wanted(self) -> int:
        needed, width = self._on_pair if self._on_pair < math.inf else 0, self._needed.width
        # A direction without noise shows only if the draws outnumber the coordinates.
        return min(int(max(needed, _USUAL_CELLS // width, 2 * width)), self._needed.most_held)

    def _watched_sides(self) -> list[Outcomes]:
        return [Outcomes.join(kept).take(slice(self._wanted)) for kept in self._kept if kept]

    def _fresh_sides(self, pair: Pair) -> list[Outcomes]:
        drawer, samples = self._drawer, self._config.budget.samples
        numbers = drawer.inputs.numbers(pair)
        room = min(samples - max(drawer.drawn[number] for number in numbers), affordable(drawer) / 3)
        needed = self._on_pair if self._on_pair <= room else 0
        draws = int(min(max(needed, min(samples, room) / 10), self._wanted))
        return list(drawer.read(dict.fromkeys(numbers, keep), draws).values()) if draws > 0 else []

    def _weakness(self, pair: Pair, draws: int) -> str | None:
        """Why tests on this many draws could not confirm the law."""
        if not is_built_in(self._law) and (place := unranked_coordinate(self._law, pair[0])) is not None:
            return f"The declared law's ranks() ignores coordinate {place}, so its noise cannot be tested."
        needed = 0 if self._trusted else max(self._on_pair, self._needed.half_on_each_part)
        if draws >= self._on_pair and needed <= self._config.budget.samples:
            return None
        remedy = (
            f"About {2 * needed:,.0f} samples would do."
            if needed < math.inf
            else "Its noise shows too seldom."
        )
        return f"With {draws:,} draws, the tests of the law could not have rejected half the noise. {remedy}"


def _has_built_in_noise(law: Mechanism) -> bool:
    """Whether the sampler and the density are both this toolkit's, whose own tests compare them."""
    noise = getattr(law, "noise", law)
    return type(noise).__module__.startswith("madp_audit.mechanisms.") and not isinstance(noise, CustomNoise)
