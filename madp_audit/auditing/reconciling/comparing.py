"""The differences between two surveyed logs that may be no leak, and how sure that is.

- Missing values. Examples: Empty, `nan`, `NA`, `null`, `None`, an absent key. Reconciled as: NaN, or no key.
- Types. Examples: `True`, `TRUE`, `yes`, `1`, `1.0`, `"1"`; bytes and text; the keys `1` and `"1"`, or `Sum`
  and `sum`. Reconciled as: Floats; text.
- Accents. Examples: `u-umlaut` as one character (NFC) and as two (NFD), in text and in keys. Reconciled as:
  NFC.
- Shapes. Examples: `x` and `[x]`; list, tuple and array; the order of keys. Reconciled as: `x`; lists; sorted
  keys.
- Precision. Examples: `%.2f` and `%.3f`, `%g` and `repr`, float32 and float64, int and float. Reconciled as:
  The coarser of the two, also for the float bits.

Different formats (CSV and `.npy`) or kinds of object (a list and an array) explain all but precision. Two
files explain a different word for a missing value. Arrays explain the types of their numbers, since one NaN
changes those for all rows. Files never tell `1` from `1.0`, nor a JSON number from the same in quotes.

What no writer does is never reconciled: missing values on one side only or at another rate, a type or shape
that a side has in only some of its rows, or one exact answer against noisy ones. Two lists that hold one
number throughout, as `1` and as `1.0`, differ too. Named fields on one side against bare numbers on the other
are refused.

The coarser writer may have rounded ties either way, or cut digits off. `violated` has to hold on each of
those readings, and if only cutting off saves the claim, the logs are refused.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Flag, auto

from madp_audit.auditing.reconciling.counters import Counts, counts, templates
from madp_audit.auditing.reconciling.precision import (
    Precision,
    Rounding,
    coarser,
    roundings,
    unequal_precisions,
)
from madp_audit.auditing.reconciling.survey import Field, FieldCounts, Survey, ValueKind
from madp_audit.errors import UsageError

_ABSENT = "an absent key"


class Edit(Flag):
    """What is done to one field on both sides."""

    NOTHING = 0
    MISSING = auto()  # every missing value becomes NaN
    OMIT = auto()  # a key goes if its value is missing
    NUMBERS = auto()  # truths, ints and numbers in text become floats
    DECODE = auto()
    COMPOSE = auto()  # accents join their letters
    CONTAINERS = auto()  # plain lists and dicts
    RENAME = auto()  # its key becomes text in lower case
    SORT = auto()
    UNWRAP = auto()  # a one-item sequence becomes its item
    MASK = auto()  # a number or a time becomes 0, and req-17 becomes req-#
    BLANK = auto()  # any value becomes 0, so that whether there is one is still audited
    REMOVE = auto()


COUNTERS = Edit.MASK | Edit.BLANK | Edit.REMOVE


@dataclass(frozen=True)
class Difference:
    """`words` follow the field's name in a note. It is `doubtful` if the mechanism may have caused it."""

    field: Field
    edit: Edit
    words: str
    doubtful: bool
    precision: Precision | None = None
    roundings: frozenset[Rounding] = frozenset()

    @property
    def is_counter(self) -> bool:
        return bool(self.edit & COUNTERS)


@dataclass(frozen=True)
class Writers:
    """What is known of how two logs came about.

    stated: the user says that different code wrote them.
    unlike: they have different formats, or are held in different kinds of object.
    files: both were read from files, where each writer has its own word for a missing value.
    typed: the audit tells 1 from 1.0 and a list from a tuple, as it does not in arrays.
    """

    names: tuple[str, str]
    stated: bool
    unlike: bool
    files: bool
    typed: bool

    def contrast(self, first: object, second: object) -> str:
        return f"{first} in {self.names[0]} against {second} in {self.names[1]}"


_EDITS = {
    ValueKind.WHOLE: Edit.NUMBERS,
    ValueKind.FRACTION: Edit.NUMBERS,
    ValueKind.TEXT: Edit.DECODE,
    ValueKind.ACCENTS: Edit.COMPOSE,
    ValueKind.SEQUENCE: Edit.CONTAINERS,
    ValueKind.RECORD: Edit.CONTAINERS,
    ValueKind.KEY: Edit.RENAME,
    ValueKind.ITEM: Edit.UNWRAP,
    ValueKind.GROUP: Edit.UNWRAP,
}


def differences(survey: Survey, writers: Writers) -> list[Difference]:
    """Raises UsageError if the outputs cannot be matched field by field."""
    _require_one_layout(survey.root, writers)
    leaves = [
        field for field in survey.fields if any(t.scalars + t.missing + t.objects for t in field.tallies)
    ]
    found = [each for field in leaves if not field.pooled for each in _counter(field)]
    # Some field is the output, however it looks.
    for doubtful in (True, False):
        if len({each.field for each in found}) == len(leaves):
            found = [each for each in found if each.doubtful != doubtful]
    for field in survey.fields:
        found += _missing(field, writers)
        if not any(each.field is field and each.edit is Edit.MASK for each in found):
            found += [*_spellings(field, writers), *_order(field, writers), *_digits(field, writers)]
    return [
        each if each.is_counter or not writers.stated else replace(each, doubtful=False) for each in found
    ]


