"""An attack of the user's own joins the built-in ones, and its witness replays."""

import json
import math
import sys
from pathlib import Path

import numpy as np
import pytest

from madp_audit import Command, Local, UsageError, Verdict, assert_private, audit, replay
from madp_audit.cli.main import main
from madp_audit.mechanisms import Additive, Laplace

QUICK = {"pairs": [(0, 1)], "samples": 4000, "alpha": 1e-3, "rng": 0, "workers": 1, "floats": "skip"}

SOURCE = """
import hashlib, json, math, random, sys

def bucket(value, salt):
    return hashlib.blake2b(b"%d %d" % (value, salt), digest_size=1).digest()[0] % 4

def report(x):
    salt = random.getrandbits(31)
    truthful = random.random() < (math.e**2 - 1) / (math.e**2 + 3)
    return [salt, bucket(x, salt) if truthful else random.randrange(4)]

def decode(output):
    return [output[1] == bucket(value, output[0]) for value in (0, 1)]

if __name__ == "__main__":
    for request in map(json.loads, sys.stdin):
        outputs = [report(request["input"]) for _ in range(request["size"])]
        print(json.dumps({"id": request["id"], "outputs": outputs}), flush=True)
"""


def bucket(value, salt):
    mixed = (np.uint64(value + 1) * np.uint64(0x9E3779B9) + np.asarray(salt, dtype=np.uint64)) % (2**31 - 1)
    return (mixed * mixed % (2**31 - 1)) ** 2 // 2**20 % 4


def local_hashing(x, rng, size):
    """Exactly (2, 0)-DP."""
    salt, truthful = rng.integers(2**30, size=size), rng.random(size) < (math.e**2 - 1) / (math.e**2 + 3)
    return np.column_stack(
        (salt, np.where(truthful, bucket(x, salt).astype(int), rng.integers(4, size=size)))
    )


def one_number(output):
    return int(output[1] == bucket(0, output[0])) - int(output[1] == bucket(1, output[0]))


def two_numbers(output):
    return {value: output[1] == bucket(value, output[0]) for value in (0, 1)}


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("hashed.py").write_text(SOURCE)


@pytest.mark.slow
@pytest.mark.parametrize("attack", [one_number, two_numbers])
def test_a_decoder_takes_local_hashing_from_nothing_to_nearly_its_epsilon(attack):
    options = QUICK | {"epsilon": 2, "samples": 20_000}
    assert audit(local_hashing, **options).epsilon_lower < 0.1
    result = audit(local_hashing, attack=attack, **options)
    assert result.verdict is Verdict.NOT_REFUTED
    assert result.epsilon_lower > 0.9 * 2
    assert "what the attack returns" in result.witness.description


def test_a_useless_attack_hides_no_leak_and_needs_no_replay():
    def leaky(x, rng):
        return x + rng.laplace(scale=0.3)

    result = audit(leaky, epsilon=1, attack=lambda output: None if output > 0.5 else 7, **QUICK)
    assert result.verdict is Verdict.VIOLATED
    blind = audit(leaky, epsilon=1, attack=lambda output: 7, **QUICK)
    assert replay(blind.witness, leaky, rng=0).verdict is Verdict.VIOLATED


@pytest.mark.slow
def test_an_attack_sees_the_object_itself_and_leaves_declarations_alone():
    law = Additive(Laplace(1.0), 1.0)
    assert audit(law.__call__, epsilon=1, declared=law, attack=abs, **QUICK).verdict is Verdict.VERIFIED
    words = {"neighbours": Local([0, 1]), "outputs": ["no", "yes"], "attack": len}
    assert (
        audit(lambda x, rng: ["no", "yes"][rng.integers(2)], epsilon=1, **words, **QUICK).verdict
        == "verified"
    )
    model = audit(lambda x: lambda point: x * point, epsilon=1, attack=lambda fitted: fitted(3), **QUICK)
    assert model.verdict is Verdict.VIOLATED


@pytest.mark.slow
def test_the_witness_of_an_attack_without_a_name_needs_it_again(tmp_path):
    attack = lambda output: one_number(output)  # noqa: E731
    audit(local_hashing, epsilon=1, attack=attack, **QUICK).witness.save(path := tmp_path / "w.json")
    with pytest.raises(UsageError, match="give it again as `attack`"):
        replay(path, local_hashing)
    assert replay(path, local_hashing, attack=attack, rng=0).verdict is Verdict.VIOLATED
    with pytest.raises(AssertionError, match="attack=attack"):
        assert_private(local_hashing, epsilon=1, attack=attack, **QUICK)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("target", "where"),
    [
        ("hashed.py:report", {"workers": 2}),
        ("hashed.py:report", {"python": sys.executable}),
        (Command([sys.executable, "hashed.py"]), {}),
    ],
)
def test_the_attack_runs_wherever_the_target_does(project, target, where):
    result = audit(target, epsilon=1, attack="hashed.py:decode", **QUICK | where)
    assert (result.verdict, result.witness.attack) == (Verdict.VIOLATED, "hashed.py:decode")
    assert result.witness.replay_command("w.json").count("--attack") == 1


def test_a_witness_alone_runs_its_attack_only_under_the_rule_for_targets(project):
    audit("hashed.py:report", epsilon=1, attack="hashed.py:decode", **QUICK).witness.save("w.json")
    assert replay("w.json", workers=1).verdict is Verdict.VIOLATED
    Path("w.json").write_text(json.dumps(json.loads(Path("w.json").read_text()) | {"attack": "json:dumps"}))
    with pytest.raises(UsageError, match="add --attack json:dumps"):
        replay("w.json", "hashed.py:report")


@pytest.mark.slow
def test_check_uses_the_attack_and_fails_if_it_is_removed(project, monkeypatch):
    def check(epsilon, attack, *flags):
        claim = f"target = 'hashed.py:report'\nepsilon = {epsilon}\npairs = [[0, 1]]\nsamples = 3000\n"
        Path("privacy.toml").write_text(
            f"isolate = false\n[claims.a]\n{claim}" + "attack = 'hashed.py:decode'" * attack
        )
        monkeypatch.setattr(sys, "argv", ["madp-audit", "check", "--workers", "1", *flags])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code

    assert (check(2, True, "--update-baseline"), check(2, True), check(2, False)) == (0, 0, 1)
    assert check(0.5, True) == 1


@pytest.mark.parametrize(
    ("attack", "cause"),
    [
        (lambda output: output["salt"], "the attack raised IndexError"),
        (lambda output: "yes", "must return a number or several"),
        ("decode", "must be a function of one output"),
        ("missing.py:decode", r"missing\.py"),
    ],
)
def test_a_faulty_attack_is_named(attack, cause):
    with pytest.raises(UsageError, match=cause):
        audit(local_hashing, epsilon=1, attack=attack, **QUICK)
