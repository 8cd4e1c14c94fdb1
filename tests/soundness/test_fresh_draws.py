"""Evidence is the true count of one event on draws that nothing else has seen."""

from collections import defaultdict
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

from madp_audit import ApproximateDP, Interrupted, audit, audit_samples, replay
from madp_audit.auditing import pipeline
from madp_audit.auditing.config import AuditConfig, Budget
from madp_audit.auditing.drawing import Setup, keep, with_drawer
from madp_audit.auditing.live_source import LiveSource
from madp_audit.auditing.logged import Log, LogSource, Sample
from madp_audit.auditing.outcomes import Outcomes
from madp_audit.auditing.plan import MOST_DRAWS_ON_BITS, Hits, Plan, Tally, Trial
from madp_audit.auditing.statistics.ledger import Ledger
from madp_audit.mechanisms import Additive, Laplace
from madp_audit.progress import silent
from madp_audit.sources import make_target

OPTIONS = {"epsilon": 1.5, "samples": 5000, "rng": 0, "workers": 1, "floats": "skip", "trace": "skip"}
DRAWN = defaultdict(list)


@pytest.fixture(autouse=True)
def _forget_draws():
    DRAWN.clear()


def recorded(x, rng, size):
    DRAWN[x].extend(noise := rng.laplace(size=size))
    return x + noise


def all_distinct():
    noise = np.concatenate(list(DRAWN.values()))
    return len(np.unique(noise)) == len(noise)


def counted_on_last_draws(witness):
    event, counts = witness.event(), witness.evidence
    last = [x + np.array(DRAWN[x][-counts.draws :]) for x in witness.pair]
    return [int(event.holds(event.score(Outcomes.from_array(side))).sum()) for side in last]


@pytest.mark.parametrize("pair", [(0.0, 1.0), (1.0, 0.0), (0.0, 3.0), (3.0, 0.0)])
def test_the_counts_are_those_of_the_last_draws_on_each_input(pair):
    result = audit(recorded, pairs=[pair], **OPTIONS)
    counts = result.witness.evidence
    assert counted_on_last_draws(result.witness) == [counts.hits, counts.other_hits]
    assert counts.hits > counts.other_hits
    assert counts.draws == counts.other_draws <= min(map(len, DRAWN.values())) - result.histogram[0].sum()
    assert all_distinct()


@pytest.mark.parametrize("flip", [False, True])
def test_a_replay_counts_the_same_way_round_on_new_draws(flip):
    witness = audit(
        lambda x, rng, size: recorded(x, rng, size), pairs=[(0.0, 3.0)[:: 1 - 2 * flip]], **OPTIONS
    ).witness
    again = replay(witness, recorded, rng=0, workers=1, trace="skip").witness
    assert again.pair == witness.pair
    assert counted_on_last_draws(again) == [again.evidence.hits, again.evidence.other_hits]
    assert all_distinct()


@pytest.mark.slow
@pytest.mark.parametrize("epsilon", [0.2, 1.5])
def test_no_stage_of_a_search_or_of_a_laws_test_repeats_a_draw(epsilon):
    pairs, law = [(0.0, 1.0), (1.0, 2.0), (5.0, 5.0)], Additive(Laplace(1.0), 1.0)
    audit(recorded, pairs=pairs, declared=law, **OPTIONS | {"epsilon": epsilon})
    assert all_distinct()


@pytest.mark.slow
def test_a_resumed_audit_counts_no_block_twice(tmp_path):
    def interrupt(update):
        if update.stage == "certifying" and update.done > 7000:
            raise KeyboardInterrupt

    options = OPTIONS | {"pairs": [(0.0, 1.0)], "checkpoint": tmp_path / "state.json"}
    whole = audit(recorded, **options).witness.evidence
    with pytest.raises(Interrupted) as caught:
        audit(recorded, progress=interrupt, **options)
    so_far = caught.value.result.witness.evidence
    assert (so_far.draws, so_far.alpha) < (whole.draws, whole.alpha / 10)
    assert audit(recorded, **options).witness.evidence == whole


def test_a_look_that_was_begun_goes_on_from_its_next_block():
    config = AuditConfig(ApproximateDP(1.0), [(0.0, 1.0)], Budget(1000), 0.05, "skip", False)
    plan = Plan((0.0, 1.0), (Trial(None, False, False, 1.0, 0.5),), 40, 0.05, False)

    def draws_after(blocks, drawer):
        drawer.open(0.0, 1, 1.0)
        tally = Tally(plan, Ledger(0.05), Hits(blocks=blocks))
        answers = LiveSource(drawer, config, int).read_fresh(tally, 0, keep)
        return np.concatenate([sides[0].leaves for sides, _ in answers]).tolist()

    whole, rest = (with_drawer(Setup(make_target(recorded), (0,)), partial(draws_after, n)) for n in (0, 3))
    assert (len(whole), rest) == (40, whole[30:])


def test_an_event_that_ended_early_keeps_the_draws_that_it_was_counted_on():
    trials = (Trial(None, False, False, 0.9, 0.5), Trial(None, True, True, 0.1, 0.5))
    plan = Plan(("a", "b"), trials, 8 * MOST_DRAWS_ON_BITS, 0.05, True)
    real, bits = Tally(plan, Ledger(0.05), Hits((np.array([[5, 1], [2, 7]]),) * len(plan.looks))).findings()
    assert (real.evidence.draws, bits.evidence.draws) == (plan.draws, MOST_DRAWS_ON_BITS)
    assert (real.pair, real.evidence.hits, real.evidence.other_hits) == (("a", "b"), 5, 2)
    assert (bits.pair, bits.evidence.hits, bits.evidence.other_hits) == (("b", "a"), 7, 1)


def test_logs_of_unequal_size_certify_on_the_rows_that_selection_left():
    rng = np.random.default_rng(0)
    first, second = rng.integers(600, size=3000), rng.integers(600, size=4000)
    result = audit_samples(first, second, epsilon=0, alpha=1e-6, rng=0)
    counts = result.witness.evidence
    assert result.verdict == "not_refuted"
    assert {counts.draws, counts.other_draws} == {3000 - 600, 4000 - 800}


def test_the_rows_of_a_log_are_split_into_two_parts_without_overlap():
    rows = np.arange(500.0)
    samples = [Sample(Log(name, lambda: [rows], np.random.SeedSequence(0), typed=False)) for name in "ab"]
    source = LogSource(("a", "b"), samples, silent)
    (((fresh, _), _),) = source.read_fresh(None, 0, lambda outcomes: outcomes)
    assert sorted([*fresh.leaves, *samples[0].least(500)[0].leaves]) == rows.tolist()


def test_a_look_that_the_source_gave_up_is_not_reported():
    class Stalling:
        def read_fresh(self, tally, number, reader):
            yield [(np.array([9]),), (np.array([0]),)], 1
            raise AssertionError("it was asked for more")

        def must_stop(self, tally):
            return tally.hits.blocks > 0

    tally = Tally(Plan((0, 1), (Trial(None, False, False, 1.0, 0.5),), 40, 0.05, False), Ledger(0.05))
    assert pipeline.certify(Stalling(), SimpleNamespace(floats="skip"), [tally]) == []
