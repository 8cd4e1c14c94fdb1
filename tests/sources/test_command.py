import math
import shutil
import sys
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from madp_audit.auditing.outcomes import Outcomes
from madp_audit.errors import TargetError, UsageError
from madp_audit.sources import Command, child, command, make_target

EXAMPLE = Path(__file__).parents[2] / "examples" / "other_languages" / "count.pl"


@pytest.fixture
def program(write):
    """A program that runs `body` for each request `r`."""

    def build(body, *arguments, **options):
        write(
            "program.py",
            f"""
            import json, os, sys, time
            def reply(outputs, **more):
                print(json.dumps(dict(id=r["id"], outputs=outputs) | more), flush=True)
            for r in map(json.loads, sys.stdin):
                {body}
            """,
        )
        return closing(make_target(Command([sys.executable, "-S", "program.py", *arguments]), **options))

    return build


@pytest.mark.skipif(not shutil.which("perl"), reason="needs perl")
def test_the_perl_example_draws_geometric_noise(rng):
    with closing(make_target(Command(["perl", EXAMPLE, "1"]))) as target:
        draws = target.draw(["a", "b"], rng, 5000).leaves
    assert (draws == 2).mean() == pytest.approx(math.tanh(0.5), abs=0.035)


def test_input_aux_and_arguments_arrive_as_they_are(program, rng):
    body = 'reply([[r["input"] == [1, "nan"], r["aux"] == {"a": 2}, sys.argv[1] == "$HOME; *"]] * r["size"])'
    with program(body, "$HOME; *", aux={"a": 2}) as target:
        draws = Outcomes.of(target.draw((1, math.nan), rng, 2500)).grid
    assert draws.shape == (2500, 3)
    assert draws.all()


def test_an_error_in_place_of_an_output_is_an_outcome(program, rng):
    with program('reply([{"$error": "overflow"}] * r["size"])') as target:
        outcomes = Outcomes.of(target.draw(0, rng, 3))
    assert outcomes.raised == 3
    assert "overflow" in outcomes.traceback


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("sys.exit(0)", "exited with status 0 before it replied"),
        ("os.kill(os.getpid(), 9)", "killed by SIGKILL"),
        ("print('starting up', flush=True)", "'starting up', which is not a JSON object"),
        ("print('{oops}', flush=True)", "is not a JSON object .Expecting"),
        ("while True: os.write(1, b'x' * 999)", "not a JSON object"),
        ("while True: os.write(1, b'{' * 999)", "past the limit of 1 MiB"),
        ("reply(0.5)", "must reply"),
        ("reply([1, 2])", "asked for 1 outputs and gave 2"),
        ("reply([1]); reply([1])", "answered request 2 with the id 1"),
        ("reply([], error='no such column')", "refused a request: no such column"),
    ],
)
def test_a_broken_program_gets_a_clear_error_and_is_ended(body, message, program, rng, monkeypatch):
    monkeypatch.setattr(child, "MAX_LINE_BYTES", 2**20)
    before = set(psutil.Process().children())
    with program(body) as target:
        with pytest.raises(TargetError, match=message):
            target.draw(0, rng, 2)
        assert set(psutil.Process().children()) <= before


def test_a_program_that_never_reads_a_long_request_times_out(rng):
    with pytest.raises(TargetError, match=r"no answer within 0\.1 s"):
        make_target(Command("sleep 600"), timeout=0.1).draw([0] * 100_000, rng, 1)


def test_backslashes_in_a_windows_command_are_kept(monkeypatch):
    monkeypatch.setattr(command, "_BACKSLASH_IS_PLAIN", True)
    split = Command(r""" C:\bin\count.exe "C:\My Data\" "it's" #1""")
    assert split.argv == (r"C:\bin\count.exe", "C:\\My Data\\", "it's", "#1")
    assert Command(str(split)) == split


def test_the_fingerprint_follows_the_script(program):
    fingerprints = []
    for body in ("pass", "pass", "break"):
        with program(body) as target:
            fingerprints.append(target.fingerprint())
    assert fingerprints[0] == fingerprints[1] != fingerprints[2]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("", "needs a program"),
        ("a 'b", "closing quotation"),
        ("./absent", "no such file"),
        ("./text", "not an executable"),
        ("text", r"write \./text"),
    ],
)
def test_a_command_that_cannot_start_is_refused(command, message, write):
    write("text", "")
    with pytest.raises(UsageError, match=message):
        make_target(Command(command))