def _require_one_layout(root: Field, writers: Writers) -> None:
    keys = sum(isinstance(place, str) for place in root.children)
    for side, (own, other) in enumerate((root.tallies, root.tallies[::-1])):
        plain = other.sequences or (keys == 1 and other.numbers.offered)
        if keys and own.records and plain and not (other.records or own.sequences or own.scalars):
            raise UsageError(
                f"the outputs in {writers.names[side]} have named fields and those in "
                f"{writers.names[1 - side]} have none. If the logs were written differently, save both with "
                "the same columns; if the mechanism's output has another shape on each input, that is a leak"
            )


def _counter(field: Field) -> Iterator[Difference]:
    filled = [tally for tally in field.tallies if tally.count]
    verdicts = [counts(tally, field.key) for tally in filled]
    if not min(verdicts):
        return
    sure = min(verdicts) is Counts.SURELY
    words = f"{'is' if sure else 'may be'} a counter, an id or a timestamp"
    if len(filled) == 1:
        if field.key:
            yield Difference(field, Edit.REMOVE, f"{words} that only one log has", doubtful=True)
        return
    yield Difference(field, Edit.MASK if sure else Edit.BLANK, words, doubtful=not sure)
    first, second = map(templates, filled)
    if (
        sure
        and first.isdisjoint(second)
        and any(t.texts.offered > t.count / 2 for t in filled)
        and first | second
    ):
        yield Difference(field, Edit.BLANK, "is a counter with other text around it in each log", True)


def _missing(field: Field, writers: Writers) -> Iterator[Difference]:
    first, second = spellings = [set(tally.spellings[ValueKind.MISSING]) for tally in field.tallies]
    bare = field.parent is None and not field.has_keys  # then {} is a run without a row
    for side, own in enumerate(spellings):
        own.update([_ABSENT] if field.absent(side) or (bare and field.tallies[side].records) else [])
    has_values = [tally.count > tally.missing + bare * tally.records for tally in field.tallies]
    # Where keys are all that is released, a key with None is not the same as no key.
    if not first or not second or first == second or (_ABSENT in first & second and not any(has_values)):
        return
    explained = all(has_values) and (writers.unlike or (writers.files and first.isdisjoint(second)))
    edit = Edit.MISSING | Edit.OMIT if _ABSENT in first | second else Edit.MISSING
    yield Difference(field, edit, _written(ValueKind.MISSING, first, second, writers), not explained)


def _spellings(field: Field, writers: Writers) -> Iterator[Difference]:
    for kind, edit in _EDITS.items():
        first, second = (tally.spellings[kind] for tally in field.tallies)
        if not first or not second or first == second:
            continue
        if kind is ValueKind.KEY and len(first) + len(second) > 2:
            continue  # keys that one side tells apart
        types = {"int", "float", "bool"}
        # One writer has one spelling, so a side that also has the other's shows the mechanism's own choice.
        # But a format may lack a type, and text spells some numbers in one style only.
        lossy = writers.unlike or writers.stated or not (first | second) & types
        if first & second and not (edit is Edit.NUMBERS and lossy):
            continue
        if not writers.typed and _ignored_in_arrays(kind, first | second):
            yield Difference(field, Edit.NOTHING, _written(kind, first, second, writers), doubtful=False)
        elif not (first | second == {"int", "float"} and not lossy and _is_the_one_constant(field)):
            yield Difference(field, edit, _written(kind, first, second, writers), not writers.unlike)


def _ignored_in_arrays(kind: ValueKind, spellings: set[str]) -> bool:
    if kind is ValueKind.SEQUENCE:
        return all(each in ("list", "tuple") or each.endswith("array") for each in spellings)
    return spellings <= {"int", "float", "bool"}


def _is_the_one_constant(field: Field) -> bool:
    """Whether every output is the same number, so that its type is all that the mechanism releases."""
    values = {value for tally in field.tallies for value in tally.numbers.values.tolist()}
    return field.parent is None and len(values) == 1


def _written(kind: ValueKind, first: set[str], second: set[str], writers: Writers) -> str:
    return (
        f"has {kind.value} written as {writers.contrast(*(' or '.join(sorted(s)) for s in (first, second)))}"
    )


def _order(field: Field, writers: Writers) -> Iterator[Difference]:
    first, second = (tally.orders for tally in field.tallies)
    shared = [(first[keys], second[keys]) for keys in first.keys() & second.keys()]
    if all(len(one) == len(other) == 1 for one, other in shared) and any(a != b for a, b in shared):
        yield Difference(field, Edit.SORT, "has its keys in another order in each log", not writers.unlike)


def _digits(field: Field, writers: Writers) -> Iterator[Difference]:
    first, second = field.tallies
    if precisions := unequal_precisions(field.tallies):
        common = coarser(field.tallies, *precisions)
        words = f"has {writers.contrast(*precisions)}, so both were rounded to {common}"
        yield Difference(
            field, Edit.NUMBERS, words, True, common, frozenset(roundings(field.tallies, common))
        )
    elif _drops_the_sign_of_zero(first, second) or _drops_the_sign_of_zero(second, first):
        zeros = [{"-0" if tally.negative_zero else "0"} for tally in field.tallies]
        words = _written(ValueKind.WHOLE, zeros[0], zeros[1], writers)
        yield Difference(field, Edit.NUMBERS, words, not writers.unlike, Precision())


def _drops_the_sign_of_zero(own: FieldCounts, other: FieldCounts) -> bool:
    """No int is -0.0, which is what a small negative float is rounded to."""
    return bool(
        own.zeros and other.negative_zero and not (own.negative_zero or own.spellings[ValueKind.FRACTION])
    )
