import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from madp_audit import audit_canaries

RNG = np.random.default_rng(0)
MEMBER = RNG.random(600) < 0.5
SCORES = (3 * MEMBER + RNG.normal(size=600)).round(4)
FRAME = pd.DataFrame({"canary": range(600), "member": MEMBER, "loss": SCORES})


def save_two(first, second):
    np.save("a.npy", first)
    np.save("b.npy", second)


WORDS = FRAME.assign(member=np.where(MEMBER, "Member", "Non-member"))
LAYOUTS = {
    "csv": (lambda: FRAME.to_csv("a.csv"), "a.csv"),
    "words": (lambda: WORDS.to_csv("a.csv.gz", sep=";", decimal=",", index=False), "a.csv.gz"),
    "no header": (lambda: np.savetxt("a.txt", np.c_[MEMBER, SCORES]), "a.txt"),
    "named": (lambda: FRAME.assign(x=SCORES, y=MEMBER).to_csv("a.csv"), "a.csv --member Y --score x"),
    "parquet": (lambda: FRAME.to_parquet("a.parquet"), "a.parquet"),
    "records": (lambda: FRAME.to_json("a.jsonl", orient="records", lines=True), "a.jsonl"),
    "arrays": (lambda: np.savez("a.npz", s=SCORES, b=MEMBER), "a.npz"),
    "matrix": (lambda: np.save("a.npy", np.array([MEMBER, SCORES])), "a.npy"),
    "in and out": (lambda: np.savez("a.npz", held_out=SCORES[~MEMBER], held_in=SCORES[MEMBER]), "a.npz"),
    "two sides": (lambda: save_two(SCORES[None, None, MEMBER], SCORES[~MEMBER]), "a.npy b.npy"),
    "coins and scores": (lambda: save_two(MEMBER, SCORES), "a.npy b.npy"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_canaries(run, layout):
    save, words = LAYOUTS[layout]
    save()
    status, out, _ = run(f"canaries {words} --epsilon 1 --seed 0 --json")
    found, expected = json.loads(out), audit_canaries(MEMBER, SCORES, epsilon=1.0, rng=0)
    assert (status, found["members"], found["canaries"]) == (1, MEMBER.sum(), 600)
    assert found["auc"] == pytest.approx(expected.auc)


@pytest.mark.parametrize(
    ("text", "words", "cause"),
    [
        ("member,score\n1,0.5\n,0.25\n0,0.75\n", "", "line 3: 'member' is missing"),
        ("member,score\n1,0.5\n0,oops\n0,0.75\n", "", "line 3: the score 'oops'"),
        ("member,score\n1,0.5\n0,0.25\n2,0.75\n", "", "must have two values"),
        ("member,a,b\n1,0.5,0.25\n0,0.25,0.5\n0,0.75,0.75\n", "", "--score"),
        ("score\n0.5\n0.25\n0.75\n", "", "--member"),
        ("member,score\n1,0.5\n0,0.25\n", "--score scor", "did you mean 'score'"),
        ("member,score\n", "", "no data rows"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(run, text, words, cause):
    Path("a.csv").write_text(text)
    status, _, error = run(f"canaries a.csv --epsilon 1 {words}")
    assert status == 2
    assert cause in error


def test_the_page_keeps_the_three_answers_apart(run):
    FRAME.to_csv("<b>.csv")
    assert run("canaries <b>.csv --mu 0.5 --estimate --out page --seed 0")[0] == 1
    page = Path("page/index.html").read_text()
    for words in ("Lower bound", "Claimed curve", "Estimate", "ROC curve", "What one run cannot see"):
        assert words in page
    assert "<b>.csv" not in page
    assert json.loads(Path("page/report.json").read_text())["claims"][0]["audit"]["curve_refuted"]


def test_samples_points_here(run):
    FRAME.to_csv("a.csv", index=False)
    assert "madp-audit canaries" in run("samples a.csv --epsilon 1 --floats skip")[1]
    save_two(SCORES[None, None, MEMBER], SCORES[None, None, ~MEMBER])
    assert f"shape (1, 1, {MEMBER.sum()})" in run("samples a.npy b.npy --epsilon 1")[2]


def test_the_curve_of_a_training_is_the_accountants(run):
    FRAME.to_csv("a.csv")
    training = "canaries a.csv --seed 0 --json --times 4 --sampling shuffle --rate 0.5 --noise-multiplier"
    assert [json.loads(run(f"{training} {noise}")[1])["curve_refuted"] for noise in (2.0, 0.4)] == [
        True,
        False,
    ]
    assert "--noise-multiplier" in run("canaries a.csv --epsilon 1 --rate 0.5")[2]
