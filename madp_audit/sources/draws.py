"""What a source gives: a batch of outputs, each split into its form and its numbers."""

from __future__ import annotations

from array import array
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from madp_audit.errors import TargetError, UsageError
from madp_audit.sources.flatten import (
    ARRAY_KINDS,
    EXACT_INTEGERS,
    AttackFailed,
    OutcomeTooLarge,
    decode,
    flatten,
    require_size,
)

Attack = Callable[[Any], Any]


@dataclass
class Draws:
    """Outputs as `flatten` reads them: the distinct forms, each row's form, and all their numbers in a row.

    typed: false if they came in an array or a table, where one row can change the type of all.
    traceback: of an exception that the target has raised in this process.
    decoded: what the user's attack returned for each row.
    """

    forms: list[Any]
    form_of_row: NDArray[np.intp]
    leaves: NDArray[np.float64]
    typed: bool = True
    traceback: str | None = None
    decoded: Draws | None = None

    @classmethod
    def from_values(cls, values: Iterable[Any], attack: Attack | None = None) -> Draws:
        """Each value is read before the next is asked for, so a target may reuse its buffer."""
        try:
            if attack is None:
                return cls._collect(("float", (v,)) if type(v) is float else flatten(v) for v in values)
            both = [(flatten(value), decode(attack, value)) for value in values]
        except OutcomeTooLarge as error:
            raise TargetError(str(error)) from None
        except AttackFailed as error:
            raise UsageError(str(error)) from error.__cause__
        draws = cls._collect(own for own, _ in both)
        draws.decoded = cls._collect(decoded for _, decoded in both)
        return draws

    @classmethod
    def from_flat(cls, flattened: Iterable[tuple[Any, Sequence[float]]]) -> Draws:
        """From the results of `flatten`, also after a trip through JSON."""
        return cls._collect((_as_tuples(form), leaves) for form, leaves in flattened)

    @classmethod
    def from_array(cls, rows: NDArray[Any], attack: Attack | None = None) -> Draws:
        """Outputs along axis 0. The same as `from_values`, and without an attack far quicker."""
        kind = ARRAY_KINDS.get(rows.dtype.kind)
        plain = kind is not None and rows.size and not np.ma.isMaskedArray(rows) and attack is None
        if not plain or (kind == "int" and max(-int(rows.min()), int(rows.max())) > EXACT_INTEGERS):
            return cls.from_values(rows, attack)
        try:
            require_size(rows.size // len(rows))
        except OutcomeTooLarge as error:
            raise TargetError(str(error)) from None
        form: Any = kind if rows.ndim == 1 else ("array", kind, rows.shape[1:], rows.dtype.name)
        # A copy, because the target may write its next batch into the same buffer.
        leaves = np.array(rows, dtype=np.float64, order="C").ravel()
        return cls([form], np.broadcast_to(np.intp(0), len(rows)), leaves)

    @classmethod
    def _collect(cls, flattened: Iterable[tuple[Any, Sequence[float]]]) -> Draws:
        numbering: dict[Any, int] = {}
        rows = []
        leaves = array("d")
        for form, numbers in flattened:
            rows.append(numbering.setdefault(form, len(numbering)))
            leaves.extend(numbers)
        return cls(list(numbering), np.array(rows, dtype=np.intp), np.frombuffer(leaves))


def _as_tuples(form: Any) -> Any:
    return tuple(map(_as_tuples, form)) if isinstance(form, list | tuple) else form
