import json
import sys
from pathlib import Path

import pytest

from madp_audit.cli.main import main


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs the command line in a scratch folder, and gives its status and all that it printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())

    def cli(*words):
        monkeypatch.setattr(sys, "argv", ["madp-audit", *map(str, words)])
        with pytest.raises(SystemExit) as end:
            main()
        return end.value.code or 0, "".join(capsys.readouterr())

    return cli


@pytest.fixture
def check(cli):
    """Runs a check, and gives its status and the kinds of all its findings."""

    def check(*words):
        status, output = cli("check", "--json", "--seed", 0, *words)
        claims = json.loads(output)["claims"]
        return status, [finding["kind"] for claim in claims for finding in claim["findings"]]

    return check


@pytest.fixture
def release(cli):
    """Writes a project whose claims, on the pair (0, 1), are about a function that returns `expression`."""

    def release(expression, top="", names="a", **settings):
        arguments = "x, rng, size" if "size" in expression else "x, rng"
        head = "import itertools\nimport numpy as np\ncalls = itertools.count()\n"
        Path("release.py").write_text(f"{head}def f({arguments}):\n    return {expression}\n")
        usual = {"target": "'release.py:f'", "epsilon": 1, "pairs": [[0, 1]], "samples": 20_000}
        keys = usual | {"floats": "'skip'", "trace": "'skip'"} | settings
        claim = "".join(f"{key} = {value}\n" for key, value in keys.items() if value is not None)
        claims = "".join(f"[claims.{name}]\n{claim}" for name in names)
        Path("privacy.toml").write_text(f"isolate = false\n{top}\n{claims}")

    return release


@pytest.fixture
def accept(check):
    """Updates the baseline, on other draws than a check's, and gives its entries."""

    def accept():
        status, kinds = check("--update-baseline", "--seed", 1)
        assert (status, "accepted" in kinds) == (0, True)
        return json.loads(Path("privacy-baseline.json").read_text())["claims"]

    return accept
