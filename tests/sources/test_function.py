import ctypes
import functools
import os
import pickle
import sys
import threading
import time

import numpy as np
import pandas as pd
import pytest

from madp_audit.auditing.outcomes import Outcomes
from madp_audit.errors import TargetError, UsageError
from madp_audit.parallel import open_pool
from madp_audit.parallel.packing import pack
from madp_audit.sources import BatchRaised, make_target


def numbers(target, x, rng, size):
    return target.draw(x, rng, size).leaves.tolist()


def shifted(x, rng, size, aux):
    return x + aux + rng.random(size)


def test_rng_size_and_aux_are_passed_only_to_those_who_take_them(rng):
    assert numbers(make_target(shifted, aux=10), 1, rng, 3) == list(11 + np.random.default_rng(0).random(3))
    assert numbers(make_target(lambda x, **options: len(options), aux=10), 1, rng, 2) == [0, 0]
    assert numbers(make_target(lambda x, aux=5: aux), 1, rng, 1) == [5]
    assert numbers(make_target(lambda size: size), 7, rng, 2) == [7, 7]
    assert numbers(make_target(functools.partial(lambda x, size: size, size=9)), 0, rng, 2) == [9, 9]


def test_exceptions_are_outcomes_and_the_first_traceback_is_kept(rng):
    calls = iter([lambda: 1 / 0, lambda: 1.0, lambda: sys.exit(3)])
    target = make_target(lambda x: next(calls)())
    outcomes = Outcomes.of(target.draw(0, rng, 3))
    assert outcomes.raised == 2
    assert outcomes.traceback.endswith("ZeroDivisionError: division by zero")


def test_a_generator_that_raises_midway_is_an_outcome(rng):
    assert Outcomes.of(make_target(lambda x: (1 / value for value in x)).draw([1, 0], rng, 2)).raised == 2


def test_ctrl_c_is_no_outcome(rng):
    def interrupted(x):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        make_target(interrupted).draw(0, rng, 1)


@pytest.mark.parametrize(
    ("x", "part"),
    [
        ([1], lambda x: x),
        (np.ones(1), lambda x: x),
        ({0: 1}, lambda x: x),
        (([1],), lambda x: x[0]),
        ({"a": [1], "f": lambda: 0}, lambda x: x["a"]),
        (pd.Series([1]), lambda x: x),
    ],
)
def test_each_call_gets_its_own_input(x, part, rng):
    def increment(x):
        part(x)[0] += 1
        return part(x)[0]

    assert numbers(make_target(increment), x, rng, 3) == [2, 2, 2]
    assert part(x)[0] == 1


def test_a_reused_buffer_does_not_change_earlier_draws(rng):
    buffer = np.zeros(2)
    assert numbers(make_target(lambda x: buffer.__iadd__(1)), 0, rng, 2) == [1, 1, 2, 2]
    batched = make_target(lambda x, size: buffer.__iadd__(1))
    first = Outcomes.of(batched.draw(0, rng, 2))
    batched.draw(0, rng, 2)
    assert first.leaves.tolist() == [3, 3]


@pytest.mark.parametrize("result", [[0.0] * 2, np.zeros((4, 3)), 0.5, np.array(0.5), "abc", None])
def test_a_batch_of_the_wrong_size_is_an_error(result, rng):
    with pytest.raises(TargetError, match="for size=3 it returned"):
        make_target(lambda x, size: result).draw(0, rng, 3)


def test_a_batch_that_raises_can_be_drawn_one_at_a_time(rng):
    def fragile(x, rng, size):
        values = rng.random(size)
        if (values < 0.25).any():
            raise OverflowError
        return values

    target = make_target(fragile)
    with pytest.raises(BatchRaised, match="OverflowError"):
        target.draw(0, rng, 400)
    outcomes = Outcomes.of(pickle.loads(pack(target)).draw(0, rng, 400, singly=True))
    assert 55 < outcomes.raised < 145
    assert "OverflowError" in outcomes.traceback


def test_prints_go_to_stderr(rng, capfd):
    make_target(lambda x: print("python") or os.write(1, b"native\n")).draw(0, rng, 1)
    print("ours")
    assert capfd.readouterr() == ("ours\n", "python\nnative\n")


