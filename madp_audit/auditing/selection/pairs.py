"""All that is known about one pair of inputs, and the events to certify on it."""

from typing import Any

import numpy as np

from madp_audit.auditing.attacks import AttackSet, Training
from madp_audit.auditing.observations import MOSTLY_RAISED
from madp_audit.auditing.outcomes import Outcomes
from madp_audit.auditing.plan import Trial
from madp_audit.auditing.selection.candidate import Candidate, Choice
from madp_audit.auditing.selection.forecast import Goal
from madp_audit.auditing.statistics.evidence import reference_point

# Shares of alpha. What a leak of these kinds loses by a small share is small beside its size.
_BACKUP_SHARE = 0.02
BITS_SHARE = 0.03
_BULK_SHARE = 0.4
# A rare event that one input never gave may be luck, so a common one stands beside it.
_RARE, _HEDGE_SHARE = 0.01, 0.2
_MOST_BACKUPS = 2
_SHORTLIST = 3
_EXAMPLE_CELLS = 20_000


class PairCandidate:
    """A pair of inputs, with the attacks that have been tried on it."""

    def __init__(self, pair: tuple[Any, Any], attack_set: AttackSet) -> None:
        self.pair, self._attack_set = pair, attack_set
        self.candidates: list[Candidate] = []
        # Apart from the others, so that a declared law changes nothing about how they are chosen.
        self._by_law: Candidate | None = None
        self.learnt_from = 0
        self._fails = False
        self._examples = Outcomes.from_values([])

    def learn(
        self, outcomes: tuple[Outcomes, Outcomes], *, thorough: bool, drifting: frozenset[str] = frozenset()
    ) -> None:
        """Fit and rate the attacks. Half of the draws fit those that need it, and the other half rate them.

        A candidate that has been counted on more draws than these stays, with its counts.
        """
        self.learnt_from = min(map(len, outcomes))
        earlier = self._counted_further()
        known = [candidate.attack for candidate in earlier]
        whole = self._attack_set.training(outcomes, thorough=thorough, drifting=drifting)
        self._examples = Outcomes.join(whole.head(max(_EXAMPLE_CELLS // max(whole.width, 1), 8)).outcomes)
        with np.errstate(all="ignore"):
            self.candidates = earlier + [
                Candidate.tried_on(attack, whole)
                for attack in self._attack_set.fit(whole)
                if not (attack.sparse and attack in known)
            ]
            self._learn_from_law(whole)
        self._fails = all(side.traceback and side.raised >= MOSTLY_RAISED * len(side) for side in outcomes)

    def _learn_from_law(self, training: Training) -> None:
        attack = self._attack_set.by_law(self.pair)
        if attack and (self._by_law is None or not self._is_counted_further(self._by_law)):
            self._by_law = Candidate.tried_on(attack, training)

    def shortlist(self, goal: Goal, *, smooth: bool) -> list[Candidate]:
        """Drop all but the most promising candidates, and give those that are worth more draws."""
        real = [candidate for candidate in self.candidates if not candidate.attack.on_bits]
        # Fewer draws mean more caution, so new candidates are ranked among themselves.
        earlier = self._counted_further()
        best = _leaders(earlier, goal, smooth) + _leaders([c for c in real if c not in earlier], goal, smooth)
        rare = sorted(
            real, key=lambda c: -max((choice.merit for choice in c.one_sided(goal)), default=-np.inf)
        )
        chosen = [c for c in real if c in best or c is rare[0] or c.attack.sparse or c.attack.indicator]
        self.candidates = chosen + self._on_bits()
        return chosen + ([self._by_law] if self._by_law else [])

    def promise(self, goal: Goal, *, smooth: bool) -> float:
        """The measure that this pair may reach. A rare one-sided outcome earns it another round."""
        deciding = self._deciding()
        likely = max(candidate.best(goal, smooth=smooth).merit for candidate in deciding)
        hoped = max((choice.merit for c in deciding for choice in c.one_sided(goal)), default=likely)
        if self._fails and likely <= goal.limit:
            return -np.inf
        return max(likely, goal.limit + (hoped - goal.limit) / 100) if hoped > goal.limit + 1 else likely

    def assured(self, goal: Goal, *, on_bits: bool = False) -> float:
        candidates = self._on_bits() if on_bits else self._deciding()
        return max((candidate.assured(goal) for candidate in candidates), default=-np.inf)

    def real_trials(self, goal: Goal, share: float) -> list[Trial]:
        """The trials on real values. The best takes most of `share`, and the backups the rest."""
        real = [candidate for candidate in self.candidates if not candidate.attack.on_bits]
        best = self._best_of(real, goal)
        long_shots = [choice for candidate in real for choice in candidate.one_sided(goal)]
        long_shots.sort(key=lambda choice: -choice.merit)
        backups = [choice for choice in long_shots if choice.merit > best.merit][:_MOST_BACKUPS]
        point = reference_point(goal.claim)
        cheap = [c for c in real if not c.attack.fitted or c.attack.score is best.event.score] or real
        for_delta = max((c.best_for_delta(goal, point) for c in cheap), key=lambda choice: choice.merit)
        backups += [for_delta] * (for_delta.merit > 0)
        backups = [choice for choice in backups if choice.event != best.event]
        trials = [_trial(choice, goal, _BACKUP_SHARE) for choice in backups]
        main = next(candidate for candidate in real if candidate.attack.score is best.event.score)
        trials += [_trial(choice, goal, _BULK_SHARE) for choice in main.bulk() if choice.event != best.event]
        if best.chances[0] < _RARE and not best.chances[1]:
            hedge = max((candidate.cautious(goal) for candidate in cheap), key=lambda choice: choice.merit)
            trials += [_trial(hedge, goal, _HEDGE_SHARE)] * (hedge.merit > 0 and hedge.chances[1] > 0)
        return [_trial(best, goal, share - sum(trial.share for trial in trials)), *trials]

    def law_trials(self, goal: Goal, share: float) -> list[Trial]:
        """The best event on the declared likelihood ratio, if a law is declared."""
        return [_trial(self._best_of([self._by_law], goal), goal, share)] if self._by_law else []

    def bit_trials(self, goal: Goal) -> list[Trial]:
        return [_trial(self._best_of(self._on_bits(), goal), goal, BITS_SHARE)] if self._on_bits() else []

    def histogram(self, trial: Trial) -> np.ndarray:
        """The pilot counts along the trial's score, with a row for each input."""
        return next(c.counts for c in self.candidates if c.attack.score is trial.event.score)

    def _best_of(self, candidates: list[Candidate], goal: Goal) -> Choice:
        """The best event, in the simplest words that there are for it. Simple attacks come first."""
        choices = [candidate.best(goal, smooth=True) for candidate in candidates]
        place = int(np.argmax([choice.merit for choice in choices]))
        best = choices[place]
        if not best.on_bits:
            best = candidates[place].best(goal, smooth=True, final=True)
        with np.errstate(all="ignore"):
            rows = best.event.holds(best.event.score(self._examples))
            for choice in choices[:place]:
                own = choice.event.holds(choice.event.score(self._examples))
                if choice.swapped == best.swapped and rows.sum() >= 8 and np.array_equal(own, rows):
                    return choice
        return best

    def _counted_further(self) -> list[Candidate]:
        return list(filter(self._is_counted_further, self.candidates))

    def _is_counted_further(self, candidate: Candidate) -> bool:
        return bool(candidate.counts[0].sum() > 1.5 * self.learnt_from)

    def _on_bits(self) -> list[Candidate]:
        return [candidate for candidate in self.candidates if candidate.attack.on_bits]

    def _deciding(self) -> list[Candidate]:
        return [c for c in self.candidates if self._attack_set.floats == "fail" or not c.attack.on_bits]


def _leaders(candidates: list[Candidate], goal: Goal, smooth: bool) -> list[Candidate]:
    best = sorted(candidates, key=lambda candidate: -candidate.best(goal, smooth=smooth).merit)[:_SHORTLIST]
    return best[:1] + [candidate for candidate in best[1:] if not candidate.attack.only_if_best]


def _trial(choice: Choice, goal: Goal, share: float) -> Trial:
    return Trial(choice.event, choice.swapped, choice.on_bits, share, goal.weight(*choice.chances))
