import json
from pathlib import Path

import numpy as np
import pytest

from madp_audit import UsageError, Verdict, Witness, audit, replay

SOURCE = """
import random
own = random.Random({seed})
def noisy(x):
    return x + {scale} * (own.expovariate(1) - own.expovariate(1))
"""


@pytest.fixture
def saved(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def save(seed=None):
        Path("mine.py").write_text(SOURCE.format(seed=seed, scale=0.2))
        audit("mine.py:noisy", epsilon=1, pairs=[(0, 1)], samples=4000).witness.save("witness.json")
        return Path("witness.json").resolve()

    return save


def test_a_stream_that_repeats_between_runs_is_noticed(saved):
    result = replay(saved(seed=5))
    assert result.verdict is Verdict.INCONCLUSIVE
    assert "earlier run" in str(result)


def test_a_replay_with_the_audits_seed_draws_afresh():
    drawn = []

    def recorded(x, rng):
        drawn.append(rng.random())
        return x + drawn[-1]

    replay(audit(recorded, epsilon=1, pairs=[(0, 0.5)], rng=3, trace="skip").witness, recorded, rng=3)
    assert len(set(drawn)) == len(drawn)


def test_a_replay_of_code_that_always_raises_is_no_pass(saved):
    with pytest.raises(Exception, match="raised on every call"):
        replay(saved(), lambda x: x / 0)


def test_inputs_keep_their_types(tmp_path):
    pair = ({"a": (1, b"\x00")}, np.array([np.nan, 2.0]))
    audit(lambda x: len(x), epsilon=1, pairs=[pair], samples=200).witness.save(tmp_path / "w.json")
    np.testing.assert_equal(sorted(Witness.load(tmp_path / "w.json").pair, key=len), list(pair))


def test_a_witness_with_an_input_of_an_unknown_type_opens_whole_but_is_not_replayed(tmp_path):
    witness = audit(lambda x: x is None, epsilon=1, pairs=[([object()], None)], samples=200).witness
    witness.save(tmp_path / "w.json")
    assert Witness.load(tmp_path / "w.json").to_json() == witness.to_json()
    with pytest.raises(UsageError, match="cannot be rebuilt"):
        replay(tmp_path / "w.json", lambda x: 0)


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda text: text[:200], "damaged"),
        (lambda text: text.replace('"format_version": 1', '"format_version": 2'), "upgrade"),
        (lambda text: "[1]", "not a witness"),
    ],
)
def test_a_damaged_or_newer_witness_is_refused_and_never_overwritten(saved, edit, cause):
    path = saved()
    witness, text = Witness.load(path), edit(path.read_text())
    path.write_text(text)
    with pytest.raises(UsageError, match=cause):
        Witness.load(path)
    with pytest.raises(UsageError, match="not be overwritten"):
        witness.save(path)
    assert path.read_text() == text


@pytest.mark.parametrize("key", ["pair", "event", "counts", "claim", "target"])
def test_a_witness_with_a_wrong_part_names_itself(saved, key):
    path = saved()
    path.write_text(json.dumps(json.loads(path.read_text()) | {key: 7}))
    with pytest.raises(UsageError, match=r"witness\.json cannot be used"):
        Witness.load(path)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_a_repair_whose_batches_share_noise_is_not_accused(laplace, seed):
    def repaired(x, rng, size):
        return x + rng.laplace(0, 1, size) + rng.laplace(0, 3)

    found = audit(laplace(0.2), epsilon=1, pairs=[(0.0, 1.0)], rng=0)
    again = replay(found.witness, repaired, alpha=1e-6, rng=seed)
    assert again.verdict is Verdict.NOT_REFUTED
    assert any("not independent" in note for note in again.notes)
