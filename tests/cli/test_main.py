import re

import pytest

from madp_audit import __version__

COMMANDS = "report verify trace samples canaries account calibrate train theorems check init replay"


def test_the_version_is_printed(run):
    assert run("--version") == (0, f"madp-audit {__version__}\n", "")


def test_the_overview_cuts_no_summary_short(run):
    listed = run("")[1].partition("Commands:")[2]
    assert re.findall(r"^  (\w+)", listed, re.MULTILINE) == COMMANDS.split()
    assert "..." not in listed


@pytest.mark.parametrize("command", COMMANDS.split())
def test_every_command_has_help_and_json(run, command):
    status, out, _ = run(f"{command} -h")
    assert (status, "--json" in out) == (0, True)
