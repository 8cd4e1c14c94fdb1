"""Exit 1 means a finding: never a closed pipe, a full disk or a crash."""

import errno
import json
import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from madp_audit import Witness

LEAK = "verify textbook-laplace --epsilon 0.2 --floats skip --samples 5000 --seed 0"
# Sound, unless the prints on one input raise.
CHATTY = """
import os, sys

def coin(x, rng):
    if x:
        print("a line", flush=True)
        sys.stderr.buffer.write(b"bytes")
        os.write(1, b"past Python")
    return int(rng.integers(2))
"""


@pytest.fixture
def process(tmp_path, monkeypatch):
    """Runs Python with a stdout and a stderr that are each "read", "pipe" (no reader), "full" or "closed"."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)

    def start(words, stdout="read", stderr="read"):
        with ExitStack() as stack:
            reader, writer = os.pipe()
            os.close(reader)
            stack.callback(os.close, writer)
            ends = {"read": subprocess.PIPE, "pipe": writer, "closed": None}
            ends["full"] = stack.enter_context(open("/dev/full", "w"))
            closing = " >&-" * (stdout == "closed") + " 2>&-" * (stderr == "closed")
            command = ["sh", "-c", f'exec "$@"{closing}', "sh", sys.executable, *words.split()]
            return subprocess.run(command, stdout=ends[stdout], stderr=ends[stderr], text=True, timeout=300)

    return start


@pytest.fixture
def fill_disk_for(monkeypatch):
    """Makes the writing of files whose name holds a word fail, once their text has been handed over."""

    def fill(word):
        def fsync(descriptor):
            if word in os.readlink(f"/proc/self/fd/{descriptor}").rpartition("/")[2]:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

        monkeypatch.setattr(os, "fsync", fsync)

    return fill


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize("flags", ["", "-u"])
@pytest.mark.parametrize(("stdout", "status"), [("pipe", 141), ("full", 2), ("closed", 2)])
def test_help_that_cannot_be_printed_is_no_finding(process, flags, stdout, status):
    done = process(f"{flags} -m madp_audit verify --help", stdout)
    assert done.returncode == status
    causes = [line.rpartition(":")[0] for line in done.stderr.splitlines()]
    assert causes == ["error: cannot write to standard output"] * (status == 2)


@pytest.mark.parametrize("stderr", ["pipe", "full", "closed"])
def test_an_error_that_cannot_be_printed_still_exits_2(process, stderr):
    done = process("-m madp_audit verify --no-such-option", stderr=stderr)
    assert (done.returncode, done.stdout) == (2, "")


@pytest.mark.slow
@pytest.mark.parametrize(("flags", "stream", "status"), [("", "pipe", 141), ("--json", "full", 2)])
def test_a_violation_that_cannot_be_printed_is_saved(process, flags, stream, status):
    done = process(f"-m madp_audit {LEAK} --witness w.json {flags}", stream, stream)
    assert done.returncode == status
    assert Witness.load("w.json").refutes_claim


@pytest.mark.slow
@pytest.mark.parametrize("where", ["", f"--python {sys.executable}"])
def test_a_broken_stderr_does_not_fail_the_prints_of_a_target_in_a_child(process, where):
    Path("chatty.py").write_text(CHATTY)
    claim = "--epsilon 1 --pair 0 1 --samples 2000 --alpha 1e-6 --json"
    done = process(f"-m madp_audit verify chatty.py:coin {claim} {where}", stderr="pipe")
    assert (done.returncode, json.loads(done.stdout)["verdict"]) == (0, "not_refuted")


@pytest.mark.parametrize(("stdout", "stderr"), [("full", "pipe"), ("pipe", "full"), ("closed", "closed")])
def test_broken_streams_do_not_fail_the_prints_of_a_target_in_this_process(process, stdout, stderr):
    Path("chatty.py").write_text(CHATTY)
    Path("draw.py").write_text(
        "import sys, numpy\nfrom madp_audit.sources import make_target\n"
        "sys.exit(10 + bool(make_target('chatty.py:coin').draw(1, numpy.random.default_rng(), 5).traceback))"
    )
    assert process("draw.py", stdout, stderr).returncode == 10


def test_workers_start_and_print_in_a_program_without_streams(process):
    Path("work.py").write_text("from madp_audit.parallel import sweep\nsweep(print, [1, 2], workers=2)")
    assert process("work.py", "closed", "closed").returncode == 0


@pytest.mark.slow
def test_a_witness_that_cannot_be_saved_loses_neither_the_result_nor_the_older_file(run, fill_disk_for):
    run(f"{LEAK} --witness leak.json")
    before = files()
    fill_disk_for("leak.json")
    status, out, err = run(f"{LEAK} --seed 1 --witness leak.json")
    assert (status, out.split(":")[0], "replay" in out) == (2, "violated", False)
    assert err == "error: cannot write leak.json: No space left on device\n"
    assert files() == before


def test_one_file_that_cannot_be_saved_does_not_stop_the_next(run, fill_disk_for):
    Path("privacy.toml").write_text(
        "[claims.a]\ntarget = 'randomized-response'\nepsilon = 2\nsamples = 4000\n"
    )
    fill_disk_for("junit")
    status, out, err = run("check --junit junit.xml --markdown summary.md --json")
    assert (status, json.loads(out)["claims"][0]["name"]) == (2, "a")
    assert "junit.xml: No space left" in err
    assert {path.name for path in files()} == {"privacy.toml", "summary.md"}


def test_files_are_saved_before_the_result_is_printed(run, monkeypatch):
    saved = []
    monkeypatch.setattr("madp_audit.cli.audit_output.say", lambda _: saved.extend(map(str, files())))
    assert run(f"{LEAK} --witness w.json --out page")[0] == 1
    assert {"w.json", "page/index.html"} <= set(saved)


def test_a_witness_never_replaces_what_is_no_regular_file(run):
    os.mkfifo("pipe")
    status, out, err = run(f"{LEAK} --witness pipe")
    assert (status, out, "not a regular file" in err) == (2, "", True)
    assert Path("pipe").is_fifo()


@pytest.mark.parametrize("error", [KeyError(), SystemExit(1), BaseException(), BrokenPipeError(32, "gone")])
def test_a_crash_exits_2(run, monkeypatch, error):
    def crash(folder):
        raise error

    monkeypatch.setattr("madp_audit.regression.config.write_starter", crash)
    assert run("init")[:2] == (2, "")


def test_a_target_that_exits_while_it_is_asked_for_a_pair_exits_2(process):
    Path("quits.py").write_text("import os; os._exit(1)")
    done = process("-m madp_audit verify quits.py:f --epsilon 1")
    assert done.returncode == 2
    assert "exited with status 1 while running the import of quits.py:f" in done.stderr


def test_a_broken_installation_exits_2(process):
    Path("typer.py").write_text("raise ImportError('half installed')")
    done = process("-m madp_audit --version")
    assert (done.returncode, "half installed" in done.stderr) == (2, True)


@pytest.mark.parametrize(("epsilon", "flags"), [(0.2, ""), (2, "--update-baseline")])
def test_a_check_that_cannot_save_its_witness_or_baseline_says_so(run, fill_disk_for, epsilon, flags):
    claim = f"target = 'textbook-laplace'\nepsilon = {epsilon}\nsamples = 8000"
    Path("privacy.toml").write_text(f"[claims.a]\n{claim}\n")
    fill_disk_for(".json")
    status, out, _ = run(f"check {flags}")
    assert (status, "No space left" in out, list(files())) == (2, True, [Path("privacy.toml")])


@pytest.mark.slow
def test_a_checkpoint_that_cannot_be_saved_does_not_end_the_audit(run, fill_disk_for, monkeypatch):
    monkeypatch.setattr("madp_audit.auditing.checkpoint._SECONDS_BETWEEN_SAVES", 0)
    fill_disk_for(".json")
    status, out, _ = run(f"{LEAK} --witness w.json")
    assert (status, out.split(":")[0], "A checkpoint was not saved" in out) == (2, "violated", True)
