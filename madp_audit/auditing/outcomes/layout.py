"""The named columns that one form has."""

import hashlib
import itertools
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from sys import intern
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from madp_audit.auditing.outcomes.text import NUMBER
from madp_audit.sources.flatten import LONG_ARRAY, MAX_SEARCHED

_NAMED_NUMBER = re.compile(rf"""\b([A-Za-z_]\w{{0,40}})["']?\s?[:=]\s?({NUMBER.pattern})""")
_ITEM = re.compile(r"(.+)\[(\d+(?:, \d+)*)]", re.DOTALL)
_NUMBER_FORMS = ("float", "int", "bool", "number")
_ROW_NUMBER = re.compile(r"(?<=\[)\d+(?=[],])")
# Only this much has columns of its own, which stored events name. The scores of parts reach all the rest.
NUMBERS_NAMED = 32
_CHARACTERS_NAMED = 32
_KEYWORDS_NAMED = 64
_KEYS_ORDERED = 8
_ENTRIES_BY_PLACE = 3
_LONGEST_NAME = 160
NUMBERS_KEPT = 256


class Span(NamedTuple):
    """Which of an outcome's leaves and strings lie within one container, and its keys if it has any."""

    leaves: range
    strings: range
    keys: list[str]


class Array(NamedTuple):
    """Leaves in a row that have a shape: an array, nested lists, or with `stack` a container of arrays."""

    start: int
    shape: tuple[int, ...]
    stack: bool = False


@dataclass
class Layout:
    """Where each column comes from: a position among the leaves, or the form itself.

    An alias is a second name for a position. A fact is a statement that is true of the form; as a column
    it is 1 where true and missing elsewhere. `strings` has all the texts and keys in reading order, and
    `extras` the leaves that the base form lacks.

    In a very wide form, the items of long arrays are too many to list in `positions`. Those arrays are in
    `unlisted`, under each of their names, and `position` finds their items.
    """

    positions: dict[str, int] = field(default_factory=dict)
    aliases: dict[str, int] = field(default_factory=dict)
    constants: dict[str, float] = field(default_factory=dict)
    facts: set[str] = field(default_factory=set)
    texts: dict[str, str] = field(default_factory=dict)
    strings: list[str] = field(default_factory=list)
    spans: dict[str, Span] = field(default_factory=dict)
    arrays: dict[str, Array] = field(default_factory=dict)
    unlisted: dict[str, Array] = field(default_factory=dict)
    lists_all: bool = False
    extras: list[slice] = field(default_factory=list)
    digits: set[str] = field(default_factory=set)
    width: int = 0
    has_floats: bool = False
    text: str = ""
    _numbers: dict[str, NDArray[np.float64]] = field(default_factory=dict)

    @cached_property
    def characters(self) -> int:
        return sum(map(len, self.strings))

    @cached_property
    def unlisted_width(self) -> int:
        """How many leaves are items of unlisted arrays."""
        return sum(math.prod(array.shape) for array in set(self.unlisted.values()))

    def position(self, name: str) -> int:
        """The position of an item of an unlisted array, or -1 if the name is of none."""
        match = _ITEM.fullmatch(name)
        if not match or match[1] not in self.unlisted:
            return -1
        array, index = self.unlisted[match[1]], tuple(map(int, match[2].split(", ")))
        if len(index) != len(array.shape) or any(
            i >= size for i, size in zip(index, array.shape, strict=True)
        ):
            return -1
        return array.start + int(np.ravel_multi_index(index, array.shape))

    def first_numbers(self, text: str) -> NDArray[np.float64]:
        """The first numbers written in one of the form's texts. Many scores ask, so they are kept."""
        if text not in self._numbers:
            matches = itertools.islice(NUMBER.finditer(text), NUMBERS_KEPT)
            self._numbers[text] = np.array([float(match[0]) for match in matches])
        return self._numbers[text]

    @cached_property
    def rows(self) -> list[dict[str, int | str]]:
        """The form as a table: in each row, the position or the text of each field.

        The first index in a name is the row's number, so y[3]['age'] and y['age'][3] are both in row 3.
        """
        rows: dict[str, dict[str, int | str]] = {}
        cells: dict[str, int | str] = {**self.positions, **self.texts}
        for path, array in self.unlisted.items():
            if path in self.arrays:
                cells.update(zip(_item_names(path, array.shape), itertools.count(array.start)))
        for name, cell in cells.items():
            if name not in self.digits and (index := _ROW_NUMBER.search(name)):
                rows.setdefault(index[0], {})[f"{name[: index.start()]}*{name[index.end() :]}"] = cell
        return list(rows.values())


