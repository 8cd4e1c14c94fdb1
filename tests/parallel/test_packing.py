import importlib.util
import subprocess
import sys

from madp_audit.parallel.packing import pack


def test_a_file_that_was_loaded_under_the_name_of_an_installed_package_travels(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text("def answer():\n    return 42\n")
    spec = importlib.util.spec_from_file_location("json.mine", tmp_path / "mine.py")
    monkeypatch.setitem(sys.modules, spec.name, module := importlib.util.module_from_spec(spec))
    spec.loader.exec_module(module)
    load = "import pickle, sys; print(pickle.load(sys.stdin.buffer)())"
    assert subprocess.check_output([sys.executable, "-c", load], input=pack(module.answer)).strip() == b"42"
