"""Matching outcomes with a list of declared values."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from madp_audit.auditing.outcomes.batch import Outcomes
from madp_audit.auditing.outcomes.forms import numeric_shape, untyped_form
from madp_audit.auditing.outcomes.hashing import Hashes, outcome_hashes
from madp_audit.sources.flatten import base_form

UNDECLARED = -1


class Alphabet:
    """Numbers match by value, so True is 1 and an array is a list. Anything else must match exactly."""

    def __init__(self, values: Sequence[Any]) -> None:
        outcomes = Outcomes.from_values(values)
        self._places = {loose_key(outcomes, row): row for row in range(len(outcomes))}
        self.size = len(outcomes)

    def match(self, outcomes: Outcomes) -> tuple[NDArray[np.intp], Hashes]:
        """Each outcome's place among the values or UNDECLARED, and the hash of its exact form and bits."""
        hashes = outcome_hashes(outcomes)
        _, examples, which = np.unique(hashes, return_index=True, return_inverse=True)
        places = [self._places.get(loose_key(outcomes, row), UNDECLARED) for row in examples.tolist()]
        return np.array(places, dtype=np.intp)[which], hashes


def loose_key(outcomes: Outcomes, row: int) -> tuple[Any, bytes]:
    if (
        outcomes.has_extras
        and numeric_shape(base_form(outcomes.forms[outcomes.form_of_row[row]])) is not None
    ):
        outcomes = outcomes.base  # a fraction matches the float nearest to it
    form, start = outcomes.forms[outcomes.form_of_row[row]], outcomes.starts[row]
    return untyped_form(form), (outcomes.leaves[start : start + outcomes.widths[row]] + 0.0).tobytes()


def describe(outcomes: Outcomes, row: int) -> str:
    one = outcomes.take(np.array([row]))
    numbers = ", ".join(f"{value:.17g}" for value in one.leaves[:8]) + ", ..." * (len(one.leaves) > 8)
    return f"{one.layouts[0].text} {numbers}".strip()
