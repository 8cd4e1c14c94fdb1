"""One run of the real command, shrunk to fit the suite, and what its files must hold."""

import json
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from madp_audit import replay
from madp_audit.cli.main import app
from madp_audit.maldp import study as studies
from madp_audit.maldp.designs import Design
from madp_audit.maldp.releases.stored import TARGET
from madp_audit.maldp.study import design, tasks
from madp_audit.reporting.study import study_summary
from madp_audit.verification.verdict import Verdict

SMALL = replace(design.QUICK, seeds=2, episodes=10**3, growth=4.0, draws=4800, loss_draws=300, bit_draws=3000)
SCOPES = ("all agents", "one agent", "all agents, one changed component")

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder, made = tmp_path_factory.mktemp("user"), []

    def keep(**given):
        made.append(tasks.run_study(**given))
        return made[0]

    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setattr(tasks, "QUICK", SMALL)
        patch.setattr(tasks, "run_theorems", partial(tasks.run_theorems, only="consensus"))
        patch.setattr(studies, "run_study", keep)
        words = ["report", "--quick", "--json", "--workers", "1", "--alpha", "0.001"]
        ended = CliRunner().invoke(app, words, catch_exceptions=False)
    assert ended.exit_code == 0
    (written,) = (folder / "reports" / "runs").iterdir()
    return SimpleNamespace(
        folder=written, page=written / "index.html", json=json.loads(ended.stdout), study=made[0]
    )


def test_the_printed_document_is_the_stored_one(run):
    assert json.loads((run.folder / "report.json").read_text()) == run.json
    assert run.json["format_version"] == 1
    assert run.json["command"] == "madp-audit report --quick --seed 0 --alpha 0.001"
    for place in (run.folder, Path(design.__file__).parents[2]):
        assert not any(str(place) in file.read_text() for file in run.folder.rglob("*.*"))


def test_each_noise_has_a_row_for_each_calibration_and_the_textbook_one_in_each_scope(run):
    rows = {(row["id"], row["setting"].split(", ", 1)[-1]) for row in run.json["claims"]}
    assert len({(row["id"], row["setting"]) for row in run.json["claims"]}) == len(run.json["claims"])
    for noise in ("gaussian", "laplace", "uniform", "bounded-laplace"):
        settings = ["exact, all agents", *(f"textbook, {scope}" for scope in SCOPES)]
        assert {(f"{noise}-privacy", setting) for setting in settings} <= rows
    assert "consensus" in {name for name, _ in rows}


def test_the_full_report_has_each_of_the_talks_claims_in_each_scope():
    assert [len(each.scopes) for each in design.LEARNERS if each.claim] == [len(SCOPES)] * 8


def test_one_alpha_covers_all_rows(run):
    assert sum(row.result.alpha for row in run.study.rows) == pytest.approx(0.001)


def test_no_lower_bound_passes_its_upper_bound(run):
    for row in run.study.rows:
        assert row.result.departure is None
        assert row.result.epsilon_lower <= row.result.epsilon_upper
        if row.attained:
            assert row.attained.epsilon <= row.result.epsilon_upper
            assert row.attained.delta <= row.delta_upper
        if row.repairs or run.study.result_of(row).learner.ours:
            assert row.result.verdict is Verdict.VERIFIED


def test_the_trace_finds_what_the_accountant_does_for_the_audited_pair(run):
    rows = [row for row in run.study.rows if row.attained and row.scope != "one agent"]
    assert len(rows) > 16
    for row in rows:
        assert row.epsilon_traced == pytest.approx(row.attained.epsilon, abs=0.01)
    assert "| Proved ε | Traced ε | Measured ε |" in (run.folder / "report.md").read_text()


def test_finite_precision_is_our_question_and_no_failed_claim(run):
    assert study_summary(run.study).startswith("Of 5 privacy claims")
    assert {row["source"] for row in run.json["claims"] if row["id"].startswith("finite")} == {"ours"}


def test_whatever_is_aggregated_says_joint_dp(run):
    for each in run.study.learners:
        assert ("joint DP" in each.learner.name) == (each.learner.setup.trust == "aggregated")


