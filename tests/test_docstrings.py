"""Each name in docs/api.md has a docstring that stands alone: all its arguments, and an example that runs."""

import doctest
import inspect
import re
import sys
from pathlib import Path
from pkgutil import resolve_name

import pytest

OURS = ("madp_audit.", "learners.")
SECTIONS = (Path(__file__).parents[1] / "docs" / "api.md").read_text().split("\n## ")[1:]
NAMES = [
    f"{section.split('`')[1]}.{name}"
    for section in SECTIONS
    for name in re.findall(r"`(.*?)`", " ".join(re.findall(r"^\| ([^|]*)", section, re.MULTILINE)))
]


@pytest.fixture(params=NAMES)
def public(request):
    return resolve_name(":".join(request.param.rsplit(".", 1)))


def arguments(function):
    """Those that a caller may give."""
    return [name for name in inspect.signature(function).parameters if name != "self" and name[0] != "_"]


def members(kind):
    """The public methods and properties that the class has from this project."""
    for base in kind.__mro__:
        if base.__module__.startswith(OURS):
            for name in vars(base).keys() - inspect.get_annotations(base).keys():
                member = getattr(kind, name, None)
                is_code = inspect.isroutine(member) or isinstance(member, property)
                if is_code and (name == "__call__" or name[0] != "_"):
                    yield name, member


def test_every_argument_has_an_entry(public):
    constructor = public.__init__ if inspect.isclass(public) else public
    written_here = inspect.isfunction(constructor) and constructor.__module__.startswith(OURS)
    entries = re.findall(r"^ {4}\**(\w+(?:, \w+)*):", inspect.getdoc(public), re.MULTILINE)
    assert set(arguments(constructor) if written_here else ()) <= set(", ".join(entries).split(", "))
    assert "docs/" not in public.__doc__, "the wheel has no docs/"


def test_every_method_says_what_it_does_with_its_arguments(public):
    for name, member in members(public) if inspect.isclass(public) else ():
        text = inspect.getdoc(member)
        assert text, f"{name} has no docstring"
        assert "docs/" not in text
        for argument in arguments(member) if callable(member) else ():
            assert re.search(rf"`{argument}`|\b{argument}:", text), f"{name} does not name {argument}"


def test_the_examples_run(public, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS)
    for example in doctest.DocTestFinder().find(public, module=sys.modules[public.__module__]):
        runner.run(example)
    assert runner.tries, "there is no example"
    assert not runner.failures
