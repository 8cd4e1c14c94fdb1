import json
import shutil
import subprocess
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples" / "ci_project"
COMMITS = {
    "noise-too-small": ("total-spending", "violated"),
    "clipping-removed": ("total-spending", "violated"),
    "shared-noise": ("vote-counts", "violated"),
    "fixed-seed": ("reported-answer", "violated"),
    "loosened-claim": ("vote-counts", "loosened"),
}


def git(*words):
    settings = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    subprocess.run(["git", *settings, *words], check=True, capture_output=True)


@pytest.mark.slow
@pytest.mark.parametrize("commit", COMMITS)
def test_a_commit_turns_the_check_red_and_its_revert_green(commit, cli, check, tmp_path):
    claim, kind = COMMITS[commit]
    shutil.copytree(EXAMPLE, tmp_path, dirs_exist_ok=True)
    git("init")
    git("add", ".")
    git("commit", "-m", "Start")
    git("apply", f"commits/{commit}.patch")
    git("commit", "-am", commit)

    status, output = cli("check", "--json", "--seed", 0, "--claim", claim)
    (result,) = json.loads(output)["claims"]
    assert (status, result["findings"][0]["kind"]) == (1, kind)
    assert kind == "loosened" or Path(result["witness_file"]).is_file()

    git("revert", "--no-edit", "HEAD")
    assert check("--claim", claim) == (0, [])
