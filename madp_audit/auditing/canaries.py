"""An audit of one run. A few canaries, drawn at random, select the guesses, and the others certify them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import special

from madp_audit.auditing.selection.membership import Coins, log_odds, tie_groups
from madp_audit.auditing.statistics.bounds import Floats
from madp_audit.auditing.statistics.evidence import EventCounts
from madp_audit.auditing.statistics.guesses import Guesses, RunEvidence, epsilon_from_guesses, least_mu
from madp_audit.auditing.statistics.ledger import Ledger

_FORECAST_HALVINGS = 18


def selecting(canaries: int) -> int:
    """How many canaries are spent on learning to guess."""
    return max(min(canaries // 5, max(10 * math.isqrt(canaries), canaries // 25)), 1)


@lru_cache(maxsize=256)
def best_delta(canaries: int, mu: float, alpha: float) -> float:
    """The delta at which a curve like that of mu-Gaussian DP is easiest to refute. It reads no score."""
    fresh = canaries - selecting(canaries)
    shift = min(1.2 * mu + 8 / math.sqrt(fresh), 12.0) / 2  # of scores that only just refute it
    thresholds = np.linspace(0, 5, 26)[:, None]
    wrong = fresh * special.ndtr(-shift - thresholds)
    guesses = np.maximum(wrong + fresh * special.ndtr(shift - thresholds), 1)
    deltas = alpha * np.geomspace(0.03 / math.sqrt(fresh), 0.7, 48)
    epsilons = epsilon_from_guesses(fresh, guesses, wrong, deltas, alpha, _FORECAST_HALVINGS).max(axis=0)
    return float(f"{deltas[least_mu(epsilons, deltas).argmax()]:.2g}")


def in_order(member: Coins, scores: Floats, rng: np.random.Generator) -> tuple[Coins, Floats, Coins]:
    """The coins and the scores by ascending score, and which of the canaries select."""
    # The order of the rows may follow the coins, so it must not break ties.
    shuffled = rng.permutation(member.size)
    order = np.argsort(scores[shuffled])
    return member[shuffled[order]], scores[shuffled[order]], order < selecting(member.size)


@dataclass(frozen=True)
class Ranking:
    """The certifying canaries, from the surest guess to the least sure.

    odds: the learned log odds that each is a member. They do not depend on `coins`.
    """

    odds: Floats
    coins: Coins

    @classmethod
    def learned(cls, member: Coins, scores: Floats, selects: Coins, rng: np.random.Generator) -> "Ranking":
        """From what `in_order` returns."""
        odds = log_odds(scores, np.flatnonzero(selects), member[selects])[~selects]
        # Equal odds are common, and each sign should get its share of them.
        surest = np.argsort(-np.abs(odds) * (1 + 1e-12 * rng.random(odds.size)))
        return cls(odds[surest], member[~selects][surest])

    def evidence(self, shares: Sequence[tuple[float, float]], ledger: Ledger) -> RunEvidence:
        """Bound epsilon at each of the (delta, share of alpha), with the guesses that promise most there."""
        size = self.odds.size
        counts = np.unique(np.geomspace(1, size, 160).round().astype(np.intp))
        # Where the odds drop at once, the last sure guess is worth finding exactly.
        drops = np.diff(np.abs(self.odds), append=0.0)
        counts = np.union1d(counts, 1 + np.argpartition(drops, min(4, size - 1))[:4])
        expected = np.cumsum(special.expit(-np.abs(self.odds)))[counts - 1]
        right = np.cumsum((self.odds > 0) == self.coins)
        lead = (counts - 2 * expected) / np.sqrt(counts)  # decides where no bound is in sight
        points = []
        for delta, share in shares:
            alpha = ledger.draw(share)
            promised = epsilon_from_guesses(size, counts, expected, delta, alpha, _FORECAST_HALVINGS)
            guesses = int(counts[np.argmax(promised + 1e-9 * lead)])
            points.append(Guesses(size, guesses, int(right[guesses - 1]), delta, alpha))
        return RunEvidence(tuple(points))

    def as_independent_runs(self, alpha: float) -> EventCounts:
        """The counts of the best event for mu, as if each canary were a run of its own."""
        order = np.argsort(-self.odds)
        chances, coins = special.expit(self.odds[order]), self.coins[order]
        sizes = np.unique(np.geomspace(1, max(order.size // 2, 1), 60).astype(np.intp))
        sizes = np.union1d(sizes, np.maximum(order.size - sizes, 1))
        hits = np.cumsum(chances)[sizes - 1]
        promised = sum(
            _probit_lower(count, whole)
            for count, whole in (
                (hits, chances.sum()),
                ((1 - chances).sum() - (sizes - hits), (1 - chances).sum()),
            )
        )
        size = int(sizes[np.argmax(promised)])
        found, members = int(coins[:size].sum()), int(coins.sum())
        return EventCounts(found, members, size - found, coins.size - members, alpha)


def _probit_lower(count: Floats, whole: float) -> Floats:
    """The normal quantile of a share, less about one and a half standard errors."""
    share = np.clip((count + 0.5) / (whole + 1), 1e-12, 1 - 1e-12)
    z = special.ndtri(share)
    return z - 1.5 * np.sqrt(2 * math.pi * share * (1 - share) / (whole + 1)) * np.exp(z * z / 2)


def perfect_evidence(evidence: RunEvidence) -> RunEvidence:
    """What the same tests would certify of scores that gave away nine coins in ten."""
    sure = [(point, max(9 * point.canaries // 10, 1)) for point in evidence.points]
    return RunEvidence(tuple(Guesses(p.canaries, count, count, p.delta, p.alpha) for p, count in sure))


@dataclass(frozen=True)
class RocCurve:
    """The error rates of a threshold on the score. They describe this run, and bound nothing."""

    false_positive_rates: Floats
    true_positive_rates: Floats
    higher_is_member: bool
    area: float

    @classmethod
    def of(cls, member: Coins, scores: Floats) -> "RocCurve":
        """From coins and scores that are `in_order`."""
        ties = tie_groups(scores)
        ins, outs = (np.bincount(ties, side) for side in (member, ~member))
        area = float(ins @ (np.cumsum(outs) - outs / 2) / (ins.sum() * outs.sum()))
        step = -1 if area >= 0.5 else 1
        false, true = (np.append(0, np.cumsum(each[::step])) / each.sum() for each in (outs, ins))
        return cls(false, true, area >= 0.5, max(area, 1 - area))

    def at(self, false_positive_rates: Floats) -> Floats:
        """The true positive rates of the best thresholds within these false positive rates."""
        places = np.searchsorted(self.false_positive_rates, false_positive_rates * (1 + 1e-12), side="right")
        return self.true_positive_rates[places - 1]
