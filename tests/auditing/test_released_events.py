"""Events that the first release wrote count the outcomes that they counted then.

released_events.json holds, for each of `RELEASES`, the event of a witness from that release and some scores
that sum over a whole output, each with the values that the release gave it on `outcomes_of`.
"""

import json
import random
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

from madp_audit.auditing.attacks import score_from_json
from madp_audit.auditing.outcomes import Outcomes


class Model:
    def __init__(self, weight, bias):
        self.weight, self._bias = weight, bias

    def __array__(self, dtype=None, copy=None):
        return np.array([self.weight, self._bias])


def shuffled_keys(x, source):
    keys = sorted("bcdefghijkl", key=lambda _: source.random())
    keys.insert(9 if x else 2, "a")
    return dict.fromkeys(keys, 1)


RELEASES = {
    "numbers in text": lambda x, source: (
        f"{source.random():.2f}, n={source.random():.3f}, {x + source.random():.2f}"
    ),
    "character": lambda x, source: f"{int(source.random() * 90) + 10}{'ab'[x]}{source.random():.40f}",
    "label": lambda x, source: "aab"[x + (source.random() < 0.5)],
    "long integer": lambda x, source: (int(source.random() * 2**50) + 2**50 << 100) + x,
    "integers in a list": lambda x, source: [2**70 + int(source.random() * 3), x + source.random()],
    "fraction": lambda x, source: [Fraction(3 * x + int(source.random() * 3), 7), Decimal(1) / 3],
    "long message": lambda x, source: ValueError("a" * 600) if source.random() < 0.1 + 0.8 * x else None,
    "order of keys": shuffled_keys,
    "array protocol": lambda x, source: Model(x + source.random(), source.random()),
}


def outcomes_of(name):
    source = random.Random(0)
    return Outcomes.from_values(RELEASES[name](x, source) for x in (0, 1) * 3)


@pytest.mark.parametrize("name", RELEASES)
def test_a_stored_score_gives_what_it_gave(name):
    stored = json.loads(Path(__file__).with_name("released_events.json").read_text())[name]
    assert stored
    for document, values in stored:
        score = score_from_json(document, None, (0, 1))
        np.testing.assert_allclose(score(outcomes_of(name)), np.array(values, dtype=float), rtol=1e-12)
        assert score.to_json() == document