def test_what_the_c_library_buffers_goes_to_stderr_too(rng, capfd):
    libc = ctypes.CDLL(None)
    make_target(lambda x: libc.printf(b"buffered")).draw(0, rng, 1)
    libc.fflush(None)
    assert capfd.readouterr() == ("", "buffered")


def test_the_timeout_is_for_one_call(rng):
    assert len(Outcomes.of(make_target(time.sleep, timeout=0.5).draw(0.02, rng, 35))) == 35
    with pytest.raises(TargetError, match="sleep gave no answer"):
        make_target(time.sleep, timeout=0.05).draw(30, rng, 1)


def test_a_target_says_whether_it_can_be_copied_to_workers(rng):
    lock = threading.Lock()
    assert make_target(shifted).travels
    assert make_target(lambda x: np.random.default_rng().random()).travels
    assert not make_target(lambda x: lock).travels
    assert not make_target(lambda x: rng.random()).travels


@pytest.mark.slow
def test_the_fingerprint_follows_captured_values_and_aux():
    def fingerprint(scale, aux=None):
        return make_target(lambda x: x * scale, aux=aux).fingerprint()

    assert fingerprint(1) == fingerprint(1)
    assert len({fingerprint(1), fingerprint(2), fingerprint(1, aux=[0])}) == 3


def test_a_plain_function_can_be_named_for_replay(rng):
    assert numbers(make_target(make_target(shifted).spec, aux=0), 0, rng, 2)
    assert make_target(lambda x: x).spec is None


def test_a_named_target_loads_once_and_only_where_it_draws(write, rng):
    write(
        "mech.py",
        "import itertools\nopen('loads', 'a').write('x')\nn = itertools.count()\nf = lambda x: next(n)",
    )
    target = make_target("mech.py:f")
    assert target.travels
    assert target.fingerprint()
    assert not os.path.exists("loads")
    with open_pool(workers=1) as pool:
        drawn = [next(pool.map(lambda size, t=target: numbers(t, 0, rng, size), [size])) for size in (1, 2)]
    assert drawn == [[0], [1, 2]]
    assert os.path.getsize("loads") == 1


@pytest.mark.parametrize("spec", ["kit/noise.py:Box.f", "kit.noise:Box.f"])
def test_files_and_modules_find_their_neighbours(spec, write, rng, monkeypatch):
    write("kit/__init__.py", "")
    write("kit/constants.py", "SCALE = 3")
    write(
        "kit/noise.py", "from .constants import SCALE\nclass Box:\n    f = staticmethod(lambda x: SCALE * x)"
    )
    before = make_target(spec).fingerprint()
    assert numbers(make_target(spec), 2, rng, 1) == [6]
    for name in [name for name in sys.modules if name.partition(".")[0] == "kit"]:
        del sys.modules[name]
    assert make_target(spec).fingerprint() == before
    write("kit/constants.py", "SCALE = 4")
    assert make_target(spec).fingerprint() != before


def test_an_edited_file_is_read_again(write, rng):
    for value in (1, 2):
        write("random.py", f"def f(x): return {value}")
        assert numbers(make_target("random.py:f"), 0, rng, 1) == [value]


@pytest.mark.parametrize(
    ("source", "spec", "message"),
    [
        ("", "absent.py:f", "no such file"),
        ("", "m.py", "file.py:function"),
        ("", "absent_module:f", "No module named 'absent_module'"),
        ("def noisy(x): ...", "m.py:noisey", "did you mean 'noisy'"),
        ("f = 1", "m.py:f", "cannot be called"),
        ("def f(:", "m.py:f", "SyntaxError"),
        ("\nraise SystemExit(0)", "m.py:f", r"SystemExit: 0 \(m.py, line 2\)"),
    ],
)
def test_a_target_that_does_not_load_gets_one_line(source, spec, message, write, rng):
    write("m.py", source)
    with pytest.raises(UsageError, match=message) as caught:
        make_target(spec).draw(0, rng, 1)
    assert "\n" not in str(caught.value)
