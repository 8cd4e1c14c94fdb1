import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from madp_audit import Verdict, assert_private, replay
from madp_audit.suite import Suite

SUITE = """
import pytest
from madp_audit import assert_private

def laplace(x, rng, size):
    return x + rng.laplace(0, 1, size)

def audit(epsilon):
    result = assert_private(laplace, epsilon=epsilon, pairs=[(0, 1)], floats="skip")
    with open("spent.txt", "a") as spent:
        print(result.alpha, result.seed, file=spent)

@pytest.mark.parametrize("times", [1, 2])
def test_kept(times):
    for _ in range(times):
        audit(1)

def test_broken():
    audit(0.5)

def test_powerless():
    audit(30)
"""


def run_pytest(folder, *words):
    (folder / "spent.txt").write_text("")
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    plugins = ["-p", "madp_audit.pytest_plugin", "-p", "xdist.plugin"]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", *plugins, *words],
        cwd=folder,
        env=environment | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        capture_output=True,
        text=True,
    )
    spent = sorted(line.split() for line in (folder / "spent.txt").read_text().splitlines())
    return done.returncode, done.stdout + done.stderr, spent


@pytest.mark.slow
def test_a_suite_shares_one_alpha_and_one_seed_with_and_without_xdist(tmp_path):
    (tmp_path / "test_claims.py").write_text(SUITE)
    (tmp_path / "pytest.ini").write_text("[pytest]\nmadp_samples = 5e3\nmadp_alpha = 1e-7\n")
    status, output, spent = run_pytest(tmp_path, "-n", "2")
    assert (status, "2 failed, 2 passed" in output) == (1, True)
    assert len({seed for _, seed in spent}) == 3
    assert 1e-8 < sum(float(alpha) for alpha, _ in spent) <= 1e-7 / 2
    table = output.partition("privacy audits")[2]
    verdicts = re.findall(r"^(\w+) .*-DP .* test_claims\.py::", table, re.MULTILINE)
    assert verdicts == ["violated", "not_refuted", "not_refuted", "not_refuted", "inconclusive"]
    assert re.search(r"against \(0.5, 0\)-DP.*epsilon >= .*event .* draws on", output, re.DOTALL)

    witness, _, target = shlex.split(re.search(r"Replay: madp-audit replay (.*)", output)[1])
    assert replay(witness, target, rng=0).verdict is Verdict.VIOLATED

    seed = re.search(r"Repeat with --madp-seed (\d+)", output)[1]
    assert run_pytest(tmp_path, "--madp-seed", seed)[2] == spent


def test_a_run_without_audits_loads_no_numerics_and_prints_no_table(tmp_path):
    (tmp_path / "test_plain.py").write_text(
        "import sys\ndef test():\n    assert not {'numpy', 'madp_audit.verification'} & set(sys.modules)\n"
    )
    status, output, _ = run_pytest(tmp_path)
    assert (status, "privacy audits" in output) == (0, False)


def test_a_bad_option_is_named(tmp_path):
    status, output, _ = run_pytest(tmp_path, "--madp-alpha", "often")
    assert (status, "--madp-alpha must be a number" in output) == (pytest.ExitCode.USAGE_ERROR, True)


@pytest.mark.parametrize("copies", [1, 3])
def test_any_number_of_audits_in_any_process_stays_within_alpha(copies):
    spent = 0.0
    for process in range(3):
        suite = Suite(alpha=0.01, seed=0, processes=3, copies=copies)
        spent += sum(suite.next_audit()[0] for _ in range(200))
        suite.tests = 6
        for suite.test in "abcdef" if copies == 3 else "abcdef"[process::3]:
            spent += sum(suite.next_audit()[0] for _ in range(200))
    assert 0.0099 < spent <= 0.01


def test_without_the_plugin_a_failure_still_has_a_witness(monkeypatch, tmp_path):
    monkeypatch.setattr("madp_audit.verification.assertion.open_suites", [])
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with pytest.raises(AssertionError, match="alpha 1e-06") as caught:
        assert_private(lambda x: x, epsilon=1, pairs=[(0, 1)], samples=2000)
    assert Path(re.search(r"replay\('(.*)', mechanism\)", str(caught.value))[1]).is_file()
