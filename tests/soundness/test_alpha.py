"""All the tests that one audit runs spend at most its alpha between them."""

import itertools
import math

import numpy as np
import pytest
from scipy import stats

from madp_audit import Interrupted, Local, audit, audit_samples, replay
from madp_audit.auditing import live, pipeline
from madp_audit.auditing.declarations import conformance, outputs
from madp_audit.auditing.plan import Hits, Plan, Tally, Trial
from madp_audit.auditing.statistics import uniformity
from madp_audit.auditing.statistics.bounds import binomial_lower, binomial_upper
from madp_audit.auditing.statistics.ledger import Ledger, Overdrawn
from madp_audit.mechanisms import Additive, Laplace, RandomizedResponse
from madp_audit.verification import logged, parts

ALPHA = 0.05
QUICK = {"samples": 3000, "alpha": ALPHA, "rng": 0, "workers": 1}


def level_of_every_look(plan):
    """For each trial, the sum of the levels at which a result could report it."""
    totals = []
    for looks in range(1, len(plan.looks) + 1):
        hits = np.zeros((2, len(plan.trials)), dtype=int)
        found = Tally(plan, Ledger(plan.alpha), Hits((hits,) * looks)).findings()
        totals += [(place, own.evidence.draws, own.evidence.alpha) for place, own in enumerate(found)]
    return sum(alpha for _, _, alpha in set(totals))


@pytest.fixture
def spent(monkeypatch):
    """The levels of the tests that were run, by their kind."""
    levels = {"events": [], "law": [], "parts": [], "outputs": []}

    def record(owner, name, kind, level):
        real = getattr(owner, name)

        def recording(*arguments, **keywords):
            levels[kind].append(level(*arguments, **keywords))
            return real(*arguments, **keywords)

        monkeypatch.setattr(owner, name, recording)

    record(pipeline, "Tally", "events", lambda plan, ledger: level_of_every_look(plan))
    record(conformance, "nonuniformity", "law", lambda ranks, shape, alpha, joint: alpha)
    record(parts, "_least_mean", "parts", lambda values, span, alpha: alpha)
    for bound in ("binomial_lower", "binomial_upper"):
        record(outputs, bound, "outputs", lambda counts, draws, level: counts.size * level)
    return levels


def total(levels):
    return sum(map(sum, levels.values()))


def truncated(x, rng, size):
    """It has events of every kind: a likely one, rare one-sided ones, one for delta and one on bits."""
    return x + rng.laplace(size=size).clip(-4, 4)


def response(x, rng, size):
    return RandomizedResponse(0.5, (0, 1, 2))(x, rng, size)


class Wrapped(Additive):
    def parts(self):
        return (Additive(self.noise, 1.0),)


LAW = Additive(Laplace(1.0), 1.0)
FINITE = {"neighbours": Local([0, 1, 2])}


@pytest.mark.parametrize(
    ("mechanism", "options", "kinds"),
    [
        (truncated, {"pairs": [(0.0, 1.0)], "early_stop": False}, ["events"]),
        (lambda x, rng, size: x + rng.laplace(0, 0.2, size), {"pairs": [(0.0, 1.0)]}, ["events"]),
        (lambda x, rng, size: LAW(x, rng, size), {"declared": LAW}, ["events", "law"]),
        (Wrapped(Laplace(1.0), 1.0), {}, ["events", "law", "parts"]),
        (response, FINITE | {"outputs": [0, 1, 2]}, ["events", "outputs"]),
        (
            response,
            FINITE | {"outputs": [0, 1, 2], "declared": RandomizedResponse(0.5, (0, 1, 2))},
            ["events", "law", "outputs"],
        ),
    ],
)
def test_an_audit_spends_nearly_all_of_alpha_and_no_more(spent, mechanism, options, kinds):
    audit(mechanism, epsilon=5, **options, **QUICK)
    assert [kind for kind, levels in spent.items() if levels] == kinds
    # The rest is for an interrupt during selection, and the law's test has a second way to its draws.
    assert 0.9 * ALPHA < total(spent) + sum(spent["law"][:3]) <= 0.999 * ALPHA * (1 + 1e-9)


def test_a_second_threshold_is_paid_for_by_the_main_event(spent):
    def apart(x, rng, size):
        return x + rng.laplace(0, 0.1, size)

    audits = [audit(apart, epsilon=20, pairs=[(0.0, 1.0)], **QUICK | {"rng": seed}) for seed in range(3)]
    assert min(result.witness.evidence.alpha for result in audits) < 0.6 * ALPHA
    assert max(spent["events"]) <= 0.95 * ALPHA


def test_a_leak_through_bits_on_another_pair_shares_alpha_too(spent):
    def release(x, rng, size):
        return x + rng.laplace(size=size) if x < 9 else np.round(x + rng.laplace(size=size), 1)

    audit(release, epsilon=1.5, pairs=[(0.0, 0.3), (10.0, 11.0)], **QUICK | {"samples": 20_000})
    assert len(spent["events"]) == 2
    assert total(spent) <= ALPHA


