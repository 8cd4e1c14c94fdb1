import json
import shlex
from pathlib import Path
from xml.etree import ElementTree

import pytest

BASELINE = Path("privacy-baseline.json")
UPDATE = "--update-baseline"


def save(scale=1.0, extra="", *, name="sum", epsilon=1, pairs="[[0, 1]]", code=None, isolate="false"):
    laplace = f"def f(x, rng, size):\n    return x + rng.laplace(0, {scale}, size)\n"
    Path("code.py").write_text(code or laplace)
    claim = f'target = "code.py:f"\nepsilon = {epsilon}\nsamples = 20_000\nfloats = "skip"'
    claim += '\ntrace = "skip"'
    claim += f"\npairs = {pairs}" if pairs else ""
    Path("privacy.toml").write_text(f"isolate = {isolate}\n[claims.{json.dumps(name)}]\n{claim}\n{extra}")


def declared(scale, sensitivity=1):
    return f'declared = {{ noise = "laplace", scale = {scale}, sensitivity = {sensitivity} }}'


def replay_line(output):
    return [*shlex.split(output.partition("Replay: madp-audit ")[2].splitlines()[0]), "--seed", 0]


def test_the_starter_passes_and_is_never_overwritten(cli, check):
    assert cli("init")[0] == 0
    assert check() == (0, ["outdated_baseline"])
    assert cli("init") == (2, "error: privacy.toml exists already, and was left as it is\n")


def test_a_larger_leak_within_the_claim_fails_until_it_is_accepted(check):
    save(scale=2)
    assert check(UPDATE) == (0, ["accepted"])
    stored = BASELINE.read_bytes()
    assert check(UPDATE, "--seed", 1) == (0, [])
    assert BASELINE.read_bytes() == stored
    save(scale=1.2)
    assert check() == (1, ["leak_rose"])
    assert BASELINE.read_bytes() == stored
    assert check(UPDATE) == (0, ["accepted"])
    assert check() == (0, [])
    save(scale=3)
    assert check() == (0, ["outdated_baseline"])


def test_a_rise_of_the_accounted_epsilon_fails(check):
    save(2, declared(2))
    check(UPDATE)
    save(1.99, declared(1.99))
    assert check() == (1, ["accounted_rose"])
    save(2)
    assert check() == (1, ["accounted_rose"])
    save(3, declared(2))
    assert check() == (1, ["misdeclared"])


def test_the_replay_line_works_for_declared_noise_too(cli):
    save(0.5, declared(0.5))
    status, output = cli(*replay_line(cli("check", "--seed", 0)[1]))
    assert (status, "A saved witness shows it" in output) == (1, True)


def test_the_replay_line_works_outside_the_folder_of_the_settings(cli, monkeypatch):
    save(0.5, isolate="true")
    Path("code.py").rename("noisy.py")
    Path("privacy.toml").write_text(Path("privacy.toml").read_text().replace("code.py", "noisy"))
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    assert cli(*replay_line(cli("check", "..", "--seed", 0)[1]))[0] == 1


def test_the_replay_line_of_an_old_witness_tests_the_claim_of_today(cli):
    save(0.25, epsilon=2)
    assert cli("check", "--seed", 0)[0] == 1
    save(0.6, epsilon=1)
    assert cli(*replay_line(cli("check", "--seed", 0)[1]))[0] == 1


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"extra": "delta = 1e-9"}, (1, ["loosened"])),
        ({"pairs": "[[0, 0.5]]"}, (1, ["loosened", "outdated_baseline"])),
        ({"pairs": "[[1, 0], [1, 2]]"}, (0, ["outdated_baseline"])),
        ({"epsilon": 0.9}, (0, ["outdated_baseline"])),
        ({"name": "total"}, (1, ["outdated_baseline", "removed"])),
    ],
    ids=["delta", "nearer pair", "more pairs", "tighter", "renamed"],
)
def test_only_a_weaker_claim_fails(check, change, expected):
    save(2)
    check(UPDATE)
    save(2, **change)
    assert check() == expected


def test_a_returning_bug_is_caught_by_its_witness_and_cannot_be_accepted(cli, check):
    save(0.5)
    status, output = cli("check", "--seed", 0)
    assert (status, cli(*replay_line(output))[0]) == (1, 1)
    status, output = cli("check", UPDATE, "--json", "--seed", 0)
    assert (status, json.loads(output)["claims"][0]["replayed"]) == (1, True)
    assert not BASELINE.exists()
    assert len(list(Path("privacy-witnesses/sum").iterdir())) == 1
    # On a nearer pair the claim is true, and the old witness proves nothing.
    save(0.5, pairs="[[0, 0.5]]")
    assert check() == (0, ["stale_witness", "outdated_baseline"])