@lru_cache(maxsize=4096)
def layout_of(form: Any) -> Layout:
    layout = Layout()
    layout.text = _shorten(_visit(form, "y", layout))
    if layout.unlisted and layout.width <= MAX_SEARCHED:
        layout = Layout(lists_all=True, text=layout.text)
        _visit(form, "y", layout)
    if layout.extras or form[0] == "object":
        keys = layout.spans["y"].keys if "y" in layout.spans else []
        layout.spans["y"] = Span(range(layout.width), range(len(layout.strings)), keys)
    return layout


def _shorten(text: str) -> str:
    if len(text) <= _LONGEST_NAME:
        return text
    digest = hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:12]
    return f"{text[: _LONGEST_NAME - 20]}...#{digest}"


def _add_leaf(path: str, kind: str, layout: Layout) -> None:
    layout.positions[path] = layout.width
    layout.width += 1
    layout.has_floats |= kind == "float"


def _visit(form: Any, path: str, layout: Layout) -> str:
    """Add the columns under `path`, and return the form in words."""
    if isinstance(form, str):
        kind = {"None": "is None", "number": "is numeric"}.get(form, f"has type {form}")
        layout.facts.add(f"{path} {kind}")
        if form != "None":
            _add_leaf(path, form, layout)
        if form == "bigint":
            _add_leaf(f"{path} % 2**32", form, layout)
        return form
    return _VISITORS[form[0]](*form[1:], path, layout)


def _text(value: str, path: str, layout: Layout) -> str:
    shown = _shorten(repr(value))
    layout.facts.update((f"{path} == {shown}", f"{path} has type str"))
    layout.constants[f"len({path})"] = len(value)
    layout.texts[path] = value
    layout.strings.append(value)
    for index, character in enumerate(value[:_CHARACTERS_NAMED]):
        layout.constants[intern(f"ord({path}[{index}])")] = ord(character)
    for index, number in enumerate(itertools.islice(NUMBER.finditer(value), NUMBERS_NAMED)):
        layout.constants[intern(f"number {index + 1} in {path}")] = float(number.group())
    # An id or a missing entry earlier in the text moves every later number to another place.
    seen: dict[str, int] = {}
    matches = _NAMED_NUMBER.finditer(value) if ":" in value or "=" in value else ()
    for name, digits in (match.groups() for match in itertools.islice(matches, _KEYWORDS_NAMED)):
        seen[name] = seen.get(name, 0) + 1
        label = repr(name) if seen[name] == 1 else f"occurrence {seen[name]} of {name!r}"
        layout.constants[intern(f"the number after {label} in {path}")] = float(digits)
    return shown


def _array(kind: str, shape: tuple[int, ...], dtype: str, path: str, layout: Layout) -> str:
    words = f"{dtype} array of shape {shape}"
    layout.facts.update((f"{path} has shape {shape}", f"{path} has dtype {dtype}"))
    layout.constants[f"len({path})"] = shape[0]
    size = math.prod(shape)
    layout.spans[path] = Span(range(layout.width, layout.width + size), range(0), [])
    if size:
        layout.arrays[path] = Array(layout.width, shape)
    if size < LONG_ARRAY or layout.lists_all:
        layout.positions.update(zip(_item_names(path, shape), itertools.count(layout.width)))
    else:
        layout.unlisted[path] = layout.arrays[path]
    layout.width += size
    layout.has_floats |= kind == "float" and bool(size)
    return words


def item_name(path: str, index: Iterable[Any]) -> str:
    return f"{path}[{', '.join(map(str, index))}]"


@lru_cache(maxsize=64)
def _item_names(path: str, shape: tuple[int, ...]) -> list[str]:
    """Beside a text that never repeats, the same array is laid out again for every draw."""
    return [item_name(path, index) for index in itertools.product(*map(range, shape))]


def _add_container(path: str, items: dict[Any, Any], start: int, layout: Layout, *, keyed: bool) -> None:
    """Note a container as an array if its items, by their keys or places, all have one shape."""
    if all(item in _NUMBER_FORMS for item in items.values()):
        if items:
            layout.arrays[path] = Array(start, (len(items),), keyed)
        return
    inner = [layout.arrays.get(f"{path}[{key}]") for key in items]
    first = inner[0]
    if not first or any(not own or own.shape != first.shape for own in inner):
        return
    if layout.width - start == len(inner) * math.prod(first.shape):
        nested = not keyed and not first.stack and all(item[0] == "sequence" for item in items.values())
        layout.arrays[path] = Array(start, (len(inner), *first.shape), not nested)
        for key in items if nested else ():
            del layout.arrays[f"{path}[{key}]"]


