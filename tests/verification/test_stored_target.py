"""What a witness may run by itself. Every file here only leaves a marker when it is run."""

import json
import re
import shlex
import sys
from pathlib import Path

import pytest

from madp_audit import UsageError, Verdict, assert_private, audit, replay

LEAK = "def f(x):\n    return x\n"


@pytest.fixture(scope="module")
def document():
    return audit(lambda x: x, epsilon=1, pairs=[(0, 1)], samples=400, rng=0).witness.to_json()


@pytest.fixture
def marker(tmp_path):
    return tmp_path / "ran"


@pytest.fixture
def write(tmp_path, marker, monkeypatch):
    """Writes a file, relative to a project folder that is the current one."""
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    monkeypatch.setattr(sys, "path", list(sys.path))

    def write(name, source=LEAK):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(f"open({str(marker)!r}, 'w').close()\n{source}")

    return write


@pytest.fixture
def naming(document):
    def save(target, path="w.json"):
        Path(path).write_text(json.dumps(document | {"target": target}))
        return Path(path).absolute()

    return save


@pytest.fixture
def assert_refused(marker):
    def check(witness, cause):
        with pytest.raises(UsageError, match=f"{cause}.*if you trust this one, add --") as caught:
            replay(witness)
        assert not marker.exists()
        return shlex.split(str(caught.value).rpartition(" add ")[2])[1]

    return check


def leaks(*arguments):
    return replay(*arguments, samples=400).verdict is Verdict.VIOLATED


def test_a_witness_finds_its_target_from_a_folder_above_and_passes_once_that_is_fixed(write, naming):
    write("part/mine.py")
    witness = naming("mine.py:f", "part/w.json")
    assert leaks(witness)
    write("part/mine.py", "def f(x, rng):\n    return int(rng.integers(2))")
    assert replay(witness, alpha=1e-6).verdict is Verdict.NOT_REFUTED


@pytest.mark.parametrize(
    "target", ["../far.py:f", "far.py:f", "{}/far.py:f", "link.py:f", "up/far.py:f", "link:f", "far:f"]
)
def test_a_file_outside_the_current_folder_runs_only_when_the_user_names_it(
    write, naming, assert_refused, tmp_path, target
):
    write("../far.py")
    Path("link.py").symlink_to("../far.py")
    Path("up").symlink_to("..")
    sys.path.append(str(tmp_path))
    witness = naming(target.format(tmp_path), "../w.json")
    assert leaks(witness, assert_refused(witness, "outside"))


def test_a_folder_whose_name_only_begins_alike_is_outside(write, naming, assert_refused):
    write("../project2/far.py")
    assert_refused(naming("../project2/far.py:f"), "outside")


def test_the_root_folder_is_no_project(write, naming, assert_refused, monkeypatch):
    write("mine.py")
    witness = naming("mine.py:f")
    monkeypatch.chdir("/")
    assert_refused(witness, "root")


@pytest.mark.parametrize(
    ("file", "mark"),
    [
        ("env/lib/site-packages/tool.py", None),
        ("other/lib/python3.9/json/tool.py", None),
        ("node_modules/gyp/tool.py", None),
        ("env/bin/tool.py", "env/pyvenv.cfg"),
        ("bin/tool.py", "pyvenv.cfg"),
        ("env/share/tool.py", "env/conda-meta/history"),
        ("Python/Lib/tool.py", "Python/Lib/os.py"),
        ("vendor/kit/tool.py", "vendor/kit-1.0.dist-info/RECORD"),
        ("vendor/tool.py", "vendor/tool-1.0.dist-info/RECORD"),
    ],
)
def test_a_library_under_the_current_folder_is_not_the_users(write, naming, assert_refused, file, mark):
    write(file)
    write(mark or "mine.py")
    assert_refused(naming(f"{file}:f"), "library")