def test_a_witness_from_outside_a_built_ins_own_pairs_accuses_nothing(check):
    claim = '[claims.a]\ntarget = "textbook-laplace"\nepsilon = 1\nsamples = 5000\n'
    Path("privacy.toml").write_text(claim + "pairs = [[0, 5]]")
    assert check() == (1, ["violated"])
    Path("privacy.toml").write_text(claim)
    assert check() == (0, ["stale_witness", "outdated_baseline"])


def test_a_witness_on_inputs_of_another_type_accuses_nothing(check):
    code = "def f(x, rng, size):\n    return x + rng.laplace(0, 2 if type(x) is float else 0.1, size)\n"
    save(code=code)
    assert check() == (1, ["violated"])
    save(code=code, pairs="[[0.0, 1.0]]")
    assert check() == (0, ["stale_witness", "outdated_baseline"])


def test_less_noise_cannot_hide_behind_a_smaller_declared_sensitivity(check):
    save(1, declared(1), pairs=None)
    assert check(UPDATE) == (0, ["accepted"])
    save(0.25, declared(0.25, sensitivity=0.25), pairs=None)
    assert check() == (1, ["loosened"])


def test_less_noise_cannot_hide_behind_a_smaller_sensitivity_of_the_target_itself(check):
    code = "from madp_audit.mechanisms import Additive, Laplace\nf = Additive(Laplace({0}), {0})\n"
    save(code=code.format(1), pairs=None)
    assert check(UPDATE) == (0, ["accepted"])
    assert check() == (0, [])
    save(code=code.format(0.25), pairs=None)
    assert check() == (1, ["loosened"])


def test_a_waiver_covers_a_violation_and_is_reported_once_it_is_fixed(check):
    save(0.5, 'waiver = "Known."')
    assert check(UPDATE) == (0, ["waived", "accepted"])
    save(0.2, 'waiver = "Known."')
    assert check() == (1, ["waived", "leak_rose"])
    save(1, 'waiver = "Known."')
    assert check() == (0, ["stale_waiver", "outdated_baseline"])


def test_too_few_draws_and_a_seed_set_on_import_do_not_pass(check):
    save(epsilon=20)
    assert check() == (3, ["inconclusive"])
    save(code="import random\nr = random.Random(0)\ndef f(x):\n    return r.random()\n")
    assert check() == (3, ["inconclusive"])


def test_a_crash_is_an_error_and_the_other_claims_still_run(check):
    other = '[claims.other]\ntarget = "randomized-response"\nepsilon = 0.5'
    save(extra=other, code="import os\ndef f(x):\n    os._exit(0)\n", isolate="true")
    assert check() == (2, ["error", "violated"])


def test_a_name_stays_text_in_every_output(cli, tmp_path):
    name = "../<b>a|b</b> & @team"
    save(0.5, name=name)
    assert cli("check", "--seed", 0, "--junit", "out/j.xml", "--markdown", "pr.md", "--out", "out")[0] == 1
    suite = ElementTree.parse("out/j.xml").find("testsuite")
    assert (suite.get("failures"), suite.find("testcase").get("name")) == ("1", name)
    assert "Replay: madp-audit replay" in suite.find("testcase/failure").text
    assert r"| failed | ../\<b\>a\|b\</b\> \& \@team |" in Path("pr.md").read_text()
    assert "<b>a|b" not in Path("out/index.html").read_text()
    assert len(list(tmp_path.glob("privacy-witnesses/*/*.json"))) == 1


def test_paths_are_relative_to_the_settings(check, tmp_path, monkeypatch):
    save()
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    assert check("../privacy.toml", UPDATE)[0] == 0
    assert (tmp_path / BASELINE).exists()


HEAD = '{"kind": "privacy baseline", "format_version": '


@pytest.mark.parametrize(
    ("path", "content", "message"),
    [
        (BASELINE, "<<<<<<< HEAD\n", "is damaged"),
        (BASELINE, HEAD + "3}", "upgrade madp-audit"),
        (BASELINE, HEAD + '1, "claims": {"sum": {"claim": {}}}}', "damaged at sum.scope"),
        (Path("privacy-witnesses/sum/old.json"), '{"kind": "witness", "format_version": 1}', "it lacks"),
    ],
)
def test_a_damaged_or_newer_file_is_refused_and_kept(cli, path, content, message):
    save()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content)
    status, output = cli("check", UPDATE)
    assert (status, message in output, path.read_text()) == (2, True, content)


def test_an_output_cannot_replace_the_settings(cli):
    save()
    assert cli("check", "--junit", "privacy.toml")[0] == 2
    assert "claims" in Path("privacy.toml").read_text()