def _digits(words: int, digits: int, path: str, layout: Layout) -> str:
    names = [f"({path} >> {32 * word}) % 2**32" for word in range(1, words + 1)]
    names += [f"abs({path}) // 10**{place} % 10" for place in range(digits)]
    for name in names:
        _add_leaf(name, "int", layout)
    layout.digits.update(names)
    return "digits"


def _more(base: Any, extras: tuple[tuple[str, Any], ...], path: str, layout: Layout) -> str:
    """The words are those of the base form alone, since stored tables hold them."""
    words, start = _visit(base, path, layout), layout.width
    for name, form in extras:
        _visit(form, name.replace("{}", path, 1), layout)
    layout.extras.append(slice(start, layout.width))
    return words


def _sequence(name: str, items: tuple[Any, ...], path: str, layout: Layout) -> str:
    layout.facts.add(f"{path} has type {name}")
    layout.constants[f"len({path})"] = len(items)
    width, strings = layout.width, len(layout.strings)
    parts = [_visit(item, f"{path}[{index}]", layout) for index, item in enumerate(items)]
    layout.spans[path] = Span(range(width, layout.width), range(strings, len(layout.strings)), [])
    if layout.width > width:
        _add_container(path, dict(enumerate(items)), width, layout, keyed=False)
    layout.facts.update(f"{path} contains {part}" for part in map(_shorten, set(parts)))
    return f"{name}({', '.join(parts)})"


def _mapping(name: str, items: tuple[tuple[str, Any], ...], path: str, layout: Layout) -> str:
    keys = [_shorten(key) for key, _ in items]
    kind, *extras = name.split(" with ")
    layout.facts.add(f"{path} has type {_shorten(kind)}")
    layout.facts.update(f"{path} has {_shorten(extra)}" for extra in extras)
    layout.facts.update(f"{path} has the key {key}" for key in keys)
    layout.constants[f"len({path})"] = len(items)
    for place, key in enumerate(keys[:_KEYS_ORDERED]):
        layout.constants[f"place of the key {key} in {path}"] = place
    parts, width, strings = [], layout.width, len(layout.strings)
    for place, (key, (whole_key, item)) in enumerate(zip(keys, items, strict=True)):
        if place < _ENTRIES_BY_PLACE and ".values()" not in path:
            _name_by_place(place, key, item, path, layout)
        layout.strings.append(whole_key)
        parts.append(f"{key}: {_visit(item, f'{path}[{key}]', layout)}")
    layout.spans[path] = Span(range(width, layout.width), range(strings, len(layout.strings)), keys)
    if layout.width > width:
        _add_container(
            path, dict(zip(keys, (item for _, item in items), strict=True)), width, layout, keyed=True
        )
    if extras:
        layout.strings.append(name)
    return f"{name}({', '.join(parts)})"


def _name_by_place(place: int, key: str, item: Any, path: str, layout: Layout) -> None:
    """Keys that never come twice, such as ids or noisy numbers, give no columns that could be compared."""
    if number := NUMBER.search(key):
        layout.constants[f"the number in list({path})[{place}]"] = float(number.group())
    again = Layout(width=layout.width, lists_all=layout.lists_all)
    _visit(item, f"list({path}.values())[{place}]", again)
    layout.aliases |= again.positions
    layout.unlisted |= again.unlisted
    layout.constants |= again.constants


def _object(name: str, items: tuple[tuple[str, Any], ...], path: str, layout: Layout) -> str:
    layout.facts.add(f"{path} has type {name}")
    parts = [f"{key}={_visit(item, f'{path}.{key}', layout)}" for key, item in items]
    return f"{name}({', '.join(parts)})"


def _label(name: str, text: str, path: str, layout: Layout) -> str:
    layout.facts.add(f"{path} has type {name}")
    return f"{name} {_text(text, f'repr({path})', layout)}"


def _raises(name: str, message: str, path: str, layout: Layout) -> str:
    layout.facts.add(f"the call raises {name}" if path == "y" else f"{path} has type {name}")
    return f"{name}({_text(message, f'the message of {path}', layout)})"


_VISITORS: dict[str, Any] = {
    "str": _text,
    "array": _array,
    "sequence": _sequence,
    "mapping": _mapping,
    "object": _object,
    "label": _label,
    "raises": _raises,
    "digits": _digits,
    "more": _more,
}