@pytest.mark.parametrize(
    "source",
    [
        "f = 1",
        "f = lambda x: x",
        "class f: ...",
        "from math import sqrt as f",
        "async def f(x): ...",
        "def g():\n    def f(x): ...",
        "try:\n    from math import sqrt as f\nexcept ImportError:\n    def f(x): ...",
        "def f(x): ...\nfrom math import sqrt as f",
        "def f(x): ...\nfrom math import *",
        "def f(x): ...\nimport f.part",
        "def f(x): ...\nif True:\n    g, [*f] = 1, []",
        "def f(x): ...\nfor f in [abs]: ...",
        "def f(x): ...\n[f := g for g in [abs]]",
        "def f(x): ...\ndef g(x=(f := abs)): ...",
        "def f(x): ...\nmatch abs:\n    case f: ...",
        "def f(x): ...\ndel f",
        "def g():\n    global f\n    f = abs\ndef f(x): ...\ng()",
    ],
)
def test_a_name_that_no_def_binds_last_is_refused_before_the_file_runs(write, naming, assert_refused, source):
    write("script.py", source)
    assert_refused(naming("script.py:f"), "no such function")


@pytest.mark.parametrize(
    "target",
    [
        "mine.py:f.__call__",
        "mine.py:*",
        "mine.py:",
        "broken.py:f",
        "math:sqrt",
        "json:loads",
        ".mine:f",
        ["x"],
    ],
)
def test_other_names_are_refused(write, naming, assert_refused, target):
    write("mine.py")
    write("broken.py", "def f(:")
    assert_refused(naming(target), "a witness")


@pytest.mark.parametrize(
    "source",
    [
        f"from math import *\nf = None\n{LEAK}",
        f"import functools\n@functools.cache\n{LEAK}",
        f"{LEAK}def g():\n    f = 1\nclass C:\n    f = 2\nh = f",
    ],
)
def test_a_def_that_binds_last_runs_even_beside_a_virtual_environment(write, naming, source):
    write("mine.py", source)
    write("pyvenv.cfg")
    assert leaks(naming("mine.py:f"))


def test_a_module_is_run_as_the_file_that_was_checked(write, naming, marker):
    write("json.py", "def dumps(x):\n    return x")
    assert leaks(naming("json:dumps"))
    assert marker.exists()


def test_the_package_around_a_module_is_not_imported_for_it(write, naming, marker):
    write("outer/__init__.py")
    Path("outer/inner.py").write_text(LEAK)
    assert leaks(naming("outer.inner:f"))
    assert not marker.exists()


def test_a_module_of_a_namespace_package_finds_its_siblings(write, naming):
    write("loose_parts/sibling.py")
    write("loose_parts/mine.py", "from . import sibling\ndef f(x):\n    return sibling.f(x)")
    assert leaks(naming("loose_parts.mine:f"))


def test_the_replay_line_names_the_audited_file_from_another_folder(write, monkeypatch):
    write("mine.py", "f = lambda x: 0")
    write("part/mine.py", "f = lambda x: x")
    with monkeypatch.context() as inside:
        inside.chdir("part")
        witness = audit("mine.py:f", epsilon=1, pairs=[(0, 1)], samples=400).witness
    assert witness.replay_command("w.json")[2:] == ["w.json", "--target", "part/mine.py:f"]


@pytest.mark.parametrize("target", ["asserted/mine.py:f", "asserted.mine:f"])
def test_the_replay_line_of_an_assertion_works_from_any_folder(write, monkeypatch, tmp_path, target):
    write("asserted/mine.py", "f = lambda x: x")
    with pytest.raises(AssertionError) as caught:
        assert_private(target, epsilon=1, pairs=[(0, 1)], samples=2000)
    witness, _, named = shlex.split(re.search(r"Replay: madp-audit replay (.*)", str(caught.value))[1])
    monkeypatch.chdir(tmp_path)
    assert named.endswith("/asserted/mine.py:f")
    assert leaks(witness, named)
