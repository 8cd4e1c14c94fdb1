import sys
import venv
from contextlib import closing

import numpy as np
import psutil
import pytest

from madp_audit.auditing.outcomes import Outcomes
from madp_audit.errors import TargetError, UsageError
from madp_audit.sources import BatchRaised, make_target


@pytest.fixture(scope="module")
def bare_python(tmp_path_factory):
    """An interpreter with nothing installed."""
    folder = tmp_path_factory.mktemp("bare")
    venv.create(folder, symlinks=True)
    return folder / "bin" / "python"


def test_outcomes_are_the_same_as_in_this_process(bare_python, write, rng, capfd):
    write(
        "m.py",
        """
        import itertools
        print("loading")
        turn = itertools.cycle(range(4))
        def f(x, aux):
            x["items"].append(aux)
            return [lambda: x, lambda: {1, 2}, lambda: (None, -0.0, 2**70), lambda: 1 / 0][next(turn)]()
        """,
    )
    x = {"items": [b"\x02", float("nan")], 3: ("a",)}
    with closing(make_target("m.py:f", aux=0.1, python=bare_python)) as target:
        there = Outcomes.of(target.draw(x, rng, 8))
        assert (target.seedable, target.batched, target.function) == (False, False, None)
    here = Outcomes.of(make_target("m.py:f", aux=0.1).draw(x, rng, 8))
    assert there.forms == here.forms
    assert there.form_of_row.tolist() == here.form_of_row.tolist()
    assert there.leaves.tobytes() == here.leaves.tobytes()
    assert "ZeroDivisionError" in there.traceback
    assert capfd.readouterr().out == ""


def test_a_batched_target_is_seeded_and_may_raise(write):
    write("m.py", "def f(x, rng, size): return 1 / x + rng.random((size, 2), dtype='f4')")
    with closing(make_target("m.py:f", python=sys.executable)) as target:
        one, same, other = (Outcomes.of(target.draw(1, np.random.default_rng(s), 5)).grid for s in (0, 0, 1))
        with pytest.raises(BatchRaised, match="ZeroDivisionError"):
            target.draw(0, np.random.default_rng(0), 5)
        assert Outcomes.of(target.draw(0, np.random.default_rng(0), 5, singly=True)).raised == 5
    assert one.shape == (5, 2)
    assert one.tolist() == same.tolist() != other.tolist()


@pytest.mark.parametrize(
    ("source", "error", "message"),
    [
        ("import madp_audit", UsageError, "No module named 'madp_audit'"),
        ("def f(x, rng): ...", UsageError, "needs numpy"),
        ("import os\nf = os._exit", TargetError, "exited with status 0"),
        ("import time\ndef f(x): time.sleep(600)", TargetError, "no answer within 0.3 s"),
        ("def f(x, size): return [0]", TargetError, "for size=2 it returned 1"),
        ("def f(x): return 'a' * 2**21", TargetError, "past the limit"),
    ],
)
def test_failures_are_named_and_leave_no_process(
    source, error, message, bare_python, write, rng, monkeypatch
):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    write("m.py", source)
    before = set(psutil.Process().children())
    with pytest.raises(error, match=message):
        make_target("m.py:f", python=bare_python, timeout=0.3 if "sleep" in source else None).draw(0, rng, 2)
    assert set(psutil.Process().children()) <= before


def test_a_missing_interpreter_or_a_nameless_function_is_refused(write):
    with pytest.raises(UsageError, match="no such file"):
        make_target("math:sqrt", python="./absent/python")
    with pytest.raises(UsageError, match=r"file\.py:function"):
        make_target(lambda x: x, python=sys.executable)


def test_numbers_are_read_alike_whatever_else_their_array_holds(write, rng):
    write("m.py", "import numpy as np\ndef f(x, size): return np.array([1] * (size - 1) + [x])")
    with closing(make_target("m.py:f", python=sys.executable)) as target:
        plain, mixed = (Outcomes.of(target.draw(last, rng, 3)) for last in (2, None))
    assert mixed.forms == [*plain.forms, "None"]
