"""What keeps a check's false alarms within alpha: its shares, and fresh draws for each purpose."""

import json
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from madp_audit import Verdict
from madp_audit.auditing.drawing.jobs import Stream
from madp_audit.regression import claim_check, leak, runner, shape, snapshot

ALPHA = 1e-6
LEAKY = "np.c_[x + rng.laplace(0, 0.2, size), np.zeros((size, 4))]"
NOISY = "x + rng.laplace(0, 2, size)"


@pytest.fixture
def spent(monkeypatch):
    """The sum of the levels of all the tests made, by kind of test."""
    spent = defaultdict(float)

    def watch(module, name, kind, level):
        real = getattr(module, name)

        def watched(*given, **named):
            spent[kind] += level(*given, **named)
            return real(*given, **named)

        monkeypatch.setattr(module, name, watched)

    watch(runner, "run_audit", "search", lambda options: options.alpha)
    watch(runner, "run_replay", "replays", lambda witness, options: options.alpha)
    watch(leak, "EventCounts", "rises", lambda *given: given[4])
    for module, kind in ((leak, "moves"), (snapshot, "cells")):
        watch(module, "shifts", kind, lambda hits, *given: len(hits) * given[-1])
    # A part counts for the baseline and for today, since the baseline does not list them all.
    watch(shape, "shifts", "parts", lambda hits, *given: 2 * len(hits) * given[-1])
    return spent


@pytest.mark.slow
def test_the_shares_of_alpha_add_up_to_alpha(release, accept, check, spent):
    settings = {"names": "ab", "pairs": [[0, 1], [1, 2]], "waiver": "'Known.'", "samples": 1000}
    release(LEAKY, **settings)
    accept()
    for file in list(Path("privacy-witnesses").glob("*/*.json")):
        witness = json.loads(file.read_text())
        witness["event"] |= {"low": None, "high": None}  # it shows nothing, so the next one is replayed too
        for name in (file.name, "another.json"):
            file.with_name(name).write_text(json.dumps(witness))
    spent.clear()
    assert check() == (0, ["waived", "waived"])
    shares = {"search": 1 / 2, "replays": 1 / 5, "rises": 1 / 8, "moves": 1 / 40, "cells": 1 / 20}
    assert {kind: spent[kind] / ALPHA for kind in shares} == pytest.approx(shares)
    assert 0.8 / 20 < spent["parts"] / ALPHA <= 1 / 20
    # What is left is for confirming a traced spend that rose.
    assert sum(spent.values()) / ALPHA + claim_check._SPEND_SHARE <= 1


@pytest.mark.slow
@pytest.mark.parametrize(("waiver", "audits"), [(None, 2), ("'Known.'", 1)])
def test_a_second_audit_has_fresh_draws_and_only_a_share_that_is_unspent(
    waiver, audits, release, accept, check, monkeypatch
):
    """With a waiver the baseline holds a leak, whose comparison takes that share."""
    asked, audit = [], runner.run_audit

    def undecided(options):
        asked.append((options.alpha, options.rng))
        return replace(audit(options), verdict=Verdict.NOT_REFUTED)

    release(NOISY, declared="{ noise = 'laplace', scale = 2, sensitivity = 1 }", waiver=waiver)
    accept()
    monkeypatch.setattr(runner, "run_audit", undecided)
    check()
    alphas, seeds = zip(*asked, strict=True)
    assert (alphas, len(set(seeds))) == ((ALPHA / 2, ALPHA / 4)[:audits], audits)


def test_a_witness_on_bits_is_replayed_only_while_bits_count(release, check, spent):
    marked = f"np.round({NOISY}) + x * 2.0**-44"
    release(marked, floats="'fail'", samples=2000)
    assert check() == (1, ["violated"])
    release(marked, floats="'report'", samples=2000)
    assert (check(), spent["replays"]) == ((0, ["outdated_baseline"]), 0)


@pytest.mark.slow
def test_no_two_purposes_share_draws_even_under_one_seed(release, check, monkeypatch):
    blocks, draw = [], Stream.draw

    def noted(stream, x, place, size):
        blocks.append((stream.seed, place))
        return draw(stream, x, place, size)

    monkeypatch.setattr(Stream, "draw", noted)
    release(NOISY, names="ab", samples=3000)
    check("--update-baseline")
    searched_and_stored, blocks[:] = list(blocks), []
    release(f"7 + {NOISY}", names="ab", samples=3000)
    assert check() == (0, ["outdated_baseline"] * 2)
    for run in (searched_and_stored, blocks):
        assert len(set(run)) == len(run)
    # Each claim's search has its seed in both runs. The baseline and the comparison have their own.
    first, second = ({seed for seed, _ in run} for run in (searched_and_stored, blocks))
    assert (len(first), len(second), len(first & second)) == (4, 4, 2)


@pytest.mark.slow
def test_an_event_is_chosen_anew_only_once_the_outputs_have_changed(release, accept, check):
    """The baseline's event is made a poor one, which any new choice would beat."""
    release(NOISY)
    accept()
    stored = json.loads(Path("privacy-baseline.json").read_text())
    poor = stored["claims"]["a"]["leak"]
    poor |= {
        "hits": 0,
        "other_hits": 0,
        "event": poor["event"] | {"low": 1e6, "high": None, "negated": False},
    }
    Path("privacy-baseline.json").write_text(json.dumps(stored))
    assert check() == (0, [])
    release(f"1 + {NOISY}")
    assert check() == (1, ["leak_rose"])


def test_stored_counts_come_from_other_draws_than_the_choice(release, accept):
    """Among many numbers that say nothing, the best one on the draws that chose it looks like a leak."""
    release("rng.laplace(0, 1, (size, 8))", samples=1000)
    entry = accept()["a"]
    found = leak.Leak(**entry["leak"])
    assert (found.draws, found.at_least(1e-3) <= 0) == (4000, True)
    # Cuts that were laid on the counted draws would leave nothing in the outermost cells.
    outermost = np.array([[c[0], c[-2]] for record in entry["snapshot"]["inputs"] for c in record["counts"]])
    assert outermost.sum() > 0


@pytest.mark.slow
def test_rows_that_share_noise_are_drawn_singly_for_the_baseline(release, accept, check):
    release("x + np.full(size, rng.laplace(0, 2)) + rng.normal(0, 0.1, size)", samples=1000)
    accept()
    assert check() == (0, [])


def test_draws_that_repeat_are_not_stored(release, check, monkeypatch):
    real = runner.Runner.sample

    def seeded(self, *given):
        Path("release.py").write_text(
            "import numpy as np\ndef f(x, size):\n    return np.random.default_rng(0).random(size)\n"
        )
        return real(self, *given)

    release(NOISY)
    monkeypatch.setattr(runner.Runner, "sample", seeded)
    assert check("--update-baseline") == (3, ["outdated_baseline", "inconclusive"])
    assert not Path("privacy-baseline.json").exists()


@pytest.mark.slow
def test_a_seed_in_an_imported_module_is_noticed_without_isolation(release, check):
    release("None", target="'seeded_on_import:f'", samples=2000)
    code = "import random\nr = random.Random(0)\ndef f(x):\n    return r.random()\n"
    Path("seeded_on_import.py").write_text(code)
    assert check() == (3, ["inconclusive"])
