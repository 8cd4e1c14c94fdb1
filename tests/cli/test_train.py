import csv
import json
from pathlib import Path

import numpy as np
import pytest

from madp_audit.maldp.training import Setup, run_training

TABLES = {
    "transitions": [[[1, 0], [0.2, 0.8]], [[0, 1], [0.8, 0.2]]],
    "rewards": [[0, 0], [1, 0]],
    "horizon": 3,
}


def test_repeated_options_compare_every_combination_and_write_the_curves(run):
    words = (
        "--learner pooled --epsilon 1 --epsilon 2 --trust local --trust aggregated --episodes 1e3 --seeds 2"
    )
    status, out, _ = run(f"train {words} --out curves --json")
    trainings = json.loads(out)["trainings"]
    assert status == 0 and [each["privacy"] for each in trainings] == ["local DP", "joint DP"] * 2
    alone = run_training(Setup(learner="pooled", epsilon=2.0), episodes=1000, seeds=2)
    with open("curves/regret.csv") as file:
        rows = [row for row in csv.DictReader(file) if (row["epsilon"], row["trust"]) == ("2.0", "local")]
    assert (
        [float(row["mean_regret"]) for row in rows]
        == trainings[2]["mean_regret"]
        == alone.mean_regret.tolist()
    )
    assert "joint DP" in Path("curves/index.html").read_text()


@pytest.mark.parametrize("name", ["tables.json", "tables.npz"])
def test_a_file_of_settings_finds_its_tables_beside_it_and_gives_way_to_flags(run, name):
    Path("study").mkdir()
    Path("study/tables.json").write_text(json.dumps(TABLES), encoding="utf-8-sig")
    np.savez("study/tables.npz", **TABLES)
    text = f'learner = "pooled"\r\nepsilon = [1, 2.5]\r\nenv = "{name}"\r\nepisodes = 1e2\r\nseeds = 2\r\n'
    Path("study/train.toml").write_text(text, encoding="utf-8-sig")
    document = json.loads(run("train --config study/train.toml --epsilon 3 --json")[1])
    assert (document["kind"], document["setup"]["epsilon"], document["episodes"][-1]) == ("training", 3, 100)
    assert np.shape(document["policy"]) == (3, 2)


@pytest.mark.parametrize(
    ("words", "config", "cause"),
    [
        ("train", "", "--episodes"),
        ("train --episodes 10 --episodes 20", "", "takes one value"),
        ("train --episodes 1e16 --learner ma-ldp --learner poled", "", "did you mean 'pooled'"),
        ("train --episodes 10 --csv mine.toml", "# mine", "not written by madp-audit"),
        ("train --episodes 10 --env mine.json", "", "lacks rewards and horizon"),
        ("train", "epsilon = 'one'", "must be a number"),
        ("train", "episodes = 2.5", "whole number"),
        ("train", "epsilom = 1", "did you mean 'epsilon'"),
        ("train", "epsilon = [", "is not TOML"),
        ("theorems", "rule = 'joint'", "only train takes"),
        ("theorems --delta 0.1 --delta 0.2", "", "takes one value"),
        ("theorems --epsilon nan", "", "epsilon"),
        ("theorems --noise privunit", "", "none of the chosen learners takes privunit"),
        ("report --learner pooled --noise piecewise", "", "none of the chosen learners takes piecewise"),
        ("report --agents 9", "", "past the limit"),
        ("report --env gymnasium:FrozenLake-v1", "", "pooled and ldp-obi take"),
    ],
)
def test_bad_input_is_refused_in_one_line(run, words, config, cause):
    Path("mine.toml").write_text(config)
    Path("mine.json").write_text('{"transitions": []}')
    status, out, err = run(f"{words} --config mine.toml")
    assert (status, out, len(err.splitlines())) == (2, "", 1)
    assert cause in err and Path("mine.toml").read_text() == config
