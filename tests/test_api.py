"""docs/api.md is the promise of what stays compatible."""

import re
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name

import pytest

SECTIONS = (Path(__file__).parents[1] / "docs" / "api.md").read_text().split("\n## ")[1:]
PROMISED = {
    section.split("`")[1]: re.findall(r"`(.*?)`", " ".join(re.findall(r"^\| ([^|]*)", section, re.MULTILINE)))
    for section in SECTIONS
}


@pytest.mark.parametrize("package", PROMISED)
def test_every_promised_name_exists(package):
    assert PROMISED[package]
    for name in PROMISED[package]:
        assert callable(resolve_name(":".join(f"{package}.{name}".rsplit(".", 1))))


@pytest.mark.parametrize(
    "package", ["madp_audit", "madp_audit.mechanisms", "madp_audit.accounting", "madp_audit.dpsgd"]
)
def test_nothing_is_exported_without_a_promise(package):
    assert sorted(import_module(package).__all__) == sorted(PROMISED[package])
