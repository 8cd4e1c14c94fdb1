import json
import signal
from pathlib import Path

import pytest

from madp_audit.errors import UsageError
from madp_audit.reporting import folder
from madp_audit.reporting.blocks import PROVED, Axis, Chart, Gallery, Page, Series
from madp_audit.reporting.folder import require_report_folder, write_report


def write(path, title, blocks=()):
    return write_report(path, Page(title, "summary", blocks), "test report", {"title": title})


def contents(path):
    return {file.name: file.read_text() for file in path.iterdir()}


def test_a_report_replaces_an_earlier_one_and_leaves_other_files(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    write(tmp_path, "first")
    assert write(tmp_path, "second") == tmp_path / "index.html"
    files = contents(tmp_path)
    assert files.pop("notes.txt") == "mine"
    assert sorted(files) == ["index.html", "report.json", "report.md"]
    assert all("second" in text for text in files.values())
    assert json.loads(files["report.json"])["format_version"] == 1


@pytest.mark.parametrize("name", ["index.html", "report.md", "report.json"])
def test_a_file_of_the_user_is_never_replaced(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(UsageError, match=f"{name} was not written by madp-audit"):
        write(tmp_path, "first")
    assert contents(tmp_path) == {name: "mine"}


def test_a_file_is_no_folder(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(UsageError, match="cannot write to the folder"):
        require_report_folder(tmp_path / "file" / "below")


def test_a_plot_that_fails_leaves_the_earlier_report(tmp_path):
    write(tmp_path, "first")
    before = contents(tmp_path)
    broken = Chart("t", "c", Axis("x"), Axis("y"), [Series("s", [1, 2], [1], PROVED)])
    with pytest.raises(ValueError, match="same first dimension"):
        write(tmp_path, "second", [Gallery([broken])])
    assert contents(tmp_path) == before


def test_a_disk_that_fills_on_the_last_file_leaves_the_earlier_report(tmp_path, monkeypatch):
    write(tmp_path, "first")
    before, write_file = contents(tmp_path), folder.write_atomically

    def fill_up(path, text):
        if path.name == "index.html":
            raise OSError(28, "No space left on device")
        write_file(path, text)

    monkeypatch.setattr(folder, "write_atomically", fill_up)
    with pytest.raises(UsageError, match="No space left"):
        write(tmp_path, "second")
    assert contents(tmp_path) == before


def test_ctrl_c_between_two_files_waits_for_the_third(tmp_path, monkeypatch):
    write(tmp_path, "first")
    replace = Path.replace

    def interrupted(draft, target):
        replace(draft, target)
        if target == tmp_path / "report.json":
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(Path, "replace", interrupted)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            write(tmp_path, "second")
    finally:
        signal.signal(signal.SIGINT, previous)
    assert ["second" in text for text in contents(tmp_path).values()] == [True] * 3