@pytest.mark.parametrize(
    ("setting", "verdict"),
    [
        ("Bounded Laplace, exact, all agents", "violated"),
        ("Rewards shared without noise, one agent", "violated"),
        ("Laplace, exact, bits of one number", "violated"),
        ("Uniform, exact, bits of one number", "violated"),
        ("Gaussian, private rewards, all agents", "not_refuted"),
        ("pooled, local, all agents", "not_refuted"),
    ],
)
def test_a_witness_replays_from_its_file_alone(run, setting, verdict):
    (row,) = (row for row in run.json["claims"] if row["setting"] == setting)
    again = replay(run.folder / row["witnesses"][0], TARGET, samples=20_000, alpha=1e-3, rng=1, workers=1)
    before, after = row["audit"]["witness"]["counts"], again.witness.evidence
    assert again.verdict == verdict
    assert after.hits / after.draws == pytest.approx(before["hits"] / before["draws"], abs=0.1)


def test_a_design_chooses_the_learners_and_gives_each_its_setting():
    own = Design(epsilon=[0.5, 2], delta=1e-3, noise="laplace", learner=["ma-ldp", "pooled"], horizon=3)
    *chosen, baseline = design.learners_of(own)
    names = ["Laplace, textbook", "Laplace, exact", "pooled, local, laplace"]
    assert [each.name for each in chosen] == [
        f"{name}, ε = {epsilon}" for epsilon in (0.5, 2) for name in names
    ]
    assert [each.setup.epsilon for each in chosen] == [0.5] * 3 + [2] * 3
    assert {(each.setup.delta, each.setup.horizon) for each in (*chosen, baseline)} == {(1e-3, 3)}


@pytest.mark.slow
def test_a_report_on_ones_own_setting_names_the_command_that_repeats_it(tmp_path, monkeypatch):
    monkeypatch.setattr(tasks, "QUICK", SMALL)
    own = "--epsilon 2 --learner pooled --env riverswim --nodes 3 --horizon 4 --episodes 1000000 --seeds 4"
    words = ["report", "--quick", *own.split(), "--json", "--workers", "1", "--out", str(tmp_path)]
    document = json.loads(CliRunner().invoke(app, words, catch_exceptions=False).stdout)
    assert document["command"] == f"madp-audit report --quick {own} --seed 0 --alpha 0.05"
    assert [(row["id"], row["epsilon"]) for row in document["claims"] if "audit" in row] == [
        ("pooled-privacy", 2)
    ]


def with_verdict(study, name, verdict):
    def changed(result_of):
        rows = [replace(row, result=replace(row.result, verdict=verdict)) for row in result_of.rows]
        return replace(result_of, rows=tuple(rows)) if result_of.learner.name == name else result_of

    return replace(study, learners=tuple(map(changed, study.learners)))


def test_the_first_screen_follows_the_rows(run):
    assert "verified      Gaussian noise" in study_summary(run.study)
    assert "private sharing" in study_summary(run.study)
    for verdict, words in [
        ("misdeclared", "does not add"),
        ("violated", "It claims"),
        ("not_refuted", "no proof"),
    ]:
        line = study_summary(with_verdict(run.study, "Gaussian, exact", Verdict(verdict))).splitlines()[2]
        assert line.startswith(verdict.replace("_", " "))
        assert words in line
    broken_repair = with_verdict(run.study, "Gaussian, private rewards", Verdict.MISDECLARED)
    assert "private sharing" not in study_summary(broken_repair)


def test_the_summary_fits_a_terminal(run):
    _, *lines = study_summary(run.study, 60).splitlines()
    assert max(map(len, lines)) <= 60


def test_the_page_opens_with_every_verdict_on_the_first_screen(run, open_page):
    page = open_page(run.page)
    boxes = [line.bounding_box() for line in page.locator(".headline").all()]
    assert len(boxes) == len(design.PRIVACY_CLAIMS) + 3
    assert max(box["y"] + box["height"] for box in boxes) < 800
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0 && image.alt)")
    assert page.evaluate(
        "[...document.links].every(link => document.querySelectorAll(link.hash).length == 1)"
    )
    assert page.evaluate(
        "[...document.querySelectorAll('.badge')].every(b => /^\\W \\w/.test(b.textContent))"
    )


def test_the_page_fits_a_phone_and_unfolds_on_paper(run, open_page):
    page = open_page(run.page, width=360)
    visible = "[...document.images].filter(image => image.checkVisibility()).length"
    assert page.evaluate(visible) < page.locator("img").count()
    page.emulate_media(media="print")
    assert page.evaluate(visible) == page.locator("img").count()
    page.emulate_media(media="screen")
    page.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
