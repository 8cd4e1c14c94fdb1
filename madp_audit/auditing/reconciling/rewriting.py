"""One function of an output, applied to both logs, that removes the differences between their writers."""

import copy
import math
import random
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from numbers import Integral
from typing import Any

import numpy as np

from madp_audit.auditing.reconciling import text
from madp_audit.auditing.reconciling.comparing import COUNTERS, Difference, Edit
from madp_audit.auditing.reconciling.parts import (
    attributes,
    is_missing,
    is_number,
    is_sequence,
    opened,
    place_of,
)
from madp_audit.auditing.reconciling.precision import Rounding
from madp_audit.auditing.reconciling.survey import MOST_FIELDS, Field, ValueKind
from madp_audit.errors import UsageError


def rewritten(
    chunks: Iterable[Any], root: Field, found: Sequence[Difference], rounding: Rounding, seed: int
) -> Iterator[Any]:
    """The chunks without the differences. The same `seed` breaks ties in rounding in the same way."""
    rewrite = _Rewrite(root, found, rounding, random.Random(seed), [])
    for chunk in chunks:
        outputs = [rewrite(output) for output in (chunk.tolist() if isinstance(chunk, np.ndarray) else chunk)]
        # An array of floats is read exactly as the list would be, only faster.
        yield np.array(outputs) if set(map(type, outputs)) == {float} else outputs


def _is_long(number: Any) -> bool:
    return isinstance(number, Integral) and abs(int(number)) > 2**53


class _Rewrite:
    """The edits of one field, and of those within it that have any."""

    def __init__(
        self,
        field: Field,
        found: Sequence[Difference],
        how: Rounding,
        coin: random.Random,
        copying: list[Any],
    ) -> None:
        self._field, self._how, self._coin = field, how, coin
        self._copying = copying  # the copied objects around the value at hand, shared by all fields
        edits, self._precision = Edit.NOTHING, None
        within: defaultdict[Field, list[Difference]] = defaultdict(list)
        for difference in found:
            if (step := difference.field) is field:
                edits, self._precision = edits | difference.edit, difference.precision or self._precision
                continue
            while step.parent is not None and step.parent is not field:
                step = step.parent
            within[step].append(difference)
        self._edits = {edit for edit in Edit if edit & edits}
        self._children = {child: _Rewrite(child, own, how, coin, copying) for child, own in within.items()}
        self._leaves_floats = not edits & (Edit.BLANK | Edit.MASK | Edit.MISSING) and self._precision is None
        self._opens_text = bool(self._children or edits & (Edit.CONTAINERS | Edit.UNWRAP | Edit.SORT))
        # A rebuilt container is a plain one, which must not hide that its type varies.
        first, second = (tally.spellings for tally in field.tallies)
        self._names_type = any(
            len(first[k] | second[k]) > 1 for k in (ValueKind.SEQUENCE, ValueKind.RECORD)
        ) and not any(
            each.field is field and each.edit in (Edit.CONTAINERS, Edit.UNWRAP, Edit.NOTHING)
            for each in found
        )
        self._zeroes_floats = bool(edits & COUNTERS)
        self._sorts = Edit.SORT in edits
        self._within = lru_cache(maxsize=MOST_FIELDS)(self._rewrite_of)
        self._renames = Edit.RENAME in edits
        self._may_go = bool(edits & (Edit.OMIT | Edit.REMOVE))

    def __call__(self, value: Any) -> Any:
        if type(value) is float:
            if self._zeroes_floats and value == value:
                return 0
            return value if self._leaves_floats else self._scalar(value)
        if type(value) is dict and not self._names_type:
            return self._record(value)
        held = opened(value) if self._opens_text else value
        if isinstance(held, dict | Mapping):
            plain = self._record(held)
        elif is_sequence(held):
            plain = self._sequence(held)
        elif self._children and (stored := attributes(value)):
            return self._object(value, stored)
        else:
            return self._scalar(value)
        return {f"{type(value).__name__}{getattr(value, 'dtype', '')}": plain} if self._names_type else plain

    def _rewrite_of(self, place: str | int | None) -> "_Rewrite | None":
        child = self._field.child(place)
        return self._children.get(child) if child else None

    def _record(self, record: Mapping[Any, Any]) -> Any:
        if not record and Edit.OMIT in self._edits and not self._field.has_keys:
            return math.nan
        items = {}
        for key, value in record.items():
            if (inner := self._within(str(key))) is None:
                items[key] = value
            elif not (inner._may_go and (Edit.REMOVE in inner._edits or is_missing(value))):
                items[text.folded(key) if inner._renames else key] = inner(value)
        if self._sorts:
            return {key: items[key] for key in sorted(items, key=text.folded)}
        return items

    def _object(self, value: Any, stored: dict[str, Any]) -> Any:
        """A copy with its attributes rewritten, so that its class and properties are still audited."""
        if not self._copying:
            # The copy is deep, as a part may lead back to the whole. Private parts may be a whole data set.
            shared = {
                id(item): item
                for name, item in getattr(value, "__dict__", {}).items()
                if name not in stored and item is not value
            }
            try:
                value = copy.deepcopy(value, shared)
            except (TypeError, copy.Error) as error:
                raise UsageError(
                    f"{self._field.name} cannot be copied to leave out a counter or to reconcile it "
                    f"({error}); give its attributes as a dict"
                ) from error
        self._copying.append(value)
        for name, item in attributes(value).items():
            if inner := self._within(name):
                object.__setattr__(value, name, inner(item))  # also if it is frozen
        return self._copying.pop()

    def _sequence(self, sequence: Any) -> Any:
        items = sequence.tolist() if isinstance(sequence, np.ndarray) else list(sequence)
        if len(items) == 1:
            items = [self(items[0])]
            if Edit.UNWRAP in self._edits:
                return items[0]
        elif self._children:
            inners = (self._within(place_of(index, len(items))) for index in range(len(items)))
            items = [inner(item) if inner else item for inner, item in zip(inners, items, strict=True)]
        return items

    def _scalar(self, value: Any) -> Any:
        edits = self._edits
        if value != value if type(value) is float else is_missing(value):
            return math.nan if Edit.MISSING in edits else value
        if Edit.BLANK in edits or Edit.REMOVE in edits:
            return 0
        if isinstance(value, bytes) and Edit.DECODE in edits:
            value = value.decode(errors="backslashreplace")
        if isinstance(value, str) and Edit.COMPOSE in edits:
            value = text.composed(value)
        if Edit.MASK in edits:
            return 0 if is_number(value) else text.masked(value)
        if Edit.NUMBERS not in edits:
            return value
        number = text.meaning(value)[0] if isinstance(value, str) else value
        # A whole number that no float holds keeps its low digits.
        if type(number) is not float and (not is_number(number) or _is_long(number)):
            return number
        if self._precision is None:
            return float(number)
        return self._precision.rounded(float(number), self._how, self._coin)
