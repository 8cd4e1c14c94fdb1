"""docs/api.md is the promise of what stays compatible."""

import re
import runpy
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name

import pytest

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs" / "api.md").read_text()
SECTIONS = PAGE.split("\n## ")[1:]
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


def test_the_reference_is_that_of_the_docstrings():
    writer = runpy.run_path(str(ROOT / ".ci" / "write_api.py"))
    assert writer["rewritten"](PAGE) == PAGE, "run python .ci/write_api.py"


@pytest.mark.parametrize("page", [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")], ids=lambda page: page.name)
def test_every_link_of_the_manual_leads_somewhere(page):
    for link in re.findall(r"\]\((?!http)([^)]*)\)", page.read_text()):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings], (
                link
            )
