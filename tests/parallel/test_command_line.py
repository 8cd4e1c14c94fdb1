"""`madp-audit verify` as a real process, with real signals."""

import json
import os
import pty
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from madp_audit import audit

TARGETS = """
import atexit, ctypes, os, re, subprocess, time

def laplace(x, rng, size):
    if os.path.exists("go slowly"):
        time.sleep(0.05)
    return x + rng.laplace(size=size)

def chatty(x, rng, size):
    print("from Python")
    ctypes.CDLL(None).printf(b"from C")
    atexit.register(print, "at exit")
    return laplace(x, rng, size)

def start_a_helper():
    with open("pids", "w") as file:
        print(os.getpid(), subprocess.Popen(["sleep", "600"]).pid, file=file)

def hangs(x):
    start_a_helper()
    re.match("(a+)+b", "a" * 99)

def crashes(x):
    start_a_helper()
    ctypes.string_at(0)
"""
CHECKPOINT = Path("state.json")
SAMPLES = 2_000_000


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("targets.py").write_text(TARGETS)


def command(function, *options, samples=SAMPLES):
    settings = f"--epsilon 1 --pair 0 1 --samples {samples} --seed 3 --floats skip --json".split()
    return [sys.executable, "-m", "madp_audit", "verify", f"targets.py:{function}", *settings, *options]


def run(*words, **settings):
    return subprocess.run(command(*words, **settings), capture_output=True, text=True, timeout=300)


@contextmanager
def halfway(wait_for, *options, stderr=subprocess.PIPE):
    """A slowed run, and all its descendants, once it has saved some counts."""

    def has_counts():
        state = CHECKPOINT.exists() and json.loads(CHECKPOINT.read_text())["state"]
        return state and len(state["tallies"][0]["looks"]) > 1

    Path("go slowly").touch()
    words = command("laplace", "--checkpoint", str(CHECKPOINT), *options)
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=stderr, start_new_session=True) as process:
        try:
            wait_for(has_counts)
            yield process, [child.pid for child in psutil.Process(process.pid).children(recursive=True)]
        finally:
            process.kill()
    Path("go slowly").unlink()


def read_to_the_end(terminal):
    text = b""
    with open(terminal, "rb", buffering=0) as screen, suppress(OSError):
        while more := screen.read(4096):
            text += more
    return text.decode()


@pytest.mark.slow
def test_a_terminal_shows_progress_and_ctrl_c_gives_the_result_so_far(wait_for, assert_ended, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "120")
    terminal, its_device = pty.openpty()
    with halfway(wait_for, "--workers", "2", stderr=its_device) as (process, family):
        os.close(its_device)
        os.killpg(process.pid, signal.SIGINT)
        shown = read_to_the_end(terminal)
        result = json.loads(process.communicate()[0])
    assert process.returncode == 130
    assert result["interrupted"]
    assert 0 < result["witness"]["counts"]["draws"] < result["draws"] < SAMPLES
    assert "certifying" in shown
    assert "Traceback" not in shown
    assert_ended(family)


@pytest.mark.slow
def test_a_killed_run_resumes_to_the_same_result_unless_the_target_changed(wait_for, assert_ended):
    with halfway(wait_for) as (process, family):
        process.kill()
        assert_ended(family)
    resume, saved = ["--checkpoint", str(CHECKPOINT), "--resume"], CHECKPOINT.read_bytes()

    Path("targets.py").write_text(TARGETS.replace("x + rng", "x - rng"))
    refused = run("laplace", *resume)
    assert (refused.returncode, refused.stdout, CHECKPOINT.read_bytes()) == (2, "", saved)
    assert "the target changed" in refused.stderr

    Path("targets.py").write_text(TARGETS)
    resumed = run("laplace", *resume)
    assert resumed.stderr == ""
    result = json.loads(resumed.stdout)
    whole = audit("targets.py:laplace", epsilon=1, pairs=[(0, 1)], samples=SAMPLES, rng=3, floats="skip")
    assert result["witness"]["counts"] == whole.to_json()["witness"]["counts"]
    assert "Resumed" in " ".join(result["notes"])
    assert not CHECKPOINT.exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("function", "options", "cause"),
    [("hangs", ["--timeout", "0.5"], "no answer within 0.5 s"), ("crashes", [], "killed by SIGSEGV")],
)
def test_a_hang_or_a_crash_is_one_line_and_leaves_no_process(function, options, cause, assert_ended):
    run("laplace", "--out", "out", samples=100)
    previous = {file.name: file.read_bytes() for file in Path("out").iterdir()}
    finished = run(function, "--out", "out", *options)
    assert (finished.returncode, finished.stdout) == (2, "")
    [line] = finished.stderr.splitlines()
    assert cause in line
    assert f"targets.py:{function}" in line
    assert_ended([int(pid) for pid in Path("pids").read_text().split()])
    assert len(previous) == 3
    assert {file.name: file.read_bytes() for file in Path("out").iterdir()} == previous


@pytest.mark.slow
def test_prints_of_a_target_do_not_reach_the_json():
    finished = run("chatty", samples=1000)
    assert json.loads(finished.stdout)["draws"] <= 1000
    assert "from Python" in finished.stderr
