import json
from pathlib import Path

import pytest

from madp_audit import UsageError, Verdict, audit, replay

SOURCE = """
import random
from os import system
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


def test_a_witness_finds_its_target_from_anywhere_and_passes_once_that_is_fixed(saved, tmp_path, monkeypatch):
    path = saved()
    monkeypatch.chdir(tmp_path.parent)
    assert replay(path).verdict is Verdict.VIOLATED
    (tmp_path / "mine.py").write_text(SOURCE.format(seed=None, scale=2))
    assert replay(path).verdict is Verdict.NOT_REFUTED


@pytest.mark.parametrize(
    "target", ["os:system", "mine.py:system", "mine.py:random.seed", ["sh"], "numpy:load"]
)
def test_a_witness_cannot_start_code_that_is_not_the_users_own(saved, target):
    path = saved()
    path.write_text(json.dumps(json.loads(path.read_text()) | {"target": target, "pair": ["touch ran"] * 2}))
    with pytest.raises(UsageError, match="if you trust this one"):
        replay(path)
    assert not Path("ran").exists()
