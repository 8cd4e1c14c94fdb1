"""Annotations are lazy from Python 3.14, and may name what does not exist when the code runs."""

import pickle
import sys

import pytest

from madp_audit.parallel.packing import pack
from madp_audit.sources.calling import Caller
from madp_audit.sources.loading import load_function

TYPED = """
import threading
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from elsewhere import Generator, Number

unpicklable = threading.Lock()

def function(x: Number, rng: Generator, *, aux: Number = 0, again: bool = True) -> Number:
    return function(x, rng, aux=aux, again=False) if again else x + aux

@dataclass
class Shift:
    by: Number

    def __call__(self, x: Number, rng: Generator, aux: Number = 0) -> Number:
        return x + aux + self.by

instance = Shift(0)
"""


@pytest.mark.parametrize("name", ["function", "instance"])
def test_annotations_that_only_a_type_checker_knows_are_never_evaluated(write, rng, name):
    write("typed.py", "from __future__ import annotations" * (sys.version_info < (3, 14)) + TYPED)
    caller = Caller(pickle.loads(pack(load_function(f"typed.py:{name}", "."))), 10)
    assert caller.seedable
    assert list(caller.singles(1, rng, 1, lambda: None)) == [11]