def test_a_ledger_gives_out_its_alpha_and_no_more():
    ledger = Ledger(ALPHA)
    own = ledger.set_aside(0.25)
    assert (ledger.draw(0.75, tests=3), own.draw(0.5)) == pytest.approx((ALPHA / 4, ALPHA / 8))
    for overdraft in (lambda: ledger.draw(1e-6), lambda: own.set_aside(0.6), lambda: own.draw(-0.1)):
        with pytest.raises(Overdrawn):
            overdraft()


def test_a_replay_spends_alpha_once(spent):
    witness = audit(truncated, epsilon=1, pairs=[(0.0, 1.0)], **QUICK).witness
    spent["events"].clear()
    replay(witness, truncated, **QUICK)
    assert total(spent) == pytest.approx(ALPHA)


def test_the_events_on_logs_share_alpha(monkeypatch):
    monkeypatch.setattr(logged, "conclude", lambda seen, *rest: seen)
    rng = np.random.default_rng(0)
    seen = audit_samples(truncated(0, rng, 9000), truncated(1, rng, 9000), epsilon=1, alpha=ALPHA, rng=0)
    assert len(seen.findings) > 1
    assert sum(finding.evidence.alpha for finding in seen.findings) == pytest.approx(ALPHA)


def test_an_interrupt_during_selection_pays_for_every_pair_and_size(monkeypatch):
    calls, found, real = itertools.count(), [], live.observe_logs

    def interrupted(x, rng):
        if next(calls) == 900:
            raise KeyboardInterrupt
        return x + rng.laplace()

    monkeypatch.setattr(
        live, "observe_logs", lambda *given: found.extend((seen := real(*given)).findings) or seen
    )
    with pytest.raises(Interrupted):
        audit(
            interrupted, epsilon=1, pairs=[(0.0, 1.0), (2.0, 3.0), (4.0, 5.0)], alpha=ALPHA, rng=0, workers=1
        )
    assert 0 < sum(finding.evidence.alpha for finding in found) <= 0.001 * ALPHA / (3 * 100)
    # Of the 64 draws on each input, a third chose the events.
    assert {finding.evidence.draws for finding in found} == {64 - 64 // 3}


@pytest.mark.parametrize("early_stop", [True, False])
def test_the_exact_chance_of_a_false_accusation_at_any_look_is_within_alpha(early_stop):
    """One count decides here: that of an event with chance delta, which the other input never gives."""
    delta, plan = 0.3, Plan((0, 1), (Trial(None, False, False, 1.0, 0.5),), 1024, 0.2, early_stop)
    alive, drawn = np.ones(1), 0
    for look, draws in enumerate(plan.looks):
        alive, drawn = (
            np.convolve(alive, stats.binom.pmf(range(draws - drawn + 1), draws - drawn, delta)),
            draws,
        )
        for hits in range(int(delta * draws), draws + 1):
            counts = Hits((np.array([[hits], [0]]),) * (look + 1))
            if (
                binomial_lower(hits, draws, Tally(plan, Ledger(0.2), counts).findings()[0].evidence.alpha)
                > delta
            ):
                alive[hits:] = 0
                break
    assert 0.1 < 1 - alive.sum() <= 0.2


def test_the_tests_of_ranks_share_their_level(monkeypatch):
    levels = []
    monkeypatch.setattr(uniformity, "_surprise", lambda counts, alpha: levels.append(alpha))
    for name in ("_copies", "_spectrum"):
        monkeypatch.setattr(uniformity, name, lambda scores, alpha: levels.append(alpha))
    uniformity.nonuniformity(np.random.default_rng(0).random((50, 12)), (3, 4), ALPHA, joint=True)
    assert len(levels) > 20
    assert sum(levels) == pytest.approx(ALPHA)


def test_each_count_of_a_family_is_tested_on_both_sides_at_its_share():
    least = next(k for k in range(101) if 2 * 4 * stats.binom.sf(k - 1, 100, 0.5) <= ALPHA)
    for hits, surprising in ((least, True), (least - 1, False), (100 - least, True), (101 - least, False)):
        counts = uniformity._Counts("count {}", np.array([50, 50, hits, 50]), 0.5, 100)
        assert bool(uniformity._surprise(counts, ALPHA)) is surprising


def test_the_spectrum_of_normal_scores_is_rarely_surprising():
    rng = np.random.default_rng(0)
    assert not any(uniformity._spectrum(rng.normal(size=(400, 30)), 1e-4) for _ in range(100))


@pytest.mark.parametrize("chance", [0.002, 0.1, 0.5])
def test_the_least_mean_is_rarely_above_the_true_one(chance):
    draws, hits = 300, np.arange(301)
    least = np.array([parts._least_mean((np.arange(draws) < k) * 1.0, 1.0, ALPHA) for k in hits])
    assert stats.binom.pmf(hits, draws, chance)[least > chance].sum() <= ALPHA


def test_the_upper_bound_from_counts_takes_the_worse_end_of_every_chance():
    tallies = [{(0, 0): 700, (1, 1): 300}, {(0, 0): 300, (1, 1): 700}]
    worst = binomial_upper(700, 1000, ALPHA / 8) / binomial_lower(300, 1000, ALPHA / 8)
    assert outputs._from_counts(
        tallies, ~np.eye(2, dtype=bool), 2, 1000, 0.0, Ledger(ALPHA)
    ).epsilon == pytest.approx(math.log(worst), abs=1e-6)
