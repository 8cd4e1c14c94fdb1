"""A user's own `learners` beside ours."""

import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

import madp_audit
from madp_audit.sources import make_target


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def write(name, text=""):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)

    return write


def python(*words):
    return subprocess.run([sys.executable, *words], capture_output=True, text=True, timeout=300)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "command"),
    [("learners/__init__.py", "train --episodes 10"), ("learners.py", "theorems"), ("learners.py", "report")],
)
def test_a_command_that_needs_ours_names_the_clash_and_runs_none_of_theirs(write, file, command):
    write(file, "print('theirs ran')")
    done = python("-m", "madp_audit", *command.split())
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert f"{file} hides it; rename" in done.stderr


def test_a_package_that_was_installed_over_ours_is_named(write):
    shutil.copytree(Path(madp_audit.__file__).parent, "madp_audit")
    write("learners/__init__.py")
    done = python("-c", "import madp_audit.maldp.training")
    assert "UsageError" in done.stderr
    assert "install madp-audit again" in done.stderr


def test_a_target_in_their_package_is_loaded_while_ours_is_not_needed(write):
    write("learners/__init__.py", "SHIFT = 3")
    write("learners/mine.py", "from learners import SHIFT\ndef f(x):\n    return x + SHIFT")
    load = "from madp_audit.sources import make_target as t"
    done = python(
        "-c", f"{load}; print(t('learners/mine.py:f').function(1), t('learners.mine:f').function(2))"
    )
    assert done.stdout == "4 5\n"


@pytest.mark.parametrize("spec", ["learners:train", "learners.mine:f", "learners/mine.py:f", "beside.py:f"])
def test_ours_is_never_audited_in_the_place_of_theirs(write, spec):
    import_module("learners")
    write("learners/__init__.py", "def train(x): ...")
    write("learners/mine.py", "from . import train as f")
    write("beside.py", "from learners.mine import f")
    with pytest.raises(madp_audit.UsageError, match=r"own package `learners` hides .*; rename yours"):
        make_target(spec).draw(0, np.random.default_rng(0), 1)
