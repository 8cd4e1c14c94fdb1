import json
import shlex
from pathlib import Path

import pytest

SOURCE = """\
def total(values, rng):
    bounded = sum(min(value, 6) for value in values)  # <b>
    return bounded + rng.normal(scale=SCALE)


def mean(values, rng):
    return sum(values) + rng.laplace(scale=9.0), len(values)


SCALE = {scale}
"""
CLAIM = ("--epsilon", "8", "--delta", "1e-6", "--pair", "[1, 9]", "[1]", "--seed", "0")


@pytest.fixture
def cli(run):
    Path("release.py").write_text(SOURCE.format(scale=3.0))
    return lambda *words: run(shlex.join(words))


@pytest.mark.slow
def test_a_trace_names_the_line_writes_a_page_and_replays(cli):
    status, out, _ = cli("trace", "release.py:total", *CLAIM, "--witness", "w.json", "--out", "page")
    assert status == 1
    assert "release.py:3 moves by 6 and its noise pays for 4.595." in out
    assert "madp-audit replay w.json" in out
    page = Path("page/index.html").read_text()
    assert "overspent" in page and "# &lt;b&gt;" in page
    (claim,) = json.loads(Path("page/report.json").read_text())["claims"]
    assert [(site["line"], site["shift"]) for site in claim["trace"]["sites"]] == [(3, 6.0)]
    assert cli("replay", "w.json")[0] == 1
    Path("release.py").write_text(SOURCE.format(scale=4.125))
    assert cli("replay", "w.json")[0] == 0
    saved = Path("w.json").read_text()
    assert cli("trace", "release.py:total", *CLAIM, "--witness", "w.json")[0] == 0
    assert Path("w.json").read_text() == saved


@pytest.mark.slow
def test_a_lead_is_certified_by_an_audit(cli):
    words = ("--epsilon", "1", "--pair", "[1, 9]", "[1]", "--witness", "w.json", "--out", "page", "--json")
    status, out, _ = cli("trace", "release.py:mean", *words)
    found = json.loads(out)
    assert (status, found["verdict"], found["leads"][0]["kind"]) == (1, "violated", "bypass")
    assert json.loads(Path("w.json").read_text())["epsilon_lower"] > 1


@pytest.mark.slow
@pytest.mark.parametrize(("policy", "status"), [("fail", 1), ("report", 3), ("skip", 3)])
def test_verify_counts_the_trace_as_it_is_told(cli, policy, status):
    words = ("--trace", policy, "--samples", "2000", "--witness", "w.json", "--out", "page")
    found, out, _ = cli("verify", "release.py:total", *CLAIM, *words)
    assert found == status
    for text in (out, Path("page/index.html").read_text()):
        assert ("release.py:3 moves by 6" in text) == (policy != "skip")
    if policy == "fail":
        assert json.loads(Path("w.json").read_text())["way"] == "trace"


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("verify", "release.py:total", *CLAIM, "--trace", "yes"), "unknown setting of trace"),
        (("trace", "release.py:total", "--epsilon", "1"), "pair"),
        (("trace", "release.py:totl", *CLAIM), "totl"),
    ],
)
def test_bad_input_names_its_cause(cli, words, cause):
    status, _, error = cli(*words)
    assert status == 2
    assert cause in error
