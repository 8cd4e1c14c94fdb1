"""What every result offers in a notebook, and the example notebook in a real kernel."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure

import madp_audit
from madp_audit import Verdict
from madp_audit.accounting import account
from madp_audit.dpsgd import Check, TrainingResult
from madp_audit.maldp.comparison import compare
from madp_audit.maldp.ledger import ledger_of
from madp_audit.maldp.theorems import run_theorems
from madp_audit.maldp.training import Setup, run_training
from madp_audit.mechanisms import Additive, Gaussian, Laplace, Uniform

NOTEBOOK = Path(__file__).parents[2] / "examples" / "find_the_fault.ipynb"
HOSTILE = "<img src=x onerror=alert(1)> $\\frac$"
ASKED = {"epsilon": 1, "pairs": [(0, 1)], "samples": 1000, "rng": 0}


def leaky(x, rng):
    return {HOSTILE: x + rng.laplace(scale=0.1)}


def canaries():
    member = np.random.default_rng(0).random(2000) < 0.5
    return madp_audit.audit_canaries(member, member + np.arange(2000) % 3, epsilon=1, rng=0)


def training(**more):
    checks = {"noise": Check("noise", Verdict.MISDECLARED, HOSTILE)}
    return TrainingResult(target=HOSTILE, epsilon=1, delta=1e-5, checks=checks, **more)


RESULTS = {
    "violated": lambda: madp_audit.audit(leaky, **ASKED),
    "verified": lambda: madp_audit.audit(Additive(Laplace(1.0), 1.0), **ASKED, alpha=1e-6),
    "logs": lambda: madp_audit.audit_samples([HOSTILE, "a"] * 99, ["a", "b"] * 99, epsilon=1, rng=0),
    "trace": lambda: madp_audit.trace(leaky, **ASKED),
    "trace without noise": lambda: madp_audit.trace(lambda x: x, **ASKED),
    "canaries": canaries,
    "opacus": lambda: training(profile=account(Gaussian(1.0), 1.0)),
    "opacus without steps": training,
    "gaussian": lambda: account(Gaussian(4.0), 1.0, times=10),
    "pure": lambda: account(Laplace(4.0), 1.0),
    "no finite epsilon": lambda: account(Uniform(4.0), 1.0),
    "loss": lambda: madp_audit.privacy_loss(lambda x, rng: x + rng.integers(3), 0, 1, samples=500, rng=0),
    "exact loss": lambda: madp_audit.privacy_loss(Additive(Laplace(1.0), 1.0), 0, 1),
    "learner": lambda: run_training(Setup(), episodes=100, seeds=2),
    "comparison": lambda: compare([Setup(learner="pooled"), Setup(noise="none")], episodes=100, seeds=1),
    "theorems": lambda: run_theorems(quick=True, only="consensus", workers=1),
    "ledger": lambda: ledger_of(made("learner"), episodes=(1, 10)),
}


@cache
def made(name):
    return RESULTS[name]()


@pytest.mark.parametrize("name", RESULTS)
def test_a_result_has_a_short_repr_a_dict_and_a_plot(name):
    result, figure = made(name), Figure()
    assert repr(result).startswith(f"<{type(result).__name__} ")
    assert len(repr(result)) < 160
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False)) == result.to_dict()
    axes = figure.subplots()
    assert result.plot(axes) is axes
    assert axes.has_data() != (name in ("trace without noise", "exact loss"))
    figure.draw_without_rendering()


@pytest.mark.slow
@pytest.mark.parametrize("name", RESULTS)
def test_a_summary_shows_the_verdict_and_keeps_text_as_text(name, tmp_path, open_page):
    result = made(name)
    (tmp_path / "cell.html").write_text(f'<meta charset="utf-8">{result._repr_html_()}')
    page = open_page(tmp_path / "cell.html")
    verdict = getattr(result, "verdict", "").replace("_", " ")
    assert verdict in page.inner_text("p")
    assert page.locator("img, script").count() == 0
    assert HOSTILE in page.inner_text("div") or not name.startswith("opacus")


@pytest.mark.slow
@pytest.mark.parametrize("name", RESULTS)
def test_a_result_writes_its_page(name, tmp_path, open_page):
    result = made(name)
    page = open_page(result.write_report(tmp_path / "report"))
    assert getattr(result, "verdict", "Versions").replace("_", " ") in page.inner_text("main")
    assert json.loads((tmp_path / "report" / "report.json").read_text())["generator"] == "madp-audit"


def test_a_profile_is_drawn_where_its_curve_lies():
    profile = made("gaussian")
    epsilons, deltas = profile.plot(Figure().subplots()).lines[0].get_data()
    assert deltas[:5] == pytest.approx(profile.delta(epsilons[:5]))


@pytest.mark.slow
def test_the_example_notebook_finds_the_line_shows_progress_and_verifies_the_repair(tmp_path):
    import nbformat
    from nbclient import NotebookClient

    class Client(NotebookClient):
        def process_message(self, message, cell, index):
            shown.append(message["content"].get("data", {}).get("text/html", ""))
            return super().process_message(message, cell, index)

    shown, notebook = [], nbformat.read(NOTEBOOK, as_version=4)
    slow = (
        "import time\nmadp_audit.audit(lambda x: time.sleep(0.01), epsilon=1, pairs=[(0, 1)], samples=150);"
    )
    notebook.cells.append(nbformat.v4.new_code_cell(slow))
    Client(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output["data"] for cell in notebook.cells for output in cell.get("outputs", ())]
    audit, trace, repair, _ = (data["text/html"] for data in outputs if data.get("text/html"))
    assert "✗" in audit
    assert "In[1]:10 moves by 120" in trace
    assert "&gt;   10      total = np.clip" in trace
    assert "✓ verified" in repair
    assert sum("image/png" in data for data in outputs) == 2
    assert any("<progress" in text for text in shown)
    assert (tmp_path / "ages-report" / "index.html").is_file()
